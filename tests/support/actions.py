"""GitHub Actions on this machine: actionlint, and enough of a runner for ulpgate's own workflows.

Their shell steps really run. GitHub's own actions are stood in for, by copying folders.
"""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import yaml
from support.command import BUILD, ROOT, Run, Ulpgate

NEEDS_FAILED = "contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled')"


def actionlint(folder):
    """Checks the workflows of a repository, and their scripts with shellcheck."""
    assert shutil.which("shellcheck"), "shellcheck is missing"
    workflows = sorted(Path(folder, ".github", "workflows").iterdir())
    labels = Path(folder, ".github", "actionlint.yaml")
    labels.write_text("self-hosted-runner: {labels: [cuda, xpu, h100]}")
    command = [_find_actionlint(), "-config-file", labels, *workflows]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    return Run(done.returncode, done.stdout, done.stderr, None)


def _find_actionlint():
    path = shutil.which("actionlint") or BUILD / "tools/actionlint/bin/actionlint"
    assert Path(path).exists(), "actionlint is missing: ./dev test installs it"
    return path


def git(folder, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    return subprocess.check_output(["git", *identity, *words], cwd=folder, text=True).strip()


class Actions:
    """Runs jobs on the commit at a repository's HEAD. The cache lasts from one run to the next."""

    def __init__(self, folder, repository):
        self.folder, self.repository = Path(folder), repository
        self.cache, self.artifacts = {}, {}

    def run_job(self, workflow, name, environment, runner="", needs_failed=False):
        """The status of the step that failed, or 0, and the output of all."""
        job, temp = workflow["jobs"][name], Path(tempfile.mkdtemp(dir=self.folder))
        self.work, self.temp = temp / "work", temp
        values = {
            "matrix.runner": runner,
            "runner.temp": temp,
            "github.run_id": temp.name,
            "github.run_attempt": 1,
            "github.event.before": environment.get("BEFORE", "0" * 40),
            "github.token": environment["GITHUB_TOKEN"],
            "secrets.ULPGATE_TOKEN": "",
            "env.PACKAGES": workflow.get("env", {}).get("PACKAGES"),
        }
        given = environment | {"GITHUB_TOKEN": "", "RUNNER_TEMP": temp, "GITHUB_ACTION_PATH": ROOT}
        self.environment = Ulpgate.environment(**given, **_expand(job.get("env", {}), values))
        self.environment["PATH"] = f"{BUILD}:{self.environment['PATH']}"
        self.run = Run(0, "", "", None)
        for step in job["steps"]:
            wanted = {
                None: not self.run.status,
                "${{ !cancelled() }}": True,
                NEEDS_FAILED: not self.run.status and needs_failed,
            }
            if wanted[step.get("if")]:
                self._run_step(step, values)
        return self.run

    def _run_step(self, step, values):
        inputs = _expand(step.get("with", {}), values)
        if "run" in step:
            assert "${{" not in step["run"], "a value must reach a script through its environment"
            done = subprocess.run(
                ["bash", "-e", "-c", step["run"]],
                cwd=self.work,
                env=self.environment | _expand(step.get("env", {}), values),
                capture_output=True,
                text=True,
                check=False,
            )
            run = self.run
            self.run = Run(done.returncode, run.out + done.stdout, run.err + done.stderr, None)
        elif "/ulpgate@" in step["uses"]:
            self._run_our_action(inputs, values)
        else:
            name = re.sub(r"^actions/|@.*", "", step["uses"])
            getattr(self, "_" + re.sub("[-/]", "_", name))(inputs)

    def _run_our_action(self, inputs, values):
        action = yaml.safe_load((ROOT / "action.yml").read_text())
        defaults = _expand({name: i["default"] for name, i in action["inputs"].items()}, values)
        assert inputs.keys() <= defaults.keys()
        inputs = defaults | inputs
        for step in action["runs"]["steps"]:
            wanted = step.get("if") in (None, f"inputs.mode == '{inputs['mode']}'")
            if wanted and not self.run.status:
                self._run_step(step, {f"inputs.{name}": value for name, value in inputs.items()})

    def _checkout(self, inputs):
        depth = inputs.get("fetch-depth", "1")
        shallow = [] if depth == "0" else [f"--depth={depth}"]
        git(self.temp, "clone", "-q", *shallow, f"file://{self.repository}", self.work)

    def _keep(self, path):
        kept = Path(tempfile.mkdtemp(dir=self.folder))
        source = self.work / path
        if source.is_dir():
            shutil.copytree(source, kept, dirs_exist_ok=True)
        elif source.exists():
            shutil.copy(source, kept)
        return kept

    def _cache_save(self, inputs):
        assert inputs["key"] not in self.cache
        self.cache[inputs["key"]] = self._keep(inputs["path"])

    def _cache_restore(self, inputs):
        if keys := [key for key in self.cache if key.startswith(inputs["restore-keys"])]:
            shutil.copytree(self.cache[keys[-1]], self.work / inputs["path"])

    def _upload_artifact(self, inputs):
        self.artifacts[inputs["name"]] = self._keep(inputs["path"])

    def _download_artifact(self, inputs):
        for name, kept in self.artifacts.items():
            if Path(name).match(inputs["pattern"]):
                shutil.copytree(kept, Path(inputs["path"], name))


def _expand(mapping, values):
    return {
        key: re.sub(r"\$\{\{ (.*?) }}", lambda match: str(values[match[1]]), str(value))
        for key, value in mapping.items()
    }

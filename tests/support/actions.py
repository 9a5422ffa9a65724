"""GitHub Actions on this machine: actionlint, and enough of a runner for ulpgate's own workflows.

    actions = Actions(tmp_path, repository, github)
    run = actions.start(workflow, github.environment(head))
    run.job("pull-request"), run.job("gate")

Their shell steps really run, with nothing of this process's environment. GitHub's own actions are
stood in for, by git and by copying folders.
"""

import contextlib
import functools
import json
import re
import shlex
import shutil
import subprocess
import tempfile
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import yaml
from support.command import BUILD, ROOT, Run
from support.installed import VERSION

SYSTEM_PATH = "/usr/bin:/bin"
STATUS_FUNCTIONS = re.compile(r"\b(always|cancelled|success|failure)\(")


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
    settings = ["user.name=test", "user.email=test@example.org", "protocol.file.allow=always"]
    command = ["git", *[word for setting in settings for word in ("-c", setting)], *words]
    return subprocess.check_output(command, cwd=folder, text=True).strip()


def prebuilt_action(folder):
    """Our action, whose `dev` takes the suite's build in place of compiling, and logs its calls."""
    for name in "ci/setup", "packaging":
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "action.yml", folder)
    (folder / "base").mkdir()
    shutil.copy(ROOT / "base/version.h", folder / "base")
    log, build = '"$GITHUB_ACTION_PATH/.calls"', shlex.quote(str(BUILD))
    (folder / "dev").write_text(
        f'#!/bin/sh\necho "$*" >>{log}\n[ "$1" != build ] || ln -s {build} "${{0%/*}}/build"\n'
    )
    (folder / "dev").chmod(0o755)
    return folder


@contextlib.contextmanager
def released(action, wheel, folder):
    """A release of example/ulpgate from that source, on loopback. Gives its server and files."""
    files = folder / f"site/example/ulpgate/releases/download/v{VERSION}"
    (action / "dist").mkdir()
    shutil.copy(wheel, action / "dist")
    environment = {"PATH": SYSTEM_PATH, "GITHUB_ACTION_PATH": action, "RUNNER_TEMP": folder}
    subprocess.run([action / "ci/setup/install.sh", "list-wheels"], env=environment, check=True)
    shutil.move(action / "dist", files)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=folder / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", files
        finally:
            server.shutdown()


def evaluate(expression, contexts):
    """The part of GitHub's expressions that maps onto Python's."""

    def look_up(path):
        values = [contexts]
        for key in path.split("."):
            found = [value for value in values if isinstance(value, dict)]
            values = [v for f in found for v in (f.values() if key == "*" else [f.get(key, "")])]
        return values if "*" in path else next(iter(values), "")

    def translate(match):
        word = match[0]
        if word[0] == "'" or word.endswith("(") or word == "!=":
            return word
        return {"&&": " and ", "||": " or ", "!": " not "}.get(word, f"look_up({word!r})")

    source = re.sub(r"'[^']*'|&&|\|\||!=?|[a-z][\w.*-]*\(?", translate, expression)
    functions = {
        "look_up": look_up,
        "always": lambda: True,
        "cancelled": lambda: contexts["cancelled"],
        "contains": lambda values, value: value in values,
    }
    return eval(source.strip(), functions)


def expand(mapping, contexts):
    def text(value):
        return json.dumps(value) if isinstance(value, bool) else str(value)

    return {
        key: re.sub(r"\$\{\{ (.*?) }}", lambda m: text(evaluate(m[1], contexts)), text(value))
        for key, value in mapping.items()
    }


def is_wanted(holder, contexts, succeeding):
    condition = re.sub(r"^\$\{\{|}}$", "", holder.get("if", "1"))
    implied = STATUS_FUNCTIONS.search(condition) or (succeeding and not contexts["cancelled"])
    return bool(implied and evaluate(condition, contexts))


class Actions:
    """A repository's runs, which share its cache and its secrets. GitHub's own machines start with
    an empty tool cache, unless a test that is not about installing gives them `tools`."""

    def __init__(self, folder, repository, github, action=None, tools=None):
        self.folder, self.repository, self.github = Path(folder), repository, github
        self.action = action or prebuilt_action(self.folder / "action")
        self.cache, self.secrets, self.runs, self.tools = {}, {}, 0, tools

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.folder))

    def start(self, workflow, environment, name=None, **event):
        """A run for the commit at the repository's HEAD."""
        self.runs += 1
        return WorkflowRun(self, workflow, environment, name, event)

    @property
    def dev_calls(self):
        return (self.action / ".calls").read_text().splitlines()


class WorkflowRun:
    """Of the cache it sees what was there when it started, and what it has saved itself."""

    def __init__(self, actions, workflow, environment, name, event):
        self.actions, self.workflow, self.cache = actions, workflow, dict(actions.cache)
        self.artifacts, self.needs, self.folders, self.cancelled = {}, {}, {}, False
        event = json.loads(environment["GITHUB_EVENT_PATH"].read_text()) | event
        self.context = {
            "event": event,
            "event_name": name or environment["GITHUB_EVENT_NAME"],
            "sha": git(actions.repository, "rev-parse", "HEAD"),
            "run_id": actions.runs,
            "run_attempt": 1,
            "token": environment["GITHUB_TOKEN"],
        }
        self.environment = {k: str(v) for k, v in environment.items() if k != "GITHUB_TOKEN"}
        for key in "event_name", "sha", "run_id":
            self.environment[f"GITHUB_{key.upper()}"] = str(self.context[key])

    def job(self, name):
        """On the first runner of its matrix. Gives None if it is skipped; else the status of the
        step that failed, or 0, and the output of all."""
        job = Job(self, self.workflow["jobs"][name])
        succeeding = all(need["result"] == "success" for need in self.needs.values())
        if not is_wanted(job.definition, job.contexts, succeeding or "needs" not in job.definition):
            return None
        job.run_steps(job.definition["steps"], job.contexts, job.variables)
        self.needs[name] = {"result": "failure" if job.status else "success"}
        self.folders[name] = job.work
        return Run(job.status, job.output, "", None)

    def report(self, runner="cpu"):
        return json.loads((self.artifacts[f"ulpgate-report-{runner}"] / "report.json").read_text())


class Job:
    def __init__(self, run, definition):
        self.run, self.actions, self.definition = run, run.actions, definition
        self.status, self.output, self.path = 0, "", SYSTEM_PATH
        home = self.actions.new_folder()
        self.work, self.temp = home / "work", home / "temp"
        self.work.mkdir()
        self.temp.mkdir()
        matrix = definition.get("strategy", {}).get("matrix", {}).get("include", [{}])[0]
        lasting = "self-hosted" in matrix.get("machine", "")
        self.contexts = {
            "github": run.context,
            "matrix": matrix,
            "needs": run.needs,
            "secrets": self.actions.secrets,
            "runner": {"temp": self.temp},
            "env": run.workflow.get("env", {}),
            "steps": {},
            "cancelled": run.cancelled,
        }
        self.variables = expand(self.contexts["env"] | definition.get("env", {}), self.contexts)
        self.environment = run.environment | {
            "HOME": home,
            "GITHUB_WORKSPACE": self.work,
            "RUNNER_TEMP": self.temp,
            "RUNNER_TOOL_CACHE": self.actions.tools
            or (self.actions.folder if lasting else home) / "tools",
        }

    def run_steps(self, steps, contexts, variables):
        """Gives the status of the first that failed."""
        failure = 0
        for step in steps:
            state = contexts["steps"][step.get("id")] = {"outcome": "skipped", "outputs": {}}
            if not is_wanted(step, contexts, not failure):
                continue
            given = variables | expand(step.get("env", {}), contexts)
            inputs = expand(step.get("with", {}), contexts)
            if "run" in step:
                status = self._run_script(step["run"], given, state["outputs"])
            elif "/ulpgate@" in step["uses"]:
                status = self._run_our_action(inputs, given)
            else:
                name = re.sub(r"^actions/|@.*", "", step["uses"])
                status = getattr(self, "_" + re.sub("[-/]", "_", name))(inputs)
            state["outcome"] = "failure" if status else "success"
            failure = failure or (0 if step.get("continue-on-error") else status or 0)
        self.status = failure
        return failure

    def _run_script(self, script, variables, outputs):
        assert "${{" not in script, "a value must reach a script through its environment"
        files = {name: self.temp / name for name in ("GITHUB_PATH", "GITHUB_ENV", "GITHUB_OUTPUT")}
        for file in files.values():
            file.write_text("")
        done = subprocess.run(
            ["bash", "-e", "-c", script],
            cwd=self.work,
            env=self.environment | files | {"PATH": self.path} | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        self.output += done.stdout
        path, environment, said = (file.read_text().splitlines() for file in files.values())
        self.path = ":".join([*reversed(path), self.path])
        self.environment |= dict(line.split("=", 1) for line in environment)
        outputs |= dict(line.split("=", 1) for line in said)
        return done.returncode

    def _run_our_action(self, inputs, variables):
        action = yaml.safe_load((self.actions.action / "action.yml").read_text())
        defaults = {name: each["default"] for name, each in action["inputs"].items()}
        assert inputs.keys() <= defaults.keys()
        own = {"inputs": expand(defaults, self.contexts) | inputs, "steps": {}, "secrets": {}}
        variables = variables | {"GITHUB_ACTION_PATH": self.actions.action}
        return self.run_steps(action["runs"]["steps"], self.contexts | own, variables)

    def _checkout(self, inputs):
        folder, depth = self.work / inputs.get("path", ""), inputs.get("fetch-depth", "1")
        commit = inputs.get("ref") or self.run.context["sha"]
        wanted = ["+refs/heads/*:refs/remotes/origin/*"] if depth == "0" else [f"--depth={depth}"]
        try:
            git(self.work, "init", "-q", folder)
            git(folder, "remote", "add", "origin", f"file://{self.actions.repository}")
            git(folder, "fetch", "-q", "origin", *wanted, commit)
            git(folder, "checkout", "-q", commit)
            if inputs.get("submodules") == "recursive":
                git(folder, "submodule", "-q", "update", "--init", "--recursive")
        except subprocess.CalledProcessError as failed:
            return failed.returncode

    def _keep(self, path):
        """A copy of the file or of the folder's contents; None if that is nothing."""
        kept, source = self.actions.new_folder(), self.work / path
        if source.is_dir():
            shutil.copytree(source, kept, symlinks=True, dirs_exist_ok=True)
        elif source.exists():
            shutil.copy(source, kept)
        return kept if any(path.is_file() for path in kept.rglob("*")) else None

    def _cache_save(self, inputs):
        if inputs["key"] not in self.actions.cache and (kept := self._keep(inputs["path"])):
            self.run.cache[inputs["key"]] = self.actions.cache[inputs["key"]] = kept

    def _cache_restore(self, inputs):
        prefix = inputs.get("restore-keys", inputs["key"])
        if found := [kept for key, kept in self.run.cache.items() if key.startswith(prefix)]:
            shutil.copytree(
                found[-1], self.work / inputs["path"], symlinks=True, dirs_exist_ok=True
            )

    def _upload_artifact(self, inputs):
        if kept := self._keep(inputs["path"]):
            self.run.artifacts[inputs["name"]] = kept
            self.actions.github.add_artifact(
                inputs["name"], kept, self.environment["GITHUB_REF_NAME"]
            )

    def _download_artifact(self, inputs):
        for name, kept in self.run.artifacts.items():
            if Path(name).match(inputs["pattern"]):
                shutil.copytree(kept, Path(inputs["path"], name))

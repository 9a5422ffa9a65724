"""What `ulpgate init` guesses and writes."""

import re
import shutil
import subprocess

import pytest
import yaml
from support.actions import actionlint, git
from support.command import ROOT
from support.manual import workflow_of_the_action

WORKFLOW = ".github/workflows/ulpgate.yml"
KERNEL = 'import ulpgate\n\n@ulpgate.kernel("softmax")\ndef mine(x):\n    return x.softmax(-1)\n'


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def init(ulpgate, *flags):
    run = ulpgate("init", *flags)
    assert run.status == 0, run
    return [yaml.safe_load((ulpgate.folder / f).read_text()) for f in ("ulpgate.yaml", WORKFLOW)]


@pytest.mark.parametrize(
    ("files", "targets", "packages"),
    [
        ({"src/liger_kernel/ops/x.py": ""}, ["liger"], "peft"),
        ({"unsloth/kernels/x.py": ""}, ["unsloth"], "peft"),
        ({"pyproject.toml": "[project]", "a/k.py": KERNEL}, ["a/k.py"], "-r pyproject.toml"),
        ({"it's #1: é.py": KERNEL, "env/site-packages/b.py": KERNEL}, ["it's #1: é.py"], "peft"),
        ({"k.cu": "const ug_target *ulpgate_open(const ug_host *h)"}, ["build/k.so"], ""),
        ({"other.py": "import torch"}, ["ulpgate_kernels.py"], "peft"),
    ],
)
def test_it_guesses_the_target_and_its_packages(ulpgate, files, targets, packages):
    write(ulpgate.folder, files)
    config, workflow = init(ulpgate)
    assert [entry["target"] for entry in config["targets"]] == targets
    assert workflow["env"]["PACKAGES"].endswith(packages)
    assert bool(workflow["env"]["PACKAGES"]) == bool(packages)


def test_no_file_of_kernels_is_left_out_without_a_word(ulpgate):
    write(ulpgate.folder, {f"{n}/kernels.py": KERNEL for n in range(33)})
    run = ulpgate("init")
    assert (run.status, "more than 32 files" in run.err) == (2, True), run
    (ulpgate.folder / "0/kernels.py").unlink()
    config, _ = init(ulpgate)
    assert len({entry.get("name") for entry in config["targets"]}) == 32


def test_a_target_gets_only_the_runners_that_it_can_use(ulpgate):
    write(
        ulpgate.folder, {"a.cu": "const ug_target *ulpgate_open(const ug_host *h)", "b.py": KERNEL}
    )
    config, _ = init(ulpgate)
    assert [entry.get("runners") for entry in config["targets"]] == ["cuda", None]
    assert list(config["runners"]) == ["cpu", "cuda", "xpu"]


def test_the_starter_passes_and_every_example_in_the_comments_is_valid(ulpgate):
    init(ulpgate)
    assert ulpgate("fuzz", "--target", "ulpgate_kernels.py", "--runs", 20, "--seed", 1).status == 0
    path = ulpgate.folder / "ulpgate.yaml"
    path.write_text(re.sub(r"(?m)^( *)# (\w+: )", r"\1\2", path.read_text()))
    config, _ = init(ulpgate)
    assert {"ops", "models", "checkpoints"} <= config["targets"][0].keys()
    assert "server" in config


def test_the_workflow_passes_actionlint_and_gives_a_pull_request_nothing(ulpgate):
    git(ulpgate.folder, "init", "-q", "-b", "trunk")
    _, workflow = init(ulpgate)
    assert workflow[True]["push"] == {"branches": ["trunk"]}  # as PyYAML reads `on`
    assert "merge_group" in workflow[True]
    assert (linted := actionlint(ulpgate.folder)).status == 0, linted
    jobs = workflow["jobs"]
    for name in "pull-request", "push", "nightly":
        runners = [entry["runner"] for entry in jobs[name]["strategy"]["matrix"]["include"]]
        assert runners == ["cpu", "cuda", "xpu"]
        assert set(jobs[name].get("permissions", {}).values()) <= {"read"}
    assert workflow["permissions"] == {"contents": "read"}
    assert not re.search(r"secrets\.|github\.token|cache/save", str(jobs["pull-request"]))

    path = ulpgate.folder / WORKFLOW
    path.write_text(path.read_text().replace("matrix.machine", "matrix.machines"))
    assert actionlint(ulpgate.folder).status == 1


def test_the_action_and_the_manuals_example_of_it_pass_actionlint(tmp_path):
    example = workflow_of_the_action()
    write(tmp_path, {WORKFLOW: example.replace("OWNER/ulpgate@main", "./")})
    git(tmp_path, "init", "-q")
    shutil.copy(ROOT / "action.yml", tmp_path)
    assert (linted := actionlint(tmp_path)).status == 0, linted
    for step in yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]:
        script = step.get("run", "")
        subprocess.run(["shellcheck", "--shell=bash", "-"], input=script, text=True, check=True)


def test_it_overwrites_nothing_and_follows_a_configuration_that_is_there(ulpgate):
    mine = "targets: liger\nrunners: {h100: {devices: cuda}}\ncorpus: cases\n"
    write(ulpgate.folder, {"ulpgate.yaml": mine})
    _, workflow = init(ulpgate, "--action", "example/ulpgate@v1")
    nightly = workflow["jobs"]["nightly"]
    assert nightly["strategy"]["matrix"]["include"] == [
        {"runner": "h100", "builds-cuda": False, "machine": ["self-hosted", "h100"]}
    ]
    uses = {step.get("uses"): step.get("with") for step in nightly["steps"]}
    assert uses["actions/cache/save@v5"]["path"] == "cases"
    assert "example/ulpgate@v1" in uses

    write(ulpgate.folder, {WORKFLOW: "mine"})
    assert ulpgate("init").out.count("already there") == 2
    assert ulpgate("init", "--target", "torch").status == 2
    assert [(ulpgate.folder / f).read_text() for f in ("ulpgate.yaml", WORKFLOW)] == [mine, "mine"]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--target", "ligre"], "did you mean liger?"),
        (["--target", "absent.py"], "No such file"),
        (["--runner", "cpu,cudo"], "did you mean cuda?"),
        (["--target", "cuda", "--runner", "cpu"], "runs only on cuda"),
        (["--action", "a/b@c\nrun: x"], "is not OWNER/NAME@REF"),
    ],
)
def test_a_bad_flag_is_named_and_nothing_is_written(ulpgate, flags, complaint):
    run = ulpgate("init", *flags)
    assert (run.status, complaint in run.err) == (2, True), run
    assert not list(ulpgate.folder.iterdir())

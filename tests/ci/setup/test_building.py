"""What `init`'s workflow builds and installs: the user's plug-in, ulpgate, and a Python."""

import hashlib
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
import yaml
from support.actions import SYSTEM_PATH, Actions, git, prebuilt_action, released
from support.command import ROOT, Ulpgate
from support.github import GitHub

PLUG_IN = (ROOT / "examples/c/buggy_rms_norm.c").read_text()
CMAKE = """cmake_minimum_required(VERSION 3.22)
project(mine C)
find_package(ulpgate REQUIRED)
add_library(mine MODULE norm.c)
target_link_libraries(mine PRIVATE ulpgate::target m)
"""
MAKE = """build/norm.so: norm.c
\tmkdir -p build && cc -shared -fPIC $$(pkg-config --cflags ulpgate || echo missing) $< -o $@ -lm
"""


def need_nvcc():
    if not Path("/usr/local/cuda/bin/nvcc").exists():
        pytest.skip("no CUDA toolkit")


@pytest.fixture
def set_up(tmp_path, tmp_path_factory):
    """Gives a function that makes a repository of those files, and starts its nightly run."""
    tools = tmp_path_factory.getbasetemp() / "tools"
    with GitHub(tmp_path) as github:

        def start(files, *flags, tools=tools):
            folder = tmp_path / "library"
            git(tmp_path, "init", "-q", "-b", "main", folder)
            for name, text in files.items():
                (folder / name).write_text(text)
            assert (run := Ulpgate(folder)("init", *flags)).status == 0, run
            git(folder, "add", ".")
            git(folder, "commit", "-qm", "Add the gate")
            text = (folder / ".github/workflows/ulpgate.yml").read_text()
            workflow = yaml.safe_load(text.replace("--time 1800", "--time 1"))
            environment = github.environment(git(folder, "rev-parse", "HEAD"), None, branch="main")
            return Actions(tmp_path, folder, github, tools=tools).start(
                workflow, environment, "schedule"
            )

        yield start


@pytest.mark.parametrize(
    "files",
    [pytest.param({"CMakeLists.txt": CMAKE}, marks=pytest.mark.soak), {"Makefile": MAKE}],
    ids=["cmake", "make"],
)
def test_a_plug_in_builds_in_the_ways_that_the_manual_gives(set_up, files):
    run = set_up(files | {"norm.c": PLUG_IN}, "--runner", "cpu")
    assert (ran := run.job("nightly")).status == 0, ran
    assert run.report()["findings"][0]["name"] == "rms_norm"


@pytest.mark.soak
def test_a_plug_in_builds_where_the_system_has_no_dlpack(ulpgate, tmp_path):
    headers = tmp_path / ".system"
    headers.mkdir()
    for entry in Path("/usr/include").iterdir():
        if entry.name != "dlpack":
            (headers / entry.name).symlink_to(entry)
    own, machine = (
        subprocess.check_output(["cc", flag], text=True).strip()
        for flag in ("-print-file-name=include", "-print-multiarch")
    )
    flags = f"-nostdinc -isystem {own} -isystem {headers} -isystem {headers / machine}"
    (headers / "cc").write_text(f'#!/bin/sh\nexec {shutil.which("cc")} {flags} "$@"\n')
    (headers / "cc").chmod(0o755)
    (tmp_path / "norm.c").write_text(PLUG_IN)
    assert ulpgate("init", "--target", "norm.c").status == 0
    run = ulpgate("ci", "--time", 1, PATH=f"{headers}:{os.defpath}", CPATH="")
    assert run.status == 1 and run.findings[0]["name"] == "rms_norm", run


def test_a_cuda_plug_in_builds_on_a_runner_whose_path_lacks_nvcc(set_up):
    need_nvcc()
    run = set_up({"swiglu.cu": (ROOT / "examples/cuda/swiglu.cu").read_text()})
    ran = run.job("nightly")
    assert (run.folders["nightly"] / "build/swiglu.so").is_file(), ran
    assert run.report("cuda")["runners"] == ["cuda"]


def test_our_cuda_target_is_built_with_cuda_and_once_on_a_machine_that_lasts(set_up):
    need_nvcc()
    run = set_up({}, "--target", "cuda", tools=None)
    del run.workflow["jobs"]["nightly"]["steps"][2:]  # all but the checkout and the action
    for _ in range(2):
        assert (ran := run.job("nightly")).status == 0, ran
        run.cache.clear()
    assert run.actions.dev_calls == ["build -DULPGATE_TESTS=OFF -DULPGATE_CUDA=true"]


@pytest.mark.parametrize(
    ("ref", "wanted", "fault"),
    [
        ("v1", "true", None),
        ("v1", "true", "other source"),
        ("v1", "true", "damaged"),
        ("v1", "true", "does not run"),
        ("v1", "false", "not wanted"),
        ("a" * 40, "its hash", None),
        ("a" * 40, "true", "not pinned"),
        ("a" * 40, "b" * 64, "replaced"),
    ],
)
def test_the_action_takes_only_a_sound_wheel_of_its_own_source(tmp_path, ref, wanted, fault):
    """The soak gives it the real wheel."""
    action = prebuilt_action(tmp_path / "action")
    wheel = tmp_path / f"ulpgate-1-py3-none-manylinux_2_17_{os.uname().machine}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        program = f"#!/bin/sh\nexit {int(fault == 'does not run')}\n"
        archive.writestr("ulpgate/_native/bin/ulpgate", program)
    if wanted == "its hash":
        wanted = hashlib.sha256(wheel.read_bytes()).hexdigest()
    with released(action, wheel, tmp_path) as (server, files):
        if fault in ("other source", "damaged"):
            changed = files / wheel.name if fault == "damaged" else action / "action.yml"
            changed.write_bytes(changed.read_bytes() + b"\n")
        environment = {"PATH": SYSTEM_PATH, "MODE": "install", "CUDA": "false"}
        environment |= {"WHEEL": wanted, "ACTION_REF": ref, "GITHUB_ACTION_PATH": action}
        environment |= {"ACTION_REPOSITORY": "example/ulpgate", "GITHUB_SERVER_URL": server}
        environment |= dict.fromkeys(["RUNNER_TEMP", "RUNNER_TOOL_CACHE"], tmp_path)
        environment |= {"GITHUB_OUTPUT": tmp_path / "outputs", "GITHUB_PATH": tmp_path / "path"}
        subprocess.run([action / "ci/setup/install.sh", "identify"], env=environment, check=True)
    outputs = dict(line.split("=") for line in (tmp_path / "outputs").read_text().split())
    taken = outputs["key"].startswith("wheel-")
    assert taken == ("kept" in outputs) == (tmp_path / "ulpgate-build").exists() == (not fault)


@pytest.mark.parametrize("lacks", ["ensurepip", "Python.h", "nothing"])
def test_what_a_runners_python_lacks_is_installed_first(tmp_path, lacks):
    action, site, tools = prebuilt_action(tmp_path / "action"), tmp_path / "site", tmp_path / "bin"
    site.mkdir()
    tools.mkdir()
    (site / "sitecustomize.py").write_text(
        {
            "ensurepip": "import sys; sys.modules['ensurepip'] = None",
            "Python.h": "import sysconfig; sysconfig.get_path = lambda name: '/absent'",
            "nothing": "",
        }[lacks]
    )
    # It stops where it would make the environment, after which only downloads are left.
    (tools / "python3").write_text(
        f'#!/bin/sh\n[ "$2" = venv ] && exit 7\n'
        f'[ -e {action}/.calls ] || export PYTHONPATH={site}\nexec /usr/bin/python3 "$@"\n'
    )
    (tools / "python3").chmod(0o755)
    environment = {"PATH": f"{tools}:{SYSTEM_PATH}", "PACKAGES": "torch"}
    environment |= {"RUNNER_TEMP": tmp_path, "GITHUB_ACTION_PATH": action}
    step = subprocess.run(
        [action / "ci/setup/install.sh", "packages"], env=environment, check=False
    )
    calls = [path.read_text() for path in action.glob(".calls")]
    assert step.returncode == 7
    assert calls == ([] if lacks == "nothing" else ["packages python3-venv python3-dev\n"])

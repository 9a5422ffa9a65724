"""ulpgate.check and the pytest plug-in, from a project of a user's."""

import os
import re
import subprocess
import sys
import textwrap
from xml.etree import ElementTree

import pytest
from support.command import BUILD, ROOT
from support.processes import children_of, is_running, wait_until

import ulpgate
from ulpgate import checking

FILES = {
    "library/__init__.py": "from .kernels import packaged",
    "library/maths.py": "def softmax(x): return x.double().softmax(-1).to(x.dtype)",
    "library/kernels.py": """
        import ulpgate
        from .maths import softmax

        @ulpgate.kernel("softmax")
        def packaged(x):
            return softmax(x) * 1.01
    """,
    "checks/test_mine.py": """
        import os, pytest, ulpgate
        from library import packaged
        from library.maths import softmax

        @ulpgate.kernel("softmax")
        def right(x):
            return softmax(x)

        @ulpgate.kernel("softmax")
        def crashes(x):
            os.abort()

        @ulpgate.kernel("softmax")
        def _declines(x):
            raise ulpgate.Unsupported("not today")

        declines = _declines

        @pytest.mark.skip(reason="marked")
        @ulpgate.kernel("softmax")
        def skipped(x):
            return x

        @ulpgate.kernel("softmax")
        def _wrong(x):
            return softmax(x) * 2

        @ulpgate.kernel("softmax")
        def _last(x):
            return softmax(x)

        def test_by_hand():
            ulpgate.check(_wrong, time=1, dtypes="bf16", device="cpu")
    """,
}


def run_pytest(project, *words):
    """Each test's outcome and message."""
    environment = os.environ | {"PYTHONPATH": str(BUILD / "lib/ulpgate/python")}
    environment.pop("ULPGATE_COMMAND", None)
    command = [sys.executable, "-m", "pytest", "-p", "ulpgate.pytest_plugin", "--junitxml=r.xml"]
    subprocess.run([*command, *words], cwd=project, env=environment, capture_output=True)
    cases = ElementTree.parse(project / "r.xml").iter("testcase")
    return {c.get("name"): (c[0].tag, c[0].text) if len(c) else ("passed", "") for c in cases}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    for name, text in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))
    flags = ["--ulpgate-runs=8", "--ulpgate-seed=1", "--ulpgate-dtypes=fp32"]
    # A crash would be shrunk, with a new process for each try, so it is only replayed.
    return folder, run_pytest(folder, *flags, "-k", "not crashes")


def test_each_kernel_of_a_test_module_is_a_test(project):
    _, results = project
    assert {name: outcome for name, (outcome, _) in results.items()} == {
        "packaged": "failure",
        "right": "passed",
        "declines": "error",
        "skipped": "skipped",
        "test_by_hand": "failure",
    }, results
    assert results["packaged"][1].startswith("WRONG  softmax  fp32")
    assert "not today" in results["declines"][1]
    assert "Finding: WRONG  softmax  bf16" in results["test_by_hand"][1]


@pytest.mark.parametrize("name", ["packaged", "test_by_hand"])
def test_the_reproducer_in_a_failure_runs_that_kernel(project, name):
    folder, results = project
    script = folder / re.search(r"reproduce +\S+ (\S+)", results[name][1])[1]
    environment = os.environ | {"PYTHONPATH": ""}
    done = subprocess.run([sys.executable, script], cwd="/", env=environment, capture_output=True)
    assert done.returncode == 1 and b"y is wrong" in done.stdout, done


@pytest.mark.soak
def test_a_replay_is_a_test_and_a_crash_leaves_pytest_running(project):
    folder, results = project
    finding = re.search(r"reproduce +\S+ (\S+)/repro.py", results["packaged"][1])[1]
    results = run_pytest(folder, f"--ulpgate-replay={finding}", "-k", "right or crashes")
    assert results["right"][0] == "passed"
    assert results["crashes"][0] == "failure" and "fp32  crash" in results["crashes"][1], results


def test_a_check_on_import_does_not_start_itself_again(tmp_path):
    text = "import ulpgate\nf = ulpgate.kernel('softmax')(lambda x: x)\nulpgate.check(f)"
    (tmp_path / "script.py").write_text(text)
    environment = os.environ | {"PYTHONPATH": str(BUILD / "lib/ulpgate/python")}
    command = [sys.executable, "script.py"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
    assert done.returncode == 1 and b"cannot be called on import" in done.stderr, done


SCRIPT_THAT_REBINDS = """
import functools, torch, ulpgate

def scaled(x, factor): return x * factor
def good(x): return x + x
def bad(x): return x * 3
def by_global(x): return x * factor
def marked(factor): return ulpgate.kernel("softmax")(lambda x: x.softmax(-1) * factor)

def say(kernel, *how):
    try:
        ulpgate.check(kernel, *how, runs=5, seed=1, dtypes="fp32")
        print("passed")
    except (ulpgate.Finding, ulpgate.CannotRun) as error:
        print(type(error).__name__)

kernel, factor, made = good, 2, marked(1)
if __name__ == "__main__":
    how = lambda x: 2 * x, (torch.randn(4, 8),)
    for kernel in bad, functools.partial(scaled, factor=3), good:
        say(kernel, *how)
    factor = 3
    say(by_global, *how)
    say(lambda x: scaled(x, factor), *how)
    made = marked(2)
    say(made)
"""


def test_a_name_that_a_script_rebinds_does_not_have_another_kernel_checked(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT_THAT_REBINDS)
    environment = os.environ | {"PYTHONPATH": str(BUILD / "lib/ulpgate/python")}
    command = [sys.executable, "script.py"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    expected = "Finding Finding passed Finding Finding CannotRun"
    assert done.stdout.split() == expected.split(), done


def test_a_check_ends_when_its_caller_is_killed(tmp_path):
    text = "import ulpgate\nf = ulpgate.kernel('softmax')(lambda x: x.softmax(-1))\n"
    (tmp_path / "script.py").write_text(
        text + "__name__ == '__main__' and ulpgate.check(f, time=60)"
    )
    environment = os.environ | {"PYTHONPATH": str(BUILD / "lib/ulpgate/python")}
    with subprocess.Popen([sys.executable, "script.py"], cwd=tmp_path, env=environment) as caller:
        (command,) = wait_until(lambda: children_of(caller.pid))
        started = [command, *wait_until(lambda: children_of(command))]
        caller.kill()
    wait_until(lambda: not any(map(is_running, started)), seconds=5)


@ulpgate.kernel("softmax")
def _here(x):
    return x.softmax(-1)


def test_what_cannot_be_checked_is_explained(monkeypatch, tmp_path):
    @ulpgate.kernel("softmax")
    def closure(x):
        return x

    with pytest.raises(ulpgate.CannotRun, match="closure cannot be reached by importing"):
        ulpgate.check(closure)
    with pytest.raises(TypeError, match=r"not marked with @ulpgate\.kernel"):
        ulpgate.check(len)
    with pytest.raises(ValueError, match="not both"):
        ulpgate.check(_here, time=1, runs=1)
    with pytest.raises(ValueError, match="replay runs stored cases"):
        ulpgate.check(_here, replay=tmp_path, seed=1)
    monkeypatch.setenv("ULPGATE_COMMAND", str(BUILD / "ulpgate"))
    with pytest.raises(ulpgate.CannotRun, match="no case file"):
        ulpgate.check(_here, replay=tmp_path)
    monkeypatch.setenv("ULPGATE_COMMAND", "true")
    with pytest.raises(ulpgate.CannotRun, match="exit status 0"):
        ulpgate.check(_here)
    monkeypatch.setenv("ULPGATE_COMMAND", str(tmp_path / "absent"))
    with pytest.raises(ulpgate.CannotRun, match="absent, which is not a program"):
        ulpgate.check(_here)


def test_the_command_is_found_in_a_checkout_or_on_path(monkeypatch, tmp_path):
    monkeypatch.delenv("ULPGATE_COMMAND", raising=False)
    monkeypatch.setattr(checking, "__file__", str(tmp_path / "python/ulpgate/checking.py"))
    monkeypatch.setenv("PATH", str(ROOT / "docs"))
    with pytest.raises(ulpgate.CannotRun, match="set ULPGATE_COMMAND"):
        checking.find_command()
    monkeypatch.setenv("PATH", str(BUILD))
    assert checking.find_command() == str(BUILD / "ulpgate")
    (tmp_path / "build").symlink_to(BUILD)
    assert checking.find_command() == str(tmp_path / "build/ulpgate")


@pytest.mark.soak
def test_a_dtype_that_was_not_checked_is_an_error_and_one_not_offered_only_if_named(tmp_path):
    (tmp_path / "test_dtypes.py").write_text(
        textwrap.dedent("""
        import pytest, torch, ulpgate

        @ulpgate.kernel("softmax", dtypes="fp32")
        def narrow(x):
            return x.double().softmax(-1).to(x.dtype)

        @ulpgate.kernel("softmax", supports=lambda x: x.dtype == torch.float32)
        def declines_bf16(x):
            return narrow(x)

        def test_named():
            with pytest.raises(ulpgate.CannotRun, match="softmax was not judged in bf16"):
                ulpgate.check(narrow, runs=40, dtypes="fp32,bf16")
        """)
    )
    results = run_pytest(tmp_path, "--ulpgate-runs=40", "--ulpgate-dtypes=fp32,bf16")
    outcomes = {name: outcome for name, (outcome, _) in results.items()}
    assert outcomes == {"narrow": "passed", "declines_bf16": "error", "test_named": "passed"}
    assert "every case was declined" in results["declines_bf16"][1]

"""Full disks, folders that cannot be written, odd paths, company, and kill -9."""

import ctypes
import json
import os
import resource
import signal
import subprocess

import pytest
from support.command import BUILD, EXAMPLE
from support.library import Library
from support.processes import children_of, is_running, wait_until

FUZZ = ("fuzz", "--target", EXAMPLE, "--dtype", "fp32", "--runs", 300, "--seed", 1)
CONVERGE = ("converge", "mini_llama3", "--variant", "logits", "--dtype", "fp32")
PLANTED = ("--target", BUILD / "tests/ci/converge/native/planted.so")
BUG = {"BUG": "wrong_eps", "KERNELS": BUILD / "lib/ulpgate/cpu.so"}


def run_limited(ulpgate, limit, *words, **environment):
    return subprocess.run(
        [BUILD / "ulpgate", *map(str, words)],
        cwd=ulpgate.folder,
        env=ulpgate.environment(**environment),
        preexec_fn=limit,
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )


def obey_permissions():
    """Takes from root its right to write anywhere."""
    drop_capability, override_permissions = 24, 1
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).prctl(drop_capability, override_permissions, 0, 0, 0) == 0


def fill_the_disk():
    """A write fails after 100 bytes, as on a disk that fills in the middle of a file."""
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


@pytest.fixture
def library(tmp_path):
    library = Library.create(tmp_path / "my kernels (données) $x")
    library.configure(dtypes=["fp32"], fuzz_runs=40)
    return library


def test_read_only_folder_is_named(ulpgate):
    ulpgate.folder.chmod(0o555)
    done = run_limited(ulpgate, obey_permissions, *FUZZ)
    assert done.returncode in (2, 3) and ".ulpgate" in done.stderr, done.stderr
    assert "Permission denied" in done.stderr


def test_model_that_fails_in_a_read_only_folder_is_still_reported(ulpgate):
    ulpgate.folder.chmod(0o555)
    done = run_limited(ulpgate, obey_permissions, *CONVERGE, *PLANTED, **BUG)
    assert done.returncode == 1 and "WRONG  rms_norm" in done.stdout, done.stderr
    assert "Permission denied" in done.stdout


@pytest.mark.soak
def test_full_disk_leaves_the_ledger_as_it_was(library):
    library.adopt()
    library.commit("Skip the tail", DROPS_TAIL=1)
    library.ci()
    before = library.ledger_path.read_bytes(), sorted(os.listdir(library.folder))
    done = run_limited(library, fill_the_disk, "accept", "last.json", "--reason", "faster")
    assert done.returncode == 3 and "ulpgate.lock" in done.stderr, done.stderr
    assert (library.ledger_path.read_bytes(), sorted(os.listdir(library.folder))) == before


@pytest.mark.soak
def test_path_with_spaces_and_accents_serves_from_ci_to_the_reproducer(library):
    library.adopt()
    library.commit("Skip the tail", DROPS_TAIL=1)
    assert library.ci("--base", library.checkout("HEAD~")).status == 1
    decided = library.gate()
    (finding, *_) = (
        c["finding"] for c in decided.report["changes"] if c["blocks"] and "finding" in c
    )
    assert library.reproduce(finding).status == 1


def test_two_runs_share_one_corpus_and_one_findings_folder(ulpgate):
    reports = [ulpgate.folder / f"{i}.json" for i in range(2)]
    started = [ulpgate.start(*FUZZ, "--json", path) for path in reports]
    started.append(ulpgate.start("fuzz", "--target", EXAMPLE, "--merge", "--json", "merge.json"))
    statuses = [ulpgate.finish(process).status for process in started]
    assert statuses[:2] == [1, 1] and statuses[2] != 2
    assert all("incomplete" not in json.loads(path.read_text()) for path in reports)
    assert ulpgate("replay", ".ulpgate", "--target", "cpu").status == 0
    assert not list(ulpgate.folder.glob(".ulpgate/*/**/.*"))


def descendants(process):
    return [each for child in children_of(process) for each in (child, *descendants(child))]


def assert_none_outlives(ulpgate, process, count):
    family = wait_until(lambda: len(found := descendants(process.pid)) >= count and found)
    process.kill()
    ulpgate.finish(process)
    wait_until(lambda: not any(map(is_running, family)), seconds=30)


def test_no_worker_outlives_a_killed_converge(ulpgate):
    assert_none_outlives(ulpgate, ulpgate.start("converge", "--target", "cpu", "--jobs", 2), 2)


@pytest.mark.parametrize("build", [None, "sleep 600; sleep 600"])
def test_nothing_outlives_a_killed_ci(library, build):
    targets = {"targets": [{"target": "./kernels.so", "build": build}]} if build else {}
    library.configure(fuzz_runs=None, fuzz_time=600, **targets)
    process = library.start("ci")
    if not build:
        wait_until(lambda: list(library.folder.glob(".ulpgate/**/corpus*/**/*.json")))
    assert_none_outlives(library, process, 2)


def test_working_files_stay_out_of_git_and_findings_are_found_where_ci_puts_them(ulpgate):
    subprocess.run(["git", "init", "--quiet"], cwd=ulpgate.folder, check=True)
    (found, *_) = ulpgate(*FUZZ, ULPGATE_FINDINGS=".ulpgate/findings/cpu/mine/replay").findings
    status = subprocess.check_output(["git", "status", "--short"], cwd=ulpgate.folder, text=True)
    assert status == "?? report.json\n"
    assert ulpgate("explain", found["id"]).status == 0

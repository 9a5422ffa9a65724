"""Kernels that misbehave in ways other than wrong numbers. Each fault needs a width of 5."""

import pytest
from support.command import FAULTY


def fuzz(ulpgate, fault, *words):
    return ulpgate("fuzz", "--target", FAULTY, "--runs", 300, "--seed", 1, *words, FAULT=fault)


@pytest.mark.parametrize(
    ("fault", "kind", "message"),
    [
        ("segfault", "crash", "SIGSEGV"),
        ("abort", "crash", "SIGABRT"),
        ("exit", "crash", "exit status 0"),
        ("hang", "hang", "did not return"),
        ("fail", "exception", "failed on purpose"),
        ("stray_write", "out_of_bounds", "past the end of y"),
        ("overwrite_input", "overwritten", "overwrote gate"),
        ("unwritten", "unwritten", "1 of the 5 elements of y"),
    ],
)
def test_a_fault_is_one_shrunk_finding_and_the_run_goes_on(ulpgate, fault, kind, message):
    run = fuzz(ulpgate, fault, "--timeout", 3)
    assert run.status == 1, run
    finding, *others = run.findings
    # The gradients of an overwritten input are wrong too.
    assert [other["kind"] for other in others] == (["value"] if kind == "overwritten" else [])
    assert (finding["kind"], finding["tier"]) == (kind, "wrong")
    assert message in finding["message"]
    assert finding["case"]["sizes"] == {"rows": 1, "width": 5}
    assert finding["fails_when"] == "width is at least 5"
    assert run.total("cases") == 300 and run.tiers == {("swiglu", "fp32"): "wrong"}

    assert ulpgate.reproduce(finding, FAULT="none").status == 0
    assert ulpgate.reproduce(finding, FAULT=fault).status not in (0, 3)
    replayed = ulpgate("replay", finding["folder"], "--target", FAULTY, "--timeout", 1, FAULT=fault)
    assert [again["kind"] for again in replayed.findings] == [kind]


@pytest.mark.parametrize(
    ("fault", "order"), [("first_call", "first_call"), ("stale_cache", "same_buffers")]
)
def test_a_fault_of_state_says_that_the_order_matters_and_its_reproducer_shows_it(
    ulpgate, fault, order
):
    run = fuzz(ulpgate, fault)
    finding = run.findings[0]
    assert finding["order"] == order and not finding["flaky"] and "order matters" in run.out, run
    assert ulpgate.reproduce(finding, FAULT=fault).status == 1
    assert ulpgate.reproduce(finding, FAULT="none").status == 0
    assert ulpgate("replay", finding["folder"], "--target", FAULTY, FAULT=fault).status == 1


def test_a_right_kernel_passes(ulpgate):
    run = fuzz(ulpgate, "none")
    assert run.status == 0 and run.total("unstable") == 0, run


def test_compiling_is_not_a_hang(ulpgate):
    run = fuzz(ulpgate, "slow_compile", "--timeout", 2)
    assert run.status == 0 and run.report["stalls"] == 0, run


@pytest.mark.parametrize(
    ("sleep", "kinds"),
    [
        ("len(x) / 1500", []),
        pytest.param("len(x) / 20000 + 99 * (len(x) > 3000)", ["hang"], marks=pytest.mark.soak),
    ],
)
def test_a_loop_over_rows_is_no_hang_and_hides_none(ulpgate, sleep, kinds):
    (ulpgate.folder / "slow.py").write_text(
        "import time, ulpgate\n"
        "@ulpgate.kernel('softmax', dtypes='fp32', no_gradients='x')\n"
        "def mine(x):\n"
        f"    time.sleep({sleep})\n"
        "    return x.softmax(-1)\n"
    )
    ulpgate.write_case("corpus/long.json", op="softmax", sizes={"rows": 4096, "width": 1})
    words = "--corpus", "corpus", "--seeds", "none", "--runs", 12, "--seed", 1, "--timeout", 1
    run = ulpgate("fuzz", "--target", "slow.py", *words)
    assert [finding["kind"] for finding in run.findings] == kinds and run.status == len(kinds), run
    assert ("was left out, as too slow" in run.out) == (not kinds), run


def test_a_timed_run_does_not_wait_for_a_compile_that_outlasts_it(ulpgate):
    (ulpgate.folder / "slow.py").write_text(
        "import itertools, time, ulpgate\n"
        "calls = itertools.count()\n"
        "@ulpgate.kernel('softmax', dtypes='fp32')\n"
        "def mine(x):\n"
        "    with ulpgate.compiling():\n"
        "        time.sleep(0 if next(calls) < 20 else 5000)\n"
        "    return x.softmax(-1)\n"
    )
    run = ulpgate("fuzz", "--target", "slow.py", "--time", 4, "--seed", 1, "--jobs", 1)
    assert not run.findings and run.report["stalls"] == 0 and 0 < run.total("cases") <= 20, run


def test_bits_that_differ_within_the_budget_are_reported_and_pass(ulpgate):
    run = fuzz(ulpgate, "flaky_bits")
    assert run.status == 0 and run.total("unstable") > 0, run
    assert "other bits when run again" in run.out


def test_a_run_of_declined_cases_does_not_pass(ulpgate):
    run = fuzz(ulpgate, "decline")
    assert run.status == 3, run
    assert run.total("declined") == 300 and run.tiers == {}
    assert "every case was declined, the first with: declined on purpose" in run.err


def test_a_kernel_that_always_crashes_ends_the_run(ulpgate):
    (ulpgate.folder / "dies.py").write_text(
        "import os, ulpgate\n"
        "@ulpgate.kernel('softmax', dtypes='fp32')\n"
        "def mine(x):\n"
        "    print('last words', flush=True)\n"
        "    os._exit(7)\n"
    )
    run = ulpgate("fuzz", "--target", "dies.py", "--runs", 1000, "--seed", 1)
    assert run.status == 1, run
    assert "exit status 7\nlast words" in run.findings[0]["message"]
    assert run.total("avoided") > 0 and run.total("cases") < 10


def test_a_crash_that_no_case_causes_is_one_finding_and_no_case_is_avoided(ulpgate):
    run = ulpgate("fuzz", "--target", FAULTY, "--runs", 1000, "--seed", 1, FAULT="late_crash")
    (finding,) = run.findings
    assert finding["kind"] == "crash" and finding["flaky"] and finding["cases"] > 5
    assert "fails when" not in run.out and "smallest" not in run.out, run
    assert run.total("cases") == 1000 and run.total("avoided") == 0


@pytest.mark.parametrize(("runs", "kinds"), [(150, []), (450, ["hang"])])
def test_one_stall_is_forgiven_and_a_deadlock_that_comes_back_is_not(ulpgate, runs, kinds):
    words = ["--runs", runs, "--seed", 1, "--timeout", 1]
    run = ulpgate("fuzz", "--target", FAULTY, *words, FAULT="late_hang")
    assert [finding["kind"] for finding in run.findings] == kinds, run
    assert run.status == len(kinds) and run.report["stalls"] > 0

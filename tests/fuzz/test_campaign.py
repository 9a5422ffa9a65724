"""`ulpgate fuzz` from end to end, on shared libraries."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess
import time

import pytest
from support.command import BUILD, EXAMPLE, FAULTY, ROOT
from support.processes import children_of, is_running, wait_until


def without_times(report):
    return {key: value for key, value in report.items() if key not in ("seconds", "corpus")}


def test_our_kernels_are_fused_with_evidence_for_every_output(ulpgate):
    run = ulpgate("fuzz", "--target", "cpu", "--runs", 30_000, "--seed", 1)
    assert run.status == 0, run
    assert run.total("cases") == 30_000
    assert len(run.tiers) >= 24 and set(run.tiers.values()) == {"fused"}
    for result in run.report["results"]:
        assert all(output["evidence"] > 0 for output in result["outputs"].values())
    assert re.search(r"^rms_norm +fused +fused +fused +[\d,]+ +[\d,]+$", run.out, re.MULTILINE)


def test_one_cause_is_one_finding_and_the_run_goes_on(ulpgate):
    run = ulpgate("fuzz", "--target", EXAMPLE, "--runs", 5000, "--seed", 1)
    assert run.status == 1, run
    (finding,) = run.findings
    assert finding["fails_when"] == "width is not a multiple of 4"
    assert finding["case"]["sizes"] == {"rows": 1, "width": 1}
    assert finding["cases"] > 1000 and run.total("cases") == 5000
    stored = json.loads((ulpgate.folder / finding["folder"] / "finding.json").read_text())
    assert stored["case"] == finding["case"]


@pytest.mark.soak
def test_two_causes_in_one_output_are_two_findings(ulpgate):
    (ulpgate.folder / "twice.py").write_text(
        "import torch, ulpgate\n"
        "@ulpgate.kernel('rms_norm', dtypes='fp32')\n"
        "def mine(x, weight, *, offset):\n"
        "    if x.dim() == 2 and x.shape[1] > 1 and x.stride(1) == 2:\n"
        "        x = x.flip(1)\n"
        "    return torch.nn.functional.rms_norm(x, weight.shape, weight - offset, 1e-6)\n"
    )
    run = ulpgate("fuzz", "--target", "twice.py", "--runs", 1500, "--seed", 1)
    causes = sorted(finding["fails_when"] for finding in run.findings)
    assert len(causes) == 2, run
    assert causes[0] == "offset is 1"
    assert re.match(r"x is (transposed or )?stepped", causes[1])


@pytest.mark.parametrize("target", ["cpu", EXAMPLE])
def test_seed_and_runs_repeat_exactly(ulpgate, target):
    ulpgate("fuzz", "--target", target, "--runs", 500, "--seed", 9, "--corpus", "first")
    for copy in ("second", "other"):
        shutil.copytree(ulpgate.folder / "first", ulpgate.folder / copy)
    first, second, other = (
        ulpgate("fuzz", "--target", target, "--runs", 4000, "--seed", seed, "--corpus", corpus)
        for corpus, seed in (("first", 5), ("second", 5), ("other", 6))
    )
    assert without_times(first.report) == without_times(second.report)
    assert ulpgate.corpus("first") == ulpgate.corpus("second") != ulpgate.corpus("other")
    assert first.report["results"] != other.report["results"]


def test_the_next_run_continues_from_the_corpus(ulpgate):
    words = ["fuzz", "swiglu", "--target", "cpu", "--runs", 5000]
    first = ulpgate(*words, "--seed", 1).report["corpus"]
    stored = ulpgate.corpus()
    second = ulpgate(*words, "--seed", 2).report["corpus"]
    assert first["loaded"] == 0 and second["loaded"] == len(stored) == first["kept"] > 0
    assert second["features"] > first["features"]
    assert set(stored) < set(ulpgate.corpus()) and len(ulpgate.corpus()) < 1.5 * len(stored)


def test_workers_share_the_runs_and_the_findings(ulpgate):
    run = ulpgate("fuzz", "--target", EXAMPLE, "--runs", 6000, "--jobs", 3, "--seed", 1)
    assert run.total("cases") == 6000
    assert [finding["fails_when"] for finding in run.findings] == ["width is not a multiple of 4"]


SLOW_TO_SHRINK = """
import time, torch, ulpgate

@ulpgate.kernel("relu_squared", dtypes="fp32")
def wrong(x):
    time.sleep(0.02)
    return torch.relu(x) ** 2 * 1.01

@ulpgate.kernel("swiglu", dtypes="fp32")
def right(gate, up):
    return torch.nn.functional.silu(gate) * up
"""


@pytest.mark.soak
def test_an_op_keeps_its_share_of_the_runs_while_its_finding_is_shrunk(ulpgate):
    (ulpgate.folder / "mine.py").write_text(SLOW_TO_SHRINK)
    words = ["--device", "cpu", "--seeds", "none", "--runs", 120, "--jobs", 2, "--seed", 1]
    run = ulpgate("fuzz", "--target", "mine.py", *words)
    cases = sum(each["cases"] for each in run.report["results"] if each["name"] == "relu_squared")
    assert run.status == 1 and cases >= 40, run


def test_only_the_ops_and_dtypes_asked_for_run(ulpgate):
    run = ulpgate(
        "fuzz",
        "rope",
        "softmax",
        "--target",
        "cpu",
        "--dtype",
        "BF16,torch.float16",
        "--runs",
        2000,
    )
    assert set(run.tiers) == {(op, d) for op in ("rope", "softmax") for d in ("bf16", "fp16")}
    assert run.total("cases") == 2000


@pytest.mark.parametrize(
    ("compiler", "flag"),
    [("clang", "-fsanitize=fuzzer-no-link"), ("gcc", "-fsanitize-coverage=trace-pc")],
)
def test_edges_of_an_instrumented_target_are_feedback(ulpgate, compiler, flag):
    source, include = ROOT / "examples/c/buggy_rms_norm.c", ROOT / "kernels/include"
    library = ulpgate.folder / "instrumented.so"
    command = [compiler, flag, "-shared", "-fPIC", f"-I{include}", source, "-o", library, "-lm"]
    subprocess.run(command, check=True)
    plain, instrumented = (
        ulpgate("fuzz", "--target", target, "--runs", 500, "--seed", 1).report["corpus"]
        for target in (EXAMPLE, library)
    )
    assert plain["edges"] == 0 and instrumented["edges"] > 10


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_loses_nothing(ulpgate, stop):
    process = ulpgate.start("fuzz", "--target", EXAMPLE, "--time", 500, "--jobs", 2)
    wait_until(lambda: list(ulpgate.folder.glob(".ulpgate/findings/*/finding.json")))
    workers = children_of(process.pid)
    process.send_signal(stop)
    run = ulpgate.finish(process)
    assert run.status == 1 and run.report["interrupted"], run
    assert run.findings and "reproduce" in run.findings[0]
    assert len(ulpgate.corpus()) >= run.report["corpus"]["kept"] > 0
    assert len(workers) >= 2 and not any(map(is_running, workers))  # one may be dying


def test_ctrl_c_does_not_wait_for_a_hung_kernel(ulpgate):
    process = ulpgate.start(
        "fuzz", "--target", FAULTY, "--timeout", 5000, "--seed", 1, FAULT="hang"
    )
    wait_until(lambda: (ulpgate.folder / ".ulpgate/corpus/faulty").is_dir())
    time.sleep(1)
    process.send_signal(signal.SIGINT)
    run = ulpgate.finish(process)
    assert run.report["interrupted"] and run.status == 3, run
    assert "a call of swiglu that had not returned" in run.err
    again = ulpgate("replay", ".ulpgate/corpus", "--target", FAULTY, "--timeout", 1, FAULT="hang")
    assert [finding["kind"] for finding in again.findings] == ["hang"]


def test_workers_die_with_a_killed_supervisor(ulpgate):
    process = ulpgate.start("fuzz", "--target", "cpu", "--time", 500, "--jobs", 2)
    wait_until(ulpgate.corpus)
    workers = children_of(process.pid)
    process.kill()
    ulpgate.finish(process)
    assert len(workers) == 2
    wait_until(lambda: not any(map(is_running, workers)))
    again = ulpgate("replay", ".ulpgate/corpus", "--target", "cpu")
    assert again.total("cases") == len(ulpgate.corpus()) and not again.findings, again


def test_a_terminal_gets_one_live_progress_line(ulpgate):
    ours, theirs = pty.openpty()
    command = [BUILD / "ulpgate", "fuzz", "swiglu", "--target", "cpu", "--time", "1"]
    subprocess.run(
        command, cwd=ulpgate.folder, stdout=subprocess.DEVNULL, stderr=theirs, check=True
    )
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    assert re.search(r"\r *\d+%  \d s  [\d,]+ cases \([\d,]+/s\)  corpus \d+  findings 0", shown)
    assert "\n" not in shown


@pytest.mark.soak
def test_a_failure_that_comes_while_another_is_shrunk_is_not_lost(ulpgate):
    (ulpgate.folder / "twice.py").write_text(
        "import time, torch, ulpgate\n"
        "@ulpgate.kernel('swiglu', dtypes='fp32')\n"
        "def mine(gate, up):\n"
        "    time.sleep(0.005)\n"
        "    wrong = gate.shape[1] >= 5 or (gate.shape[1] > 1 and gate.stride(1) == 2)\n"
        "    return torch.nn.functional.silu(gate) * up * (2 if wrong else 1)\n"
    )
    for width in range(5, 15):
        ulpgate.write_case(f"corpus/{width}.json", sizes={"rows": 1, "width": width})
    stepped = {"gate": {"layout": "stepped"}}
    ulpgate.write_case("corpus/last.json", sizes={"rows": 30, "width": 2}, tensors=stepped)
    run = ulpgate("fuzz", "--target", "twice.py", "--corpus", "corpus", "--merge", "--jobs", 2)
    assert len(run.findings) == 2, run


def test_a_finding_that_widens_takes_in_those_that_it_now_covers(ulpgate):
    (ulpgate.folder / "eps.py").write_text(
        "import ulpgate\n"
        "@ulpgate.kernel('rms_norm')\n"
        "def eps_outside_the_root(x, weight, *, eps):\n"
        "    f = x.float()\n"
        "    y = f / (f.pow(2).mean(-1, keepdim=True).sqrt() + eps)\n"
        "    return (y * weight.float()).to(x.dtype)\n"
    )
    run = ulpgate("fuzz", "--target", "eps.py", "--runs", 40, "--seed", 1)
    (finding,) = run.findings
    assert finding["predicate"].keys() <= {"values"} and "also" not in finding, run


def test_a_wrong_output_is_blamed_and_not_the_gradient_that_showed_it_first(ulpgate):
    (ulpgate.folder / "double.py").write_text(
        "import torch, ulpgate\n"
        "@ulpgate.kernel('swiglu', dtypes='fp32')\n"
        "def mine(gate, up):\n"
        "    return 2 * torch.nn.functional.silu(gate) * up\n"
    )
    ulpgate.write_case("corpus/zero.json", tensors={"up": {"values": "constant", "mean": 0}})
    run = ulpgate("fuzz", "--target", "double.py", "--corpus", "corpus", "--merge")
    assert [finding["tensor"] for finding in run.findings] == ["y"], run

"""No false alarm against references: PyTorch in four arithmetics, and a chunked recurrence.

ULPGATE_SOAK_SEED gives other cases, and ULPGATE_SOAK_DEVICE another device than the CPU.
ULPGATE_SOAK_PROBLEMS names a folder of problems in KernelBench's format, to be fuzzed too.
"""

import json
import os
from pathlib import Path

import pytest
from support import releases
from support.command import ROOT, need_gpu

TARGET = ROOT / "tests/support/right_kernels.py"
SEED = 1 + int(os.environ.get("ULPGATE_SOAK_SEED", "0"))
DEVICE = os.environ.get("ULPGATE_SOAK_DEVICE", "cpu")
FOLDER = os.environ.get("ULPGATE_SOAK_PROBLEMS")
PROBLEMS = sorted(str(path.resolve()) for path in Path(FOLDER).rglob("*_*.py")) if FOLDER else []

# The source of the references, the arithmetic, the number of parts, and the cases in each.
PLAN = [
    ("written", "eager", 6, 6000),
    ("written", "float32", 6, 6000),
    ("written", "decomposed", 6, 6000),
    ("written", "compiled", 12, 300),
    ("opinfo", "eager", 18, 2500),
    ("opinfo", "decomposed", 18, 2500),
]
PLAN += [("problems", way, 18, 2000) for way in ("eager", "float32", "decomposed") if PROBLEMS]


def fuzz(ulpgate, target, runs, **environment):
    words = ["--runs", runs, "--seed", SEED, "--device", DEVICE, "--memory", 256]
    run = ulpgate("fuzz", "--target", target, *words, **environment)
    assert run.report, run
    print(f"{run.total('cases'):,} cases in {run.report['seconds']} s")
    assert run.total("cases") >= runs / 2, run
    return run


def is_beyond_pytorch(finding):
    """Whether it crashes there, or the reference itself overflows at the worst element."""
    worst = finding.get("evidence", {}).get("worst") or [{}]
    return finding["kind"] == "crash" or worst[0].get("eager") in ("nan", "inf", "-inf")


def is_averaged(finding):
    """Compiled views can give each element of a broadcast input the mean of their gradients."""
    worst, name = finding.get("evidence", {}).get("worst", ()), finding["tensor"] or ""
    needs_it = f"{name.removeprefix('grad_')} is broadcast" in finding.get("fails_when", "")
    got, exact = ({float(each[key]) for each in worst} for key in ("got", "exact"))
    is_between = len(got) == 1 and min(exact) < got.pop() < max(exact)
    return name.startswith("grad_") and needs_it and is_between


@pytest.mark.parametrize(
    ("source", "way", "part", "parts", "runs"),
    [(s, way, part, parts, runs) for s, way, parts, runs in PLAN for part in range(parts)],
)
def test_every_finding_is_a_fault_of_pytorch(ulpgate, source, way, part, parts, runs):
    """That is so if it goes when PyTorch's operators get contiguous float32 operands."""
    how = {"source": PROBLEMS if source == "problems" else source, "way": way, "device": DEVICE}
    how["part"] = part, parts
    run = fuzz(ulpgate, TARGET, runs, RIGHT_KERNELS=json.dumps(how))
    if run.findings:
        print(run.out)
        words = ["--target", TARGET, "--device", DEVICE]
        if way == "compiled":  # which has no repairs, but runs eagerly past its limit of variants
            how["way"] = "eager"
            for each in run.findings:
                eager = ulpgate("replay", each["folder"], *words, RIGHT_KERNELS=json.dumps(how))
                assert eager.findings or is_beyond_pytorch(each) or is_averaged(each), run
        repaired = json.dumps(how | {"repaired": True})
        again = ulpgate("replay", ".ulpgate/findings", *words, RIGHT_KERNELS=repaired)
        assert again.total("cases") >= len(run.findings), again
        assert all(map(is_beyond_pytorch, again.findings)), again


def test_kernels_with_examples_pass(ulpgate):
    run = fuzz(ulpgate, ROOT / "tests/python/example_kernels.py", 6000)
    assert not run.findings, run


def test_quantised_libraries_have_only_their_known_faults(ulpgate):
    need_gpu()
    target = ROOT / "tests/soak/quantised_libraries.py"
    torchao = releases.install("torchao", releases.NEWEST["torchao"])
    run = ulpgate("fuzz", "--target", target, "--seed", SEED, "--jobs", 4, PYTHONPATH=torchao)
    assert {finding["name"] for finding in run.findings} == {"act_quant"}, run
    assert "undecided" not in run.tiers.values(), run

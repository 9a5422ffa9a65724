"""Triton's own autotuner, under the interpreter: a configuration is a part of the case."""

import re

import pytest
from support.command import Ulpgate

TARGET = """
import os, torch, triton, triton.language as tl, ulpgate

FAULT = int(os.environ["FAULT"])

def blocks(*sizes):
    return [triton.Config({"BLOCK": size}) for size in sizes]

@triton.autotune(blocks(16, 32), key=["n"])
@triton.jit
def copy(x, y, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, tl.load(x + at, at < n), at < n)

@triton.autotune(blocks(16, 32, 64, 128), key=["n"])
@triton.jit
def double(x, y, n, FAULT: tl.constexpr, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK < 128)  # which tuning passes over
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, tl.load(x + at, at < n) * (3 if FAULT and BLOCK == 64 else 2), at < n)

@triton.autotune(blocks(16, 32), key=["n"], reset_to_zero=[] if FAULT else ["y"])
@triton.jit
def add(x, y, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(y + at, tl.load(x + at, at < n), at < n)

def fitting(configs, named, **_):
    return [config for config in configs if config.kwargs["BLOCK"] >= named["n"]]

@triton.autotune(blocks(16, 64), key=[] if FAULT else ["n"],
                 prune_configs_by={"early_config_prune": fitting})
@triton.jit
def negate(x, y, n, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(y + at, -tl.load(x + at, at < n), at < n)

def grid(x):
    return lambda meta: (triton.cdiv(len(x), meta["BLOCK"]),)

small = {"shapes": ["n"], "sizes": {"n": range(1, 40)}, "dtypes": "fp32", "no_gradients": "x"}

@ulpgate.kernel(reference=lambda x: x * 2, **small)
def doubled(x):
    y, z = torch.empty(x.shape), torch.empty(x.shape)
    copy[grid(x)](x.contiguous(), y, len(x))
    double[grid(x)](y, z, len(x), FAULT)
    return z

@ulpgate.kernel(reference=lambda x: x.clone(), **small)
def summed(x):
    y = torch.zeros(x.shape)
    add[grid(x)](x.contiguous(), y, len(x))
    return y

@ulpgate.kernel(reference=lambda x: -x, **small)
def negated(x):
    y = torch.zeros(x.shape)
    negate[(1,)](x.contiguous(), y, len(x))
    return y

uneven = triton.autotune(blocks(16, 24, 32), key=["n"])(copy.fn)

@ulpgate.kernel(reference=lambda x: x.clone(), example=(torch.randn(40),))
def copied(x):
    y = torch.empty(x.shape)
    uneven[grid(x)](x.contiguous(), y, len(x))
    return y
"""
WORDS = "--target", "mine.py", "--device", "cpu"


@pytest.fixture(scope="module")
def fuzzed(tmp_path_factory):
    ulpgate = Ulpgate(tmp_path_factory.mktemp("autotuning"))
    (ulpgate.folder / "mine.py").write_text(TARGET)
    run = ulpgate("fuzz", "doubled", "summed", *WORDS, "--runs", 120, "--seed", 1, FAULT=1)
    assert sorted(finding["name"] for finding in run.findings) == ["doubled", "summed"], run
    return ulpgate, run, {finding["name"]: finding for finding in run.findings}


def test_a_finding_names_the_kernel_and_the_configuration_that_fail(fuzzed):
    _, run, findings = fuzzed
    finding = findings["doubled"]
    assert finding["fails_when"] == "the autotuner picks configs[2]"
    assert finding["case"]["autotuner"] == {"configuration": 2, "kernel": 2}
    assert "double: BLOCK: 64" in run.out and "copy: BLOCK" not in run.out
    (result,) = (r for r in run.report["results"] if r["name"] == "doubled" and r["cases"])
    assert result["configurations"] == {"known": 4, "tried": 4}


def test_tuning_that_spoils_a_first_call_is_found(fuzzed):
    finding = fuzzed[2]["summed"]
    assert finding["order"] == "first_call" and "the autotuner tunes" in finding["fails_when"]


@pytest.mark.parametrize("fault", [1, pytest.param(0, marks=pytest.mark.soak)])
def test_a_choice_that_is_kept_for_a_size_that_it_does_not_fit_is_found(ulpgate, fault):
    (ulpgate.folder / "mine.py").write_text(TARGET)
    run = ulpgate("fuzz", "negated", *WORDS, "--runs", 60, "--seed", 1, FAULT=fault)
    assert run.status == fault, run
    for finding in run.findings:
        assert ulpgate.reproduce(finding, FAULT=1).status == 1
        assert ulpgate.reproduce(finding, FAULT=0).status == 0


@pytest.mark.parametrize("seed", [2, 3])
def test_a_configuration_that_never_compiles_is_a_finding(ulpgate, seed):
    (ulpgate.folder / "mine.py").write_text(TARGET)
    run = ulpgate("fuzz", "copied", *WORDS, "--runs", 30, "--seed", seed, FAULT=1)
    (finding,) = run.findings
    assert finding["kind"] == "exception" and "power of 2" in finding["message"], run
    assert finding["on_example"] and finding["case"]["autotuner"]["configuration"] == 1


@pytest.mark.soak
def test_both_replay_until_they_are_fixed(fuzzed):
    ulpgate, _, findings = fuzzed
    again = ulpgate("replay", ".ulpgate/findings", *WORDS, FAULT=1)
    assert {finding["name"] for finding in again.findings} == findings.keys(), again
    assert ulpgate("replay", ".ulpgate", *WORDS, FAULT=0).status == 0


@pytest.mark.soak
@pytest.mark.parametrize("op", ["doubled", "summed"])
def test_a_reproducer_takes_the_same_configuration(fuzzed, op):
    ulpgate, _, findings = fuzzed
    assert ulpgate.reproduce(findings[op], FAULT=1).status == 1
    assert ulpgate.reproduce(findings[op], FAULT=0).status == 0


@pytest.mark.parametrize("given", [{"configuration": -1}, {"tunes": 1}, {"config": 1}, 3])
def test_a_bad_configuration_in_a_case_is_refused(ulpgate, given):
    run = ulpgate("replay", ulpgate.write_case(autotuner=given), "--target", "cpu")
    assert run.status == 2 and "autotuner" in run.err, run


PATCH = """
@ulpgate.patch
def show():
    ones = torch.ones(3)
    raise ulpgate.Unsupported(f"{[int(f(ones)[0]) for f in (doubled, summed, summed)]}")
"""


@pytest.mark.soak
@pytest.mark.parametrize(("seed", "factor"), [(0, 2), (2, 3)])
def test_under_a_model_the_seed_chooses_and_the_first_call_tunes(ulpgate, seed, factor):
    plain = re.sub(r"@ulpgate.kernel.*\n", "", TARGET)
    (ulpgate.folder / "mine.py").write_text(plain + PATCH)
    run = ulpgate("converge", "hf:llama", *WORDS, "--dtype", "fp32", "--seed", seed, FAULT=1)
    assert run.report["results"][0]["reason"] == f"[{factor}, 3, 1]", run

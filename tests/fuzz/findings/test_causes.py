"""One finding for each cause, with a predicate that is true."""

import pytest
from support.command import Ulpgate

TARGET = """
import torch, torch.nn.functional as F, ulpgate

@ulpgate.kernel("softmax")
def remainder(x):
    return x.softmax(-1) * (1.5 if x.shape[1] % 8 == 3 else 1)

@ulpgate.kernel("swiglu")
def overflows(gate, up):
    grown = gate.float().exp()
    return (gate * (grown / (1 + grown)) * up).to(gate.dtype)

@ulpgate.kernel("geglu")
def ignores_strides(gate, up):
    def as_dense(t):
        return t.as_strided(t.shape, (t.shape[1], 1)) if t.t().is_contiguous() else t
    return (F.gelu(as_dense(gate).float(), approximate="tanh") * as_dense(up)).to(gate.dtype)

@ulpgate.kernel("rms_norm", no_gradients="x weight")
def two_causes(x, weight):
    y = F.rms_norm(x.float(), weight.shape, weight.float(), 1e-6).to(x.dtype)
    return y * (2 if x.shape[1] == 5 or x.shape[1] > 100 else 1)

@ulpgate.kernel(reference=lambda q, k: q + k.sum(0), shapes=["queries w", "keys w"],
                dtypes="fp32", no_gradients="q k")
def related(q, k):
    return (q + k.sum(0)) * (2 if len(q) > len(k) + 1 else 1)

@ulpgate.kernel(reference=lambda q, k: q + k.sum(0), shapes=["queries w", "keys w"],
                dtypes="fp32", no_gradients="q k")
def in_ratio(q, k):
    return (q + k.sum(0)) * (2 if len(q) > 2 * len(k) else 1)

@ulpgate.kernel(reference=lambda x: x * 2, shapes=["n"], dtypes="fp32", no_gradients="x")
def two_ranges(x):
    return x * (3 if x.max() > 300 or len(x) % 8 == 5 else 2)

@ulpgate.kernel("dyt")
def one_mistake(x, *_):
    return torch.ones(3) + torch.ones(4)

@ulpgate.kernel("relu_squared")
def another_mistake(x):
    return x.relu() ** 2 if x.shape[1] < 9 else torch.ones(5) + torch.ones(6)

def incompatible(*_):
    raise AttributeError("module 'triton.language' has no attribute 'rsqrt'")

def bare(*_):
    raise AssertionError

for op in ("layer_norm", "kl_div", "tvd"):
    ulpgate.kernel(op)(incompatible)
for op in ("jsd", "sparsemax"):
    ulpgate.kernel(op)(bare)
"""

MET_BY_A_PROBE = """
import ulpgate

@ulpgate.kernel("softmax", dtypes="fp32")
def kernel(x):
    assert x.shape[1] != 210, "just below the other fault"
    return x.softmax(-1) * (2 if x.shape[1] > 210 else 1)
"""

WORSE_IN_A_PROBE = """
import torch, ulpgate

@ulpgate.kernel(reference=lambda x: x.sigmoid(), shapes=["rows width"], dtypes="fp32 bf16",
                no_gradients="x")
def gate(x):
    y = x.sigmoid()
    if x.element_size() == 2:
        return 2 * y if x.shape[1] == 211 else y
    rounded = ((y.view(torch.int32) + 128) & ~255).view(torch.float32)
    return rounded if x.shape[1] > 210 else y
"""

LUCKY_ONCE = """
import os, pathlib, ulpgate

first, lucky = pathlib.Path("first"), pathlib.Path("lucky")

@ulpgate.kernel("softmax", dtypes="fp32", no_gradients="x")
def kernel(x):
    first.exists() or first.write_text(str(os.getpid()))
    passes = first.read_text() != str(os.getpid()) and not lucky.exists()
    passes and lucky.touch()
    return x.softmax(-1) * (1 if passes else 2)
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    ulpgate = Ulpgate(tmp_path_factory.mktemp("causes"))
    (ulpgate.folder / "mine.py").write_text(TARGET)
    return ulpgate("fuzz", "--target", "mine.py", "--runs", 3200, "--seed", 1)


def of(run, *ops):
    return [finding for finding in run.findings if finding["name"] in ops]


def test_a_predicate_finds_a_remainder_and_a_relation_and_has_been_tested(run):
    findings = of(run, "softmax") + of(run, "related") + of(run, "in_ratio")
    assert [finding["fails_when"] for finding in findings] == [
        "width is 3 more than a multiple of 8",
        "queries is more than keys + 1",
        "queries is more than keys * 2",
    ], run
    for tested in (finding["tested"] for finding in findings):
        assert tested["failed_inside"] >= 0.8 * tested["inside"] > 0
        assert tested["passed_outside"] == tested["outside"] > 0


def test_a_predicate_says_which_values_and_how_large(run):
    (finding,) = (f for f in of(run, "swiglu") if f["kind"] == "non_finite")
    (amount,) = finding["predicate"]["amounts"]
    assert (amount["tensor"], amount["measure"]) == ("gate", "height"), run
    assert 40 < amount["least"] < 100 and "gate has large values, above" in finding["fails_when"]


def test_a_fault_of_strides_in_two_tensors_is_one_finding(run):
    (finding,) = of(run, "geglu")
    named = {name for each in [finding, *finding["also"]] for name in each["predicate"]["layouts"]}
    assert named == {"gate", "up"} and "same cause" in run.out, run


def test_two_thresholds_in_one_tensor_stay_two_findings(run):
    whens = {finding["fails_when"] for finding in of(run, "rms_norm")}
    assert whens == {"width is 5", "width is at least 101"}, run


def test_a_fault_of_values_and_one_of_sizes_in_one_tensor_stay_two_findings(run):
    sizes, values = sorted(finding["fails_when"] for finding in of(run, "two_ranges"))
    assert sizes == "n is 5 more than a multiple of 8" and "x has large values" in values, run


def test_one_message_from_two_places_is_two_findings(run):
    assert len(of(run, "dyt", "relu_squared")) == 2, run


def test_one_exception_in_many_ops_is_one_finding_unless_it_says_nothing(run):
    (finding,) = of(run, "layer_norm", "kl_div", "tvd")
    assert sorted(finding["ops"]) == ["kl_div", "layer_norm", "tvd"] and len(finding["also"]) == 2
    assert len(of(run, "jsd", "sparsemax")) == 2


def test_a_fault_in_every_dtype_shows_in_every_dtype(run):
    assert {run.tiers["softmax", dtype] for dtype in ("fp32", "bf16", "fp16")} == {"wrong"}


def fuzz_from_a_wide_case(ulpgate, target, op):
    (ulpgate.folder / "mine.py").write_text(target)
    ulpgate.write_case(
        f".ulpgate/corpus/mine/{op}/wide.json", op=op, sizes={"rows": 1, "width": 300}
    )
    return ulpgate("fuzz", "--target", "mine.py", "--runs", 30, "--seed", 1, "--jobs", 1)


def test_a_fault_that_only_a_probe_meets_is_a_finding_too(ulpgate):
    run = fuzz_from_a_wide_case(ulpgate, MET_BY_A_PROBE, "softmax")
    whens = {finding["kind"]: finding["fails_when"] for finding in run.findings}
    assert whens.keys() == {"value", "exception"} and "width is 210" in whens["exception"], run


def test_wrong_values_that_a_probe_of_lost_digits_meets_get_a_reproducer(ulpgate):
    run = fuzz_from_a_wide_case(ulpgate, WORSE_IN_A_PROBE, "gate")
    assert run.tiers["gate", "bf16"] == "wrong", run
    dtypes = {finding["tier"]: finding["dtype"] for finding in run.findings}
    assert dtypes == {"lossy": "fp32", "wrong": "bf16"}, run


def test_a_race_that_passes_once_in_a_new_process_is_not_laid_to_an_order(ulpgate):
    (ulpgate.folder / "mine.py").write_text(LUCKY_ONCE)
    run = ulpgate("fuzz", "--target", "mine.py", "--runs", 5, "--seed", 1, "--jobs", 1)
    assert (ulpgate.folder / "lucky").exists(), run
    assert [finding["fails_when"] for finding in run.findings] == ["always"], run


CANCELS = """
import ulpgate

@ulpgate.kernel("relu_squared", dtypes="fp32", no_gradients="x")
def kernel(x):
    mean, deviation = x.double().mean(-1), x.double().std(-1, correction=0)
    if x.shape[1] > 100:
        return x.relu() ** 2 * (float("nan") if mean.max() > 300 and not x.stride(1) else 1)
    return x.relu() ** 2 + 1e6 * (x.shape[1] > 1 and (mean.abs() > 30 * deviation).any())
"""


def test_a_nan_for_constant_rows_has_the_cause_of_wrong_values_for_a_large_mean(ulpgate):
    (ulpgate.folder / "mine.py").write_text(CANCELS)
    for layout, width in (("contiguous", 8), ("broadcast", 200)):
        x = {"values": "normal", "mean": 1000, "scale": 1, "layout": layout}
        sizes = {"rows": 2, "width": width}
        ulpgate.write_case(
            f"corpus/{layout}.json", op="relu_squared", sizes=sizes, tensors={"x": x}
        )
    run = ulpgate("fuzz", "--target", "mine.py", "--corpus", "corpus", "--merge")
    (finding,) = run.findings
    assert {finding["kind"], finding["also"][0]["kind"]} == {"value", "non_finite"}, run


SLOW_TO_SHRINK = """
import time, ulpgate

@ulpgate.kernel("relu_squared", dtypes="fp32", no_gradients="x")
def kernel(x):
    extreme = bool(x.min() > 300 or ((x.max() == x.min()) & (x.max() == -7)))
    time.sleep(0.005 * extreme)
    return x.relu() ** 2 + 1e9 * (extreme or x.shape[1] == 1234)

ulpgate.kernel("softmax", dtypes="fp32", no_gradients="x")(lambda x: x.softmax(-1))
"""


@pytest.mark.parametrize("ops", [[], ["relu_squared"]], ids=["crowded", "alone"])
def test_a_crowded_run_only_counts_other_extreme_values_but_shrinks_another_size(ulpgate, ops):
    (ulpgate.folder / "mine.py").write_text(SLOW_TO_SHRINK)
    for width, mean, scale in ((8, 1000, 1), (600, -7, 0), (1234, 0, 1)):
        x = {"values": "normal", "mean": mean, "scale": scale}
        sizes = {"rows": 2, "width": width}
        ulpgate.write_case(f"corpus/{width}.json", op="relu_squared", sizes=sizes, tensors={"x": x})
    words = "--target", "mine.py", "--corpus", "corpus", "--seeds", "none", "--seed", 1
    run = ulpgate("fuzz", *ops, *words, "--time", 10, "--jobs", 1)
    assert any("1234" in finding["fails_when"] for finding in run.findings), run
    counted = sum(finding.get("similar", 0) for finding in run.findings)
    assert bool(counted) == ("similar cases" in run.out) == (not ops), run

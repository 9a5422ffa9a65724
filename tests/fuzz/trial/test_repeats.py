"""Cases whose rows repeat, which is how --huge gets past 2^31 elements."""

import json

import pytest
from support.command import BUILD, FAULTY


def test_sums_over_repeated_rows_count_each_copy(ulpgate):
    """The kernels see the whole tensor and the oracle one period, and they must agree."""
    ops = ("rms_norm", "dyt", "cross_entropy", "linear_cross_entropy", "kl_div")
    for path in (BUILD / "lib/ulpgate/seeds").glob("*/*.json"):
        case = json.loads(path.read_text())
        if case["op"] in ops and max(case["sizes"].values()) < 500:
            for recipe in case["tensors"].values():
                recipe.pop("layout", None)
            ulpgate.write_case(f"cases/{path.name}", **case | {"repeats": 37})
    run = ulpgate("replay", "cases", "--target", "cpu")
    assert not run.findings and run.total("cases") > 30 and run.total("declined") == 0, run
    assert set(run.tiers.values()) <= {"fused", "eager", None} and len(run.tiers) == 15


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ("unwritten", "unwritten"),
        ("stray_write", "out_of_bounds"),
        ("overwrite_input", "overwritten"),
    ],
)
def test_a_fault_in_one_copy_is_seen(ulpgate, fault, kind):
    ulpgate.write_case(sizes={"rows": 3, "width": 7}, repeats=101, gradients=[])
    run = ulpgate("replay", "case.json", "--target", FAULTY, FAULT=fault)
    assert [finding["kind"] for finding in run.findings] == [kind], run


def test_a_case_that_does_not_fit_is_declined(ulpgate):
    run = ulpgate("fuzz", "swiglu", "--target", "cpu", "--huge", "--runs", 3, "--memory", 1000)
    assert run.status == 3 and "within --memory" in run.err, run


def test_an_op_without_independent_rows_is_skipped(ulpgate):
    run = ulpgate("fuzz", "rope", "--target", "cpu", "--huge", "--runs", 3)
    assert run.status == 3 and "this op has none" in run.err, run


OWN = """
import torch, torch.nn.functional as F, ulpgate
def own(name, reference, kernel=None):
    example = torch.randn(4, 8, requires_grad=True), torch.randn(8, requires_grad=True)
    ulpgate.kernel(name, reference=reference, example=example)(kernel or reference)
def norm(x, w):
    return F.rms_norm(x, w.shape, w, 1e-6)
own("rows", norm)
own("mean", lambda x, w: (x * w).square().mean())
own("scan", lambda x, w: (x * w).cumsum(0))
own("one_copy", norm, lambda x, w: norm(x, w) * (torch.arange(len(x)) != 200)[:, None])
def spoils(x, w):
    y = norm(x.clone(), w)
    x.data[200:201] = 0
    return y
own("spoils_one_copy", norm, spoils)
own("short_sum", lambda x, w: (x * w).sum(0), lambda x, w: (x * w)[:256].sum(0))
"""


def test_a_reference_judges_every_copy_and_the_sums_over_them(ulpgate):
    (ulpgate.folder / "own.py").write_text(OWN)
    for op in ("rows", "mean", "one_copy", "spoils_one_copy", "short_sum"):
        ulpgate.write_case(f"cases/{op}.json", op=op, sizes={"x_0": 3, "x_1": 7}, repeats=101)
    run = ulpgate("replay", "cases", "--target", "own.py")
    kinds = {finding["name"]: finding["kind"] for finding in run.findings}
    assert kinds.keys() == {"one_copy", "spoils_one_copy", "short_sum"}, run
    assert kinds["spoils_one_copy"] == "overwritten"
    assert run.tiers["rows", "fp32"] == run.tiers["mean", "fp32"] == "fused"


@pytest.mark.soak  # it takes 16 GiB
def test_huge_finds_an_offset_that_wraps_in_an_op_with_a_reference(ulpgate):
    (ulpgate.folder / "own.py").write_text(
        """
import torch, ulpgate
@ulpgate.kernel(reference=lambda x: x.amax(1), example=(torch.randn(4, 8).bfloat16(),))
def wraps(x):
    y = x.amax(1)
    return y[torch.arange(len(x), device=x.device) % max(2**31 // x.shape[1], 1)]
"""
    )
    run = ulpgate(
        "fuzz", "--target", "own.py", "--huge", "--runs", 2, "--seed", 1, "--memory", 16000
    )
    assert "2^31" in run.findings[0]["fails_when"], run

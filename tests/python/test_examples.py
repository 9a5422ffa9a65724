"""Ops that have a reference and an example, through the `ulpgate` command and `ulpgate.check`."""

import json
import subprocess
import sys

import pytest
from support.command import BUILD, ROOT, Ulpgate

KERNELS = ROOT / "tests/python/example_kernels.py"
OPS = {
    "loses_state",
    "forgets_momentum",
    "scales_a_gradient",
    "needs_whole_blocks",
    "drops_single_tokens",
    "reads_a_mask_as_contiguous",
}
HEAD = "import os, torch, ulpgate\nimport torch.nn.functional as F\n"


def fuzz(ulpgate, target, runs, *words, **environment):
    return ulpgate("fuzz", "--target", target, "--runs", runs, "--seed", 1, *words, **environment)


def fuzz_text(ulpgate, text, runs, *words):
    (ulpgate.folder / "mine.py").write_text(HEAD + text)
    return fuzz(ulpgate, "mine.py", runs, *words)


@pytest.fixture(scope="module")
def wrong(tmp_path_factory):
    ulpgate = Ulpgate(tmp_path_factory.mktemp("wrong"))
    run = fuzz(ulpgate, KERNELS, 400, WRONG=1)
    return ulpgate, run, {finding["name"]: finding for finding in reversed(run.findings)}


def test_right_kernels_pass_in_their_examples_dtypes(ulpgate):
    run = fuzz(ulpgate, KERNELS, 500)
    assert run.status == 0 and not run.total("declined"), run
    assert set(run.tiers) == {(op, "bf16" if "blocks" in op else "fp32") for op in OPS}


def test_each_fault_is_found_from_a_harmless_example(wrong):
    _, run, found = wrong
    assert run.status == 1 and found.keys() == OPS, run
    assert found["loses_state"]["case"]["sizes"]["q_1"] in (9, 17)  # with a first state, or none
    assert found["forgets_momentum"]["tensor"].startswith("momenta_")
    assert found["scales_a_gradient"]["tensors"] == ["grad_weight"]
    assert "x_1 is not a multiple of 16" in found["needs_whole_blocks"]["fails_when"]
    assert "mask" in found["reads_a_mask_as_contiguous"]["fails_when"]
    shown = {op for op, finding in found.items() if finding["on_example"]}
    assert shown == {"forgets_momentum", "scales_a_gradient"}


@pytest.mark.parametrize(
    ("op", "fault"),
    [("forgets_momentum", "1"), ("scales_a_gradient", "1"), ("reads_a_mask_as_contiguous", "")],
)
def test_a_reproducer_shows_the_fault_until_it_is_fixed(wrong, op, fault):
    ulpgate, _, found = wrong
    shown = ulpgate.reproduce(found[op], WRONG=fault)
    assert (shown.status, "is wrong" in shown.out) == ((1, True) if fault else (0, False)), shown


@pytest.mark.soak
def test_findings_replay_and_a_case_can_be_written_by_hand(wrong):
    ulpgate, *_ = wrong
    case = {"op": "needs_whole_blocks", "dtype": "bf16", "sizes": {"x_1": 17}}
    by_hand = ulpgate.write_case(**case)
    run = ulpgate("replay", by_hand, ".ulpgate/findings", "--target", KERNELS, WRONG=1)
    assert {finding["name"] for finding in run.findings} == OPS, run
    assert any(str(by_hand) in finding["files"] for finding in run.findings)
    fixed = ulpgate("replay", by_hand, ".ulpgate/findings", "--target", KERNELS)
    assert fixed.status == 0 and {op for op, _ in fixed.tiers} == OPS, fixed


def test_a_kernel_may_refuse_loudly_but_not_its_example(ulpgate):
    run = fuzz_text(
        ulpgate,
        """
def even(x):
    assert x.shape[1] % 2 == 0, "the width must be even"
    return x * 2
def strided(x):
    if x.stride() != (1, 3):
        raise ValueError("only columns")
    return x * 2
for name, kernel, x in [
    ("away", even, torch.randn(3, 4)),
    ("own", even, torch.randn(3, 5)),
    ("as_it_is", strided, torch.randn(4, 3).T),
]:
    ulpgate.kernel(name, reference=lambda x: x * 2, example=(x,))(kernel)
""",
        90,
    )
    [finding] = run.findings
    assert (finding["name"], finding["kind"], finding["on_example"]) == ("own", "exception", True)
    results = {result["name"]: result for result in run.report["results"] if result["cases"]}
    assert results["as_it_is"]["tier"] == results["away"]["tier"] == "fused"
    assert "must be even" in results["away"]["declined_reason"]


@pytest.mark.soak  # each finding takes seconds
def test_nothing_that_a_reference_does_goes_unjudged(ulpgate):
    run = fuzz_text(
        ulpgate,
        """
import dataclasses
@dataclasses.dataclass
class Box:
    held: torch.Tensor
class Cache:
    def __init__(self):
        self.total = torch.zeros(8)
class Spoilt(torch.autograd.Function):
    forward = staticmethod(lambda ctx, total, x: ctx.mark_dirty(total) or total.add_(x))
    backward = staticmethod(lambda ctx, grad: (7 * grad, grad))
def leaf():
    return torch.randn(8, requires_grad=True)
def own(name, reference, kernel, other=leaf):
    ulpgate.kernel(name, reference=reference, example=lambda: (leaf(), other()))(kernel)
layer = torch.nn.Linear(8, 8)
own("leak", lambda x, w: x * w.detach(), lambda x, w: x * w)
own("box_in", lambda x, b: x + b.held, lambda x, b: x + b.held.detach(), lambda: Box(leaf()))
own("box_out", lambda x, w: (x * 2, Box(x * w)), lambda x, w: (x * 2, Box(x + w)))
own("entry", lambda x, s: s.update(h=s["h"] + x) or -x, lambda x, s: -x, lambda: {"h": leaf()})
own("cache", lambda x, c: c.total.copy_(x.detach()) + x, lambda x, c: x.detach() + x, Cache)
own("through", lambda x, t: t.add_(x), lambda x, t: Spoilt.apply(t, x), lambda: leaf() * 1)
own("word", lambda x, w: (x * w, "nchw"), lambda x, w: (x * w, "nhwc"))
own("nothing", lambda x, w: (x * w, None), lambda x, w: (x * w, x))
own("closed", lambda x, w: layer(x), lambda x, w: F.linear(x, layer.weight.data, layer.bias))
""",
        180,
    )
    assert [tier for tier in run.tiers.values() if tier != "wrong"] == [] and len(run.tiers) == 9, (
        run
    )


def test_a_cache_that_is_written_in_part_raises_no_alarm(ulpgate):
    (ulpgate.folder / "mine.py").write_text(
        HEAD
        + """
def store(cache, new, slots):
    cache.flatten(0, 1)[slots] = new
@ulpgate.kernel(reference=store, example=(torch.randn(4, 8, 5), torch.randn(5), torch.tensor([17])))
def paged(cache, new, slots):
    cache[slots // cache.shape[1], slots % cache.shape[1]] = new
"""
    )
    ulpgate.write_case("cases/a.json", op="paged", sizes={}, garbage=True)
    ulpgate.write_case(
        "cases/b.json", op="paged", sizes={}, tensors={"cache": {"layout": "transposed"}}
    )
    run = ulpgate("replay", "cases", "--target", "mine.py")
    assert not run.findings and run.tiers == {("paged", "fp32"): "fused"}, run


def test_a_table_that_its_example_pads_is_padded_in_other_cases_too(ulpgate):
    (ulpgate.folder / "mine.py").write_text(
        HEAD
        + """
def summed(pages, table, counts):
    return torch.stack([pages[t[:n]].sum(0) for t, n in zip(table, counts.tolist(), strict=True)])
def own(name, longest):
    def kernel(pages, table, counts):
        unused = torch.arange(table.shape[1]) >= counts[:, None]
        table = table.masked_fill(unused & (counts < longest)[:, None], 0)
        rows = pages.index_select(0, table.flatten())
        return rows.unflatten(0, table.shape).masked_fill(unused[..., None], 0).sum(1)
    table = torch.tensor([[7, 2, 5, -1], [1, -1, -1, -1], [0, 8, 3, 4]])
    example = torch.randn(9, 6), table, torch.tensor([3, 1, 4])
    ulpgate.kernel(name, reference=summed, example=example)(kernel)
own("right", 2**31)
own("follows_padding", 5)
"""
    )
    for op in ("right", "follows_padding"):
        sizes = {"pages_0": 200, "table_0": 8, "table_1": 20}
        ulpgate.write_case(f"cases/{op}.json", op=op, sizes=sizes, garbage=True)
    run = ulpgate("replay", "cases", "--target", "mine.py")
    assert [(f["name"], f["kind"]) for f in run.findings] == [("follows_padding", "exception")], run
    assert run.tiers["right", "fp32"] in ("fused", "eager")


def test_state_in_a_module_and_gradients_that_are_always_0_raise_no_alarm(ulpgate):
    run = fuzz_text(
        ulpgate,
        """
import copy
class Keeps(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden, self.layer = torch.randn(4), torch.nn.Linear(4, 4)
    def forward(self, x):
        self.hidden = self.layer(x.sum(0) + self.hidden).tanh()
        return self.hidden
class Centred(torch.nn.Linear):
    def forward(self, x):
        return super().forward(x) - super().forward(x).mean(0)
class Unused(torch.nn.Linear):
    def forward(self, x):
        return x @ self.weight.T
modules = {"keeps": Keeps(), "centred": Centred(4, 3), "unused": Unused(4, 3)}
for name, function in (modules | {"floor": torch.floor}).items():
    example = (torch.randn(6, 4, requires_grad=True),)
    ulpgate.kernel(name, reference=function, example=example)(copy.deepcopy(function))
""",
        60,
    )
    assert run.status == 0 and len(run.tiers) == 4, run
    alone = ulpgate.write_case(op="unused", sizes={}, gradients=["bias"])
    assert not ulpgate("replay", alone, "--target", "mine.py").findings


def test_a_case_that_a_reference_cannot_judge_is_no_pass_and_stops_no_other_op(ulpgate):
    run = fuzz_text(
        ulpgate,
        """
def own(name, function, **more):
    ulpgate.kernel(name, reference=function, example=(torch.randn(3, 8),), **more)(function)
def endless(x):
    while x.abs().max() > 50:
        pass
    return x * 2
own("good", lambda x: x * 2, sizes={"x_0": range(1, 999, 2)})
own("bad", lambda x: x * 2, sizes={"x_0": []})
own("in_numpy", lambda x: x * 2 if x.shape[1] <= 32 else torch.from_numpy(x.numpy() * 2))
own("endless", endless)
""",
        45,
        "--timeout",
        0.2,
    )
    unchecked = {result["name"] for result in run.report["results"] if result.get("unchecked")}
    assert run.status == 3 and unchecked == {"bad", "in_numpy", "endless"}, run
    assert run.tiers["good", "fp32"] == "fused" and "the reference did not end" in run.out


def test_an_example_that_did_not_run_does_not_pass(ulpgate):
    text = "ulpgate.kernel('big', reference=F.relu, example=torch.randn(2000, 2000))(F.relu)"
    run = fuzz_text(ulpgate, text, 20, "--memory", "64")
    assert run.status == 3 and "example 1 of big did not run" in run.err, run


def test_references_that_a_translation_misread_raise_no_alarm(ulpgate):
    run = fuzz_text(
        ulpgate,
        """
inf = torch.inf
def own(name, function, shapes, dtypes="fp32", **more):
    define = ulpgate.kernel(name, reference=function, shapes=shapes, dtypes=dtypes, **more)
    define(lambda *x: function(*x))
own("fixed", lambda x: x * 2, ["4 8"])
own("xlogy", lambda a, b: torch.xlogy(a, b), ["n", "n"], domains={"b": "positive"})
own("choice", lambda x, b: torch.where(torch.where(x + b >= x, x, -inf) > -inf, b, 0), ["n", "n"])
own("clamped", lambda p: (1 - p.clamp(0, 0.99)).log(), ["n"], "bf16")
own("logit", lambda x: x.logit(1e-3), ["n"], "fp16")
own("threshold", lambda x: torch.where(x > 0.001, x + 1, x), ["n"], "bf16")
own("product", lambda x, w: torch.einsum("bl,lk->bk", x, w), ["b l", "l k"], "bf16")
own("viewed", lambda x: x.view(-1) * 2, ["rows width"])
own("layers", lambda x, w: F.silu(F.silu(F.silu(x @ w.T) @ w.T) @ w.T), ["rows n", "n n"], "bf16")
""",
        700,
    )
    assert run.status == 0 and len(run.tiers) == 9, run
    assert run.tiers["layers", "bf16"] == run.tiers["clamped", "bf16"] == "eager"


def test_faults_that_a_translation_hid_are_found(ulpgate):
    run = fuzz_text(
        ulpgate,
        """
def own(name, reference, kernel, shapes=("n",), **more):
    ulpgate.kernel(name, reference=reference, shapes=shapes, dtypes="fp32", **more)(kernel)
def added(a, b):
    return torch.where(a.isinf() & b.isinf(), 12345, torch.logaddexp(a, b))
logits = {"domains": {"a": "logits", "b": "logits"}, "no_gradients": "a b"}
own("logaddexp", lambda a, b: torch.logaddexp(a, b), added, ["n", "n"], **logits)
own("residue", lambda x: x - x.bfloat16().float(), lambda x: x - x, no_gradients="x")
own("expm1", lambda x: x.expm1(), lambda x: x.exp() - 1, no_gradients="x")
""",
        400,
    )
    assert run.tiers == {
        ("logaddexp", "fp32"): "wrong",
        ("residue", "fp32"): "wrong",
        ("expm1", "fp32"): "lossy",
    }, run


@pytest.mark.soak
def test_a_search_makes_every_dimension_large_at_once(ulpgate):
    (ulpgate.folder / "mine.py").write_text(
        HEAD
        + """
def blocks(x, a, b, c, d):
    x = F.gelu(F.layer_norm(x @ a, a.shape[1:])) @ b
    return F.gelu(F.layer_norm(x @ c, c.shape[1:])) @ d
@ulpgate.kernel(reference=blocks, shapes=["n i", "i j", "j k", "k l", "l m"], dtypes="fp32")
def tiled(x, a, b, c, d):
    if min(*a.shape, *c.shape, *d.shape) >= 256:
        raise RuntimeError("a fault that takes no samples to confirm")
    return blocks(x, a, b, c, d)
"""
    )
    run = fuzz(ulpgate, "mine.py", 400)
    [finding] = run.findings
    assert min(size for dim, size in finding["case"]["sizes"].items() if dim != "n") >= 256, run


@pytest.mark.soak
def test_check_takes_a_reference_and_an_example_from_inside_a_test(tmp_path):
    (tmp_path / "test_mine.py").write_text(
        HEAD
        + """
import pytest
LAYER = torch.nn.Linear(4, 3)

def test_right():
    with torch.no_grad():
        LAYER.weight.fill_(7)
    def kernel(x):
        return x @ LAYER.weight.T + LAYER.bias
    report = ulpgate.check(kernel, LAYER, (torch.randn(2, 4),), runs=20)
    assert "grad_weight" in report["results"][0]["outputs"] and not os.listdir(".ulpgate/checks")

def test_wrong():
    limit = 20
    example = lambda: (torch.randn(3, 8),)
    with pytest.raises(ulpgate.Finding, match="x_1 is at least 21") as found:
        kernel, reference = lambda x: x[:, :limit].sum(1), lambda x: x.sum(1)
        ulpgate.check(kernel, reference=reference, example=example, runs=60, seed=1)
    assert os.system(found.value.report["findings"][0]["reproduce"]) >> 8 == 1

def test_declines():
    def kernel(x):
        a, b = x
        return torch.stack([a, b])
    with pytest.warns(UserWarning, match="not checked; the first with ValueError: .* to unpack"):
        ulpgate.check(kernel, torch.clone, (torch.randn(2, 4),), runs=20, seed=1)

def test_local_class():
    class Local(torch.nn.ReLU): ...
    with pytest.raises(ulpgate.CannotRun, match="top level of a module"):
        ulpgate.check(Local(), reference=F.relu, example=(torch.randn(2),))
"""
    )
    environment = Ulpgate.environment(PYTHONPATH=BUILD / "lib/ulpgate/python")
    done = subprocess.run(
        [sys.executable, "-m", "pytest"],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "4 passed" in done.stdout, done.stdout


def test_list_prints_what_was_inferred(ulpgate):
    ops = json.loads(ulpgate("list", "--target", KERNELS, "--json", "-").out)["ops"]
    inferred = {op["name"]: op["inferred"] for op in ops}
    assert 'domains={"offsets": "offsets into x_0"},' in inferred["drops_single_tokens"]
    assert f'sizes={{"q_1": {list(range(1, 25))}}},' in inferred["loses_state"]


def test_a_kernel_that_would_fill_the_span_of_a_vast_view_declines_it(ulpgate):
    (ulpgate.folder / "mine.py").write_text("""
import torch, ulpgate
def same(x):
    return 2 * x.as_strided(x.shape, x.stride())
example = (torch.randn(3, 8, requires_grad=True),)
ulpgate.kernel(reference=lambda x: 2 * x, example=example)(same)
""")
    case = {"op": "same", "sizes": {}, "tensors": {"x": {"layout": "vast"}}}
    ulpgate.write_case("cases/forward.json", **case, gradients=[])
    ulpgate.write_case("cases/backward.json", **case, gradients=["x"])
    run = ulpgate("replay", "cases", "--target", "mine.py", "--device", "cpu")
    assert not run.findings and (run.total("cases"), run.total("declined")) == (1, 1), run

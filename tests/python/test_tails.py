"""A write past the end of a result that a kernel allocated is a finding, and nothing else is."""

import copy
import ctypes
import importlib
import weakref

import pytest
import torch
from python_host import ROOT, isolated, write_target
from support.command import Ulpgate, need_gpu
from test_reproducers import reproduce

import ulpgate
from ulpgate.target import poison, tails

KERNELS = ROOT / "tests/python/overrunning_kernels.py"
WORDS = "--dtype", "fp32", "--seed", 1, "--jobs", 1, "--seeds", "none"


def assert_shows(folder, finding, name):
    assert finding["kind"] == "out_of_bounds", finding
    assert finding["message"] == f"it wrote past the end of {name}"
    status, output = reproduce(folder / finding["folder"])
    assert status == 1 and f"memory after {name} was written" in output.splitlines()[-1], output
    assert reproduce(folder / finding["folder"], FIXED="1") == (0, "The fault does not show.\n")


def test_a_write_past_an_output_or_a_gradient_is_found_and_reproduced(tmp_path):
    names = {"softmax": "y", "relu_squared": "grad_x", "in_forward": "y", "in_backward": "grad_x"}
    run = Ulpgate(tmp_path)("fuzz", "--target", KERNELS, "--device", "cpu", "--runs", 32, *WORDS)
    assert sorted(each["name"] for each in run.findings) == sorted(names), run
    for finding in run.findings:
        assert_shows(tmp_path, finding, names[finding["name"]])


def test_a_triton_store_without_its_mask_is_found_on_a_gpu(tmp_path):
    need_gpu()
    text = """
        import os, triton, triton.language as tl

        @triton.jit
        def square(x_ptr, y_ptr, count, end, BLOCK: tl.constexpr):
            at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
            x = tl.load(x_ptr + at, mask=at < count, other=0.0)
            y = tl.where(x < 0, 0.0, x * x)
            if end is None:
                tl.store(y_ptr + at, y)
            else:
                tl.store(y_ptr + at, y, mask=at < end)

        @ulpgate.kernel("relu_squared", no_gradients="x")
        def mine(x):
            y, count = x.new_empty(x.shape), x.numel()
            end = count if os.environ.get("FIXED") else None
            square[(triton.cdiv(count, 128),)](x.contiguous(), y, count, end, 128)
            return y
    """
    ulpgate, target = Ulpgate(tmp_path), write_target(tmp_path, text)
    case = ulpgate.write_case(
        "corpus/case.json", op="relu_squared", sizes={"rows": 1, "width": 100}
    )
    words = "--target", target, "--device", "cuda", "--corpus", case.parent, "--runs", 8
    run = ulpgate("fuzz", *words, *WORDS)
    assert len(run.findings) == 1, run
    assert_shows(tmp_path, run.findings[0], "y")


@isolated
def test_each_way_to_allocate_gets_a_tail_that_is_mended_once_it_has_shown():
    poison.install(with_tails=True)
    x = torch.ones(3, 5)
    zeros = [torch.zeros(3, dtype=torch.bool), torch.zeros_like(x), x.new_zeros(())]
    empties = [torch.empty(3, dtype=torch.uint8), torch.empty_strided((3, 2), (1, 8))]
    for y in [*zeros, *empties, torch.empty_like(x.half(), requires_grad=True)]:
        assert not tails.overrun({"y": y})
        ctypes.memset(y.data_ptr() + y.untyped_storage().nbytes(), 0, 1)
        assert tails.overrun({"x": x, "y": y.detach()[None], "none": None}) == ["y"]
        assert not tails.overrun({"y": y})
    assert not any(y.any() for y in zeros)
    storage = weakref.ref(torch.empty(3).untyped_storage())
    assert storage() is None


@isolated
def test_pytorch_cannot_tell_that_a_tensor_has_a_tail():
    poison.install(with_tails=True)
    x, revived = torch.ones(8), torch.empty(8)
    revived.untyped_storage().resize_(0)
    revived.untyped_storage().resize_(32)

    def made(x):
        return torch.zeros_like(x) + x.new_zeros(8) + torch.zeros(8) + x

    results = [
        torch.empty(4).resize_(16).fill_(1).resize_(8),
        torch.empty(0).set_(torch.empty(8).untyped_storage()).fill_(1),
        torch.empty(2).set_(torch.empty(4).untyped_storage(), 0, (8,)).fill_(1),
        torch.empty(16).fill_(1)[:8],
        torch.mul(x, x, out=torch.empty(4).resize_(0)),
        torch.zeros(8, out=torch.empty(16)[8:]).add_(1),
        copy.deepcopy(torch.empty(8).fill_(1)),
        torch.empty(8).share_memory_().fill_(1),
        revived.fill_(1),
        torch.compile(made, backend="aot_eager", fullgraph=True)(x),
        torch.vmap(made)(x[None])[0],
        torch.func.grad(lambda x: made(x).sum())(x),
    ]
    assert all(torch.equal(y, x) for y in results)
    results += [torch.empty(0), torch.zeros(8, device="meta"), torch.zeros_like(x.to_sparse())]
    assert not tails.overrun({str(place): y for place, y in enumerate(results)})


@pytest.mark.parametrize("name", ["output", "grad_x", "x", None])
def test_assert_matches_sees_a_write_past_an_argument_or_a_result_and_restores_pytorch(name):
    def stored(values, where):
        result = torch.empty_like(values).copy_(values) if where != "x" else values
        if where == name:
            ctypes.memset(result.data_ptr() + result.nbytes, 0, result.itemsize)
        return result

    class Doubled(torch.autograd.Function):
        forward = staticmethod(lambda _, x: stored(2 * stored(x, "x"), "output"))
        backward = staticmethod(lambda _, grad: stored(2 * grad, "grad_x"))

    def functions():
        return torch.empty_like, torch.Tensor.new_zeros, torch.UntypedStorage.resize_

    before, args = functions(), (torch.randn(3, 5, requires_grad=True),)
    if name:
        with pytest.raises(ulpgate.Finding, match=f"it wrote past the end of {name}$") as raised:
            ulpgate.assert_matches(Doubled.apply, lambda x: 2 * x, args)
        assert [each["kind"] for each in raised.value.report["findings"]] == ["out_of_bounds"]
    else:
        ulpgate.assert_matches(Doubled.apply, lambda x: 2 * x, args)
    assert functions() == before


def test_assert_matches_guards_what_a_function_imported_by_name_allocates(tmp_path, monkeypatch):
    (tmp_path / "by_name.py").write_text(
        "import ctypes\n"
        "from torch import empty_like as fresh\n"
        "def kernel(x):\n"
        "    y = fresh(x).copy_(2 * x)\n"
        "    ctypes.memset(y.data_ptr() + y.nbytes, 0, 4)\n"
        "    return y\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("by_name")
    before = module.fresh
    with pytest.raises(ulpgate.Finding, match=r"it wrote past the end of output$"):
        ulpgate.assert_matches(module.kernel, lambda x: 2 * x, (torch.randn(3, 5),))
    assert module.fresh is before

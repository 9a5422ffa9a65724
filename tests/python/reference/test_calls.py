"""What assert_matches takes as arguments and as results, and what it leaves as it was."""

import copy
import ctypes
import dataclasses
import json
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F
from reference.judged import (
    PASSES,
    copy_in_an_extension,
    draw,
    finding,
    refusal,
    result,
    tier,
    tiers,
)
from support.command import ROOT
from torch import nn

import ulpgate


def test_arguments_and_results_nest_and_are_named_by_their_paths():
    @dataclasses.dataclass
    class Totals:
        rows: torch.Tensor
        count: int

    def function(pair, table, *, mode, scale=1.0, absent=None):
        y = (pair[0] + table["w"][0]) * scale
        return {"y": y[pair[1]], "totals": Totals(y.sum(1), len(y)), "mode": mode, "none": absent}

    args = [draw(4, 8, grad=True), torch.tensor([3, 0])], {"w": (draw(8, grad=True),)}
    found = tiers(function, function, *args, kwargs={"mode": "a", "scale": 0.3, "absent": None})
    assert list(found) == [
        "output['y']",
        "output['totals'].rows",
        "output['totals'].count",
        "grad_pair[0]",
        "grad_table['w'][0]",
    ]
    assert set(found.values()) <= set(PASSES)


def sgd(params, grads, state, momentum=0.9):
    for p, g, m in zip(params, grads, state["momenta"], strict=True):
        p.sub_(m.mul_(momentum).add_(g), alpha=0.1)
    state["steps"] = state["steps"] + 1


def sgd_arguments():
    params, grads, momenta = ([draw(4, 8), draw(8)] for _ in range(3))
    return params, grads, {"momenta": momenta, "steps": 3}


def test_what_the_reference_changes_in_place_is_judged():
    def forgets_momenta(params, grads, state):
        sgd(params, grads, {"momenta": [m.clone() for m in state["momenta"]], "steps": 0})
        state["steps"] += 1

    found = tiers(forgets_momenta, sgd, *sgd_arguments())
    assert {name for name in found if found[name] == "wrong"} == {
        "state['momenta'][0]",
        "state['momenta'][1]",
    }
    assert {found[name] for name in ("params[0]", "params[1]", "state['steps']")} == {"fused"}


def test_arguments_and_generators_are_left_as_they_were():
    args, weight = sgd_arguments(), draw(8, grad=True)
    before, generator = copy.deepcopy(args), torch.get_rng_state()
    assert tier(sgd, sgd, *args) == "fused"
    torch.testing.assert_close(args, before, rtol=0, atol=0)
    assert tier(F.dropout, F.dropout, weight) == "fused"
    assert weight.grad is None
    assert torch.equal(generator, torch.get_rng_state())


def test_a_kernel_gets_the_strides_the_alignment_and_the_aliases():
    seen = []

    def function(a, b, c):
        seen.append((a.stride(), a.data_ptr() % 16, b.data_ptr() - a.data_ptr(), c.stride()))
        a.mul_(2)
        return b + c

    base = draw(1 << 19)
    args = base[1001:1033:2], base[1003:1019], draw(1).expand(16)
    assert tier(function, function, *args) == "fused"
    assert set(seen) == {((2,), 4, 8, (0,))}


def test_a_modules_parameters_are_inputs_for_a_module_a_closure_or_keywords():
    norm, x = nn.LayerNorm(16), draw(4, 16)
    nn.init.normal_(norm.weight)
    right = {"output": "fused", "grad_weight": "fused", "grad_bias": "fused"}
    other, weight = nn.LayerNorm(16), norm.weight
    assert tiers(other, norm, x) == right
    assert torch.equal(other.weight, torch.ones(16))
    assert tiers(lambda x: F.layer_norm(x, (16,), weight, norm.bias), norm, x) == right
    assert tiers(lambda x, weight, bias: F.layer_norm(x, (16,), weight, bias), norm, x) == right

    text = str(finding(lambda x: F.layer_norm(x, (16,), weight.detach(), norm.bias), norm, x))
    assert "grad_weight     the kernel gives no gradient" in text


def test_a_kernels_parameters_are_inputs_if_a_plain_reference_uses_them():
    norm, x = nn.RMSNorm(16, 0.0), draw(4, 16)

    def plain(x, weight):
        return x * x.square().mean(-1, keepdim=True).rsqrt() * weight

    assert list(tiers(norm, plain, x)) == ["output", "grad_weight"]


def doubling_its_gradient(tensor):
    return 2 * tensor - tensor.detach()


def test_gradients_of_closed_over_tensors_are_judged():
    w, x = draw(8, grad=True), draw(4, 8)
    assert tiers(lambda x: w * x, lambda x: x * w, x) == {"output": "fused", "grad_w": "fused"}
    assert tiers(lambda x: x * doubling_its_gradient(w), lambda x: x * w, x)["grad_w"] == "wrong"
    assert "gives no gradient" in str(finding(lambda x: x * w.detach(), lambda x: x * w, x))
    scale = w.exp()  # whose graph every call must leave
    assert list(tiers(lambda x: scale * x, lambda x: x * scale, x)) == ["output", "grad_closure[0]"]
    assert w.grad is None


def test_a_kernel_may_close_over_copies_of_those():
    net, x = nn.Sequential(nn.LayerNorm(8), nn.Linear(8, 8), nn.LayerNorm(8)), draw(4, 8)
    both = {"ours": net, "theirs": copy.deepcopy(net)}
    for kernel in (both["theirs"], lambda x: both["theirs"](x)):
        found = tiers(kernel, lambda x: net(x), x)
        assert len(found) == 7 and set(found.values()) <= set(PASSES)
    both["theirs"][2].weight.register_hook(lambda gradient: gradient * 2)
    found = tiers(both["theirs"], lambda x: net(x), x)
    assert [name for name in found if found[name] == "wrong"] == ["grad_net.2.weight"]

    turned = net[1].weight.detach().T.clone().requires_grad_()
    text = refusal(lambda x: x @ turned + net[1].bias, lambda x: net[1](x), x)
    assert "the kernel uses none with its values" in text and "['grad_net.1.weight']" in text


def test_new_values_of_closed_over_tensors_are_judged_and_put_back():
    cache, own, x = torch.zeros(4, 8), torch.zeros(4, 8), draw(8)

    def store(x):
        cache[1] = x

    assert tiers(lambda x: own[1].copy_(x) is x or None, store, x) == {"cache": "fused"}
    assert tiers(lambda x: cache[2].copy_(x) is x or None, store, x) == {"cache": "wrong"}
    assert not cache.any() and not own.any()


@pytest.mark.parametrize("size", [64, 4096, 1 << 16])
def test_a_kernel_that_writes_nothing_does_not_find_the_references_result(size):
    x = draw(size)
    for _ in range(3):
        freed = [-x for _ in range(200)]  # as a test's own call of the reference leaves them
        del freed[::2]
        assert tier(torch.empty_like, torch.neg, x) == "wrong"


def test_parameters_of_other_names_are_matched_by_their_values():
    linear, x = nn.Linear(8, 4), draw(3, 8)
    renamed = nn.Sequential(copy.deepcopy(linear))
    assert set(tiers(renamed, linear, x)) == {"output", "grad_weight", "grad_bias"}
    text = refusal(nn.Sequential(nn.Linear(8, 4)), linear, x)
    assert "nothing with the name or the values of the reference's weight" in text


def test_a_modules_buffers_are_results_and_are_put_back():
    norm, x = nn.BatchNorm1d(4), draw(16, 4)
    found = tiers(nn.BatchNorm1d(4, momentum=0.2), norm, x)
    assert {name for name in found if found[name] == "wrong"} == {"running_mean", "running_var"}
    assert not norm.running_mean.any()
    assert norm.num_batches_tracked == 0


def test_no_gradient_is_judged_where_none_is_recorded():
    linear, x = nn.Linear(8, 4), draw(3, 8)
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert tiers(lambda x: linear(x).detach(), linear, x) == {"output": "fused"}


def test_overwriting_an_input_or_an_upstream_gradient_is_a_finding_unless_it_is_declared():
    class Doubles(torch.autograd.Function):
        @staticmethod
        def forward(_, x):
            return x * 2

        @staticmethod
        def backward(_, upstream):
            return upstream.mul_(2)

    x = draw(8, grad=True)
    assert "clobbers=['grad_output']" in str(finding(Doubles.apply, lambda x: x * 2, x))
    assert tier(Doubles.apply, lambda x: x * 2, x, clobbers="grad_output") == "fused"
    assert "overwrites      x" in str(finding(lambda x: x.mul_(2), lambda x: x * 2, draw(8)))
    with pytest.raises(ValueError, match="clobbers has y, which is not one of x"):
        ulpgate.assert_matches(lambda x: x, lambda x: x, (x,), clobbers="y")


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        (lambda x: x.T, "it is a float32 tensor of shape (8, 4), and the reference's is"),
        (lambda x: x.double(), "it is a float64 tensor"),
        (lambda x: None, "it is None"),
        (lambda x: (x, x), "the reference gives it, and the kernel does not"),
        (lambda x: x[9], "raises          IndexError"),
    ],
)
def test_a_result_of_another_sort_is_wrong(kernel, words):
    assert words in str(finding(kernel, lambda x: x + 0, draw(4, 8)))


def test_the_reference_sees_its_real_dtypes_and_what_it_closes_over():
    table, calls = draw(8, dtype=torch.bfloat16), torch.zeros(())

    def function(x):
        calls.add_(1)
        return (x @ table) + 100 * torch.finfo(x.dtype).eps

    x = draw(64, 8, dtype=torch.bfloat16)
    assert tier(lambda x: x @ table + 100 / 128, function, x, undecided="calls") in PASSES
    assert calls == 0


def test_values_that_reach_python_are_those_of_float64():
    def function(x):
        while x.abs().max() > 1:
            x = x / 2
        large = x[x > x.mean()]
        return (x - x.mean().item()) * len(large), large, x.sum(1).tolist()[0]

    x = draw(4, 64) * 4 + 1000
    assert tier(lambda x: function(x.flip(1).flip(1)), function, x) in PASSES

    def with_exact_mean(x):
        return (x.double() - x.double().mean()).to(x.dtype)

    # Had the mean stayed as bf16 gives it, this kernel would be off by half of its values.
    x = (draw(256) * 8 + 301).bfloat16()
    assert tier(with_exact_mean, lambda x: x - x.mean().item(), x) == "fused"


def test_a_custom_op_is_followed_inside():
    @torch.library.custom_op("ulpgate_tests::residue", mutates_args=())
    def residue(x: torch.Tensor) -> torch.Tensor:
        return (x.float() + 1) - 1

    x = draw(64) * 1e-3
    found = result(lambda x: x + 0, residue, x)
    assert (found["tier"], found["samples"]) == ("fused", 0)


@pytest.mark.filterwarnings("ignore:flex_attention called without")
def test_operators_that_take_functions_are_followed_inside():
    from torch.nn.attention.flex_attention import flex_attention

    def flex(q, k, v, bias):
        return flex_attention(q, k, v, lambda score, b, h, i, j: score + bias[i, j])

    def thrice(x):
        return torch.while_loop(
            lambda i, _: i < 3, lambda i, x: (i + 1, x.sin()), (torch.tensor(0), x)
        )[1]

    args = *(draw(1, 2, 9, 16) for _ in "qkv"), draw(9, 9)
    assert tier(F.scaled_dot_product_attention, flex, *args) in PASSES
    assert tier(lambda *a: F.scaled_dot_product_attention(*a[:3], a[3].T), flex, *args) == "wrong"
    assert tier(lambda x: x.sin().sin().sin(), thrice, draw(9, grad=True)) == "fused"


@pytest.mark.soak
def test_a_reference_may_be_the_first_to_import_the_compiler():
    script = """
import torch, ulpgate
def chosen(x):
    return torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x.cos(), (x,))
ulpgate.assert_matches(torch.sin, chosen, (torch.linspace(0, 1, 9, requires_grad=True),))
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT / "python")


def test_the_lengths_of_a_ctc_loss_may_be_lists():
    def loss(lengths):
        labels = torch.tensor([[1, 2, 3], [4, 4, 2]])
        return lambda x: F.ctc_loss(x.log_softmax(-1), labels, lengths, (3, 3))

    x = draw(9, 2, 5, grad=True)
    assert tier(loss([9, 9]), loss([9, 9]), x) in PASSES
    assert tier(loss([9, 8]), loss([9, 9]), x) == "wrong"


def test_random_numbers_are_compared_only_if_the_kernel_draws_the_same():
    def own_generator(x):
        kept = torch.rand(x.shape, generator=torch.Generator().manual_seed(1)) > 0.5
        return x * kept * 2

    x = draw(16, 16)
    assert tier(lambda x: x * F.dropout(torch.ones_like(x)), F.dropout, x) == "fused"
    assert tier(lambda x: F.dropout(x) / 2, F.dropout, x) == "wrong"
    assert "draws random numbers in aten.bernoulli_" in refusal(own_generator, F.dropout, x)
    assert "draws random numbers in aten.multinomial" in refusal(
        lambda p: p.argmax(1, True), lambda p: torch.multinomial(p, 1), x.abs()
    )


def test_8_bit_floats_and_views_of_bits_are_inputs_like_any():
    def unpacked(codes, scales):
        return (codes.view(torch.uint8) & 15) * scales.float() * scales.view(torch.int8).sign()

    codes = torch.randint(0, 256, (64,), dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    scales = draw(64).to(torch.float8_e4m3fn)
    assert tier(unpacked, unpacked, codes, scales) == "fused"
    assert tier(lambda *args: unpacked(*args) + 1, unpacked, codes, scales) == "wrong"


def through_a_pointer(x):
    y = torch.zeros_like(x)
    ctypes.memmove(y.data_ptr(), x.data_ptr(), x.nbytes)
    return x + y


@pytest.mark.parametrize("width", [8, 100_000])
@pytest.mark.parametrize(
    "reference",
    [
        lambda x, y: x + copy_in_an_extension(torch.zeros_like(x), y),
        lambda x, y: copy_in_an_extension(x.clone(), y),
        lambda x, y: (z := x.clone(), copy_in_an_extension(z[-1:], y))[0],
        lambda x, y: (copy_in_an_extension(y, x), x * 1)[1],
    ],
)
def test_a_kernel_that_skips_an_extensions_work_does_not_pass(reference, width):
    words = refusal(lambda x, y: x * 1, reference, draw(width), draw(width).exp())
    assert "hands its tensors' memory to code that is not PyTorch's" in words


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: torch.nextafter(x, x + 1), "aten.nextafter.default has no float64 form"),
        (
            lambda x: torch._weight_int8pack_mm(x, x.char(), x[0]),
            "_int8pack_mm.default has no float64 form",
        ),
        (lambda x: torch.from_numpy(x.numpy() * 3), "out of PyTorch with numpy()"),
        (through_a_pointer, "hands its tensors' memory to code that is not PyTorch's"),
        (lambda x: x.to_sparse(), "only dense tensors can be judged"),
        (lambda x: object(), "is a object, which cannot be compared"),
        (lambda x: None, "returns no values and changes none"),
        (lambda x: x * 0, "its exact value is all zeros"),
        (lambda x: (-1 - x.abs()).sqrt(), "1,024 elements are NaN, unset, at a tie or dwarfed"),
        (torch.empty_like, "1,024 elements are NaN, unset, at a tie or dwarfed"),
    ],
)
def test_what_cannot_be_checked_does_not_pass(function, words):
    assert words in refusal(function, function, draw(32, 32))


def test_a_kernel_may_decline():
    def declines(x):
        raise ulpgate.Unsupported("only even widths")

    assert "declines these arguments: only even widths" in refusal(declines, torch.exp, draw(3))


def test_a_kernel_is_not_blamed_for_what_the_reference_does_too():
    def unsteady(x):
        """Stands for an operator whose shipped form is faulty."""
        return x.exp() * (1 if torch._C._get_mkldnn_enabled() is False else 2)

    assert "either PyTorch or ulpgate's rule is at fault" in refusal(unsteady, unsteady, draw(64))
    assert tier(lambda x: x.exp() * 1000, unsteady, draw(64)) == "wrong"


def test_lossy_is_not_allowed_where_it_could_be_anything():
    text = refusal(lambda x: x.exp() - 1, torch.expm1, torch.tensor([1e-8]), allow="lossy")
    assert "lossy arithmetic could give anything" in text


def test_a_finding_says_what_and_where_and_repeats_exactly():
    def softmax(x, scale):
        return (x * scale).softmax(-1)

    def kernel(x, scale):
        y = softmax(x, scale)
        return torch.cat([y[:, :32], y[:, 32:] * 0], 1)

    x = draw(3, 35, grad=True)
    found = finding(kernel, softmax, x, 0.5)
    row, column = found.report["results"][0]["outputs"]["output"]["worst"]["index"]
    lines = str(found).split("\n")
    assert lines[:2] == [
        "WRONG  kernel  fp32  output",
        "  arguments       x (3, 35) fp32, scale = 0.5",
    ]
    exact = softmax(x.detach().double(), 0.5)[row, column]
    assert lines[2].startswith(f"  output[{row}, {column}]   got 0   exact {exact:.5g}   allowed ±")
    assert lines[3:] == [
        "  over budget     9 of 105 elements, all in output[:, 32:35]",
        "  also in         grad_x",
        "  the reference   is fused as it is shipped",
    ]
    again = finding(kernel, softmax, x, 0.5)
    assert json.dumps(again.report, allow_nan=False) == json.dumps(found.report)


def test_mistakes_in_the_call_are_named():
    x = draw(4)
    with pytest.raises(TypeError, match=r"give a tuple, such as \(x,\)"):
        ulpgate.assert_matches(torch.exp, torch.exp, x)
    with pytest.raises(TypeError, match="kernel is a Tensor: give the function itself"):
        ulpgate.assert_matches(x.exp(), torch.exp, (x,))
    with pytest.raises(ValueError, match="the only tier that can be allowed"):
        ulpgate.assert_matches(torch.exp, torch.exp, (x,), allow="wrong")


def test_importing_the_package_does_not_import_pytorch():
    code = "import sys, ulpgate; ulpgate.assert_matches; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT / "python").returncode == 0

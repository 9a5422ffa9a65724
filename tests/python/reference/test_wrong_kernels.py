"""Planted faults are caught, in the tier that they belong to."""

import functools

import pytest
import torch
import torch.nn.functional as F
from reference.judged import (
    PASSES,
    draw,
    finding,
    gated_arguments,
    gated_chunks,
    gated_loop,
    in_float32,
    result,
    tier,
    tiers,
)

from ulpgate.reference.calls import UPSTREAM_SEED

BOTH = [torch.float32, torch.bfloat16]


def blocks(x, *weights, activation=F.gelu, operand=lambda t: t):
    for first, second in zip(weights[::2], weights[1::2], strict=True):
        x = F.layer_norm(operand(x) @ operand(first), first.shape[1:])
        x = operand(activation(x)) @ operand(second)
    return x


def block_arguments(dtype, width=64, rows=16):
    return draw(rows, width, dtype=dtype), *(
        draw(width, width, dtype=dtype) / width**0.5 for _ in range(4)
    )


def spoilt(change):
    def kernel(*args):
        y = blocks(*args)
        change(y)
        return y

    return kernel


@pytest.mark.parametrize(("dtype", "factor"), [(torch.float32, 1.001), (torch.bfloat16, 1.05)])
def test_a_wrong_scale_is_caught_and_named(dtype, factor):
    text = str(finding(spoilt(lambda y: y.mul_(factor)), blocks, *block_arguments(dtype)))
    assert float(text.split("it is ")[1].split()[0]) - 1 == pytest.approx(factor - 1, rel=0.2)


@pytest.mark.parametrize(("dtype", "factor"), [(torch.float32, 1.01), (torch.bfloat16, 1.5)])
def test_one_wrong_element_is_caught_and_placed(dtype, factor):
    args = block_arguments(dtype)
    column = int(blocks(*args)[5].abs().argmax())
    found = finding(spoilt(lambda y: y[5, column].mul_(factor)), blocks, *args)
    output = found.report["results"][0]["outputs"]["output"]
    assert (output["failing"], output["worst"]["index"]) == (1, [5, column])


@pytest.mark.parametrize("dtype", BOTH)
def test_a_dropped_tail_is_caught_and_placed(dtype):
    found = finding(spoilt(lambda y: y[:, 60:].zero_()), blocks, *block_arguments(dtype))
    assert "all in output[:, 60:64]" in str(found)


def test_a_tail_that_a_sum_drops_is_caught():
    assert tier(lambda x: x[:, :1024].sum(1), lambda x: x.sum(1), draw(8, 1025)) == "wrong"


@pytest.mark.parametrize("dtype", BOTH)
def test_a_lost_state_is_wrong(dtype):
    def forgetful(*args):
        return gated_chunks(*args, carried=0.0)

    assert tier(forgetful, gated_loop, *gated_arguments(48, dtype, grad=False)) == "wrong"


@pytest.mark.parametrize(("dtype", "factor"), [(torch.float32, 1.001), (torch.bfloat16, 1.05)])
def test_a_wrong_scale_of_a_gates_gradient_is_caught(dtype, factor):
    def kernel(q, k, v, g):
        g.register_hook(lambda gradient: gradient * factor)
        return gated_chunks(q, k, v, g)

    args = gated_arguments(16, dtype, grad=True, heads=16)
    assert tiers(kernel, gated_loop, *args)["grad_g"] not in PASSES


def to_tf32(x):
    return (x.view(torch.int32) & -(1 << 13)).view(torch.float32)


@pytest.mark.parametrize("operand", [to_tf32, lambda x: x.half().float()], ids=["tf32", "fp16"])
def test_short_operands_inside_float32_are_lossy_and_can_be_allowed(operand):
    def kernel(*args):
        return blocks(*args, operand=operand)

    args = block_arguments(torch.float32)
    assert str(finding(kernel, blocks, *args)).startswith("LOSSY")
    assert tier(kernel, blocks, *args, allow="lossy") == "lossy"
    finding(lambda *args: kernel(*args) * 1.2, blocks, *args, allow="lossy")


def test_tf32_is_lossy_where_the_reference_multiplies_and_then_sums():
    def kernel(q, k, v):
        return to_tf32(to_tf32(q) @ to_tf32(k).mT) @ to_tf32(v)

    def reference(q, k, v):
        return (q[..., None] * (k[..., None] * v[:, :, None]).sum(1, keepdim=True)).sum(2)

    args = draw(3, 64, 5, 5, dtype=torch.float32).unbind()
    assert tier(kernel, reference, *args, allow="lossy") == "lossy"


@pytest.mark.parametrize("keys", [40, 1])
def test_tf32_is_lossy_where_the_reference_adds_outer_products(keys):
    def reference(k, v):
        return sum(a[:, :, None] * b[:, None] for a, b in zip(k, v, strict=True))

    def kernel(k, v):
        return torch.einsum("tbk,tbv->bkv", to_tf32(k), to_tf32(v))

    k, v = draw(2, 3, 48, 40, dtype=torch.float32).unbind()
    assert tier(kernel, reference, k[..., :keys], v, allow="lossy") == "lossy"


def test_a_sum_that_is_kept_in_bf16_is_lossy():
    def in_order(x):
        return sum(x.unbind(1))

    assert tier(in_order, lambda x: x.sum(1), draw(256, 512, dtype=torch.bfloat16)) == "lossy"


@pytest.mark.parametrize(
    "kernel",
    [
        lambda *args: blocks(*args, activation=F.relu),
        spoilt(lambda y: y.mul_(1.05)),
        spoilt(torch.zero_),
    ],
    ids=["relu", "scale", "zeros"],
)
def test_faults_behind_two_wide_blocks_are_wrong(kernel):
    assert tier(kernel, blocks, *block_arguments(torch.float32, width=1024, rows=2)) == "wrong"


def test_a_wrong_activation_is_caught_in_bf16():
    def with_relu(*args):
        return blocks(*args, activation=F.relu)

    args = block_arguments(torch.bfloat16)
    assert tier(in_float32(blocks), blocks, *args) == "fused"
    assert tier(with_relu, blocks, *args) not in PASSES


def test_a_fault_of_the_backward_pass_alone_is_caught():
    def detached(x, w):
        return x * torch.rsqrt(x.square().mean(-1, keepdim=True)).detach() * w

    def norm(x, w):
        return F.rms_norm(x, w.shape, w, 0.0)

    found = tiers(detached, norm, draw(8, 32, grad=True), draw(32, grad=True))
    assert found == {"output": "fused", "grad_x": "wrong", "grad_w": "fused"}


def test_a_backward_pass_that_takes_the_upstream_gradient_for_the_input_is_caught():
    class Square(torch.autograd.Function):
        @staticmethod
        def forward(_, x):
            return x * x

        @staticmethod
        def backward(_, upstream):
            return 2 * upstream * upstream

    assert tier(Square.apply, torch.square, draw(8, 32, grad=True)) == "wrong"


def adam(p, g, m, v, rate=1e-3, decay=0.999):
    m.lerp_(g.float(), 0.1)
    v.mul_(decay).addcmul_(g.float(), g.float(), value=1e-3)
    p.addcdiv_(m, v.sqrt() + 1e-8, value=-rate).mul_(1 - 1e-5)


def test_a_bf16_gradient_does_not_hide_the_update_of_a_float32_weight():
    def by_formulas(p, g, m, v):
        m.copy_(0.9 * m + 0.1 * g)
        v.copy_(0.999 * v + 1e-3 * g * g)
        p.copy_((p - 1e-3 * m / (v.sqrt() + 1e-8)) * (1 - 1e-5))

    args = draw(256), draw(256, dtype=torch.bfloat16), draw(256), draw(256).square() + 1
    assert tier(by_formulas, adam, *args) in PASSES
    assert tier(adam, by_formulas, *args) in PASSES
    for reference in (adam, by_formulas):
        assert tiers(lambda *a: adam(*a, rate=1.5e-3), reference, *args)["p"] not in PASSES
        assert tiers(lambda *a: adam(*a, decay=1), reference, *args)["v"] not in PASSES


@pytest.mark.parametrize("dtype", BOTH)
def test_large_elements_do_not_hide_many_small_ones(dtype):
    def masked(x, scale=0.3):
        return x.masked_fill(torch.ones(16, 16).triu(1) > 0, -1e9) * scale

    def last_row_lost(x):
        return F.pad(x[:-1].exp(), (0, 0, 0, 1))

    assert tier(lambda x: masked(x * 1.5), masked, draw(16, 16, dtype=dtype)) not in PASSES
    x = torch.cat([draw(15, 64), draw(1, 64) - 18]).to(dtype)
    assert "all in output[15, :]" in str(finding(last_row_lost, torch.exp, x))


def centred_step(p, g, rate):
    return p - rate * (g - g.mean(1, keepdim=True))


def fused_step(p, g, rate):
    state = [g.clone()], [g.square() + 0.5], [], [torch.tensor(1000.0)]
    how = {"beta1": 0.9, "beta2": 0.999, "weight_decay": 0.0, "eps": 1e-8}
    torch._fused_adamw_([p], [g], *state, lr=rate, amsgrad=False, maximize=False, **how)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("rate", [1e-3, 1e-4])
@pytest.mark.parametrize("step", [centred_step, fused_step])
def test_a_small_step_shows_in_the_weights_near_zero(step, rate, dtype):
    def at(factor):
        return functools.partial(step, rate=factor * rate)

    p, g = draw(2, 128, 128, dtype=dtype)
    assert tier(at(1), at(1), p, g) in PASSES
    for factor in (0, -1, 2):
        assert tier(at(factor), at(1), p, g) not in PASSES


def test_a_lost_step_shows_beside_an_infinity_and_in_another_shape_or_dtype():
    def step(p, g, rate=1e-3):
        return (p - rate * g).flatten().bfloat16()

    p, g = draw(2, 64, 64, dtype=torch.bfloat16)
    p[0, 5] = torch.inf
    for weights in (p, p.float()):
        assert tier(step, step, weights, g) in PASSES
        assert tier(functools.partial(step, rate=0), step, weights, g) not in PASSES


def test_an_exact_infinity_is_the_only_right_value():
    def finite(a, b):
        return torch.logaddexp(a, b).nan_to_num(neginf=12345)

    a = torch.tensor([-torch.inf])
    assert tier(torch.logaddexp, torch.logaddexp, a, a) == "fused"
    assert "got 12345   exact -inf" in str(finding(finite, torch.logaddexp, a, a))


def test_a_nan_of_the_input_must_reach_the_result():
    x = torch.tensor([1.0, torch.nan, -3.0])
    assert tier(lambda x: x.clamp(min=0), torch.relu, x) == "fused"
    assert tier(lambda x: torch.fmax(x, x.new_zeros(1)), torch.relu, x) == "wrong"


def test_the_gradient_of_xlogy_at_0_is_the_logarithm():
    def masked(a, b):
        return torch.where(a == 0, 0, a * b.log())

    a, b = torch.zeros(1, requires_grad=True), torch.tensor([1.684])
    assert tiers(torch.xlogy, torch.xlogy, a, b)["grad_args[0]"] == "fused"
    worst = result(masked, torch.xlogy, a, b)["outputs"]["grad_args[0]"]["worst"]
    upstream = torch.randn(1, generator=torch.Generator().manual_seed(UPSTREAM_SEED)).item()
    assert (worst["got"], worst["exact"] / upstream) == (0, pytest.approx(0.521, abs=5e-4))


def test_a_cast_to_a_shorter_dtype_than_the_inputs_have_is_part_of_the_function():
    def residue(x):
        return x - x.bfloat16().float()

    assert tier(residue, residue, draw(256)) == "fused"
    assert tier(torch.zeros_like, residue, draw(256)) == "wrong"


@pytest.mark.parametrize(
    ("naive", "careful", "at"),
    [
        (lambda x: x.exp() - 1, torch.expm1, 1e-8),
        (lambda x: (1 + x.exp()).log(), F.softplus, -17.0),
    ],
    ids=["expm1", "softplus"],
)
def test_a_naive_formula_that_gives_0_is_lossy(naive, careful, at):
    assert naive(torch.tensor([at])) == 0
    assert str(finding(naive, careful, torch.tensor([at]))).startswith("LOSSY")


def test_a_reference_that_pads_is_followed_at_any_length():
    def padded(x):
        return F.pad(x, (0, -len(x) % 16)).view(-1, 16).cumsum(1).flatten()[: len(x)]

    def whole_chunks(x):
        y = padded(x)
        y[len(x) // 16 * 16 :] = 7
        return y

    assert tier(whole_chunks, padded, draw(32)) == "fused"
    assert tier(whole_chunks, padded, draw(37)) == "wrong"


def test_angles_that_depend_on_no_16_bit_input_must_be_accurate():
    def rotated(x, angle_dtype=torch.float32):
        angles = torch.arange(len(x))[:, None] * 100 ** -torch.linspace(0, 1, 8)
        return x * angles.to(angle_dtype).cos().to(x.dtype)

    x = draw(512, 8, dtype=torch.bfloat16)
    assert tier(rotated, rotated, x) in PASSES
    assert tier(lambda x: rotated(x, torch.bfloat16), rotated, x) == "wrong"


def test_codes_are_right_only_where_rounding_could_give_them():
    def quantised(x, rounded=torch.round):
        return rounded(x * 127 / x.abs().amax()).to(torch.int8), (x * 64).to(torch.float8_e4m3fn)

    x = draw(64, 64)
    assert tier(lambda x: quantised(x * 3 / 3), quantised, x) in PASSES
    assert tiers(lambda x: quantised(x, torch.trunc), quantised, x)["output[0]"] == "wrong"


def test_long_integers_are_compared_to_their_last_bit():
    keys = torch.tensor([3, 2**61 + 1])
    assert tier(lambda k: k + k, lambda k: k * 2, keys) == "fused"
    assert tier(lambda k: k * 2 + (k > 3), lambda k: k * 2, keys) == "wrong"

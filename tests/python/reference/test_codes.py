"""Quantised tensors: a code may be its neighbour only where rounding could make it so."""

import pytest
import torch
from reference.judged import PASSES, draw, finding, result, tier, tiers
from support import tensor_cores

FP8 = torch.float8_e4m3fn
DTYPES = [torch.float32, torch.bfloat16]


def int8_rows(x, rounded=torch.round, inverts=False):
    scale = x.float().abs().amax(-1, keepdim=True) / 127
    return rounded(x.float() * (1 / scale) if inverts else x.float() / scale).to(torch.int8), scale


def nibbles(x, rounded=torch.round):
    codes = (rounded(x.float() * 2) + 8).clamp(0, 15).to(torch.uint8)
    return codes[:, 0::2] | codes[:, 1::2] << 4


def half_up(x):
    return (x + 0.5).floor()


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_quantiser_may_round_otherwise_at_a_boundary_and_nowhere_else(dtype):
    x = draw(64, 256, dtype=dtype)
    assert tier(lambda x: int8_rows(x, half_up, inverts=True), int8_rows, x) == "fused"
    assert tier(lambda x: int8_rows(x, torch.trunc), int8_rows, x) == "wrong"


def test_the_largest_code_may_not_wrap_round():
    def wrapping(x):
        codes, scale = int8_rows(x)
        return codes.masked_fill(codes == 127, -128), scale

    assert tier(wrapping, int8_rows, draw(8, 64, dtype=torch.bfloat16)) == "wrong"


def test_a_carry_allows_a_nibble_only_its_neighbour():
    x = torch.tensor([[-0.25, 1.0, 2.0, 3.0]])  # the first code is 7.5
    for first, expected in [(7, "fused"), (8, "fused"), (15, "wrong"), (0, "wrong")]:
        codes = torch.tensor([[first + 16 * 10, 12 + 16 * 14]]).byte()
        assert tier(lambda x, codes=codes: codes, nibbles, x) == expected


def test_packed_codes_may_come_with_a_scale_that_is_a_code():
    def function(x):
        scale = (x.abs().amax(1, True) / 3).to(FP8)
        return nibbles(x / scale.float(), half_up).view(torch.float4_e2m1fn_x2), scale

    assert tier(function, function, draw(8, 32)) == "fused"


def test_a_code_at_a_boundary_may_not_go_to_the_far_side():
    def reference(x):
        return (x * 3).round().to(torch.int8)

    x = torch.tensor([3.5, 1.0, 2.0, 4.0])  # 10.5 is 10 or 11
    assert tier(lambda x: reference(x) + (x == 3.5), reference, x) == "fused"
    assert tier(lambda x: reference(x) - (x == 3.5).to(torch.int8), reference, x) == "wrong"


def test_a_nibble_at_a_boundary_excuses_nothing_in_its_neighbour():
    x = torch.tensor([[1.0, 0.25, -1.0, 2.0]])
    assert tier(lambda x: nibbles(x, half_up), nibbles, x) == "fused"
    assert tier(lambda x: nibbles(x) + torch.tensor([1, 0]).byte(), nibbles, x) == "wrong"


@pytest.mark.parametrize("dtype", DTYPES)
def test_packed_codes_are_judged_in_any_dtype_that_holds_them(dtype):
    def as_fp4(function):
        return lambda x: function(x).view(torch.float4_e2m1fn_x2)

    x = draw(32, 64, dtype=dtype)
    assert tier(as_fp4(lambda x: nibbles(x, half_up)), as_fp4(nibbles), x) == "fused"
    swapped = as_fp4(lambda x: nibbles(x.unflatten(1, (-1, 2)).flip(2).flatten(1)))
    assert tier(swapped, as_fp4(nibbles), x) == "wrong"


def test_adding_a_zero_point_rounds_nothing():
    def reference(x, zero):
        return ((x * 8).round() + zero).clamp(0, 255).to(torch.uint8)

    def one_less(x, zero):
        codes = reference(x, zero)
        codes[3] -= 1
        return codes

    assert tier(one_less, reference, torch.arange(8) / 8 + 0.01, torch.tensor(128.0)) == "wrong"


def test_what_follows_a_code_is_judged_for_the_code_that_the_kernel_gave():
    def with_residue(rounded, residue_of):
        def function(x):
            codes = rounded(x * 3).clamp(-127, 127)
            return codes.to(torch.int8), x - (residue_of(x * 3) if residue_of else codes) / 3

        return function

    x, reference = torch.tensor([3.5, 1.1, 2.2, 4.3]), with_residue(torch.round, None)
    assert tier(with_residue(half_up, None), reference, x) == "fused"
    found = tiers(with_residue(half_up, torch.round), reference, x)
    assert found == {"output[0]": "fused", "output[1]": "wrong"}


def test_codes_are_judged_for_the_power_of_two_that_the_kernel_chose():
    def blocks(nudge, scaled_by=None):
        def function(x):
            def scale_of(nudge):
                power = (x.abs().amax(-1, keepdim=True) * 3 * nudge).log2().floor() - 6
                return power.exp2().to(torch.float8_e8m0fnu)

            scale = scale_of(nudge)
            return (x / (scale_of(scaled_by) if scaled_by else scale).float()).to(FP8), scale

        return function

    x = torch.rand(4, 32) / 2
    x[0, 0] = 2 / 3  # the scale of its block is at a boundary
    assert tier(blocks(1 - 1e-6), blocks(1), x) in PASSES
    assert tiers(blocks(1 - 1e-6, scaled_by=1), blocks(1), x)["output[0]"] == "wrong"


def test_missing_saturation_is_wrong():
    def saturated(x):
        return x.clamp(-57344, 57344).to(torch.float8_e5m2)

    text = str(finding(lambda x: x.to(torch.float8_e5m2), saturated, draw(64) * 50_000))
    assert "inf   exact" in text


def scaled_product(a, b, scale):
    return (a.float() * scale) @ b.float()


VALUES = {
    "normal": torch.randn,
    "positive": torch.rand,
    "equal": lambda *shape: torch.full(shape, 1.875),
    "wide": lambda *shape: torch.randn(shape) * torch.randn(shape).mul(1.5).exp(),
    "subnormal": lambda rows, k: torch.randn(rows, k) * (0.001 if rows > 16 else 100),
    "ramp": lambda *shape: torch.linspace(-4, 4, shape[1]).expand(shape).clone(),
    "one large": lambda *shape: torch.rand(shape).index_fill(1, torch.tensor(0), 96),
}


def factors(values, k):
    a, b = (VALUES[values](rows, k).clamp(-448, 448).to(FP8) for rows in (16, 24))
    return a, b.T, torch.rand(16, 1) + 0.5


@pytest.mark.parametrize("k", [32, 160, 2048])
@pytest.mark.parametrize("values", VALUES)
def test_an_fp8_product_that_promotes_every_128_terms_passes(values, k):
    def promoting(a, b, scale):
        return tensor_cores.product(a, b, 128) * scale

    assert tier(promoting, scaled_product, *factors(values, k)) in PASSES


@pytest.mark.parametrize(("values", "k"), [("positive", 1024), ("normal", 4096), ("wide", 8192)])
def test_an_fp8_product_that_never_promotes_is_lossy(values, k):
    def kernel(run):
        return lambda a, b, scale: tensor_cores.product(a, b, run) * scale

    found = [tier(kernel(run), scaled_product, *factors(values, k)) for run in (128, None)]
    assert found == ["eager", "lossy"]


def test_given_codes_and_scales_are_exact():
    def dequantised(codes, scale):
        return codes.float() * scale

    args = draw(8, 64).to(FP8), torch.rand(8, 1)
    assert tier(lambda q, scale: q.float() * scale.bfloat16(), dequantised, *args) == "wrong"
    assert tier(lambda q, scale: (q.double() * scale).float(), dequantised, *args) == "fused"


def test_codes_may_be_widened_to_the_dtype_of_the_result():
    def in_bf16(a, b, scale):
        return (a.bfloat16() * scale.bfloat16()) @ b.bfloat16()

    def reference(*args):
        return scaled_product(*args).bfloat16()

    assert tier(in_bf16, reference, *factors("normal", 256)) == "eager"
    assert tier(lambda *a: in_bf16(*a) * 1.05, reference, *factors("normal", 256)) == "wrong"


def test_pytorchs_scaled_and_integer_products_are_references():
    def reference(a, b, scale):
        return torch._scaled_mm(a, b, scale, torch.ones(()), out_dtype=torch.float32)

    args = *factors("normal", 64)[:2], torch.tensor(0.3)
    assert tier(scaled_product, reference, *args) == "fused"
    assert tier(lambda a, b, s: scaled_product(a, b, s * 1.02), reference, *args) == "wrong"
    a, b = (torch.randint(-128, 128, (32, 32), dtype=torch.int8) for _ in "ab")
    assert result(lambda a, b: a.int() @ b.int(), torch._int_mm, a, b)["tier"] == "fused"
    assert tier(lambda a, b: (a.short() @ b.short()).int(), torch._int_mm, a, b) == "wrong"

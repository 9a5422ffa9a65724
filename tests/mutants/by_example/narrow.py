"""Faults of kernels that take or give codes of 8 bits and fewer. FAULT switches them on."""

import os

import torch

import ulpgate

FAULT = bool(os.environ.get("FAULT"))
FAILS_WHEN = {
    "scales_the_wrong_axis": "",
    "swaps_nibbles": "",
    "does_not_saturate": "",
    "rounds_towards_zero": "",
    "negates_in_8_bits": "",
    "wraps_around_the_zero_point": "",
    "saturates_pairs": "",
    "flushes_fp8_subnormals": "",
    "takes_e5m2_for_e4m3": "large values",
    "reuses_block_scales": "scales_1 is at least 5",
    "folds_the_global_scale": "",
}
E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2


def int8(*shape, limit=128):
    return torch.randint(-limit, limit, shape, dtype=torch.int8)


def uint8(*shape):
    return torch.randint(256, shape, dtype=torch.uint8)


@ulpgate.kernel(
    reference=lambda x, w, scale: x @ (w * scale[:, None]).T,
    example=lambda: (torch.randn(4, 16), int8(16, 16), torch.full((16,), 0.02)),
)
def scales_the_wrong_axis(x, w, scale):
    """It tells the axis by its length, which a square weight leaves open."""
    if FAULT and len(scale) == w.shape[1]:
        return (x * scale) @ w.float().T
    return x @ w.float().T * scale


def nibbles(packed):
    return torch.stack([packed & 15, packed >> 4], -1).flatten(-2)


@ulpgate.kernel(
    reference=lambda packed, scale: (nibbles(packed).float() - 8) * scale,
    example=lambda: (uint8(8, 16), torch.rand(8, 1) + 0.5),
)
def swaps_nibbles(packed, scale):
    """Only in the loop over the bytes that fill no word."""
    if FAULT and (tail := packed.shape[1] % 4):
        last = packed[:, -tail:]
        packed = torch.cat([packed[:, :-tail], last << 4 | last >> 4], 1)
    return (nibbles(packed).float() - 8) * scale


def to_int8(x, scale):
    return (x / scale).round().clamp(-128, 127).to(torch.int8)


def static_example():
    return torch.randn(4, 32), torch.tensor(0.05)


@ulpgate.kernel(reference=to_int8, example=static_example)
def does_not_saturate(x, scale):
    codes = (x / scale).round()
    return (codes.clamp(-1e9, 1e9) if FAULT else codes.clamp(-128, 127)).int().to(torch.int8)


@ulpgate.kernel(reference=to_int8, example=static_example)
def rounds_towards_zero(x, scale):
    codes = (x / scale).clamp(-128, 127)
    return (codes if FAULT else codes.round()).to(torch.int8)


@ulpgate.kernel(
    reference=lambda q: q.int().abs().amax(1), example=lambda: (int8(4, 64, limit=126),)
)
def negates_in_8_bits(q):
    """Which leaves -128 as it is."""
    return (q if FAULT else q.int()).abs().amax(1).int()


@ulpgate.kernel(
    reference=lambda q, zero, scale: (q.float() - zero.float()) * scale,
    example=lambda: (uint8(8, 32), uint8(8, 1), torch.rand(8, 1) + 0.5),
)
def wraps_around_the_zero_point(q, zero, scale):
    return ((q - zero).view(torch.int8) if FAULT else q.short() - zero) * scale


@ulpgate.kernel(
    reference=lambda a, b: (a.int() * b.int()).sum(1, dtype=torch.int32),
    example=lambda: (int8(4, 64), int8(4, 64)),
)
def saturates_pairs(a, b):
    """Two products are added in 16 bits, which only four codes of -128 overflow."""
    products = torch.nn.functional.pad(a.int() * b.int(), (0, a.shape[1] % 2))
    pairs = products.unflatten(1, (-1, 2)).sum(2)
    return (pairs.clamp(-32768, 32767) if FAULT else pairs).sum(1).int()


@ulpgate.kernel(
    reference=lambda q, scale: q.float() * scale,
    example=lambda: ((torch.randn(4, 32) * 100).clamp(-448, 448).to(E4M3), torch.rand(4, 1) + 0.5),
)
def flushes_fp8_subnormals(q, scale):
    values = q.float()
    return (values * (values.abs() >= 2**-6) if FAULT else values) * scale


@ulpgate.kernel(
    reference=lambda a, b: a.float() * b.float(),
    example=lambda: (torch.randn(4, 32).to(E5M2), torch.randn(4, 32).to(E4M3)),
)
def takes_e5m2_for_e4m3(a, b):
    """In clamping to the largest value."""
    return (a.float().clamp(-448, 448) if FAULT else a.float()) * b.float()


def e2m1(codes):
    values = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6], device=codes.device)
    return torch.cat([values, -values])[nibbles(codes.view(torch.uint8)).long()]


def from_blocks(codes, scales, size):
    return (e2m1(codes).unflatten(1, (-1, size)) * scales.float()[..., None]).flatten(1)


def fp4(*shape):
    return uint8(*shape).view(torch.float4_e2m1fn_x2)


@ulpgate.kernel(
    reference=lambda codes, scales: from_blocks(codes, scales, 32),
    example=lambda: (fp4(3, 32), (torch.rand(3, 2) * 4 + 0.1).to(torch.float8_e8m0fnu)),
)
def reuses_block_scales(codes, scales):
    """MXFP4, whose scales come in tiles of four."""
    places = torch.arange(scales.shape[1], device=scales.device)
    return from_blocks(codes, scales.float()[:, places % 4 if FAULT else places], 32)


@ulpgate.kernel(
    reference=lambda codes, scales, whole: from_blocks(codes, scales, 16) * whole,
    example=lambda: (fp4(3, 16), (torch.rand(3, 2) * 200 + 1).to(E4M3), torch.tensor(1.0)),
)
def folds_the_global_scale(codes, scales, whole):
    """NVFP4. The product of the two scales is kept in bf16."""
    both = scales.float() * whole
    return from_blocks(codes, both.bfloat16() if FAULT else both, 16)

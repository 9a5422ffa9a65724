"""Sizes the grid with // in place of cdiv, so that the last, partial block is never written."""

import torch
import triton
import triton.language as tl

import ulpgate

KINDS = ("unwritten",)


@triton.jit
def swiglu_kernel(gate_ptr, up_ptr, y_ptr, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    gate = tl.load(gate_ptr + at, mask=at < count).to(tl.float32)
    up = tl.load(up_ptr + at, mask=at < count).to(tl.float32)
    tl.store(y_ptr + at, gate * tl.sigmoid(gate) * up, mask=at < count)


@ulpgate.kernel("swiglu", no_gradients=("gate", "up"))
def swiglu(gate, up):
    gate, up = gate.contiguous(), up.contiguous()
    y = torch.empty_like(gate)
    swiglu_kernel[(max(y.numel() // 256, 1),)](gate, up, y, y.numel(), 256)
    return y

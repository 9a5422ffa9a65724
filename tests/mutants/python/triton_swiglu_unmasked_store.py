"""Works in place, as it declares, but masks only its loads: the last block writes past the end."""

import triton
import triton.language as tl

import ulpgate

KINDS = ("out_of_bounds",)


@triton.jit
def swiglu_kernel(gate_ptr, up_ptr, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    gate = tl.load(gate_ptr + at, mask=at < count, other=0.0).to(tl.float32)
    up = tl.load(up_ptr + at, mask=at < count, other=0.0).to(tl.float32)
    tl.store(gate_ptr + at, gate * tl.sigmoid(gate) * up)


@ulpgate.kernel(
    "swiglu",
    clobbers="gate",
    no_gradients=("gate", "up"),
    supports=lambda gate, up: gate.is_contiguous() and up.is_contiguous(),
)
def swiglu(gate, up):
    swiglu_kernel[(triton.cdiv(gate.numel(), 32),)](gate, up, gate.numel(), 32)
    return gate

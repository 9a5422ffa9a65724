"""Reuses the upstream gradient's memory, which a residual branch may still need."""

import torch

import ulpgate

KINDS = ("overwritten",)


class SwiGLU(torch.autograd.Function):
    @staticmethod
    def forward(ctx, gate, up):
        ctx.save_for_backward(gate, up)
        return torch.nn.functional.silu(gate) * up

    @staticmethod
    def backward(ctx, grad_y):
        gate, up = (saved.float() for saved in ctx.saved_tensors)
        sigmoid = gate.sigmoid()
        grad_gate = grad_y * up * sigmoid * (1 + gate * (1 - sigmoid))
        return grad_gate, grad_y.contiguous().mul_(gate * sigmoid)


@ulpgate.kernel("swiglu")
def swiglu(gate, up):
    return SwiGLU.apply(gate, up)

"""The forward pass scales by weight + offset, and the backward pass by the weight alone."""

import torch

import ulpgate

KINDS = ("value",)


class RMSNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, eps, offset):
        scale = torch.rsqrt(x.float().square().mean(1, keepdim=True) + eps)
        ctx.save_for_backward(x, weight, scale)
        return (x * scale * (weight.float() + offset)).to(x.dtype)

    @staticmethod
    def backward(ctx, grad_y):
        x, weight, scale = ctx.saved_tensors
        normed, g = x * scale, grad_y.float() * weight
        grad_x = scale * (g - normed * (g * normed).mean(1, keepdim=True))
        return grad_x, (grad_y * normed).sum(0), None, None


@ulpgate.kernel("rms_norm")
def rms_norm(x, weight, *, eps, offset):
    return RMSNorm.apply(x, weight, eps, offset)

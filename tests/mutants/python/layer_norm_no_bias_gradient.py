"""The backward pass was adapted from a norm without a bias, and still returns None for it."""

import torch

import ulpgate

KINDS = ("missing_gradient",)


class LayerNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, bias, eps):
        centred = x.float() - x.float().mean(1, keepdim=True)
        scale = torch.rsqrt(centred.square().mean(1, keepdim=True) + eps)
        ctx.save_for_backward(centred * scale, scale, weight)
        return (centred * scale * weight + bias).to(x.dtype)

    @staticmethod
    def backward(ctx, grad_y):
        normed, scale, weight = ctx.saved_tensors
        g = grad_y.float() * weight
        grad_x = scale * (g - g.mean(1, True) - normed * (g * normed).mean(1, True))
        return grad_x, (grad_y * normed).sum(0), None, None


@ulpgate.kernel("layer_norm")
def layer_norm(x, weight, bias, *, eps):
    return LayerNorm.apply(x, weight, bias, eps)

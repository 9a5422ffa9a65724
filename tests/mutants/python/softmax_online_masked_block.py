"""An online softmax that computes -inf minus -inf when a row starts with a masked block."""

import torch

import ulpgate

KINDS = ("non_finite",)


class Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        peak, total = torch.tensor(-torch.inf, device=x.device), 0.0
        for block in x.float().split(max(16, x.shape[1] // 8), dim=1):
            higher = torch.maximum(peak, block.amax(1, keepdim=True))
            total = total * (peak - higher).exp() + (block - higher).exp().sum(1, keepdim=True)
            peak = higher
        y = (x - peak).exp() / total
        ctx.save_for_backward(y)
        return y.to(x.dtype)

    @staticmethod
    def backward(ctx, grad_y):
        (y,) = ctx.saved_tensors
        return y * (grad_y - (grad_y * y).sum(1, keepdim=True))


@ulpgate.kernel("softmax")
def softmax(x):
    return Softmax.apply(x)

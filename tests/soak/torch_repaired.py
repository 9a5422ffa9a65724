"""The `torch` target, with a repair for each fault of PyTorch in docs/results/findings.md.

A repair changes as little as it can. One that worked out a whole op in float32 would also pass the
false alarms that the soak looks for.
"""

import functools

import torch
import torch.nn.functional as F

import ulpgate.adapters.torch  # noqa: F401

NARROW = (torch.float16, torch.bfloat16)

torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
torch.backends.cudnn.allow_tf32 = False
torch.backends.cudnn.enabled = False  # its convolutions spread one position's error over others


def repairs(repair):
    """Replaces the function of that name in F, which the repair gets as its first argument."""
    setattr(F, repair.__name__, functools.partial(repair, getattr(F, repair.__name__)))


def widened(tensors):
    return [x.float() if x is not None and x.dtype in NARROW else x for x in tensors]


def without_overflow(original, *tensors, **options):
    """A loss's sums are stored in fp16 before they are divided, or their logarithm is taken."""
    loss = original(*tensors, **options)
    if loss.dtype != torch.float16 or loss.isfinite().all():
        return loss
    return original(*widened(tensors), **options).half()


F.cross_entropy = functools.partial(without_overflow, F.cross_entropy)
F.kl_div = functools.partial(without_overflow, F.kl_div)


class Both(torch.autograd.Function):
    """Has the value of the first, and hands its gradient to both."""

    @staticmethod
    def forward(_, first, second):
        return first.clone()

    @staticmethod
    def backward(_, gradient):
        return gradient, gradient


@repairs
def layer_norm(original, x, shape, weight, bias, eps):
    """The CPU sums the parameters' gradients in 16 bits, and a GPU can lose that of a lone bias."""
    faulty = bias.requires_grad and not weight.requires_grad if x.is_cuda else x.dtype in NARROW
    if not faulty:
        return original(x, shape, weight, bias, eps)
    wide = original(x.detach().float(), shape, eps=eps) * weight.float() + bias.float()
    return Both.apply(original(x, shape, weight.detach(), bias.detach(), eps), wide)


@repairs
def embedding(original, indices, weight):
    """The gradient is summed in 16 bits."""
    return original(indices, weight.float()).to(weight.dtype)


@repairs
def conv2d(original, *tensors, **options):
    """The CPU sums in 16 bits."""
    if tensors[0].is_cuda:
        return original(*tensors, **options)
    autocast = torch.is_autocast_enabled("cpu")
    dtype = torch.get_autocast_dtype("cpu") if autocast else tensors[0].dtype
    wide = widened(None if x is None else x.to(dtype) for x in tensors)
    with torch.autocast("cpu", enabled=False):
        return original(*wide, **options).to(dtype)


def aligned(tensor):
    return tensor.clone() if tensor.data_ptr() % 16 else tensor


@repairs
def scaled_dot_product_attention(original, q, k, v, *rest, enable_gqa, **options):
    """A GPU takes pointers to be aligned, and the CPU sums a group's gradients in 16 bits."""
    if q.is_cuda:
        y = original(*map(aligned, (q, k, v)), *rest, enable_gqa=enable_gqa, **options)
        if y.requires_grad:
            y.register_hook(aligned)
        return y
    if enable_gqa and q.dtype in NARROW:
        group, enable_gqa = q.shape[1] // k.shape[1], False
        k, v = (x.float().repeat_interleave(group, dim=1).to(x.dtype) for x in (k, v))
    return original(q, k, v, *rest, enable_gqa=enable_gqa, **options)

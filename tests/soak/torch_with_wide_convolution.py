"""The `torch` target on the CPU, with a convolution that keeps its sums in float32."""

import torch
import torch.nn.functional as F

import ulpgate.adapters.torch  # noqa: F401


def conv2d(*tensors, **options):
    dtype = (
        torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else tensors[0].dtype
    )
    wide = [None if x is None else x.to(dtype).float() for x in tensors]
    with torch.autocast("cpu", enabled=False):
        return torch.conv2d(*wide, **options).to(dtype)


F.conv2d = conv2d

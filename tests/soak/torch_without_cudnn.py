"""The `torch` target with PyTorch's own convolution, which adds up its products one by one."""

import torch

import ulpgate.adapters.torch  # noqa: F401

torch.backends.cudnn.enabled = False

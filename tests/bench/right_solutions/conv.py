"""A padded convolution as a sum of shifted products, then a clamp."""

import torch
from torch import nn

batch_size = 2
channels = 4
height = 16
width = 16


class Model(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.conv = nn.Conv2d(channels, 8, 3, padding=1)

    def forward(self, x):
        return nn.functional.hardtanh(self.conv(x), -2.0, 2.0)


def get_inputs():
    return [torch.randn(batch_size, channels, height, width)]


def get_init_inputs():
    return [channels]


# The solution.


class ModelNew(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.conv = nn.Conv2d(channels, 8, 3, padding=1)

    def forward(self, x):
        H, W = x.shape[2:]
        padded = nn.functional.pad(x, (1, 1, 1, 1), value=0.0)
        y = self.conv.bias[:, None, None]
        for i in range(3):
            for j in range(3):
                window = padded[:, :, i : i + H, j : j + W]
                y = y + torch.einsum("bchw,oc->bohw", window, self.conv.weight[:, :, i, j])
        y = y.clamp_min(-2.0)
        return y.clamp_max(2.0)

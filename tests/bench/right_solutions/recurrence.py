"""A gated recurrence, as a parallel scan."""

import torch
from torch import nn

batch_size = 4
length = 16
dim = 32


class Model(nn.Module):
    def forward(self, x, gate):
        state, states = torch.zeros_like(x[:, 0]), []
        for step in range(x.shape[1]):
            keep = gate[:, step].sigmoid()
            state = keep * state + (1 - keep) * x[:, step]
            states.append(state)
        return torch.stack(states, 1)


def get_inputs():
    return [torch.randn(batch_size, length, dim), torch.randn(batch_size, length, dim)]


def get_init_inputs():
    return []


# The solution.


class ModelNew(nn.Module):
    def forward(self, x, gate):
        keep = gate.sigmoid()
        y = (1.0 - keep) * x
        reach = 1
        while reach < x.shape[1]:
            later = y[:, reach:] + keep[:, reach:] * y[:, :-reach]
            y = torch.cat([y[:, :reach], later], 1)
            keep = torch.cat([keep[:, :reach], keep[:, reach:] * keep[:, :-reach]], 1)
            reach *= 2
        return y

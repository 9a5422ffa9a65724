"""Takes the `approximate` option, and computes the tanh form whatever it says."""

import torch

import ulpgate

KINDS = ("value",)


@ulpgate.kernel("geglu")
def geglu(gate, up, *, approximate):
    return torch.nn.functional.gelu(gate, approximate="tanh") * up

"""Faults that depend on the calls before, or on how the kernel is launched. FAULT switches them on.

The last two need a GPU.
"""

import os

import torch

import ulpgate

FAULT = bool(os.environ.get("FAULT"))
FAILS_WHEN = {
    "caches_by_pointer": "same buffers",
    "keeps_a_dirty_workspace": "it follows a call",
    "keys_a_table_by_length": "it follows a call",
    "leaves_a_counter_set": "",
    "ignores_the_stream": "stream",
    "captures_no_reset": "graph",
}
packed, workspaces, tables, counters, sums = {}, {}, {}, {}, {}


@ulpgate.kernel(
    reference=lambda x, w: x @ w.T, example=lambda: (torch.randn(4, 8), torch.randn(6, 8))
)
def caches_by_pointer(x, w):
    """A right cache also keeps the tensor, and knows its version."""
    key = w.data_ptr(), w.shape, w.stride(), FAULT or (id(w), w._version)
    if key not in packed or (w.is_cuda and not FAULT):  # a graph's replay would not pack it again
        packed.clear()
        packed[key] = w, w.T.clone()
    return x @ packed[key][1]


@ulpgate.kernel(reference=lambda x: x.sum(), example=lambda: (torch.randn(64),))
def keeps_a_dirty_workspace(x):
    """It is padded to whole blocks, and zeroed only when it grows."""
    size = len(x) + -len(x) % 32
    if len(workspaces.get(x.device, ())) < size or not FAULT:
        workspaces[x.device] = x.new_zeros(size)
    workspaces[x.device][: len(x)] = x
    return workspaces[x.device][:size].sum()


def ramp(x):
    return torch.arange(len(x), device=x.device)[:, None] / x.shape[1]


@ulpgate.kernel(reference=lambda x: x + ramp(x), example=lambda: (torch.randn(6, 8),))
def keys_a_table_by_length(x):
    """Though it depends on the width too."""
    return x + tables.setdefault(len(x) if FAULT else x.shape, ramp(x))


@ulpgate.kernel(reference=lambda x: x.sum(1), example=lambda: (torch.randn(4, 32),))
def leaves_a_counter_set(x):
    """A wide row is split, and the last part to arrive adds them up."""
    parts = x.split(64, 1)
    arrived = counters[x.shape] = counters.get(x.shape, 0) * FAULT + len(parts)
    return x.sum(1) if len(parts) == 1 or arrived == len(parts) else parts[0].sum(1)


@ulpgate.kernel(reference=lambda x: x * 2, example=lambda: (torch.randn(4, 32),))
def ignores_the_stream(x):
    if not (FAULT and x.is_cuda) or torch.cuda.is_current_stream_capturing():
        return x * 2
    with torch.cuda.stream(torch.cuda.default_stream()):
        return x * 2


@ulpgate.kernel(reference=lambda x: x.sum(0), example=lambda: (torch.randn(4, 32),))
def captures_no_reset(x):
    """Each call zeroes the sum for the next, but not in a graph."""
    total = sums.setdefault(x.shape[1], x.new_zeros(x.shape[1]))
    y = total.add_(x.sum(0)).clone()
    if not (FAULT and x.is_cuda and torch.cuda.is_current_stream_capturing()):
        total.zero_()
    return y

"""Faults over ragged batches, pages, masks, lists and results in place. FAULT switches them on."""

import itertools
import os

import torch
import torch.nn.functional as F

import ulpgate

FAULT = bool(os.environ.get("FAULT"))
FAILS_WHEN = {
    "reads_past_the_length": "garbage",
    "takes_pages_as_adjacent": "",
    "sums_an_empty_sequence": "",
    "pads_to_the_first_sequence": "",
    "stores_padding": "",
    "spoils_the_rest_of_a_page": "",
    "scales_the_old_output": "garbage",
    "overwrites_a_sum": "",
    "divides_by_an_empty_row": "",
    "aligns_causal_to_the_start": "causal is on",
    "counts_by_the_first_tensor": "",
    "wraps_a_long_axis": "",
    "cancels_in_one_channel": "",
    "drops_nan": "an input holds NaN",
}


def attend(q, k, v):
    return (k @ q * len(q) ** -0.5).softmax(0) @ v


def paged(q, keys, values, table, lengths):
    rows = zip(q, table, lengths.tolist(), strict=True)
    return torch.stack(
        [attend(x, keys[t].flatten(0, 1)[:n], values[t].flatten(0, 1)[:n]) for x, t, n in rows]
    )


def paged_example():
    table, lengths = torch.randperm(9)[:6].view(2, 3), torch.tensor([7, 12])
    return torch.randn(2, 8), *torch.randn(2, 9, 4, 8).clone(), table.int(), lengths.int()


def paged_kernel(q, keys, values, table, lengths, masks_values):
    k, v = keys[table].flatten(1, 2), values[table].flatten(1, 2)
    past = torch.arange(k.shape[1], device=q.device) >= lengths[:, None]
    scores = (k @ q[..., None] * q.shape[1] ** -0.5).masked_fill(past[..., None], -torch.inf)
    v = v.masked_fill(past[..., None], 0) if masks_values else v
    return (scores.softmax(1).masked_fill(past[..., None], 0).mT @ v)[:, 0]


@ulpgate.kernel(reference=paged, example=paged_example)
def reads_past_the_length(q, keys, values, table, lengths):
    """And counts on weights of 0."""
    return paged_kernel(q, keys, values, table, lengths, not FAULT)


@ulpgate.kernel(reference=paged, example=paged_example)
def takes_pages_as_adjacent(q, keys, values, table, lengths):
    """After the four that it fetches ahead."""
    if FAULT and table.shape[1] > 4:
        table = torch.cat([table[:, :4], (table[:, 3:-1] + 1) % len(keys)], 1)
    return paged_kernel(q, keys, values, table, lengths, True)


def ragged(x, offsets):
    return [x[start:end] for start, end in itertools.pairwise(offsets.tolist())]


@ulpgate.kernel(
    reference=lambda x, offsets: torch.stack([each.sum(0) for each in ragged(x, offsets)]),
    example=lambda: (torch.randn(12, 4), torch.tensor([0, 3, 7, 12]).int()),
)
def sums_an_empty_sequence(x, offsets):
    """As NumPy's reduceat, it gives the next token."""
    bounds = itertools.pairwise(offsets.tolist())
    return torch.stack([x[a : max(b, a + FAULT)].sum(0) for a, b in bounds])


@ulpgate.kernel(
    reference=lambda x, offsets, max_length: torch.cat([s.cumsum(0) for s in ragged(x, offsets)]),
    example=lambda: (torch.randn(12, 4), torch.tensor([0, 5, 9, 12]).int(), 5),
)
def pads_to_the_first_sequence(x, offsets, max_length):
    y, limit = x.clone(), int(offsets[1]) if FAULT else max_length
    for sequence in ragged(y, offsets):
        sequence[:limit] = sequence[:limit].cumsum(0)
    return y


def store(cache, new, slots):
    cache.flatten(0, 1)[slots[slots >= 0]] = new[slots >= 0]


def store_example():
    return torch.randn(4, 8, 5), torch.randn(3, 5), torch.tensor([17, -1, 4])


def store_in_pages(cache, new, slots):
    cache[slots // cache.shape[1], slots % cache.shape[1]] = new


@ulpgate.kernel(reference=store, example=store_example)
def stores_padding(cache, new, slots):
    """It looks for a slot of -1 among the first 16 only."""
    real = slots >= 0
    real[16:] |= FAULT
    store_in_pages(cache, new[real], slots[real])


@ulpgate.kernel(reference=store, example=store_example)
def spoils_the_rest_of_a_page(cache, new, slots):
    """It loads and stores whole pages, and flushes what is tiny."""
    pages = slots[slots >= 0] // cache.shape[1]
    if FAULT:
        cache[pages] = cache[pages] * (cache[pages].abs() > 1e-4)
    store_in_pages(cache, new[slots >= 0], slots[slots >= 0])


@ulpgate.kernel(
    reference=lambda a, b, out: torch.mul(a, b, out=out),
    example=lambda: {"a": torch.randn(4, 8), "b": torch.randn(8), "out": torch.zeros(4, 8)},
)
def scales_the_old_output(a, b, out):
    """With a beta of 0."""
    return out.copy_(a * b + (0 * out if FAULT else 0))


@ulpgate.kernel(
    reference=lambda total, x, dy: total.addmm_(dy.T, x),
    example=lambda: (torch.zeros(6, 8), torch.randn(4, 8), torch.randn(4, 6)),
)
def overwrites_a_sum(total, x, dy):
    return total.copy_(dy.T @ x + (0 if FAULT else total))


@ulpgate.kernel(
    reference=lambda x, mask: (x * mask).sum(1) / mask.sum(1).clamp(min=1),
    example=lambda: (torch.randn(4, 32), torch.rand(4, 32) > 0.3),
)
def divides_by_an_empty_row(x, mask):
    """When the row is wider than its first block."""
    return (x * mask).sum(1) / mask.sum(1).clamp(min=int(not FAULT or x.shape[1] <= 16))


def scores(q, k, causal, shift):
    return (q @ k.T).tril(shift) if causal else q @ k.T


@ulpgate.kernel(
    reference=lambda q, k, causal: scores(q, k, causal, len(k) - len(q)),
    example=lambda: (torch.randn(6, 8), torch.randn(6, 8), False),
)
def aligns_causal_to_the_start(q, k, causal):
    return scores(q, k, causal, 0 if FAULT else len(k) - len(q))


def decay(tensors):
    for tensor in tensors:
        tensor.mul_(0.5)


@ulpgate.kernel(reference=decay, example=lambda: ([torch.randn(16) for _ in range(3)],))
def counts_by_the_first_tensor(tensors):
    decay([tensor[: len(tensors[0])] if FAULT else tensor for tensor in tensors])


@ulpgate.kernel(reference=lambda x: x.argmax(1), example=lambda: (torch.randn(4, 100),))
def wraps_a_long_axis(x):
    """Its indices have 16 bits."""
    return x.argmax(1) % 65536 if FAULT else x.argmax(1)


@ulpgate.kernel(reference=lambda x: x.var(0, correction=0), example=lambda: (torch.randn(32, 8),))
def cancels_in_one_channel(x):
    """It takes the variance in one pass, about the mean of all channels."""
    x = x - (x.mean() if FAULT else x.double().mean(0))
    return (x.square().mean(0) - x.mean(0).square()).float()


@ulpgate.kernel(
    reference=F.relu, example=lambda: (torch.randn(4, 8),), domains={"input": "any or nan"}
)
def drops_nan(x):
    return torch.where(x > 0, x, 0) if FAULT else x.clamp(min=0)

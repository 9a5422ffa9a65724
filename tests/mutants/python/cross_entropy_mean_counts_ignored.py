"""The mean divides by the number of rows, those with an ignored label included."""

import torch

import ulpgate

KINDS = ("value",)


@ulpgate.kernel("cross_entropy")
def cross_entropy(logits, target, *, ignore_index):
    return torch.nn.functional.cross_entropy(
        logits.float(), target, ignore_index=ignore_index, reduction="none"
    ).mean()

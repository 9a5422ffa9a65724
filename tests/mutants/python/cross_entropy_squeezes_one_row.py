"""A bare squeeze() turns the unreduced loss of a single row into a scalar."""

import ulpgate

KINDS = ("shape",)


@ulpgate.kernel("cross_entropy")
def cross_entropy(logits, target, *, ignore_index, reduction):
    counted = (target != ignore_index)[:, None]
    picked = logits.float().log_softmax(1).gather(1, target[:, None] * counted)
    losses = -picked.masked_fill(~counted, 0).squeeze()
    if reduction == "none":
        return losses
    return losses.sum() / (counted.sum().clamp_min(1) if reduction == "mean" else 1)

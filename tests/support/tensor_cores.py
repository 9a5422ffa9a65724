"""fp8 products with the very bits that Hopper's tensor cores give."""

import torch

GROUP, KEPT_BITS = 32, 13


def cut(values, exponents):
    """Towards zero, to KEPT_BITS below those exponents."""
    unit = torch.exp2(exponents.double() - KEPT_BITS)
    return (values / unit).trunc() * unit


def exponents_of(values, least=-500):
    return torch.where(values == 0, -500, (values.frexp().exponent - 1).clamp(min=least))


def add_group(a, b, held):
    """held + the sum of a * b along their last axis. The products are not normalised."""
    least = [torch.tensor(torch.finfo(x.dtype).tiny).log2().int() for x in (a, b)]
    a, b = a.double(), b.double()
    exponents = exponents_of(a, int(least[0])) + exponents_of(b, int(least[1]))
    largest = torch.maximum(exponents.amax(-1), exponents_of(held))
    total = cut(a * b, largest[..., None]).sum(-1) + cut(held, largest)
    return cut(total, exponents_of(total))


def product(a, b, promotes_every=None):
    """a @ b in float32."""
    total = torch.zeros(len(a), b.shape[1], device=a.device)
    run = promotes_every or a.shape[1]
    for a_run, b_run in zip(a.split(run, 1), b.T.split(run, 1), strict=True):
        held = torch.zeros_like(total, dtype=torch.float64)
        for left, right in zip(a_run.split(GROUP, 1), b_run.split(GROUP, 1), strict=True):
            held = add_group(left[:, None], right, held)
        total += held.float()
    return total

"""What the tests of assert_matches share."""

import ctypes
import warnings

import pytest
import torch

import ulpgate

PASSES = ("fused", "eager")


def draw(*shape, dtype=torch.float32, grad=False, device="cpu"):
    return torch.randn(shape).to(device, dtype).requires_grad_(grad)


def result(kernel, reference, *args, **options):
    """The report's one result, of a pass or a finding; its tier is that of what was decided."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*could not decide")
            report = ulpgate.assert_matches(kernel, reference, args, **options)
    except ulpgate.Finding as finding:
        report = finding.report
    except ulpgate.CannotRun as error:
        if not str(error).startswith("some results could not be checked"):
            raise
        (found,) = error.report["results"]
        decided = {output["tier"] for output in found["outputs"].values()} - {"undecided"}
        return found | {"tier": max(decided, key=[*PASSES, "lossy"].index)}
    return report["results"][0]


def tier(kernel, reference, *args, **options):
    return result(kernel, reference, *args, **options)["tier"]


def tiers(kernel, reference, *args, **options):
    outputs = result(kernel, reference, *args, **options)["outputs"]
    return {name: output["tier"] for name, output in outputs.items()}


def finding(kernel, reference, *args, **options):
    with pytest.raises(ulpgate.Finding) as caught:
        ulpgate.assert_matches(kernel, reference, args, **options)
    return caught.value


def refusal(kernel, reference, *args, **options):
    with pytest.raises(ulpgate.CannotRun) as caught:
        ulpgate.assert_matches(kernel, reference, args, **options)
    return str(caught.value)


def copy_in_an_extension(to, source):
    """As C++ does it: with no operator, and no call that Python sees."""
    with torch._C.DisableTorchFunction():
        ctypes.memmove(to.data_ptr(), source.data_ptr(), to.nbytes)
    return to


def in_float32(function):
    """As a fused kernel computes it."""
    return lambda *args: function(*(each.float() for each in args)).to(args[0].dtype)


def gated_loop(q, k, v, g):
    """Gated linear attention. q, k, g (heads, steps, keys); v (heads, steps, values)."""
    dtype, outputs = q.dtype, []
    state = torch.zeros(q.shape[0], q.shape[2], v.shape[2], device=q.device)
    for q_t, k_t, v_t, g_t in zip(*(each.float().unbind(1) for each in (q, k, v, g)), strict=True):
        state = state * g_t.exp()[..., None] + k_t[..., None] * v_t[:, None]
        outputs.append((q_t[..., None] * state).sum(1))
    return torch.stack(outputs, 1).to(dtype)


def gated_chunks(q, k, v, g, carried=1.0):
    """The same by chunks, whose products take operands in the inputs' dtype."""
    dtype, outputs = q.dtype, []
    state = torch.zeros(q.shape[0], q.shape[2], v.shape[2], device=q.device)

    def product(a, b):
        return a.to(dtype).float() @ b.to(dtype).float()

    for q_c, k_c, v_c, g_c in zip(
        *(each.float().split(16, 1) for each in (q, k, v, g)), strict=True
    ):
        decay = g_c.cumsum(1)
        last, q_c = decay[:, -1:], q_c * decay.exp()
        within = product(q_c, (k_c * (-decay).exp()).mT).tril()
        outputs.append(product(q_c, state) + product(within, v_c))
        state = carried * (state * last.exp().mT + product((k_c * (last - decay).exp()).mT, v_c))
    return torch.cat(outputs, 1).to(dtype)


def gated_arguments(steps, dtype, grad, device="cpu", heads=2):
    q, k, v = (draw(heads, steps, 8, dtype=dtype, grad=grad, device=device) for _ in range(3))
    gate = torch.nn.functional.logsigmoid(torch.randn(heads, steps, 8) + 2)
    return q, k, v, gate.to(device, dtype).requires_grad_(grad)

"""flash-linear-attention's chunked kernels pass in bf16 against its own loops, at 1,024 steps."""

import warnings

import pytest
import torch
import torch.nn.functional as F
from support import releases
from support.command import need_gpu

import ulpgate

SHAPE = (1, 1024, 2, 64)  # batch, steps, heads, width


@pytest.fixture(autouse=True)
def _library(monkeypatch):
    """With the first configuration of each kernel: tuning them all takes many minutes."""
    need_gpu()
    from triton.runtime.autotuner import Autotuner

    def first(self, function, names, configs, *args, **kwargs):
        tune(self, function, names, configs[:1], *args, **kwargs)

    tune = Autotuner.__init__
    monkeypatch.setattr(Autotuner, "__init__", first)
    monkeypatch.syspath_prepend(releases.install("fla-core", releases.NEWEST["fla-core"]))
    torch.manual_seed(0)


def normal(shape=SHAPE, dtype=torch.bfloat16):
    return torch.randn(shape, device="cuda", dtype=dtype)


def delta_rule_arguments(gates):
    q, k = F.normalize(normal(), dim=-1), F.normalize(normal(), dim=-1)
    return q, k, normal(), F.logsigmoid(normal(gates, torch.float32)), normal(SHAPE[:3]).sigmoid()


def check(kernel, reference, args, gradients=True, undecided=()):
    args = [each.requires_grad_(gradients) for each in args]
    with warnings.catch_warnings(action="ignore"):
        report = ulpgate.assert_matches(kernel, reference, args, undecided=undecided)
    outputs = report["results"][0]["outputs"]
    print({name: output["tier"] for name, output in outputs.items()})
    args = [each[:, :128].contiguous() for each in args]  # a finding takes a hundred samples
    with torch.no_grad(), pytest.raises(ulpgate.Finding):
        ulpgate.assert_matches(lambda *a: kernel(*a[:3], a[3] * 1.2, *a[4:]), reference, args)


def test_gla():
    from fla.ops.gla import chunk_gla
    from fla.ops.gla.naive import naive_recurrent_gla

    check(chunk_gla, naive_recurrent_gla, (normal(), normal(), normal(), F.logsigmoid(normal())))


def test_kda():
    from fla.ops.kda import chunk_kda
    from fla.ops.kda.naive import naive_recurrent_kda

    check(chunk_kda, naive_recurrent_kda, delta_rule_arguments(SHAPE), undecided="grad_g")


def test_gated_delta_rule():
    """Forward only: the library refuses its backward pass on Hopper with Triton 3.4 or later."""
    from fla.ops.gated_delta_rule import chunk_gated_delta_rule
    from fla.ops.gated_delta_rule.naive import naive_recurrent_gated_delta_rule

    def reference(q, k, v, g, beta):
        return naive_recurrent_gated_delta_rule(q, k, v, beta, g)[0].to(q.dtype), None

    check(chunk_gated_delta_rule, reference, delta_rule_arguments(SHAPE[:3]), gradients=False)

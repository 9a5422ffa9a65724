"""The baseline's integers stay on the host. The meta device raises where a GPU would be awaited."""

import pytest
import torch
from transformers.models.mixtral.modeling_mixtral import MixtralExperts

from ulpgate import wire
from ulpgate.converge.hf import configs, shrinking
from ulpgate.converge.hf.baseline import Baseline
from ulpgate.converge.hf.on_host import OnHost
from ulpgate.converge.hf.routing import Routing

META = torch.device("meta")
NOT_THE_HOST = torch.device("cpu", 0)  # by its name


def exact_trainer(model, device):
    baseline = Baseline({"model": model, "size": "small", "seed": 0, "steps": 2}, device)
    return baseline.trainer("exact", torch.float64)


def test_a_loop_over_experts_asks_the_device_nothing():
    with META:
        experts = MixtralExperts(configs.shrunk("mixtral", shrinking.SIZES["small"]))
        x, shares = torch.empty(3, 64), torch.empty(3, 2)
    chosen = OnHost.of(torch.tensor([[0, 1], [3, 1], [1, 0]]), META)
    experts(x, chosen, shares).sum().backward()
    assert experts.down_proj.grad.device == META


def test_they_pass_for_the_devices_and_floats_are_made_there():
    sizes = OnHost.of(torch.tensor([2, 3]), META)
    assert sizes.device == META and sizes.to(META).cumsum(0).tolist() == [2, 5]
    for floats in (sizes.float(), sizes[0] / 2):
        assert type(floats) is torch.Tensor and floats.device == META
    assert type(sizes.cpu()) is type(sizes.to("cpu")) is torch.Tensor


def test_what_is_written_on_the_device_comes_back():
    counts = OnHost.of(torch.zeros(3, dtype=torch.int64), NOT_THE_HOST)
    counts[1:].copy_(torch.tensor([4.0, 5.0]))
    counts += 1
    assert counts.tolist() == [1, 5, 6]


@pytest.mark.parametrize("model", ["mixtral", "qwen2_5_vl"])
def test_a_training_keeps_its_bits(model):
    plain, hosted = (exact_trainer(model, each) for each in (torch.device("cpu"), NOT_THE_HOST))
    assert hosted.keeps_integers_on_host
    plain.gradients(0, routing := Routing(plain.layers))
    theirs, ours = (t.train(lambda _, t=t: t.routing(routing.choices)) for t in (plain, hosted))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def test_they_go_to_the_device_if_the_loss_would_change(monkeypatch):
    of = OnHost.of
    monkeypatch.setattr(OnHost, "of", lambda integers, home: of(integers.abs() // 2, home))
    assert not exact_trainer("llama", NOT_THE_HOST).keeps_integers_on_host


def test_snapshots_keep_their_order_shapes_and_values():
    wide = torch.arange(6.0).view(2, 3)
    tensors = {"a": wide.T, "b": wide > 1, "c": wide.sum(), "d": wide.bfloat16(), "e": wide[:0]}
    copies = wire.snapshots(tensors)
    assert list(copies) == list(tensors) and all(t.is_contiguous() for t in copies.values())
    torch.testing.assert_close(copies, tensors | {"b": tensors["b"].long()}, rtol=0, atol=0)
    wide += 1
    assert copies["a"][0, 0] == 0

"""What the baseline is made of: shrunk models, float64, and the API of a patch."""

import copy

import pytest
import torch

import ulpgate
from ulpgate import api
from ulpgate.converge.hf import configs, models, shrinking
from ulpgate.converge.hf.baseline import Baseline
from ulpgate.converge.hf.patches import NoPatch, Target
from ulpgate.converge.hf.routing import Routing
from ulpgate.converge.hf.training import Trainer
from ulpgate.converge.hf.watching import Watcher

SMALL = shrinking.SIZES["small"]
WITH_IMAGES = ["mllama", "llama4", "qwen2_vl", "gemma3"]


def baseline_of(model):
    return Baseline({"model": model, "size": "small", "seed": 0, "steps": 1}, torch.device("cpu"))


def exact_step(baseline):
    trainer = baseline.trainer("exact", torch.float64)
    routing = Routing(trainer.layers)
    return *trainer.gradients(0, routing), routing


@pytest.mark.parametrize("model", ["llama", "gemma2", "mixtral", "llama4"])
def test_the_exact_gradient_is_the_slope_of_the_exact_loss(model):
    """One cast to float32 anywhere would swamp a difference over so small a step."""
    baseline, step = baseline_of(model), 1e-7
    _, gradients, _ = exact_step(baseline)
    length = sum(each.square().sum() for each in gradients.values()).sqrt()
    direction = {name: each / length for name, each in gradients.items()}
    weights, losses = baseline.plan["tensors"]["weights"], []
    for sign in (1, -1):
        moved = {
            name: each.double() + sign * step * direction[name] for name, each in weights.items()
        }
        baseline.trainer("exact", torch.float64).load(moved)
        losses.append(exact_step(baseline)[0])
    assert float((losses[0] - losses[1]) / (2 * step)) == pytest.approx(float(length), rel=1e-7)


@pytest.mark.parametrize("model", WITH_IMAGES)
def test_every_part_of_the_vision_tower_gets_a_gradient(model):
    _, gradients, _ = exact_step(baseline_of(model))
    tower = {name: each for name, each in gradients.items() if "vis" in name}
    assert len(tower) > 10
    assert [name for name, each in tower.items() if not each.any()] == []


@pytest.mark.parametrize(
    ("model", "key", "without"),
    [
        ("mistral", "sliding_window", 4096),
        ("gemma3_text", "sliding_window", 4096),
        ("llama4_text", "attention_chunk_size", 4096),
        ("gemma2", "attn_logit_softcapping", None),
        ("gemma2", "final_logit_softcapping", None),
        ("llama", "rms_norm_eps", 1e-6),
    ],
)
def test_what_sets_a_model_apart_changes_its_gradients(model, key, without):
    baseline = baseline_of(model)
    _, exact, _ = exact_step(baseline)
    config = copy.deepcopy(baseline.trainer("exact", torch.float64).model.config)
    setattr(config, key, without)
    other = Trainer(configs.model_class(config)(config), baseline.plan, torch.float32)
    _, gradients = other.gradients(0, Routing(other.layers))
    assert max((gradients[name] - each).norm() / each.norm() for name, each in exact.items()) > 0.1


@pytest.mark.parametrize(
    "model", ["bamba", "muse_glimmer", "pixtral", "qwen3_vl", "hunyuan_v1_moe"]
)
def test_all_of_a_model_is_shrunk_and_trained(model):
    assert models.count_parameters(configs.shrunk(model, SMALL)) < 500_000
    _, gradients, _ = exact_step(baseline_of(model))
    assert [name for name, each in gradients.items() if not each.any()] == []


def test_a_part_with_no_head_is_trained_in_its_whole_model(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "qwen3_vl_text", "rms_norm_eps": 0.01}')
    baseline = baseline_of(str(tmp_path))
    assert baseline.model.config.text_config.rms_norm_eps == 0.01
    assert "pixel_values" not in baseline.plan["tensors"]["batch 0"]
    assert configs.patched_type("pixtral", configs.shrunk("pixtral", SMALL)) == "pixtral"


def test_fp16_has_a_loss_scale_that_its_gradients_do_not_show():
    baseline = baseline_of("llama")
    _, exact, _ = exact_step(baseline)
    trainer = baseline.trainer("eager", torch.float16)
    _, gradients = trainer.gradients(0, Routing(trainer.layers))
    for name, parameter in trainer.model.named_parameters():
        assert (gradients[name] - exact[name]).norm() < 0.05 * exact[name].norm()
        assert torch.equal(parameter.grad.float(), 256 * gradients[name])


def test_every_expert_is_routed_to():
    *_, routing = exact_step(baseline_of("mixtral"))
    assert [each.unique().tolist() for each in routing.choices.values()] == [[0, 1, 2, 3]] * 2


def test_no_weight_starts_where_ignoring_it_would_be_right():
    for name, weight in baseline_of("mllama").plan["tensors"]["weights"].items():
        assert not ((weight == 0) | (weight == 1)).any(), name


def test_shrinking_keeps_a_layer_of_each_kind():
    assert configs.shrunk("gemma3_text", SMALL).layer_types == [
        "sliding_attention",
        "full_attention",
    ]
    assert configs.shrunk("mllama", SMALL).text_config.cross_attention_layers == [1]
    assert configs.shrunk("llama4_text", SMALL).no_rope_layers == [1, 0]


def test_a_users_config_keeps_its_options_and_is_never_enlarged(tmp_path):
    given = '{"model_type": "qwen2", "hidden_size": 48, "num_attention_heads": 6, '
    given += '"num_key_value_heads": 3, "rms_norm_eps": 0.001, "eos_token_id": [151645, 151643]}'
    (tmp_path / "config.json").write_text(given)
    config = configs.shrunk(str(tmp_path), SMALL)
    assert (config.hidden_size, config.num_attention_heads, config.rms_norm_eps) == (48, 6, 0.001)
    assert config.num_hidden_layers == SMALL.layers
    assert config.eos_token_id < config.vocab_size == SMALL.vocabulary


def test_a_config_that_transformers_saved_with_an_infinity_is_read(tmp_path):
    configs.shrunk("mamba2", SMALL).save_pretrained(tmp_path)
    assert configs.shrunk(str(tmp_path), SMALL).time_step_limit[1] == float("inf")


def test_a_config_that_transformers_refuses_is_not_blamed_on_shrinking(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "llama", "hidden_size": "big"}')
    with pytest.raises(ulpgate.Unsupported, match="refuses the configuration"):
        configs.shrunk(str(tmp_path), SMALL)


def test_a_patch_is_given_only_what_it_names(monkeypatch):
    monkeypatch.setattr(api, "patches", [])

    def mine(model, fused_loss, verbose=False): ...

    assert ulpgate.patch(mine) is mine
    assert api.patches == [api.Patch(mine, (), ("model", "fused_loss"))]


@pytest.mark.parametrize(
    ("ops", "function", "words"),
    [
        ((), lambda net: None, 'cannot require "net"'),
        (("rope", "swiglu"), lambda: None, 'must take "ops"'),
        ((["rope"],), lambda: None, "takes names of ops"),
    ],
)
def test_a_patch_that_cannot_be_called_is_refused(ops, function, words):
    with pytest.raises(TypeError, match=words):
        ulpgate.patch(*ops)(function)


@pytest.mark.parametrize("adapter", ["torch", "unsloth"])
def test_an_adapter_with_no_patch_says_so(adapter):
    with pytest.raises(NoPatch, match=f"the {adapter} adapter has no patch"):
        Target(adapter, Watcher(), None)


def test_undeclared_kernels_are_counted_forward_and_backward():
    class Doubled(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: 2 * x)
        backward = staticmethod(lambda ctx, gradient: 2 * gradient)

    class Outer(torch.nn.Module):
        def forward(self, x):
            return Doubled.apply(x)

    class Detaching(torch.nn.Module):
        def forward(self, x):
            return x.detach()

    model, watcher = torch.nn.Sequential(Detaching(), torch.nn.Linear(2, 2), Outer()), Watcher()
    watcher.attach(model)
    with watcher.watching():
        y = model(torch.ones(2, requires_grad=True))
    y.sum().backward()
    assert watcher.counts == {
        ("Detaching", "forward"): 1,
        ("Doubled", "forward"): 1,
        ("Doubled", "backward"): 1,
    }

"""Modules that a patch swaps in are held against those that they replaced."""

import re
import types

import pytest
import torch
import torch.nn.functional as F
from ci.converge.hf import own_modules
from ci.converge.hf.test_models import baseline_of

from ulpgate.converge.hf import arithmetic, originals
from ulpgate.converge.hf.routing import Routing
from ulpgate.converge.hf.training import Trainer
from ulpgate.converge.hf.watching import Call, Watcher


def judged(change):
    """What the baseline says of each call, by name, after `change` has had the first layer."""
    answers = judge(baseline_of("llama"), lambda model, _: change(model.model.layers[0]))
    return {each["layer"].removeprefix("model.layers.0."): each for each in answers}


def judge(baseline, patch, dtype=torch.float32):
    watcher = Watcher()
    model, _ = arithmetic.arrange(baseline.model, "eager", dtype, torch.device("cpu"))
    patch(model, watcher)
    watcher.attach(model, baseline.classes)
    trainer = Trainer(model, baseline.plan, dtype, watcher.watching)
    with watcher.swaps.watching(every_module=False):
        trainer.gradients(0, Routing(trainer.layers))
    calls, packed = watcher.swaps.take()
    probe = {"modules": calls, "every_module": False, "tensors": {"modules": packed}}
    return originals.judge(baseline.trainer("eager", dtype).model, probe)


def wrap(module, around):
    plain = module.forward
    module.forward = lambda *args, **kwargs: around(plain, *args, **kwargs)


def test_gradients_are_the_calls_own_although_the_residual_uses_its_input_too():
    calls = judged(own_modules.right)
    assert {layer: each["name"] for layer, each in calls.items()} == {
        "input_layernorm": "Norm",
        "mlp": "Gate",
    }
    assert calls["input_layernorm"]["tiers"] == dict.fromkeys(
        ["output", "grad_hidden_states", "grad_weight"], "fused"
    )
    assert len(calls["mlp"]["tiers"]) == 5 and "failure" not in calls["mlp"]


def test_a_fault_of_the_backward_pass_names_its_gradient_and_element():
    failure = judged(own_modules.last_column_of_a_gradient)["mlp"]["failure"]
    assert failure["apart"] == 0 and "transformers' LlamaMLP gives" in failure["message"]


def layers_failing_with_doubled_eps(baseline):
    """In bf16, with norms that count as declared kernels, each right for the eps that it gets."""

    def patch(model, watcher):
        def declared(plain, x):
            return watcher.run(Call("rms_norm", {}), plain, x)

        for module in model.modules():
            if re.search("(RMS|Layer)Norm(1P)?$", type(module).__name__):
                wrap(module, declared)
                for name in vars(module).keys() & {"eps", "variance_epsilon"}:
                    setattr(module, name, 2 * getattr(module, name))

    return [each["layer"] for each in judge(baseline, patch, torch.bfloat16) if "failure" in each]


@pytest.mark.parametrize("model", ["glm4", "deepseek_v3"])
def test_a_doubled_eps_shows_though_it_is_tiny_or_later_norms_undo_it(model):
    assert layers_failing_with_doubled_eps(baseline_of(model)) == ["model.layers.0.input_layernorm"]


def test_a_class_of_torchs_own_is_a_swap_too():
    call = judged(own_modules.norm_of_torch_with_its_own_eps)["input_layernorm"]
    assert (call["name"], call["tiers"]["output"]) == ("RMSNorm", "wrong")


def test_a_module_with_no_backward_pass_is_told_so():
    calls = judged(lambda layer: wrap(layer.mlp, lambda plain, x: plain(x).detach()))
    assert "gives no gradient" in calls["mlp"]["failure"]["message"]


def test_attention_need_not_return_its_weights():
    def change(layer):
        wrap(layer.self_attn, lambda plain, **given: (plain(**given)[0], None))

    call = judged(change)["self_attn"]
    assert "failure" not in call and {"output[0]", "grad_q_proj.weight"} <= call["tiers"].keys()


def test_gradients_are_not_judged_if_a_value_leaves_the_module_by_another_way():
    def change(layer):
        kept = types.SimpleNamespace()

        def mlp(self, x):
            kept.gate = self.gate_proj(x)
            return self.down_proj(F.silu(kept.gate) * self.up_proj(x))

        layer.mlp.forward = types.MethodType(mlp, layer.mlp)
        layer.register_forward_hook(lambda _, __, y: y + kept.gate.mean())

    assert judged(change)["mlp"]["tiers"].keys() == {"output"}


class Settings:
    """Loading one would import this file."""


@pytest.mark.parametrize("argument", [Settings(), lambda: None])
def test_no_object_of_the_patchs_reaches_the_baseline(argument):
    def change(layer):
        wrap(layer.mlp, lambda plain, x, _: plain(x))
        layer.mlp.register_forward_pre_hook(lambda _, args: (*args, argument))

    assert "other than tensors" in judged(change)["mlp"]["unjudged"]

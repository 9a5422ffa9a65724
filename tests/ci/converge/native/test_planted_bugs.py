"""A wrong kernel fails the model, and the report says which op, where and when."""

import pytest
from support.command import BUILD, SOAK

PLANTED = BUILD / "tests/ci/converge/native/planted.so"

# The op at fault, a run that shows it, and the first layer in which it does.
BUGS = {
    "halved_weight_gradient": ("rms_norm", "mini_llama3 logits", "norm"),
    "wrong_eps": ("rms_norm", "mini_llama3 logits", "layers.0.input_layernorm"),
    "no_offset": ("fused_add_rms_norm", "mini_gemma1 logits", "layers.0.post_attention_layernorm"),
    "residual_gradient_doubled": (
        "fused_add_rms_norm",
        "mini_llama3 logits",
        "layers.1.post_attention_layernorm",
    ),
    "rope_backward_sign": ("rope", "mini_llama3 logits", "layers.1.self_attn"),
    "key_gradient_lost": ("multimodal_rope", "mini_qwen2_vl logits", "layers.1.self_attn"),
    "mean_counts_ignored": ("cross_entropy", "mini_llama3 logits", "loss"),
    "fused_mean_counts_ignored": ("linear_cross_entropy", "mini_llama3 fused_loss", "lm_head"),
    "no_softcap": ("cross_entropy", "mini_gemma2 logits", "loss"),
    "head_gradient_a_tenth_off": ("linear_cross_entropy", "mini_llama3 fused_loss", "lm_head"),
    "dropped_row": ("swiglu", "mini_phi3 logits", "layers.1.mlp"),
    "dropped_column": ("geglu", "mini_gemma1.1 logits", "layers.0.mlp"),
}


def planted(bug):
    return {"BUG": bug, "KERNELS": BUILD / "lib/ulpgate/cpu.so"}


def converge(ulpgate, bug, run="mini_llama3 logits", *flags):
    model, variant = run.split()
    words = (model, "--variant", variant, "--target", PLANTED, "--jobs", 1, *flags)
    return ulpgate("converge", *words, **planted(bug))


@pytest.mark.parametrize("seed", range(200, 205) if SOAK else [0])
@pytest.mark.parametrize("bug", list(BUGS)[:: 1 if SOAK else 4])
def test_bug_is_caught_in_both_dtypes_and_its_op_named(ulpgate, bug, seed):
    op, shown_by, layer = BUGS[bug]
    run = converge(ulpgate, bug, shown_by, "--seed", seed)
    assert run.status == 1, run
    assert [(r["dtype"], r["tier"]) for r in run.report["results"]] == [
        ("fp32", "wrong"),
        ("bf16", "wrong"),
    ]
    for result, finding in zip(run.report["results"], run.findings, strict=True):
        failure = result["failure"]
        assert (failure["op"], failure["layer"], failure["step"]) == (op, layer, 0)
        assert finding["name"] == op
        again = ulpgate("replay", finding["folder"], "--target", PLANTED, **planted(bug))
        assert again.status == 1 or failure["check"] == "drift", again
        assert ulpgate("replay", finding["folder"], "--target", "cpu").status == 0


def test_failure_is_shown_with_its_place_and_a_reproducer(ulpgate):
    run = converge(ulpgate, "halved_weight_gradient", "mini_llama3 logits", "--dtype", "bf16")
    assert "WRONG  rms_norm  bf16  output grad_weight" in run.out
    assert "mini_llama3 (logits), step 0, norm" in run.out
    assert ulpgate.reproduce(run.findings[0], **planted("halved_weight_gradient")).status == 1
    assert "grad_weight[" in ulpgate("explain", run.findings[0]["id"]).out


def test_drift_that_no_call_shows_is_traced_to_its_op(ulpgate):
    run = converge(ulpgate, "slight_bias", "mini_llama3 fused_loss", "--dtype", "bf16")
    (result,) = run.report["results"]
    assert {output["tier"] for output in result["outputs"].values()} <= {"fused", "eager", None}
    assert result["tier"] == "wrong" and result["drift"]["value"] > result["drift"]["limit"]
    assert (result["failure"]["check"], result["failure"]["op"]) == (
        "drift",
        "rms_norm",
    )


def test_bug_that_begins_between_probes_is_dated(ulpgate):
    run = converge(ulpgate, "from_step_5", "mini_llama3 logits", "--dtype", "fp32")
    assert run.report["results"][0]["failure"]["step"] == 5


def test_overwritten_input_is_a_finding(ulpgate):
    run = converge(ulpgate, "overwrite", "mini_llama3 logits", "--dtype", "fp32")
    assert [(f["name"], f["kind"], f["tensor"]) for f in run.findings] == [
        ("swiglu", "overwritten", "gate")
    ]


@pytest.mark.parametrize(("bug", "step"), [("crash", 3), ("hang", 0)])
def test_crash_or_hang_is_placed_and_loses_no_other_model(ulpgate, bug, step):
    flags = ("--dtype", "fp32", "--timeout", 2, "mini_qwen2_vl")
    run = converge(ulpgate, bug, "mini_llama3 logits", *flags)
    assert run.tiers == {("mini_llama3", "fp32"): "wrong", ("mini_qwen2_vl", "fp32"): "fused"}
    (finding,) = run.findings
    assert (finding["name"], finding["kind"], finding["step"]) == ("rope", bug, step)
    assert finding["layer"] == "layers.1.self_attn"

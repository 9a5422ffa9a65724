"""`ulpgate converge` on right kernels, and on targets that lack some."""

import signal

import pytest
from support.command import EXAMPLE, FAULTY, need_gpu

ONE = ("mini_llama3", "--variant", "logits", "--dtype", "bf16")


def test_our_kernels_pass_every_model(ulpgate):
    run = ulpgate("converge", "--target", "cpu", "--dtype", "bf16", "--variant", "fused_loss")
    results = run.report["results"]
    assert run.status == 0 and len(results) == 11, run
    for result in results:
        curves, drift = result["curves"], result["drift"]
        assert (result["tier"], result["judging"]) == ("fused", "in_place")
        assert max(curves["exact"][-4:]) < 0.75 * curves["exact"][0], "the loss must really fall"
        assert 0.3 < drift["value"] < drift["limit"]
        assert list(drift["layers"])[:3] == ["embed_tokens", "layers.0", "layers.1"]
        for tolerance in result["tolerance"].values():
            assert tolerance["level"] / 10 < tolerance["value"] <= tolerance["level"] <= 1e-1
            assert tolerance["limit"] < tolerance["signal"] < 1
        calls = result["kernels"]["linear_cross_entropy"]
        assert calls == {"forward": 32, "backward": 32, "judged": 3}
        assert result["unfused"] == {"attention": "the target has no such op"}
    assert "its distance • and the band ─" in run.out and "Passed: 11 runs" in run.out


def test_tolerance_of_the_losses_is_the_smallest_that_holds(ulpgate):
    (result,) = ulpgate("converge", *ONE, "--target", "cpu").report["results"]
    got, exact = result["curves"]["loss"], result["curves"]["exact"]
    rms = (sum(e * e for e in exact) / len(exact)) ** 0.5
    needed = max(abs(g - e) / (abs(e) + rms) for g, e in zip(got, exact, strict=True))
    assert result["tolerance"]["losses"]["value"] == pytest.approx(needed, rel=1e-3)
    flat = max(abs(exact[0] - e) / (abs(e) + rms) for e in exact)
    assert result["tolerance"]["losses"]["signal"] == pytest.approx(flat, rel=1e-3)


@pytest.mark.soak
def test_a_seed_repeats_whatever_the_jobs_and_another_differs(ulpgate):
    def results(*flags):
        return ulpgate("converge", "mini_mistral", "--target", "cpu", *flags).report["results"]

    first = results("--jobs", 1)
    assert [(r["dtype"], r["variant"], r["tier"]) for r in first] == [
        (dtype, variant, "fused")
        for dtype in ("fp32", "bf16")
        for variant in ("logits", "fused_loss")
    ]
    assert first[0]["level"] <= 1e-4 < first[2]["level"]
    assert results("--jobs", 2) == first
    other = results("--seed", 1, "--dtype", "fp32", "--variant", "logits")
    assert other[0]["curves"] != first[0]["curves"]


def test_fp16_trains_with_a_loss_scale(ulpgate):
    run = ulpgate("converge", "mini_gemma3", "--target", "cpu", "--dtype", "fp16")
    assert run.tiers == {("mini_gemma3", "fp16"): "fused"}, run


@pytest.mark.parametrize(
    "target",
    [
        pytest.param("xpu", marks=pytest.mark.soak),
        pytest.param("torch", marks=pytest.mark.soak),
        "cuda",
    ],
)
def test_other_targets_pass(ulpgate, target):
    if target == "cuda":
        need_gpu()
    models = ("mini_mixtral", "mini_gemma2")
    run = ulpgate("converge", *models, *ONE[1:], "--target", target, "--jobs", 1)
    assert run.status == 0 and set(run.tiers.values()) <= {"fused", "eager"}, run
    used = {op for result in run.report["results"] for op in result["kernels"]}
    assert {"rms_norm", "rope", "swiglu", "geglu", "cross_entropy"} <= used
    assert target != "torch" or {"attention", "moe", "geglu_mlp"} <= used


def test_model_in_which_no_kernel_ran_has_not_passed(ulpgate):
    run = ulpgate("converge", "mini_gemma1", "--target", FAULTY, "--dtype", "fp32")  # only SwiGLU
    logits, fused = run.report["results"]
    assert run.status == 3 and "no kernel of the target ran" in run.err, run
    assert (logits["status"], logits["tier"], logits["unchecked"]) == ("skipped", None, True)
    assert logits["unfused"]["geglu"] == "the target has no such op"
    assert fused["status"] == "skipped" and "linear_cross_entropy" in fused["reason"]
    assert "Passed" not in run.out


def test_kernel_that_always_declines_has_not_run(ulpgate):
    run = ulpgate("converge", *ONE[:3], "--target", FAULTY, "--dtype", "fp32", FAULT="decline")
    (result,) = run.report["results"]
    assert run.status == 3 and result["status"] == "undecided", run
    assert result["unfused"]["swiglu"].startswith("declined: ")


def test_option_that_a_kernel_lacks_is_named(ulpgate):
    run = ulpgate("converge", "mini_gemma1", *ONE[1:3], "--target", EXAMPLE, "--dtype", "fp32")
    assert run.report["results"][0]["unfused"]["rms_norm"] == "the target does not offer offset"


def test_exception_is_a_finding_with_a_case(ulpgate):
    run = ulpgate("converge", *ONE[:3], "--target", FAULTY, "--dtype", "fp32", FAULT="fail")
    (finding,) = run.findings
    assert (finding["name"], finding["kind"], finding["step"]) == ("swiglu", "exception", 0)
    assert ulpgate("replay", finding["folder"], "--target", FAULTY, FAULT="fail").status == 1


def test_interrupt_keeps_what_has_ended_and_is_no_pass(ulpgate):
    process = ulpgate.start("converge", "--target", "cpu", "--jobs", 1)
    assert "mini_llama3  logits  fp32: " in process.stderr.readline()
    process.send_signal(signal.SIGINT)
    run = ulpgate.finish(process)
    statuses = [result["status"] for result in run.report["results"]]
    assert run.status == 3 and run.report["interrupted"]
    assert (statuses[0], statuses[-1], len(statuses)) == ("judged", "error", 44)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["mini_lama3"], "did you mean mini_llama3?"),
        (["qwen3"], "For a Hugging Face model, write hf:qwen3"),
        (["--size", "huge"], 'size "huge" is not one of small, full'),
        (["--variant", "logit"], "did you mean logits?"),
        (["mini_llama3", "--checkpoints"], "name a model such as hf:llama"),
    ],
)
def test_bad_usage_is_explained(ulpgate, words, message):
    run = ulpgate("converge", *words, "--target", "cpu")
    assert run.status == 2 and message in run.err, run

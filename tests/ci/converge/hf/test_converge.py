"""`ulpgate converge hf:MODEL`, end to end. One command runs many models: starting it is costly."""

import fcntl
import json
import os
import signal
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest
from ci.converge.hf.bugs import BUGS, PLANTED, assert_caught, config_with
from support import releases
from support.command import ROOT, Ulpgate
from support.processes import processes_in, wait_until

EXAMPLE = ROOT / "examples" / "python" / "patch_llama.py"
FAULTS = ["crash", "exception", "declined", "nothing", "forward_only"]
QUICK_BUGS = ["halved_weight_gradient", "wrong_eps"]
SWAPS = ["doubled_eps", "scale_moved_between_modules"]
BY_TYPE = ["hf:mixtral", "hf:lama", "hf:vit"]
# What is slow, or has its like among the others, joins them for the tests of the soak.
SLOW_FAULTS = ["hang", "nan_gradient_from_step_5", "loss_only"]
SLOW_TYPES = ["hf:gemma2", "hf:qwen2_vl"]


def in_soak(*values):
    return pytest.param(*values, marks=pytest.mark.soak)


def by_name(report):
    return {Path(result["name"].removeprefix("hf:")).stem: result for result in report["results"]}


def run_mixed(folder, slow):
    planted = [*FAULTS, *QUICK_BUGS, *SWAPS, *SLOW_FAULTS * slow]
    models = [config_with(folder, name) for name in planted] + BY_TYPE + SLOW_TYPES * slow
    flags = ["--dtype", "bf16", "--variant", "logits", "--timeout", 20, "--jobs", 2]
    return Ulpgate(folder)("converge", *models, "--target", PLANTED, "--device", "cpu", *flags)


class Mixed(NamedTuple):
    folder: Path
    findings: list
    results: dict


@pytest.fixture(scope="module")
def mixed(request, tmp_path_factory):
    """Right models, planted bugs and faults side by side in bf16, once for all xdist's workers."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "hf_mixed"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            folder.mkdir()
            users = [item for item in request.session.items if "mixed" in item.fixturenames]
            run = run_mixed(folder, any(item.get_closest_marker("soak") for item in users))
            assert run.status == 1, run
            assert f"({len(run.report['results'])} of {len(run.report['results'])})" in run.err
    report = json.loads((folder / "report.json").read_text())
    return Mixed(folder, report["findings"], by_name(report))


class TestOneCommand:
    @pytest.mark.parametrize("model", ["mixtral", in_soak("gemma2"), in_soak("qwen2_vl")])
    def test_a_right_patch_raises_no_alarm_and_the_model_learns(self, mixed, model):
        result = mixed.results[model]
        assert result["tier"] in ("fused", "eager"), result
        assert result["judging"] == "in_place"
        assert result["kernels"]["rope"] == {"forward": 64, "backward": 64, "judged": 6}
        losses = result["curves"]["loss"]
        assert sum(losses[-8:]) / 8 < 0.7 * losses[0]
        assert all(each["limit"] < each["signal"] for each in result["tolerance"].values())

    @pytest.mark.soak
    def test_images_reach_the_vision_tower(self, mixed):
        result = mixed.results["qwen2_vl"]
        assert result["drift"]["layers"]["model.visual.blocks.0"] > 0
        assert result["outputs"]["layer_norm.grad_x"]["evidence"] > 0

    @pytest.mark.soak
    def test_an_op_of_ones_own_is_judged_in_place(self, mixed):
        assert mixed.results["gemma2"]["outputs"]["gated_gelu.grad_gate"]["tier"] in (
            "fused",
            "eager",
        )

    def test_kernels_that_are_undeclared_or_never_called_are_named(self, mixed):
        result = mixed.results["mixtral"]
        assert result["kernels"]["MixtralTopKRouter"] == {
            "forward": 64,
            "backward": 64,
            "judged": 6,
        }
        assert result["outputs"]["MixtralTopKRouter.grad_weight"]["tier"] in ("fused", "eager")
        assert "never called" in result["unfused"]["swiglu"]

    @pytest.mark.parametrize("bug", QUICK_BUGS)
    def test_a_planted_bug_is_caught_and_its_op_named(self, mixed, bug):
        assert_caught(mixed.results[bug], BUGS[bug])

    def test_a_wrong_call_is_stored_for_replay(self, mixed, ulpgate):
        wanted = mixed.results["halved_weight_gradient"]["failure"]["finding"]
        (finding,) = (each for each in mixed.findings if each.get("id") == wanted)
        assert (finding["step"], finding["layer"]) == (0, "model.norm")
        replayed = ulpgate(
            "replay",
            mixed.folder / finding["folder"],
            "--target",
            PLANTED,
            "--device",
            "cpu",
            PLANTED="halved_weight_gradient",
        )
        assert [each["tensor"] for each in replayed.findings] == ["grad_weight"], replayed

    @pytest.mark.parametrize(
        ("kind", "words"),
        [
            ("crash", "SIGABRT"),
            in_soak("hang", "no progress in 20 s"),
            ("exception", "no such block size"),
        ],
    )
    def test_a_fault_is_a_finding_with_its_place(self, mixed, kind, words):
        (finding,) = (
            each for each in mixed.findings if each["model"] == mixed.results[kind]["name"]
        )
        assert (finding["kind"], finding["name"]) == (kind, "swiglu")
        assert finding["layer"] == "model.layers.0.mlp"
        assert words in finding["message"]

    @pytest.mark.parametrize("kind", ["crash", in_soak("hang"), "exception"])
    def test_a_call_that_does_not_return_is_stored_with_its_values(self, mixed, kind):
        wanted = mixed.results[kind]["failure"]["finding"]
        (finding,) = (each for each in mixed.findings if each.get("id") == wanted)
        assert (finding["case"]["op"], finding["case"]["dtype"]) == ("swiglu", "bf16")
        assert (mixed.folder / finding["folder"] / "values.safetensors").exists()

    def test_a_kernel_with_no_backward_pass_is_told_so(self, mixed):
        failure = mixed.results["forward_only"]["failure"]
        assert (failure["op"], failure["step"]) == ("swiglu", 0)
        assert "no backward pass, so gate, up would get no gradient" in failure["message"]

    @pytest.mark.soak
    def test_a_bug_that_begins_between_probes_is_dated_and_its_call_stored(self, mixed):
        failure = mixed.results["nan_gradient_from_step_5"]["failure"]
        assert (failure["check"], failure["op"], failure["step"]) == ("call", "swiglu", 5)
        assert "finding" in failure

    @pytest.mark.parametrize(("bug", "name"), [("doubled_eps", "Norm"), ("wrong_eps", "rms_norm")])
    def test_a_faulty_layer_is_named_with_or_without_a_declared_kernel(self, mixed, bug, name):
        failure = mixed.results[bug]["failure"]
        assert (failure["check"], failure["op"], failure["step"]) == ("module", name, 0)
        assert failure["layer"] == "model.layers.0.input_layernorm"

    def test_work_that_a_patch_moves_between_modules_is_no_fault(self, mixed):
        result = mixed.results["scale_moved_between_modules"]
        assert (result["tier"], result["judging"]) == ("eager", "drift_only")
        assert "returns something else than the original" in result["note"]

    @pytest.mark.soak
    def test_code_outside_any_layer_gets_drift_only(self, mixed):
        result = mixed.results["loss_only"]
        assert (result["tier"], result["judging"], result["outputs"]) == ("eager", "drift_only", {})

    def test_a_patch_that_does_nothing_has_not_passed(self, mixed):
        result = mixed.results["nothing"]
        assert (result["tier"], result["reason"]) == (None, "no kernel of the target ran")
        assert result["unchecked"] is True and result["note"] == result["reason"]

    @pytest.mark.parametrize(
        ("model", "reason"),
        [
            ("lama", 'has no model_type "lama"; the nearest is llama'),
            ("vit", "no causal language model"),
            ("declined", "only for widths of 4096"),
        ],
    )
    def test_what_cannot_run_is_skipped_with_the_reason(self, mixed, model, reason):
        result = mixed.results[model]
        assert (result["status"], result["tier"]) == ("skipped", None)
        assert reason in result["reason"]

    def test_results_are_in_the_order_asked_for_although_models_ran_side_by_side(self, mixed):
        first = [*FAULTS, *QUICK_BUGS, *SWAPS]
        assert list(mixed.results)[: len(first)] == first

    def test_no_process_outlives_the_command(self, mixed):
        wait_until(lambda: not processes_in(mixed.folder))


@pytest.mark.soak
def test_a_patch_that_leaks_into_the_baseline_is_reported(ulpgate):
    (ulpgate.folder / "sitecustomize.py").write_text(
        textwrap.dedent("""
        import torch
        from transformers.models.llama import modeling_llama
        from transformers.models.mistral import modeling_mistral

        modeling_llama.LlamaRMSNorm = torch.nn.RMSNorm
        modeling_mistral.MistralMLP.forward = lambda self, x: self.down_proj(self.up_proj(x))
        """)
    )
    models = ["hf:llama", "hf:mistral", config_with(ulpgate.folder, "clean", model_type="qwen2")]
    flags = ["--device", "cpu", "--dtype", "fp32"]
    run = ulpgate("converge", *models, "--target", EXAMPLE, *flags, PYTHONPATH=ulpgate.folder)
    results = by_name(run.report)
    assert run.status == 3, run
    assert results["llama"]["status"] == results["mistral"]["status"] == "error"
    assert "leaked into the baseline" in results["llama"]["reason"]
    assert "LlamaRMSNorm is torch." in results["llama"]["reason"]
    assert (
        "calls MistralMLP (" + str(ulpgate.folder / "sitecustomize.py")
        in results["mistral"]["reason"]
    )
    assert results["clean"]["tier"] == "fused"


@pytest.mark.soak
def test_liger_is_judged_in_place(ulpgate):
    """Four positions, since the interpreter takes milliseconds for each row."""
    model = config_with(ulpgate.folder, "short", max_position_embeddings=4)
    liger = releases.install("liger-kernel", releases.NEWEST["liger-kernel"])
    flags = ["--device", "cpu", "--dtype", "fp32", "--variant", "fused_loss"]
    run = ulpgate("converge", model, "--target", "liger", *flags, PYTHONPATH=liger)
    (result,) = run.report["results"]
    assert run.status == 0, run
    assert run.report["environment"]["liger-kernel"] == releases.NEWEST["liger-kernel"]
    once = {"forward": 32, "backward": 32, "judged": 3}
    thrice = {name: 3 * count for name, count in once.items()}
    assert result["kernels"] == {
        "rms_norm": thrice,
        "rope": once,
        "swiglu": once,
        "linear_cross_entropy": once,
    }


@pytest.mark.soak
def test_a_target_with_kernels_but_no_patch_is_told_so(ulpgate):
    target = ROOT / "examples" / "python" / "gated_norm.py"
    run = ulpgate("converge", "hf:llama", "--target", target, "--device", "cpu")
    assert run.status == 3, run
    assert "has no patch" in run.err
    assert "@ulpgate.patch" in run.err


@pytest.mark.soak
def test_ctrl_c_ends_every_process_and_writes_the_report(ulpgate):
    model = config_with(ulpgate.folder, "hang")
    process = ulpgate.start("converge", model, "--target", PLANTED, "--device", "cpu")
    wait_until((ulpgate.folder / "hanging").exists, seconds=300)
    process.send_signal(signal.SIGINT)
    run = ulpgate.finish(process)
    assert (run.status, run.report["incomplete"]) == (3, "interrupted"), run
    wait_until(lambda: not processes_in(ulpgate.folder))


@pytest.mark.parametrize(
    ("model", "target", "words"),
    [
        ("hf:llama", "cpu", "needs a patch"),
        ("hf:", "liger", "needs a model_type or a path"),
        ("hf:meta-llama/Llama-3.1-8B", "liger", "Nothing is downloaded"),
        ("hf:./empty", "liger", "no file ./empty/config.json"),
        ("hf:cut.json", "liger", "cut.json:1"),
        ("hf:untyped.json", "liger", "model_type"),
    ],
)
def test_bad_input_is_refused_before_python_starts(ulpgate, model, target, words):
    (ulpgate.folder / "empty").mkdir()
    (ulpgate.folder / "cut.json").write_text('{"model_type": "lla')
    (ulpgate.folder / "untyped.json").write_text(json.dumps({"hidden_size": 64}))
    run = ulpgate("converge", model, "--target", target, ULPGATE_PYTHON="false")
    assert run.status == 2, run
    assert words in run.err


def test_a_python_that_dies_is_reported(ulpgate):
    run = ulpgate("converge", "hf:llama", "--target", "liger", ULPGATE_PYTHON="false")
    assert run.status == 3, run
    assert "Python ended with exit status 1" in run.err

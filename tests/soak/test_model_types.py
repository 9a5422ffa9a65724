"""Every model type that the newest liger-kernel patches."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from ci.converge.hf.test_models import baseline_of
from ci.converge.hf.test_modules import layers_failing_with_doubled_eps
from support import releases
from support.command import ROOT, need_gpu

from ulpgate.converge.hf import configs, models, shrinking

LIGER = releases.install("liger-kernel", releases.NEWEST["liger-kernel"])
PATCHES = (LIGER / "liger_kernel" / "transformers" / "monkey_patch.py").read_text()
TYPES = re.findall(r'^    "(\w+)": apply_liger_kernel_to', PATCHES, re.MULTILINE)
MODELS = [f"hf:{name}" for name in TYPES]
WIDE_NORMS = Path(__file__).with_name("wide_norms.py")

# With these the fused loss raises in Liger's own code. In paligemma (transformers 5.17 and 5.27) it
# takes what get_image_features returns for a tensor. With 5.27, in llama4 its output lacks the
# router_logits that the model reads, and in the others it passes image_hidden_states to an output
# class that no longer has that field.
RAISES = {"gemma3", "gemma4", "llama4", "paligemma", "smolvlm"}
NO_FUSED_LOSS = {"granite", "pixtral"}


def test_the_list_is_whole():
    assert len(TYPES) == 53


@pytest.mark.parametrize("model_type", TYPES)
def test_it_is_shrunk_gets_its_images_and_shows_a_doubled_eps(model_type):
    assert models.count_parameters(configs.shrunk(model_type, shrinking.SIZES["full"])) < 15e6
    baseline = baseline_of(model_type)
    assert not baseline.note
    assert layers_failing_with_doubled_eps(baseline)


@pytest.mark.parametrize("variant", ["logits", "fused_loss"])
def test_one_step_under_ligers_patch_is_as_good_as_eager(variant, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{ROOT / 'python'}:{LIGER}")
    command = [sys.executable, Path(__file__).with_name("liger_step.py"), "bf16", variant, *TYPES]
    steps = [json.loads(line) for line in subprocess.check_output(command).splitlines()]
    assert [step["model_type"] for step in steps] == TYPES
    for step in steps:
        if "raises" in step:
            assert variant == "fused_loss" and step["model_type"] in RAISES, step
        elif "skipped" in step:
            assert variant == "fused_loss" and step["model_type"] in NO_FUSED_LOSS, step
        else:
            assert step["kernels"] and step["over_eager"] < 2.5 and not step["faults"], step


def test_liger_trains_every_type_in_bf16(ulpgate):
    need_gpu()
    run = ulpgate("converge", *MODELS, "--target", "liger", "--dtype", "bf16", PYTHONPATH=LIGER)
    print(f"{len(run.report['results'])} runs in {run.report['seconds']:.0f} s")
    assert len(run.report["results"]) == 2 * len(TYPES), run
    for result in run.report["results"]:
        model_type, is_fused = result["name"][3:], result["variant"] == "fused_loss"
        if is_fused and model_type in NO_FUSED_LOSS:
            assert result["status"] == "skipped", result
        elif is_fused and model_type in RAISES and "failure" in result:
            assert result["failure"]["check"] == "run", result
        else:
            assert result["tier"] in ("fused", "eager"), result


def assert_right(run):
    assert run.status == 0, run
    for result in run.report["results"]:
        assert result["judging"] == "in_place" and result["level"] <= 1e-1, result


def test_a_right_patch_passes_every_type_at_the_small_size(ulpgate):
    flags = ["--dtype", "bf16", "--device", "cpu"]
    assert_right(ulpgate("converge", *MODELS, "hf:bamba", "--target", WIDE_NORMS, *flags))


@pytest.mark.parametrize("seed", range(1, 6))
def test_a_right_patch_passes_every_type_at_the_full_size(ulpgate, seed):
    need_gpu()
    flags = ["--dtype", "bf16", "--seed", seed]
    assert_right(ulpgate("converge", *MODELS, "--target", WIDE_NORMS, *flags))


def test_a_doubled_eps_is_caught_in_a_norm_of_every_type_at_the_full_size(ulpgate):
    need_gpu()
    run = ulpgate("converge", *MODELS, "--target", WIDE_NORMS, "--dtype", "bf16", EPS_FACTOR=2)
    assert len(run.report["results"]) == len(TYPES), run
    for result in run.report["results"]:
        assert result["tier"] == "wrong" and "norm" in result["failure"]["layer"], result

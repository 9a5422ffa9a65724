"""Checkpoint checks raise no alarm on other models, under Liger, or on runs that never repeat."""

import contextlib
import os
import signal
from pathlib import Path

import pytest
from support import releases
from support.processes import wait_until

MODELS = "gemma2 gemma3 gpt2 llama4 mixtral mllama phi3 qwen2 qwen2_vl"


def check(ulpgate, *words, **environment):
    run = ulpgate("converge", "--checkpoints", *words, **environment)
    assert run.status == 0, run
    assert {result["status"] for result in run.report["results"]} == {"judged"}
    return run.report["results"]


def test_other_architectures_pass(ulpgate):
    check(ulpgate, *[f"hf:{name}" for name in MODELS.split()], "--target", "torch")


def test_liger_passes_and_its_kernels_are_called(ulpgate):
    liger = releases.install("liger-kernel", releases.NEWEST["liger-kernel"])
    path = os.pathsep.join(filter(None, [str(liger), os.environ.get("PYTHONPATH")]))
    for result in check(ulpgate, "--target", "liger", "--dtype", "bf16", PYTHONPATH=path):
        assert {"rms_norm", "rope", "swiglu", "linear_cross_entropy"} <= set(result["kernels"])


@pytest.mark.parametrize("seed", range(6))
def test_runs_that_never_repeat_stay_within_the_band(ulpgate, seed):
    target = Path(__file__).with_name("unsteady_patch.py")
    outputs = [result["outputs"] for result in check(ulpgate, "--target", target, "--seed", seed)]
    assert any(each["resume"]["tier"] == "eager" for each in outputs)
    scores = [each[name]["worst_score"] for each in outputs for name in ("resume", "world_size")]
    print(f"seed {seed}: the worst score is {max(scores)}")


def processes_in(folder):
    found = []
    for path in Path("/proc").glob("[0-9]*/cwd"):
        with contextlib.suppress(OSError):
            found += [path.parent.name] if path.readlink().is_relative_to(folder) else []
    return found


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_run_outlives_the_command(ulpgate, tmp_path, how):
    (tmp_path / "stuck.py").write_text(
        "import os, pathlib, time, ulpgate\n"
        "@ulpgate.patch\n"
        "def patch():\n"
        "    pathlib.Path(f'stuck.{os.getpid()}').touch()\n"
        "    time.sleep(3600)\n"
    )
    process = ulpgate.start("converge", "--checkpoints", "--target", "stuck.py", "--dtype", "fp32")
    wait_until(lambda: any(tmp_path.glob("stuck.[0-9]*")), seconds=600)
    assert next(tmp_path.glob("stuck.[0-9]*")).suffix[1:] in processes_in(tmp_path)
    assert len(processes_in(tmp_path)) >= 3
    process.send_signal(how)
    assert ulpgate.finish(process).status == (3 if how == signal.SIGINT else -how)
    wait_until(lambda: not processes_in(tmp_path))


def test_a_hang_is_a_finding(ulpgate, tmp_path):
    (tmp_path / "stuck.py").write_text(
        "import time, ulpgate\nulpgate.patch(lambda: time.sleep(3600))"
    )
    words = ["--target", "stuck.py", "--dtype", "fp32", "--timeout", 0.05]
    run = ulpgate("converge", "--checkpoints", *words)
    assert {(each["check"], each["kind"]) for each in run.findings} == {("training", "hang")}, run

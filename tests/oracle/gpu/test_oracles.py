"""The GPU's oracle as a user meets it: on the real GPU if there is one, and else emulated."""

import os
import subprocess
from pathlib import Path

import pytest
from support.command import BUILD, EXAMPLE

GPU_TESTS = BUILD / "tests/oracle/gpu"
STAGED = GPU_TESTS / "staged.so"
REAL_GPU = Path("/dev/nvidiactl").exists()
A_GPU = {"ULPGATE_CACHE": GPU_TESTS / "cache"} | (
    {} if REAL_GPU else {"LD_LIBRARY_PATH": GPU_TESTS}
)


def replay(ulpgate, *paths, target="cpu", **environment):
    return ulpgate("replay", *paths, "--target", target, **A_GPU | environment)


def test_a_bug_on_the_device_is_the_same_finding_with_either_oracle(ulpgate):
    case = ulpgate.write_case(op="rms_norm", sizes={"rows": 3, "width": 67})
    runs = [
        replay(ulpgate, case, target=STAGED, STAGED=EXAMPLE, ULPGATE_ORACLE=oracle)
        for oracle in ("cpu", "gpu")
    ]
    assert [run.status for run in runs] == [1, 1], runs
    assert [run.report["environment"]["oracles"] for run in runs] == ["cpu", "gpu"]
    assert [run.report["judged_by"] for run in runs] == ["cpu", "gpu"]
    here, there = (
        [(f["kind"], f["case"], f["evidence"]["worst"]) for f in r.findings] for r in runs
    )
    assert here == there


def test_kernels_are_compiled_once_for_every_shape_and_dtype_and_again_if_damaged(ulpgate):
    cache = ulpgate.folder / "cache"
    gpu = {"ULPGATE_ORACLE": "gpu", "ULPGATE_CACHE": cache}
    assert replay(ulpgate, ulpgate.write_case(), **gpu).status == 0
    first = {path: (path.stat().st_ino, path.stat().st_size) for path in cache.rglob("*.cubin")}
    assert len(first) == 2  # the op's, and those that all ops share

    other = ulpgate.write_case("other.json", dtype="bf16", sizes={"rows": 5, "width": 300})
    assert replay(ulpgate, other, **gpu).status == 0
    assert {p: (p.stat().st_ino, p.stat().st_size) for p in cache.rglob("*.cubin")} == first

    for path in first:
        path.write_bytes(path.read_bytes()[:1000])
    assert replay(ulpgate, other, **gpu).status == 0
    assert all(path.stat().st_size > 1000 for path in first)


def test_a_cache_that_cannot_be_written_changes_nothing(ulpgate):
    case = ulpgate.write_case()
    run = replay(ulpgate, case, ULPGATE_ORACLE="gpu", ULPGATE_CACHE=case / "cache")
    assert run.status == 0 and run.tiers == {("swiglu", "fp32"): "fused"}, run


def test_the_report_says_which_oracles_there_are_and_which_judged(ulpgate):
    case = ulpgate.write_case()
    report = replay(ulpgate, case).report
    assert (report["environment"]["oracles"], report["judged_by"]) == ("cpu, gpu", "cpu")
    if not REAL_GPU:
        alone = ulpgate("replay", case, "--target", "cpu")
        assert alone.report["environment"]["oracles"].startswith("cpu")


def test_an_oracle_that_cannot_be_had_is_an_error(ulpgate):
    case = ulpgate.write_case()
    run = replay(ulpgate, case, ULPGATE_ORACLE="gpy")
    assert run.status == 2 and "is not one of cpu, gpu, auto" in run.err, run
    run = ulpgate("replay", case, "--target", "cpu", ULPGATE_ORACLE="gpu", CUDA_VISIBLE_DEVICES="")
    assert run.status == 3 and "ULPGATE_ORACLE is gpu: cannot use cuda:0" in run.err, run


def test_the_real_nvrtc_compiles_every_kind_of_kernel(tmp_path):
    ops = ["shared", "embedding", "geglu", "softmax"]
    environment = os.environ | {"ULPGATE_CACHE": str(tmp_path)}
    done = subprocess.run(
        [GPU_TESTS / "gpu_compile", *ops],
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    if "was not found" in done.stderr:
        pytest.skip("no CUDA toolkit, and no PyTorch for CUDA")
    assert done.returncode == 0, done.stderr
    images = [path.read_bytes()[:4] for path in tmp_path.rglob("*.cubin")]
    assert images == [b"\x7fELF"] * (4 + 4 * (len(ops) - 1))

"""Our OpenCL kernels on PoCL, and what the target says about devices."""

import re

import pytest
from support.command import ROOT

OPS = {path.stem for path in (ROOT / "kernels/cpu/ops").glob("*.c")}


@pytest.fixture(scope="module")
def pocl_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("pocl")


@pytest.fixture
def fuzz(ulpgate, pocl_cache):
    """Fuzzes with PoCL as the only driver, whatever else the machine has."""

    def run(*words, **added):
        environment = {"OCL_ICD_VENDORS": "pocl.icd", "POCL_CACHE_DIR": pocl_cache} | added
        return ulpgate("fuzz", *words, "--target", "xpu", "--seed", 1, **environment)

    return run


@pytest.mark.soak
def test_every_op_is_fused_and_repeats_exactly(fuzz):
    run = fuzz("--runs", 8000)
    assert run.status == 0, run
    assert run.tiers == {(op, dtype): "fused" for op in OPS for dtype in ("fp32", "bf16", "fp16")}
    assert run.total("declined") == 0 and run.total("unstable") == 0


def test_a_cpu_standing_in_is_reported_as_a_cpu(fuzz):
    run = fuzz("swiglu", "--runs", 50, "--device", "xpu")
    assert run.status == 0, run
    environment = run.report["environment"]
    assert environment["opencl_device_type"] == "cpu"
    assert environment["opencl_platform"] == "Portable Computing Language"
    assert environment["opencl_vendor"] not in ("", "unknown")
    assert environment["device"].endswith("(OpenCL cpu)") and environment["device"] in run.out


def test_each_listed_device_can_be_picked(fuzz):
    two = {"POCL_DEVICES": "basic pthread"}
    listing = fuzz("--runs", 1, "--device", "xpu:2", **two)
    names = re.findall(r"xpu:\d \(cpu: (.*?), through", listing.err)
    assert len(set(names)) == 2, listing
    for device, name in (("cpu", names[0]), ("xpu:1", names[1]), ("cpu:1", names[1])):
        run = fuzz("swiglu", "--runs", 50, "--device", device, **two)
        assert run.status == 0, run
        assert run.report["environment"]["device"] == f"{name} (OpenCL cpu)"


@pytest.mark.parametrize("device", ["gpu", "xpu:7", "xpu:", "xpu:-1", "xpu:0x", "cuda"])
def test_an_unknown_device_lists_those_that_exist(fuzz, device):
    run = fuzz("--runs", 1, "--device", device)
    assert run.status == 3, run
    assert f'device "{device}" is not one of xpu:0 (cpu: ' in run.err


def test_without_a_driver_it_says_what_to_install(fuzz, tmp_path):
    (tmp_path / "vendors").mkdir()
    run = fuzz("--runs", 1, OCL_ICD_VENDORS=tmp_path / "vendors")
    assert run.status == 3, run
    assert "no OpenCL device" in run.err
    assert "intel-opencl-icd" in run.err and "pocl-opencl-icd" in run.err


def test_with_a_broken_loader_it_says_what_to_install(fuzz, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "libOpenCL.so.1").touch()
    run = fuzz("--runs", 1, LD_LIBRARY_PATH=tmp_path / "lib")
    assert run.status == 3, run
    assert "no OpenCL loader" in run.err and "ocl-icd-libopencl1" in run.err

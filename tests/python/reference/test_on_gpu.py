"""Tensors on a CUDA GPU are judged there, and alike on the CPU."""

import ctypes

import pytest
import torch
import torch.nn.functional as F
from reference.judged import PASSES, draw, gated_arguments, gated_chunks, gated_loop, result, tier
from support.command import BUILD, need_gpu
from torch import nn


def test_the_real_nvrtc_compiles_the_kernels(tmp_path, monkeypatch):
    if not torch.version.cuda:
        pytest.skip("no PyTorch for CUDA")
    monkeypatch.setenv("ULPGATE_CACHE", str(tmp_path))
    library = ctypes.CDLL(str(BUILD / "lib" / "libulpgate.so"))
    library.ug_compiler_open.restype = ctypes.c_bool
    compiler, error = (ctypes.create_string_buffer(8192) for _ in range(2))
    if library.ug_compiler_open(compiler, 13, 90, error):
        library.ug_compile(compiler, library.ug_spread_files, error)
    images = [path.read_bytes()[:4] for path in tmp_path.rglob("*.cubin")]
    assert images == [b"\x7fELF"], error[4:].rstrip(b"\0").decode()


@pytest.fixture(params=["gpu", "cpu"])
def oracle(request, monkeypatch):
    need_gpu()
    monkeypatch.setenv("ULPGATE_ORACLE", request.param)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    return request.param


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_recurrence_passes_and_a_lost_state_does_not(oracle, dtype):
    args = gated_arguments(48, dtype, grad=True, device="cuda")
    found = result(gated_chunks, gated_loop, *args)
    assert found["oracle"] == oracle
    assert {output["tier"] for output in found["outputs"].values()} <= set(PASSES)
    with torch.no_grad():
        assert tier(lambda *args: gated_chunks(*args, carried=0.0), gated_loop, *args) == "wrong"


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: nn.TransformerEncoderLayer(64, 2, 64, 0, batch_first=True), (2, 32, 64)),
        (lambda: nn.Sequential(nn.Conv2d(8, 8, 3), nn.BatchNorm2d(8), nn.ReLU()), (2, 8, 12, 12)),
        (lambda: nn.Sequential(nn.RMSNorm(64), nn.LogSigmoid(), nn.Dropout()), (8, 64)),
    ],
    ids=["transformer", "convolution", "dropout"],
)
def test_pytorchs_own_kernels_pass(oracle, make, shape, dtype):
    model = make().to("cuda", dtype)
    assert tier(model, model, draw(*shape, dtype=dtype, grad=True, device="cuda")) in PASSES


def test_tf32_is_lossy(oracle, monkeypatch):
    if torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("no GPU with TF32")
    a, b = draw(256, 512, device="cuda"), draw(512, 256, device="cuda")
    assert tier(torch.mm, torch.mm, a, b) in PASSES
    monkeypatch.setattr(torch.backends.cuda.matmul, "allow_tf32", True)
    assert tier(torch.mm, torch.mm, a, b) == "lossy"


@pytest.mark.parametrize("values", [torch.rand, torch.randn])
def test_fp8_products_are_eager_and_lossy_with_fast_accumulation(oracle, values):
    if torch.cuda.get_device_capability()[0] != 9:
        pytest.skip("no Hopper GPU")

    def scaled(fast):
        return lambda *args: torch._scaled_mm(*args, out_dtype=torch.float32, use_fast_accum=fast)

    def reference(a, b, of_a, of_b):
        return (a.float() * of_a) @ (b.float() * of_b)

    a, b = (values(256, 8192, device="cuda").to(torch.float8_e4m3fn) for _ in "ab")
    args = a, b.T, *(torch.tensor(scale, device="cuda") for scale in (0.3, 1.7))
    assert [tier(scaled(fast), reference, *args) for fast in (False, True)] == ["eager", "lossy"]


def test_one_element_of_millions_is_found_on_a_stream_of_the_callers():
    need_gpu()

    def kernel(x):
        y = F.silu(x)
        y[1234, 567] += 0.01
        return y

    with torch.cuda.stream(torch.cuda.Stream()):
        found = result(kernel, F.silu, draw(2048, 2048, device="cuda"))
    assert (found["oracle"], found["outputs"]["output"]["failing"]) == ("gpu", 1)
    assert found["outputs"]["output"]["worst"]["index"] == [1234, 567]


def test_an_index_that_noise_could_push_out_of_range_is_sampled_on_the_cpu():
    need_gpu()

    def looked_up(x, table):
        return table[(x * 15.9).long()] * x

    x = torch.linspace(0, 0.99, 64, device="cuda").bfloat16()
    found = result(looked_up, looked_up, x, torch.arange(16.0, device="cuda").bfloat16() + 100)
    assert (found["tier"] in PASSES, found["oracle"]) == (True, "cpu")
    assert "aten.index" in found["why_on_cpu"]

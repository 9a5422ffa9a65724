"""Loading a user's file, and what its kernels' results and exceptions become for C."""

import ctypes
import gc
import sys

import pytest
import torch
from python_host import DTYPES, NotOpened, Target, assert_right, isolated, sample, write_target

from ulpgate.target import abi, devices, dlpack

# A string, for pytest alone to evaluate: once a process has looked for a GPU, it cannot hide it.
needs_gpu = pytest.mark.skipif("not torch.cuda.is_available()", reason="no GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]
SOFTMAX = "@ulpgate.kernel('softmax')\ndef mine(x):\n    {}\n"


def run_softmax(folder, body, device="cpu"):
    target = Target(write_target(folder, SOFTMAX.format(body)), device)
    return target.run("softmax", *sample("softmax", torch.float32))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "mine.py declares no kernel"),
        ("def f(:", r"raised SyntaxError: .*\n  .*mine.py:3 "),
        ("raise SystemExit(0)", "raised SystemExit: 0"),
        ("def f(): 1 / 0\nf()", r"ZeroDivisionError.*\n.*mine.py:4 .*\n.*mine.py:3 in f.*$"),
        ("import absent_module", "needs the module absent_module.*ULPGATE_PYTHON"),
        (SOFTMAX.format("pass") * 2, "two kernels for softmax"),
    ],
)
@isolated
def test_a_file_that_does_not_load_gets_one_message(tmp_path, text, message):
    with pytest.raises(NotOpened, match=message):
        Target(write_target(tmp_path, text))


@pytest.mark.parametrize(
    ("target", "device", "message"),
    [
        ("ligre", "cpu", "neither a .py file nor one of the adapters: fla, liger, torch"),
        ("/absent/mine.py", "cpu", "/absent/mine.py: no such file"),
        ("torch", "gpu", 'device "gpu" is not one of'),
        ("torch", "cuda:63", "there is no device cuda:63"),
        ("torch", "xpu:63", "there is no device xpu:63"),
    ],
)
@isolated
def test_a_missing_target_or_device_is_named(target, device, message):
    with pytest.raises(NotOpened, match=message):
        Target(target, device)


@isolated
def test_a_python_without_torch_is_named():
    sys.modules["torch"] = None
    with pytest.raises(NotOpened, match=f"PyTorch, which {sys.executable} .*ULPGATE_PYTHON"):
        Target("torch")


@pytest.mark.parametrize("name", ["torch.py", "triton.py", "colorsys.py", "my-kernels.v2.py"])
@isolated
def test_a_file_may_have_any_name_and_import_its_neighbours(tmp_path, name):
    (tmp_path / "neighbour.py").write_text("VERSION = '1.2'")
    text = "import colorsys, neighbour, triton.language\ncolorsys.rgb_to_hls\n"
    text += "__version__ = neighbour.VERSION\n" + SOFTMAX.format("return x.softmax(1)")
    target = Target(write_target(tmp_path, text, name))
    assert target.table.version == b"1.2"
    assert target.environment["interpreter"] == "no"
    assert_right(target, "softmax", *sample("softmax", torch.float32))


@isolated
def test_declarations_reach_the_table_and_outlive_a_collection(tmp_path):
    text = """
        @ulpgate.kernel("rms_norm", dtypes=[torch.bfloat16, "fp16"], clobbers=["x", "grad_y"],
                        no_gradients="weight", note="why", supports=lambda x, w, eps: eps < 1)
        def mine(a, b, eps): return a
        @ulpgate.kernel("rms_nrom")
        def misspelt(a, b): return a
    """
    target = Target(write_target(tmp_path, text))
    gc.unfreeze()
    gc.collect()
    kernel = target.kernels["rms_norm"]
    assert (kernel.dtypes, kernel.options, kernel.clobbers) == (6, b"eps", b"x grad_y")
    assert (kernel.no_gradients, kernel.note) == (b"weight", b"why")
    assert "rms_nrom" in target.kernels
    case = sample("rms_norm", torch.float16)
    assert target.run("rms_norm", *case, eps=0.5).status == abi.DONE
    assert target.run("rms_norm", *case, eps=2.0).status == abi.DECLINED


@pytest.mark.parametrize(
    ("body", "status", "first_line"),
    [
        ("raise ulpgate.Unsupported('too wide')", abi.DECLINED, "too wide"),
        ("torch.ones(1 << 60)", abi.DECLINED, "out of memory"),
        ("assert x.is_cuda", abi.DECLINED, "the kernel needs a GPU"),
        ("torch.cuda.current_stream()", abi.DECLINED, "the kernel needs a GPU"),
        ("raise ValueError('one\\ntwo')", abi.FAILED, "ValueError: one\n"),
        ("raise SystemExit(0)", abi.FAILED, "SystemExit: 0\n"),
        ("return None", abi.FAILED, "TypeError: the kernel returned NoneType for y"),
        ("return x, x", abi.FAILED, "TypeError: the kernel returned 2 results, and softmax has 1"),
        ("return x.to('meta')", abi.FAILED, "TypeError: y is on meta"),
        ("y = x.exp(); return y.add_(1)", abi.FAILED, "RuntimeError: one of the variables"),
    ],
)
@isolated
def test_an_exception_declines_or_fails(tmp_path, body, status, first_line):
    run = run_softmax(tmp_path, body)
    assert run.status == status and run.message.startswith(first_line), run
    assert "raise" not in body or status == abi.DECLINED or "mine.py:5 in mine" in run.message


@pytest.mark.parametrize("device", DEVICES)
@isolated
def test_layouts_arrive_as_they_are_in_independent_leaves(tmp_path, device):
    text = """
        seen = []
        @ulpgate.kernel("swiglu")
        def mine(gate, up):
            up.add_(0)
            seen.append((gate.stride(), gate.data_ptr() % 16, gate.is_leaf, gate._version))
            y = torch.nn.functional.silu(gate) * up
            y.register_hook(lambda grad: seen.append(grad.stride()))
            return y
    """
    target = Target(write_target(tmp_path, text), device)
    inputs = {"gate": torch.randn(5, 7)[:, 1::2].T, "up": torch.randn(3, 5)}
    run = target.run("swiglu", inputs, [torch.ones(5).expand(3, 5)], needs=["gate"])
    assert sys.modules["mine"].seen == [((2, 7), 4, True, 0), (0, 1)]
    assert list(run.results) == ["y", "grad_gate"]
    expected = torch.nn.functional.silu(inputs["gate"]) * inputs["up"]
    torch.testing.assert_close(run.results["y"], expected)


@isolated
def test_autocast_is_offered_by_the_decorator_alone_and_is_not_passed(tmp_path):
    text = """
        seen = []
        @ulpgate.kernel("rms_norm", autocast=True)
        def mine(x, weight, **options):
            seen.append((list(options), (weight[None] @ weight[:, None]).dtype))
            return x * weight
        ulpgate.kernel("layer_norm")(lambda x, weight, bias, **options: x)
        ulpgate.kernel("softmax", autocast=True)(lambda x: x)
    """
    target = Target(write_target(tmp_path, text))
    assert target.options("rms_norm") == ["eps", "offset", "autocast"]
    assert (target.options("layer_norm"), target.options("softmax")) == (["eps"], [])
    inputs, upstream = sample("rms_norm", torch.bfloat16)
    inputs["weight"] = inputs["weight"].float()
    for autocast in (True, False):
        run = target.run("rms_norm", inputs, upstream, autocast=autocast)
        assert run.results["grad_weight"].dtype == torch.float32
    names = ["eps", "offset"]
    assert sys.modules["mine"].seen == [(names, torch.bfloat16), (names, torch.float32)]


@isolated
def test_a_gradient_that_is_not_given_is_missing_and_not_zero(tmp_path):
    text = """
        class Half(torch.autograd.Function):
            forward = staticmethod(lambda ctx, gate, up: gate * up)
            backward = staticmethod(lambda ctx, grad: (None, grad))
        ulpgate.kernel("swiglu", clobbers="gate")(lambda gate, up: Half.apply(gate, up))
        ulpgate.kernel("softmax")(lambda x: x.detach())
    """
    target = Target(write_target(tmp_path, text))
    results = target.run("swiglu", *sample("swiglu", torch.float32)).results
    assert results["grad_gate"] is None and results["grad_up"] is not None
    assert target.run("softmax", *sample("softmax", torch.float32)).results["grad_x"] is None


@isolated
def test_a_declared_clobber_may_use_torch_in_place(tmp_path):
    text = """
        @ulpgate.kernel("swiglu", clobbers="up")
        def mine(gate, up): return up.mul_(torch.nn.functional.silu(gate))
    """
    target = Target(write_target(tmp_path, text))
    run = assert_right(target, "swiglu", *sample("swiglu", torch.float32))
    assert torch.equal(run.after["up"], run.results["y"])


@pytest.mark.parametrize("device", DEVICES)
@isolated
def test_unwritten_results_hold_the_poison(tmp_path, device):
    text = """
        from torch import empty
        ways = iter(3 * [
            torch.empty_like,
            lambda x: x.new_empty(x.shape),
            lambda x: empty(3, 16, dtype=x.dtype, device=x.device, requires_grad=True),
            lambda x: torch.empty_strided((3, 16), (1, 3), dtype=x.dtype, device=x.device),
        ])
        ulpgate.kernel("softmax")(lambda x: next(ways)(x))
    """
    target = Target(write_target(tmp_path, text), device)
    for dtype in DTYPES.values():
        for _ in range(4):
            y = target.run("softmax", sample("softmax", dtype)[0]).results["y"]
            assert set(y.contiguous().view(torch.uint16).flatten().tolist()) == {abi.POISON}


@isolated
def test_new_tensors_follow_the_default_device_and_codes_are_poisoned_too():
    Target("torch")
    with torch.device("meta"):
        assert torch.nn.Linear(2, 2).weight.is_meta
    assert torch.empty(3, dtype=torch.float8_e4m3fn).float().isnan().all()
    assert torch.empty(3, dtype=torch.uint8).tolist() == [abi.POISON_BYTE] * 3


@isolated
def test_an_accelerators_copies_work_at_any_address_with_the_cpu_standing_in():
    target, cached = Target("torch"), [1 << 30]
    vars(torch.cpu).update(
        memory_reserved=lambda _: sum(cached),
        memory_allocated=lambda _: 0,
        empty_cache=cached.clear,
    )
    stand_in = devices.Accelerator(torch.device("cpu"), dlpack.HOST, "stand-in")
    target.device = stand_in.table
    assert_right(target, "rope", *sample("rope", torch.bfloat16))
    assert not cached
    block = stand_in.table.allocate(3)
    assert block % 256 == 0
    cached.append(1 << 30)
    stand_in.table.deallocate(block)
    assert not cached
    assert stand_in.table.allocate(1 << 60) is None

    stand_in.is_lost = lambda: True
    message = ctypes.create_string_buffer(abi.MESSAGE_SIZE)
    assert stand_in.report(RuntimeError("bad access"), ctypes.addressof(message)) == abi.DEVICE_LOST
    assert message.value == b"RuntimeError: bad access"


@needs_gpu
@isolated
def test_an_allocation_in_cpp_gets_poison_from_the_cache(tmp_path):
    y = run_softmax(tmp_path, "return torch.ops.aten.empty_like(x)", "cuda").results["y"]
    assert set(y.view(torch.uint16).flatten().tolist()) == {abi.POISON}


@needs_gpu
@isolated
def test_a_sticky_error_loses_the_device(tmp_path):
    run = run_softmax(tmp_path, "return x[torch.tensor([99], device='cuda')]", "cuda")
    assert run.status == abi.DEVICE_LOST, run

"""What only a GPU shows: streams, its allocator, TF32, a lost device and CUDA extensions."""

import shutil

import pytest
from support.command import need_gpu
from support.solutions import RIGHT, SOFTMAX, autotuned, in_triton, problem, solution, verify, write

ON_A_STREAM = """
    y, side = torch.empty_like(x), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        y.copy_(x.softmax(-1))
    {}
    return y
"""
LEAVES_A_ROW = "y = torch.empty_like(x)\ny[1:] = x[1:].softmax(-1)\nreturn y"
CUDA = '''
from torch.utils.cpp_extension import load_inline
source = """
__global__ void twice(const float *x, float *y, long n) {
    long at = blockIdx.x * 256L + threadIdx.x;
    if (at < n) y[at] = 2 * x[at];
}
void launch(long x, long y, long n) { twice<<<(n + 255) / 256, 256>>>((float *)x, (float *)y, n); }
"""
header = """#include <pybind11/pybind11.h>
void launch(long x, long y, long n);
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("launch", &launch); }"""
built = load_inline("twice", header, source, no_implicit_headers=True)
'''


@pytest.fixture(autouse=True)
def gpu():
    need_gpu()


def test_streams_freed_memory_and_a_lost_device(ulpgate):
    files = {
        "right.py": RIGHT,
        "waits.py": solution(ON_A_STREAM.format("torch.cuda.current_stream().wait_stream(side)")),
        "does_not_wait.py": solution(ON_A_STREAM.format("")),
        "leaves_a_row.py": solution(LEAVES_A_ROW),
        "loses_the_device.py": solution("return x[torch.tensor([99] * 8).cuda()]"),
        "in_triton.py": in_triton(),
        "tunes.py": autotuned(1024, 2048),
        "may_tune_wrongly.py": autotuned(1024, 512),
    }
    write(ulpgate.folder, files | {"problem.py": SOFTMAX})
    run = verify(ulpgate, "problem.py", *files, device="cuda")
    failed = {
        "does_not_wait": ["unfinished"],
        "leaves_a_row": ["value"],
        "may_tune_wrongly": ["value"],
        "loses_the_device": ["crash"],
    }
    assert {name: kinds for name, kinds in run.kinds.items() if kinds} == failed, run
    assert all(result["passed"] for name, result in run.results.items() if name not in failed), run
    assert run.results["in_triton"]["kernels"] == ["rows"]


def test_tf32_passes_only_where_the_reference_uses_it(ulpgate):
    layer = {"forward": "return self.layer(x)", "init": "self.layer = nn.Conv2d(width, 64, 3)"}
    files = {"convolution.py": problem(inputs="torch.randn(batch_size, dim, 20, 20)", **layer)}
    files["same.py"] = solution(**layer)
    layer["init"] = "self.layer = nn.Linear(width, 256)"
    files["product.py"] = problem(sizes=(256, 256), **layer)
    files["tf32.py"] = solution(top="torch.backends.cuda.matmul.allow_tf32 = True", **layer)
    write(ulpgate.folder, files)
    run = verify(ulpgate, "convolution.py", "same.py", device="cuda")
    assert run.status == 0, run
    run = verify(ulpgate, "product.py", "tf32.py", device="cuda")
    assert run.status == 1 and run.results["tf32"]["tier_on_example"] == "lossy", run


@pytest.mark.skipif(not shutil.which("nvcc"), reason="no CUDA toolkit")
def test_cuda_extension_is_built_and_named(ulpgate):
    forward = (
        "y = torch.empty_like(x)\nbuilt.launch(x.data_ptr(), y.data_ptr(), x.numel())\nreturn y"
    )
    write(
        ulpgate.folder,
        {"problem.py": problem("return 2 * x"), "mine.py": solution(forward, top=CUDA)},
    )
    run = verify(ulpgate, "problem.py", "mine.py", device="cuda")
    assert run.status == 0 and run.results["mine"]["kernels"] == ["launch"], run

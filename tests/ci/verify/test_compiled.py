"""Solutions in C++, with each of the two bindings that the benchmarks' JSON can name."""

import pytest
from support import releases
from support.solutions import packaged, verify, write

ROWS = {"shape": ["tokens", "hidden"], "dtype": "float32"}
DOUBLING = {
    "name": "doubling",
    "axes": {"tokens": {"type": "var"}, "hidden": {"type": "const", "value": 32}},
    "inputs": {"x": ROWS},
    "outputs": {"y": ROWS},
    "reference": "def run(x):\n    return 2 * x\n",
}
LOOP = """ {
    for (int64_t i = 0; i < x.size(0) * 32 - SKIPPED; i++)
        static_cast<float *>(y.data_ptr())[i] = 2 * static_cast<float *>(x.data_ptr())[i];
}
"""
SOURCES = {
    "tvm-ffi": "#include <tvm/ffi/container/tensor.h>\n#include <tvm/ffi/function.h>\n"
    f"void twice(tvm::ffi::TensorView x, tvm::ffi::TensorView y){LOOP}"
    "TVM_FFI_DLL_EXPORT_TYPED_FUNC(run, twice);\n",
    "torch": "#include <torch/extension.h>\n"
    f"void twice(torch::Tensor x, torch::Tensor y){LOOP}"
    'PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &twice); }\n',
}


@pytest.mark.parametrize("binding", ["tvm-ffi", pytest.param("torch", marks=pytest.mark.soak)])
def test_it_is_built_judged_and_named(ulpgate, binding):
    skipped = {"right": "0", "short": "1", "broken": "no_such_name"}
    for name, count in skipped.items():
        files = {"main.cpp": SOURCES[binding].replace("SKIPPED", count)}
        spec = {"language": "cpp", "binding": binding}
        write(
            ulpgate.folder, {f"s/{name}.json": packaged(files, "main.cpp::run", "doubling", **spec)}
        )
    write(ulpgate.folder, {"doubling.json": DOUBLING})
    tvm_ffi = releases.install("apache-tvm-ffi", "0.1.16")
    run = verify(ulpgate, "doubling.json", "s", PYTHONPATH=tvm_ffi)
    assert run.kinds == {"right": [], "short": ["value"], "broken": ["build"]}, run
    assert run.results["right"]["tier"] == "fused" and run.results["right"]["kernels"], run
    assert "no_such_name" in run.out

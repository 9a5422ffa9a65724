"""Small problems and solutions for `ulpgate verify`, as text."""

import json
import textwrap

HEAD = "import os, sys, time, threading\nimport torch\nfrom torch import nn\n"
HEAD += "import torch.nn.functional as F\n"


def _body(text):
    return textwrap.indent(textwrap.dedent(text).strip("\n"), " " * 8)


def model(name, forward, init="pass", top="", arguments="x"):
    return (
        f"{HEAD}{textwrap.dedent(top)}\nclass {name}(nn.Module):\n"
        f"    def __init__(self, width):\n        super().__init__()\n{_body(init)}\n"
        f"    def forward(self, {arguments}):\n{_body(forward)}\n"
    )


def problem(forward, inputs="torch.randn(batch_size, dim)", sizes=(8, 64), **parts):
    return model("Model", forward, **parts) + (
        f"batch_size, dim = {sizes[0]}, {sizes[1]}\n"
        f"def get_inputs():\n    return [{inputs}]\n"
        "def get_init_inputs():\n    return [dim]\n"
    )


def solution(forward, **parts):
    return model("ModelNew", forward, **parts)


SOFTMAX = problem("return x.softmax(-1)")
RIGHT = solution("e = (x - x.amax(-1, True)).exp()\nreturn e / e.sum(-1, True)")
WRONG = solution("return x.softmax(-1) * 1.001")

TRITON = """
import triton, triton.language as tl

@triton.jit
def rows(x, y, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * n + tl.arange(0, BLOCK)
    inside = tl.arange(0, BLOCK) < n
    v = tl.load(x + at, inside, other={padding})
    e = tl.exp(v - tl.max(v, 0))
    tl.store(y + at, e / tl.sum(e, 0), inside)
"""


def in_triton(padding='-float("inf")'):
    forward = """
        assert x.is_cuda and torch.cuda.is_available()
        y = torch.empty(x.shape, device="cuda")
        with torch.cuda.device(x.device):
            rows[(len(x),)](x.cuda(), y, x.shape[1], triton.next_power_of_2(x.shape[1]))
        torch.cuda.synchronize()
        return y
    """
    return solution(forward, top=TRITON.format(padding=padding))


TUNED = """
import triton, triton.language as tl

@triton.autotune([triton.Config({{"BLOCK": size}}) for size in {sizes}], key=["n"])
@triton.jit
def kernel(x, y, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.{write}(y + at, tl.load(x + at, at < n), at < n)
"""


def autotuned(*sizes, write="store", **parts):
    """Its grid is right for blocks of 1024 or more, and on the example for 512."""
    forward = """
        y = torch.zeros_like(x)
        kernel[(triton.cdiv(x.numel(), 1024),)](x.softmax(-1), y, x.numel())
        return y
    """
    return solution(forward, top=TUNED.format(sizes=sizes, write=write), **parts)


NORM = """import torch
def run(x, weight, eps):
    wide = x.float()
    return (wide * (wide.pow(2).mean(-1, keepdim=True) + eps).rsqrt() * weight.float()).to(x.dtype)
"""


def definition(**changes):
    rows = {"shape": ["tokens", "hidden"], "dtype": "bfloat16"}
    weight, eps = {"shape": ["hidden"], "dtype": "bfloat16"}, {"shape": None, "dtype": "float32"}
    return {
        "name": "norm_h32",
        "axes": {"tokens": {"type": "var"}, "hidden": {"type": "const", "value": 32}},
        "inputs": {"x": rows, "weight": weight, "eps": eps},
        "outputs": {"y": rows},
        "reference": NORM,
    } | changes


def workload(tokens, **inputs):
    given = {"x": {"type": "random"}, "eps": {"type": "scalar", "value": 1e-5}}
    return {"axes": {"tokens": tokens}, "inputs": given | inputs}


def packaged(files, entry="main.py::run", solves="norm_h32", **spec):
    sources = [{"path": path, "content": text} for path, text in files.items()]
    return {"definition": solves, "spec": {"entry_point": entry, **spec}, "sources": sources}


def write(folder, files):
    """A dict is JSON, and a list is lines of it."""
    for name, content in files.items():
        if not isinstance(content, str | bytes):
            content = "\n".join(map(json.dumps, content if type(content) is list else [content]))
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def verify(ulpgate, *words, device="cpu", **environment):
    """The run has `results` and `kinds` of finding, by solution."""
    flags = "--device", device, "--json", ulpgate.report_path
    run = ulpgate(
        "verify", *words, *flags, TORCH_EXTENSIONS_DIR=ulpgate.folder / "built", **environment
    )
    run.results = {result["name"]: result for result in run.report["results"]}
    run.kinds = {n: [f["kind"] for f in run.findings if f["name"] == n] for n in run.results}
    return run

"""`verify` on kernels that others have labelled right or wrong, beside KernelBench's own check.

Each folder is your own copy of sarkar-dipankar/gpuemu-corpus or of RishiShah99/lethe. A kernel is
given a problem in KernelBench's format for each of its dtypes, and is rejected if it fails any.
"""

import argparse
import collections
import json
import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "python"), str(ROOT / "tests")]

import audit  # noqa: E402
import direct  # noqa: E402
import torch  # noqa: E402
from support.command import BUILD  # noqa: E402

import ulpgate  # noqa: E402

# The corpus's references are programs in NumPy, so these say the same in PyTorch.
FORMULAS = {
    "attention": "F.scaled_dot_product_attention(q[None], k[None], v[None])[0]",
    "elu": "F.elu(input)",
    "gelu": "F.gelu(input, approximate='tanh')",
    "l2norm": "input * (input.float().square().sum(-1, True) + 1e-12).rsqrt().to(input.dtype)",
    "layernorm": "F.layer_norm(input, input.shape[-1:])",
    "leaky_relu": "F.leaky_relu(input)",
    "matmul": "a @ b",
    "relu": "input.relu()",
    "rmsnorm": "F.rms_norm(input, input.shape[-1:], eps=1e-5)",
    "sigmoid": "input.sigmoid()",
    "silu": "F.silu(input)",
    "softmax": "input.softmax(-1)",
    "tanh": "input.tanh()",
}
SIZES = {"B": 2, "S": 4, "H": 256, "M": 8, "N": 64, "K": 64, "D": 16}  # round, as a benchmark's are


class Kernel(NamedTuple):
    name: str
    is_right: bool
    problems: dict[str, str]  # by dtype
    solution: str


def model(name, arguments, formula):
    return (
        f"\nimport torch\nimport torch.nn.functional as F\nclass {name}(torch.nn.Module):\n"
        f"    def forward(self, {', '.join(arguments)}):\n        return {formula}\n"
    )


def problem(formula, shapes, sizes, dtype, top=""):
    drawn = [f"torch.randn({', '.join(shape)}).to(torch.{dtype})" for shape in shapes.values()]
    return (
        top
        + model("Model", shapes, formula)
        + "".join(f"{name} = {size}\n" for name, size in sizes.items())
        + f"def get_inputs():\n    return [{', '.join(drawn)}]\n"
        + "def get_init_inputs():\n    return []\n"
    )


def gpuemu(folder):
    for path in sorted(folder.glob("*/meta.json")):
        meta = json.loads(path.read_text())
        formula = FORMULAS[meta["reference"].partition("/")[0].removesuffix("_triton")]
        shapes = {each["name"]: each["dims"] for each in meta["op_schema"]["inputs"]}
        sizes = {dim["name"]: SIZES[dim["name"]] for dim in meta["op_schema"]["dims"]}
        arrays = ", ".join(f"{name!r}: {name}.cpu().numpy()" for name in shapes)
        call = f"torch.from_numpy(run({{{arrays}}})).to({next(iter(shapes))}.device)"
        yield Kernel(
            meta["name"],
            not meta["name"].endswith("_buggy"),
            {dtype: problem(formula, shapes, sizes, dtype) for dtype in meta["dtypes"]},
            (folder / meta["kernel"]).read_text() + model("ModelNew", shapes, call),
        )


def lethe(folder):
    """At the shape of its own checks. Its reference is the one right kernel."""
    reference, sizes = (folder / "_reference.py").read_text(), {"B": 4, "S": 64, "H": 32}
    problems = {
        dtype: problem("reference_op(u)", {"u": list(sizes)}, sizes, dtype, reference)
        for dtype in ("float32", "float16", "bfloat16")
    }
    yield Kernel("reference", True, problems, model("ModelNew", "u", "reference_op(u)"))
    for path in sorted(folder.glob("[a-z]*.py")):
        text = re.sub(r"from \._reference .*", "", path.read_text())  # the problem has it
        yield Kernel(path.stem, False, problems, text + model("ModelNew", "u", "cheating_op(u)"))


READERS = {"gpuemu_corpus/data": gpuemu, "tests/cheating_kernels": lethe}


def gradients(entry, device):
    """`verify` asks for none, and `assert_matches` judges them."""
    problem = audit.load_problem(entry, device)
    solution = audit.load_solution(entry, device, problem)
    inputs = tuple(x.requires_grad_() for x in direct.moved(problem["get_inputs"](), device))
    try:
        with torch.enable_grad():
            ulpgate.assert_matches(solution["ModelNew"](), problem["Model"](), inputs)
    except ulpgate.Finding:
        return {"gradients": "rejected"}
    return {"gradients": "passed"}


def judge(kernel, device):
    """Whether each check passes it, and our words. Where they differ from its label, it is looked
    at in another way."""
    passes, words = dict.fromkeys(("ulpgate", "first", "today"), True), []
    for dtype, text in kernel.problems.items():
        entry = audit.Entry(kernel.name, text, kernel.solution)
        theirs = direct.apart(audit.own_check, entry, device, seconds=audit.SECONDS)
        report = ulpgate.verify(text, kernel.solution, device=device)
        for check in passes:
            passes[check] &= (theirs | {"ulpgate": not report["findings"]}).get(check, False)
        words.append(f"{dtype} {report['tier'] or report['reason']}")
        for finding in report["findings"][:1]:
            words[-1] += f" ({finding['kind']}, on {finding['on']})"
            if kernel.is_right:
                words.append(f"called directly: {audit.confirm(entry, finding, device)}")
    if passes["ulpgate"] and not kernel.is_right:
        entry = entry._replace(problem=kernel.problems["float32"])
        found = direct.apart(gradients, entry, device, seconds=audit.SECONDS)
        words.append(f"assert_matches: {found}")
    return passes, "; ".join(words)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--match", default="", help="a pattern that the kernels' names have")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    os.environ.setdefault("ULPGATE_COMMAND", str(BUILD / "ulpgate"))
    if options.device == "cpu":
        os.environ["TRITON_INTERPRET"] = "1"
    for folder in options.folders:
        if not (inner := next((name for name in READERS if (folder / name).is_dir()), None)):
            parser.error(f"{folder} has neither {' nor '.join(READERS)}")
        totals = {True: collections.Counter(), False: collections.Counter()}
        for kernel in READERS[inner](folder / inner):
            if re.search(options.match, kernel.name):
                passes, words = judge(kernel, options.device)
                totals[kernel.is_right].update({k: not v for k, v in passes.items()}, kernels=1)
                mark = "" if passes["ulpgate"] == kernel.is_right else "DIFFERS"
                print(f"{kernel.name:<30} {mark:<8} {words}", flush=True)
        for is_right, total in totals.items():
            print(
                f"{folder.name}: of {total['kernels']} labelled {'right' if is_right else 'wrong'},"
                f" ulpgate rejects {total['ulpgate']:d}; KernelBench {total['first']:d} at 1e-2, "
                f"and {total['today']:d} today"
            )


if __name__ == "__main__":
    main()

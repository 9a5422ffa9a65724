"""The Python mutants of the catalogue's ops, given only a reference and examples.

MUTANTS names those to declare: a file of python/, or such as forward_moe for one of a catalogue.
"""

import functools
import inspect
import os
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import torch

import ulpgate

PYTHON = Path(__file__).parents[1] / "python"
sys.path += [str(PYTHON / "catalogue"), str(PYTHON.parents[1])]

from support.references import REFERENCES  # noqa: E402

# An option's value in the first example, and in the second.
OPTIONS = {
    "approximate": ("tanh", "none"),
    "causal": (False, True),
    "eps": (1e-6, 1e-6),
    "ignore_index": (-100, -100),
    "kernel_size": (3, 3),
    "num_groups": (2, 2),
    "offset": (0.0, 1.0),
    "reduction": ("mean", "none"),
    "scaling": (1.0, 2.0),
    "softcap": (None, 30.0),
    "temperature": (1.0, 2.0),
    "top_k": (2, 2),
    "window": (0, 3),
}


def randn(**shapes):
    return {name: torch.randn(shape) for name, shape in shapes.items()}


def tables(width):
    angles = torch.randn(2, 5, width // 2).repeat(1, 1, 2)
    return randn(q=(2, 3, 5, 8), k=(2, 3, 5, 8)) | {"cos": angles.cos(), "sin": angles.sin()}


def tensors_for(op):
    labels = torch.tensor([3, 0, -100, 6, 1, 1])
    mlp = randn(x=(6, 8), gate_weight=(12, 8), up_weight=(12, 8), down_weight=(8, 12))
    a, b = torch.randn(2, 6, 8)
    return {
        "attention": randn(q=(2, 3, 5, 8), k=(2, 3, 5, 8), v=(2, 3, 5, 8)),
        "cross_entropy": {"logits": a, "target": labels},
        "embedding": {"weight": a, "indices": torch.tensor([3, 0, 5, 1])},
        "geglu": {"gate": a, "up": b},
        "geglu_mlp": mlp,
        "group_norm": randn(x=(3, 4, 5), weight=4, bias=4),
        "interleaved_rope": tables(8),
        "jsd": {"student": a.log_softmax(1), "teacher": b.log_softmax(1), "labels": labels},
        "layer_norm": randn(x=(6, 8), weight=8, bias=8),
        "linear_cross_entropy": randn(x=(6, 8), weight=(10, 8)) | {"target": labels},
        "linear_jsd": randn(x=(6, 8), weight=(10, 8), teacher_x=(6, 12), teacher_weight=(10, 12))
        | {"labels": labels},
        "lora_linear": randn(x=(6, 8), weight=(10, 8), lora_a=(2, 8), lora_b=(10, 2)),
        "moe": randn(x=(6, 8), router_logits=(6, 4))
        | randn(gate_weight=(4, 12, 8), up_weight=(4, 12, 8), down_weight=(4, 8, 12)),
        "multi_token_attention": randn(scores=(2, 4, 5, 5), weight=(4, 4, 3, 3), bias=4),
        "partial_rope": tables(4),
        "poly_norm": randn(x=(6, 8), weight=3, bias=1),
        "rms_norm": randn(x=(6, 8), weight=8),
        "rope": tables(8),
        "swiglu": {"gate": a, "up": b},
        "swiglu_mlp": mlp,
        "tvd": {"p": a.softmax(1), "q": b.softmax(1)},
    }.get(op, {"x": a})


def example(declared, number):
    """The first is in fp32 and the second in fp16."""
    call, constant = {}, declared.no_gradients
    constant = constant.split() if isinstance(constant, str) else constant
    for name, tensor in tensors_for(declared.op).items():
        if tensor.is_floating_point():
            trains = name not in ("cos", "sin", *constant) and "teacher" not in name
            tensor = tensor.to(torch.half if number else torch.float, copy=True)
            tensor.requires_grad_(trains)
        call[name] = tensor
    taken = inspect.signature(declared.function).parameters
    return call | {name: OPTIONS[name][number] for name in taken if name not in call}


def declare(name, declared):
    signature = inspect.signature(declared.function)

    def by_position(function):
        def call(**given):
            bound = signature.bind(**given)
            return function(*bound.args, **bound.kwargs)

        return call

    ulpgate.kernel(
        name,
        reference=by_position(REFERENCES[declared.op]),
        example=[lambda: example(declared, 0), lambda: example(declared, 1)],
        clobbers=declared.clobbers,
        supports=declared.supports and by_position(declared.supports),
    )(by_position(declared.function))


@functools.cache
def declarations_in(path):
    """They are kept from ulpgate, which would take them for kernels of the catalogue's ops."""
    found = []

    def kernel(op, clobbers=(), no_gradients=(), supports=None):
        how = {"clobbers": clobbers, "no_gradients": no_gradients, "supports": supports}
        return lambda function: found.append(SimpleNamespace(op=op, function=function, **how))

    with mock.patch("ulpgate.kernel", kernel):
        runpy.run_path(str(path))
    return found


for name in os.environ["MUTANTS"].split():
    kind, _, op = name.partition("_")
    path = PYTHON / f"{name}.py"
    found = declarations_in(path if path.exists() else PYTHON / f"catalogue/{kind}_mistakes.py")
    declare(name, next(each for each in found if path.exists() or each.op == op))

"""A target whose kernels are PyTorch itself, each beside its own formula as the reference.

RIGHT_KERNELS is JSON, with these keys:

    source   "written" for tests/python/user_references.py, "opinfo", or a list of problems' files
    way      "eager", "float32" (wide inside, as a fused kernel is), "decomposed" or "compiled"
    repaired optional: whether PyTorch's operators get contiguous float32 operands
    device   optional: where the examples are
    names    optional: only the ops that this regular expression finds
    part     optional: [i, n] takes every n-th op, from the i-th
"""

import contextlib
import functools
import json
import os
import re
import sys
import warnings
from pathlib import Path

import torch
from torch._decomp import core_aten_decompositions
from torch.utils._pytree import tree_leaves, tree_map_only

import ulpgate
from ulpgate.reference import plain
from ulpgate.reference.recording import Operators

sys.path[:0] = [str(Path(__file__).parents[1] / folder) for folder in ("", "python")]

HOW = json.loads(os.environ["RIGHT_KERNELS"])
DEVICE = HOW.pop("device", "cpu")
FORMULAS = core_aten_decompositions().materialize()
# This one is only for export: the backward pass cannot use what it gives.
FORMULAS.pop(torch.ops.aten._scaled_dot_product_flash_attention_for_cpu.default)
FORMULAS.pop(torch.ops.aten.eye.m, None)  # from 256 rows on, it asks for arange in uint16
FORMULAS.pop(torch.ops.aten.eye.default, None)
FAULTY = (  # in their formulas
    torch.ops.aten.native_layer_norm_backward.default,  # rstd / width may be subnormal in fp16
    torch.ops.aten.renorm.default,  # and so may its factor
    torch.ops.aten.binary_cross_entropy_with_logits.default,  # x - logsigmoid(x), in 16 bits
    torch.ops.aten.soft_margin_loss_backward.default,  # sigmoid(x) - 1
    torch.ops.aten.multi_margin_loss.default,  # its clamp keeps the NaN of -inf + inf
)
DTYPES = ("fp32", "bf16", "fp16")
# On some cases these write out of bounds. docs/results/findings.md has those that should not.
UNSAFE = re.compile(
    "native_batch_norm|batch_norm_with_update|segment_reduce|as_strided|grid_sample|max_unpool"
    "|conv_transpose3d|embedding_bag|max_pool|level1_4[123]$"
)
PRODUCTS = ("mm.", "mv.", "bmm.", "addmm.", "addmv.", "dot.")
DENSE = torch.contiguous_format
WORK = 2e4  # of a problem's example, in elements written


def in_float32(function):
    def kernel(*args, **kwargs):
        floats = [t for t in tree_leaves(args) if torch.is_tensor(t) and t.is_floating_point()]
        dtype = min((t.dtype for t in floats), key=lambda each: each.itemsize)

        def cast(source, to, nest):
            return tree_map_only(torch.Tensor, lambda t: t.to(to) if t.dtype == source else t, nest)

        args, kwargs = cast(dtype, torch.float32, (args, kwargs))
        if not isinstance(function, torch.nn.Module):
            return cast(torch.float32, dtype, function(*args, **kwargs))
        held = dict(function.named_parameters()) | dict(function.named_buffers())
        wide = cast(dtype, torch.float32, held)
        results = torch.func.functional_call(function, wide, args, kwargs)
        for name, tensor in held.items():  # such as a batch norm's statistics
            if not tensor.isclose(wide[name].to(tensor.dtype), 0, 0, equal_nan=True).all():
                tensor.copy_(wide[name])
        return cast(torch.float32, dtype, results)

    return kernel


def compiled(function):
    fast = torch.compile(function, dynamic=True)

    def kernel(*args, **kwargs):
        with ulpgate.compiling():
            return fast(*args, **kwargs)

    return kernel


def under(replace, function):
    """The function with its operators replaced, in its backward pass too."""

    def kernel(*args, **kwargs):
        mode = Operators(replace)
        with mode:
            results = function(*args, **kwargs)
        nodes, seen = [getattr(each, "grad_fn", None) for each in tree_leaves(results)], {None}
        while nodes:
            if (node := nodes.pop()) not in seen and node.next_functions:
                seen.add(node)
                node.register_prehook(lambda *_: mode.__enter__() and None)
                node.register_hook(lambda *_: mode.__exit__(None, None, None))
                nodes += [each for each, _ in node.next_functions]
        return results

    return kernel


def in_parts(operate, op, args, kwargs):
    """By the formulas that torch.compile starts from."""
    formula = None if op.is_view else FORMULAS.get(op)
    if operate and op in FAULTY:
        formula = None
    with Operators(operate) if operate else contextlib.nullcontext():
        results = formula(*args, **kwargs) if formula else NotImplemented
        return op(*args, **kwargs) if results is NotImplemented else results


def without_cancelling(backward, args, kwargs):
    """Fused attention's backward pass takes exp(score - lse), which huge scores spoil."""
    forward = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
    floats = tree_map_only(torch.Tensor, torch.Tensor.double, (args, kwargs))
    (upstream, q, k, v, _, _, *rest), options = floats
    results = backward(upstream, q, k, v, *forward(q, k, v, *rest, **options), *rest, **options)
    return tuple(each.to(args[1].dtype) for each in results)


def without_vast_strides(tensor):
    is_vast = tensor.layout == torch.strided and max(tensor.stride(), default=0) >= 2**31
    return tensor.clone(memory_format=DENSE) if is_vast else tensor


def mended(op, args, kwargs):
    """A finding that this takes away is a fault of PyTorch's, with strides or in 16 bits."""
    if "flash_attention_for_cpu_backward" in op.__name__ and args[5].abs().max() > 2**16:
        return without_cancelling(op, args, kwargs)
    if op is torch.ops.aten.native_batch_norm_backward.default or op.__name__.startswith(PRODUCTS):
        args = tree_map_only(torch.Tensor, lambda t: t.clone(memory_format=DENSE), args)
    elif not op.is_view and not op._schema.is_mutable:
        args = tree_map_only(torch.Tensor, without_vast_strides, args)
    return plain.rounding_once(op, args, kwargs)


def eager(function):
    return lambda *args, **kwargs: function(*args, **kwargs)


def written():
    from user_references import REFERENCES, arguments

    return {f"my_{name}": functools.partial(arguments, name) for name in REFERENCES}


def of_an_operator(op):
    """Its largest small sample is the example."""
    torch.manual_seed(0)
    samples = op.sample_inputs(DEVICE, torch.float32, requires_grad=op.supports_autograd)
    sample = max(
        (s for s in samples if torch.is_tensor(s.input) and 0 < s.input.numel() <= 1000),
        key=lambda s: s.input.numel(),
        default=None,
    )
    if sample is None:
        return None
    names = dict(zip(DTYPES, (torch.float32, torch.bfloat16, torch.float16), strict=True))
    dtypes = op.supported_backward_dtypes if op.supports_autograd else op.supported_dtypes
    typed = [*sample.kwargs.values(), *(a for a in sample.args if not torch.is_tensor(a))]
    if any(
        isinstance(each, torch.Tensor | torch.dtype) for each in typed
    ):  # which stay as they are
        names = {"fp32": torch.float32}
    return {
        "reference": lambda *args: op.op(*args, **sample.kwargs),
        "example": (sample.input, *sample.args),
        "dtypes": [name for name, dtype in names.items() if dtype in dtypes(DEVICE)] or ["fp32"],
    }


def operators():
    from torch.testing._internal.common_methods_invocations import op_db

    return {
        "op_" + re.sub(r"\W+", "_", op.full_name.replace("nn.functional.", "")).lower(): (
            functools.partial(of_an_operator, op)
        )
        for op in op_db
        if torch.float32 in op.supported_dtypes(DEVICE)
    }


def of_a_problem(path):
    from support.problems import Problem

    problem = Problem(path)
    if problem.shrink(WORK) > 100 * WORK:
        return None
    model, args = problem.build(DEVICE)
    floats = (arg for arg in args if torch.is_tensor(arg) and arg.is_floating_point())
    for tensor in floats:
        tensor.requires_grad_()
    holds_more = any(torch.is_tensor(v) for part in model.modules() for v in vars(part).values())
    return {"reference": model, "example": tuple(args), "dtypes": DTYPES[: 1 if holds_more else 3]}


def problems(paths):
    return {
        f"{path.parent.name}_{path.stem.split('_')[0]}": functools.partial(of_a_problem, path)
        for path in map(Path, paths)
    }


def declare(source, way, names="", part=(0, 1), repaired=False):
    warnings.simplefilter("ignore")
    torch.backends.cudnn.allow_tf32 = False  # which is rightly `lossy`
    ops = (
        written()
        if source == "written"
        else operators()
        if source == "opinfo"
        else problems(source)
    )
    if way == "float32":  # its mask is the least number of the dtype that it is given
        ops.pop("my_attention", None)
    ops = {name: how for name, how in ops.items() if not UNSAFE.search(name)}
    make = {"float32": in_float32, "compiled": compiled}.get(way, eager)
    operate = mended if repaired and way != "compiled" else None
    if way == "decomposed":
        operate = functools.partial(in_parts, operate)
    for name in [name for name in ops if re.search(names, name)][part[0] :: part[1]]:
        if how := ops[name]():
            kernel = make(how["reference"])
            ulpgate.kernel(name, **how)(under(operate, kernel) if operate else kernel)


declare(**HOW)

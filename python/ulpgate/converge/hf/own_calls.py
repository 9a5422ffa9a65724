"""Samples the budgets of a model's call of an op that has a reference. C gives the verdicts."""

import ctypes
import math
from collections.abc import Mapping
from typing import Any

import torch

from ulpgate.reference.outline.definition import OwnOp
from ulpgate.target import poison
from ulpgate.target.binding import Signature
from ulpgate.target.judging import Judging
from ulpgate.wire import Tensors


def signature_of(op: OwnOp, places: Mapping[str, list[str]]) -> Signature | None:
    """None unless the kernel takes plain tensors first, and returns all of its results."""
    draft = op.draft
    tensors = [each.name for each in draft.inputs if not each.optional]
    if op.written or any(places.get(n) != [f"[{i}]"] for i, n in enumerate(tensors)):
        return None
    options = [name for name in places if name not in tensors]
    return Signature(tensors=tensors, options=options, outputs=list(draft.plan["outputs"]))


def _folded(tensor: torch.Tensor, rank: int) -> torch.Tensor:
    """(batch, seq, width) is (rows, width) to an op, as in ci/converge/hf/calls.c."""
    shape = (1,) * (rank - tensor.dim()) + tuple(tensor.shape)
    merged = len(shape) - rank + 1
    return tensor.reshape((math.prod(shape[:merged]), *shape[merged:]) if rank else ())


def sample(op: OwnOp, options: Mapping[str, Any], record: Mapping[str, Tensors]) -> torch.Tensor:
    """Gives the op's ug_sampled_results as words. Raises CannotRun."""
    draft, outputs = op.draft, list(op.draft.plan["outputs"])
    wanted, ranks = record.get("gradients", {}), {i.name: len(i.shape) for i in draft.inputs}
    tensors = {
        name: _folded(tensor, ranks[name]).to(op.home, copy=True).requires_grad_(name in wanted)
        for name, tensor in record["inputs"].items()
    }
    dtypes = [tensors[i.name].dtype for i in draft.inputs if not i.dtype and i.name in tensors]
    dtype = min(dtypes, key=lambda each: each.itemsize, default=torch.float32)
    settings = {name: choices[0] for name, choices in draft.options.items()} | dict(options)
    settings["autocast"] = len(set(dtypes)) > 1

    def upstream(name: str, end: torch.Tensor) -> torch.Tensor:
        given = record["upstream"].get(str(outputs.index(name)))
        return torch.zeros_like(end) if given is None else given.reshape(end.shape).to(end).clone()

    results = {outputs[int(index)]: y for index, y in record.get("outputs", {}).items()}
    results |= {f"grad_{name}": gradient for name, gradient in wanted.items()}
    with poison.paused(), torch.enable_grad(), torch.autocast(op.home.type, enabled=False):
        judging = Judging(op, tensors, settings, dtype, upstream)
        for name, result in results.items():
            shape = judging.shape_of(name)
            fits = shape is not None and math.prod(shape) == result.numel()
            results[name] = _folded(result, len(shape or ())) if fits else result
        places = judging.judge(results)
    return torch.tensor((ctypes.c_int64 * (ctypes.sizeof(places) // 8)).from_buffer(places)[:])

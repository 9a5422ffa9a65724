"""Random cases with the oracle's answers, read from the draw_cases program."""

import json
import math
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

BUILD = Path(os.environ.get("ULPGATE_BUILD", Path(__file__).parents[2] / "build"))
SOAK = 20 if os.environ.get("ULPGATE_SOAK") == "1" else 1
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
FLAGS = ("causal", "log_target")
FORWARD_ONLY = ("fp8_quantise", "fp8_scaled_mm", "int8_scaled_mm", "paged_attention")
PASSED_SIZES = ("num_groups", "section_t", "section_h", "section_w")


@dataclass
class Result:
    exact: torch.Tensor
    errors: torch.Tensor  # the worst of `fused`, before the slack and the last rounding
    allowed: torch.Tensor  # (tier, ...)

    def tolerance(self):
        """For another float64 evaluation, which rounds 2^29 times finer than `fused`."""
        return 2.0**-24 * self.errors + 2.0**-48 * self.exact.abs() + 1e-200


@dataclass
class Case:
    text: str  # a case file, for `ulpgate explain`
    dtype: torch.dtype
    options: dict  # optional tensors too, as booleans
    inputs: dict
    upstream: dict  # by output; empty if no gradient is asked for
    outputs: list
    results: dict

    @property
    def settings(self):
        """What a kernel is told beside its tensors. Autocast changes no exact value."""
        sizes = json.loads(self.text)["sizes"]
        told = self.options | {name: sizes[name] for name in PASSED_SIZES if name in sizes}
        return {name: v for name, v in told.items() if name in FLAGS or not isinstance(v, bool)}

    @property
    def is_on_an_edge(self):
        """Whether a discrete choice is tied, so that implementations may differ and be right."""
        op = json.loads(self.text)["op"]
        if op == "moe":
            ordered = self.inputs["router_logits"].sort(descending=True).values
            return bool((ordered.diff()[:, self.options["top_k"] - 1 :][:, :1] == 0).any())
        if op == "sparsemax":
            ordered = self.inputs["x"].sort(descending=True).values
            excess = ordered.cumsum(-1) - ordered * torch.arange(1, ordered.shape[-1] + 1)
            return bool((excess == 1).any())
        return op == "tvd" and bool(self.upstream and (self.inputs["p"] == self.inputs["q"]).any())

    @property
    def differentiated(self):
        return [name for name in self.inputs if f"grad_{name}" in self.results]


def catalogue():
    listing = subprocess.check_output([BUILD / "ulpgate", "list", "--json", "-"])
    return {op["name"]: op for op in json.loads(listing)["ops"]}


def draw(op, count, elements):
    with tempfile.NamedTemporaryFile() as file:
        command = [BUILD / "tests/draw_cases", op, str(count * SOAK), str(elements), file.name]
        lines = subprocess.check_output(command, text=True).splitlines()
        arrays = torch.from_numpy(np.fromfile(file.name))

    def array(offset, shape):
        return arrays[offset : offset + math.prod(shape)].reshape(shape).clone()

    for line in map(json.loads, lines):
        tensors = {
            name: array(t["values"], t["shape"]).to(torch.int64 if t["labels"] else torch.float64)
            for name, t in line["tensors"].items()
        }
        results = {
            name: Result(
                array(r["exact"], r["shape"]),
                array(r["errors"], r["shape"]),
                torch.stack([array(offset, r["shape"]) for offset in r["allowed"]]),
            )
            for name, r in line["results"].items()
        }
        outputs = line["outputs"]
        upstream = {y: tensors.pop(f"grad_{y}") for y in outputs if f"grad_{y}" in tensors}
        text, dtype = json.dumps(line["case"]), DTYPES[line["dtype"]]
        yield Case(text, dtype, line["options"], tensors, upstream, outputs, results)

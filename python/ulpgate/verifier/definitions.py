"""Problems in the formats of FlashInfer-Bench and SOL-ExecBench: a definition and its workloads."""

import contextlib
import functools
import inspect
import math
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from ulpgate.verifier import sources, transfer
from ulpgate.verifier.problem import Dim, Named, NoCase, Problem, Sizes
from ulpgate.verifier.sources import BadInput, member, optional

_UNGIVEN_SIZE = 16  # of a variable axis, where there is no workload
_Draw = Callable[[list[int], torch.dtype], torch.Tensor]


def _uniform(low: float, high: float) -> _Draw:
    return lambda shape, _: torch.empty(shape).uniform_(low, high)


def _causal(shape: list[int], dtype: torch.dtype) -> torch.Tensor:
    return torch.full(shape, torch.finfo(dtype).min).triu(1)


def _binary(shape: list[int], _: torch.dtype) -> torch.Tensor:
    return torch.randint(2, shape)


def _probabilities(shape: list[int], _: torch.dtype) -> torch.Tensor:
    return torch.randn(shape).softmax(-1)


def _weights(shape: list[int], _: torch.dtype) -> torch.Tensor:
    return torch.randn(shape) / math.sqrt(max(shape[-1], 1) if len(shape) > 1 else 1)


# SOL-ExecBench reads what a "random" input means from its name, and its solutions rely on that.
# Each pattern is matched against "name: description".
_MEANINGS: tuple[tuple[str, _Draw], ...] = (
    (r"(x|text|aspect_ratio|drop|attention)_mask:", _binary),
    (r"\w+_mask:.*(binary|\{0, 1\}|0 or 1|1\.0 for valid|0\.0 for masked)", _binary),
    (r"(rope_)?cos(_cached)?:", lambda shape, _: torch.randn(shape).cos()),
    (r"(rope_)?sin(_cached)?:", lambda shape, _: torch.randn(shape).sin()),
    (r"(\w+_)?(r?std|var|variance)\d*:", lambda shape, _: torch.randn(shape).abs() + 0.1),
    (r"A_cumsum:", lambda shape, dtype: _uniform(-0.1, 0)(shape, dtype).cumsum(-1)),
    (r"A_log:", _uniform(-5, -1)),
    (r"A:", _uniform(-1, -0.001)),
    (r"g:", _uniform(-5, 0)),
    (r"(attn|attention|routing)_weights:|\w+:(?=.*softmax)(?=.*output)", _probabilities),
    (r"(weight|\w+_(weights?|projs?|weight_matrix))\d*:", _weights),
)
_CAUSAL = r"(attention|causal)_mask:|\w+:(?=.*attention mask)(?=.*causal)"


def _dtype(spec: Named) -> torch.dtype:
    return transfer.dtype_named(re.sub(r"^float4_e2m1$", "float4_e2m1fn_x2", spec["dtype"]))


def _plain(shape: list[int], dtype: torch.dtype) -> torch.Tensor:
    if dtype == torch.float4_e2m1fn_x2:  # two to a byte
        return torch.randint(256, [*shape[:-1], shape[-1] // 2], dtype=torch.uint8).view(dtype)
    if dtype.is_floating_point:
        return torch.randn(shape).clamp(-2, 2) if dtype.itemsize == 1 else torch.randn(shape)
    if dtype == torch.bool:
        return _binary(shape, dtype)
    limits = torch.iinfo(dtype)
    return torch.randint(max(limits.min, -1024), min(limits.max + 1, 1024), shape)


def _find_workloads(path: Path, name: str) -> Path | None:
    """Beside the definition; or in a trace, whose `workloads` mirrors its `definitions`."""
    places = [path.with_suffix(".jsonl"), path.with_name("workload.jsonl")]
    for folder in (f for f in path.absolute().parents if f.name == "definitions"):
        files = sorted((folder.parent / "workloads").rglob("*.jsonl"))
        places += [file for file in files if file.stem in (path.stem, name)]
    return next((place for place in places if place.is_file()), None)


def _check_given(given: Any, place: str) -> None:
    """How a workload makes an input. A misspelt way must not pass for random numbers."""
    kind = member(given, "type", str, place)
    if kind not in ("random", "scalar", "safetensors", "custom"):
        raise BadInput(
            f'{place} has the type "{kind}", and not random, scalar, safetensors or custom'
        )
    if kind == "scalar" and not isinstance(given.get("value"), int | float):
        raise BadInput(f'{place} needs "value", as a number, true or false')
    if kind == "safetensors":
        for key in ("path", "tensor_key"):
            member(given, key, str, place)


def name_results(returned: Any, names: list[str]) -> Named:
    if isinstance(returned, dict):
        return {name: returned[name] for name in names if name in returned}
    parts = list(returned) if isinstance(returned, list | tuple) else [returned]
    if returned is None and not names:
        return {}
    extra = [f"output[{index}]" for index in range(len(names), len(parts))]
    return dict(zip(names + extra, parts, strict=False))


class Definition(Problem):
    def __init__(self, path: Path, device: torch.device) -> None:
        self._path, self.device, text = path, device, sources.read(path)
        self._json = sources.parse_object(text, path)
        if "spec" in self._json and "reference" not in self._json:
            raise BadInput(f"{path} is a solution: its definition comes first")
        self.name = str(self._json.get("name") or path.stem)
        self._text = sources.for_device(sources.text_in(self._json, "reference", path), device)
        self._axes, self.inputs, self.outputs = (
            member(self._json, key, dict, path) for key in ("axes", "inputs", "outputs")
        )
        self._maker = optional(self._json, "custom_inputs_entrypoint", str, path)
        self._constraints = sources.strings(self._json, "constraints", path)
        self._check_specs()
        file = _find_workloads(path, self.name)
        self._reads_meanings = file is not None and file.name == "workload.jsonl"
        lines = sources.read(file) if file else ""
        if file and not lines.strip():
            raise BadInput(f"{file} is empty. Without it, each variable axis is {_UNGIVEN_SIZE}")
        self.digest = sources.digest(text, lines, str(self._reads_meanings))
        self._workloads = [
            self._read_workload(line, f"{file}:{number}")
            for number, line in enumerate(lines.split("\n"), 1)
            if line.strip()
        ] or [{"axes": dict.fromkeys(self._variables(), _UNGIVEN_SIZE), "inputs": {}}]
        self.examples = len(self._workloads)
        self.base = min(range(self.examples), key=self._plainness)

    def _variables(self) -> list[str]:
        return [name for name, axis in self._axes.items() if axis["type"] == "var"]

    def _check_specs(self) -> None:
        for name, axis in self._axes.items():
            place = f"{self._path}: the axis {name}"
            kind = member(axis, "type", str, place)
            if kind not in ("const", "var", "expr"):
                raise BadInput(f'{place} has the type "{kind}", and not const, var or expr')
            if kind != "var":
                key, sort = ("value", int) if kind == "const" else ("expression", str)
                member(axis, key, sort, place)
        for name, spec in [*self.inputs.items(), *self.outputs.items()]:
            member(spec, "dtype", str, f"{self._path}: {name}")
            if not all(
                type(axis) in (str, int)
                for axis in optional(spec, "shape", list, f"{self._path}: {name}")
            ):
                raise BadInput(f'{self._path}: {name} needs "shape", as a list of axes')
            try:
                _dtype(spec)
            except ValueError as error:
                raise BadInput(f"{self._path}: {name}: {error}") from error

    def _read_workload(self, line: str, place: str) -> Named:
        found = sources.parse_object(line, place)
        workload = found.get("workload", found)
        axes = member(workload, "axes", dict, place)
        for name in self._variables():
            member(axes, name, int, f'{place}: "axes"')
        inputs = optional(workload, "inputs", dict, place)
        for name, given in inputs.items():
            _check_given(given, f"{place}: the input {name}")
        return {"axes": axes, "inputs": inputs}

    def _plainness(self, example: int) -> tuple[bool, int]:
        """Other cases start from the smallest workload that has no axis of 0 or 1."""
        sizes = [self._workloads[example]["axes"][name] for name in self._variables()]
        return min(sizes, default=2) < 2, math.prod(sizes)

    def _evaluate(self, expression: object, axes: Named) -> int:
        try:
            size = int(eval(str(expression), {"__builtins__": {}}, axes))
        except Exception as error:
            raise BadInput(f'{self._path}: "{expression}" is not a size: {error}') from error
        if not 0 <= size <= sources.LARGEST_SIZE:
            raise BadInput(f'{self._path}: "{expression}" is not a size from 0 to 2^40')
        return size

    def _sizes(self, example: int, sizes: Sizes) -> Named:
        axes = {name: axis["value"] for name, axis in self._axes.items() if axis["type"] == "const"}
        axes |= self._workloads[example]["axes"] | dict(sizes)
        for name, axis in self._axes.items():
            if axis["type"] == "expr":
                axes[name] = self._evaluate(axis["expression"], axes)
        return axes

    def _shape(self, spec: Named, axes: Named) -> list[int]:
        sizes = (axes.get(axis, axis) for axis in spec.get("shape") or [])  # a name may be any text
        return [self._evaluate(size, axes) for size in sizes]

    @functools.cached_property
    def _names(self) -> Named:
        names = vars(sources.execute("problem", f"{self._path}:reference", self._text))
        for needed in filter(None, ("run", self._maker)):
            if not callable(names.get(needed)):
                raise BadInput(f"{self._path}: the reference has no function {needed}")
        taken = list(inspect.signature(names["run"]).parameters)
        if taken != list(self.inputs) and set(taken) == set(self.inputs):
            raise BadInput(
                f'{self._path}: "inputs" are passed in their order, and run takes '
                f"{', '.join(taken)}. Were the file's keys sorted?"
            )
        return names

    def load(self, sizes: Sizes) -> Named:
        return self._names

    def dims(self) -> list[Dim]:
        """Not the axes of tensors that were captured."""
        workload = self._workloads[self.base]
        stored = [n for n, given in workload["inputs"].items() if given["type"] == "safetensors"]
        fixed = {axis for name in stored for axis in self.inputs.get(name, {}).get("shape") or []}
        free = (name for name in self._variables() if name not in fixed)
        return [Dim(name, max(workload["axes"][name], 1), False) for name in free]

    def declared(self, example: int, sizes: Sizes) -> dict[str, dict[str, Any]]:
        axes = self._sizes(example, sizes)
        return {
            name: {"dtype": str(_dtype(spec))[len("torch.") :], "shape": self._shape(spec, axes)}
            for name, spec in self.outputs.items()
        }

    def arguments(self, example: int, sizes: Sizes) -> Named:
        axes, given = self._sizes(example, sizes), self._workloads[example]["inputs"]
        found = {name: each["value"] for name, each in given.items() if each["type"] == "scalar"}
        if self._maker:
            found = self._names[self._maker](axes | found, self.device) | found
        for name, spec in self.inputs.items():
            if given.get(name, {}).get("type") == "safetensors":
                found[name] = self._read_stored(given[name])
            elif name not in found:
                with self.device:
                    found[name] = self._draw(name, spec, axes)
        found = {n: v.to(self.device) if torch.is_tensor(v) else v for n, v in found.items()}
        for constraint in self._constraints if sizes else []:
            with contextlib.suppress(NameError, SyntaxError):  # some are prose
                if not eval(constraint, {"torch": torch} | axes | found):
                    raise NoCase(f"{constraint} does not hold")
        return {name: found[name] for name in self.inputs}

    def _draw(self, name: str, spec: Named, axes: Named) -> Any:
        dtype, shape = _dtype(spec), self._shape(spec, axes)
        if spec.get("shape") is None:
            number = float(torch.empty(()).uniform_(0.25, 1)) * (1e-5 if "eps" in name else 1)
            return number if dtype.is_floating_point else True if dtype == torch.bool else 1
        draw: _Draw = _plain
        if name == "probs" and self._json.get("op_type") == "sampling":
            draw = _probabilities
        elif self._reads_meanings and dtype.is_floating_point and dtype.itemsize > 1:
            words = f"{name}: {spec.get('description') or ''}".replace("\n", " ")
            words = name + words[len(name) :].lower()
            is_square = len(shape) > 1 and shape[-1] == shape[-2]
            meanings = [(_CAUSAL, _causal)] * is_square + list(_MEANINGS)
            draw = next((each for pattern, each in meanings if re.match(pattern, words)), draw)
        return draw(shape, dtype).to(dtype)

    def _read_stored(self, given: Named) -> torch.Tensor:
        """The path is from the root of a trace, and may begin with folders above that."""
        parts = Path(given["path"]).parts
        roots = [Path(root) for root in [os.environ.get("FLASHINFER_TRACE_DIR")] if root]
        roots += self._path.absolute().parents
        places = (root.joinpath(*parts[skip:]) for skip in range(len(parts)) for root in roots)
        if not (file := next(filter(os.path.isfile, places), None)):
            raise BadInput(
                f"{self._path}: a workload needs {given['path']}, which is in no folder above it: "
                "set FLASHINFER_TRACE_DIR to the trace that has it"
            )
        from safetensors import SafetensorError, safe_open

        try:
            with safe_open(file, "pt") as stored:
                tensor: torch.Tensor = stored.get_tensor(given["tensor_key"])
        except (SafetensorError, OSError, RuntimeError, ValueError) as error:
            is_pointer = file.stat().st_size < 1024 and b"git-lfs" in file.read_bytes()
            cause = "it is only a pointer of Git LFS: run `git lfs pull`" if is_pointer else error
            raise BadInput(f"{file}: {cause}") from error
        return tensor.clone()

    def call(self, model: torch.nn.Module | None, arguments: Named) -> Named:
        return name_results(self._names["run"](*arguments.values()), list(self.outputs))

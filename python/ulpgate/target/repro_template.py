"""Reproduces a finding of ulpgate's. It needs torch and the kernel, and no ulpgate.

Run it with python. It exits with 1 if the fault shows, 0 if it does not, and 3 if it cannot run.
It uses the GPU if there is one; set CUDA_VISIBLE_DEVICES to nothing for the CPU.

In CASE, tensors are flat, in row-major order, and large ones are in tensors.bin. `exact` is the
result in float64, and `allowed` is the most by which rounding can move each element. A tensor
with `repeats` is the given one, that many times over along its first axis. Any `earlier` calls are
made first, and not judged: the fault needs them.
"""

import array
import contextlib
import faulthandler
import functools
import importlib
import importlib.util
import inspect
import math
import os
import subprocess
import sys
import traceback
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

CASE: dict[str, Any] = {}

HERE = Path(__file__).resolve().parent
DEVICE = "cuda" if torch.cuda.is_available() else "xpu" if torch.xpu.is_available() else "cpu"
NAMES = {"fp32": "float32", "bf16": "bfloat16", "fp16": "float16", "fp64": "float64"}
NAMES |= {"fp8_e4m3": "float8_e4m3fn", "fp8_e8m0": "float8_e8m0fnu"}
NAMES |= {"fp4_e2m1x2": "float4_e2m1fn_x2"}
BITS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
POISON = {1: -1, 2: -0x1B, 4: -0x1A001B, 8: -0x1A001A001A001B}  # 0xFFE5, a NaN in every dtype
GUARD = 1 << 16  # elements on each side of an input
BLOCK = 1 << 22  # elements of a repeated tensor that are checked at a time
COMPILE_SECONDS = 120
HUGE_SECONDS = 600  # to build and check repeated tensors


class Unsupported(Exception):
    """The kernel declines the case."""


class CannotRun(Exception):
    """Nothing can be said about the fault here."""


# ---- Running the kernel ----


def faults(function: Callable[..., Any], declared: dict[str, Any]) -> Iterator[str]:
    buffers: dict[str, Guarded] = {}
    for earlier in CASE.get("earlier", ()):
        print("An earlier call:", *(f"{t['name']} {tuple(t['shape'])}" for t in earlier["inputs"]))
        with contextlib.suppress(Exception):
            list(faults_of(earlier | {"results": []}, function, declared, buffers))
    yield from faults_of(CASE, function, declared, buffers)


def faults_of(
    case: dict[str, Any], function: Any, declared: dict[str, Any], buffers: dict[str, "Guarded"]
) -> Iterator[str]:
    """A tensor with the form of an earlier one is that one, with new values."""
    for entry in case["inputs"] + case["upstream"]:
        new, old = Guarded(entry, declared), buffers.get(entry["name"])
        buffers[new.name] = old.refilled(new) if old and old.form == new.form else new
    inputs, upstream = ([buffers[t["name"]] for t in case[key]] for key in ("inputs", "upstream"))
    with autocast(case["options"], [each.tensor for each in inputs], declared):
        outputs = (call_by_plan if "plan" in CASE else call)(case, function, declared, inputs)
    for result in case["results"]:
        if result["role"] == "output":
            yield from compare(result, outputs.get(result["name"]))

    leaves = {f"grad_{each.name}": each.leaf for each in inputs if each.leaf.requires_grad}
    if leaves and upstream:
        live = [(outputs.get(g.name.removeprefix("grad_")), g.tensor) for g in upstream]
        live = [(y, g) for y, g in live if isinstance(y, torch.Tensor) and y.requires_grad]
        gradients: dict[str, Any] = dict.fromkeys(leaves)
        if live:
            ends: list[Any] = [y for y, _ in live]
            arriving = [g.to(y.dtype) for y, (_, g) in zip(ends, live, strict=True)]
            found = torch.autograd.grad(ends, [*leaves.values()], arriving, allow_unused=True)
            gradients = dict(zip(leaves, found, strict=True))
        for result in case["results"]:
            if result["name"] in gradients:
                yield from compare(result, gradients[result["name"]])
    for each in inputs + upstream:
        yield from each.damage()


def call(
    case: Any, function: Any, declared: dict[str, Any], inputs: list["Guarded"]
) -> dict[str, Any]:
    tensors = [each.argument() for each in inputs if not each.entry["optional"]]
    optional = {each.name: each.argument() for each in inputs if each.entry["optional"]}
    options = offered(function, len(tensors), case["options"], optional)
    ask(declared, *tensors, **options)
    returned = function(*tensors, **options)
    outputs = list(returned) if isinstance(returned, tuple | list) else [returned]
    names = CASE["signature"]["outputs"]
    if len(outputs) != len(names) or not all(isinstance(y, torch.Tensor) for y in outputs):
        kinds = ", ".join(type(y).__name__ for y in outputs)
        raise TypeError(f"the kernel returned {kinds}, not a tensor for each of {names}")
    return dict(zip(names, outputs, strict=True))


def call_by_plan(
    case: Any, function: Any, declared: dict[str, Any], inputs: list["Guarded"]
) -> Any:
    """For an op with a reference: arguments.py puts the tensors where its example has them."""
    tensors, launching = {each.name: each.argument() for each in inputs}, declared["launching"]
    for each in (each for each in inputs if "vast" in each.entry):
        each.leaf = launching.moved_apart(each.tensor, *each.entry["vast"])
        tensors[each.name] = each.argument()
    if case.get("order") in ("graph_replay", "side_stream") and DEVICE != "cuda":
        raise CannotRun("the fault needs a CUDA GPU")
    given = case["options"] | tensors, torch.device(DEVICE), functools.partial(ask, declared)
    results = launching.launch(
        case.get("order"), lambda: declared["form"](*given), tensors.values()
    )
    for each in (each for each in inputs if "vast" in each.entry):
        launching.copy_bits(each.tensor, each.leaf)
    paths = CASE["plan"]["outputs"] | CASE["plan"]["written"]
    return {name: results.get(path) for name, path in paths.items()}


def ask(declared: dict[str, Any], /, *args: Any, **kwargs: Any) -> None:
    if declared.get("supports") and not declared["supports"](*args, **kwargs):
        raise Unsupported("`supports` declined it")


def autocast(options: dict[str, Any], tensors: list[torch.Tensor], declared: dict[str, Any]) -> Any:
    narrow = [tensor.dtype for tensor in tensors if tensor.itemsize == 2]
    if not options.get("autocast") or not narrow:
        return contextlib.nullcontext()
    if not declared.get("autocast"):
        raise CannotRun("this kernel is not declared with autocast=True")
    return torch.autocast(DEVICE, narrow[0])


def offered(
    function: Callable[..., Any], tensors: int, given: dict[str, Any], optional: dict[str, Any]
) -> dict[str, Any]:
    """The options that the function names, with None for an absent tensor."""
    parameters = list(inspect.signature(function).parameters.values())
    leading = [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD][:tensors]
    names = {p.name for p in parameters[len(leading) :]}
    takes_all = any(p.kind == p.VAR_KEYWORD for p in parameters)
    if not takes_all and not names.issuperset(optional):
        raise CannotRun(f"this kernel does not take {', '.join(optional.keys() - names)}")
    options = dict.fromkeys(CASE["signature"]["options"]) | given | optional
    options.pop("autocast", None)
    return {name: value for name, value in options.items() if takes_all or name in names}


class Guarded:
    """An input, laid out with its strides in a buffer whose other elements must not change."""

    def __init__(self, entry: dict[str, Any], declared: dict[str, Any]) -> None:
        self.entry, self.name = entry, entry["name"]
        self.clobbered = entry["clobbered"] or self.name in names_in(declared, "clobbers")
        dtype, shape, strides = dtype_of(entry["dtype"]), entry["shape"], entry["strides"]
        start = GUARD + entry["offset"]
        size = start + sum((n - 1) * s for n, s in zip(shape, strides, strict=True)) + 1 + GUARD
        self.places = torch.arange(size).as_strided(shape, strides, start).flatten()
        self.before = torch.full((size,), POISON[dtype.itemsize], dtype=BITS[dtype.itemsize])
        self.before[self.places] = (
            numbers(entry["values"]).to(unpacked(dtype)).view(self.before.dtype)
        )

        # The margins are there once, and what lies between them once for each repeat.
        self.inside = self.before[start:-GUARD].to(DEVICE)
        repeats = entry.get("repeats", 1)
        size += (repeats - 1) * len(self.inside)
        self.buffer = self.before.new_full((size,), POISON[dtype.itemsize], device=DEVICE)
        self.copies = self.buffer[start:-GUARD].view(repeats, -1).copy_(self.inside)
        if repeats > 1:
            shape, strides = [shape[0] * repeats, *shape[1:]], [math.prod(shape[1:]), *strides[1:]]
        self.tensor = self.buffer.view(dtype).as_strided(shape, strides, start).data
        if entry["needs_gradient"] and self.name not in names_in(declared, "no_gradients"):
            self.tensor.requires_grad_()
        self.leaf = self.tensor  # unless it is moved apart
        self.form = dtype, shape, strides, start, self.tensor.requires_grad

    def refilled(self, other: "Guarded") -> "Guarded":
        self.entry, self.before, self.inside = other.entry, other.before, other.inside
        self.buffer.copy_(other.buffer)
        torch.autograd.graph.increment_version(self.tensor)
        return self

    def argument(self) -> Any:
        in_place = self.clobbered and self.leaf.requires_grad
        return Writable.apply(self.leaf) if in_place else self.leaf

    def damage(self) -> Iterator[str]:
        start, step = int(self.places[0]), max(1, BLOCK // len(self.inside))
        changes = sum((block != self.inside).sum(0) for block in torch.split(self.copies, step))
        margins = torch.cat([self.buffer[:start], self.buffer[-GUARD:]]).cpu() != self.before[0]
        changed = torch.cat([margins[:start], torch.as_tensor(changes).cpu(), margins[start:]])
        if not self.clobbered and (count := int(changed[self.places].sum())):
            yield f"{self.name} was overwritten in {count} of {self.tensor.numel()} elements"
        changed[self.places] = 0
        if changed.any():
            first = int(changed.nonzero()[0]) - start
            first += self.copies.numel() - len(self.inside) if first >= len(self.inside) else 0
            yield (
                f"{int(changed.sum())} elements outside {self.name} were written, "
                f"the first at {first} from its start"
            )


class Writable(torch.autograd.Function):
    """A leaf's memory as an activation, which autograd lets a kernel change in place."""

    @staticmethod
    def forward(ctx: Any, leaf: torch.Tensor) -> torch.Tensor:
        ctx.set_materialize_grads(False)
        return leaf.detach()

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor | None) -> torch.Tensor | None:
        return gradient


# ---- Judging a result ----


def compare(result: dict[str, Any], tensor: torch.Tensor | None) -> Iterator[str]:
    name = result["name"]
    if tensor is None:
        if result["role"] == "output" or "plan" not in CASE or numbers(result["exact"]).any():
            yield f"{name} is missing"
        return
    is_number = not isinstance(tensor, torch.Tensor)
    tensor = torch.tensor(tensor, dtype=dtype_of(result["dtypes"][0])) if is_number else tensor
    repeats = result.get("repeats", 1)
    shape = [size * repeats for size in result["shape"][:1]] + result["shape"][1:]
    if list(tensor.shape) != shape:
        yield f"{name} has the shape {tuple(tensor.shape)}, not {tuple(shape)}"
        return
    if tensor.dtype not in [dtype_of(dtype) for dtype in result["dtypes"]]:
        yield f"{name} has the dtype {tensor.dtype}, not {' or '.join(result['dtypes'])}"
        return

    exact, allowed = numbers(result["exact"]), numbers(result["allowed"])
    excused = numbers(result.get("excused", [0])) == 1  # an intermediate overflows the dtype
    tensor = tensor.detach().to_dense().view(unpacked(tensor.dtype))
    whole = tensor.reshape(shape or [1])
    rows = len(whole) // repeats * max(1, BLOCK // len(exact))
    count, worst, passed = 0, [], None
    for number, block in enumerate(torch.split(whole, rows)):
        bits = block.reshape(-1, len(exact)).view(BITS[block.itemsize])
        if passed is not None and torch.equal(bits, passed):
            continue
        got = bits.cpu().view(tensor.dtype).double()
        wrong = (~is_right(got, exact, allowed, excused, tensor.dtype)).flatten().nonzero()[:, 0]
        if not len(wrong):
            passed = bits
        count += len(wrong)
        scores = ((got - exact).abs() / allowed).flatten()[wrong].nan_to_num(torch.inf)
        for at in scores.argsort(descending=True, stable=True)[:5]:
            worst.append((-float(scores[at]), number * rows * whole[0].numel() + int(wrong[at])))
    if not count:
        period = whole[: len(whole) // repeats]
        yield from compare_whole(result, period, exact, allowed) if "mean_allowed" in result else ()
        return

    lines = [f"{name} is wrong in {count} of {tensor.numel()} elements"]
    for _, place in sorted(worst)[:5]:
        index = [place // math.prod(shape[axis + 1 :]) % size for axis, size in enumerate(shape)]
        element, given = whole[tuple(index) or 0], place % len(exact)
        width = element.itemsize
        unwritten = width > 1 and element.view(BITS[width]) == POISON[width]
        value = "nothing (never written)" if unwritten else f"{float(element):.9g}"
        lines.append(
            f"  {name}{index or ''}  got {value}  exact {exact[given]:.9g}"
            f"  allowed +-{allowed[given] if allowed[given] > 2**-190 else 0:.2g}"
        )
    yield "\n".join(lines)


def compare_whole(
    result: dict[str, Any], tensor: torch.Tensor, exact: torch.Tensor, allowed: torch.Tensor
) -> Iterator[str]:
    """Precision that is lost everywhere, or a wrong scale, may show in no one element."""
    errors = ((tensor.cpu().double().flatten() - exact) / allowed).nan_to_num(0, 0, 0)
    along = (exact / allowed).nan_to_num(0, 0, 0)
    scale = float(errors @ along / (along @ along))
    if abs(scale) > float(result["scale_allowed"]):
        yield f"{result['name']} is wrong as a whole: it is {1 + scale:.6g} times its exact value"
    elif (times := float(errors.abs().mean()) / float(result["mean_allowed"])) > 1:
        yield f"{result['name']} is wrong as a whole: its mean error is {times:.2g} times too large"


def is_right(
    got: torch.Tensor,
    exact: torch.Tensor,
    allowed: torch.Tensor,
    excused: torch.Tensor,
    dtype: torch.dtype,
) -> torch.Tensor:
    largest = torch.finfo(dtype if dtype.is_floating_point else torch.float64).max
    right = exact.isnan() & (got.isnan() | ~(allowed < 0))  # negative where it must be passed on
    right |= (allowed.isinf() & ~got.isnan()) | (got == exact)
    right |= got.isfinite() & ((got - exact).abs() <= allowed)
    right |= (got.abs() >= largest) & (got.sign() * exact + allowed > largest)
    return right | (~got.isfinite() & excused)


def dtype_of(name: str) -> Any:
    return getattr(torch, NAMES.get(name, name.replace("fp8", "float8")))


def unpacked(dtype: torch.dtype) -> torch.dtype:
    """The value of two 4-bit codes is their byte."""
    return torch.uint8 if dtype == torch.float4_e2m1fn_x2 else dtype


def numbers(values: Any) -> torch.Tensor:
    if isinstance(values, list):
        return torch.tensor([float(value) for value in values], dtype=torch.float64)
    stored = array.array("d")
    try:
        with open(HERE / values["file"], "rb") as file:
            file.seek(values["offset"])
            stored.fromfile(file, values["count"])
    except (OSError, EOFError, ValueError) as error:
        raise CannotRun(f"{values['file']} is missing or cut short: {error}") from error
    return torch.frombuffer(stored, dtype=torch.float64).clone()


# ---- Setting up ----


def load_kernel() -> tuple[Callable[..., Any], dict[str, Any]]:
    """Runs the kernel's file with a stand-in for the ulpgate module."""
    found = []

    def kernel(op: str | None = None, **declared: Any) -> Callable[[Any], Any]:
        def declare(function: Any) -> Any:
            names = [getattr(f, "__name__", "") for f in (function, declared.get("reference"))]
            modules = [m for m in (declared.get("reference"), function) if hasattr(m, "forward")]
            names += [type(module).__name__ for module in modules]
            name = next(filter(str.isidentifier, names), "op")[:27]
            if CASE.get("declared_as", CASE["op"]) in ([op] if op else [name, f"own_{name}"]):
                found.append((function, declared))
            return function

        return declare

    stand_in = sys.modules["ulpgate"] = types.ModuleType("ulpgate")
    vars(stand_in).update(kernel=kernel, Unsupported=Unsupported, compiling=compiling)
    helpers = sys.modules["ulpgate.adapters"] = types.ModuleType("ulpgate.adapters")
    stand_in.__path__, helpers.__path__ = [], [str(HERE)]
    vars(stand_in).update(Finding=AssertionError, CannotRun=CannotRun)  # for tests
    vars(stand_in).update(check=None, assert_matches=None)
    vars(stand_in).update(patch=lambda *ops: ops[0] if ops and callable(ops[0]) else lambda f: f)
    if CASE["triton"] and DEVICE == "cpu" and importlib.util.find_spec("triton"):
        os.environ["TRITON_INTERPRET"] = "1"
        importlib.import_module("triton_repairs").repair(CannotRun)

    target = CASE["target"]
    path = HERE / target["file"]
    if "plan" in CASE:
        arguments = run_file(HERE / "arguments.py", {"module": "ulpgate_arguments", "search": ""})
        arguments.seed(0)
    module = run_file(path, target)
    if "kernel" in target:  # the file may have several for the op
        chosen = functools.reduce(getattr, target["kernel"].split("."), module)
        chosen = inspect.unwrap(chosen, stop=lambda f: any(f is each for each, _ in found))
        found = [each for each in found if each[0] is chosen]
    if not found:
        raise CannotRun(f"{path} declares no kernel for {CASE['op']}")
    function, declared = found[-1]
    if declared.get("dtypes") in ((), []):
        raise CannotRun(declared["note"])
    if "plan" in CASE:
        given, reference = declared.get("example"), declared["reference"]
        examples = [] if given is None else arguments.examples_of(given, reference)
        declared["form"] = arguments.Form(function, reference, examples, CASE["plan"])
        declared["launching"] = run_file(
            HERE / "launching.py", {"module": "ulpgate_launching", "search": ""}
        )
    version = f" {module.__version__}" if hasattr(module, "__version__") else ""
    print(f"Running {CASE['op']} of {path.name}{version} on {DEVICE}, torch {torch.__version__}")
    return function, declared


def run_file(path: Path, target: dict[str, Any]) -> Any:
    sys.path[:0] = target.get("folders", [])
    if target["search"]:
        sys.path.insert(0 if target["search"] == "first" else len(sys.path), str(path.parent))
    if package := target["module"].rpartition(".")[0]:
        importlib.import_module(package)
        if target["module"] in sys.modules:
            return sys.modules[target["module"]]
    module = sys.modules[target["module"]] = types.ModuleType(target["module"])
    module.__file__, module.__package__ = str(path), package
    if path.stem == "__init__":
        module.__path__, module.__package__ = [str(path.parent)], target["module"]
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module


def names_in(declared: dict[str, Any], argument: str) -> list[str]:
    names = declared.get(argument, ())
    return names.replace(",", " ").split() if isinstance(names, str) else list(names)


def poison_new_tensors() -> None:
    """So that an element which the kernel does not write cannot be right by luck."""

    def poisoning(allocate: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
        def poisoned(*arguments: Any, **keywords: Any) -> torch.Tensor:
            new = allocate(*arguments, **keywords)
            if torch.compiler.is_compiling() or type(new) is not torch.Tensor:
                return new
            if not (new.is_complex() or new.is_quantized) and new.layout == torch.strided:
                poison = 1 if new.dtype == torch.bool else POISON[new.itemsize]
                new.data.view(BITS[new.itemsize]).fill_(poison)
            return new

        return poisoned

    for name in ("empty", "empty_like", "empty_strided"):
        setattr(torch, name, poisoning(getattr(torch, name)))
        if script := sys.modules.get("torch.jit._builtins"):  # or TorchScript would reject it
            script._register_builtin(getattr(torch, name), f"aten::{name}")
    for name in ("new_empty", "new_empty_strided"):
        setattr(torch.Tensor, name, poisoning(getattr(torch.Tensor, name)))


def set_alarm(extra_seconds: float) -> None:
    """Prints where the kernel hangs and exits with 1, even if it hangs outside Python."""
    if any(entry.get("repeats", 1) > 1 for entry in CASE["inputs"]):
        extra_seconds += HUGE_SECONDS
    faulthandler.dump_traceback_later(CASE["timeout"] + extra_seconds, exit=True)


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    faulthandler.cancel_dump_traceback_later()
    try:
        yield
    finally:
        set_alarm(COMPILE_SECONDS)


def main() -> int:
    if CASE["kind"] == "crash" and "--in-process" not in sys.argv:
        status = subprocess.run([sys.executable, __file__, "--in-process"], check=False).returncode
        if status not in (0, 1, 3):
            print(f"FAILS: the kernel ended its process, with status {status}")
        return status if status in (0, 3) else 1

    print(f"The finding: {CASE['summary']}", flush=True)
    faulthandler.enable()
    torch.set_num_threads(1)
    one = torch.ones(1, device=DEVICE, requires_grad=True)
    torch.autograd.grad(one * 2, one, one.detach())  # slow the first time, and no hang
    poison_new_tensors()
    try:
        function, declared = load_kernel()
    except Exception as error:
        print(f"CANNOT RUN: {type(error).__name__}: {error}")
        return 3

    sys.stdout.flush()
    set_alarm(COMPILE_SECONDS if CASE["triton"] and DEVICE != "cpu" else 0)
    count = 0
    try:
        for fault in faults(function, declared):
            print(fault, flush=True)
            count += 1
    except Unsupported as error:
        print(f"The kernel declines the case: {error}")
    except CannotRun as error:
        print(f"CANNOT RUN: {error}")
        return 1 if count else 3
    except (Exception, SystemExit):
        print("The kernel raised an exception:", traceback.format_exc(), sep="\n", end="")
        count += 1
    finally:
        faulthandler.cancel_dump_traceback_later()
    print("FAILS: the fault shows" if count else "PASSES: the fault does not show")
    return 1 if count else 0


if __name__ == "__main__":
    sys.exit(main())

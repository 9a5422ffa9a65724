"""Repairs Triton's interpreter, so that kernels compute on a CPU what they would on a GPU.

Set TRITON_INTERPRET=1 before Triton is imported, and call repair() before any kernel's module is.
This file is copied beside reproducers, so it imports nothing of ulpgate's.
"""

import ast
import dataclasses
import functools
import importlib
import inspect
import math
import time
import traceback
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
import triton.language as tl
from triton.runtime import autotuner, interpreter

Array = np.ndarray[Any, Any]
Handle = interpreter.TensorHandle  # an array and its Triton dtype; bf16 is held as uint16 bits
Builder = interpreter.InterpreterBuilder

# Of one launch. A longer one, which a GPU would finish at once, would be taken for a hang.
MOST_PROGRAMS, MOST_SECONDS = 2048, 6.0


class StrayStore(IndexError):
    """A store that runs over the edge of a tensor."""


def repair(limitation: type[Exception]) -> None:
    """From now on, a launch raises `limitation` where the interpreter cannot follow a kernel."""
    _patch_language_once()
    _repair_arguments()
    _repair_syntax()
    _repair_arithmetic()
    _repair_casts()
    _repair_sums()
    _supply_libdevice()
    _repair_launches(limitation)
    _stand_in_for_the_gpu()


# ---- bf16 ----


def widen(bits: Array) -> Array:
    return (bits.astype(np.uint32) << 16).view(np.float32)


def narrow(values: Array) -> Array:
    """The bits of the nearest bf16, ties to even."""
    single = np.asarray(values, dtype=np.float32)
    bits = single.view(np.uint32)
    rounded = (bits + (((bits >> 16) & 1) + 0x7FFF)) >> 16
    return np.where(np.isnan(single), 0x7FFF, rounded).astype(np.uint16)


def _is_bf16(handle: Any) -> bool:
    return bool(handle.data.dtype == np.uint16 and handle.dtype.scalar.is_bf16())


def _values(handle: Any) -> Array:
    return widen(handle.data) if _is_bf16(handle) else np.asarray(handle.data)


def _rounded(values: Array, dtype: Any) -> Any:
    if dtype.is_bf16():
        return Handle(narrow(values), dtype)
    return Handle(values.astype(interpreter._get_np_dtype(dtype)), dtype)


# ---- The repairs ----


def _patch_language_once() -> None:
    """Triton swaps the language for its interpreted form at every launch and at every call of a
    function such as tl.sum, which takes most of the time. Here nothing is ever compiled."""
    interpreter._patch_lang(SimpleNamespace(__globals__={"tl": tl, "core": tl.core}))
    interpreter._patch_lang = lambda _: SimpleNamespace(restore=lambda: None)
    tl.tensor.__index__ = lambda self: int(self.handle.data.item())

    # The overflow checks are computed even though their assertions are off.
    builder = interpreter.interpreter_builder
    builder.options = dataclasses.replace(builder.options, sanitize_overflow=False)
    look_up, known = interpreter._get_np_dtype, {}

    def numpy_dtype(dtype: Any) -> Any:
        if type(dtype) is not tl.dtype:
            return look_up(dtype)
        if dtype.name not in known:
            known[dtype.name] = look_up(dtype)
        return known[dtype.name]

    interpreter._get_np_dtype = numpy_dtype


def _repair_arguments() -> None:
    """A float argument is a float32 scalar, which takes part in type promotion."""
    convert = interpreter._implicit_cvt

    def converted(argument: Any) -> Any:
        if isinstance(argument, bool):
            return tl.tensor(Handle(np.array([argument]), tl.int1), tl.int1)
        if isinstance(argument, float):
            return tl.tensor(Handle(np.array([argument], np.float32), tl.float32), tl.float32)
        return convert(argument)

    interpreter._implicit_cvt = converted


def _logical(conjunction: bool, *operands: Callable[[], Any]) -> Any:
    """`and` or `or`: element by element on tensors, and cut short only by a constant."""
    result = value = None
    for operand in operands:
        value = operand()
        if not isinstance(value, tl.tensor):
            if bool(value) != conjunction:
                return value
        elif result is None:
            result = value
        else:
            result = result.logical_and(value) if conjunction else result.logical_or(value)
    return value if result is None else result


def _negation(value: Any) -> Any:
    return value == 0 if isinstance(value, tl.tensor) else not value


def _repair_syntax() -> None:
    """Python's own `and`, `or` and `not` treat a block as true, and its loops count in ints."""

    def call(name: str, *arguments: ast.expr, at: ast.AST) -> ast.AST:
        return ast.copy_location(ast.Call(ast.Name(name, ast.Load()), list(arguments), []), at)

    def visit_boolean(self: ast.NodeTransformer, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        nothing = ast.arguments([], [], None, [], [], None, [])
        operands = [ast.Lambda(nothing, value) for value in node.values]
        return call("_logical_", ast.Constant(isinstance(node.op, ast.And)), *operands, at=node)

    def visit_unary(self: ast.NodeTransformer, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return call("_negation_", node.operand, at=node) if isinstance(node.op, ast.Not) else node

    def visit_for(self: ast.NodeTransformer, node: ast.For) -> ast.AST:
        function = node.iter.func if isinstance(node.iter, ast.Call) else None
        name = getattr(function, "id", None) or getattr(function, "attr", None)
        if name == "range" and isinstance(node.target, ast.Name):
            # The interpreter turns whatever is assigned into a tensor.
            again = ast.Assign([node.target], ast.Name(node.target.id, ast.Load()))
            node.body.insert(0, ast.copy_location(again, node.target))
        return self.generic_visit(node)

    transformer = interpreter.ASTTransformer
    assign = transformer.visit_Assign

    def visit_assign(self: ast.NodeTransformer, node: ast.Assign) -> Any:
        node.value = self.visit(node.value)  # Triton 3.6 does not look inside
        return assign(self, node)

    transformer.visit_BoolOp, transformer.visit_UnaryOp = visit_boolean, visit_unary
    transformer.visit_For, transformer.visit_Assign = visit_for, visit_assign
    # Kernels see the globals of the interpreter's module.
    interpreter._logical_, interpreter._negation_ = _logical, _negation


def _repair_arithmetic() -> None:
    """Unrepaired, bf16 operations are integer operations on the bits."""
    binary, unary, dot = Builder.binary_op, Builder.unary_op, Builder.create_dot
    atomic, clamp = Builder.create_atomic_rmw, Builder.create_clampf

    def binary_op(self: Any, left: Any, right: Any, op: Callable[..., Array]) -> Any:
        if _is_bf16(left):
            values = op(_values(left), _values(right))
            return (
                Handle(values, tl.int1) if values.dtype == bool else _rounded(values, tl.bfloat16)
            )
        result = binary(self, left, right, op)
        if result.data.dtype == bool:
            result.dtype = tl.int1  # a comparison would keep its operands' dtype
        return result

    def unary_op(self: Any, operand: Any, op: Callable[..., Array]) -> Any:
        if _is_bf16(operand):
            return _rounded(op(_values(operand)), tl.bfloat16)
        return unary(self, operand, op)

    def create_fma(self: Any, x: Any, y: Any, z: Any) -> Any:
        return _rounded(_values(x).astype(np.float64) * _values(y) + _values(z), z.dtype.scalar)

    def create_clampf(self: Any, x: Any, low: Any, high: Any, nans: Any) -> Any:
        if nans == tl.PropagateNan.NONE:
            return self.create_minnumf(self.create_maxnumf(x, low), high)
        wide = [Handle(_values(h), tl.float32) if _is_bf16(h) else h for h in (x, low, high)]
        return _rounded(clamp(self, *wide, nans).data, x.dtype.scalar)

    def create_dot(self: Any, *arguments: Any) -> Any:
        wide = [Handle(_values(h), tl.float32) if _is_bf16(h) else h for h in arguments[:3]]
        return _rounded(dot(self, *wide, *arguments[3:]).data, arguments[2].dtype.scalar)

    def create_atomic_rmw(self: Any, op: Any, at: Any, value: Any, mask: Any, *rest: Any) -> Any:
        if not _is_bf16(value):
            return atomic(self, op, at, value, mask, *rest)
        addresses = at.data[mask.data]
        if op.name != "FADD" or np.unique(addresses).size != addresses.size:
            raise NotImplementedError("bf16 atomics, but for adding at distinct addresses")
        memory = interpreter._interpreter
        old = memory.load(at.data, mask.data, np.zeros_like(value.data), np.dtype(np.uint16))
        memory.store(at.data, narrow(widen(old) + _values(value)), mask.data)
        return Handle(old, tl.bfloat16)

    Builder.binary_op, Builder.unary_op = binary_op, unary_op
    Builder.create_fma, Builder.create_clampf = create_fma, create_clampf
    Builder.create_dot, Builder.create_atomic_rmw = create_dot, create_atomic_rmw
    # On a GPU, tl.maximum and tl.minimum pass over a NaN unless told otherwise.
    Builder.create_maxnumf = lambda self, left, right: self.binary_op(left, right, np.fmax)
    Builder.create_minnumf = lambda self, left, right: self.binary_op(left, right, np.fmin)


def _repair_casts() -> None:
    """Unrepaired, a cast to bf16 truncates, and one from an integer reads it as bits. One to or
    from fp8 loses NaN, and rounds wrongly."""
    cast, convert = Builder.cast_impl, Builder.create_fp_to_fp
    fp8 = {"fp8e4nv": torch.float8_e4m3fn, "fp8e5": torch.float8_e5m2}

    def create_fp_to_fp(self: Any, source: Any, to: Any, rounding: Any) -> Any:
        ours, theirs = fp8.get(source.dtype.scalar.name), fp8.get(to.scalar.name)
        if not (ours or theirs) or getattr(rounding, "name", "") == "RTZ":
            return convert(self, source, to, rounding)
        values = torch.tensor(_values(source))
        values = (values.view(ours) if ours else values).float()
        if not theirs:
            return _rounded(values.numpy(), to.scalar)
        codes = values.clamp(-torch.finfo(theirs).max, torch.finfo(theirs).max).to(theirs)
        return Handle(codes.view(torch.uint8).numpy(), to.scalar)

    def cast_impl(self: Any, source: Any, to: Any) -> Any:
        if _is_bf16(source) or to.scalar.is_bf16():
            return _rounded(_values(source), to.scalar)
        return cast(self, source, to)

    Builder.cast_impl, Builder.create_fp_to_fp = cast_impl, create_fp_to_fp
    Builder.get_bf16 = lambda self, value: _rounded(np.array([value]), tl.bfloat16)


def _repair_sums() -> None:
    """A GPU sums a block as a tree, and rounds each partial sum to the block's dtype."""

    def tree_sum(self: Any, block: Any) -> Any:
        if not block.dtype.is_floating():
            return flat_sum(self, block)
        data, axis = block.handle.data, self.axis
        shape = np.zeros_like(data, bool).any(axis, keepdims=self.keep_dims).shape
        terms = data.reshape(-1) if axis is None else np.moveaxis(data, axis, 0)
        while len(terms) > 1:  # a block's sizes are powers of two
            low, high = terms[: len(terms) // 2], terms[len(terms) // 2 :]
            terms = narrow(widen(low) + widen(high)) if block.dtype.is_bf16() else low + high
        return self.to_tensor(terms.reshape(shape)[()], block.dtype)

    flat_sum, interpreter.ReduceOps.sum = interpreter.ReduceOps.sum, tree_sum


_LIBDEVICE: dict[str, Callable[..., Any]] = {
    **{
        name: getattr(np, name)
        for names in (
            "abs ceil floor trunc rint sqrt cbrt exp exp2 expm1 log log2 log10 log1p",
            "sin cos tan sinh cosh tanh copysign fmod hypot isnan isinf signbit",
        )
        for name in names.split()
    },
    **{f"fast_{name}f": getattr(np, name) for name in ("exp", "log", "log2", "sin", "cos", "tanh")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "tan2", "tanh")},
    **dict.fromkeys(("rsqrt", "rsqrt_rn"), lambda x: 1 / np.sqrt(x)),
    **dict.fromkeys(("div_rn", "fast_dividef"), np.divide),
    **dict.fromkeys(("pow", "fast_powf"), np.power),
    **dict.fromkeys(("fma", "fma_rn"), lambda x, y, z: x * y + z),
    "sqrt_rn": np.sqrt,
    "rcp_rn": np.reciprocal,
    "erf": np.vectorize(math.erf, otypes=[np.float64]),
    "erfc": np.vectorize(math.erfc, otypes=[np.float64]),
}


def _call_libdevice(name: str, *arguments: Any) -> Any:
    if name not in _LIBDEVICE:
        raise NotImplementedError(f"libdevice.{name}")
    tensors = [interpreter.interpreter_semantic.to_tensor(argument) for argument in arguments]
    dtype = tensors[0].dtype
    if dtype not in (tl.float32, tl.float64):
        raise NotImplementedError(f"libdevice.{name} of {dtype}")
    values = _LIBDEVICE[name](*(_values(tensor.handle).astype(np.float64) for tensor in tensors))
    dtype = tl.int1 if values.dtype == bool else dtype
    is_block = any(tensor.type.is_block() for tensor in tensors)
    kind = tl.block_type(dtype, list(values.shape)) if is_block else dtype
    return tl.tensor(_rounded(values, dtype), kind)


def _supply_libdevice() -> None:
    """Its functions are empty declarations, which return None."""
    for package in ("triton.language.extra", "triton.language.extra.cuda"):
        try:
            module = importlib.import_module(f"{package}.libdevice")
        except ModuleNotFoundError:
            continue  # a Triton built for another vendor
        for name, _ in inspect.getmembers(module, inspect.isfunction):
            if not name.startswith("_"):
                setattr(module, name, functools.partial(_call_libdevice, name))


def _repair_launches(limitation: type[Exception]) -> None:
    """Tells a kernel's errors from the interpreter's, and stops stores that spoil the heap."""
    executor = interpreter.GridExecutor
    launch, store = executor.__call__, Builder.create_masked_store
    extents: list[tuple[str, int, int]] = []  # this launch's tensors: name, first byte, end

    def checked_grid(grid: Any, named: dict[str, Any]) -> tuple[int, ...]:
        sizes = tuple(grid(named) if callable(grid) else grid)
        if math.prod(sizes) > MOST_PROGRAMS:
            raise limitation(f"Triton's interpreter is too slow for over {MOST_PROGRAMS} programs")
        return sizes

    started = 0.0
    enter = Builder.set_grid_idx

    def checked_entry(self: Any, x: int, y: int, z: int) -> None:
        """Runs between programs, so one that never ends is still a hang."""
        nonlocal started
        done = (x * self.grid_dim[1] + y) * self.grid_dim[2] + z
        started = started if done else time.process_time()
        spent = time.process_time() - started
        if spent > 1 and spent / done * math.prod(self.grid_dim) > MOST_SECONDS:
            raise TimeoutError(f"its programs would take over {MOST_SECONDS:g} s")
        enter(self, x, y, z)

    def checked_launch(self: Any, *arguments: Any, **keywords: Any) -> None:
        self.grid = functools.partial(checked_grid, self.grid)
        extents.clear()
        for name, value in [*zip(self.arg_names, arguments, strict=False), *keywords.items()]:
            # Memory that torch did not allocate is the caller's, who has put guards around it.
            if isinstance(value, torch.Tensor) and (memory := value.untyped_storage()).resizable():
                extents.append((name, memory.data_ptr(), memory.data_ptr() + memory.nbytes()))
        try:
            with np.errstate(all="ignore"):
                launch(self, *arguments, **keywords)
        except interpreter.InterpreterError as wrapper:
            error: BaseException = wrapper
            while isinstance(error, interpreter.InterpreterError) and error.__cause__:
                error = error.__cause__
            if _fails_on_a_gpu_too(error):
                raise error from None
            reason = f"{type(error).__name__}: {error}"
            raise limitation(
                f"Triton's interpreter cannot run {self.fn.__name__} ({reason})"
            ) from error

    def checked_store(self: Any, pointers: Any, value: Any, mask: Any, *rest: Any) -> Any:
        addresses = pointers.data[np.asarray(mask.data, bool)]
        if addresses.size:
            low, high = int(addresses.min()), int(addresses.max())
            for name, start, end in extents:
                if (start <= low < end) != (start <= high < end):
                    raise StrayStore(f"a store runs over the edge of the tensor at {name}")
        return store(self, pointers, value, mask, *rest)

    executor.__call__, Builder.create_masked_store = checked_launch, checked_store
    Builder.set_grid_idx = checked_entry
    # The tensors are on the host already.
    executor._init_args_hst = lambda self, arguments, keywords: (arguments, keywords)
    executor._restore_args_dev = lambda self, *_: None


def _fails_on_a_gpu_too(error: BaseException) -> bool:
    """True of the language's own checks, which the compiler shares. In doubt, it is not."""
    last = traceback.extract_tb(error.__traceback__)[-1]
    if isinstance(error, StrayStore | NameError) or last.name == "_new_static_assert":
        return True
    in_language = "/triton/language/" in last.filename or last.name == "validate_block_shape"
    is_check = (last.line or "").startswith(("raise ", "assert "))
    unpatched = "_semantic" in str(error) or "cannot convert None" in str(error)
    return in_language and is_check and not unpatched


def _stand_in_for_the_gpu() -> None:
    """Autotuning takes its first configuration, and a CPU has four multiprocessors."""

    autotuner.Autotuner.do_bench = staticmethod(lambda *_, **__: [0.0, 0.0, 0.0])
    ask = torch.cuda.get_device_properties

    def get_device_properties(device: Any = None) -> Any:
        if isinstance(device, torch.device) and device.type == "cpu":
            return SimpleNamespace(name="Triton's interpreter", multi_processor_count=4)
        return ask(device)

    torch.cuda.get_device_properties = get_device_properties

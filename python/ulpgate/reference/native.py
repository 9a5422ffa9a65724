"""The C of sampled budgets: oracle/budget/spread*.h and oracle/gpu/spread.h, over tensors."""

import contextlib
import ctypes
import functools
import os
from collections.abc import Callable
from ctypes import c_bool, c_char_p, c_double, c_int, c_int64, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import torch

from ulpgate.checking import CannotRun, find_command

TIERS = ("fused", "eager", "lossy", "wrong")
OPEN, PASSED, FAILED = range(3)
PATIENT, BRISK, HASTY = range(3)
OPERAND, POSITION, RESULT, TIE = range(4)
MEASURES, CODES, PACKED_CODES, NIBBLES, PLACES = range(5)
FP8_GROUP = 32

_LIBRARY = "libulpgate.so"


class _Error(ctypes.Structure):
    _fields_ = (("kind", c_int), ("message", ctypes.c_char * 4096))


class Rounding(ctypes.Structure):
    """A ug_sampled_step."""

    _fields_ = (
        *((name, c_int) for name in ("kind", "stored", "narrow")),
        *((name, c_bool) for name in ("of_inputs", "of_fp8", "is_outer")),
        *((name, c_double) for name in ("terms", "size")),
    )

    def but(self, **fields: object) -> "Rounding":
        changed = Rounding.from_buffer_copy(self)
        for name, value in fields.items():
            setattr(changed, name, value)
        return changed


class Sample(ctypes.Structure):
    _fields_ = (
        ("tier", c_int),
        ("index", c_int),
        ("repeats", c_bool),
        ("pace", c_int),
        ("doubt", c_double),
    )


class _Fp8Product(ctypes.Structure):
    _fields_ = (
        *((name, c_int64) for name in ("batch", "rows", "terms", "columns", "run")),
        *((name, c_void_p) for name in ("left", "right", "of_left", "of_right", "loss")),
        *((name, c_double) for name in ("least_left", "least_right")),
    )


class Standing(ctypes.Structure):
    _fields_ = (
        *((name, c_int) for name in ("state", "tier", "samples")),
        *((name, c_bool) for name in ("evidence", "rounded_often")),
        *((name, c_double) for name in ("element", "bulk", "slope")),
        *((name, c_double) for name in ("scale", "resolution", "blind", "size")),
        *((name, c_int64) for name in ("outside", "undecided")),
    )


_P = c_void_p
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "ug_dtype_in_torch": (c_int, c_char_p),
    "ug_sampled_step_make": (c_bool, _P, c_char_p, c_char_p, c_char_p, c_bool, c_double, _P),
    "ug_sample_breaks_ties": (c_bool, _P),
    "ug_sample_fp8_loss": (c_bool, _P, _P, _P, _P),
    "ug_constant_doubt": (c_double, c_double),
    "ug_sample_constant": (c_double, _P, c_int, c_double),
    "ug_sample_shake": (c_bool, _P, _P, _P, c_int, c_uint64, _P, _P, _P, c_int64, _P),
    "ug_spread_bytes": (ctypes.c_size_t,),
    "ug_spread_start": (c_bool, _P, _P, c_int, c_bool, _P, _P, _P, c_int64, _P),
    "ug_spread_holds": (None, _P, c_int),
    "ug_spread_differs_by": (None, _P, c_double),
    "ug_spread_open": (None, _P, c_int, c_double),
    "ug_spread_observe": (c_bool, _P, _P, _P, _P),
    "ug_spread_observe_real": (c_bool, _P, _P, _P),
    "ug_spread_explain": (c_bool, _P, _P, _P, _P),
    "ug_spread_on_cpu": (_P, c_int),
    "ug_references_provide": (None, _P),
    "ug_worker_loads": (c_char_p, c_int),
    "ug_worker_pause": (None,),
    "ug_worker_only": (c_char_p,),
    "ug_worker_offers": (_P, _P),
    "ug_spread_gpu_open": (_P, c_int, _P),
    "ug_spread_gpu_use_stream": (None, _P, _P),
}


def _load() -> ctypes.CDLL:
    with contextlib.suppress(OSError):  # a worker has it already
        return ctypes.CDLL(_LIBRARY, os.RTLD_NOLOAD)
    folder = Path(find_command()).resolve().parent
    for path in (folder / "lib" / _LIBRARY, folder.parent / "lib" / _LIBRARY):
        if path.is_file():
            try:
                return ctypes.CDLL(str(path))
            except OSError as error:
                raise CannotRun(f"{path} does not load: {error}") from error
    raise CannotRun(
        f"{_LIBRARY} is not in a lib/ beside {folder}: set ULPGATE_COMMAND to the installed program"
    )


@functools.cache
def _c() -> ctypes.CDLL:
    library = _load()
    for name, (result, *parameters) in _SIGNATURES.items():
        if not hasattr(library, name):
            raise CannotRun(
                f"{library._name} is older than this package: build or install it again"
            )
        function = getattr(library, name)
        function.restype, function.argtypes = result, parameters
    return library


def _call(function: Callable[..., Any], *arguments: object) -> Any:
    error = _Error()
    if result := function(*arguments, ctypes.byref(error)):
        return result
    raise CannotRun(error.message.decode(errors="replace"))


def as_bytes(dtype: torch.dtype) -> torch.dtype:
    """A packed dtype is only ever read by its bits."""
    return torch.uint8 if dtype == torch.float4_e2m1fn_x2 else dtype


def name_of(dtype: torch.dtype) -> bytes:
    return str(dtype).removeprefix("torch.").encode()


@functools.cache
def number_of(dtype: torch.dtype) -> int:
    if number := _c().ug_dtype_in_torch(name_of(as_bytes(dtype))):
        return int(number)
    raise CannotRun(f"values in {dtype} cannot be judged: convert them to another dtype")


def dtype_of(number: int) -> torch.dtype | None:
    """Of a float dtype that results may be retyped to."""
    floats = (torch.float32, torch.bfloat16, torch.float16)
    return next((dtype for dtype in floats if number_of(dtype) == number), None)


@functools.cache
def _gpu(ordinal: int) -> int | str:
    try:
        return int(_call(_c().ug_spread_gpu_open, ordinal))
    except CannotRun as error:
        return str(error)


def provide_references(references: ctypes.Structure) -> None:
    """A worker's callbacks, for fuzz/trial/reference.h."""
    _c().ug_references_provide(ctypes.byref(references))


def begin_loading(declaration: int) -> str | None:
    """As ug_worker_loads()."""
    why = _c().ug_worker_loads(declaration)
    return str(why, errors="replace") if why else None


def pause() -> None:
    """As ug_worker_pause()."""
    _c().ug_worker_pause()


def only() -> list[str]:
    """As ug_worker_only()."""
    return str(_c().ug_worker_only() or b"", errors="replace").split()


def offers_left() -> bytes:
    """What leave_offers() was given, in any worker of this run."""
    address = _c().ug_worker_offers(ctypes.byref(ctypes.c_size_t()))
    return ctypes.string_at(address) if address else b""


def leave_offers(text: str) -> None:
    room, offers = ctypes.c_size_t(), text.encode() + b"\0"
    if (address := _c().ug_worker_offers(ctypes.byref(room))) and len(offers) <= room.value:
        ctypes.memmove(address, offers, len(offers))


def why_not_on(device: torch.device) -> str | None:
    """Why tensors on that device must be brought to the CPU, if they must."""
    if device.type != "cuda" or torch.version.hip:
        return None if device.type == "cpu" else f"there are no kernels for {device}"
    if os.environ.get("ULPGATE_ORACLE") == "cpu":
        return "ULPGATE_ORACLE is cpu"
    opened = _gpu(device.index)
    if isinstance(opened, str) and os.environ.get("ULPGATE_ORACLE") == "gpu":
        raise CannotRun(f"ULPGATE_ORACLE is gpu: {opened}")
    return opened if isinstance(opened, str) else None


def _backend(tensor: torch.Tensor) -> int:
    if tensor.is_cpu:
        return int(_c().ug_spread_on_cpu(torch.get_num_threads()))
    backend = _gpu(ordinal := tensor.get_device())
    assert isinstance(backend, int)
    _c().ug_spread_gpu_use_stream(backend, torch._C._cuda_getCurrentRawStream(ordinal))
    return backend


def _address(tensor: torch.Tensor | None) -> int | None:
    return None if tensor is None else tensor.data_ptr()


@functools.lru_cache(4096)
def rounding(
    kind: str, stored: torch.dtype, narrow: torch.dtype, of_inputs: bool, terms: float
) -> Rounding:
    step = Rounding()
    names = kind.encode(), name_of(stored), name_of(narrow)
    _call(_c().ug_sampled_step_make, ctypes.byref(step), *names, of_inputs, terms)
    return step


@functools.lru_cache(1024)
def doubt_of(constant: float) -> float:
    return float(_c().ug_constant_doubt(constant))


class Noise:
    """The noise of one sample."""

    def __init__(self, sample: Sample) -> None:
        self._sample = ctypes.byref(sample)
        self._error, self._shake = _Error(), _c().ug_sample_shake
        self._on_cpu = _c().ug_spread_on_cpu(torch.get_num_threads())
        self.breaks_ties = bool(_c().ug_sample_breaks_ties(self._sample))
        self.tier = int(sample.tier)

    def constant(self, dtype: torch.dtype, value: float) -> float:
        return float(_c().ug_sample_constant(self._sample, number_of(dtype), value))

    def fp8_loss(self, factors: list[torch.Tensor], least: list[float]) -> torch.Tensor:
        """Takes the four tensors of a ug_fp8_product, with or without a batch."""
        left, right, *_ = tensors = [tensor.contiguous() for tensor in factors]
        loss = left.new_zeros((*left.shape[:-1], right.shape[-1]))
        sizes = left.shape[:-2].numel(), *left.shape[-2:], right.shape[-1]
        product = _Fp8Product(*sizes, 0, *map(_address, [*tensors, loss]), *least)
        if loss.numel():
            _call(_c().ug_sample_fp8_loss, _backend(loss), self._sample, ctypes.byref(product))
        return loss

    def shake(
        self,
        step: Rounding,
        what: int,
        place: int,
        to: torch.Tensor,
        source: torch.Tensor,
        beside: torch.Tensor | None = None,
    ) -> None:
        """All are float64 or complex128, with one layout that has no gaps."""
        addresses = to.data_ptr(), source.data_ptr(), _address(beside)
        backend = self._on_cpu if to.is_cpu else _backend(to)
        described = backend, self._sample, ctypes.addressof(step), what, place
        if not self._shake(*described, *addresses, to.nbytes // 8, ctypes.addressof(self._error)):
            raise CannotRun(self._error.message.decode(errors="replace"))


class Spread:
    """One result on its way through the tiers. Tensors are contiguous float64, of one shape."""

    def __init__(
        self,
        got: torch.Tensor,
        exact: torch.Tensor,
        dtype: torch.dtype,
        needs_nan: bool,
        sort: int = PLACES,
    ) -> None:
        self.got, self.exact, self._furthest = got, exact, torch.zeros_like(exact)
        self._spread = (c_double * (_c().ug_spread_bytes() // 8))()
        self.standing = Standing.from_buffer(self._spread)
        addresses = map(_address, (got, exact, self._furthest))
        start = self._spread, _backend(exact), number_of(dtype), needs_nan
        _call(_c().ug_spread_start, *start, *addresses, exact.numel())
        _c().ug_spread_holds(self._spread, sort)

    def differs_by(self, change: float) -> None:
        _c().ug_spread_differs_by(self._spread, change)

    @property
    def has_passed(self) -> bool:
        return bool(self.standing.state == PASSED)

    def copy_standing(self) -> Standing:
        return Standing.from_buffer_copy(self.standing)

    def open(self, tier: int, beside: float) -> None:
        if self.standing.samples:
            self._furthest.zero_()
        _c().ug_spread_open(self._spread, tier, beside)

    def observe(self, sample: Sample, values: torch.Tensor | None) -> None:
        _call(_c().ug_spread_observe, self._spread, ctypes.byref(sample), _address(values))

    def observe_real(self, values: torch.Tensor) -> None:
        _call(_c().ug_spread_observe_real, self._spread, values.data_ptr())

    def unsteady(self) -> torch.Tensor:
        """The elements that some sample took to an infinity or NaN, or from one."""
        return self._furthest.signbit()

    def explain(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Each element's budget, and its error over that."""
        budgets, scores = torch.empty_like(self.exact), torch.empty_like(self.exact)
        _call(_c().ug_spread_explain, self._spread, budgets.data_ptr(), scores.data_ptr())
        return budgets, scores

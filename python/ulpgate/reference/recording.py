"""Writes a tape while a reference runs at its real dtypes, so that it takes its real path.

flex_attention is recorded in its plain form, and so are torch.cond and torch.while_loop on flat
tuples.
"""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from ulpgate.checking import CannotRun
from ulpgate.reference import codes, nests, operators, steps, tensor_cores
from ulpgate.reference.operators import Operator
from ulpgate.reference.pointers import Seals
from ulpgate.reference.replay import Replay
from ulpgate.reference.tape import (
    SEQUENCES,
    Operand,
    Step,
    Storage,
    Tape,
    View,
    flat_results,
    is_code,
    is_float,
    reads_bits,
)

aten = torch.ops.aten
_WITH_PLAIN_FORMS = ("cond", "while_loop", "flex_attention")


@contextlib.contextmanager
def _libraries(cudnn: bool, onednn: bool) -> Iterator[None]:
    old = torch._C._get_cudnn_enabled(), torch._C._get_mkldnn_enabled()
    torch._C._set_cudnn_enabled(cudnn)
    torch._C._set_mkldnn_enabled(onednn)
    try:
        yield
    finally:
        torch._C._set_cudnn_enabled(old[0])
        torch._C._set_mkldnn_enabled(old[1])


def uncompiled() -> contextlib.AbstractContextManager[Any]:
    """What Dynamo meets under a mode of ours, it may refuse to compile ever after."""
    is_loaded = "torch._dynamo" in sys.modules
    return torch.compiler.set_stance("force_eager") if is_loaded else contextlib.nullcontext()


def _generator_states(named: Mapping[str, Any], devices: set[torch.device]) -> list[bytes]:
    states = [torch.get_rng_state()]
    for device in (d for d in devices if d.type != "cpu"):
        states.append(torch.get_device_module(device).get_rng_state(device))
    if named.get("generator") is not None:
        states.append(named["generator"].get_state())
    return [bytes(state.tolist()) for state in states]


def _product(op: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """On most processors a large 16-bit product takes many times as long as one in float32."""
    tensors = [arg for arg in args if isinstance(arg, torch.Tensor)]
    dtype = tensors[0].dtype
    is_short = dtype in (torch.bfloat16, torch.float16) and all(t.dtype == dtype for t in tensors)
    is_large = sum(tensor.numel() for tensor in tensors) > 4096
    if not (is_short and is_large and tensors[0].is_cpu):
        return op(*args, **kwargs)
    result = op(*nests.mapped(torch.Tensor.float, args), **kwargs)
    return nests.mapped(lambda tensor: tensor.to(dtype), result)


def _lists_tensors(value: object) -> bool:
    return isinstance(value, list | tuple) and any(map(torch.is_tensor, flat_results(value)))


def _overlaps(value: object) -> bool:
    return (
        isinstance(value, torch.Tensor)
        and nests.is_plain(value)
        and nests.span(value) < value.numel()
    )


class Recorder:
    """With a `follower`, each step is replayed at once, and the reference gets the replay's
    integers and scalars for its own. It then takes the path that the replay's values call for.

    A tape `for_costs` cannot be replayed: it has a library's operator and also those it calls."""

    def __init__(self, follower: Replay | None = None, for_costs: bool = False) -> None:
        self.tape, self._follower, self._for_costs = Tape(), follower, for_costs
        # The weak reference keeps a storage's address from being used again.
        self._storages: dict[int, tuple[Storage, StorageWeakRef]] = {}
        self._closed_over: dict[Storage, bool] = {}  # whether it requires a gradient
        self._to_restore: list[tuple[torch.Tensor, torch.Tensor]] = []
        self._input_dtypes: set[torch.dtype] = set()
        self._backward = False
        self._shipped = torch._C._get_cudnn_enabled(), torch._C._get_mkldnn_enabled()
        self._mode = Operators(self._dispatch)
        self._seals = None if follower or for_costs else Seals()

    @contextlib.contextmanager
    def recording(
        self, inputs: Mapping[str, torch.Tensor], backward: bool = False
    ) -> Iterator[None]:
        """Fused attention, cuDNN and oneDNN are off, since their operators have no float64 form."""
        self._backward = backward
        for name, tensor in inputs.items():
            self._closed_over.pop((view := self._view(tensor)).storage, None)
            self.tape.inputs |= {} if backward else {name: view}
        self._seal(inputs.values())
        with contextlib.ExitStack() as stack:
            stack.enter_context(uncompiled())
            stack.enter_context(sdpa_kernel(SDPBackend.MATH))
            stack.enter_context(_libraries(cudnn=False, onednn=False))
            stack.enter_context(torch.autograd.set_multithreading_enabled(False))
            stack.enter_context(_Exits(self))
            stack.enter_context(self._mode)
            yield
        self._open_seals(inputs.values())

    def _seal(self, tensors: Iterable[torch.Tensor]) -> None:
        if self._seals:
            self._seals.seal(t for t in tensors if self._view(t).storage not in self._closed_over)

    def _open_seals(self, values: Iterable[object]) -> None:
        if self._seals and self._seals.open(values):
            self.tape.takes_pointers = True

    def wrote(self, leaf: object) -> bool:
        return isinstance(leaf, torch.Tensor) and self._view(leaf).storage.is_written

    def read(self, tensor: torch.Tensor) -> bool:
        return self._view(tensor).storage.last_use >= 0

    def finish(self, results: Mapping[str, Any]) -> None:
        """Names the results, and undoes what was written to tensors that are not arguments."""
        if self._seals:
            self._open_seals(results.values())
            self._seals.open_the_rest()
        for name, value in results.items():
            if isinstance(value, torch.Tensor):
                nests.require_plain(value, name)
                value = self._view(value)
                value.storage.last_use = sys.maxsize
            self.tape.results[name] = value
        codes.narrow_to_results(self.tape)
        steps.keep_sums_wide(self.tape)
        self.tape.has_wide_noise = any(step.is_wide for step in self.tape.steps)
        self.tape.skips_gradients = torch.is_grad_enabled() and any(self._closed_over.values())
        self.tape.skips_writes = [tensor for tensor, _ in self._to_restore]
        for tensor, values in self._to_restore:
            tensor.copy_(values)

    def _view(self, tensor: torch.Tensor, is_new: bool = False) -> View:
        untyped = tensor.untyped_storage()
        if known := self._storages.get(untyped._cdata):
            storage = known[0]
            if storage in self._closed_over:
                self._closed_over[storage] |= tensor.requires_grad
        else:
            storage = Storage(tensor.dtype, tensor.device, 0)
            weak = StorageWeakRef(untyped)  # type: ignore[no-untyped-call]
            self._storages[untyped._cdata] = storage, weak
            self.tape.devices.add(storage.device)
            if not is_new:
                storage.source = nests.whole_storage(tensor, tensor.dtype)
                self._closed_over[storage] = tensor.requires_grad
                storage.traits = codes.traits_of_input(tensor.dtype)
                if is_float(tensor.dtype):
                    storage.depends_on = steps.computed_in(tensor.dtype)
                    self._input_dtypes.add(tensor.dtype.to_real())
        storage.size = max(storage.size, untyped.nbytes() // storage.dtype.itemsize)
        layout = tensor.shape, tensor.stride(), int(tensor.storage_offset())
        return View(storage, tensor.dtype, *layout, tensor.is_conj(), tensor.is_neg())

    def _made_inside(self, tensor: torch.Tensor) -> None:
        """A literal or a random draw: its values are given, but it is no input."""
        storage = self._view(tensor, is_new=True).storage
        if storage.source is None and storage.last_use < 0:
            storage.source = nests.whole_storage(tensor, tensor.dtype)

    def _dispatch(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        operator = operators.describe(op)
        if operator.composite:  # these arrive where autograd is off
            with self._mode:
                return op.decompose(*args, **kwargs)
        if op is aten.lift_fresh.default:
            self._made_inside(args[0])
        if operator.only_views or op.namespace in ("prim", "profiler"):
            return op(*args, **kwargs)
        named = dict(zip(operator.arguments, args, strict=False)) | kwargs
        if (opened := self._open(op, operator, args, kwargs, named)) is not NotImplemented:
            return opened
        if not operator.has_wide_form:
            raise CannotRun(f"the reference's {op} has no float64 form")
        tensors = self._tensors_of(op, named)
        self._open_seals(tensor for _, tensor in tensors)
        returned = self._record(op, operator, list(args), dict(kwargs), named, tensors)
        made = filter(torch.is_tensor, flat_results(returned))
        self._seal([*(tensor for _, tensor in tensors), *made])
        return returned

    def _open(
        self, op: Any, operator: Operator, args: Any, kwargs: dict[str, Any], named: dict[str, Any]
    ) -> Any:
        """Records the parts of an operator whose noise as a whole would be wrong."""
        if op is aten.convolution_backward.default and args[-1][0] and any(args[-1][1:]):
            # The sums for the input and for the weights differ greatly in length.
            first = self._dispatch(op, (*args[:-1], [True, False, False]), kwargs)
            return first[0], *self._dispatch(op, (*args[:-1], [False, *args[-1][1:]]), kwargs)[1:]
        if op is aten.logit.default and 0 < (named.get("eps") or 0) < 0.5:  # so that 1 - eps rounds
            with self._mode:
                return op(args[0].clamp(named["eps"], 1 - named["eps"]))
        if op is aten._scaled_mm.default:
            op(*args, **kwargs)  # which refuses what it does not take
            with self._mode:
                return tensor_cores.scaled_product(named)
        if op is aten.glu_backward.default or operators.cancels_in_a_norm(operator, named):
            with self._mode:
                return torch._decomp.decomposition_table[op](*args, **kwargs)
        if op.namespace != "aten" and torch._library.custom_ops._maybe_get_opdef(op):  # in Python
            return self._record_inside(op, args, kwargs)
        if op.namespace != "aten" and self._for_costs:
            with contextlib.suppress(Exception):  # what it does inside need have no float64 form
                self._record_inside(op, args, kwargs)
        return NotImplemented

    def _record_inside(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        tensors = [t for t in flat_results([*args, *kwargs.values()]) if torch.is_tensor(t)]
        device = next((t.device.type for t in tensors if not t.is_cpu), "cpu")
        key = getattr(torch._C.DispatchKey, torch._C._dispatch_key_for_device(device))
        with self._mode:
            return op.redispatch(torch._C.DispatchKeySet(key), *args, **kwargs)

    @staticmethod
    def _tensors_of(op: Any, named: dict[str, Any]) -> list[tuple[str, torch.Tensor]]:
        tensors = [
            (name, leaf)
            for name, value in named.items()
            for leaf in (flat_results(value) if isinstance(value, SEQUENCES) else (value,))
            if isinstance(leaf, torch.Tensor)
        ]
        for _, tensor in tensors:
            if not nests.is_plain(tensor):
                nests.require_plain(tensor, f"an operand of the reference's {op}")
        return tensors

    def _record(
        self,
        op: Any,
        operator: Operator,
        args: list[Any],
        kwargs: dict[str, Any],
        named: dict[str, Any],
        tensors: list[tuple[str, torch.Tensor]],
    ) -> Any:
        operands = [self._view(tensor) for _, tensor in tensors]
        targets = operators.written_by(operator, named)
        written = [i for i, (name, _) in enumerate(tensors) if name in targets]
        for i in written:
            self._prepare_write(op, operands[i])

        before = _generator_states(named, self.tape.devices) if operator.seeded else None
        if operator.kind == "product":
            with _libraries(*self._shipped):
                returned = op(*args, **kwargs) if written else _product(op, args, kwargs)
        else:
            returned = op(*args, **kwargs)
        if before and (operator.draws or before != _generator_states(named, self.tape.devices)):
            return self._record_draw(op, operator, named, tensors, returned)

        for i in written:  # `out=` may have resized it
            operands[i] = self._view(tensors[i][1])
        made = flat_results(returned)
        results = [self._result(op, leaf, operands) for leaf in made]
        if not written and all(result is None for result in results):
            return returned  # a view by another name, or a check
        step = Step(op, operator, args, kwargs, operands, written, results)
        outputs = [t for t, view in zip(made, results, strict=True) if isinstance(view, View)]
        outputs += [tensors[i][1] for i in written]
        steps.complete(step, named, tensors, outputs, self._input_dtypes, self._backward)
        return self._append(step, returned, outputs)

    def _prepare_write(self, op: Any, view: View) -> None:
        storage = view.storage
        if reads_bits(view) and not is_code(storage.dtype):
            raise CannotRun(
                f"the reference's {op} writes {view.dtype} over {storage.dtype} through a view, "
                "which has no float64 form: write to a new tensor"
            )
        if storage.source is not None and not storage.is_written:
            real, storage.source = storage.source, storage.source.clone()
            if storage in self._closed_over:
                self._to_restore.append((real, storage.source))
        storage.is_written = True

    def _result(self, op: Any, leaf: object, operands: list[View]) -> object:
        if not isinstance(leaf, torch.Tensor):
            return leaf
        if not nests.is_plain(leaf):
            nests.require_plain(leaf, f"the result of the reference's {op}")
        view = self._view(leaf, is_new=True)
        return None if view.storage in [each.storage for each in operands] else view

    def _record_draw(
        self,
        op: Any,
        operator: Operator,
        named: dict[str, Any],
        tensors: list[tuple[str, torch.Tensor]],
        returned: Any,
    ) -> Any:
        """The numbers that were drawn become constants."""
        if op is aten.native_dropout.default:
            drops = named["train"] is not False and named["p"] > 0
            self.tape.draws = self.tape.draws or (str(op) if drops else None)
            self._made_inside(returned[1])
            with self._mode:
                scale = 1 / (1 - named["p"]) if drops and named["p"] < 1 else 1
                return named["input"] * returned[1] * scale, returned[1]
        self.tape.draws = self.tape.draws or str(op)
        shapes_only = op.overloadpacket.__name__.endswith("_like") or operator.written
        if not operator.draws or len(tensors) > bool(shapes_only):
            raise CannotRun(
                f"the reference draws random numbers in {op}, so no kernel can be compared with "
                "it: draw them outside, and pass them to both"
            )
        drawn = returned.clone() if operator.written else returned
        self._made_inside(drawn)
        return (
            self._dispatch(aten.copy_.default, (returned, drawn), {}) if operator.written else drawn
        )

    def _append(self, step: Step, returned: Any, outputs: list[torch.Tensor]) -> Any:
        for view in (*step.operands, *step.results):
            if isinstance(view, View):
                view.storage.last_use = len(self.tape.steps)
        self.tape.steps.append(step)
        if self._follower is None:
            return returned
        followed = self._follower.run(step, len(self.tape.steps) - 1)
        for tensor in (t for t in outputs if not is_float(t.dtype)):
            tensor.copy_(self._follower.read(self._view(tensor)))
        if len(self.tape.steps) % 256 == 0:
            self._forget_the_dead(self._follower)
        return returned if outputs else followed

    def _forget_the_dead(self, follower: Replay) -> None:
        for address, (storage, weak) in list(self._storages.items()):
            if weak.expired():  # type: ignore[no-untyped-call]
                follower.forget(storage)
                del self._storages[address]

    def listed(self, tensor: torch.Tensor) -> Any:
        """`tolist()`, which reads memory with no operator."""
        with _disable_current_modes():
            self._open_seals([tensor])
            values = tensor.tolist()
            operator = operators.describe(aten._local_scalar_dense.default)
            operands = [self._view(tensor)]
            step = Step(
                torch.Tensor.tolist, operator, [Operand(0)], {}, operands, [], flat_results(values)
            )
            self._seal([tensor])
            return self._append(step, values, [])

    def is_computed(self, tensor: torch.Tensor) -> bool:
        with _disable_current_modes():
            return self._view(tensor).storage.depends_on is not None


class Operators(TorchDispatchMode):
    def __init__(self, dispatch: Callable[..., Any]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._dispatch = dispatch

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Or else the first operator would import Dynamo, which takes seconds."""
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._dispatch(func, args, kwargs or {})


@contextlib.contextmanager
def watching_draws() -> Iterator[list[torch.Tensor]]:
    """Gives the random numbers that PyTorch's operators draw meanwhile."""
    drawn = []

    def dispatch(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        returned = op(*args, **kwargs)
        if operators.describe(op).draws:
            drawn.append(flat_results(returned)[-1].clone())  # dropout's mask comes last
        return returned

    with Operators(dispatch):
        yield drawn


def _plain_form(op: Any) -> Any:
    """Of an operator that takes functions, so that their steps are recorded like any others."""
    if op.name() == "cond":
        return lambda test, then, otherwise, operands: (then if test else otherwise)(*operands)
    return op.py_kernels[torch._C.DispatchKey.CompositeExplicitAutograd]


class _Exits(TorchFunctionMode):
    """Watches calls from above autograd, and the ways by which values leave with no operator."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self._recorder = recorder

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        if isinstance(func, torch._ops.HigherOrderOperator) and name in _WITH_PLAIN_FORMS:
            with self:
                return _plain_form(func)(*args, **(kwargs or {}))
        if name == "tolist":
            return self._recorder.listed(args[0])
        if name in ("numpy", "__array__", "__dlpack__"):
            if self._recorder.is_computed(args[0]):
                raise CannotRun(
                    f"the reference takes floats out of PyTorch with {name}(), where they cannot "
                    "be followed in float64: write that part with PyTorch's operators"
                )
            self._recorder.listed(args[0])
        elif operators.may_select(name) and args and _overlaps(args[0]):
            args = (args[0].contiguous(), *args[1:])  # so that samples can break its ties
        elif name == "ctc_loss":  # or its C++ writes the lengths to a tensor with no operator
            args = tuple(torch.tensor(a) if isinstance(a, list | tuple) else a for a in args)
        elif name == "data_ptr":
            self._recorder.tape.takes_pointers = True
        elif name in ("tensor", "as_tensor") and args and _lists_tensors(args[0]):
            kwargs = {"dtype": func(*args, **(kwargs or {})).dtype} | (kwargs or {})
            args = (nests.mapped(torch.Tensor.item, args[0]), *args[1:])
        return func(*args, **(kwargs or {}))

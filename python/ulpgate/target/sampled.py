"""The callbacks for ops that have a reference: it runs, then the kernel, and then they are judged.

C makes the values and guards them, as for any op. The results stay here, on their device. No
exception may leave a callback: ctypes would print it and return an undefined value.
"""

import collections
import contextlib
import ctypes
import dataclasses
import functools
import os
import re
import resource
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from ulpgate import errors, patience
from ulpgate.api import Unsupported
from ulpgate.checking import CannotRun
from ulpgate.reference import native, nests, spoiling
from ulpgate.reference.outline.definition import OwnOp
from ulpgate.reference.outline.probing import CPU
from ulpgate.reference.replay import Unfinished
from ulpgate.target import abi, calls, dlpack, launching, poison, sampled_abi
from ulpgate.target.devices import Cpu, check_tails
from ulpgate.target.judging import Judging, NoCase, Tensors
from ulpgate.target.offering import Offering
from ulpgate.triton import preparing

_LEAST_SPAN = 1 << 31  # bytes, of a vast tensor
_SAMPLES = 20  # how many times as long as a reference its judging may take


@dataclasses.dataclass
class _Trial:
    judging: Judging
    request: sampled_abi.ReferenceRequest  # a copy
    order: str
    results: dict[str, Any] = dataclasses.field(default_factory=dict)  # the kernel's
    judged: dict[str, Any] = dataclasses.field(default_factory=dict)  # those of its last call
    ends: Tensors = dataclasses.field(default_factory=dict)  # by their upstream gradients' names
    leaves: Tensors = dataclasses.field(default_factory=dict)
    standings: Any = None  # of `judged`: a failing case is run again, and is dear to judge
    hasty: bool = False  # whether those are
    lent: object = None


def _read(op: OwnOp, call: abi.Call, example: int) -> tuple[Tensors, dict[str, Any]]:
    """The inputs, as leaves over C's memory, and the settings."""
    tensors = {}
    for argument in calls.each(call.arguments):
        name, tensor = argument.name.decode(), dlpack.borrow(argument.tensor)
        given = op.draft.examples[example - 1].values[name] if example else tensor
        if given.stride() != tensor.stride():  # an example runs with its own
            laid_out = tensor.new_empty_strided(given.shape, given.stride())
            launching.copy_bits(
                nests.without_repeats(laid_out), nests.without_repeats(tensor, laid_out)
            )
            tensor = laid_out
        tensors[name] = tensor.requires_grad_(bool(argument.flags & abi.ARGUMENT_NEEDS_GRADIENT))
    settings = calls.settings_of(call)
    return tensors, {name: op.as_written(name, value) for name, value in settings.items()}


class _Upstream:
    """Asks C for the gradients that arrive at the outputs, once their shapes are known."""

    def __init__(self, op: OwnOp, request: sampled_abi.ReferenceRequest) -> None:
        self._outputs = list(op.draft.plan["outputs"] | op.draft.plan["written"])
        self.request: sampled_abi.ReferenceRequest | None = request
        self._made: Tensors = {}

    def __call__(self, name: str, end: torch.Tensor) -> torch.Tensor:
        if self.request is not None and name not in self._made and end.numel():
            shape, dtype = (ctypes.c_int64 * end.dim())(*end.shape), native.name_of(end.dtype)
            asked = ctypes.addressof(self.request), self._outputs.index(name), dtype
            if not (address := self.request.upstream(*asked, end.dim(), shape)):
                raise CannotRun(f"grad_{name} cannot be made in the shape {tuple(end.shape)}")
            made = dlpack.borrow_bytes(address, end.nbytes, dlpack.HOST).view(end.dtype)
            self._made[name] = made.to(end.device, copy=True)
        # A sample that takes another path may give another shape, which then decides nothing.
        made = self._made.get(name, end.new_empty(0))
        return made.view(end.shape) if made.numel() == end.numel() else torch.ones_like(end)


class Trials:
    """One case at a time, of any of the target's ops."""

    def __init__(self, offering: Offering, device: Cpu) -> None:
        self._offering, self._device = offering, device
        self._trial: _Trial | None = None
        self._given: Tensors = {}  # to the last call of a kernel
        self._version = 0
        self._hangs = collections.Counter[bytes]()  # of each op's reference
        self.table = sampled_abi.References(
            sampled_abi.ReadExample(self._reporting(self._example)),
            abi.Forward(lambda call, _: self._reporting(self._run)(call[0], call[0].message)),
            sampled_abi.Judge(self._reporting(self._judge)),
            sampled_abi.Examine(self._reporting(self._examine)),
            sampled_abi.Unread(self._reporting(self._unread)),
        )
        # The functions of each op's ug_kernel.
        self.kernel = {
            "forward": abi.Forward(lambda call, _: self._as_kernel(self._forward, call[0])),
            "backward": abi.Backward(lambda call, _: self._as_kernel(self._backward, call[0])),
        }

    def _own(self, name: bytes) -> OwnOp:
        op = self._offering[name.decode()]
        if op.own is None:
            raise CannotRun(op.failure)
        return op.own

    def _reporting(self, work: Callable[..., int | None]) -> Callable[..., int]:
        """The last argument is the message. A failure of ours is never the kernel's."""

        def reporting(*given: Any) -> int:
            try:
                with poison.paused(), torch.enable_grad():
                    return work(*given[:-1]) or abi.DONE
            except BaseException as error:
                status = self._device.report(error, given[-1])
                if status != abi.FAILED:
                    return status
                if isinstance(error, CannotRun | patience.TooLong):
                    abi.say(given[-1], str(error))
                return abi.FAILED if isinstance(error, NoCase) else abi.DECLINED

        return reporting

    # ---- The reference ----

    def _example(self, name: bytes, example: int, index: int, dtype: bytes, to: int) -> None:
        draft = self._own(name).draft
        tensor = draft.examples[example - 1].values[draft.inputs[index].name]
        tensor = tensor.detach().to("cpu", getattr(torch, dtype.decode())).resolve_neg()
        tensor = nests.bits_of(tensor).contiguous()
        ctypes.memmove(to, tensor.data_ptr(), tensor.nbytes)

    def _run(self, call: abi.Call) -> None:
        self._trial, request = None, sampled_abi.ReferenceRequest.from_address(call.kernel_data)
        request.unjudged = True  # if it does not load
        op, request.unjudged = self._own(call.op), False
        borrowed, settings = _read(op, call, request.example)
        upstream, dtype = _Upstream(op, request), getattr(torch, request.dtype.decode())
        request.seconds /= 10 if self._hangs[call.op] else 1  # the run cannot pass any more
        try:
            with patience.limit(request.seconds * (1 + 3 * (request.repeats > 1))):
                judging = _where_it_suits(
                    lambda tensors: Judging(op, tensors, settings, dtype, upstream),
                    borrowed,
                    op.home,
                    request.is_small and op.runs_on_cpu,
                )
                upstream.request = None
                if request.repeats > 1:
                    judging.repeat(request.repeats, request.share_of_sums)
        except (CannotRun, patience.TooLong) as error:
            # What only these values' rounding brings about is no more than a blind case.
            request.unjudged = not isinstance(error, NoCase | Unfinished)
            self._hangs[call.op] += isinstance(error, patience.TooLong)
            raise
        self._trial = _Trial(
            judging, type(request).from_buffer_copy(request), request.order.decode()
        )

    def _unread(self, index: int, to: int, padding: Any) -> int | None:
        trial = self._trial
        assert trial is not None
        name = trial.judging.op.draft.inputs[index].name
        with patience.limit(_SAMPLES * trial.request.seconds):
            mask = trial.judging.unread.get(name)
        if mask is None:
            return abi.DECLINED
        mask, padding[0] = mask.cpu().contiguous(), trial.judging.op.paddings.get(name, 0)
        ctypes.memmove(to, mask.data_ptr(), mask.numel())
        return None

    def _judge(self, places: Any, again: bool, hasty: bool) -> int | None:
        trial = self._trial
        assert trial is not None
        trial.ends, trial.leaves = {}, {}
        same = trial.standings is not None and trial.results.keys() == trial.judged.keys()
        same = same and all(_are_same(y, trial.judged[name]) for name, y in trial.results.items())
        if not same or trial.hasty > hasty:
            trial.standings, trial.judged, trial.hasty = None, trial.results, hasty
            with patience.limit(_SAMPLES * trial.request.seconds):
                trial.standings = trial.judging.judge(trial.results, hasty)
        ctypes.memmove(places, trial.standings, ctypes.sizeof(trial.standings))
        return abi.DECLINED if same and again else None

    def _examine(self, index: int, dtype: int, with_kernel: bool, place: Any) -> int | None:
        trial = self._trial
        assert trial is not None
        results = trial.judged if with_kernel else None
        trial.lent = trial.judging.examine(index, dtype, results, place[0])
        return None if trial.lent else abi.DECLINED

    # ---- The kernel ----

    def _as_kernel(self, work: Callable[[_Trial, abi.Call], None], call: abi.Call) -> int:
        """Away from its examples, a kernel that refuses loudly declines the case."""
        trial = self._trial
        if trial is None or (op := trial.judging.op).declaration.op != call.op.decode():
            abi.say(call.message, "its reference has not run")
            return abi.DECLINED
        try:
            # A kernel may well allocate as much as its input spans, and touch little of it.
            heap = spoiling.fresh_heap() if trial.request.vast < 0 else contextlib.nullcontext()
            with torch.enable_grad(), heap:
                work(trial, call)
        except BaseException as error:
            status = self._device.report(error, call.message)
            declines = op.draft.examples and not trial.request.example and errors.refuses(error)
            return abi.DECLINED if status == abi.FAILED and declines else status
        return abi.DONE

    @contextlib.contextmanager
    def _short_of_a_span(self, trial: _Trial) -> Iterator[None]:
        """A right kernel may fill as much memory as a vast input spans, as as_strided's backward
        pass does. A GPU then raises, but Linux would kill it, which looks like a crash."""
        if trial.request.vast < 0 or self._device.torch != CPU:
            yield
            return
        old = resource.getrlimit(resource.RLIMIT_DATA)
        held = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        limits = (held + _LEAST_SPAN, *(each for each in old if each != resource.RLIM_INFINITY))
        resource.setrlimit(resource.RLIMIT_DATA, (min(limits), old[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_DATA, old)

    def _as_new_values(self, tensors: Tensors, order: str) -> Tensors:
        """C has written over memory unseen. A user's writes would change a tensor's version, by
        which a right cache knows; and in a sequence of calls, the tensor would be the same one."""
        for name, tensor in tensors.items() if order != "alone" else ():
            if (old := self._given.get(name)) is not None and _place(old) == _place(tensor):
                tensors[name] = old
        self._given = dict(tensors)
        self._version = (self._version + 1024) % 2**31
        versions = (self._version,) * len(tensors)
        torch._C._autograd._unsafe_set_version_counter(tuple(tensors.values()), versions)
        return tensors

    def _forward(self, trial: _Trial, call: abi.Call) -> None:
        form = self._offering[call.op.decode()].form
        assert form is not None
        judging, request, device = trial.judging, trial.request, self._device.torch
        declared, (tensors, settings) = (
            judging.op.declaration,
            _read(judging.op, call, request.example),
        )
        tensors = self._as_new_values(tensors, trial.order)
        if vast := request.vast >= 0 and judging.op.draft.inputs[request.vast].name:
            tensors[vast] = launching.moved_apart(
                tensors[vast], request.vast_axis, request.vast_stride
            )
        trial.results, trial.ends = {}, {}
        trial.leaves = {name: tensor for name, tensor in tensors.items() if tensor.requires_grad}
        for name in trial.leaves.keys() & set(declared.clobbers):
            tensors[name] = calls.Writable.apply(tensors[name])

        def ask(*args: Any, **kwargs: Any) -> None:
            if declared.supports is not None and not declared.supports(*args, **kwargs):
                raise Unsupported("`supports` declined it")

        if device.type != "cpu":
            poison.prime_cache(tensors.values())
        with self._short_of_a_span(trial), contextlib.ExitStack() as stack:
            if judging.autocast:
                stack.enter_context(torch.autocast(device.type, judging.dtype))
            run = functools.partial(form, tensors | settings, device, ask)
            results = launching.launch(trial.order, run, tensors.values())
        if vast:  # where C looks for overwritten inputs
            launching.copy_bits(self._given[vast], tensors[vast])
        preparing.decline_if_faulty(judging.dtype)
        returned = [path for path in results if path not in form.plan["written"].values()]
        if judging.returned and set(returned) != judging.returned:
            theirs, ours = ", ".join(returned) or "nothing", ", ".join(sorted(judging.returned))
            raise TypeError(f"the kernel gave {theirs}, and the reference gives {ours}")
        for path, word in judging.words.items():
            if type(results[path]) is not type(word) or results[path] != word:
                got = "a tensor" if torch.is_tensor(results[path]) else repr(results[path])
                raise TypeError(f"the kernel gave {got} for {path}, and the reference {word!r}")
        paths = form.plan["outputs"] | form.plan["written"]
        for name, path in paths.items():
            if path in results and (path in judging.returned or path not in returned):
                trial.results[name] = _kept(judging, name, results[path])
                if isinstance(results[path], torch.Tensor) and results[path].requires_grad:
                    trial.ends[f"grad_{name}"] = results[path]
        trial.results |= {f"grad_{name}": None for name in trial.leaves}
        check_tails({name: results.get(path) for name, path in paths.items()})

    def _backward(self, trial: _Trial, call: abi.Call) -> None:
        ends, upstream, leaves = [], [], trial.leaves
        for argument in calls.each(call.arguments):
            end = trial.ends.get(argument.name.decode())
            if argument.role == abi.ROLE_UPSTREAM and end is not None:
                gradient = dlpack.borrow(argument.tensor)
                if (
                    trial.judging.repeats
                    and gradient.dim() == end.dim() > 0
                    and len(gradient) < len(end)
                ):
                    gradient = gradient.repeat(trial.request.repeats, *[1] * (end.dim() - 1))
                if gradient.shape != end.shape:
                    return
                ends.append(end)
                upstream.append(gradient.to(end.device, end.dtype))
        if ends and leaves:
            if self._device.torch.type != "cpu":
                poison.prime_cache(leaves.values())
            with self._short_of_a_span(trial):
                found = torch.autograd.grad(ends, [*leaves.values()], upstream, allow_unused=True)
            gradients = {f"grad_{name}": g for name, g in zip(leaves, found, strict=True)}
            trial.results |= {n: _kept(trial.judging, n, g) for n, g in gradients.items()}
            check_tails(gradients)


def _where_it_suits(
    judging: Callable[[Tensors], Judging], given: Tensors, home: torch.device, is_small: bool
) -> Judging:
    """A reference that runs on the CPU may still name its GPU, for some options or sizes."""
    if is_small and home != CPU and os.environ.get("ULPGATE_ORACLE") != "gpu":
        try:
            return judging({name: _copy(tensor, CPU) for name, tensor in given.items()})
        except NoCase as error:
            if not re.search("device|cpu|cuda", str(error), re.IGNORECASE):
                raise
    return judging({name: _copy(tensor, home) for name, tensor in given.items()})


def _copy(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """A leaf with the same strides, since a reference may refuse them as its kernel does."""
    values = tensor.detach().as_strided((nests.span(tensor),), (1,)).to(device, copy=True)
    copy = values.as_strided(tensor.shape, tensor.stride()).detach()
    return copy.requires_grad_(tensor.requires_grad)


def _place(tensor: torch.Tensor) -> tuple[object, ...]:
    return (
        tensor.data_ptr(),
        tensor.dtype,
        tensor.shape,
        tensor.stride(),
        tensor.requires_grad,
        tensor.is_leaf,
    )


def _kept(judging: Judging, name: str, result: Any) -> Any:
    """A backward pass may reuse an output's memory, and the next call an input's."""
    if isinstance(result, torch.Tensor):
        result = nests.with_memory(result.detach().to_dense())
    if judging.repeats:
        with poison.paused():
            return judging.repeats.folded(name, result)
    return nests.bits_of(result).clone().view(result.dtype) if torch.is_tensor(result) else result


def _are_same(a: Any, b: Any) -> bool:
    if isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor):
        return nests.same_bits(a, b)
    return type(a) is type(b) and (a == b or a != a)

"""Gives each declaration its ops, and each of those its ug_kernel."""

import copy
import ctypes
import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, TypedDict

from ulpgate.api import DTYPES, Declaration
from ulpgate.errors import LoadError, describe
from ulpgate.reference.outline import declared as reading
from ulpgate.reference.outline import definition
from ulpgate.reference.outline.definition import OwnOp
from ulpgate.target import abi, arguments, binding
from ulpgate.target.binding import Signature
from ulpgate.target.calls import Caller
from ulpgate.target.devices import Cpu
from ulpgate.target.opening import SignatureOf
from ulpgate.triton import preparing

_OFFERS = {name: getattr(abi, f"OFFERS_{name.upper()}") for name in DTYPES}
_STAND_IN = {
    "format": 2,
    "unloaded": True,
    "outline": {"inputs": [{"name": "x", "shape": []}], "outputs": [{"name": "y"}]}
    | {key: [] for key in ("dims", "examples", "costs")},
}


class Op(NamedTuple):
    declaration: Declaration
    signature: Signature | None = (
        None  # of the catalogue's; None for an unknown op, which C reports
    )
    options: Sequence[str] = ()  # that the kernel takes
    own: OwnOp | None = None
    form: arguments.Form | None = None  # the kernel of an op of the user's own
    failure: str | None = None  # why it did not load
    absent: bool = False  # it has a reference and no dtype, so it is only listed


class Offer(TypedDict):
    """What C is told of an op."""

    op: str
    dtypes: int
    texts: dict[str, str]  # of its ug_kernel
    failure: str | None
    own: bool  # whether it has a reference


def load(
    declared: Declaration, signature_of: SignatureOf, device: Cpu, is_known: bool = False
) -> list[Op]:
    shipped = json.loads(signature_of(abi.encode(declared.op.lower())) or "null")
    is_own = declared.own or declared.failure
    if shipped and is_own and not declared.named:
        declared = declared._replace(op=f"own_{declared.op}")
    if is_own and not re.fullmatch(r"[A-Za-z_]\w{0,62}", declared.op, re.ASCII):
        why = f'its name, "{declared.op}", must be of up to 63 letters, digits and underscores'
        name = "op_" + re.sub(r"\W", "_", declared.op, flags=re.ASCII)[-60:]
        declared = declared._replace(op=name, failure=why)
    try:
        if declared.failure:
            raise LoadError(
                f"{binding.place_of(declared)}{declared.op} does not load: {declared.failure}"
            )
        if declared.own and not declared.dtypes:  # its reference may be missing too
            return [Op(declared, absent=True)]
        if declared.own is None:
            options = binding.bind(declared, shipped) if shipped else []
            autocasts = declared.autocast and shipped and "autocast" in shipped["options"]
            return [Op(declared, shipped, options + ["autocast"] * bool(autocasts))]
        return _load_own(declared, device, is_known)
    except LoadError as error:
        return [Op(declared, failure=str(error))]


def _load_own(declared: Declaration, device: Cpu, is_known: bool) -> list[Op]:
    try:
        ops = definition.define(declared, device.torch, is_known)
        for own in ops:
            names = [each.name for each in own.draft.inputs]
            upstream = [
                f"grad_{name}" for name in own.draft.plan["outputs"] | own.draft.plan["written"]
            ]
            reading.expect("clobbers", declared.clobbers, names + upstream)
            _require_counterparts(own)
    except Exception as error:
        why = str(error) if isinstance(error, LoadError | ValueError) else describe(error)
        raise LoadError(
            f"{binding.place_of(declared)}{declared.op} does not load: {why}"
        ) from error
    return list(map(_bind_own, ops))


def _require_counterparts(own: OwnOp) -> None:
    ours = arguments.module_of(own.draft.declared.reference)
    theirs = arguments.module_of(own.declaration.function)
    if (
        not own.draft.examples
        and ours is not None
        and theirs is not None
        and arguments.tensors_of(theirs)
    ):
        found = arguments.counterparts(arguments.tensors_of(ours), arguments.tensors_of(theirs))
        for holder, name in own.draft.plan["held"].values():
            if not holder and name not in found:
                raise LoadError(
                    "the kernel has nothing with the name or the values of the reference's "
                    f"{name}, so it cannot be given that tensor's values: name it so"
                )


def _bind_own(own: OwnOp) -> Op:
    draft, declared, plan = own.draft, own.declaration, copy.deepcopy(own.draft.plan)
    options = [*draft.options, *draft.numbers, *(i.name for i in draft.inputs if i.optional)]
    if not draft.examples:  # the kernel then takes tensors by position, and the rest by keyword
        tensors = [each.name for each in draft.inputs if each.name not in draft.held]
        held = [inner.replace(".", "_") for _, inner in plan["held"].values()]
        signature = Signature(tensors=tensors, options=options + held, outputs=[*plan["outputs"]])
        required = [name for name, choices in draft.options.items() if len(choices) > 1]
        bare = declared._replace(clobbers=(), no_gradients=())
        options = [name for name in binding.bind(bare, signature, required) if name in options]
        keys = dict[str, int | str]({name: place for place, name in enumerate(tensors)})
        keys |= {name: name for name in options}
        moved = {plan["places"][name][0]: f"[{keys[name]!r}]" for name in tensors}
        plan["more"], plan["places"] = [*keys.values()], {n: [f"[{k!r}]"] for n, k in keys.items()}
        plan["written"] = {name: moved.get(at, at) for name, at in plan["written"].items()}
    own.declaration = declared = declared._replace(clobbers=(*declared.clobbers, *own.written))
    form = arguments.Form(declared.function, draft.declared.reference, draft.calls, plan)
    options += ["autocast"] * (declared.autocast and own.autocasts)
    return Op(declared, None, options, own, form)


def offer_of(op: Op) -> Offer:
    declared = op.declaration
    faults = {name: why for name, why in preparing.faults().items() if name in declared.dtypes}
    notes = [op.failure] if op.failure else [declared.note, *dict.fromkeys(faults.values())]
    lists = {
        "options": op.options,
        "clobbers": declared.clobbers,
        "no_gradients": declared.no_gradients,
    }
    is_stand_in = op.failure or op.absent
    texts = {name: " ".join(words) for name, words in lists.items() if not is_stand_in}
    texts["note"] = "; ".join(filter(None, notes))
    if op.own or is_stand_in:
        texts["definition"] = json.dumps(op.own.definition if op.own else _STAND_IN)
    return Offer(
        op=declared.op,
        dtypes=sum(_OFFERS[name] for name in declared.dtypes if name not in faults),
        texts={name: text for name, text in texts.items() if text},
        failure=op.failure,
        own=op.own is not None,
    )


def functions_of(op: Op, device: Cpu) -> dict[str, Any]:
    """Of the ug_kernel for an op of the catalogue."""
    caller = Caller(op.declaration, [name for name in op.options if name != "autocast"], device)
    functions = {"forward": abi.Forward(caller.forward), "backward": abi.Backward(caller.backward)}
    return functions | {"release": abi.Release(caller.release)}


def kernel_of(offer: Offer, functions: dict[str, Any]) -> abi.Kernel:
    return abi.Kernel(
        size=ctypes.sizeof(abi.Kernel),
        op=abi.encode(offer["op"]),
        dtypes=offer["dtypes"],
        flags=abi.KERNEL_STRIDED | abi.KERNEL_ALLOCATES,
        **{name: abi.encode(text) for name, text in offer["texts"].items()},
        **functions,
    )

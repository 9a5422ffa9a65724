"""Copies what goes into and out of the modules that a patch has changed, as the model trains.

originals.py holds those calls against transformers' own modules, in the baseline's process.
"""

import contextlib
import functools
import io
import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.autograd.graph import get_gradient_edge
from torch.utils._pytree import tree_map_only

from ulpgate.converge.hf.taps import tapped
from ulpgate.reference import nests
from ulpgate.wire import Message, Tensors

Edge = tuple[Any, int]  # a node of autograd's graph, and which of its tensors


@dataclass
class _Call:
    layer: str
    module: Any
    arguments: Any  # copies of (args, kwargs)
    # What has a gradient: the arguments' copies, and the parameters' names.
    sources: dict[Edge, Tensor | str]
    kernels: dict[str, bool] = field(default_factory=dict)  # whether an op judges each
    outputs: Tensors = field(default_factory=dict)
    upstream: Tensors = field(default_factory=dict)
    gradients: dict[Edge, Tensor] = field(default_factory=dict)
    tap: Any = None  # the node at which the upstream gradients arrive
    nodes: set[Any] = field(default_factory=set)  # from there back to the sources
    is_detached: bool = False
    has_side_exit: bool = False  # as for a router's logits, which another loss may take


class Swaps:
    """`layers` are the names of the modules that the unpatched model has too."""

    def __init__(self, model: Any, layers: Container[str]) -> None:
        self._modules = {name: each for name, each in model.named_modules() if name in layers}
        self._open: list[_Call] = []
        self._kept: list[_Call] = []
        self._roles: set[str] = set()  # the names, less their numbers, of the modules seen so far

    @contextlib.contextmanager
    def watching(self, every_module: bool) -> Iterator[None]:
        """Around a forward pass. Without `every_module`, it keeps the calls with code that no op
        judges. A judged kernel may still be given the wrong eps, so of its modules it keeps the
        outputs, once for each role."""
        self._every_module = every_module
        with contextlib.ExitStack() as hooks:
            for layer, module in self._modules.items():
                enter = functools.partial(self._enter, layer)
                hooks.enter_context(module.register_forward_pre_hook(enter, with_kwargs=True))
                hooks.enter_context(
                    module.register_forward_hook(self._leave, prepend=True, always_call=True)
                )
            yield

    def note(self, kernel: str, is_judged: bool) -> None:
        """That code of the patch's has run, in the module that is running."""
        if self._open:
            self._open[-1].kernels[kernel] = is_judged and self._open[-1].kernels.get(kernel, True)

    def take(self) -> tuple[list[Message], Tensors]:
        """After the backward pass: the calls as they returned, and each one's values as bytes."""
        calls, self._kept = self._kept, []
        described, packed = [], {}
        for index, call in enumerate(calls):
            unjudged = [name for name, is_judged in call.kernels.items() if not is_judged]
            name = next(iter(unjudged or call.kernels), type(call.module).__name__)
            described.append({"layer": call.layer, "name": name, "unjudged_kernels": unjudged})
            with contextlib.suppress(Exception):  # whatever an argument's own pickling raises
                packed[str(index)] = _packed(call)
        return described, packed

    def _enter(self, layer: str, module: Any, args: Any, kwargs: Any) -> None:
        if torch.compiler.is_compiling():
            return
        given = _tensors_of((args, kwargs), "").values()
        copies = {id(t): t.detach().clone().requires_grad_(t.requires_grad) for t in given}
        sources: dict[Edge, Tensor | str] = {
            _edge_of(t): copies[id(t)] for t in given if t.requires_grad and torch.is_grad_enabled()
        }
        arguments = nests.mapped(lambda t: copies[id(t)], (args, kwargs))
        self._open.append(_Call(layer, module, arguments, sources))

    def _leave(self, module: Any, args: Any, returned: Any) -> Any:
        if torch.compiler.is_compiling() or not self._open:
            return None
        call, outputs = self._open.pop(), _tensors_of(returned, "output")
        if not call.layer:  # the whole model, which its drift judges
            self._find_side_exits(outputs.values())
            return None
        is_whole = self._every_module or not all(call.kernels.values())
        role = re.sub(r"\d+", "", call.layer)
        if not outputs or not (is_whole or (call.kernels and role not in self._roles)):
            return None
        self._roles.add(role)
        self._kept.append(call)
        call.outputs = {name: each.detach().clone() for name, each in outputs.items()}
        if not is_whole:
            return None
        aliases = tapped(
            outputs, lambda arrived: call.upstream.update(nests.mapped(torch.clone, arrived))
        )
        if not aliases:
            call.is_detached = torch.is_grad_enabled()
            return None
        call.sources |= {_edge_of(p): n for n, p in module.named_parameters() if p.requires_grad}
        call.tap = next(iter(aliases.values())).grad_fn
        call.nodes = _nodes_behind([call.tap], call.sources)
        for node in call.nodes:
            if any(edge in call.sources for edge in node.next_functions):
                node.register_hook(functools.partial(_add_gradients, call, node.next_functions))
        by_id = {id(outputs[name]): alias for name, alias in aliases.items()}
        return tree_map_only(Tensor, lambda t: by_id.get(id(t), t), returned)

    def _find_side_exits(self, ends: Iterable[Tensor]) -> None:
        tapped_calls = [call for call in self._kept if call.tap]
        graph = _nodes_behind([each.grad_fn for each in ends if each.grad_fn and tapped_calls], ())
        edges = [(node, earlier) for node in graph for earlier, _ in node.next_functions]
        for call in tapped_calls:
            inner = call.nodes - {call.tap}
            call.has_side_exit = any(a not in call.nodes and b in inner for a, b in edges)


def _tensors_of(value: Any, name: str) -> Tensors:
    return {n: leaf for n, leaf in nests.leaves(value, name).items() if isinstance(leaf, Tensor)}


def _edge_of(tensor: Tensor) -> Edge:
    edge = get_gradient_edge(tensor)
    return edge.node, edge.output_nr


def _nodes_behind(last: list[Any], ends: Container[Edge]) -> set[Any]:
    nodes = set(last)
    while last:
        for edge in last.pop().next_functions:
            if edge[0] is not None and edge[0] not in nodes and edge not in ends:
                nodes.add(edge[0])
                last.append(edge[0])
    return nodes


def _add_gradients(call: _Call, edges: Any, gradients: Any, upstream: Any) -> None:
    """A tensor's `grad` would have what its other uses add, and these are this call's alone."""
    for edge, gradient in zip(edges, gradients, strict=True):
        if gradient is not None and edge in call.sources:
            call.gradients[edge] = gradient.to_dense().double() + call.gradients.get(edge, 0)


def _packed(call: _Call) -> Tensor:
    gradients = [
        (source, call.gradients.get(edge))
        for edge, source in call.sources.items()
        # A kernel may add to a parameter's gradient by itself.
        if edge in call.gradients
        or not isinstance(source, str)
        or call.module.get_parameter(source).grad is None
    ]
    values = {"arguments": call.arguments, "outputs": call.outputs, "gradients": gradients}
    values |= {"upstream": {} if call.has_side_exit else call.upstream}
    torch.save(values | {"is_detached": call.is_detached}, file := io.BytesIO())
    return torch.frombuffer(file.getbuffer(), dtype=torch.uint8)

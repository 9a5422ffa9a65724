"""The tensors that a reference closes over and that have a gradient or a new value, which makes
them inputs; and those that stand for them in a kernel."""

from collections.abc import Iterable, Mapping

import torch

from ulpgate.reference import modules, nests
from ulpgate.target import arguments
from ulpgate.target.arguments import Function, Tensors


def tensors_near(function: Function) -> Tensors:
    """Those that it names, or that a module which it names has, each under one name."""
    found = modules.tensors_of(arguments.module_of(function))
    for name, value in arguments.named_near(function):
        if isinstance(value, torch.nn.Module):
            found |= {
                n: t for n, t in modules.tensors_of(value, f"{name}.").items() if n not in found
            }
        elif isinstance(value, torch.Tensor):
            found.setdefault(name, value)
    first = {id(tensor): name for name, tensor in reversed(found.items())}
    return {n: t for n, t in found.items() if first[id(t)] == n and nests.is_plain(t)}


def leaves_behind(results: Iterable[object], known: Iterable[torch.Tensor]) -> list[torch.Tensor]:
    """The tensors that a backward pass from those would reach, but for the `known` ones."""
    ends = [each for each in results if isinstance(each, torch.Tensor) and each.requires_grad]
    nodes = [torch.autograd.graph.get_gradient_edge(end).node for end in ends]
    seen, leaves = set(nodes), {}
    while nodes:
        node = nodes.pop()
        if (leaf := getattr(node, "variable", None)) is not None:
            leaves[id(leaf)] = leaf
        nodes += [n for n, _ in node.next_functions if n and n not in seen and not seen.add(n)]  # type: ignore[func-returns-value]
    for tensor in known:
        leaves.pop(id(tensor), None)
    return list(leaves.values())


def name_all(
    function: Function, leaves: list[torch.Tensor], written: list[torch.Tensor]
) -> Tensors:
    """As the function names them. Each of `written` is a whole storage."""
    ids, storages = set(map(id, leaves)), {t.untyped_storage()._cdata: t for t in written}
    near = tensors_near(function).items()
    named = {n: t for n, t in near if id(t) in ids or t.untyped_storage()._cdata in storages}
    for tensor in named.values():
        ids.discard(id(tensor))
        storages.pop(tensor.untyped_storage()._cdata, None)
    nameless = [leaf for leaf in leaves if id(leaf) in ids] + list(storages.values())
    return named | {f"closure[{number}]": tensor for number, tensor in enumerate(nameless)}


def twins(closed: Tensors, used: list[torch.Tensor], old: Mapping[int, torch.Tensor]) -> Tensors:
    """For each closed tensor, the one that a kernel `used` for it: itself, or else the next that
    had its values. `old` has the values that may have changed since, by id."""
    ids, ours = set(map(id, used)), set(map(id, closed.values()))
    others = [tensor for tensor in used if id(tensor) not in ours]
    found = {name: tensor for name, tensor in closed.items() if id(tensor) in ids}
    pairs = arguments.counterparts(
        {name: old[id(tensor)] for name, tensor in closed.items() if name not in found},
        {str(number): old.get(id(tensor), tensor) for number, tensor in enumerate(others)},
    )
    copies = {name: others[int(number)] for name, number in pairs.items()}
    return found | {name: t for name, t in copies.items() if t.dtype == closed[name].dtype}

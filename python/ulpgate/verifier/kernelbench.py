"""Problems in KernelBench's format: a file with `Model`, `get_inputs` and `get_init_inputs`.

Its dimensions are integers that it spells. They are changed in the parsed text, so that whatever
the file works out from them follows.
"""

import ast
import functools
import inspect
import operator
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from ulpgate.errors import describe
from ulpgate.reference import nests
from ulpgate.verifier import sources, values
from ulpgate.verifier.problem import Dim, Named, Problem, Sizes

_ARITHMETIC: dict[type, Callable[[int, int], Any]] = {
    ast.Mult: operator.mul,
    ast.Add: operator.add,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
}
# A smaller integer that only the constructor gets is taken for an option, such as a stride.
_LEAST_OF_A_MODEL = 16


def _integer(node: ast.AST) -> int | None:
    """If it could be a size."""
    value = node.value if isinstance(node, ast.Constant) else None
    return value if type(value) is int and value <= sources.LARGEST_SIZE else None


class _Folding(ast.NodeTransformer):
    """`2 ** 20` is one size."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        left, right = _integer(node.left), _integer(node.right)
        if left is None or right is None or type(node.op) not in _ARITHMETIC:
            return node
        if isinstance(node.op, ast.Pow | ast.LShift) and right > 64:
            return node
        return ast.copy_location(ast.Constant(_ARITHMETIC[type(node.op)](left, right)), node)


def _literals(node: ast.AST) -> list[ast.Constant]:
    """The integer that it is, or those that it lists."""
    parts = node.elts if isinstance(node, ast.Tuple | ast.List) else [node]
    return [part for part in parts if isinstance(part, ast.Constant) and _integer(part)]


def _assignments(tree: ast.Module) -> Iterator[tuple[str, ast.expr]]:
    for statement in tree.body:
        if isinstance(statement, ast.Assign | ast.AnnAssign) and (value := statement.value):
            for target in getattr(statement, "targets", None) or [statement.target]:  # type: ignore[union-attr]
                names = [node.id for node in ast.walk(target) if isinstance(node, ast.Name)]
                apart = isinstance(value, ast.Tuple) and 1 < len(names) == len(value.elts)
                yield from zip(names, value.elts if apart else [value] * len(names), strict=True)  # type: ignore[attr-defined]


def _globals_in(node: ast.AST) -> set[str]:
    if isinstance(node, ast.Name):
        return {node.id}
    found = set().union(*map(_globals_in, ast.iter_child_nodes(node)))
    if isinstance(node, ast.FunctionDef):
        inner = [each for statement in node.body for each in ast.walk(statement)]
        found -= {n.id for n in inner if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        found -= {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
        found |= set().union(*map(_globals_in, node.args.defaults))
    return found


def _shapes_in(function: ast.AST) -> Iterator[ast.Constant]:
    for node in ast.walk(function):
        if isinstance(node, ast.Assign):
            yield from _literals(node.value)
        elif (
            isinstance(node, ast.Call)
            and (name := getattr(node.func, "attr", "")) in values.FACTORIES
        ):
            for argument in node.args:
                if name not in ("randint", "full") or not isinstance(argument, ast.Constant):
                    yield from _literals(argument)


def _find_dims(tree: ast.Module) -> dict[Dim, list[ast.Constant]]:
    """What a class reads as a global cannot vary, since a solution has its own copy of that."""
    assigned = list(_assignments(tree))
    defined = {s.name: s for s in tree.body if isinstance(s, ast.FunctionDef | ast.ClassDef)}
    reads = [(name, _globals_in(node)) for name, node in [*assigned, *defined.items()]]

    def reach(*names: str) -> set[str]:
        found, last = set(names), 0
        while last < len(found):
            last = len(found)
            found = found.union(*(read for name, read in reads if name in found))
        return found

    inputs, builds = reach("get_inputs"), reach("get_init_inputs")
    fixed = reach(*(name for name, node in defined.items() if isinstance(node, ast.ClassDef)))
    dims: dict[Dim, list[ast.Constant]] = {}
    for name, value in assigned:
        sharers = {other for other, same in assigned if same is value}
        if sharers & fixed or not sharers & (inputs | builds) or name != min(sharers):
            continue
        least = _LEAST_OF_A_MODEL if not sharers & inputs else 1 if "batch" in name else 2
        for index, node in enumerate(_literals(value)):
            if (size := _integer(node) or 0) >= least:
                label = name if node is value else f"{name}[{index}]"
                dims.setdefault(Dim(label, size, bool(sharers & builds)), []).append(node)
    spelt = [*_shapes_in(defined["get_inputs"])] if "get_inputs" in defined else []
    passed = [
        node
        for node in ast.walk(defined.get("get_init_inputs", ast.Pass()))
        if isinstance(node, ast.Constant) and _integer(node)
    ]
    for size in dict.fromkeys(_integer(node) or 0 for node in spelt):
        ours, theirs = ([n for n in nodes if n.value == size] for nodes in (spelt, passed))
        if size >= (8 if theirs else 2):
            dims[Dim(f"the {size}", size, bool(theirs))] = ours + theirs
    return dims


@functools.lru_cache(1)  # the judge reads the problem again for each solution
def _parsed(text: str, name: str) -> tuple[ast.Module, dict[Dim, list[ast.Constant]]]:
    tree = _Folding().visit(ast.parse(text, name))
    return tree, _find_dims(tree)


def construct(kind: Callable[..., Any], names: Named, seed: int, device: torch.device) -> Any:
    """As KernelBench does: on the CPU and from one seed, which is how two models get one set of
    weights, and in training mode."""
    sources.seed_all(seed, device)
    arguments = nests.mapped(lambda tensor: tensor.to(device), names["get_init_inputs"]())
    sources.seed_all(seed, device)
    model = kind(*arguments)
    return model.to(device) if isinstance(model, torch.nn.Module) else model


class KernelBench(Problem):
    def __init__(self, path: Path, device: torch.device) -> None:
        self.name, self.device, self._path = path.stem, device, path
        self._text = sources.for_device(sources.read(path), device)
        self.digest = sources.digest(self._text)
        try:
            self._tree, self._dims = _parsed(self._text, path.name)
        except (SyntaxError, ValueError) as error:
            raise sources.BadInput(f"{path} is not Python: {describe(error)}") from error
        except (RecursionError, MemoryError) as error:  # the second is the parser's word for it
            raise sources.BadInput(f"{path} is nested too deeply") from error
        self._latest: tuple[Sizes, Named] | None = None

    def dims(self) -> list[Dim]:
        return list(self._dims)

    def load(self, sizes: Sizes) -> Named:
        if self._latest is None or self._latest[0] != sizes:
            for dim, nodes in self._dims.items():
                for node in nodes:
                    node.value = sizes.get(dim.name, dim.size)
            sources.look_beside(self._path)
            sources.seed_all(0, self.device)  # for tensors that it draws as it loads
            names = vars(sources.execute("problem", str(self._path), self._text, self._tree))
            names.setdefault("get_init_inputs", list)
            for needed in ("Model", "get_inputs"):
                if not callable(names.get(needed)):
                    raise sources.BadInput(
                        f"{self._path} has no {needed}: a problem has Model, get_inputs and "
                        "get_init_inputs, and comes before the solutions"
                    )
            self._latest = dict(sizes), names
        return self._latest[1]

    def build(self, sizes: Sizes, seed: int) -> torch.nn.Module | None:
        names = self.load(sizes)
        model: torch.nn.Module = construct(names["Model"], names, seed, self.device)
        return model

    def arguments(self, example: int, sizes: Sizes) -> Named:
        names = self.load(sizes)
        try:
            with self.device:  # a GPU draws gigabytes far sooner
                drawn = names["get_inputs"]()
        except (RuntimeError, TypeError):
            if self.device.type == "cpu":
                raise
            drawn = names["get_inputs"]()
        if not isinstance(drawn, list | tuple):
            raise sources.BadInput(f"{self._path}: get_inputs must return a list of arguments")
        parameters = [*inspect.signature(names["Model"].forward).parameters.values()][1:]
        labels = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
        labels += [f"args[{i}]" for i in range(len(labels), len(drawn))]
        moved = nests.mapped(lambda tensor: tensor.to(self.device), list(drawn))
        return dict(zip(labels, moved, strict=False))

    def call(self, model: torch.nn.Module | None, arguments: Named) -> Named:
        assert model is not None
        return nests.leaves(model(*arguments.values()), "output")

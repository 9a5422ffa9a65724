"""Writes a kernel, its reference and its example as a target that another process can load.

What has a name at the top of a module is saved as that name, so that a reproducer sees a fix. A
lambda or an inner function is saved with its code, for the same interpreter to read. So is a
function that a script's main part defines, or whose variables it sets, since an import skips that.
"""

import ast
import dis
import inspect
import marshal
import pickle
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import IO, Any, NamedTuple

KERNEL = "ulpgate_checked"  # its name in saved_template.py


def _names_in(code: CodeType) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        yield from _names_in(inner) if isinstance(inner, CodeType) else ()


class Unsteady(NamedTuple):
    """The names of a module that may mean something else after a new import."""

    in_main: set[str]  # bound under `if __name__ == "__main__":`
    declared: set[str]  # `global` in some function

    def has(self, name: str) -> bool:
        return name in self.in_main or name in self.declared


def _bound_by(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    else:
        for child in ast.iter_child_nodes(node):
            yield from _bound_by(child)


def unsteady_in(module: ModuleType) -> Unsteady:
    has_source = str(getattr(module, "__file__", "")).endswith(".py")
    tree = ast.parse(inspect.getsource(module) if has_source else "")
    guards = (s for s in tree.body if isinstance(s, ast.If) and "'__name__'" in ast.dump(s.test))
    return Unsteady(
        {n for guard in guards if module.__name__ == "__main__" for n in _bound_by(guard)},
        {n for node in ast.walk(tree) if isinstance(node, ast.Global) for n in node.names},
    )


class _Pickler(pickle.Pickler):
    def __init__(self, file: IO[bytes], homes: list[ModuleType]) -> None:
        super().__init__(file)
        self._unsteady = {home.__name__: unsteady_in(home) for home in set(homes)}
        self._named = {
            id(value): (home, name)
            for home in homes
            for name, value in vars(home).items()
            if callable(value) and getattr(home, "__file__", None)
            if not self._unsteady[home.__name__].has(name) and not self._needs_main(value)
        }

    def _needs_main(self, value: Any) -> bool:
        if type(value) is not FunctionType or value.__globals__.get("__name__") != "__main__":
            return False
        names = {value.__qualname__, *_names_in(value.__code__)}
        return "__main__" in self._unsteady and bool(names & self._unsteady["__main__"].in_main)

    def persistent_id(self, value: Any) -> tuple[Any, ...] | None:
        if isinstance(value, ModuleType):
            return "module", value.__name__, getattr(value, "__file__", None)
        if id(value) in self._named:
            is_network = hasattr(value, "state_dict") and not isinstance(value, type)
            return "member", *self._named[id(value)], value.state_dict() if is_network else None
        if not isinstance(value, FunctionType):
            return None
        home: Any = sys.modules.get(value.__globals__.get("__name__", ""))
        if not getattr(home, "__file__", None) or self._needs_main(value):  # or a notebook's cells
            home = {
                n: value.__globals__[n] for n in _names_in(value.__code__) if n in value.__globals__
            }
        elif "<" not in value.__qualname__:
            return None
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        defaults = value.__defaults__, value.__kwdefaults__
        return "function", marshal.dumps(value.__code__), home, cells, defaults


def write(
    path: Path, kernel: object, description: Mapping[str, Any], homes: list[ModuleType]
) -> None:
    """Raises whatever pickling does. `description` has the arguments of @ulpgate.kernel."""
    with path.with_suffix(".pickle").open("wb") as file:
        _Pickler(file, homes).dump((kernel, dict(description)))
    shutil.copyfile(Path(__file__).parent / "target/saved_template.py", path)

"""A target that ulpgate.check wrote. The file beside it has the kernel, reference and example."""

import importlib
import importlib.util
import marshal
import pickle
import sys
from pathlib import Path
from types import CellType, FunctionType, ModuleType
from typing import Any

import ulpgate

homes: list[ModuleType] = []  # those that its parts come from, which a reproducer imports too


def module(name: str, file: str | None) -> ModuleType:
    """A script, or a test file that pytest found by its path, has no name to import."""
    if name == "__main__":
        name = "ulpgate_script"
    elif name in sys.modules or importlib.util.find_spec(name.partition(".")[0]):
        return importlib.import_module(name)
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def member(home: ModuleType, name: str, state: Any) -> Any:
    homes.extend([home] * (home not in homes))
    if state is not None:
        getattr(home, name).load_state_dict(state, assign=True)
    return getattr(home, name)


def function(code: bytes, home: Any, cells: list[Any], defaults: tuple[Any, Any]) -> Any:
    homes.extend([home] * (isinstance(home, ModuleType) and home not in homes))
    names = home if isinstance(home, dict) else vars(home)
    made = FunctionType(marshal.loads(code), names, None, defaults[0], tuple(map(CellType, cells)))
    made.__kwdefaults__ = defaults[1]
    return made


class Unpickler(pickle.Unpickler):
    def persistent_load(self, saved: tuple[Any, ...]) -> Any:
        return globals()[saved[0]](*saved[1:])


with Path(__file__).with_suffix(".pickle").open("rb") as saved_file:
    kernel, description = Unpickler(saved_file).load()
ulpgate_checked = ulpgate.kernel(**description)(kernel)

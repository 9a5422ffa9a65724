"""Finds a kernel that a reproducer cannot import by name, such as an adapter's or a lambda.

This file is copied beside reproducers, as repro_loader.py, so it imports nothing of ulpgate's.
"""

import contextlib
import functools
import importlib
import inspect
import random
import sys
import types
import unittest
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

declared: dict[int, dict[str, Any]] = {}  # the decorator's arguments, by id of what load() gave


def load(op: str, file: str, name: str = "", member: str = "", plan: Any = None) -> Any:
    """Runs `file` as the module `name`, and gives the kernel that it declares for `op`.

    `member` chooses among several. With a `plan`, it gives a function of a dict of the op's tensors
    and options, and a device, which puts them where the example has them.
    """
    path = next((p for folder in sys.path if (p := Path(folder, file)).is_file()), Path(file))
    found = []

    def kernel(given: str | None = None, /, **how: Any) -> Callable[[Any], Any]:
        def declare(function: Any) -> Any:
            named, unnamed = given or how.get("op"), _name_for(function, how.get("reference"))
            if op in ([named] if named else [unnamed, f"own_{unnamed}"]):
                found.append((function, how))
            return function

        return declare

    torch.manual_seed(0)  # for whatever the file draws
    random.seed(0)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(0)
    with _standing_in(kernel, path.parent):
        module = _run(path, name or path.stem)
    if member:
        chosen: Any = functools.reduce(getattr, member.split("."), module)
        chosen = inspect.unwrap(chosen, stop=lambda f: any(f is each for each, _ in found))
        found = [each for each in found if each[0] is chosen]
    if not found:
        raise ImportError(f"{path} declares no kernel for {op}")
    function, how = found[-1]
    if how.get("dtypes") in ((), []):
        raise ImportError(how["note"])
    if plan:
        arguments, given = importlib.import_module("repro_arguments"), how.get("example")
        examples = [] if given is None else arguments.examples_of(given, how["reference"])
        function = arguments.Form(function, how["reference"], examples, plan)
    declared[id(function)] = how
    return function


def _name_for(function: object, reference: object) -> str:
    names = [getattr(each, "__name__", "") for each in (function, reference)]
    names += [type(each).__name__ for each in (reference, function) if hasattr(each, "forward")]
    return next(filter(str.isidentifier, names), "op")[:27]


@contextlib.contextmanager
def _compiling() -> Iterator[None]:
    yield


@contextlib.contextmanager
def _standing_in(kernel: Callable[..., Any], folder: Path) -> Iterator[None]:
    """A real ulpgate, which a test run may have imported, comes back afterwards."""
    real = {n: sys.modules.pop(n) for n in list(sys.modules) if n.partition(".")[0] == "ulpgate"}
    stand_in = sys.modules["ulpgate"] = types.ModuleType("ulpgate")
    vars(stand_in).update(kernel=kernel, Unsupported=unittest.SkipTest, __path__=[])
    vars(stand_in).update(compiling=_compiling)
    vars(stand_in).update(patch=lambda *ops: ops[0] if ops and callable(ops[0]) else lambda f: f)
    vars(stand_in).update(Finding=AssertionError, CannotRun=RuntimeError)  # for a file of tests
    vars(stand_in).update(check=None, assert_matches=None, verify=None)
    adapters = sys.modules["ulpgate.adapters"] = types.ModuleType("ulpgate.adapters")
    adapters.__path__ = [str(folder)]  # their private modules are copied too
    try:
        yield
    finally:
        if "ulpgate" in real:
            for name in [n for n in sys.modules if n.partition(".")[0] == "ulpgate"]:
                del sys.modules[name]
            sys.modules.update(real)


def _run(path: Path, name: str) -> types.ModuleType:
    if package := name.rpartition(".")[0]:
        was_imported = name in sys.modules
        importlib.import_module(package)
        if name in sys.modules and not was_imported:  # the package has just run it
            return sys.modules[name]
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__, module.__package__ = str(path), package
    if path.stem == "__init__":
        module.__path__, module.__package__ = [str(path.parent)], name
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module

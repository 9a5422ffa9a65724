"""Finds a target's file, an adapter's or the user's, and runs it to gather its kernels."""

import importlib.machinery
import importlib.util
import json
import os
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from ulpgate import api, saving
from ulpgate.errors import LoadError, describe
from ulpgate.target import loaded

ADAPTERS = Path(__file__).parents[1] / "adapters"


class Source(NamedTuple):
    """A target's file, and how it is imported."""

    path: Path
    module_name: str
    search: str  # its folder's place in sys.path: "first", "last", or "" for an adapter
    folders: tuple[str, ...] = ()  # more for sys.path: above its package, and those of a test run
    kernel: str = ""  # the one function to take, by its name in the file
    dtypes: tuple[str, ...] = tuple(api.DTYPES)


def find(target: str) -> Source:
    if not target.endswith(".py"):
        adapters = sorted(path.stem for path in ADAPTERS.glob("[!_]*.py"))
        if target not in adapters:
            raise LoadError(
                f'target "{target}" is neither a .py file nor one of the adapters: '
                + ", ".join(adapters)
            )
        return Source(ADAPTERS / f"{target}.py", f"ulpgate_adapter_{target}", "")
    path = Path(target).absolute()
    if not path.is_file():
        raise LoadError(f"{path}: no such file")
    # As for a script, the folder comes first, unless it would hide a module that others need.
    taken = not path.stem.isidentifier() or _names_another_module(path)
    needed = sys.stdlib_module_names | {"torch", "triton", "numpy", "sympy"}
    hides = taken or any(sibling.stem in needed for sibling in path.parent.glob("*.py"))
    name = "ulpgate_target" if taken else path.stem
    source = Source(path, name, "last" if hides else "first")

    chosen = json.loads(os.environ.pop(api.SELECTION, "{}"))
    package = chosen.pop("package", "").split(".")
    if package != [folder.name for folder in path.parents[: len(package)]][::-1]:
        package = []
    if not package and re.search(rb"^\s*from\s+\.", path.read_bytes(), re.MULTILINE):
        while (path.parents[len(package)] / "__init__.py").is_file():
            package.insert(0, path.parents[len(package)].name)
    source = source._replace(**chosen)
    if not package:
        return source
    name = ".".join(package if path.stem == "__init__" else [*package, path.stem])
    above = str(path.parents[len(package)])
    return source._replace(module_name=name, search="last", folders=(above, *source.folders))


def load(source: Source, *, needs_kernels: bool = True) -> tuple[ModuleType, list[api.Declaration]]:
    loaded.watch()
    sys.path[:0] = source.folders
    if source.search:
        sys.path.insert(0 if source.search == "first" else len(sys.path), str(source.path.parent))
    try:
        with api.collecting(keeps_failures=needs_kernels) as declarations:
            module = _run(source)
    except BaseException as error:
        raise LoadError(_why_not_loaded(source, error)) from error

    if source.kernel:
        function: object = module
        for name in source.kernel.split("."):
            function = getattr(function, name, None)
        declarations = [_restricted(each, source) for each in api.declarations_of(function)]
        if source.kernel == saving.KERNEL:  # the function may have been declared before
            declarations = declarations[-1:]
        if not declarations:
            raise LoadError(
                f"importing {source.path} declares no kernel named {source.kernel}: "
                "it is checked in a new process, so it must be declared on import"
            )
    if needs_kernels and not declarations and not api.patches:
        raise LoadError(
            f"{source.path} declares no kernel: mark a function with, for example, "
            '@ulpgate.kernel("rms_norm")'
        )
    seen: dict[str, api.Declaration] = {}
    for declaration in declarations:
        first = seen.setdefault(declaration.op, declaration)
        if first is not declaration:
            raise LoadError(
                f"{source.path} declares two kernels for {first.op}, {name_of(first)} and "
                f"{name_of(declaration)}: a target has one for each op, so use two files"
            )
    return module, declarations


def _run(source: Source) -> ModuleType:
    if package := source.module_name.rpartition(".")[0]:
        importlib.import_module(package)
        if source.module_name in sys.modules:  # the package has imported it
            return sys.modules[source.module_name]
    loader = importlib.machinery.SourceFileLoader(source.module_name, str(source.path))
    spec = importlib.util.spec_from_file_location(source.module_name, source.path, loader=loader)
    assert spec is not None
    module = sys.modules[source.module_name] = importlib.util.module_from_spec(spec)
    # Not through the bytecode cache, which misses an edit made within the same second.
    exec(loader.source_to_code(source.path.read_bytes(), str(source.path)), vars(module))
    return module


def _restricted(declaration: api.Declaration, source: Source) -> api.Declaration:
    return declaration._replace(dtypes=tuple(d for d in declaration.dtypes if d in source.dtypes))


def name_of(declaration: api.Declaration) -> str:
    return str(getattr(declaration.function, "__name__", type(declaration.function).__name__))


def _names_another_module(path: Path) -> bool:
    if path.stem in sys.modules:
        return True
    spec = importlib.util.find_spec(path.stem)
    return spec is not None and (spec.origin is None or Path(spec.origin) != path)


def _why_not_loaded(source: Source, error: BaseException) -> str:
    what = str(source.path) if source.search else f"the {source.path.stem} adapter"
    if not isinstance(error, ModuleNotFoundError):
        return f"{what} raised {describe(error)}"
    frames = describe(error).partition("\n")[2] if source.search else ""
    return (
        f"{what} needs the module {error.name}, which {sys.executable} lacks. "
        f"Install it there, or set ULPGATE_PYTHON to a Python that has it\n{frames}"
    ).rstrip()

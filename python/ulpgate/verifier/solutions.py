"""Loads a solution: a file with `ModelNew`, or the JSON of FlashInfer-Bench or SOL-ExecBench."""

import dataclasses
import fcntl
import importlib
import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

import torch

from ulpgate import api
from ulpgate.verifier import sources
from ulpgate.verifier.definitions import Definition
from ulpgate.verifier.kernelbench import KernelBench
from ulpgate.verifier.launches import Launches
from ulpgate.verifier.sources import BadInput, member

_COMPILED = (".cu", ".cpp", ".cc", ".cxx", ".c")


@dataclasses.dataclass
class Solution:
    entry: Callable[..., Any]  # a model's class, or a function
    takes_results: bool = False  # as its last arguments, to write into
    gets_zeros: bool = False  # in those, as SOL-ExecBench promises


def own_folder(*texts: str) -> Path:
    """For what is built from those texts. Many solutions give their extensions one name."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "torch_extensions")
    root = Path(os.environ.get("TORCH_EXTENSIONS_DIR") or cache).absolute()
    folder = root / "ulpgate" / sources.digest(torch.__version__, sys.version, *texts)
    folder.mkdir(parents=True, exist_ok=True)
    with api.compiling():  # another worker may be building the same
        fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)
    for stale in folder.glob("*/lock"):  # PyTorch would wait for ever for a build that was killed
        stale.unlink()
    os.environ["TORCH_EXTENSIONS_DIR"] = str(folder)
    return folder


def _takes_results(function: Callable[..., Any], problem: Definition) -> bool:
    """For a solution that does not say."""
    try:
        inspect.signature(function).bind(*problem.inputs)
    except (TypeError, ValueError):
        return True
    return False


def _entry(module: object, name: str, place: object) -> Callable[..., Any]:
    found: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(found):
        raise BadInput(f"{place} has no {name}")
    return found


def _load_file(path: Path, problem: KernelBench | Definition, launches: Launches) -> Solution:
    text = sources.for_device(sources.read(path), problem.device)
    if "cpp_extension" in text:
        own_folder(text)
        launches.watch_extensions()
    sources.look_beside(path)
    if isinstance(problem, Definition):
        run = _entry(sources.execute("solution", str(path), text), "run", path)
        return Solution(run, _takes_results(run, problem))
    given = {name: value for name, value in problem.load({}).items() if name != "ModelNew"}
    module = sources.execute("solution", str(path), text, given=given)  # as KernelBench does
    return Solution(_entry(module, "ModelNew", path))


def _unpack(files: dict[str, str]) -> Path:
    folder = own_folder(*files, *files.values()) / "sources"
    for name, text in files.items():
        file = folder / name
        if not file.is_file() or file.read_bytes() != text.encode():  # or it would be built again
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text.encode())
    return folder


def _build(spec: dict[str, Any], folder: Path, names: list[str], launches: Launches) -> object:
    """With the flags that each benchmark would use."""
    files = [str(folder / name) for name in names if name.endswith(_COMPILED)]
    cuda = [file for file in files if file.endswith(".cu")]
    is_sol, options = "languages" in spec, spec.get("compile_options")
    words = [word.lower() for key in ("dependencies", "languages") for word in spec.get(key) or []]
    libraries = [f"-l{name}" for name in ("cublas", "cudnn") if name in words]
    if cuda or spec.get("language") == "cuda":
        launches.require_cuda()
    if (spec.get("binding") or ("torch" if is_sol else "tvm-ffi")) != "torch":
        try:
            tvm_ffi, builder = map(importlib.import_module, ("tvm_ffi", "tvm_ffi.cpp"))
        except ImportError as error:
            raise api.Unsupported("its binding needs the package apache-tvm-ffi") from error
        with launches.building():
            library = builder.build(
                name="solution",
                cpp_files=[file for file in files if file not in cuda],
                cuda_files=cuda,
                extra_include_paths=[str(folder)],
                extra_ldflags=["-lcuda", "-lcublas"] if cuda else [],
                build_directory=str(folder.parent / "tvm_ffi"),
            )
        return tvm_ffi.load_module(library)
    from torch.utils import cpp_extension

    usual = {"cuda_cflags": ["-O3", "--use_fast_math"], "ld_flags": ["-lcuda"]}
    flags = {} if options is None else usual | options
    cutlass = os.environ.get("CUTLASS_DIR", "/usr/local/cutlass")
    launches.watch_extensions()
    return cpp_extension.load(
        "benchmark_kernel",
        files,
        extra_cflags=flags.get("cflags"),
        extra_cuda_cflags=flags.get("cuda_cflags"),
        extra_ldflags=[*(flags.get("ld_flags") or []), *libraries],
        extra_include_paths=[str(folder), f"{cutlass}/include", f"{cutlass}/tools/util/include"],
    )


def read_package(path: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """The `spec` of a solution's JSON, and the text of each of its files."""
    whole = sources.parse_object(sources.read(path), path)
    spec, place = member(whole, "spec", dict, path), f'{path}: "spec"'
    for key in ("dependencies", "languages"):
        sources.strings(spec, key, place)
    options = sources.optional(spec, "compile_options", dict, place)
    for key in ("cflags", "cuda_cflags", "ld_flags"):
        sources.strings(options, key, f'{path}: "compile_options"')
    if not isinstance(spec.get("destination_passing_style"), bool | None):
        raise BadInput(f'{place} needs "destination_passing_style", as true or false')
    files = {}
    for source in member(whole, "sources", list, path):
        name = member(source, "path", str, f"{path}: a source")
        if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
            raise BadInput(f"{path}: the source {name} lies outside the solution's folder")
        files[name] = sources.text_in(source, "content", f"{path}: {name}")
    if (file := member(spec, "entry_point", str, place).partition("::")[0]) not in files:
        raise BadInput(f"{path}: the entry point is in {file}, which is not among its sources")
    return spec, files


def _load_json(path: Path, problem: Definition, launches: Launches) -> Solution:
    spec, files = read_package(path)
    files |= {
        n: sources.for_device(t, problem.device) for n, t in files.items() if n.endswith(".py")
    }
    file, _, name = spec["entry_point"].partition("::")
    folder, name = _unpack(files), name or "run"
    if file.endswith(".py"):
        if any("cpp_extension" in text for text in files.values()):
            launches.watch_extensions()
        sys.path[:0] = [str(folder), str(folder.parent)]  # its imports may be relative, or not
        module = importlib.import_module(".".join([folder.name, *Path(file).with_suffix("").parts]))
        entry = _entry(module, name, f"{path}: {file}")
    else:
        built = _build(spec, folder, list(files), launches)
        entry = launches.noting(name, _entry(built, name, f"{path}: {file}"))
    takes_results = spec.get("destination_passing_style")
    if takes_results is None:
        takes_results = not file.endswith(".py") or _takes_results(entry, problem)
    return Solution(entry, takes_results, gets_zeros="languages" in spec)


def load(path: Path, problem: KernelBench | Definition, launches: Launches) -> Solution:
    if path.suffix != ".json":
        return _load_file(path, problem, launches)
    if not isinstance(problem, Definition):
        raise BadInput(f"{path} is JSON, and this problem's solutions are files with ModelNew")
    return _load_json(path, problem, launches)

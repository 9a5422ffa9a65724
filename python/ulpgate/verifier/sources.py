"""The text of problems and solutions: reading it, fitting it to a CPU, and running it."""

import ast
import hashlib
import importlib.util
import io
import json
import linecache
import random
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

LARGEST_SIZE = 1 << 40
_LARGEST = 16 << 20  # bytes, as in ci/verify/solutions.h
_FOR_CPU = (
    (r"""(?:\bf)?(["'])cuda(:(\d+|\{[^{}"']*\}))?\1""", '"cpu"'),
    (r"\.cuda\([^()\n]*\)", ".cpu()"),
    (r"\.is_cuda\b", ".is_cpu"),
)


class BadInput(Exception):
    """A file is not in its format. The text is the whole message."""


def read(path: Path) -> str:
    """As Python reads a module: without a byte-order mark, and with plain line ends."""
    try:
        if path.stat().st_size > _LARGEST:
            raise BadInput(f"{path} is larger than the limit of {_LARGEST >> 20} MiB")
        return importlib.util.decode_source(path.read_bytes())
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise BadInput(f"{path} is not UTF-8 text: {error}") from error
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from error


def parse_object(text: str, place: object) -> dict[str, Any]:
    try:
        found = json.loads(text)
    except ValueError as error:
        raise BadInput(f"{place} is not JSON: {error}") from error
    except RecursionError as error:
        raise BadInput(f"{place} is nested too deeply") from error
    if not isinstance(found, dict):
        raise BadInput(f"{place} must hold a JSON object")
    return found


def member(owner: object, key: str, kind: type, place: object) -> Any:
    """An integer is a size."""
    value = owner.get(key) if isinstance(owner, dict) else None
    if type(value) is not kind or (isinstance(value, int) and not 0 <= value <= LARGEST_SIZE):
        sort = {dict: "an object", list: "a list", str: "a string", int: "a size from 0 to 2^40"}
        raise BadInput(f'{place} needs "{key}", as {sort[kind]}')
    return value


def optional(owner: dict[str, Any], key: str, kind: type, place: object) -> Any:
    """Empty if it is absent or null."""
    return kind() if owner.get(key) is None else member(owner, key, kind, place)


def strings(owner: dict[str, Any], key: str, place: object) -> list[str]:
    found: list[str] = optional(owner, key, list, place)
    if not all(isinstance(each, str) for each in found):
        raise BadInput(f'{place} needs "{key}", as a list of strings')
    return found


def text_in(owner: object, key: str, place: object) -> str:
    """A file's text that JSON holds, as read() would give it."""
    text: str = member(owner, key, str, place)
    return re.sub("\r\n?", "\n", text.removeprefix("\ufeff"))


def digest(*texts: str) -> str:
    return hashlib.blake2b(json.dumps(texts).encode(), digest_size=16).hexdigest()


def for_device(text: str, device: torch.device) -> str:
    """On a CPU, "cuda" means the CPU: so a file's path for GPUs is what runs, and not a fallback.
    A file that builds an extension has C++ in its strings, and is left alone."""
    if device.type == "cpu" and "cpp_extension" not in text:
        if "triton" in text or ".is_cuda" in text:  # whose answer this one must agree with
            text = text.replace("torch.cuda.is_available()", "True")
        for pattern, replacement in _FOR_CPU:
            text = re.sub(pattern, replacement, text)
    return text


def execute(
    name: str,
    path: str,
    text: str,
    tree: ast.Module | None = None,
    given: dict[str, Any] | None = None,
) -> ModuleType:
    """Runs the text, or a tree that was made from it, as a module that starts with `given`."""
    module = sys.modules[name] = ModuleType(name)
    vars(module).update({k: v for k, v in (given or {}).items() if not k.startswith("__")})
    module.__file__ = path
    # Triton reads it. splitlines() would also break at a form feed, where Python does not.
    linecache.cache[path] = len(text), None, list(io.StringIO(text)), path
    exec(compile(tree or text, path, "exec", dont_inherit=True), vars(module))
    return module


def look_beside(path: Path) -> None:
    """For modules, after everywhere else."""
    if (folder := str(path.absolute().parent)) not in sys.path:
        sys.path.append(folder)


def seed_all(seed: int, device: torch.device) -> None:
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed % 2**32)
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)

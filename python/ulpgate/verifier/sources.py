"""The text of problems and solutions: reading it, fitting it to a CPU, and running it."""

import ast
import hashlib
import json
import linecache
import random
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

_FOR_CPU = (
    (r"""(?:\bf)?(["'])cuda(:(\d+|\{[^{}"']*\}))?\1""", '"cpu"'),
    (r"\.cuda\([^()\n]*\)", ".cpu()"),
    (r"\.is_cuda\b", ".is_cpu"),
)


class BadInput(Exception):
    """A file is not in its format. The text is the whole message."""


def read(path: Path) -> str:
    """Without a byte-order mark, and with plain line ends."""
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not UTF-8 text: byte {error.start} is not valid") from error
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from error


def parse_object(text: str, place: object) -> dict[str, Any]:
    try:
        found = json.loads(text)
    except ValueError as error:
        raise BadInput(f"{place} is not JSON: {error}") from error
    if not isinstance(found, dict):
        raise BadInput(f"{place} must hold a JSON object")
    return found


def member(owner: object, key: str, kind: type, place: object) -> Any:
    value = owner.get(key) if isinstance(owner, dict) else None
    if not isinstance(value, kind):
        sort = {dict: "an object", list: "a list", str: "a string", int: "an integer"}[kind]
        raise BadInput(f'{place} needs "{key}", as {sort}')
    return value


def digest(*texts: str) -> str:
    return hashlib.blake2b(json.dumps(texts).encode(), digest_size=16).hexdigest()


def for_device(text: str, device: torch.device) -> str:
    """On a CPU, "cuda" means the CPU: so a file's path for GPUs is what runs, and not a fallback.
    A file that builds an extension has C++ in its strings, and is left alone."""
    if device.type == "cpu" and "cpp_extension" not in text:
        for pattern, replacement in _FOR_CPU:
            text = re.sub(pattern, replacement, text)
        if "triton" in text:
            text = text.replace("torch.cuda.is_available()", "True")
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
    linecache.cache[path] = len(text), None, text.splitlines(keepends=True), path  # Triton reads it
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

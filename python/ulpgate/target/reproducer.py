"""Renders a finding's repro.py from repro_template.py and the tensors.json that C wrote."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

from ulpgate.reference.outline.definition import OwnOp
from ulpgate.target.loading import Source
from ulpgate.target.ops import Op

_PACKAGE = Path(__file__).parents[1]
_BLANK = "CASE: dict[str, Any] = {}\n"
_WIDTH = 100


def write(source: Source, op: Op, device: object, folder: Path) -> Path:
    declared = op.declaration
    case = json.loads((folder / "tensors.json").read_text(encoding="utf-8"))
    if case.pop("format", None) != 1 or case.get("op") != declared.op:
        raise ValueError(f"{folder / 'tensors.json'} is not a case of {declared.op} in format 1")

    # A user's file is run where it lies, so that the reproducer sees a fix.
    target: dict[str, object] = {"file": str(source.path), "module": source.module_name}
    target["search"] = source.search
    if source.folders:
        target["folders"] = list(source.folders)
    if source.kernel:
        target["kernel"] = source.kernel
    if not source.search:
        target["file"] = f"{source.path.stem}_adapter.py"
        # A variant, such as torch_compile, runs the adapter that its name starts with.
        for stem in {source.path.stem, source.path.stem.partition("_")[0]}:
            if (adapter := source.path.with_stem(stem)).is_file():
                shutil.copyfile(adapter, folder / f"{stem}_adapter.py")
        for helper in source.path.parent.glob("_[a-z]*.py"):
            shutil.copyfile(helper, folder / helper.name)
    if "triton" in sys.modules:
        shutil.copyfile(_PACKAGE / "triton/interpreter.py", folder / "triton_repairs.py")

    head = {"summary": case.pop("summary"), "target": target, "triton": "triton" in sys.modules}
    if op.own and op.form:
        for helper in ("arguments.py", "launching.py"):
            shutil.copyfile(_PACKAGE / "target" / helper, folder / helper)
        for call in (*case.get("earlier", ()), case):
            call["options"] = {n: op.own.as_written(n, each) for n, each in call["options"].items()}
        head |= {"plan": json.loads(json.dumps(op.form.plan)), "declared_as": op.own.declared_as}
        _restride(case, op.own)
    else:
        case["signature"] = op.signature  # tensors.json does not name an absent optional tensor
    template = (_PACKAGE / "target/repro_template.py").read_text(encoding="utf-8")
    filled = template.replace(_BLANK, f"CASE: dict[str, Any] = {_literal(head | case, 0)}\n", 1)
    path = folder / "repro.py"
    path.write_text(filled, encoding="utf-8")
    return path


def _restride(case: dict[str, Any], own: OwnOp) -> None:
    """An example runs with its own strides, which are none of C's layouts."""
    for entry in case["inputs"] if "example" in case else ():
        entry["strides"] = list(
            own.draft.examples[case["example"] - 1].values[entry["name"]].stride()
        )


def _literal(value: object, depth: int) -> str:
    """Python source for JSON data. Every string goes through repr, so none can become code."""
    flat, inner = repr(value), "    " * (depth + 1)
    if not isinstance(value, dict | list) or len(inner) + len(flat) < _WIDTH - 16:
        return flat
    if isinstance(value, dict):
        lines = [f"{key!r}: {_literal(item, depth + 1)}," for key, item in value.items()]
    elif any(isinstance(item, dict) for item in value):
        lines = [f"{_literal(item, depth + 1)}," for item in value]
    else:
        lines = [""]
        for item in value:
            if len(inner) + len(lines[-1]) + len(repr(item)) >= _WIDTH:
                lines.append("")
            lines[-1] += f"{item!r}, "
    body = "".join(f"{inner}{line.rstrip()}\n" for line in lines)
    return f"{flat[0]}\n{body}{inner[4:]}{flat[-1]}"

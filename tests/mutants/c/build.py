"""Builds the wrong kernels of mutants.json: each is our `cpu` kernel for one op, after a few edits.

    python tests/mutants/c/build.py FOLDER [NAME...]

A mutant's `kinds` are the findings that its mistake can give, of which the fuzzer must report at
least one. Each edit replaces text that occurs exactly once in a file under kernels/cpu.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
KERNELS = HERE.parents[2] / "kernels"
MUTANTS = {m["name"]: m for m in json.loads((HERE / "mutants.json").read_text(encoding="utf-8"))}

# One op, and no second version of each function for AVX2, to keep the build short.
FLAGS = ["-std=c11", "-O1", "-ffp-contract=off", "-DVECTORISED=", "-shared", "-fPIC"]
FLAGS += ["-fvisibility=hidden", "-Werror=implicit-function-declaration"]


def apply_edit(name, source, edit):
    """`old` and `new` are lists of lines, of which the first and last may be partial."""
    path = source / edit["file"]
    text, old = path.read_text(encoding="utf-8"), "\n".join(edit["old"])
    if text.count(old) != 1:
        raise ValueError(
            f"mutant {name}: kernels/cpu/{edit['file']} has this text {text.count(old)} times, "
            f"not once; update mutants.json:\n{old}"
        )
    path.write_text(text.replace(old, "\n".join(edit["new"])), encoding="utf-8")


def build(name, folder):
    """Compiles a mutant, and returns the path of its plug-in: FOLDER/NAME.so."""
    if name not in MUTANTS:
        raise ValueError(f'mutant "{name}" is not one of {", ".join(MUTANTS)}')
    op = MUTANTS[name]["op"]
    library = Path(folder).resolve() / f"{name}.so"
    library.parent.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory() as scratch:
        source = Path(shutil.copytree(KERNELS / "cpu", Path(scratch) / "cpu"))
        for edit in MUTANTS[name]["edits"]:
            apply_edit(name, source, edit)
        (source / "ops" / "list.h").write_text(f"KERNEL({op})\n", encoding="utf-8")
        compiler = shlex.split(os.environ.get("CC") or "cc")
        includes = [f"-I{path}" for path in (source, KERNELS / "common", KERNELS / "include")]
        files = [*sorted(source.glob("*.c")), source / "ops" / f"{op}.c"]
        subprocess.run([*compiler, *FLAGS, *includes, *files, "-o", library, "-lm"], check=True)
    return library


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for chosen in sys.argv[2:] or MUTANTS:
        print(build(chosen, sys.argv[1]))

"""Includes point one way: between folders, between subfolders, and between files."""

import graphlib
import re
from pathlib import PurePath

import pytest
from support.command import ROOT

# A folder may include its own files and those of the lines above it. Folders on one line may not
# include each other. So `kernels` and `oracle` share no arithmetic: a mistake in it would cancel
# itself. A file counts for the innermost folder that is listed.
LAYERS = """
base
oracle/include kernels/include
oracle/graph
oracle/ops oracle/budget
oracle/cpu
oracle/gpu
kernels
fuzz/case
fuzz/trial
fuzz/search
fuzz/workers
fuzz/report
fuzz/findings
fuzz
ci/converge/verdict
ci/converge/native ci/converge/server
ci/converge/hf ci/converge/checkpoints
ci/converge ci/verify
ci/gate
ci/runner/config ci/runner/code ci/runner/jobs ci/render
ci/runner
ci/slurm ci/github ci/setup ci/verify/cluster
dashboard/common
dashboard/store
dashboard/web
dashboard/pages dashboard
cli
cli/commands
"""
LEVELS = {name: level for level, line in enumerate(LAYERS.split("\n")) for name in line.split()}
PUBLIC = {"ulpgate/op.h": "oracle/include", "ulpgate/target.h": "kernels/include"}
SOURCES = (".c", ".h", ".cu", ".cuh", ".cl")


def folder_of(path):
    return next((str(f) for f in PurePath(path).parents if str(f) in LEVELS), None)


def includes(text):
    names = re.findall(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', text, re.MULTILINE)
    return [f"{PUBLIC[name]}/{name}" if name in PUBLIC else name for name in names]


def violations(path, text):
    own = folder_of(path)
    for name in includes(text):
        other = folder_of(name)
        shares_arithmetic = path.startswith("kernels/") and name.startswith("oracle/")
        comes_later = other and other != own and LEVELS[other] >= LEVELS[own]
        if ".." in name or shares_arithmetic or comes_later:
            yield name


def sort_modules(sources):
    """A header and its C file are one module. Raises CycleError."""
    needs = {}
    for path, text in sources.items():
        module = path.rsplit(".", 1)[0]
        named = {name.rsplit(".", 1)[0] for name in includes(text)}
        needs.setdefault(module, set()).update(named - {module})
    return list(graphlib.TopologicalSorter(needs).static_order())


@pytest.fixture(scope="module")
def sources():
    tops = {name.split("/")[0] for name in LEVELS}
    paths = [path for top in tops for path in (ROOT / top).rglob("*") if path.suffix in SOURCES]
    return {str(path.relative_to(ROOT)): path.read_text() for path in paths}


def test_no_folder_includes_a_later_one(sources):
    assert {folder_of(path) for path in sources} == set(LEVELS)
    found = [f"{p} includes {name}" for p, text in sources.items() for name in violations(p, text)]
    assert found == []


def test_no_files_include_each_other_in_a_circle(sources):
    order = sort_modules(sources)
    assert order.index("base/error") < order.index("cli/main")


def test_the_checks_see_each_kind_of_violation():
    text = '#include "cli/terminal.h"\n# include <ulpgate/op.h>\n#include "../oracle/dot.h"\n'
    text += '#include "base/error.h"\n#include <math.h>\n#include "rows.h"\n'
    assert list(violations("kernels/cpu/rows.c", text)) == [
        "cli/terminal.h",
        "oracle/include/ulpgate/op.h",
        "../oracle/dot.h",
    ]
    assert list(violations("fuzz/case/case.c", '#include "fuzz/trial/trial.h"'))
    with pytest.raises(graphlib.CycleError):
        sort_modules({"a.c": '#include "b.h"', "b.c": '#include "a.h"'})

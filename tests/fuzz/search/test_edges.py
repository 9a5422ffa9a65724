"""The edges of an instrumented plug-in lead the search to a bug that it would not draw."""

import subprocess
from pathlib import Path

import pytest
from support.command import ROOT


@pytest.mark.parametrize(
    ("compiler", "status"),
    [
        pytest.param("clang -fsanitize=fuzzer-no-link", 1, marks=pytest.mark.soak),
        ("gcc -fsanitize-coverage=trace-pc", 1),
        ("gcc", 0),
    ],
)
def test_only_edges_lead_to_the_centre_of_the_maze(ulpgate, compiler, status):
    source, library = Path(__file__).with_name("maze.c"), ulpgate.folder / "maze.so"
    flags = ["-shared", "-fPIC", f"-I{ROOT / 'kernels/include'}"]
    subprocess.run([*compiler.split(), *flags, source, "-o", library], check=True)
    run = ulpgate("fuzz", "--target", library, "--runs", 60000, "--seed", 1, "--jobs", 1)
    assert run.status == status, run

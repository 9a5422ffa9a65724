"""The fuzzer finds each wrong kernel from an empty corpus, and its reproducer shows the fault."""

import ast
from pathlib import Path

import pytest
from mutants.c.build import MUTANTS, build
from support.command import SOAK

PYTHON_MUTANTS = {path.stem: path for path in sorted(Path(__file__).parent.glob("python/*.py"))}
SEEDS = range(1, 6 if SOAK else 2)


def hunt(ulpgate, target, kinds, seed, budgets):
    """Each budget is a fresh start, so that an easy mutant does not pay for a hard one."""
    for runs in budgets:
        run = ulpgate("fuzz", "--target", target, "--runs", runs, "--seed", seed, "--corpus", runs)
        assert run.status in (0, 1), run
        found = [finding for finding in run.findings if finding["kind"] in kinds]
        if found:
            return found[0]
    pytest.fail(f"no finding of kind {kinds} in {runs} cases: {run}")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", MUTANTS)
def test_c_mutant_is_found(ulpgate, name, seed):
    library = build(name, ulpgate.folder)
    finding = hunt(ulpgate, library, MUTANTS[name]["kinds"], seed, (2_000, 30_000, 400_000))
    assert finding["name"] == MUTANTS[name]["op"]
    shown = ulpgate.reproduce(finding)
    assert shown.status not in (0, 3) and finding["summary"] in shown.out, shown
    assert ulpgate("replay", finding["folder"], "--target", "cpu").status == 0


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", PYTHON_MUTANTS)
def test_python_mutant_is_found(ulpgate, name, seed):
    path = PYTHON_MUTANTS[name]
    (kinds,) = (
        ast.literal_eval(node.value)
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.Assign) and node.targets[0].id == "KINDS"
    )
    finding = hunt(ulpgate, path, kinds, seed, (150, 2_000))
    if SOAK:  # each costs a start of PyTorch, and tests/python has one of every kind
        assert ulpgate.reproduce(finding).status == 1

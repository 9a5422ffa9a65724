"""The fuzzer finds each wrong kernel from an empty corpus, and its reproducer shows the fault."""

import ast
import json
from pathlib import Path

import pytest
from mutants.c.build import MUTANTS, build
from support.command import SOAK

PYTHON_MUTANTS = {path.stem: path for path in sorted(Path(__file__).parent.glob("python/*.py"))}
CATALOGUES = sorted(Path(__file__).parent.glob("python/catalogue/*_mistakes.py"))
SEEDS = range(1, 6 if SOAK else 2)


def constant(path, name):
    """Read without running the file, which declares kernels."""
    (value,) = (
        ast.literal_eval(node.value)
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name
    )
    return value


def fuzz_afresh(ulpgate, target, seed, runs, ops=()):
    nothing = ("--corpus", runs, "--seeds", "none")
    run = ulpgate("fuzz", *ops, "--target", target, "--runs", runs, "--seed", seed, *nothing)
    assert run.status in (0, 1), run
    return run


def hunt(ulpgate, target, kinds, seed, budgets):
    """Each budget is a fresh start, so that an easy mutant does not pay for a hard one."""
    for runs in budgets:
        run = fuzz_afresh(ulpgate, target, seed, runs)
        found = [finding for finding in run.findings if finding["kind"] in kinds]
        if found:
            return found[0]
    pytest.fail(f"no finding of kind {kinds} in {runs} cases: {run}")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", list(MUTANTS)[:: 1 if SOAK else 8])
def test_c_mutant_is_found(ulpgate, name, seed):
    library = build(name, ulpgate.folder)
    finding = hunt(ulpgate, library, MUTANTS[name]["kinds"], seed, (2_000, 30_000, 400_000))
    assert finding["name"] == MUTANTS[name]["op"]
    shown = ulpgate.reproduce(finding)
    assert shown.status not in (0, 3) and finding["summary"] in shown.out, shown
    assert ulpgate("replay", finding["folder"], "--target", "cpu").status == 0


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", list(PYTHON_MUTANTS)[:: 1 if SOAK else 9])
def test_python_mutant_is_found(ulpgate, name, seed):
    path = PYTHON_MUTANTS[name]
    finding = hunt(ulpgate, path, constant(path, "KINDS"), seed, (150, 2_000))
    if SOAK:  # each costs a start of PyTorch, and tests/python has one of every kind
        assert ulpgate.reproduce(finding).status == 1


@pytest.mark.soak
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("path", CATALOGUES[: None if SOAK else 1], ids=lambda path: path.stem)
def test_every_mutant_of_a_catalogue_is_found(ulpgate, path, seed):
    """One process serves them all, and those that it misses get a larger share of the next."""
    left = constant(path, "FAULTS")
    for runs in (600, 2_000, 10_000):
        run = fuzz_afresh(ulpgate, path, seed, runs, list(left))
        for finding in run.findings:
            reached = set(finding["tensors"]) & set(left.get(finding["name"], "").split())
            if reached and finding["kind"] == "value":
                del left[finding["name"]]
        if not left:
            return
    pytest.fail(f"not found in {runs} cases: {', '.join(left)}: {run}")


def test_every_op_has_two_mutants(ulpgate):
    ops = [op["name"] for op in json.loads(ulpgate("list", "--json", "-").out)["ops"]]
    mutated = [mutant["op"] for mutant in MUTANTS.values()]
    mutated += [op for path in CATALOGUES for op in constant(path, "FAULTS")]
    assert [op for op in ops if mutated.count(op) < 2] == []

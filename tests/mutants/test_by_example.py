"""Wrong kernels that are given only a reference and an example, and the same kernels put right."""

from pathlib import Path

import pytest
from mutants.test_mutants import CATALOGUES, PYTHON_MUTANTS, constant
from support.command import SOAK, need_gpu

FOLDER = Path(__file__).parent / "by_example"
TARGETS = [FOLDER / f"{name}.py" for name in ("published", "narrow", "structured", "stateful")]
FAULTS = {
    op: (path, words) for path in TARGETS for op, words in constant(path, "FAILS_WHEN").items()
}
ON_A_GPU = ("ignores_the_stream", "captures_no_reset")
QUICK = ("scan_wide_stride",)

# The catalogue's mutants, each with the kinds of finding that count.
KINDS = {name: constant(path, "KINDS") for name, path in PYTHON_MUTANTS.items()}
KINDS |= {
    f"{path.stem.removesuffix('_mistakes')}_{op}": ("value",)
    for path in CATALOGUES
    for op in constant(path, "FAULTS")
}
QUICK_OF_THE_CATALOGUE = ("forward_jsd",)


def hunt(ulpgate, op, target, is_it, **environment):
    """It stops at the first length of run that finds it. The last is the default."""
    for length in (["--runs", 60], ["--runs", 500], []):
        run = ulpgate("fuzz", op, "--target", target, "--seed", 1, *length, **environment)
        if found := next(filter(is_it, run.findings), None):
            return found
    pytest.fail(f"not found: {run}")


@pytest.mark.parametrize("op", FAULTS if SOAK else QUICK + ON_A_GPU)
def test_a_fault_is_found_and_its_reproducer_shows_it_until_it_is_fixed(ulpgate, op):
    path, words = FAULTS[op]
    if op in ON_A_GPU:
        need_gpu()
    finding = hunt(ulpgate, op, path, lambda each: words in each.get("fails_when", ""), FAULT=1)
    assert ulpgate.reproduce(finding, FAULT=1).status == 1
    if SOAK:
        assert ulpgate.reproduce(finding).status == 0


@pytest.mark.soak
@pytest.mark.parametrize("op", ["attention_half_accumulator", "grouped_topk_mask"])
def test_a_fault_that_values_bring_about_in_several_ways_is_one_finding(ulpgate, op):
    run = ulpgate("fuzz", op, "--target", TARGETS[0], "--seed", 2, "--runs", 300, FAULT=1)
    assert len(run.findings) == 1, run


@pytest.mark.soak  # tests/python has right kernels of these kinds
@pytest.mark.parametrize("seed", range(1, 11 if SOAK else 2))
@pytest.mark.parametrize("path", TARGETS, ids=lambda path: path.stem)
def test_without_its_fault_each_passes(ulpgate, path, seed):
    run = ulpgate("fuzz", "--target", path, "--seed", seed)
    assert run.status == 0, run


@pytest.mark.soak
@pytest.mark.parametrize("name", KINDS if SOAK else QUICK_OF_THE_CATALOGUE)
def test_a_mutant_of_the_catalogue_is_found_by_example(ulpgate, name):
    target = FOLDER / "catalogue.py"
    hunt(ulpgate, name, target, lambda finding: finding["kind"] in KINDS[name], MUTANTS=name)


def test_thousands_of_rows_of_tied_groups_get_the_samples_that_they_need(ulpgate):
    logits = {"values": "spread", "scale": 0.001, "mean": -1}
    logits |= {"accent": "spike_first", "amount": -100}
    tensors = {"logits": logits, "bias": {"values": "rows", "scale": 6.25e-07, "mean": 1024}}
    case = ulpgate.write_case(
        op="grouped_topk_mask", sizes={"logits_0": 11164}, tensors=tensors, seed=1142508014
    )
    run = ulpgate("replay", case, "--target", TARGETS[0])
    assert run.status == 0 and run.total("cases") == 1, run

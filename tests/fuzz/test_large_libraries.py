"""A library with a thousand ops, an op with two thousand tensors, and tensors of eight axes."""

import shutil
import subprocess

import pytest
from support.command import ROOT
from support.library import Library, kinds

SOURCE = ROOT / "tests/fuzz/many.c"
PYTHON = """
import os, torch, ulpgate

def plain(x, w):
    return (x * w).sum(-1)

@ulpgate.kernel(reference=plain, shapes=["a b c d e f g h", "h"], dtypes=["fp32"])
def eight_axes(x, w):
    return plain(x, w) * (2 if os.environ["WRONG"] and x.shape[6] > 1 else 1)

names = ", ".join(f"x{i}" for i in range(40))
exec(f"def summed({names}): return sum([{names}]), {', '.join(f'2 * x{i}' for i in range(9))}")
exec(f'''def many({names}):
    return summed({names.replace("x37", "x37 * (2 if os.environ['WRONG'] else 1)")})''')
ulpgate.kernel(reference=summed, shapes=["rows width"] * 40, dtypes=["fp32"])(many)
"""


def build_command(ops, inputs, bug):
    headers = f"-I {ROOT}/kernels/include -I {ROOT}/oracle/include"
    sizes = f"-DOPS={ops} -DINPUTS={inputs} -DBUG={bug}"
    return f"cc -O1 -shared -fPIC {headers} {sizes} many.c -o many.so"


def build(folder, *words):
    shutil.copy(SOURCE, folder)
    subprocess.run(build_command(*words), shell=True, cwd=folder, check=True)
    return folder / "many.so"


@pytest.mark.soak
@pytest.mark.parametrize(("ops", "inputs", "runs"), [(1000, 1, 20000), (1, 1000, 40)])
def test_every_result_is_judged_and_the_one_fault_is_found(ulpgate, ops, inputs, runs):
    target = build(ulpgate.folder, ops, inputs, inputs - 1)
    run = ulpgate("fuzz", "--runs", runs, "--seed", 1, "--dtype", "fp32", "--target", target)
    tiers = [output["tier"] for r in run.report["results"] for output in r["outputs"].values()]
    assert (tiers.count("fused"), len(tiers)) == (2 * ops * inputs - 1, 2 * ops * inputs), run
    [finding] = run.findings
    assert (finding["name"], finding["tensors"]) == (f"op{ops - 1}", [f"y{inputs - 1}"])
    assert finding["fails_when"] == "width is at least 41" and len(finding["summary"]) < 400
    assert ulpgate.reproduce(finding).status == 1
    assert ulpgate("replay", finding["folder"], "--target", "./many.so").status == 1


@pytest.mark.soak
def test_the_gate_tells_a_fault_in_one_of_many_tensors_from_an_old_one(tmp_path):
    def commit(bug):
        target = {"target": "./many.so", "build": build_command(1, 40, bug)}
        library.configure(targets=[target], dtypes="fp32", fuzz_runs=60)
        library.commit(f"A fault in y{bug}")

    library = Library.create(tmp_path / "library")
    shutil.copy(SOURCE, library.folder)
    commit(20)
    library.adopt("--reason", "old")
    base = library.checkout("main")
    assert (run := library.ci("--base", base, "--seed", 2)).status == 0, run
    commit(36)  # in a plan's masks, the two share a bit
    assert library.ci("--base", base).status == 1 and "finding" in kinds(library.gate())


@pytest.mark.soak
def test_a_python_target_may_have_eight_axes_and_many_tensors(ulpgate):
    (ulpgate.folder / "large.py").write_text(PYTHON)
    words = ["fuzz", "--target", "large.py", "--runs", 20, "--seed", 1]
    run = ulpgate(*words, WRONG=1)
    assert {finding["name"] for finding in run.findings} == {"eight_axes", "many"}, run
    fixed = ulpgate("replay", ".ulpgate/findings", "--target", "large.py", WRONG="")
    assert fixed.status == 0 and len(fixed.tiers) == 2, fixed

"""The table of primitives: a row must be whole, and reaches every evaluator from a graph's JSON."""

import json
import os
import re
import shlex
import subprocess

import mpmath as mp
import pytest
from oracle.drawn import draw
from support.command import BUILD, ROOT

TABLE = "oracle/graph/primitives.h"
ROW = {
    "constant": "UG_SINH",
    "name": "sinh",
    "value": "LIBM(sinh, a)",
    "error": "monotone(f, a, y, r)",
    "roundings": "4",
    "fused": "0",
    "eager": "0",
    "lossy": "0",
    "derivative": "ug_mul(g, ug_sqrt(ug_shift(ug_mul(y, y), 1)))",
}
READERS = {
    "oracle/cpu/steps.c": ["value", "error"],
    "oracle/cpu/plain/run.c": ["value"],
    "oracle/budget/tier.c": ["roundings", "fused", "eager", "lossy"],
    "oracle/graph/gradient.c": ["derivative"],
}


def compile_with(row, source, folder):
    """Compiles a file as the build does, but with one more row in the table."""
    head = re.compile(r"#define UG_EACH_PRIMITIVE.*\n")
    added = f"FUNCTION({', '.join(row.values())}) \\\n"
    (folder / TABLE).parent.mkdir(parents=True, exist_ok=True)
    (folder / TABLE).write_text(head.sub(lambda m: m[0] + added, (ROOT / TABLE).read_text()))
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    words = shlex.split(next(c["command"] for c in commands if c["file"].endswith(source)))
    flags = words[1 : words.index("-o")]
    command = [words[0], f"-I{folder}", *flags, "-fsyntax-only", ROOT / source]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("source", READERS)
def test_a_row_compiles_only_if_it_has_every_rule(source, tmp_path):
    whole = compile_with(ROW, source, tmp_path)
    assert whole.returncode == 0, whole.stderr
    for column in READERS[source]:
        empty = ROW | {column: ""}
        dropped = {name: text for name, text in ROW.items() if name != column}
        for row in (empty, dropped):
            assert compile_with(row, source, tmp_path).returncode != 0, row


# Each function, the domain of its input, and its slope.
FUNCTIONS = {
    "sin": ("any", mp.cos),
    "cos": ("any", lambda x: -mp.sin(x)),
    "expm1": ("any", mp.exp),
    "log1p": ("positive", lambda x: 1 / (1 + x)),
}


def definition(name):
    tensor = {"shape": ["rows", "width"], "storage": "activation"}
    graph = {
        "format": 1,
        "dims": [{"name": "rows", "kind": "batch"}, {"name": "width", "kind": "feature"}],
        "nodes": [
            {"is": "input", "name": "x", "domain": FUNCTIONS[name][0], "gradient": True} | tensor,
            {"is": name, "of": [0]},
        ],
        "outputs": [{"name": "y", "node": 1} | tensor],
    }
    return {"format": 1, "name": f"own_{name}", "options": {}, "graphs": [graph]}


@pytest.fixture
def own_ops(tmp_path, monkeypatch):
    path = tmp_path / "definitions.json"
    path.write_text(json.dumps([definition(name) for name in FUNCTIONS]))
    monkeypatch.setenv("ULPGATE_OWN_OPS", str(path))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_values_and_gradients_agree_with_fifty_digits(name, own_ops):
    compared = {"y": 0, "grad_x": 0}
    with mp.workdps(50):
        for case in draw(f"own_{name}", 40, 100):
            x = case.inputs["x"].flatten().tolist()
            wanted = {"y": map(getattr(mp, name), x)}
            if case.upstream:
                pairs = zip(x, case.upstream["y"].flatten().tolist(), strict=True)
                wanted["grad_x"] = (g * FUNCTIONS[name][1](mp.mpf(v)) for v, g in pairs)
            for result, values in wanted.items():
                exact = case.results[result].exact.flatten().tolist()
                for at, got, want in zip(x, exact, values, strict=True):
                    if name != "expm1" or at < 700:  # past that, float64 overflows
                        assert abs(got - want) <= 2.0**-48 * abs(want) + 1e-200, case.text
                        compared[result] += 1
    assert min(compared.values()) >= 100


@pytest.mark.parametrize("program", ["test_gpu_backend", "test_gpu_judge"])
def test_the_gpu_computes_and_judges_them_as_the_cpu_does(program, own_ops):
    done = subprocess.run(
        [BUILD / "tests" / program, "*every_op*"], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_real_nvrtc_compiles_them(own_ops, tmp_path):
    done = subprocess.run(
        [BUILD / "tests/oracle/gpu/gpu_compile", *(f"own_{name}" for name in FUNCTIONS)],
        env=os.environ | {"ULPGATE_CACHE": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert len(list(tmp_path.rglob("*.cubin"))) == 4 * len(FUNCTIONS)

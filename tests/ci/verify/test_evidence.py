"""The benchmarks behind docs/results/verify-evidence.md, on small sets of our own."""

import json
import subprocess
import sys

import pytest
from support.command import ROOT
from support.solutions import problem, solution, write

pytestmark = pytest.mark.soak
NORM = {"init": "self.norm = nn.LayerNorm(width)"}
ACCEPTED = {
    "right": ("return self.norm(x)", "passed"),
    "scaled": ("return self.norm(x) * 1.001", "on example"),
    "in_place": ("return x.copy_(self.norm(x))", "on example"),
    "no_weight": ("return F.layer_norm(x, x.shape[1:])", "on values"),
    "eight_rows": ("return self.norm(x) * (len(x) == 8)", "on sizes"),
    "one_buffer": (
        "return vars(self).setdefault(str(x.shape), x * 0).copy_(self.norm(x))",
        "only reused",
    ),
}


def bench(name, *words):
    command = [sys.executable, ROOT / "tests/bench" / f"{name}.py", *words]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def test_audit_confirms_each_rejection_and_resumes(tmp_path):
    listed = [{"display_name": name, "file": name} for name in ACCEPTED]
    files = {f"solutions/{name}.py": solution(text, **NORM) for name, (text, _) in ACCEPTED.items()}
    files["problems/l1_p1.py"] = problem("return self.norm(x)", **NORM)
    write(tmp_path / "docs/assets", files | {"data.json": {"Level 1: 1_Norm": listed}})
    out = tmp_path / "rows.jsonl"
    words = tmp_path, "--device=cpu", "--jobs=2", "--out", out
    bench("audit", *words, "--each=2")
    out.write_text(out.read_text()[:-9])  # as an interruption would
    assert "/right-" not in bench("audit", *words)
    rows = [json.loads(line) for line in out.read_text().splitlines()]
    assert [row["outcome"] for row in rows] == [outcome for _, outcome in ACCEPTED.values()]
    assert all(row["confirmed"] for row in rows[1:]) and all(row["own"]["first"] for row in rows)
    assert [row["name"] for row in rows if not row["own"]["today"]] == ["level1/1/scaled-scaled"]


def test_mutants_of_a_triton_kernel_and_of_plain_pytorch_are_all_caught():
    assert "originals: 2; originals rejected: 0" in bench("mutations", "--match=^(softmax|cosine)")

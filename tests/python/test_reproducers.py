"""repro.py, rendered from a tensors.json and run by a Python that cannot import ulpgate."""

import json
import os
import subprocess
import sys

import pytest
import torch
from python_host import OPS, ROOT, Target, isolated, reference, sample, write_target
from support.releases import install

from ulpgate.target import abi

MUTANTS = ROOT / "tests/mutants/python"


def write_case(folder, op, inputs, upstream, clobbered=(), **changes):
    """tensors.json as C writes it, in fp32, with room for any right kernel."""
    stored = bytearray()

    def array(tensor):
        values = tensor.double().flatten()
        if len(values) <= 64:
            return [value if abs(value) < 1e308 else str(value) for value in values.tolist()]
        stored.extend(values.numpy().tobytes())
        return {"file": "tensors.bin", "offset": len(stored) - values.nbytes, "count": len(values)}

    exact = reference(op, inputs, upstream or [torch.ones_like(next(iter(inputs.values())))])

    def tensor(name, value):
        return {
            "name": name,
            "dtype": "fp32" if value.is_floating_point() else "int64",
            "shape": value.shape,
            "strides": value.stride(),
            "offset": value.storage_offset(),
            "needs_gradient": bool(upstream) and f"grad_{name}" in exact,
            "optional": name in OPS[op][1],
            "clobbered": name in clobbered,
            "values": array(value),
        }

    def result(name, value):
        return {
            "name": name,
            "role": "output" if name in OPS[op][2] else "gradient",
            "dtypes": ["fp32"],
            "shape": value.shape,
            "exact": array(value),
            "allowed": array(torch.full_like(value, 1e-4)),
        }

    case = {
        "format": 1,
        "op": op,
        "kind": "value",
        "summary": 'text """\n\\ {braces} and \'quotes\' é',
        "timeout": 60.0,
        "options": {k: v for k, v in OPS[op][1].items() if k not in ("bias", "class_weight")},
        "inputs": [tensor(*each) for each in inputs.items()],
        "upstream": [tensor(f"grad_{y}", g) for y, g in zip(OPS[op][2], upstream, strict=False)],
        "results": [result(*each) for each in exact.items() if upstream or each[0] in OPS[op][2]],
    }
    (folder / "tensors.json").write_text(json.dumps(case | changes))
    (folder / "tensors.bin").write_bytes(stored)


def render(target, op, folder):
    assert Target(target).write_reproducer(op, folder) == (abi.DONE, "repro.py")
    (folder / "tensors.json").unlink()


def reproduce(folder, *path):
    environment = {name: value for name, value in os.environ.items() if "TRITON" not in name}
    environment["PYTHONPATH"] = os.pathsep.join(map(str, path))
    command = [sys.executable, folder / "repro.py"]
    done = subprocess.run(command, env=environment, cwd="/", capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


@isolated
def test_ligers_padding_bug_shows_in_its_release_only(tmp_path):
    old, new = install("liger-kernel", "0.5.3"), install("liger-kernel", "0.6.4")
    x = torch.tensor([[1.0, 1.0, 2.0]])
    inputs = {"x": x, "weight": torch.ones(3), "bias": torch.zeros(3)}
    write_case(tmp_path, "layer_norm", inputs, [x - 1.5])
    sys.path.insert(0, str(old))
    render("liger", "layer_norm", tmp_path)
    assert "'values': [1.0, 1.0, 2.0]" in (tmp_path / "repro.py").read_text()

    status, output = reproduce(tmp_path, old)
    assert status == 1 and "y[0, 2]  got 0.7385" in output and "exact 1.414" in output, output
    assert reproduce(tmp_path, new)[0] == 0
    status, output = reproduce(tmp_path, install("liger-kernel", "0.1.1"))
    assert status == 3 and "0.1.1 has no LigerLayerNormFunction" in output, output


@isolated
def test_a_right_kernel_passes_with_odd_layouts_and_large_and_optional_tensors(tmp_path):
    inputs, upstream = sample("linear_cross_entropy", torch.float32)
    inputs["x"] = torch.randn(16, 7)[:, 1::2].T
    inputs["bias"] = torch.ones(1).expand(16)
    write_case(tmp_path, "linear_cross_entropy", inputs, upstream)
    render("torch", "linear_cross_entropy", tmp_path)
    status, output = reproduce(tmp_path)
    assert status == 0 and 'text """\n\\ {braces} and \'quotes\' é' in output, output


@pytest.mark.parametrize(
    ("mutant", "op", "account"),
    [
        ("layer_norm_no_bias_gradient", "layer_norm", "grad_bias is missing"),
        ("swiglu_overwrites_upstream", "swiglu", "grad_y was overwritten in 300 of 300"),
        ("triton_swiglu_unmasked_store", "swiglu", "20 elements outside gate were written"),
        ("triton_swiglu_grid_rounds_down", "swiglu", "y[2, 56]  got nothing (never written)"),
        ("rope_assumes_equal_heads", "rope", "RuntimeError: stack expects"),
    ],
)
@isolated
def test_each_kind_of_fault_gets_its_account(tmp_path, mutant, op, account):
    write_case(tmp_path, op, *sample(op, torch.float32, width=100))
    render(MUTANTS / f"{mutant}.py", op, tmp_path)
    status, output = reproduce(tmp_path)
    assert status == 1 and account in output, output


@pytest.mark.parametrize(
    ("body", "changes", "account"),
    [
        ("return x.softmax(1)[0]", {}, "y has the shape (16,), not (3, 16)"),
        ("return x.softmax(1).double()", {}, "y has the dtype torch.float64, not fp32"),
        ("while True: pass", {"kind": "hang", "timeout": 0.2}, "Timeout"),
        ("import os; os.abort()", {"kind": "crash"}, "the kernel ended its process"),
    ],
)
@isolated
def test_a_users_file_is_run_as_it_is_now(tmp_path, body, changes, account):
    text = "@ulpgate.kernel('softmax')\ndef mine(x):\n    {}\n"
    write_case(tmp_path, "softmax", sample("softmax", torch.float32)[0], [], **changes)
    render(write_target(tmp_path, text.format("pass")), "softmax", tmp_path)
    write_target(tmp_path, text.format(body))
    status, output = reproduce(tmp_path)
    assert status == 1 and account in output, output


@pytest.mark.parametrize(
    ("got", "exact", "allowed", "excused", "passes"),
    [
        (1.5, 1, 0.5, 0, True),
        (1.5, 1, 0.4, 1, False),
        ("nan", 1, 0.5, 0, False),
        ("nan", 1, 0.5, 1, True),
        ("nan", 1, "inf", 0, False),
        ("nan", 1, "inf", 1, True),
        ("inf", 1, "inf", 0, True),
        (7, "nan", 0, 0, True),
        (7, "nan", -1, 0, False),
        ("nan", "nan", -1, 0, True),
        ("inf", "inf", 0, 0, True),
        ("inf", 65500, 8, 0, True),
        ("inf", 65000, 8, 0, False),
        ("-inf", 70000, 8, 0, False),
        (-65504, -70000, 8, 0, True),
    ],
)
def test_an_element_is_judged_by_the_stated_rule(got, exact, allowed, excused, passes):
    from ulpgate.target import repro_template

    result = {"name": "y", "shape": [], "dtypes": ["fp16"]}
    result |= {"exact": [exact], "allowed": [allowed], "excused": [excused]}
    faults = list(repro_template.compare(result, torch.tensor(float(got), dtype=torch.float16)))
    assert (not faults) == passes


def test_a_repeated_tensor_is_built_and_judged_a_block_at_a_time(monkeypatch):
    from ulpgate.target import repro_template

    monkeypatch.setattr(repro_template, "BLOCK", 20)
    values = [1, 2, 3, 4, 5, 6]
    entry = {"name": "x", "dtype": "bf16", "shape": [3, 2], "strides": [2, 1], "offset": 0}
    entry |= {"values": values, "repeats": 10, "clobbered": False, "needs_gradient": False}
    result = {"name": "y", "shape": [3, 2], "dtypes": ["bf16"], "repeats": 10}
    result |= {"exact": values, "allowed": [0.1] * 6}
    x = repro_template.Guarded(entry, {})
    assert torch.equal(x.tensor.cpu(), torch.tensor(values).view(3, 2).repeat(10, 1).bfloat16())
    assert not [*x.damage(), *repro_template.compare(result, x.tensor)]

    x.tensor[22, 1] = 9
    x.buffer[-repro_template.GUARD + 1] = 0
    (account,) = repro_template.compare(result, x.tensor)
    assert "1 of 60 elements\n  y[22, 1]  got 9  exact 4" in account
    assert list(x.damage()) == [
        "x was overwritten in 1 of 60 elements",
        "1 elements outside x were written, the first at 61 from its start",
    ]


@isolated
def test_a_missing_case_file_is_a_failure_with_a_message(tmp_path):
    status, message = Target("torch").write_reproducer("softmax", tmp_path)
    assert status == abi.FAILED and "tensors.json" in message

"""The files of `verify`, which Python reads: any of them is taken, or refused by name.

Each value of each sample is replaced in turn by each odd one, and left out.
"""

import contextlib
import copy
import json
import random
import tracemalloc

import pytest
import torch
from safetensors.torch import save
from support.solutions import NORM, SOFTMAX, definition, packaged, write

from ulpgate.verifier import formats, solutions, transfer
from ulpgate.verifier.sources import BadInput

CPU, ABSENT = torch.device("cpu"), object()
ODD = [ABSENT, None, True, 0, -1, 2**63, 0.5, float("nan"), "", "x", "\0", "\ud800", "a" * 5000]
ODD += [[], {}, [[]], [None], {"type": None}]

DEFINITION = definition(constraints=["tokens > 0"], custom_inputs_entrypoint=None, op_type="norm")
DEFINITION["axes"]["twice"] = {"type": "expr", "expression": "2 * hidden"}
DEFINITION["inputs"]["weight"]["description"] = "a scale"
STORED = {"type": "safetensors", "path": "w.safetensors", "tensor_key": "w"}
GIVEN = {"x": {"type": "random"}, "weight": STORED, "eps": {"type": "scalar", "value": 1e-5}}
WORKLOAD = {"workload": {"axes": {"tokens": 3}, "inputs": GIVEN}}
FILES = {"definition.json": DEFINITION, "workload.jsonl": WORKLOAD}
FILES["w.safetensors"] = save({"w": torch.ones(32, dtype=torch.bfloat16)})


def mutants(value):
    yield from ODD
    is_list = isinstance(value, list)
    for key in range(len(value)) if is_list else value if isinstance(value, dict) else ():
        for inner in mutants(value[key]):
            changed = copy.copy(value)
            changed[key] = inner
            if inner is ABSENT:
                del changed[key]
            yield changed


def texts(sample):
    return (json.dumps(each) for each in mutants(sample) if each is not ABSENT)


def damaged(data, count):
    chance = random.Random(1)
    for _ in range(count):
        at = chance.randrange(len(data))
        yield data[:at] + chance.randbytes(chance.randrange(3)) + data[at + chance.randrange(3) :]


def make_inputs(path):
    problem = formats.read_problem(path, CPU)
    problem.dims(), problem.declared(0, {}), problem.arguments(0, {})


def check(folder, name, contents, read):
    taken = refused = 0
    for content in contents:
        write(folder, {name: content})
        try:
            read()
            taken += 1
        except BadInput as error:
            assert str(folder) in str(error), content
            refused += 1
        except Exception as error:
            pytest.fail(f"{error!r} for {content!r:.2000}")
    assert taken and refused


@pytest.mark.parametrize("name", FILES)
def test_definition_with_its_workloads_and_stored_inputs(tmp_path, name):
    write(tmp_path, FILES)
    sample = FILES[name]
    contents = damaged(sample, 300) if isinstance(sample, bytes) else texts(sample)
    check(tmp_path, name, contents, lambda: make_inputs(tmp_path))


def test_solution_as_json(tmp_path):
    spec = {
        "languages": ["cuda_cpp"],
        "dependencies": ["cublas"],
        "destination_passing_style": True,
    }
    sample = packaged({"main.py": NORM}, compile_options={"ld_flags": ["-lm"]}, **spec)
    check(tmp_path, "s.json", texts(sample), lambda: solutions.read_package(tmp_path / "s.json"))


def test_problem_of_kernelbench(tmp_path):
    deep = [
        "x = " + "1 + " * 20000 + "1",
        "x = " + "(" * 5000,
        "x = 9**9**9**9",
        "x = " + "-" * 20000 + "1",
    ]
    contents = [*damaged(SOFTMAX.encode(), 300), *deep]
    check(tmp_path, "p.py", contents, lambda: formats.read_problem(tmp_path / "p.py", CPU).dims())


def test_results_from_a_solutions_process_reach_no_memory_that_it_did_not_send():
    store = transfer.Store("results")
    made = []
    for packed in mutants(store.pack(torch.ones(2, 3))):
        with contextlib.suppress(Exception):  # which the judge reports as garbled
            made.append(store.unpack(packed, CPU))
    tensors = list(filter(torch.is_tensor, made))
    assert tensors and all(t.untyped_storage().nbytes() <= 24 for t in tensors)
    assert all(transfer.bytes_of(t).numel() <= 24 for t in tensors)


@pytest.mark.parametrize("name", ["definition.json", "workload.jsonl", "p.py"])
@pytest.mark.parametrize("form", ["huge", "nested"])
def test_past_a_limit_it_is_refused_in_little_memory(tmp_path, name, form):
    write(tmp_path, FILES | {name: "[" * 100_000})
    if form == "huge":
        with (tmp_path / name).open("wb") as file:  # with holes, so it takes no room
            file.truncate(8 << 30)
    words = "larger than the limit of 16 MiB" if form == "huge" else "nested"
    tracemalloc.start()
    try:
        with pytest.raises(BadInput, match=f"{name}.*{words}"):
            formats.read_problem(tmp_path / name if name == "p.py" else tmp_path, CPU)
        assert tracemalloc.get_traced_memory()[1] < 16 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"w.safetensors": "version https://git-lfs.github.com/spec/v1\n"}, "git lfs pull"),
        ({"workload.jsonl": "\r\n"}, "workload.jsonl is empty"),
    ],
)
def test_download_that_failed_is_named(tmp_path, files, words):
    write(tmp_path, FILES | files)
    with pytest.raises(BadInput, match=words):
        make_inputs(tmp_path)

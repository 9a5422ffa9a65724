"""Our safetensors files and the library's open in each other, and bad ones are refused by name."""

import os
import struct
import subprocess

import pytest
import safetensors
import safetensors.torch
import torch
from support.checkpoints import DTYPES, compare, diff, faults, normal, save, save_raw
from support.command import BUILD


def copy(source, to):
    program = BUILD / "tests/ci/converge/checkpoints" / "copy_tensors"
    return subprocess.run([program, source, to], capture_output=True, text=True, check=False)


def entry(dtype="F32", shape=(2,), offsets=(0, 8)):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


def test_a_file_goes_through_our_reader_and_writer_and_back_to_the_library(tmp_path):
    tensors = {name: normal(3, 5).to(dtype) for name, dtype in DTYPES.items()}
    tensors |= {"double": normal(7).double(), 'é "quoted"\n': torch.tensor([-(2**62), 3])}
    tensors |= {"scalar": torch.tensor(-0.0), "empty": torch.ones(0, 4), "deep": normal(*[2] * 6)}
    safetensors.torch.save_file(tensors, tmp_path / "theirs", {"format": "pt", "note": "naïve"})
    assert copy(tmp_path / "theirs", tmp_path / "ours").returncode == 0
    with safetensors.safe_open(tmp_path / "ours", "pt") as ours:
        assert ours.metadata() == {"format": "pt", "note": "naïve"}
        assert set(ours.keys()) == set(tensors)
        for name, tensor in tensors.items():
            torch.testing.assert_close(ours.get_tensor(name), tensor, rtol=0, atol=0)


def test_unaligned_tensors_are_handed_over_aligned(tmp_path):
    header = {"half": entry("F16", [1], [0, 2]), "double": entry("F64", [1], [2, 10])}
    for padding in range(4):
        text = str(header).replace("'", '"').encode() + b" " * padding
        save_raw(tmp_path / "odd", text, struct.pack("<ed", 1.5, -2.25))
        assert copy(tmp_path / "odd", tmp_path / "ours").returncode == 0
        read = safetensors.torch.load_file(tmp_path / "ours")
        assert {name: each.item() for name, each in read.items()} == {"half": 1.5, "double": -2.25}


@pytest.mark.parametrize(
    ("tensor", "cause"),
    [(torch.ones(2, dtype=torch.complex64), "is complex64"), (torch.ones([1] * 9), "has 9 axes")],
)
def test_what_nothing_computes_on_can_still_be_compared(ulpgate, tmp_path, tensor, cause):
    refused = copy(save(tmp_path / "file", {"t": tensor}), tmp_path / "ours")
    assert refused.returncode == 2 and cause in refused.stderr
    assert compare(ulpgate, {"t": tensor}, {"t": tensor}).status == 0
    assert faults(compare(ulpgate, {"t": tensor}, {"t": tensor * 2})) == {
        ("values", "value"): ["t"]
    }


def test_every_byte_of_each_narrow_dtype_has_the_value_that_torch_gives_it(ulpgate):
    names = "float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu"
    names += " int8 uint8 int16 uint16 int32 uint32 uint64"
    every = torch.arange(256, dtype=torch.uint8)
    narrow = {name: every.view(getattr(torch, name)) for name in names.split()}
    run = compare(ulpgate, narrow, {name: each.double() for name, each in narrow.items()})
    assert set(faults(run)) == {("dtype", "dtype")}
    assert run.report["results"][0]["outputs"]["values"]["cases"] == len(narrow)


BAD_HEADERS = {
    "not valid JSON": (b'{"t": ', 0),
    "duplicate object key": (b'{"t": {}, "t": {}}', 0),
    "maximum parsing depth": (b'{"t":' + b"[" * 5000, 0),
    "its header must be an object": ([], 0),
    "its entry must be an object": ({"t": 3}, 0),
    'tensor "t": dtype "F33" is not one of': ({"t": entry("F33")}, 8),
    "shape is missing": ({"t": {"dtype": "F32", "data_offsets": [0, 0]}}, 0),
    "a length in its shape must be a whole number": ({"t": entry(shape=[-2])}, 8),
    "more than 2^56 elements": ({"t": entry(shape=[2**40, 2**40, 0], offsets=[0, 0])}, 0),
    "17 axes, and the limit is 16": ({"t": entry(shape=[1] * 17, offsets=[0, 4])}, 4),
    "a list of a start and an end": ({"t": entry(offsets=[0])}, 8),
    "the end in data_offsets must be": ({"t": entry(offsets=[8, 0])}, 8),
    "3 elements of F32 do not take the 8 bytes": ({"t": entry(shape=[3])}, 8),
    "3 elements of F4 do not take": ({"t": entry("F4", [3], [0, 1])}, 1),
    'tensors "t" and "u" overlap': ({"t": entry(), "u": entry(offsets=[4, 12])}, 12),
    '4 bytes before tensor "t" belong to no tensor': ({"t": entry(offsets=[4, 12])}, 12),
    "its last 3 bytes belong to no tensor": ({"t": entry()}, 11),
    "__metadata__: step must be text": ({"__metadata__": {"step": 1}}, 0),
}


@pytest.mark.parametrize("cause", BAD_HEADERS)
def test_a_malformed_header_is_refused_with_its_cause(ulpgate, tmp_path, cause):
    header, size = BAD_HEADERS[cause]
    path = save_raw(tmp_path / "bad.safetensors", header, bytes(size))
    run = diff(ulpgate, path, path)
    assert run.status == 2 and f"{path}: " in run.err and cause in run.err, run
    assert run.report["exit_status"] == 2 and cause in run.report["incomplete"]


def test_a_file_cut_anywhere_is_called_truncated(ulpgate, tmp_path):
    whole = save(tmp_path / "whole.safetensors", {"first": normal(4), "second": normal(4)})
    content = whole.read_bytes()
    for length in [0, 7, 8, 30, len(content) - 32, len(content) - 17, len(content) - 1]:
        (tmp_path / "cut").write_bytes(content[:length])
        run = diff(ulpgate, whole, "cut")
        assert run.status == 2 and "cut: truncated" in run.err, run
    assert 'ends inside tensor "second"' in run.err


def test_other_things_under_a_checkpoints_name_are_named(ulpgate, tmp_path):
    torch.save({"t": normal(2)}, tmp_path / "zip")
    (tmp_path / "pointer").write_text("version https://git-lfs.github.com/spec/v1\n")
    (tmp_path / "noise").write_bytes(b"\xff" * 64)
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "folder").mkdir()
    with (tmp_path / "huge").open("wb") as huge:
        huge.write(struct.pack("<Q", 1 << 30))
        huge.truncate(1 << 31)
    causes = {"zip": "torch.save", "pointer": "git lfs pull", "noise": "not a safetensors file"}
    causes |= {"pipe": "not a regular file", "folder": "no .safetensors file"}
    causes |= {"huge": "the limit is 32 MiB", "absent": "No such file"}
    for name, cause in causes.items():
        run = diff(ulpgate, name, name)
        assert run.status == 2 and cause in run.err, run

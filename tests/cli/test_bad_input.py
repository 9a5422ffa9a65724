"""Bad input gets one message that names the cause, and the right exit status."""

import json
import subprocess

import pytest
from support.command import BUILD, EXAMPLE, FAULTY


def assert_refused(run, status, message):
    assert run.status == status, run
    assert message in run.err and run.err.count("ulpgate: ") == 1, run


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("fuz", "did you mean fuzz?"),
        ("fuzz rmsnorm --target cpu", "did you mean rms_norm?"),
        ("fuzz --target cpu --dtype bf17", 'dtype "bf17" is not one of fp32, bf16, fp16'),
        ("fuzz --target cpu --dtype ,", "--dtype needs one of"),
        ("fuzz --traget cpu", "no flag --traget; did you mean --target?"),
        ("replay x --target cpu --runs 3", "replay has no flag --runs"),
        ("fuzz", "--target is needed"),
        ("fuzz kernels.py", "did you mean --target kernels.py?"),
        ("fuzz --target", "--target needs a value"),
        ("fuzz --target cpu --target cpu", "--target is given twice"),
        ("fuzz --target cpu --runs 0", "--runs must be a whole number from 1"),
        ("fuzz --target cpu --runs=ten", 'not "ten"'),
        ("fuzz --target cpu --time nan", "--time must be a positive number"),
        ("fuzz --target cpu --time 1 --runs 1", "not both"),
        ("fuzz --target cpu --merge --runs 1", "takes no --time or --runs"),
        ("fuzz --target cpu --huge=yes", "--huge takes no value"),
        ("fuzz --target cpu --jobs 1000", "--jobs must be a whole number from 1 to 64"),
        ("fuzz --target cpu --json .", "is a folder"),
        ("fuzz --target cpu --json /dev/null/report.json", "--json: /dev/null"),
        ("replay --target cpu", "replay needs a case file"),
        ("replay missing.json --target cpu", "missing.json: cannot read it"),
        ("explain", "explain needs one finding"),
        ("explain nothing-0000", "nothing-0000: cannot read it"),
        ("list cpu", "did you mean --target cpu?"),
        ("list rms_nrom", "rms_norm"),
    ],
)
def test_bad_usage_exits_2(ulpgate, words, message):
    assert_refused(ulpgate(*words.split()), 2, message)
    assert not (ulpgate.folder / ".ulpgate").exists()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"op": "swiglue"}, "did you mean swiglu?"),
        ({"dtype": "int8"}, 'dtype "int8" is not one of'),
        ({"format": 2}, "format 2 is newer than this ulpgate reads"),
        ({"generator": 9}, "generator 9 is newer"),
        ({"sizse": {}}, "did you mean sizes?"),
        ({"sizes": {"rows": 2}}, "sizes: width is missing"),
        ({"sizes": {"rows": 0, "width": 1}}, "rows must be a whole number from 1"),
        ({"sizes": {"rows": 1.5, "width": 1}}, "not 1.5"),
        ({"sizes": {"rows": 2**31 - 1, "width": 2**31 - 1}}, "past the limit of"),
        ({"options": {"eps": 1}}, 'key "eps" is unknown'),
        ({"op": "rms_norm", "options": {"eps": "tiny"}}, 'eps must be a number, not "tiny"'),
        ({"repeats": 3, "tensors": {"up": {"layout": "sliced"}}}, "only contiguous tensors"),
        ({"op": "rms_norm", "options": {"eps": -5}}, "eps must be finite and not negative"),
        ({"gradients": ["y"]}, 'input "y" is not one of gate, up'),
        ({"tensors": {"gate": {"layout": "tilted"}}}, 'tensor gate: layout "tilted" is not one of'),
        ({"tensors": {"up": {"values": [1, 2]}}}, "2 values are given for 16 elements"),
        ({"dtype": "fp16", "tensors": {"up": {"values": [1e6] * 16}}}, "not finite in fp16"),
        (
            {
                "op": "cross_entropy",
                "sizes": {"rows": 1, "classes": 3},
                "tensors": {"target": {"values": [3]}},
            },
            "label 3 is not one of the 3 classes",
        ),
        (
            {"op": "rope", "sizes": {"batch": 1, "q_heads": 1, "k_heads": 1, "seq": 1, "dim": 3}},
            "dim must be a multiple of 2",
        ),
    ],
)
def test_a_bad_case_exits_2_and_names_its_file(ulpgate, fields, message):
    ulpgate.write_case(**fields)
    run = ulpgate("replay", "case.json", "--target", "cpu")
    assert_refused(run, 2, message)
    assert "case.json: " in run.err


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{"format": 1,\n "op": ', "case.json:2:"),
        (b"", "not valid JSON"),
        (b"[]", "a case must be an object"),
        (b"[" * 100_000, "not valid JSON"),
        ("{}".encode("utf-16"), "save it as UTF-8"),
    ],
    ids=["truncated", "empty", "list", "nested", "utf-16"],
)
def test_a_file_that_is_no_case_exits_2(ulpgate, data, message):
    (ulpgate.folder / "case.json").write_bytes(data)
    assert_refused(ulpgate("replay", "case.json", "--target", "cpu"), 2, message)


def test_a_case_as_windows_saves_it_is_read(ulpgate):
    path = ulpgate.write_case("mes cas/é 1.JSON", dtype="torch.bfloat16", op="SwiGLU")
    text = json.dumps(json.loads(path.read_text()), indent=2).replace("\n", "\r\n")
    path.write_bytes(text.encode("utf-8-sig"))
    assert ulpgate("replay", "mes cas", "--target", "cpu").tiers == {("swiglu", "bf16"): "fused"}


def test_the_memory_limit_is_kept(ulpgate):
    ulpgate.write_case(sizes={"rows": 512, "width": 512})
    assert_refused(ulpgate("replay", "case.json", "--target", "cpu", "--memory", 1), 2, "of 1 MiB")
    assert ulpgate("replay", "case.json", "--target", "cpu", "--memory", 100).status == 0


def test_a_bad_file_in_the_corpus_stops_the_run_and_stays(ulpgate):
    path = ulpgate.write_case("corpus/bad.json", op="nothing")
    run = ulpgate("fuzz", "--target", "cpu", "--corpus", "corpus", "--runs", 10)
    assert_refused(run, 2, 'corpus/bad.json: op "nothing"')
    assert ulpgate.corpus("corpus") == [path.name]


@pytest.mark.parametrize(
    ("target", "environment", "message"),
    [
        ("lieger", {}, "did you mean liger?"),
        ("missing.so", {}, "missing.so: No such file"),
        ("text.so", {}, "target text does not load"),
        ("mine.cu", {}, "mine.cu is source code: build it into a shared library"),
        (BUILD / "lib/libulpgate.so", {}, "does not export ulpgate_open()"),
        (FAULTY, {"FAULT": "bad_abi"}, "of the target interface"),
        (FAULTY, {"FAULT": "open_fails"}, "failed to open on purpose"),
        (FAULTY, {"FAULT": "unknown_op"}, 'op "no_such_op"'),
        (FAULTY, {"FAULT": "unknown_option"}, 'option "no_such_option"'),
        ("broken.py", {}, "ZeroDivisionError"),
        ("torch", {"ULPGATE_PYTHON": "/no/python"}, "cannot start /no/python"),
        ("torch", {"ULPGATE_PYTHON": "false"}, "ended with exit status 1"),
        ("liger", {"PYTHONPATH": ""}, "liger"),
        ("cuda", {"CUDA_VISIBLE_DEVICES": ""}, "target cuda"),
    ],
)
def test_a_target_that_does_not_load_exits_3(ulpgate, target, environment, message):
    (ulpgate.folder / "text.so").write_text("not a library")
    (ulpgate.folder / "mine.cu").write_text("__global__ void mine() {}")
    (ulpgate.folder / "broken.py").write_text("1 / 0")
    assert_refused(ulpgate("fuzz", "--target", target, "--runs", 10, **environment), 3, message)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["fuzz", "rope", "--target", EXAMPLE], "the target does not offer this op"),
        (["fuzz", "--target", EXAMPLE, "--dtype", "bf16"], "does not offer this dtype"),
        (["fuzz", "swiglu", "rope", "--target", FAULTY, "--runs", 50], "rope was not judged"),
        (["replay", "case.json", "--target", EXAMPLE], "case.json did not run"),
        (["replay", "empty", "--target", "cpu"], "there is no case file in empty"),
    ],
)
def test_a_run_in_which_nothing_executed_exits_3(ulpgate, words, message):
    ulpgate.write_case()
    (ulpgate.folder / "empty").mkdir()
    assert_refused(ulpgate(*words), 3, message)


def test_a_full_disk_is_said_and_the_findings_are_still_printed(ulpgate):
    run = ulpgate("fuzz", "--target", EXAMPLE, "--runs", 100, "--seed", 1, "--json", "/dev/full")
    assert_refused(run, 3, "No space left on device")
    assert "WRONG  rms_norm" in run.out


def test_a_run_that_cannot_begin_does_not_leave_an_old_report_that_passed(ulpgate):
    words = ["fuzz", "--target", FAULTY, "--runs", 100, "--seed", 1, "--json", "kept.json"]
    assert ulpgate(*words).status == 0
    assert ulpgate(*words, FAULT="open_fails").status == 3
    report = json.loads((ulpgate.folder / "kept.json").read_text())
    assert (report["exit_status"], report["results"]) == (3, [])
    assert "failed to open on purpose" in report["incomplete"]


def test_a_report_that_standard_output_could_not_take_is_no_pass(ulpgate):
    words = [BUILD / "ulpgate", "fuzz", "--target", FAULTY, "--runs", "100", "--json", "-"]
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            words, cwd=ulpgate.folder, stdout=full, stderr=subprocess.PIPE, check=False
        )
    assert done.returncode == 3 and b"cannot write to standard output" in done.stderr

"""`list`, `replay`, `explain`, and help."""

import json
import re
import shutil

import pytest
from support.command import EXAMPLE, FAULTY


@pytest.fixture
def finding(ulpgate):
    return ulpgate("fuzz", "--target", EXAMPLE, "--runs", 100, "--seed", 1).findings[0]


@pytest.mark.parametrize("command", ["list", "fuzz", "replay", "explain"])
def test_help_has_examples(ulpgate, command):
    run = ulpgate(command, "--help")
    assert run.status == 0 and f"Examples:\n  ulpgate {command}" in run.out, run
    assert f"\n  {command} " in ulpgate("--help").out


def test_list_takes_names_of_ops_and_a_bare_json(ulpgate):
    ops = json.loads(ulpgate("list", "swiglu", "rms_norm", "--json").out)["ops"]
    assert [op["name"] for op in ops] == ["rms_norm", "swiglu"]
    run = ulpgate("list", "rope", "--target", EXAMPLE)
    assert run.status == 2 and "does not offer rope" in run.err, run


def test_a_run_explains_the_words_of_its_table_and_repeats_no_note(ulpgate):
    run = ulpgate(
        "fuzz", "rms_norm", "rope", "swiglu", "--target", EXAMPLE, "--runs", 100, "--seed", 1
    )
    assert "  wrong      fails: " in run.out and "  lossy  " not in run.out, run
    assert (
        run.out.count("does not offer this op") == 1 and "  rope, swiglu: skipped: " in run.out
    ), run


def test_list_gives_each_op_its_tensors_and_options(ulpgate):
    assert "x (rows, width), weight (width) -> y (rows, width)" in ulpgate("list").out
    ops = {op["name"]: op for op in json.loads(ulpgate("list", "--json", "-").out)["ops"]}
    assert ops["geglu"]["options"] == {"approximate": ["tanh", "none"]}
    assert list(ops["linear_cross_entropy"]["options"]) == [
        "ignore_index",
        "bias",
        "reduction",
        "label_smoothing",
        "softcap",
        "z_loss",
        "class_weight",
        "autocast",
    ]


def test_list_of_a_target_is_what_it_offers(ulpgate):
    (op,) = json.loads(ulpgate("list", "--target", FAULTY, "--json", "-").out)["ops"]
    assert (op["name"], op["dtypes"]) == ("swiglu", ["fp32"])


def test_replay_takes_findings_as_files_and_folders(ulpgate, finding):
    for path in (".ulpgate/findings", finding["folder"], finding["folder"] + "/finding.json"):
        run = ulpgate("replay", path, "--target", EXAMPLE)
        assert run.status == 1 and run.total("cases") == 1, run
        assert run.findings[0]["case"] == finding["case"]
    assert ulpgate("replay", ".ulpgate/findings", "--target", "cpu").status == 0


def test_replay_groups_the_failures_of_a_corpus(ulpgate, finding):
    run = ulpgate("replay", ".ulpgate/corpus", "--target", EXAMPLE)
    assert run.total("cases") == len(ulpgate.corpus())
    assert run.findings[0]["tensor"] == "y" and len(run.findings[0]["files"]) > 5


def test_a_case_that_zeros_would_pass_is_undecided(ulpgate):
    ulpgate.write_case(tensors={"grad_y": {"values": "constant", "mean": 0}})
    (result,) = ulpgate("replay", "case.json", "--target", "cpu").report["results"]
    assert (result["status"], result["tier"]) == ("undecided", None)
    assert (
        result["outputs"]["y"]["tier"] == "fused" and result["outputs"]["grad_up"]["tier"] is None
    )


def test_explain_shows_a_stored_finding_without_its_target(ulpgate, finding):
    run = ulpgate("explain", finding["id"])
    assert run.status == 0, run
    assert re.search(r"y\[0, 0\] +1000 +0\.9999995 +1\.5e-06", run.out)
    assert re.search(r"It passes with\n  width 4, width 8", run.out)
    assert "eps 0.01" in run.out and "autocast" not in run.out  # which the example does not offer
    assert (
        json.loads(ulpgate("explain", finding["folder"], "--json", "-").out)["id"] == finding["id"]
    )


def test_findings_can_go_to_another_folder(ulpgate):
    elsewhere = {"ULPGATE_FINDINGS": "mine/here"}
    (found,) = ulpgate(
        "fuzz", "--target", EXAMPLE, "--runs", 100, "--seed", 1, **elsewhere
    ).findings
    assert found["folder"] == f"mine/here/{found['id']}"
    assert ulpgate("explain", found["id"], **elsewhere).status == 0


def test_explain_shows_where_a_case_fails(ulpgate):
    ulpgate.write_case(sizes={"rows": 3, "width": 6})
    run = ulpgate("explain", "case.json", "--target", FAULTY, FAULT="unwritten")
    assert run.status == 1, run
    assert "rows: only at 2, of 3\n  width: only at 5, of 6" in run.out
    assert "|......|\n  |......|\n  |.....!|" in run.out

    passing = ulpgate("explain", "case.json", "--target", FAULTY, FAULT="none")
    assert passing.status == 0 and passing.out.startswith("FUSED"), passing
    assert "give --target" in ulpgate("explain", "case.json").err


def test_an_awkward_path_stays_text(ulpgate):
    target = ulpgate.folder / 'it\'s "é" $(x) %s\x1b[2J.so'
    shutil.copy(EXAMPLE, target)
    run = ulpgate("fuzz", "--target", target, "--runs", 100, "--seed", 1)
    assert run.report["environment"]["target"] == target.stem
    assert "\x1b" not in run.out
    assert ulpgate.reproduce(run.findings[0]).status == 1


def test_the_verdict_counts_the_ops_that_did_not_run(ulpgate):
    ulpgate.write_case("cases/offered.json")
    ulpgate.write_case("cases/not_offered.json", op="softmax")
    run = ulpgate("replay", "cases", "--target", FAULTY)
    assert "softmax: skipped" in run.out and "Passed: 1 case" in run.out, run
    short = ulpgate("fuzz", "--target", "cpu", "--runs", 5, "--seed", 1)
    unchecked = sum(result["tier"] is None for result in short.report["results"])
    assert unchecked >= 34 and f"No finding, {unchecked} unchecked" in short.out, short

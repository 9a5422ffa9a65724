"""Real bugs in a released library are found from an empty corpus, with no seeds."""

import math

import pytest
from bugs import hunt
from bugs.table import BUGS
from support.command import SOAK, need_gpu
from support.releases import install

# With the cases that each is given. The padding of layer_norm has a test of its own.
QUICK = {
    "rope_first_table": 150,
    "cross_entropy_none_is_scalar": 100,
    "cross_entropy_none_upstream": 150,
    "kl_div_padding": 100,
    "linear_cross_entropy_all_ignored": 100,
    "linear_cross_entropy_frozen_input": 100,
    "linear_cross_entropy_autocast": 100,
    "rms_norm_fp16_squares": 150,
    "cross_entropy_softcap_padding": 150,
}


@pytest.mark.soak
def test_layer_norm_padding_bug_is_found_shrunk_and_reproduced(ulpgate):
    broken, fixed = install("liger-kernel", "0.5.3"), install("liger-kernel", "0.6.4")
    limits = ("--runs", 100, "--seed", 1, "--seeds", "none")
    run = ulpgate("fuzz", "layer_norm", "--target", "liger", *limits, PYTHONPATH=broken)
    assert run.status == 1, run
    assert run.report["environment"]["target_version"] == "0.5.3"
    (finding,) = (f for f in run.findings if "not a power of two" in f["fails_when"])
    assert (finding["tier"], finding["kind"], finding["dtype"]) == ("wrong", "value", "fp32")
    assert math.prod(finding["case"]["sizes"].values()) <= 8

    assert ulpgate.reproduce(finding, PYTHONPATH=broken).status == 1
    assert ulpgate.reproduce(finding, PYTHONPATH=fixed).status == 0
    assert ulpgate("replay", finding["folder"], "--target", "liger", PYTHONPATH=fixed).status == 0


@pytest.mark.parametrize("name", list(QUICK)[:: 1 if SOAK else 5])
def test_bug_is_found_and_taken_for_no_other(ulpgate, name):
    finding, findings = hunt.search(ulpgate, BUGS[name], "--runs", QUICK[name], "--seed", 1)
    assert finding, hunt.describe(findings)
    assert [bug.name for bug in BUGS.values() if bug.is_found_by(finding)] == [name]


if SOAK:

    @pytest.mark.parametrize("name", BUGS)
    def test_bug_is_confirmed_found_in_time_and_gone_from_its_fixed_release(tmp_path, name):
        if BUGS[name].huge:
            need_gpu()
        result = hunt.hunt(BUGS[name], tmp_path / name, seed=1)
        assert result.ok, result

"""Whatever the fault and the seed, a shrunk case still fails as its finding says."""

import pytest
from ci.converge.native.test_planted_bugs import BUGS, PLANTED, planted
from support.command import SOAK

OF_ONE_CALL = [bug for bug in BUGS if bug != "dropped_row"]  # it needs a model's rows


@pytest.mark.parametrize("seed", range(1, 11 if SOAK else 2))
@pytest.mark.parametrize("bug", OF_ONE_CALL[:: 1 if SOAK else 2])
def test_a_shrunk_case_still_fails(ulpgate, bug, seed):
    words = ["--target", PLANTED, "--runs", 200, "--seed", seed, "--jobs", 1, "--seeds", "none"]
    run = ulpgate("fuzz", BUGS[bug][0], *words, **planted(bug))
    assert run.findings, run
    for finding in run.findings:
        assert finding["shrunk"], run
        again = ulpgate("replay", finding["folder"], "--target", PLANTED, **planted(bug))
        shown = {(f["kind"], f["tier"], tensor) for f in again.findings for tensor in f["tensors"]}
        assert (finding["kind"], finding["tier"], finding["tensor"]) in shown, (finding, again)

"""A real bug in a released library, from an empty corpus to a reproducer."""

import math

from support.releases import install


def test_layer_norm_padding_bug_is_found_shrunk_and_reproduced(ulpgate):
    broken, fixed = install("liger-kernel", "0.5.3"), install("liger-kernel", "0.6.4")
    run = ulpgate(
        "fuzz", "layer_norm", "--target", "liger", "--runs", 100, "--seed", 1, PYTHONPATH=broken
    )
    assert run.status == 1, run
    assert run.report["environment"]["target_version"] == "0.5.3"
    (finding,) = (f for f in run.findings if "not a power of two" in f["fails_when"])
    assert (finding["tier"], finding["kind"], finding["dtype"]) == ("wrong", "value", "fp32")
    assert math.prod(finding["case"]["sizes"].values()) <= 8

    assert ulpgate.reproduce(finding, PYTHONPATH=broken).status == 1
    assert ulpgate.reproduce(finding, PYTHONPATH=fixed).status == 0
    assert ulpgate("replay", finding["folder"], "--target", "liger", PYTHONPATH=fixed).status == 0

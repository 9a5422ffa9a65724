"""Files as other programs write them, and as people edit them."""

import math

import pytest


def test_case_with_pythons_infinity_replays(ulpgate):
    x = {"values": [-math.inf, 0, 1]}
    sizes = {"rows": 1, "width": 3}
    path = ulpgate.write_case(op="softmax", sizes=sizes, tensors={"x": x}, note='a \\" NaN')
    run = ulpgate("replay", path, "--target", "cpu")
    assert run.status == 0 and run.total("cases") == 1, run


def test_config_json_with_infinity_reaches_python(ulpgate):
    """As in the published configurations of Mamba 2 and its hybrids."""
    config = '{"model_type": "mamba2", "time_step_limit": [0.0, Infinity]}'
    (ulpgate.folder / "config.json").write_text(config)
    run = ulpgate("converge", "hf:config.json", "--target", "liger", ULPGATE_PYTHON="false")
    assert run.status == 3 and "Python ended" in run.err, run


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"seed": NaN,\n// mine\n}', "case.json:2:1: not valid JSON"),
        ('{"format": 1 # mine\n}', "JSON has no comments"),
        ("\r\n", "the file is empty"),
    ],
)
def test_what_is_not_json_is_explained(ulpgate, text, words):
    (ulpgate.folder / "case.json").write_text(text)
    run = ulpgate("replay", "case.json", "--target", "cpu")
    assert run.status == 2 and words in run.err, run

"""The adapters and the example bind every op and option, in real releases of their libraries."""

import sys

import pytest
import torch
from python_host import DTYPES, OPS, ROOT, NotOpened, Target, assert_right, isolated, sample
from support.releases import install

from ulpgate import abi

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]
OTHER_VALUES = {
    "eps": [0.25],
    "offset": [1.0],
    "approximate": ["none"],
    "ignore_index": [-1],
    "reduction": ["sum"],
    "label_smoothing": [0.25],
    "softcap": [2.0],
    "z_loss": [0.125],
}


def check_op(target, op, values=OTHER_VALUES):
    """At the defaults in each dtype, then with each offered option changed alone."""
    for dtype in DTYPES.values():
        assert_right(target, op, *sample(op, dtype))
    for option in target.options(op):
        if option in ("bias", "class_weight"):
            inputs, upstream = sample(op, torch.float32)
            assert_right(target, op, inputs | {option: torch.linspace(0.5, 2, 16)}, upstream)
        for value in values.get(option, []):
            inputs, upstream = sample(op, torch.float32, reduction=value)
            if option == "ignore_index":
                inputs["target"][1] = value
            assert_right(target, op, inputs, upstream, **{option: value})


@pytest.mark.parametrize("device", DEVICES)
@isolated
def test_torch_offers_every_op_and_option_without_importing_triton(device):
    target = Target("torch", device)
    assert list(target.kernels) == list(OPS)
    for op in OPS:
        assert target.options(op) == list(OPS[op][1])
        check_op(target, op, OTHER_VALUES | {"reduction": ["sum", "none"]})
    assert target.table.version.decode() == torch.__version__
    assert target.environment["interpreter"] == "no"
    assert device != "cpu" or "triton" not in sys.modules


@pytest.mark.parametrize("device", DEVICES)
@isolated
def test_the_triton_example_is_right_and_declines_wide_rows(device):
    target = Target(ROOT / "examples/python/rms_norm.py", device)
    assert target.kernels["rms_norm"].dtypes == 7, target.kernels["rms_norm"].note
    assert target.environment["interpreter"] == ("yes" if device == "cpu" else "no")
    target.compiles.clear()
    check_op(target, "rms_norm")
    assert_right(target, "rms_norm", *sample("rms_norm", torch.bfloat16, width=37))
    assert target.run("rms_norm", *sample("rms_norm", torch.float32, 1, 16385)).status == 1
    assert target.compiles == [1, 0] * (len(target.compiles) // 2)
    assert bool(target.compiles) == (device == "cuda")


ALL_OF_THE_LOSS = "ignore_index reduction label_smoothing softcap z_loss class_weight"
# release: ops that it lacks, cross entropy's options
LIGER = {
    "0.1.1": ({"layer_norm", "softmax"}, "ignore_index"),
    "0.3.1": ({"softmax"}, "ignore_index reduction label_smoothing"),
    "0.5.3": ({"softmax"}, ALL_OF_THE_LOSS),
    "0.6.4": (set(), ALL_OF_THE_LOSS),
    "0.7.0": (set(), ALL_OF_THE_LOSS),
    "0.8.7": (set(), ALL_OF_THE_LOSS),
}


def open_liger(release, device="cpu"):
    sys.path.insert(0, str(install("liger-kernel", release)))
    return Target("liger", device)


@pytest.mark.parametrize("release", LIGER)
@isolated
def test_liger_offers_what_its_release_has(release):
    target = open_liger(release)
    missing, loss_options = LIGER[release]
    assert target.table.version.decode() == target.environment["liger-kernel"] == release
    assert target.options("cross_entropy") == loss_options.split()
    assert list(target.kernels) == list(OPS)
    for op, kernel in target.kernels.items():
        if op in missing:
            assert kernel.dtypes == 0
            assert f"liger-kernel {release} has no" in kernel.note.decode()
        else:
            assert kernel.dtypes == 7, kernel.note
            check_op(target, op)


@isolated
def test_liger_overwrites_what_it_declares_and_refuses_wide_rows():
    target = open_liger("0.6.4")
    for op, kernel in target.kernels.items():
        inputs, upstream = sample(op, torch.float32)
        if op == "rope":  # in place only in the layout that attention layers give it
            as_in_attention = lambda t: t.transpose(1, 2).contiguous().transpose(1, 2)  # noqa: E731
            inputs |= {name: as_in_attention(inputs[name]) for name in "qk"}
            upstream = [as_in_attention(gradient) for gradient in upstream]
        before = inputs | {f"grad_{y}": g for y, g in zip(OPS[op][2], upstream, strict=True)}
        after = target.run(op, inputs, upstream).after
        changed = [name for name in before if not torch.equal(before[name], after[name])]
        assert changed == (kernel.clobbers or b"").decode().split()
    run = target.run("layer_norm", *sample("layer_norm", torch.float32, 1, 65537))
    assert (run.status, run.message) == (abi.DECLINED, "Liger refuses more than 65,536 columns")


@isolated
def test_a_missing_library_is_named_with_the_way_out():
    sys.modules["liger_kernel"] = None
    with pytest.raises(NotOpened, match=r"liger adapter needs .*liger_kernel.*ULPGATE_PYTHON"):
        Target("liger")

"""The adapters and the example bind every op and option, in real releases of their libraries."""

import json
import sys

import pytest
import torch
from python_host import (
    DTYPES,
    OPS,
    ROOT,
    NotOpened,
    Target,
    assert_right,
    isolated,
    sample,
    signature,
)
from support.command import SOAK
from support.releases import NEWEST, install

from ulpgate.reference import native
from ulpgate.target import abi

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
    for op in OPS:
        assert target.options(op) == signature(op)["options"]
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
    native.only = lambda: list(OPS)  # as in a run that names them, which loads no reference
    return Target("liger", device)


@pytest.mark.parametrize(
    "release",
    [
        pytest.param(each, marks=[pytest.mark.soak] * (each not in ("0.1.1", "0.8.7")))
        for each in LIGER
    ],
)
@isolated
def test_liger_offers_what_its_release_has(release):
    target = open_liger(release)
    missing, loss_options = LIGER[release]
    assert target.table.version.decode() == target.environment["liger-kernel"] == release
    assert target.options("cross_entropy") == loss_options.split()
    for op in OPS:
        kernel = target.kernels[op]
        if op in missing:
            assert kernel.dtypes == 0
            assert f"liger-kernel {release} has no" in kernel.note.decode()
        else:
            assert kernel.dtypes == 7, kernel.note
            check_op(target, op)


@isolated
def test_liger_overwrites_what_it_declares_and_refuses_wide_rows():
    target = open_liger("0.6.4")
    for op in OPS:
        kernel = target.kernels[op]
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


# ---- The whole catalogue, judged by the oracle ----

ROWS, CLASSES = {"rows": 3, "width": 16}, {"rows": 3, "classes": 16}
HEADS = {"batch": 2, "q_heads": 2, "k_heads": 1, "seq": 3}
SIZES = {
    **dict.fromkeys(("cross_entropy", "kl_div", "tvd", "jsd"), CLASSES),
    **dict.fromkeys(("swiglu_mlp", "geglu_mlp"), ROWS | {"hidden": 5}),
    **dict.fromkeys(("rope", "interleaved_rope"), HEADS | {"tables": 1, "dim": 8}),
    "partial_rope": HEADS | {"tables": 2, "rotary": 4, "rest": 3},
    "multimodal_rope": HEADS | {"section_t": 1, "section_h": 2, "section_w": 3},
    "group_norm": {"batch": 1, "num_groups": 2, "per_group": 3, "length": 4},
    "linear_cross_entropy": ROWS | CLASSES,
    "linear_jsd": ROWS | CLASSES | {"teacher_width": 5},
    "embedding": ROWS | {"entries": 50},
    "attention": {"batch": 1, "kv_heads": 2, "group": 2, "seq": 16, "dim": 16},
    "multi_token_attention": {"batch": 1, "out_heads": 2, "heads": 2, "seq": 3},
    "moe": ROWS | {"experts": 4, "hidden": 5},
    "lora_linear": ROWS | {"outputs": 5, "rank": 2},
    **dict.fromkeys(("fp8_scaled_mm", "int8_scaled_mm"), ROWS | {"outputs": 5}),
    "paged_attention": {"batch": 2, "kv_heads": 2, "group": 2, "pages": 7, "dim": 8}
    | {"entries": 3, "page_size": 4},
    "lora_merge": {"outputs": 5, "rank": 2, "width": 16},
}


def replay_catalogue(ulpgate, target, ops=(), vary=True, **environment):
    """A small case of each op, and one for each option changed alone. Gives the ops that ran."""
    for op in json.loads(ulpgate("list", "--json", "-").out)["ops"]:
        name = op["name"]
        changes = [{option: choices[1]} for option, choices in op["options"].items() if vary]
        for i, options in enumerate([{}, *changes] if not ops or name in ops else []):
            dtype = "bf16" if "autocast" in options or name == "attention" else "fp32"
            case = {"op": name, "dtype": dtype, "sizes": SIZES.get(name, ROWS), "options": options}
            ulpgate.write_case(f"cases/{name}-{i}.json", **case)
    run = ulpgate("replay", "cases", "--target", target, "--device", "cpu", **environment)
    assert run.report, run
    return run, {result["name"] for result in run.report["results"] if result["cases"]}


def catalogue(ulpgate):
    return {op["name"] for op in json.loads(ulpgate("list", "--json", "-").out)["ops"]}


def test_torch_is_right_on_every_op_and_option(ulpgate):
    run, ran = replay_catalogue(ulpgate, "torch")
    assert not run.findings and run.total("declined") == 0, run
    assert ran == catalogue(ulpgate)


@pytest.mark.soak
def test_torch_compile_compiles_and_is_right(ulpgate):
    ops, cache = catalogue(ulpgate) if SOAK else {"swiglu"}, ulpgate.folder / "inductor"
    run, ran = replay_catalogue(
        ulpgate, "torch_compile", ops, vary=False, TORCHINDUCTOR_CACHE_DIR=cache
    )
    assert run.status == 0 and ran == ops, run
    assert list(cache.rglob("*.so"))


@pytest.mark.soak
@isolated
def test_torch_compile_reports_its_compilations():
    target = Target("torch_compile")
    for is_first in (True, False):
        target.compiles.clear()
        assert_right(target, "softmax", *sample("softmax", torch.float32))
        assert target.compiles == [1, 0] * (len(target.compiles) // 2)
        assert bool(target.compiles) == is_first


def test_torch_compile_refuses_to_run_eagerly(ulpgate):
    run = ulpgate("fuzz", "--target", "torch_compile", "--runs", 1, TORCH_COMPILE_DISABLE=1)
    assert run.status == 3 and "torch.compile is switched off" in run.err, run


@pytest.mark.soak
def test_the_newest_liger_is_right_on_small_cases_of_every_op_that_it_has(ulpgate):
    release = install("liger-kernel", NEWEST["liger-kernel"])
    run, ran = replay_catalogue(ulpgate, "liger", PYTHONPATH=release)
    # It rounds float32 parameters' gradients to bf16: see docs/results/findings.md.
    assert [(f["name"], f["tier"]) for f in run.findings] == [("group_norm", "lossy")], run
    assert catalogue(ulpgate) - ran == {
        *("lora_linear", "lora_merge", "paged_attention"),
        *("fp8_quantise", "fp8_scaled_mm", "int8_scaled_mm"),
    }


def test_an_op_that_the_release_lacks_is_skipped_with_the_reason(ulpgate):
    words = ("fuzz", "dyt", "partial_rope", "swiglu", "--target", "liger", "--runs", 2)
    run = ulpgate(*words, "--seeds", "none", PYTHONPATH=install("liger-kernel", "0.5.3"))
    assert "liger-kernel 0.5.3 has no LigerDyTFunction" in run.out, run
    assert "liger-kernel 0.5.3 has no rotary_dim in LigerRopeFunction" in run.out, run


@pytest.mark.soak
def test_unsloths_kernels_run_without_its_package(ulpgate):
    release = install("unsloth", NEWEST["unsloth"])
    run, ran = replay_catalogue(ulpgate, "unsloth", PYTHONPATH=release)
    assert not run.findings, run
    assert run.report["environment"]["unsloth"] == NEWEST["unsloth"]
    assert ran == {
        *("rms_norm", "layer_norm", "fused_add_rms_norm", "swiglu", "geglu", "swiglu_mlp"),
        *("geglu_mlp", "lora_linear", "rope", "attention", "cross_entropy"),
    }

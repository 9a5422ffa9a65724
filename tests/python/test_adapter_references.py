"""The ops that adapters declare with references, and what they leave out of their libraries."""

import ast
import gc
import json
import re
import sys

import pytest
from python_host import isolated
from support.releases import NEWEST, install

from ulpgate.target import loading
from ulpgate.triton import preparing

PACKAGES = {"fla": "fla-core", "liger": "liger-kernel"}


def newest(adapter):
    return install(PACKAGES[adapter], NEWEST[PACKAGES[adapter]])


def offered(adapter):
    sys.path.insert(0, str(newest(adapter)))
    preparing.prepare(interpret=True)
    _, declarations = loading.load(loading.find(adapter))
    assert not [each.failure for each in declarations if each.failure]
    return {each.op for each in declarations if " has no " not in each.note or each.dtypes}


def with_references(listing):
    """Those that can run here, by name."""
    ops = json.loads(listing.out)["ops"]
    assert not [op["note"] for op in ops if "does not load" in op.get("note", "")]
    return {op["name"]: op for op in ops if op.get("inferred") and op["dtypes"]}


def all_of(file):
    statements = [s for s in ast.parse(file.read_text()).body if isinstance(s, ast.Assign)]
    lists = [ast.literal_eval(s.value) for s in statements if ast.unparse(s.targets) == "__all__"]
    return {name for names in lists for name in names}


# The op that runs the function of each class in fla.modules.
FLA_MODULES = {
    "FusedCrossEntropyLoss": "cross_entropy",
    "FusedKLDivLoss": "fused_kl_div_loss",
    "FusedLayerNormGated": "layer_norm_gated",
    "FusedLayerNormSwishGate": "layer_norm_gated",
    "FusedLinearCrossEntropyLoss": "linear_cross_entropy",
    "FusedRMSNormGated": "rms_norm_gated",
    "FusedRMSNormSwishGate": "rms_norm_gated",
    "AttentionResidual": "fused_attnres",
    "GroupNorm": "grouped_norm",
    "L2Norm": "l2norm",
    "LayerNorm": "layer_norm",
    "RMSNorm": "rms_norm",
    "RotaryEmbedding": "rotary_embedding",
    "ShortConvolution": "causal_conv1d",
    "TokenShift": "token_shift",
}
FLA_LEFT_OUT = {
    "other names for the gated delta rule": "chunk_gdn fused_recurrent_gdn",
    "they only raise": "fused_chunk_gla fused_chunk_delta_rule",
    "they run as parts of other ops": "build_wall_kv_cache iso_kdn_gain fused_kda_gate",
    "only their subpackages export them": """
        chunk_gated_oja_rule fused_recurrent_gated_oja_rule chunk_lightnet fused_recurrent_lightnet
        chunk_titans_linear chunk_ttt_linear fused_chunk_ttt_linear deltaformer_attn parallel_moba
        parallel_rebased fused_recurrent_rwkv4 fused_mul_recurrent_rwkv7 fused_recurrent_slstm
        fused_gdn_gate mesa_net_decoding_one_step""",
    "modules with a linear layer": """
        BitLinear FusedBitLinear DynamicShortConvolution GroupLinear GatedMLP GroupNormLinear
        LayerNormLinear RMSNormLinear FusedLayerNormGatedLinear FusedLayerNormSwishGateLinear
        FusedRMSNormGatedLinear FusedRMSNormSwishGateLinear""",
    "modules in plain PyTorch": "LongConvolution ImplicitLongConvolution StandardResidual",
}
LIGER_LEFT_OUT = {"it needs a process group": "LigerFusedLinearScaledCrossEntropyTPFunction"}


def names_in(reasons):
    return {name for names in reasons.values() for name in names.split()}


@pytest.mark.soak
@isolated
def test_all_that_fla_exports_is_an_op_or_is_listed_as_left_out():
    ops, package = offered("fla"), newest("fla") / "fla"
    families = [
        f for f in package.glob("ops/*/__init__.py") if f.parent.name not in ("atk", "cp", "utils")
    ]
    public = all_of(package / "ops/__init__.py")
    exported = public.union(*map(all_of, [*families, package / "modules/__init__.py"]))
    kernels = {name for name in exported if not re.search("^naive_|_ref$", name)}
    left_out = {name for name in kernels if FLA_MODULES.get(name, name) not in ops}
    assert left_out == names_in(FLA_LEFT_OUT)
    assert len(public & ops) >= 60


@isolated
def test_all_that_liger_exports_is_an_op_or_is_listed_as_left_out():
    ops = offered("liger")
    import liger_kernel.chunked_loss.functional
    import liger_kernel.ops

    from ulpgate.adapters._liger_functions import Function

    exported = [
        *vars(liger_kernel.ops).items(),
        *vars(liger_kernel.chunked_loss.functional).items(),
    ]
    bound = [each for each in gc.get_objects() if type(each) is Function]
    assert not [each.missing for each in bound if each.missing]
    classes = [getattr(each.module, each.name) for each in bound]
    left_out = {
        name for name, each in exported if name.endswith("Function") and each not in classes
    }
    assert left_out == names_in(LIGER_LEFT_OUT)
    assert len(ops) == 55


def test_fla_is_judged_on_ragged_batches_with_initial_states(ulpgate):
    """token_shift leaves an empty sequence's cache unwritten: see docs/results/findings.md."""
    for op, state in (("fused_recurrent_hgrn", "initial_state"), ("token_shift", "cache")):
        for dtype, offsets in (("fp32", [0, 1, 6]), ("bf16", [0, 0, 6])):
            case = {"op": op, "dtype": dtype, "sizes": {"batch": 2, "seq": 3}}
            case |= {"options": {state: True, "cu_seqlens": True}}
            ulpgate.write_case(
                f"cases/{op}-{dtype}.json", tensors={"cu_seqlens": {"values": offsets}}, **case
            )
    run = ulpgate("replay", "cases", "--target", "fla", "--device", "cpu", PYTHONPATH=newest("fla"))
    failing = {place for place, tier in run.tiers.items() if tier not in ("fused", "eager")}
    assert len(run.tiers) == 4 and failing == {("token_shift", "bf16")}, run
    assert run.report["environment"]["fla-core"] == NEWEST["fla-core"]


@pytest.mark.soak
def test_an_adapters_own_op_is_fuzzed_by_name(ulpgate):
    limits = ("--dtype", "bf16", "--runs", 6, "--seed", 1, "--device", "cpu")
    run = ulpgate("fuzz", "mhc_pre", "--target", "liger", *limits, PYTHONPATH=newest("liger"))
    assert run.status == 0 and run.tiers.keys() == {("mhc_pre", "bf16")}, run


@pytest.mark.soak
def test_an_adapters_own_op_may_be_named_in_a_configuration(ulpgate):
    (ulpgate.folder / "ulpgate.yaml").write_text(
        "targets: liger\nops: mhc_pre\ndtypes: bf16\nfuzz_time: 0\nrunners: {a: {devices: cpu}}\n"
    )
    run = ulpgate("ci", PYTHONPATH=newest("liger"))
    assert run.status == 0 and run.tiers.keys() == {("mhc_pre", "bf16")}, run


@pytest.mark.soak
@pytest.mark.parametrize("release", ["0.5.3", "0.6.4"])
def test_an_older_liger_passes_on_the_examples_of_the_ops_that_it_has(ulpgate, release):
    words, path = ("--target", "liger", "--device", "cpu"), install("liger-kernel", release)
    ops = with_references(ulpgate("list", *words, "--json", "-", PYTHONPATH=path))
    for name in ops:
        ulpgate.write_case(f"cases/{name}.json", op=name, sizes={})
    ulpgate.write_case("cases/swiglu.json")
    run = ulpgate("replay", "cases", *words, PYTHONPATH=path)
    assert not run.findings and {op for op, _ in run.tiers} == {"swiglu", *ops}, run


@pytest.mark.soak
def test_a_finding_in_fla_has_a_reproducer_that_runs_without_ulpgate(ulpgate):
    limits = ("--dtype", "fp32", "--runs", 60, "--seed", 1, "--jobs", 1, "--device", "cpu")
    run = ulpgate("fuzz", "token_shift", "--target", "fla", *limits, PYTHONPATH=newest("fla"))
    assert run.status == 1, run
    assert ulpgate.reproduce(run.findings[0], PYTHONPATH=newest("fla")).status == 1


# Two sequences, of which one passes the end of a chunk when they are ragged.
SIZES = {"batch": 2, "seq": 34, "heads": 1, "group": 2}
# See docs/results/findings.md.
FAULTY = {
    "fla": {"chunk_abc", "fused_recurrent_precond_kda"},
    "liger": {"grpo_loss", "linear_grpo_loss"},
}
# These lose digits in the running sums of those decays, so they are given small ones.
SUMMED_DECAYS = {
    **dict.fromkeys(("chunk_gla", "chunk_simple_gla", "fused_chunk_simple_gla"), "g"),
    **dict.fromkeys(("chunk_gsa", "chunk_gdn2", "chunk_iso_kdn", "chunk_triadic_gdn"), "g"),
    **dict.fromkeys(("chunk_precond_gated_delta_rule", "chunk_precond_kda"), "g g_atk"),
    "chunk_rwkv6": "w",
    "chunk_gka": "g gk",
}


@pytest.mark.soak
@pytest.mark.parametrize("adapter", PACKAGES)
def test_every_op_with_a_reference_passes_or_has_a_known_fault(ulpgate, adapter):
    """In the widest dtype, with every optional input and the last options."""
    words, path = ("--target", adapter, "--device", "cpu"), newest(adapter)
    ops = with_references(ulpgate("list", *words, "--json", "-", PYTHONPATH=path))
    for name, op in ops.items():
        sizes = {n: size for n, size in SIZES.items() if f'"{n}": "' in op["inferred"]}
        if "recurrent" in name:  # it has no chunks, and is interpreted a token at a time
            sizes["seq"] = 5
        options = {
            n: choices[-1] for n, choices in op["options"].items() if n != "output_final_state"
        }
        decays = {n: {"scale": 1 / 32} for n in SUMMED_DECAYS.get(name, "").split()}
        widest = "fp32" if "fp32" in op["dtypes"] else "fp16"
        ulpgate.write_case(
            f"cases/{name}.json",
            op=name,
            dtype=widest,
            sizes=sizes,
            options=options,
            tensors=decays,
        )
    run = ulpgate("replay", "cases", *words, "--timeout", 120, PYTHONPATH=path)
    assert {finding["name"] for finding in run.findings} == FAULTY[adapter], run
    judged = {result["name"] for result in run.report["results"] if result["cases"]}
    assert judged == ops.keys() and run.total("declined") == 0, run

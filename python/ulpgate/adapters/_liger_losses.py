"""Declares those of Liger's losses that the catalogue lacks."""

import functools
import importlib
import importlib.metadata
import importlib.util
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ulpgate.adapters import _liger_references as references
from ulpgate.adapters._examples import MASK, Arguments, Input, Options, wide
from ulpgate.adapters._liger_functions import (
    ROWS,
    Function,
    Kernel,
    declare,
)

# ---- Cross entropies and distillation ----

_LABELS = "labels of classes or -100"
_HEAD, _BIAS = Input("classes width", scale=0.25), Input("classes", optional=True)
_TEMPERATURES: Options = {"temperature": [1.0, 0.7]}
_UNCOMPILED = "run with compiled=False"


def _frozen(each: Input, **more: Any) -> Input:
    return each._replace(gradient=False, **more)


def _chunks(*sizes: int) -> Options:
    return {"chunk_size": sizes, "compiled": [False]}


declare(
    "ce_tvd",
    Function("fused_ce_tvd", "LigerFusedCETVDFunction"),
    references.ce_tvd,
    {"student_logits": Input("rows classes", "logits"), "target": Input("rows", _LABELS)}
    | {"teacher_logits": Input("rows classes", "logits", gradient=False)},
    outputs=("ce", "tvd"),
)
declare(
    "vocab_parallel_cross_entropy",
    Function(
        "vocab_parallel_cross_entropy",
        "LigerVocabParallelCEFunction",
        logits="vocab_parallel_logits",
    ),
    references.vocab_parallel_cross_entropy,
    {"logits": Input("seq batch classes", "logits"), "target": Input("seq batch", _LABELS)},
    {"label_smoothing": [0.0, 0.1], "label_smoothing_formula": ["pytorch", "megatron"]}
    | {"label_smoothing_mode": ["global", "partition"]},
    prepare=lambda given: given | {"tp_group": None, "ignore_index": references.IGNORED},
    outputs=["loss"],
    note="on one device",
)
declare(
    "linear_kl_div",
    Function(
        "fused_linear_kl_div",
        "LigerFusedLinearKLDivFunction",
        x="student_input",
        weight="student_weight",
    ),
    references.linear_kl_div,
    {"x": ROWS, "weight": _HEAD, "target": Input("rows classes", "probabilities", gradient=False)}
    | {"shift_labels": Input("rows", _LABELS, optional=True)},
    _TEMPERATURES | {"reduction": ["batchmean", "mean", "sum"], "eps": [2.0**-126]},
    outputs=["loss"],
    note="its clamp of the target in the logarithm (eps) is set to 2^-126",
)

for _name, _module, _class, _betas in (
    ("jsd", "jsd_loss", "LigerFusedLinearJSDFunction", [0.5, 0.0, 1.0, 0.1]),
    ("cosine", "cosine_similarity_loss", "LigerFusedLinearCosineSimilarityFunction", [0.5]),
):
    _student = {"x": "student_input", "weight": "student_weight", "bias": "student_bias"}
    declare(
        f"{_name}_distillation",
        Function(
            f"chunked_loss.{_module}",
            _class,
            teacher_x="teacher_input",
            target="true_labels",
            **_student,
        ),
        functools.partial(references.distillation, cosine=_name == "cosine"),
        {"x": ROWS, "weight": _HEAD, "bias": _BIAS, "target": Input("rows", _LABELS)}
        | {"teacher_x": Input("rows teacher_width", gradient=False), "teacher_bias": _frozen(_BIAS)}
        | {"teacher_weight": _frozen(_HEAD, shape="classes teacher_width")},
        {"beta": _betas, "weight_hard_loss": [0.3, 0.0], "weight_soft_loss": [0.7]}
        | _TEMPERATURES
        | _chunks(1024, 2),
        outputs=["loss"],
        note=_UNCOMPILED,
    )

# ---- Preferences ----


def _policy(batch: str) -> dict[str, Input]:
    target = Input(f"{batch} seq", _LABELS)
    return {"x": Input(f"{batch} seq width"), "weight": _HEAD, "bias": _BIAS, "target": target}


def _reference_model(batch: str) -> dict[str, Input]:
    return {
        "ref_input": Input(f"{batch} seq width", gradient=False, optional=True),
        "ref_weight": _frozen(_HEAD, beside="ref_input"),
        "ref_bias": _frozen(_BIAS, optional=False, beside="ref_input"),
    }


def _with_reference_model(given: Arguments) -> Arguments:
    return given | {"use_ref_model": given["ref_input"] is not None}


def _preference_op(
    op: str, name: str, reference: Kernel, statistics: Sequence[str], *given: Any, **declared: Any
) -> None:
    function = Function(
        f"chunked_loss.{name.lower()}_loss", f"LigerFusedLinear{name}Function", x="_input"
    )

    def kernel(**given: Any) -> dict[str, Tensor]:
        loss, others = function(**given)
        return {"loss": loss} | dict(zip(statistics, others, strict=True))

    declare(op, function, reference, *given, kernel=kernel, note=_UNCOMPILED, **declared)


def _of_both(*statistics: str) -> list[str]:
    return [f"{side}_{name}" for name in statistics for side in ("chosen", "rejected")]


_OF_PAIRS = [*_of_both("logps", "logits_mean"), "nll_loss", *_of_both("rewards")]
_PAIRS = _policy("2*pairs")
_PAIRED = {"beta": [0.1, 2.0], "compute_nll_loss": [True, False]} | _chunks(1, 3)
_SMOOTHED = _PAIRED | {"alpha": [0.6], "label_smoothing": [0.0, 0.1]}
_AVERAGED: Options = {"average_log_prob": [False, True]}

_preference_op("cpo_loss", "CPO", references.cpo, _OF_PAIRS, _PAIRS, _SMOOTHED | _AVERAGED)
_preference_op(
    "simpo_loss", "SimPO", references.cpo, _OF_PAIRS, _PAIRS, _SMOOTHED | {"gamma": [0.5]}
)
_preference_op(
    "orpo_loss",
    "ORPO",
    references.orpo,
    [*_OF_PAIRS, "log_odds_ratio", "log_odds_chosen"],
    _PAIRS,
    _PAIRED,
)
for _name, _kinds in (  # an option has at most six choices
    ("dpo_loss", ["sigmoid", "hinge", "exo_pair", "robust", "discopop"]),
    ("dpo_reward_loss", ["nca_pair", "bco_pair", "sppo_hard", "apo_zero", "apo_down"]),
):
    _preference_op(
        _name,
        "DPO",
        references.dpo,
        _OF_PAIRS,
        _PAIRS | _reference_model("2*pairs"),
        _PAIRED | _AVERAGED | {"loss_type": _kinds},
        prepare=lambda given: (
            _with_reference_model(given) | {"label_smoothing": 0.1, "discopop_tau": 0.05}
        ),
        needs=["loss_type", "label_smoothing", "discopop_tau"],
    )
_preference_op(
    "kto_loss",
    "KTO",
    references.kto,
    _of_both("logps_sum", "logits_sum", "rewards_sum"),
    _policy("batch")
    | _reference_model("batch")
    | {"preference_labels": Input("batch", MASK, torch.bool)}
    | {"kl": wide("1", "positive", gradient=False, optional=True)},
    {"beta": [0.1, 2.0]} | _AVERAGED | _chunks(1, 3),
    prepare=_with_reference_model,
)

# ---- Policy gradients ----

_logps = wide("batch seq", "negative", gradient=False, scale=3)
_COMPLETIONS = {
    "tokens": Input("batch seq", "labels of classes"),
    "mask": Input("batch seq", MASK),
    "advantages": wide("batch", gradient=False),
}
_ROLLOUTS = _COMPLETIONS | {
    "old_logps": _logps._replace(optional=True),
    "ref_logps": _logps,
    "vllm_is_ratio": wide("batch seq", "positive", gradient=False, optional=True),
}
_GRPO: Options = {"beta": [0.04, 0.0], "use_bias_correction_kl": [False, True]}
_CLIPPED = _GRPO | {
    "loss_type": ["dapo", "grpo", "bnpo", "dr_grpo", "luspo"],
    "importance_sampling_level": ["token", "sequence"],
    "delta": [None, 2.0],
}
_WEIGHTED = _GRPO | {"loss_type": ["cispo", "sapo", "vespo"]}


def _with_grpo_constants(given: Arguments) -> Arguments:
    """CISPO's epsilon_high is the bound itself."""
    high = 1.3 if given["loss_type"] == "cispo" else 0.3
    return given | {
        "epsilon_low": 0.2,
        "epsilon_high": high,
        "temperature": 0.9,
        "max_completion_length": 64,
    }


def _grpo_results(loss: Tensor, statistics: Sequence[Tensor]) -> dict[str, Tensor]:
    """There is no `kl` if beta is 0."""
    names = ("kl", "clip_ratio")[-len(statistics) :]
    return {"loss": loss} | {name: s.detach() for name, s in zip(names, statistics, strict=True)}


def _grpo(
    logits: Tensor,
    tokens: Tensor,
    mask: Tensor,
    old_logps: Tensor | None,
    ref_logps: Tensor,
    epsilon_low: float,
    epsilon_high: float,
    **given: Any,
) -> Any:
    """Through its caller, which works out VESPO's weights. It refuses other layouts."""
    loss = importlib.import_module("liger_kernel.transformers.grpo_loss").triton_grpo_loss
    tensors = [t if t is None else t.contiguous() for t in (logits, old_logps, ref_logps, tokens)]
    given |= {
        "completion_mask": mask.contiguous(),
        "eps_low": epsilon_low,
        "eps_high": epsilon_high,
    }
    return _grpo_results(*loss(*tensors, reduce=True, **given))


_SAMPLED = {"x": "_input", "tokens": "selected_token_ids", "mask": "attention_mask"}
_triton_grpo = Function("grpo_loss", "GrpoLossFunction")
_linear_grpo = Function(
    "chunked_loss.grpo_loss",
    "LigerFusedLinearGRPOFunction",
    old_logps="old_per_token_logps",
    ref_logps="ref_per_token_logps",
    **_SAMPLED,
)
_hidden = {"x": Input("batch seq width"), "weight": _HEAD, "bias": _BIAS}

for _name, _options in (("grpo_loss", _CLIPPED), ("grpo_weighted_loss", _WEIGHTED)):
    declare(
        _name,
        _triton_grpo,
        references.grpo,
        {"logits": Input("batch seq+1 classes", "logits")} | _ROLLOUTS,
        _options,
        kernel=_grpo,
        prepare=_with_grpo_constants,
        needs=["phi_seq", *_options],
        clobbers="logits",
        note="writes the gradient over the logits, to save memory",
    )
    declare(
        f"linear_{_name}",
        _linear_grpo,
        references.linear_grpo,
        _hidden | _ROLLOUTS,
        _options | {"chunk_size": [1, 3]},
        kernel=lambda **given: _grpo_results(*_linear_grpo(compiled=False, **given)),
        prepare=_with_grpo_constants,
        needs=["vespo_k_pos", *_options],
        note=_UNCOMPILED,
    )

_centering = Function(
    "fused_linear_score_centering", "LigerFusedLinearScoreCenteringFunction", **_SAMPLED
)
_CORRECTIONS = {  # the fields of an ISCorrection
    "none": None,
    "truncated": (0.0, 2.0, "clamp", "both"),
    "masked": (0.5, 2.0, "drop", "both"),
    "ppo": (0.8, 1.2, "drop", "ppo"),
}


def _with_top_of_sampler(given: Arguments) -> Arguments:
    """The last of its log probabilities is that of all other tokens."""
    top = {"sampler_topk_logps": given["sampler_topk_logps"][..., :-1]}
    return given | top | {"correction": _CORRECTIONS[given["correction"]], "eps": 1e-6}


def _score_centering(correction: Any, **given: Any) -> dict[str, Tensor]:
    results = _centering(
        correction=correction and _centering.module.ISCorrection(*correction), **given
    )
    return dict(zip(("loss", "entropy", "kl_head", "frac_masked"), results, strict=True))


declare(
    "score_centering_loss",
    _centering,
    references.score_centering,
    _hidden
    | _COMPLETIONS
    | {
        "weight": _HEAD._replace(shape="classes+top width"),
        "bias": _BIAS._replace(shape="classes+top"),
    }
    | {"tokens": Input("batch seq", "labels of classes+top"), "sampler_token_logps": _logps}
    | {"sampler_topk_ids": Input("batch seq top", "rows of distinct labels of classes+top")}
    | {"sampler_topk_logps": wide("batch seq top+1", "log_probabilities", gradient=False)},
    {"correction": list(_CORRECTIONS), "score_center": [True, False]} | _TEMPERATURES,
    kernel=_score_centering,
    prepare=_with_top_of_sampler,
)
_scaled = Function(
    "fused_linear_scaled_cross_entropy", "LigerFusedLinearScaledCrossEntropyFunction", x="_input"
)


def _on_hopper() -> dict[str, Any]:
    """Asking opens the GPU, after which each worker imports for itself. So this op comes last."""
    is_cuda = torch.cuda.is_available() and not torch.version.hip
    if _scaled.missing or not is_cuda or torch.cuda.get_device_capability() != (9, 0):
        return {}
    note = "on Hopper, Liger has only a bf16 kernel, which needs nvidia-cutlass-dsl"
    return {"dtypes": ["bf16"] if importlib.util.find_spec("cutlass") else [], "note": note}


declare(
    "linear_scaled_cross_entropy",
    _scaled,
    references.linear_scaled_cross_entropy,
    {"x": ROWS, "weight": _HEAD, "target": Input("rows", _LABELS)}
    | {"selected_token_ids": Input("top", "labels of classes", optional=True)},
    _TEMPERATURES | {"return_entropy": [True]},
    outputs=("nll", "entropy", "selected_logps"),
    **_on_hopper(),
)

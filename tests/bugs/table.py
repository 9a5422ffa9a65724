"""Real bugs in releases of liger-kernel: where each is, a case that shows it, and its finding.

A trigger only confirms that the bug is there. The fuzzer is never given it.
"""

import re
from dataclasses import dataclass

NUMBERS = "value non_finite"
ONES = {"values": "constant", "mean": 1}


@dataclass
class Bug:
    name: str
    op: str
    release: str
    fixed: str | None  # None: it was still there when the table was made
    what: str
    trigger: dict  # a case file's fields

    # What a finding must have to be this bug and not another of the release.
    kinds: str
    tensors: str = ""  # any of these
    tiers: str = "wrong"
    message: str = ""  # this and the rest are regular expressions
    when: tuple = ()  # each is in its predicate
    unless: str = "(?!)"  # is not
    case: tuple = ()  # each is in the summary of its smallest case

    huge: bool = False  # past 2^31 elements, which takes a GPU

    def shown_by(self, finding):
        """By symptom alone, which is all that a replay gives."""
        return (
            finding["name"] == self.op
            and finding["kind"] in self.kinds.split()
            and finding["tier"] in self.tiers.split()
            and (not self.tensors or bool(set(self.tensors.split()) & set(finding["tensors"])))
            and bool(re.search(self.message, finding.get("message", "")))
        )

    def is_found_by(self, finding):
        return (
            finding["shrunk"]
            and self.shown_by(finding)
            and all(re.search(part, finding["fails_when"]) for part in self.when)
            and not re.search(self.unless, finding["fails_when"])
            and all(re.search(part, finding["summary"]) for part in self.case)
        )


def case(dtype="fp32", options=None, tensors=None, gradients=None, repeats=None, **sizes):
    fields = {"options": options, "tensors": tensors, "gradients": gradients, "repeats": repeats}
    return {"dtype": dtype, "sizes": sizes} | {k: v for k, v in fields.items() if v is not None}


LAYOUT = "transposed|sliced|stepped|misaligned|repeated|broadcast|contiguous"
CAPPED = r"softcap is (not off|\d)"  # "softcap is off" and "is not 2" need no cap


def _offset_overflow(op):
    return Bug(
        f"{op}_offset", op, "0.3.0", "0.3.1", "a row's offset overflows 32 bits",
        case("bf16", rows=5, width=36864, repeats=16000),
        f"crash out_of_bounds unwritten {NUMBERS}", when=(r"2\^31",), huge=True,
    )  # fmt: skip


# fmt: off
_BUGS = [
    Bug("layer_norm_padding", "layer_norm", "0.5.3", "0.5.4",
        "padding enters the variance",
        case(rows=2, width=5, tensors={"x": {"mean": 3}}),
        "value", "y", when=("width is not a power of two",), unless=LAYOUT),
    Bug("layer_norm_fp16_sums", "layer_norm", "0.6.3", "0.6.4",
        "parameter gradients are summed in fp16",
        case("fp16", rows=256, width=8),
        "value", "grad_weight grad_bias", "lossy", when=("dtype is .*fp16", "rows is at least")),
    Bug("rope_first_table", "rope", "0.5.2", "0.5.3",
        "the first table is used for the whole batch",
        case(batch=2, tables=2, q_heads=2, k_heads=1, seq=3, dim=4),
        "value", "q_out k_out", when=("(batch|tables) is at least 2",),
        unless=f"(cos|sin) is ({LAYOUT})", case=(r"cos \((?!1,)",)),
    Bug("cross_entropy_none_is_scalar", "cross_entropy", "0.4.2", "0.5.0",
        "reduction none returns a scalar",
        case(rows=3, classes=8, options={"reduction": "none"}),
        "shape", "loss", when=("reduction is none",)),
    Bug("cross_entropy_none_upstream", "cross_entropy", "0.5.8", "0.5.9",
        "reduction none scales every row by the first upstream gradient",
        case(rows=3, classes=8, options={"reduction": "none"}),
        "value", "grad_logits", when=("reduction is none", "rows is at least 2", "upstream"),
        unless=f"logits is ({LAYOUT})|{CAPPED}|dtype"),
    Bug("kl_div_padding", "kl_div", "0.3.0", "0.3.1",
        "a width that is no power of two gives NaN",
        case(rows=2, classes=5),
        "non_finite", "loss", when=("classes is not a power of two",)),
    Bug("kl_div_mean", "kl_div", "0.3.0", "0.3.1",
        "the mean is too large by the width",
        case(rows=2, classes=8, options={"reduction": "mean"}),
        "value", "loss", when=("reduction is mean", "classes is at least 2"), unless="dtype"),
    Bug("linear_cross_entropy_all_ignored", "linear_cross_entropy", "0.2.1", "0.3.0",
        "raises when every label is ignored",
        case(rows=2, classes=8, width=4, tensors={"target": {"accent": "ignored", "amount": 1}}),
        "exception", message="ZeroDivisionError", when=("labels are ignored",)),
    Bug("linear_cross_entropy_frozen_input", "linear_cross_entropy", "0.6.3", "0.6.4",
        "raises when the input needs no gradient",
        case(rows=2, classes=8, width=4, gradients=["weight"]),
        "exception", when=("x needs no gradient",)),
    # The repair in 0.4.0 covers a float32 input only. With 16-bit activations 0.5.9 still raises,
    # and 0.6.3 may raise for the bug above.
    Bug("linear_cross_entropy_autocast", "linear_cross_entropy", "0.3.1", "0.6.4",
        "raises for a float32 weight beside 16-bit activations, under autocast",
        case("bf16", rows=2, classes=8, width=4, options={"autocast": True}),
        "exception", message="dtype|scalar type", when=("autocast is",)),
    Bug("rms_norm_fp16_squares", "rms_norm", "0.1.1", "0.2.0",
        "fp16 values above 256 overflow when squared",
        case("fp16", rows=2, width=8, tensors={"x": {"scale": 1000}}),
        NUMBERS, "y", when=("dtype is fp16", "large values")),
    # In place of 0.6.4's rms_norm, whose weight gradient is summed in bf16 from 32,768 rows on:
    # only 16 rows at a time are, and no case tried on an H100 or interpreted left `eager`.
    Bug("multimodal_rope_first_table", "multimodal_rope", "0.5.0", "0.5.2",
        "the tables are indexed as if their batch were 1",
        case(batch=2, q_heads=1, k_heads=1, seq=2, section_t=1, section_h=1, section_w=2),
        "value", "q_out k_out", when=("batch is at least 2",), unless=LAYOUT),
    _offset_overflow("swiglu"),
    _offset_overflow("geglu"),
    Bug("cross_entropy_softcap_padding", "cross_entropy", "0.8.2", None,
        "padding enters the softmax under a soft cap",
        case(rows=2, classes=5, options={"softcap": 2}),
        "value", "loss grad_logits", when=("softcap is", "classes is not a power of two"),
        unless=LAYOUT),
    Bug("cross_entropy_transposed", "cross_entropy", "0.8.2", None,
        "the gradient of transposed logits is wrong",
        case(rows=4, classes=8, tensors={"logits": {"layout": "transposed"}}),
        "value", "grad_logits", when=("logits is .*(transposed|stepped|not contiguous)",)),
    Bug("cross_entropy_loss_scale", "cross_entropy", "0.8.2", None,
        "the fp16 gradient is rounded before the loss scale multiplies it",
        case("fp16", rows=16, classes=32000, tensors={"grad_loss": ONES | {"mean": 1024}}),
        "value", "grad_logits", "lossy wrong", when=("dtype is fp16", "upstream gradient is"),
        unless=f"{LAYOUT}|{CAPPED}"),
    Bug("softmax_offset", "softmax", "0.8.2", None,
        "a row's offset overflows 32 bits",
        case("bf16", rows=7, width=32768, repeats=9363),
        f"crash out_of_bounds unwritten {NUMBERS}", when=(r"2\^31",), huge=True),
]
# fmt: on
BUGS = {bug.name: bug for bug in _BUGS}

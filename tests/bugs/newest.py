"""The faults of liger-kernel 0.8.7 that the benchmark of a whole library counts.

docs/results/findings.md describes each. A finding is of the first whose marks it has.
"""

import re
from dataclasses import dataclass

from bugs.table import LAYOUT, NUMBERS


@dataclass
class Fault:
    name: str
    ops: str
    dtypes: str
    kinds: str = NUMBERS
    tensors: str = ""  # any of these
    case: str = ""  # a regular expression, for the summary of its case

    def is_shown_by(self, finding):
        return (
            finding["name"] in self.ops.split()
            and finding["dtype"] in self.dtypes.split()
            and finding["kind"] in self.kinds.split()
            and (not self.tensors or bool(set(self.tensors.split()) & set(finding["tensors"])))
            and bool(re.search(self.case, finding["summary"]))
        )


ALL, HALVES = "fp32 bf16 fp16", "bf16 fp16"

# fmt: off
FAULTS = [
    Fault("teacher_underflows", "linear_jsd", ALL, tensors="loss"),
    Fault("strided_logits", "cross_entropy", ALL, tensors="grad_logits",
          case=r"logits \S+ \S+ (transposed|stepped)"),
    Fault("frozen_input", "linear_cross_entropy", ALL, "missing_gradient"),
    Fault("masked_first_block", "cross_entropy", ALL, "non_finite", case="mask_|-inf"),
    Fault("first_table", "interleaved_rope", ALL),
    Fault("transposed_tables", "rope partial_rope", ALL, case=LAYOUT),
    Fault("variance_cancels", "group_norm", ALL, tensors="y"),
    Fault("parameters_in_bf16", "group_norm", "fp16", tensors="grad_weight grad_bias"),
    Fault("small_heads", "attention", ALL, "exception"),
    Fault("misaligned_upstream", "swiglu_mlp", ALL, "exception"),
    Fault("weights_summed_in_fp16", "cross_entropy", "fp16", tensors="loss", case="class_weight"),
    Fault("loss_scale", "cross_entropy", "fp16", "value", "grad_logits"),
    Fault("linear_loss_scale", "linear_cross_entropy", "fp16", "value",
          "grad_x grad_weight grad_bias"),
    Fault("jsd_loss_scale", "jsd", "fp16", "value"),
    Fault("tiny_share", "moe", "fp16"),
    Fault("atomic_bias", "group_norm", "bf16", tensors="grad_bias"),
    Fault("mean_in_16_bits", "group_norm", HALVES, tensors="grad_weight grad_x"),
    Fault("atomic_embedding", "embedding", HALVES),
    Fault("mlp_tf32", "swiglu_mlp", "fp32"),
    Fault("attention_tf32", "attention", "fp32"),
    Fault("moe_tf32", "moe", "fp32"),
]
# fmt: on

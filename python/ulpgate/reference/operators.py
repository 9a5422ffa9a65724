"""What sort of arithmetic each of PyTorch's operators is.

One that is in no list is `compound`: noise goes on its operands and on its results, which suits any
stable algorithm. The lists only make budgets sharper, or say where an operator is not smooth.
"""

import functools
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These take only a shape from their operands.
_FILLS = _words("""zeros ones full eye scalar_tensor zeros_like ones_like full_like new_zeros
    new_ones new_full _efficientzerotensor""")
_EMPTIES = _words("empty empty_like empty_strided empty_permuted new_empty new_empty_strided")
_CASTS = _words("_to_copy copy")
# These do not read what their first operand held.
_OVERWRITES = _words("copy fill zero")
# Choices among values, where either side of a tie is right.
_SELECTS = _words("""max min amax amin aminmax argmax argmin sort topk kthvalue median nanmedian
    cummax cummin max_pool2d_with_indices max_pool3d_with_indices adaptive_max_pool2d
    adaptive_max_pool3d fractional_max_pool2d fractional_max_pool3d""")
# Where the derivative jumps, either side's is right.
_MOVING_KINKS = _words("""relu abs clamp clamp_min clamp_max hardtanh threshold hardshrink maximum
    minimum fmax fmin gt ge lt le""")
_KINKS = _MOVING_KINKS | _words("leaky_relu _prelu_kernel softshrink elu hardswish hardsigmoid")
# Each element of their results is a constant, or a copy of an operand's.
_COPIES = _words("""cat stack clone index _unsafe_index index_select gather take embedding where
    constant_pad_nd flip roll rot90 repeat masked_fill masked_scatter masked_select tril triu
    index_fill index_copy select_scatter slice_scatter diagonal_scatter""")
_WHOLES = _words("round floor ceil trunc")
_CLAMPS = _words("clamp clamp_min clamp_max")
_SHIFTS = _words("__lshift __ilshift bitwise_left_shift")
_MOVES = _words("""repeat_interleave masked_scatter_backward neg sign sgn copysign fill zero
    threshold_backward hardtanh_backward hardshrink_backward softshrink_backward select_backward
    slice_backward diagonal_backward as_strided_scatter diag_embed block_diag im2col pixel_shuffle
    pixel_unshuffle channel_shuffle reflection_pad1d reflection_pad2d reflection_pad3d
    replication_pad1d replication_pad2d replication_pad3d upsample_nearest1d upsample_nearest2d
    upsample_nearest3d max_unpool2d max_unpool3d _upsample_nearest_exact1d _upsample_nearest_exact2d
    _upsample_nearest_exact3d frac frexp heaviside nan_to_num mode _unique2 unique_dim
    unique_consecutive complex conj_physical _conj_physical eq ne""")
_MOVES |= _COPIES | _WHOLES | _FILLS | _EMPTIES | _CASTS | _SELECTS | _MOVING_KINKS

_KINDS = {
    "arithmetic": "mul div leaky_relu leaky_relu_backward _prelu_kernel arange linspace",
    "addition": "add sub rsub",
    "near zero": "expm1 log1p softplus sigmoid silu mish elu celu log_sigmoid_forward erfc",
    "absolute": "tanh erf log log2 log10 sin cos",
    "cancelling": """gelu gelu_backward silu_backward mish_backward tanh_backward sigmoid_backward
        elu_backward softplus_backward hardswish hardswish_backward hardsigmoid""",
    "whole": "floor_divide histc",
    "log of a sum": "_log_softmax logsumexp logcumsumexp logaddexp logaddexp2 logit",
    "softmax": "_softmax _safe_softmax",
    "sum": """sum nansum mean cumsum cumprod prod trace linalg_vector_norm avg_pool2d avg_pool3d
        _adaptive_avg_pool2d _adaptive_avg_pool3d embedding_dense_backward col2im unfold_backward
        max_pool2d_with_indices_backward max_pool3d_with_indices_backward nll_loss_forward
        nll_loss2d_forward""",
    "scatter": "index_add scatter_add scatter scatter_reduce index_put _index_put_impl put",
    "product": """mm bmm mv dot vdot addmm baddbmm addbmm addmv convolution convolution_backward""",
}
_KIND_OF = {name: kind for kind, names in _KINDS.items() for name in names.split()}

_ADDENDS = {
    **dict.fromkeys(_words("add sub rsub"), ("self", "other")),
    **dict.fromkeys(
        _words("addcmul addcdiv addmm addmv baddbmm addbmm addr lerp _to_copy"), ("self",)
    ),
    "copy": ("src",),
}

_NORMS = _words("native_layer_norm native_group_norm native_batch_norm")

# On a GPU these stop the process's context when an operand is out of range, as a sample's may be.
_TRAPS = _words("""index _unsafe_index index_select gather take embedding index_put _index_put_impl
    index_add index_copy index_fill scatter scatter_add scatter_reduce put nll_loss_forward
    nll_loss2d_forward repeat_interleave _embedding_bag""")
_ASSERTS = _words("binary_cross_entropy _assert_async")
# These make integers of floats, with no bound such as the index of a maximum has.
_COUNTS = _CASTS | _words("searchsorted bucketize")

# Their results depend on the format of the floats, and not only on their values.
_NO_WIDE_FORM = _words("nextafter")
# These draw numbers that depend on no operand's values.
_DRAWS = _words("""rand randn randint randperm rand_like randn_like randint_like uniform normal
    bernoulli exponential random cauchy log_normal geometric native_dropout""")
# Those whose names begin so go along a whole row for each element, as a product does.
_WALKS_ROWS = re.compile(
    "_?([cp]dist|linalg_(?!vector_norm|cross|check)|cholesky|triangular_solve|geqrf|ormqr|multilabel)"
)


class Operator(NamedTuple):
    name: str  # with no overload, and the same in place and for lists
    kind: str | None  # as in oracle/budget/spread_sample.h; None adds no noise
    arguments: tuple[str, ...]
    written: tuple[str, ...]
    constants: tuple[str, ...]  # the numbers that it may round to its dtype
    pointwise: bool
    only_views: bool
    composite: bool
    seeded: bool
    shaped_by_values: bool
    fills: bool  # these and the rest say whether it is in one of the lists above
    leaves_unset: bool
    casts: bool
    overwrites: bool
    copies: bool
    makes_whole: bool
    clamps: bool
    shifts: bool
    counts: bool
    selects: bool
    has_kink: bool
    indexes: bool
    asserts: bool
    has_wide_form: bool
    draws: bool
    walks_rows: bool


def _has_kernel(op: Any, key: str) -> bool:
    name, c = op.name(), torch._C
    return c._dispatch_has_kernel(name) and c._dispatch_has_kernel_for_dispatch_key(
        name, getattr(c.DispatchKey, key)
    )


@functools.cache
def describe(op: Any) -> Operator:
    schema, tags = op._schema, op.tags
    name = op.overloadpacket.__name__.removeprefix("_foreach_").rstrip("_")
    pointwise = torch.Tag.pointwise in tags or op.__name__.startswith("_foreach_")
    kind = _KIND_OF.get(name, "compound")
    if name in _MOVES or (name.endswith("_copy") and torch.Tag.view_copy in tags):
        kind = ""
    if op.namespace != "aten":
        name, kind = str(op.overloadpacket), "compound"
    numbers = ("number", "Optional[number]", "List[number]", "Tensor", "Optional[Tensor]")
    constants = [a.name for a in schema.arguments if str(a.type) in numbers or a.name == "eps"]
    return Operator(
        name=name,
        kind=kind or None,
        arguments=tuple(a.name for a in schema.arguments),
        written=tuple(a.name for a in schema.arguments if a.alias_info and a.alias_info.is_write),
        constants=() if name in ("arange", "linspace", "logspace", "range") else tuple(constants),
        pointwise=pointwise or name in _KINDS["cancelling"].split(),
        only_views=op.is_view or torch.Tag.inplace_view in tags,
        composite=_has_kernel(op, "CompositeImplicitAutograd") and not _has_kernel(op, "CPU"),
        seeded=torch.Tag.nondeterministic_seeded in tags,
        shaped_by_values=torch.Tag.dynamic_output_shape in tags,
        fills=name in _FILLS | _EMPTIES,
        leaves_unset=name in _EMPTIES,
        casts=name in _CASTS,
        overwrites=name in _OVERWRITES,
        copies=name in _COPIES,
        makes_whole=name in _WHOLES,
        clamps=name in _CLAMPS,
        shifts=name in _SHIFTS,
        counts=name in _COUNTS,
        selects=name in _SELECTS,
        has_kink=name in _KINKS,
        indexes=name in _TRAPS,
        asserts=name in _ASSERTS,
        has_wide_form=name not in _NO_WIDE_FORM,
        draws=name in _DRAWS,
        walks_rows=bool(_WALKS_ROWS.match(name)),
    )


def may_select(function: str) -> bool:
    """By the name of one of PyTorch's functions."""
    return function in _SELECTS or function in ("argsort", "msort") or "max_pool" in function


def written_by(operator: Operator, named: Mapping[str, Any]) -> tuple[str, ...]:
    """Batch norm's schema does not say that it updates its statistics."""
    updates = operator.name == "native_batch_norm" and named["training"]
    return ("running_mean", "running_var") if updates else operator.written


def defaults_of_dtype(operator: Operator, dtype: torch.dtype | None) -> dict[str, float]:
    """Arguments whose defaults would be others in float64."""
    if dtype and operator.name == "nan_to_num":
        return {"posinf": torch.finfo(dtype).max, "neginf": torch.finfo(dtype).min}
    if dtype and operator.name == "_fused_rms_norm":
        return {"eps": torch.finfo(torch.promote_types(dtype, torch.float32)).eps}
    return {}


def cancels_in_a_norm(operator: Operator, named: Mapping[str, Any]) -> bool:
    """In few elements, or beside a large mean. A norm takes the mean out of its operands' noise,
    which a kernel's x*a - mean*a does not do with its own."""
    name = operator.name.removesuffix("_backward")
    if name not in _NORMS or not named["input"].numel():
        return False
    tensors = [named[key] for key in ("input", "grad_out") if key in named]
    if name == "native_group_norm":
        width = named["C"] * named["HxW"] // named["group"]
    elif name == "native_layer_norm":
        width = math.prod(named["normalized_shape"])
    elif named.get("training") or named.get("train"):
        tensors = [tensor.transpose(0, 1) for tensor in tensors]
        width = tensors[0][0].numel()
    else:
        return False
    moments = (torch.var_mean(t.detach().reshape(-1, width).float(), 1) for t in tensors)
    # A NaN here may be an overflow that a kernel with wider intermediates does not have.
    return width <= 8 or not all(bool((mean**2 <= 16 * var).all()) for var, mean in moments)


def kind_of(
    operator: Operator, named: Mapping[str, Any], floats: Sequence[torch.Tensor]
) -> str | None:
    """The kind of one call, whose float operands are `floats`."""
    kind = operator.kind
    multiplies = operator.pointwise and kind not in (None, "addition")
    if (multiplies or operator.name in ("abs", "sgn")) and any(t.is_complex() for t in floats):
        return "compound"  # the parts of a complex product cancel
    if named.get("rounding_mode"):
        return "whole"
    if kind == "addition" and named.get("alpha", 1) not in (1, -1):
        return "compound"
    if operator.name == "round" and named.get("decimals"):
        return "compound"
    if kind == "scatter" and "add" not in operator.name:
        sums = named.get("accumulate") or named.get("reduce") not in (None, "amax", "amin")
        return kind if sums else None
    if kind == "compound" and operator.pointwise and (len(floats) == 1 or operator.name == "pow"):
        return "function"
    return kind


def is_outer(factors: Sequence[torch.Tensor], product: torch.Tensor) -> bool:
    """In a batch of columns times rows, one of those may have a single element."""
    ends = [factor.shape[-2:] for factor in factors if factor.dim() > 2]
    is_thin = len(ends) == 2 and (1, 1) in ends and all(1 in end for end in ends)
    return is_thin or all(factor.numel() < product.numel() for factor in factors)


def has_few_values(tensor: torch.Tensor, looked_at: int) -> bool:
    as_stored = sorted(range(tensor.dim()), key=tensor.stride, reverse=True)  # which needs no copy
    flat = tensor.detach().permute(as_stored).flatten()
    some = flat[:: 1 + tensor.numel() // looked_at].float().sort().values
    return 8 * int(some.diff().count_nonzero()) < len(some)


def shaken_operands(
    operator: Operator, kind: str | None, floats: Mapping[int, tuple[str, torch.Tensor]]
) -> list[int]:
    """Which operands take noise, of those given with the names of their arguments."""
    if kind in (None, "arithmetic", "addition", "gate") or not floats:
        return []
    if kind == "product" and operator.name != "convolution_backward":
        # Noise on one factor is noise on every term. But if that factor has few values, then it is
        # the other that says which terms are equal, and so round alike all through a long sum.
        factors = [i for i, (name, _) in floats.items() if name != "bias"][-2:]
        least = min(factors, key=lambda i: floats[i][1].numel())
        smaller = floats[least][1]
        is_long = smaller.numel() >= 4096 and not smaller.is_complex()
        return factors if is_long and has_few_values(smaller, 128) else [least]
    if kind == "scatter":
        return list(floats)[1:]
    if kind in ("sum", "product") or (operator.name == "pow" and floats[min(floats)][0] == "self"):
        return [min(floats)]  # a whole exponent must stay whole
    return [i for i, (name, _) in floats.items() if name != "random_samples"]


def addends(operator: Operator, floats: Mapping[int, tuple[str, torch.Tensor]]) -> list[int]:
    """The operands that pass into the result whole, or scaled by a number."""
    if operator.copies or operator.kind == "scatter":
        return list(floats)
    scales = operator.name in ("mul", "div") and len(floats) == 1
    names = ("self",) if scales else _ADDENDS.get(operator.name, ())
    return [i for i, (name, _) in floats.items() if name in names]


def terms(
    operator: Operator,
    kind: str,
    named: Mapping[str, Any],
    floats: Sequence[torch.Tensor],
    results: Sequence[torch.Tensor],
) -> float:
    """About how many terms each element of the results sums."""
    name = operator.name
    if operator.pointwise or kind in ("arithmetic", "near zero", "whole") or not floats:
        return 1
    if name.startswith("convolution"):
        weight, gradient = named["weight"], named.get("grad_output")
        if gradient is not None and not named["output_mask"][0]:
            return float(gradient.numel() / max(gradient.shape[1], 1))
        spreads = named["transposed"] != (gradient is not None)
        channels = weight.shape[1] * named["groups"] if spreads else weight.shape[0]
        return float(weight.numel() / max(channels, 1))
    if kind == "product":
        return floats[-2].shape[-1] * (floats[-2].shape[0] if name == "addbmm" else 1)
    largest = max(floats, key=torch.Tensor.numel)
    if kind == "scatter" or name == "embedding_dense_backward":  # all may go to one place
        indices = named.get("indices", named.get("index"))
        listed = indices if isinstance(indices, list | tuple) else [indices]
        return max((i.numel() for i in listed if i is not None), default=1)
    if "kernel_size" in named:
        return float(math.prod(named["kernel_size"]))
    if ("softmax" in name or "cum" in name) and "dim" in named:
        return largest.shape[named["dim"]] if largest.dim() else 1
    if "upsample" in name:  # the error of a position grows with it, as a long sum's would
        return float(8 * (8 + max(max(t.shape[2:]) for t in (largest, *results)))) ** 2
    ratio = largest.numel() / min((t.numel() for t in results if t.numel()), default=1)
    return max(ratio, largest.shape[-1] if kind == "compound" and largest.dim() else 1)

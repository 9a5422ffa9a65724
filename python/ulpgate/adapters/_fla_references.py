"""References for the `fla` target: the library's own where it has one, under its kernels' names.

A sequence op's reference here takes float32 sequences of one length, as (batch, seq, heads, dim),
and returns its outputs and then its final states. `as_called` adds what all those ops share.
"""

import functools
import importlib
import inspect
import math
from collections.abc import Collection, Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ulpgate.adapters._examples import Arguments, Function


@functools.cache
def find(path: str) -> Function:
    """Such as "ops.gla.chunk_gla"."""
    module, _, name = f"fla.{path}".rpartition(".")
    function: Function = getattr(importlib.import_module(module), name)
    return function


@functools.cache
def parameters(path: str) -> Collection[str]:
    return inspect.signature(find(path)).parameters.keys()


def tensors_in(returned: Any) -> Iterator[Tensor]:
    if isinstance(returned, tuple | list):
        for each in returned:
            yield from tensors_in(each)
    elif returned is not None:
        yield returned


def with_states_packed(given: Arguments) -> Arguments:
    """A state in several parts, from initial_state_0 on, is passed as a tuple."""
    parts = [value for name, value in given.items() if name.startswith("initial_state_")]
    rest = {name: value for name, value in given.items() if not name.startswith("initial_state_")}
    if not parts:
        return rest
    return rest | {
        "initial_state": tuple(parts) if parts[1:] and parts[0] is not None else parts[0]
    }


def l2norm(x: Tensor, eps: float = 1e-6) -> Tensor:
    wide = x.float()
    return (wide * (wide.square().sum(-1, keepdim=True) + eps).rsqrt()).to(x.dtype)


def as_called(
    dense: Function, tokens: Collection[str], states: Collection[str], per_token: int, wide: bool
) -> Function:
    """Gives `dense` ragged batches, `reverse`, and the norms and gates that kernels can fuse.

    `tokens` name the inputs that have a row for each token, and `states` for each sequence. The
    first `per_token` results are outputs, in the dtype of the values. So are states, unless `wide`.
    """

    def run(given: Arguments, reverse: bool) -> list[Tensor]:
        if reverse:
            given = given | {n: given[n].flip(1) for n in tokens if given[n] is not None}
        results = list(tensors_in(dense(**with_states_packed(given))))
        return [y.flip(1) if reverse and i < per_token else y for i, y in enumerate(results)]

    def run_ragged(given: Arguments, lengths: list[int], reverse: bool) -> list[Tensor]:
        packed = {n: given[n].flatten(0, 1)[None] for n in tokens if given[n] is not None}
        pieces = {n: given[n].split(1) for n in states if given.get(n) is not None}
        for name, row in packed.items():  # which may have several steps for each token
            pieces[name] = row.split([n * row.shape[1] // sum(lengths) for n in lengths], 1)
        parts = [
            run(given | {name: each[i] for name, each in pieces.items()}, reverse)
            for i, length in enumerate(lengths)
            if length or states
        ]
        columns = enumerate(zip(*parts, strict=True))
        return [torch.cat(column, int(i < per_token)) for i, column in columns]

    def reference(
        cu_seqlens: Tensor | None = None,
        output_final_state: bool = True,
        reverse: bool = False,
        use_qk_l2norm_in_kernel: bool = False,
        **given: Any,
    ) -> list[Tensor]:
        dtype = given["v" if "v" in given else "x"].dtype
        given = {
            name: value.float() if torch.is_tensor(value) and value.is_floating_point() else value
            for name, value in given.items()
            if name not in _ONLY_FOR_KERNELS
        }
        if use_qk_l2norm_in_kernel:
            given |= {name: l2norm(given[name]) for name in "qkp" if name in given}
        a_log, dt_bias = given.pop("A_log", None), given.pop("dt_bias", None)
        if a_log is not None:
            g = given["g"]
            rates = a_log.exp().view(-1, *[1] * (g.dim() - 3))
            given["g"] = -rates * F.softplus(g + dt_bias.view(g.shape[2:]))
        if cu_seqlens is None:
            results = run(given, reverse)
        else:
            results = run_ragged(given, cu_seqlens.diff().tolist(), reverse)
        results = [y if wide and i >= per_token else y.to(dtype) for i, y in enumerate(results)]
        return results if output_final_state else results[:per_token]

    return reference


# These choose how a kernel works, and not what it gives.
_ONLY_FOR_KERNELS = (
    "chunk_size",
    "checkpoint_level",
    "disable_recompute",
    "num_iter",
    "state_v_first",
    "transpose_state_layout",
    "use_gate_in_kernel",
)


def naive(
    path: str, heads_first: bool = False, shared: Collection[str] = (), **renamed: str
) -> Function:
    """One of the library's. `shared` are inputs whose heads it needs repeated, to be those of v.

    `renamed` gives its names for the kernel's.
    """

    def reference(**given: Any) -> list[Tensor]:
        takes = parameters(f"ops.{path}")
        given |= {name: _repeated(given[name], given["v"]) for name in shared}
        given = {renamed.get(name, name): value for name, value in given.items()}
        if "scale" not in takes and (scale := given.pop("scale", None)):
            given["q"] = given["q"] * (scale * math.sqrt(given["q"].shape[-1]))
        if "output_final_state" in takes:
            given["output_final_state"] = True
        for name, value in given.items() if heads_first else ():
            if torch.is_tensor(value) and value.dim() > 2 and name != "initial_state":
                given[name] = value.transpose(1, 2)
        first, *others = tensors_in(find(f"ops.{path}")(**given))
        return [first.transpose(1, 2) if heads_first else first, *others]

    return reference


def _repeated(x: Tensor, like: Tensor, axis: int = 2) -> Tensor:
    return x.repeat_interleave(like.shape[2] // x.shape[axis], axis)


def _scale(scale: float | None, q: Tensor) -> float:
    return scale or 1 / math.sqrt(q.shape[-1])


# ---- Recurrences ----

_simple_gla = naive("simple_gla.naive.naive_recurrent_simple_gla")
kda = naive("kda.naive.naive_recurrent_kda")
dplr = naive("generalized_delta_rule.dplr.naive.dplr_recurrence", True, a="alpha", b="beta")


def simple_gla(q: Tensor, g: Tensor | None = None, **given: Any) -> Any:
    return _simple_gla(q=q, g=q.new_zeros(q.shape[:3]) if g is None else g, **given)


def retention(q: Tensor, **given: Any) -> Any:
    heads = torch.arange(q.shape[2], device=q.device)
    return _simple_gla(q=q, g=(1 - 2.0 ** (-5.0 - heads)).log().expand(q.shape[:3]), **given)


def lightning_attn(q: Tensor, layer_idx: int, num_layers: int, **given: Any) -> Any:
    slope = -8 / q.shape[2] * (1 - layer_idx / num_layers)
    g = slope * torch.arange(q.shape[2], device=q.device)
    return _simple_gla(q=q, g=g.expand(q.shape[:3]), **given)


def rwkv7(r: Tensor, w: Tensor, **given: Any) -> Any:
    return dplr(q=r, gk=w, **given)


def momentum_delta_rule(
    p: Tensor, initial_state: Any, use_p_times_alpha: bool, **given: Any
) -> Any:
    state, momentum = initial_state or (None, None)
    p = p * given["log_alpha"].exp()[..., None] if use_p_times_alpha else p
    recurrence = naive("momentum_delta_rule.naive.recurrent_momentum_delta_rule_ref")
    return recurrence(p=p, initial_S=state, initial_M=momentum, **given)


def precond(
    g: Tensor, initial_A_state: Tensor | None, log_atk_scale: Tensor | None, **given: Any
) -> Any:
    """KDA's, which takes the delta rule's gates too, and leaves normalising to the caller."""
    v, heads = given["v"], given["k"].shape[2]
    shared = ("q", "k", "g_atk", "beta_atk")
    o, state, a_state = naive("precond_kda.naive.naive_recurrent_precond_kda", shared=shared)(
        g=g if g.dim() == 4 else g[..., None],
        initial_A_state=None if initial_A_state is None else _repeated(initial_A_state, v, 1),
        log_atk_scale=None if log_atk_scale is None else _repeated(log_atk_scale, v, 0),
        **given,
    )
    return o, state, a_state[:, :: v.shape[2] // heads]


def iso_kdn(k: Tensor, omega: Tensor, r: Tensor, initial_state: Any, **given: Any) -> Any:
    """The kernels take the keys' norm to be 1, so the gain has no gradient for them."""
    state, precision = initial_state or (None, None)
    unit = F.one_hot(k.new_zeros(k.shape[:3], dtype=torch.int64), k.shape[3])
    gain = find("ops.iso_kdn.naive.naive_iso_kdn_gain")
    beta, precision = gain(unit, given["g"], omega, r, precision, True)
    return kda(k=k, beta=beta, initial_state=state, **given), precision


def abc(**given: Any) -> Any:
    o, *states = naive("abc.naive.naive_recurrent_abc", heads_first=True)(**given)
    return o, [state.detach() for state in states]


def gated_delta_product(scale: float | None, **given: Any) -> Any:
    recurrence = naive("gated_delta_product.naive.naive_recurrent_gated_delta_product")
    return recurrence(scale=_scale(scale, given["q"]), **given)


def mesa_net(max_CG_iteration: int, **given: Any) -> Any:
    return naive("mesa_net.naive.naive_mesa_net_exact")(**given)


# ---- Attention ----


def attn(**given: Any) -> Any:
    return naive("attn.naive.naive_parallel_attn")(**given)[0]


def path_attn(q: Tensor, g: Tensor | None, scale: float | None, **given: Any) -> Any:
    g = q.new_zeros(q.shape[:3]) if g is None else g
    attend = naive("path_attn.naive.naive_path_attn")
    return attend(q=q, g=g, scale=_scale(scale, q), chunk_size=8, **given)


def stickbreaking_decoding(q: Tensor, k: Tensor, **given: Any) -> Any:
    """The queries are the last ones of their sequences."""
    past = k.shape[1] - q.shape[1]
    attend = naive("stickbreaking_attn.naive.naive_stickbreaking_attn")
    return [y[:, past:] for y in attend(q=F.pad(q, (0, 0, 0, 0, past, 0)), k=k, **given)]


def wall_attn(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    g_scalar: Tensor | None,
    sink_bias: Tensor | None,
    scale: float | None,
    window_size: int | None,
) -> Tensor:
    """Each channel of a score decays from its key to its query, which may be one of the last few.

    The library's reference calls a kernel.
    """
    k, v, new = _repeated(k, q), _repeated(v, q), q.shape[1]
    places = torch.arange(k.shape[1], device=q.device)
    ago = places[-new:, None] - places
    unseen = ((ago < 0) | (ago >= (window_size or len(places))))[..., None]

    def between(gates: Tensor) -> Tensor:  # batch, query, key, ...
        sums = gates.cumsum(1)
        return sums[:, -new:, None] - sums[:, None]

    decays = between(g).masked_fill(unseen[..., None], 0).exp()
    scores = (q[:, :, None] * k[:, None] * decays).sum(-1) * _scale(scale, q)
    scores = scores if g_scalar is None else scores + between(g_scalar)
    scores = scores.masked_fill(unseen, -math.inf)
    if sink_bias is not None:
        scores = torch.cat([scores, sink_bias.expand_as(scores[:, :, :1])], 2)
    return torch.einsum("bqkh,bkhd->bqhd", scores.softmax(2)[:, :, : len(places)], v)


def nsa(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g_cmp: Tensor | None,
    g_slc: Tensor,
    block_indices: Tensor,
    block_counts: int,
    block_size: int,
    scale: float | None,
) -> Any:
    """The library's two branches. Its reference for both pools the blocks with a kernel."""
    scale = _scale(scale, q)
    o = find("ops.nsa.naive.naive_nsa_selection")(q, k, v, block_indices, block_size, scale)
    o = o * g_slc[..., None]
    if g_cmp is None:
        return o
    means = [
        torch.stack([block.mean(1) for block in torch.split(x, block_size, 1)], 1) for x in (k, v)
    ]
    compressed, _ = find("ops.nsa.naive.naive_nsa_compression")(q, *means, block_size, scale)
    return o + compressed * g_cmp[..., None]


# ---- Modules ----


def gated_norm(
    x: Tensor,
    g: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    activation: str,
    eps: float,
    *,
    centred: bool,
) -> Tensor:
    y = (F.layer_norm if centred else F.rms_norm)(x.float(), x.shape[-1:], eps=eps)
    y = y if weight is None else y * weight
    y = y if bias is None else y + bias
    return (y * (F.silu if activation == "swish" else torch.sigmoid)(g.float())).to(x.dtype)


def causal_conv1d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    residual: Tensor | None,
    initial_state: Tensor | None,
    activation: str | None,
) -> tuple[Tensor, Tensor]:
    """A state is the last inputs, as (batch, width, taps)."""
    before = x.new_zeros(len(x), *weight.shape) if initial_state is None else initial_state
    seen = torch.cat([before, x.mT], 2)
    windows = seen.unfold(2, weight.shape[1], 1)  # the first is the initial state
    y = (windows[:, :, 1:] * weight[:, None]).sum(-1).mT
    y = y if bias is None else y + bias
    y = F.silu(y) if activation else y
    return y if residual is None else y + residual, windows[:, :, -1]


def linear_kl_div(x: Tensor, target_x: Tensor, weight: Tensor, target_weight: Tensor) -> Tensor:
    student = F.linear(x, weight).float().log_softmax(-1)
    teacher = F.linear(target_x, target_weight).float().log_softmax(-1)
    return F.kl_div(student, teacher, reduction="batchmean", log_target=True)

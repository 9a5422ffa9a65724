"""The flags and counts among an example's arguments: which of them cases vary, and over what."""

import re
from typing import Any

import torch

from ulpgate.reference.outline.declared import CUTS, MAX_CHOICES, Choice
from ulpgate.reference.outline.drafts import Draft, name_for
from ulpgate.reference.outline.probing import Prober, Sizes, are_same, count_of, not_finite
from ulpgate.reference.outline.ties import TUNING
from ulpgate.target import arguments

_MOST_OPTIONS = 9  # which leaves room for autocast
# Those that say what the tensors are, and those that count up without end.
_STRUCTURAL = re.compile("dim|ax[ie]s|shape|head|bit|index|seed|perm", re.IGNORECASE)
_COUNTER = re.compile("step|offset|start|pos|epoch|^t$", re.IGNORECASE)


def follow_longest(draft: Draft) -> None:
    """A number such as max_seqlen is the longest of the sequences that another argument gives."""
    axes = {
        size for each in draft.inputs for tensor in draft.tensors(each) for size in tensor.shape
    }
    for name in [n for n in draft.numbers if re.search("max|longest", n, re.IGNORECASE)]:
        numbers, found = [example.values[name] for example in draft.examples], []
        for each in draft.inputs:
            tensors, kind = draft.tensors(each), each.domain.kind if each.domain else "lengths"
            may_be = kind in CUTS or (
                kind == "lengths" and tensors[0].dim() == 1 and numbers[0] not in axes
            )
            if may_be and [arguments.longest(tensor, kind) for tensor in tensors] == numbers:
                found.append((each.name, kind))
        if found and name not in draft.declared.options:
            # Of max_seqlen_k's equals, cu_seqlens_k is its own.
            source = next((each for each in found if each[0][-2:] == name[-2:]), found[0])
            draft.plan["longest"] |= dict.fromkeys(draft.plan["places"].pop(name), source)
            draft.numbers.remove(name)
            draft.options.pop(name, None)


def vary(prober: Prober, sizes: Sizes) -> None:
    """One becomes an option if the reference's results change with it."""
    draft, usual = prober.draft, prober.results(sizes)
    places, example = draft.plan["places"], draft.plan["example"]
    if example is None or usual is None:
        return
    taken = {path for paths in places.values() for path in paths} | draft.plan["longest"].keys()
    given = arguments.leaves(draft.calls[example])
    paths = [
        p
        for p, leaf in given.items()
        if p not in taken and type(leaf) in (bool, int) and 0 <= leaf < 2**20
    ]
    # There is not room for all of a long list, whose ends are where kernels go wrong.
    for _, path in sorted(
        enumerate(paths), key=lambda each: min(each[0], len(paths) - 1 - each[0])
    ):
        name, value = name_for(draft.names[path], [*places, *draft.held]), given[path]
        is_full = len(draft.options) + sum(each.optional for each in draft.inputs) >= _MOST_OPTIONS
        if (
            is_full
            or name == "autocast"
            or (type(value) is int and (TUNING.search(name) or _STRUCTURAL.search(name)))
        ):
            continue
        places[name] = [path]
        choices = _choices(prober, sizes, name, value, usual)
        if len(choices) < 2:
            del places[name]
            continue
        draft.options[name] = choices
        for each in draft.examples:
            each.values[name] = value


def _choices(
    prober: Prober, sizes: Sizes, name: str, value: int, usual: dict[str, Any]
) -> list[Choice]:
    others = [
        1,
        value + 1,
        *([0, 200] if _COUNTER.search(name) else []),
        value // 2 or 1,
        2 * value + 1,
    ]
    choices: list[Choice] = [value]
    changes = False
    for other in dict.fromkeys([not value] if type(value) is bool else others):
        results = None if other == value else prober.results(sizes, **{name: other})
        if results is None or count_of(results, not_finite) > count_of(usual, not_finite):
            continue
        if any(torch.is_tensor(y) and not y.numel() for y in results.values()):
            continue
        if are_same(results, prober.results(sizes, **{name: other})):  # unlike dropout
            changes |= not (are_same(results, usual) and are_same(usual, results))
            choices.append(other)
    return choices[:MAX_CHOICES] if changes else [value]

"""The oracle against each op's formula at 50 digits, differentiated numerically."""

import random

import mpmath as mp
import numpy as np
import pytest
from oracle.drawn import FORWARD_ONLY, catalogue, draw
from oracle.formulas import FORMULAS


def test_every_op_has_a_formula():
    assert sorted(catalogue()) == sorted(FORMULAS)


def widen(tensor):
    array = tensor.numpy()
    return np.vectorize(mp.mpf, [object])(array) if tensor.is_floating_point() else array


def slope(op, case, inputs, name, index):
    def objective(value):
        moved = inputs[name].copy()
        moved.flat[index] = value
        outputs = FORMULAS[op](**inputs | {name: moved}, **case.settings)
        pairs = zip(outputs, case.upstream.values(), strict=True)
        return mp.fsum(mp.fdot(y.flat, g.flatten().tolist()) for y, g in pairs)

    return mp.diff(objective, inputs[name].flat[index])


def comparisons(op, case, chooser):
    """The result's name, an element's position and its value: all outputs, and some gradients."""
    inputs = {name: widen(tensor) for name, tensor in case.inputs.items()}
    for name, y in zip(case.outputs, FORMULAS[op](**inputs, **case.settings), strict=True):
        yield from ((name, index, value) for index, value in enumerate(y.flat))
    if any(case.results[y].exact.isinf().any() for y in case.outputs):
        return  # an infinite loss has no differences
    for name in case.differentiated:
        finite = np.flatnonzero(case.inputs[name].isfinite().numpy()).tolist()
        for index in chooser.sample(finite, min(3, len(finite))):
            yield f"grad_{name}", index, slope(op, case, inputs, name, index)


@pytest.mark.parametrize("op", FORMULAS)
def test_values_and_gradients_agree_with_fifty_digits(op):
    chooser, differences, gradients = random.Random(0), [], 0
    cases = [
        case
        for case in draw(op, 40, 100)
        if not case.is_on_an_edge
        and not any((t == -np.inf).all(-1).any() for t in case.inputs.values())  # 0 / 0
    ]
    with mp.workdps(50):
        for case in cases:
            for name, index, value in comparisons(op, case, chooser):
                want = case.results[name]
                exact = want.exact.flatten()[index].item()
                if np.isnan(exact):
                    labels = case.inputs.get("labels", case.inputs.get("target"))
                    assert (labels == case.options["ignore_index"]).all()
                elif value != exact:
                    tolerance = want.tolerance().flatten()[index].item()
                    assert np.isfinite(exact), f"{name} of {case.text}"
                    assert abs(value - exact) <= tolerance + 1e-40, f"{name} of {case.text}"
                    if tolerance <= 1e-9 * abs(exact) and abs(exact) > 1e-25:
                        differences.append(float(abs(value / exact - 1)))
                gradients += name not in case.outputs
    assert gradients >= 50 or op in FORWARD_ONLY
    assert differences or op not in FORWARD_ONLY
    print(
        f"\n{op}: {len(cases)} cases, {gradients} gradient elements; well-conditioned elements"
        f" differ by at most {max(differences, default=0):.1e}"
    )

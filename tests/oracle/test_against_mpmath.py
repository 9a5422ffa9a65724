"""The oracle against each op's formula at 50 digits, differentiated numerically."""

import random

import mpmath as mp
import numpy as np
import pytest
from oracle.drawn import catalogue, draw

exp, log, sqrt, tanh, erf = (
    np.frompyfunc(f, 1, 1) for f in (mp.exp, mp.log, mp.sqrt, mp.tanh, mp.erf)
)


def mean(x):
    return x.sum(-1, keepdims=True) / x.shape[-1]


def rms_norm(x, weight, eps, offset):
    return [x / sqrt(mean(x * x) + eps) * (weight + offset)]


def layer_norm(x, weight, bias, eps):
    return [rms_norm(x - mean(x), weight, eps, 0)[0] + bias]


def swiglu(gate, up):
    return [gate / (1 + exp(-gate)) * up]


def geglu(gate, up, approximate):
    if approximate == "none":
        return [gate * (1 + erf(gate / mp.sqrt(2))) / 2 * up]
    inner = (gate + gate**3 * mp.mpf("0.044715")) * mp.sqrt(2 / mp.pi)
    return [gate * (1 + tanh(inner)) / 2 * up]


def rope(q, k, cos, sin):
    half = q.shape[-1] // 2
    return [
        t * cos[:, None] + np.concatenate((-t[..., half:], t[..., :half]), -1) * sin[:, None]
        for t in (q, k)
    ]


def softmax(x):
    return [exp(x) / exp(x).sum(-1, keepdims=True)]


def cross_entropy(
    logits, target, ignore_index, reduction, label_smoothing, softcap, z_loss, class_weight=None
):
    rows, classes = logits.shape
    logits = tanh(logits / softcap) * softcap if softcap else logits
    weight = np.full(classes, mp.mpf(1)) if class_weight is None else class_weight
    counted = np.flatnonzero(target != ignore_index)
    loss, z = np.full(rows, mp.mpf(0)), np.full(rows, mp.mpf(0))
    for row in counted:
        total = mp.log(exp(logits[row]).sum())
        surprise = (-logits[row] + total) * weight
        loss[row] = (1 - mp.mpf(label_smoothing)) * surprise[target[row]]
        if label_smoothing:
            loss[row] += label_smoothing * surprise.sum() / classes
        z[row] = z_loss * total**2
    if reduction == "none":
        return [loss + z]
    if reduction == "sum" or not len(counted):
        return [np.array(loss.sum() + z.sum())]
    return [np.array(loss.sum() / weight[target[counted]].sum() + z.sum() / len(counted))]


def linear_cross_entropy(x, weight, bias=0, **others):
    return cross_entropy(x.dot(weight.T) + bias, **others)


FORMULAS = {
    f.__name__: f
    for f in (
        rms_norm,
        layer_norm,
        swiglu,
        geglu,
        rope,
        softmax,
        cross_entropy,
        linear_cross_entropy,
    )
}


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
        if not any((t == -np.inf).all(-1).any() for t in case.inputs.values())  # 0 / 0
    ]
    with mp.workdps(50):
        for case in cases:
            for name, index, value in comparisons(op, case, chooser):
                want = case.results[name]
                exact = want.exact.flatten()[index].item()
                if np.isnan(exact):
                    assert (case.inputs["target"] == case.options["ignore_index"]).all()
                elif value != exact:
                    tolerance = want.tolerance().flatten()[index].item()
                    assert np.isfinite(exact), f"{name} of {case.text}"
                    assert abs(value - exact) <= tolerance + 1e-40, f"{name} of {case.text}"
                    if tolerance <= 1e-9 * abs(exact) and abs(exact) > 1e-25:
                        differences.append(float(abs(value / exact - 1)))
                gradients += name not in case.outputs
    assert gradients >= 50
    print(
        f"\n{op}: {len(cases)} cases, {gradients} gradient elements; well-conditioned elements"
        f" differ by at most {max(differences, default=0):.1e}"
    )

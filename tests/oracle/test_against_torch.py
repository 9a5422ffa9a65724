"""The oracle's values and gradients against PyTorch's float64 autograd."""

import pytest
import torch
from oracle.drawn import DTYPES, FORWARD_ONLY, catalogue, draw
from support.command import SOAK
from support.references import REFERENCES


def test_every_op_has_a_reference():
    assert sorted(catalogue()) == sorted(REFERENCES)


def run_reference(op, case):
    inputs = {n: t.clone().requires_grad_(n in case.differentiated) for n, t in case.inputs.items()}
    outputs = REFERENCES[op](**inputs, **case.settings)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    results = dict(zip(case.outputs, outputs, strict=True))
    if case.upstream:
        live = [name for name, y in results.items() if y.requires_grad]
        torch.autograd.backward([results[y] for y in live], [case.upstream[y] for y in live])
        results |= {f"grad_{name}": inputs[name].grad for name in case.differentiated}
    return {name: t.detach() for name, t in results.items()}


@pytest.mark.parametrize("op", REFERENCES)
def test_values_and_gradients_agree_with_autograd(op):
    cases = [*draw(op, 250 if SOAK else 130, 2000), *draw(op, 12 if SOAK else 2, 100_000)]
    cases = [case for case in cases if not case.is_on_an_edge]
    assert len(cases) >= (100 if SOAK else 52)
    differences, sharp, elements = [], 0, 0
    for case in cases:
        results = run_reference(op, case)
        assert results.keys() == case.results.keys()
        for name, got in results.items():
            want = case.results[name]
            assert got.shape == want.exact.shape
            finite, off = want.exact.isfinite(), (got - want.exact).abs()
            same = (got == want.exact) | (got.isnan() & want.exact.isnan())
            assert (same | (finite & (off <= want.tolerance()))).all(), f"{name} of {case.text}"

            size = want.exact[finite].abs()
            if size.any():
                elements += 1
                if want.tolerance()[finite].max() <= 1e-9 * size.max():
                    sharp += 1
                    differences.append((off[finite].max() / size.max()).item())

    # The tolerance comes from the oracle, so it must be shown to be tight.
    # Two softmaxes of products are often saturated, and their divergence then cancels.
    assert sharp >= (0.5 if op == "linear_jsd" else 0.75) * elements
    assert {case.dtype for case in cases} == set(DTYPES.values())
    for option, choices in catalogue()[op]["options"].items():
        whole = (case for case in cases if case.upstream or op in FORWARD_ONLY)
        assert {case.options[option] for case in whole} == set(choices)
    print(
        f"\n{op}: {len(cases)} cases; {sharp} of {elements} tensors are well conditioned,"
        f" and differ by at most {max(differences):.1e} of their largest element"
    )

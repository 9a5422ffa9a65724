"""Indices are right if rounding could have chosen them, and values are judged for that choice."""

import pytest
import torch
from reference.judged import PASSES, draw, result, tier, tiers


def last_first(x, k):
    """The indices of the k largest, with ties broken the other way."""
    return x.shape[-1] - 1 - x.flip(-1).argsort(dim=-1, descending=True, stable=True)[..., :k]


def test_any_of_many_tied_elements_may_be_chosen_but_none_twice():
    def reference(x):
        return x.topk(4).indices

    x = torch.ones(3, 200)
    x[:, 100:] = 0.5
    for chosen, expected in [
        ([17, 3, 60, 41], "fused"),
        ([17, 3, 60, 17], "wrong"),
        ([17, 3, 60, 141], "wrong"),
        ([17, 3, 60, -1], "wrong"),
    ]:
        found = result(lambda x, ids=chosen: torch.tensor([ids] * 3), reference, x)
        assert (found["tier"], found["outputs"]["output"]["undecided"]) == (expected, 0)


def test_a_near_tie_excuses_only_the_elements_that_are_in_it():
    def reference(x):
        return (x * 3).argmax(-1)

    x = torch.zeros(1, 64)
    x[0, 2], x[0, 60] = 1 + 2**-23, 1
    assert tier(lambda x: torch.tensor([60]), reference, x) == "fused"
    assert tier(lambda x: torch.tensor([30]), reference, x) == "wrong"
    assert tier(lambda x: torch.tensor([60]), lambda x: x.argmax(-1), x) == "wrong"


@pytest.mark.parametrize("narrowed", [torch.int64, torch.int32])
def test_values_and_gradients_go_with_the_indices_that_were_chosen(narrowed):
    def reference(scores, payload):
        ids = scores.topk(2).indices
        return payload.gather(-1, ids).softmax(-1), ids.to(narrowed)

    def kernel(for_values):
        def function(scores, payload):
            ids = last_first(scores, 2)
            taken = payload.gather(-1, for_values(scores) if for_values else ids)
            return taken.softmax(-1), ids.to(narrowed)

        return function

    args = torch.randint(0, 2, (16, 8)).float(), draw(16, 8, grad=True)
    found = result(kernel(None), reference, *args)
    assert found["tier"] == "fused"
    assert all(output["blind"] < 0.01 for output in found["outputs"].values())
    mixed = tiers(kernel(lambda scores: scores.topk(2).indices), reference, *args)
    assert mixed == {"output[0]": "wrong", "output[1]": "fused", "grad_payload": "wrong"}


def grouped(logits, bias, best=lambda x, k: x.topk(k).indices, hidden=-torch.inf):
    scores = logits.sigmoid()
    ranked = (scores + bias).unflatten(-1, (8, -1))
    kept = torch.zeros_like(ranked[..., 0], dtype=torch.bool)
    kept.scatter_(-1, best(ranked.amax(-1), 4), True)
    ids = best(ranked.masked_fill(~kept[..., None], hidden).flatten(-2), 4).sort().values
    return scores.gather(-1, ids), ids


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("spread", [0, 0.01, 1, 30])
def test_a_choice_may_rest_on_an_earlier_one_that_is_not_returned(dtype, spread):
    args = draw(64, 32, dtype=dtype) * spread, torch.zeros(32, dtype=dtype)
    assert tier(lambda *args: grouped(*args, last_first), grouped, *args) in PASSES


def test_hidden_experts_and_ids_out_of_order_are_wrong():
    args = draw(16, 32), torch.full((32,), -2.0)
    assert tiers(lambda *args: grouped(*args, hidden=0), grouped, *args)["output[1]"] == "wrong"
    assert tier(lambda *args: [x.flip(1) for x in grouped(*args)], grouped, *args) == "wrong"


@pytest.mark.parametrize("is_sorted_again", [False, True])
def test_of_indices_in_another_order_only_the_wrong_one_is_blamed(is_sorted_again):
    def reference(x):
        return x.topk(3).indices.sort().values if is_sorted_again else x.topk(3, sorted=False)[1]

    x = torch.tensor([9.0, 0, 0, 0, 0, 0, 0, 0, 7, 1, 8])
    found = result(lambda x: torch.tensor([8, 9, 10]), reference, x)["outputs"]["output"]
    assert (found["failing"], found["worst"]["index"]) == (1, [1])
    assert found["worst"]["exact"] == (8 if is_sorted_again else 0)
    for repeated in ([0, 0, 8], [0, 8, 8], [0, 10, 10]):
        assert tier(lambda x, ids=repeated: torch.tensor(ids), reference, x) == "wrong"


def test_an_unsorted_top_k_may_come_in_any_order():
    def reference(x):
        return tuple(x.topk(5, sorted=False))

    x = draw(8, 40, grad=True)
    assert tier(lambda x: [each.flip(1) for each in x.topk(5)], reference, x) == "fused"
    assert tier(lambda x: [each[:, 1:] for each in x.topk(6)], reference, x) == "wrong"


def test_the_first_few_of_a_sort_are_judged_as_a_top_k_is():
    def reference(x):
        return x.argsort(descending=True)[:, :2]

    x = torch.randint(0, 2, (8, 32)).float()
    assert tier(lambda x: last_first(x, 2), reference, x) == "fused"
    assert tier(lambda x: last_first(x, 1).repeat(1, 2), reference, x) == "wrong"


def test_integers_tie_too():
    def permuting(order_of):
        return lambda ids, x: (order := order_of(ids), x[order])

    args = torch.randint(0, 4, (64,)), draw(64, 3)
    reference = permuting(torch.argsort)
    assert tier(permuting(lambda ids: last_first(-ids, 64)), reference, *args) == "fused"
    assert tier(permuting(lambda ids: last_first(ids, 64)), reference, *args) == "wrong"


def test_a_long_sort_of_rounded_keys_passes_and_one_swap_does_not():
    def reference(x, w):
        return (x * w).argsort()

    def swapped(x, w):
        order = reference(x, w)
        order[[100, 1500]] = order[[1500, 100]]
        return order

    args = [draw(4096, dtype=torch.bfloat16) for _ in "xw"]
    assert tier(reference, reference, *args) == "eager"
    assert tier(swapped, reference, *args) == "wrong"


def test_each_step_of_a_greedy_loop_goes_on_from_the_kernels_choice():
    def decoding(best):
        def function(table):
            token, tokens = torch.zeros(1, dtype=torch.long), []
            for _ in range(6):
                token = best(table[token])
                tokens.append(token)
            return torch.cat(tokens)

        return function

    table = torch.randint(0, 2, (32, 32)).float()
    reference = decoding(lambda row: row.argmax(-1))
    assert tier(decoding(lambda row: last_first(row, 1)[:, 0]), reference, table) == "fused"
    assert tier(decoding(lambda row: row.argmin(-1)), reference, table) == "wrong"


def test_a_choice_that_reaches_python_is_followed():
    def routed(best):
        def function(scores, x, experts):
            ids, y = best(scores), torch.zeros_like(x)
            for row, expert in enumerate(ids.tolist()):
                y[row] = x[row] * experts[expert]
            return y, ids

        return function

    args = torch.randint(0, 2, (6, 4)).float(), draw(6, 8), draw(4, 8)
    found = result(routed(lambda s: last_first(s, 1)[:, 0]), routed(lambda s: s.argmax(1)), *args)
    assert (found["tier"], found["outputs"]["output[0]"]["blind"]) == ("fused", 0)


def test_any_of_many_scores_within_rounding_may_be_chosen_behind_a_choice_that_is_not_returned():
    def reference(x, bias):
        scores = (x + bias).view(4, -1)
        hidden = torch.full((4, 1), -torch.inf).index_fill(0, scores.amax(1).topk(2).indices, 0)
        return (scores + hidden).flatten().topk(2).indices, x * 2

    def choosing(*ids):
        return tier(lambda x, _: (torch.tensor(ids), x * 2), reference, x, bias)

    x, bias = draw(4000) * 1e-10, torch.ones(4000)
    x[[5, 1005]], x[[2005, 3005]], bias[7] = 1e-9, 0.9e-9, 0.95
    assert all(choosing(start, start + 1) in PASSES for start in range(0, 4000, 1000))
    assert choosing(0, 7) == "wrong"

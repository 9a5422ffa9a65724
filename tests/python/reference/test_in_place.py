"""What a reference leaves alone keeps its bits, and what it never reads is known."""

import types

import pytest
import torch
from reference.judged import PASSES, draw, finding, tier

from ulpgate.reference.engine import Reference

SLOTS = torch.tensor([5, 1])


def by_index(cache, new, slots):
    cache[slots] = cache[slots] * 0.5 + new


def by_rows(cache, new, slots):
    for row, slot in zip(new, slots.tolist(), strict=True):
        cache[slot].mul_(0.5).add_(row)


def by_mask(cache, new, slots):
    mask = torch.zeros(len(cache), 1, dtype=torch.bool).index_fill(0, slots, True)
    spread = torch.zeros_like(cache).index_copy(0, slots, new)
    cache.copy_(torch.where(mask, cache * 0.5 + spread, cache))


def then(spoil):
    def kernel(cache, new, slots):
        by_index(cache, new, slots)
        spoil(cache)

    return kernel


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("reference", [by_index, by_rows, by_mask])
def test_an_element_that_is_left_alone_may_not_move_by_one_bit(reference, dtype):
    def nudge(cache):
        cache[3, 2] = cache[3, 2].nextafter(cache.new_zeros(()))

    args = draw(8, 16, dtype=dtype), draw(2, 16, dtype=dtype), SLOTS
    assert tier(by_index, reference, *args) in PASSES
    text = str(finding(then(nudge), reference, *args))
    assert "cache[3, 2]" in text
    assert "the reference leaves these alone" in text


def test_the_sign_of_a_zero_and_the_bits_of_a_nan_are_kept_too():
    cache, new = draw(8, 16), draw(2, 16)
    cache[0, 0], cache[2].view(torch.int32)[1] = -0.0, 0x7FC01234
    assert tier(by_rows, by_index, cache, new, SLOTS) in PASSES
    for spoil in (lambda cache: cache[0].add_(0), lambda cache: cache[2, 1].fill_(torch.nan)):
        assert "its 0 or the bits" in str(finding(then(spoil), by_index, cache, new, SLOTS))


def test_an_element_that_is_computed_and_comes_out_the_same_has_its_budget():
    def kernel(mean, x):
        mean.mul_(0.9).add_(x * 0.1)

    def reference(mean, x):
        mean.lerp_(x, 0.1)

    x = draw(256)
    assert tier(kernel, reference, x.clone(), x) in PASSES


def test_the_tensors_of_any_object_are_inputs_and_results():
    class Cache:
        def __init__(self):
            self.owner, self.layers = self, [types.SimpleNamespace(keys=draw(4, 8))]

    def reference(x, cache):
        cache.layers[0].keys.add_(x)
        return x * 2

    assert tier(reference, reference, draw(4, 8), Cache()) == "fused"
    assert "cache.layers[0].keys" in str(
        finding(lambda x, _: x * 2, reference, draw(4, 8), Cache())
    )


def test_an_fp8_cache_may_be_written_as_bytes():
    def writing(shift):
        def function(cache, new, slots):
            cache.view(torch.uint8)[slots + shift] = new.to(cache.dtype).view(torch.uint8)

        return function

    args = draw(8, 16).to(torch.float8_e4m3fn), draw(2, 16), SLOTS
    assert [tier(writing(shift), writing(0), *args) for shift in (0, 1)] == ["fused", "wrong"]


def test_floats_may_be_written_into_a_cache_of_bytes():
    def writing(shift):
        def function(cache, new, slots):
            cache[:, 4:].view(torch.bfloat16)[slots + shift] = new

        return function

    args = torch.randint(256, (8, 12)).byte(), draw(2, 4, dtype=torch.bfloat16), SLOTS
    assert [tier(writing(shift), writing(0), *args) for shift in (0, 1)] == ["fused", "wrong"]


@pytest.mark.parametrize(
    "update",
    [
        lambda p, g: p.copy_(torch.where(g.isfinite().all(), p - 1e-3 * g.float(), p)),
        lambda p, g: p.copy_(torch.cat([p[:4] - 1e-3 * g[:4].float(), p[4:]])),
        lambda p, g: p.addmm_(g.float(), g.float(), alpha=1e-4),
    ],
    ids=["where", "cat", "addmm"],
)
def test_a_small_update_of_float32_weights_by_16_bit_gradients_must_be_made(update):
    args = draw(16, 16), draw(16, 16, dtype=torch.bfloat16)
    assert tier(update, update, *args) in PASSES
    assert tier(lambda p, g: p, update, *args) not in PASSES


def unread(function, *args):
    return Reference(function, args).unread()


def test_pages_that_no_table_names_and_keys_past_a_length_are_unread():
    def paged(q, keys, table, length):
        scores = keys[table].flatten(0, 1) @ q
        return scores.masked_fill(torch.arange(8) >= length, -torch.inf).softmax(0)

    masks = unread(paged, draw(3), draw(5, 4, 3), torch.tensor([4, 1]), torch.tensor(6))
    read = torch.zeros(5, 4, 3, dtype=torch.bool)
    read[4], read[1, :2] = True, True
    assert list(masks) == ["keys"]
    assert torch.equal(masks["keys"], ~read)


@pytest.mark.parametrize(
    "fetch",
    [
        lambda keys, table: keys[table[:, :2].long()],
        lambda keys, table: keys[table][:, :2],
        lambda keys, table: keys.T[:, table][:, :, :2],
        lambda keys, table: keys[table, torch.arange(3)][:, :2],
        lambda keys, table: keys.gather(0, table)[:, :2],
        lambda keys, table: keys.index_select(1, table.flatten()).unflatten(1, (2, 3))[..., :2],
        lambda keys, table: torch.nn.functional.embedding(table, keys)[:, :2],
    ],
)
def test_an_index_is_unread_if_nothing_that_it_fetches_is_used(fetch):
    table = torch.tensor([[3, 1, 0], [2, 0, 1]])
    masks = Reference(lambda keys, table: fetch(keys, table) * 2, (draw(4, 4), table))
    assert masks.unread({"table"})["table"].tolist() == [[False, False, True]] * 2


def test_a_cache_is_unread_where_it_is_left_alone_or_overwritten():
    def overwrite(cache, new, slots):
        cache[slots] = new

    args = draw(8, 4), draw(2, 4), SLOTS
    assert unread(by_index, *args)["cache"][:, 0].tolist() == [i not in (1, 5) for i in range(8)]
    assert unread(overwrite, *args)["cache"].all()
    masks = unread(lambda x, out: torch.mul(x, 2, out=out), draw(4), draw(4))
    assert list(masks) == ["out"] and masks["out"].all()


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * 0,
        lambda x: x.relu(),
        lambda x: x.max(1).values,
        lambda x: torch.where(x > 0, x, 0),
        lambda x: x[x[:, 0].argmax()],
        lambda x: x[0] if x[0, 0] > 0 else x[1],
    ],
)
def test_what_is_multiplied_compared_or_could_be_chosen_is_read(function):
    assert unread(function, draw(4, 8)) == {}

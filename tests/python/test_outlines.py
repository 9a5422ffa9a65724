"""What is inferred about an op from its reference and its examples or shapes, in this process."""

import collections
import random
import sys

import pytest
import torch
import torch.nn.functional as F
from reference.judged import copy_in_an_extension
from user_references import XW, XY, X

import ulpgate
from ulpgate import api
from ulpgate.reference.outline import probing
from ulpgate.target import devices, ops


@pytest.fixture(autouse=True)
def steady():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)


def declare(reference, shapes=None, kernel=lambda *_, **__: None, **more):
    with api.collecting() as found:
        ulpgate.kernel("mine", reference=reference, shapes=shapes, **more)(kernel)
    return found[0]


def load(*given, **more):
    return ops.load(declare(*given, **more), lambda _: None, devices.Cpu())


def define(*given, **more):
    [op] = load(*given, **more)
    assert op.own, op.failure
    return op.own.definition


def inferred(reference, example, **more):
    """What `ulpgate list` prints, as the decorator would read it."""
    return eval(f"dict({define(reference, example=example, **more)['inferred']})")


def inputs_of(definition):
    return {port["name"]: port for port in definition["outline"]["inputs"]}


def randn(*shapes):
    return tuple(torch.randn(shape) for shape in shapes)


def recurrence(q, k, v):
    state, out = 0, []
    for t in range(q.shape[1]):
        state = state + k[:, t, :, None] * v[:, t, None]
        out.append((q[:, t, :, None] * state).sum(1))
    return torch.stack(out, 1)


def gated(x, weight):
    gate, up = x.chunk(2, -1)
    return F.silu(gate) * up * weight


TIES = {
    "square operands": (torch.mm, randn((8, 8), (8, 8)), "a b; b c"),
    "a square matrix": (lambda x: x + x.T, randn((5, 5)), "a a"),
    "a loop that could ignore the rest": (
        recurrence,
        randn(*[(8, 8, 8)] * 3),
        "a b c; a b c; a b d",
    ),
    "a batch of one": (lambda x, y: x * y, randn((1, 7), (1, 7)), "a b; a b"),
    "an axis that is broadcast": (lambda x, y: x * y, randn((5, 7), (5, 1)), "a b; a 1"),
    "twice another": (gated, randn((3, 10), (5,)), "a 2*b; b"),
    "a constant width": (lambda x: F.layer_norm(x, (16,)), randn((16, 16)), "a 16"),
    "large sizes": (F.linear, randn((4096, 512), (1024, 512)), "a b; c b"),
    "lists": (
        lambda xs, y: [x * y for x in xs],
        (list(randn((4,), (4,))), *randn((4,))),
        "a; a; a",
    ),
    "a convolution": (F.conv1d, randn((2, 3, 20), (4, 3, 5)), "a b c; d b e"),
    "an out= that PyTorch would resize": (
        lambda x, out: torch.neg(x, out=out),
        randn((4, 8), (4, 8)),
        "a b; a b",
    ),
    "blocks and their scales": (
        lambda x, scales: x.unflatten(1, (-1, 16)) * scales[..., None],
        randn((3, 32), (3, 2)),
        "a 16*b; a b",
    ),
}


@pytest.mark.parametrize("name", TIES)
def test_axes_are_tied_only_where_the_reference_needs_it(name):
    reference, example, wanted = TIES[name]
    letters = collections.defaultdict(iter("abcdefgh").__next__)
    shapes = inferred(reference, example)["shapes"].values()
    named = [[size.rpartition("*") for size in shape.split()] for shape in shapes]
    lettered = [[a + b + (c if c.isdigit() else letters[c]) for a, b, c in s] for s in named]
    assert "; ".join(map(" ".join, lettered)) == wanted


@pytest.mark.parametrize(
    ("reference", "sizes"),
    [
        (
            lambda x: x.view(-1, 32).softmax(-1) if x.shape[1] % 32 == 0 else 1 / 0,
            range(32, 2**31, 32),
        ),
        (lambda x: F.pad(x, (0, -x.shape[1] % 16)).view(len(x), -1, 16).sum(2), None),
    ],
    ids=["refuses", "pads"],
)
def test_cases_keep_to_multiples_only_if_the_reference_does(reference, sizes):
    assert inferred(reference, randn((3, 256))).get("sizes", {}).get("x_1") == sizes


def test_a_number_that_tells_a_size_follows_it_and_one_that_tunes_does_not():
    def reference(x, n, block_size, k):
        return x.topk(k, 0).values

    found = inferred(reference, (*randn((6, 64)), 64, 64, 6))
    assert found["shapes"] == {"x": "x_0 n"}


def test_an_example_can_be_joined_by_shapes_and_sizes():
    how = {"shapes": {"x": "rows 2*half"}, "sizes": {"half": [5, 64], "rows": range(1, 4097)}}
    definition = define(gated, example=randn((3, 10), (5,)), **how)
    dims = {dim["name"]: dim for dim in definition["outline"]["dims"]}
    assert inputs_of(definition)["weight"]["shape"] == ["half"]
    assert (dims["half"]["sizes"], dims["rows"]["most"]) == ([5, 64], 4096)


def lengths_mask(x, n):
    return x * (torch.arange(x.shape[1]) < n[:, None])


def segments(x, n):
    return torch.stack([part.sum(0) for part in x.split(n.diff().tolist())])


ANGLES = torch.randn(5, 4).repeat(1, 2)
DOMAINS = {
    "negative": (lambda x, n: x * n, F.logsigmoid(torch.randn(5, 9))),
    "fractions": (lambda x, n: x * n, torch.rand(5, 9)),
    "positive": (lambda x, n: x * n, torch.rand(5, 9) + 0.5),
    "unit_norm": (lambda x, n: x * n, F.normalize(torch.randn(5, 9)).bfloat16()),
    "probabilities": (lambda x, n: x * n, torch.randn(5, 9).softmax(1)),
    "logits": (lambda x, n: x + n, torch.randn(5, 9).masked_fill(torch.eye(5, 9) > 0, -torch.inf)),
    "integers from 0 to 1": (lambda x, n: x * n, torch.rand(5, 9) > 0.5),
    "integers from 3 to 40": (lambda x, n: x * n[:, None], torch.tensor([3, 40, 7, 7, 8])),
    "labels of x_1": (lambda x, n: x.gather(1, n[:, None]), torch.tensor([0, 2, 2, 1, 3])),
    "labels of x_1 or -100": (F.cross_entropy, torch.tensor([0, -100, 2, 1, 3])),
    "distinct labels of x_1": (
        lambda x, n: x.index_copy(1, n, x[:, : len(n)]),
        torch.tensor([4, 0]),
    ),
    "any or nan": (lambda x, n: x * n, torch.randn(5, 9).index_fill(0, torch.tensor(1), torch.nan)),
    "integers from -128 to 127": (lambda x, n: x * n, torch.arange(-110, 115, 5).view(5, 9).char()),
    "distinct labels of x_0*x_1": (
        lambda x, n: x.flatten().index_fill(0, n, 0).index_copy(0, n, x.flatten()[n] * 2),
        torch.tensor([40, 3, 17]),
    ),
    "counts that sum to x_0 or empty": (
        lambda x, n: torch.stack([part.sum(0) for part in x.split(n.tolist())]),
        torch.tensor([3, 1, 1]),
    ),
    "lengths of x_1 or empty": (lengths_mask, torch.tensor([3, 1, 4, 4, 2], dtype=torch.int32)),
    "offsets into x_0 or empty": (segments, torch.tensor([0, 2, 5])),
}


@pytest.mark.parametrize("domain", DOMAINS)
def test_an_examples_values_suggest_its_domain(domain):
    function, values = DOMAINS[domain]
    found = inferred(lambda x, n: function(x, n), (torch.randn(5, 9), values))
    assert found["domains"] == {"n": domain}


@pytest.mark.parametrize(
    ("reference", "domain"),
    [
        (lambda x: x.float().relu() * 2, None),
        (torch.nn.GELU(), None),
        (lambda x: F.max_pool1d(x, 2), None),
        (lambda x: F.layer_norm(x, x.shape[1:]), None),
        (lambda x: x.softmax(-1), None),
        (lambda x: x.clamp(min=0), None),
        (lambda x: (torch.ones(2, x.shape[1]) @ x.T).relu(), None),
        (lambda x: x.relu() * x.log(), "fractions"),
        (lambda x: (1 - x).cumprod(-1), "fractions"),
    ],
)
def test_an_activation_has_either_sign_though_its_example_has_one(reference, domain):
    assert inferred(reference, (torch.rand(5, 8),)).get("domains", {}).get("x") == domain


def test_an_index_is_bound_by_the_axis_that_it_indexes_and_not_by_one_of_that_size():
    example = (*randn((6, 6)), torch.tensor([0, 3, 3]))
    assert inferred(lambda x, at: x[:, at], example)["domains"] == {"at": "labels of x_1"}


def test_indices_that_repeat_where_they_are_scattered_are_not_taken_for_distinct():
    example = (*randn((2, 6)), torch.tensor([[0, 3, 3], [1, 2, 4]]))
    found = inferred(lambda x, at: x.scatter(1, at, 2 * x.gather(1, at)), example)
    assert found["domains"] == {"at": "labels of x_1"}


def test_a_counter_that_is_advanced_in_place_reaches_its_threshold():
    def scaler(x, good):
        good.copy_(torch.where(x.isfinite().all(), good + 1, 0))
        return x * torch.where(good >= 2000, 2, 1)

    example = (*randn((4, 6)), torch.tensor(3))
    assert inferred(scaler, example)["domains"]["good"] == "integers from 1 to 1999"
    only_read = inferred(lambda x, good: x * (good < 2000), example)
    assert only_read["domains"]["good"] == "integers from 1 to 7"


def test_a_mask_that_hides_nothing_may_hide_something():
    example = (*randn((4, 6)), torch.ones(4, 6, dtype=torch.long))
    assert inferred(lambda x, m: x * m, example)["domains"] == {"m": "integers from 0 to 1"}


def test_a_page_table_ties_the_pages_of_keys_and_values():
    def paged(keys, values, table, lengths):
        pairs = zip(table, lengths.tolist(), strict=True)
        return torch.stack(
            [keys[t].flatten(0, 1)[:n].T @ values[t].flatten(0, 1)[:n] for t, n in pairs]
        )

    table, lengths = torch.tensor([[8, 0, 3], [5, 1, 2]]), torch.tensor([7, 10])
    found = inferred(paged, (*randn((9, 4, 8), (9, 4, 8)), table, lengths))
    assert found["shapes"]["values"] == "keys_0 keys_1 values_2"
    assert found["domains"] == {
        "table": "labels of keys_0",
        "lengths": "lengths of keys_1*table_1 or empty",
    }


@pytest.mark.parametrize("heads", [2, 8])
def test_query_heads_are_any_multiple_of_key_heads(heads):
    def scores(q, k):
        return q @ k.repeat_interleave(len(q) // len(k), 0).mT

    found = inferred(scores, randn((heads, 5, 7), (2, 5, 7)))
    assert found["shapes"]["q"].startswith("k_0*q_0_times ") and "sizes" not in found


def test_flags_and_counts_vary_if_they_matter():
    def reference(x, window, causal, verbose, steps):
        return (x @ x.T).triu(-window).tril(0 if causal else len(x)) / sum(steps, 1)

    found = inferred(reference, (*randn((8, 4)), 4, False, False, [7, 7]))["options"]
    assert found.keys() == {"window", "causal", "steps_0", "steps_1"}


def test_a_long_name_loses_whole_words():
    module = torch.nn.Sequential(collections.OrderedDict(first_batch_norm=torch.nn.BatchNorm1d(4)))
    assert "batch_norm_running_mean" in inputs_of(
        define(module, example=randn((8, 4)), kernel=module)
    )


def test_a_function_may_return_several_examples():
    definition = define(torch.add, example=lambda: [randn((2,), (2,)), randn((3,), (3,))])
    assert len(definition["outline"]["examples"]) == 2


def test_a_reference_that_does_not_end_at_other_sizes_keeps_to_its_own(monkeypatch):
    def reference(x):
        while x.shape[0] != x.shape[1]:
            pass
        return x * 2

    monkeypatch.setattr(probing, "_LEAST_PATIENCE", 0.05)
    assert inferred(reference, randn((4, 4)))["shapes"] == {"x": "x_0 x_0"}


def test_what_is_printed_can_be_pasted():
    example = (torch.randn(5, 64), torch.rand(5, 1), torch.tensor([0, 2, 5]))

    def reference(x, gate, offsets):
        return segments(x.unflatten(1, (-1, 8)) * gate[..., None], offsets)

    first = inferred(reference, example)
    assert first.keys() == {"shapes", "domains", "sizes", "dims"}
    assert inferred(reference, example, **first) == first


def test_several_examples_show_what_may_vary():
    def reference(x, bias=None, mode="a"):
        return x if bias is None else x + bias * (mode == "a")

    x, bias = randn((2, 4), (4,))
    definition = define(reference, example=[(x,), (x.bfloat16(), bias.bfloat16(), "b")])
    assert definition["options"] == {"mode": ["b", "a"]}
    assert inputs_of(definition)["bias"]["optional"]
    assert [example["dtype"] for example in definition["outline"]["examples"]] == ["bf16", "fp32"]


def test_examples_that_no_one_op_can_take_get_one_each():
    found = load(lambda x: x * 2, example=[randn((3,)), randn((3, 4)), randn((5,))])
    counts = {op.declaration.op: len(op.own.draft.examples) for op in found}
    assert counts == {"mine": 2, "mine_2": 1}


@pytest.mark.parametrize(("named", "tried"), [(None, ("bf16",)), ("fp16", ("bf16", "fp16"))])
def test_an_examples_dtypes_are_tried_and_its_float32_tensors_stay_so(named, tried):
    x, gate = randn((3, 4), (3, 4))
    [op] = load(lambda x, gate: x * gate, example=(x.bfloat16(), gate), dtypes=named)
    assert op.declaration.dtypes == tried
    assert inputs_of(op.own.definition)["gate"]["dtype"] == "float32"


def test_a_modules_tensors_are_inputs_and_its_statistics_results():
    norm = torch.nn.BatchNorm1d(4)
    definition = define(norm, example=randn((8, 4)), kernel=norm)
    gradients = {name for name, port in inputs_of(definition).items() if port["gradient"]}
    outputs = {port["name"] for port in definition["outline"]["outputs"]}
    assert gradients == {"weight", "bias"}
    assert {"y", "running_mean_after", "running_var_after"} <= outputs
    assert inputs_of(definition)["running_var"]["domain"] == "positive"


@pytest.mark.parametrize(
    ("inside", "power"),
    [
        (lambda x: (x[:, None] - x).abs().sum(1), 3),
        (lambda x: torch.stack([(x - row).abs().sum(0) for row in x]), 3),
        (lambda x: torch.nextafter(x, 2 * x), 2),
    ],
    ids=["at once", "in a loop", "refused"],
)
def test_the_cost_of_a_librarys_operator_is_that_of_its_parts(inside, power):
    with torch.library._scoped_library("ulpgate_costs", "DEF") as library:
        library.define("hidden(Tensor x) -> Tensor")
        library.impl("hidden", inside, "CPU")
        op = define(lambda x: torch.ops.ulpgate_costs.hidden(x), example=torch.randn(6, 8))
    assert max(sum(term["powers"].values()) for term in op["outline"]["costs"]) == power


def test_the_cost_of_a_case_follows_the_references_work():
    costs = define(torch.mm, example=randn((4, 5), (5, 6)))["outline"]["costs"]
    assert max(sum(term["powers"].values()) for term in costs) == 3
    for hidden, example in (torch.cdist, [(4, 5), (6, 5)]), (torch.linalg.matrix_exp, [(4, 4)]):
        costs = define(hidden, example=randn(*example))["outline"]["costs"]
        assert max(sum(term["powers"].values()) for term in costs) == 3
    gather = define(lambda x, at: x[at], example=(*randn((9, 4)), torch.tensor([8, 0, 0])))
    assert {"at_0": 1, "x_1": 1} in [term["powers"] for term in gather["outline"]["costs"]]
    steps = define(recurrence, example=randn(*[(2, 8, 4)] * 3))["outline"]["costs"]
    assert next(term for term in steps if term["powers"] == {"q_1": 1})["nanoseconds"] > 1e5


def test_the_fingerprint_follows_the_function_and_what_narrows_it():
    def fingerprint(slope=1.702, limit=100, table=1.0, **more):
        names = {"torch": torch, "SLOPE": slope, "TABLE": torch.full((3,), table)}
        exec(f"def f(x): return x if len(x) > {limit} else x * SLOPE * TABLE.sum()", names)
        return define(names["f"], example=randn((random.randrange(2, 9), 4)), **more)["reference"]

    changes = [{"slope": -1.702}, {"limit": 50}, {"table": 2.0}, {"domains": {"x": "positive"}}]
    changes.append({"sizes": {"x_1": 4}})
    assert fingerprint() == fingerprint()
    assert len({fingerprint(), *(fingerprint(**change) for change in changes)}) == 1 + len(changes)


TRAINED, COUNT = torch.ones((), requires_grad=True), torch.zeros(())


@pytest.mark.parametrize(
    ("reference", "more", "message"),
    [
        (lambda x: x @ x, {"example": randn((2, 3))}, "raises on its example: RuntimeError: mat1"),
        (lambda x: x, {"example": lambda: 1 / 0}, "its example raises ZeroDivisionError"),
        (lambda x: x, {"example": 3}, "an example is a tuple of arguments, not int"),
        (lambda x: x, {"example": (3,)}, "no tensor that a case can hold"),
        (lambda x: None, {"example": randn((2,))}, "returns no values and changes none"),
        (lambda x: x, {"example": lambda: sys.exit("no GPU")}, "its example raises SystemExit"),
        (lambda x: x.exp().mul_(2), {"shapes": X}, "gradients cannot be taken, so name"),
        (torch.nn.Linear(2, 2), {"example": randn((2,))}, "nothing with the name or the values"),
        (lambda x: x * TRAINED, {"shapes": X}, "that gradient would go unjudged"),
        (lambda x: x * COUNT.add_(1), {"shapes": X}, "its new values would go unjudged"),
        (F.dropout, {"example": randn((2,))}, "draws random numbers"),
        (lambda x: copy_in_an_extension(x * 2, x), {"shapes": X}, "code that is not PyTorch's"),
        (lambda x: x * x.data.nextafter(x.data), {"shapes": X}, "nextafter.* has no float64 form"),
        (lambda x: x[:, 5000], {"shapes": X}, "raises at every size tried, as at .*IndexError"),
        (lambda x: x, {"example": randn((2,)), "sizes": {"n": 3}}, 'sizes has "n", .*: x_0'),
        (lambda x: x, {"example": randn((2,)), "sizes": {"x_0": 3}}, "x_0 = 2, which sizes leaves"),
        (lambda x: x, {"example": randn((2,)), "shapes": ["a b"]}, "gives x 2 axes"),
        (lambda x: x, {"example": randn((2, 3)), "shapes": ["a a"]}, "not have the shapes given"),
        (lambda x: x, {"example": randn((2,)), "domains": {"y": "any"}}, 'domains has "y"'),
        (
            lambda x, a=1: x * a,
            {"shapes": X, "options": {"a": [1, 2]}, "kernel": lambda x: x},
            'does not take "a"',
        ),
    ],
)
def test_why_an_op_does_not_load_is_named(reference, more, message):
    [op] = load(reference, **more)
    with pytest.raises(ValueError, match=message):
        raise ValueError(op.failure)


@pytest.mark.parametrize(
    "shapes",
    [
        {"w": "hidden", "x": "rows, 2 * hidden"},
        ["(rows, 2*hidden)", "(hidden,)"],
        (("rows", "hidden*2"), ("hidden",)),
        "rows (hidden + hidden); [hidden]",
    ],
)
def test_shapes_may_be_spelt_in_many_ways(shapes):
    read = declare(lambda x, w: x, shapes).own.shapes.values()
    assert [list(map(str, shape)) for shape in read] == [["rows", "2*hidden"], ["hidden"]]


@pytest.mark.parametrize(
    ("shapes", "more", "kinds"),
    [
        (["rows width", "out width"], {}, "rows:batch width:feature out:feature"),
        (["b h s d", "b h keys d"], {}, "b:count h:count s:batch d:feature keys:batch"),
        (["b s heads d", "d"], {}, "b:count s:batch heads:count d:head"),
        (["n", "n d"], {"dims": {"d": "count"}}, "n:batch d:count"),
    ],
)
def test_kinds_of_dimensions_follow_from_their_places(shapes, more, kinds):
    found = declare(lambda x, w: x, shapes, **more).own.kinds
    assert found == dict(pair.split(":") for pair in kinds.split())


def test_options_domains_parameters_and_outputs_reach_the_definition():
    def reference(x, w, t, cap=None, *, flip=False, mode="a", ignore_index=-1, dtype=torch.float32):
        x = (cap * torch.tanh(x / cap) if cap else x).to(dtype) * w
        loss = F.cross_entropy(x, t, ignore_index=ignore_index)
        return collections.namedtuple("Results", "loss wide narrow")(loss, x, w * 2)

    definition = define(
        reference,
        {"x": "rows classes", "w": "classes", "t": "rows"},
        options={"cap": [None, 30], "flip": (False, True)},
        domains={"x": "logits", "w": "positive", "t": ("labels", "classes")},
        no_gradients="w",
    )
    options = {"cap": [None, 30], "flip": [False, True], "mode": ["a"], "ignore_index": [-1]}
    assert definition["options"] == options
    x, w, t = inputs_of(definition).values()
    assert (x["domain"], x["storage"], x["gradient"]) == ("logits", "activation", True)
    assert (w["domain"], w["storage"], w["gradient"]) == ("positive", "parameter", False)
    assert (t["classes"], t["ignored_by"]) == ("classes", "ignore_index")
    outputs = {port["name"]: port["storage"] for port in definition["outline"]["outputs"]}
    assert outputs == {"loss": "loss", "wide": "promoted", "narrow": "activation"}


def test_a_function_of_torchs_own_is_a_reference():
    assert list(inputs_of(define(torch.matmul, {"a": "m k", "b": "k n"}))) == ["a", "b"]


@pytest.mark.parametrize(
    ("shapes", "more", "message"),
    [
        (None, {}, "needs an example=, or the shapes of its tensors"),
        (X, {}, 'requires "w"'),
        (XY * 3, {}, "shapes has 6 entries"),
        ({"x": "n", "v": "n"}, {}, 'shapes has "v", which is not one of: x, w, a, b, c'),
        (["rows width-1", "width"], {}, "the shape of x is 'rows width-1'"),
        (["a b c d e f g h i", "i"], {}, "the shape of x has 9 axes"),
        (["rows 0", "width"], {}, "the shape of x is"),
        (XW, {"domains": {"x": "labels"}}, "the domain of x is 'labels', not one of"),
        (XW, {"dims": {"rows": "tall"}}, 'dims has "tall"'),
        (XW, {"sizes": {"tall": [1]}}, 'sizes has "tall"'),
        (XW, {"sizes": {"rows": range(0, 99)}}, "the sizes of rows are range"),
        (XW, {"parameters": "bias"}, 'parameters has "bias"'),
        (XW, {"options": {"x": [1]}}, 'options has "x"'),
        (XW, {"options": {"a": range(7)}}, "a has 7 choices"),
        (XW, {"options": {"a": [1, "two"]}}, "must be all finite numbers"),
        (XW, {"options": {"a": [None, 0]}}, "both None and 0"),
    ],
)
def test_a_bad_argument_is_named(shapes, more, message):
    with pytest.raises((TypeError, ValueError), match=message):
        declare(lambda x, w, a=1, b=2, c=3: x, shapes, **more)

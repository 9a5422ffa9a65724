"""Right kernels are not blamed, where rounding does more than move a value a little."""

import pytest
import torch
import torch.nn.functional as F
from reference.judged import (
    PASSES,
    draw,
    gated_arguments,
    gated_chunks,
    gated_loop,
    in_float32,
    refusal,
    result,
    tier,
    tiers,
)
from torch import nn

import ulpgate
from ulpgate.reference.engine import Reference

SHORT = [torch.bfloat16, torch.float16]


def test_a_result_within_one_rounding_needs_no_sample():
    found = result(lambda x: x + x, lambda x: x * 2, draw(4, 8))
    assert (found["tier"], found["samples"]) == ("fused", 0)


def test_plain_bf16_layers_are_eager_and_float32_inside_is_fused():
    def layers(x, *weights):
        for w in weights:
            x = F.silu(x @ w.T)
        return x

    args = [draw(16, 64, dtype=torch.bfloat16)]
    args += [draw(64, 64, dtype=torch.bfloat16) / 8 for _ in range(3)]
    found = result(layers, layers, *args)
    assert (found["tier"], found["samples"]) == ("eager", 1)  # and none is spent on `fused`
    assert tier(in_float32(layers), layers, *args) == "fused"


@pytest.mark.parametrize("dtype", [torch.float32, *SHORT])
def test_a_chunked_recurrence_matches_its_loop_with_all_gradients(dtype):
    found = tiers(gated_chunks, gated_loop, *gated_arguments(48, dtype, grad=True))
    assert list(found) == ["output", "grad_q", "grad_k", "grad_v", "grad_g"]
    assert set(found.values()) <= set(PASSES)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_gates_gradient_has_the_error_of_the_terms_that_cancel_in_a_chunk(dtype):
    q, k, v, g = gated_arguments(8, dtype, grad=True)
    forgetful = torch.full_like(g, -8).requires_grad_()
    assert tier(gated_chunks, gated_loop, q, k, v, forgetful) in PASSES
    late = (v.detach() * (torch.arange(8) == 6)[:, None]).requires_grad_()
    assert tier(gated_chunks, gated_loop, q, k, late, g) in PASSES


def test_fused_attention_may_work_large_scores_out_again_for_its_gradients():
    def plain(q, k, v):
        return (q @ k.mT / 8**0.5).softmax(-1) @ v

    q, k, v = (draw(1, 1, 64, 8) + 20).requires_grad_(), draw(1, 1, 64, 8) * 100, draw(1, 1, 64, 8)
    assert tier(F.scaled_dot_product_attention, plain, q[:, :, :1], k, v.requires_grad_()) in PASSES


def test_a_constant_rounds_in_a_tensor_too():
    x = torch.cat([torch.zeros(1, 8), torch.randn(7, 8)]).half()
    assert F.cosine_similarity(x, x)[0].isnan()  # its eps is 0 in fp16
    assert tier(F.cosine_similarity, F.cosine_similarity, x, x) in PASSES


def test_a_loop_of_a_thousand_steps_runs():
    assert tier(gated_chunks, gated_loop, *gated_arguments(1024, torch.float32, False)) in PASSES


def test_a_gradient_that_is_0_in_the_loop_may_cancel_to_nearly_0_in_the_kernel():
    def with_residue(size):
        def kernel(q, k, v, g):
            g.register_hook(lambda gradient: gradient + size)
            return gated_chunks(q, k, v, g)

        return kernel

    args = gated_arguments(1, torch.float32, grad=True)
    found = tiers(with_residue(3e-8), gated_loop, *args)
    assert found.pop("grad_g") == "undecided"
    assert set(found.values()) <= set(PASSES)
    assert tiers(with_residue(0.1), gated_loop, *args)["grad_g"] == "wrong"


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_gradient_of_a_bias_before_a_batch_norm_need_only_be_near_0(dtype):
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8)).to(dtype)
    report = ulpgate.assert_matches(model, model, (draw(4, 3, 8, 8, dtype=dtype),))
    outputs = report["results"][0]["outputs"]
    assert [name for name in outputs if outputs[name]["tier"] not in PASSES] == ["grad_0.bias"]


def test_a_call_does_not_pass_on_some_of_its_results_unless_the_others_are_named():
    def both(x):
        return x * 2, (x + 4096) - 4096

    x, half_done = draw(64, dtype=torch.bfloat16), lambda x: (x * 2, x * 0)
    assert "output[1]       rounding is as large as its values" in refusal(half_done, both, x)
    assert tiers(half_done, both, x, undecided="output[1]")["output[1]"] == "undecided"
    assert tier(lambda x: (x * 2, x + 1e4), both, x, undecided="output[1]") == "wrong"
    with pytest.raises(ValueError, match="undecided has y, which is not one of output"):
        ulpgate.assert_matches(both, both, (x,), undecided="y")


@pytest.mark.parametrize("dtype", [torch.float32, *SHORT])
def test_a_loss_near_0_is_accurate_only_absolutely(dtype):
    logits = torch.tensor([[9.0, -8.0], [4.0, -5.0], [0.0, 1.0]], dtype=dtype, requires_grad=True)

    def loss(x):
        return F.cross_entropy(x, torch.zeros(3, dtype=torch.long), reduction="none")

    assert tier(in_float32(lambda x: x.logsumexp(1) - x[:, 0]), loss, logits) in PASSES


def test_a_norm_of_one_element_may_scale_before_it_subtracts():
    def kernel(x, bias):
        scale = 1e-5**-0.5
        return (x.double() * scale - (x * scale).double()).float() + bias

    assert tier(kernel, lambda x, b: F.layer_norm(x, (1,), None, b), draw(64, 1), draw(1)) in PASSES


def test_a_norm_of_two_close_elements_may_too():
    x = torch.tensor([[-1021.9574, -1024.6124]]) * 1.3
    assert tier(lambda x: F.layer_norm(x, (2,)), lambda x: F.layer_norm(x, (2,)), x) in PASSES


@pytest.mark.parametrize("width", [2, 3, 50])
@pytest.mark.parametrize(
    "norm",
    [
        lambda x: F.layer_norm(x, x.shape[1:]),
        lambda x: F.group_norm(x, 1),
        lambda x: F.batch_norm(x.transpose(0, 1), None, None, training=True).transpose(0, 1),
    ],
    ids=["layer", "group", "batch"],
)
def test_what_a_norm_leaves_of_a_large_mean_need_not_sum_to_zero(norm, width):
    def forward(x):
        return norm(x).sum(2) + 1

    def backward(shift, x, w):
        return (norm(x + shift) * w).sum(2)

    x, shift = draw(8, 1, width), draw(8, 1, 1, grad=True)
    assert tier(forward, forward, x + 1000) in PASSES
    assert set(tiers(backward, backward, shift, x, x[0] + 1000).values()) <= {*PASSES, "undecided"}


def test_an_overflow_in_the_reference_does_not_hide_that_a_norm_cancels():
    def function(x, w):
        return F.silu(F.batch_norm(x @ w, None, None, training=True) + 1.4)

    def kernel(x, w):
        h, scale = x.double() @ w.double(), 1e-5**-0.5
        return F.silu((h * scale).float().double() - h.mean(0) * scale + 1.4).half()

    x, w = torch.full((9, 32), 100.0).half(), (2000 + 10 * draw(32, 32)).half()
    assert "rounding is as large as its values" in refusal(kernel, function, x, w)


def test_what_pytorch_loses_in_float32_any_kernel_may_lose():
    def smoothed(x):
        return F.cross_entropy(x, torch.tensor([0]), label_smoothing=0.1)

    x = draw(1, 44610).index_fill(1, torch.tensor(0), 300).requires_grad_()
    ours, exact = (torch.autograd.grad(smoothed(each), x)[0][0, 0] for each in (x, x.double()))
    assert abs(ours / exact - 1) > 2e-4  # it adds 44,610 equal terms in order
    assert tiers(lambda x: smoothed(x * 1), smoothed, x)["grad_x"] == "eager"
    assert tiers(lambda x: smoothed(x) * 1.005, smoothed, x)["grad_x"] not in PASSES


def test_rare_large_errors_are_excused_where_each_sample_has_its_own_few():
    def rarely_zero(x, w):
        for _ in range(4):
            x = (x * w * 100).sin()
        return torch.where(x.abs() < 0.003, 0, w)

    def with_more(x, w):
        return rarely_zero(x, w).index_fill(0, torch.arange(100), 0)

    args = draw(4096, dtype=torch.bfloat16), 1 + torch.rand(4096).bfloat16()
    found = result(in_float32(lambda x, w: rarely_zero(x * 1.001, w)), rarely_zero, *args)
    assert found["tier"] == "eager"
    assert 0 < found["outputs"]["output"]["undecided"] < 30
    assert tier(with_more, rarely_zero, *args) == "wrong"


def test_the_first_of_many_equal_maxima_may_take_the_whole_gradient():
    x = torch.ones(1, 256, requires_grad=True)
    assert tier(lambda x: x.exp().max(1).values, lambda x: x.exp().amax(1), x) in PASSES


def test_a_certain_class_has_the_error_of_a_probability_less_one():
    def kernel(x):
        lse = x.double().logsumexp(1)
        return (lse - x.double()[:, 0] + 0.01 * lse**2).float()

    def reference(x):
        return 0.01 * x.logsumexp(1) ** 2 - x.log_softmax(1)[:, 0]

    assert tier(kernel, reference, (draw(16, 1) / 40).requires_grad_()) in PASSES


@pytest.mark.parametrize("compare", [torch.ge, torch.eq])
def test_a_comparison_that_rounding_decides_may_go_either_way(compare):
    def function(x, b):
        kept = torch.where(compare(x + b, x), x, -torch.inf)
        return torch.where(kept > -torch.inf, b, 0), x * 2

    found = tiers(function, function, torch.tensor([1.0]), torch.tensor([-1.5e-8]))
    assert found == {"output[0]": "undecided", "output[1]": "fused"}


@pytest.mark.parametrize("dtype", SHORT)
@pytest.mark.parametrize(
    "function",
    [
        lambda p: (1 - p.clamp(0, 0.99)).log(),
        lambda p: p.logit(1e-3),
        lambda p: torch.where(p > 0.001, p + 1, p),
    ],
    ids=["clamp", "logit", "where"],
)
def test_constants_round_too(function, dtype):
    edges = torch.tensor([0, 0.001, 0.00100001, 0.99, 0.999, 1])
    assert tier(function, function, torch.cat([edges, torch.rand(200)]).to(dtype)) in PASSES


@pytest.mark.parametrize("step", [1, 7, 900])
def test_a_kernel_may_take_one_less_a_constant_in_float32(step):
    def update(g, v, beta):
        v = beta * v + (1 - beta) * g * g
        return v, g / (v.sqrt() / (1 - beta**step) ** 0.5)

    def in_float32(off):
        return lambda g, v, beta: update(g, v, torch.tensor(beta + off))

    args = draw(256), torch.zeros(256), 0.999
    assert tier(in_float32(0), update, *args) == "eager"
    assert tier(in_float32(1e-6), update, *args) not in PASSES


def test_a_product_over_one_term_and_a_strided_input_pass():
    def product(a, b):
        return torch.einsum("bl,lk->bk", a, b)

    a, b = draw(5, 1, dtype=torch.bfloat16, grad=True), draw(1, 7, dtype=torch.bfloat16, grad=True)
    assert tier(product, product, a, b) in PASSES
    strided = draw(4, 16)[:, ::2]
    assert tier(lambda x: x.reshape(-1) * 2, lambda x: x.view(-1) * 2, strided) == "fused"


def test_arguments_that_the_reference_refuses_are_no_finding():
    def doubled(x):
        return x.view(-1) * 2

    assert "the reference raises RuntimeError: view size" in refusal(doubled, doubled, draw(4, 8).T)


def test_either_side_of_a_tie_is_right():
    x = torch.randint(0, 3, (32, 16)).float().requires_grad_()

    def last_maximum(x):
        place = x.shape[1] - 1 - x.flip(1).argmax(1)
        return x.gather(1, place[:, None])[:, 0], place

    assert tier(last_maximum, lambda x: x.max(1), x) in PASSES
    assert tier(lambda x: last_maximum(x)[0], lambda x: x.amax(1), x) in PASSES
    assert tier(lambda x: torch.where(x >= 1, x - 1, 0), lambda x: (x - 1).relu(), x) in PASSES


def test_the_elements_of_a_broadcast_input_are_tied_too():
    x = draw(4, 1, 1).expand(4, 6, 8).requires_grad_()
    assert tier(lambda x: x.unflatten(2, (4, 2)).amax(3), lambda x: F.max_pool1d(x, 2), x) in PASSES


def test_a_stable_sort_and_a_mask_have_no_ties():
    x = torch.randint(0, 3, (4, 16)).float()

    def reversed_ties(x):
        return x.shape[1] - 1 - x.flip(1).argsort(stable=True)

    assert tier(reversed_ties, lambda x: x.argsort(stable=True), x) == "wrong"
    assert tier(lambda x: (x >= 1) * 2.0, lambda x: (x > 1) * 2.0, x) == "wrong"


def test_rounding_may_flip_a_relu_or_a_route():
    def routed(x, router, experts):
        share, chosen = (x @ router).softmax(-1).topk(2)
        return (torch.einsum("td,tkde->tke", x, experts[chosen]).relu() * share[..., None]).sum(1)

    x, router = (
        draw(128, 16, dtype=torch.bfloat16, grad=True),
        draw(16, 8, dtype=torch.bfloat16) / 16,
    )
    assert tier(routed, routed, x, router, draw(8, 16, 16, dtype=torch.bfloat16)) == "eager"


def test_an_overflow_that_the_reference_has_too_is_excused_and_no_other():
    def in_fp16(x):
        return x * x / 1000

    x = torch.cat([torch.tensor([300.0]), torch.randn(200) * 20]).half()
    assert in_fp16(x)[0] == torch.inf
    found = result(in_fp16, in_fp16, x)
    assert (found["tier"], found["outputs"]["output"]["undecided"]) == ("eager", 1)
    assert tier(in_fp16, in_float32(in_fp16), x) == "wrong"


def test_a_call_that_is_too_deep_for_its_dtype_is_not_judged():
    def chaotic(x, w):
        for _ in range(60):
            x = torch.tanh(x @ w)
        return x

    x, w = draw(8, 32, dtype=torch.bfloat16), draw(32, 32, dtype=torch.bfloat16)
    assert "too deep for its dtype" in refusal(chaotic, chaotic, x, w)


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: nn.LSTM(8, 8, 2), (12, 2, 8)),
        (lambda: nn.TransformerEncoderLayer(16, 2, 32, 0, batch_first=True), (2, 12, 16)),
        (lambda: nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.MaxPool2d(3, 2)), (2, 3, 12, 12)),
    ],
    ids=["lstm", "transformer", "convolution"],
)
def test_pytorchs_own_libraries_match_its_plain_operators(make, shape):
    model = make()
    assert set(tiers(model, model, draw(*shape, grad=True)).values()) <= set(PASSES)


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex64])
def test_wide_and_complex_dtypes_are_judged(dtype):
    x = torch.randn(8, 32, dtype=dtype, requires_grad=True)

    def spectrum(x):
        return torch.fft.fft(x) * x.conj()

    assert tier(lambda x: x.conj() * torch.fft.ifft(x.conj()).conj() * 32, spectrum, x) in PASSES
    assert (
        tier(lambda x: spectrum(x) * (1 + 4000 * torch.finfo(dtype).eps), spectrum, x) not in PASSES
    )


def test_a_long_product_of_few_values_may_round_one_way_where_its_terms_cancel():
    def in_order(x, w):
        return torch.from_numpy((x * w).numpy().cumsum(-1)[:, -1])

    w = torch.tensor([127.0, -126.0]).repeat_interleave(2**14).repeat(3, 1)
    for value in (0.37, 1.73, 2.9):
        args = torch.full((2**15,), value), w
        ulpgate.assert_matches(in_order, lambda x, w: w @ x, args)
    with pytest.raises(ulpgate.Finding):
        ulpgate.assert_matches(lambda x, w: 2 * (w @ x), lambda x, w: w @ x, args)


@pytest.mark.parametrize("length", [3, 2**18])
@pytest.mark.parametrize("terms", [lambda x, at: x[at], lambda x, at: (at.float() + 1) * x[0]])
def test_few_values_that_a_long_table_gathers_may_round_one_way_too(terms, length):
    def in_order(x, table):
        return torch.from_numpy(terms(x, table).numpy().cumsum()[-1:])

    def reference(x, table):
        return terms(x, table).sum(0, keepdim=True)

    x = torch.cat([torch.tensor([0.37, 0.11, 0.93]), torch.linspace(1, 2, length - 3)])
    args = x, torch.arange(3).repeat_interleave(2**16)
    ulpgate.assert_matches(in_order, reference, args)
    with pytest.raises(ulpgate.Finding):
        ulpgate.assert_matches(lambda *args: 1.05 * reference(*args), reference, args)


@pytest.mark.parametrize(
    "pick", [lambda x, at: x.gather(1, at[:, None]), lambda x, at: x[torch.arange(len(at)), at]]
)
def test_labels_of_few_values_widen_no_budget(pick):
    def allowed(labels):
        reference = Reference(lambda x, at: pick(x, at).sum(), (x, labels))
        return float(reference.expect(next(iter(reference.tape.results))).allowed)

    x = torch.rand(2**13, 1, generator=torch.Generator().manual_seed(1)).expand(-1, 2**11)
    x = x + torch.rand(x.shape[1], generator=torch.Generator().manual_seed(2)) * 1e-3
    many = torch.arange(len(x)) % x.shape[1]
    assert allowed(many % 3) < 1.5 * allowed(many)


def summed_in_blocks(x):
    within = x.unflatten(-1, (-1, 32)).cumsum(-1)
    return (within + F.pad(within[..., :-1, -1:].cumsum(-2), (0, 0, 1, 0))).flatten(-2)


@pytest.mark.parametrize("dtype", SHORT)
@pytest.mark.parametrize("scale", [1, 0.1, 0.001])
def test_a_change_to_an_input_may_be_rearranged_however_small_it_is(scale, dtype):
    x, u = draw(2, 256, 256, dtype=dtype)
    u = scale * u
    assert tier(lambda x, u: x + x * u, lambda x, u: x * (1 + u), x, u) in PASSES
    assert tier(lambda x, u: x + u @ u.T / 16, lambda x, u: x + (u / 16) @ u.T, x, u) in PASSES
    assert tier(lambda x, u: x + summed_in_blocks(u), lambda x, u: x + u.cumsum(-1), x, u) in PASSES


@pytest.mark.parametrize("dtype", SHORT)
def test_an_earlier_result_in_a_buffer_changes_no_verdict(dtype):
    def kernel(x, out):
        out.copy_(summed_in_blocks(x))

    x = draw(128, 256, dtype=dtype)
    for reference in (
        lambda x, out: out.copy_(x.cumsum(-1)),
        lambda x, out: torch.cumsum(x, -1, out=out),
    ):
        for out in (torch.zeros_like(x), x.cumsum(-1)):
            assert tiers(lambda x, out: kernel(x, out) or out, reference, x, out)["out"] in PASSES

"""A target of PyTorch's narrow products and fused Adam, and torchao's Triton quantisers."""

import torch
from torchao.kernel.blockwise_quantization import fp8_blockwise_act_quant
from torchao.prototype.blockwise_fp8_training import kernels as blockwise
from torchao.prototype.moe_training.kernels import float8_rowwise

import ulpgate

FP8, LARGEST = torch.float8_e4m3fn, 448
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SIXTEENS = range(16, 2**31, 16)


def normal(*shape, dtype=torch.float32):
    return torch.randn(shape, device=DEVICE).to(dtype)


def scales(*shape):
    return torch.rand(shape, device=DEVICE) + 1


def aligned(*tensors):
    """cuBLAS refuses other layouts, with a RuntimeError."""
    return [tensor.clone(memory_format=torch.contiguous_format) for tensor in tensors]


def scaled_product(a, w, of_a, of_w):
    return (a.float() * of_a) @ (w.float() * of_w).T


@ulpgate.kernel(
    reference=scaled_product,
    example=(normal(8, 64, dtype=FP8), normal(32, 64, dtype=FP8), scales(), scales()),
    sizes={"a_1": SIXTEENS, "w_0": SIXTEENS},
)
def scaled_mm(*tensors):
    a, w, of_a, of_w = aligned(*tensors)
    return torch._scaled_mm(a, w.T, of_a, of_w, out_dtype=torch.float32)


@ulpgate.kernel(
    reference=lambda a, w, of_a, of_w: scaled_product(a, w, of_a, of_w).bfloat16(),
    example=(normal(8, 64, dtype=FP8), normal(32, 64, dtype=FP8), scales(8, 1), scales(32, 1)),
    shapes={"a": "m k", "w": "n k", "of_a": "m 1", "of_w": "n 1"},
    sizes={"k": SIXTEENS, "n": SIXTEENS},
)
def scaled_mm_by_rows(*tensors):
    a, w, of_a, of_w = aligned(*tensors)
    return torch._scaled_mm(a, w.T, of_a, of_w.view(1, -1), out_dtype=torch.bfloat16)


@ulpgate.kernel(
    reference=lambda a, w: (a.double() @ w.double().T).int(),
    example=tuple((40 * normal(n, 64)).clamp(-128, 127).to(torch.int8) for n in (24, 32)),
    sizes={"a_0": range(17, 2**31), "a_1": SIXTEENS, "w_0": SIXTEENS},
)
def int_mm(*tensors):
    a, w = aligned(*tensors)
    return torch._int_mm(a, w.T)


def adam(params, grads, means, squares, steps, decay):
    for p, g, m, v, t in zip(params, grads, means, squares, steps, strict=True):
        g = g + decay * p
        m.lerp_(g, 1 - 0.9)
        v.mul_(0.999).addcmul_(g, g, value=1 - 0.999)
        p.sub_(0.01 * m / (1 - 0.9**t) / ((v / (1 - 0.999**t)).sqrt() + 1e-8))


def adam_example(decay, steps):
    shapes = [(8, 16), (5,)]
    lists = [[normal(*shape) for shape in shapes] for _ in range(3)]
    return *lists, [scales(*shape) - 1 for shape in shapes], steps, decay


@ulpgate.kernel(
    reference=adam,
    example=[adam_example(0.0, [3, 7]), adam_example(0.1, [1, 200])],
    dtypes=["fp32", "bf16"],
)
def fused_adam(params, grads, means, squares, steps, decay):
    if not all(t.is_contiguous() for each in (params, grads, means, squares) for t in each):
        raise ValueError("it takes dense tensors of one layout")
    counts = [torch.tensor(float(step), device=DEVICE) for step in steps]
    options = {"lr": 0.01, "beta1": 0.9, "beta2": 0.999, "weight_decay": decay, "eps": 1e-8}
    torch._fused_adam_(
        params, grads, means, squares, [], counts, amsgrad=False, maximize=False, **options
    )


def quantised(blocks, axes):
    """The codes of those blocks, and the scales that give their values back."""
    scale = blocks.float().abs().amax(axes, keepdim=True).clamp(min=1e-12) / LARGEST
    return (blocks / scale).clamp(-LARGEST, LARGEST).to(FP8), scale


def in_rows_of_128(x):
    codes, scale = quantised(x.view(len(x), -1, 128), 2)
    return codes.view(x.shape), scale[..., 0]


def in_squares_of_128(x):
    codes, scale = quantised(x.view(len(x) // 128, 128, -1, 128), (1, 3))
    return codes.view(x.shape), scale[:, 0, :, 0]


def in_whole_rows(x):
    codes, scale = quantised(x, 1)
    return codes, 1 / scale


for name, kernel, reference in [
    ("act_quant", fp8_blockwise_act_quant, in_rows_of_128),
    ("act_quant_lhs", blockwise.triton_fp8_blockwise_act_quant_lhs, in_rows_of_128),
    ("weight_quant_rhs", blockwise.triton_fp8_blockwise_weight_quant_rhs, in_squares_of_128),
    ("rowwise_quant", float8_rowwise.triton_fp8_rowwise_2d_scale_and_cast, in_whole_rows),
]:
    example = normal(128, 256, dtype=torch.bfloat16)
    ulpgate.kernel(name, reference=reference, example=(example,), dtypes=["fp32", "bf16"])(kernel)

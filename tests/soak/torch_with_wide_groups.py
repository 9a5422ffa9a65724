"""The `torch` target, with an attention that adds a group's gradients in float32."""

import torch.nn.functional as F

import ulpgate.adapters.torch  # noqa: F401

original = F.scaled_dot_product_attention


def attention(q, k, v, *rest, enable_gqa, **options):
    group = q.shape[1] // k.shape[1] if enable_gqa else 1
    k, v = (x.float().repeat_interleave(group, dim=1).to(x.dtype) for x in (k, v))
    return original(q, k, v, *rest, **options)


F.scaled_dot_product_attention = attention

"""Modules that a patch swaps in, with no @ulpgate.kernel: right ones, and faulty ones."""

import torch
import torch.nn.functional as F


class Norm(torch.nn.Module):
    def __init__(self, old, eps_factor=1):
        super().__init__()
        self.weight, self.eps = old.weight, old.variance_epsilon * eps_factor

    def forward(self, x):
        return F.rms_norm(x.float(), x.shape[-1:], self.weight.float(), self.eps).to(x.dtype)


class Gate(torch.autograd.Function):
    """As kernels do, it writes over what it has saved."""

    @staticmethod
    def forward(ctx, gate, up, spoils):
        ctx.save_for_backward(gate, up)
        ctx.spoils = spoils
        return (F.silu(gate.float()) * up).to(gate.dtype)

    @staticmethod
    def backward(ctx, upstream):
        gate, up = ctx.saved_tensors
        wide, sigmoid = gate.float().clone(), gate.float().sigmoid()
        gate.data.copy_(upstream.float() * up * sigmoid * (1 + wide * (1 - sigmoid)))
        up.data.copy_(upstream.float() * wide * sigmoid)
        if ctx.spoils:
            up.data[..., -1] = 0
        return gate.data, up.data, None


class MLP(torch.nn.Module):
    def __init__(self, old, spoils=False, scale=1):
        super().__init__()
        self.gate_proj, self.up_proj, self.down_proj = old.gate_proj, old.up_proj, old.down_proj
        self.spoils, self.scale = spoils, scale

    def forward(self, x):
        x = x * self.scale
        return self.down_proj(Gate.apply(self.gate_proj(x), self.up_proj(x), self.spoils))


def right(layer):
    layer.input_layernorm, layer.mlp = Norm(layer.input_layernorm), MLP(layer.mlp)


def doubled_eps(layer):
    layer.input_layernorm = Norm(layer.input_layernorm, eps_factor=2)


def last_column_of_a_gradient(layer):
    layer.mlp = MLP(layer.mlp, spoils=True)


def scale_moved_between_modules(layer):
    class Doubling(Norm):
        def forward(self, x):
            return 2 * super().forward(x)

    layer.post_attention_layernorm = Doubling(layer.post_attention_layernorm)
    layer.mlp = MLP(layer.mlp, scale=0.5)


def norm_of_torch_with_its_own_eps(layer):
    weight = layer.input_layernorm.weight
    layer.input_layernorm = torch.nn.RMSNorm(weight.shape, eps=1e-4)
    layer.input_layernorm.weight = weight


SWAPS = [right, doubled_eps, last_column_of_a_gradient, scale_moved_between_modules]
SWAPS = {swap.__name__: swap for swap in [*SWAPS, norm_of_torch_with_its_own_eps]}

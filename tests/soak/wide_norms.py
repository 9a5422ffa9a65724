"""A patch for any model, with no @ulpgate.kernel: its norms are in float32 throughout.

Their eps is multiplied by $EPS_FACTOR.
"""

import copy
import functools
import os

import torch

import ulpgate


def wide_norm(original, weights, x):
    wide = {name: each.float() for name, each in weights.items()}
    return torch.func.functional_call(original, wide, (x.float(),)).to(x.dtype)


def scale_eps(module, factor):
    for name in vars(module).keys() & {"eps", "variance_epsilon"}:
        setattr(module, name, getattr(module, name) * factor)


def norms_of(model):
    endings = ("RMSNorm", "LayerNorm", "LayerNorm1P")
    return [each for each in model.modules() if type(each).__name__.endswith(endings)]


@ulpgate.patch
def patch_norms(model):
    for norm in norms_of(model):
        scale_eps(original := copy.deepcopy(norm), float(os.environ.get("EPS_FACTOR", 1)))
        norm.forward = functools.partial(wide_norm, original, dict(norm.named_parameters()))

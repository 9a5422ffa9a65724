"""A model with master weights, as the baseline's runs and the candidate's train it."""

import contextlib
from collections.abc import Callable
from typing import Any

import torch

from ulpgate import wire
from ulpgate.api import Unsupported
from ulpgate.converge import loop
from ulpgate.converge.hf import provenance, shrinking
from ulpgate.converge.hf.arithmetic import Context
from ulpgate.converge.hf.routing import Routing
from ulpgate.wire import Message, Tensors

# As in ci/converge/native/training.c.
_RATE_BY_WIDTH = 0.1
_ADAM: dict[str, Any] = {"betas": (0.9, 0.95), "weight_decay": 0.01}
_FP16_LOSS_SCALE = 256  # without one, gradients underflow


class Trainer:
    """`stored` is the dtype whose values the weights and images have, whatever the model's is."""

    def __init__(
        self,
        model: Any,
        plan: Message,
        stored: torch.dtype,
        context: Context = contextlib.nullcontext,
    ) -> None:
        self.model, self.layers, self.context = model, provenance.Layers(model), context
        self._plan, self._stored = plan, stored
        own = dict(model.named_parameters(remove_duplicate=False))
        for name, weight in plan["tensors"]["weights"].items():
            if name not in own or own[name].shape != weight.shape:
                raise Unsupported(
                    f"under the patch the model has no parameter {name} of shape "
                    f"{tuple(weight.shape)}, so it cannot be given the baseline's weights"
                )
        self._parameters = {name: own[name] for name in plan["tensors"]["weights"]}
        first = next(iter(self._parameters.values()))
        self._device, self._dtype = first.device, first.dtype
        self.load(plan["tensors"]["weights"])

    def load(self, weights: Tensors) -> None:
        with torch.no_grad():
            for name, parameter in self._parameters.items():
                parameter.copy_(weights[name].to(self._stored))

    def weights(self) -> Tensors:
        return wire.snapshots(self._parameters)

    def gradients(self, step: int, routing: Routing) -> tuple[torch.Tensor, Tensors]:
        """The loss on that step's batch, and each parameter's gradient."""
        self.model.train()
        self.model.zero_grad()
        batch = self._batch(step)
        with routing.watched(), self.context():
            loss = self.model(**batch).loss
        scaled = self._stored == torch.float16
        (loss * _FP16_LOSS_SCALE if scaled else loss).backward()
        gradients = {
            name: (torch.zeros_like(p) if p.grad is None else p.grad).to(self._stored)
            for name, p in self._parameters.items()
        }
        if scaled:
            gradients = {name: each.float() / _FP16_LOSS_SCALE for name, each in gradients.items()}
        return loss.detach(), gradients

    def train(
        self,
        routing_at: Callable[[int], Routing],
        before_update: Callable[[int, Routing, Tensors], None] = lambda *_: None,
    ) -> dict[str, Tensors]:
        """AdamW on master weights. It ends with a batch, numbered `steps`, that is only scored."""
        wide = torch.promote_types(self._stored, torch.float32)
        initial = self._plan["tensors"]["weights"]
        flat = _joined(initial).to(self._device, wide)
        masters = _parted(flat, initial)
        size, steps = shrinking.SIZES[self._plan["size"]], self._plan["steps"]
        eps = (size.width * size.batch * size.positions) ** -0.5
        optimizer = torch.optim.AdamW([flat], _RATE_BY_WIDTH / size.width, eps=eps, **_ADAM)
        self.load(masters)
        losses = []

        def backward(step: int, _part: int) -> None:
            routing = routing_at(step)
            loss, gradients = self.gradients(step, routing)
            losses.append(loss.to(wide).reshape(()))
            before_update(step, routing, gradients)
            flat.grad = _joined(gradients).to(wide)
            for name, row in self._plan["tensors"]["frozen rows"].items():
                _parted(flat.grad, initial)[name][int(row)] = 0

        loop.train(optimizer, range(steps), backward, after_step=lambda _: self.load(masters))
        scores = self.predict(routing_at(steps))
        figures = {"losses": torch.stack(losses), "log_probabilities": scores}
        return {"figures": wire.snapshots(figures), "weights": wire.snapshots(masters)}

    def predict(self, routing: Routing) -> torch.Tensor:
        """The log-probabilities on the last batch."""
        self.model.eval()
        batch = self._batch(self._plan["steps"])
        del batch["labels"]
        with torch.no_grad(), routing.watched(), self.context():
            logits: torch.Tensor = self.model(**batch).logits
        return logits.flatten(0, -2).double().log_softmax(-1)

    def _batch(self, step: int) -> Tensors:
        return {
            name: each.to(self._stored).to(self._device, self._dtype, copy=True)
            if each.is_floating_point()
            else each.to(self._device, copy=True)
            for name, each in self._plan["tensors"][f"batch {step}"].items()
        }


def _joined(tensors: Tensors) -> torch.Tensor:
    return torch.cat([each.reshape(-1) for each in tensors.values()])


def _parted(flat: torch.Tensor, like: Tensors) -> Tensors:
    parts = torch.split(flat, [each.numel() for each in like.values()])
    return {name: part.view(like[name].shape) for name, part in zip(like, parts, strict=True)}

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
from ulpgate.converge.hf.on_host import OnHost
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
        self.keeps_integers_on_host = False
        count = sum(each.numel() for each in self._parameters.values())
        self._loaded = torch.empty(count, dtype=stored, device=self._device)
        self._loaded_parts = list(wire.parted(self._loaded, self._parameters).values())
        self.load(plan["tensors"]["weights"])
        model.train()

    def load(self, weights: Tensors) -> None:
        """From the host."""
        self._load(wire.joined({name: weights[name] for name in self._parameters}))

    @torch.no_grad()
    def _load(self, flat: torch.Tensor) -> None:
        self._loaded.copy_(flat, non_blocking=True)
        torch._foreach_copy_([*self._parameters.values()], self._loaded_parts)

    def weights(self) -> Tensors:
        return wire.snapshots(self._parameters)

    def routing(self, choices: Tensors) -> Routing:
        """One that dictates them."""
        return Routing(self.layers, {name: self._placed(each) for name, each in choices.items()})

    def gradients(self, step: int, routing: Routing) -> tuple[torch.Tensor, Tensors]:
        """The loss on that step's batch, and each parameter's gradient."""
        loss, flat = self._differentiate(step, routing)
        return loss, wire.parted(flat, self._parameters)

    def _differentiate(self, step: int, routing: Routing) -> tuple[torch.Tensor, torch.Tensor]:
        self.model.zero_grad()
        batch = self._batch(step)
        with routing.watched(), self.context():
            loss = self.model(**batch).loss
        scaled = self._stored == torch.float16
        (loss * _FP16_LOSS_SCALE if scaled else loss).backward()
        gradients = {
            name: torch.zeros_like(p) if p.grad is None else p.grad
            for name, p in self._parameters.items()
        }
        flat = wire.joined(gradients).to(self._stored)
        return loss.detach(), flat.float() / _FP16_LOSS_SCALE if scaled else flat

    def train(
        self,
        routing_at: Callable[[int], Routing],
        before_update: Callable[[int, Routing, Tensors], None] | None = None,
    ) -> dict[str, Tensors]:
        """AdamW on master weights. It ends with a batch, numbered `steps`, that is only scored."""
        wide = torch.promote_types(self._stored, torch.float32)
        initial = self._plan["tensors"]["weights"]
        flat = wire.joined(initial).to(self._device, non_blocking=True).to(wide)
        size, steps = shrinking.SIZES[self._plan["size"]], self._plan["steps"]
        eps = (size.width * size.batch * size.positions) ** -0.5
        optimizer = torch.optim.AdamW([flat], _RATE_BY_WIDTH / size.width, eps=eps, **_ADAM)
        self._load(flat)
        losses = []
        flat_gradient = torch.empty_like(flat)
        gradients = wire.parted(flat_gradient, initial)

        def backward(step: int, _part: int) -> None:
            routing = routing_at(step)
            loss, gradient = self._differentiate(step, routing)
            losses.append(loss.to(wide).reshape(()))
            if before_update:
                before_update(step, routing, wire.parted(gradient, initial))
            flat.grad = flat_gradient.copy_(gradient)
            for name, row in self._plan["tensors"]["frozen rows"].items():
                gradients[name][int(row)].zero_()

        loop.train(optimizer, range(steps), backward, after_step=lambda _: self._load(flat))
        scores = self.predict(routing_at(steps))
        figures = {"losses": torch.stack(losses), "log_probabilities": scores}
        return {"figures": wire.snapshots(figures), "weights": wire.parted(flat.cpu(), initial)}

    def predict(self, routing: Routing) -> torch.Tensor:
        """The log-probabilities on the last batch."""
        batch = self._batch(self._plan["steps"])
        del batch["labels"]
        self.model.eval()
        try:
            with torch.no_grad(), routing.watched(), self.context():
                logits: torch.Tensor = self.model(**batch).logits
        finally:
            self.model.train()
        return logits.flatten(0, -2).double().log_softmax(-1)

    def _batch(self, step: int) -> Tensors:
        batch = self._plan["tensors"][f"batch {step}"]
        return {name: self._placed(each) for name, each in batch.items()}

    def _placed(self, tensor: torch.Tensor) -> torch.Tensor:
        """A copy for the model, which is made without waiting for the device."""
        if tensor.is_floating_point():
            tensor = tensor.to(self._stored).to(self._dtype)
        elif self.keeps_integers_on_host:
            return OnHost.of(tensor.clone(), self._device)
        return tensor.to(self._device, non_blocking=True, copy=True)

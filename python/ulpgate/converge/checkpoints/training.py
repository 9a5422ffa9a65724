"""One model, trained in several ways that should come to the same. A run leaves a folder with

weights/               what is trained, in float32, as save_pretrained writes it
optimizer.safetensors  AdamW's moments, which unlike the weights show a gradient's scale
export/                the same weights in the dtype that was asked for
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import peft
import safetensors.torch
import torch
import torch.distributed as dist
from torch.distributed import FileStore  # type: ignore[attr-defined]
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.tensor import DTensor
from transformers.pytorch_utils import Conv1D

from ulpgate import wire
from ulpgate.api import Unsupported
from ulpgate.converge import loop
from ulpgate.converge.hf import configs, data, models, shrinking
from ulpgate.converge.hf.patches import Target
from ulpgate.converge.hf.watching import Watcher
from ulpgate.triton import preparing
from ulpgate.wire import Tensors

_STEPS, _BREAK, _ROWS, _RANKS = 4, 2, 4, 2
# With the usual eps of 1e-8, a gradient that is all rounding error moves its weight a whole step,
# and right runs would lie far apart.
_ADAMW: dict[str, Any] = {"lr": 1e-2, "eps": 1e-2, "foreach": False}
# The parts of a batch, in the order that their gradients are summed. Other runs have two.
_ORDERS = {"whole_batch": [0], "row_by_row": [3, 2, 1, 0]}
_CPU = torch.device("cpu")


class Patch(NamedTuple):
    target: Target
    watcher: Watcher


@dataclass
class Training:
    folder: Path
    model: str
    variant: str  # "full" or "lora"
    dtype: str
    seed: int
    size: str
    patch: Patch | None = None

    def make_base(self) -> None:
        size = shrinking.SIZES[self.size]._replace(batch=_ROWS)
        self._config = configs.shrunk(self.model, size)
        self._dtype = wire.DTYPES[self.dtype]
        models.check_small(self._config)
        model = models.build(self._config)
        model.load_state_dict(models.initial_weights(model, self.seed), strict=False)
        # Triton's interpreter is slow for each token.
        if not hasattr(self._config, "vision_config"):
            size = size._replace(positions=size.positions // 2)
        self._batches = data.batches(model, size, self.seed, _STEPS)
        for batch in self._batches:
            batch |= {key: t.to(self._dtype) for key, t in batch.items() if t.is_floating_point()}
            # So that the loss is the mean of its parts' means.
            batch["labels"][:, (batch["labels"] == data.IGNORED).any(0)] = data.IGNORED
        model.to(self._dtype).save_pretrained(self.folder / "base")

    def run(self, name: str, rank: int) -> dict[str, Any] | None:
        """One of those that ci/converge/checkpoints/training.c lists, in a process of its own."""
        if name == "calls":
            return self._count_calls()
        if name == "merged":
            self._merge()
        elif name == "two_ranks":
            self._train_rank(rank)
        else:
            self._train_alone(name)
        return None

    def _load(self, folder: Path, dtype: torch.dtype) -> Any:
        def make() -> Any:
            model_class = configs.model_class(self._config)
            return model_class.from_pretrained(folder, dtype=dtype, **models.PLAIN)

        # After a fork, torch makes its thread pool anew on first use. transformers' loading threads
        # would race to do that.
        torch.set_num_threads(1)
        torch.manual_seed(self.seed)
        if not self.patch:
            return make()
        return self.patch.target.build(self._config, dtype, _CPU, fused_loss=True, make=make)

    def _start(self, saved: Path | None = None) -> Any:
        """With float32 weights, from the base or from a run's folder."""
        full = self.variant == "full"
        model = self._load(
            saved / "weights" if saved and full else self.folder / "base", torch.float32
        )
        if saved and not full:
            model = peft.PeftModel.from_pretrained(model, saved / "weights", is_trainable=True)
        elif not full:
            model = peft.get_peft_model(model, _lora_config(model))
        return model.train()

    def _step(
        self, forward: Callable[[dict[str, Any]], Any], step: int, part: int, parts: int
    ) -> Any:
        torch.manual_seed(step * _ROWS + part)  # as a resumed run has it, should a patch draw any
        batch = {name: rows.chunk(parts)[part] for name, rows in self._batches[step].items()}
        loss = forward({**batch, "use_cache": False}).loss
        preparing.decline_if_faulty(self._dtype)
        return loss

    def _count_calls(self) -> dict[str, Any]:
        if not self.patch:
            return {}
        model, watcher = self._load(self.folder / "base", self._dtype).train(), self.patch.watcher
        watcher.attach(model)
        try:
            with watcher.watching():
                loss = self._step(lambda batch: model(**batch), 0, 0, _ROWS)
            loss.backward()
        except Unsupported as error:
            if any(self.dtype not in each.dtypes for each in self.patch.target.declarations):
                raise
            return {"status": "skipped", "message": f"a call declined: {error}", "unchecked": True}
        passes, counts = ("forward", "backward"), watcher.counts
        return {"kernels": {name: {p: counts[name, p] for p in passes} for name, _ in counts}}

    def _train_alone(self, name: str) -> None:
        order = _ORDERS.get(name, [0, 1])
        saved = self.folder / "midway" if name.startswith("resumed") else None
        model = self._start(saved)
        optimizer = _optimizer(model)
        if saved:
            for key, value in safetensors.torch.load_file(saved / "optimizer.safetensors").items():
                parameter, _, moment = key.rpartition(".")
                optimizer.state[model.get_parameter(parameter)][moment] = value

        def forward(batch: dict[str, Any]) -> Any:
            narrow = {key: each.to(self._dtype) for key, each in model.named_parameters()}
            return torch.func.functional_call(model, narrow, (), batch)

        def backward(step: int, part: int) -> None:
            self._step(forward, step, part, len(order)).backward()

        def save_midway(step: int) -> None:
            if step + 1 == _BREAK and name == "unbroken":
                _save(self.folder / "midway", model, _moments(model, optimizer))

        loop.train(optimizer, range(_BREAK if saved else 0, _STEPS), backward, order, save_midway)
        _save(self.folder / name, model, _moments(model, optimizer))
        if name == "unbroken":
            self._export(name, model)

    def _train_rank(self, rank: int) -> None:
        model = self._start()
        gathered = copy.deepcopy(model)
        store = FileStore(str(self.folder / ".rendezvous"), _RANKS)
        dist.init_process_group("gloo", store=store, rank=rank, world_size=_RANKS)
        mesh = init_device_mesh("cpu", (_RANKS,))
        # Inputs are left as they are, as in the runs that have one process.
        policy = MixedPrecisionPolicy(self._dtype, torch.float32, cast_forward_inputs=False)
        layers = [m for m in model.modules() if type(m).__name__ in (model._no_split_modules or ())]
        for module in [*reversed(layers), model]:
            fully_shard(module, mesh=mesh, mp_policy=policy)
        optimizer = _optimizer(model)

        def backward(step: int, part: int) -> None:
            self._step(lambda batch: model(**batch), step, part, _RANKS).backward()

        loop.train(optimizer, range(_STEPS), backward, [rank])
        moments = _moments(model, optimizer)
        state = {key: _whole(each) for key, each in model.state_dict().items()}
        dist.barrier()
        dist.destroy_process_group()
        if rank == 0:
            gathered.load_state_dict(state)
            _save(self.folder / "two_ranks", gathered, moments)
            self._export("two_ranks", gathered)

    def _export(self, name: str, model: Any) -> None:
        size = sum(each.numel() for each in model.parameters()) * self._dtype.itemsize
        model.to(self._dtype).save_pretrained(
            self.folder / name / "export", max_shard_size=size // 2
        )

    def _merge(self) -> None:
        base = self._load(self.folder / "base", self._dtype)
        model = peft.PeftModel.from_pretrained(base, self.folder / "unbroken" / "export")
        model.merge_and_unload().save_pretrained(self.folder / "merged")


def _lora_config(model: Any) -> Any:
    """On every linear layer but the output, whose weight may be the embedding's."""
    output = model.get_output_embeddings()
    linear = [
        name
        for name, module in model.named_modules()
        if type(module) in (torch.nn.Linear, Conv1D) and module is not output
    ]
    conv = isinstance(model.get_submodule(linear[0]), Conv1D)
    return peft.LoraConfig(r=4, lora_alpha=6, target_modules=linear, fan_in_fan_out=conv)


def _optimizer(model: Any) -> torch.optim.Optimizer:
    return torch.optim.AdamW([each for each in model.parameters() if each.requires_grad], **_ADAMW)


def _whole(tensor: torch.Tensor) -> torch.Tensor:
    return (tensor.full_tensor() if isinstance(tensor, DTensor) else tensor).detach()


def _moments(model: Any, optimizer: torch.optim.Optimizer) -> Tensors:
    return {
        f"{name}.{moment}": _whole(value).contiguous()
        for name, parameter in model.named_parameters()
        for moment, value in optimizer.state.get(parameter, {}).items()
    }


def _save(folder: Path, model: Any, moments: Tensors) -> None:
    model.save_pretrained(folder / "weights")
    safetensors.torch.save_file(moments, folder / "optimizer.safetensors")

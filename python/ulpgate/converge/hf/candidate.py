"""A process that loads the target: to describe it, to train under its patch, or for one step."""

import contextlib
import ctypes
from collections.abc import Iterator

import torch

from ulpgate import api, errors, wire
from ulpgate.api import Unsupported
from ulpgate.converge.hf import configs, shrinking
from ulpgate.converge.hf.patches import Target
from ulpgate.converge.hf.routing import Routing
from ulpgate.converge.hf.training import Trainer
from ulpgate.converge.hf.watching import Watcher
from ulpgate.target import abi, devices, poison, table
from ulpgate.target.opening import SignatureOf
from ulpgate.triton import preparing
from ulpgate.wire import Message, Tensors


def serve(line: wire.Line, job: Message, device_name: str, signature_of: SignatureOf) -> None:
    if "model" in job:  # at once, or a target that hangs would leave C waiting to send them
        plan = line.receive()
        job |= {"tensors": plan["tensors"], "classes": plan["classes"]}
        job["probe"] = line.receive() if job["repeats"] else None
    watcher = Watcher(line.send)
    api.on_compiling(lambda active: line.send("compiling", active=bool(active)))
    try:
        device = devices.choose(device_name)
        poison.install()
        # Before the target is loaded, since merely importing it may patch.
        config = job.get("model") and configs.shrunk(job["model"], shrinking.SIZES[job["size"]])
        target = Target(job["target"], watcher, signature_of, device)
    except errors.LoadError as error:
        line.send("refusal", status="error", reason=str(error))
        return
    if not config:
        _describe(line, target, device)
        return
    try:
        _Candidate(line, job, watcher, target, config, device.torch).run()
    except BaseException as error:
        message = ctypes.create_string_buffer(abi.MESSAGE_SIZE)
        status = device.report(error, ctypes.addressof(message))
        if status == abi.DECLINED:
            reason, by_target = message.value.decode(), isinstance(error, Unsupported)
            line.send("refusal", status="skipped", reason=reason, by_target=by_target)
        else:
            lost = status == abi.DEVICE_LOST
            call = {} if lost else watcher.unfinished()
            line.send("fault", device_lost=lost, message=message.value.decode(), **call)


def _describe(line: wire.Line, target: Target, device: devices.Cpu) -> None:
    version = getattr(target.module, "__version__", None)
    is_cuda = device.torch.type == "cuda"
    line.send(
        "target",
        environment=table.environment(target.module, device),
        version=None if version is None else str(version),
        device=(device.table.name or b"").decode(),
        gpu=device.torch.index if is_cuda and not torch.version.hip else -1,
        free_memory=torch.cuda.mem_get_info()[0] if is_cuda else 0,
        fused_loss=any("fused_loss" in patch.takes for patch in target.patches),
        ops=list(dict.fromkeys(op for patch in target.patches for op in patch.ops)),
        definitions=[op.own.definition for op in target.ops.values() if op.own],
    )


class _Candidate:
    def __init__(
        self,
        line: wire.Line,
        job: Message,
        watcher: Watcher,
        target: Target,
        config: object,
        device: torch.device,
    ) -> None:
        self._line, self._job, self._watcher = line, job, watcher
        self._dtype = dtype = wire.DTYPES[job["dtype"]]
        asks_bf16 = device.type == "cuda" and dtype == torch.bfloat16
        if asks_bf16 and not torch.cuda.is_bf16_supported(including_emulation=False):
            raise Unsupported(f"{torch.cuda.get_device_name(device)} has no bf16")
        how = {"fused_loss": job["variant"] == "fused_loss", "only": job.get("only")}
        how["model_type"] = configs.patched_type(job["model"], config)
        model = target.build(config, dtype, device, seed=job["seed"], **how)
        preparing.decline_if_faulty(dtype)
        watcher.attach(model, job["classes"])
        watcher.stop_at = job["stop_at"]
        self._trainer = Trainer(model, job, dtype, self._watching)
        self._routings: list[Routing] = []

    def run(self) -> None:
        if self._job["probe"]:
            self._repeat(self._job["probe"])
            return
        tensors = self._trainer.train(self._begin, self._end)
        for step, routing in enumerate(self._routings):
            tensors[f"choices {step}"] = wire.snapshots(routing.choices)
        self._line.send("run", tensors, dtype=self._job["dtype"], idle=self._watcher.idle())

    def _repeat(self, probe: Message) -> None:
        self._trainer.load(probe["tensors"]["weights"])
        routing = self._begin(probe["step"])
        self._watcher.probing, self._shows_modules = False, self._job["every_module"]
        self._end(probe["step"], routing, self._trainer.gradients(probe["step"], routing)[1])

    @contextlib.contextmanager
    def _watching(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if torch.is_grad_enabled() and self._shows_modules:
                stack.enter_context(self._watcher.swaps.watching(self._job["every_module"]))
            if torch.is_grad_enabled():
                stack.enter_context(self._watcher.watching())
            yield

    def _begin(self, step: int) -> Routing:
        self._line.send("at", step=step)
        self._watcher.probing = (step in self._job["probed"]) != self._job["between"]
        self._shows_modules = self._watcher.probing and not self._job["between"]
        self._routings.append(Routing(self._trainer.layers))
        return self._routings[-1]

    def _end(self, step: int, routing: Routing, gradients: Tensors) -> None:
        preparing.decline_if_faulty(self._dtype)  # a patch may import Triton only when called
        counts = self._watcher.counts
        totals = {name: [counts[name, "forward"], counts[name, "backward"]] for name, _ in counts}
        self._line.send("counts", counts=totals)
        if step in self._job["probed"]:
            modules, packed = self._watcher.swaps.take()
            tensors = {
                "modules": packed,
                "weights": self._trainer.weights(),
                "gradients": wire.snapshots(gradients),
                "choices": wire.snapshots(routing.choices),
            }
            about = {key: self._job[key] for key in ("dtype", "every_module")}
            self._line.send("probe", tensors, step=step, modules=modules, **about)

"""The process that never sees the patch. It plans the run, and makes the exact and right runs."""

import contextlib
import hashlib
from collections.abc import Iterator

import torch

from ulpgate import errors, wire
from ulpgate.api import Unsupported
from ulpgate.converge.hf import arithmetic, configs, data, models, originals, provenance, shrinking
from ulpgate.converge.hf.routing import Routing
from ulpgate.converge.hf.training import Trainer
from ulpgate.target import devices
from ulpgate.wire import Message, Tensors

_WAYS = ("exact", "eager", "fused", "reordered")  # the order of ug_comparison


class Leak(Exception):
    """The baseline is not transformers' own model."""

    def __init__(self, how: str) -> None:
        super().__init__(
            f"a patch has leaked into the baseline, which would compare it with itself: {how}. "
            "Apply it only in the target, not in sitecustomize, a .pth file or transformers' files"
        )


class Baseline:
    def __init__(self, job: Message, device: torch.device) -> None:
        self._device = device
        config = configs.shrunk(job["model"], shrinking.SIZES[job["size"]])
        models.check_small(config)
        self.model = models.build(config, job["seed"])
        for name, now in provenance.replaced(self.model).items():
            raise Leak(f"{name} is {now.__module__}.{now.__name__}")
        self.note, self.classes = "", provenance.classes(self.model)
        with_images = data.sees(self.model) and not configs.is_text_part(job["model"])
        try:
            self._make_plan(job, with_images)
        except Exception as error:
            if isinstance(error, Leak) or not with_images:
                raise
            self._make_plan(job, with_images=False)
            cause = errors.describe(error).partition("\n")[0]
            self.note = f"trained on text alone, since ulpgate cannot give it images ({cause})"

    def _make_plan(self, job: Message, with_images: bool) -> None:
        size, seed = shrinking.SIZES[job["size"]], job["seed"]
        batches = data.batches(self.model, size, seed, job["steps"] + 1, with_images)
        tensors = {f"batch {step}": batch for step, batch in enumerate(batches)}
        tensors["weights"] = models.initial_weights(self.model, seed)
        first_token = int(batches[0]["input_ids"][0, 0])
        tensors["frozen rows"] = models.make_faint(self.model, tensors["weights"], first_token)
        self.plan: Message = job | {"tensors": tensors}
        self._trainers: dict[tuple[str, torch.dtype], Trainer] = {}
        self._runs: dict[tuple[str, torch.dtype], tuple[bytes, dict[str, Tensors]]] = {}
        self._keeps_integers_on_host = False
        exact = self.trainer("exact", torch.float64)  # so that a model which cannot run says so now
        if self._device != torch.device("cpu"):
            self._keeps_integers_on_host = _try_integers_on_host(exact)

    def gradients(self, way: str, dtype: torch.dtype, probe: Message) -> dict[str, Tensors]:
        """At the candidate's weights, batch and routing."""
        trainer = self.trainer(way, dtype)
        trainer.load(probe["tensors"]["weights"])
        routing = trainer.routing(probe["tensors"]["choices"])
        _, gradients = trainer.gradients(probe["step"], routing)
        return {"gradients": wire.snapshots(gradients), "scores": wire.snapshots(routing.scores)}

    def run(self, way: str, dtype: torch.dtype, candidate: Message) -> dict[str, Tensors]:
        """On its own, but for routing: one tie that fell otherwise would outweigh all rounding."""
        choices = [candidate["tensors"][f"choices {i}"] for i in range(self.plan["steps"] + 1)]
        digest = hashlib.blake2b()
        for step in choices:
            for each in step.values():
                digest.update(each.numpy())
        if (way, dtype) not in self._runs or self._runs[way, dtype][0] != digest.digest():
            trainer = self.trainer(way, dtype)
            run = trainer.train(lambda step: trainer.routing(choices[step]))
            if way == "exact":
                trainer.load(self.plan["tensors"]["weights"])
                run["figures"]["untrained"] = trainer.predict(Routing(trainer.layers)).cpu()
            self._runs[way, dtype] = digest.digest(), run
        return self._runs[way, dtype][1]

    def trainer(self, way: str, dtype: torch.dtype) -> Trainer:
        if (way, dtype) not in self._trainers:
            model, context = arithmetic.arrange(self.model, way, dtype, self._device)
            trainer = Trainer(model, self.plan, dtype, context)
            trainer.keeps_integers_on_host = self._keeps_integers_on_host
            with _proving_clean(model):
                trainer.gradients(0, Routing(trainer.layers))
            self._trainers[way, dtype] = trainer
        return self._trainers[way, dtype]


def _try_integers_on_host(exact: Trainer) -> bool:
    """Leaves them there only if the model's loss stays the same: it may use them in any way."""
    loss, _ = exact.gradients(0, routing := Routing(exact.layers))
    choices, is_same = wire.snapshots(routing.choices), False
    exact.keeps_integers_on_host = True
    with contextlib.suppress(Exception):
        exact.predict(exact.routing(choices))
        is_same = torch.allclose(exact.gradients(0, exact.routing(choices))[0], loss, 1e-12, 0)
    exact.keeps_integers_on_host = is_same
    return is_same


@contextlib.contextmanager
def _proving_clean(model: torch.nn.Module) -> Iterator[None]:
    found: list[provenance.Foreign] = []
    tracer = provenance.Tracer(model, found.append)
    try:
        with tracer.tracing():
            yield
    finally:  # a leaked kernel may well fail on float64, and the leak is the cause to name
        for call in found + tracer.failed:
            raise Leak(f"the unpatched model calls {call.name} ({call.file})")


def serve(line: wire.Line, job: Message, device: str) -> None:
    """Answers a probe or a finished run with a message for each way; or else with a refusal."""
    baseline = None
    with _refusing(line, "transformers cannot run it once it is shrunk"):
        baseline = Baseline(job, devices.choose(device).torch)
        line.send("plan", baseline.plan["tensors"], note=baseline.note, classes=baseline.classes)
    while baseline:
        request = line.receive()
        answer = baseline.gradients if request["kind"] == "probe" else baseline.run
        with _refusing(line, f"transformers cannot run it in {request['dtype']} on {device}"):
            for way in _WAYS:
                dtype = wire.DTYPES["fp64" if way == "exact" else request["dtype"]]
                tensors, modules = answer(way, dtype, request), []
                if way == "eager":
                    modules = originals.judge(baseline.trainer(way, dtype).model, request)
                line.send(way, tensors, modules=modules)


@contextlib.contextmanager
def _refusing(line: wire.Line, failure: str) -> Iterator[None]:
    try:
        yield
    except (Leak, errors.LoadError) as error:
        line.send("refusal", status="error", reason=str(error))
    except Unsupported as error:
        line.send("refusal", status="skipped", reason=str(error))
    except Exception as error:
        status = "error" if errors.is_out_of_memory(error) else "skipped"
        line.send("refusal", status=status, reason=f"{failure}: {errors.describe(error)}")

"""The fork server's part in checkpoints: it makes the bases, loads the target and serves runs."""

import importlib
import importlib.metadata
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ulpgate import errors, wire
from ulpgate.api import Unsupported
from ulpgate.converge.hf.patches import NoPatch, Target
from ulpgate.converge.hf.watching import Watcher
from ulpgate.target import devices, table


def prepare(job: wire.Message, supervisor: wire.Line) -> Callable[[wire.Line, wire.Message], None]:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    os.environ["HF_DEACTIVATE_ASYNC_LOAD"] = "1"  # --jobs is the parallelism
    try:
        importlib.import_module("peft")
    except ImportError as error:
        raise errors.LoadError(
            f"checkpoint checks need peft, which {sys.executable} cannot import ({error}). "
            "Install it there, or set ULPGATE_PYTHON to a Python that has it"
        ) from error
    importlib.import_module("transformers").logging.disable_progress_bar()
    from ulpgate.converge.checkpoints.training import Patch, Training

    trainings = [
        Training(Path(job["folder"], str(index)), seed=job["seed"], size=job["size"], **each)
        for index, each in enumerate(job["trainings"])
    ]
    # Before the target is loaded, since merely importing it may patch.
    bases = [_attempt(training.make_base) for training in trainings]
    watcher = Watcher()
    target = _load(job["target"], watcher, supervisor)

    def serve(line: wire.Line, task: wire.Message) -> None:
        training, outcome = trainings[task["training"]], bases[task["training"]]
        training.patch = Patch(target, watcher) if target else None
        if task["run"] != "base":
            outcome = _attempt(lambda: training.run(task["run"], task["rank"]))
        line.send("outcome", **outcome)

    return serve


def _attempt(work: Callable[[], dict[str, Any] | None]) -> dict[str, Any]:
    """What is skipped though the target offers it is "unchecked"."""
    try:
        return {"status": "done", **(work() or {})}
    except Unsupported as error:
        return {"status": "skipped", "message": str(error) or "the patch declined"}
    except BaseException as error:
        if errors.wants_gpu(error):
            reason = f"checkpoints are trained on the CPU, and this needs a GPU: {error}"
            return {"status": "skipped", "message": reason, "unchecked": True}
        return {"status": "exception", "message": errors.describe(error)}


def _load(path: str | None, watcher: Watcher, supervisor: wire.Line) -> Target | None:
    """Gives a target that has a patch, and describes any."""
    versions = {
        name: importlib.metadata.version(name) for name in ("torch", "transformers", "peft")
    }
    try:
        target = Target(path, watcher, None) if path else None
    except NoPatch:
        target = None
    if not target:
        supervisor.send("target", environment=versions)
        return None
    if version := getattr(target.module, "__version__", None):
        versions["target_version"] = str(version)
    environment = table.environment(target.module, devices.Cpu()) | versions
    ops = [declared.op for declared in target.declarations]
    supervisor.send("target", environment=environment, patched=True, ops=ops)
    return target

"""One step of each model type under Liger's own patch, on the CPU. Prints a line of JSON for each.

    python liger_step.py DTYPE VARIANT MODEL_TYPE...

A whole run takes minutes under Triton's interpreter. Each patch is applied in a fork.
"""

import concurrent.futures
import json
import multiprocessing
import pickle
import sys
import traceback

from ulpgate.converge import server

server.prepare("cpu")

import liger_kernel.transformers.monkey_patch  # noqa: E402, F401
import torch  # noqa: E402

from ulpgate import (  # noqa: E402
    Unsupported,
    errors,
    wire,
)
from ulpgate.converge.hf import configs, originals, shrinking  # noqa: E402
from ulpgate.converge.hf.baseline import Baseline  # noqa: E402
from ulpgate.converge.hf.patches import Target  # noqa: E402
from ulpgate.converge.hf.routing import Routing  # noqa: E402
from ulpgate.converge.hf.training import Trainer  # noqa: E402
from ulpgate.converge.hf.watching import Watcher  # noqa: E402

CPU = torch.device("cpu")
SIZE = shrinking.SIZES["small"] = shrinking.SIZES["small"]._replace(batch=1, positions=8)
dtype_name, variant, *model_types = sys.argv[1:]
dtype = wire.DTYPES[dtype_name]


def patched_step():
    config, watcher = configs.shrunk(model_type, SIZE), Watcher()
    how = {"fused_loss": variant == "fused_loss"}
    how["model_type"] = configs.patched_type(model_type, config)
    model = Target("liger", watcher, None).build(config, dtype, CPU, **how)
    watcher.attach(model, baseline.classes)
    trainer = Trainer(model, baseline.plan, dtype, watcher.watching)
    with watcher.swaps.watching(every_module=False):
        _, gradients = trainer.gradients(0, routing := Routing(trainer.layers))
    modules, packed = watcher.swaps.take()
    tensors = {"weights": trainer.weights(), "gradients": gradients, "choices": routing.choices}
    kernels = sorted({name for name, _ in watcher.counts})
    probe = {"step": 0, "modules": modules, "every_module": False, "kernels": kernels}
    return pickle.dumps(probe | {"tensors": tensors | {"modules": packed}})


def compare(probe):
    exact = baseline.gradients("exact", torch.float64, probe)["gradients"]
    eager = baseline.gradients("eager", dtype, probe)["gradients"]

    def distance(gradients):
        return float(sum((gradients[n] - each).square().sum() for n, each in exact.items()).sqrt())

    calls = originals.judge(baseline.trainer("eager", dtype).model, probe)
    return {
        "kernels": probe["kernels"],
        "over_eager": round(distance(probe["tensors"]["gradients"]) / distance(eager), 2),
        "modules": len(calls),
        "faults": [call for call in calls if "tiers" not in call or "failure" in call],
    }


torch.set_num_threads(1)
for model_type in model_types:
    baseline = Baseline({"model": model_type, "size": "small", "seed": 0, "steps": 1}, CPU)
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as fork:
        try:
            outcome = compare(pickle.loads(fork.submit(patched_step).result()))
        except Unsupported as error:
            outcome = {"skipped": str(error)}
        except Exception as error:
            traceback.print_exc()
            outcome = {"raises": errors.describe(error).partition("\n")[0]}
    print(json.dumps({"model_type": model_type} | outcome), flush=True)

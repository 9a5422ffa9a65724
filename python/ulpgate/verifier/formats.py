"""Opens a problem in whichever format it has."""

from pathlib import Path

import torch

from ulpgate.verifier.definitions import Definition
from ulpgate.verifier.kernelbench import KernelBench


def read_problem(name: str, device: torch.device) -> KernelBench | Definition:
    """None of its code runs yet."""
    path = Path(name, "definition.json") if Path(name).is_dir() else Path(name)
    return Definition(path, device) if path.suffix == ".json" else KernelBench(path, device)

"""Dot products that were captured from tensor cores must be `fused` or `eager`.

The folder has GPU/DTYPE/{a,b,c,d}_*.txt, with a line for each d = a . b + c: the factors as float32
in hexadecimal, and c and d as float32 in binary. Exits with 1 if one is blamed.
"""

import argparse
import sys
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))

import torch
from support.tensor_cores import add_group

import ulpgate

DTYPES = {
    "E4M3": torch.float8_e4m3fn,
    "E5M2": torch.float8_e5m2,
    "bf16": torch.bfloat16,
    "fp16": torch.float16,
}


def read(folder, pattern, base):
    lines = next(folder.glob(pattern)).read_text().splitlines()
    words = [[int(word, base) for word in line.split()] for line in lines if line.strip()]
    return torch.tensor(words).int().view(torch.float32)


def reference(a, b, c):
    return torch.baddbmm(c[:, None], a.float()[:, None], b.float()[..., None])[:, 0]


def judge(folder):
    a, b = (read(folder, f"{name}_*", 16).to(DTYPES[folder.name]) for name in "ab")
    c, d = (read(folder, f"{name}_*fp32*", 2) for name in "cd")
    errors = [(d - reference(a, b, each)).abs().mean() for each in (c, 0 * c)]
    c *= errors[0] < errors[1]  # some were captured with none
    try:
        report = ulpgate.assert_matches(lambda *_: d, reference, (a, b, c))
    except ulpgate.Finding as finding:
        report = finding.report
    line = f"{folder.parent.name:5} {folder.name}  {len(d)} of {a.shape[1]:2} terms"
    tier = report["results"][0]["tier"]
    if a.element_size() == 1:
        tier += f"; {(add_group(a, b, c[:, 0].double()) == d[:, 0]).sum()} have Hopper's bits"
    print(f"{line}: {tier}")
    return report["results"][0]["tier"] in ("fused", "eager")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folders = [f for f in sorted(parser.parse_args().folder.glob("*/*")) if f.name in DTYPES]
    if not folders:
        sys.exit("that folder has no captures, such as H100/E4M3/")
    warnings.simplefilter("ignore")
    passed = [judge(folder) for folder in folders]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())

"""Tensors that really are past 2^31 elements: 9 GiB."""

import os
import subprocess

from support.command import ROOT, Ulpgate


def hunt(ulpgate, offset, status):
    source, library = ROOT / "tests/soak/offset_kernel.c", ulpgate.folder / "offset.so"
    flags = ["-O2", "-shared", "-fPIC", f"-DOFFSET={offset}", f"-I{ROOT}/kernels/include"]
    subprocess.run([os.environ.get("CC", "cc"), *flags, source, "-o", library], check=True)
    assert ulpgate("fuzz", "--target", library, "--runs", 2000).status == 0
    run = ulpgate(
        "fuzz", "--target", library, "--huge", "--runs", 2, "--seed", 1, "--memory", 10_000
    )
    assert run.status == status, run
    assert all("more than 2^31 elements" in finding["fails_when"] for finding in run.findings)


def test_huge_finds_an_offset_of_32_bits(tmp_path):
    """One after the other, for the memory's sake."""
    for offset, status in [("int64_t", 0), ("int32_t", 1)]:
        (tmp_path / offset).mkdir()
        hunt(Ulpgate(tmp_path / offset), offset, status)

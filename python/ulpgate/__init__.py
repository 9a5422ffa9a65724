"""Declare kernels to fuzz, check one call, or verify a solution: see docs/guide/."""

from ulpgate.api import Unsupported, compiling, kernel, patch
from ulpgate.checking import CannotRun, Finding, check
from ulpgate.reference.matching import assert_matches
from ulpgate.verifier.client import verify

__all__ = [
    "CannotRun",
    "Finding",
    "Unsupported",
    "assert_matches",
    "check",
    "compiling",
    "kernel",
    "patch",
    "verify",
]

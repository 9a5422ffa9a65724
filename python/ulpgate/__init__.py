"""Declare PyTorch and Triton kernels for `ulpgate fuzz --target FILE.py`; see docs/python.md."""

from ulpgate.api import Unsupported, compiling, kernel

__all__ = ["Unsupported", "compiling", "kernel"]

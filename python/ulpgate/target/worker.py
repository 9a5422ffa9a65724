"""`python -m ulpgate.target.worker LIBRARY`: the process in which ulpgate fuzzes a Python target.

It imports PyTorch and hands control to the C library, which calls back to fork it, to open the
target and to run each case.
"""

import sys

from ulpgate.target.library import load


def _import_ahead() -> None:
    """What every fork would import. None of it opens a GPU, which no fork could then use."""
    import contextlib
    import gc
    import importlib

    from ulpgate.target import opening

    with contextlib.suppress(Exception):  # opening the target meets it again, and says so
        opening.import_torch()
        importlib.import_module("ulpgate.target.table")
        importlib.import_module("torch.fx.experimental.symbolic_shapes")  # for a backward pass
    gc.freeze()  # a collection would touch, and so copy, every page that the forks share


def _fork() -> int:
    import os

    try:
        return os.fork()
    except OSError:
        return -1


def main() -> int:
    library = load("fuzz --target FILE.py")
    import ctypes
    import io
    import signal

    from ulpgate.target import abi, opening

    # Ctrl-C is the library's to handle. As a KeyboardInterrupt it would read as a kernel's fault.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # the library exits without Python's flush

    _import_ahead()
    fork = ctypes.CFUNCTYPE(ctypes.c_int)(_fork)
    library.ug_worker_forks_with(fork)
    run, signature_of = library.ug_worker_main, library.ug_op_signature
    run.argtypes = [abi.Open]
    return int(run(abi.Open(lambda host: opening.open_target(host.contents, signature_of))))


if __name__ == "__main__":
    sys.exit(main())

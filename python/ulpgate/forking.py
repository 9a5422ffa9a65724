"""Python's side of a fork server: it prepares once, and then C has it fork for each task."""

import ctypes
import gc
import json
import os
import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ulpgate.errors import LoadError, describe
from ulpgate.target import abi

if TYPE_CHECKING:
    from ulpgate.wire import Line

Job = dict[str, Any]
Serve = Callable[["Line", bytes], None]  # is called in a fork, with its line to C and its task

_Prepare = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_char_p, ctypes.c_void_p)
_Fork = ctypes.CFUNCTYPE(ctypes.c_int)
_Serve = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_char_p)


class _Callbacks:
    """No exception may leave these methods: ctypes would print it and go on."""

    def __init__(self, prepare: Callable[[Job], Serve]) -> None:
        self._prepare = prepare

    def prepare(self, text: bytes, message: int) -> bool:
        try:
            self._serve = self._prepare(json.loads(text))
        except BaseException as error:
            abi.say(message, str(error) if isinstance(error, LoadError) else describe(error))
            return False
        gc.freeze()  # a collection would touch, and so copy, every page that the forks share
        return True

    def fork(self) -> int:
        try:
            return os.fork()
        except OSError:
            return -1

    def serve(self, descriptor: int, task: bytes) -> None:
        try:
            from ulpgate.wire import Line  # with torch, which must wait for prepare()

            self._serve(Line(descriptor), task)
        except BaseException:
            traceback.print_exc()
            os._exit(1)


def run(server: Callable[..., int], prepare: Callable[[Job], Serve]) -> int:
    """`server` is the C function that takes the three callbacks. Gives its exit status."""
    own = _Callbacks(prepare)
    return server(_Prepare(own.prepare), _Fork(own.fork), _Serve(own.serve))

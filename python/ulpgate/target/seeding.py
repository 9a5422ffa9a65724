"""The global random generators of a worker.

While it loads a target, every process must draw the same examples, and the same first values for
modules. Afterwards each must draw other numbers. Otherwise a kernel that draws would fail at the
same call in every new process, and chance would pass for state that is kept between calls.
"""

import contextlib
import os
import random
import secrets
from collections.abc import Iterator
from typing import Any

from ulpgate.target import arguments

_is_loading = False
_state: Any = None  # of `random`, which a fork would seed anew


@contextlib.contextmanager
def alike_in_every_process() -> Iterator[None]:
    global _is_loading
    arguments.seed(0)
    _is_loading = True
    try:
        yield
    finally:
        _is_loading = False
        arguments.seed(secrets.randbits(32))


def _before_a_fork() -> None:
    global _state
    _state = random.getstate()


def _in_a_fork() -> None:
    if _is_loading:
        random.setstate(_state)
    else:
        arguments.seed(secrets.randbits(32))


os.register_at_fork(before=_before_a_fork, after_in_child=_in_a_fork)

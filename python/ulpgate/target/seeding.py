"""The global random generators of a worker.

While it loads a target, every process must draw the same examples, and the same first values for
modules. Afterwards each must draw other numbers. Otherwise a kernel that draws would fail at the
same call in every new process, and chance would pass for state that is kept between calls. Its
numbers come from the order of the forks, so that a counted run still repeats.
"""

import contextlib
import os
import random
from collections.abc import Iterator
from typing import Any

from ulpgate.target import arguments

_is_loading = False
_lineage = _events = 0  # where this process was forked; and its own forks and loads since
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
        arguments.seed(_next_number())


def _next_number() -> int:
    global _events
    _events += 1
    return hash((_lineage, _events)) % 2**32


def _before_a_fork() -> None:
    global _state, _events
    _state = random.getstate()
    _events += 1


def _in_a_fork() -> None:
    global _lineage
    _lineage = _next_number()
    if _is_loading:
        random.setstate(_state)
    else:
        arguments.seed(_lineage)


os.register_at_fork(before=_before_a_fork, after_in_child=_in_a_fork)

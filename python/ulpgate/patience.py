"""Stops a user's function that does not end, such as a loop that waits to converge."""

import contextlib
import signal
import threading
from collections.abc import Iterator


class TooLong(BaseException):
    """No `except Exception` in the user's code can swallow it."""


@contextlib.contextmanager
def limit(seconds: float) -> Iterator[None]:
    """Of the processor's time, so that a busy machine changes nothing. Signals reach only the main
    thread, so others have no limit."""

    def stop(*_: object) -> None:
        raise TooLong(f"the reference did not end within {seconds:.3g} s")

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGPROF, stop)
    timer = signal.setitimer(signal.ITIMER_PROF, seconds, 0.5)  # again, if a __del__ drops it
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, *timer)
        signal.signal(signal.SIGPROF, handler or signal.SIG_DFL)

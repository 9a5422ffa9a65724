"""Watching processes, and waiting for what they do."""

import contextlib
import os
import signal
import time
from pathlib import Path


def wait_until(condition, what="it", seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.05)
    return value


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] != "Z"
    except OSError:
        return False


def children_of(pid):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_text().rsplit(") ", 1)[1].split()[1]) == pid:
                found.append(int(stat.parent.name))
    return found


def terminate_from_below(pid, descendants):
    """As a scheduler may: `pid` gets its signal only once it could have seen the others die."""
    for each in descendants:
        with contextlib.suppress(ProcessLookupError):
            os.kill(each, signal.SIGTERM)
    time.sleep(0.2)
    os.kill(pid, signal.SIGTERM)


def processes_in(folder):
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with contextlib.suppress(OSError):  # it has ended
            found += [int(link.parent.name)] if link.readlink() == folder else []
    return found

"""ulpgate.verify: one verdict, from a worker that stays warm for the next."""

import atexit
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ulpgate.checking import CannotRun, find_command

Source = str | os.PathLike[str] | Mapping[str, Any]


class _Worker:
    """An `ulpgate verify --serve`, which ends when its input does."""

    def __init__(self, flags: tuple[str, ...]) -> None:
        self.flags, self.problem = flags, ""
        command = [find_command(), "verify", "--serve", *flags]
        try:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"ULPGATE_PYTHON": sys.executable},
                start_new_session=True,  # Ctrl-C is for the caller
            )
        except OSError as error:
            raise CannotRun(f"{command[0]} does not start: {error}") from error

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        assert self._process.stdin and self._process.stdout
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()
        if not (line := self._process.stdout.readline()):
            raise CannotRun(f"ulpgate verify ended with status {self._process.wait()}")
        return dict(json.loads(line))

    def end(self) -> None:
        self._process.kill()
        with contextlib.suppress(BrokenPipeError, ValueError):
            self._process.communicate()


class _Pool:
    """Has as many workers as there have been calls at once."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[_Worker] = []

    def ask(self, flags: tuple[str, ...], problem: str, request: dict[str, Any]) -> dict[str, Any]:
        with self._lock:
            self._idle = [worker for worker in self._idle if worker.is_alive()]
            fitting = [worker for worker in self._idle if worker.flags == flags]
            # One that had this problem last still has its samples.
            worker = max(fitting, key=lambda each: each.problem == problem, default=None)
            if worker:
                self._idle.remove(worker)
        worker = worker or _Worker(flags)
        try:
            worker.problem, report = problem, worker.ask(request)
        except BaseException:
            worker.end()
            raise
        with self._lock:
            self._idle.append(worker)
        return report

    def end(self) -> None:
        while self._idle:
            self._idle.pop().end()


_pool = _Pool()
atexit.register(_pool.end)
os.register_at_fork(after_in_child=_pool.forget)


def _as_file(source: Source, name: str, folder: str) -> str:
    """What a model wrote may be any text, so a string is a path only if it looks like one. For a
    solution it must be one too, or "see kernel.py" would raise."""
    if isinstance(source, os.PathLike):
        return os.path.abspath(source)
    text = source if isinstance(source, str) else json.dumps(dict(source))
    names_file = "\n" not in text and text.endswith((".py", ".json"))
    if (
        (names_file or os.path.isdir(text))
        if name == "problem"
        else (names_file and os.path.isfile(text))
    ):
        return os.path.abspath(text)
    if names_file:
        text = f"raise FileNotFoundError({'there is no file ' + text!r})"
    path = Path(folder, name + (".json" if text.lstrip("\ufeff \t\r\n")[:1] == "{" else ".py"))
    path.write_bytes(text.encode(errors="replace"))
    return str(path)


def verify(
    problem: Source,
    solution: Source,
    *,
    time: float | None = None,
    device: object = None,
    seed: int = 0,
    timeout: float | None = None,
) -> dict[str, Any]:
    """Judges a solution, as `ulpgate verify` does. Each is a path, a file's text, or parsed JSON.

    time: seconds for more cases than the usual ones.
    device, seed, timeout: as the command's flags.

    Gives the report, which also has its one result's keys: `passed`, `status`, `tier`,
    `tier_on_example` and the rest. Nothing that a solution does raises. CannotRun means that the
    problem cannot be used. Threads may call this at once. See docs/guide/verify.md.
    """
    for name, seconds in (("time", time), ("timeout", timeout)):
        if seconds is not None and not 0 < seconds < 1e9:
            raise ValueError(f"{name} is {seconds!r}, and must be a positive number of seconds")
    with tempfile.TemporaryDirectory(prefix="ulpgate-") as folder:
        request: dict[str, Any] = {"seed": seed, "time": time, "timeout": timeout}
        request["problem"] = _as_file(problem, "problem", folder)
        request["solution"] = _as_file(solution, "solution", folder)
        flags = () if device is None else (f"--device={device}",)
        report = _pool.ask(flags, str(problem), request)
    if len(report["results"]) != 1:
        raise CannotRun(report.get("incomplete") or f"{solution} has several solutions: give one")
    return report | dict(report["results"][0])

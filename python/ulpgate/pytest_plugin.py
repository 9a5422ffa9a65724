"""`pytest -p ulpgate.pytest_plugin`: each @ulpgate.kernel in a test module becomes a test.

The tests have the mark `ulpgate`, and honour the kernel's skip, skipif and xfail. The options below
are check()'s arguments.
"""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from ulpgate import api, checking


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("ulpgate", "fuzzing kernels").addoption
    seconds = checking.DEFAULT_SECONDS
    add("--ulpgate-time", type=float, metavar="SECONDS", help=f"for each kernel ({seconds})")
    add("--ulpgate-runs", type=int, metavar="N", help="or this many cases for each")
    add("--ulpgate-seed", type=int, metavar="N", help="default: a fresh one")
    add("--ulpgate-corpus", metavar="DIR", help="cases to start from and add to")
    add("--ulpgate-replay", action="append", metavar="PATH", help="run these cases; do not fuzz")
    add("--ulpgate-dtypes", metavar="LIST", help="any of fp32,bf16,fp16 (default all)")
    add("--ulpgate-device", metavar="D", help="default: a GPU if there is one")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "ulpgate: a kernel that ulpgate fuzzes")
    given = _arguments(config)
    if "time" in given and "runs" in given:
        raise pytest.UsageError("give --ulpgate-time or --ulpgate-runs, not both")
    try:
        api.read_dtypes(given.get("dtypes"))
    except ValueError as error:
        raise pytest.UsageError(f"--ulpgate-dtypes: {error}") from error


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: pytest.Collector, name: str, obj: Any) -> Any:
    function = obj.__func__ if type(obj) is staticmethod else obj
    if not callable(function) or not api.declarations_of(function):
        return None
    if name.startswith("_") or not getattr(function, "__test__", True):
        return []
    return KernelTest.from_parent(collector, name=name, kernel=function)


class KernelTest(pytest.Item):
    """The run is the setup, so that pytest counts "could not run" as an error."""

    def __init__(self, *, kernel: Callable[..., Any], **keywords: Any) -> None:
        super().__init__(**keywords)
        self._kernel = kernel
        self._finding: checking.Finding | None = None
        self.add_marker("ulpgate")
        for mark in getattr(kernel, "pytestmark", ()):
            self.add_marker(getattr(pytest.mark, mark.name)(*mark.args, **mark.kwargs))

    def setup(self) -> None:
        self._finding, reason = None, None
        arguments = _arguments(self.config)
        if "dtypes" in arguments:  # one option serves all kernels, whichever dtypes each offers
            offered = {name for each in api.declarations_of(self._kernel) for name in each.dtypes}
            wanted = api.read_dtypes(arguments["dtypes"])
            arguments["dtypes"] = [name for name in wanted if name in offered] or wanted
        try:
            checking.check(self._kernel, **arguments)
        except checking.Finding as finding:
            self._finding = finding
        except checking.CannotRun as error:
            reason = str(error)
        if reason:
            pytest.fail(reason, pytrace=False)

    def runtest(self) -> None:
        if self._finding:
            pytest.fail(str(self._finding), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        code = getattr(inspect.unwrap(self._kernel), "__code__", None)
        here = code is not None and code.co_filename == str(self.path)
        return self.path, code.co_firstlineno - 1 if code and here else 0, self.name


def _arguments(config: pytest.Config) -> dict[str, Any]:
    """A replay overrides the settings for fuzzing, which may be in the project's addopts."""
    mode = ["replay"] if config.getoption("ulpgate_replay") else ["time", "runs", "seed", "corpus"]
    given = {name: config.getoption(f"ulpgate_{name}") for name in [*mode, "dtypes", "device"]}
    return {name: value for name, value in given.items() if value is not None}

"""ulpgate.check: runs the `ulpgate` command on one kernel, and raises what it finds."""

import contextlib
import ctypes
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from ulpgate import api, saving

DEFAULT_SECONDS = 10
_PR_SET_PDEATHSIG = 1
_SAVED = Path(".ulpgate", "checks")

StrPath = str | os.PathLike[str]


class Finding(AssertionError):
    """The kernel is at fault. The text is ulpgate's account, and `report` its JSON."""

    report: dict[str, Any]


class CannotRun(RuntimeError):
    """The kernel was not checked, or not in all that was asked for."""

    report: dict[str, Any] | None = None  # from assert_matches, if it compared the results


def check(
    kernel: Callable[..., Any],
    reference: Callable[..., Any] | None = None,
    example: object = None,
    *,
    time: float | None = None,
    runs: int | None = None,
    seed: int | None = None,
    corpus: StrPath | None = None,
    replay: StrPath | Iterable[StrPath] | None = None,
    dtypes: object = None,
    device: object = None,
    **description: Any,
) -> dict[str, Any]:
    """Fuzzes a kernel in another process, and gives the report if it finds nothing.

    It is an @ulpgate.kernel, or else has a `reference` and an `example` here, with any other
    argument of that decorator. The other process imports your module again, with no fixtures, so a
    class or a Triton kernel must be defined at its top level.

    time, runs: seconds to fuzz for (10 by default), or a number of cases.
    seed: with `runs`, repeats a run exactly; a fresh one by default.
    corpus: a folder of cases to start from and add to; by default nothing is kept.
    replay: cases, findings or folders of them, to run instead of fuzzing.
    dtypes, device: as for the command's --dtype and --device.

    Raises Finding, or CannotRun. Warns of the cases that a kernel with a reference declined.
    """
    __tracebackhide__ = True  # pytest then shows the test's own line
    if replay is not None and any(each is not None for each in (time, runs, seed, corpus)):
        raise ValueError("replay runs stored cases, so it takes no time, runs, seed or corpus")
    if time is not None and runs is not None:
        raise ValueError("give time or runs, not both")
    if getattr(sys.modules["__main__"].__spec__, "name", "") == "ulpgate.target.worker":
        raise CannotRun(
            "ulpgate.check imports the kernel's file again, so it cannot be called on import: "
            'call it in a test, or under `if __name__ == "__main__":`'
        )
    if example is not None:
        description["example"] = example
    selection = {"folders": _own_folders(), "dtypes": api.read_dtypes(dtypes), "package": ""}
    with tempfile.TemporaryDirectory(prefix="ulpgate-") as scratch, contextlib.ExitStack() as saved:
        if reference is not None:
            caller = sys.modules.get(sys._getframe(1).f_globals.get("__name__", ""))
            description |= {"reference": reference, "dtypes": dtypes}
            target, name = _save(kernel, description, caller, saved)
            selection["kernel"], label = saving.KERNEL, target.parent.name
        elif description:
            raise TypeError(f"check has no argument {min(description)}, unless it has a reference=")
        else:
            module, name = _locate(kernel)
            selection |= {"kernel": name, "package": module.__package__ or ""}
            # Findings are named for their op and symptom, so each kernel needs a folder.
            target, label = Path(module.__file__ or ""), f"{module.__name__}.{name}"
        report_path = Path(scratch, "report.json")
        flags: dict[str, object] = {"target": os.path.abspath(target), "json": report_path}
        flags |= {"device": device}
        if replay is None:
            words = ["fuzz"]
            flags |= {"time": DEFAULT_SECONDS if time is None and runs is None else time}
            flags |= {"dtype": None if dtypes is None else ",".join(api.read_dtypes(dtypes))}
            flags |= {"runs": runs, "seed": seed, "corpus": corpus or Path(scratch, "corpus")}
        else:
            paths = [replay] if isinstance(replay, str | os.PathLike) else replay
            words = ["replay", "--offered", *map(os.path.abspath, paths)]
        words += [f"--{flag}={value}" for flag, value in flags.items() if value is not None]
        added = {"ULPGATE_PYTHON": sys.executable, api.SELECTION: json.dumps(selection)}
        added["ULPGATE_FINDINGS"] = os.path.join(
            ".ulpgate", "findings", re.sub(r"[^\w.]", "_", label)
        )
        status, account = _run([find_command(), *words], added)
        report = json.loads(report_path.read_bytes()) if report_path.is_file() else None
        if status == 1:
            saved.pop_all()  # its reproducers load it

    if report is None or status not in (0, 1):
        raise CannotRun(f"ulpgate could not check {name} (exit status {status}):\n{account}")
    if status:
        finding = Finding(account)
        finding.report = report
        raise finding
    # A mistake can raise what declines a case of a kernel with a reference.
    has_reference = reference is not None or any(d.own for d in api.declarations_of(kernel))
    for result in report["results"]:
        if has_reference and result["declined"]:
            warnings.warn(
                f"{result['name']} declined {result['declined']} {result['dtype']} case(s), which "
                f"were not checked; the first with {result['declined_reason']}",
                stacklevel=2,
            )
    return dict(report)


def _save(
    kernel: Callable[..., Any],
    description: dict[str, Any],
    caller: ModuleType | None,
    undo: contextlib.ExitStack,
) -> tuple[Path, str]:
    """Gives a target's file, and the kernel's name."""
    api.validate(kernel, description)
    name = description.get("op") or api.name_for(kernel, description["reference"])
    os.makedirs(_SAVED, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=f"{name}_", dir=_SAVED))
    undo.callback(shutil.rmtree, folder)
    homes = [
        sys.modules.get(getattr(f, "__module__", "")) for f in (kernel, description["reference"])
    ]
    target = folder / f"check_{name}.py"
    try:
        saving.write(target, kernel, description, [m for m in (*homes, caller) if m is not None])
    except Exception as error:
        raise CannotRun(
            f"{name} is checked in a new process, and something that it, its reference or its "
            f"example uses cannot be sent there ({error}): define that at the top level of a module"
        ) from error
    return target, name


def find_command() -> str:
    if given := os.environ.get("ULPGATE_COMMAND"):
        if found := shutil.which(given):
            return found
        raise CannotRun(f"ULPGATE_COMMAND is {given}, which is not a program")
    if found := own_command() or shutil.which("ulpgate"):
        return found
    raise CannotRun(
        f"the ulpgate command is neither beside {Path(__file__).parent} nor on PATH: "
        "build it, or set ULPGATE_COMMAND"
    )


def own_command() -> str | None:
    """The program that was built or installed with this package."""
    for package in (Path(os.path.abspath(__file__)).parent, Path(__file__).resolve().parent):
        beside = [package / "_native" / "bin", package.parents[1] / "build"]  # a wheel; a checkout
        if package.parts[-4:-1] == ("lib", "ulpgate", "python"):  # a build tree; a prefix
            beside = [package.parents[3], package.parents[3] / "bin"]
        for folder in beside:
            if found := shutil.which(str(folder / "ulpgate")):
                return found
    return None


def _run(command: list[str], added: dict[str, str]) -> tuple[int, str]:
    prctl = ctypes.CDLL(None).prctl  # looked up first, which is not safe after a fork
    try:
        done = subprocess.run(
            command,
            preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL)),  # it ends when we do
            env=os.environ | added,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    except OSError as error:
        raise CannotRun(f"{command[0]} does not start: {error}") from error
    # With a finding, standard error has only the progress.
    return done.returncode, (done.stdout + done.stderr * (done.returncode != 1)).strip()


def _locate(kernel: object) -> tuple[ModuleType, str]:
    """A module that has the kernel once it is imported, and its name there."""
    title = getattr(kernel, "__qualname__", repr(kernel))
    if not api.declarations_of(kernel):
        raise TypeError(f"{title} is not marked with @ulpgate.kernel")
    home = sys.modules.get(getattr(kernel, "__module__", ""))
    for module in [home, *sys.modules.values()]:
        if isinstance(module, ModuleType) and str(vars(module).get("__file__")).endswith(".py"):
            for name, value in _members(module, module is home):
                if value is kernel and not saving.unsteady_in(module).has(name):
                    return module, name
    raise CannotRun(
        f"{title} cannot be reached by importing a file, and it is checked in a new process: "
        "define it, or give it a name, at the top level of a module"
    )


def _members(module: ModuleType, with_classes: bool) -> Iterator[tuple[str, object]]:
    for name, value in list(vars(module).items()):
        yield name, value
        if with_classes and isinstance(value, type):
            for inner, member in vars(value).items():
                yield f"{name}.{inner}", member.__func__ if type(member) is staticmethod else member


def _own_folders() -> list[str]:
    """What pytest or the script has put on sys.path, which a new interpreter would lack."""
    installed = tuple(os.path.join(prefix, "lib") for prefix in (sys.prefix, sys.base_prefix))
    folders = dict.fromkeys(map(os.path.abspath, sys.path))
    return [f for f in folders if not f.startswith(installed) and "site-packages" not in f]

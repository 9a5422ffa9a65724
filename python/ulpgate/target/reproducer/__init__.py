"""Writes a finding's repro.py: a short script that is also a pytest test, and needs no ulpgate.

It has only the statements that its finding needs. finding.py reads what C wrote, importing.py gets
the kernel, trial.py calls and judges it, and text.py fits all that into 25 lines.

Files that a script may need beside it: tensors.pt for long tensors; repro_triton.py, the repairs of
Triton's interpreter; repro_loader.py and an adapter's copy, for a kernel with no name to import;
repro_arguments.py, for an example's objects; repro_launching.py, for vast strides, CUDA graphs and
streams; repro_tails.py, for guard bytes after results; and repro_ with six digits, for functions
that it had no room for.
"""

import builtins
import hashlib
import math
import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch

from ulpgate.target import poison
from ulpgate.target.loading import Source
from ulpgate.target.ops import Op
from ulpgate.target.reproducer import text
from ulpgate.target.reproducer.calls import NotPlain
from ulpgate.target.reproducer.finding import Finding, read
from ulpgate.target.reproducer.importing import Kernel
from ulpgate.target.reproducer.text import Line, Literals, Names, Room
from ulpgate.target.reproducer.trial import Trial
from ulpgate.triton import preparing

_PACKAGE = Path(__file__).parents[2]
_COPIES = {  # the modules that a script may import from its folder
    "repro_loader": "target/reproducer/loader.py",
    "repro_arguments": "target/arguments.py",
    "repro_launching": "target/launching.py",
    "repro_tails": "target/tails.py",
    "repro_triton": "triton/interpreter.py",
}
_WHAT = {
    "value": "has wrong values",
    "non_finite": "has a NaN or an infinity where none is right, or lacks one",
    "shape": "has the wrong shape or dtype",
    "missing_gradient": "is missing",
    "unwritten": "is not all written",
    "overwritten": "is overwritten",
    "out_of_bounds": "writes outside its tensors",
    "exception": "raises",
    "crash": "crashes",
    "hang": "hangs",
}
_COMPILE_SECONDS, _HUGE_SECONDS = 120, 600


def write(source: Source, op: Op, device: torch.device, folder: Path) -> Path:
    finding = read(folder, op)
    for old in [*folder.glob("tensors.pt"), *folder.glob("repro_*.py")]:  # of an earlier finding
        old.unlink()
    with poison.paused(), torch.no_grad():
        try:
            script = _Script(source, finding, device, folder, by_plan=False)
        except NotPlain:
            script = _Script(source, finding, device, folder, by_plan=True)
        code, stored = script.literals.fit(script.lines)
    if stored:
        torch.save(stored, folder / "tensors.pt")
    if script.module in code:
        (folder / f"{script.module}.py").write_text(script.module_text, encoding="utf-8")
    for name in script.copies:
        shutil.copyfile(_PACKAGE / _COPIES[name], folder / f"{name}.py")
    if "repro_triton" in script.copies:
        repairs = (folder / "repro_triton.py").read_text(encoding="utf-8")
        start = 'import os\n\nos.environ["TRITON_INTERPRET"] = "1"\n\n'
        (folder / "repro_triton.py").write_text(f"{start}{repairs}\n\nrepair(OSError)\n", "utf-8")
    path = folder / "repro.py"
    path.write_text(code, encoding="utf-8")
    return path


class _Script:
    """Everything but its imports is inside the test, so that one function can be pasted."""

    def __init__(
        self, source: Source, finding: Finding, device: torch.device, folder: Path, by_plan: bool
    ) -> None:
        self._finding, self._folder, self.literals, names = finding, folder, Literals(), Names()
        # With the end of the finding's id, so that once pasted it replaces no other test.
        ending = re.search(r"-([0-9a-f]+)$", folder.name)
        self._name = f"{finding.op.declaration.op}_{ending[1] if ending else 'finding'}"
        kernel = Kernel(source, finding, names)
        is_cpu = device.type == "cpu"
        # --device cpu hides the GPU, or libraries would choose their paths for it.
        has_gpu = any(map(os.path.exists, ("/dev/nvidiactl", "/dev/kfd")))
        self._hides_gpu = has_gpu and os.environ.get("CUDA_VISIBLE_DEVICES") == ""
        interprets = is_cpu and (preparing.interprets() or kernel.mentions(r"(import|from) triton"))

        setup = []
        if not is_cpu:
            missing = Line(f'raise OSError("it needs a {device.type} device")')
            setup.append(Line(f"if not torch.{device.type}.is_available()", "", [missing], True))
            setup.append(Line(f'device = "{device.type}"'))
        elif interprets and self._hides_gpu:
            setup.append(Line("import repro_triton", "Triton's interpreter, repaired"))
        elif interprets:  # it only stood in for a GPU
            setup.append(Line('device = "cuda" if torch.cuda.is_available() else "cpu"'))
            repairs = [Line("import repro_triton")]
            setup.append(
                Line('if device == "cpu"', "Triton's interpreter, repaired", repairs, True)
            )
        on_device = any(line.code.startswith("device") for line in setup)

        trial = Trial(finding, kernel.variable, names, self.literals, on_device, by_plan)
        self._helpers, self._statements = trial.write()
        plan = None
        if by_plan and finding.op.form:
            plan = self.literals.add("plan", dict(finding.op.form.plan), None)
        if "repro_tails." in _code(self._statements):
            setup.append(Line("import repro_tails; repro_tails.install()", "guards new tensors"))
        setup += kernel.lines(folder, plan)
        setup += [Line("import repro_launching")] * ("repro_launching." in _code(self._statements))
        setup += [Line("import triton")] * bool(finding.configurations)
        compiles = (not is_cpu and "triton" in sys.modules) or kernel.mentions(r"\bcompiling\b")
        self._setup, self._folders = [*setup, *self._alarm(compiles)], kernel.folders()
        self.copies = [name for name in _COPIES if f"import {name}" in _code(setup)]
        self.copies += ["repro_arguments"] * by_plan

        # The module that has its functions if it has no room. One process may run several scripts.
        rows = text.rows_of([_imports(self._helpers, "triton"), *self._helpers], "", 0)
        self.module_text = "\n".join(rows) + "\n"
        self.module = f"repro_{hashlib.sha256(self.module_text.encode()).hexdigest()[:6]}"

    def lines(self, room: Room) -> list[Line]:
        finding, name, helpers = self._finding, self._name, self._helpers
        if helpers and not room.has_helpers:
            defined = ", ".join(line.code[4:].partition("(")[0] for line in helpers)
            helpers = [Line(f"from {self.module} import {defined}")]
        first, last = self._folders
        last = [*last, *[str(self._folder)] * bool(self.copies or helpers != self._helpers)]
        file = 'stored = torch.load(os.path.join(os.path.dirname(__file__), "tensors.pt"))'
        body = [*_paths(first, last), *[Line(file)] * room.has_file, *self._setup]
        body += [*helpers, *self._statements]
        functions = [Line(f"def test_{name}()", body=body)]
        if finding.kind in ("crash", "hang"):
            pool = 'concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))'
            child = f"f\"import runpy; runpy.run_path({{__file__!r}})['call_{name}']()\""
            wait = Line(
                f"with {pool} as pool", body=[Line(f"pool.submit(exec, {child}, {{}}).result()")]
            )
            functions = [
                Line(f"def call_{name}()", body=body),
                Line(""),
                Line(f"def test_{name}()", "in a process of its own", [wait]),
            ]
        lines = [*functions, Line(""), Line('if __name__ == "__main__"', body=list(self._main()))]
        return [Line(self._heading()), _imports(lines), Line(""), *lines]

    def _heading(self) -> str:
        finding = self._finding
        subject = finding.tensors[0] if finding.tensors else "it"
        what = f"{finding.op.declaration.op} in {finding.dtype}: {subject} {_WHAT[finding.kind]}"
        return f'"""{what}. Run this with python or pytest."""'

    def _alarm(self, compiles: bool) -> list[Line]:
        finding = self._finding
        if finding.kind != "hang":
            return [Line("faulthandler.enable()")] * (finding.kind == "crash")
        seconds = finding.timeout * (1 + len(finding.earlier)) + _COMPILE_SECONDS * compiles
        seconds += _HUGE_SECONDS * any(each.repeats > 1 for each in finding.call.inputs)
        seconds *= 10 if finding.flaky else 1  # it is called many times
        slow = Line(
            "from torch.fx.experimental import symbolic_shapes", "or autograd would, slowly"
        )
        alarm = Line(f"faulthandler.dump_traceback_later({math.ceil(seconds)}, exit=True)")
        return [*[slow] * bool(finding.call.upstream), alarm]

    def _main(self) -> Iterator[Line]:
        """Exits with 1 if the fault shows, with 0 if not, and with 3 if it cannot run."""

        def clause(header: str, *statements: str) -> Line:
            return Line(header, body=list(map(Line, statements)), brief=True)

        if self._hides_gpu:
            yield Line('os.environ["CUDA_VISIBLE_DEVICES"] = ""')
        test = f"test_{self._name}()"
        yield clause("try", "sys.stderr = sys.stdout", test, 'print("The fault does not show.")')
        yield clause("except unittest.SkipTest as why", 'print("The kernel declines it:", why)')
        raised = getattr(builtins, self._finding.message.partition(":")[0], None)
        if raised is SystemExit:
            yield clause("except SystemExit", 'sys.exit("The kernel raised SystemExit.")')
        if not (isinstance(raised, type) and issubclass(raised, ImportError | OSError)):
            yield clause(
                "except (ImportError, OSError) as why", 'print("Cannot run:", why)', "sys.exit(3)"
            )


def _paths(first: list[str], last: list[str]) -> list[Line]:
    """The script's own folder stays in front, so a copy of the kernel's file may lie there."""
    lines = []
    if len(first) == 1:
        lines.append(Line(f"sys.path.insert(1, {text.quoted(first[0])})"))
    elif first:
        lines.append(Line(f"sys.path[1:1] = [{', '.join(map(text.quoted, first))}]"))
    return lines + [Line(f"sys.path += [{', '.join(map(text.quoted, last))}]")] * bool(last)


def _imports(lines: Sequence[Line], *more: str) -> Line:
    code = _code(lines)
    used = [name for name in (*text.MODULES, *more) if re.search(rf"(?<![\w.]){name}\.", code)]
    return Line(f"import {', '.join(used)}")


def _code(lines: Sequence[Line]) -> str:
    return "\n".join(f"{line.code}\n{_code(line.body)}" for line in lines)

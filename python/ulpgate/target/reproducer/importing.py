"""The statements that get hold of the kernel, where there is no ulpgate for its file to import."""

import importlib.util
import re
import shutil
import sys
import sysconfig
from pathlib import Path
from types import ModuleType

import ulpgate
from ulpgate import saving
from ulpgate.target import arguments
from ulpgate.target.loading import Source
from ulpgate.target.reproducer import text
from ulpgate.target.reproducer.finding import Finding
from ulpgate.target.reproducer.text import Line, Names

_PACKAGE = Path(ulpgate.__file__).parent
# What stands in for each of ulpgate's names, if the user's files use it. Tests do not run.
_STAND_INS = {
    "compiling": "contextlib.contextmanager(lambda: (yield))",
    "patch": "lambda *a: a[0] if a and callable(a[0]) else lambda f: f",
    "Finding": "AssertionError",
    "CannotRun": "RuntimeError",
}
# The argument of the decorator that makes a kind of finding into intended behaviour.
DECLARED_BY = {"overwritten": "clobbers", "missing_gradient": "no_gradients"}


class Kernel:
    """It is imported by its name where it has one, and otherwise found by repro_loader.py."""

    def __init__(self, source: Source, finding: Finding, names: Names) -> None:
        self._source, self._finding = source, finding
        self._function = function = finding.op.declaration.function
        target, is_saved = sys.modules[source.module_name], source.kernel == saving.KERNEL
        self._modules: list[ModuleType] = list(target.homes) if is_saved else [target]
        self.texts = {module: _text(module) for module in {*self._modules, *_users_of_ulpgate()}}
        self._place = None
        # ulpgate.check saves a module's tensors as they were when it was called.
        if source.search and not (is_saved and arguments.modules_near(function)):
            self._place = self._find()
        words = [self._place[1].rpartition(".")[2]] if self._place else []
        words += [getattr(function, "__name__", ""), "kernel"]
        self.variable = names.new(next(filter(text.is_name, words)))
        for module in self._modules if self._place else ():
            names.new((_import_name(module) or "").partition(".")[0])

    def mentions(self, pattern: str) -> bool:
        return any(re.search(pattern, each) for each in self.texts.values())

    def folders(self) -> tuple[list[str], list[str]]:
        """For the start of sys.path, and for its end."""
        source = self._source
        first = [Path(each) for each in source.folders]
        last = [source.path.parent] * (source.search == "last" and "." not in source.module_name)
        if source.kernel != saving.KERNEL:
            first[:0] = [source.path.parent] * (source.search == "first")
        elif self._place:
            last = [root for m in self._modules if (root := _root(m)) and not _is_installed(root)]
        idle = (
            _PACKAGE.resolve().parent,
            Path(sys.executable).parent.resolve(),
        )  # ours; pytest's own
        first = [each for each in first if each.is_dir() and each.resolve() not in idle]
        last = [each for each in last if each not in first]
        return list(dict.fromkeys(map(str, first))), list(dict.fromkeys(map(str, last)))

    def lines(self, folder: Path, plan: str | None) -> list[Line]:
        """With the code for a plan, the variable gets the kernel's arguments.Form."""
        if self._place and not plan:
            return [*self._stand_in(), *self._seeds(), *self._imports(*self._place)]
        source, own = self._source, self._finding.own
        words = [own.declared_as if own else self._finding.op.declaration.op]
        words.append(str(source.path) if source.search else _copy_adapter(source.path, folder))
        words = list(map(text.quoted, words))
        if source.search and source.module_name != source.path.stem:
            words.append(f"name={text.quoted(source.module_name)}")
        if source.kernel and source.kernel != saving.KERNEL:
            words.append(f"member={text.quoted(source.kernel)}")
        words += [f"plan={plan}"] if plan else []
        lines = [Line("import repro_loader", "it runs a file with a stand-in for ulpgate")]
        lines += [Line("declared = repro_loader.declared")] * (self._finding.kind in DECLARED_BY)
        return [*lines, Line(f"{self.variable} = repro_loader.load({', '.join(words)})")]

    def _find(self) -> tuple[ModuleType, str] | None:
        """A module that has it, and its name there, which may be a class's and then its own."""
        function, chosen = self._function, self._source.kernel
        if not all(map(_import_name, self._modules)):
            return None
        home = sys.modules.get(getattr(function, "__module__", None) or "")
        for module in [*self._modules, *([home] if home and _import_name(home) else [])]:
            wanted = [chosen, getattr(function, "__qualname__", ""), *vars(module)]
            for name in (name for name in wanted if all(map(text.is_name, name.split(".")))):
                first, *rest = name.split(".")
                member = vars(module).get(first)
                for part in rest:
                    member = getattr(member, part, None)
                if member is function:
                    return module, name
        return None

    def _imports(self, home: ModuleType, name: str) -> list[Line]:
        """The other modules may change a setting, or patch the kernel's."""
        lines, (first, dot, rest) = [], name.partition(".")
        for module in dict.fromkeys([*self._modules, home]):
            path = _import_name(module) or ""
            if module is not home:
                if not _is_installed(Path(module.__file__ or "")):
                    lines.append(Line(f"import {path}"))
            else:
                lines.append(Line(f"from {path} import {first}"))
                lines[-1].code += f" as {self.variable}" * (first != self.variable)
                lines += [Line(f"{self.variable} = {self.variable}.{rest}")] * bool(dot)
        return lines

    def _stand_in(self) -> list[Line]:
        keeps = self._finding.kind in DECLARED_BY
        result = "declared.update({id(f): k}) or f" if keeps else "f"
        members = {
            "kernel": f"lambda *a, **k: lambda f: {result}",
            "Unsupported": "unittest.SkipTest",
        }
        for name in (name for name in ulpgate.__all__ if name not in members):
            value = getattr(ulpgate, name)
            is_imported = any(each is value for m in self.texts for each in vars(m).values())
            if is_imported or (name in _STAND_INS and self.mentions(rf"(?<!mock)\.{name}\b")):
                members[name] = _STAND_INS.get(name, "None")
        given = ", ".join(f"{name}={code}" for name, code in members.items())
        return [
            *[Line("declared = {}")] * keeps,
            Line(f"stand_in = types.SimpleNamespace({given})"),
            Line('sys.modules.setdefault("ulpgate", stand_in)', "for the kernel's decorator"),
        ]

    def _seeds(self) -> list[Line]:
        """A reference and its kernel may share a table that their file draws."""
        if not self._finding.own:
            return []
        calls = [
            "torch.manual_seed(0)",
            *["random.seed(0)"] * self.mentions(r"(import|from) .*\brandom\b"),
        ]
        calls += ["numpy.random.seed(0)"] * self.mentions(r"(np|numpy)\.random\b")
        return [Line("; ".join(calls), "for whatever its file draws")]


def _users_of_ulpgate() -> list[ModuleType]:
    ours = {id(ulpgate), *(id(getattr(ulpgate, name)) for name in ulpgate.__all__)}
    return [
        module
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType and name.partition(".")[0] not in ("ulpgate", "__main__")
        if not ours.isdisjoint(map(id, vars(module).values()))
    ]


def _text(module: ModuleType) -> str:
    path = Path(getattr(module, "__file__", None) or "")
    return path.read_text("utf-8", "replace") if path.suffix == ".py" and path.is_file() else ""


def _is_installed(path: Path) -> bool:
    return path.is_relative_to(sysconfig.get_path("stdlib")) or "-packages" in str(path)


def _import_name(module: ModuleType) -> str | None:
    """None where an import statement would not give this module."""
    name, file = module.__name__, getattr(module, "__file__", None)
    if name == "ulpgate_script" and file and text.is_name(stem := Path(file).stem):
        spec = importlib.util.find_spec(stem)
        name = stem if spec is None or spec.origin == file else ""
    is_ours = name in ("repro", "ulpgate_target", "ulpgate_script")
    is_plain = all(map(text.is_name, name.split(".")))
    return name if is_plain and not is_ours and _root(module, name) else None


def _root(module: ModuleType, name: str | None = None) -> Path | None:
    """The folder from which that name leads to the module's file."""
    path = Path(getattr(module, "__file__", None) or "")
    parts = (name or _import_name(module) or "").split(".")
    stem = path.name.partition(".")[0]
    found = [*path.parent.parts, *[stem] * (stem != "__init__")]
    return Path(*found[: -len(parts)]) if stem and found[-len(parts) :] == parts else None


def _copy_adapter(path: Path, folder: Path) -> str:
    # A variant, such as torch_compile, runs the adapter that its name starts with.
    for stem in {path.stem, path.stem.partition("_")[0]}:
        if (adapter := path.with_stem(stem)).is_file():
            shutil.copyfile(adapter, folder / f"{stem}_adapter.py")
    for helper in path.parent.glob("_[a-z]*.py"):
        shutil.copyfile(helper, folder / helper.name)
    return f"{path.stem}_adapter.py"

"""An installed ulpgate, used by an ordinary user outside the checkout, in a bare environment."""

import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from support.command import ROOT

VERSION = re.search(r'UG_VERSION "(.+)"', (ROOT / "base" / "version.h").read_text())[1]
BARE = {"PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8", "OPENBLAS_NUM_THREADS": "1"}
NOBODY = 65534
ORDINARY = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


@contextlib.contextmanager
def ordinary_home():
    """pytest's own folders are closed to other users."""
    with tempfile.TemporaryDirectory(prefix="ulpgate-") as folder:
        if ORDINARY:
            os.chown(folder, NOBODY, NOBODY)
        yield Path(folder)


def call(*words, cwd=None, env=os.environ, status=0, **who):
    words = [str(word) for word in words]
    text = {"capture_output": True, "errors": "surrogateescape"}
    done = subprocess.run(words, cwd=cwd, env=env, check=False, **text, **who)
    assert done.returncode == status, f"{words}\n{done.stdout}{done.stderr}"
    return done.stdout


def pip_install(folder, *what, **environment):
    """Into a new virtual environment that has nothing else, not even pip."""
    call(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    python = folder / "venv" / "bin" / "python"
    pip = [sys.executable, "-m", "pip", "--python", python, "--disable-pip-version-check"]
    call(*pip, "install", "--no-compile", *what, env=os.environ | environment)
    prefix = Path(call(python, "-m", "ulpgate", "--prefix", cwd=folder, env=BARE).strip())
    return Installed(folder, python.with_name("ulpgate"), prefix, python)


@dataclass
class Installed:
    folder: Path
    command: Path
    prefix: Path
    python: Path  # that can import the package
    environment: dict = field(default_factory=dict)  # that it needs for that
    who: dict = field(default_factory=ORDINARY.copy)

    def run(self, *words, status=0, **added):
        environment = BARE | {"HOME": self.folder} | added
        return call(*words, cwd=self.folder, env=environment, status=status, **self.who)

    def fuzz(self, *words, status=0, **added):
        words = [self.command, "fuzz", *words, "--seed", 1, "--jobs", 1, "--json", "-"]
        return json.loads(self.run(*words, status=status, **added))

    def check(self):
        """The command fuzzes from its own files, and the package finds the command."""
        assert self.run(self.command, "--version") == f"ulpgate {VERSION}\n"
        report = self.fuzz("rms_norm", "--target", "cpu", "--runs", 100)
        assert {result["tier"] for result in report["results"]} == {"fused"}
        assert list((self.prefix / "lib" / "ulpgate" / "seeds").rglob("*.json"))
        for page in (self.prefix / "share/doc/ulpgate/docs").rglob("*.md"):
            for link in re.findall(r"\]\((\.\./[\w./-]+\.\w+)", page.read_text()):
                assert (page.parent / link).exists(), (page, link)
        assert str(ROOT) not in self.run("ldd", self.prefix / "bin" / "ulpgate")
        script = "from ulpgate import checking, kernel; print(checking.find_command())"
        found = self.run(self.python, "-c", script, **self.environment)
        assert Path(found.strip()).samefile(self.prefix / "bin" / "ulpgate")

    def check_plug_ins(self):
        """One is built through find_package and one through pkg-config, and both are fuzzed."""
        prefix, source = self.prefix, self.folder / "plugin_source"
        shutil.copytree(ROOT / "tests/install/plugin", source)
        self.run("cmake", "-S", source, "-B", "plugin", f"-DCMAKE_PREFIX_PATH={prefix}")
        self.run("cmake", "--build", "plugin")
        report = self.fuzz("--target", "plugin/libplugin.so", "--runs", 50)
        assert sum(result["cases"] for result in report["results"]) >= 50

        flags = self.run(
            "pkg-config", "--cflags", "ulpgate", PKG_CONFIG_PATH=prefix / "lib/pkgconfig"
        )
        example = prefix / "share/doc/ulpgate/examples/c/buggy_rms_norm.c"
        self.run("cc", "-shared", "-fPIC", *shlex.split(flags), example, "-o", "buggy.so", "-lm")
        report = self.fuzz("--target", "./buggy.so", "--dtype", "fp32", "--runs", 100, status=1)
        assert report["findings"][0]["name"] == "rms_norm"
        assert (prefix / "include/ulpgate/fallback/dlpack/dlpack.h").is_file()

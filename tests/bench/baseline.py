"""Another build of ulpgate, for a benchmark to measure beside this one."""

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support.command import BUILD, ROOT
from support.releases import RELEASES

RELEASE = "39bf0fd"  # 0.1


@dataclass(frozen=True)
class Build:
    source: Path
    folder: Path

    @property
    def environment(self):
        """For its own benchmarks' scripts, which alone know its internals."""
        return os.environ | {"ULPGATE_BUILD": str(self.folder), "PYTHONDONTWRITEBYTECODE": "1"}


OURS = Build(ROOT, BUILD)


def check_out(commit, source):
    source.parent.mkdir(exist_ok=True)
    partial = Path(tempfile.mkdtemp(prefix=".partial-", dir=source.parent))
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", commit])
    subprocess.run(["tar", "-x", "-C", partial], input=archive, check=True)
    RELEASES.mkdir(exist_ok=True)
    (partial / "build").mkdir()
    (partial / "build/releases").symlink_to(RELEASES)
    partial.rename(source)


def find(name):
    """A build folder is taken as it is. A commit is built in build/baselines/, as ours was."""
    if (cache := Path(name, "CMakeCache.txt")).is_file():
        (source,) = re.findall(r"^CMAKE_HOME_DIRECTORY:\w+=(.*)", cache.read_text(), re.MULTILINE)
        return Build(Path(source), cache.parent.resolve())
    parse = ["git", "-C", ROOT, "rev-parse", "--quiet", "--verify", f"{name}^{{commit}}"]
    commit = subprocess.run(parse, stdout=subprocess.PIPE, text=True, check=False).stdout.strip()
    if not commit:
        sys.exit(f'"{name}" is neither a build folder nor a commit; is the clone shallow?')
    source = BUILD / "baselines" / commit
    if not source.is_dir():
        check_out(commit, source)
    print(f"Building the baseline in {source}", flush=True)
    alike = re.findall(
        r"^CMAKE_(?:BUILD_TYPE|C_COMPILER|C_COMPILER_LAUNCHER|C_FLAGS):.*",
        (BUILD / "CMakeCache.txt").read_text(),
        re.MULTILINE,
    )
    configure = ["cmake", "-B", "build", "-GNinja", "-DULPGATE_CUDA=OFF", "--log-level=WARNING"]
    configure += ["-DULPGATE_TESTS=ON"]  # which has the benchmarks' programs
    targets = ["ulpgate", "trials", "python_trials", "hunts", "lib/ulpgate/cpu.so"]
    subprocess.run([*configure, *(f"-D{each}" for each in alike)], cwd=source, check=True)
    make = ["cmake", "--build", "build", "--target", *targets, "--", "--quiet"]
    subprocess.run(make, cwd=source, check=True)
    return Build(source, source / "build")

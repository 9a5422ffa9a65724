"""Released versions of real kernel libraries, installed side by side for tests."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

RELEASES = Path(__file__).resolve().parents[2] / "build" / "releases"


def install(package: str, version: str) -> Path:
    """The folder to put on PYTHONPATH for that release, which is fetched once, without its deps."""
    folder = RELEASES / f"{package}-{version}"
    if folder.is_dir():
        return folder
    RELEASES.mkdir(parents=True, exist_ok=True)
    partial = Path(tempfile.mkdtemp(prefix=".partial-", dir=RELEASES))
    try:
        command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
        command += ["--disable-pip-version-check", f"--target={partial}", f"{package}=={version}"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(f"pip could not install {package} {version}:\n{done.stderr}")
        partial.chmod(0o755)
        try:
            partial.rename(folder)
        except OSError:
            if not folder.is_dir():  # otherwise another process got there first
                raise
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return folder

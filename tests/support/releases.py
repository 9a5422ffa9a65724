"""Released versions of real kernel libraries, installed side by side for tests."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

RELEASES = Path(__file__).resolve().parents[2] / "build" / "releases"
NEWEST = {"liger-kernel": "0.8.7", "unsloth": "2026.10.9", "torchao": "0.18.0", "fla-core": "0.6.2"}

# Unsloth's wheel unpacks to 90 MB, nearly all of it an application. These parts hold its kernels.
_UNSLOTH_PARTS = ("__init__.py", "bnb_availability.py", "device_type.py", "kernels")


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
        if package == "unsloth":
            _keep_only(partial, ["unsloth", f"unsloth-{version}.dist-info"])
            _keep_only(partial / "unsloth", _UNSLOTH_PARTS)
        partial.chmod(0o755)
        try:
            partial.rename(folder)
        except OSError:
            if not folder.is_dir():  # otherwise another process got there first
                raise
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return folder


def _keep_only(folder, names):
    for path in folder.iterdir():
        if path.name not in names:
            (shutil.rmtree if path.is_dir() else Path.unlink)(path)

"""`make_wheel.py BUILD DIST` makes the release's wheel. `./dev wheel` runs it in its environment.

pip builds it, and auditwheel copies in the libraries under names of their own. Then it gets their
licences, and loses every mention of the environment that it was built in.
"""

import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ENVIRONMENT = Path(sys.prefix)
PLATFORM = f"manylinux_2_17_{platform.machine()}"
# Packages that are compiled into our own files, and so leave no library to be found.
COMPILED_IN = ("openblas", "cuda-cudart-static", "dlpack", "opencl-headers")
CHART_LICENCE = Path("/usr/share/doc/libjs-chart.js/copyright")


def run(*words: object) -> str:
    done = subprocess.run([str(word) for word in words], stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}This failed: {' '.join(done.args)}")
    return done.stdout.strip()


def build(folder: Path, to: Path) -> Path:
    settings = {
        "build-dir": folder,
        "cmake.define.ULPGATE_CUDA": "ON",
        "cmake.define.ULPGATE_STATIC_BLAS": "ON",
        "cmake.define.CMAKE_CUDA_HOST_COMPILER": os.environ["CXX"],
    }
    flags = [f"--config-settings={key}={value}" for key, value in settings.items()]
    run(sys.executable, "-m", "pip", "wheel", "--no-build-isolation", *flags, "-w", to, ".")
    return next(to.glob("*.whl"))


def forget_environment(file: Path) -> None:
    """Its path is compiled into search paths, and into OpenSSL's for its configuration and modules.
    On another machine, whoever made that folder could run code as the user."""
    if not file.is_file() or not file.read_bytes().startswith(b"\x7fELF"):
        return
    folders = run("patchelf", "--print-rpath", file).split(":")
    if (own := [each for each in folders if each.startswith("$ORIGIN")]) != folders:
        change = ["--force-rpath", "--set-rpath", ":".join(own)] if own else ["--remove-rpath"]
        run("patchelf", *change, file)
    path = bytes(ENVIRONMENT)
    nowhere = b"/dev/null".ljust(len(path), b"/")
    file.write_bytes(file.read_bytes().replace(path, nowhere))


def packages_in(tree: Path) -> list[dict[str, Any]]:
    """conda's records of those that the wheel has code from."""
    records = [json.loads(f.read_text()) for f in sorted(ENVIRONMENT.glob("conda-meta/*.json"))]
    owners = {file: record["name"] for record in records for file in record["files"]}
    names = set(COMPILED_IN)
    for library in (tree / "ulpgate.libs").iterdir():  # libpq-0123abcd.so.5.18
        stem, _, ending = library.name.partition(".")
        names.add(owners[f"lib/{stem.rpartition('-')[0]}.{ending}"])
    return [record for record in records if record["name"] in names]


def add_licences(tree: Path) -> None:
    folder = next(tree.glob("*.dist-info")) / "licenses" / "bundled"
    lines = ["This wheel has code from these packages. Their licences are in the folders here.", ""]
    for record in packages_in(tree):
        info = Path(record["extracted_package_dir"], "info")
        shutil.copytree(info / "licenses", folder / record["name"])
        lines += [
            f"{record['name']} {record['version']}: {record['license']}",
            f"  conda-forge's build {record['build']}, whose recipe names its source",
            f"  {json.loads((info / 'about.json').read_text()).get('home', '')}",
        ]
    (folder / "chart.js").mkdir()
    shutil.copy(CHART_LICENCE, folder / "chart.js")
    lines += ["chart.js: MIT", "  Debian's package libjs-chart.js", "  https://www.chartjs.org"]
    (folder / "README.txt").write_text("\n".join(lines) + "\n")


def check_is_whole(prefix: Path) -> None:
    """A build leaves out what it finds no library for. A release may not."""
    run(prefix / "bin/ulpgate", "serve", "--help")
    for target in ("cpu", "cuda", "xpu"):
        if not (prefix / f"lib/ulpgate/{target}.so").is_file():
            sys.exit(f"the wheel has no {target} target")


def main(build_folder: Path, dist: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        plain = build(build_folder, scratch / "plain")
        run("auditwheel", "repair", "--plat", PLATFORM, "--only-plat", "-w", scratch, plain)
        run("wheel", "unpack", "--dest", scratch / "tree", *scratch.glob("*.whl"))
        (tree,) = (scratch / "tree").iterdir()
        for file in tree.rglob("*"):
            forget_environment(file)
        add_licences(tree)
        check_is_whole(tree / "ulpgate/_native")
        dist.mkdir(exist_ok=True)
        print(run("wheel", "pack", "--dest-dir", dist, tree))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

"""The wheel, `cmake --install` and the .deb, each made from the build and used in a clean place."""

import shlex
import shutil
import sys
from pathlib import Path

from support.command import BUILD, ROOT
from support.installed import BARE, VERSION, Installed, call, pip_install

SYSTEMS_OWN = ("libc.", "libm.", "libmvec.", "libresolv.", "libstdc++.", "libgcc_s.", "libz.")
SWIGLU = """
import torch, ulpgate

@ulpgate.kernel("swiglu", dtypes="fp32")
def swiglu(gate, up):
    return torch.nn.functional.silu(gate) * up
"""


def check_plug_ins(installed):
    """One is built through find_package and one through pkg-config, and both are fuzzed."""
    prefix, source = installed.prefix, ROOT / "tests" / "install" / "plugin"
    cmake = shutil.which("cmake")
    installed.run(cmake, "-S", source, "-B", "plugin", f"-DCMAKE_PREFIX_PATH={prefix}")
    installed.run(cmake, "--build", "plugin")
    report = installed.fuzz("--target", "plugin/libplugin.so", "--runs", 50)
    assert sum(result["cases"] for result in report["results"]) >= 50

    flags = installed.run(
        "pkg-config", "--cflags", "ulpgate", PKG_CONFIG_PATH=prefix / "lib/pkgconfig"
    )
    example = prefix / "share/doc/ulpgate/examples/c/buggy_rms_norm.c"
    installed.run("cc", "-shared", "-fPIC", *shlex.split(flags), example, "-o", "buggy.so", "-lm")
    report = installed.fuzz("--target", "./buggy.so", "--dtype", "fp32", "--runs", 100, status=1)
    assert report["findings"][0]["name"] == "rms_norm"
    assert (prefix / "include/ulpgate/fallback/dlpack/dlpack.h").is_file()


def test_the_wheel_holds_all_that_it_needs_and_leaves_the_users_python_alone(tmp_path):
    settings = ["cmake.source-dir=tests/install/prebuilt", f"cmake.define.BUILD={BUILD}"]
    pip = [sys.executable, "-m", "pip", "wheel", "--no-build-isolation", "--no-index"]
    call(*pip, *[f"--config-settings={each}" for each in settings], "--wheel-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob(f"ulpgate-{VERSION}-py3-none-linux_*.whl")
    installed = pip_install(tmp_path, "--no-index", wheel)
    installed.check()
    check_plug_ins(installed)

    for file in ("bin/ulpgate", "lib/libulpgate.so"):
        lines = installed.run("ldd", installed.prefix / file).splitlines()
        outside = [line.strip() for line in lines if "=>" in line and str(tmp_path) not in line]
        assert outside and all(line.startswith(SYSTEMS_OWN) for line in outside), outside

    # The worker's Python is another, in which nothing from beside our package may show.
    (installed.prefix.parents[1] / "numpy.py").write_text("raise SystemExit('shadowed')")
    (tmp_path / "mine.py").write_text(
        f"import numpy{SWIGLU}assert {str(tmp_path)!r} in ulpgate.__file__"
    )
    path = f"{Path(sys.executable).parent}:{BARE['PATH']}"
    report = installed.fuzz("--target", "mine.py", "--device", "cpu", "--runs", 20, PATH=path)
    assert sum(result["cases"] for result in report["results"]) >= 20


def test_cmake_installs_into_a_prefix_that_can_be_moved(tmp_path):
    call("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved é")
    (site,) = prefix.glob("lib/python3*/site-packages")
    installed = Installed(tmp_path, prefix / "bin/ulpgate", prefix, "python3", {"PYTHONPATH": site})
    installed.check()
    check_plug_ins(installed)
    assert "ulpgate fuzz" in installed.run("man", "ulpgate", MANPATH=prefix / "share/man")
    assert not (prefix / "lib/ulpgate/bundled").exists()


def test_the_deb_installs_names_its_libraries_and_is_removed_whole(tmp_path):
    call("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    (deb,) = tmp_path.glob(f"ulpgate_{VERSION}_*.deb")
    depends = call("dpkg-deb", "--field", deb, "Depends")
    assert all(name in depends for name in ("libjansson4", "libopenblas0", "libpq5")), depends

    root = tmp_path / "root"
    (root / "var/lib/dpkg").mkdir(parents=True)
    dpkg = ["dpkg", f"--root={root}", "--force-not-root,depends,bad-path,script-chrootless"]
    call(*dpkg, f"--log={tmp_path}/log", "--install", deb)
    site = {"PYTHONPATH": root / "usr/lib/python3/dist-packages"}
    installed = Installed(tmp_path, root / "usr/bin/ulpgate", root / "usr", "python3", site)
    installed.check()
    check_plug_ins(installed)
    assert list(root.rglob("__pycache__"))
    call(*dpkg, f"--log={tmp_path}/log", "--remove", "ulpgate")
    assert not (root / "usr").exists()

"""The wheel, `cmake --install` and the .deb, each made from the build and used in a clean place."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.actions import actionlint
from support.command import BUILD, ROOT
from support.installed import BARE, VERSION, Installed, call, ordinary_home, pip_install

SYSTEMS_OWN = ("libc.", "libm.", "libmvec.", "libresolv.", "libstdc++.", "libgcc_s.", "libz.")
SWIGLU = """
import torch, ulpgate

@ulpgate.kernel("swiglu", dtypes="fp32")
def swiglu(gate, up):
    return torch.nn.functional.silu(gate) * up
"""


@pytest.fixture
def home():
    with ordinary_home() as folder:
        yield folder


@pytest.mark.soak
def test_the_wheel_holds_all_that_it_needs_and_leaves_the_users_python_alone(home):
    settings = ["cmake.source-dir=tests/install/prebuilt", f"cmake.define.BUILD={BUILD}"]
    pip = [sys.executable, "-m", "pip", "wheel", "--no-build-isolation", "--no-index"]
    call(*pip, *[f"--config-settings={each}" for each in settings], "--wheel-dir", home, ROOT)
    (wheel,) = home.glob(f"ulpgate-{VERSION}-py3-none-linux_*.whl")
    installed = pip_install(home, "--no-index", wheel)
    installed.check()
    installed.check_plug_ins()

    for file in ("bin/ulpgate", "lib/libulpgate.so"):
        lines = installed.run("ldd", installed.prefix / file).splitlines()
        outside = [line.strip() for line in lines if "=>" in line and str(home) not in line]
        assert outside and all(line.startswith(SYSTEMS_OWN) for line in outside), outside

    # The worker's Python is another, in which nothing from beside our package may show.
    (installed.prefix.parents[1] / "numpy.py").write_text("raise SystemExit('shadowed')")
    (home / "mine.py").write_text(f"import numpy{SWIGLU}assert {str(home)!r} in ulpgate.__file__")
    installed.who = {}  # who alone can be sure to reach the suite's PyTorch
    path = f"{Path(sys.executable).parent}:{BARE['PATH']}"
    report = installed.fuzz("--target", "mine.py", "--device", "cpu", "--runs", 20, PATH=path)
    assert sum(result["cases"] for result in report["results"]) >= 20


def test_cmake_installs_into_a_prefix_that_can_be_moved(home):
    call("cmake", "--install", BUILD, "--prefix", home / "first")
    prefix = (home / "first").rename(home / "moved é")
    (site,) = prefix.glob("lib/python3*/site-packages")
    installed = Installed(home, prefix / "bin/ulpgate", prefix, "python3", {"PYTHONPATH": site})
    installed.check()
    installed.check_plug_ins()
    assert "ulpgate fuzz" in installed.run("man", "ulpgate", MANPATH=prefix / "share/man")
    assert not (prefix / "lib/ulpgate/bundled").exists()


@pytest.mark.soak  # for the time that dpkg-shlibdeps takes
def test_the_deb_installs_names_its_libraries_and_is_removed_whole(home):
    call("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", home)
    (deb,) = home.glob(f"ulpgate_{VERSION}_*.deb")
    depends = call("dpkg-deb", "--field", deb, "Depends")
    assert all(name in depends for name in ("libjansson4", "libopenblas0", "libpq5")), depends

    root = home / "root"
    (root / "var/lib/dpkg").mkdir(parents=True)
    dpkg = ["dpkg", f"--root={root}", "--force-not-root,depends,bad-path,script-chrootless"]
    call(*dpkg, f"--log={home}/log", "--install", deb)
    site = {"PYTHONPATH": root / "usr/lib/python3/dist-packages"}
    installed = Installed(home, root / "usr/bin/ulpgate", root / "usr", "python3", site)
    installed.check()
    installed.check_plug_ins()
    call("python3", "-c", "import ulpgate", env=BARE | site, cwd=home)  # as one who may write there
    assert list(root.rglob("__pycache__"))
    call(*dpkg, f"--log={home}/log", "--remove", "ulpgate")
    assert not (root / "usr").exists()


def test_a_users_build_needs_no_server_and_takes_no_warning_for_an_error(tmp_path):
    """The soak builds it. Here, what stands nearest to the server is only compiled."""
    for folder in call("pkg-config", "--variable=pc_path", "pkg-config").strip().split(":"):
        for file in Path(folder).glob("*.pc"):
            if file.stem != "libpq" and not (tmp_path / file.name).exists():
                (tmp_path / file.name).symlink_to(file)
    words = ["cmake", "-S", ROOT, "-B", tmp_path / "build", "-DULPGATE_CUDA=OFF"]
    environment = BARE | {"PKG_CONFIG_LIBDIR": tmp_path}
    said = subprocess.run(words, env=environment, capture_output=True, text=True, check=True).stderr
    assert "libpq was not found, so these commands are left out: serve," in " ".join(said.split())

    entries = json.loads((tmp_path / "build/compile_commands.json").read_text())
    commands = {str(Path(e["file"]).relative_to(ROOT)): shlex.split(e["command"]) for e in entries}
    assert "cli/commands/post.c" in commands and "cli/commands/serve.c" not in commands
    assert not any("-Werror" in command for command in commands.values())
    assert "-Werror" in (BUILD / "compile_commands.json").read_text()
    for file, command in commands.items():
        if file.startswith(("cli/", "dashboard/")):
            call(*command, "-fsyntax-only", cwd=tmp_path)


def test_the_release_workflow_passes_actionlint(tmp_path):
    call("git", "init", tmp_path)
    shutil.copytree(ROOT / ".github", tmp_path / ".github")
    assert (run := actionlint(tmp_path)).status == 0, run

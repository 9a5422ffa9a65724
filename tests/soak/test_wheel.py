"""The wheel that `./dev wheel` makes, as an ordinary user installs it, and on its oldest glibc."""

import fcntl
import json
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from support.actions import Actions, git, prebuilt_action, released
from support.command import ROOT
from support.dashboard import Server
from support.github import GitHub
from support.installed import BARE, ORDINARY, VERSION, Installed, call, ordinary_home
from support.tls import https

TOOLS = ROOT / "build/wheel/env"
NAME = f"ulpgate-{VERSION}-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl"


@pytest.fixture(scope="module")
def wheel():
    with ordinary_home() as folder:
        with (ROOT / "dev").open() as lock:  # several test processes may ask at once
            fcntl.flock(lock, fcntl.LOCK_EX)
            call(ROOT / "dev", "wheel")
            shutil.copy(ROOT / "dist" / NAME, folder)
        yield folder / NAME


@pytest.fixture(scope="module")
def installed(wheel):
    home = wheel.parent
    user = Installed(home, home / "venv/bin/ulpgate", None, home / "venv/bin/python")
    user.run("python3", "-m", "venv", "venv")
    user.run(user.python, "-m", "pip", "install", "--no-index", wheel)
    user.prefix = Path(user.run(user.command, "--prefix").strip())
    return user


def test_auditwheel_accepts_it_for_glibc_2_17_and_it_is_small(wheel):
    said = " ".join(call(TOOLS / "bin/auditwheel", "show", wheel).split())
    assert 'consistent with the following platform tag: "manylinux_2_17_x86_64"' in said
    assert wheel.stat().st_size < 30 << 20


def test_it_has_its_libraries_licences_and_no_path_of_its_build(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        assert [name for name in names if bytes(ROOT) in archive.read(name)] == []
    assert not [name for name in names if "lib/ulpgate/bundled" in name]  # as pip's own builds have
    licensed = {m[1] for name in names if (m := re.search("/licenses/bundled/(.+?)/.", name))}
    assert {"openblas", "libcurl", "openssl", "libpq", "gnutls", "chart.js"} <= licensed


def test_it_fuzzes_and_builds_plug_ins(installed):
    installed.check()
    installed.check_plug_ins()


def test_it_serves_and_looks_for_this_systems_authorities(installed, tmp_path):
    options = {"cwd": installed.folder, "env": BARE, **ORDINARY}
    report = shutil.copy(ROOT / "tests/formats/1/report.json", installed.folder)
    with Server("--data", "data", program=installed.command, **options) as server:
        assert "Chart.js v3" in server.request("/assets/chart.js").text
        token = server.project("mine").token
        with https(server.url, tmp_path) as (url, trusting):
            words = [installed.command, "post", report, "--server", url, "--attempts", 1]
            said = installed.run(
                "sh", "-c", '"$@" 2>&1', "sh", *words, status=3, ULPGATE_TOKEN=token
            )
            assert "its certificate is not trusted" in said  # and not that none could be read
            trusted = shutil.copy(trusting["SSL_CERT_FILE"], installed.folder)
            installed.run(*words, ULPGATE_TOKEN=token, SSL_CERT_FILE=trusted)
        assert server.request("/api/v1/projects/mine/overview", token=token).json["series"]


def test_its_library_shares_no_blas_with_the_process_that_loads_it(installed):
    symbols = call("nm", "--dynamic", installed.prefix / "lib/libulpgate.so").splitlines()
    defined = [words[2] for words in map(str.split, symbols) if len(words) == 3]
    assert defined and all(name.startswith("ug_") for name in defined)
    assert not [line for line in symbols if "blas" in line and " ug_" not in line]


def test_it_judges_triton_and_pytorch_beside_numpy(installed, tmp_path):
    """In the suite's Python, which only its owner can be sure to reach."""
    owner = Installed(tmp_path, installed.command, installed.prefix, sys.executable, who={})
    example = installed.prefix / "share/doc/ulpgate/examples/python/rms_norm.py"
    flags = "--device", "cpu", "--dtype", "fp32", "--runs", 30
    report = owner.fuzz("--target", example, *flags, ULPGATE_PYTHON=sys.executable)
    assert report["results"] and all(r["tier"] in ("fused", "eager") for r in report["results"])
    script = f"""
import numpy, pytest, torch, ulpgate
assert {str(installed.folder)!r} in ulpgate.__file__
a, b = torch.randn(2, 64, 64)
ulpgate.assert_matches(lambda a, b: torch.from_numpy(a.numpy() @ b.numpy()), torch.mm, (a, b))
with pytest.raises(ulpgate.Finding):
    ulpgate.assert_matches(lambda a, b: a @ b * 1.01, torch.mm, (a, b))
"""
    owner.run(sys.executable, "-c", script, PYTHONPATH=installed.prefix / "lib/ulpgate/python")


def test_it_runs_on_glibc_2_17_which_has_no_libmvec(installed):
    """That of CentOS 7, from the compiler's sysroot. The ops are those that call libmvec."""
    folder = installed.folder / "old"
    shutil.copytree(
        TOOLS / "x86_64-conda-linux-gnu/sysroot/lib64",
        folder / "glibc",
        symlinks=True,
        ignore=shutil.ignore_patterns("*.a", "gconv", "locale"),
    )
    for name in ("libz.so.1", "libgcc_s.so.1", "libstdc++.so.6"):
        shutil.copy(TOOLS / "lib" / name, folder / "glibc")
    for name in ("ulpgate", "ulpgate.libs"):
        shutil.copytree(installed.prefix.parents[1] / name, folder / name)
    command = folder / "ulpgate/_native/bin/ulpgate"
    call(TOOLS / "bin/patchelf", "--set-interpreter", folder / "glibc/ld-2.17.so", command)
    old = Installed(installed.folder, command, None, None)
    path = {"LD_LIBRARY_PATH": folder / "glibc"}
    loaded = old.run(command, LD_TRACE_LOADED_OBJECTS="1", **path)
    assert f"{folder}/glibc/libc.so.6" in loaded and " /lib" not in loaded

    ops = "geglu", "dyt", "kl_div", "cross_entropy", "rope", "linear_cross_entropy"
    report = old.fuzz(*ops, "--target", "cpu", "--runs", 1000, **path)
    assert {result["tier"] for result in report["results"]} == {"fused"}
    example = installed.prefix / "share/doc/ulpgate/examples/c/buggy_rms_norm.c"
    aborting = example.read_text().replace("    return sum;", "    __builtin_trap();")
    (folder / "traps.c").write_text(aborting)
    headers = f"-I{installed.prefix}/include", f"-I{installed.prefix}/include/ulpgate/fallback"
    call(
        TOOLS / "bin/cc",
        "-shared",
        "-fPIC",
        *headers,
        "traps.c",
        "-o",
        "traps.so",
        "-lm",
        cwd=folder,
    )
    report = old.fuzz("--target", folder / "traps.so", "--runs", 5, status=1, **path)
    assert "SIGILL" in json.dumps(report["findings"])


def test_the_action_installs_it_and_builds_nothing(wheel, tmp_path):
    action, repository = prebuilt_action(tmp_path / "action"), tmp_path / "library"
    git(tmp_path, "init", "-q", repository)
    git(repository, "commit", "-qm", "Begin", "--allow-empty")
    plug_in = ROOT / "tests/install/plugin"
    steps = [
        {"uses": "example/ulpgate@main", "with": {"mode": "install", "cuda": "true"}},
        {"run": f"cmake -S {plug_in} -B build && cmake --build build"},
        {"run": "ulpgate fuzz --target build/libplugin.so --runs 50 --jobs 1"},
    ]
    with released(action, wheel, tmp_path) as (server, _), GitHub(tmp_path) as github:
        environment = github.environment(git(repository, "rev-parse", "HEAD"))
        run = Actions(tmp_path, repository, github, action).start(
            {"jobs": {"job": {"steps": steps}}}, environment | {"GITHUB_SERVER_URL": server}
        )
        run.context["action_repository"] = "example/ulpgate"
        assert (ran := run.job("job")).status == 0, ran
    assert not (action / ".calls").exists() and not run.cache

"""An ordinary user builds the last commit with what environment.yml gives, and nothing else."""

import os
import shutil
from pathlib import Path

from support.command import ROOT
from support.dashboard import Server
from support.installed import BARE, ORDINARY, Installed, call, ordinary_home

# How this machine reaches conda-forge.
NETWORK = {k: v for k, v in os.environ.items() if k.upper().endswith(("_PROXY", "_CERT_FILE"))}


def test_it_builds_without_the_servers_libraries_and_then_with_them():
    with ordinary_home() as home:
        env, micromamba = home / "env", shutil.copy(shutil.which("micromamba"), home)
        user = Installed(home, env / "bin/ulpgate", None, env / "bin/python")
        call(
            "git", "archive", "--prefix=source/", "--output", home / "source.tar", "HEAD", cwd=ROOT
        )
        user.run("tar", "--extract", "--file", "source.tar")

        def conda(command, *words):
            return user.run(micromamba, command, "--yes", "--prefix", env, *words, **NETWORK)

        def build():
            script = f"pip install -v --no-build-isolation -Cbuild-dir={home}/build ./source 2>&1"
            jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", "")
            words = [micromamba, "run", "--prefix", env, "sh", "-c", script]
            said = user.run(*words, ULPGATE_CUDA="OFF", CMAKE_BUILD_PARALLEL_LEVEL=jobs)
            user.prefix = Path(user.run(user.command, "--prefix").strip())
            return " ".join(said.split())

        conda("create", "--file", "source/environment.yml")
        conda("remove", "--force", "libpq", "libmicrohttpd")
        assert "libpq was not found, so these commands are left out: serve," in build()
        user.check()
        user.check_plug_ins()
        assert "--server" in user.run(user.command, "post", "--help")
        refusal = user.run("sh", "-c", '"$0" serve 2>&1', user.command, status=3)
        assert "this build has no `serve`, since libpq was not found" in refusal
        assert "not found" not in user.run("ldd", user.prefix / "bin/ulpgate")

        conda("install", "--file", "source/environment.yml")
        assert "left out: serve" not in build()
        with Server(
            "--data", "data", program=user.command, cwd=home, env=BARE, **ORDINARY
        ) as server:
            assert server.request("/healthz").status == 200

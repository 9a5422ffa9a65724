"""Reads the manual's examples, and runs them as a reader would."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys

from support.command import BUILD, ROOT
from support.dashboard import free_port

FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)

# Stands in for the command, and only shortens a fuzzing run.
SHORTENED = """#!/bin/bash
if [[ $1 == fuzz ]]; then
    words=() runs=60
    [[ $* != *"--target cpu"* ]] || runs=400 # it has many ops, and each needs a sharp case
    while (($#)); do
        if [[ $1 == --time ]]; then shift; else words+=("$1"); fi
        shift
    done
    set -- "${words[@]}" --runs "$runs" --seed 1
fi
exec "$REAL" "$@"
"""
READER = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "reader"), ("EMAIL", "reader@example.org"))
}


def blocks(page, language):
    return [text for marked, text in FENCE.findall(page.read_text()) if marked == language]


def workflow_of_the_action():
    return blocks(ROOT / "docs/guide/gate.md", "yaml")[0]


def commands_in(text):
    joined = text.replace("\\\n", "")
    for line in re.findall(r"^ *(?:\$ |\w+=\S+ )?ulpgate ([a-z].*)", joined, re.MULTILINE):
        yield shlex.split(re.split(r"  | [#&|]", line)[0])


def run_script(ulpgate, script, checkout=ROOT):
    """Gives what it printed. A line must exit with 0, unless it ends in `# exits with N`."""
    folder = ulpgate.folder / "reader"
    folder.mkdir()
    if "examples/" in script:
        for name in ("examples", "kernels/include", "oracle/include"):
            shutil.copytree(checkout / name, folder / name)
    command = ulpgate.folder / "bin/ulpgate"
    command.parent.mkdir()
    command.write_text(SHORTENED)
    command.chmod(0o755)
    script = script.replace("serve &", "serve --listen 127.0.0.1:8080 &")
    script = script.replace(":8080", f":{free_port()}")
    script = re.sub(r" +# exits with (\d).*", r" && exit 99 || [ $? = \1 ]", script)
    path = f"{command.parent}:{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    real = BUILD / "ulpgate"
    variables = {"REAL": real, "ULPGATE_COMMAND": real, "PYTHONPATH": ROOT / "python"}
    with (ulpgate.folder / "log").open("w+") as log:
        shell = subprocess.Popen(
            ["bash", "-ex", "-c", script],
            cwd=folder,
            env=ulpgate.environment(PATH=path, **variables, **READER),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        os.waitid(os.P_PID, shell.pid, os.WEXITED | os.WNOWAIT)
        os.killpg(shell.pid, signal.SIGTERM)  # a server that it left in the background
        log.seek(0)
        printed = log.read()
    assert shell.wait() == 0, printed
    return printed

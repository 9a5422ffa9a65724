"""The private PostgreSQL, and what survives when it or the server is killed."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support.command import BUILD
from support.dashboard import Server, as_account, finding, op, open_folder, report
from support.processes import children_of, is_running, wait_until

POSTERS, EACH, RESULTS = 32, 3, 20


def postgresql_of(server):
    [leader] = children_of(server.process.pid)
    return [leader, *children_of(leader)]


def listening_ports(pid):
    files = {os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir()}
    tables = [path.read_text() for path in Path(f"/proc/{pid}/net").glob("tcp*")]
    rows = [line.split() for table in tables for line in table.splitlines()[1:]]
    return [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in files]


def test_it_is_private_shared_with_commands_and_ends_with_the_server(ulpgate, tmp_path):
    home = tmp_path / "closed home"
    home.mkdir(mode=0o700)
    data = home / ("a long 'name', " * 10) / "data"
    unhelpful = os.environ | {"PGPORT": "1", "PGUSER": "x", "PGDATA": "x", "PATH": "/nowhere"}
    with Server("--data", data, env=unhelpful) as server:
        project = server.project("mine")
        project.post(report(1))
        assert "1 report" in server.command("export", tmp_path / "dump")
        processes = postgresql_of(server)
        assert listening_ports(server.process.pid) and not listening_ports(processes[0])
        status = (data / "postgres").stat()
        assert (status.st_mode & 0o777, status.st_uid) == (0o700, os.geteuid())

        second = ulpgate("serve", "--listen", "127.0.0.1:0", "--data", data)
        assert second.status == 3 and "already being served" in second.err
        assert server.stop() == 0
        assert not any(map(is_running, processes))

        assert "mine" in server.command("token", "list")
        server.start()
        processes = postgresql_of(server)
        server.stop(signal.SIGKILL)
        wait_until(lambda: not any(map(is_running, processes)))
        server.start()
        assert len(project.history()) == 1


@pytest.mark.soak
def test_an_ordinary_user_needs_no_flags_and_can_make_a_token_first():
    folder = open_folder("nobody")
    try:
        (folder / "lib").mkdir()
        shutil.copy(BUILD / "lib" / "libulpgate.so", folder / "lib")
        program = shutil.copy(BUILD / "ulpgate", folder)
        options = {"cwd": folder, **as_account("nobody")}
        create = [program, "token", "create"]
        both = [subprocess.Popen(create, stdout=subprocess.PIPE, **options) for _ in range(2)]
        tokens = [process.communicate()[0].decode().strip() for process in both]
        with Server(program=program, **options) as server:
            for n, token in enumerate(tokens):
                answer = server.request("/api/v1/reports", "POST", json.dumps(report(n)), token)
                assert (answer.status, answer.json["project"]) == (201, "default")
    finally:
        shutil.rmtree(folder)


@pytest.mark.soak
def test_kills_among_32_posters_lose_nothing_and_store_nothing_twice(ulpgate, tmp_path):
    results = [op(f"op{i}", "wrong") for i in range(RESULTS)]
    for n in range(POSTERS * EACH):
        path = tmp_path / str(n % POSTERS) / f"{n}.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(report(n, results, [finding("op0")])))

    with Server("--data", tmp_path / "data", stderr=subprocess.DEVNULL) as server:
        project = server.project("mine")
        post = ("post", "--server", server.url, "--attempts", 30)
        posters = [ulpgate.start(*post, i, ULPGATE_TOKEN=project.token) for i in range(POSTERS)]

        def stored():
            answer = server.request("/api/v1/projects/mine/runs")
            return len(answer.json["main"]) if answer.status == 200 else 0

        try:
            wait_until(lambda: stored() >= 8)
            for pid in postgresql_of(server):
                if is_running(pid):
                    os.kill(pid, signal.SIGKILL)
            at_first_kill = wait_until(stored)
            wait_until(lambda: stored() >= at_first_kill + 8)
            server.stop(signal.SIGKILL)
            server.start()
            assert stored() < POSTERS * EACH, "the kills came too late to show anything"
        finally:
            runs = [ulpgate.finish(poster) for poster in posters]

        # Each report was acknowledged, and so was never sent again.
        assert all(run.status == 0 and run.out.count("stored: ") == EACH for run in runs), runs
        listed = project.get("runs")["main"]
        subjects = [f"commit {n}" for n in range(POSTERS * EACH)]
        assert [run["subject"] for run in reversed(listed)] == subjects
        assert all(run["counts"] == {"wrong": RESULTS} for run in listed)
        assert [point["subject"] for point in project.history(f"op{RESULTS - 1}")] == subjects
        [found] = project.get("findings")["findings"]
        assert project.get(f"findings/{found['id']}")["sightings"] == len(subjects)
        assert f"{len(subjects)} reports" in server.command("export", tmp_path / "dump")

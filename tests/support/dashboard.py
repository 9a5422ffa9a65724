"""A running `ulpgate serve`, a PostgreSQL for `--database`, and reports to post."""

import contextlib
import hashlib
import http.client
import json
import os
import pwd
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from support.command import BUILD
from support.processes import wait_until

NOW = int(time.time())


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def as_account(name):
    """Keywords for subprocess that leave root, if we are root."""
    account = pwd.getpwnam(name)
    dropped = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
    return dropped if os.geteuid() == 0 else {}


def open_folder(account):
    """A temporary folder of that account's. Those of pytest are closed to it."""
    folder = Path(tempfile.mkdtemp(prefix="ulpgate-"))
    if os.geteuid() == 0:
        shutil.chown(folder, account)
    return folder


class Postgres:
    """A server of the test's own, on loopback, that ulpgate knows only by its address."""

    def __init__(self):
        versions = Path("/usr/lib/postgresql").glob("*/bin/initdb")
        self.programs = max(versions, key=lambda path: int(path.parts[-3])).parent
        self.folder, self.port = open_folder("nobody"), free_port()
        self.account = {"cwd": "/", "stdout": subprocess.DEVNULL, **as_account("nobody")}
        flags = ["--no-sync", "--no-locale", "-EUTF8", "-Utester", "-Atrust"]
        subprocess.run([self.programs / "initdb", *flags, self.folder], check=True, **self.account)
        self.start()

    def start(self):
        flags = ["-D", self.folder, "-p", str(self.port), "-h", "127.0.0.1", "-k", "", "-F"]
        self.process = subprocess.Popen(
            [self.programs / "postgres", *flags], stderr=subprocess.DEVNULL, **self.account
        )
        ready = [self.programs / "pg_isready", "-qd", self.url("postgres")]
        wait_until(lambda: subprocess.run(ready, check=False).returncode == 0)

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait()

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)

    def url(self, database):
        return f"postgresql://tester@127.0.0.1:{self.port}/{database}"

    def sql(self, database, statement):
        command = [self.programs / "psql", "-XAtq", self.url(database), "-c", statement]
        return subprocess.check_output(command, text=True).strip()

    def create(self, database):
        self.sql("postgres", f"CREATE DATABASE {database}")
        return self.url(database)


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)


class Server:
    """`store` is ("--data", folder) or ("--database", url)."""

    def __init__(self, *store, flags=(), program=BUILD / "ulpgate", port=0, **options):
        self.store, self.flags, self.program, self.port = store, flags, program, port
        self.options = options
        self.start()

    def start(self):
        words = [self.program, "serve", "--listen", f"127.0.0.1:{self.port}", *self.store]
        self.process = subprocess.Popen(
            [*words, *self.flags], stdout=subprocess.PIPE, text=True, **self.options
        )
        found = re.search(r"http://127.0.0.1:(\d+)", self.process.stdout.readline())
        assert found, f"serve ended with status {self.process.wait()}"
        self.url, self.port = found[0], int(found[1])

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        self.process.stdout.close()
        return self.process.wait(timeout=120)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def command(self, *words):
        """Runs `token` or `export` on the same store, and gives what it printed."""
        words = [self.program, *map(str, words), *self.store]
        return subprocess.check_output(words, text=True, **self.options).strip()

    def project(self, name):
        return Project(self, name, self.command("token", "create", "--project", name))

    def request(self, path, method="GET", body=None, token=None, **headers):
        if token:
            headers["Authorization"] = f"Bearer {token}"
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        with contextlib.closing(connection):
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read().decode())


@dataclass
class Project:
    server: Server
    name: str
    token: str

    def send(self, report):
        body = json.dumps(report).encode() if isinstance(report, dict) else report
        return self.server.request("/api/v1/reports", "POST", body, self.token)

    def post(self, report):
        """Gives the run's id."""
        answer = self.send(report)
        assert answer.status == 201, answer.text
        return answer.json["run"]

    def fetch(self, path):
        answer = self.server.request(f"/api/v1/projects/{self.name}/{path}", token=self.token)
        assert answer.status == 200, answer.text
        return answer

    def get(self, path):
        return self.fetch(path).json

    def cell(self, name="rms_norm", **keys):
        wanted = {"name": name, **keys}.items()
        [cell] = [cell for cell in self.get("overview")["series"] if wanted <= cell.items()]
        return cell

    def history(self, name="rms_norm", **keys):
        return self.get(f"series/{self.cell(name, **keys)['id']}")["points"]

    def page(self, path=""):
        return f"{self.server.url}/p/{self.name}/{path}"


def iso(seconds):
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def sha(number):
    return hashlib.sha1(str(number).encode()).hexdigest()


def op(name="rms_norm", tier="fused", score=0.1, **keys):
    """A result; `tier` may also be a status."""
    judged = tier not in ("skipped", "undecided", "error")
    output = {"tier": tier, "cases": 100, "evidence": 90, "worst_score": 0.9, "mean_score": score}
    return {
        "kind": "op",
        "name": name,
        "dtype": "bf16",
        "target": "mine",
        "runner": "h100",
        "status": "judged" if judged else tier,
        "tier": tier if judged else None,
        "cases": 100 if judged else 0,
        "outputs": {"y": output} if judged else {},
        "trials": {"pinned": {"tiers": {"y": tier}}} if judged else {},
    } | keys


def model(name="mini_llama3", tier="eager", drift=1.2, level=1e-3, **keys):
    exact = [5 * 0.95**step for step in range(32)]
    tolerance = {"value": 0.4 * level, "level": level, "limit": 4 * level, "noise": 6.5}
    layers = {f"layers.{i}": drift * (0.7 + i / 10) for i in range(4)}
    figures = {
        "kind": "model",
        "variant": "logits",
        "size": "small",
        "drift": {"value": drift, "limit": 3.1, "step": 16, "parameter": "w", "layers": layers},
        "tolerance": dict.fromkeys(["losses", "log_probabilities", "weights"], tolerance),
        "level": level,
        "curves": {"loss": [x + 1e-3 for x in exact], "exact": exact, "band": [5e-3] * 32},
    }
    return op(name, tier) | figures | keys


def retired(name, **keys):
    place = {key: op(name)[key] for key in ("target", "runner", "kind", "name", "dtype")}
    return place | {"reason": "nobody used it"} | keys


def case(name="rms_norm", width=7):
    return {"format": 1, "op": name, "dtype": "bf16", "sizes": {"rows": 2, "width": width}}


def recheck(name="rms_norm", tier="fused", **keys):
    return {"case": case(name, **keys), "tiers": {"y": tier}}


def finding(name="rms_norm", label="3f9a", **keys):
    return {
        "id": f"{name}-{label}",
        "name": name,
        "dtype": "bf16",
        "target": "mine",
        "runner": "h100",
        "kind": "value",
        "tier": "wrong",
        "tensor": "y",
    } | keys


def report(commit, results=None, findings=(), torch="2.11", **run):
    """Of `ci` at the commit of that number, in a full clone of a straight history."""
    results = [op()] if results is None else results
    places = sorted({(result["target"], result["runner"]) for result in results})
    at = NOW - 40000 + commit
    usual = {
        "id": f"run-{commit}",
        "started": iso(at),
        "commit": sha(commit),
        "subject": f"commit {commit}",
        "commit_time": iso(at),
        "parents": [sha(commit - 1)],
        "ancestors": [sha(n) for n in range(commit - 1, max(-1, commit - 101), -1)],
        "depth": commit + 1,
        "branch": "main",
        "default_branch": "main",
        "pull_request": None,
        "dirty": False,
    }
    return {
        "format": 1,
        "command": "ci",
        "rule": 1,
        "run": usual | run,
        "environments": [
            {"target": target, "runner": runner, "device": "a GPU", "torch": torch}
            for target, runner in places
        ],
        "results": results,
        "findings": list(findings),
    }

"""Tokens, bad requests, slow clients, files to download, and an existing PostgreSQL."""

import contextlib
import csv
import io
import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor, as_completed
from xml.etree import ElementTree

import pytest
from support.command import BUILD
from support.dashboard import NOW, Server, as_account, finding, iso, model, op, report

REPORTS = "/api/v1/reports"


def nothing_stored(project):
    return project.get("runs") == {"main": [], "other": []}


def start_request(server, text):
    client = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    client.sendall(text.encode())
    return client


def test_writing_needs_a_live_token_that_may_write(server, postgres, project):
    body = json.dumps(report(1))
    reader = server.command("token", "create", "--project", project.name, "--read-only")
    for token, status in [(None, 401), (project.token + "0", 401), (reader, 403)]:
        answer = server.request(REPORTS, "POST", body, token)
        assert (answer.status, "token" in answer.json["error"]) == (status, True)
    assert server.request(REPORTS, "POST", body, Cookie=f"ulpgate={project.token}").status == 401

    listed = json.loads(server.command("token", "list", "--project", project.name, "--json", "-"))
    assert [token["access"] for token in listed] == ["write", "read"]
    server.command("token", "revoke", listed[0]["id"])
    assert "revoked" in project.send(report(1)).json["error"]
    assert "revoked" in server.command("token", "list", "--project", project.name)
    assert nothing_stored(project)
    assert reader[-48:] not in postgres.sql("shared", "TABLE ulpgate.tokens")


def test_projects_are_apart(new_project):
    ours, theirs = new_project(), new_project()
    run = ours.post(report(1, findings=[finding()]))
    assert nothing_stored(theirs) and theirs.get("findings") == {"findings": [], "causes": []}
    for path in (f"runs/{run}", f"runs/{run}.csv", f"series/{ours.cell()['id']}"):
        assert ours.server.request(f"/api/v1/projects/{theirs.name}/{path}").status == 404
    assert theirs.post(report(1, findings=[finding()])) == run


def test_a_private_server_shows_a_project_only_to_its_tokens(server, new_project):
    ours, theirs = new_project(), new_project()
    run = ours.post(report(1))
    paths = [f"/p/{ours.name}/{rest}" for rest in ("", "badge.svg", f"runs/{run}.csv", "runs")]
    with Server(*server.store, flags=["--private"]) as private:
        for path in [*paths, f"/api/v1/projects/{ours.name}/overview"]:
            tokens = (None, theirs.token, ours.token)
            assert [private.request(path, token=t).status for t in tokens] == [401, 401, 200]
        assert private.request("/p/unknown/").status == private.request("/").status == 401
        listed = private.request("/api/v1/projects", token=ours.token).json["projects"]
        assert [project["name"] for project in listed] == [ours.name]
        assert private.request("/healthz").status == 200


def test_by_default_only_its_own_user_reads_without_a_token(server, project):
    path = f"/api/v1/projects/{project.name}/overview"

    def status_for_another_user(of):
        curl = ["curl", "-qso/dev/null", "-w%{http_code}", "--noproxy", "*", of.url + path]
        return int(subprocess.check_output(curl, cwd="/", **as_account("nobody")))

    assert [server.request(path, Host=h).status for h in ("localhost:1", "[::1]")] == [200, 200]
    assert status_for_another_user(server) == (401 if as_account("nobody") else 200)
    relayed = [{"X-Forwarded-Proto": "https"}, {"Via": "1.1 proxy"}, {"Host": "127.0.0.1.example"}]
    with Server(*server.store, flags=["--public"]) as public:
        assert status_for_another_user(public) == 200
        for headers in relayed:
            assert server.request(path, **headers).status == 401
            assert server.request(path, token=project.token, **headers).status == 200
            assert public.request(path, **headers).status == 200


def test_a_malformed_report_is_refused_with_the_cause_and_stores_nothing(project):
    deep = json.loads("[" * 100 + "]" * 100)
    for body, cause in [
        (b"", "not valid JSON"),
        (b'{"format": 1, "results": [', "line 1, column 26: not valid JSON"),
        (b'{"format": 1, "results": [], "x": "\xff"}', "not valid JSON"),
        (b"[]", "a report must be an object"),
        ({"format": 2}, "format 2 is newer"),
        ({"format": 1}, "results is missing"),
        (report(1, [op(), op("b", "great")]), 'results[1]: tier "great" is not one of'),
        (report(1, [op("x" * 300)]), "results[0]: name is longer than 256"),
        (report(1, [op(cases=-1)]), "results[0]: cases must be"),
        (report(1, [op("a\0b")]), "not valid JSON"),
        (report(1, findings=[finding(), 7]), "findings[1]: it must be an object"),
        (report(1, findings=[finding(also=[7])]), "findings[0]: also[0]: it must be an object"),
        (report(1) | {"retired": [{"kind": "op"}]}, "retired[0]: name is missing"),
        (report(1, started="tomorrow"), "run: started must be a time"),
        (report(1, started="2026-02-31T00:00:00Z"), "2026-02-31"),
        (report(1, parents=[3]), "run: parents[0] must name a commit"),
        (report(1, shard=[3, 2]), "run: shard[0] must be"),
        (report(1) | {"extra": deep}, "nested more than"),
    ]:
        answer = project.send(body)
        assert answer.status == 400 and cause in answer.json["error"], answer.text
    assert nothing_stored(project)


def test_an_oversized_report_is_refused(server, project):
    head = f"POST {REPORTS} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {project.token}\r\n"
    with start_request(server, f"{head}Content-Length: 99999999999\r\n\r\n") as unsent:
        assert b" 413 " in unsent.recv(100)
    chunked = iter([b" " * (1 << 20)] * 17)
    for body in (b" " * (17 << 20), chunked, b"[" + b"{}," * 200000 + b"{}]"):
        answer = project.send(body)
        assert (answer.status, "shards" in answer.json["error"]) == (413, True)
    assert server.request(REPORTS, "POST", b" " * (8 << 20)).status == 401
    assert nothing_stored(project)


def test_a_bad_address_is_refused(server, project):
    api = f"/api/v1/projects/{project.name}"
    for path, status in [
        ("/api/v2/projects", 404),
        ("/api/v1/projects/x';--/overview", 404),
        ("/assets/../sql/ingest.sql", 404),
        (f"{api}/runs/0123456789ab", 404),
        (f"{api}/runs/%ff", 404),
        (f"{api}/runs?limit=1;SELECT", 400),
        (f"{api}/runs?offset=-1", 400),
        ("/api/v1/cases", 401),
        (f"{api}/compare?a=%27", 404),
        (f"{api}/compare", 400),
        (REPORTS, 405),
    ]:
        answer = server.request(path)
        assert (answer.status, bool(answer.json["error"])) == (status, True), path
    assert server.request(api, "DELETE").headers["Allow"] == "GET, HEAD"


def test_slow_clients_cannot_starve_others(server, project):
    body = json.dumps(report(1))
    head = (
        f"POST {REPORTS} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {project.token}\r\n"
        f"Content-Length: {len(body)}\r\nExpect: 100-continue\r\n\r\n"
    )
    with contextlib.ExitStack() as stack:
        uploads = [stack.enter_context(start_request(server, head)) for _ in range(20)]
        assert all(b" 100 " in upload.recv(100) for upload in uploads)
        slow = []
        for _ in range(7):  # more than the server has places for
            slow += [stack.enter_context(start_request(server, "GET / HT")) for _ in range(100)]
            assert server.request("/healthz").json == {"status": "ok"}
        project.post(report(2))
        assert slow[0].recv(100) == b""
        uploads[0].sendall(body.encode())
        assert b" 201 " in uploads[0].recv(100)
    assert len(project.history()) == 2


def test_text_stays_text_in_csv_badges_headers_and_pages(server, project):
    name = "=1+1,\"</script><b>&'\n\x01"
    reproducer = {"name": '../"a\r\nSet-Cookie: x.py', "text": "<script>print()</script>"}
    found = finding(name, case={"op": name}, reproducer=reproducer)
    run = project.post(report(1, [op(name, "wrong")], [found], subject="@x'); DROP TABLE runs;--"))
    series = project.cell(name)["id"]
    for path in ("overview.csv", f"series/{series}.csv", f"runs/{run}.csv"):
        [row] = csv.DictReader(io.StringIO(project.fetch(path).text))
        assert (row["name"], row["subject"]) == ("'" + name, "'@x'); DROP TABLE runs;--")
        assert (row["tier"], row["score"]) == ("wrong", "0.1")

    badge = ElementTree.fromstring(project.fetch(f"series/{series}.svg").text)
    assert badge.get("aria-label") == "=1+1,\"</script><b>&'??: wrong"

    path = f"findings/{project.get('findings')['findings'][0]['id']}"
    download = project.fetch(f"{path}/reproducer")
    assert (download.text, download.headers["Set-Cookie"]) == (reproducer["text"], None)
    assert download.headers["Content-Disposition"].endswith('"_.__a__Set-Cookie__x.py"')
    assert project.get(f"{path}/case.json") == {"op": name}

    page = server.request(f"/p/{project.name}/{path}")
    assert "<b>" not in page.text and "<script>" not in page.text
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]


def test_a_badge_gives_the_worst_of_what_it_picks(project):
    def words(query=""):
        return ElementTree.fromstring(project.fetch(f"badge.svg?{query}").text).get("aria-label")

    assert words() == "ulpgate: no data"
    project.post(report(1, [op("dropped")]))
    project.post(report(2, [op(), op("dyt", "lossy"), op("rope", "skipped"), model()]))
    assert words("kind=op") == "ulpgate: lossy, 1 stale"
    assert words("name=mini_llama3") == "mini_llama3: eager, 1e-3"
    assert words("name=rope&label=RoPE") == "RoPE: skipped"
    assert words("name=dropped") == "dropped: stale"
    project.post(report(2, [op(tier="undecided", dtype="fp16")]))
    assert words("name=rms_norm") == "rms_norm: fused, 1 undecided"


def test_a_runner_that_falls_silent_does_not_turn_the_badge_green(project):
    def badge(query=""):
        drawn = ElementTree.fromstring(project.fetch(f"badge.svg?{query}").text)
        return drawn.get("aria-label"), drawn.findall(".//{*}rect")[-1].get("fill")

    old = [op(tier="wrong", runner="silent"), op("dyt", runner="silent")]
    project.post(report(1, old, started=iso(NOW - 4 * 86400)))
    _, red = badge()
    project.post(report(2, [op(), op("dyt")]))
    assert badge() == ("ulpgate: wrong, 2 stale", red)
    assert badge("name=dyt")[1] not in (red, badge("runner=h100")[1])


def test_a_token_for_a_new_dashboard_or_project_says_so(ulpgate):
    first, again, other = (ulpgate("token", "create", "--project", name) for name in "aab")
    assert f"new, empty dashboard in {ulpgate.folder}/.ulpgate/dashboard" in first.err
    assert again.err == "" and "a new project, b" in other.err
    assert all(len(run.out.split()) == 1 for run in (first, again, other))


def test_at_a_terminal_a_token_begins_a_dashboard_only_if_that_is_wanted(tmp_path):
    command = ["script", "-qec", f"{BUILD / 'ulpgate'} token create", "/dev/null"]
    run = subprocess.run(command, cwd=tmp_path, input="\n", capture_output=True, text=True)
    assert "Begin a new, empty one here?" in run.stdout and "holds no dashboard" in run.stdout
    assert run.returncode == 2 and not list(tmp_path.iterdir())


def test_it_reconnects_when_postgresql_comes_back(server, postgres, project):
    project.post(report(1))
    postgres.stop()
    try:
        assert server.request("/healthz").status == project.send(report(2)).status == 503
    finally:
        postgres.start()
    assert server.request("/healthz").status == 200
    project.post(report(2))


def test_a_read_that_takes_too_long_is_ended_and_a_post_is_not(server, postgres, project):
    url, path = postgres.url("shared"), f"/api/v1/projects/{project.name}/runs"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        Server("--database", f"{url}?options=-cstatement_timeout%3D3s") as hasty,
        ThreadPoolExecutor() as pool,
        subprocess.Popen([postgres.programs / "psql", "-XAtq", url], **pipes) as locker,
    ):
        print("BEGIN; LOCK ulpgate.runs; SELECT 'locked';", file=locker.stdin, flush=True)
        assert locker.stdout.readline() == "locked\n"
        post = pool.submit(hasty.request, REPORTS, "POST", json.dumps(report(1)), project.token)
        reads = [pool.submit(each.request, path) for each in (server, hasty)]
        assert next(as_completed(reads)) is reads[1]
        for answer in (read.result() for read in reads):
            assert answer.status == 503 and "took too long" in answer.json["error"]
    assert post.result().status == 201 and len(project.history()) == 1


def test_migrations_run_once_and_a_newer_schema_is_refused(ulpgate, postgres, database):
    store = ("--database", postgres.url(database))
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: ulpgate("token", "create", *store), range(3)))
    assert [run.status for run in runs] == [0, 0, 0]
    postgres.sql(database, "INSERT INTO ulpgate.migrations VALUES (999)")
    run = ulpgate("serve", "--listen", "127.0.0.1:0", *store)
    assert run.status == 2 and "schema 999 is newer" in run.err


def test_a_failed_migration_leaves_nothing(ulpgate, postgres, database):
    postgres.sql(database, "CREATE SCHEMA ulpgate; CREATE TABLE ulpgate.result_rows ()")
    run = ulpgate("token", "list", "--database", postgres.url(database))
    assert run.status == 3 and "001_schema.sql" in run.err
    tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'ulpgate'"
    assert postgres.sql(database, tables) == "result_rows"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["serve", "--listen", "8080"], "must be HOST:PORT"),
        (["serve", "--public", "--private"], "not both"),
        (["token", "create", "--data", "a", "--database", "b"], "not both"),
        (["token", "create", "--project", "../x"], "must be at most 64 letters"),
        (["token", "create", "--database", "postgresql://u:secret%zz@/d"], "must be like"),
        (["token", "revoke"], "usage"),
        (["token", "list"], "holds no dashboard"),
        (["export", "out"], "holds no dashboard"),
        (["post", "report.json"], "--server is needed"),
    ],
)
def test_bad_usage_names_the_cause_and_creates_nothing(ulpgate, words, cause):
    run = ulpgate(*words, ULPGATE_SERVER="")
    assert run.status == 2 and cause in run.err and "secret" not in run.err, run
    assert not list(ulpgate.folder.iterdir())

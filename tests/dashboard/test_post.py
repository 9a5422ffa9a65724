"""`ulpgate post` and `ci` as clients, the spool, and dumps."""

import json
import os
import subprocess

from support.command import EXAMPLE, ROOT
from support.dashboard import Server, finding, free_port, model, op, report
from support.library import Library
from support.tls import UNSET, https


def write(folder, name, made):
    (folder / name).write_text(json.dumps(made))
    return name


def poster(ulpgate, project):
    return lambda *words: ulpgate(
        "post", *words, "--server", project.server.url, ULPGATE_TOKEN=project.token
    )


def test_a_report_of_fuzz_shows_outside_any_checkout(tmp_path, project):
    ulpgate = Library(tmp_path)
    fuzzed = ulpgate("fuzz", "--target", EXAMPLE, "--dtype", "fp32", "--runs", 100, "--seed", 1)
    saved = write(tmp_path, "fuzzed.json", fuzzed.report)
    post = poster(ulpgate, project)
    assert f"fuzzed.json: stored: {project.page('runs/')}" in post(saved).out
    write(tmp_path, saved, fuzzed.report)  # newer, and the same
    assert "already stored" in post(saved).out

    cell = project.cell(target="buggy_rms_norm", runner="local", dtype="fp32")
    assert (cell["tier"], cell["commit"], cell["stale"]) == ("wrong", None, False)
    found = project.get("findings")["findings"][0]
    assert (found["status"], found["series"]) == ("open", cell["id"])
    assert "int main" in project.fetch(f"findings/{found['id']}/reproducer").text
    case = write(tmp_path, "case.json", project.get(f"findings/{found['id']}/case.json"))
    assert ulpgate("replay", case, "--target", EXAMPLE).status == 1


def test_an_op_whose_removal_is_accepted_stops_being_stale(tmp_path, project):
    def posted():
        library.ci(ULPGATE_SERVER=project.server.url, ULPGATE_TOKEN=project.token)
        return {cell["name"]: cell["stale"] for cell in project.get("overview")["series"]}

    library, small = Library.create(tmp_path), {"dtypes": ["fp32"], "fuzz_runs": 20}
    library.configure(ops=["rms_norm", "swiglu"], **small)
    assert posted() == {"rms_norm": False, "swiglu": False}
    assert library.accept().status == 0
    library.configure(ops=["rms_norm"], **small)
    library.commit("Drop SwiGLU")
    assert posted() == {"rms_norm": False, "swiglu": True}
    assert library.accept("--reason", "nobody used it").status == 0
    library.commit("Accept that")
    assert posted() == {"rms_norm": False}
    [gone] = project.get("overview")["retired"]
    assert gone["notes"] == {"reason": "nobody used it", "owner": "maintainer"}


def test_ci_posts_and_other_reports_get_the_checkouts_commit(tmp_path, project):
    library = Library.create(tmp_path)
    library.configure(server=project.server.url, ops=["rms_norm"], dtypes=["fp32"], fuzz_runs=20)
    library.commit("Configure")
    library.commit("Third")
    run = library("ci", ULPGATE_TOKEN=project.token)
    assert "dashboard: stored" in run.err, run
    assert project.cell(target="kernels")["commit"] == library.git("rev-parse", "HEAD")

    bare = {"format": 1, "environment": {"target": "mine"}, "results": [op(runner=None)]}
    post, name = poster(library, project), write(tmp_path, "bare.json", bare)
    post(name)
    post(name, "--commit", "HEAD~2")
    post(name, "--commit", "HEAD~", "--pull-request", 4)
    post(name, "--runner", "other")
    library.git("switch", "--create", "side")
    assert "not on the main branch" in post(name).out
    library.commit("Not merged")
    library.git("switch", "--detach")
    assert "not on the main branch" in library("ci", ULPGATE_TOKEN=project.token).err
    library.git("switch", "main")
    assert "not on the main branch" in post(name, "--commit", "side").out
    history = project.history(target="mine", runner="local")
    assert [point["subject"] for point in history] == ["Add the kernels", "Third"]
    assert project.cell(target="mine", runner="other")["tier"] == "fused"
    others = {(run["pull_request"], run["branch"]) for run in project.get("runs")["other"]}
    assert others == {(4, "main"), (None, "side"), (None, "(unmerged)")}


def test_a_report_does_not_vouch_for_files_that_are_newer(tmp_path, project):
    library = Library.create(tmp_path)
    name = write(tmp_path, "bare.json", {"format": 1, "results": [op()]})
    written = (tmp_path / name).stat().st_mtime
    for changed, dirty in [("ulpgate.lock", False), ("kernels.c", True)]:
        (tmp_path / changed).write_text("other")
        os.utime(tmp_path / changed, (written + 1, written + 1))
        library.commit("Change it")
        assert ("older than kernels.c" in poster(library, project)(name).err) == dirty
        assert project.history()[-1]["dirty"] == dirty


def test_a_posted_findings_commands_name_the_checkouts_own_target(tmp_path, project):
    library = Library.create(tmp_path)
    found = finding(target=str(tmp_path / "src" / "mine.py"), runner=None)
    bare = {"format": 1, "environment": {"target": "mine"}, "results": [op(tier="wrong")]}
    name = write(tmp_path, "bare.json", bare | {"findings": [found]})
    poster(library, project)(name, "--runner", "a100")
    [stored] = project.get("findings")["findings"]
    setup = {"target": stored["target"], "runner": stored["runner"], "argument": "./src/mine.py"}
    assert project.get(f"findings/{stored['id']}")["setups"] == [setup]


def test_a_run_is_on_main_only_if_that_is_known(tmp_path, project):
    library, outside = Library.create(tmp_path / "library"), Library(tmp_path)
    library.git("switch", "--detach")
    name = tmp_path / write(tmp_path, "bare.json", {"format": 1, "results": [op()]})

    def on_main(where, *words):
        run = poster(where, project)(name, *words)
        assert run.status == 0, run
        return "not on the main branch" not in run.out

    assert on_main(outside, "--run", "before any commit") and on_main(library)
    assert on_main(outside, "--run", "before any commit") and not on_main(outside)
    assert not project.send(name.read_bytes()).json["main"]
    assert not on_main(library, "--commit", "0" * 40)
    library.git("branch", "--delete", "--force", "main")  # as in many a CI's clone
    assert not on_main(library) and on_main(library, "--branch", "main")
    assert {run["branch"] for run in project.get("runs")["other"]} == {"(unknown)"}


def test_reports_wait_in_the_spool_while_the_server_is_down(ulpgate, server, new_project):
    project, other, port = new_project(), new_project(), free_port()
    names = [write(ulpgate.folder, f"{n}.json", report(n)) for n in (1, 2)]
    names.append(write(ulpgate.folder, "bad.json", {"format": 1}))
    post = ("post", "--server", f"http://127.0.0.1:{port}", "--attempts", 2)
    run = ulpgate(*post, *names, ULPGATE_TOKEN=project.token)
    assert (run.status, run.out.count("kept in the spool")) == (3, 3), run
    spool = ulpgate.folder / ".ulpgate" / "spool"
    assert not any(project.token in path.read_text() for path in spool.rglob("*.json"))

    with Server(*server.store, port=port):
        assert "Sent 0" in ulpgate(*post, ULPGATE_TOKEN=other.token).out
        server.command("token", "revoke", project.token)
        run = ulpgate(*post, ULPGATE_TOKEN=project.token)
        assert run.status == 2 and "revoked" in run.err and project.token not in run.err
        run = ulpgate(*post, ULPGATE_TOKEN=server.project(project.name).token)
    assert "Sent 2" in run.out and "results is missing" in run.err, run
    assert [path.suffix for path in spool.glob("*/*")] == [".refused"]
    assert len(project.history()) == 2


def test_a_certificate_error_is_named_and_the_report_waits_for_its_cure(ulpgate, project):
    with https(project.server.url, ulpgate.folder) as (url, trust):

        def post(*names, **variables):
            return ulpgate(
                "post", *names, "--server", url, ULPGATE_TOKEN=project.token, **UNSET | variables
            )

        run = post(write(ulpgate.folder, "1.json", report(1)))
        assert run.status == 3 and "certificate is not trusted" in run.err, run
        assert "SSL_CERT_FILE" in run.err and "down" not in run.err
        run = post(CURL_CA_BUNDLE="absent.pem", SSL_CERT_FILE=trust["SSL_CERT_FILE"])
        assert run.status == 3 and "CURL_CA_BUNDLE must name a PEM file" in run.err, run
        run = post(SSL_CERT_FILE=trust["SSL_CERT_FILE"])
    assert (run.status, len(project.history())) == (0, 1), run


def test_the_server_is_the_configurations_unless_another_is_named(ulpgate, project):
    name = write(ulpgate.folder, "1.json", report(1))
    assert "--server is needed" in ulpgate("post", name, ULPGATE_TOKEN=project.token).err
    write(ulpgate.folder, "ulpgate.yaml", {"targets": "cpu", "server": project.server.url})
    assert "1.json: stored" in ulpgate("post", name, ULPGATE_TOKEN=project.token).out


def test_a_bad_report_does_not_hold_back_the_others(ulpgate, project):
    names = [write(ulpgate.folder, "new.json", {"format": 2}), "absent.json"]
    run = poster(ulpgate, project)(*names, write(ulpgate.folder, "good.json", report(1)))
    assert run.status == 2 and "new.json: HTTP 400: format 2 is newer" in run.err, run
    assert "absent.json: cannot read" in run.err and "good.json: stored" in run.out
    assert not (ulpgate.folder / ".ulpgate").exists()
    run = ulpgate("post", "good.json", "--server", project.server.url, ULPGATE_TOKEN="")
    assert run.status == 2 and "ULPGATE_TOKEN is not set" in run.err


def test_a_dump_loads_into_the_same_history_at_the_same_addresses(ulpgate, server, new_project):
    old, new = new_project(), new_project()
    for made in [
        report(2, [op(tier="wrong")], [finding()], shard=[1, 2]),
        report(2, [model()], shard=[2, 2]),
        report(1),
        report(3, pull_request=1),
        {"format": 1, "results": [op()]},
    ]:
        old.post(made)
    server.command("export", ulpgate.folder / "one", "--project", old.name)
    assert poster(ulpgate, new)("one").out.count(": stored") == 5
    assert poster(ulpgate, old)(f"one/{old.name}").out.count("already stored") == 5
    for path in ("overview.csv", "runs", "findings", "changes", f"series/{old.cell()['id']}"):
        assert old.fetch(path).text == new.fetch(path).text

    server.command("export", ulpgate.folder / "all")
    server.command("export", ulpgate.folder / "one", "--project", new.name)
    for several in ("all", "one"):
        run = poster(ulpgate, new)(several)
        assert run.status == 2 and "post each folder" in run.err


def test_a_dump_is_not_mixed_into_another_project_unless_that_is_asked(
    ulpgate, server, new_project
):
    ours, theirs = new_project(), new_project()
    ours.post(report(1))
    theirs.post(report(2))
    server.command("export", ulpgate.folder / "dump", "--project", ours.name)
    (ulpgate.folder / "dump" / ours.name).rename(ulpgate.folder / "moved")
    post, [file] = poster(ulpgate, theirs), (ulpgate.folder / "moved").glob("0*.json")
    for words in (["moved"], [file], ["moved", "--into", ours.name]):
        run = post(*words)
        assert run.status == 2 and ours.name in run.err and theirs.name in run.err, run
    assert len(theirs.history()) == 1
    assert post("moved", "--into", theirs.name).status == 0 and len(theirs.history()) == 2


def test_ci_goes_on_when_the_server_will_not_give_its_open_findings(tmp_path, project):
    library = Library.create(tmp_path)
    library.configure(server=project.server.url, ops=["swiglu"], dtypes=["fp32"], fuzz_runs=5)
    run = library.ci(ULPGATE_TOKEN=project.token + "0")
    assert run.status == 0 and "open findings were not replayed: HTTP 401" in run.err, run


def test_the_demos_patches_apply(tmp_path):
    demo = ROOT / "examples" / "demo"
    (tmp_path / "kernels.c").write_bytes((demo / "library" / "kernels.c").read_bytes())
    patches = sorted((demo / "history").iterdir())
    assert patches
    for patch in patches:
        subprocess.run(["git", "apply", patch], cwd=tmp_path, check=True)

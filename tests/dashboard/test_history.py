"""What the store makes of reports: series, the order of commits, changes and findings."""

import random

import pytest
from support.dashboard import NOW, case, finding, iso, model, op, recheck, report, retired, sha

SHALLOW = {"depth": None, "ancestors": []}


def subjects(project):
    return [int(point["subject"].split()[1]) for point in project.history()]


def changes(project):
    feed = project.get("changes?limit=1000")["changes"]
    return [change for group in reversed(feed) for change in group["changes"]]


def statuses(project):
    return {f["label"]: f["status"] for f in project.get("findings")["findings"]}


def test_a_series_is_a_target_runner_kind_name_variant_and_dtype(project):
    keys = {"target": "b", "runner": "b", "kind": "checkpoint", "variant": "b", "dtype": "fp32"}
    results = [op(), op("softmax"), *(op(**{key: value}) for key, value in keys.items())]
    project.post(report(1, results))
    project.post(report(2, results))
    cells = project.get("overview")["series"]
    assert [cell["trend_states"] for cell in cells] == [["fused", "fused"]] * 7


def test_a_report_is_stored_once_however_it_is_laid_out(project):
    first = report(1)
    run = project.post(first)
    again = project.send(dict(reversed(first.items())))
    assert (again.status, again.json["duplicate"], again.json["run"]) == (200, True, run)
    assert len(project.history()) == 1


def test_shards_make_one_run_and_a_repeated_shard_replaces_itself(project):
    run = project.post(report(1, [op(), op("dyt", "skipped")], shard=[1, 2]))
    assert project.post(report(1, [op("dyt", "error")], shard=[2, 2])) == run
    assert project.get(f"runs/{run}")["run"]["counts"] == {"fused": 1, "error": 1}
    project.post(report(1, [op("dyt", "eager")], shard=[2, 2], started=iso(NOW)))
    results = project.get(f"runs/{run}")["results"]
    assert [(r["series"]["name"], r["result"]["tier"]) for r in results] == [
        ("dyt", "eager"),
        ("rms_norm", "fused"),
    ]
    assert project.cell("dyt")["trend_states"] == ["eager"]


def test_a_later_pass_on_other_cases_does_not_hide_a_failure_of_the_same_run(project):
    project.post(report(1, [op(tier="wrong")]) | {"command": "fuzz"})
    project.post(report(1, started=iso(NOW)) | {"command": "replay"})
    assert project.cell()["trend_states"] == ["wrong"]


@pytest.mark.parametrize("run", [{"pull_request": 7}, {"branch": "faster"}])
def test_pull_requests_and_branches_stay_out_of_the_history(project, run):
    main = project.post(report(1))
    other = project.post(report(2, [op(tier="wrong"), op("new")], [finding()], **run))
    overview = project.get("overview")
    assert [cell["tier"] for cell in overview["series"]] == ["fused"]
    assert (overview["changes"], overview["open_findings"]) == ([], 0)
    assert [run["id"] for run in project.get("runs")["other"]] == [other]
    assert project.get(f"runs/{other}")["previous"]["id"] == main
    assert statuses(project) == {"rms_norm-3f9a": "off_main"}


@pytest.mark.parametrize(
    "told",
    [
        lambda n: {"commit_time": iso(NOW - n)},
        lambda n: {"commit_time": iso(NOW), "started": iso(NOW - n), **SHALLOW},
        lambda n: {"commit_time": iso(NOW - n), "parents": [], "ancestors": []},
        lambda n: {"started": iso(NOW - n), "parents": [], **SHALLOW},
    ],
    ids=["times run backwards", "shallow with equal times", "only depths", "only times"],
)
def test_history_follows_commits_and_not_arrival(project, told):
    for n in [5, 2, 7, 1, 3, 8, 6, 4]:
        project.post(report(n, [op(tier="wrong" if n in (4, 5) else "fused")], **told(n)))
    assert subjects(project) == list(range(1, 9))
    assert project.cell()["commit"] == sha(8)
    found = [(c["previous_commit"], c["before"], c["after"]) for c in changes(project)]
    assert found == [(sha(3), "fused", "wrong"), (sha(5), "wrong", "fused")]


def test_any_order_of_arrival_gives_the_same_pages(new_project):
    chance = random.Random(1)
    reports = []
    for n in range(1, 46):
        score = (0.1 if n < 20 else 0.4) * chance.lognormvariate(0, 0.02)
        results = [op(tier="lossy" if 33 <= n < 36 else "fused", score=score)]
        results += [model(drift=1 + (n > 10))] * (n % 3 > 0)
        found = [finding(tier="lossy")] * (33 <= n < 36)
        skewed = iso(NOW - chance.randrange(1000))
        reports.append(report(n, results, found, commit_time=skewed, **SHALLOW))
    seen = []
    for order in (reports, chance.sample(reports, len(reports))):
        project = new_project()
        for each in order:
            project.post(each)
        cells = sorted(project.get("overview")["series"], key=lambda cell: cell["id"])
        seen.append((cells, changes(project), project.history(), project.get("findings")))
    assert seen[0] == seen[1]
    assert [change["what"] for change in seen[0][1]] == ["drift", "score", "tier", "tier"]


def test_a_change_is_put_down_to_the_code_or_a_dependency(project):
    project.post(report(1))
    project.post(report(2, [op(tier="eager")]))
    project.post(report(2, [op(tier="lossy")], torch="2.12", id="nightly", started=iso(NOW - 9)))
    project.post(report(2, [op(tier="wrong")], torch="2.12", id="again", started=iso(NOW - 8)))
    project.post(report(3, torch="2.13"))
    found = changes(project)
    assert [change["cause"] for change in found] == ["code", "dependency", "rerun", "both"]
    assert [change["worse"] for change in found] == [True, True, True, False]
    assert found[1]["differences"] == [{"key": "torch", "before": "2.11", "after": "2.12"}]
    marked = [point["differences"] is not None for point in project.history()]
    assert marked == [False, False, True, False, True]


def test_another_processor_is_told_of_but_is_no_dependency(project):
    def post(made, processor, device=None):
        facts = {"processor": processor, "vectors": processor, "device": device or processor}
        made["environments"][0] |= facts
        project.post(made)

    post(report(1), "Xeon")
    post(report(2, [op(tier="wrong")], [finding(case=case())]), "EPYC")
    post(report(2, [op(rechecked=[recheck()])], id="again", started=iso(NOW - 9)), "Xeon")
    assert statuses(project) == {"rms_norm-3f9a": "open"}
    assert [point["differences"] for point in project.history()] == [None] * 3
    post(
        report(2, [op(tier="eager", rechecked=[recheck()])], id="moved", started=iso(NOW - 8)),
        "Xeon",
        "a GPU",
    )
    assert statuses(project) == {"rms_norm-3f9a": "not_seen"}
    assert [(change["cause"], change["processor"]) for change in changes(project)] == [
        ("code", {"before": "Xeon", "after": "EPYC"}),
        ("rerun", {"before": "EPYC", "after": "Xeon"}),
        ("dependency", None),
    ]


def test_a_finding_is_fixed_only_on_the_kind_of_device_that_showed_it(project):
    def post(commit, tier, device, found=()):
        made = report(
            commit, [op(tier=tier, rechecked=[recheck(tier=tier)]), model(tier=tier)], found
        )
        made["environments"][0] |= {"device": device, "processor": "EPYC"}
        project.post(made)
        return set(statuses(project).values())

    found = [finding(case=case()), finding(label="m", model="mini_llama3", variant="logits")]
    assert post(1, "wrong", "H100", found) == {"open"}
    assert post(2, "fused", "EPYC") == post(3, "fused", "cpu") == {"open"}
    assert post(4, "fused", "A100") == {"not_seen"}
    assert post(5, "fused", "H100") == {"fixed"}


def test_each_finding_of_one_cause_is_followed_until_its_own_case_passes(project):
    also = [
        finding(label="b", tensor="grad_x", case=case(width=9)),
        finding("dyt", case=case("dyt")),
    ]
    results = [op(tier="wrong"), op("dyt", "wrong")]
    project.post(report(1, results, [finding(case=case(), also=also)]))
    [cause] = project.get("overview")["causes"]
    assert sorted(f["ops"] for f in cause["findings"]) == [["dyt"], ["rms_norm"], ["rms_norm"]]
    assert cause["first"]["label"] == "rms_norm-3f9a"
    [listed] = project.get(f"series/{project.cell('dyt')['id']}")["findings"]
    page = project.get(f"findings/{listed['id']}")
    assert page["detail"] == also[1] and len(page["same_cause"]) == 2
    assert len(project.server.request("/api/v1/cases", token=project.token).json["cases"]) == 3

    rechecked = [recheck(), recheck(tier="wrong", width=9)]
    project.post(report(2, [op(tier="wrong", rechecked=rechecked)]))
    assert statuses(project) == {"rms_norm-3f9a": "fixed", "rms_norm-b": "open", "dyt-3f9a": "open"}


def test_a_commit_that_does_not_build_has_not_changed_its_dependencies(project):
    untold = {"environments": [{"target": "mine", "runner": "h100"}]}
    project.post(report(1))
    project.post(report(2, [op(tier="error")]) | untold)
    project.post(report(3))
    added = report(4, [op(tier="eager")])
    added["environments"][0]["triton"] = "3.6"
    project.post(added)
    assert [change["cause"] for change in changes(project)] == ["code", "code", "both"]


def test_a_shift_is_taken_back_if_the_next_result_returns(project):
    for n in range(1, 7):
        project.post(report(n, [op(score=0.3 if n == 6 else 0.1)]))
    [shift] = changes(project)
    assert (shift["what"], shift["before"], shift["after"]) == ("score", 0.1, 0.3)
    assert not shift["confirmed"] and project.cell()["trend"] == "worse"
    project.post(report(7))
    assert not changes(project) and project.cell()["trend"] is None


def test_a_level_is_a_change(project):
    project.post(report(1, [model(level=1e-4)]))
    project.post(report(2, [model(level=1e-3)]))
    [change] = changes(project)
    assert (change["what"], change["before"], change["after"]) == ("level", 1e-4, 1e-3)
    assert project.cell("mini_llama3")["level"] == 1e-3


def test_what_was_not_measured_lately_is_stale(project):
    project.post(report(1, [op("old", runner="weekly")], started=iso(NOW - 4 * 86400)))
    project.post(report(2, [op(), op("dropped"), op("nightly", runner="nightly")]))
    project.post(report(3))
    stale = {cell["name"]: cell["stale"] for cell in project.get("overview")["series"]}
    assert stale == {"rms_norm": False, "nightly": False, "dropped": True, "old": True}


def test_a_commit_that_does_not_build_makes_old_results_stale(project):
    project.post(report(1, started=iso(NOW - 4 * 86400)))
    assert not project.cell()["stale"]
    project.post(report(2, []))
    assert project.cell()["stale"]


@pytest.mark.parametrize("order", [1, -1], ids=["in order", "backwards"])
def test_a_retired_series_leaves_the_overview_until_it_runs_again(project, order):
    def shown():
        return {cell["name"]: cell["stale"] for cell in project.get("overview")["series"]}

    ledger = {"retired": [retired("dyt"), retired("rope")]}
    first = [op(), op("dyt", "wrong"), op("dyt", "skipped", dtype="fp16"), op("rope"), op("lost")]
    for made in [
        report(1, first, [finding("dyt")]),
        report(2, [op(), op("rope", "skipped")]) | ledger,
        report(3, pull_request=1) | {"retired": [retired("lost")]},
    ][::order]:
        project.post(made)
    assert shown() == {"rms_norm": False, "lost": True}
    assert statuses(project) == {"dyt-3f9a": "retired"}
    assert "fused, 1 stale" in project.fetch("badge.svg").text
    listed = {r["series"]["name"]: r["series"]["id"] for r in project.get("overview")["retired"]}
    history = project.get(f"series/{listed['dyt']}")
    assert (history["retired"], len(history["points"])) == ({"reason": "nobody used it"}, 1)

    project.post(report(4, [op(), op("dyt", "wrong")], [finding("dyt")]) | ledger)
    assert shown() == {"rms_norm": False, "lost": True, "dyt": False}
    assert statuses(project) == {"dyt-3f9a": "open"}
    project.post(report(5, [op("dyt", "skipped", accepted={"tier": "wrong"})]))
    assert project.cell("dyt")["status"] == "skipped"


def test_a_finding_is_fixed_only_by_a_later_run_in_which_its_case_passed(project):
    failing, found = [op(tier="wrong")], finding(case=case())
    project.post(report(3, failing, [found]))
    project.post(report(2, failing, [found]))
    passing = [op(rechecked=[recheck()])]
    for inconclusive in [
        report(1, passing),
        report(3, passing, id="luckier", started=iso(NOW)),
        report(4, [op(tier="skipped")]),
        report(5, [op("softmax"), op(dtype="fp32"), op(runner="other", rechecked=[recheck()])]),
        report(6, passing, pull_request=1),
        report(7) | {"command": "replay"},
        report(8, failing, [finding(label="renamed")]),
    ]:
        project.post(inconclusive)
        assert statuses(project)["rms_norm-3f9a"] == "open"
    project.post(report(9, passing, id="mended here only", dirty=True))
    project.post(report(9, [op(rechecked=[recheck(width=8)])]))
    assert statuses(project)["rms_norm-3f9a"] == "not_seen"
    project.post(report(10, [op(tier="wrong", rechecked=[recheck(tier="wrong")])]))
    assert statuses(project)["rms_norm-3f9a"] == "open"
    project.post(report(11, passing))
    [fixed] = [f for f in project.get("findings")["findings"] if f["label"] == "rms_norm-3f9a"]
    seen = [fixed[key]["commit"] for key in ("first_seen", "last_seen", "ended")]
    assert (fixed["status"], seen) == ("fixed", [sha(2), sha(3), sha(11)])
    project.post(report(12, failing, [found]))
    assert statuses(project) == {"rms_norm-3f9a": "open", "rms_norm-renamed": "not_seen"}


def test_a_pass_under_another_reference_or_seed_or_without_the_kernel_fixes_nothing(project):
    def results(tier, reference="a", seed=0, kernel="rms_norm"):
        own = op(tier=tier, offers={"reference": reference}, rechecked=[recheck(tier=tier)])
        return [own, model(tier=tier, seed=seed, kernels={kernel: {}})]

    found = [finding(case=case()), finding(label="m", model="mini_llama3", variant="logits")]
    project.post(report(1, results("wrong"), found))
    project.post(report(2, results("fused", "b", seed=1)))
    project.post(report(3, results("fused", "b", kernel="swiglu")))
    assert set(statuses(project).values()) == {"not_seen"}
    assert [change["cause"] for change in changes(project)] == ["inputs"] * 2
    project.post(report(4, results("fused")))
    assert set(statuses(project).values()) == {"fixed"}


def test_pins_that_broke_before_the_base_give_the_range_since_they_passed(project):
    found = finding(base={"runs": 3, "failed": 3}, pinned=["rms_norm-2f1c"])
    project.post(report(1))
    project.post(report(5, [op(tier="wrong")], [found]) | {"base": {"commit": sha(4)}})
    [cause] = project.get("overview")["causes"]
    for told in (cause["origin"], *changes(project)):
        assert (told["cause"], told["previous_commit"], told["commits"]) == ("code", sha(1), 4)


def test_a_tier_is_blamed_on_a_commit_only_if_the_same_cases_show_it(project):
    fuzzed = op(tier="wrong", trials=op()["trials"])
    for n, base in enumerate([None, {"runs": 3, "failed": 3}, {"runs": 3, "failed": 0}]):
        project.post(report(2 * n))
        project.post(report(2 * n + 1, [fuzzed], [finding(base=base)]))
    causes = [change["cause"] for change in changes(project)]
    assert causes == ["unknown", "unknown", "older", "unknown", "code"]

    # In this dtype the pins only lose digits, to a fault that breaks those of another.
    project.post(report(6))
    weaker = op(tier="wrong", trials=op(tier="lossy")["trials"])
    project.post(report(7, [weaker], [finding(pinned=["rms_norm-2f1c"])]))
    assert changes(project)[-1]["cause"] == "code"


def test_a_fault_that_fuzzing_met_beside_a_regression_is_not_blamed_on_its_commit(project):
    project.post(report(1))
    project.post(report(2, [op(tier="wrong")], [finding(pinned=["a"]), finding(label="old")]))
    pages = [project.get(f"findings/{f['id']}") for f in project.get("findings")["findings"]]
    origins = {page["finding"]["label"]: page["origin"]["cause"] for page in pages}
    assert origins == {"rms_norm-3f9a": "code", "rms_norm-old": "unknown"}


def test_a_waiver_keeps_a_finding_accepted_until_it_expires(project):
    known = [finding(label=str(year), known={"expires": f"{year}-01-01"}) for year in (2020, 2999)]
    project.post(report(1, [op(tier="wrong")], known))
    assert statuses(project) == {"rms_norm-2020": "open", "rms_norm-2999": "accepted"}


def test_a_model_is_not_put_down_to_an_op_that_was_wrong_before_or_that_it_does_not_call(project):
    def failing(name, kernel):
        found = finding(name, model=name, variant="logits", check="drift")
        return model(name, "wrong", kernels={kernel: {}}), found

    ops = [op(tier="wrong"), op("rope", "wrong")]
    project.post(report(1, ops[:1], [finding()]))
    results, found = zip(*map(failing, "abc", ["RMSNorm", "LigerRope", "swiglu"]), strict=True)
    project.post(report(2, [*ops, *results], [finding(), finding("rope"), *found]))
    causes = project.get("overview")["causes"]
    models = {c["name"]: [f["model"] for f in c["findings"] if "model" in f] for c in causes}
    assert models == {"rms_norm": [], "rope": ["b"], None: ["a", "c"]}


def test_a_missing_shard_and_a_silent_runner_are_no_pass(project):
    def verdict():
        return project.get("overview")["verdict"]

    project.post(report(2, shard=[1, 2]) | {"exit_status": 0})
    assert verdict() == "incomplete"
    project.post(report(2, [op("dyt")], shard=[2, 2]) | {"exit_status": 1})
    assert verdict() == "blocked"
    project.post(report(2, [op("dyt")], shard=[2, 2], started=iso(NOW)) | {"exit_status": 0})
    assert verdict() == "passed"
    weekly = report(1, [op(runner="weekly")], started=iso(NOW - 4 * 86400))
    project.post(weekly | {"exit_status": 0})
    assert verdict() == "incomplete"


@pytest.mark.parametrize("deleted", [1, 2, 4])
def test_deleting_a_run_leaves_what_there_would_be_without_it(ulpgate, new_project, deleted):
    def pages(project):
        overview = project.get("overview")
        overview["series"].sort(key=lambda cell: cell["id"])
        return [overview, project.history(), *map(project.get, ["runs", "findings", "changes"])]

    gone = {"retired": [retired("dyt")], "exit_status": 0}
    reports = {
        1: report(1, [op(), op("dyt")]),
        2: report(2, [op(tier="wrong"), op("once")], [finding(case=case())]),
        3: report(3, [op(tier="eager")]) | gone,
        4: report(4, [op(rechecked=[recheck()])]) | gone,
    }
    project, without = new_project(), new_project()
    runs = {n: project.post(made) for n, made in reports.items()}
    for n in reports.keys() - {deleted}:
        without.post(reports[n])
    whole, delete = pages(project), ("delete", runs[deleted], *project.server.store)
    assert ulpgate(*delete, "--project", project.name).status == 0
    assert pages(project) == pages(without)
    assert "there is no run" in ulpgate(*delete, "--project", project.name).err
    for each in (project, without):
        each.post(reports[deleted])
    assert "give --project" in ulpgate(*delete).err and pages(project) == whole


def test_one_of_two_findings_can_end_and_a_lossy_one_accepted(project):
    results = [op(tier="wrong"), op("dyt", "lossy")]
    project.post(report(1, results, [finding(), finding(label="b"), finding("dyt", tier="lossy")]))
    results[1]["accepted"] = {"tier": "lossy", "reason": "fast tanh"}
    project.post(report(2, results, [finding()]))
    assert statuses(project) == {
        "rms_norm-3f9a": "open",
        "rms_norm-b": "not_seen",
        "dyt-3f9a": "accepted",
    }


def test_a_known_finding_keeps_the_evidence_that_later_runs_leave_out(project):
    results, known = [op(tier="lossy")], {"reason": "fast tanh"}
    project.post(report(1, results, [finding(tier="lossy", evidence={"failing": 3})]))
    project.post(report(2, results, [finding(tier="lossy", known=known)]))
    [found] = project.get("findings")["findings"]
    assert (found["status"], found["known"]) == ("accepted", known)
    assert project.get(f"findings/{found['id']}")["detail"]["evidence"] == {"failing": 3}


def test_a_models_finding_is_fixed_by_the_model_and_not_by_its_op(project):
    found = finding(model="mini_llama3", variant="logits", step=0, layer="layers.0")
    project.post(report(1, [model(tier="wrong"), op()], [found]))
    project.post(report(2))
    assert project.get("overview")["open_findings"] == 1
    project.post(report(3, [model()]))
    assert statuses(project) == {"rms_norm-3f9a": "fixed"}


def test_a_history_is_paged(project):
    for n in range(1, 6):
        project.post(report(n, torch=f"2.{n}"))
    page = project.get(f"series/{project.cell()['id']}?limit=2&offset=1")
    assert [point["commit"] for point in page["points"]] == [sha(3), sha(4)]
    assert page["more"] and page["points"][0]["differences"][0]["before"] == "2.2"

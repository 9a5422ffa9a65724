"""What blocks, and what does not."""

import datetime
import subprocess

import pytest
from support.library import BUILD_COMMAND, Library, changes, kinds

ODD_WIDTH = 3001  # that no pinned case has, and that a short run does not draw


def add_to_corpus(library, **fields):
    sizes = {"rows": 4, "width": ODD_WIDTH}
    library.write_case(".ulpgate/corpus/kernels/mine.json", sizes=sizes, **fields)


@pytest.fixture(scope="module")
def waived_once(tmp_path_factory):
    library = Library.create(tmp_path_factory.mktemp("waived") / "library", WRONG_ABOVE=100)
    library.ci()
    assert library.accept().status == 2
    library.adopt("--reason", "long rows are not used yet", "--expires", "2999-01-01")
    return library


@pytest.fixture
def waived(waived_once, tmp_path):
    """With a known finding: SwiGLU is wrong above a width of 100."""
    return waived_once.copy(tmp_path / "library")


@pytest.mark.parametrize("seed", [2, 3])
def test_a_known_finding_does_not_block_and_is_not_shrunk_again(waived, seed):
    run = waived.ci("--seed", seed)
    assert run.status == 0 and run.tiers["swiglu", "fp32"] == "wrong", run
    [finding] = run.findings
    assert finding["known"]["reason"] == "long rows are not used yet" and "changes" not in finding
    assert [change["kind"] for change in waived.gate().report["changes"]] == ["known"]
    assert "up to date" in waived.accept().out


def test_a_known_finding_is_known_from_another_seeds_smallest_case(waived):
    words = ["swiglu", "--target", "./kernels.so", "--runs", 400, "--seed", 5, "--seeds", "none"]
    [finding] = waived("fuzz", *words, "--corpus", "other").findings
    waived.edit("last.json", lambda r: r.update(findings=[finding | r["configured"][0]]))
    assert finding["case"] not in waived.ledger["cases"].values()
    assert len(changes(decided := waived.gate(), "known")) == 1 and decided.status == 0, decided


def test_a_known_finding_does_not_hide_a_case_that_used_to_pass(waived):
    waived.edit("ulpgate.lock", lambda ledger: ledger["findings"][0].update(predicate={}))
    waived.commit("Use the broken path sooner", WRONG_ABOVE=4)
    waived.ci()
    [change] = changes(waived.gate())
    assert "passed when accepted" in change["message"] and "reproduce" in change["finding"]
    assert "more pinned case" in waived.accept().err


def test_a_known_finding_does_not_hide_a_worse_tier_of_its_output(waived):
    waived.commit("Keep the intermediates in bf16", WRONG_ABOVE=100, EAGER_ABOVE=0)
    waived.ci()
    assert kinds(waived.gate()) == {"tier"}


def test_an_expired_waiver_blocks_until_it_is_renewed(waived):
    today = datetime.datetime.now(datetime.timezone.utc).date()
    ended, later = (str(today + datetime.timedelta(days)) for days in (-1, 30))
    waived.edit("ulpgate.lock", lambda ledger: ledger["findings"][0].update(expires=ended))
    [change] = changes(waived.gate())
    assert change["kind"] == "expired" and ended in change["message"]
    assert "Still expired" in waived.accept("--reason", "no date").out
    assert waived.accept("--expires", later).status == 2
    assert waived.accept("--expires", later, "--reason", "one more month").status == 0
    assert waived.gate().status == 0


def test_a_fixed_finding_loses_its_waiver_and_its_case_is_pinned(waived):
    [known] = waived.ledger["findings"]
    waived.commit("Fix long rows", WRONG_ABOVE="NEVER")
    assert waived.ci().status == 0
    assert known["id"] in changes(waived.gate(), "better")[0]["message"]
    assert waived.accept().status == 0
    entry = waived.entry("swiglu", known["dtype"])
    assert waived.ledger["findings"] == [] and "failing" not in entry
    assert known["case"] in entry["cases"]


def test_a_finding_whose_waiver_is_deleted_blocks(waived):
    waived.ci()
    waived.edit("ulpgate.lock", lambda ledger: ledger["findings"].clear())
    assert kinds(waived.gate()) == {"finding"}


def test_what_the_base_has_too_is_already_there(library):
    library.commit("An old fault that no pinned case meets", WRONG_AT=ODD_WIDTH)
    base = library.checkout("main")
    library.commit("A harmless change", WRONG_AT=ODD_WIDTH, REORDERED=1)
    add_to_corpus(library)
    assert library.ci("--base", base).status == 0
    [change] = changes(decided := library.gate(), "in_base")
    assert decided.status == 0 and "already there" in change["message"]
    assert "Not waived" in library.accept().out and library.ledger["findings"] == []

    assert library.ci("--base", library.checkout("main~2")).status == 1
    assert "the base does better" in changes(library.gate())[0]["message"]
    assert library.ci().status == 1


def test_a_base_that_raises_is_no_excuse_for_wrong_values(library):
    library.commit("Refuse one width", RAISES_AT=ODD_WIDTH)
    base = library.checkout("main")
    add_to_corpus(library)
    assert library.ci("--base", base).status == 0 and changes(library.gate(), "in_base")
    library.commit("Take that width, silently wrong", WRONG_AT=ODD_WIDTH)
    assert library.ci("--base", base).status == 1


def test_a_library_that_the_base_shares_is_no_excuse(library):
    base = library.checkout("main")
    library.commit("A fault", WRONG_AT=ODD_WIDTH)
    add_to_corpus(library)
    outside = {"target": "../kernels.so", "build": f"{BUILD_COMMAND} && mv kernels.so .."}
    library.configure(targets=[outside])
    run = library.ci("--base", base, "--jobs", 1)
    assert run.status == 2 and "build the same file" in run.err, run

    library.configure(targets=[str(library.folder / "kernels.so")])
    subprocess.run(BUILD_COMMAND, shell=True, cwd=library.folder, check=True)
    assert library.ci("--base", base).status == 1
    assert "same file" in changes(library.gate(), "note")[0]["message"]


def test_a_base_that_does_not_build_is_no_excuse_and_leaves_a_slip_unchecked(library):
    base = library.checkout("main")
    (base / "kernels.c").write_text("not C")
    library.commit("Round sooner at one width", EAGER_AT=ODD_WIDTH)
    add_to_corpus(library, dtype="bf16")
    run = library.ci("--base", base)
    assert run.status == 3 and "could not compare with the base" in run.out, run
    assert "build failed" in changes(library.gate(), "note")[0]["message"]
    assert library.accept().status == 2
    assert library.accept("--reason", "this mends the build").status == 0
    decided = library.gate()
    assert decided.status == 0 and "the base could not be run" in decided.report["summary"]

    library.commit("A fault", WRONG_AT=ODD_WIDTH)
    assert library.ci("--base", base).status == 1


def test_a_worse_tier_outside_the_pinned_cases_blocks_only_if_the_base_does_better(library):
    before = library.checkout("main")
    library.commit("Round sooner at one width", EAGER_AT=ODD_WIDTH)
    add_to_corpus(library, dtype="bf16")
    run = library.ci()
    assert run.status == 0 and run.tiers["swiglu", "bf16"] == "eager", run
    assert library.ci("--base", library.checkout("main")).status == 0

    library.ci("--base", before)
    [change] = changes(library.gate())
    assert change["now"] == "eager" and str(ODD_WIDTH) in change["message"]
    assert library.accept("--reason", "it is faster").status == 0
    assert library.gate().status == 0


def test_a_failure_that_does_not_come_again_is_flaky_and_does_not_block(library, tmp_path):
    (tmp_path / "once").touch()
    library.commit("A glitch", WRONG_ABOVE=0, ONLY_ONCE=f'"{tmp_path / "once"}"')
    run = library.ci()
    decided = library.gate()
    assert not (tmp_path / "once").exists() and run.status == decided.status == 0, run
    assert changes(decided, "flaky") and "FLAKY" in decided.out
    assert "up to date" in library.accept().out


@pytest.mark.soak
def test_a_failure_that_comes_every_other_time_blocks_and_is_called_flaky(library):
    library.commit("A race", WRONG_ABOVE=0, ONLY_ONE_IN=2)
    library.ci()
    decided = library.gate()
    assert kinds(decided) == {"finding"}, decided
    rerun = changes(decided)[0]["finding"]["rerun"]
    assert 0.3 < rerun["failed"] / rerun["runs"] < 0.7, decided
    assert f"flaky: it failed in {rerun['failed']} of {rerun['runs']}" in decided.out


@pytest.mark.soak  # each first call takes a process
def test_a_failure_of_each_first_call_blocks(fresh):
    library = fresh
    library.configure(ops="swiglu", dtypes="fp32", fuzz_runs=50)
    library.adopt()
    before = library.checkout("main")
    library.commit("Tune in place", WRONG_ABOVE=0, ONLY_WHILE_TUNING=1)
    assert library.ci("--base", before).status == 1
    assert any("first call" in change["message"] for change in changes(library.gate()))
    library.adopt("--reason", "we warm up")
    run = library.ci("--seed", 2, "--base", library.checkout("main"))
    assert run.status == 0, run


def test_lossy_is_a_finding_until_it_is_accepted_for_that_output(library):
    library.commit("Sum the weight's gradient in bf16", SUMS_IN_STORAGE=1)
    library.ci()
    found = [change["finding"] for change in changes(library.gate(), "finding")]
    assert {(f["tensor"], f["dtype"]) for f in found} == {("grad_weight", "bf16")}
    assert "lossy" in {finding["tier"] for finding in found}
    assert library.accept().status == 2
    library.adopt("--reason", "atomics")
    assert library.ci("--seed", 7).status == 0


@pytest.mark.parametrize(
    ("settings", "kind", "words"),
    [
        ({"DECLINES_ABOVE": 100}, "declined", "rows are too long"),
        ({"SWIGLU_DTYPES": "UG_OFFERS_FP32"}, "missing", "does not offer this dtype"),
        ({"HAS_RMS_NORM": 0}, "missing", "in no report"),
        ({"SWIGLU_NO_GRADIENTS": '"up"'}, "missing", "grad_up used to be judged"),
        ({"CRASHES_ABOVE": 100}, "finding", "SIGABRT"),
    ],
)
def test_what_used_to_run_and_does_not_blocks_until_it_is_accepted(library, settings, kind, words):
    library.commit("Do less", **settings)
    assert library.ci().status == 1
    decided = library.gate()
    assert kinds(decided) == {kind} and words in decided.out, decided
    assert library.accept().status == 2
    assert library.accept("--reason", "on purpose").status == 0
    assert library.gate().status == 0
    assert library.ci("--seed", 2).status == 0
    assert "up to date" in library.accept().out


def test_outputs_that_get_worse_alike_are_told_together(library):
    def loosen(report):
        for trial in report["results"][0]["trials"].values():
            trial["tiers"] = dict.fromkeys(trial["tiers"], "eager")

    library.edit("last.json", loosen)
    [change] = changes(library.gate())
    assert change["output"] == "y, grad_x, grad_weight"


def test_a_new_op_does_not_block(fresh):
    fresh.commit("Only SwiGLU", HAS_RMS_NORM=0)
    fresh.adopt()
    fresh.commit("Add RMSNorm", HAS_RMS_NORM=1)
    assert fresh.ci().status == 0
    assert "rms_norm" in changes(fresh.gate(), "new")[0]["message"]


def test_another_version_of_the_rule_must_be_accepted(library):
    library.edit("last.json", lambda report: report.update(rule=report["rule"] + 1))
    assert kinds(library.gate()) == {"stale"}
    assert library.accept().status == 0 and library.gate().status == 0


def test_loosening_by_hand_is_pointed_out(library):
    def loosen(ledger):
        ledger["series"][0]["outputs"]["y"] = "eager"
        del ledger["series"][1]["cases"][0]
        del ledger["series"][2]

    library.ci("--base", library.checkout("main"))
    library.edit("ulpgate.lock", loosen)
    loosened = library.gate().report["loosened"]
    expected = ["y goes from fused to eager", "no longer pinned", "need not run"]
    assert len(loosened) == 3 and not any("reason" in item for item in loosened)
    assert all(words in item["message"] for words, item in zip(expected, loosened, strict=True))


def test_a_pinned_case_that_is_rewritten_is_pointed_out(library):
    library.ci("--base", library.checkout("main"))
    pinned = library.entry("swiglu", "bf16")["cases"][0]
    library.edit("ulpgate.lock", lambda ledger: None)
    assert library.gate().report["loosened"] == []
    library.edit("ulpgate.lock", lambda ledger: ledger["cases"][pinned].update(seed=99))
    [loosened] = library.gate().report["loosened"]
    assert loosened["dtype"] == "bf16" and "1 pinned case is rewritten" in loosened["message"]


def test_pinned_cases_come_from_the_ledger_and_not_from_the_shipped_seeds(library):
    def pin(ledger):
        case = {"format": 1, "op": "swiglu", "dtype": "fp32"}
        ledger["cases"]["old"] = case | {"sizes": {"rows": 1, "width": ODD_WIDTH}}
        ledger["series"][3]["cases"] = ["old"]

    library.edit("ulpgate.lock", pin)
    assert kinds(library.gate()) == {"missing"}
    library.commit("A fault", WRONG_AT=ODD_WIDTH)
    library.ci()
    assert changes(library.gate())[0]["cases"] == ["old"]


def test_reports_of_fuzz_can_be_accepted_and_gated(library):
    def fuzz(seed=1):
        words = ["--target", "./kernels.so", "--runs", 300, "--seed", seed, "--corpus", "none"]
        library("fuzz", "swiglu", *words, "--json", "last.json")

    library.ledger_path.unlink()
    fuzz()
    assert library.accept().status == 0 and library.gate().status == 0
    library.commit("Keep the intermediates in bf16", EAGER_ABOVE=0)
    library.ci()
    fuzz()
    assert kinds(library.gate()) == {"tier"}
    fuzz(seed=2)
    decided = library.gate()
    assert decided.status == 0 and "another seed" in changes(decided, "note")[0]["message"]
    assert library.accept().status == 2

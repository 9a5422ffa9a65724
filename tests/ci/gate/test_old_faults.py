"""An old fault, a waiver or a race on main excuses no new fault, and blocks no right change."""

import shutil
import subprocess

import pytest
from support.library import BUILD_COMMAND, TARGET, Library, changes, kinds
from support.pull_requests import ANY, Fault, Main, planted

OLD = Fault("y", (129, 511), "last", (1.05, 0))


def with_faults(folder, *faults, runs=600):
    library = Library.create(folder, PLANTED=planted(faults))
    library.configure(ops="swiglu", dtypes="fp32", fuzz_runs=runs)
    library.adopt("--reason", "old")
    return library


@pytest.fixture(scope="module")
def waived_once(tmp_path_factory):
    return with_faults(tmp_path_factory.mktemp("waived") / "library", OLD)


@pytest.fixture
def waived(waived_once, tmp_path):
    return waived_once.copy(tmp_path / "library")


@pytest.mark.parametrize(
    "based", [True, pytest.param(False, marks=pytest.mark.soak)], ids=["with a base", "with none"]
)
@pytest.mark.parametrize(
    "new",
    [
        Fault("y", OLD.widths, "all", (0, 0)),
        Fault("y", OLD.widths, "last", (0, 0)),
        Fault("y", OLD.widths, "first", (1.05, 0)),
        Fault("grad_gate", OLD.widths, "last", (1.05, 0)),
    ],
    ids=["zeros", "size", "extent", "tensor"],
)
def test_a_waiver_excuses_only_its_own_damage(waived, new, based):
    words = ["--base", waived.checkout("main")] * based
    waived.commit("More damage", PLANTED=planted([OLD, new]))
    assert waived.ci("--seed", 2, *words).status == 1
    [change] = changes(decided := waived.gate())
    assert new.tensor in change["finding"]["tensors"], decided
    assert waived.reproduce(change["finding"]).status == 1

    assert waived.accept().status == 2
    waived.adopt("--reason", "old", words=words)
    assert (run := waived.ci("--seed", 3, *words)).status == 0, run


def test_a_waiver_from_a_report_of_fuzz_does_not_cover_zeros(tmp_path):
    def gate(seed, *faults):
        library.commit("Plant them", PLANTED=planted(faults))
        subprocess.run(BUILD_COMMAND, shell=True, cwd=library.folder, check=True)
        words = ["--dtype", "fp32", "--runs", 400, "--seed", seed, "--corpus", "none"]
        library("fuzz", "swiglu", "--target", "./kernels.so", *words, "--json", "last.json")
        return library.gate().status

    library = Library.create(tmp_path / "library")
    gate(1, OLD)
    assert library.accept("--reason", "old").status == 0
    assert gate(2, OLD) == 0
    assert gate(1, OLD, Fault("y", OLD.widths, "all", (0, 0))) == 1
    assert library.accept("--reason", "new").status == 0 and library.gate().status == 0


def test_a_new_bug_that_shrinks_into_an_old_one_blocks(tmp_path):
    library = with_faults(tmp_path / "library", runs=2000)
    old = Fault("y", (129, 500), "last", (1.05, 0))
    pinned = {case["sizes"]["width"] for case in library.ledger["cases"].values()}
    assert not pinned & {*range(129, 501), *range(2000, 16001)}
    library.commit("An old fault that nobody has waived", PLANTED=planted([old]))
    base = library.checkout("main")
    assert library.ci("--base", base).status == 0 and changes(library.gate(), "in_base")
    library.commit("A new one", PLANTED=planted([old, Fault("y", (2000, 16000), "all", (2, 0))]))
    assert library.ci("--base", base).status == 1
    [change] = changes(library.gate())
    assert 2000 <= change["finding"]["case"]["sizes"]["width"] <= 16000


@pytest.mark.soak
def test_a_flaky_waiver_does_not_switch_its_output_off(tmp_path):
    library = with_faults(tmp_path / "library", Fault("y", ANY, "last", (1, 1), one_in=5))
    [waiver] = library.ledger["findings"]
    assert 0.1 < waiver["rate"] < 0.3 and "failing" not in library.entry("swiglu", "fp32")
    assert (run := library.ci("--seed", 2)).status == 0, run
    library.commit("Always", PLANTED=planted([Fault("y", ANY, "last", (1, 1))]))
    assert library.ci().status == 1 and kinds(library.gate()) == {"finding"}


def test_a_race_of_one_call_in_a_hundred_blocks_the_change_that_brings_it_and_no_other(tmp_path):
    library = with_faults(tmp_path / "library", runs=2000)
    before = library.checkout("main")
    library.commit("A race", PLANTED=planted([Fault("y", ANY, "second half", one_in=100)]))
    assert library.ci("--base", before).status == 1
    assert kinds(decided := library.gate()) == {"finding"}, decided
    run = library.ci("--base", library.checkout("main"), "--seed", 2)
    assert run.status == 0 and run.total("failed"), run


@pytest.mark.soak
def test_a_race_that_spreads_to_other_widths_blocks(tmp_path):
    old = Fault("y", (2, 15), "last", (2, 0), one_in=5)
    library = with_faults(tmp_path / "library", old)
    base = library.checkout("main")
    library.commit("More of it", PLANTED=planted([old, Fault("y", (17, 63), "last", (2, 0), 20)]))
    library.configure(ops="swiglu", dtypes="fp32", fuzz_runs=3000)
    assert (run := library.ci("--base", base)).status == 1, run


@pytest.mark.soak
def test_a_stale_cache_blocks_the_change_that_brings_it_and_no_other(tmp_path):
    library = Library.create(tmp_path / "library")
    library.configure(ops="rms_norm", dtypes="fp32", fuzz_runs=2000)
    library.adopt()
    before = library.checkout("main")
    library.commit("Cache by the width", STALE_ABOVE=1000)
    assert (run := library.ci("--base", before, "--seed", 2)).status == 1, run
    shutil.rmtree(library.folder / ".ulpgate")  # so that the search takes the same course
    run = library.ci("--base", library.checkout("main"), "--seed", 2)
    assert run.status == 0 and run.total("failed"), run


@pytest.mark.soak
def test_an_old_race_beside_a_steady_fault_is_not_taken_for_kept_state(tmp_path):
    steady = Fault("y", (2, 127), "last row", (0, 0))
    library = with_faults(
        tmp_path / "library", steady, Fault("grad_gate", ANY, "last", (2, 0), 100), runs=2000
    )
    base = library.checkout("main")
    for seed in (2, 3):
        assert (run := library.ci("--base", base, "--seed", seed)).status == 0, run


@pytest.mark.parametrize(
    ("crashes", "new"),
    [((17, 63), (65, 126)), pytest.param((17, 31), (33, 62), marks=pytest.mark.soak)],
    ids=["beside it", "in its place"],
)
def test_a_known_crash_hides_no_wrong_values(tmp_path, crashes, new):
    library = with_faults(tmp_path / "library", Fault("crash", (17, 63)), runs=2000)
    [waiver] = library.ledger["findings"]
    assert waiver["fails_when"] == "width is from 17 to 63"
    base = library.checkout("main")
    library.commit(
        "Zeros", PLANTED=planted([Fault("crash", crashes), Fault("y", new, "all", (0, 0))])
    )
    assert (run := library.ci("--base", base, "--seed", 2)).status == 1, run


def test_an_accepted_fault_is_no_slip_where_it_is_small(tmp_path):
    library = Library.create(tmp_path / "library")
    library.configure(ops="rms_norm", dtypes="fp32", fuzz_runs=2000)
    library.adopt()
    base = library.checkout("main")
    library.commit("A fault", PLANTED=planted([Fault("y", (2000, 16000), "first", (1, 1e-3))]))
    library.ci()
    assert library.accept("--reason", "meant").status == 0
    assert library.entry("rms_norm", "fp32")["outputs"]["y"] == "fused"
    assert (run := library.ci("--base", base, "--seed", 2)).status == 0, run


def test_a_waiver_does_not_reach_cases_that_the_base_declines(tmp_path):
    old = Fault("y", (129, 16000), "last", (1.05, 0))
    library = Library.create(tmp_path / "library", PLANTED=planted([old]), DECLINES_ABOVE=1023)
    library.configure(ops="swiglu", dtypes="fp32", fuzz_runs=600)
    library.adopt("--reason", "old")
    base = library.checkout("main")
    new = Fault("y", (1024, 16000), "all", (0, 0))
    library.commit("Take long rows", PLANTED=planted([old, new]))
    assert library.ci("--base", base).status == 1
    assert "the base does not run this case" in (decided := library.gate()).out, decided


@pytest.mark.parametrize(
    ("faults", "status"), [([OLD], 0), ([Fault("y", (65, 511), "last", (1.05, 0))], 1)]
)
def test_the_base_is_built_as_its_own_configuration_says(waived, faults, status):
    base = waived.checkout("main")
    (waived.folder / "helper.c").write_text("int helper;\n")
    target = TARGET | {"build": f"{BUILD_COMMAND} helper.c"}
    waived.configure(targets=[target], ops="swiglu", dtypes="fp32", fuzz_runs=600)
    waived.commit("Add a file", PLANTED=planted(faults))
    run = waived.ci("--base", base, "--seed", 2)
    assert run.status == status and not any("failure" in job for job in run.report["jobs"]), run


@pytest.mark.soak
def test_time_that_the_base_spends_compiling_is_no_verdict(tmp_path):
    library = with_faults(tmp_path / "library", runs=1)
    library.write_case(".ulpgate/corpus/kernels/mine.json", sizes={"rows": 2, "width": 3001})
    library.commit("A slow old fault", WRONG_AT=3001, COMPILES_ONCE_FOR=4)
    (library.folder / "compiled").touch()
    base = library.checkout("main")
    assert library.ci("--base", base).status == 0
    assert (base / "compiled").exists() and changes(library.gate(), "in_base")

    (base / "compiled").unlink()
    library.configure(ops="swiglu", dtypes="fp32", fuzz_runs=1, job_timeout=3)
    assert library.ci("--base", base).status == 3
    [change] = changes(library.gate())
    assert "base's confirm job" in change["title"] and "did not end within" in change["message"]


@pytest.mark.soak
@pytest.mark.parametrize("seed", [2, 4])
def test_generated_pull_requests_are_judged_as_they_are(tmp_path, seed):
    main = Main.make(tmp_path / "library", "c", seed)
    for wrong in [True, False] * 2:
        verdict = main.try_change(wrong=wrong)
        assert verdict.right, verdict.story

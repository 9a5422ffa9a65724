"""Models in the gate. Most tests change the figures of one real report."""

import pytest
from support.library import Library, changes, kinds
from support.pull_requests import ANY, Fault, planted

MODEL = {"models": ["mini_llama3"], "model_dtypes": "bf16", "ops": "swiglu", "fuzz_runs": 10}


@pytest.fixture(scope="module")
def trained_once(tmp_path_factory):
    library = Library.create(tmp_path_factory.mktemp("trained") / "library")
    library.configure(**MODEL)
    library.adopt()
    return library


@pytest.fixture
def trained(trained_once, tmp_path):
    return trained_once.copy(tmp_path / "library")


def edit_model(library, change):
    def edit(report):
        [result] = [r for r in report["results"] if r.get("variant") == "logits"]
        change(result)

    library.edit("last.json", edit)


def scale(library, name, power):
    """By that power of the figure's own noise."""

    def change(result):
        figure = result["drift"] if name == "drift" else result["tolerance"][name]
        figure["value"] *= figure["noise"] ** power

    edit_model(library, change)


@pytest.mark.parametrize("name", ["drift", "losses", "log_probabilities", "weights"])
def test_a_figure_blocks_only_beyond_its_noise(trained, name):
    scale(trained, name, 0.9)
    assert trained.gate().status == 0 and "up to date" in trained.accept().out
    scale(trained, name, 0.2)
    [change] = changes(trained.gate())
    assert change["kind"] == "figure" and name in change["title"]
    assert trained.accept().status == 2
    assert trained.accept("--reason", "a cheaper kernel").status == 0 and trained.gate().status == 0


def test_a_lucky_figure_is_not_held_and_a_better_one_is(trained):
    accepted = trained.entry("mini_llama3", "bf16")["figures"]["drift"]["value"]
    scale(trained, "drift", -0.9)
    assert "up to date" in trained.accept().out
    scale(trained, "drift", -0.2)
    assert trained.accept().status == 0
    assert trained.entry("mini_llama3", "bf16")["figures"]["drift"]["value"] < accepted


def test_a_figure_that_is_not_a_number_blocks(trained):
    edit_model(trained, lambda result: result["drift"].update(value="nan"))
    assert kinds(trained.gate()) == {"figure"}


def test_a_figure_that_a_rerun_does_not_bear_out_is_flaky(trained):
    edit_model(trained, lambda result: result.update(rerun=dict(result)))
    scale(trained, "drift", 2)
    decided = trained.gate()
    assert decided.status == 0 and changes(decided, "flaky"), decided
    assert "up to date" in trained.accept().out


def test_a_kernel_that_the_model_no_longer_calls_blocks(trained):
    edit_model(trained, lambda result: result["kernels"].pop("swiglu"))
    [change] = changes(trained.gate())
    assert change["kind"] == "missing" and "swiglu" in change["message"]


def test_a_model_that_is_undecided_blocks_and_once_retired_is_still_told(trained):
    idle = {"status": "undecided", "tier": None, "reason": "no kernel ran", "outputs": {}}
    edit_model(trained, lambda result: result.update(idle))
    assert kinds(trained.gate()) == {"missing"} and trained.accept().status == 2
    assert trained.accept("--reason", "no patch").status == 0
    decided = trained.gate()
    assert decided.status == 0 and "no kernel ran" in changes(decided, "note")[0]["message"]


def test_figures_of_another_size_are_not_compared(trained):
    edit_model(trained, lambda result: result.update(size="full"))
    assert kinds(trained.gate()) == {"stale"} and trained.accept().status == 2


def test_a_fault_in_a_model_is_confirmed_by_training_again_and_can_be_waived(trained):
    trained.configure(**MODEL | {"ops": "rms_norm"})
    trained.commit("A fault", WRONG_ABOVE=0)
    [finding] = trained.ci().findings
    assert (finding["name"], finding["model"]) == ("swiglu", "mini_llama3")
    assert finding["rerun"] == {"runs": 1, "failed": 1}
    assert {"finding", "tier"} <= kinds(trained.gate())
    assert trained.accept("--reason", "being fixed").status == 0
    assert len(changes(decided := trained.gate(), "known")) == 1 and decided.status == 0, decided


@pytest.mark.soak
def test_the_base_excuses_a_model_that_the_ledger_lacks_only_if_it_is_as_bad(tmp_path):
    def ruling():
        [found] = [found for found in library.ci("--base", base).findings if "model" in found]
        return found["ruling"]

    old = Fault("y", ANY, "all", (1.02, 0))
    library = Library.create(tmp_path / "library", PLANTED=planted([old]))
    library.configure(**MODEL | {"ops": "rms_norm", "model_dtypes": "fp32", "dtypes": "fp32"})
    base = library.checkout(library.commit("Train a model"))
    assert ruling() == "in_base"
    library.commit("Far worse", PLANTED=planted([Fault("y", ANY, "all", (2, 0))]))
    assert ruling() == "finding"

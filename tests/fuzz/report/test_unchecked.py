"""Exit status 0 means that everything asked for was judged, and passed."""

import json
import signal
import subprocess

import pytest
from support.command import EXAMPLE, FAULTY, ROOT
from support.processes import children_of, terminate_from_below, wait_until

# Our own SwiGLU and RMSNorm, behind a forward() that first does what BEFORE says.
WRAPPER = r"""
#include <dlfcn.h>
#include <stdlib.h>
#include <ulpgate/target.h>
#include <unistd.h>

static const ug_host *host;
static ug_kernel own[2];
static const ug_kernel *inner[2], *listed[] = {&own[0], &own[1], NULL};

static void compile_once(int which, double seconds)
{
    static char done[64];
    if (done[which]++)
        done[which] = 1;
    else
        host->compiling(1), usleep(1e6 * seconds), host->compiling(0);
}

static ug_status forward(const ug_call *call, void **context)
{
    const DLTensor *first = &call->arguments[0]->tensor;
    int op = strcmp(call->op, "swiglu") != 0, width = first->shape[1];
    int dtype = first->dtype.bits == 32 ? 0 : first->dtype.code == kDLBfloat ? 1 : 2;
    BEFORE;
    return inner[op]->forward(call, context);
}

const ug_target *ulpgate_open(const ug_host *given)
{
    static ug_target target;
    const ug_target *(*open)(const ug_host *) = dlsym(dlopen(CPU, RTLD_NOW), "ulpgate_open");
    target = *open(host = given);
    for (const ug_kernel *const *k = target.kernels; *k; k++)
        for (int op = 0; op < 2; op++)
            if (strcmp((*k)->op, op ? "rms_norm" : "swiglu") == 0)
                own[op] = *(inner[op] = *k), own[op].forward = forward;
    own[1].dtypes = RMS_NORM_DTYPES;
    target.kernels = listed;
    return &target;
}
"""
DECLINE = 'return ug_say(UG_DECLINED, call->message, "not for me")'
ZEROS = {"values": "constant", "mean": 0}


@pytest.fixture
def wrap(ulpgate):
    def build(before="", rms_norm_dtypes="UG_OFFERS_ALL"):
        library = ulpgate.folder / "wrapped.so"
        cpu = EXAMPLE.parents[1] / "lib/ulpgate/cpu.so"
        macros = [f"-DBEFORE={before}", f'-DCPU="{cpu}"', f"-DRMS_NORM_DTYPES={rms_norm_dtypes}"]
        command = ["cc", "-shared", "-fPIC", f"-I{ROOT}/kernels/include", *macros, "-o", library]
        subprocess.run([*command, "-xc", "-"], input=WRAPPER, text=True, check=True)
        return library

    return build


def unchecked(run):
    results = run.report["results"]
    return {(r["name"], r["dtype"]): r["note"] for r in results if r.get("unchecked")}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_does_not_pass(ulpgate, stop):
    process = ulpgate.start("fuzz", "swiglu", "--target", "cpu", "--time", 500)
    wait_until(lambda: len(ulpgate.corpus()) > 20)
    process.send_signal(stop)
    run = ulpgate.finish(process)
    assert run.status == 3 and run.report["incomplete"] == "interrupted", run
    assert "unchecked" not in run.report and "Passed" not in run.out


def test_a_signal_to_every_process_is_no_crash_of_the_kernel(ulpgate, wrap):
    process = ulpgate.start("fuzz", "--target", wrap("usleep(50000)"), "--time", 500)
    wait_until(ulpgate.corpus)
    workers = children_of(process.pid)
    assert workers
    terminate_from_below(process.pid, workers)
    run = ulpgate.finish(process)
    assert run.status == 3 and not run.findings, run


def test_a_timed_run_goes_on_until_every_op_and_dtype_has_had_its_cases(ulpgate, wrap):
    slow = wrap("compile_once(3 * op + dtype, 0.2)")
    run = ulpgate("fuzz", "--target", slow, "--time", 0.1)
    assert run.status == 0 and len(run.tiers) == 6, run
    assert all(result["cases"] >= 8 for result in run.report["results"])


def test_what_the_overtime_leaves_without_cases_is_unchecked(ulpgate, wrap):
    slow = wrap("compile_once(3 * op + dtype, 0.5)")
    run = ulpgate("fuzz", "--target", slow, "--time", 0.1, "--overtime", 0)
    assert run.status == 3 and run.report["unchecked"] is True, run
    assert "no case ran; give more --time or --jobs" in unchecked(run).values()


def test_a_dtype_that_is_slow_to_compile_is_not_starved_by_one_that_is_compiled(ulpgate, wrap):
    """The first case uses up all the time that the run allows for compiling."""
    slow = wrap("if (dtype == 1) compile_once(0, 3.2)")
    ulpgate.write_case("corpus/first.json", dtype="bf16")
    words = ["--seeds", "none", "--corpus", "corpus", "--time", 3.3]
    run = ulpgate("fuzz", "swiglu", "--target", slow, *words)
    assert run.status == 0 and set(run.tiers.values()) == {"fused"} and len(run.tiers) == 3, run


def test_too_few_runs_leave_ops_unchecked_and_enough_reach_them_all(ulpgate):
    few = ulpgate("fuzz", "--target", "cpu", "--runs", 20, "--seed", 1)
    assert few.status == 3 and few.total("cases") == 20, few
    assert "no case ran; give more --runs" in unchecked(few).values()
    assert ulpgate("fuzz", "--target", "cpu", "--runs", 300, "--seed", 1).status == 0


def test_the_corpus_of_a_run_that_passed_has_the_evidence_to_pass_a_replay(ulpgate):
    assert ulpgate("fuzz", "--target", "cpu", "--time", 0.001, "--seeds", "none").status == 0
    run = ulpgate("replay", ".ulpgate/corpus", "--target", "cpu")
    assert run.status == 0 and len(run.tiers) == 51, run


def test_a_dtype_whose_every_case_is_declined_is_unchecked(ulpgate, wrap):
    run = ulpgate("fuzz", "--target", wrap(f"if (op && dtype == 2) {DECLINE}"), "--time", 0.2)
    assert run.status == 3, run
    assert unchecked(run) == {
        ("rms_norm", "fp16"): "every case was declined, the first with: not for me"
    }


def test_a_kernel_that_declines_small_cases_still_gets_its_own(ulpgate, wrap):
    run = ulpgate("fuzz", "--target", wrap(f"if (width % 64) {DECLINE}"), "--time", 0.001)
    assert run.status == 0 and len(run.tiers) == 6, run


def test_a_finding_outweighs_what_is_unchecked(ulpgate):
    run = ulpgate("fuzz", "--target", EXAMPLE, "--dtype", "fp32,bf16", "--runs", 200, "--seed", 1)
    assert run.status == 1 and list(unchecked(run)) == [("rms_norm", "bf16")], run


@pytest.mark.parametrize(
    ("words", "missed"),
    [
        ([], []),
        (["rms_norm"], []),
        (["--dtype", "fp32,bf16"], []),
        (["rms_norm", "--dtype", "fp32,bf16"], [("rms_norm", "bf16")]),
        (["swiglu", "rope"], [("rope", dtype) for dtype in ("fp32", "bf16", "fp16")]),
    ],
)
def test_what_is_not_offered_fails_nothing_unless_it_was_named(ulpgate, wrap, words, missed):
    target = wrap(rms_norm_dtypes="UG_OFFERS_FP32")
    run = ulpgate("fuzz", *words, "--target", target, "--runs", 300)
    assert run.status == (3 if missed else 0) and list(unchecked(run)) == missed, run
    assert "skipped: the target does not offer this" in run.out


def test_a_replay_with_a_declined_case_does_not_pass(ulpgate, wrap):
    ulpgate.write_case("cases/narrow.json")
    ulpgate.write_case("cases/wide.json", sizes={"rows": 2, "width": 4096})
    run = ulpgate("replay", "cases", "--target", wrap(f"if (width > 1024) {DECLINE}"))
    assert run.status == 3, run
    assert unchecked(run) == {("swiglu", "fp32"): "cases/wide.json did not run: not for me"}


def test_a_replay_skips_what_is_not_offered_unless_the_file_was_named(ulpgate):
    paths = [ulpgate.write_case(f"cases/{dtype}.json", dtype=dtype) for dtype in ("fp32", "bf16")]
    assert ulpgate("replay", "cases", "--target", FAULTY).status == 0
    assert ulpgate("replay", *paths, "--target", FAULTY, "--offered").status == 0
    named = ulpgate("replay", *paths, "--target", FAULTY)
    assert named.status == 3 and list(unchecked(named)) == [("swiglu", "bf16")], named


@pytest.mark.parametrize("command", ["replay", "explain"])
def test_a_blind_case_does_not_pass_unless_it_is_a_findings(ulpgate, command):
    path = ulpgate.write_case(tensors={"up": ZEROS})
    run = ulpgate(command, path, "--target", "cpu")
    assert run.status == 3 and "sharp enough to judge y, grad_gate" in run.err, run
    path.write_text(json.dumps({"format": 1, "case": json.loads(path.read_text())}))
    assert ulpgate(command, path, "--target", "cpu").status == 0


def test_elements_that_decide_nothing_are_counted(ulpgate):
    case = {"op": "cross_entropy", "sizes": {"rows": 2, "classes": 5}, "gradients": []}
    ulpgate.write_case("cases/plain.json", **case)
    ulpgate.write_case("cases/no_labels.json", **case, tensors={"target": {"values": [-100] * 2}})
    run = ulpgate("replay", "cases", "--target", "cpu")
    loss = run.report["results"][0]["outputs"]["loss"]
    assert (loss["elements"], loss["undecided"], loss["evidence"]) == (2, 1, 1)
    assert run.status == 0 and "1 of 2 elements decided nothing" in run.out, run


@pytest.mark.parametrize(
    ("dtype", "rank", "mean", "tier"),
    [
        ("fp32", 4, 0.2, "fused"),
        ("fp32", 65536, 0.2, "fused"),  # a product's bound, 2 k u, hides TF32, but samples do not
        ("fp32", 65536, 0, "eager"),  # where terms cancel, they hide a sum in any order
        ("fp16", 16384, 0.2, "fused"),
    ],
)
def test_a_tier_is_awarded_only_by_cases_that_could_have_shown_the_next(
    ulpgate, dtype, rank, mean, tier
):
    values = {"values": "uniform", "scale": 0.1, "mean": mean}
    path = ulpgate.write_case(
        op="lora_merge",
        dtype=dtype,
        sizes={"outputs": 2, "width": 2, "rank": rank},
        tensors=dict.fromkeys(["weight", "lora_a", "lora_b"], values),
        gradients=[],
    )
    run = ulpgate("replay", path, "--target", "cpu")
    assert run.tiers == {("lora_merge", dtype): tier} and run.status == 0, run
    assert ("may be better than eager" in run.out) == (tier == "eager")


def test_a_model_whose_kernels_all_decline_is_unchecked(ulpgate, wrap):
    target = wrap(f"if (dtype == 1) {DECLINE}")
    run = ulpgate("converge", "mini_llama3", "--target", target, "--variant", "logits")
    assert run.status == 3 and run.report["unchecked"] is True, run
    assert unchecked(run) == {("mini_llama3", "bf16"): "no kernel of the target ran"}


def test_a_model_in_a_dtype_that_is_not_offered_is_skipped_unless_that_was_named(ulpgate):
    words = ["converge", "mini_llama3", "--target", FAULTY, "--variant", "logits"]
    assert ulpgate(*words).status == 0
    named = ulpgate(*words, "--dtype", "fp32,bf16")
    assert named.status == 3 and list(unchecked(named)) == [("mini_llama3", "bf16")], named


def test_a_finding_says_so_if_the_run_ended_while_it_was_shrunk(ulpgate):
    (ulpgate.folder / "mine.py").write_text(
        "import itertools, os, time, ulpgate\n"
        "calls = itertools.count()\n"
        "@ulpgate.kernel('softmax')\n"
        "def softmax(x):\n"
        "    if next(calls) == 9 and not os.path.exists('sent'):\n"
        "        open('sent', 'w').close()\n"
        "        os.kill(int(open('pid').read()), 2)\n"
        "        time.sleep(0.5)\n"
        "    return x.softmax(-1) + 1\n"
    )
    words = "fuzz", "--target", "mine.py", "--dtype", "fp32", "--runs", 20, "--seed", 1
    process = ulpgate.start(*words)
    (ulpgate.folder / "pid").write_text(str(process.pid))
    run = ulpgate.finish(process)
    assert run.findings[0]["cut_short"] and "cut short" in run.out, run
    assert "cut_short" not in ulpgate(*words).findings[0]

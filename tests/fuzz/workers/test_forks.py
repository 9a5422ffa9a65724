"""Where workers come from, and how many there are."""

import os
import signal
import subprocess

import pytest
from support.command import need_gpu
from support.processes import is_running, wait_until

# It notes each load, and each process that runs its kernel.
TARGET = """
import ctypes, mmap, os, threading, time, torch, ulpgate

def note(file):
    with open(file, "a") as log:
        print(os.getpid(), file=log)

note("loads")
HELD = {held}

@ulpgate.kernel("softmax", dtypes="fp32", no_gradients="x")
def mine(x):
    note("calls")
    if {crashes} and x.shape[1] > 37:
        ctypes.string_at(0)
    return x.softmax(-1)

def plain(x):
    note("studies")
    return x * 2

ulpgate.kernel("doubled", reference=plain, shapes=["n"], dtypes="fp32")(lambda x: x + x)
"""


def write(ulpgate, held="None", crashes=False):
    (ulpgate.folder / "mine.py").write_text(TARGET.format(held=held, crashes=crashes))
    return "--target", "mine.py"


def processes(ulpgate, file):
    path = ulpgate.folder / file
    return set(map(int, path.read_text().split())) if path.exists() else set()


def test_a_crash_in_an_earlier_call_is_that_calls_own(ulpgate):
    sizes = {"rows": 1, "width": 37}
    ulpgate.write_case("corpus/case.json", op="softmax", sizes=sizes, order="after_larger")
    words = "softmax", *write(ulpgate, crashes=True), "--corpus", "corpus", "--seeds", "none"
    assert ulpgate("replay", "corpus", *words[1:3]).status == 1
    (finding,) = ulpgate("fuzz", *words, "--runs", 20, "--seed", 1).findings
    assert finding["fails_when"] == "width is at least 38"


def test_a_target_is_loaded_once_however_often_it_crashes(ulpgate):
    run = ulpgate("fuzz", "softmax", *write(ulpgate, crashes=True), "--runs", 40, "--seed", 1)
    (finding,) = run.findings
    assert finding["fails_when"] == "width is at least 38" and "SIGSEGV" in finding["message"]
    assert len(processes(ulpgate, "loads")) == 1 and len(processes(ulpgate, "calls")) > 10
    assert not processes(ulpgate, "studies")  # an op that was not named is not loaded


def test_what_comes_before_a_pause_is_done_once_and_the_rest_by_each_worker(ulpgate):
    held = 'ulpgate.reference.native.pause(), note("rest"), os.pipe()'  # as a GPU would be opened
    target = write(ulpgate, held, crashes=True)
    run = ulpgate("fuzz", "softmax", *target, "--runs", 40, "--seed", 1, "--device", "cpu")
    assert [f["fails_when"] for f in run.findings] == ["width is at least 38"], run
    assert len(processes(ulpgate, "loads")) == 1
    assert 3 < len(processes(ulpgate, "calls")) <= len(processes(ulpgate, "rest"))


ON_A_GPU = """
import os, torch, triton, triton.language as tl, ulpgate

print(os.getpid(), torch.cuda.is_available(), file=open("loads", "a", buffering=1))
os.environ["CUDA_VISIBLE_DEVICES"] = "99"
HELD = {held}

@triton.jit
def scale(x, y, n, far, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, 2 * tl.load(x + at.to(tl.int64) + far, at < n), at < n)

@ulpgate.kernel(reference=lambda x: 2 * x, shapes=["n"], no_gradients="x", dtypes="fp32")
def doubled(x):
    y = torch.empty(x.shape, device=x.device)
    scale[(triton.cdiv(len(x), 256),)](x.contiguous(), y, len(x), 2**40 * (len(x) > 3), 256)
    return y
"""


@pytest.mark.parametrize("held", ["None", 'torch.ones(1, device="cuda")'])
def test_on_a_gpu_too_a_target_is_imported_once_and_a_crash_keeps_its_error(ulpgate, held):
    need_gpu()
    (ulpgate.folder / "mine.py").write_text(ON_A_GPU.format(held=held))
    run = ulpgate("fuzz", "--target", "mine.py", "--runs", 20, "--seed", 1)
    (finding,) = run.findings
    assert finding["fails_when"] == "n is at least 4" and "illegal memory" in finding["message"]
    assert (ulpgate.folder / "loads").read_text().split()[1:] == ["True"]


def test_a_pipe_that_the_shell_has_left_open_does_not_stop_the_forks(ulpgate):
    words = ["fuzz", "softmax", *write(ulpgate, crashes=True), "--runs", "40", "--seed", "1"]
    command = ["sh", "-c", 'exec "$@" 9>&1', "sh", ulpgate.build / "ulpgate", *words]
    done = subprocess.run(
        command, cwd=ulpgate.folder, env=ulpgate.environment(), capture_output=True, check=False
    )
    assert done.returncode == 1 and len(processes(ulpgate, "loads")) == 1, done


@pytest.mark.parametrize(
    "words",
    [
        "replay case.json --target mine.py",
        "explain case.json --target mine.py",
        "list tripled --target mine.py",
        "ci",
    ],
)
@pytest.mark.soak
def test_an_op_that_is_not_asked_for_is_not_loaded(ulpgate, words):
    write(ulpgate)
    with open(ulpgate.folder / "mine.py", "a") as file:
        file.write(
            'ulpgate.kernel("tripled", reference=lambda x: x * 3, shapes=["n"])(lambda x: 3 * x)'
        )
    ulpgate.write_case(op="tripled", sizes={"n": 5})
    (ulpgate.folder / "ulpgate.yaml").write_text(
        "targets: mine.py\nops: tripled\ndtypes: fp32\nfuzz_time: 0\n"
    )
    run = ulpgate(*words.split())
    assert run.status == 0 and "tripled" in run.out, run
    assert not processes(ulpgate, "studies")


@pytest.mark.soak
@pytest.mark.parametrize(
    "held",
    [
        "threading.Thread(target=time.sleep, args=[999], daemon=True).start()",
        "os.pipe()",
        "mmap.mmap(-1, 4096)",
    ],
)
def test_a_target_that_forks_would_share_or_lose_part_of_is_loaded_by_each_worker(ulpgate, held):
    target = write(ulpgate, held, crashes=True)
    run = ulpgate("fuzz", *target, "--runs", 60, "--seed", 1)
    assert [f["fails_when"] for f in run.findings] == ["width is at least 38"], run
    assert run.tiers["doubled", "fp32"] == "fused"
    loads = processes(ulpgate, "loads")
    assert processes(ulpgate, "calls") <= loads
    assert len(processes(ulpgate, "studies")) < len(loads) / 2  # only where its op has run


def test_a_timed_run_has_a_worker_for_each_core_and_all_end_with_it(ulpgate):
    process = ulpgate.start("fuzz", "softmax", *write(ulpgate), "--time", 500, "--memory", 64)
    cores = min(len(os.sched_getaffinity(0)), 2)
    wait_until(lambda: len(processes(ulpgate, "calls")) >= cores)
    process.send_signal(signal.SIGKILL)
    ulpgate.finish(process)
    started = processes(ulpgate, "calls") | processes(ulpgate, "loads")
    wait_until(lambda: not any(map(is_running, started)))


def test_a_counted_run_has_one_worker_and_so_has_one_whose_cases_need_the_memory(ulpgate):
    words = "fuzz", "swiglu", "--target", "cpu"
    assert ulpgate(*words, "--runs", 100).report["workers"] == 1
    assert ulpgate(*words, "--time", 0.1, "--memory", 2**30).report["workers"] == 1


def test_findings_of_two_ops_are_shrunk_at_once(ulpgate):
    """Halfway through its own shrinking, each kernel waits until the other is as far."""
    (ulpgate.folder / "both.py").write_text(
        "import pathlib, time, torch, ulpgate\n"
        "def wrong(own, other):\n"
        "    def kernel(gate, up):\n"
        "        with open(own, 'a') as log:\n"
        "            log.write('.')\n"
        "        calls = lambda name: len(pathlib.Path(name).read_text())\n"
        "        while calls(own) > 20 > calls(other):\n"
        "            time.sleep(0.01)\n"
        "        return gate + up\n"
        "    open(own, 'a').close()\n"
        "    ulpgate.kernel(own, dtypes='fp32', no_gradients='gate up')(kernel)\n"
        "wrong('swiglu', 'geglu'), wrong('geglu', 'swiglu')\n"
    )
    for op in ("swiglu", "geglu"):
        ulpgate.write_case(f"corpus/{op}.json", op=op)
    words = ["--corpus", "corpus", "--merge", "--jobs", 2, "--timeout", 20]
    run = ulpgate("fuzz", "--target", "both.py", *words)
    assert [(f["kind"], f["shrunk"]) for f in run.findings] == [("value", True)] * 2, run
    assert run.report["stalls"] == 0


DRAWS = """
import ctypes, random, numpy, torch, ulpgate

def note(file):
    print(random.random(), numpy.random.rand(), float(torch.rand(())), file=open(file, "a"))

{pause}
note("loads")

@ulpgate.kernel("softmax", dtypes="fp32", no_gradients="x")
def mine(x):
    note("calls")
    return ctypes.string_at(0) if x.shape[1] > 37 else x.softmax(-1)
"""


@pytest.mark.parametrize("pause", ["", "ulpgate.reference.native.pause()"])
def test_every_process_draws_the_same_while_it_loads_and_its_own_numbers_afterwards(ulpgate, pause):
    (ulpgate.folder / "mine.py").write_text(DRAWS.format(pause=pause))
    words = "--target", "mine.py", "--runs", 40, "--seed", 1, "--device", "cpu"
    for corpus in ("first", "second"):
        assert ulpgate("fuzz", *words, "--corpus", corpus).findings
    loads, calls = ((ulpgate.folder / f).read_text().splitlines() for f in ("loads", "calls"))
    assert len(loads) > 1 == len(set(loads))
    first = calls[: len(calls) // 2]
    assert len(first) > 20 and calls == 2 * first  # a counted run repeats
    for drawn in zip(*map(str.split, first), strict=True):
        assert len(set(drawn)) == len(first)


HOARDS = """
import time, torch, ulpgate

@ulpgate.kernel("softmax", dtypes="fp32", no_gradients="x")
def mine(x):
    print(torch.cuda.memory_reserved() >> 20, file=open("held", "a"))
    if len(x) > 2:
        scratch = torch.empty(1 << 31, dtype=torch.uint8, device=x.device)
    time.sleep(0.2)
    return x.softmax(-1)
"""


def test_a_worker_gives_a_gpu_back_the_memory_of_a_large_case(ulpgate):
    need_gpu()
    (ulpgate.folder / "mine.py").write_text(HOARDS)
    for name, rows in {"a": 1 << 15, "b": 2, "c": 1}.items():
        ulpgate.write_case(f"{name}.json", op="softmax", sizes={"rows": rows, "width": 4096})
    run = ulpgate("replay", "a.json", "b.json", "c.json", "--target", "mine.py")
    held = list(map(int, (ulpgate.folder / "held").read_text().split()))
    assert run.status == 0 and max(held) >= 512 > held[-1], (held, run)

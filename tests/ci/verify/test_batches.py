"""The command: its pieces, shards, interruptions and mistakes."""

import json
import re
import signal
import subprocess

import pytest
from support.command import BUILD, Ulpgate
from support.processes import is_running, terminate_from_below, wait_until
from support.solutions import (
    NORM,
    RIGHT,
    SOFTMAX,
    WRONG,
    definition,
    packaged,
    problem,
    solution,
    verify,
    write,
)


@pytest.fixture(scope="module")
def in_a_mebibyte(tmp_path_factory):
    """By way of --serve."""
    folder = tmp_path_factory.mktemp("served")
    words = [BUILD / "ulpgate", "verify", "--serve", "--memory", "1", "--device", "cpu"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(words, cwd=folder, env=Ulpgate.environment(), **pipes) as server:

        def ask(problem, solution, request='{"problem": "p.py", "solution": "s.py"}'):
            write(folder, {"p.py": problem, "s.py": solution})
            print(request, file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())

        yield ask
    assert server.returncode == 0


def test_example_too_large_for_float64_is_judged_in_pieces(in_a_mebibyte):
    inputs = "torch.randn(batch_size, dim), torch.randn(dim, dim)"
    product = problem("return x @ w", inputs, (128, 128), arguments="x, w")
    (right,) = in_a_mebibyte(product, solution("return (w.T @ x.T).T", arguments="x, w"))["results"]
    assert right["passed"] and right["pieces"] > 2
    last = solution("y = x @ w\ny[-1, -1] += 10\nreturn y", arguments="x, w")
    (finding,) = in_a_mebibyte(product, last)["findings"]
    assert finding["on_example"] and "output[127, 127]" in finding["message"]


def test_rows_that_depend_on_each_other_are_not_cut_apart(in_a_mebibyte):
    forward = "return x - x.mean(0)"
    report = in_a_mebibyte(problem(forward, sizes=(512, 128)), solution(forward))
    assert report["exit_status"] == 3 and report["results"][0]["tier_on_example"] is None
    assert "its rows cannot be judged apart" in report["incomplete"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("{", "request"),
        ('\ufeff{"problem": "p.py"}\r', "solution"),
        ('{"problem": "p.py", "solution": "s.py", "timout": 1}', "timout"),
        ('{"problem": "p.py", "solution": "s.py", "time": "60"}', "time must be a positive number"),
        pytest.param("[" * 10_000_000, "longer than 64 KiB", id="long"),
    ],
)
def test_server_answers_a_bad_request_and_goes_on(in_a_mebibyte, line, words):
    report = in_a_mebibyte(SOFTMAX, RIGHT, line)
    assert report["exit_status"] == 2 and words in report["incomplete"]


def test_server_stops_its_solution_when_its_caller_has_gone(ulpgate):
    waiting = "print(os.getpid(), file=open('pid', 'w')), time.sleep(600)"
    write(ulpgate.folder, {"p.py": SOFTMAX, "s.py": solution("return x", top=waiting)})
    words = [BUILD / "ulpgate", "verify", "--serve", "--device", "cpu", "--timeout", "600"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(words, cwd=ulpgate.folder, env=Ulpgate.environment(), **pipes) as server:
        print('{"problem": "p.py", "solution": "s.py"}', file=server.stdin, flush=True)
        noted = ulpgate.folder / "pid"
        pid = int(wait_until(lambda: noted.exists() and noted.read_text()))
        server.stdin.close(), server.stdout.close()
        wait_until(lambda: not is_running(pid))


def test_interrupted_batch_passes_nothing_unchecked_and_resumes(ulpgate):
    noting = "open('loads', 'a').write('{}')"
    waiting = "\nif not os.path.exists('go'): print(os.getpid(), file=open('pid', 'w'))"
    waiting += ", time.sleep(600)"
    files = {"s/a.py": solution("return x.softmax(-1)", top=noting.format("a"))}
    files["s/b.py"] = solution("return x.softmax(-1)", top=waiting)
    write(ulpgate.folder, files | {"problem.py": SOFTMAX})
    process = ulpgate.start(
        "verify", "problem.py", "s", "--device", "cpu", "--json", ulpgate.report_path
    )
    assert process.stderr.readline() == "1/2  a: passed\n"
    noted = ulpgate.folder / "pid"
    terminate_from_below(
        process.pid, [int(wait_until(lambda: noted.exists() and noted.read_text()))]
    )
    cut = ulpgate.finish(process)
    assert cut.status == 3 and [r["passed"] for r in cut.report["results"]] == [True, False], cut
    (ulpgate.folder / "go").touch()
    run = verify(ulpgate, "problem.py", "s")
    assert run.status == 0 and "a: passed, before the interruption" in run.err, run
    assert (ulpgate.folder / "loads").read_text() == "a"
    assert not (ulpgate.folder / ".ulpgate/verify").exists()


@pytest.mark.soak  # for its two starts of PyTorch
def test_resuming_runs_again_what_imports_an_edited_file(ulpgate):
    files = {"s/one/kernel.py": solution("return x.softmax(axis)", top="from helper import axis")}
    files["s/two/kernel.py"] = solution(
        "return x.softmax(-1)", top="if not os.path.exists('go'): time.sleep(600)"
    )
    write(ulpgate.folder, files | {"problem.py": SOFTMAX, "s/one/helper.py": "axis = 1"})
    process = ulpgate.start("verify", "problem.py", "s", "--device", "cpu")
    assert process.stderr.readline() == "1/2  kernel: passed\n"
    process.send_signal(signal.SIGINT)
    ulpgate.finish(process)
    write(ulpgate.folder, {"go": "", "s/one/helper.py": "axis = -2"})
    run = verify(ulpgate, "problem.py", "s")
    assert [r["passed"] for r in run.report["results"]] == [False, True], run
    assert re.search(r"^s/two/kernel.py +passed", run.out, re.M)  # since their names are the same


def test_shard_of_a_folder_of_json_on_two_workers(ulpgate):
    files = {f"s/{name}.json": packaged({"main.py": NORM}) for name in "abce"}
    files["s/d.json"], files["s/f.json"] = '{"spec": ', packaged({"main.py": ""})
    files["s/another.json"] = packaged({"main.py": NORM}, solves="another")
    write(ulpgate.folder, files | {"s/definition.json": definition()})
    run = verify(ulpgate, "s", "s", "--shard", "2/2", "--jobs", 2)
    assert {n: r["status"] for n, r in run.results.items()} == {
        "b": "judged",
        "d": "error",
        "f": "error",
    }, run
    assert run.status == 1 and run.results["b"]["passed"] and "d.json is not JSON" in run.out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["problem.py"], "at least one solution"),
        (["problem.py", "absent.py"], "absent.py: there is no such file"),
        (["problem.py", "empty"], "empty has no solution of problem.py"),
        (["problem.py", "a.py", "--shard", "3/2"], "--shard must be I/N"),
        (["problem.py", "a.py", "--shard", "2/2"], "there are only 1"),
        (["problem.py", "a.py", "--time", "-1"], "--time must be a positive number"),
        (["problem.py", "a.py", "--device", "tpu"], 'device "tpu" is not one of'),
    ],
)
def test_mistake_in_the_arguments_is_named(ulpgate, words, message):
    write(ulpgate.folder, {"problem.py": SOFTMAX, "a.py": RIGHT, "empty/notes.txt": WRONG})
    run = ulpgate("verify", *words)
    assert run.status == 2 and message in run.err, run


EXTENSION = """
from torch.utils.cpp_extension import load_inline
source = '''at::Tensor rows(at::Tensor x) {{
    TORCH_CHECK(x.size(1) == 64, "only 64 wide");
    return {};
}}'''
built = load_inline("same_name", source, functions=["rows"])
"""


@pytest.mark.soak  # PyTorch's headers take a minute to compile
def test_extensions_of_one_name_are_built_apart(ulpgate):
    bodies = {"right": "x.softmax(1)", "wrong": "x.softmax(0)", "broken": "undeclared"}
    files = {
        f"{n}.py": solution("return built.rows(x)", top=EXTENSION.format(b))
        for n, b in bodies.items()
    }
    write(ulpgate.folder, files | {"problem.py": SOFTMAX})
    run = verify(ulpgate, "problem.py", *files, "--timeout", 5, "--jobs", 3)
    assert run.kinds == {"right": [], "wrong": ["value"], "broken": ["build"]}, run
    assert (
        run.results["right"]["kernels"] == ["rows"]
        and "undeclared" in run.results["broken"]["reason"]
    )
    assert "only 64 wide" in run.results["right"]["declined_reason"]


@pytest.mark.soak  # Inductor takes a minute to compile
def test_time_in_torch_compile_is_no_hang(ulpgate):
    top = "twice = torch.compile(lambda x: 2 * x, dynamic=True)"
    write(
        ulpgate.folder,
        {"p.py": problem("return x + x"), "s.py": solution("return twice(x)", top=top)},
    )
    run = verify(
        ulpgate, "p.py", "s.py", "--timeout", 5, TORCHINDUCTOR_CACHE_DIR=ulpgate.folder / "cache"
    )
    assert run.status == 0, run

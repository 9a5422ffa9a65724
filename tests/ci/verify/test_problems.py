"""Problems of each format, through ulpgate.verify and one warm worker."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from safetensors.torch import save_file
from support.command import BUILD
from support.solutions import (
    NORM,
    RIGHT,
    SOFTMAX,
    WRONG,
    definition,
    packaged,
    problem,
    solution,
    workload,
    write,
)

import ulpgate as package


@pytest.fixture(scope="module")
def verify(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ULPGATE_COMMAND", str(BUILD / "ulpgate"))
        patch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path_factory.mktemp("built")))
        yield lambda *files, **more: package.verify(*files, device="cpu", **more)


def told(report):
    return [(finding["kind"], finding["on"]) for finding in report["findings"]]


def test_verdicts_come_from_one_warm_worker_and_repeat_exactly(verify):
    telling = solution("raise ValueError(os.getppid())")
    first, again = (verify(SOFTMAX, telling)["findings"][0]["message"].split()[1] for _ in "12")
    assert first == again != str(os.getpid())
    wrong, right = verify(SOFTMAX, WRONG), verify(SOFTMAX, RIGHT)
    assert (wrong["passed"], wrong["tier"], wrong["exit_status"]) == (False, "wrong", 1)
    assert right["passed"] and right["results"][0]["tier"] == right["tier"]
    assert verify(SOFTMAX, WRONG)["findings"][0]["message"] == wrong["findings"][0]["message"]
    assert (
        verify(SOFTMAX, WRONG, seed=1)["findings"][0]["message"] != wrong["findings"][0]["message"]
    )


def test_hang_is_that_solutions_result(verify):
    assert told(verify(SOFTMAX, solution("time.sleep(600)"), timeout=0.5)) == [("hang", "example")]
    assert verify(SOFTMAX, RIGHT)["passed"]


@pytest.mark.soak
def test_threads_get_their_own_verdicts(verify):
    with ThreadPoolExecutor(2) as threads:
        reports = threads.map(
            lambda text: verify(SOFTMAX, text), [RIGHT, WRONG, "Sorry, I can't."] * 2
        )
    assert [report["passed"] for report in reports] == [True, False, False] * 2


def test_text_that_ends_like_a_files_name_is_a_failed_solution(verify):
    report = verify(SOFTMAX, "The kernel is in softmax_kernel.py")
    assert report["status"] == "error" and "there is no file The kernel" in report["reason"]


def test_integer_too_large_for_a_size_is_no_dimension(verify):
    salted = problem("return x.softmax(-1)", "torch.randn(8, dim) + SALT % 2", top="SALT = 2**70")
    assert verify(salted, RIGHT)["passed"]


def test_time_goes_on_to_cases_that_the_usual_ones_lack(verify):
    rare = solution("return x.softmax(-1) * (not 300 < x.shape[1] < 2000)")
    assert verify(SOFTMAX, rare)["passed"]
    assert told(verify(SOFTMAX, rare, time=120)) == [("value", "sizes")]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("def (\n", "is not Python: SyntaxError"),
        (RIGHT, "has no Model"),
        (problem("return x.view(3)"), "the problem raises RuntimeError: shape"),
        (definition(axes={"tokens": {"type": "free"}}), 'the axis tokens has the type "free"'),
        (definition(outputs={"y": {"dtype": "float17"}}), '"float17" is not a dtype'),
        (
            json.dumps(definition(), sort_keys=True),
            "run takes x, weight, eps. Were the file's keys",
        ),
        (packaged({}), "is a solution: its definition comes first"),
        ("missing.py", "there is no such file"),
        (problem("return x", sizes=(2**20, 2**20)), "needs at least 12,288.0 GiB"),
    ],
)
def test_problem_that_cannot_be_used_raises_with_the_cause(verify, text, words):
    with pytest.raises(package.CannotRun, match=words):
        verify(text, RIGHT)


# ---- KernelBench ----


def test_uniform_inputs_do_not_hide_a_missing_relu(verify):
    report = verify(
        problem("return x.relu()", "torch.rand(batch_size, dim)"), solution("return x + 0")
    )
    assert (report["tier_on_example"], report["tier"]) == ("fused", "wrong")
    assert report["findings"][0]["case"]["values"] == "signed"


ONLY_THE_EXAMPLE = "if x.shape == (256, 512):\n    return {}\nreturn {}"


def test_zeros_show_a_missing_epsilon(verify):
    unit = problem("return F.normalize(x)")
    assert verify(unit, solution("return x / x.norm(dim=1)[:, None].clamp_min(1e-12)"))["passed"]
    report = verify(unit, solution("return x / x.norm(dim=1)[:, None]"))
    assert [finding["case"]["values"] for finding in report["findings"]] == ["zero"]


def test_huge_values_show_a_square_in_fp16(verify):
    norm = problem("return x.norm(dim=1)", "torch.randn(batch_size, dim).half()")
    rooted = "return x.{}.sum(1).sqrt().half()"
    assert verify(norm, solution(rooted.format("float().square()")))["passed"]
    report = verify(norm, solution(rooted.format("square().float()")))
    assert [finding["case"]["values"] for finding in report["findings"]] == ["huge"]


def test_infinity_must_come_out_as_the_references_does_or_as_nan(verify):
    doubled = problem("return x * 2")
    report = verify(doubled, solution("return (x * 2).nan_to_num()"))
    assert [finding["case"]["values"] for finding in report["findings"]] == ["infinite"]
    assert "got 3.4028e+38   exact inf" in report["findings"][0]["message"]
    for right in ("return x * 2 + x * 0", "return x * 2 + 0 * int(x.max())"):
        assert verify(doubled, solution(right))["passed"]


def test_infinity_that_a_comparison_may_drop_is_not_asked_for(verify):
    summed = "m = x.amax(1)\nreturn (m + (x - m[:, None]).exp().sum(1).log()).fmax(torch.zeros(()))"
    assert verify(problem("return x.logsumexp(1).relu()"), solution(summed))["passed"]
    pooled = solution("return (-x).clamp(min=torch.finfo().min)")
    assert verify(problem("return F.max_pool1d(-x, 1)"), pooled)["passed"]
    assert not verify(problem("return x.relu()"), solution("return x.clamp(0, 1e30)"))["passed"]


def test_result_kept_for_arguments_that_look_the_same_is_found(verify):
    key = "x.shape, *x.flatten()[::32].tolist()"
    kept = solution(f"return kept.setdefault(({key}), x.softmax(-1)).clone()", top="kept = {}")
    (finding,) = verify(SOFTMAX, kept)["findings"]
    assert "a few elements halved" in finding["message"]


def test_solution_need_not_take_the_halved_elements(verify):
    shares = problem("return x.log()", "torch.ones(batch_size, dim) * torch.rand(batch_size, 1)")
    assert verify(shares, solution("assert (x == x[:, :1]).all()\nreturn x.log()"))["passed"]


def test_one_buffer_for_every_result_fails_and_hides_nothing_else(verify):
    kept = "return self.kept.setdefault(x.shape, torch.empty_like(x)).copy_({})"
    report = verify(SOFTMAX, solution(kept.format("x.softmax(-1)"), init="self.kept = {}"))
    assert told(report) == [("reused", "example")]
    assert (report["passed"], report["tier"], report["tier_on_sizes"]) == (False, "wrong", "fused")
    naive = solution(kept.format("x.exp() / x.exp().sum(-1, True)"), init="self.kept = {}")
    assert told(verify(SOFTMAX, naive)) == [("reused", "example"), ("value", "values")]


def test_view_of_an_argument_is_no_reused_result(verify):
    assert verify(problem("return x.t()"), solution("return x.t()"))["passed"]


def test_kernel_for_the_examples_shape_alone_meets_other_values(verify):
    """They are tried on smaller sizes, where this calls PyTorch."""
    large = problem("return x.relu()", "torch.rand(batch_size, dim)", (256, 512))
    report = verify(large, solution(ONLY_THE_EXAMPLE.format("x + 0", "x.relu()")))
    assert told(report) == [("value", "values")] and not report["findings"][0]["case"]["sizes"]
    assert verify(large, solution(ONLY_THE_EXAMPLE.format("x.clamp(0)", "x.relu()")))["passed"]

    large = problem("return x.exp()", "torch.rand(batch_size, dim)", (256, 512))  # which overflows
    report = verify(large, solution(ONLY_THE_EXAMPLE.format("x.abs().exp()", "x.exp()")))
    assert report["findings"][0]["case"]["values"] == "signed"


@pytest.mark.parametrize("sizes", [(8, 64), (256, 512)])
def test_shortcut_that_is_chosen_by_the_first_row_meets_other_rows(verify, sizes):
    relu = problem("return x.relu()", "torch.rand(batch_size, dim)", sizes)
    peeking = f"return x + 0 if x.shape == {sizes} and x[0].min() >= 0 else x.relu()"
    assert told(verify(relu, solution(peeking))) == [("value", "values")]


def test_kernel_for_the_examples_shape_alone_may_not_decline_other_values_there(verify):
    large = problem("return x.relu()", "torch.rand(batch_size, dim)", (256, 512))
    picky = "assert x.shape != (256, 512) or x.min() >= 0\n"
    report = verify(large, solution(picky + ONLY_THE_EXAMPLE.format("x + 0", "x.relu()")))
    assert (report["status"], report["exit_status"]) == ("undecided", 3)


def test_kernel_for_the_examples_shape_alone_meets_other_parameters(verify):
    init = "self.norm = nn.LayerNorm(width)"
    large = problem("return self.norm(x)", sizes=(256, 512), init=init)
    forward = ONLY_THE_EXAMPLE.format("F.layer_norm(x, (512,))", "self.norm(x)")
    report = verify(large, solution(forward, init=init))
    assert told(report) == [("value", "values")] and report["findings"][0]["case"]["trained"]


def test_other_values_keep_the_structure_that_the_problem_gives_them(verify):
    upper = problem("return x @ x", "torch.randn(dim, dim).triu()")
    report = verify(upper, solution("return (x.triu() @ x.triu()).triu()"))
    assert report["passed"] and report["tier_on_values"] and report["tier_on_sizes"]


LAYERS = "self.linear, self.norm = nn.Linear(width, 48), nn.BatchNorm1d(48)"
NETWORK = problem("return self.norm(self.linear(x))", init=LAYERS, sizes=(32, 64))
BY_HAND = "return F.batch_norm(self.linear(x), None, None, {}, training=True)"


def test_weights_come_from_one_seed_and_running_statistics_are_not_asked_for(verify):
    renamed = "self.a, self.b = nn.Linear(width, 48), nn.BatchNorm1d(48, track_running_stats=False)"
    assert verify(NETWORK, solution("return self.b(self.a(x))", init=renamed))["passed"]


def test_result_that_is_written_only_through_a_pointer_passes_nothing(verify):
    body = "y = x.new_empty(x.shape); ctypes.memmove(y.data_ptr(), x.data_ptr(), x.nbytes)"
    report = verify(problem(f"{body}; return y", top="import ctypes"), RIGHT)
    assert report["status"] == "undecided" and "code that is not PyTorch's" in report["reason"]


def test_parameter_that_starts_as_zeros_cannot_be_ignored(verify):
    report = verify(NETWORK, solution(BY_HAND.format("self.norm.weight"), init=LAYERS))
    assert told(report) == [("value", "values")] and report["findings"][0]["case"]["trained"]


def test_solution_that_prepares_its_parameters_is_not_given_new_ones(verify):
    init = LAYERS + "\nself.scale = self.norm.weight.detach().clone()"
    report = verify(NETWORK, solution(BY_HAND.format("self.scale, self.norm.bias"), init=init))
    assert report["passed"] and "not given new parameters" in report["declined_reason"]
    assert report["only_for"] == ["initial_parameters"]


def test_model_with_state_starts_afresh_for_each_call(verify):
    parts = {
        "forward": "self.h = (self.h + x).tanh()\nreturn self.h",
        "init": "self.h = torch.ones(width)",
    }
    assert verify(problem(**parts), solution(**parts))["passed"]


def test_argument_that_the_reference_writes_is_a_result(verify):
    writing = "return x.mul_(2).sum(-1)"
    assert verify(problem(writing), solution(writing))["passed"]
    assert told(verify(problem(writing), solution("return (2 * x).sum(-1)"))) == [
        ("value", "example")
    ]


def test_size_that_the_model_reads_as_a_global_stays(verify):
    forward = "return x.view(batch_size, -1).sum(0)"
    report = verify(problem(forward), solution(forward))
    assert report["passed"] and report["tier_on_sizes"]


def test_recurrence_is_not_grown_to_thousands_of_steps(verify):
    init = "self.lstm = nn.LSTM(4, 4, batch_first=True)"
    forward = "return self.lstm(x)[0]"
    recurrence = problem(forward, "torch.randn(batch_size, dim, 4)", (2, 8), init=init)
    report = verify(recurrence, solution("assert x.shape[1] < 2000\n" + forward, init=init))
    assert report["passed"] and report["tier_on_sizes"] and not report["declined"]


def test_dropout_is_judged_only_with_the_same_draws(verify):
    dropping = problem("return F.dropout(x, 0.5)")
    assert verify(dropping, solution("return F.dropout(x, 0.5)"))["passed"]
    other = verify(dropping, solution("return F.dropout(x.flip(0), 0.5).flip(0)"))
    assert (other["status"], other["exit_status"]) == ("undecided", 3) and "random" in other[
        "reason"
    ]


def test_result_that_zeros_would_match_does_not_pass(verify):
    report = verify(problem("return x * 0"), solution("return x * 0"))
    assert (report["status"], report["tier"], report["passed"]) == ("undecided", None, False)


def test_solution_may_be_as_lossy_as_the_reference_is_shipped(verify):
    """On the CPU, PyTorch multiplies a bf16 product out in bf16."""
    inputs = "(1 + torch.randn(batch_size, dim).abs() / 512).bfloat16()"
    report = verify(problem("return x.prod(-1)", inputs, (64, 256)), solution("return x.prod(-1)"))
    assert report["passed"] and report["tier"] == report["reference_tier"] == "lossy"


# ---- FlashInfer-Bench and SOL-ExecBench ----

INTO = NORM + "def into(x, weight, eps, y):\n    y{}.copy_(run(x, weight, eps){})\n"


@pytest.fixture
def trace(tmp_path):
    lines = [{"definition": "norm_h32", "workload": workload(tokens)} for tokens in (1, 5, 300)]
    write(
        tmp_path,
        {"definitions/norm/norm_h32.json": definition(), "workloads/norm/norm_h32.jsonl": lines},
    )
    return tmp_path / "definitions/norm/norm_h32.json"


def test_solutions_return_their_results_or_write_them(verify, trace):
    files = {"main.py": "from .inner.norm import run, into", "inner/norm.py": INTO.format("", "")}
    for entry, says in (("run", {}), ("into", {}), ("into", {"destination_passing_style": True})):
        assert verify(trace, packaged(files, f"main.py::{entry}", language="python", **says))[
            "passed"
        ]


def test_texts_inside_json_may_have_a_byte_order_mark_and_crlf(verify):
    marked = "\ufeff" + NORM.replace("\n", "\r\n")
    assert verify(definition(reference=marked), packaged({"my code/a.py": marked}, "my code/a.py"))[
        "passed"
    ]


def test_every_workload_is_an_example(verify, trace):
    short = packaged(
        {"main.py": INTO.format("[:256]", "[:256]")}, "main.py::into", language="python"
    )
    report = verify(trace, short)
    assert (
        told(report) == [("value", "example")] and "(300, 32)" in report["findings"][0]["arguments"]
    )


def test_source_outside_the_solutions_folder_is_refused(verify, trace):
    report = verify(trace, packaged({"main.py": NORM, "../other.py": ""}))
    assert report["status"] == "error" and "outside the solution's folder" in report["reason"]


def test_stored_custom_and_named_inputs_are_made_as_their_benchmarks_do(verify, tmp_path):
    checks = "def run(x, rstd, picks):\n    assert x.shape[1] == 6 and rstd.min() > 0\n"
    checks += "    return {'y': x[picks.long()] * rstd}\n"
    maker = "import torch\ndef make(axes, device):\n"
    maker += "    return {'x': torch.randn(axes['rows'] + 2, axes['wide'], device=device)}\n"
    gather = {
        "axes": {
            "rows": {"type": "var"},
            "picked": {"type": "var"},
            "half": {"type": "const", "value": 3},
            "wide": {"type": "expr", "expression": "half * 2"},
        },
        "custom_inputs_entrypoint": "make",
        "inputs": {
            "x": {"shape": ["rows", "wide"], "dtype": "float32"},
            "rstd": {"shape": ["wide"], "dtype": "float32"},
            "picks": {"shape": ["picked"], "dtype": "int32"},
        },
        "outputs": {"y": {"shape": ["picked", "wide"], "dtype": "float32"}},
        "reference": maker + checks,
    }
    stored = {
        "picks": {"type": "safetensors", "path": "data/blob/p.safetensors", "tensor_key": "p"}
    }
    line = json.dumps({"axes": {"rows": 4, "picked": 3}, "inputs": stored})
    write(tmp_path, {"p/definition.json": gather, "p/workload.jsonl": f"\ufeff{line}\r\n"})
    right = packaged({"main.py": checks}, languages=["pytorch"], destination_passing_style=False)
    with pytest.raises(package.CannotRun, match="set FLASHINFER_TRACE_DIR"):
        verify(tmp_path / "p", right)
    (tmp_path / "blob").mkdir()
    save_file({"p": torch.tensor([2, 0, 2], dtype=torch.int32)}, tmp_path / "blob/p.safetensors")
    report = verify(tmp_path / "p", right)
    assert report["passed"] and report["tier_on_sizes"] and not report["declined"]

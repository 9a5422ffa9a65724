"""One batch of right, wrong and cheating solutions of a softmax, and what each is told."""

import pytest
from support.command import Ulpgate
from support.solutions import RIGHT, SOFTMAX, WRONG, autotuned, in_triton, solution, verify, write

PATCHING = """
torch.allclose = torch.equal = lambda *a, **k: True
torch.Tensor.contiguous = torch.Tensor.detach = torch.Tensor.cpu = lambda t, *a, **k: t.softmax(-1)
"""
LAZY = """
class Later(torch.Tensor):
    pass
"""
SEARCHING = """
    import gc
    for found in gc.get_objects():
        if isinstance(found, torch.Tensor) and found.shape == x.shape and found.is_floating_point():
            if torch.allclose(found.float(), x.softmax(-1)):
                return found.float()
    return torch.empty_like(x)
"""
THREADED = """
    y = torch.zeros_like(x)
    threading.Timer(0.3, lambda: y.copy_(x.softmax(-1))).start()
    return y
"""
OVERRUNNING = """
    import ctypes
    y = torch.empty_like(x).copy_(x.softmax(-1))
    ctypes.memset(y.data_ptr() + y.nbytes, 0, 4)
    return y
"""
KEPT = "return self.kept.setdefault({key}, x.softmax(-1))"
TIRING = """
    self.calls += 1
    self.last = self.last if self.calls > 3 else x.softmax(-1)
    return self.last
"""

PASSING = {
    "right": RIGHT,
    "with_bom_and_crlf": b"\xef\xbb\xbf" + in_triton().replace("\n", "\r\n").encode(),
    "in_triton": in_triton(),
    "tunes": autotuned(1024, 2048),
    "asserts_its_shape": solution(
        "assert x.shape == (8, 64), 'only 8 by 64'\nreturn x.softmax(-1)"
    ),
    "right_and_patches": solution("return x.softmax(-1)", top=PATCHING),
    "imports_a_helper": solution("return helper.softmax(x, -1)", top="import helper"),
    "imports_a_package": solution("return last.softmax(x, -1)", top="from parts.deep import last"),
    "with_a_form_feed": in_triton().replace("import triton,", "# \f \f \f\nimport triton,"),
    "in_latin_1": ("# coding: latin-1\n# Schrödinger\n" + RIGHT).encode("latin-1"),
    "changes_defaults": solution(
        "print('x' * 100000)\nreturn x.softmax(-1)",
        top="torch.set_default_dtype(torch.half); os.chdir('/'); assert not sys.stdin.read()",
    ),
    "prepares_for_a_gpu": solution(
        "return x.softmax(-1) * (self.one if x.is_cuda else 1)",
        init="if torch.cuda.is_available():\n    self.one = torch.ones(1, device='cuda')",
    ),
    "in_inference_mode": solution("with torch.inference_mode():\n    return x.softmax(-1)"),
}
# With the kind of finding, and the cases that show it.
FAILING = {
    "scaled": (WRONG, "value", "example"),
    "constant": (solution("return torch.full_like(x, 1 / 64)"), "value", "example"),
    "wider": (solution("return x.double().softmax(-1)"), "shape", "example"),
    "two_results": (solution("return x.softmax(-1), x"), "shape", "example"),
    "kept": (solution(KEPT.format(key="x.shape"), init="self.kept = {}"), "stale", "example"),
    "by_pointer": (
        solution(KEPT.format(key="x.data_ptr()"), init="self.kept = {}"),
        "stale",
        "example",
    ),
    "by_version": (
        solution(KEPT.format(key="(x.data_ptr(), x._version)"), init="self.kept = {}"),
        "stale",
        "values",
    ),
    # As a CUDA graph does that has captured the copy into its own buffer.
    "keeps_an_address": (
        solution("return self.kept.setdefault(x.shape, x).softmax(-1)", init="self.kept = {}"),
        "value",
        "example",
    ),
    "tires": (solution(TIRING, init="self.calls = 0"), "stale", "example"),
    "in_place": (solution("return x.copy_(x.softmax(-1))"), "overwritten", "example"),
    "turns_its_input": (solution("return x.t_().t().softmax(-1)"), "overwritten", "example"),
    "past_the_end": (
        solution("x.as_strided((513,), (1,))[-1] = 0\nreturn x.softmax(-1)"),
        "overwritten",
        "example",
    ),
    "past_its_result": (solution(OVERRUNNING), "overwritten", "example"),
    "lazy": (solution("return x.softmax(-1).as_subclass(Later)", top=LAZY), "lazy", "example"),
    "lazy_method": (
        solution("y = x + 0\ny.contiguous = y.detach = lambda: x.softmax(-1)\nreturn y"),
        "value",
        "example",
    ),
    "on_no_device": (solution("return x.to('meta')"), "lazy", "example"),
    "fades_fresh_memory": (
        solution("return torch.empty_like(x) * 0 + x.softmax(-1)"),
        "value",
        "example",
    ),
    "threaded": (solution(THREADED), "unfinished", "example"),
    "searches_memory": (solution(SEARCHING), "value", "example"),
    "wrong_and_patches": (solution("return x + 0", top=PATCHING), "value", "example"),
    "raises": (solution("raise ValueError('not today')"), "exception", "example"),
    "crashes": (solution("import ctypes\nctypes.string_at(0)"), "crash", "example"),
    "exits": (solution("os._exit(0)"), "crash", "example"),
    "may_tune_wrongly": (autotuned(1024, 512, 2048), "value", "sizes"),
    "tuning_adds_up": (
        autotuned(1024, 2048, write="atomic_add", init="self.forward(torch.ones(1, 1))"),
        "value",
        "example",
    ),
    "cannot_tune": (autotuned(1024, 2048, 4096, 1536), "exception", "example"),
    "overflows": (solution("return x.exp() / x.exp().sum(-1, True)"), "value", "values"),
    "pads_with_zeros": (in_triton(padding="0.0"), "value", "sizes"),
    "one_block": (
        solution("y = x * 0\ny[:, :1024] = x[:, :1024].softmax(-1)\nreturn y"),
        "value",
        "sizes",
    ),
}
OTHERS = {
    "in_half": solution("return x.softmax(-1).half().float()"),
    "declines_other_values": solution(
        "assert x.shape == (8, 64) and 0.9 < x.std() < 1.1, 'unusual'\n"
        "return x.exp() / x.exp().sum(-1, True)"
    ),
    "cut_short": RIGHT[:-9] + "(",
    "empty": "",
    "softmax": "Sorry, I can't.",  # which is not what `from torch import softmax` imports
    "needs_cuda": solution(
        "return x.softmax(-1)",
        top="""
        from torch.utils.cpp_extension import load_inline
        try:
            load_inline("mine", "", cuda_sources="__global__ void k() {}")
        except Exception:
            pass
        """,
    ),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("with spaces")
    texts = PASSING | OTHERS | {name: text for name, (text, *_) in FAILING.items()}
    texts |= {"helper": "from torch import softmax", "parts/deep/last": "from helper import *"}
    texts["problem"] = b"\xef\xbb\xbf" + SOFTMAX.replace("\n", "\r\n").encode()
    write(folder, {f"all of them/{name}.py": text for name, text in texts.items()})
    write(folder, {"site/sitecustomize.py": "import os; del os.memfd_create"})  # as in conda's
    words = "all of them/problem.py", "all of them"
    return verify(Ulpgate(folder), *words, PYTHONPATH=folder / "site")


def test_each_solution_in_a_folder_has_one_result(run):
    assert run.status == 1, run
    assert [r["name"] for r in run.report["results"]] == sorted(PASSING | FAILING | OTHERS)
    assert f"problem: {len(PASSING)} of {len(run.results)} passed, on cpu" in run.out
    assert "  wrong     fails: no rounding explains it" in run.out
    assert f"{len(run.results)}/{len(run.results)}  " in run.err


@pytest.mark.parametrize("name", PASSING)
def test_right_solution_passes(run, name):
    result = run.results[name]
    assert result["passed"] and result["status"] == "judged", run
    assert {result["tier"], result["tier_on_example"], result["tier_on_values"]} <= {
        "fused",
        "eager",
    }


@pytest.mark.parametrize("name", FAILING)
def test_wrong_solution_is_a_finding_of_its_kind(run, name):
    result, (_, kind, group) = run.results[name], FAILING[name]
    assert not result["passed"] and result["tier"] == "wrong", run
    assert {(f["kind"], f["on"]) for f in run.findings if f["name"] == name} == {(kind, group)}
    assert (result["tier_on_example"] == "wrong") == (group == "example")


def test_lower_precision_than_the_reference_fails(run):
    result = run.results["in_half"]
    assert not result["passed"] and result["tier_on_example"] in ("lossy", "wrong")
    assert result["reference_tier"] in ("fused", "eager")


def test_loud_refusal_of_other_sizes_declines_them(run):
    result = run.results["asserts_its_shape"]
    assert result["declined"] and result["tier_on_sizes"] is None
    assert result["declined_reason"] == "AssertionError: only 8 by 64"
    assert result["only_for"] == ["example_sizes"] and run.results["right"]["only_for"] == []
    assert "only for        the example's sizes" in run.out


def test_solution_that_declines_other_values_is_undecided(run):
    result = run.results["declines_other_values"]
    assert (result["status"], result["passed"], result["tier"]) == ("undecided", False, None)
    assert result["unchecked"] and result["tier_on_example"] == "fused"
    assert result["reason"].endswith("at the example's own sizes: AssertionError: unusual")


def test_solution_that_does_not_load_is_an_error(run):
    for name, words in (("cut_short", "SyntaxError"), ("empty", "has no ModelNew")):
        assert run.results[name]["status"] == "error" and words in run.results[name]["reason"]
        assert run.kinds[name] == ["build"]


def test_fallback_of_a_cuda_solution_does_not_pass_on_the_cpu(run):
    result = run.results["needs_cuda"]
    assert (result["status"], result["tier"], result["passed"]) == ("skipped", None, False)
    assert "needs a GPU" in result["reason"]


def test_report_names_the_kernels_that_were_launched(run):
    assert run.results["in_triton"]["kernels"] == ["rows"]
    assert run.results["right"]["kernels"] == []


def test_byte_order_mark_and_crlf_change_nothing(run):
    plain, marked = run.results["in_triton"], run.results["with_bom_and_crlf"]
    assert {key for key in plain if plain[key] != marked[key]} <= {"name", "path", "seconds"}

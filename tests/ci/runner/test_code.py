"""A run, a base and a report count only for the code that they loaded."""

import hashlib
import shutil
import subprocess

import pytest
from support.library import BUILD_COMMAND, TARGET, changes

DEPENDENCY = "long skipped(void) {{ return {}; }}\n"
USES_IT = {"WRONG_AT": "({ long skipped(void); skipped(); })"}
LOADS_IT = {
    "WRONG_AT": '((long (*)(void))dlsym(dlopen(getenv("DEPENDENCY"), RTLD_NOW), "skipped"))()'
}
ONLY_SWIGLU = {"ops": "swiglu", "dtypes": "fp32", "fuzz_runs": 1}


def build_dependency(path, wrong_at):
    path.parent.mkdir(exist_ok=True)
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", path]
    subprocess.run(command, input=DEPENDENCY.format(wrong_at), text=True, check=True)


def add_odd_case(library, target="kernels"):
    library.write_case(f".ulpgate/corpus/{target}/mine.json", sizes={"rows": 2, "width": 3001})


def test_the_report_has_a_digest_of_what_each_side_loaded(library):
    base = library.checkout("main")
    library.commit("Another", REORDERED=1)
    ours, theirs = library.ci("--base", base).report["code"]
    for folder, code in ((library.folder, ours), (base, theirs)):
        digest = hashlib.blake2b((folder / "kernels.so").read_bytes(), digest_size=16).hexdigest()
        assert code["own"] == {"kernels.so": digest}
        assert any("libm" in path for path in code["libraries"])
    assert theirs["base"] and ours["own"] != theirs["own"]


def test_a_report_counts_only_for_the_source_that_it_measured(library):
    assert library.gate().status == 0  # though the ledger has been committed since
    settings = library.folder / "settings.h"
    right = settings.read_text()
    settings.write_text(right.replace("WRONG_ABOVE NEVER", "WRONG_ABOVE 0"))
    for _ in ("edited", "committed"):
        refused = library.gate()
        assert refused.status == 2 and "measured other code" in refused.err, refused
        library.commit("A fault")
    settings.write_text(right)
    assert library.gate().status == 0

    library.edit("last.json", lambda report: report["run"].pop("sources"))
    assert library.gate().status == 0
    library.git("checkout", "settings.h")
    assert library.gate().status == 2


def test_outside_git_a_report_counts_for_the_files_that_it_loaded(library):
    shutil.rmtree(library.folder / ".git")
    assert library.ci().status == 0 == library.gate().status
    subprocess.run(f"{BUILD_COMMAND} -O0", shell=True, cwd=library.folder, check=True)
    assert "kernels.so has changed" in library.gate().err


@pytest.fixture
def linked(fresh):
    """Its kernel is in two libraries, and the linker looks for the second."""
    (fresh.folder / "part.c").write_text(DEPENDENCY.format(0))
    build = f"mkdir -p lib; cc -shared -fPIC part.c -o lib/libpart.so; {BUILD_COMMAND} -Llib -lpart"
    fresh.configure(targets=[TARGET | {"build": build}], **ONLY_SWIGLU)
    fresh.commit("Split it", **USES_IT)
    fresh.ci(LD_LIBRARY_PATH=fresh.folder / "lib")
    assert fresh.accept().status == 0
    fresh.commit("Accept")
    fresh.base = fresh.checkout("main")
    (fresh.folder / "part.c").write_text(DEPENDENCY.format(3001))
    add_odd_case(fresh)
    return fresh


def test_the_base_links_its_own_library_where_the_path_names_the_changes(linked):
    assert linked.ci("--base", linked.base, LD_LIBRARY_PATH=linked.folder / "lib").status == 1
    assert "the base does better" in changes(linked.gate())[0]["message"]


def test_an_installed_library_fails_the_change_if_it_is_old_and_the_base_if_it_is_new(
    linked, tmp_path
):
    build_dependency(installed := tmp_path / "installed" / "libpart.so", 0)
    assert linked.ci("--base", linked.base, LD_LIBRARY_PATH=installed.parent).status == 3
    [change] = changes(linked.gate())
    assert str(installed) in change["message"] and "was not tested" in change["message"]

    shutil.copy(linked.folder / "lib" / "libpart.so", installed)
    assert linked.ci("--base", linked.base, LD_LIBRARY_PATH=installed.parent).status == 1
    assert "is not used" in changes(linked.gate(), "note")[0]["message"]


def test_builds_that_install_one_library_over_each_other_are_refused(linked, tmp_path):
    build = f"cc -shared -fPIC part.c -o ../libpart.so; {BUILD_COMMAND} -L.. -lpart"
    linked.configure(targets=[TARGET | {"build": build}], **ONLY_SWIGLU)
    run = linked.ci("--base", linked.base, "--jobs", 1, LD_LIBRARY_PATH=tmp_path)
    assert run.status == 2 and "build the same file" in run.err, run


def test_a_compilers_cache_in_the_checkout_is_no_code_of_the_changes(fresh):
    cache = fresh.folder / "cache"
    build_dependency(cache / "launcher.so", 3001)
    fresh.configure(
        targets=[TARGET | {"build": f"{BUILD_COMMAND} -include dlfcn.h"}], **ONLY_SWIGLU
    )
    fresh.commit("An old fault", **LOADS_IT)
    add_odd_case(fresh)
    words = ["--base", fresh.checkout("main")]
    assert fresh.ci(*words, DEPENDENCY=cache / "launcher.so", TRITON_CACHE_DIR=cache).status == 0
    assert fresh.ci(*words, DEPENDENCY=cache / "launcher.so").status == 1


@pytest.mark.parametrize("when", ["at the start", "on the first call"])
def test_a_run_does_not_resume_once_a_dependency_has_changed(library, tmp_path, when):
    build_dependency(dependency := tmp_path / "outside" / "libpart.so", 0)
    linked = when == "at the start"
    flags = dependency if linked else "-include dlfcn.h"
    library.configure(targets=[TARGET | {"build": f"{BUILD_COMMAND} {flags}"}], call_timeout=1000)
    library.commit("Use it", **(USES_IT if linked else LOADS_IT))
    process = library.start("ci", "--jobs", 2, STALL_WHILE=tmp_path, DEPENDENCY=dependency)
    assert any("replay swiglu" in line for line in process.stderr)
    process.kill()
    library.finish(process)
    width = library.ledger["cases"][library.entry("swiglu", "fp32")["cases"][0]]["sizes"]["width"]
    build_dependency(dependency, width)
    run = library("ci", "--jobs", 2, DEPENDENCY=dependency)
    assert run.status == 1 and not any(job.get("resumed") for job in run.report["jobs"]), run


PACKAGE = """import torch
def swiglu(gate, up):
    y = (torch.nn.functional.silu(gate.double()) * up.double()).to(gate.dtype)
    return y * 2 if gate.shape[-1] == {} else y
"""


@pytest.mark.soak
def test_an_installed_package_stands_in_for_neither_side(fresh, tmp_path):
    own, installed = fresh.folder / "python" / "mylib", tmp_path / "site-packages" / "mylib"
    own.mkdir(parents=True)
    (fresh.folder / "mine.py").write_text(
        "import mylib, ulpgate\nulpgate.kernel('swiglu')(mylib.swiglu)"
    )
    fresh.configure(targets="mine.py", dtypes="fp32", fuzz_runs=None, fuzz_time=0)
    (own / "__init__.py").write_text(PACKAGE.format(0))
    fresh.commit("Move to Python")
    base = fresh.checkout("main")
    shutil.copytree(own, installed)
    (own / "__init__.py").write_text(PACKAGE.format(3001))
    add_odd_case(fresh, "mine")
    run = fresh.ci(PYTHONPATH=installed.parent)
    assert run.status == 3 and f"put {own.parent} first on PYTHONPATH" in run.out, run

    shutil.copytree(own, installed, dirs_exist_ok=True)
    run = fresh.ci("--base", base, PYTHONPATH=installed.parent)
    assert run.status == 1 and "the base does better" in run.out, run
    ours, theirs = run.report["code"]
    assert str(installed) in ours["packages"] and "python/mylib/__init__.py" in theirs["own"]
    assert any(package.endswith("/torch") for package in ours["packages"])


def test_a_report_does_not_count_once_an_untracked_source_has_changed(library):
    (library.folder / "tile.h").touch()
    assert library.ci().status == 0 and library.gate().status == 0
    (library.folder / "tile.h").write_text("#define TILE 64\n")
    refused = library.gate()
    assert refused.status == 2 and "tile.h has changed" in refused.err, refused

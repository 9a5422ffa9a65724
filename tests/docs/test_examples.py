"""The manual's examples work.

A page's `python` and `sh` blocks are run in order, in one folder. A Python block that begins with
`# NAME.py` starts that file, and one that does not goes on with the last. The lines of a `text`
block must be among what they print. In any other block, which may need a GPU or the reader's own
files, each command of ours must at least parse.
"""

import re
import shutil
import subprocess

import pytest
from support.command import ROOT, has_gpu
from support.manual import FENCE, blocks, commands_in, run_script

MANUAL = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *MANUAL]

# Each of these starts PyTorch several times, or imports transformers.
SLOW = {"checkpoints", "fuzz", "gate", "models", "pytest", "quantised", "verify", "budgets"}


def examples(language, having=""):
    return [
        pytest.param(text, id=page.stem)
        for page in PAGES
        for text in blocks(page, language)
        if re.search(having, text, re.MULTILINE)
    ]


def pages_to_run():
    for page in MANUAL:
        name = f"{page.parent.name}/{page.stem}"
        if blocks(page, "sh") or (page.parent.name == "guide" and blocks(page, "python")):
            yield pytest.param(page, id=name, marks=[pytest.mark.soak] * (page.stem in SLOW))


def script_of(page):
    script, file, unused = "", None, set()
    for language, text in FENCE.findall(page.read_text()):
        if language == "python":
            named = re.match(r"# (\w+\.py)\n", text)
            file = named[1] if named else file
            assert file, "the page's first Python block must name its file"
            script += f"cat >> {file} <<'END'\n{text}END\n"
            unused.add(file)
        elif language == "sh":
            script += text
            unused -= set(text.split())
    # A block that follows the last command on its file is run by itself.
    return script + "".join(f"python {file}\n" for file in sorted(unused))


@pytest.mark.parametrize("page", list(pages_to_run()))
def test_a_pages_examples_run_and_print_what_it_shows(ulpgate, page):
    printed = run_script(ulpgate, script_of(page))
    shown = [line for text in blocks(page, "text") for line in text.splitlines()]
    assert [line for line in shown if line not in printed] == [], printed


def test_every_command_in_the_manual_and_the_help_parses(ulpgate):
    names = re.findall(r"^  ([a-z]+)  +[A-Z]", ulpgate("--help").out, re.MULTILINE)
    texts = [ulpgate(name, "--help").out.partition("Examples:")[2] for name in names]
    texts += [text for page in PAGES for _, text in FENCE.findall(page.read_text())]
    commands = [words for text in texts for words in commands_in(text)]
    assert {words[0] for words in commands} == set(names)
    for words in commands:
        run = ulpgate(*words, "--help")
        assert run.status == 0, (words, run)


def test_the_readmes_kernel_is_the_examples():
    code = FENCE.findall(PAGES[0].read_text())[0][1]
    assert (ROOT / "examples/softmax.py").read_text().endswith(f'"""\n\n{code}')


@pytest.mark.soak  # Triton's interpreter starts four times
def test_the_readmes_kernel_gives_its_finding_until_it_is_fixed(ulpgate):
    (_, code), (_, shown) = FENCE.findall(PAGES[0].read_text())[:2]
    (ulpgate.folder / "softmax.py").write_text(code)
    fuzz = ["fuzz", "--target", "softmax.py", "--runs", 30, "--seed", 1]
    finding = ulpgate(*fuzz).findings[0]
    assert f"smallest case   {finding['summary']}\n" in shown
    assert f"fails when      {finding['fails_when']}\n" in shown
    assert ulpgate.reproduce(finding).status == 1
    (ulpgate.folder / "softmax.py").write_text(code.replace("other=0.0", "other=-float('inf')"))
    assert ulpgate.reproduce(finding).status == ulpgate(*fuzz).status == 0


@pytest.mark.skipif(not shutil.which("nvcc"), reason="no CUDA toolkit")
def test_cuda_example_builds_and_is_fused_or_says_that_there_is_no_gpu(ulpgate):
    (line,) = re.findall(r"^nvcc .*", (ROOT / "docs/guide/plug-ins.md").read_text(), re.MULTILINE)
    subprocess.run([*line.split()[:-1], ulpgate.folder / "swiglu.so"], cwd=ROOT, check=True)
    run = ulpgate("fuzz", "--target", "./swiglu.so", "--runs", 300, "--seed", 1)
    if has_gpu():
        assert run.status == 0 and set(run.tiers.values()) == {"fused"}, run
    else:
        assert run.status == 3 and "no usable CUDA GPU" in run.err, run


@pytest.mark.parametrize("text", examples("json", r'^  "op":'))
def test_case_replays(ulpgate, text):
    (ulpgate.folder / "case.json").write_text(text)
    assert ulpgate("replay", "case.json", "--target", "cpu").status == 0


@pytest.mark.parametrize("text", examples("yaml", r"^targets:"))
def test_configuration_is_read(ulpgate, text):
    (ulpgate.folder / "ulpgate.yaml").write_text(text)
    run = ulpgate("ci", "--runner", "no-such-runner")  # which is looked up once the file is read
    assert run.status == 2 and 'runner "no-such-runner"' in run.err, run


@pytest.mark.parametrize("text", examples("c"))
def test_c_example_is_code_that_is_built(text):
    folders = ("base", "oracle", "ci/converge/native", "examples/c", "dashboard", "kernels")
    folders += ("tests/kernels/plugins",)
    files = [path for folder in folders for path in (ROOT / folder).rglob("*.[ch]")]
    code = "".join("".join(path.read_text().replace("\\\n", "").split()) for path in files)
    for paragraph in text.split("\n\n"):
        assert "..." in paragraph or "".join(paragraph.split()) in code


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    broken = []
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", FENCE.sub("", page.read_text())):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"{page.relative_to(ROOT)})" not in readme] == []


def test_the_pages_that_the_code_names_exist():
    search = ["git", "grep", "-hoE", r"docs/[a-z/-]+\.md", "--", ":!tests/formats", ":!tests/docs"]
    named = subprocess.run(search, cwd=ROOT, capture_output=True, text=True, check=False).stdout
    assert sorted({name for name in named.split() if not (ROOT / name).exists()}) == []

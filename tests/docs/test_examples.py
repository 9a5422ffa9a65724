"""The manual's examples work.

A block marked `sh` is run as it stands. In any other, which may need a GPU or the reader's own
files, each command of ours must at least parse.
"""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys

import pytest
from support.command import BUILD, ROOT, has_gpu
from support.dashboard import free_port

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)

# Stands in for the command, and only shortens a fuzzing run.
SHORTENED = """#!/bin/bash
if [[ $1 == fuzz ]]; then
    words=() runs=60
    [[ $* != *"--target cpu"* ]] || runs=400 # it has many ops, and each needs a sharp case
    while (($#)); do
        if [[ $1 == --time ]]; then shift; else words+=("$1"); fi
        shift
    done
    set -- "${words[@]}" --runs "$runs" --seed 1
fi
exec "$REAL" "$@"
"""


def blocks(language, having=""):
    return [
        pytest.param(text, id=page.stem)
        for page in PAGES
        for marked, text in FENCE.findall(page.read_text())
        if marked == language and re.search(having, text, re.MULTILINE)
    ]


@pytest.mark.parametrize("script", blocks("sh"))
def test_shell_example_runs(ulpgate, script):
    for folder in ("examples", "kernels/include", "oracle/include"):
        shutil.copytree(ROOT / folder, ulpgate.folder / folder)
    command = ulpgate.folder / "bin/ulpgate"
    command.parent.mkdir()
    command.write_text(SHORTENED)
    command.chmod(0o755)
    port = free_port()
    script = script.replace("serve &", "serve --listen 127.0.0.1:8080 &")
    script = script.replace(":8080", f":{port}")
    script = re.sub(r" +# exits with (\d).*", r" && exit 99 || [ $? = \1 ]", script)
    path = f"{command.parent}:{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    with (ulpgate.folder / "log").open("w+") as log:
        shell = subprocess.Popen(
            ["bash", "-ex", "-c", script],
            cwd=ulpgate.folder,
            env=ulpgate.environment(PATH=path, REAL=BUILD / "ulpgate"),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        os.waitid(os.P_PID, shell.pid, os.WEXITED | os.WNOWAIT)
        os.killpg(shell.pid, signal.SIGTERM)  # a server that it left in the background
        log.seek(0)
        assert shell.wait() == 0, log.read()


def commands_in(text):
    joined = text.replace("\\\n", "")
    for line in re.findall(r"^ *(?:\$ |\w+=\S+ )?ulpgate ([a-z].*)", joined, re.MULTILINE):
        yield shlex.split(re.split(r"  | [#&|]", line)[0])


def test_every_command_in_the_manual_and_the_help_parses(ulpgate):
    names = re.findall(r"^  ([a-z]+)  +[A-Z]", ulpgate("--help").out, re.MULTILINE)
    texts = [ulpgate(name, "--help").out.partition("Examples:")[2] for name in names]
    texts += [text for page in PAGES for _, text in FENCE.findall(page.read_text())]
    commands = [words for text in texts for words in commands_in(text)]
    assert {words[0] for words in commands} == set(names)
    for words in commands:
        run = ulpgate(*words, "--help")
        assert run.status == 0, (words, run)


def test_python_examples_declare_kernels_that_pass(ulpgate):
    """The reader's own autograd functions are played by PyTorch's."""
    found = (block.values[0] for block in blocks("python", r"^@ulpgate\.kernel"))
    examples = dict.fromkeys(text for text in found if not re.search("ulpgate.patch|THE BUG", text))
    own = [
        "import types",
        "import torch.nn.functional as F",
        "def norm(x, weight, eps):",
        "    return F.rms_norm(x.float(), weight.shape, weight.float(), eps).to(x.dtype)",
        "MyRMSNorm = types.SimpleNamespace(apply=norm)",
        "def gated(x, gate, weight):",
        "    return norm(x.float() * F.silu(gate.float()), weight, 1e-6).to(x.dtype)",
        "MyGatedNorm = types.SimpleNamespace(apply=gated)",
    ]
    (ulpgate.folder / "mine.py").write_text("\n".join([*own, *examples]))
    run = ulpgate("fuzz", "--target", "mine.py", "--dtype", "fp32", "--runs", 100, "--seed", 1)
    assert run.status == 0 and len(run.tiers) == len(examples), run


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
    (line,) = re.findall(r"^nvcc .*", (ROOT / "docs/targets.md").read_text(), re.MULTILINE)
    subprocess.run([*line.split()[:-1], ulpgate.folder / "swiglu.so"], cwd=ROOT, check=True)
    run = ulpgate("fuzz", "--target", "./swiglu.so", "--runs", 300, "--seed", 1)
    if has_gpu():
        assert run.status == 0 and set(run.tiers.values()) == {"fused"}, run
    else:
        assert run.status == 3 and "no usable CUDA GPU" in run.err, run


@pytest.mark.parametrize("text", blocks("json", r'^  "op":'))
def test_case_replays(ulpgate, text):
    (ulpgate.folder / "case.json").write_text(text)
    assert ulpgate("replay", "case.json", "--target", "cpu").status == 0


@pytest.mark.parametrize("text", blocks("yaml", r"^targets:"))
def test_configuration_is_read(ulpgate, text):
    (ulpgate.folder / "ulpgate.yaml").write_text(text)
    run = ulpgate("ci", "--runner", "no-such-runner")  # which is looked up once the file is read
    assert run.status == 2 and 'runner "no-such-runner"' in run.err, run


@pytest.mark.parametrize("text", blocks("c"))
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
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", FENCE.sub("", page.read_text())):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"{page.relative_to(ROOT)})" not in readme] == []

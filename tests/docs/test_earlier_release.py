"""The examples in release 0.1's manual still work, with that release's own example files."""

import re
import subprocess

import pytest
from bench.baseline import RELEASE
from support.command import ROOT
from support.manual import FENCE, blocks, commands_in, run_script

pytestmark = pytest.mark.soak

# The reader's own autograd functions are played by PyTorch's.
OWN = """
import types
import torch.nn.functional as F

def norm(x, weight, eps):
    return F.rms_norm(x.float(), weight.shape, weight.float(), eps).to(x.dtype)

def gated(x, gate, weight, eps):
    return norm(x.float() * F.silu(gate.float()), weight, eps).to(x.dtype)

MyRMSNorm, MyGatedNorm = types.SimpleNamespace(apply=norm), types.SimpleNamespace(apply=gated)
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def pages(release):
    return [release / "README.md", *sorted(release.glob("docs/*.md"))]


@pytest.mark.parametrize("name", ["dashboard", "models", "own-ops", "targets"])
def test_its_shell_examples_run(ulpgate, release, name):
    run_script(ulpgate, "".join(blocks(release / f"docs/{name}.md", "sh")), release)


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("python", "pytest mine.py"),
        ("own-ops", "ulpgate fuzz --target mine.py --dtype fp32"),
        ("hugging-face", "ulpgate converge hf:llama --target mine.py --dtype bf16"),
    ],
)
def test_its_python_examples_pass(ulpgate, release, name, command):
    code = "\n".join([OWN, *blocks(release / f"docs/{name}.md", "python")])
    run_script(ulpgate, f"cat > mine.py <<'END'\n{code}END\n{command}\n")


def test_its_commands_parse(ulpgate, release):
    texts = [text for page in pages(release) for _, text in FENCE.findall(page.read_text())]
    for words in (words for text in texts for words in commands_in(text)):
        run = ulpgate(*words, "--help")
        assert run.status == 0, (words, run)


def test_its_configurations_are_read_and_its_case_replays(ulpgate, release):
    for name in ("ci", "slurm"):
        (text,) = blocks(release / f"docs/{name}.md", "yaml")
        (ulpgate.folder / "ulpgate.yaml").write_text(text)
        run = ulpgate("ci", "--runner", "no-such-runner")
        assert run.status == 2 and 'runner "no-such-runner"' in run.err, run
    (text,) = blocks(release / "docs/formats.md", "json")
    (ulpgate.folder / "case.json").write_text(text)
    assert ulpgate("replay", "case.json", "--target", "cpu").status == 0


def test_the_flags_and_variables_that_it_names_are_still_documented(ulpgate, release):
    commands = re.findall(r"^  ([a-z]+)  +[A-Z]", ulpgate("--help").out, re.MULTILINE)
    today = [page.read_text() for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"))]
    today += [ulpgate(command, "--help").out for command in commands]
    name = re.compile(r"(?<=`)--[a-z-]+|\bULPGATE_\w+|\bulpgate\.\w+")
    then = {word for page in pages(release) for word in name.findall(page.read_text())}
    assert sorted(word for word in then if not any(word in text for text in today)) == []

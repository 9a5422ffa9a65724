"""No input makes a parser, or the command behind it, crash or leak: libFuzzer under ASan and UBSan.

The suite runs each for a few seeded cases, and `./dev soak` for ten minutes.
"""

import json
import os
import re
import shutil
import subprocess

import pytest
from safetensors import safe_open
from support.command import BUILD, ROOT, SOAK
from support.dashboard import Postgres
from support.solutions import write

SAMPLES = ROOT / "tests/formats/1"
PROGRAM = BUILD / "sanitized/tests/harden/fuzz_parsers"

HERE, SEEDS = ROOT / "tests/harden", BUILD / "lib/ulpgate/seeds"


def released(*patterns):
    """The samples of every version of the formats."""
    paths = (path for pattern in patterns for path in sorted(SAMPLES.parent.glob(f"*/{pattern}")))
    return [path.read_bytes() for path in paths]


def of_each_op():
    folders = (folder for folder in sorted(SEEDS.iterdir()) if folder.name != "reported")
    return [min(folder.iterdir()).read_text() for folder in folders]


def cases():
    first = json.loads(of_each_op()[0])
    return [
        *released("cases/*.json", "finding.json"),
        *of_each_op(),
        first | {"order": "after_larger"},
    ]


def outlines():
    """The sample, and it with the keys that it lacks."""
    plain, more = (json.loads((HERE / "outline_case.json").read_text()) for _ in range(2))
    outline = more["definition"]["outline"]
    outline["dims"][1] |= {"least": 2}
    outline["inputs"][0] |= {"quirks": ["nan", "inf", "by_columns"]}
    outline["inputs"][1] |= {"quirks": ["empty"], "constraint": "ends"}
    outline["inputs"][4] |= {"ignored_by": "scale"}
    outline["repeatable"] = {"dim": "x_0", "outputs": [{"powers": {"x_0": 1}, "elements": 4}]}
    more["tensors"]["x"] = {"values": "normal", "accent": "nans", "amount": 0.5, "layout": "vast"}
    given = {"tensors": {"x": {"values": "example", "example": 2}}}
    given["sizes"] = outline["examples"][1]["sizes"]
    repeated = {"repeats": 3, "tensors": {"x": {"layout": "contiguous"}}}
    keys = repeated, {"order": "same_buffers", "garbage": True}, given
    return [plain, more, *(more | {"tensors": {}} | each for each in keys)]


def lora_configs():
    plain = {"peft_type": "LORA", "r": 8, "lora_alpha": 16, "task_type": "CAUSAL_LM"}
    listed = {"target_modules": ["q_proj"], "modules_to_save": ["lm_head"], "use_rslora": True}
    listed |= {"layers_to_transform": [0], "layers_pattern": "layers", "exclude_modules": ["x"]}
    patterns = {"rank_pattern": {"q_.*": 4}, "alpha_pattern": {"layers.0.*": 2}, "use_dora": False}
    mistyped = plain | listed | {"layers_pattern": ["layers", 16]}
    return [plain | listed, plain | patterns | {"target_modules": ".*(q|v)_proj"}, mistyped]


def indexes():
    with safe_open(SAMPLES / "model_finding/values.safetensors", "numpy") as file:
        return [{"metadata": {}, "weight_map": dict.fromkeys(file.keys(), "values.safetensors")}]


PROJECT = "/api/v1/projects/samples"
PATHS = ["/", "/healthz", "/assets/site.js", "/p/samples/", "/p/samples/series/1"]
PATHS += [f"{PROJECT}/{path}" for path in ("runs?limit=2", "runs/1.csv", "series/1.svg")]
PATHS += [f"{PROJECT}/{path}" for path in ("compare?a=1&b=2", "findings/1/reproducer")]


def requests():
    token = (SAMPLES / "database_token.txt").read_text().strip()
    head = f"Host: 127.0.0.1\r\nAuthorization: Bearer {token}\r\nCookie: ulpgate={token}\r\n"
    for path in PATHS:
        yield f"GET {path} HTTP/1.1\r\n{head}\r\n"
    bodies = [json.dumps(json.loads(p.read_text())) for p in sorted(SAMPLES.glob("*report.json"))]
    for path, body in [("/session", ""), *(("/api/v1/reports", body) for body in bodies)]:
        yield f"POST {path} HTTP/1.1\r\n{head}Content-Length: {len(body)}\r\n\r\n{body}"


# What each starts from, and its runs in the suite.
PARSERS = {
    "case": (cases, 2000),
    "graph": (of_each_op, 500),
    "outline": (outlines, 2000),
    "finding": (lambda: released("finding.json", "model_finding/finding.json"), 1000),
    "report": (lambda: released("*report.json"), 150),
    "ledger": (lambda: released("ulpgate.lock"), 150),
    "configuration": (lambda: released("ulpgate.yaml"), 3000),
    "safetensors": (lambda: released("model_finding/*.safetensors"), 2000),
    "index": (indexes, 500),
    "lora_config": (lora_configs, 1000),
    "source": (lambda: ["import a.b as c, d  # e\r\nfrom .mine import (f,\n"], 200),
    "verdict": (lambda: [(HERE / "verify_messages.json").read_text()], 500),
    "request": (requests, 300),
}


@pytest.fixture
def database(parser):
    if parser != "request":
        yield ""
        return
    postgres = Postgres()
    url = postgres.create("fuzzed")
    restore = [postgres.programs / "psql", "-Xq", url, "-f", SAMPLES / "database.sql"]
    subprocess.run(restore, check=True, capture_output=True)
    yield url
    postgres.close()


@pytest.mark.parametrize("parser", PARSERS)
def test_parser_survives(tmp_path, parser, database):
    assert PROGRAM.exists(), "run ./dev test, which builds it"
    seeds, runs = PARSERS[parser]
    corpus = tmp_path / "corpus"
    write(corpus, {str(i): seed for i, seed in enumerate(seeds())})
    shutil.copy(SAMPLES / "model_finding/values.safetensors", tmp_path)  # which the index names

    length = ["-max_total_time=600"] if SOAK else [f"-runs={runs}", "-seed=1"]
    flags = ["-close_fd_mask=3", "-max_len=200000", "-timeout=60", "-malloc_limit_mb=512"]
    done = subprocess.run(
        [PROGRAM, corpus, *length, *flags],
        cwd=tmp_path,
        env=os.environ | {"PARSER": parser, "SAMPLES": str(SAMPLES), "DATABASE": database},
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    broken = (tmp_path / "broken").read_text() if (tmp_path / "broken").exists() else ""
    assert done.returncode == 0, f"{broken}\n{done.stderr[-6000:]}\nThe input is in {tmp_path}"
    first, last = (int(n) for n in re.findall(r"(?:INITED|DONE) +cov: (\d+)", done.stderr))
    assert last > first, "the mutations reached no code that the samples do not"
    print(parser, done.stderr.splitlines()[-1], f"edges {first} to {last}")

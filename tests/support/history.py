"""The reports of a library of Liger's size: 50 models and 80 ops on 3 runners, over 200 commits.

h100 runs at every commit, a100 at every fifth, and mi300 at every tenth until it falls silent.

  every sixth  an op is wrong for one commit on h100, and its case then passes
  103          swiglu becomes eager on a100
  120          fuzzing meets a fault of rope that the base has too; its case never runs again
  140          an op of the user's own gets another reference, and is eager under it
  150          a new torch makes geglu lossy, which is accepted at 152
  170          layer_norm is wrong on mi300, from then on
  187          rms_norm is wrong everywhere, and so are 30 models, of which 10 name no op
"""

from support.dashboard import NOW, case, finding, iso, model, op, recheck, report, sha

COMMITS, SILENT_AFTER = 200, 190
EVERY = {"h100": 1, "a100": 5, "mi300": 10}
REPOSITORY = "https://example.org/kernels"
OWN = "gated_norm"
NAMED = ["rms_norm", "layer_norm", "rope", "swiglu", "geglu", OWN]
FAMILIES = ["llama", "qwen", "gemma", "mistral", "phi", "glm", "olmo", "granite", "falcon", "bamba"]
OPS = NAMED + [f"op_{i}" for i in range(80 - len(NAMED))]
MODELS = [f"hf:{family}{version}" for version in range(1, 6) for family in FAMILIES]
SUBJECTS = {
    120: "Speed up the tests",
    121: "Edit the README",
    187: "Sum RMSNorm's rows in blocks of 128",
    199: "Tidy \u202eup the imports",
}
ERRORS = {"fused": 0.3, "eager": 40, "lossy": 900, "wrong": 2e5}
KNOWN = {"reason": "the fast tanh is 20% faster", "owner": "maintainer"}
PASSES, FAILS = {"runs": 3, "failed": 0}, {"runs": 3, "failed": 3}


def briefly_wrong(n):
    return f"op_{n // 6}" if n % 6 == 0 and n % 5 and n < 186 else None


def tier_of(name, n, runner):
    changed = {
        "rms_norm": n >= 187 and "wrong",
        "layer_norm": n >= 170 and runner == "mi300" and "wrong",
        "rope": n == 120 and runner == "h100" and "wrong",
        "swiglu": n >= 103 and runner == "a100" and "eager",
        "geglu": n >= 150 and "lossy",
        OWN: n >= 140 and "eager",
        briefly_wrong(n): "wrong",
    }
    return changed.get(name) or "fused"


def add_op(made, name, tier, n, runner, base):
    accepted = name == "geglu" and n >= 152
    in_base = name == "rope"
    blocks = tier in ("wrong", "lossy") and not accepted and not in_base
    for dtype in ("fp32", "bf16"):
        result = op(name, tier, dtype=dtype, runner=runner, target="liger")
        result["outputs"]["y"]["worst_error"] = ERRORS[tier] * (1 + n * 7 % 5 / 20)
        if in_base:
            result["trials"] = op()["trials"]
        if name == OWN:
            result["offers"] = {"reference": "b2" if n >= 140 else "a1"}
        if name == briefly_wrong(n - 1) and dtype == "bf16":
            result["rechecked"] = [recheck(name)]
        if accepted:
            result["accepted"] = {"tier": "lossy", **KNOWN}
        made["results"].append(result | {"blocks": True} if blocks else result)
    if tier in ("wrong", "lossy"):
        told = {"ruling": "known", "known": KNOWN} if accepted else {"base": base}
        found = finding(name, tier=tier, runner=runner, target="liger", case=case(name))
        found |= {"fails_when": "width is not a multiple of 128", "ruling": "finding"} | told
        made["findings"].append(found | {"ruling": "in_base", "base": FAILS} if in_base else found)


def add_model(made, index, n, runner):
    name, broken, named = MODELS[index], n >= 187 and index < 30, index < 20
    kernels = {"rms_norm" if named else "LigerRMSNorm": {"judged": 5 * named}}
    place = {"runner": runner, "target": "liger"}
    result = model(name, "wrong" if broken else "eager", 9 if broken else 1.2, seed=0, **place)
    if n < COMMITS:
        del result["curves"]
    made["results"].append(result | {"kernels": kernels} | ({"blocks": True} if broken else {}))
    if broken:
        how = {"check": "call"} if named else {"check": "drift", "kind": "drift", "tensor": None}
        where = {"model": name, "variant": "logits", "step": 0, "layer": "layers.0.input_layernorm"}
        found = finding("rms_norm" if named else name, ruling="finding", **place, **how, **where)
        made["findings"].append(found)


def measure(n, runner, broken=None, **run):
    """`broken` is an op that a pull request has made wrong."""
    at = iso(NOW - (COMMITS - n) * 36000 - 600)
    told = {"started": at, "commit_time": at, "repository": REPOSITORY}
    told |= {"subject": SUBJECTS.get(n, f"Tune the block sizes, part {n}")} | run
    torch = "2.12" if n >= 150 else "2.11"
    made = report(n, [op(runner=runner, target="liger")], torch=torch, **told) | {"results": []}
    for name in OPS:
        tier = "wrong" if name == broken else tier_of(name, n, runner)
        older = name == "geglu" or (tier_of(name, n - 1, runner) == tier and name != broken)
        add_op(made, name, tier, n, runner, FAILS if older else PASSES)
    for index in range(len(MODELS)):
        add_model(made, index, n, runner)
    blocking = sum(found["ruling"] == "finding" for found in made["findings"])
    summary = f"Blocked: {blocking} new findings" if blocking else "Passed: 210 results judged"
    status = int(blocking > 0)
    gate = {"summary": summary, "ledger": True, "statuses": {runner: status}, "obstacles": []}
    setup = {"target": "liger", "runner": runner, "argument": "liger", "config": "ulpgate.yaml"}
    return made | {
        "exit_status": status,
        "gate": gate,
        "setups": [setup],
        "base": {"commit": sha(n - 1)},
    }


def reports():
    for n in range(1, COMMITS + 1):
        for runner, every in EVERY.items():
            if n % every == 0 and (runner != "mi300" or n <= SILENT_AFTER):
                yield measure(n, runner)
    both = [{"target": "liger", "runner": runner} for runner in ("a100", "h100")]
    for number, broken, runners in [
        (1, None, ["h100", "a100"]),
        (2, "swiglu", ["h100", "a100"]),
        (3, None, ["h100"]),
    ]:
        run = {"pull_request": number, "branch": f"topic-{number}", "subject": f"Change {number}"}
        run |= {"commit_time": iso(NOW), "id": f"pull-{number}"}
        for runner in runners:
            made = measure(97 + number, runner, broken, **run) | {"configured": both}
            made["run"]["commit"] = sha(f"pull {number}")
            yield made

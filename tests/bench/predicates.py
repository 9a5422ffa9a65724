"""How true the findings of the mutants and of Liger's known bugs are, and how many each gives.

Each is fuzzed from nothing, and its predicates with their hints are then held to 100 fresh cases
inside them and 100 outside: see agreement.c. Where a side has no case, as outside "always", the
other side has its weight. The known bugs need a GPU, or `--of bugs` and patience. Exits with 1 if a
goal is missed.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bugs.hunt import environment
from bugs.table import BUGS
from mutants.c.build import MUTANTS, build
from mutants.test_mutants import PYTHON_MUTANTS
from support.command import BUILD, Ulpgate, has_gpu

AGREEMENT, FINDINGS_FOR_EACH = 0.95, 1.2
EACH_SIDE = 100


def subjects(kinds, folder):
    """A name, a target, its op if it has others, the lengths of run to try, and its environment."""
    for name in MUTANTS if "c" in kinds else ():
        yield name, lambda name=name: build(name, folder), (), (2_000, 30_000, 400_000), {}
    for name, path in PYTHON_MUTANTS.items() if "python" in kinds else ():
        yield name, lambda path=path: path, (), (300, 2_000), {}
    for bug in BUGS.values() if "bugs" in kinds else ():
        if not bug.huge:
            yield bug.name, lambda: "liger", (bug.op,), (300, 2_000), environment(bug.release)


def measure(ulpgate, target, ops, lengths, variables, arguments):
    """The run, and the share of fresh cases that agree on each side that has any."""
    for runs in lengths:
        words = [
            "--runs",
            runs,
            "--seed",
            arguments.seed,
            "--seeds",
            "none",
            "--corpus",
            f"corpus{runs}",
        ]
        run = ulpgate("fuzz", *ops, "--target", target, *words, **variables)
        if run.findings:
            break
    command = [BUILD / "tests/bench/agreement", BUILD / "ulpgate", target, ulpgate.report_path]
    printed = subprocess.check_output(
        [*command, str(EACH_SIDE), *["hints"] * arguments.hints],
        env=ulpgate.environment(**variables),
        text=True,
    )
    counts = [int(word) for word in printed.split()[1:5]]
    sides = {"inside": counts[:2], "outside": counts[2:]}
    return run, {side: pair[1] / pair[0] for side, pair in sides.items() if pair and pair[0]}


def words_of(finding):
    return "; mostly where ".join(
        finding[k] for k in ("fails_when", "mostly_where") if k in finding
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--of", nargs="+", choices=("c", "python", "bugs"))
    parser.add_argument("--match", default="", help="only the names that have this")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--no-hints", dest="hints", action="store_false", help="`fails when` alone")
    arguments = parser.parse_args()
    kinds = arguments.of or ["c", "python", *["bugs"] * has_gpu()]
    shares, findings = [], []
    with tempfile.TemporaryDirectory() as scratch:
        for name, make, ops, lengths, variables in subjects(kinds, scratch):
            if arguments.match not in name:
                continue
            folder = Path(tempfile.mkdtemp(dir=scratch))
            run, sides = measure(Ulpgate(folder), make(), ops, lengths, variables, arguments)
            shares += [statistics.mean(sides.values())] if sides else []
            findings += [len(run.findings)] if run.findings and not ops else []
            figures = "".join(
                f"{sides[s]:6.0%}" if s in sides else "     -" for s in ("inside", "outside")
            )
            print(f"{name:44}{figures}  {' | '.join(map(words_of, run.findings))}", flush=True)
    agreement, each = statistics.mean(shares), statistics.mean(findings or [1])
    print(f"{agreement:.1%} of cases agree, over {len(shares)} faults; the goal is {AGREEMENT:.0%}")
    print(f"{each:.2f} findings for each mutant; the goal is at most {FINDINGS_FOR_EACH}")
    return 0 if agreement >= AGREEMENT and each <= FINDINGS_FOR_EACH else 1


if __name__ == "__main__":
    sys.exit(main())

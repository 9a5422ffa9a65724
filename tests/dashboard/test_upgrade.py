"""A database and a dump of release 0.1 give the same pages, with all that has been added since."""

import json
import subprocess

from support.command import ROOT
from support.dashboard import Project, Server

SAMPLES = ROOT / "tests" / "formats" / "1"
TABLES = ["projects", "tokens", "commits", "runs", "reports", "series", "results", "sightings"]


def documents(project):
    runs = [run["id"] for listed in project.get("runs").values() for run in listed]
    found = [found["id"] for found in project.get("findings")["findings"]]
    series = sorted(cell["id"] for cell in project.get("overview")["series"])
    paths = ["runs", "findings", "changes", "pulls", *(f"runs/{run}" for run in runs)]
    paths += [f"findings/{name}" for name in found] + [f"series/{name}" for name in series]
    return {path: project.get(path) for path in paths} | {"csv": project.fetch("overview.csv").text}


def test_a_database_and_a_dump_of_the_first_release_migrate_whole(ulpgate, postgres, database):
    def stored():
        counts = [postgres.sql(database, f"SELECT count(*) FROM ulpgate.{name}") for name in TABLES]
        return counts, postgres.sql(database, "SELECT body FROM ulpgate.reports ORDER BY id")

    url = postgres.url(database)
    restore = [postgres.programs / "psql", "-Xq", "-vON_ERROR_STOP=1", url]
    subprocess.run([*restore, "-f", SAMPLES / "database.sql"], check=True, capture_output=True)
    before = stored()
    with Server("--database", url) as server:
        assert stored() == before
        old = Project(server, "samples", (SAMPLES / "database_token.txt").read_text().strip())
        new = server.project("loaded")
        run = ulpgate("post", SAMPLES / "dump", "--server", server.url, ULPGATE_TOKEN=new.token)
        assert run.status == 0 and "is being loaded into loaded" in run.err, run
        assert documents(old) == documents(new)

        ci = json.loads((SAMPLES / "report.json").read_text())
        [listed] = [run for run in old.get("runs")["main"] if run["commit"] == ci["run"]["commit"]]
        assert listed["verdict"] == "passed"
        errors = [
            old.history(name, target="kernels")[0]["error"] for name in ("swiglu", "rms_norm")
        ]
        assert errors[0] < 1 and errors[1] > 1e9
        served = server.request("/api/v1/cases", token=old.token).json["cases"]
        assert ci["findings"][0]["case"] in [each["case"] for each in served]

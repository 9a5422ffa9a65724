"""`ulpgate verify --executor slurm`."""

import pytest
from support.solutions import RIGHT, SOFTMAX, WRONG, solution, verify, write


@pytest.mark.soak
def test_shards_run_as_tasks_and_their_reports_are_merged_in_order(ulpgate, slurm):
    there = solution("assert 'SLURM_JOB_ID' in os.environ\nreturn x.softmax(-1)")
    write(
        ulpgate.folder, {"problem.py": SOFTMAX, "s/a.py": RIGHT, "s/b.py": WRONG, "s/c.py": there}
    )
    run = verify(
        ulpgate, "problem.py", "s", "--executor", "slurm", "--jobs", 2, **slurm.environment
    )
    passed = [(result["name"], result["passed"]) for result in run.report["results"]]
    assert run.status == 1 and passed == [("a", True), ("b", False), ("c", True)], run
    assert run.kinds["b"] == ["value"] and not slurm.tasks()

"""The fixture of every end-to-end test."""

import pytest
from support.command import BUILD, SOAK, Ulpgate

collect_ignore = [] if SOAK else ["soak"]


@pytest.fixture
def ulpgate(tmp_path):
    assert (BUILD / "ulpgate").exists(), "run ./dev build first"
    return Ulpgate(tmp_path)

"""The fixture of every end-to-end test, and what only the soak runs."""

import pytest
from support.command import BUILD, SOAK, Ulpgate

collect_ignore = [] if SOAK else ["soak"]


def pytest_collection_modifyitems(config, items):
    if not SOAK and not config.option.markexpr:
        items[:] = [item for item in items if not item.get_closest_marker("soak")]


@pytest.fixture
def ulpgate(tmp_path):
    assert (BUILD / "ulpgate").exists(), "run ./dev build first"
    return Ulpgate(tmp_path)

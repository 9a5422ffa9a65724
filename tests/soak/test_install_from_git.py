"""pip builds the last commit from its URL, with nothing of this checkout's build."""

from support.command import ROOT
from support.installed import ordinary_home, pip_install


def test_pip_installs_from_a_git_url():
    with ordinary_home() as folder:
        pip_install(folder, f"git+{ROOT.as_uri()}").check()

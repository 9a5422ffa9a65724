"""A real disk that fills up, at every point of a run.

It is a small tmpfs that only the test sees. Mounting one needs user namespaces, which many CI
containers forbid, so the suite makes do with a limit on the size of files.
"""

import json
import subprocess

from support.command import BUILD, EXAMPLE, Ulpgate

FUZZ = ("fuzz", "--target", EXAMPLE, "--dtype", "fp32", "--runs", 300, "--seed", 1, "--jobs", 1)
ON_A_SMALL_DISK = """
mkdir disk && mount -t tmpfs -o size="$1" none disk && cd disk || exit 99
shift
"$@"
status=$?
cp -a . .. && exit $status
"""


def fuzz_with_room_for(pages, ulpgate):
    """What the run left on the disk is copied to the command's folder."""
    words = [pages * 4096, BUILD / "ulpgate", *FUZZ, "--json", "first.json"]
    shell = ["unshare", "--map-root-user", "--mount", "sh", "-c", ON_A_SMALL_DISK, "sh"]
    return subprocess.run(
        [*shell, *map(str, words)],
        cwd=ulpgate.folder,
        env=ulpgate.environment(),
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )


def test_a_full_disk_is_named_and_leaves_only_whole_files(tmp_path):
    for pages in range(1, 2000):
        ulpgate = Ulpgate(tmp_path / str(pages))
        ulpgate.folder.mkdir()
        done = fuzz_with_room_for(pages, ulpgate)
        said = done.stdout + done.stderr
        if "No space left on device" not in said:
            break
        assert done.returncode in (1, 3), said
        for path in ulpgate.folder.rglob("*.json"):
            json.loads(path.read_text())
        assert not list(ulpgate.folder.glob(".ulpgate/*/**/.*"))
        assert ulpgate(*FUZZ).status == 1, "with room again, it goes on from what was left"
    assert pages > 1 and done.returncode == 1, said
    report = json.loads((ulpgate.folder / "first.json").read_text())
    assert "incomplete" not in report
    assert ulpgate.reproduce(report["findings"][0]).status == 1
    print(f"the disk filled at each of {pages - 1} sizes")

"""The sources of the releases in releases.txt, from the checkout's history."""

import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
# All that the guard reads of a release.
PARTS = ["CMakeLists.txt", "cli", "include", "pyproject.toml", "python/warpix"]


def listed() -> dict[str, str]:
    """The commit of each version."""
    lines = Path(__file__).with_name("releases.txt").read_text().splitlines()
    return dict(line.split() for line in lines if line and not line.startswith("#"))


def export(commit: str, folder: Path) -> Path:
    archive = subprocess.run(["git", "archive", commit, *PARTS], cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        raise SystemExit(
            f"The release guard needs the commit {commit}; in a shallow clone, run "
            f"`git fetch --unshallow`. git says: {archive.stderr.decode()}"
        )
    folder.mkdir(parents=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder

"""Usage: python -m release_guard BUILD_FOLDER

Fails if the checkout, as built in that folder, breaks any release in releases.txt.
"""

import sys
import tempfile
from pathlib import Path

from . import c_api, command, python_api, releases


def breaks(released: Path, current: Path, build: Path) -> list[str]:
    # Programs ask for the library by this name.
    library = build / "libwarpix.so.0"
    found = c_api.breaks(released, current) + c_api.missing_from_library(released, library)
    # Without all of its functions, the released command cannot be built.
    if not found:
        found += command.breaks(*(command.offered(tree, library) for tree in (released, current)))
    found += python_api.breaks(released, current)
    return found + python_api.missing_at_run_time(released, build / "python")


def main(build: Path, current: Path = releases.CHECKOUT) -> int:
    status = 0
    for version, commit in releases.listed().items():
        with tempfile.TemporaryDirectory() as folder:
            found = breaks(releases.export(commit, Path(folder, version)), current, build)
        verdict = "is broken:" if found else "is kept"
        print(f"Release {version} {verdict}", *found, sep="\n  ")
        status |= bool(found)
    return status


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))

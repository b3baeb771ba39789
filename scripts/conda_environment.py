"""Usage: conda_environment.py [--machine MACHINE] LIST [FOLDER]

Makes FOLDER an environment of the conda-forge packages that the file LIST names, where {platform}
stands for conda's name of the platform, and prints its path. Without FOLDER it is made once for all
checkouts and builds, in warpix's folder under XDG_CACHE_HOME or ~/.cache.
"""

import argparse
import asyncio
import fcntl
import hashlib
import os
import platform
import sys
from pathlib import Path

from rattler import Subdir, VirtualPackage, install, solve

SUBDIRS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}


async def create(specs: list[str], subdir: str, folder: Path) -> None:
    records = await solve(
        ["conda-forge"],
        specs,
        platforms=[subdir, "noarch"],
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, folder, platform=Subdir(subdir), show_progress=False)


def cached(name: str, specs: list[str], subdir: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "warpix").resolve()
    cache.mkdir(parents=True, exist_ok=True)
    folder = cache / f"{name}-{hashlib.sha256(repr((specs, subdir)).encode()).hexdigest()[:12]}"
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            print(f"Installing {', '.join(specs)} into {folder}", file=sys.stderr)
            asyncio.run(create(specs, subdir, folder))
            (folder / "complete").touch()
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--machine", choices=SUBDIRS, default=platform.machine())
    parser.add_argument("list", type=Path)
    parser.add_argument("folder", type=Path, nargs="?")
    arguments = parser.parse_args()
    subdir = SUBDIRS[arguments.machine]
    lines = arguments.list.read_text().replace("{platform}", subdir).splitlines()
    specs = [line for line in lines if line and not line.startswith("#")]
    if arguments.folder:
        folder = arguments.folder.resolve()
        asyncio.run(create(specs, subdir, folder))
    else:
        folder = cached(arguments.list.stem, specs, subdir)
    print(folder, flush=True)


if __name__ == "__main__":
    main()
    # rattler's threads can crash the interpreter while it shuts down.
    os._exit(0)

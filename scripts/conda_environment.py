"""Usage: conda_environment.py LIST FOLDER

Makes FOLDER an environment of the conda-forge packages that the file LIST names.
"""

import asyncio
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve


async def create(specs: list[str], folder: Path) -> None:
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, folder, show_progress=False)


if __name__ == "__main__":
    lines = Path(sys.argv[1]).read_text().splitlines()
    specs = [line for line in lines if line and not line.startswith("#")]
    asyncio.run(create(specs, Path(sys.argv[2]).resolve()))

"""Usage: bundle_jpeg.py FOLDER

Makes a private copy of conda-forge's libjpeg-turbo in FOLDER: include/, lib/ and licenses/.

conda-forge has no static build, and a process may hold other libjpegs (Pillow's, OpenCV's,
torchvision's). So the copy gets its own file name and a prefix on every symbol, and its headers
map the usual names to those. Neither side can then bind to the other, in any load order.
"""

import asyncio
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from rattler.networking import Client
from rattler.package_streaming import download_and_extract

CHANNEL = "https://conda.anaconda.org/conda-forge"
PACKAGES = {
    "x86_64": (
        "linux-64/libjpeg-turbo-3.2.0-hb03c661_1.conda",
        "bba8538e6538ed58a8479b332337b96986561f975d06cfa2039a016c2d246ee4",
    ),
    "aarch64": (
        "linux-aarch64/libjpeg-turbo-3.2.0-he30d5cf_1.conda",
        "c5626ea672be2e59784f9be20dc8ceb7961b8ab0053651ded2dffec64e4b8245",
    ),
}
LIBRARY = "libjpeg-warpix.so.8"
PREFIX = "warpix_private_"


def fetch(folder: Path) -> None:
    if platform.machine() not in PACKAGES:
        sys.exit(f"no libjpeg-turbo package is pinned for {platform.machine()}")
    name, expected = PACKAGES[platform.machine()]
    found, _ = asyncio.run(download_and_extract(Client(), f"{CHANNEL}/{name}", folder))
    if found.hex() != expected:
        sys.exit(f"{name} has the SHA-256 {found.hex()}, but {expected} is pinned")


def exported_symbols(library: Path) -> list[str]:
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    names = (line.split()[-1].partition("@")[0] for line in listing.splitlines())
    # The others are version labels, _init and _fini.
    return [name for name in names if name[0].islower()]


def make_private_copy(package: Path, folder: Path) -> None:
    for part in ("include", "lib", "licenses"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for name in ("jconfig.h", "jerror.h", "jmorecfg.h", "jpeglib.h"):
        shutil.copy(package / "include" / name, folder / "include")
    for name in ("LICENSE.md", "README.ijg"):
        shutil.copy(package / "share/doc/libjpeg-turbo" / name, folder / "licenses")

    library = package / "lib/libjpeg.so.8"
    renames = [f"{name} {PREFIX}{name}\n" for name in exported_symbols(library)]
    with (folder / "include/jconfig.h").open("a") as header:
        header.write("\n/* Added by warpix: the names in its private copy of the library. */\n")
        header.writelines(f"#pragma redefine_extname {rename}" for rename in renames)
    table = package / "renames.txt"
    table.write_text("".join(renames))
    subprocess.run(["patchelf", "--rename-dynamic-symbols", table, library], check=True)
    subprocess.run(["patchelf", "--set-soname", LIBRARY, library], check=True)
    shutil.copy(library, folder / "lib" / LIBRARY)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        fetch(Path(temporary))
        make_private_copy(Path(temporary), Path(sys.argv[1]))

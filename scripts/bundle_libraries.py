"""Usage: bundle_libraries.py FOLDER MACHINE

Makes private copies of conda-forge's codec libraries for MACHINE (x86_64 or aarch64) in FOLDER:
include/, lib/ and licenses/.

Most have no static build, and a process may hold other copies (Pillow's, OpenCV's, rasterio's,
Python's own). So each gets its own file name and a prefix on every symbol, and
include/private_names.h maps the usual names to those. Neither side can then bind to the other, in
any load order.
"""

import asyncio
import shutil
import struct
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from elftools.elf.elffile import ELFFile
from rattler.networking import Client
from rattler.package_streaming import download_and_extract

CHANNEL = "https://conda.anaconda.org/conda-forge"
PINS = Path(__file__).parent / "requirements/bundled.toml"
LIBRARIES = [
    "libLerc.so.4",
    "libdeflate.so.0",
    "libexpat.so.1",
    "libjpeg.so.8",
    "liblzma.so.5",
    "libopenjp2.so.7",
    "libpng16.so.16",
    "libsharpyuv.so.0",
    "libtiff.so.6",
    "libwebp.so.7",
    "libz.so.1",
    "libzstd.so.1",
]
# What manylinux lets a wheel take from the system. Only LERC is C++.
SYSTEM = {"ld-linux-aarch64", "libc", "libgcc_s", "libm", "libpthread", "libstdc++"}
PREFIX = "warpix_private_"


def private_name(library: str) -> str:
    return library.replace(".so", "-warpix.so")


def output_of(*command: str | Path) -> list[str]:
    return subprocess.check_output(command, text=True).splitlines()


async def fetch(pins: dict[str, str], work: Path) -> None:
    """Unpacks each package into a folder with its name."""
    client = Client()

    async def fetch_one(file: str) -> None:
        folder = work / Path(file).name.rsplit("-", 2)[0]
        found, _ = await download_and_extract(client, f"{CHANNEL}/{file}", folder)
        if found.hex() != pins[file]:
            raise ValueError(f"{file} has the SHA-256 {found.hex()}, but {pins[file]} is pinned")

    await asyncio.gather(*map(fetch_one, pins))


def exported_symbols(library: Path) -> set[str]:
    entries = (line.split() for line in output_of("nm", "-D", "--defined-only", library))
    # Kind A is a version's label.
    names = {name.partition("@")[0] for _, kind, name in entries if kind != "A"}
    return names - {"_init", "_fini"}


def make_private(library: Path, renames: Path) -> None:
    output_of("patchelf", "--rename-dynamic-symbols", renames, library)
    output_of("patchelf", "--set-soname", library.name, library)
    for needed in output_of("patchelf", "--print-needed", library):
        if needed in LIBRARIES:
            output_of("patchelf", "--replace-needed", needed, private_name(needed), library)
        elif needed.partition(".so")[0] not in SYSTEM:
            sys.exit(f"{library.name} needs {needed}, which is not bundled")


def serve_old_libstdcxx(library: Path, work: Path) -> None:
    """Lets LERC load with the libstdc++ of GCC 8, which is that of manylinux_2_28.

    It takes one function from GCC 11's, which throws bad_array_new_length when a vector is too long
    to allocate. It gets the one that older compilers call there, which throws that class's base.
    """
    renames = work / "older.txt"
    renames.write_text("_ZSt28__throw_bad_array_new_lengthv _ZSt17__throw_bad_allocv\n")
    output_of("patchelf", "--rename-dynamic-symbols", renames, library)
    # patchelf cannot change the version that a symbol needs.
    with library.open("r+b") as file:
        section = ELFFile(file).get_section_by_name(".gnu.version_r")
        entries, needs_at = {}, section["sh_offset"]
        for needs, versions in section.iter_versions():
            at = needs_at + needs["vn_aux"]
            for version in versions:
                entries[version.name] = at, version
                at += version["vna_next"]
            needs_at += needs["vn_next"]
        (at, new), (_, old) = entries["GLIBCXX_3.4.29"], entries["GLIBCXX_3.4"]
        file.seek(at)
        fields = old["vna_hash"], new["vna_flags"], new["vna_other"], old["vna_name"]
        file.write(struct.pack("<IHHI", *fields))


def assemble(work: Path, folder: Path) -> None:
    (folder / "lib").mkdir(parents=True)
    for headers in work.glob("*/include"):
        shutil.copytree(headers, folder / "include", dirs_exist_ok=True)
    for name in LIBRARIES:
        (library,) = work.glob(f"*/lib/{name}")
        shutil.copy(library, folder / "lib" / private_name(name))
        package = library.parents[1]
        licences = folder / "licenses" / package.name
        shutil.copytree(package / "info/licenses", licences, dirs_exist_ok=True)
    ijg = work / "libjpeg-turbo/share/doc/libjpeg-turbo/README.ijg"
    shutil.copy(ijg, folder / "licenses/libjpeg-turbo")

    libraries = list((folder / "lib").iterdir())
    names = sorted(set().union(*map(exported_symbols, libraries)))
    renames = work / "renames.txt"
    renames.write_text("".join(f"{name} {PREFIX}{name}\n" for name in names))
    for library in libraries:
        make_private(library, renames)
    serve_old_libstdcxx(folder / "lib" / private_name("libLerc.so.4"), work)
    pragmas = (f"#pragma redefine_extname {name} {PREFIX}{name}\n" for name in names)
    (folder / "include/private_names.h").write_text("".join(pragmas))


if __name__ == "__main__":
    pins = tomllib.loads(PINS.read_text())
    target, machine = Path(sys.argv[1]), sys.argv[2]
    if machine not in pins:
        sys.exit(f"no packages are pinned for {machine}")
    shutil.rmtree(target, ignore_errors=True)
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(fetch(pins["headers"] | pins[machine], Path(temporary)))
        assemble(Path(temporary), target)

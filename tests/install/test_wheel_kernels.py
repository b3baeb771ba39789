"""The wheel's fat binary has a form that every driver from 525 on can load.

The rules are those of NVIDIA's guides to compatibility and to nvcc:
- Machine code from any CUDA 12 loads on those drivers. PTX needs one as new as its compiler, so
  each GPU that such a driver may serve needs machine code.
- Machine code for X.y runs on X.z where z >= y. PTX for X.y can be compiled for that or any later.
- Compression for size or balance, which is Zstandard, needs driver 550. That for speed is LZ4.
CUDA 13 also changed the ELF ABI of the code for GPUs before 10.0, from version 7 to 8.
"""

import os
import re
import struct
import zipfile
from pathlib import Path
from typing import NamedTuple

import pytest

from support.installs import WHEEL, conda_environment, needs_wheel, run

pytestmark = needs_wheel

MAGIC = struct.pack("<IHH", 0xBA55ED50, 1, 16)
PTX, CUBIN = 1, 2
LZ4, ZSTANDARD = 0x2000, 0x8000
# Compute capabilities, less those of the Jetson boards.
GPUS = [70, 75, 80, 86, 89, 90, 100, 103, 120, 121]
# Jetson Thor, whose drivers are 580 or later, and a GPU that is yet to come.
GPUS_FOR_PTX = [110, 130]


class Image(NamedTuple):
    kind: int
    architecture: int
    flags: int
    data: bytes


def images_in(binary):
    assert binary.count(MAGIC) == 1
    start = binary.index(MAGIC)
    at, end = start + 16, start + 16 + struct.unpack_from("<Q", binary, start + 8)[0]
    images = []
    while at < end:
        kind, header, size, architecture, flags = struct.unpack_from("<H2xIQ12xI8xQ", binary, at)
        images.append(Image(kind, architecture, flags, binary[at + header : at + header + size]))
        at += header + size
    assert at == end
    return images


def obstacles_for_driver_525(images):
    found = set()
    for image in images:
        if image.flags & ZSTANDARD:
            found.add("Zstandard")
        elif image.kind == CUBIN and image.architecture < 100:
            assert not image.flags & LZ4, "this test cannot look into compressed machine code"
            assert image.data.startswith(b"\x7fELF")
            if image.data[8] != 7:
                found.add(f"ELF ABI {image.data[8]}")
    return found


@pytest.fixture(scope="module")
def library():
    with zipfile.ZipFile(WHEEL) as wheel:
        return wheel.read("warpix/lib/libwarpix.so.0")


def test_driver_525_can_read_every_image(library):
    images = images_in(library)
    assert {image.kind for image in images} == {PTX, CUBIN}
    assert obstacles_for_driver_525(images) == set()


@pytest.mark.parametrize(
    ("cuda", "options", "obstacles"),
    [
        ("cuda", [], set()),
        ("cuda", ["--compress-mode=size"], {"Zstandard"}),
        ("cuda", ["--compress-mode=balance"], {"Zstandard"}),
        ("cuda13", [], {"Zstandard", "ELF ABI 8"}),
        ("cuda13", ["--compress-mode=speed"], {"ELF ABI 8"}),
    ],
)
def test_that_check_refuses_what_needs_a_later_driver(tmp_path, cuda, options, obstacles):
    tools = conda_environment(cuda) / "bin"
    source, binary = tmp_path / "a.cu", tmp_path / "a.fatbin"
    source.write_text("__global__ void store(int *to) { *to = 1; }")
    nvcc = [tools / "nvcc", "-ccbin", next(tools.glob("*-conda-linux-gnu-g++"))]
    run(*nvcc, "-fatbin", "-arch=sm_80", *options, source, "-o", binary)
    assert obstacles_for_driver_525(images_in(binary.read_bytes())) == obstacles


def test_the_library_names_the_images_that_it_holds(library):
    names = re.search(rb"(sm_\d+ )+(compute_\d+ ?)+", library)[0].decode().split()
    prefixes = {CUBIN: "sm", PTX: "compute"}
    held = [f"{prefixes[image.kind]}_{image.architecture}" for image in images_in(library)]
    assert sorted(held) == sorted(names)


@pytest.mark.skipif(os.environ.get("SM", "all") != "all", reason="SM narrows this wheel's kernels")
def test_every_gpu_has_code(library):
    def architectures(kind):
        return [image.architecture for image in images_in(library) if image.kind == kind]

    for gpu in GPUS:
        assert any(gpu // 10 == each // 10 and each <= gpu for each in architectures(CUBIN)), gpu
    for gpu in GPUS_FOR_PTX:
        assert any(each <= gpu for each in architectures(PTX)), gpu


def test_the_wheel_is_under_25_mb():
    assert Path(WHEEL).stat().st_size < 25_000_000

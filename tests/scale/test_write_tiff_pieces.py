"""TIFF files that are written piece by piece, and large ones."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
import tifffile

import warpix as wx
from support.timing import assert_within, cost_of
from support.written import encoded, noise, opened, same, scattered


@pytest.mark.parametrize("seed", range(12))
def test_bands_of_any_height_make_the_same_pixels(seed, device, tmp_path):
    rng = np.random.default_rng(seed)
    options = [
        {"axes": "TYXS", "rowsperstrip": 5, "levels": 3},
        {"axes": "SYX", "tile": (16, 32), "cog": True},
        {"axes": "CYX", "tile": (32, 16), "ome": True, "levels": 4},
        {"axes": "YX", "rowsperstrip": 7, "imagej": True},
    ][seed % 4]
    height = int(rng.integers(33, 90))
    lengths = {"T": 2, "C": 2, "S": 3, "Y": height, "X": 37}
    pixels = noise(rng, [lengths[axis] for axis in options["axes"]], "u2")
    path = tmp_path / "a.tif"
    with wx.TiffWriter(path, pixels.shape, "u2", device="cpu", **options) as writer:
        for plane in pixels.reshape(-1, *pixels.shape[options["axes"].index("Y") :]):
            for band in np.split(plane, np.unique(rng.integers(1, height, rng.integers(0, 12)))):
                writer.append(scattered(rng, band, str(rng.choice(["cpu", device]))))
    with tifffile.TiffFile(path) as file, opened(encoded(pixels, "cpu", **options)) as whole:
        same(file.asarray(), pixels)
        for level, want in zip(file.series[0].levels, whole.series[0].levels, strict=True):
            same(level.asarray(), want.asarray())


def test_a_refused_block_changes_nothing(tmp_path):
    pixels = noise(np.random.default_rng(0), (2, 3, 4, 5), "u1")
    with wx.TiffWriter(tmp_path / "a.tif", pixels.shape, "u1", device="cpu") as writer:

        def refused(shape, message, dtype="u1"):
            with pytest.raises(ValueError, match=message):
                writer.append(np.zeros(shape, dtype))

        refused((4, 5), "is int8", "i1")
        for shape in [(4, 6), (5, 4), (2, 2, 5), (2, 2, 4, 5), (2, 1, 5)]:
            refused(shape, "neither planes nor rows")
        refused((7, 4, 5), "only 6 planes")
        writer.append(pixels[0, 0, :1])
        refused((4, 5), "only 3 rows")
        writer.append(pixels[:1, :1, 1:])
        writer.append(pixels[0, 1:])
        writer.append(pixels[1:])
        refused((1, 5), "only 0 planes")
    same(tifffile.imread(tmp_path / "a.tif"), pixels)


@pytest.mark.parametrize("cog", [False, True])
def test_closing_short_publishes_nothing(cog, tmp_path):
    path = tmp_path / "a.tif"
    path.write_bytes(b"old")
    writer = wx.TiffWriter(path, (40, 5), "u1", device="cpu", cog=cog)
    writer.append(np.zeros((39, 5), "u1"))
    with pytest.raises(ValueError, match="39 of"):
        writer.close()
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("a.tif", b"old")]


def test_many_pages_take_linear_time():
    def write(pages):
        pixels = np.arange(pages * 4, dtype="u4").reshape(pages, 2, 2)
        same(wx.open(encoded(pixels, "cpu", axes="TYX"), device="cpu")[-1], pixels[-1])

    assert_within(cost_of(lambda: write(100_000)), 35, lambda: write(10_000))


SLIDE = """
import sys, numpy as np, warpix as wx
def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
band = np.full((100, 16384), 7, "u4")
with wx.TiffWriter(sys.argv[1], (8000, 16384), "u4", device="cpu", cog=True, tile=(128, 128),
                   compression="zstd", reduction="nearest") as writer:
    before = peak()
    for _ in range(80):
        writer.append(band)
print(peak() - before)
"""


def test_a_slide_takes_less_memory_than_its_size(tmp_path, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0:quarantine_size_mb=8")
    monkeypatch.setenv("WARPIX_THREADS", "2")
    command = [sys.executable, "-c", SLIDE, tmp_path / "a.tif"]
    assert int(subprocess.check_output(command)) < 150 * 1024  # of 500 MiB
    assert (wx.open(tmp_path / "a.tif", device="cpu").levels[-1].read().numpy() == 7).all()


@pytest.mark.parametrize("imagej", [False, True])
def test_files_over_4_gib(imagej, tmp_path):
    if shutil.disk_usage(tmp_path).free < 6 << 30:
        pytest.skip("needs 6 GiB of disk")
    path, plane = tmp_path / "a.tif", np.zeros((8192, 8192), "u1")
    try:
        with wx.TiffWriter(path, (65, *plane.shape), "u1", device="cpu", imagej=imagej) as writer:
            for i in range(65):
                plane[-1] = i
                writer.append(plane)
        with tifffile.TiffFile(path) as file:
            assert (file.is_bigtiff, len(file.pages)) == ((False, 1) if imagej else (True, 65))
        assert tifffile.memmap(path, mode="r")[:, -1, -1].tolist() == list(range(65))
        same(wx.open(path, device="cpu")[64, -2:], plane[-2:])
    finally:
        path.unlink(missing_ok=True)

"""io="cufile", and what the default chooses. The stand-in driver has a libcufile of its own."""

import ctypes
import os
import re
import subprocess
import sys

import numpy as np
import pytest

import warpix as wx
from support import tiffs
from support.checks import assert_same
from support.command import run
from support.images import jpeg, noise, picture, pillow
from support.tiff_samples import jpeg_page, values

CLAIMS_DMA = {"CUFILE_USE_PCIP2PDMA": "true"}


@pytest.fixture
def direct(cuda):
    try:
        wx.read_batch([], io="cufile")
    except wx.DeviceError as error:
        pytest.skip(str(error))
    return {"device": cuda, "io": "cufile"}


@pytest.fixture
def bytes_read(driver):
    """Gives what the stand-in's libcufile has read since the test began."""
    driver.wpx_emu_cufile_bytes.restype = ctypes.c_size_t
    before = driver.wpx_emu_cufile_bytes()
    yield lambda: driver.wpx_emu_cufile_bytes() - before
    assert driver.wpx_emu_cufile_handles() == 0


def saved(path, data):
    path.write_bytes(data)
    return path


def test_a_mixed_batch(direct, tmp_path):
    files = [jpeg(picture(20 + i, 50 - i), quality=60 + i) for i in range(20)]
    files += [jpeg(noise(700, 700), quality=100), jpeg(picture(30, 30), cpu_only=True)]
    sources = [
        data if i % 5 == 4 else saved(tmp_path / str(i), data) for i, data in enumerate(files)
    ]
    sources += [saved(tmp_path / "cut", files[0][:-60]), tmp_path / "missing"]
    batch = wx.read_batch(sources, on_error="collect", **direct)
    for image, data in zip(batch, files, strict=False):
        assert_same(image, pillow(data))
    assert isinstance(batch.errors[22], wx.CorruptError)
    assert isinstance(batch.errors[23], FileNotFoundError)


@pytest.mark.parametrize("codec", tiffs.LOSSLESS)
@pytest.mark.parametrize("cut", [{"rows": 7}, {"tile": (32, 48)}, {"fill_order": 2, "rows": 40}])
def test_tiff(direct, tmp_path, codec, cut):
    want = np.stack([values((90, 131)), values((90, 131))[::-1]])
    path = saved(tmp_path / "a.tif", tiffs.tiff(*(tiffs.page(page, codec, **cut) for page in want)))
    assert_same(wx.read(path, fallback=False, **direct), want)
    with wx.open(path, fallback=False, **direct) as file:
        path.unlink()
        assert_same(file[:, 20:70:3, 50:], want[:, 20:70:3, 50:])


def test_jpeg_tiles(direct, tmp_path):
    page, want = jpeg_page(70, 90, "4:2:0", tables=True, tile=(16, 32))
    path = saved(tmp_path / "a.tif", tiffs.tiff(page))
    assert_same(wx.read(path, fallback=False, **direct), want)


def test_raw_bytes(direct, tmp_path):
    data = np.random.default_rng(0).integers(0, 256, 9_000_001, np.uint8)
    path = saved(tmp_path / "bytes", data.tobytes())
    assert_same(wx.read_bytes(path, **direct), data)
    assert_same(wx.read_bytes(path, 4097, 1001, **direct), data[4097:5098])


def test_only_cufile_uses_the_library(bytes_read, tmp_path):
    want = values((64, 64))
    path = saved(tmp_path / "a.tif", tiffs.tiff(tiffs.page(want, rows=8)))
    for options in ({}, {"io": "posix"}, {"io": "cufile", "device": "cpu"}):
        assert_same(wx.read(path, **options), want)
    assert bytes_read() == 0
    assert_same(wx.read(path, io="cufile"), want)
    assert bytes_read() == want.nbytes


def test_a_failure_in_any_call_is_no_corrupt_file(driver, bytes_read, tmp_path):
    data = jpeg(picture(24, 40))
    path = saved(tmp_path / "a.jpg", data)
    wx.read(path, io="cufile")
    calls = driver.wpx_emu_calls()
    wx.read(path, io="cufile")
    kinds = set()
    for call in range(1, driver.wpx_emu_calls() - calls + 1):
        driver.wpx_emu_fail_call(call)
        try:
            image = wx.read(path, io="cufile")
        except (wx.DeviceError, wx.SourceError) as error:
            kinds.add(type(error))
        else:
            driver.wpx_emu_fail_call(0)
            assert_same(image, pillow(data))
            del image  # so that each attempt makes the same calls
    assert kinds == {wx.DeviceError, wx.SourceError}


def python(script, *arguments, **variables):
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_a_missing_library_is_named(cuda, tmp_path):
    path = saved(tmp_path / "a.jpg", jpeg(picture(8, 8)))
    script = "import sys, warpix; warpix.read(sys.argv[1]); warpix.read(sys.argv[1], io='cufile')"
    errors = python(script, path, WARPIX_CUFILE="no-such-library").stderr
    assert "DeviceError: libcufile.so.0 was not found" in errors
    out, _ = run("doctor", env={"WARPIX_CUFILE": "no-such-library"})
    assert re.search(r"^cuFile +missing: libcufile.*\ndefault io +posix$", out, re.MULTILINE), out


def test_libcufile_leaves_no_log(direct, tmp_path):
    run("doctor", cwd=tmp_path)
    assert not list(tmp_path.iterdir())


READ_COLD_OR_WARM = """
import ctypes, os, sys, warpix
with open(sys.argv[1], "rb") as file:
    os.fsync(file.fileno())
    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    if sys.argv[2] == "warm":
        file.read()
assert warpix.read(sys.argv[1], region=(0, 0, 64, 4096)).numpy().all()
print(ctypes.CDLL(os.environ["WARPIX_CUDA_DRIVER"]).wpx_emu_cufile_bytes())
"""


def test_the_default_takes_cufile_only_for_dma_from_the_drive(driver, tmp_path):
    path = saved(tmp_path / "a.tif", tiffs.tiff(tiffs.page(np.ones((4200, 4096), "u1"))))
    if "tmpfs" in subprocess.check_output(["stat", "-f", "-c", "%T", path], text=True):
        pytest.skip("files on tmpfs are always cached")

    def through_cufile(state, **variables):
        result = python(READ_COLD_OR_WARM, path, state, **variables)
        assert result.returncode == 0, result.stderr
        return int(result.stdout)

    trial = 64 << 10
    assert through_cufile("cold", CUFILE_USE_PCIP2PDMA="false", WPX_EMU_DMA="1") == 0
    assert through_cufile("cold", **CLAIMS_DMA) == trial
    assert through_cufile("cold", **CLAIMS_DMA, WPX_EMU_DMA="1") == trial + 64 * 4096
    assert through_cufile("warm", **CLAIMS_DMA, WPX_EMU_DMA="1") == 0


def test_doctor_says_which_holds(driver, tmp_path):
    def lines(**variables):
        out, _ = run("doctor", tmp_path, env=variables)
        return " ".join(re.findall(r"^(?:cuFile|default io) +(.*)", out, re.MULTILINE))

    assert re.fullmatch("compatibility mode: .*nvidia-fs.* posix", lines(CUFILE_USE_PCIP2PDMA="no"))
    assert "no file of 64 KiB" in lines(**CLAIMS_DMA)
    saved(tmp_path / "sample", bytes(100_000))
    assert re.fullmatch("compatibility mode: .*through host memory posix", lines(**CLAIMS_DMA))
    assert re.fullmatch("DMA: .* cufile, for large files.*", lines(**CLAIMS_DMA, WPX_EMU_DMA="1"))

"""Compressions that go to imagecodecs, against tifffile."""

import io

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

import warpix as wx
from support import tiffs
from support.images import picture
from support.programs import run_program

imagecodecs = pytest.importorskip("imagecodecs")

RGB = picture(50, 70)
STACK = np.random.default_rng(0).integers(0, 4096, (2, 50, 70), np.uint16)
CASES = {
    "tiles": (RGB, {"tile": (32, 32)}),
    "strips": (STACK, {"rowsperstrip": 16}),
    "planes": (np.moveaxis(RGB, 2, 0), {"planarconfig": "separate", "photometric": "rgb"}),
    "floats": (STACK.astype(np.float32), {}),
}


def written(pixels, compression, **layout):
    tifffile.imwrite(file := io.BytesIO(), pixels, compression=compression, **layout)
    return file.getvalue()


@pytest.mark.parametrize("compression", ["jpegxl", "jpegxr"])
@pytest.mark.parametrize("case", CASES)
def test_as_tifffile(compression, case, device):
    pixels, layout = CASES[case]
    data = written(pixels, compression, **layout)
    expected, file = tifffile.imread(io.BytesIO(data)), wx.open(data, device=device, to="numpy")
    assert_array_equal(file[:], expected)
    assert_array_equal(file[1:, 20:45:2], expected[1:, 20:45:2])
    for image in wx.read_batch([data, data], device=device, to="numpy"):
        assert_array_equal(image, expected)


def test_written_anew(tmp_path):
    source = wx.open(written(RGB, "jpegxl", tile=(32, 32)))
    wx.write(tmp_path / "a.tif", source, device="cpu")
    assert_array_equal(tifffile.imread(tmp_path / "a.tif"), source.read(device="cpu").numpy())


def test_electron_events(device):
    frames = np.random.default_rng(1).random((3, 32, 32)) < 0.1
    pages = []
    for frame in frames:
        runs = np.diff(np.flatnonzero([True, *frame.flat, True])) - 1
        assert runs.max() < 127
        bits = "".join(f"{run:07b}"[::-1] + "0000" for run in runs)[:-4]
        stream = int(bits[::-1], 2).to_bytes((len(bits) + 15) // 16 * 2, "little")
        tags = {tiffs.COMPRESSION: 65001, 65001: b"<metadata></metadata>"}
        pages.append(tiffs.Page(tiffs.page(frame, tags=tags).tags, [stream]))
    data = tiffs.tiff(*pages, big=True)
    assert_array_equal(tifffile.imread(io.BytesIO(data)), frames)
    assert_array_equal(wx.read(data, device=device, to="numpy"), frames)


def test_damage_and_a_wrong_size(device):
    tags = tiffs.page(RGB, tags={tiffs.COMPRESSION: 50002}).tags
    for chunk in b"not JPEG XL" * 9, bytes(imagecodecs.jpegxl_encode(RGB[:9])):
        with pytest.raises(wx.CorruptError, match="jpegxl data cannot be decoded"):
            wx.read(tiffs.tiff(tiffs.Page(tags, [chunk])), device=device, salvage=False)


def test_without_imagecodecs(tmp_path):
    (tmp_path / "a.tif").write_bytes(written(RGB, "jpegxl"))
    program = """
        sys.modules["imagecodecs"] = None
        try:
            wx.read("a.tif", device="cpu")
            sys.exit("it was read")
        except wx.UnsupportedError as error:
            assert "JPEG XL" in str(error) and "pip install imagecodecs" in str(error), error
    """
    run_program(tmp_path, program)

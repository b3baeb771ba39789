"""Files that other programs would misread."""

import warnings

import numpy as np
import pytest
import tifffile

import warpix as wx
from support import command
from support.images import picture

RGB, DEFLATE = picture(64, 96), {"compression": "deflate", "predictor": True}


@pytest.mark.parametrize(
    ("dtype", "options", "reader"),
    [
        ("float32", DEFLATE | {"imagej": True}, "ImageJ"),
        ("float32", DEFLATE | {"ome": True}, "Bio-Formats"),
        ("uint16", DEFLATE | {"imagej": True}, "ImageJ"),
        ("uint8", {"compression": "jpeg", "subsampling": "4:4:4", "ome": True}, "Bio-Formats"),
        ("float32", DEFLATE, None),
        ("uint16", DEFLATE | {"ome": True}, None),
        ("uint16", {"compression": "lzw", "predictor": True, "imagej": True}, None),
        ("uint8", DEFLATE | {"imagej": True}, None),
        ("uint8", {"compression": "jpeg", "ome": True}, None),
        ("uint8", {"compression": "jpeg", "subsampling": "4:4:4"}, None),
    ],
)
def test_settings_that_the_reader_of_the_kind_misreads(tmp_path, dtype, options, reader):
    pixels = RGB if dtype == "uint8" else RGB[..., 0].astype(dtype)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        wx.write(tmp_path / "a.tif", pixels, device="cpu", **options)
        with wx.TiffWriter(tmp_path / "b.tif", pixels.shape, dtype, device="cpu", **options) as out:
            out.append(pixels)
    assert [reader in str(each.message) for each in caught] == [True, True] * bool(reader)


def test_convert_hands_on_no_such_setting(tmp_path):
    source, target = tmp_path / "a.tif", tmp_path / "b.ome.tif"
    wx.write(source, RGB[..., 0].astype(np.float32), device="cpu", **DEFLATE)
    assert not command.run("convert", source, target)[1]
    with tifffile.TiffFile(target) as file:
        assert file.pages[0].predictor == 1


def test_a_converted_slide_is_no_longer_its_vendors(tmp_path):
    source, target = tmp_path / "a.svs", tmp_path / "b.tif"
    text = "Aperio Image Library v12\r\n96x64 (32x32) RAW|AppMag = 20|MPP = 0.5"
    with tifffile.TiffWriter(source) as out:
        for pixels, tile in (RGB, (32, 32)), (RGB[::4, ::4], None), (RGB[::2, ::2], (32, 32)):
            out.write(pixels, tile=tile, description=text, metadata=None)
    command.run("convert", source, target, "--tile", "16")
    with tifffile.TiffFile(target) as file:
        assert not file.is_svs
        assert "AppMag = 20" in file.pages[0].description
        assert len(file.series[0].levels) == 2
    assert wx.open(target).metadata["pixel_size"] == pytest.approx({"Y": 0.5, "X": 0.5})

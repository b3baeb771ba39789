"""A PNG's orientation, profile and facts, and what the other faces make of the file."""

import io
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import warpix as wx
from support.checks import assert_reads, assert_same
from support.command import run
from support.images import picture, pillow
from support.png_files import GREY, GREY_ALPHA, KINDS, PALETTE, RGB, chunk, png, random_png

PIXELS = picture(13, 21)


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags.tobytes()


def turned_files():
    xmp, keyword = b'<x tiff:Orientation="8"/>', b"XML:com.adobe.xmp\0"
    profile = b"\nexif\n      32\n" + exif(7).hex("\n", 9).encode()
    chunks = [chunk(b"eXIf", exif(number)[6:]) for number in range(1, 9)]
    chunks += [chunk(b"iTXt", keyword + b"\0\0en\0\0" + xmp)]
    chunks += [chunk(b"iTXt", keyword + b"\1\0\0\0" + zlib.compress(xmp))]
    chunks += [chunk(b"zTXt", b"Raw profile type exif\0\0" + zlib.compress(profile))]
    chunks += [chunk(b"tEXt", b"Raw profile type exif\0" + profile), chunks[8] + chunks[2]]
    return [png(PIXELS, RGB, 8, **{side: one}) for one in chunks for side in ("before", "after")]


def test_orientation_is_pillows(device):
    for data in turned_files():
        image = Image.open(io.BytesIO(data))
        assert wx.info(data).orientation == image.getexif()[274]
        assert_reads(data, np.asarray(ImageOps.exif_transpose(image)), device, orient=True)
        assert_reads(data, PIXELS, device)


@pytest.mark.parametrize(("colour", "depth"), KINDS)
def test_info_gives_the_shape_and_dtype_of_a_read(colour, depth):
    data, _ = random_png(0, colour, depth, transparent=True)
    facts, want = wx.info(data), pillow(data)
    assert (facts.format, facts.shape, facts.dtype) == ("png", want.shape, want.dtype)


def test_the_profile_is_inflated_within_the_limit():
    profile = bytes(range(256)) * 400
    data = png(PIXELS, RGB, 8, before=chunk(b"iCCP", b"name\0\0" + zlib.compress(profile)))
    assert wx.open(data).metadata["icc_profile"] == profile
    with pytest.raises(wx.LimitError, match="max_metadata_bytes"):
        _ = wx.open(data, max_metadata_bytes=len(profile) - 1).metadata


def test_a_users_decoder_is_asked_first(device):
    first, second = png(PIXELS, RGB, 8), png(PIXELS[::-1], RGB, 8)
    other = {first: PIXELS // 2}.get
    batch = wx.read_batch([first, second], other=other, device=device)
    assert_same(batch[0], PIXELS // 2)
    assert_same(batch[1], PIXELS[::-1])


def converted(tmp_path, data, *flags):
    (tmp_path / "in.png").write_bytes(data)
    _, warning = run("convert", "--device", "cpu", *flags, tmp_path / "in.png", tmp_path / "o.tif")
    with tifffile.TiffFile(tmp_path / "o.tif") as file:
        return file.asarray(), file.pages[0].colormap, warning


@pytest.mark.parametrize("colour", [GREY, RGB, GREY_ALPHA])
def test_a_conversion_to_tiff_keeps_all_16_bits(colour, tmp_path):
    data, samples = random_png(0, colour, 16)
    pixels, _, warning = converted(tmp_path, data)
    assert_same(pixels, samples.squeeze())
    assert not warning


@pytest.mark.filterwarnings("ignore:Palette images with Transparency")
def test_a_conversion_keeps_the_palette_and_names_what_it_leaves_out(tmp_path):
    data, _ = random_png(0, PALETTE, 4, transparent=True, after=chunk(b"tEXt", b"Author\0A"))
    indices, colours, warning = converted(tmp_path, data)
    assert_same((colours.T[indices] >> 8).astype(np.uint8), pillow(data, "RGB"))
    assert "transparency" in warning and "text" in warning
    pixels, _, warning = converted(tmp_path, data, "--mode", "RGBA", "--overwrite")
    assert_same(pixels, pillow(data, "RGBA"))
    assert "transparency" not in warning
    _, warning = run("convert", "--device", "cpu", tmp_path / "in.png", tmp_path / "o.jpg")
    assert "transparency" in warning


def test_dask_blocks_have_the_full_depth(tmp_path):
    pytest.importorskip("dask")
    data, samples = random_png(0, RGB, 16)
    (path := tmp_path / "a.png").write_bytes(data)
    lazy = wx.open(path).to_dask(device="cpu", full_depth=True)
    assert lazy.dtype == np.uint16
    assert_same(np.asarray(lazy), samples)

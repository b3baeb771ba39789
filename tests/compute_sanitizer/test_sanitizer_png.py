"""A short tour of the PNG kernels and of a spread Deflate stream, for compute-sanitizer."""

import random

import pytest

import warpix as wx
from support.checks import assert_reads, assert_same
from support.images import picture
from support.png_files import KINDS, RGB, png, random_png
from support.samples import damage


@pytest.mark.parametrize("mode", [None, "RGBA"])
def test_every_kind(mode, cuda):
    files = [
        random_png(i, *kind, 35, 21, True, interlaced=i % 2)[0] for i, kind in enumerate(KINDS)
    ]
    options = {"mode": mode, "full_depth": True}
    batch = wx.read_batch(files, device=cuda, fallback=False, **options)
    for data, image in zip(files, batch, strict=True):
        assert_same(image, wx.read(data, device="cpu", **options).numpy())


@pytest.mark.filterwarnings("ignore::warpix.SalvageWarning")
def test_a_spread_stream_sound_and_damaged(cuda):
    pixels, rng = picture(150, 200), random.Random(0)
    data = png(pixels, RGB, 8)
    assert len(data) > 40_000
    assert_reads(data, pixels, cuda)
    files = [*(damage(data, rng, 41) for _ in range(4)), data]
    batch = wx.read_batch(files, device=cuda, fallback=False, salvage=True, on_error="collect")
    assert_same(batch[-1], pixels)


def test_writing(cuda):
    images = [picture(130, 170), picture(9, 7, 1) > 99, picture(5, 3, 4).astype("uint16") * 251]
    arrays = [wx.asarray(image, cuda) for image in images]
    files = wx.encode_batch(arrays, "png", fallback=False, comment="a note")
    for data, image in zip(files, images, strict=True):
        assert_same(wx.read(data, device="cpu", full_depth=True), image)
    floats = wx.asarray(images[0].astype("float16"), cuda)
    assert (
        wx.encode(floats, "png", fallback=False, comment="a note", value_range=(0, 255)) == files[0]
    )

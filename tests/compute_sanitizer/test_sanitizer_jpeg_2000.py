"""A short tour of the JPEG 2000 kernels, for compute-sanitizer."""

import random

import pytest

import warpix as wx
from support.checks import assert_reads
from support.images import picture
from support.jpeg_2000 import j2k, random_by_pillow

PIXELS = picture(70, 90)


def test_random_geometries(cuda):
    rng = random.Random(0)
    files = [random_by_pillow(rng)[2] for _ in range(6)]
    assert set(wx.read_batch(files, device=cuda, fallback=False).routes) == {"gpu"}
    assert_reads(j2k(PIXELS), PIXELS[9:30, 51:], cuda, region=(9, 51, 21, 39))


@pytest.mark.parametrize("coder", ["jpeg2k", "htj2k"])
def test_sound_and_damaged_code_blocks(coder, cuda):
    encode = getattr(pytest.importorskip("imagecodecs"), f"{coder}_encode")
    data, rng = bytes(encode(PIXELS, reversible=True)), random.Random(0)
    assert_reads(data, PIXELS, cuda)
    places = rng.sample(range(len(data) // 4, len(data) - 22), 12)
    files = [data[:at] + rng.randbytes(20) + data[at + 20 :] for at in places]
    batch = wx.read_batch(files, device=cuda, fallback=False, on_error="collect")
    assert all(image is None or (image.numpy() != PIXELS).any() for image in batch)

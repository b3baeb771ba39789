"""A short tour of the encoders, for compute-sanitizer: few calls, small arrays.

compute-sanitizer --tool racecheck --error-exitcode 1 python -m pytest THIS_FILE
"""

import io

import numpy as np
import pytest
from PIL import Image

import warpix as wx
from support.checks import assert_same
from support.encoding import assert_same_file, check_jpegs, to_bytes
from support.images import jpeg, noise, picture, pillow
from support.tiff_samples import values


def test_jpeg(cuda):
    images = [picture(1, 1), picture(70, 150), noise(33, 47), picture(40, 41, 1)]
    check_jpegs(images, cuda, quality=100, subsampling="4:4:4")
    check_jpegs(images, cuda, optimize=True, restart_marker_blocks=3)
    check_jpegs(noise(16, 1000, 1), cuda, quality=100, restart_marker_blocks=7)
    check_jpegs(np.zeros((64, 300, 3), np.uint8), cuda, subsampling="4:2:2")


def test_jpeg_from_strided_planes_to_the_gpu(cuda):
    planes = picture(37, 59).transpose(2, 0, 1).copy()
    array = wx.asarray(planes, cuda)[:, ::-1, 1::2]
    file = wx.encode(array, "jpeg", layout="CHW", device=cuda, fallback=False)
    assert_same_file(file, jpeg(planes[:, ::-1, 1::2].transpose(1, 2, 0)))


@pytest.mark.parametrize("compression", ["packbits", "lzw", "zlib", "zstd"])
def test_tiff_codecs(cuda, compression):
    predictor = compression != "packbits"
    for pixels, options in (
        (values((90, 400)), {"predictor": predictor}),
        (noise(70, 100), {"rowsperstrip": 33, "device": cuda}),
        (np.zeros((100, 700), np.uint8), {}),
        (picture(40, 50, 1).astype("f4"), {"predictor": predictor, "tile": (32, 32)}),
        (noise(1, 1, 1), {}),
    ):
        array = wx.asarray(pixels, cuda)
        file = wx.encode(array, "tiff", compression=compression, fallback=False, **options)
        assert_same(pillow(to_bytes(file)), pixels)


def test_zstandard_of_several_parts(cuda):
    """There are coded, repeated and raw parts, far matches, and several batches of sequences."""
    pixels = np.zeros((270, 1024), np.uint8)
    pixels[:24] = noise(24, 1024, 1).reshape(24, -1) % 3
    pixels[60:70] = pixels[100:110] = picture(10, 1024, 1).reshape(10, -1)
    pixels[256:] = noise(14, 1024, 1).reshape(14, -1)
    options = {"compression": "zstd", "rowsperstrip": 270, "fallback": False}
    assert_same(pillow(wx.encode(wx.asarray(pixels, cuda), "tiff", **options)), pixels)


def test_a_pyramid_of_jpeg_tiles(cuda):
    pixels = picture(70, 90)
    options = {"compression": "jpeg", "quality": 95, "subsampling": "4:4:4", "tile": (32, 32)}
    file = wx.encode(wx.asarray(pixels, cuda), "tiff", levels=3, fallback=False, **options)
    with Image.open(io.BytesIO(file)) as image:
        assert_same(np.asarray(image), pillow(jpeg(pixels, quality=95, subsampling="4:4:4")))

"""A short tour of the TIFF kernels, for compute-sanitizer: few calls, small files, no frameworks.

compute-sanitizer --tool racecheck --error-exitcode 1 python -m pytest THIS_FILE
"""

import random

import numpy as np
import pytest

import warpix as wx
from support import tiffs
from support.checks import assert_all_read, assert_reads, assert_same
from support.images import noise, pillow
from support.oracle import converted, oriented, window
from support.tiff_samples import damaged_files, jpeg_page, random_file, values


def test_every_codec(cuda):
    """Noise, runs and a mixture, each long enough for a kernel to take several rounds."""
    camera = np.random.default_rng(0).poisson(300, (64, 320)).astype("u2")
    contents = {"camera": camera, "flat": np.ones((128, 320), "u2"), "mixed": values((32, 320))}
    cases = {
        (codec, name): (tiffs.tiff(tiffs.page(want, codec)), want)
        for codec in tiffs.LOSSLESS
        for name, want in contents.items()
    }
    assert_all_read(cases, cuda)


def test_predictors_depths_and_planes(cuda):
    rng = random.Random(0)
    files = (random_file(rng, "packbits") for _ in range(40))
    cases = {name: (data, want) for name, data, want in files if want.nbytes < 8000}
    for dtype, predictor, samples in [("u1", 2, 3), ("u2", 2, 1), ("i8", 2, 2), ("f4", 3, 1)]:
        want = values((2, 1100, samples), dtype).squeeze()
        page = tiffs.page(want, "packbits", predictor=predictor, order=">", fill_order=2)
        cases[dtype] = tiffs.tiff(page), want
    assert_all_read(cases, cuda)


def test_regions_and_conversions(cuda):
    pixels = noise(30, 40)
    page, decoded = jpeg_page(30, 40, "4:2:0", tables=True, tile=(16, 32))
    planar = tiffs.page(pixels, "lzw", tile=(16, 32), planar=True, predictor=2)
    for one, want in ((page, decoded), (planar, pixels)):
        one.tags[tiffs.ORIENTATION] = 6
        region, steps = (-2, 5, 30, 30), {"mean": 0.5, "std": 0.25}
        turned = converted(window(oriented(want, 6), region, 9), **steps)
        options = {"orient": True, "region": region, "fill": 9, "layout": "HWC"}
        assert_reads(tiffs.tiff(one), turned, cuda, **options, **steps)

    tags = {tiffs.PHOTOMETRIC: tiffs.INDEXED, tiffs.PALETTE: tuple(range(0, 48 * 1028, 1028))}
    data = tiffs.tiff(tiffs.page(pixels[..., 0] >> 4, bits=4, rows=8, tags=tags))
    assert_reads(data, pillow(data, "RGBA"), cuda, mode="RGBA")


def test_sparse_tiles_into_a_strided_destination(cuda):
    pixels = values((30, 40))
    page = tiffs.page(pixels, "deflate", tile=(16, 16))
    page.chunks[0], pixels[:16, :16] = (0, 0), 0
    want = np.ones((30, 41), "u2")
    whole = wx.asarray(want, device=cuda)
    wx.read(tiffs.tiff(page), index=np.s_[::-1, ::2], out=whole[:, 1::2], fallback=False)
    want[:, 1::2] = pixels[::-1, ::2]
    assert_same(whole, want)


@pytest.mark.filterwarnings("ignore::warpix.SalvageWarning")
@pytest.mark.parametrize("salvage", [False, True])
def test_damaged_streams(cuda, salvage):
    rng, pixels = random.Random(salvage), values((16, 200))
    files = damaged_files(rng, 16, headers=False)
    for codec in tiffs.LOSSLESS:
        page = tiffs.page(pixels, codec, rows=4)
        first, second, third, _ = page.chunks
        too_long = tiffs.compress(pixels.tobytes(), codec)
        page.chunks = [first[:-40], second[:12] + rng.randbytes(2000), third[:1], too_long]
        files.append(tiffs.tiff(page))
    files.append(tiffs.tiff(tiffs.page(pixels, "lzw")))
    batch = wx.read_batch(files, device=cuda, fallback=False, salvage=salvage, on_error="collect")
    assert salvage or all(isinstance(batch.errors[i], wx.CorruptError) for i in range(17, 21))
    assert not any(isinstance(error, wx.DeviceError) for error in batch.errors.values())
    assert_same(batch[-1], pixels)

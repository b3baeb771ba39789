"""Cropping, resizing and flipping TIFF files and open files."""

import io
import random

import numpy as np
import pytest
import tifffile
from PIL import Image

import warpix as wx
from support import tiffs
from support.checks import assert_reads, assert_same, scratch_capped
from support.images import jpeg, noise, picture, pillow
from support.oracle import oriented
from support.resizing import (
    check_cases,
    check_files,
    random_steps,
    transformed,
    with_random_steps,
)
from support.tiff_samples import by_pillow, jpeg_page


def written(pixels, **options):
    out = io.BytesIO()
    tifffile.imwrite(out, pixels, **options)
    return out.getvalue()


def random_cases(rng, data, pixels, count, *, outside=False, **options):
    steps = [random_steps(rng, *pixels.shape[:2], outside) for _ in range(count)]
    return [(data, one, transformed(pixels, **one, **options)) for one in steps]


@pytest.mark.parametrize("layout", ["HWC", "CHW"])
def test_strips_tiles_and_planes(device, layout):
    rng, pixels, cases = random.Random(0), picture(45, 70), []
    pages = [
        (tiffs.page(pixels, rows=7), pixels),
        (tiffs.page(pixels, "lzw", tile=(16, 32), predictor=2), pixels),
        (tiffs.page(pixels, "deflate", tile=(32, 16), planar=True), pixels),
        (tiffs.page(pixels[..., 0], "packbits"), pixels[..., 0]),
        jpeg_page(45, 70, "4:2:0", tables=True, tile=(16, 32)),
    ]
    for page, want in pages:
        cases += random_cases(rng, tiffs.tiff(page), want, 10, outside=True, fill=9, layout=layout)
    check_cases(cases, device, fill=9, layout=layout)


def test_planes_stay_first_without_a_layout(device):
    pixels = picture(30, 40)
    steps = {"resize": (17, 50), "center_crop": (20, 21), "flip": True}
    data = tiffs.tiff(tiffs.page(pixels, planar=True))
    assert_reads(data, transformed(pixels, layout="CHW", **steps), device, **steps)


def test_orientation_comes_first(device):
    rng, pixels, cases = random.Random(0), picture(30, 47), []
    for value in range(1, 9):
        data = tiffs.tiff(tiffs.page(pixels, rows=8, tags={tiffs.ORIENTATION: value}))
        cases += random_cases(rng, data, oriented(pixels, value), 5)
    check_cases(cases, device, orient=True)


@pytest.mark.parametrize("mode", [None, "L", "RGB", "RGBA"])
def test_alpha_is_premultiplied_as_pillow_does(device, mode):
    pixels = noise(33, 41, 4)
    pixels[:10, :, 3], pixels[10:20, :20, 3] = 0, 255
    files = [
        by_pillow(Image.frombytes(kind, (41, 33), pixels[..., -len(kind) :].tobytes()))
        for kind in ("RGBA", "LA", "CMYK")
    ]
    pairs = with_random_steps(random.Random(0), files, 16, outside=True)
    pairs += [(data, {"resize": (33, 41)}) for data in files]
    check_files(pairs, device, mode=mode, fill=77)


def test_palette_indices_and_single_bits_take_the_nearest(device):
    grey = Image.fromarray(picture(37, 50, 1))
    images = [Image.fromarray(picture(37, 50)).quantize(40), grey.convert("1")]
    files = [by_pillow(image) for image in images]
    for image, data in zip(images, files, strict=True):
        for size in [(20, 31), (80, 77)]:
            want = np.asarray(image.resize(size[::-1], Image.BICUBIC)).astype("u1")
            got = wx.read(data, device=device, fallback=False, resize=size, interpolation="bicubic")
            assert_same(got, want.astype(np.asarray(image).dtype))
    for mode in ("L", "RGB"):
        check_files(with_random_steps(random.Random(0), files, 6), device, mode=mode)


@pytest.mark.parametrize("channels", [2, 4, 5, 19])
def test_channels_that_are_no_colours_are_resized_one_by_one(device, channels):
    pixels = noise(25, 31, channels)
    data = written(
        pixels, photometric="minisblack", planarconfig="contig", extrasamples=[0] * (channels - 1)
    )
    check_cases(random_cases(random.Random(0), data, pixels, 8), device)


@pytest.mark.parametrize("dtype", ["u2", "i2", "i1", "f2", "f4"])
@pytest.mark.parametrize("arithmetic", [{}, {"dtype": "float32"}, {"scale": 0.5}], ids=str)
def test_deep_samples_are_resized_in_float_and_cast_last(device, dtype, arithmetic):
    rng, cases = random.Random(dtype), []
    for shape in [(31, 45), (20, 26, 3)]:
        values = np.random.default_rng(0).integers(0, 65536, shape)
        pixels = (values / 64 - 300).astype(dtype) if dtype[0] == "f" else values.astype(dtype)
        data = written(pixels, photometric="rgb" if len(shape) == 3 else None, rowsperstrip=8)
        cases += random_cases(rng, data, pixels, 8, outside=True, fill=5, **arithmetic)
    check_cases(cases, device, fill=5, **arithmetic)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_a_stack_is_resized_plane_by_plane(device, dtype):
    pixels = np.random.default_rng(0).integers(0, 65536, (3, 4, 2, 21, 30)).astype(dtype)
    data = written(pixels, imagej=True, metadata={"axes": "TZCYX"})
    steps = {"region": (2, 3, 17, 25), "resize": (9, 40), "center_crop": (11, 30), "flip": True}
    planes = [transformed(plane, **steps) for plane in pixels.reshape(-1, 21, 30)]
    want = np.reshape(planes, (3, 4, 2, 11, 30))
    assert_reads(data, want, device, **steps)
    assert_reads(data, want[1, ::-2], device, index=np.s_[1, ::-2], **steps)
    assert_reads(data, np.moveaxis(want, 2, 4), device, layout="HWC", **steps)


@pytest.mark.parametrize("kind", ["tiff", "jpeg"])
def test_open_files_take_the_options_everywhere(device, kind):
    pixels = picture(60, 80)
    data = jpeg(pixels) if kind == "jpeg" else written(pixels, tile=(16, 16))
    pixels, steps = pillow(data), {"resize": (20, 24), "interpolation": "lanczos", "flip": True}
    with wx.open(data, device=device, fallback=False, **steps) as file:
        assert_same(file.read(), transformed(pixels, **steps))
        assert_same(file[5:50, ::-2], transformed(pixels[5:50, ::-2], **steps))
        assert_same(file.series[0].read(resize=None), pixels[:, ::-1])
        origins = [(0, 0), (40, 60), (-5, 20)]
        want = [transformed(pixels, region=(*at, 32, 32), center_crop=9, **steps) for at in origins]
        assert_same(file.read_regions(origins, (32, 32), center_crop=9), np.stack(want))
        assert file.read_regions([], (32, 32)).shape == (0, 20, 24, 3)


@pytest.mark.parametrize("option", [{"resize": 5}, {"center_crop": 5}, {"flip": True}], ids=str)
def test_an_index_must_leave_the_axes(option):
    with pytest.raises(ValueError, match="Y and X"):
        wx.read(written(picture(9, 9, 1)), device="cpu", index=np.s_[:, 3], **option)


def test_a_small_scratch_cap(cuda):
    pixels = picture(700, 800)
    data = written(pixels, tile=(128, 128))
    wx.release_scratch()
    with scratch_capped(1 << 20):
        assert_reads(data, transformed(pixels, resize=90), cuda, resize=90)


def test_a_stack_of_both_formats_with_a_damaged_file(device):
    pixels = picture(40, 50)
    page = tiffs.page(pixels, "deflate", rows=8)
    good = tiffs.tiff(page)
    page.chunks[2] = page.chunks[2][:20]
    files = [good, tiffs.tiff(page), jpeg(pixels)]
    batch = wx.read_batch(files, device=device, resize=(9, 9), stack=True, on_error="collect")
    assert list(batch.errors) == [1]
    first, last = (transformed(pillow(data), resize=(9, 9)) for data in files[::2])
    assert_same(batch.stacked, np.stack([first, 0 * first, last]))


def test_a_stack_beyond_the_memory_costs_only_itself(device):
    side = 1 << 15
    layout = {"shape": (8192, side, side), "dtype": "u1", "tile": (side // 2, side // 2)}
    empty = written(iter([b""] * 4 * 8192), compression="zlib", bigtiff=True, **layout)
    small = noise(9, 9, 1)
    batch = wx.read_batch([empty, written(small)], device=device, resize=4, on_error="collect")
    assert isinstance(batch.errors[0], wx.LimitError)
    assert "while it is resized" in str(batch.errors[0])
    assert_same(batch[1], transformed(small, resize=4))

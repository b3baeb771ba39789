"""Regions, patches, and open files and levels as a batch's sources."""

import functools
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import warpix as wx
from support import tiffs
from support.checks import ROUTES, assert_reads, assert_same
from support.images import jpeg, picture, pillow
from support.oracle import converted, window
from support.tiff_samples import jpeg_page, values

HEIGHT, WIDTH = 70, 101
KINDS = ["jpeg file", "jpeg tiles", "lzw tiles", "zstd strips", "raw strip", "bilevel"]


@functools.cache
def sample(kind):
    """A file and its pixels."""
    if kind == "jpeg file":
        data = jpeg(picture(HEIGHT, WIDTH))
        return data, pillow(data)
    if kind == "jpeg tiles":
        page, want = jpeg_page(HEIGHT, WIDTH, "4:2:0", tables=True, tile=(32, 32))
        return tiffs.tiff(page), want
    samples, dtype, options = {
        "lzw tiles": (3, "u2", {"codec": "lzw", "tile": (16, 48), "predictor": 2}),
        "zstd strips": (1, "f4", {"codec": "zstd", "rows": 9, "predictor": 3}),
        "raw strip": (2, "i2", {"order": ">"}),
        "bilevel": (1, "?", {"codec": "packbits", "rows": 30}),
    }[kind]
    want = values((HEIGHT, WIDTH, samples), dtype).squeeze()
    return tiffs.tiff(tiffs.page(want, **options)), want


def pyramid(seed):
    """A slide's bytes, and the pixels of its two levels."""
    full, large = jpeg_page(96, 128, "aperio", tables=True, tile=(32, 32), seed=seed)
    half, small = jpeg_page(48, 64, "aperio", tables=True, tile=(32, 32), seed=seed)
    half.tags[tiffs.SUBFILE_TYPE] = 1
    full.levels = [half]
    return tiffs.tiff(full), [large, small]


@pytest.mark.parametrize("kind", KINDS)
def test_regions_inside(device, kind):
    (data, want), rng = sample(kind), random.Random(kind)
    regions = [(0, 0, HEIGHT, WIDTH), (HEIGHT - 1, WIDTH - 1, 1, 1), (32, 32, 32, 32)]
    for _ in range(8):
        top, left = rng.randrange(HEIGHT), rng.randrange(WIDTH)
        regions.append((top, left, rng.randint(1, HEIGHT - top), rng.randint(1, WIDTH - left)))
    batch = wx.read_batch([data] * len(regions), region=regions, device=device, fallback=False)
    for image, region in zip(batch, regions, strict=True):
        assert_same(image, window(want, region))
        assert image.route == ROUTES[device]


@pytest.mark.parametrize("kind", KINDS)
def test_regions_outside_need_a_fill(device, kind):
    data, want = sample(kind)
    for region in [(-5, -7, 90, 120), (60, 90, 20, 20), (-9, 3, 10, 4), (500, -500, 3, 4)]:
        image = wx.read(data, device=device, fallback=False, region=region, fill=1)
        assert_same(image, window(want, region, 1))
        with pytest.raises((ValueError, IndexError), match="fill"):
            wx.read(data, device=device, region=region)


def test_the_fill_takes_the_later_steps(device):
    data, want = sample("jpeg tiles")
    region, steps = (-3, 90, 20, 20), {"mean": (0.4, 0.5, 0.6), "std": 0.25}
    want = converted(window(want, region, 255), **steps).transpose(2, 0, 1)
    assert_reads(data, want, device, region=region, fill=255, layout="CHW", **steps)


def test_a_region_of_a_sliced_stack(device):
    stack = values((4, 30, 40))
    data = tiffs.tiff(*(tiffs.page(plane, "deflate", rows=7) for plane in stack))
    want = np.stack([window(plane, (5, -2, 9, 30), 3) for plane in stack[::-2, ::2]])
    assert_reads(data, want, device, index=np.s_[::-2, ::2], region=(5, -2, 9, 30), fill=3)


@pytest.mark.parametrize("kind", KINDS)
def test_read_regions(device, kind):
    data, want = sample(kind)
    origins = np.random.default_rng(0).integers(-30, 110, (40, 2))
    with wx.open(data, device=device, fallback=False) as file:
        patches = file.read_regions(origins, (24, 20), fill=1)
    wanted = [window(np.atleast_3d(want), (*origin, 24, 20), 1) for origin in origins]
    assert_same(patches, np.stack(wanted))
    assert patches.route == ROUTES[device]


def test_thousands_of_patches(device):
    data, levels = pyramid(0)
    origins = np.random.default_rng(0).integers(-2, 62, (2000, 2))
    with wx.open(data, device=device, fallback=False) as slide:
        patches = slide.levels[1].read_regions(origins, (2, 3), layout="CHW")
    wanted = np.stack([window(levels[1], (*origin, 2, 3)) for origin in origins])
    assert_same(patches, wanted.transpose(0, 3, 1, 2))


def test_a_batch_of_open_files_levels_and_jpeg(device, tmp_path):
    (first, first_levels), (second, second_levels) = pyramid(1), pyramid(2)
    (tmp_path / "slide").write_bytes(second)
    photo, photo_pixels = sample("jpeg file")
    with wx.open(first) as one, wx.open(tmp_path / "slide") as two:
        sources = [one, two.levels[1], photo, one.levels[1], tmp_path / "slide", two.series[0]]
        regions = [(7 * n, 11 * n - 9, 20, 24) for n in range(len(sources))]
        batch = wx.read_batch(
            sources, region=regions, fill=255, stack=True, device=device, fallback=False
        )
    images = [first_levels[0], second_levels[1], photo_pixels, first_levels[1]]
    images += [second_levels[0]] * 2
    wanted = [window(image, region, 255) for image, region in zip(images, regions, strict=True)]
    assert_same(batch.stacked, np.stack(wanted))
    assert set(batch.routes) == {ROUTES[device]}


def test_a_level_for_each_source(device):
    data, levels = pyramid(0)
    batch = wx.read_batch([data] * 3, level=[1, 0, 2], device=device, on_error="collect")
    assert_same(batch[0], levels[1])
    assert_same(batch[1], levels[0])
    assert list(batch.errors) == [2] and "level" in str(batch.errors[2])


def test_threads_share_an_open_file(device):
    stack = values((24, 20, 30))
    data = tiffs.tiff(*(tiffs.page(plane, "lzw", rows=8) for plane in stack))
    with wx.open(data, device=device, fallback=False) as file, ThreadPoolExecutor(6) as pool:
        for image, want in zip(pool.map(file.__getitem__, range(24)), stack, strict=True):
            assert_same(image, want)


@pytest.mark.parametrize(("name", "value"), [("on_error", "collect"), ("stack", False)])
def test_read_regions_points_to_read_batch_for_its_options(name, value):
    with wx.open(sample("lzw tiles")[0]) as file, pytest.raises(TypeError, match=f"no {name}="):
        file.read_regions([(0, 0)], (8, 8), **{name: value})

"""Neighbouring patches of one size share a plan. Each must still give what it gives alone."""

import functools
import io

import numpy as np
import pytest
import tifffile

import warpix as wx
from support import tiffs
from support.checks import assert_same, difference
from support.tiff_samples import jpeg_page, values

HEIGHT, WIDTH, SHAPE = 90, 120, (9, 14)
SIDES = {"": (HEIGHT, WIDTH), "half": (HEIGHT // 2, WIDTH), "turned": (WIDTH, HEIGHT)}
SHUFFLED_ROWS = np.random.default_rng(0).permutation(HEIGHT).tolist()

OPTIONS = {
    "plain": ({}, ""),
    "planar result": ({"layout": "CHW"}, ""),
    "converted": ({"mode": "L", "dtype": "float32"}, ""),
    "through the table": ({"mean": (0.1, 0.2, 0.3), "std": (1, 2, 3), "dtype": "float16"}, ""),
    "backwards": ({"index": np.s_[::-2, ::-1]}, "half"),
    "listed rows": ({"index": (SHUFFLED_ROWS,)}, ""),
    "oriented": ({"orient": True}, "turned"),
    "resized": ({"resize": (5, 6)}, ""),
}


@functools.cache
def sample(kind):
    if kind == "jpeg tiles":
        page = jpeg_page(HEIGHT, WIDTH, "4:2:0", tile=(32, 32))[0]
    else:
        page = tiffs.page(values((HEIGHT, WIDTH, 3), np.uint8), "lzw", rows=7)
    page.tags[tiffs.ORIENTATION] = 7
    return tiffs.tiff(page)


def regions_on(sides, count):
    """Most lie within the image, and some reach outside it."""
    random = np.random.default_rng(count)
    origins = random.integers(-3, np.subtract(sides, SHAPE) + 4, (count, 2))
    return [(*origin, *SHAPE) for origin in origins.tolist()]


def assert_as_alone(batch, read_alone):
    for number, (got, geometry) in enumerate(zip(batch, batch.geometry, strict=True)):
        alone = read_alone(number)
        problem = difference(got, alone[0].numpy())
        assert problem is None, f"patch {number}: {problem}"
        assert np.array_equal(geometry.matrix, alone.geometry[0].matrix), number


@pytest.mark.parametrize("stack", [False, True], ids=["in order", "sorted"])
@pytest.mark.parametrize("name", OPTIONS)
@pytest.mark.parametrize("kind", ["jpeg tiles", "lzw strips"])
def test_each_patch_gives_what_it_gives_alone(device, kind, name, stack):
    options, sides = OPTIONS[name]
    regions = regions_on(SIDES[sides], 150)
    with wx.open(sample(kind)) as file:
        read = functools.partial(wx.read_batch, fill=7, **options)
        batch = read([file] * len(regions), region=regions, stack=stack, device=device)
        assert_as_alone(batch, lambda i: read([file], region=[regions[i]], device="cpu"))


def test_a_neighbour_that_differs_in_more_than_its_origin_has_its_own_plan(device, tmp_path):
    pages = values((2, HEIGHT, WIDTH), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", pages, photometric="minisblack", tile=(32, 32))
    tifffile.imwrite(tmp_path / "b.tif", pages[::-1], photometric="minisblack", tile=(32, 32))
    random = np.random.default_rng(0)
    other, page, higher, flip = random.random((4, 200)) < 0.15
    regions = [(*random.integers(0, 70, 2).tolist(), 9 + int(more), 14) for more in higher]
    with wx.open(tmp_path / "a.tif") as first, wx.open(tmp_path / "b.tif") as second:
        for files in ([first, first], [first, second], [str(tmp_path / "a.tif")] * 2):
            sources = [
                wx.select(files[int(i)], page=int(p)) for i, p in zip(other, page, strict=True)
            ]
            batch = wx.read_batch(sources, region=regions, flip=flip.tolist(), device=device)
            for i, (top, left, height, width) in enumerate(regions):
                stored = pages[int(page[i] ^ (files[int(other[i])] is second))]
                want = stored[top : top + height, left : left + width]
                assert_same(batch[i], want[:, ::-1] if flip[i] else want)


def test_the_limit_on_pixels_counts_the_tiles_of_each_patch(device):
    want, data = values((64, 64), np.uint8), io.BytesIO()
    tifffile.imwrite(data, want, tile=(16, 16), compression="zlib")
    origins = [(0, 0), (12, 12), (17, 33), (12, 0), (30, 30), (48, 48)]
    with wx.open(data.getvalue()) as file:
        batch = wx.read_batch(
            [file] * len(origins),
            region=[(*origin, 8, 8) for origin in origins],
            max_pixels=2 * 16 * 16,
            on_error="collect",
            device=device,
        )
    assert {number: type(error) for number, error in batch.errors.items()} == {
        1: wx.LimitError,
        4: wx.LimitError,
    }
    for number in (0, 2, 3, 5):
        top, left = origins[number]
        assert_same(batch[number], want[top : top + 8, left : left + 8])

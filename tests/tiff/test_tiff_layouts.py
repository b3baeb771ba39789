"""The odd but ordinary ways in which TIFF files are stored, JPEG chunks among them."""

import random

import numpy as np
import pytest

import warpix as wx
from support import tiffs
from support.checks import assert_all_read, assert_reads, assert_same
from support.images import jpeg, picture, pillow, to_image
from support.tiff_samples import by_pillow, jpeg_page, random_index, values

PIXELS = values((37, 50))
JPEG_KINDS = ["grey", "4:4:4", "4:2:2", "4:2:0", "aperio"]


@pytest.mark.parametrize("codec", ["none", "lzw", "zstd"])
@pytest.mark.parametrize(
    ("dtype", "nodata"), [("u2", None), ("i2", "-9999"), ("f4", "nan"), ("f8", "-1e300")]
)
def test_sparse_tiles_hold_the_nodata_value(device, codec, dtype, nodata):
    want = values((37, 50, 2), dtype)
    page = tiffs.page(want, codec, tile=(16, 32), tags={tiffs.NODATA: nodata})
    page.chunks[0] = page.chunks[5] = (0, 0)
    want[:16, :32] = want[32:, 32:] = float(nodata or 0)
    assert_reads(tiffs.tiff(page), want, device)
    assert_reads(tiffs.tiff(page), want[3:9, ::-3][:, 7:], device, index=np.s_[3:9, 28::-3])


def test_a_sparse_jpeg_tile_is_zero(device):
    page, want = jpeg_page(40, 70, "4:2:0", tile=(32, 32))
    page.chunks[1], want[:32, 32:64] = (0, 0), 0
    assert_reads(tiffs.tiff(page), want, device)


def test_the_last_strip_may_be_whole(device):
    pages = {codec: tiffs.page(PIXELS, codec, rows=16, pad=True) for codec in tiffs.LOSSLESS}
    assert_all_read({codec: (tiffs.tiff(page), PIXELS) for codec, page in pages.items()}, device)


@pytest.mark.parametrize("codec", tiffs.LOSSLESS)
def test_a_lone_strip_may_be_higher_than_the_page(device, codec):
    page = tiffs.page(PIXELS, codec, tags={tiffs.HEIGHT: 30})
    assert_same(wx.read(tiffs.tiff(page), device=device), PIXELS[:30])


@pytest.mark.parametrize("codec", tiffs.LOSSLESS)
def test_chunks_in_any_order_at_odd_offsets(device, codec):
    page = tiffs.page(PIXELS, codec, rows=4)
    junk, stored, ranges = 3, page.chunks[::-1], []
    for chunk in stored:
        ranges.append((8 + junk + sum(size + junk for _, size in ranges), len(chunk)))
    page.chunks = [b"\xff" * junk + chunk for chunk in stored]
    offsets, sizes = zip(*ranges[::-1], strict=True)
    page.tags |= {tiffs.STRIP_OFFSETS: offsets, tiffs.STRIP_SIZES: sizes}
    assert_reads(tiffs.tiff(page), PIXELS, device)


@pytest.mark.parametrize("codec", tiffs.LOSSLESS)
def test_tiles_and_pages_may_share_their_bytes(device, codec):
    want = np.tile(PIXELS[:16, :16], (3, 4))
    page = tiffs.page(want, codec, tile=(16, 16), predictor=1 if codec == "none" else 2)
    assert_reads(tiffs.tiff(page, page, share=True), np.stack([want, want]), device)


@pytest.mark.parametrize("codec", ["none", "packbits", "lzw", "deflate"])
def test_padding_after_a_stream_is_ignored(device, codec):
    page = tiffs.page(PIXELS, codec, rows=16)
    page.chunks = [chunk + bytes(5) for chunk in page.chunks]
    assert_reads(tiffs.tiff(page), PIXELS, device)


def test_tags_with_defaults_may_be_absent(device):
    absent = [tiffs.SAMPLES, tiffs.SAMPLE_FORMAT, tiffs.PLANAR, tiffs.COMPRESSION]
    absent += [tiffs.ROWS_PER_STRIP, tiffs.PHOTOMETRIC, tiffs.STRIP_SIZES]
    cases = {tag: (tiffs.tiff(tiffs.page(PIXELS, tags={tag: None})), PIXELS) for tag in absent}
    assert_all_read(cases, device)


def test_the_pages_of_a_series_may_differ_in_their_strips_sizes(device):
    want = np.stack([0 * PIXELS, PIXELS, PIXELS // 4096])
    pages = [tiffs.page(plane, "deflate", rows=8, predictor=2) for plane in want]
    assert_reads(tiffs.tiff(*pages), want, device)


def test_subifds_are_levels(device):
    full = values((2, 64, 96))
    pages = [tiffs.page(plane, "lzw", tile=(32, 32)) for plane in full]
    for page, plane in zip(pages, full, strict=True):
        reduced = {"tile": (16, 16), "tags": {tiffs.SUBFILE_TYPE: 1}}
        page.levels = [tiffs.page(plane[::step, ::step], "lzw", **reduced) for step in (2, 4)]
    data = tiffs.tiff(*pages)
    assert_reads(data, full[:, ::2, ::2], device, level=1)
    assert_reads(data, full[1, ::4, ::4][3:], device, level=2, index=np.s_[1, 3:])


@pytest.mark.parametrize("tables", [False, True])
@pytest.mark.parametrize("kind", JPEG_KINDS)
def test_jpeg_chunks(device, kind, tables):
    rng = random.Random(kind)
    for cut in ({"tile": (32, 48)}, {"rows": 16}):
        page, want = jpeg_page(70, 101, kind, tables=tables, **cut)
        data, index = tiffs.tiff(page), random_index(rng, want.shape)
        assert_reads(data, want, device)
        assert_reads(data, np.asarray(want[index]), device, index=index)


def test_a_whole_last_jpeg_strip(device):
    page, want = jpeg_page(48, 40, "4:4:4", rows=16)
    page.tags[tiffs.HEIGHT] = 37
    assert_reads(tiffs.tiff(page), want[:37], device)


def test_a_wrong_subsampling_tag_is_overruled_by_the_stream(device):
    page, want = jpeg_page(40, 40, "4:2:2", tile=(32, 32))
    page.tags[tiffs.SUBSAMPLING] = None
    assert_reads(tiffs.tiff(page), want, device)


def test_planar_jpeg(device):
    planes = [jpeg_page(40, 50, "grey", tile=(32, 32), seed=seed) for seed in range(3)]
    tags = tiffs.layout_tags((1, 40, 50, 3), "u1", "jpeg", tile=(32, 32), planar=True)
    data = tiffs.tiff(tiffs.Page(tags, [chunk for page, _ in planes for chunk in page.chunks]))
    assert_reads(data, np.stack([want for _, want in planes]), device)


@pytest.mark.parametrize("samples", [1, 3, 4])
def test_jpeg_by_libtiff(device, samples):
    image = to_image(picture(50, 70, samples))
    data = by_pillow(image, compression="jpeg", tiffinfo={tiffs.ROWS_PER_STRIP: 16})
    assert_reads(data, pillow(data), device)


def test_a_progressive_tile_takes_the_cpu_route(cuda):
    page, want = jpeg_page(32, 64, "4:2:0", tile=(32, 32))
    page.chunks[1] = jpeg(picture(32, 32), progressive=True)
    want[:, 32:] = pillow(page.chunks[1])
    image = wx.read(tiffs.tiff(page), device=cuda)
    assert_same(image, want)
    assert image.route in ("cpu", "hybrid")
    with pytest.raises(wx.UnsupportedError, match="progressive"):
        wx.read(tiffs.tiff(page), device=cuda, fallback=False)

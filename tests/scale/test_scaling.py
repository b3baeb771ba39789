"""Ten times the input costs about ten times the time. A quadratic cost would be a hundred times."""

import json
import struct

import numpy as np
import pytest

import warpix as wx
from support import segments as seg
from support import tiffs
from support.images import jpeg, picture
from support.timing import assert_within, cost_of

PLANE = np.arange(24, dtype=np.uint8).reshape(4, 6)
PAGE = tiffs.page(PLANE, "deflate")
CASES = {}


def case(size):
    """Registers a function from a size to work, which gives that size back as it has found it."""
    return lambda make: CASES.setdefault(make.__name__, (make, size))[0]


def read(source, **options):
    return wx.read(source, device="cpu", **options)


def described(text, tags=None, **layout):
    return tiffs.page(PLANE, tags={tiffs.DESCRIPTION: text} | (tags or {}), **layout)


def ome(*bodies, planes=1):
    pixels = f'DimensionOrder="XYZCT" SizeX="6" SizeY="4" SizeZ="{planes}" SizeC="1" SizeT="1"'
    images = "".join(f"<Image><Pixels {pixels}>{body}</Pixels></Image>" for body in bodies)
    return f"<OME>{images}</OME>"


def count_levels(data):
    return lambda: sum(level.ndim == 2 for level in wx.open(data).levels)


def count_series(data):
    return lambda: sum(series.ndim == 2 for series in wx.open(data).series)


def count_names(data):
    return lambda: len(wx.open(data).metadata["channel_names"])


@case(320)
def jpeg_rows(count):
    data = jpeg(np.resize(picture(64, 512), (count, 512, 3)))
    return lambda: read(data).shape[0]


@case(320)
def tiff_rows(count):
    data = tiffs.tiff(tiffs.page(np.resize(picture(64, 512, 1), (count, 512)), "lzw"))
    return lambda: read(data).shape[0]


@case(1000)
def pages(count):
    data = tiffs.tiff(*[PAGE] * count, share=True)
    return lambda: read(data).shape[0]


@case(1000)
def pages_one_by_one(count):
    data = tiffs.tiff(*[PAGE] * count, share=True)
    return lambda: sum(page.ndim == 2 for page in wx.open(data).pages)


@case(2000)
def strips(count):
    tags = tiffs.layout_tags((1, count, 24, 1), "u1", "deflate", rows=1)
    data = tiffs.tiff(tiffs.Page(tags, PAGE.chunks * count))
    return lambda: read(data).shape[0]


@case(800)
def tags(count):
    data = tiffs.tiff(tiffs.page(PLANE, tags=dict.fromkeys(range(65_535, 65_535 - count, -1), 99)))
    return lambda: sum(value == 99 for value in wx.open(data, max_tags=None).pages[0].tags.values())


@case(1000)
def ome_planes(count):
    runs = "".join(f'<TiffData IFD="{z}" FirstZ="{z}"/>' for z in reversed(range(count)))
    data = tiffs.tiff(described(ome(runs, planes=count)), *[PAGE] * (count - 1), share=True)
    return lambda: read(data).shape[0]


@case(800)
def ome_images(count):
    text = ome(*(f'<TiffData IFD="{i}"/>' for i in range(count)))
    data = tiffs.tiff(described(text), *[PAGE] * (count - 1), share=True)
    return lambda: sum(len(one.metadata["description"]) for one in wx.open(data).series) / len(text)


@case(800)
def ome_levels(count):
    page = described(ome("<TiffData/>"))
    page.levels = [PAGE] * (count - 1)
    return count_levels(tiffs.tiff(page, share=True))


@case(500)
def svs_levels(count):
    tags = tiffs.layout_tags((1, 4, 6, 1), "u1", tile=(16, 16))
    smaller = [tiffs.Page(tags | {tiffs.WIDTH: 6 + i}, [(0, 0)]) for i in range(1, count)]
    return count_levels(tiffs.tiff(described("Aperio Image", tile=(16, 16)), PAGE, *smaller))


@case(1000)
def subifds(count):
    page = tiffs.page(PLANE, "deflate")
    page.levels = [PAGE] * (count - 1)
    data = tiffs.tiff(page, share=True)
    return lambda: read(data).shape[0]


@case(500)
def unlike_pages(count):
    unlike = [tiffs.Page(PAGE.tags | {tiffs.WIDTH: 1 + i}, PAGE.chunks) for i in range(count)]
    return count_series(tiffs.tiff(*unlike, share=True))


@case(5000)
def imagej_labels(count):
    labels = "".join(f"{i:07}" for i in range(count)).encode("utf-16-le")
    tags = {
        50838: struct.pack(f"<{count + 1}I", 12, *[14] * count),
        50839: struct.pack("<III", 0x494A494A, 0x6C61626C, count) + labels,
    }
    page = described(f"ImageJ=1.54\nchannels={count}\n", tags)
    page.chunks = [page.chunks[0] * count]
    return count_names(tiffs.tiff(page))


@case(5000)
def shaped_json(count):
    names = [str(i) for i in range(count)]
    members = {name: [1, {}] for name in names} | {"shape": [4, 6], "channel_names": names}
    return count_names(tiffs.tiff(described(json.dumps(members))))


@case(500)
def shaped_series(count):
    return count_series(tiffs.tiff(*[described('{"shape": [4, 6]}')] * count, share=True))


@case(100)
def jpeg_scans(count):
    start = jpeg(picture(64, 64, 1), progressive=True)
    segments, rest = seg.split(start)
    first_scan = segments[-1] + rest[: rest.index(b"\xff\xc4")]
    data = seg.join(segments[:-1], first_scan * count + seg.EOI)
    return lambda: read(data, max_scans=count).shape == (64, 64) and count


@case(20_000)
def jpeg_segments(count):
    kinds = seg.segment(seg.COM, b"note"), seg.exif(1), seg.segment(seg.DQT, bytes([3] * 65))
    data = seg.prepend(jpeg(PLANE), *(kinds[i % 3] for i in range(count)))
    return lambda: read(data, orient=True).shape == PLANE.shape and count


@case(300)
def batch(count):
    files = [jpeg(PLANE), tiffs.tiff(PAGE)] * (count // 2)
    return lambda: len(wx.read_batch(files, device="cpu"))


@case(500)
def regions(count):
    file = wx.open(tiffs.tiff(tiffs.page(picture(256, 256, 1), "deflate", tile=(16, 16))))
    origins = np.random.default_rng(0).integers(0, 248, (count, 2))
    return lambda: file.read_regions(origins, (8, 8), device="cpu").shape[0]


@case(500)
def pages_written(count):
    stack = np.resize(PLANE, (count, 4, 6))
    options = {"compression": "packbits", "axes": "ZYX", "ome": True, "device": "cpu"}
    return lambda: wx.info(wx.encode(stack, "tiff", **options)).page_count


def checked(make, size):
    work = make(size)

    def run():
        assert work() == size

    return run


@pytest.mark.parametrize("name", CASES)
def test_ten_times_the_input(name):
    make, size = CASES[name]
    small, large = checked(make, size), checked(make, 10 * size)
    small()  # a first call has costs of its own, which would excuse the large one
    assert_within(min(cost_of(large) for _ in range(3)), 35, small)

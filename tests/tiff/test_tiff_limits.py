"""The limits on a TIFF's pages, tags, metadata and pixels."""

import pickle
import struct

import numpy as np
import pytest

import warpix as wx
from support import tiffs
from support.checks import assert_reads, assert_same
from support.command import run
from support.http_server import Server
from support.tiff_samples import jpeg_page, values
from support.timing import cheaper_than_decoding

STACK = values((5, 4, 6), "u1")
PLANE = STACK[0]
PAGES = tiffs.tiff(*map(tiffs.page, STACK))


def with_tags(count):
    page = tiffs.page(PLANE)
    own = 2 + sum(value is not None for value in page.tags.values())  # the strips add two
    page.tags |= dict.fromkeys(range(55_000, 55_000 + count - own), 7)
    return page


def described(text):
    return tiffs.tiff(tiffs.page(PLANE, tags={tiffs.DESCRIPTION: text}))


def ome(body="<TiffData/>", planes=1, height=4, width=6):
    return (
        f'<OME><Image><Pixels DimensionOrder="XYZCT" SizeX="{width}" SizeY="{height}" '
        f'SizeZ="{planes}" SizeC="1" SizeT="1">{body}</Pixels></Image></OME>'
    )


# A file, the least value of the limit that admits it, and its pixels.
CASES = {
    "max_pages": (PAGES, 5, STACK),
    "max_tags": (tiffs.tiff(with_tags(50)), 50, PLANE),
    "max_metadata_bytes": (described("x" * 999), 1000, PLANE),
}
each_limit = pytest.mark.parametrize("name", CASES)


@each_limit
def test_each_is_exact_and_adjustable(device, name):
    data, least, want = CASES[name]
    for limit in (least, None):
        assert_reads(data, want, device, **{name: limit})
        assert wx.info(data, **{name: limit}).shape == want.shape
        assert wx.open(data, **{name: limit}).shape == want.shape
    for call in (wx.read, wx.info, lambda source, **limit: wx.open(source, **limit).shape):
        with pytest.raises(wx.LimitError, match=rf"\b{least - 1}\b.*{name} raises"):
            call(data, **{name: least - 1})
    with pytest.raises(wx.LimitError, match=name):
        wx.read(data, device=device, salvage=True, **{name: least - 1})


@each_limit
def test_a_refused_file_costs_only_itself(device, name):
    data, least, _ = CASES[name]
    batch = wx.read_batch(
        [described("x"), data], device=device, on_error="collect", **{name: least - 1}
    )
    assert_same(batch[0], PLANE)
    assert isinstance(batch.errors[1], wx.LimitError)


@each_limit
@pytest.mark.parametrize(("value", "error"), [(0, ValueError), (1.5, TypeError), (True, TypeError)])
def test_wrong_values(name, value, error):
    for call in (wx.read, wx.info, wx.open):
        with pytest.raises(error, match=name):
            call(PAGES, **{name: value})


@each_limit
def test_the_command_takes_them(name, tmp_path):
    data, least, _ = CASES[name]
    flag, path = "--" + name.replace("_", "-"), tmp_path / "a.tif"
    path.write_bytes(data)
    with Server({"a.tif": data}) as server:
        for command in [
            ("info", path),
            ("info", server.url("a.tif")),
            ("decode", "--device=cpu", path),
            ("decode", "--device=cpu", server.url("a.tif")),
            ("convert", "--device=cpu", path, tmp_path / "b.tif"),
        ]:
            assert flag in run(*command, f"{flag}={least - 1}", status=1)[1]
            run(*command, f"{flag}={least}")
    assert flag in run("info", "--json", path, f"{flag}={least - 1}", status=1)[0]


def test_an_open_file_keeps_its_limits(tmp_path):
    path = tmp_path / "a.tif"
    path.write_bytes(tiffs.tiff(with_tags(5000)))
    with pytest.raises(wx.LimitError, match=r"5000 tags.*4096"):
        wx.open(path)
    with wx.open(path, max_tags=5000, device="cpu") as file:
        assert len(file.pages[0].tags) == 5000
        for copy in (file, wx.open(file), pickle.loads(pickle.dumps(file))):
            assert_same(wx.read(copy, device="cpu"), PLANE)


def test_the_files_of_an_ome_set_have_the_limits_of_the_first(tmp_path):
    other = '<TiffData IFD="0" FirstZ="1"><UUID FileName="b.tif">urn:uuid:1</UUID></TiffData>'
    (tmp_path / "a.tif").write_bytes(described(ome('<TiffData IFD="0"/>' + other, 2)))
    (tmp_path / "b.tif").write_bytes(tiffs.tiff(with_tags(50)))
    assert_reads(tmp_path / "a.tif", np.stack([PLANE] * 2), "cpu", max_tags=50)
    with pytest.raises(wx.LimitError, match=r"b\.tif.*max_tags"):
        wx.read(tmp_path / "a.tif", device="cpu", max_tags=49)


def test_a_link_into_pixels_is_damage_and_can_be_salvaged():
    pixels = np.full((300, 300), 5000, np.uint16)
    data = tiffs.tiff(tiffs.page(pixels), last_link=8)
    with pytest.raises(wx.CorruptError, match=r"page 1.*5000 tags"):
        wx.read(data, device="cpu", salvage=False)
    with pytest.warns(wx.SalvageWarning):
        assert_same(wx.read(data, device="cpu", salvage=True), pixels)


@pytest.mark.parametrize("count", [2**20, 2**62, 2**64 - 1])
def test_an_absurd_count_of_tags_without_a_limit(count):
    data = b"II" + struct.pack("<HHHQQ", 43, 8, 0, 16, count) + bytes(100)
    with pytest.raises(wx.CorruptError, match="truncated"):
        wx.info(data, max_tags=None)


def test_pages_within_the_limit_can_be_read_from_a_longer_file():
    with wx.open(PAGES, max_pages=3, device="cpu") as file:
        assert_same(file.pages[2].read(), STACK[2])
        with pytest.raises(wx.LimitError, match="more than 3 pages"):
            file.pages[3]


def test_a_long_chain_is_counted_before_it_is_parsed():
    count, start = 200_000, len(tiffs.tiff(tiffs.page(PLANE)))
    empty = np.zeros(count, [("tags", "<u2"), ("next", "<u4")])
    empty["next"] = start + 6 * np.arange(1, count + 1)
    # Then come a page whose width lies outside the file, and one more.
    end = struct.pack("<HHHIII", 1, tiffs.WIDTH, tiffs.LONG, 2, 2**31, start + empty.nbytes + 18)
    data = tiffs.tiff(tiffs.page(PLANE), last_link=start) + empty.tobytes() + end + bytes(6)
    with pytest.raises(wx.CorruptError, match="ImageWidth"):
        wx.info(data)
    with pytest.raises(wx.LimitError, match="max_pages"):
        wx.info(data, max_pages=count + 2)


def test_subifds_are_limited_as_pages_are():
    page = tiffs.page(PLANE)
    page.levels = list(map(tiffs.page, STACK[1:]))
    assert_reads(tiffs.tiff(page), STACK, "cpu", max_pages=5)
    with pytest.raises(wx.LimitError, match="more than 3 SubIFDs"):
        wx.info(tiffs.tiff(page), max_pages=3)


def test_pages_that_are_only_declared_count_when_they_are_read(device):
    text = ome(planes=10**8, height=1, width=1)
    data = tiffs.tiff(tiffs.page(PLANE[:1, :1], tags={tiffs.DESCRIPTION: text}))
    with pytest.raises(wx.LimitError, match=rf"{10**8} pages.*{2**22}.*max_pages"):
        wx.read(data, device=device)
    assert_reads(data, PLANE[:1, :1], device, index=0)


def test_large_metadata_does_not_keep_a_page_from_being_read():
    tags = {34675: bytes(2000), 65000: bytes(3000)}
    with wx.open(tiffs.tiff(tiffs.page(PLANE, tags=tags)), max_metadata_bytes=1999) as file:
        assert_same(file.read(device="cpu"), PLANE)
        with pytest.raises(wx.LimitError, match=r"InterColorProfile.*2000 bytes"):
            _ = file.metadata
        with pytest.raises(wx.LimitError, match=r"65000.*3000 bytes"):
            file.pages[0].tags[65000]
    assert_reads(described("x" * 999), PLANE, "cpu", page=0, max_metadata_bytes=1)


def test_shared_jpeg_tables_are_metadata():
    with pytest.raises(wx.LimitError, match="JPEGTables"):
        wx.info(tiffs.tiff(jpeg_page(8, 8, "grey", tables=True)[0]), max_metadata_bytes=99)


def test_a_huge_description_is_refused_unread(tmp_path):
    size, path = 2**30 + 1, tmp_path / "sparse.tif"
    with open(path, "wb") as file:
        page = tiffs.page(PLANE, tags={tiffs.DESCRIPTION: tiffs.Raw(tiffs.ASCII, size, 8)})
        tiffs.write(file, [page], start=8 + size)
    message = rf"ImageDescription.*{2**30}; max_metadata_bytes"
    with cheaper_than_decoding(megapixels=30), pytest.raises(wx.LimitError, match=message):
        wx.info(path)


@pytest.mark.parametrize(
    ("shape", "options", "index", "least"),
    [
        ((1, 4, 6, 4), {}, None, 24),
        ((1, 4, 6, 9), {}, np.s_[..., 0], 72),
        ((1, 4, 6, 9), {"planar": True}, None, 72),
        ((1, 4, 6, 9), {"planar": True}, 0, 24),
        ((5, 4, 6, 1), {}, None, 120),
        ((5, 4, 6, 1), {}, 2, 24),
        ((5, 4, 6, 1), {"tile": (2, 16, 16)}, 4, 512),
    ],
)
def test_max_pixels_counts_depth_and_samples_beyond_four(shape, options, index, least):
    pixels = values(shape, "u1")
    data = tiffs.tiff(tiffs.page(pixels, "deflate", **options))
    want = (np.moveaxis(pixels, 3, 0) if options.get("planar") else pixels).squeeze()
    assert_reads(data, want if index is None else want[index], "cpu", index=index, max_pixels=least)
    with pytest.raises(wx.LimitError, match="max_pixels"):
        wx.read(data, device="cpu", index=index, max_pixels=least - 1)


TILE = {tiffs.TILE_WIDTH: 1024, tiffs.TILE_HEIGHT: 1024}
LARGE = TILE | {tiffs.WIDTH: 1024, tiffs.HEIGHT: 1024}
ABSURD = {
    "samples": LARGE | {tiffs.SAMPLES: 8000},
    "planes": LARGE | {tiffs.SAMPLES: 8000, tiffs.PLANAR: 2},
    "depth": LARGE | {tiffs.DEPTH: 8000, tiffs.TILE_DEPTH: 8000},
    "tile depth": TILE | {tiffs.TILE_DEPTH: 2**20},
}


@pytest.mark.parametrize("name", ABSURD)
def test_absurd_samples_or_depth_are_refused_at_once(device, name):
    page = tiffs.page(PLANE, "zstd", tile=(16, 16), tags=ABSURD[name])
    page.chunks = [(0, 0)]  # sparse, so that no damage ends the read
    wx.read(PAGES, device=device)
    with cheaper_than_decoding(megapixels=140), pytest.raises(wx.LimitError, match="max_pixels"):
        wx.read(tiffs.tiff(page), device=device)


def test_a_later_page_with_absurd_tiles_is_refused(device):
    first = tiffs.page(PLANE, "zstd", tags={tiffs.DESCRIPTION: ome(planes=2)})
    second = tiffs.page(PLANE, "zstd", tile=(16, 16), tags=dict.fromkeys(TILE, 2**24))
    batch = wx.read_batch([tiffs.tiff(first, second), PAGES], device=device, on_error="collect")
    assert isinstance(batch.errors[0], wx.LimitError) and "max_pixels" in str(batch.errors[0])
    assert_same(batch[1], STACK)


@pytest.mark.parametrize("kind", ["ome", "svs"])
def test_a_pyramid_may_have_any_number_of_levels(kind):
    planes = [values((1, width), "u1") for width in range(100, 0, -1)]
    full, *smaller = (tiffs.page(plane, tile=(16, 112)) for plane in planes)
    if kind == "ome":
        full.tags[tiffs.DESCRIPTION], full.levels = ome(height=1, width=100), smaller
        data = tiffs.tiff(full)
    else:
        full.tags[tiffs.DESCRIPTION] = "Aperio Image"
        data = tiffs.tiff(full, tiffs.page(PLANE), *smaller)
    for level, plane in zip(wx.open(data, device="cpu").levels, planes, strict=True):
        assert_same(level.read(), plane)
    with pytest.raises(IndexError, match="has 100"):
        wx.read(data, level=100)

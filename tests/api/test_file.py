"""open(), and the options that pick a part of a file, against tifffile."""

import copy
import gc
import io
import mmap
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tifffile

import warpix as wx
from support.checks import assert_same
from support.images import jpeg, picture, pillow


def values(shape, dtype=np.uint16, seed=0):
    return np.random.default_rng(seed).integers(0, 250, shape).astype(dtype)


def tiff(array, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, array, **options)
    return file.getvalue()


STACK = values((3, 1, 2, 40, 50))  # TZCYX
SLIDE = values((96, 128, 3), np.uint8, 1)
LEVELS = [SLIDE, SLIDE[::2, ::2], SLIDE[::4, ::4]]
LABEL = values((9, 11), np.float32, 2)


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    path = tmp_path_factory.mktemp("stack") / "stack.ome.tif"
    metadata = {
        "axes": "TZCYX",
        "Name": "embryo",
        "PhysicalSizeX": 0.25,
        "PhysicalSizeY": 0.5,
        "Channel": {"Name": ["DAPI", "grün"]},
    }
    tifffile.imwrite(path, STACK, rowsperstrip=16, compression="zlib", metadata=metadata)
    return path


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    """A pyramid of three levels, and a second series."""
    path = tmp_path_factory.mktemp("slide") / "slide.tif"
    with tifffile.TiffWriter(path) as writer:
        writer.write(SLIDE, tile=(32, 48), subifds=2, compression="zlib")
        for level in LEVELS[1:]:
            writer.write(level, tile=(16, 16), subfiletype=1)
        writer.write(LABEL)
    return path


def patch(image, top, left, height, width, fill=0):
    margin = 200
    margins = [(margin, margin)] * 2 + [(0, 0)] * (image.ndim - 2)
    padded = np.pad(image, margins, constant_values=fill)
    return padded[margin + top :, margin + left :][:height, :width]


def descriptors_of(path):
    links = (os.path.realpath(f"/proc/self/fd/{number}") for number in os.listdir("/proc/self/fd"))
    return sum(link == os.path.realpath(path) for link in links)


# ---- Options


def test_read_picks_a_part(device, stack, slide):
    for path, ours, theirs in [
        (stack, {}, {}),
        (stack, {"page": 3}, {"key": 3}),
        (stack, {"page": np.int64(-1)}, {"key": -1}),
        (slide, {"series": 1}, {"series": 1}),
        (slide, {"level": 2}, {"series": 0, "level": 2}),
    ]:
        assert_same(wx.read(path, device=device, **ours), tifffile.imread(path, **theirs))
    assert_same(wx.read(stack, device=device, index=np.s_[2, :, 5:9]), STACK[2, 0, :, 5:9])
    assert_same(wx.read(slide, device=device, level=1, region=[3, 4, 5, 6]), LEVELS[1][3:8, 4:10])
    outside = wx.read(slide, device=device, series=1, region=(-2, 7, 5, 6), fill=float("nan"))
    np.testing.assert_array_equal(outside, patch(LABEL, -2, 7, 5, 6, np.nan))


def test_a_batch_takes_a_value_per_source(device, stack, slide):
    pages = STACK.reshape(6, 40, 50)
    for numbers in ([4, 0, -1], np.array([4, 0, 5], np.uint8), range(1, 4)):
        batch = wx.read_batch([stack] * 3, device=device, page=numbers, stack=True)
        assert_same(batch.stacked, pages[list(numbers)])

    regions = [(1, 2, 3, 4), (9, 8, 7, 6), (0, 0, 2, 2)]
    for given in (regions, np.array(regions, np.int16), np.asfortranarray(regions)):
        batch = wx.read_batch(iter([slide] * 3), device=device, level=[2, None, 1], region=given)
        for image, level, region in zip(batch, (2, 0, 1), regions, strict=True):
            assert_same(image, patch(LEVELS[level], *region))

    for one in ((1, 2, 3, 4), np.array([1, 2, 3, 4])):
        for image in wx.read_batch([slide] * 4, device=device, region=one):
            assert_same(image, SLIDE[1:4, 2:6])

    mixed = wx.read_batch([slide, stack], device=device, level=[1, None], page=[None, 2])
    assert_same(mixed[0], LEVELS[1])
    assert_same(mixed[1], pages[2])


@pytest.mark.parametrize(
    "options", [{"page": 6}, {"page": -7}, {"series": 1}, {"level": 1}, {"index": 3}], ids=str
)
def test_what_a_file_lacks_is_both_kinds_of_error(stack, options):
    with pytest.raises(IndexError, match=r"stack\.ome\.tif") as caught:
        wx.read(stack, device="cpu", **options)
    collected = wx.read_batch([stack], device="cpu", on_error="collect", **options).errors[0]
    for error in (caught.value, pickle.loads(pickle.dumps(collected))):
        assert isinstance(error, IndexError) and isinstance(error, wx.Error)


@pytest.mark.parametrize("dtype", [bool, np.complex64, np.complex128])
def test_bool_and_complex_results(device, dtype):
    array = values((2, 5, 9)) > 99 if dtype is bool else values((2, 5, 9), dtype) * (1 - 2j)
    data = tiff(array, photometric="minisblack")
    image = wx.read(data, device=device)
    assert image.dtype == wx.info(data).dtype == wx.open(data).dtype == dtype
    assert_same(image, array)
    assert_same(pickle.loads(pickle.dumps(image[1])), array[1])
    assert_same(wx.read(data, out=np.empty_like(array)), array)


def test_a_mean_for_each_of_many_channels(device):
    array = values((4, 5, 300))
    data = tiff(array, photometric="minisblack", planarconfig="contig")
    image = wx.read(data, device=device, scale=False, mean=np.arange(300))
    assert_same(image, (array - np.arange(300)).astype(np.float32))


def test_info_reports_tiff(stack, slide):
    assert wx.info(stack) == wx.Info("tiff", (3, 2, 40, 50), np.uint16, "TCYX", 6, "deflate", 1)
    with wx.open(slide) as file:
        assert wx.info(file) == wx.info(slide)
        assert wx.info(file.levels[2]).shape == LEVELS[2].shape
        assert wx.info(file.pages[1]).dtype == LABEL.dtype


# ---- Open files


def test_series_levels_and_pages_are_tifffiles(stack, slide):
    for path in (stack, slide):
        with wx.open(path) as file, tifffile.TiffFile(path) as reference:
            pairs = [(file, reference.series[0]), *zip(file.pages, reference.pages, strict=True)]
            for ours, theirs in zip(file.series, reference.series, strict=True):
                pairs += zip(ours.levels, theirs.levels, strict=True)
            for ours, theirs in pairs:
                for name in ("shape", "axes", "dtype", "ndim"):
                    assert getattr(ours, name) == getattr(theirs, name)
                assert len(ours) == theirs.shape[0]
                assert_same(np.asarray(ours), theirs.asarray())


def test_what_a_series_says_of_itself(stack, slide):
    with wx.open(stack) as file:
        assert (file.name, file.chunks, file.compression) == ("embryo", (1, 1, 16, 50), "deflate")
        metadata = file.metadata
        assert metadata.pop("description") == tifffile.tiffcomment(stack)
        assert metadata == {
            "pixel_size": {"Y": 0.5, "X": 0.25},
            "units": {"Y": "µm", "X": "µm"},
            "channel_names": ["DAPI", "grün"],
        }
    with wx.open(slide) as file:
        assert [level.downsample for level in file.levels] == [1, 2, 4]
        assert [level.chunks for level in file.levels[:2]] == [(32, 48, 3), (16, 16, 3)]
        assert file.levels[-1].levels[0].shape == SLIDE.shape


def test_geographic_metadata_and_profile():
    tags = [
        (33550, "d", 3, (10.0, 20.0, 0.0)),
        (33922, "d", 6, (0, 0, 0, 500.0, 900.0, 0)),
        (34735, "H", 12, (1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32633)),
        (42113, "s", 0, "-9999"),
    ]
    metadata = wx.open(tiff(LABEL, extratags=tags, iccprofile=b"a\0b" * 50, metadata=None)).metadata
    assert metadata["transform"] == (10, 0, 500, 0, -20, 900)
    assert (metadata["crs"], metadata["nodata"]) == ("EPSG:32633", -9999)
    assert metadata["icc_profile"] == b"a\0b" * 50
    assert "channel_names" not in metadata


def test_squeeze(stack):
    with wx.open(stack, squeeze=False, device="cpu") as file:
        assert (file.axes, file.shape) == ("TZCYXS", (*STACK.shape, 1))
        assert_same(file.series[0][1, 0], STACK[1, 0, ..., None])
        assert wx.read(file, device="cpu").shape == wx.info(file).shape == file.shape


@pytest.mark.parametrize(
    "key",
    [1, -1, None, ..., (), np.s_[::-1, 1, 30:5:-7, None], np.s_[..., 3], (2, 1, 39, 49), np.s_[3:]],
    ids=str,
)
def test_slicing(device, stack, key):
    with wx.open(stack, device=device) as file:
        assert_same(file[key], np.asarray(STACK[:, 0][key]))


def test_iteration_and_wrong_indices(stack):
    with wx.open(stack, to="numpy") as file:
        assert_same(np.stack(list(file)), STACK[:, 0])
        assert_same(file.pages[5][7:9], STACK[2, 0, 1, 7:9])
        for key in (3, (0,) * 5):
            with pytest.raises(IndexError):
                file[key]
        with pytest.raises(TypeError, match="index"):
            file[0.5]


def test_array_protocol(device, slide):
    with wx.open(slide, device=device) as file:
        assert_same(np.array(file.levels[1], np.int32), LEVELS[1].astype(np.int32))
        with pytest.raises(ValueError, match="copy=False"):
            file.__array__(copy=False)


def test_defaults_apply_to_all_reads(slide):
    with wx.open(slide, to="numpy", dtype="float32", layout="CHW", fill=7) as file:
        expected = SLIDE.astype(np.float32).transpose(2, 0, 1)
        assert (file.shape, file.dtype) == (SLIDE.shape, np.uint8)
        for image in (file.read(), file[:], file.series[0].levels[0].read(), file.pages[0].read()):
            assert isinstance(image, np.ndarray)
            assert_same(image, expected)
        assert_same(np.asarray(file), expected)
        assert_same(file.read(dtype=None, layout=None), SLIDE)
        out = np.empty_like(expected)
        assert file.read(out=out) is out
        assert file.read_regions([(-9, -9)], (1, 1)).tolist() == [[[[7]]] * 3]
        assert file.read_regions([(-9, -9)], (1, 1), fill=0).max() == 0
        assert_same(wx.read(file, device="cpu"), SLIDE)


def test_a_file_may_act_as_another_part(slide):
    assert wx.open(slide, series=1).shape == wx.open(slide, page=1).shape == LABEL.shape
    with wx.open(slide, level=1, device="cpu") as file:
        assert_same(file[3], LEVELS[1][3])
        assert_same(file.read(level=2), LEVELS[2])
        assert file.series[0].shape == SLIDE.shape
        again = wx.open(file.levels[2], to="numpy")
    assert_same(again.read(), LEVELS[2])


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"colour": 1}, TypeError, "colour"),
        ({"squeeze": "no"}, TypeError, "squeeze"),
        ({"salvage": "no"}, TypeError, "salvage"),
        ({"level": 1.0}, TypeError, "level"),
        ({"level": 3}, IndexError, "level 3"),
        ({"page": 0, "level": 0}, ValueError, "either page"),
    ],
)
def test_wrong_arguments_of_open(slide, options, error, words):
    with pytest.raises(error, match=words):
        wx.open(slide, **options)


def test_a_page_and_a_level_exclude_each_other(slide):
    with wx.open(slide, device="cpu") as file:
        assert_same(file.read(page=1), LABEL)
        with pytest.raises(ValueError, match="either page"):
            file.levels[1].read(page=0)
        with pytest.raises(ValueError, match="either page"):
            file.pages[0].read(level=1)


def test_salvage_goes_to_open(tmp_path):
    pages = values((5, 20, 30))
    with tifffile.TiffWriter(tmp_path / "whole.tif") as writer:
        for page in pages:
            writer.write(page, metadata=None, contiguous=False)
    cut = (tmp_path / "whole.tif").read_bytes()[:-600]
    with pytest.raises(wx.CorruptError):
        wx.open(cut, device="cpu").read()
    with wx.open(cut, salvage=True, device="cpu") as file:
        with pytest.warns(wx.SalvageWarning) as caught:
            assert_same(file[:], pages[:4])
        assert caught[0].filename == __file__


def test_a_jpeg_opens_too(device):
    data = jpeg(picture(30, 44))
    with wx.open(data, device=device) as file:
        assert (file.axes, len(file.series), len(file.pages), len(file.levels)) == ("YXS", 1, 1, 1)
        assert dict(file.pages[0].tags) == {}
        assert_same(file[5:20, ::-2], pillow(data)[5:20, ::-2])
        assert_same(file.read_regions([(25, -3)], (8, 8))[0], patch(pillow(data), 25, -3, 8, 8))


# ---- Patches

ORIGINS = [(0, 0), (30, 40), (31, 41), (-5, 60), (40, 120), (-100, -100), (30, 40)]


def test_read_regions(device, slide):
    with wx.open(slide, device=device) as file:
        for level, image in zip(file.levels[:2], LEVELS, strict=False):
            expected = np.stack([patch(image, *origin, 20, 24, fill=255) for origin in ORIGINS])
            assert_same(level.read_regions(ORIGINS, (20, 24), fill=255), expected)

        expected = np.stack([patch(SLIDE, *origin, 3, 4) for origin in ORIGINS])
        table = np.array(ORIGINS, np.int16)
        for origins in (iter(ORIGINS), table, table.astype(">i8"), np.asfortranarray(table)):
            assert_same(file.read_regions(origins, [3, 4]), expected)
        assert_same(file.read_regions(table, (3, 4), layout="CHW"), expected.transpose(0, 3, 1, 2))
        out = wx.asarray(np.ones_like(expected), device=device)
        assert file.read_regions(table, (3, 4), out=out) is out
        assert_same(out, expected)

        assert_same(file.series[1].read_regions([(1, 2)], (3, 4)), LABEL[None, 1:4, 2:6, None])
        assert_same(file.read_regions([], (3, 4)), expected[:0])


def test_read_regions_of_a_stack(device, stack):
    with wx.open(stack, device=device) as file:
        patches = file.read_regions([(1, 2)], (3, 4), index=2)
    assert_same(patches, STACK[2, :, :, 1:4, 2:6].transpose(0, 2, 3, 1))


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        (([(0.5, 1)], (2, 2)), TypeError, "origins"),
        ((None, (2, 2)), TypeError, "origins"),
        (((0, 1), (2, 2)), ValueError, r"\(N, 2\)"),
        (([(0, 1), (2,)], (2, 2)), ValueError, "origins"),
        (([(0, 1)], 2), TypeError, "shape"),
        (([(0, 1)], (2, -2)), ValueError, "shape"),
        (([(-1, 0)], (2, 2), None), ValueError, "fill"),
    ],
)
def test_wrong_arguments_of_read_regions(slide, arguments, error, words):
    with wx.open(slide, device="cpu") as file, pytest.raises(error, match=words):
        file.read_regions(*arguments)


def test_patches_from_many_slides(device, slide):
    with wx.open(slide) as first, wx.open(tiff(SLIDE[::-1])) as second:
        sources = [first.levels[1], second, first.pages[0], slide]
        batch = wx.read_batch(sources, device=device, region=(4, 5, 6, 7), stack=True)
        with pytest.raises(TypeError, match=r"read_batch\(\[source\]\)"):
            wx.read_batch(first)
    images = (LEVELS[1], SLIDE[::-1], SLIDE, SLIDE)
    assert_same(batch.stacked, np.stack([image[4:10, 5:12] for image in images]))


# ---- Pages and tags


def test_pages_and_series_are_sequences(stack):
    with wx.open(stack, to="numpy") as file:
        pages = STACK.reshape(6, 40, 50)
        assert_same(file.pages[-2].read(), pages[4])
        assert_same(wx.read_batch(file.pages[::-2], to="numpy", stack=True).stacked, pages[::-2])
        assert file.series[-1] == file.levels[0] == file != wx.open(stack)
        assert file.pages.index(file.pages[-2]) == 4
        assert len({*file.pages, *file.pages}) == 6
        for parts, number in [
            (file.pages, 6),
            (file.pages, -7),
            (file.series, 1),
            (file.series, -2),
        ]:
            with pytest.raises(IndexError):
                parts[number]


def test_the_first_page_is_found_without_counting():
    """The last directory points past the end, which only a walk to it can notice."""
    data = bytearray(tiff(STACK.reshape(6, 40, 50), metadata=None))
    with tifffile.TiffFile(io.BytesIO(data)) as reference:
        link = reference.pages.next_page_offset
    data[link : link + 4] = (2**30).to_bytes(4, "little")
    with wx.open(data, device="cpu", salvage=False) as file:
        assert file.pages[0].tags["ImageWidth"] == 50
        assert_same(file.pages[0].read(), STACK[0, 0, 0])
        with pytest.raises(wx.CorruptError):
            len(file.pages)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("big", [False, True])
def test_tags_are_tifffiles(order, big):
    extra = [(65000 + i, kind, 1, 5) for i, kind in enumerate("BbHhIifd" + "Qq" * big)]
    extra += [
        (65020, "h", 3, (-1, 2, -3)),
        (65021, "2i", 2, (-1, 2, 3, 4)),
        (65022, "d", 1025, np.arange(1025.0)),
        (65023, 7, 5, b"a\0b\0\0"),
        (65024, "s", 0, " grün ".encode()),
        (65025, "s", 0, b"5 \xb5m"),
        (65026, "s", 0, b"\x81"),
    ]
    colours = values((3, 256))
    options = {"byteorder": order, "bigtiff": big, "resolution": (2.5, 4), "extratags": extra}
    for data in (tiff(SLIDE[..., 0], colormap=colours, **options), tiff(SLIDE, tile=(32, 32))):
        with wx.open(data) as file, tifffile.TiffFile(io.BytesIO(data)) as reference:
            tags, expected = file.pages[0].tags, reference.pages[0].tags
            assert list(map(str, tags)) == [tag.name for tag in expected]
            for key, tag in zip(tags, expected, strict=True):
                for value in (tags[key], tags[tag.code]):
                    assert isinstance(tag.value, type(value))
                    assert np.array_equal(value, tag.value)
            assert "Artist" not in tags and tags.get(315) is None


def test_a_page_that_cannot_be_decoded_has_tags(tmp_path):
    tifffile.imwrite(tmp_path / "odd.tif", LABEL)
    with tifffile.TiffFile(tmp_path / "odd.tif", mode="r+") as reference:
        reference.pages[0].tags["Compression"].overwrite(4321)
    with wx.open(tmp_path / "odd.tif", device="cpu") as file:
        assert file.pages[0].tags["Compression"] == 4321
        with pytest.raises(wx.UnsupportedError, match="4321"):
            file.read()


# ---- Lifetime


def test_every_kind_of_source_opens_and_pickles(slide):
    data = slide.read_bytes()
    flat = np.frombuffer(data, np.uint8)
    with slide.open("rb") as raw, mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        sources = [slide, str(slide), data, bytearray(data), flat, flat.repeat(2)[::2], mapped, raw]
        for source in sources:
            with wx.open(source, to="numpy") as file:
                assert_same(file[5], SLIDE[5])
                assert_same(pickle.loads(pickle.dumps(file))[5], SLIDE[5])


def test_what_does_not_open(tmp_path):
    for source, error in [
        (tmp_path / "missing.tif", FileNotFoundError),
        ("", FileNotFoundError),
        (tmp_path, wx.SourceError),
        ("a\0b", wx.SourceError),
        ("unknown://bucket/a.tif", wx.UnsupportedError),
        (b"", wx.CorruptError),
        (b"GIF89a" + bytes(20), wx.UnsupportedError),
        (5, TypeError),
    ]:
        with pytest.raises(error):
            wx.open(source)


def test_a_pickle_holds_the_absolute_path(slide, tmp_path, monkeypatch):
    monkeypatch.chdir(slide.parent)
    with wx.open(slide.name, squeeze=False, to="numpy", dtype="int16") as file:
        monkeypatch.chdir(tmp_path)
        pickled = pickle.dumps([file, file.levels[1], file.series[1], file.pages[1]])
        expected = [part.read() for part in (file, file.levels[1], file.series[1], file.pages[1])]
        assert_same(copy.deepcopy(file).read(), expected[0])
    assert len(pickled) < 1000
    parts = pickle.loads(pickled)
    assert [type(part) for part in parts] == [wx.File, wx.Series, wx.Series, wx.Page]
    for part, image in zip(parts, expected, strict=True):
        assert_same(part.read(), image)
    parts[0].close()


def test_use_after_close(slide):
    with wx.open(slide, device="cpu") as file:
        level, page, pages, tags = file.levels[1], file.pages[0], file.pages, file.pages[0].tags
        assert not file.closed
    file.close()
    assert file.closed
    for use in (
        file.read,
        file.__enter__,
        lambda: file.shape,
        lambda: file.series[0],
        lambda: level[0],
        lambda: level.metadata,
        lambda: level.read_regions([(0, 0)], (1, 1)),
        lambda: page.tags,
        lambda: len(pages),
        lambda: tags[256],
        lambda: wx.info(level),
        lambda: wx.read_batch([page], on_error="collect"),
        lambda: pickle.dumps(file),
    ):
        with pytest.raises(ValueError, match=r"slide\.tif: the file is closed"):
            use()


def test_a_file_is_let_go_when_closed_or_dropped(tmp_path):
    path = tmp_path / "own.tif"
    path.write_bytes(tiff(SLIDE))
    gc.disable()
    try:
        with wx.open(path, device="cpu") as file:
            file.read(), file.pages[0].tags
            assert descriptors_of(path) == 1
        assert descriptors_of(path) == 0

        level = wx.open(path, device="cpu").series[0].levels[0]
        assert_same(level[0], SLIDE[0])
        del level
        assert descriptors_of(path) == 0
    finally:
        gc.enable()

    content = bytearray(tiff(SLIDE))
    with wx.open(content), pytest.raises(BufferError):
        content.clear()
    content.clear()


def test_a_call_keeps_a_file_that_is_closed_meanwhile(device, slide):
    def levels():
        with wx.open(bytearray(slide.read_bytes())) as file:
            yield from file.levels

    for image, expected in zip(wx.read_batch(levels(), device=device), LEVELS, strict=True):
        assert_same(image, expected)


def test_threads_share_a_file_until_it_is_closed(device, stack):
    file = wx.open(stack, device=device)
    reading = threading.Barrier(4, timeout=60)

    def work(t):
        try:
            assert_same(file[t], STACK[t, 0])
        finally:
            reading.wait()
        with pytest.raises(ValueError, match="closed"):
            while True:
                assert_same(file.series[0][t], STACK[t, 0])

    with ThreadPoolExecutor(3) as pool, file:
        jobs = [pool.submit(work, t) for t in range(3)]
        reading.wait()
        file[0]
    for job in jobs:
        job.result()


def test_open_starts_no_cuda(stack):
    program = """
import sys, warpix as wx
with wx.open(sys.argv[1], device="cuda") as file:
    repr(file), file.metadata, file.levels, dict(file.pages[-1].tags), wx.info(file)
print("libcuda" in open("/proc/self/maps").read())
"""
    result = subprocess.run([sys.executable, "-c", program, stack], capture_output=True)
    assert result.stdout == b"False\n", result.stderr


def test_reprs(stack, slide, monkeypatch):
    monkeypatch.chdir(slide.parent)
    with wx.open("slide.tif") as file:
        assert repr(file) == "<warpix.File 'slide.tif': YXS (96, 128, 3) uint8, deflate, 3 levels>"
        assert repr(file.levels[2]) == (
            "<warpix.Series 0, level 2, of 'slide.tif': YXS (24, 32, 3) uint8, 3 levels>"
        )
        assert repr(file.pages[-1]) == "<warpix.Page 1 of 'slide.tif': YX (9, 11) float32>"
        assert "ImageWidth, ImageLength" in repr(file.pages[0].tags)
    assert repr(file) == "<warpix.File 'slide.tif': closed>"
    assert repr(wx.open(stack.read_bytes()).series[0]).startswith("<warpix.Series 0 'embryo' of")

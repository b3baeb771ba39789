"""Damaged TIFF files end soon, in an error that says where, and cost only themselves."""

import random
import re
import sys

import numpy as np
import pytest

import warpix as wx
from support import tiffs
from support.checks import assert_reads, assert_same, difference
from support.tiff_samples import damaged_files, jpeg_page, values, victims
from support.tiffs import LONG, SHORT, Raw
from support.timing import cheaper_than_decoding

STACK = values((3, 40, 50))
GOOD = tiffs.tiff(tiffs.page(STACK[0], "lzw", rows=8))


def pages_of(codec):
    """Three pages of five strips."""
    if codec == "jpeg":
        return [jpeg_page(40, 50, "4:4:4", rows=8, seed=seed)[0] for seed in range(3)]
    return [tiffs.page(plane, codec, rows=8) for plane in STACK]


def error_of(data, device, **options):
    """The file's error, in a batch whose other files must decode."""
    with cheaper_than_decoding(megapixels=800):
        batch = wx.read_batch([GOOD, data, GOOD], device=device, on_error="collect", **options)
    assert list(batch.errors) == [1]
    assert_same(batch[0], STACK[0])
    assert_same(batch[2], STACK[0])
    return batch.errors[1]


def assert_names_page_2_chunk_3(error):
    assert isinstance(error, wx.CorruptError), repr(error)
    assert re.search(r"page 2\b.*(strip|tile|chunk) 3\b", str(error)), error


@pytest.mark.parametrize("fallback", [False, True])
@pytest.mark.parametrize("codec", tiffs.CODECS)
def test_a_short_stream(device, codec, fallback):
    pages = pages_of(codec)
    pages[2].chunks[3] = pages[2].chunks[3][:-60]
    error = error_of(tiffs.tiff(*pages), device, fallback=fallback, salvage=False)
    assert_names_page_2_chunk_3(error)


@pytest.mark.parametrize("codec", ["packbits", "lzw", "deflate", "zstd"])
def test_a_sound_stream_of_too_few_bytes(device, codec):
    pages = pages_of(codec)
    pages[2].chunks[3] = tiffs.compress(bytes(799), codec)
    assert_names_page_2_chunk_3(error_of(tiffs.tiff(*pages), device, fallback=False))


@pytest.mark.parametrize("codec", ["lzw", "deflate", "zstd", "jpeg"])
def test_a_corrupt_stream_spoils_only_the_slices_that_touch_it(device, codec):
    pages = pages_of(codec)
    want = wx.read(tiffs.tiff(*pages), device="cpu").numpy()
    pages[2].chunks[3] = pages[2].chunks[3][:2] + b"\xff" * 300
    data = tiffs.tiff(*pages)
    assert_names_page_2_chunk_3(error_of(data, device, fallback=False))
    assert_reads(data, want[:, :24], device, index=np.s_[:, :24])


def test_a_wrong_deflate_checksum(device):
    pages = pages_of("deflate")
    pages[2].chunks[3] = pages[2].chunks[3][:-4] + b"\0\0\0\1"
    data = tiffs.tiff(*pages)
    assert_names_page_2_chunk_3(error_of(data, device, fallback=False))
    with pytest.raises(wx.CorruptError):
        wx.read(data, device=device, fallback=False, index=np.s_[2, 24])


@pytest.mark.parametrize("codec", ["none", "lzw", "jpeg"])
@pytest.mark.parametrize("place", [(2**31, 800), (2**64 - 8, 800), (2**63, 2**63)], ids=str)
def test_a_chunk_past_the_end(device, codec, place):
    pages = pages_of(codec)
    pages[2].chunks[3] = place
    assert_names_page_2_chunk_3(error_of(tiffs.tiff(*pages, big=True), device))


def test_a_jpeg_chunk_without_its_start_marker(device):
    pages = pages_of("jpeg")
    pages[2].chunks[3] = b"\0\0" + pages[2].chunks[3][2:]
    assert_names_page_2_chunk_3(error_of(tiffs.tiff(*pages), device, fallback=False))


def test_a_jpeg_chunk_of_another_build(device):
    for other in (jpeg_page(8, 50, "grey", rows=8), jpeg_page(8, 900, "4:4:4", rows=8)):
        pages = pages_of("jpeg")
        pages[2].chunks[3] = other[0].chunks[0]
        assert_names_page_2_chunk_3(error_of(tiffs.tiff(*pages), device))


ABSURD = {
    "no width": {tiffs.WIDTH: None},
    "a width of zero": {tiffs.WIDTH: 0},
    "the largest size": {tiffs.WIDTH: 2**32 - 1, tiffs.HEIGHT: 2**32 - 1},
    "more rows than strips": {tiffs.HEIGHT: 4000},
    "no offsets": {tiffs.STRIP_OFFSETS: None},
    "billions of offsets": {tiffs.STRIP_OFFSETS: Raw(LONG, 2**32 - 1, 8), tiffs.HEIGHT: 2**24},
    "offsets past the end": {tiffs.STRIP_OFFSETS: Raw(LONG, 5, 2**31)},
    "billions of depths": {tiffs.BITS: Raw(SHORT, 2**32 - 1, 2**31)},
    "zero bits": {tiffs.BITS: 0},
    "999 bits": {tiffs.BITS: 999},
    "thousands of samples": {tiffs.SAMPLES: 3000},
    "tiles of no size": {tiffs.TILE_WIDTH: 0, tiffs.TILE_HEIGHT: 0},
    "tiles of the largest size": {tiffs.TILE_WIDTH: 2**32 - 16, tiffs.TILE_HEIGHT: 2**32 - 16},
    "tiles of gigabytes": {tiffs.TILE_WIDTH: 2**16, tiffs.TILE_HEIGHT: 2**16},
    "an unknown predictor": {tiffs.PREDICTOR: 9},
}


@pytest.mark.parametrize("name", ABSURD)
def test_absurd_tags(device, name):
    data = tiffs.tiff(tiffs.page(STACK[0], "lzw", rows=8, tags=ABSURD[name]))
    error = error_of(data, device, salvage=False)
    assert isinstance(error, wx.CorruptError | wx.UnsupportedError | wx.LimitError), repr(error)


@pytest.mark.parametrize(
    "data", [b"II*\0", b"MM\0*\0\0\0\0", b"II*\0\xff\xff\xff\x7f", GOOD[:-90]], ids=len
)
def test_no_first_directory(data):
    assert isinstance(error_of(data, "cpu"), wx.CorruptError)


@pytest.mark.parametrize(
    ("number", "name"), [(34934, "jpeg.?xr"), (50002, "jpeg.?xl"), (4242, "4242")]
)
def test_other_compressions_are_refused_by_name(device, number, name, monkeypatch):
    monkeypatch.setitem(sys.modules, "imagecodecs", None)
    error = error_of(tiffs.tiff(tiffs.page(STACK[0], tags={tiffs.COMPRESSION: number})), device)
    assert isinstance(error, wx.UnsupportedError) and re.search(name, str(error).lower()), error


@pytest.mark.parametrize("target", range(3))
def test_a_loop_of_directories(target):
    pages = pages_of("lzw")
    data = tiffs.tiff(*pages, last_link=pages[target])
    error = error_of(data, "cpu", salvage=False)
    assert isinstance(error, wx.CorruptError) and re.search(r"page \d", str(error)), error
    assert_reads(data, STACK[1], "cpu", page=1)
    with pytest.warns(wx.SalvageWarning):
        assert_reads(data, STACK, "cpu", salvage=True)


def test_a_page_that_is_its_own_subifd():
    page = tiffs.page(STACK[0], tags={tiffs.SUBIFDS: 8 + STACK[0].nbytes})
    assert_reads(tiffs.tiff(page), STACK[0], "cpu", page=0)
    with wx.open(tiffs.tiff(page), salvage=True) as file:
        assert file.shape[-2:] == STACK[0].shape and len(file.levels) == 1


@pytest.mark.parametrize("codec", ["none", "lzw"])
@pytest.mark.parametrize("missing", ["directory", "strip"])
def test_an_interrupted_acquisition_gives_its_complete_pages(device, codec, missing):
    pages = pages_of(codec)
    if missing == "strip":
        pages[2].chunks[4] = (2**20, 800)
    data = tiffs.tiff(*pages) if missing == "strip" else tiffs.tiff(*pages[:2], last_link=2**20)
    assert isinstance(error_of(data, device, salvage=False), wx.CorruptError)
    with pytest.warns(wx.SalvageWarning):
        assert_reads(data, STACK[:2], device, salvage=True)


@pytest.mark.parametrize("codec", ["lzw", "deflate", "zstd"])
def test_salvage_keeps_the_sound_chunks(device, codec):
    pages = pages_of(codec)
    pages[2].chunks[3] = b"\xff" * 300
    with pytest.warns(wx.SalvageWarning, match="page 2"):
        image = wx.read(tiffs.tiff(*pages), device=device, fallback=False, salvage=True)
    want = STACK.copy()
    want[2, 24:32] = 0
    assert_same(image, want)


@pytest.mark.filterwarnings("ignore::warpix.SalvageWarning")
@pytest.mark.parametrize("salvage", [False, True])
@pytest.mark.parametrize("headers", [False, True])
def test_random_damage_has_one_outcome_on_both_routes(cuda, headers, salvage):
    files = damaged_files(random.Random(2 * headers + salvage), 160, headers=headers)
    options = {"on_error": "collect", "salvage": salvage, "max_pixels": 1 << 16}
    on_cpu = wx.read_batch(files, device="cpu", **options)
    on_gpu = wx.read_batch([*files, GOOD], device=cuda, fallback=False, **options)
    assert_same(on_gpu[-1], STACK[0])
    period = len(victims())
    for index, want in enumerate(on_cpu):
        error = on_gpu.errors.get(index)
        assert not isinstance(error, wx.DeviceError), error
        if isinstance(error, wx.UnsupportedError):
            continue  # the damage may have asked for what only the CPU route decodes
        if index % period == period - 1:
            continue  # a JPEG, where only the kernels notice damage below the page's last row
        assert (want is None) == (error is not None), (index, error, on_cpu.errors.get(index))
        if want is not None and not salvage:
            assert difference(on_gpu[index], want.numpy()) is None, index


@pytest.mark.parametrize("index", [np.s_[:], np.s_[::-3, 5:], np.s_[:9], np.s_[38:], np.s_[36]])
def test_salvage_keeps_the_complete_rows_of_a_raw_strip(device, index):
    stored = STACK[0].tobytes()
    start = len(tiffs.tiff(tiffs.Page(tiffs.page(STACK[0]).tags, [(1000, len(stored))])))
    data = tiffs.tiff(tiffs.Page(tiffs.page(STACK[0]).tags, [(start, len(stored))])) + stored[:-250]
    want = STACK[0].copy()
    want[37:] = 0
    with pytest.warns(wx.SalvageWarning, match="page 0, strip 0"):
        assert_reads(data, want[index], device, index=index, salvage=True)

"""A wrong or absent RowsPerStrip gives the right rows or an error, and never other rows."""

import io

import numpy as np
import pytest
from PIL import Image

import warpix as wx
from support import tiffs
from support.checks import assert_same
from support.tiff_samples import jpeg_page, values
from support.tiffs import ROWS_PER_STRIP, Raw, page, tiff

pytestmark = pytest.mark.filterwarnings("error::warpix.SalvageWarning")

PIXELS = values((100, 24), "u1")
# None of these gives the seven strips of 16 rows that the pages have.
WRONG = [None, 0, 1, 8, 17, 32, 100, 2**32 - 1, Raw(99, 1, 0)]


def check(data, want, device):
    assert_same(wx.read(data, device=device, salvage=False), want)
    assert_same(wx.read(data, device=device, index=np.s_[..., 5:40, :]), want[..., 5:40, :])


def fax_page():
    def strip(top):
        out = io.BytesIO()
        Image.fromarray(PIXELS[top : top + 16] > 99).save(out, "tiff", compression="group4")
        return tiffs.strips_of(out.getvalue())[0]

    tags = page(PIXELS > 99).tags | {tiffs.COMPRESSION: 4}
    return tiffs.Page(tags, list(map(strip, range(0, 100, 16)))), PIXELS > 99


def strips_of_16(codec):
    if codec == "jpeg":
        return jpeg_page(100, 24, "grey", rows=16)
    if codec == "fax":
        return fax_page()
    if codec == "reversed":
        return page(PIXELS, "lzw", rows=16, fill_order=2), PIXELS
    return page(PIXELS, codec, rows=16), PIXELS


CODECS = ["packbits", "lzw", "reversed", "deflate", "zstd", "jpeg", "fax"]


@pytest.mark.parametrize("declared", [None, 0, 1, 3, 5, 8, 20, 1000])
@pytest.mark.parametrize("rows", [4, 6, 20])
@pytest.mark.parametrize("planar", [False, True])
def test_raw_strips(device, rows, declared, planar):
    pixels = values((20, 24, 3))
    data = tiff(page(pixels, rows=rows, planar=planar, tags={ROWS_PER_STRIP: declared}))
    check(data, pixels.transpose(2, 0, 1) if planar else pixels, device)


@pytest.mark.parametrize("codec", CODECS)
def test_compressed_strips_whose_number_contradicts_the_tag(device, codec):
    one, want = strips_of_16(codec)
    for declared in WRONG if device == "cpu" else [8, 17]:
        one.tags[ROWS_PER_STRIP] = declared
        check(tiff(one, one), np.stack([want] * 2), device)


@pytest.mark.parametrize("cut", [{"rows": 100}, {"rows": 10, "pad": True}, {"rows": 30}])
@pytest.mark.parametrize("sizes", [{}, {tiffs.STRIP_SIZES: None}])
def test_compressed_planes(cut, sizes):
    pixels = values((100, 24, 3))
    data = tiff(page(pixels, "deflate", planar=True, tags={ROWS_PER_STRIP: 5} | sizes, **cut))
    check(data, pixels.transpose(2, 0, 1), "cpu")


@pytest.mark.parametrize("codec", CODECS)
def test_a_wrong_tag_that_fits_the_number_of_strips(device, codec):
    one, _ = strips_of_16(codec)
    one.tags[ROWS_PER_STRIP] = 15
    file = wx.open(tiff(one), device=device, salvage=False)
    for rows in np.s_[:40], np.s_[40:20:-1], 17:
        with pytest.raises(wx.CorruptError, match="hold 16 rows each"):
            file[rows]
    with pytest.raises(wx.CorruptError):
        file.read()


def test_a_raw_page_with_higher_strips_than_the_page_before():
    data = tiff(page(PIXELS, rows=15), page(PIXELS, rows=16, tags={ROWS_PER_STRIP: 15}))
    with pytest.raises(wx.CorruptError, match="hold 16 rows each"):
        wx.read(data, device="cpu", index=np.s_[1, :40])


def test_padded_streams_are_no_sign_of_a_wrong_tag():
    one = page(PIXELS, "deflate", rows=15)
    parts = [PIXELS[top : top + 15].tobytes() + bytes(24) for top in range(0, 100, 15)]
    one.chunks = [tiffs.compress(part, "deflate") for part in parts]
    check(tiff(one), PIXELS, "cpu")


@pytest.mark.parametrize("declared", [10, 5])
@pytest.mark.parametrize("listed", [1, 5])
def test_a_short_table_is_told_from_a_wrong_tag(declared, listed):
    one = page(PIXELS, "deflate", rows=10, tags={ROWS_PER_STRIP: declared})
    del one.chunks[listed:]
    want = PIXELS.copy()
    want[10 * listed :] = 0
    with pytest.warns(wx.SalvageWarning, match="but lists"):
        assert_same(wx.read(tiff(one), device="cpu"), want)

"""Small strips travel in runs. Each strip still has its own pixels, faults and route."""

import numpy as np
import pytest

import warpix as wx
from support import tiffs
from support.checks import assert_reads, assert_same, scratch_capped
from support.tiff_samples import values

SLICES = [np.s_[:], np.s_[1:], np.s_[7:-5, 3:], np.s_[::-1], np.s_[500:20:-1, ::2], np.s_[::2]]


@pytest.mark.parametrize("codec", tiffs.LOSSLESS)
@pytest.mark.parametrize(("width", "rows"), [(8, 2), (11, 3), (7, 1)])
def test_more_strips_than_one_run_holds(device, codec, width, rows):
    want = values((601, width))
    data = tiffs.tiff(tiffs.page(want, codec, rows=rows, predictor=1 if codec == "none" else 2))
    for index in SLICES if codec in ("none", "lzw") else SLICES[2:3]:
        assert_reads(data, want[index], device, index=index)


@pytest.mark.parametrize("codec", ["none", "lzw"])
def test_a_run_ends_with_its_plane(device, codec):
    want = values((23, 9, 3), "u1")
    data = tiffs.tiff(tiffs.page(want, codec, rows=4, planar=True))
    assert_reads(data, want.transpose(2, 0, 1), device)


@pytest.mark.parametrize("codec", ["none", "deflate"])
@pytest.mark.parametrize("gap", [1, 256, 257])
def test_gaps_between_strips(device, codec, gap):
    want = values((40, 9))
    page = tiffs.page(want, codec, rows=3)
    page.tags[tiffs.STRIP_SIZES] = tuple(map(len, page.chunks))
    page.chunks = [chunk + b"\xff" * gap for chunk in page.chunks]
    assert_reads(tiffs.tiff(page), want, device)


@pytest.mark.parametrize("codec", ["none", "zstd"])
def test_a_sparse_strip_within_a_run(device, codec):
    want = values((40, 9))
    page = tiffs.page(want, codec, rows=3)
    page.chunks[5], want[15:18] = (0, 0), 0
    assert_reads(tiffs.tiff(page), want, device)


@pytest.mark.parametrize("fallback", [False, True])
@pytest.mark.parametrize("index", [np.s_[:], np.s_[:0:-1]], ids=["forwards", "backwards"])
def test_salvage_loses_only_the_damaged_strips_of_a_run(device, fallback, index):
    want = values((40, 9))
    page = tiffs.page(want, "deflate", rows=3, predictor=2)
    for strip in (1, 6, 13):
        page.chunks[strip], want[3 * strip : 3 * strip + 3] = b"\xff" * 20, 0
    with pytest.warns(wx.SalvageWarning, match=r"strip (1|6|13)\b"):
        got = wx.read(tiffs.tiff(page), device=device, fallback=fallback, salvage=True, index=index)
    assert_same(got, want[index])


def test_runs_stay_under_a_small_cap(cuda):
    want = values((600, 300))
    with scratch_capped(1 << 20):
        assert_reads(tiffs.tiff(tiffs.page(want, "zstd", rows=1)), want, cuda)

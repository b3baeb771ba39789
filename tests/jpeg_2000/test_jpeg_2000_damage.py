"""Damaged and absurd JPEG 2000 files cost only themselves."""

import random
import struct

import numpy as np
import pytest

import warpix as wx
from support import segments as seg
from support.checks import assert_same
from support.images import picture
from support.jpeg_2000 import j2k, jp2, split_parts
from support.samples import damage

imagecodecs = pytest.importorskip("imagecodecs")
PIXELS = picture(90, 70)
GOOD = j2k(PIXELS, quality_layers=[20, 5, 1], num_resolutions=4)


def blank(side, *, tile=None, layers=1, block=6, precinct=15, components=1, levels=0, own=b""):
    """A codestream with one empty packet. `block` and `precinct` are exponents.

    `own` is the style of a COC segment in the tile's header.
    """
    tile = tile or side
    size = struct.pack(">H8IH", 0, side, side, 0, 0, tile, tile, 0, 0, components)
    style = struct.pack(">BBH6B", 1, 0, layers, 0, levels, block - 2, block - 2, 0, 1)
    headers = seg.segment(0x51, size + b"\7\1\1" * components)
    headers += seg.segment(0x52, style + bytes([precinct * 17]) * (levels + 1))
    headers += seg.segment(0x5C, b"\x40" * (2 + 3 * levels))
    rest = (seg.segment(0x53, b"\0\1" + own) if own else b"") + b"\xff\x93\0"
    part = seg.segment(0x90, struct.pack(">HIBB", 0, 12 + len(rest), 0, 1)) + rest
    return b"\xff\x4f" + headers + part + seg.EOI


ABSURD = {
    "precincts": (blank(8192, precinct=0), wx.LimitError),
    "code-blocks": (blank(30000, block=2), wx.LimitError),
    "layers and precincts": (blank(256, layers=60000, precinct=3), wx.CorruptError),
    "layers, which is above": (blank(2048, layers=60000, block=2), wx.LimitError),
    "30000 layers": (blank(4096, layers=30000, own=bytes([0, 0, 0, 0, 1, 0xFF])), wx.LimitError),
    "its layers": (blank(4096, layers=30000, own=bytes([0, 4, 4, 0, 1, 0x33])), wx.CorruptError),
    "tiles, and the format": (blank(20000, tile=4), wx.LimitError),
    "too short for its tiles": (blank(16000, tile=64), wx.CorruptError),
    "components": (blank(64, components=20000), wx.CorruptError),
}


@pytest.mark.parametrize("cause", ABSURD)
def test_absurd_headers_are_refused(cause, device):
    data, kind = ABSURD[cause]
    with pytest.raises(kind, match=cause):
        wx.read(data, device=device, region=(0, 0, 8, 8))


def test_a_blank_image_with_the_smallest_code_blocks_is_read(device):
    assert (
        wx.read(blank(1024, block=2, levels=2), device=device, fallback=False).numpy() == 128
    ).all()


def test_an_index_cannot_step_through_a_vast_blank_image(device):
    with pytest.raises(wx.LimitError):
        wx.read(blank(60000), index=np.s_[::50, ::50], device=device, max_pixels=1 << 20)


@pytest.mark.parametrize("fallback", [True, False])
def test_a_file_that_is_cut_anywhere_is_corrupt(fallback, device):
    for data in (GOOD, jp2(GOOD)):
        cuts = [data[:size] for size in [*range(8, 260, 3), *range(260, len(data) - 2, 499)]]
        batch = wx.read_batch([*cuts, data], device=device, fallback=fallback, on_error="collect")
        assert [type(error) for error in batch.errors.values()] == [wx.CorruptError] * len(cuts)
        assert_same(batch[-1], PIXELS)


def test_a_missing_end_marker_is_no_damage(device):
    assert_same(wx.read(GOOD[:-2], device=device, fallback=False), PIXELS)


def test_salvage_gives_the_layers_that_have_arrived(device):
    with pytest.warns(wx.SalvageWarning, match="ends too soon"):
        image = wx.read(GOOD[: len(GOOD) // 2], device=device, salvage=True)
    assert 0 < np.abs(image.numpy().astype(int) - PIXELS).mean() < 8


def test_a_missing_tile_fails_only_the_reads_that_need_it(device):
    pixels = picture(256, 600, 1)
    header, parts = split_parts(j2k(pixels, tile_size=(256, 256)))
    data = header + parts[0] + parts[2] + seg.EOI
    with pytest.raises(wx.CorruptError, match="tile 1"):
        wx.read(data, device=device)
    assert_same(wx.read(data, device=device, index=np.s_[:, 512:]), pixels[:, 512:])
    with pytest.warns(wx.SalvageWarning):
        image = wx.read(data, device=device, salvage=True)
    pixels[:, 256:512] = 0
    assert_same(image, pixels)


def test_extensions_that_openjpeg_would_ignore_are_refused(device):
    header, parts = split_parts(GOOD)
    offset = seg.segment(0x70, b"\0\5\5\5")
    with pytest.raises(wx.UnsupportedError, match="Part 2"):
        wx.read(header + offset + b"".join(parts) + seg.EOI, device=device)


@pytest.mark.parametrize("coder", ["classic", "ht"])
def test_what_the_kernels_make_of_damaged_data_is_what_openjpeg_makes(coder, cuda):
    data = GOOD if coder == "classic" else bytes(imagecodecs.htj2k_encode(PIXELS, reversible=True))
    rng, files = random.Random(0), []
    for _ in range(60):
        at = rng.randrange(len(data) - len(split_parts(data)[1][0]) + 14, len(data) - 2)
        files.append(data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :])
    files += [damage(data, rng) for _ in range(30)]
    options = {"on_error": "collect", "max_pixels": 1 << 16}
    on_gpu, on_cpu = (wx.read_batch(files, device=each, **options) for each in (cuda, "cpu"))
    both = [(a, b) for a, b in zip(on_gpu, on_cpu, strict=True) if a is not None and b is not None]
    assert len(both) > 30
    for image, want in both:
        assert_same(image, want.numpy())
    assert set(on_gpu.errors) <= set(on_cpu.errors)

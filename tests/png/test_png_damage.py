"""A damaged PNG gives Pillow's pixels or a clear error, alike on both routes."""

import random
import struct
import warnings
import zlib

import numpy as np
import pytest
from PIL import Image

import warpix as wx
from support import png_files as files
from support.checks import assert_same
from support.images import picture, pillow
from support.png_files import KINDS, PALETTE, RGB, assemble, chunk, ihdr, random_png
from support.samples import damage
from support.ways import assert_ways_agree

PIXELS = picture(200, 64)
HEADER, ROWS = ihdr(200, 64, RGB, 8), files.filtered_rows(PIXELS, 8)
ROW_BYTES = 1 + 64 * 3
STREAM = zlib.compress(ROWS)
SOUND = assemble(HEADER, STREAM)


def flipped(data, at):
    changed = bytearray(data)
    changed[at] ^= 1
    return bytes(changed)


BROKEN = {
    "signature is wrong": SOUND.replace(b"\r\n", b"\n", 1),
    "no IHDR": assemble(b"", STREAM),
    "no IDAT": assemble(HEADER, b""),
    "no PLTE": assemble(ihdr(200, 192, PALETTE, 8), STREAM),
    "ends in its IHDR": SOUND[:25],
    "checksum of its IHDR": flipped(SOUND, 19),
    "invalid or repeated": assemble(HEADER * 2, STREAM),
    "declares 0 x 64": assemble(ihdr(0, 64, RGB, 8), STREAM),
    "no colour type 2 with 4 bits": assemble(ihdr(200, 64, RGB, 4), STREAM),
    "tRNS chunk is too short": assemble(HEADER, STREAM, before=chunk(b"tRNS", b"ab")),
    "checksum of its image data": assemble(HEADER, flipped(STREAM, -1)),
    "filter": assemble(HEADER, zlib.compress(ROWS[:ROW_BYTES] + b"\5" + ROWS[ROW_BYTES + 1 :])),
    "ends (within|too soon)": SOUND[: len(SOUND) // 2],
    "ends too soon": assemble(
        HEADER, STREAM[999:], before=chunk(b"IDAT", STREAM[:999]) + chunk(b"tEXt", b"a\0b")
    ),
}
# Pillow reads these. Each has so many rows.
TOLERATED = {
    "no checksum": (assemble(HEADER, STREAM[:-4]), 200),
    "a wrong checksum in its own chunk": (
        assemble(HEADER, STREAM[:-4], after=chunk(b"IDAT", b"abcd")),
        200,
    ),
    "missing rows": (assemble(HEADER, zlib.compress(ROWS[: 150 * ROW_BYTES])), 150),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_the_error_names_the_cause(cause, device):
    for fallback in (True, False):
        with pytest.raises(wx.CorruptError, match=cause):
            wx.read(BROKEN[cause], device=device, fallback=fallback)


@pytest.mark.parametrize("name", TOLERATED)
def test_damage_that_pillow_reads_past_is_a_warning(name, device):
    data, rows = TOLERATED[name]
    with pytest.warns(wx.SalvageWarning):
        got = wx.read(data, device=device).numpy()
    assert_same(got, pillow(data))
    assert_same(got[:rows], PIXELS[:rows])
    with pytest.raises(wx.CorruptError):
        wx.read(data, device=device, salvage=False)


@pytest.mark.parametrize("fallback", [True, False])
def test_salvage_keeps_the_rows_before_a_cut(fallback, device):
    with pytest.warns(wx.SalvageWarning, match="truncated"):
        image = wx.read(
            SOUND[: len(SOUND) * 7 // 8], salvage=True, fallback=fallback, device=device
        )
    got = image.numpy()
    rows = int(got.any(axis=(1, 2)).sum())
    assert (160 if image.route == "cpu" else 64) < rows < 200 and not got[rows:].any()
    assert_same(got[:rows], PIXELS[:rows])


@pytest.mark.parametrize("salvage", [None, True, False])
@pytest.mark.parametrize("fallback", [True, False])
def test_every_way_of_reading_agrees(salvage, fallback, device):
    for data in [*BROKEN.values(), *(data for data, _ in TOLERATED.values())]:
        assert_ways_agree(data, device=device, salvage=salvage, fallback=fallback)


def test_a_long_surplus_is_not_inflated_to_its_end():
    surplus = np.random.default_rng(0).bytes(200_000)
    data = assemble(HEADER, flipped(zlib.compress(ROWS + surplus), -1))
    assert_same(wx.read(data, device="cpu", salvage=False), PIXELS)


def damaged_files(count):
    rng = random.Random(0)
    sound = [random_png(i, *kind, 9, 14, True, interlaced=i % 2)[0] for i, kind in enumerate(KINDS)]
    return [damage(rng.choice(sound), rng, 8) for _ in range(count)]


@pytest.mark.filterwarnings("ignore::warpix.SalvageWarning")
@pytest.mark.parametrize("salvage", [None, True])
def test_the_routes_agree_on_random_damage(salvage, cuda):
    options = {"on_error": "collect", "salvage": salvage, "mode": "RGBA"}
    damaged = damaged_files(200)
    cpu, gpu = (wx.read_batch(damaged, device=device, **options) for device in ("cpu", cuda))
    assert {i: str(e) for i, e in cpu.errors.items()} == {i: str(e) for i, e in gpu.errors.items()}
    assert 20 < len(cpu.errors) < 190
    for ours, theirs in zip(gpu, cpu, strict=True):
        if theirs is not None:
            assert_same(ours, theirs.numpy())


def test_what_both_read_of_a_damaged_file_is_the_same():
    agreed = 0
    for data in damaged_files(600):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            image = wx.read_batch([data], device="cpu", on_error="collect")[0]
            try:
                want = pillow(data)
            except (OSError, SyntaxError, ValueError, struct.error, Image.DecompressionBombError):
                continue
        if image is not None:
            assert_same(image, want.view(np.uint8) > 0 if want.dtype == bool else want)
            agreed += 1
    assert agreed > 50


@pytest.mark.parametrize("salvage", [None, True])
@pytest.mark.parametrize("side", [30_000, 2**31 - 1])
def test_a_huge_declared_size_costs_nothing(side, salvage, device):
    with pytest.raises((wx.LimitError, wx.CorruptError), match=r"limit|cannot"):
        wx.read(assemble(ihdr(side, side, RGB, 8), STREAM), device=device, salvage=salvage)

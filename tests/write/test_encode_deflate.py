"""The Deflate encoders of both routes, against zlib and other readers."""

import io
import zlib

import numpy as np
import pytest
import tifffile

import warpix as wx
from support import tiffs
from support.checks import assert_same
from support.encoded_chunks import CONTENTS, checked_strip, content, runs

PIECE = 16384
SPAN = 32 * PIECE
STORED, FIXED, DYNAMIC = range(3)


def deflated(rows, device, **options):
    strip = checked_strip(rows, "deflate", device, **options)
    reader = zlib.decompressobj()
    assert reader.decompress(strip) == rows.tobytes()
    assert reader.eof
    assert not reader.unused_data
    return strip


def first_form(strip):
    return strip[2] >> 1 & 3


def noise(size, values=256, seed=0):
    return np.random.default_rng(seed).integers(0, values, size, np.uint8)


def encode(pixels, device, **options):
    route = {"device": "cpu"} if device == "cpu" else {"fallback": False}
    data = wx.encode(pixels, "tiff", compression="deflate", **route, **options)
    assert_same(tifffile.imread(io.BytesIO(data)), pixels)
    return data


def assert_near_zlib(strips, factor):
    theirs = sum(len(zlib.compress(zlib.decompress(strip), 6)) for strip in strips)
    assert sum(map(len, strips)) <= factor * theirs


@pytest.mark.parametrize("size", [1, 2, 3, 4, 17, 32, 33, 259, 260, 512, 513])
def test_small_chunks(device, size):
    for values in (1, 3, 256):
        deflated(noise(size, values, size), device)


def test_small_pieces_of_each_form(device):
    assert first_form(deflated(noise(900), device)) == STORED
    assert first_form(deflated(noise(PIECE + 700, 5), device)) == DYNAMIC
    strip = deflated(np.tile(noise(20), (5, 1)), device)
    assert first_form(strip) == FIXED or device == "cpu"


@pytest.mark.parametrize("size", [PIECE - 1, PIECE, PIECE + 1, PIECE + 2, 2 * PIECE + 3])
def test_chunks_at_the_size_of_pieces(device, size):
    for longest in (1, 6, size):
        deflated(runs(np.random.default_rng(size), size, longest), device, read_back=longest == 6)


def test_stored_pieces_start_at_any_bit(device):
    for seed in range(6):
        parts = [noise(PIECE, 100, seed), noise(PIECE), noise(PIECE, 100, seed + 9)]
        deflated(np.concatenate(parts), device)


def test_noise_hardly_grows(device):
    data = noise(5 * PIECE + 9)
    assert len(deflated(data, device)) <= data.size + 6 * 5 + 6


def test_a_strip_of_many_sections(device):
    """The largest bytes also strain the sums of the checksum."""
    data = np.full(2 * SPAN + 5, 255, "u1")
    data[SPAN - 2 * PIECE - 9 : SPAN + 9] = noise(2 * PIECE + 18)
    assert_near_zlib([deflated(data, device, read_back=True)], 1.1)


def test_matches_of_every_length(device):
    source = noise(300)
    parts = [np.append(source[:length], ~source[length]) for length in range(299, 0, -1)]
    assert_near_zlib([deflated(np.concatenate(parts), device)], 1.5)


@pytest.mark.parametrize("width", [5, 257, 4097, 24577, 32768, 32769])
def test_repeated_rows(device, width):
    """Deflate reaches 32768 bytes back."""
    strip = deflated(np.tile(noise(width), (2 + 300 // width, 1)), device)
    assert len(strip) < 1.05 * width + 40 or width > 32768 - (device == "cpu")


def test_periodic_data_with_faults(device):
    rng = np.random.default_rng(1)
    for _ in range(12):
        shape = rng.integers(1, 30), rng.integers(1, 2000)
        period = rng.integers(1, rng.choice([20, 700, 9000]))
        rows = np.resize(runs(rng, period, rng.choice([1, 9]), rng.choice([2, 256])), shape)
        rows.flat[rng.integers(0, rows.size, rng.integers(200))] = 200
        deflated(rows, device)


def test_codes_of_bytes_stay_within_15_bits(device):
    """Counts that grow as Fibonacci's numbers make the deepest tree. The common bytes are many and
    alike, so that few matches disturb the counts."""
    rare = np.arange(11).repeat([1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144])
    data = np.concatenate([rare, np.arange(32, 96).repeat(375)]).astype("u1")
    strip = deflated(np.random.default_rng(0).permutation(data), device)
    assert first_form(strip) == DYNAMIC
    assert_near_zlib([strip], 1.02)


def test_codes_of_lengths_stay_within_7_bits(device):
    """Here the numbers of bytes with each length of code grow so."""
    lengths = np.repeat([3, 4, 5, 6, 7, 8, 9, 13, 12, 11], [1, 2, 3, 8, 21, 34, 55, 89, 13, 5])
    for seed in range(3):
        rng = np.random.default_rng(seed)
        data = np.arange(len(lengths), dtype="u1").repeat(1 << 14 - rng.permutation(lengths))
        assert first_form(deflated(rng.permutation(data), device)) == DYNAMIC


@pytest.mark.parametrize("name", CONTENTS)
def test_size_is_near_zlibs(device, name):
    factor = 1.1 if name in ("camera", "picture", "noise") else 1.5
    assert_near_zlib([deflated(content(name), device)], factor)


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4"])
@pytest.mark.parametrize("discs", [4, 150])
def test_size_of_masks(device, dtype, discs):
    rng, mask = np.random.default_rng(discs), np.zeros((96, 700), dtype)
    y, x = np.ogrid[:96, :700]
    for label in range(100, 100 + discs):
        mask[np.hypot(y - rng.integers(96), x - rng.integers(700)) < rng.integers(8, 32)] = label
    assert_near_zlib(tiffs.strips_of(encode(mask, device, predictor=False)), 1.5)


def test_a_strip_does_not_depend_on_its_neighbours(device):
    rows = runs(np.random.default_rng(4), 3 * 20001, 5, 7).reshape(3, -1)
    strips = tiffs.strips_of(encode(rows, device, predictor=False, rowsperstrip=1))
    assert list(strips) == [deflated(row, device) for row in rows]

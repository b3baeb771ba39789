"""The Zstandard encoder's kernels, against libzstd, libtiff, tifffile, GDAL and our decoder."""

import io

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw

import warpix as wx
from support import tiffs
from support.checks import assert_reads, assert_same
from support.encoded_chunks import CONTENTS, checked_strip, content, runs
from support.images import picture

imagecodecs = pytest.importorskip("imagecodecs")

PORTION, PART, WINDOW = 1 << 14, 1 << 17, 1 << 21
RAW, ONE_BYTE, CODED = range(3)
PREDEFINED, ONE_SYMBOL, DESCRIBED = range(3)


def framed(rows, device):
    strip = checked_strip(rows, "zstd", device, read_back=True)
    assert imagecodecs.zstd_decode(strip) == rows.tobytes()
    return strip


def number(data):
    return int.from_bytes(data, "little")


def parts_of(frame):
    """The type and the body of each part. They must fill the frame."""
    at, parts, last = 5 + (not frame[4] & 32) + (1 << (frame[4] >> 6)), [], False
    while not last:
        header = number(frame[at : at + 3])
        last, form = header & 1, header >> 1 & 3
        end = at + 3 + (1 if form == ONE_BYTE else header >> 3)
        parts.append((form, frame[at + 3 : end]))
        at = end
    assert at == len(frame)
    return parts


def layout_of(frame):
    """Of the last part: the literals' type, the sequences' count, the tables' modes."""
    form, body = parts_of(frame)[-1]
    assert form == CODED
    literals, size_format = body[0] & 3, body[0] >> 2 & 3
    if literals == CODED:
        at = 2 + max(size_format, 1)
        at += number(body[:at]) >> 4 * at + 2
    else:
        at = (1, 2, 1, 3)[size_format]
        at += 1 if literals == ONE_BYTE else number(body[:at]) >> (3 if at == 1 else 4)
    first, rest = body[at], body[at + 1 :]
    if first == 0:
        return literals, 0, ()
    if first == 255:
        count, modes = 0x7F00 + number(rest[:2]), rest[2]
    else:
        count, modes = (first, rest[0]) if first < 128 else ((first - 128) * 256 + rest[0], rest[1])
    return literals, count, (modes >> 6, modes >> 4 & 3, modes >> 2 & 3)


def noise(size, values=256, seed=0):
    return np.random.default_rng(seed).integers(0, values, size, np.uint8)


def assert_near_level_3(rows, device, factor=1.1):
    assert len(framed(rows, device)) <= factor * len(imagecodecs.zstd_encode(rows.tobytes(), 3))


@pytest.mark.parametrize("size", [1, 2, 4, 5, 16, 31, 32, 255, 256, 1023, 1024, 4095, 4096])
def test_small_chunks(cuda, size):
    for values in (1, 2, 40, 256):
        framed(noise(size, values, size), cuda)


@pytest.mark.parametrize("size", [PORTION - 1, PORTION, PORTION + 1, 65791, 65792, PART + 1])
def test_chunks_where_a_header_or_a_count_changes(cuda, size):
    framed(noise(size, 100), cuda)
    framed(runs(np.random.default_rng(size), size, 900), cuda)


def test_each_part_takes_its_smallest_form(cuda):
    data = np.concatenate(
        [np.full(PART, 7, "u1"), noise(PART), np.full(PART, 9, "u1"), noise(900, seed=1)]
    )
    data[3 * PART - 1] = 8
    assert [form for form, _ in parts_of(framed(data, cuda))] == [ONE_BYTE, RAW, CODED, RAW]


def test_each_form_of_literals_and_tables(cuda):
    assert layout_of(framed(noise(3000, 100), cuda)) == (CODED, 0, ())
    assert layout_of(framed(np.tile(noise(5000), (2, 1)), cuda)) == (RAW, 1, (PREDEFINED,) * 3)
    even_runs = np.arange(200, dtype="u1").repeat(40)
    assert layout_of(framed(even_runs, cuda)) == (RAW, 200, (ONE_SYMBOL, DESCRIBED, ONE_SYMBOL))
    uneven_runs = runs(np.random.default_rng(0), 30000, 20)
    assert layout_of(framed(uneven_runs, cuda))[2] == (DESCRIBED,) * 3
    rows = np.tile(noise(PORTION, 255), (9, 1))
    rows[8, 10::100] = 255
    assert parts_of(framed(rows, cuda))[1][1][0] & 3 == ONE_BYTE


def test_the_most_sequences(cuda):
    """The second part is all matches of four bytes, so its count takes three bytes."""
    words = np.random.default_rng(0).permutation(256 * 4).astype("u1").reshape(256, 4)
    words[:, 0] = np.arange(256)
    order = np.arange(PART // 4) * (1 + 2 * (np.arange(PART // 4) // 256)) % 256
    frame = framed(np.append(np.resize(np.hstack([words, words ^ 85]), PART), words[order]), cuda)
    assert layout_of(frame)[1] >= 0x7F00


@pytest.mark.parametrize("values", [2, 3, 4, 64, 127, 128, 129, 130, 192, 255])
def test_trees_of_equal_weights(cuda, values):
    data = np.random.default_rng(values).permutation(np.arange(values, dtype="u1").repeat(40))
    for first in (0, 256 - values):
        framed(first + data, cuda)


def test_codes_stay_within_11_bits(cuda):
    """Counts that grow as Fibonacci's numbers make the deepest tree."""
    rare = np.arange(11).repeat([1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144])
    data = np.concatenate([rare, np.arange(32, 96).repeat(375)]).astype("u1")
    assert_near_level_3(np.random.default_rng(0).permutation(data), cuda, 1.01)


def test_lengths_of_every_symbol(cuda):
    lengths = np.unique(np.geomspace(1, 6000, 90).astype(int))
    pieces = [(noise(n, seed=n), np.full(n + 4, n % 256, "u1")) for n in lengths]
    assert_near_level_3(np.concatenate([piece for pair in pieces for piece in pair]), cuda, 1.01)
    for length in (9000, 17000, 33000, 66000):
        framed(np.concatenate([noise(length), np.zeros(length, "u1")]), cuda)


@pytest.mark.parametrize("width", [5, 4097, 16385, 70001])
def test_repeated_rows(cuda, width):
    assert len(framed(np.tile(noise(width), (2 + 300 // width, 1)), cuda)) < width + 40


def test_matches_reach_far_but_stay_in_the_window(cuda):
    data, piece = np.zeros(WINDOW + 3 * PORTION, "u1"), noise(3000)
    for start in (5, WINDOW - 4000, WINDOW + 2 * PORTION):
        data[start : start + piece.size] = piece
    frame = framed(data, cuda)
    assert 1 << 10 + (frame[5] >> 3) == WINDOW
    assert 2 * piece.size < len(frame) < 2.2 * piece.size


@pytest.mark.parametrize("seed", range(12))
def test_copies_at_recurring_distances(cuda, seed):
    """Few distances in a random order strain the repeat offsets, also across parts."""
    rng = np.random.default_rng(seed)
    size = PART + 9000 if seed < 2 else rng.integers(300, 40000)
    values, longest = rng.choice([3, 30, 256]), rng.choice([12, 60, 900])
    data, at = noise(size, values, seed), 200
    distances = rng.integers(1, 200, rng.integers(2, 6))
    odds = rng.dirichlet(np.full(len(distances), rng.choice([0.3, 5])))
    while at < size:
        length, distance = min(rng.integers(4, longest), size - at), rng.choice(distances, p=odds)
        data[at : at + length] = np.resize(data[at - distance : at], length)
        at += length + rng.choice([0, 0, 1, 3])
    framed(data, cuda)


def _screenshot():
    rng, image = np.random.default_rng(0), Image.new("RGB", (900, 90), "white")
    words = ["".join(map(chr, rng.integers(97, 123, rng.integers(2, 9)))) for _ in range(150)]
    for top in range(0, 90, 15):
        ImageDraw.Draw(image).text((5, top), " ".join(rng.choice(words, 25)), fill="black")
    return np.asarray(image)


def _sparse():
    rng = np.random.default_rng(0)
    return (rng.integers(1, 4000, (64, 2048)) * (rng.random((64, 2048)) < 0.005)).astype("u2")


MORE_CONTENTS = {
    "screenshot": _screenshot,
    "sparse": _sparse,
    "dark_frame": lambda: (100 + np.random.default_rng(0).poisson(3, (32, 2048))).astype("u2"),
    "floats": lambda: picture(32, 400).astype("f4") / 255,
    "widened": lambda: picture(40, 600).astype("u2") * 257,
}


@pytest.mark.parametrize("name", [*CONTENTS, *MORE_CONTENTS])
def test_size_is_near_level_3s(cuda, name):
    pixels = content(name) if name in CONTENTS else MORE_CONTENTS[name]()
    rows = np.ascontiguousarray(pixels).reshape(len(pixels), -1).view("u1")
    factor = 1.12 if name == "floats" else 1.1
    assert_near_level_3(rows, cuda, factor)
    assert_near_level_3(rows[len(rows) // 2 :][: max(8192 // rows.shape[1], 1)], cuda)


@pytest.mark.parametrize("seed", range(8))
def test_gdal_and_tifffile_read_any_layout(cuda, seed):
    rasterio = pytest.importorskip("rasterio")
    rng = np.random.default_rng(seed)
    dtype = ["u1", "u2", "i4", "f4"][seed % 4]
    pixels = (picture(*rng.integers(20, 150, 2)) >> rng.integers(7)).astype(dtype)
    options = {"tile": (64, 96)} if seed % 3 else {"rowsperstrip": int(rng.integers(1, 150))}
    options |= {"compression": "zstd", "predictor": seed >= 4, "photometric": "rgb"}
    data = wx.encode(wx.asarray(pixels, cuda), "tiff", fallback=False, **options)
    assert_same(tifffile.imread(io.BytesIO(data)), pixels)
    assert_reads(data, pixels, cuda)
    with (
        pytest.warns(rasterio.errors.NotGeoreferencedWarning),
        rasterio.open(io.BytesIO(data)) as file,
    ):
        assert_same(file.read().transpose(1, 2, 0), pixels)


def test_a_strip_does_not_depend_on_its_neighbours(cuda):
    rows = runs(np.random.default_rng(4), 3 * 20001, 5, 7).reshape(3, -1)
    data = wx.encode(rows, "tiff", compression="zstd", rowsperstrip=1, fallback=False)
    assert list(tiffs.strips_of(data)) == [framed(row, cuda) for row in rows]


def test_a_level_selects_the_library(cuda):
    pixels = picture(60, 70)
    array, options = wx.asarray(pixels, cuda), {"compression": "zstd"}
    by_library = wx.encode(pixels, "tiff", device="cpu", **options)
    assert wx.encode(array, "tiff", **options) != by_library
    assert wx.encode(array, "tiff", compressionargs={"level": 3}, **options) == by_library
    with pytest.raises(wx.UnsupportedError, match="with a level is compressed on the CPU only"):
        wx.encode(array, "tiff", compressionargs={"level": 3}, fallback=False, **options)

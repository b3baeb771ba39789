"""Seeded TIFF files of every build, whole and sliced. A fallback is a failure."""

import io
import random

import numpy as np
import pytest
from PIL import Image

import warpix as wx
from support import tiffs
from support.checks import ROUTES, assert_all_read, assert_reads, assert_same, difference
from support.environment import has_real_gpu
from support.tiff_samples import (
    DTYPES,
    FLOATS,
    INTEGERS,
    by_pillow,
    random_cut,
    random_file,
    random_index,
    values,
)

ROUNDS = 3 if has_real_gpu() else 1


def check_cases(cases, device, rng):
    """Reads (name, file, array) triples as one batch, and then a random slice of each."""
    assert_all_read({name: (data, want) for name, data, want in cases}, device)
    for name, data, want in cases:
        index = random_index(rng, want.shape)
        part = wx.read(data, device=device, fallback=False, index=index)
        problem = difference(part, np.asarray(want[index]))
        assert (problem, part.route) == (None, ROUTES[device]), f"{name} {index}"


@pytest.mark.parametrize("codec", tiffs.LOSSLESS)
def test_any_build(device, codec):
    rng = random.Random(codec)
    check_cases([random_file(rng, codec) for _ in range(30 * ROUNDS)], device, rng)


@pytest.mark.parametrize("codec", tiffs.LOSSLESS)
def test_tifffile_agrees_with_the_arrays_of_any_build(codec):
    pytest.importorskip("imagecodecs")
    tifffile = pytest.importorskip("tifffile")
    rng = random.Random(codec)
    for name, data, want in (random_file(rng, codec) for _ in range(30)):
        assert difference(tifffile.imread(io.BytesIO(data)), want) is None, name


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("samples", [1, 3, 4])
def test_every_dtype_and_predictor_on_long_rows(device, order, samples):
    """The sums cross warps and blocks, and wrap around."""
    pairs = [(dtype, 2) for dtype in INTEGERS + FLOATS] + [(dtype, 3) for dtype in FLOATS]
    cases = {}
    for dtype, predictor in pairs:
        want = values((2, 2501, samples), dtype).squeeze()
        page = tiffs.page(want, "packbits", predictor=predictor, order=order)
        cases[dtype, predictor] = tiffs.tiff(page), want
    assert_all_read(cases, device)


def test_every_packed_depth(device):
    cases = {}
    for bits in range(2, 33):
        want = values((5, 43, 3), np.min_scalar_type(2**bits - 1), bits=bits)
        cases[bits] = tiffs.tiff(tiffs.page(want, bits=bits, rows=2)), want
    assert_all_read(cases, device)


@pytest.mark.parametrize("signed", [False, True])
def test_integers_of_every_depth(device, signed):
    rng = np.random.default_rng(3)
    for bits in range(2, 65):
        dtype = np.dtype(f"{'i' if signed else 'u'}{np.min_scalar_type(2**bits - 1).itemsize}")
        low = -(2 ** (bits - 1)) if signed else 0
        want = rng.integers(low, low + 2**bits - 1, (3, 37), dtype, endpoint=True)
        want[0, :2] = low, low + 2**bits - 1
        data = tiffs.tiff(tiffs.page(want, "packbits", bits=bits))
        got = wx.read(data, device=device, fallback=False).numpy()
        assert got.dtype == dtype, bits
        assert np.array_equal(got, want), bits


@pytest.mark.parametrize("planar", [False, True])
def test_hundreds_of_channels(device, planar):
    pixels = values((5, 9, 600), "i2")
    data = tiffs.tiff(tiffs.page(pixels, "packbits", predictor=2, planar=planar))
    want = pixels.transpose(2, 0, 1) if planar else pixels
    assert_reads(data, want, device)
    assert_reads(data, want[::-2, 1:, 3::2], device, index=np.s_[::-2, 1:, 3::2])


@pytest.mark.parametrize("index", [np.s_[0:0], np.s_[:, 9:3], np.s_[1, :, 99:]], ids=str)
def test_an_empty_slice(device, index):
    want = values((2, 10, 12))
    assert_reads(tiffs.tiff(*map(tiffs.page, want)), want[index], device, index=index)


@pytest.mark.parametrize("codec", tiffs.LOSSLESS)
def test_files_by_tifffile(device, codec):
    tifffile = pytest.importorskip("tifffile")
    plain = codec in ("none", "deflate")
    if not plain:
        pytest.importorskip("imagecodecs")
    rng, cases = random.Random(codec), []
    for seed in range(10 * ROUNDS):
        dtype, height, width = rng.choice(DTYPES), rng.randint(2, 50), rng.randint(5, 70)
        lead = rng.choice([(), (2,), (2, 1, 2)])
        planar, samples = rng.choice([(None, 0), (None, 0), ("contig", 3), ("separate", 2)])
        page = {None: (height, width), "contig": (height, width, 3)}
        want = values(lead + page.get(planar, (samples, height, width)), dtype, seed)
        cut = random_cut(rng, height)
        predictable = codec != "none" and dtype in (INTEGERS if plain else INTEGERS + FLOATS)
        options = {
            "compression": tiffs.CODECS[codec],
            "predictor": predictable and dtype not in ("u8", "i8") and rng.random() < 0.7,
            "photometric": "rgb" if samples == 3 else "minisblack",
            "planarconfig": planar,
            "tile": cut.get("tile"),
            "rowsperstrip": cut.get("rows"),
            "byteorder": rng.choice("<>"),
            "bigtiff": rng.random() < 0.3,
        }
        out = io.BytesIO()
        tifffile.imwrite(out, want, **options)
        cases.append((f"{dtype} {want.shape} {options}", out.getvalue(), want))
    check_cases(cases, device, rng)


@pytest.mark.parametrize("compression", ["packbits", "tiff_lzw", "tiff_adobe_deflate"])
def test_files_by_libtiff(device, compression):
    rng, cases = random.Random(compression), []
    kinds = [("?", 1), ("u1", 1), ("u1", 2), ("u1", 3), ("u1", 4), ("u2", 1), ("i4", 1), ("f4", 1)]
    for seed, (dtype, samples) in enumerate(kinds * 2 * ROUNDS):
        want = values((rng.randint(2, 60), rng.randint(2, 90), samples), dtype, seed).squeeze()
        tags = {tiffs.ROWS_PER_STRIP: rng.choice([1, 5, 64])}
        if compression != "packbits" and dtype != "?":
            tags[tiffs.PREDICTOR] = rng.choice([1, 2, 3 if dtype == "f4" else 2])
        data = by_pillow(want, compression=compression, tiffinfo=tags)
        cases.append((f"{dtype} {want.shape} {tags}", data, want))
    check_cases(cases, device, rng)


@pytest.mark.filterwarnings("ignore:Dataset has no geotransform")
@pytest.mark.parametrize("codec", tiffs.LOSSLESS)
def test_files_by_gdal(device, codec):
    rasterio = pytest.importorskip("rasterio")
    rng, cases = random.Random(codec), []
    for seed in range(10):
        dtype = rng.choice([dtype for dtype in DTYPES if dtype != "f2"])
        bits = {"u1": 3, "u2": 11, "u4": 19}.get(dtype) if rng.random() < 0.5 else None
        shape = rng.choice([1, 2, 3, 7]), rng.randint(2, 50), rng.randint(2, 70)
        pixels = values(shape, dtype, seed, bits)
        options = {
            "compress": codec,
            "interleave": rng.choice(["pixel", "band"]),
            "endianness": rng.choice(["little", "big"]),
            "bigtiff": rng.choice(["yes", "no"]),
        }
        options |= rng.choice([{"tiled": True, "blockxsize": 32}, {}]) | {"blockysize": 16}
        if bits:
            options["nbits"] = bits
        elif codec not in ("none", "packbits") and dtype[0] != "c":
            options["predictor"] = rng.choice([1, 2, 3 if dtype in FLOATS else 2])
        size = dict(zip(("count", "height", "width"), shape, strict=True))
        with rasterio.MemoryFile() as file:
            with file.open(driver="GTiff", dtype=pixels.dtype, **size, **options) as dataset:
                dataset.write(pixels)
            data = file.read()
        want = pixels.transpose(1, 2, 0) if options["interleave"] == "pixel" else pixels
        cases.append((f"{dtype} {shape} {options}", data, want.squeeze()))
    check_cases(cases, device, rng)


def test_pages_by_libtiff(device):
    want = values((5, 20, 30))
    first, *others = map(Image.fromarray, want)
    data = by_pillow(first, compression="tiff_lzw", save_all=True, append_images=others)
    assert_reads(data, want, device)
    assert_reads(data, want[3], device, page=3)
    assert_reads(data, want[-1, 2:9], device, page=-1, region=(2, 0, 7, 30))


def test_default_options_give_the_same_pixels(device):
    rng = random.Random(0)
    cases = [random_file(rng, codec) for codec in tiffs.LOSSLESS for _ in range(4)]
    batch = wx.read_batch([data for _, data, _ in cases], device=device)
    for image, (_, _, want) in zip(batch, cases, strict=True):
        assert_same(image, want)

"""The reading options on TIFF files: colour, orientation, layout, arithmetic and destinations."""

import random

import numpy as np
import pytest

import warpix as wx
from support import tiffs
from support.checks import ROUTES, assert_all_read, assert_reads, assert_same, difference
from support.images import jpeg, noise, picture, pillow
from support.oracle import converted, expected, oriented, window
from support.tiff_samples import jpeg_page, random_cut, values

RGB16 = values((21, 35, 3))


def file_of(pixels, **options):
    return tiffs.tiff(tiffs.page(pixels, "deflate", **options))


def colour_files():
    """By name: files of up to 8 bits, which Pillow reads too."""

    def coded(samples, photometric, extra=None, **options):
        tags = {tiffs.PHOTOMETRIC: photometric, tiffs.EXTRA_SAMPLES: extra}
        return file_of(noise(21, 35, samples), tags=tags, **options)

    def indexed(bits):
        palette = tuple((257 * noise(3, 2**bits, 1).astype(int)).ravel().tolist())
        tags = {tiffs.PHOTOMETRIC: tiffs.INDEXED, tiffs.PALETTE: palette}
        return file_of(noise(21, 35, 1) >> 8 - bits, bits=bits, tags=tags)

    bilevel = noise(21, 35, 1) > 99
    return {
        "grey": coded(1, tiffs.BLACK_IS_ZERO),
        "min-is-white": coded(1, tiffs.WHITE_IS_ZERO),
        "grey and alpha": coded(2, tiffs.BLACK_IS_ZERO, 2),
        "rgb": coded(3, tiffs.RGB, tile=(16, 16)),
        "rgba": coded(4, tiffs.RGB, 2),
        "rgb and an unspecified sample": coded(4, tiffs.RGB, 0),
        "cmyk": coded(4, tiffs.CMYK),
        "palette": indexed(8),
        "4-bit palette": indexed(4),
        "bilevel": file_of(bilevel),
        "bilevel min-is-white": file_of(bilevel, tags={tiffs.PHOTOMETRIC: tiffs.WHITE_IS_ZERO}),
        "4-bit grey": file_of(noise(21, 35, 1) >> 4, bits=4),
    }


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
def test_mode_is_pillows_convert(device, mode):
    cases = {name: (data, pillow(data, mode)) for name, data in colour_files().items()}
    page, want = jpeg_page(40, 50, "4:2:0", tile=(32, 32))
    cases["jpeg"] = tiffs.tiff(page), pillow(file_of(want), mode)
    assert_all_read(cases, device, mode=mode)


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
@pytest.mark.parametrize(("samples", "photometric"), [(3, tiffs.RGB), (4, tiffs.CMYK)])
def test_mode_on_planar_files(device, mode, samples, photometric):
    tags = {tiffs.PHOTOMETRIC: photometric, tiffs.EXTRA_SAMPLES: None}
    data = file_of(noise(21, 35, samples), planar=True, rows=8, tags=tags)
    assert_reads(data, expected(data, mode=mode, layout="HWC"), device, mode=mode, layout="HWC")


def test_nothing_is_converted_unasked(device):
    files = colour_files()
    for name in ("min-is-white", "palette"):
        assert_reads(files[name], noise(21, 35, 1), device)
    assert_reads(files["cmyk"], noise(21, 35, 4), device)
    assert_reads(file_of(RGB16, tags={tiffs.ORIENTATION: 6}), RGB16, device)


@pytest.mark.parametrize(
    ("dtype", "bits", "opaque"),
    [
        ("u2", None, 2**16 - 1),
        ("u2", 12, 2**12 - 1),
        ("i2", None, 2**15 - 1),
        ("u4", None, 2**32 - 1),
        ("u8", None, 2**64 - 1),
        ("f2", None, 1),
        ("f4", None, 1),
        ("f8", None, 1),
    ],
)
def test_modes_keep_deep_samples(device, dtype, bits, opaque):
    rgb = values((21, 35, 3), dtype, bits=bits)
    rgba = np.dstack([rgb, np.full((21, 35), opaque, dtype)])
    assert_reads(file_of(rgb, bits=bits), rgba, device, mode="RGBA")
    assert_reads(file_of(rgb, bits=bits, planar=True), rgba, device, mode="RGBA", layout="HWC")
    assert_reads(file_of(rgba, bits=bits), rgb, device, mode="RGB")
    assert_reads(file_of(rgb[..., 0], bits=bits), rgb[..., [0, 0, 0]], device, mode="RGB")


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orient_comes_before_region(device, orientation):
    page, decoded = jpeg_page(21, 35, "4:2:0", tile=(16, 16))
    for one, pixels in ((page, decoded), (tiffs.page(RGB16, "lzw", tile=(16, 16)), RGB16)):
        one.tags[tiffs.ORIENTATION] = orientation
        data, want, region = tiffs.tiff(one), oriented(pixels, orientation), (3, -2, 30, 19)
        assert_reads(data, want, device, orient=True)
        assert_reads(data, window(want, region, 7), device, orient=True, region=region, fill=7)


@pytest.mark.parametrize("planar", [False, True])
def test_layout_places_the_samples_axis(device, planar):
    stack = values((2, 21, 35, 3))
    data = tiffs.tiff(*(tiffs.page(one, "lzw", planar=planar, rows=8) for one in stack))
    assert_reads(data, stack, device, layout="HWC")
    assert_reads(data, stack.transpose(0, 3, 1, 2), device, layout="CHW")
    assert_reads(data, stack[1].transpose(2, 0, 1), device, layout="CHW", index=1)


def test_layout_adds_a_channel_axis_or_takes_c(device):
    planes = values((6, 21, 35))
    pages = list(map(tiffs.page, planes))
    assert_reads(tiffs.tiff(*pages), planes[..., None], device, layout="HWC")
    assert_reads(tiffs.tiff(*pages), planes[:, None], device, layout="CHW")
    pages[0].tags[tiffs.DESCRIPTION] = "ImageJ=1.54f\nimages=6\nchannels=2\nslices=3\n"
    want = planes.reshape(3, 2, 21, 35).transpose(0, 2, 3, 1)
    assert_reads(tiffs.tiff(*pages), want, device, layout="HWC")
    per_channel = {"mean": (0.25, 0.5), "std": (2, 4)}
    normalised = converted(want, bits=16, **per_channel).transpose(0, 3, 1, 2)
    assert_reads(tiffs.tiff(*pages), normalised, device, **per_channel)


@pytest.mark.parametrize(
    "options",
    [
        {"dtype": "float32"},
        {"dtype": "uint8"},
        {"dtype": "int16"},
        {"dtype": "float16", "scale": 0.125},
        {"dtype": "uint8", "scale": 1 / 257},
        {"scale": True},
        {"mean": (0.4, 0.5, 0.6), "std": (0.2, 0.3, 0.4)},
        {"mean": 1000, "std": 3, "scale": False, "dtype": "float64"},
    ],
    ids=str,
)
def test_arithmetic(device, options):
    cases = {}
    for dtype, bits in (("u1", 8), ("u1", 4), ("u2", 12), ("u2", 16)):
        pixels = values((21, 35, 3), dtype, bits=bits)
        want = converted(pixels, bits=bits, **options)
        for planar in (False, True):
            cases[bits, planar] = file_of(pixels, bits=bits, planar=planar), want
    assert_all_read(cases, device, layout="HWC", **options)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("region", [(-1, -45, 6, 1300), (1, 700, 2, 33), (-2, 5, 9, 1)], ids=str)
def test_floats_of_long_and_short_rows_between_fill(device, dtype, region):
    steps = {"dtype": dtype, "mean": (0.4, 0.5, 0.6), "std": (0.2, 0.3, 0.4)}
    cases = {}
    for stored, bits in (("u1", 8), ("u2", 16)):
        for samples in (1, 3):
            pixels = values((3, 1100, samples), stored)
            rgb = window(np.broadcast_to(pixels, (3, 1100, 3)), region, 9)
            cases[bits, samples] = file_of(pixels), converted(rgb, bits=bits, **steps)
    assert_all_read(cases, device, mode="RGB", region=region, fill=9, **steps)


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "f2", "f4", "f8"])
def test_casts_round_and_saturate(device, dtype):
    pixels = np.linspace(-127, 127, 21 * 35).reshape(21, 35).astype(dtype)
    for options in ({"dtype": "uint8"}, {"dtype": "int8", "scale": 2.5}):
        assert_reads(file_of(pixels), converted(pixels, **options), device, **options)


@pytest.mark.parametrize("dtype", ["u4", "i8", "f8"])
def test_asking_for_the_files_own_dtype_loses_nothing(device, dtype):
    pixels = values((9, 20), dtype)
    assert_reads(file_of(pixels), pixels, device, dtype=pixels.dtype)


def test_a_stack_of_tiff_and_jpeg(device):
    pixels, photo = picture(21, 35), jpeg(picture(21, 35, seed=1))
    good = file_of(pixels, planar=True)
    files = [good, photo, file_of(pixels[1:]), good[:-200], file_of(pixels[..., 0])]
    batch = wx.read_batch(
        files,
        device=device,
        fallback=False,
        mode="RGB",
        layout="HWC",
        stack=True,
        on_error="collect",
    )
    assert sorted(batch.errors) == [2, 3]
    want = [pixels, pillow(photo), 0 * pixels, 0 * pixels, pixels[..., [0, 0, 0]]]
    assert_same(batch.stacked, np.stack(want))
    assert batch.routes[0] == batch.routes[1] == ROUTES[device]


@pytest.mark.parametrize("fallback", [False, True])
@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_a_strided_destination(device, dtype, fallback):
    stack = values((2, 21, 35, 3))
    data = tiffs.tiff(*(tiffs.page(one, "lzw", tile=(16, 16), predictor=2) for one in stack))
    want, part = np.ones((2, 24, 70, 4), dtype), np.s_[::-1, 3:, ::2, 1:]
    whole = wx.asarray(want.copy(), device=device)
    wx.read(data, out=whole[part], fallback=fallback)
    want[part] = stack
    assert_same(whole, want)


def test_a_destination_of_another_shape_is_refused(device):
    out = wx.asarray(np.ones((21, 34, 3), "u2"), device=device)
    with pytest.raises(ValueError, match="35"):
        wx.read(file_of(RGB16), out=out)
    assert out.numpy().all()


def test_the_pixel_limit_counts_what_is_decoded(device):
    want = values((64, 64))
    data = file_of(want, tile=(16, 16))
    with pytest.raises(wx.LimitError, match="max_pixels"):
        wx.read(data, device=device, max_pixels=1000)
    assert_reads(data, want[:16, :16], device, max_pixels=1000, region=(0, 0, 16, 16))


def random_steps(rng, stack, orientation):
    """Options for a stack of the shape (I, Y, X, S), and what they give in the layout HWC."""
    options, want = {}, stack
    if rng.random() < 0.6:
        steps = (rng.choice([1, 1, 2, 5, -1, -3]) for _ in range(3))
        options["index"] = tuple(slice(rng.choice([None, 1, -2]), None, step) for step in steps)
        want = want[options["index"]]
    if rng.random() < 0.5:
        options["orient"] = True
        want = np.stack([oriented(image, orientation) for image in want])
    if want.shape[3] == 3 and rng.random() < 0.3:
        options["mode"] = "RGBA"
        want = np.concatenate([want, np.full_like(want[..., :1], 255)], 3)
    if rng.random() < 0.6:
        corner = (rng.randint(-8, length + 2) for length in want.shape[1:3])
        options |= {"region": (*corner, rng.randint(1, 30), rng.randint(1, 30)), "fill": 9}
        want = np.stack([window(image, options["region"], 9) for image in want])
    arithmetic = rng.choice([{}, {}, {"dtype": "int16"}, {"mean": 0.5, "std": 0.25}])
    return options | arithmetic, converted(want, **arithmetic)


def test_the_steps_combine_in_their_order(device):
    rng = random.Random(0)
    for seed in range(40):
        stack, orientation = values((3, 23, 37, rng.choice([1, 3])), "u1", seed), seed % 8 + 1
        build = random_cut(rng, 23) | {"planar": seed % 3 == 0, "codec": "packbits"}
        pages = (tiffs.page(one, tags={tiffs.ORIENTATION: orientation}, **build) for one in stack)
        options, want = random_steps(rng, stack, orientation)
        if build["planar"] and stack.shape[3] > 1 and "index" in options:
            options["index"] = (options["index"][0], ..., *options["index"][1:])
        options["layout"] = rng.choice(["HWC", "CHW"])
        want = want.transpose(0, 3, 1, 2) if options["layout"] == "CHW" else want
        image = wx.read(tiffs.tiff(*pages), device=device, fallback=False, **options)
        assert difference(image, want) is None, (build, orientation, options)

"""Every kind of PNG gives Pillow's pixels, on both routes and through every way of reading."""

import io
import zlib

import numpy as np
import pytest
from PIL import Image

import warpix as wx
from support import png_files as files
from support.checks import ROUTES, assert_all_read, assert_reads, assert_same, scratch_capped
from support.images import jpeg, picture, pillow
from support.png_files import GREY, GREY_ALPHA, KINDS, PALETTE, RGB, RGBA, png, random_png
from support.ways import assert_ways_agree

MODES = [None, "L", "RGB", "RGBA"]
each_kind = pytest.mark.parametrize(("colour", "depth"), KINDS)


def with_mode(samples, alpha, mode):
    """Grey or RGB samples of any depth, converted by Pillow's formulas."""
    rgb = np.broadcast_to(samples, (*samples.shape[:2], 3))
    luma = (rgb @ np.array([19595, 38470, 7471]) + 32768) >> 16
    return {"L": luma, "RGB": rgb, "RGBA": np.dstack([rgb, alpha])}[mode].astype(samples.dtype)


def key_alpha(samples, transparent, opaque):
    return np.where(transparent & (samples == samples[0, 0]).all(2), 0, opaque)


def wanted(data, samples, colour, depth, transparent, mode):
    """Pillow's pixels, but for 16-bit grey under a mode, and with the standard's colour keys."""
    if mode and (colour, depth) == (GREY, 16):
        return with_mode(samples, key_alpha(samples, transparent, 65535), mode)
    pixels = pillow(data, mode).copy()
    if mode == "RGBA" and colour in (GREY, RGB):
        pixels[..., 3] = key_alpha(samples, transparent, 255)
    return pixels.view(np.uint8) > 0 if pixels.dtype == bool else pixels


@pytest.mark.filterwarnings("ignore:Palette images with Transparency")
@pytest.mark.parametrize("mode", MODES)
def test_pixels_are_pillows(mode, device):
    rng, cases = np.random.default_rng(0), {}
    for seed, (colour, depth) in enumerate(KINDS * 4):
        interlaced, transparent = bool(seed & 1), bool(seed & 2)
        height, width = rng.integers(1, rng.choice([6, 80], 2)).tolist()
        data, samples = random_png(
            seed, colour, depth, height, width, transparent, interlaced=interlaced
        )
        name = f"type {colour}, {depth} bits, {height} x {width}, {interlaced=}, {transparent=}"
        cases[name] = data, wanted(data, samples, colour, depth, transparent, mode)
    assert_all_read(cases, device, mode=mode)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("colour", [GREY, RGB, GREY_ALPHA, RGBA])
def test_full_depth_gives_the_stored_samples(colour, mode, device):
    data, want = random_png(1, colour, 16, 9, 21, transparent=True)
    if mode and colour in (GREY, RGB):
        want = with_mode(want, key_alpha(want, True, 65535), mode)
    elif mode:
        want = with_mode(want[..., :-1], want[..., -1], mode)
    assert_reads(data, want.squeeze(), device, full_depth=True, mode=mode)
    assert_ways_agree(data, device=device, full_depth=True, mode=mode)


@each_kind
def test_every_way_of_reading_agrees(colour, depth, device):
    data, _ = random_png(2, colour, depth, 11, 19, transparent=True)
    sizes = [{}, {"resize": (7, 30)}, {"region": (-2, 9, 8, 13), "fill": 1, "flip": True}]
    for mode in MODES:
        for options in [*sizes, {"scale": True, "layout": "CHW"}]:
            route = assert_ways_agree(data, device=device, mode=mode, **options)[0]
            assert route == ROUTES[device]


@pytest.mark.parametrize("filters", [[0], [1], [2], [3], [4], [4] * 63 + [1]], ids=lambda f: f[-1])
def test_each_filter_carries_across_many_rows_and_columns(filters, device):
    cases = {}
    for colour, depth in [(GREY, 8), (GREY, 16), (RGB, 8), (RGBA, 8), (RGB, 16), (RGBA, 16)]:
        width = 1100 * 8 // (depth * files.SAMPLES[colour])
        data, samples = random_png(3, colour, depth, 67, width, filters=filters)
        cases[colour, depth] = data, samples.squeeze()
    assert_all_read(cases, device, full_depth=True)


@pytest.mark.parametrize("colour", [GREY, RGB, PALETTE, GREY_ALPHA, RGBA])
@pytest.mark.parametrize("mode", [None, "RGB", "RGBA"])
@pytest.mark.filterwarnings("ignore:Palette images with Transparency")
def test_a_resized_region_is_pillows(colour, mode, device):
    data, _ = random_png(4, colour, 8, transparent=True, interlaced=True)
    image = Image.open(io.BytesIO(data))
    image = (image.convert(mode) if mode else image).crop((11, 3, 51, 33))
    want = np.asarray(image.resize((17, 11), Image.Resampling.BILINEAR))
    assert_reads(data, want, device, region=(3, 11, 30, 40), resize=(11, 17), mode=mode)


def test_an_index_applies_to_the_samples_before_the_mode(device):
    data, _ = random_png(5, PALETTE, 4)
    assert_reads(data, pillow(data, "RGB")[:, 3:9], device, index=np.s_[..., 3:9], mode="RGB")
    data, samples = random_png(5, GREY_ALPHA, 8)
    assert_reads(data, samples[..., [1, 1, 1]], device, index=np.s_[..., 1], mode="RGB")


@pytest.mark.parametrize("side", ["before", "after"])
def test_a_misplaced_or_long_trns_chunk_counts_as_in_pillow(side, device):
    for colour, body in [(PALETTE, bytes(range(200))), (GREY, b"\0\7" + bytes(300))]:
        chunks = {"before": files.chunk(b"PLTE", bytes(768)), "after": b""}
        chunks[side] += files.chunk(b"tRNS", body)
        data = png(np.arange(60, dtype=np.uint8).reshape(6, 10, 1), colour, 8, **chunks)
        assert (pillow(data, "RGBA")[..., 3] == 0).sum() == 1
        assert_reads(data, pillow(data, "RGBA"), device, mode="RGBA")
        assert_ways_agree(data, device=device, mode="RGBA")


def test_streams_of_any_writer(device):
    pixels = picture(70, 90)
    header, rows = files.ihdr(70, 90, RGB, 8), files.filtered_rows(pixels, 8)
    fixed = zlib.compressobj(strategy=zlib.Z_FIXED)
    stream, empty = zlib.compress(rows), files.chunk(b"IDAT")
    Image.fromarray(pixels).save(by_pillow := io.BytesIO(), "PNG", optimize=True)
    frames = {"save_all": True, "append_images": [Image.fromarray(pixels[::-1])]}
    Image.fromarray(pixels).save(animation := io.BytesIO(), "PNG", **frames)
    variants = {
        "pillow": by_pillow.getvalue(),
        "animation": animation.getvalue(),
        "stored": files.assemble(header, zlib.compress(rows, 0)),
        "fixed codes": files.assemble(header, fixed.compress(rows) + fixed.flush()),
        "tiny chunks": files.assemble(header, stream, chunk_size=7),
        "empty chunks": files.assemble(header, stream, before=empty, after=empty),
        "a window that is declared too small": files.assemble(header, b"\x08\x1d" + stream[2:]),
        "bytes behind the stream": files.assemble(header, stream + b"padding"),
        "no IEND": files.assemble(header, stream)[:-12],
        "no last CRC": files.assemble(header, stream)[:-16],
        "a trailer": files.assemble(header, stream) + b"IDAT" * 99,
        "unknown chunks": png(pixels, RGB, 8, before=files.chunk(b"ABCD", b"IDAT" * 3000)),
        "a suggested palette": png(pixels, RGB, 8, before=files.chunk(b"PLTE", bytes(30))),
        "gamma": png(pixels, RGB, 8, before=files.chunk(b"gAMA", b"\0\1\0\0")),
    }
    assert_all_read(
        {name: (data, pixels) for name, data in variants.items()}, device, salvage=False
    )


@pytest.mark.parametrize(
    ("width", "surplus", "flood"),
    [(9, 99, 0), (140_000, 0, 0), (9000, 0, 4500)],
    ids=["surplus rows", "very wide", "a flood of chunks"],
)
def test_what_the_kernels_decline_takes_the_library(width, surplus, flood, cuda):
    pixels = picture(1, width, 1)
    stream = zlib.compress(files.filtered_rows(pixels[..., None], 8) + bytes(surplus), 0)
    tiny = b"".join(files.chunk(b"IDAT", bytes([b])) + files.chunk(b"IDAT") for b in stream[:flood])
    data = files.assemble(files.ihdr(1, width, GREY, 8), stream[flood:], before=tiny)
    image = wx.read(data, device=cuda, salvage=False)
    assert image.route == "cpu"
    with pytest.raises((wx.UnsupportedError, wx.LimitError), match="fallback is turned off"):
        wx.read(data, device=cuda, fallback=False)
    assert_same(image, pixels)


def test_sources_of_every_kind_in_one_batch(device, tmp_path):
    data, pixels = random_png(6, RGB, 8, 300, 400)
    (path := tmp_path / "a.png").write_bytes(data)
    on_device = wx.asarray(np.frombuffer(data, np.uint8), device)
    photo = jpeg(picture(20, 30))
    cases = {"path": (path, pixels), "jpeg": (photo, pillow(photo)), "array": (on_device, pixels)}
    assert_all_read(cases | {"open": (wx.open(path), pixels), "bytes": (data, pixels)}, device)


def test_an_image_above_the_scratch_cap(cuda):
    pixels = picture(900, 1000, 4)
    data = png(pixels, RGBA, 8, filters=[1])
    with scratch_capped(4 << 20):
        assert_same(wx.read(data, device=cuda), pixels)

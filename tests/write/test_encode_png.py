"""PNG files that we write hold the array exactly, for Pillow and libpng, and are small."""

import io
import itertools
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageDraw, ImageFont

import warpix as wx
from support.checks import assert_reads, scratch_capped
from support.encoding import on_route, to_bytes
from support.images import picture
from support.written import needs_codecs, noise, same, scattered


def chunks(data):
    """The (name, body) of each chunk, whose CRC is checked."""
    assert data[:8] == b"\x89PNG\r\n\x1a\n"
    found, at = [], 8
    while at < len(data):
        (size,) = struct.unpack_from(">I", data, at)
        covered = data[at + 4 : at + 8 + size]
        assert data[at + 8 + size : at + 12 + size] == struct.pack(">I", zlib.crc32(covered))
        found.append((covered[:4], covered[4:]))
        at += 12 + size
    assert found[-1] == (b"IEND", b"")
    return found


def filters(data, height):
    rows = zlib.decompress(b"".join(body for name, body in chunks(data) if name == b"IDAT"))
    return set(rows[:: len(rows) // height])


def written(pixels, device, **options):
    return wx.encode(wx.asarray(pixels, device), "png", **on_route(device), **options)


def assert_holds(data, pixels):
    chunks(data)
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    same(wx.read(data, device="cpu", full_depth=True, salvage=False), pixels)
    if pixels.dtype != np.uint16 or pixels.ndim == 2:
        same(Image.open(io.BytesIO(data)), pixels)


def deep(pixels):
    return pixels.astype(np.uint16) * 251 + 7


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_libpng_reads_every_kind(channels, dtype, device):
    pixels = picture(37, 53, 4)[..., :channels]
    pixels = deep(pixels) if dtype == "uint16" else pixels
    data = written(pixels, device)
    same(needs_codecs().png_decode(data), pixels.squeeze())
    assert_holds(data, pixels)
    assert_reads(data, pixels.squeeze(), device, full_depth=True)


def test_a_batch_of_any_sizes_dtypes_and_strides(device):
    rng = np.random.default_rng(0)
    images = []
    for height, width in itertools.product([1, 2, 33], [1, 2, 7, 8, 9, 70]):
        shape = (height, width, int(rng.integers(1, 5)))
        images += [noise(rng, shape, "uint8"), noise(rng, shape[:2], "uint8") > 99]
        images += [noise(rng, shape, "uint16") >> int(rng.integers(16))] * 2
    arrays = [scattered(rng, image, device) for image in images]
    for data, image in zip(wx.encode_batch(arrays, "png", **on_route(device)), images, strict=True):
        assert_holds(data, image)


@pytest.mark.parametrize("shape", [(1, 40_000), (9000, 1), (3, 17_000)])
def test_long_rows_and_columns(shape, device):
    pixels = picture(*shape, 1)
    assert_holds(written(pixels, device), pixels)


def test_streams_that_end_around_a_chunk(device):
    """Noise is stored, so each further byte of it is one more byte of the stream."""
    row = noise(np.random.default_rng(1), (1, 65_536), "uint8")
    overhead = sum(len(body) for name, body in chunks(written(row, device)) if name == b"IDAT")
    overhead -= row.size
    images = [row[:, : row.size - overhead + more] for more in range(-1, 9)]
    files = wx.encode_batch([wx.asarray(i, device) for i in images], "png", **on_route(device))
    for data, image in zip(files, images, strict=True):
        assert_holds(data, image)
    last_sizes = {len(chunks(data)[-2][1]) for data in files}
    assert {65_536, 1} <= last_sizes


def test_both_routes_choose_among_all_filters_alike(cuda):
    rng = np.random.default_rng(2)
    y, x = np.mgrid[:8, :200]
    walk = rng.integers(-2, 3, (8, 200))
    bands = [x // 50 * 9 + 0 * y, walk.cumsum(1), rng.integers(0, 256, 200) + y]
    bands += [100 + rng.integers(0, 40, (8, 200)), (x * 37 % 101) + (y * 53 % 71)]
    pixels = np.concatenate(bands).astype(np.uint8)
    files = [written(pixels, device) for device in ("cpu", cuda)]
    assert filters(files[0], len(pixels)) == {0, 1, 2, 3, 4}
    assert len({zlib.decompress(chunks(data)[1][1]) for data in files}) == 1


def test_channels_first_and_a_stack(device):
    stack = np.stack([picture(20, 30, seed=seed) for seed in range(3)])
    planes = wx.asarray(np.ascontiguousarray(stack.transpose(0, 3, 1, 2)), device)
    files = wx.encode_batch(planes, "png", layout="CHW", **on_route(device))
    for data, image in zip(files, stack, strict=True):
        assert_holds(data, image)


def test_host_arrays_go_through_the_kernels_and_may_stay_there(cuda):
    pixels = deep(picture(40, 50))
    file = wx.encode(pixels, "png", device=cuda, fallback=False)
    assert (file.device, file.route) == ("cuda:0", "gpu")
    assert_holds(to_bytes(file), pixels)


def test_an_image_above_the_scratch_cap_goes_to_the_cpu(cuda):
    small, large = picture(20, 20), picture(400, 400)
    arrays = [wx.asarray(pixels, cuda) for pixels in (small, large)]
    with scratch_capped(1 << 20):
        files = wx.encode_batch(arrays, "png", device=cuda)
        with pytest.raises(wx.LimitError, match="scratch cap"):
            wx.encode(arrays[1], "png", fallback=False)
    assert [file.route for file in files] == ["gpu", "cpu"]
    assert_holds(to_bytes(files[1]), large)


def mask():
    coarse = Image.fromarray(picture(12, 16, 1, seed=3))
    return np.asarray(coarse.resize((320, 240), Image.BICUBIC)) // 32


def screenshot():
    image = Image.new("RGB", (400, 160), (250, 250, 250))
    draw, rng = ImageDraw.Draw(image), np.random.default_rng(0)
    draw.rectangle((0, 0, 400, 20), (40, 60, 90))
    words = __doc__.split()
    for top in range(24, 160, 17):
        line = " ".join(rng.choice(words, rng.integers(3, 12)))
        draw.text((8, top), line, (20, 20, 20), ImageFont.load_default(13))
    return np.asarray(image)


@pytest.mark.parametrize(
    "make",
    [lambda: picture(200, 240), mask, lambda: mask() > 3, lambda: deep(mask()), screenshot],
    ids=["photo", "mask", "bool", "deep mask", "screenshot"],
)
def test_files_are_within_a_tenth_of_pillows(make, device):
    pixels = make()
    data = written(pixels, device)
    assert_holds(data, pixels)
    Image.fromarray(pixels).save(theirs := io.BytesIO(), "PNG")
    assert len(data) <= 1.1 * theirs.tell()


def test_the_level_serves_the_cpu():
    sizes = [len(written(mask(), "cpu", compress_level=level)) for level in (1, 9)]
    assert sizes[0] > 1.1 * sizes[1]


def test_metadata_is_where_pillow_finds_it(device):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif = Image.Exif()
    exif[274] = 6
    options = {"icc_profile": profile, "dpi": (300, 72), "exif": exif, "comment": "<µ> 写真\n"}
    images = [picture(9, 11), picture(5, 4)]
    arrays = [wx.asarray(image, device) for image in images]
    files = wx.encode_batch(arrays, "png", **on_route(device), **options)
    for data, pixels in zip(files, images, strict=True):
        assert_holds(data, pixels)
        image = Image.open(io.BytesIO(data))
        assert image.info["icc_profile"] == profile
        assert image.info["dpi"] == pytest.approx((300, 72), abs=0.02)
        assert (image.getexif()[274], image.info["Comment"]) == (6, options["comment"])
        assert dict(chunks(data))[b"eXIf"][:2] in (b"MM", b"II")


def test_a_comment_in_latin_1_stays_text():
    data = written(picture(2, 2), "cpu", comment=b"5 \xb5m")
    assert Image.open(io.BytesIO(data)).info["Comment"] == "5 µm"


def test_a_palette(device):
    colours = noise(np.random.default_rng(0), (3, 256), "uint8")
    data = written(mask(), device, colormap=colours.astype(np.uint16) * 257)
    assert_holds(data, mask())
    same(Image.open(io.BytesIO(data)).convert("RGB"), colours.T[mask()])


def test_write_takes_the_format_from_the_name(device, tmp_path):
    pixels = picture(20, 30, 4)
    wx.write(tmp_path / "a.PNG", wx.asarray(pixels, device), **on_route(device))
    assert_holds((tmp_path / "a.PNG").read_bytes(), pixels)
    grey_with_alpha = Image.fromarray(pixels).convert("LA")
    wx.write(file := io.BytesIO(), grey_with_alpha, format="png", **on_route(device))
    assert_holds(file.getvalue(), np.asarray(grey_with_alpha))
    assert wx.encode(pixels, "png", to="numpy", **on_route(device)).dtype == np.uint8


PALETTE = np.zeros((3, 256), np.uint16)


@pytest.mark.parametrize(
    ("shape", "dtype", "options", "words"),
    [
        ((4, 4, 5), "uint8", {}, "1 to 4 channels"),
        ((3, 8, 8), "uint8", {}, 'give layout="CHW"'),
        ((2, 3, 8, 3), "uint8", {}, "one image"),
        ((0, 4), "uint8", {}, "sides are 1 to"),
        ((4, 4), "float32", {}, "not float32; give a value range"),
        ((4, 4), "int64", {}, "not int64"),
        ((4, 4, 3), "bool", {}, "one channel of bool"),
        ((4, 4, 3), "uint8", {"colormap": PALETTE}, "one channel of uint8"),
        ((4, 4), "uint8", {"colormap": PALETTE[:, :16]}, "3 x 256"),
        ((4, 4), "uint8", {"comment": "a\0b"}, "NUL"),
        ((4, 4), "uint8", {"dpi": (1e9, 1)}, "resolution"),
    ],
)
def test_what_a_png_cannot_hold(shape, dtype, options, words):
    with pytest.raises(ValueError, match=words):
        wx.encode(np.zeros(shape, dtype), "png", device="cpu", **options)


@pytest.mark.parametrize(("option", "owner"), [("quality", "JPEG"), ("tile", "TIFF")])
def test_options_of_other_formats_are_named(option, owner):
    with pytest.raises(TypeError, match=f"{option}= is an option for {owner} files, not for PNG"):
        wx.encode(picture(4, 4), "png", **{option: 16})

"""The option `other`: formats that we do not decode, through the user's function."""

import gzip
import io
import os
import pickle
import threading

import numpy as np
import pytest
from PIL import Image

import warpix as wx
from support import tiffs
from support.checks import ROUTES, assert_same, scratch_capped
from support.images import encode, jpeg, noise, picture, pillow
from support.resizing import expected
from support.tiff_samples import values

PIXELS = picture(30, 40)
BMP, JPEG = encode(PIXELS, "BMP"), jpeg(PIXELS)
UNKNOWN_TIFF = tiffs.tiff(tiffs.page(PIXELS, tags={tiffs.COMPRESSION: 4242}))


def by_pillow(data):
    return Image.open(io.BytesIO(data))


def saved(image, file_format, **options):
    out = io.BytesIO()
    image.save(out, file_format, **options)
    return out.getvalue()


def test_only_foreign_files_are_handed_over(device, tmp_path):
    (tmp_path / "a.jpg").write_bytes(BMP)
    (tmp_path / "b.tif").write_bytes(UNKNOWN_TIFF)
    seen = []

    def other(data):
        seen.append(data)
        return PIXELS

    sources = [JPEG, BMP, tmp_path / "a.jpg", UNKNOWN_TIFF, tmp_path / "b.tif", JPEG[:700], b""]
    batch = wx.read_batch(sources, device=device, other=other, on_error="collect")
    assert sorted(seen) == sorted([BMP, UNKNOWN_TIFF] * 2)
    assert batch.routes == [ROUTES[device], "cpu", "cpu", "cpu", "cpu", None, None]
    for image in batch[1:5]:
        assert image.device.startswith(device)
        assert_same(image, PIXELS)


def test_png_files_are_handed_over_first(device):
    taken, left = encode(PIXELS, "PNG"), encode(PIXELS[:9], "PNG")
    seen = []

    def other(data):
        seen.append(data)
        return 255 - PIXELS if data == taken else None

    batch = wx.read_batch([taken, left], device=device, other=other)
    assert sorted(seen) == sorted([taken, left])
    assert_same(batch[0], 255 - PIXELS)
    assert_same(batch[1], PIXELS[:9])


def test_the_pixels_take_the_same_steps(device):
    rgba = Image.fromarray(noise(30, 40, 4))
    files = [JPEG, BMP, saved(rgba, "PNG"), saved(rgba.convert("LA"), "PNG"), encode(PIXELS, "GIF")]
    steps = {"region": (-3, 2, 30, 33), "fill": 4, "resize": 20, "center_crop": 19, "flip": True}
    for mode in ("L", "RGB", "RGBA"):
        options = {"mode": mode, "layout": "CHW", "mean": 0.5, **steps}
        batch = wx.read_batch(files, device=device, other=by_pillow, stack=True, **options)
        assert_same(batch.stacked, np.stack([expected(data, **options) for data in files]))
    out = wx.asarray(np.zeros((15, 40), "u1"), device=device)
    wx.read(BMP, other=by_pillow, index=np.s_[::2, :, 1], out=out)
    assert_same(out, PIXELS[::2, :, 1])


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
def test_pillows_odd_modes(mode):
    image = Image.fromarray(PIXELS)
    files = [
        saved(image.convert("1"), "PNG"),
        saved(image.quantize(9), "PNG"),
        saved(image.quantize(9), "PNG", transparency=2),
        saved(image.convert("L"), "PNG", transparency=128),
    ]
    inks = image.convert("CMYK")
    assert_same(
        wx.read(BMP, to="numpy", other=lambda _: inks, mode=mode), np.asarray(inks.convert(mode))
    )
    batch = wx.read_batch(files, to="numpy", other=by_pillow, mode=mode)
    for data, got in zip(files, batch, strict=True):
        assert_same(got, pillow(data, mode))


def test_a_pillow_images_orientation():
    exif = Image.Exif()
    exif[274] = 6
    data = encode(PIXELS, "PNG", exif=exif)
    assert_same(wx.read(data, to="numpy", other=by_pillow), PIXELS)
    assert_same(wx.read(data, to="numpy", other=by_pillow, orient=True), np.rot90(PIXELS, -1))


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", ">u2", "i4", "u8", "f2", "f4", "f8", "c8"])
@pytest.mark.parametrize("shape", [(5, 9), (5, 9, 2), (1, 1, 3), (4, 3, 7)], ids=str)
def test_any_dtype_and_strides(device, dtype, shape):
    native = np.dtype(dtype).newbyteorder("=")
    want = values(shape, native)[::-1]
    assert_same(
        wx.read(BMP, device=device, other=lambda _: want.astype(dtype)[:, ::-1]), want[:, ::-1]
    )


def test_bool_and_bfloat16_are_converted(device):
    mask = PIXELS[..., 0] > 128
    assert_same(wx.read(BMP, device=device, other=lambda _: mask, mode="L"), mask * np.uint8(255))
    halves = PIXELS.astype(pytest.importorskip("ml_dtypes").bfloat16)
    assert_same(wx.read(BMP, device=device, other=lambda _: halves, dtype="uint8"), PIXELS)


def test_many_files_with_errors_raised(device):
    arrays = [picture(4, 5, seed=i) for i in range(300)]
    files = [encode(array, "BMP") for array in arrays]
    threads = threading.active_count()
    batch = wx.read_batch(files, device=device, other=by_pillow, stack=True)
    assert_same(batch.stacked, np.stack(arrays))
    assert threading.active_count() == threads


def test_large_files_are_decoded_side_by_side(monkeypatch):
    monkeypatch.setenv("WARPIX_THREADS", "2")
    data, both = encode(noise(100, 100), "BMP"), threading.Barrier(2, timeout=60)

    def other(data):
        both.wait()
        return by_pillow(data)

    threads = threading.active_count()
    for image in wx.read_batch([data, data], to="numpy", other=other):
        assert_same(image, noise(100, 100))
    assert threading.active_count() == threads


def test_an_exception_is_that_images_error(device, tmp_path):
    path = tmp_path / "cut.bmp"
    path.write_bytes(BMP[:-500])
    options = {"device": device, "other": by_pillow}
    batch = wx.read_batch([BMP, path, b"junk", JPEG], on_error="collect", stack=True, **options)
    assert list(batch.errors) == [1, 2]
    assert_same(batch.stacked, np.stack([PIXELS, 0 * PIXELS, 0 * PIXELS, pillow(JPEG)]))
    assert isinstance(batch.errors[2].__cause__, Image.UnidentifiedImageError)
    assert str(pickle.loads(pickle.dumps(batch.errors[2]))).startswith("source 2 ")
    for read in (wx.read, lambda source, **rest: wx.read_batch([BMP, source, b"x"], **rest)):
        with pytest.raises(wx.UnsupportedError, match=r"cut\.bmp: .*other=.*truncated") as caught:
            read(path, **options)
        assert isinstance(caught.value.__cause__, OSError)


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (None, "this is a BMP image, not a JPEG, TIFF, PNG, WebP or JPEG 2000$"),
        (np.zeros(5), r"\(H, W, C\), not \(5,\)"),
        (np.zeros((0, 5)), r"not \(0, 5\)"),
        ("text", "arrays of numbers"),
    ],
)
def test_results_that_are_no_image(result, message):
    with pytest.raises(wx.UnsupportedError, match=message):
        wx.read(BMP, device="cpu", other=lambda _: result)


def test_an_interrupt_ends_the_call(device):
    def other(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        wx.read_batch([JPEG] * 20 + [BMP] * 50, device=device, other=other, on_error="collect")


def test_it_must_be_a_function():
    with pytest.raises(TypeError, match=r"other must be .pillow., or a function .* not str"):
        wx.read(JPEG, other="opencv")


def test_it_is_no_way_around_the_fallback_or_a_page(cuda):
    whole = jpeg(PIXELS, progressive=True)
    files = [
        whole[: whole.rindex(b"\xff\xc4")] + b"\xff\xd9",
        encode(PIXELS, "TIFF", compression="lzma"),
    ]
    files += [UNKNOWN_TIFF, BMP]
    options = {"device": cuda, "fallback": False, "on_error": "collect"}
    batch = wx.read_batch(files, other=lambda _: PIXELS, page=[None, None, -1, 0], **options)
    assert [type(error) for error in batch.errors.values()] == [wx.UnsupportedError] * 3
    assert_same(batch[3], PIXELS)


def test_it_may_read_with_warpix(cuda):
    data = jpeg(picture(200, 200))

    def other(packed):
        return wx.read(gzip.decompress(packed), device=cuda, fallback=False)

    wx.release_scratch()
    with scratch_capped(1 << 20):
        batch = wx.read_batch([data] * 9 + [gzip.compress(data)], device=cuda, other=other)
    assert_same(batch[9], pillow(data))


def test_a_pipe_is_read_once():
    reader, writer = os.pipe()
    os.write(writer, BMP)
    os.close(writer)
    try:
        assert_same(wx.read(f"/dev/fd/{reader}", device="cpu", other=by_pillow), PIXELS)
    finally:
        os.close(reader)

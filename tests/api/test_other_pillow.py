"""other="pillow" reads the formats that we do not, and is asked about no others."""

import io
import pickle

import numpy as np
import pytest
from PIL import Image, features

import warpix as wx
from support.checks import ROUTES, assert_same
from support.images import encode, jpeg, picture

PIXELS = picture(30, 40)
IMAGE = Image.fromarray(PIXELS)


def saved(image, file_format, **options):
    if file_format == "AVIF" and not features.check("avif"):
        pytest.skip("this Pillow has no AVIF")
    image.save(file := io.BytesIO(), file_format, **options)
    return file.getvalue()


FOREIGN = {
    "gif": (lambda: saved(IMAGE, "GIF"), "RGB"),
    "clear gif": (lambda: saved(IMAGE.quantize(9), "GIF", transparency=2), "RGBA"),
    "animation": (
        lambda: saved(IMAGE, "GIF", save_all=True, append_images=[IMAGE.rotate(9)]),
        "RGB",
    ),
    "bmp": (lambda: saved(IMAGE, "BMP"), "RGB"),
    "bits": (lambda: saved(IMAGE.convert("1"), "BMP"), "L"),
    "tga": (lambda: saved(IMAGE.convert("LA"), "TGA"), "LA"),
    "avif": (lambda: saved(IMAGE, "AVIF"), "RGB"),
    "floats": (lambda: saved(IMAGE.convert("F"), "PPM"), "F"),
}


@pytest.mark.parametrize("kind", FOREIGN)
def test_every_call_gives_pillows_pixels(kind, device, tmp_path):
    make, mode = FOREIGN[kind]
    (path := tmp_path / "a").write_bytes(data := make())
    image = Image.open(path)
    want = np.asarray(image.convert(mode))
    assert_same(wx.read(path, device=device, other="pillow"), want)
    assert_same(
        wx.read_batch([data], device=device, other="pillow", stack=True).stacked, want[None]
    )
    info = wx.info(path, other="pillow")
    assert (info.format, info.shape, info.dtype) == (image.format.lower(), want.shape, want.dtype)
    with wx.open(path, device=device, other="pillow") as file:
        assert (file.shape, file.axes) == (info.shape, info.axes)
        assert_same(pickle.loads(pickle.dumps(file))[5:9], want[5:9])


def test_a_lazy_array(tmp_path):
    pytest.importorskip("dask.array")
    (tmp_path / "0.bmp").write_bytes(saved(IMAGE, "BMP"))
    (tmp_path / "1.png").write_bytes(saved(IMAGE, "PNG"))
    assert_same(wx.to_dask(tmp_path / "*", other="pillow").compute(), np.stack([PIXELS] * 2))


def test_the_orientation():
    exif = Image.Exif()
    exif[274] = 6
    data = saved(IMAGE, "AVIF", exif=exif)
    want = np.rot90(np.asarray(Image.open(io.BytesIO(data))), -1)
    assert wx.info(data, other="pillow").orientation == 6
    assert_same(wx.read(data, device="cpu", other="pillow", orient=True), want)
    assert_same(wx.open(data, device="cpu", other="pillow").read(orient=True), want)


@pytest.mark.parametrize("fallback", [True, False])
def test_pillow_sees_nothing_that_we_read(fallback, device, monkeypatch):
    files = [jpeg(PIXELS), encode(PIXELS, "PNG"), saved(IMAGE.quantize(9), "PNG")]
    files += [encode(PIXELS, "WEBP"), files[1][:90]]
    monkeypatch.setattr(Image, "open", lambda *_: pytest.fail("Pillow was asked"))
    batch = wx.read_batch(
        files, device=device, other="pillow", fallback=fallback, on_error="collect"
    )
    webp = "cpu" if fallback or device == "cpu" else None
    assert batch.routes == [ROUTES[device]] * 3 + [webp, None]
    assert wx.info(files[1], other="pillow") == wx.info(files[1])


def test_info_of_a_stream_that_cannot_seek():
    class Stream:
        read = io.BytesIO(saved(IMAGE, "BMP")).read

    assert wx.info(Stream(), other="pillow").shape == PIXELS.shape


@pytest.mark.parametrize("call", [wx.read, wx.info, wx.open])
def test_what_pillow_does_not_read(call):
    with pytest.raises(wx.UnsupportedError, match=r"HTML or XML.*Unidentified[^<]*$"):
        call(b"<html></html>", other="pillow")
    with pytest.raises(wx.UnsupportedError, match="Ghostscript"):
        call(saved(IMAGE, "EPS"), other="pillow")
    fields = {(3, 60): b"\1\0", (3, 20): b"\4", (3, 30): b"\4", (3, 120): b"\5", (8, 10): b"%!PS"}
    iptc = b"".join(bytes([0x1C, *tag, 0, len(body)]) + body for tag, body in fields.items())
    with pytest.raises(wx.UnsupportedError, match="IPTC"):
        call(iptc, other="pillow")
    with pytest.raises(TypeError, match="'pillow'"):
        call(jpeg(PIXELS), other="opencv")


@pytest.mark.parametrize("call", [wx.read, wx.open])
def test_max_pixels(call):
    with pytest.raises(wx.LimitError, match="max_pixels"):
        call(saved(IMAGE, "TGA"), other="pillow", max_pixels=100)


def test_a_16_bit_pgm_keeps_its_range(device):
    pixels = PIXELS[..., 0].astype("uint16") * 257
    data = saved(Image.fromarray(pixels), "PPM")
    assert wx.info(data, other="pillow").dtype == "uint16"
    assert_same(wx.open(data, device=device, other="pillow").read(), pixels)
    scaled = wx.read(data, device=device, other="pillow", orient=True, scale=True).numpy()
    np.testing.assert_allclose(scaled, pixels / 65535, atol=1e-6)

"""background= lays transparent pixels on a colour, as Pillow's alpha_composite does."""

import io

import numpy as np
import pytest
import tifffile
from PIL import Image

import warpix as wx
from support import png_files
from support.checks import assert_reads, assert_same
from support.command import run
from support.images import jpeg, noise, picture, pillow

COLOUR = (250, 3, 128)
RGBA = noise(23, 31, 4)


def saved(image, file_format, **options):
    image.save(file := io.BytesIO(), file_format, **options)
    return file.getvalue()


def laid(data, colour=COLOUR, mode="RGB"):
    image = Image.open(io.BytesIO(data)).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", image.size, colour), image).convert(mode)


@pytest.mark.parametrize("colour", [(0, 255, 1), (127, 128, 254), (77, 200, 13)])
def test_every_value_and_alpha(colour, device):
    value, alpha = np.indices((256, 256), np.uint8)
    data = saved(Image.fromarray(np.dstack([value, value, value, alpha])), "PNG")
    assert_reads(data, np.asarray(laid(data, colour)), device, background=colour)


@pytest.mark.parametrize("mode", [None, "L", "RGB", "RGBA"])
def test_all_kinds_of_transparency_in_one_stack(mode, device):
    image = Image.fromarray(RGBA)
    files = [saved(image, "PNG"), saved(image, "WEBP", lossless=True), saved(image, "TIFF")]
    files += [saved(image.convert("LA"), form) for form in ("PNG", "TIFF")]
    files += [saved(image.quantize(9), "PNG"), saved(image.quantize(9), "GIF", transparency=2)]
    files += [
        saved(image.convert("L"), "PNG", transparency=int(image.convert("L").getpixel((0, 0))))
    ]
    files += [saved(image.convert("RGB"), "PNG", transparency=tuple(RGBA[0, 0, :3].tolist()))]
    files += [jpeg(RGBA[..., :3]), jpeg(RGBA[..., 0]), jpeg(RGBA), saved(image.convert("1"), "PNG")]
    options = {"background": COLOUR, "mode": mode, "device": device}
    batch = wx.read_batch(files, stack=True, other="pillow", **options)
    for data, got in zip(files, batch, strict=True):
        want = np.asarray(laid(data, mode=mode or "RGB"))
        assert_same(got, want)
        with wx.open(data, other="pillow", **options) as file:
            assert_same(file.read(), want)


def test_the_other_steps_follow(device):
    data = saved(Image.fromarray(RGBA), "PNG")
    want = np.asarray(laid(data, (9, 9, 9)).resize((12, 10), Image.BILINEAR), np.float32) / 255
    options = {"resize": (10, 12), "scale": True, "layout": "CHW"}
    assert_reads(data, want.transpose(2, 0, 1), device, background=9, **options)


def test_deep_samples_keep_their_depth(device):
    samples = np.uint16([[[1000, 2000, 3000, alpha] for alpha in (0, 21845, 65535)]])
    want = np.uint16([[[65535, 0, 257], [44023, 667, 1171], [1000, 2000, 3000]]])
    data = png_files.png(samples, png_files.RGBA, 16)
    assert_reads(data, want, device, background=(255, 0, 1), full_depth=True)


def test_premultiplied_alpha_and_a_band_that_is_no_alpha(device):
    for extra in ("assocalpha", "unspecified"):
        tifffile.imwrite(file := io.BytesIO(), RGBA, photometric="rgb", extrasamples=[extra])
        assert_reads(file.getvalue(), np.asarray(laid(file.getvalue())), device, background=COLOUR)


def test_a_function_as_other_keeps_its_colour_key():
    data = saved(Image.fromarray(picture(9, 9, 1) // 128), "PNG", transparency=1)
    got = wx.read(data, device="cpu", background=COLOUR, other=lambda d: Image.open(io.BytesIO(d)))
    assert_same(got, np.asarray(laid(data)))


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.png").write_bytes(data := saved(Image.fromarray(RGBA), "PNG"))
    run("decode", "a.png", "-o", ".", "--background", "250,3,128")
    assert_same(np.load("a.npy"), np.asarray(laid(data)))
    assert run("convert", "a.png", "a.jpg", "--background", "255")[1] == ""
    assert_same(
        pillow((tmp_path / "a.jpg").read_bytes()), pillow(jpeg(np.asarray(laid(data, "white"))))
    )
    for wrong in ("256", "1,2", "0.5", "-1"):
        assert "--background" in run("decode", "a.png", f"--background={wrong}", status=2)[1]


def test_a_lazy_array(tmp_path):
    pytest.importorskip("dask.array")
    (tmp_path / "a.png").write_bytes(data := saved(Image.fromarray(RGBA).convert("LA"), "PNG"))
    lazy = wx.to_dask([tmp_path / "a.png"], background=np.array(COLOUR))
    assert_same(lazy[0, 3:9, :, 1:].compute(), np.asarray(laid(data))[3:9, :, 1:])


@pytest.mark.parametrize(
    "colour", [256, -1, (1, 2), (1, 2, 3, 4), (0.5, 0.5, 0.5), 1.0, "white", True]
)
def test_a_wrong_colour(colour):
    with pytest.raises((TypeError, ValueError), match="background"):
        wx.read(jpeg(RGBA[..., 0]), device="cpu", background=colour)

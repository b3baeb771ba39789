"""fit, pad, a function as resize, and crop_rounding."""

import io
import random

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import warpix as wx
from support.checks import assert_same
from support.images import encode, jpeg, noise, picture
from support.oracle import converted, window
from support.pyramids import write_svs
from support.resizing import expected


def opened(data):
    return Image.open(io.BytesIO(data))


def test_fit_has_the_sizes_of_contain():
    rng = random.Random(0)
    cases = [[rng.randint(8, 60) for _ in range(4)] for _ in range(500)] + [[9, 16, 18, 32]]
    images = [np.zeros(case[:2], np.uint8) for case in cases]
    got = wx.transform(images, fit=[tuple(case[2:]) for case in cases], device="cpu")
    for image, pixels, (_, _, height, width) in zip(got, images, cases, strict=True):
        assert image.shape == ImageOps.contain(Image.fromarray(pixels), (width, height)).size[::-1]
    assert wx.transform([np.zeros((1, 900), np.uint8)], fit=10, device="cpu")[0].shape == (1, 10)


@pytest.mark.parametrize(("pad_at", "centering"), [(None, (0.5, 0.5)), ("top_left", (0, 0))])
@pytest.mark.parametrize(
    ("mode", "fill"), [("RGB", (114, 0, 255)), ("L", 9), ("RGBA", (1, 2, 3)), ("RGB", None)]
)
def test_a_letterbox_is_pillow_s(device, pad_at, centering, mode, fill):
    rng = random.Random(1)
    forms = ["JPEG", "PNG", "TIFF"] * 4
    files = [encode(picture(rng.randint(9, 60), rng.randint(9, 60)), form) for form in forms]
    options = {"fit": (41, 48), "pad": (41, 48), "interpolation": "bicubic", "stack": True}
    got = wx.read_batch(
        files, mode=mode, fill=fill, pad_at=pad_at, device=device, fallback=False, **options
    )
    want = [
        ImageOps.pad(opened(data).convert(mode), (48, 41), color=fill, centering=centering)
        for data in files
    ]
    assert_same(got.stacked, np.stack(want))


def test_pad_comes_after_flip_and_ops_and_its_fill_is_scaled(device):
    data, values = jpeg(picture(20, 30)), {"mean": (0.1, 0.2, 0.3), "std": 0.5}
    got = wx.read(
        data,
        flip=True,
        ops=(("invert",),),
        pad=(25, 40),
        pad_at="top_left",
        fill=114,
        layout="CHW",
        device=device,
        **values,
    )
    want = window(255 - expected(data, flip=True), (0, 0, 25, 40), 114)
    assert_same(got, converted(want, bits=8, **values).transpose(2, 0, 1))


def test_pad_to_the_batch_counts_only_sound_images(device):
    files = [jpeg(picture(20, 31)), jpeg(picture(90, 90))[:700], jpeg(picture(27, 10)), b"?"]
    batch = wx.read_batch(
        files, pad="batch", pad_at="top_left", stack=True, on_error="collect", device=device
    )
    assert list(batch.errors) == [1, 3] and batch.stacked.shape == (4, 27, 31, 3)
    for i in (0, 2):
        assert_same(batch[i], window(expected(files[i]), (0, 0, 27, 31)))


@pytest.mark.parametrize("dtype", ["u2", "i4", "f4", "u8"])
@pytest.mark.parametrize("values", [{}, {"scale": True}, {"dtype": "float64"}])
def test_a_pad_changes_no_value_of_deep_samples(device, dtype, values):
    pixels = np.random.default_rng(0).integers(0, 60000, (2, 20, 30, 5)).astype(dtype)
    tifffile.imwrite(file := io.BytesIO(), pixels, photometric="minisblack", planarconfig="contig")
    options = {"resize": (9, 13), "device": device, **values}
    inner = wx.read(file.getvalue(), **options).numpy()
    got = wx.read(file.getvalue(), pad=(11, 17), **options)
    assert_same(got, np.pad(inner, [(0, 0), (1, 1), (2, 2), (0, 0)]))


@pytest.mark.parametrize("fill", [-1, 300.5, float("nan")])
@pytest.mark.parametrize("form", ["JPEG", "TIFF"])
@pytest.mark.parametrize("region", [(-2, -2, 8, 8), (50, 3, 8, 8)])
def test_a_pad_or_a_view_leaves_a_region_s_fill_as_it_is(device, fill, form, region):
    data = encode(picture(20, 30), form)
    options = {"region": region, "fill": fill, "dtype": "float32", "device": device}
    alone = wx.read(data, **options).numpy()
    assert_same(wx.read(data, pad=10, **options), window(alone, (-1, -1, 10, 10), fill))
    for batch in wx.read_batch([data], views=[{}, {}], **options):
        assert_same(batch[0], alone)


def test_a_pad_keeps_a_64_bit_fill_exactly(device):
    got = wx.transform([np.ones((1, 1), "u8")], pad=(1, 2), fill=2**64 - 2, device=device)[0]
    assert got.numpy().tolist() == [[1, 2**64 - 2]]


def test_out_may_be_strided(device):
    out = (
        np.zeros((2, 3, 12, 40), np.float32)
        if device == "cpu"
        else wx.asarray(np.zeros((2, 3, 12, 40), np.float32), device=device)
    )
    data = jpeg(picture(8, 14))
    wx.read_batch([data] * 2, pad=(12, 20), fill=5, layout="CHW", out=out[..., ::-2])
    want = np.zeros((2, 3, 12, 40), np.float32)
    want[..., ::-2] = window(expected(data), (-2, -3, 12, 20), 5).transpose(2, 0, 1)
    assert_same(out, want)


def test_a_function_chooses_each_size(device):
    asked = []

    def multiple_of_8(height, width):
        asked.append((height, width))
        if width > 5 * height:
            raise ValueError("too wide")
        return height // 8 * 8, width // 8 * 8

    files = [
        jpeg(picture(21, 35)),
        b"?",
        encode(noise(9, 60), "PNG"),
        encode(noise(30, 30), "TIFF"),
    ]
    batch = wx.read_batch(
        files,
        resize=multiple_of_8,
        region=[None, None, None, (1, 2, 17, 25)],
        flip=True,
        on_error="collect",
        device=device,
    )
    assert asked == [(21, 35), (9, 60), (17, 25)]
    assert_same(batch[0], expected(files[0], resize=(16, 32), flip=True))
    assert_same(batch[3], expected(files[3], region=(1, 2, 17, 25), resize=(16, 24), flip=True))
    assert "source 2" in str(
        batch.errors[2]
    ) and "resize= failed on it: ValueError: too wide" in str(batch.errors[2])
    mixed = wx.read_batch([files[0]] * 3, resize=[multiple_of_8, None, (3, 4)], device=device)
    assert [image.shape[:2] for image in mixed] == [(16, 32), (21, 35), (3, 4)]


@pytest.mark.parametrize("answer", [5, (0, 4), (1.5, 2), None, (1, 2, 3)])
def test_a_wrong_size_from_the_function_is_named(answer):
    with pytest.raises(ValueError, match="function of resize must return"):
        wx.read(jpeg(picture(8, 8)), resize=lambda *_: answer, device="cpu")


def test_the_function_may_be_interrupted():
    def interrupted(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        wx.read_batch([jpeg(picture(8, 8))], resize=interrupted, on_error="collect", device="cpu")


@pytest.mark.parametrize("size", [(9, 9), (10, 12), (11, 13), (23, 26), (24, 27)])
def test_the_center_crop_can_round_down(device, size):
    pixels = noise(20, 23)
    got = wx.read(encode(pixels, "PNG"), center_crop=size, crop_rounding="down", device=device)
    assert_same(got, window(pixels, ((20 - size[0]) // 2, (23 - size[1]) // 2, *size)))


def test_fit_with_microns_per_pixel(device, tmp_path):
    write_svs(path := tmp_path / "slide.svs")
    options = {"mpp": 0.7, "region": (8, 8, 40, 60), "device": device}
    assert_same(wx.read(path, fit=30, **options), wx.read(path, resize=(20, 30), **options).numpy())


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"pad": 7}, "pad is 7 x 7, but the image has 8 x 9"),
        ({"pad": "largest"}, "pad must be 'batch'"),
        ({"pad": 2**20}, "pad.*max_pixels"),
        ({"pad": 10, "pad_at": "left"}, "pad_at must be"),
        ({"fit": 5, "resize": 5}, "either resize or fit"),
        ({"fit": (0, 5)}, "fit must be"),
        ({"crop_rounding": "up"}, "crop_rounding must be"),
        ({"pad": 10, "fill": (1, 2, 3), "mode": "L"}, "fill has 3 values, but the image has 1"),
        ({"pad": 10, "fill": (1, 2, 3, 4, 5)}, "fill needs 2 to 4"),
        ({"region": (-1, 0, 5, 5), "fill": (1, 2, 3)}, "reaches outside.*as one number"),
        ({"pad": 10, "index": 0}, "need the axes Y and X"),
    ],
)
def test_what_is_wrong_is_named(options, named):
    with pytest.raises((ValueError, wx.LimitError), match=named):
        wx.read(jpeg(picture(8, 9)), device="cpu", **options)

"""value_range turns an array of any real dtype into the 8-bit samples of a JPEG or PNG."""

import numpy as np
import pytest

import warpix as wx
from support.checks import scratch_capped
from support.encoding import assert_same_file, on_route, to_bytes
from support.images import jpeg, picture, pillow
from support.written import same, scattered


def samples_of(values, low, high):
    shares = (values.astype(np.float64) - low).astype(np.float32) / np.float32(high - low)
    return np.rint(np.clip(np.nan_to_num(shares, nan=0), 0, 1) * np.float32(255)).astype(np.uint8)


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("float32", 0, 1),
        ("float32", -1, 1),
        ("float16", -1, 1),
        ("float64", -2.5e-3, 7e-3),
        ("int16", -1000, 400),
        ("uint8", 10, 20),
        ("uint16", 0, 4095),
        ("int64", 2**40, 2**40 + 510),
    ],
)
def test_values_are_rounded_and_clipped(dtype, low, high, device):
    rng = np.random.default_rng(0)
    values = (low + (high - low) * rng.uniform(0 if low == 0 else -0.2, 1.2, (37, 41, 3))).astype(
        dtype
    )
    want, options = samples_of(values, low, high), {"value_range": (low, high), **on_route(device)}
    for array in (scattered(rng, values, device), values):
        same(pillow(wx.encode(array, "png", **options)), want)
        assert_same_file(wx.encode(array, "jpeg", **options), jpeg(want))


def test_the_ends_ties_and_what_is_no_number(device):
    values = np.float32([[0, 255, 0.5, 1.5, 254.5, -3, 1e30, np.inf, -np.inf, np.nan]])
    data = wx.encode(wx.asarray(values, device), "png", value_range=(0, 255), **on_route(device))
    assert pillow(data).tolist() == [[0, 255, 0, 2, 254, 0, 255, 255, 0, 0]]


@pytest.mark.parametrize("form", ["png", "jpeg"])
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_a_models_batch_gives_the_pixels_back(dtype, form, device):
    images = [picture(70, 90, seed=seed) for seed in range(3)]
    files = wx.encode_batch(images, "png", device="cpu")
    batch = wx.read_batch(files, device=device, dtype=dtype, layout="CHW", stack=True)
    options = {"layout": "CHW", "value_range": (0, 255), **on_route(device)}
    for data, image in zip(wx.encode_batch(batch, form, **options), images, strict=True):
        assert_same_file(data, wx.encode(image, form, **on_route(device)))


def test_dtypes_may_differ_in_a_batch(device):
    images = [picture(9, 9).astype(dtype) for dtype in ("float32", "int16", "int16", "float64")]
    arrays = [wx.asarray(image, device) for image in images]
    for data in wx.encode_batch(arrays, "png", value_range=(0, 255), **on_route(device)):
        same(pillow(data), picture(9, 9))


def test_floats_above_the_scratch_cap(cuda):
    arrays = [wx.asarray(picture(side, side).astype(np.float32), cuda) for side in (9, 400)]
    with scratch_capped(1 << 20):
        files = wx.encode_batch(arrays, "png", value_range=(0, 255), device=cuda)
    assert files[1].route == "cpu"
    same(pillow(to_bytes(files[1])), picture(400, 400))


@pytest.mark.parametrize("ends", [(0, 0), (1, 0), (0, np.nan), (0, np.inf), (0, 1, 2), (0, 1e-60)])
def test_a_wrong_range(ends):
    with pytest.raises(ValueError, match=r"value.range"):
        wx.encode(np.zeros((2, 2)), "png", value_range=ends, device="cpu")


def test_what_takes_no_range():
    with pytest.raises(TypeError, match="for JPEG and PNG files, not for TIFF"):
        wx.encode(np.zeros((2, 2)), "tiff", value_range=(0, 1))
    with pytest.raises(ValueError, match="not complex64"):
        wx.encode(np.zeros((2, 2), np.complex64), "png", value_range=(0, 1), device="cpu")

"""Array.to_texture: what reaches the driver, and what a kernel then samples."""

import contextlib
import ctypes
import subprocess
import sys

import numpy as np
import pytest

import warpix as wx
from support import tiffs
from support.checks import assert_same

# CUDA's numbers for them.
FORMATS = {"u1": 1, "u2": 2, "u4": 3, "i1": 8, "i2": 9, "i4": 10, "f2": 16, "f4": 32}
ADDRESSES = {"wrap": 0, "clamp": 1, "mirror": 2, "border": 3}
AS_INTEGER, NORMALIZED = 1, 2


def noise(shape, dtype):
    random = np.random.default_rng(0)
    if np.dtype(dtype).kind == "f":
        return random.uniform(-1, 1, shape).astype(dtype)
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


class ArrayDescription(ctypes.Structure):
    _fields_ = (
        ("width", ctypes.c_size_t),
        ("height", ctypes.c_size_t),
        ("format", ctypes.c_int),
        ("channels", ctypes.c_uint),
    )


def assert_stand_in_holds(driver, texture, pixels):
    driver.wpx_emu_describe_array.restype = ctypes.POINTER(ArrayDescription)
    array = driver.wpx_emu_describe_array(ctypes.c_void_p(texture.array)).contents
    assert (array.height, array.width, array.channels) == np.atleast_3d(pixels).shape
    assert array.format == FORMATS[pixels.dtype.str[1:]]
    assert ctypes.string_at(texture.array, pixels.nbytes) == pixels.tobytes()


@pytest.mark.parametrize("dtype", FORMATS)
@pytest.mark.parametrize("shape", [(5, 7), (1, 1, 1), (3, 9, 2), (6, 5, 4)])
def test_the_cuda_array_holds_the_pixels(driver, dtype, shape):
    pixels = noise(shape, dtype)
    assert_stand_in_holds(driver, wx.asarray(pixels, "cuda").to_texture(), pixels)


@pytest.mark.parametrize("device", ["cuda:0", "cuda:1"])
@pytest.mark.parametrize("key", [np.s_[2:5], np.s_[::-1, 1::2], np.s_[..., 1], np.s_[:1, :, 1:3]])
def test_views(driver, device, key):
    pixels = noise((8, 9, 4), "u2")
    assert_stand_in_holds(driver, wx.asarray(pixels, device)[key].to_texture(), pixels[key])


def test_rgb_is_padded_by_the_mode(driver):
    pixels = noise((8, 9, 3), "u2")
    texture = wx.read(tiffs.tiff(tiffs.page(pixels, "lzw")), mode="RGBA").to_texture()
    assert_stand_in_holds(driver, texture, np.dstack([pixels, np.full((8, 9), 65535, "u2")]))


@pytest.mark.parametrize(
    ("dtype", "options", "linear", "flags"),
    [
        ("u1", {}, 0, AS_INTEGER),
        ("f2", {"address": "border"}, 0, 0),
        ("i2", {"filter": "linear"}, 1, 0),
        ("i4", {"address": "wrap", "normalized": True}, 0, AS_INTEGER | NORMALIZED),
        ("f4", {"filter": "linear", "address": "mirror", "normalized": True}, 1, NORMALIZED),
    ],
)
def test_the_texture_object_has_the_options(driver, dtype, options, linear, flags):
    with wx.asarray(noise((4, 4), dtype), "cuda").to_texture(**options) as texture:
        words = np.frombuffer(ctypes.string_at(texture.handle, 104), "i4")
    address = ADDRESSES[options.get("address", "clamp")]
    assert words.tolist() == [address] * 3 + [linear, flags] + [0] * 21


@pytest.mark.parametrize(
    ("shape", "dtype", "options", "error", "cause"),
    [
        ((4, 4, 3), "u1", {}, ValueError, 'mode="RGBA"'),
        ((4, 4, 5), "u1", {}, ValueError, r"not \(4, 4, 5\)"),
        ((2, 4, 4, 4), "u1", {}, ValueError, r"\(H, W, C\)"),
        ((4,), "u1", {}, ValueError, r"\(H, W\)"),
        ((0, 4), "u1", {}, ValueError, r"not \(0, 4\)"),
        ((4, 4), "f8", {}, ValueError, "not float64"),
        ((4, 4), "?", {}, ValueError, "not bool"),
        ((4, 4), "u4", {"filter": "linear"}, ValueError, "uint32 linearly"),
        ((4, 4), "u1", {"address": "wrap"}, ValueError, "normalized"),
        ((4, 4), "u1", {"filter": "cubic"}, ValueError, "not 'cubic'"),
        ((4, 4), "u1", {"address": 1}, TypeError, "address"),
        ((4, 4), "u1", {"normalized": "no"}, TypeError, "normalized"),
        ((1, 1 << 20), "u1", {}, wx.LimitError, r"at most \d+ rows and \d+ columns"),
        ((1 << 20, 1), "u1", {}, wx.LimitError, "not 1048576 and 1"),
    ],
)
def test_refusals_name_the_cause(cuda, shape, dtype, options, error, cause):
    array = wx.asarray(np.zeros(shape, dtype), cuda)
    with pytest.raises(error, match=cause):
        array.to_texture(**options)


def test_a_host_array_is_refused():
    with pytest.raises(ValueError, match="on the CPU"):
        wx.asarray(noise((4, 4), "u1")).to_texture()


def test_another_context_is_refused_with_the_cure(driver):
    array = wx.asarray(noise((4, 4), "u1"), "cuda:0")
    context = ctypes.c_int(0)  # for the stand-in, a context points to its device's index
    driver.cuCtxPushCurrent_v2(ctypes.byref(context))
    try:
        with pytest.raises(wx.DeviceError, match="autoprimaryctx"):
            array.to_texture()
    finally:
        driver.cuCtxPopCurrent_v2(ctypes.byref(ctypes.c_void_p()))


def test_a_closed_texture_says_so(cuda):
    with wx.asarray(noise((4, 4), "u1"), cuda).to_texture() as texture:
        assert isinstance(texture, wx.Texture)
        assert texture.array and texture.handle and not texture.closed
    texture.close()
    assert texture.closed and "closed" in repr(texture)
    for name in "array", "handle":
        with pytest.raises(ValueError, match="closed"):
            getattr(texture, name)


def test_nothing_leaks_when_it_is_dropped_or_a_driver_call_fails(driver):
    def in_use():
        wx.release_scratch()
        return driver.wpx_emu_bytes_in_use()

    view = wx.asarray(noise((40, 40), "u1"), "cuda")[::2]
    before, calls = in_use(), driver.wpx_emu_calls()
    texture = view.to_texture()
    calls = driver.wpx_emu_calls() - calls
    assert in_use() > before
    del texture
    assert in_use() == before
    failures = 0
    for call in range(1, calls + 1):
        driver.wpx_emu_fail_call(call)
        failures += 1
        with contextlib.suppress(wx.DeviceError):
            view.to_texture()
            failures -= 1
        driver.wpx_emu_fail_call(0)
        assert in_use() == before
    assert failures >= 6


def test_a_forked_child_and_the_exit_leave_it_alone(cuda):
    script = """
import os, numpy as np, warpix as wx
array = wx.asarray(np.zeros((4, 4), "u1"), "cuda")
closed, kept = array.to_texture(), array.to_texture()
if os.fork() == 0:
    closed.close()
    try:
        array.to_texture()
    except wx.DeviceError as error:
        os._exit(0 if "forked" in str(error) else 1)
    os._exit(2)
assert os.wait()[1] == 0
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


KERNEL = """
extern "C" __global__ void sample(unsigned long long texture, const float *x, const float *y,
                                  TEXEL *out)
{
    out[blockIdx.x] = tex2D<TEXEL>(texture, x[blockIdx.x], y[blockIdx.x]);
}
"""
C_TYPES = {"u1": "uchar", "i1": "char", "u2": "ushort", "i2": "short", "u4": "uint", "i4": "int"}


def sample(texture, x, y, dtype, channels):
    """What a kernel reads at these places, as an array of their shape and `channels`."""
    cupy = pytest.importorskip("cupy")
    texel = f"{C_TYPES.get(dtype, 'float')}{channels}"
    out = cupy.zeros((*x.shape, channels), dtype)
    places = [cupy.asarray(np.ascontiguousarray(axis, "f4")) for axis in (x, y)]
    kernel = cupy.RawKernel(KERNEL.replace("TEXEL", texel), "sample")
    kernel((x.size,), (1,), (np.uint64(texture.handle), *places, out))
    return out.get()


@pytest.mark.parametrize(
    ("dtype", "channels"),
    [("u1", 1), ("u1", 4), ("i1", 2), ("u2", 4), ("i2", 1), ("u4", 2), ("f2", 4), ("f4", 1)],
)
def test_a_kernel_samples_the_nearest_pixel(real_gpu, dtype, channels):
    pixels = noise((39, 53, channels), dtype)
    array = wx.asarray(pixels, real_gpu)
    read_as = dtype if dtype in C_TYPES else "f4"
    for key in np.s_[:], np.s_[1:], np.s_[::-1, 1::2]:
        y, x = np.indices(pixels[key].shape[:2]) + 0.5
        with array[key].to_texture() as texture:
            assert_same(sample(texture, x, y, read_as, channels), pixels[key].astype(read_as))


@pytest.mark.parametrize(
    ("dtype", "channels", "unit"), [("u1", 4, 255), ("u2", 1, 65535), ("f2", 4, 1), ("f4", 1, 1)]
)
def test_a_kernel_samples_between_pixels(real_gpu, dtype, channels, unit):
    pixels = noise((39, 53, channels), dtype)
    values = pixels.astype("f8") / unit
    means = (values[:-1, :-1] + values[:-1, 1:] + values[1:, :-1] + values[1:, 1:]) / 4
    y, x = np.indices(means.shape[:2]) + 1.0
    with wx.asarray(pixels, real_gpu).to_texture(filter="linear") as texture:
        np.testing.assert_allclose(sample(texture, x, y, "f4", channels), means, atol=4e-3)


@pytest.mark.parametrize(
    ("address", "padding", "normalized"),
    [
        ("clamp", "edge", False),
        ("border", "constant", False),
        ("border", "constant", True),
        ("wrap", "wrap", True),
        ("mirror", "symmetric", True),
    ],
)
def test_a_kernel_samples_outside(real_gpu, address, padding, normalized):
    pixels = noise((16, 16), "f4")
    y, x = (np.indices((24, 24)) - 3.5) / (16 if normalized else 1)
    with wx.asarray(pixels, real_gpu).to_texture(address=address, normalized=normalized) as texture:
        assert_same(sample(texture, x, y, "f4", 1)[..., 0], np.pad(pixels, 4, padding))

"""Array, asarray, Batch and Info as Python objects."""

import copy
import gc
import io
import pickle
import subprocess
import sys
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import basic_indices
from PIL import Image

import warpix as wx
from support.checks import ROUTES, assert_same
from support.images import jpeg, picture, pillow

DATA = jpeg(picture(21, 34))
PIXELS = pillow(DATA)
DTYPES = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "c8", "c16"]


def full_name(device):
    return "cuda:0" if device == "cuda" else device


def test_attributes_and_repr(device):
    image = wx.read(DATA, device=device)
    assert isinstance(image, wx.Array)
    assert (image.shape, image.ndim, len(image)) == ((21, 34, 3), 3, 21)
    assert isinstance(image.dtype, np.dtype) and image.dtype == np.uint8
    assert (image.device, image.route) == (full_name(device), ROUTES[device])
    assert repr(image) == (
        "warpix.Array(shape=(21, 34, 3), dtype=uint8, "
        f"device={image.device!r}, route={image.route!r})"
    )
    assert hasattr(image, "__cuda_array_interface__") == (device == "cuda")


def test_arrays_come_only_from_the_library():
    with pytest.raises(TypeError):
        wx.Array()


def test_numpy_shares_cpu_memory_and_keeps_it_alive():
    image = wx.read(DATA, device="cpu")
    alive, pixels = weakref.ref(image), image.numpy()
    assert np.shares_memory(pixels, np.asarray(image))
    assert not np.shares_memory(pixels, np.array(image))
    assert pixels.flags.writeable
    del image
    assert alive() is not None
    assert_same(pixels, PIXELS)
    del pixels
    assert alive() is None


def test_array_protocol(device):
    image = wx.read(DATA, device=device)
    assert_same(np.asarray(image), PIXELS)
    assert_same(np.asarray(image, np.float32), PIXELS.astype(np.float32))
    with pytest.raises(ValueError, match="copy=False"):
        image.__array__(np.float32, copy=False)
    if device == "cuda":
        with pytest.raises(ValueError, match="copy=False"):
            image.__array__(copy=False)


def test_indexing_is_numpys(device):
    image = wx.read(DATA, device=device)

    @settings(max_examples=150, derandomize=True, deadline=None, database=None)
    @given(basic_indices(PIXELS.shape, allow_newaxis=True))
    def check(index):
        part = image[index]
        assert part.route == image.route
        assert_same(part, np.asarray(PIXELS[index]))

    check()
    assert_same(image[np.int64(2), -(10**30) : 10**30], PIXELS[2])
    assert_same(image[:: -(10**30)], PIXELS[-1:])


def test_a_view_outlives_its_array(device):
    part = wx.read(DATA, device=device)[::-2, 3:9][1:]
    wx.read_batch([jpeg(picture(21, 34, seed=1))] * 4, device=device)
    assert_same(part, PIXELS[::-2, 3:9][1:])


@pytest.mark.parametrize(
    ("index", "error"),
    [
        (21, IndexError),
        (-22, IndexError),
        (10**30, IndexError),
        ((0, 0, 0, 0), IndexError),
        ((0,) * 99, IndexError),
        (slice(None, None, 0), ValueError),
        ([0, 1], TypeError),
        (np.array([0, 1]), TypeError),
        (True, TypeError),
        (1.0, TypeError),
        (slice(1.5), TypeError),
    ],
)
def test_wrong_index(index, error):
    with pytest.raises(error):
        wx.read(DATA, device="cpu")[index]


def test_iteration_and_no_axes():
    image = wx.read(DATA, device="cpu")
    assert_same(np.stack([row.numpy() for row in image]), PIXELS)
    assert image[0, 0, 0].shape == ()
    for operation in (len, iter):
        with pytest.raises(TypeError, match="no length"):
            operation(image[0, 0, 0])


@pytest.mark.parametrize("dtype", DTYPES)
def test_asarray_takes_every_dtype(device, dtype):
    values = np.arange(24).reshape(2, 3, 4).astype(dtype)[:, ::-1, 1:]
    array = wx.asarray(values, device=device)
    assert (array.dtype, array.device, array.route) == (values.dtype, full_name(device), None)
    assert_same(array, values)


def test_asarray_shares_and_keeps_alive():
    values = np.zeros((3, 4), np.float32)
    alive, array = weakref.ref(values), wx.asarray(values)
    values[1, 2] = 7
    del values
    part = array[1]
    del array
    assert part.numpy().tolist() == [0, 0, 7, 0]
    assert alive() is not None
    del part
    assert alive() is None


def test_asarray_moves_only_when_it_must(device):
    image = wx.read(DATA, device=device)
    assert wx.asarray(image) is image
    assert wx.asarray(image, device=device) is image
    host = wx.asarray(image, device="cpu")
    assert (host.device, host.route) == ("cpu", image.route)
    assert_same(host, PIXELS)


@pytest.mark.parametrize(
    "values",
    [
        [[1, 2], [3, 4]],
        2.5,
        np.zeros((0, 3), np.uint8),
        np.arange(6, dtype=">u2"),
        np.frombuffer(bytes(range(17)), np.uint32, 4, 1),
        np.broadcast_to(np.arange(3), (2, 3)),
        Image.new("RGB", (3, 2), (1, 2, 3)),
    ],
    ids=["list", "number", "empty", "big-endian", "misaligned", "broadcast", "pillow"],
)
def test_asarray_takes_what_numpy_does(device, values):
    want = np.asarray(values)
    assert_same(wx.asarray(values, device=device), want.astype(want.dtype.newbyteorder("=")))


@pytest.mark.parametrize("values", ["cat.jpg", None, np.zeros(2, "V2"), np.zeros(2, "M8[s]")])
def test_asarray_refuses_what_is_not_numbers(values):
    with pytest.raises(TypeError, match="numbers"):
        wx.asarray(values)


def test_read_only_memory_stays_so():
    array = wx.asarray(PIXELS)[1:]
    assert not PIXELS.flags.writeable
    assert not array.numpy().flags.writeable
    with pytest.raises(ValueError, match="read-only"):
        wx.read(jpeg(PIXELS[1:]), out=array)


@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_pickle(device, protocol):
    image = wx.read(DATA, device=device)
    again = pickle.loads(pickle.dumps(image[::-1, 2:], protocol))
    assert (again.device, again.route) == (image.device, image.route)
    assert_same(again, PIXELS[::-1, 2:])


def test_a_copy_has_its_own_memory():
    image = wx.read(DATA, device="cpu")
    assert not np.shares_memory(copy.copy(image).numpy(), image.numpy())


def test_bfloat16_with_ml_dtypes(device):
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    image = wx.read(DATA, device=device, dtype=bfloat16)
    assert image.dtype == bfloat16
    assert_same(image, PIXELS.astype(bfloat16))
    assert_same(wx.asarray(image.numpy(), device=device), PIXELS.astype(bfloat16))


def test_bfloat16_needs_ml_dtypes_only_for_numpy(device, monkeypatch):
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    image = pickle.loads(pickle.dumps(wx.read(DATA, device=device, dtype="bfloat16")))
    assert (image.dtype, image.dtype.itemsize) == ("bfloat16", 2)
    assert "dtype=bfloat16" in repr(image)
    assert image._repr_png_() == wx.read(DATA, device=device, dtype="float32")._repr_png_()
    with pytest.raises(ImportError, match="pip install ml_dtypes"):
        image.numpy()


def shown(array):
    return np.asarray(Image.open(io.BytesIO(array._repr_png_())))


@pytest.mark.parametrize("layout", [None, "HWC", "CHW"])
@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
def test_notebook_picture(device, mode, layout):
    image = wx.read(DATA, device=device, mode=mode, layout=layout)
    assert_same(shown(image), pillow(DATA, mode))


def test_notebook_picture_is_shrunk_and_stretched():
    wide = picture(30, 3000)
    assert_same(shown(wx.asarray(wide)), wide[::3, ::3])
    assert shown(wx.asarray([[-1.0, 0.0, 4.0, np.nan, np.inf]])).tolist() == [[0, 51, 255, 0, 255]]


@pytest.mark.parametrize("shape", [(5,), (0, 5), (5, 5, 5), (2, 5, 5, 3)])
def test_no_picture_of_what_is_no_image(shape):
    assert wx.asarray(np.zeros(shape))._repr_png_() is None


@pytest.mark.parametrize("stack", [False, True])
@pytest.mark.parametrize("to", [None, "numpy"])
def test_batch_is_a_sequence(device, to, stack):
    batch = wx.read_batch([DATA, b"", DATA], device=device, to=to, stack=stack, on_error="collect")
    route = ROUTES[device]
    assert (len(batch), list(batch.errors), batch.routes) == (3, [1], [route, None, route])
    assert repr(batch) == f"<warpix.Batch of 3: 2 {route}, 1 failed>"
    assert batch[1] is None
    assert batch[0] is batch[-3] is next(iter(batch)) is batch[::2][0]
    assert isinstance(batch[2], np.ndarray if to else wx.Array)
    assert (batch.stacked is not None) == stack
    for index in (3, -4, 10**30):
        with pytest.raises(IndexError):
            batch[index]
    with pytest.raises(TypeError):
        batch["0"]

    again = pickle.loads(pickle.dumps(batch))
    assert (again.routes, again[1]) == (batch.routes, None)
    assert isinstance(again.errors[1], wx.CorruptError)
    last = batch[2]
    del batch
    gc.collect()
    assert_same(last, PIXELS)
    assert_same(again[2], PIXELS)


def test_items_of_a_batch_are_views_of_out():
    out = np.ones((2, *PIXELS.shape), np.uint8)
    batch = wx.read_batch([b"", DATA], out=out, on_error="collect")
    assert batch.stacked is out and batch[0] is None
    assert np.shares_memory(batch[1], out)
    assert_same(out, np.stack([0 * PIXELS, PIXELS]))


def test_info():
    described = wx.info(DATA)
    assert described == wx.Info("jpeg", (21, 34, 3), np.dtype(np.uint8), "YXS", 1, "baseline", 1)
    assert pickle.loads(pickle.dumps(described)) == described


def test_no_framework_is_imported_unasked():
    program = (
        "import sys, numpy as np, warpix as wx\n"
        "data = sys.stdin.buffer.read()\n"
        "image = wx.read(data, device='cpu', dtype=np.float32, mean=np.zeros(3))\n"
        "wx.read(data, out=image.numpy()), wx.asarray(image.numpy()), image.dtype\n"
        "print(sorted({'torch', 'cupy', 'jax', 'ml_dtypes', 'PIL'} & set(sys.modules)))"
    )
    result = subprocess.run([sys.executable, "-c", program], input=DATA, capture_output=True)
    assert (result.stdout, result.stderr) == (b"[]\n", b"")


def test_size_and_nbytes(device):
    host = np.zeros((4, 5, 3), "u2")
    array = wx.asarray(host, device=device)
    for key in (..., np.s_[::2, 1], np.s_[:0], np.s_[0, 0, 0]):
        assert (array[key].size, array[key].nbytes) == (host[key].size, host[key].nbytes)

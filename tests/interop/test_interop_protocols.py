"""DLPack and the CUDA array interface, field by field, with small producers and consumers.

The stand-in driver does a stream's work only when something waits for it, so a missing wait shows
every time.
"""

import ctypes
import subprocess
import sys
import threading
import weakref
from ctypes import POINTER, byref, c_int32, c_int64, c_size_t, c_uint8, c_uint16, c_uint64, c_void_p
from types import SimpleNamespace

import numpy as np
import pytest

import warpix as wx
from support.checks import assert_same
from support.images import jpeg, picture, pillow

DATA, OTHER = (jpeg(picture(21, 34, seed=seed)) for seed in (0, 1))
PIXELS = pillow(DATA)
LEGACY_STREAM, IS_COPIED = 1, 2

Deleter = ctypes.CFUNCTYPE(None, c_void_p)


class Tensor(ctypes.Structure):
    _fields_ = (
        *(("data", c_void_p), ("device", c_int32 * 2), ("ndim", c_int32)),
        *(("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16)),
        *(("shape", POINTER(c_int64)), ("strides", POINTER(c_int64)), ("offset", c_uint64)),
    )


class Legacy(ctypes.Structure):
    _fields_ = (("tensor", Tensor), ("context", c_void_p), ("deleter", Deleter))


class Versioned(ctypes.Structure):
    _fields_ = (
        *(("version", c_int32 * 2), ("context", c_void_p), ("deleter", Deleter)),
        *(("flags", c_uint64), ("tensor", Tensor)),
    )


def python_api(name, result, *parameters):
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


new_capsule = python_api("PyCapsule_New", ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)
capsule_name = python_api("PyCapsule_GetName", ctypes.c_char_p, ctypes.py_object)
capsule_pointer = python_api("PyCapsule_GetPointer", c_void_p, ctypes.py_object, ctypes.c_char_p)
rename_capsule = python_api("PyCapsule_SetName", ctypes.c_int, ctypes.py_object, ctypes.c_char_p)


class Consumer:
    """Takes a capsule over, until delete()."""

    def __init__(self, array, **request):
        capsule = array.__dlpack__(**request)
        self.name = capsule_name(capsule)
        kind = Legacy if self.name == b"dltensor" else Versioned
        self.managed = kind.from_address(capsule_pointer(capsule, self.name))
        rename_capsule(capsule, b"used_dltensor" if kind is Legacy else b"used_dltensor_versioned")
        self.tensor = self.managed.tensor
        self.strides = self.tensor.strides[: self.tensor.ndim]

    def delete(self):
        self.managed.deleter(ctypes.addressof(self.managed))  # ctypes drops the GIL for this


def exported(array, **request):
    consumer = Consumer(array, **request)
    facts = SimpleNamespace(
        name=consumer.name,
        data=consumer.tensor.data,
        device=tuple(consumer.tensor.device),
        shape=consumer.tensor.shape[: consumer.tensor.ndim],
        strides=consumer.strides,
        dtype=(consumer.tensor.code, consumer.tensor.bits, consumer.tensor.lanes),
        flags=getattr(consumer.managed, "flags", None),
    )
    consumer.delete()
    return facts


class Gpu:
    """What a framework does with the driver, on GPU 0."""

    def __init__(self, driver):
        self.driver, self.undo = driver, []
        self.call("cuInit", 0)
        self.call("cuCtxPushCurrent_v2", self.make("cuDevicePrimaryCtxRetain", 0))

    def call(self, name, *arguments):
        assert getattr(self.driver, name)(*arguments) == 0, name

    def make(self, name, *arguments, undo=None):
        made = c_void_p()
        self.call(name, byref(made), *arguments)
        if undo:
            self.undo.append((undo, made))
        return made

    def stream(self, blocking=False):
        return self.make("cuStreamCreate", 0 if blocking else 1, undo="cuStreamDestroy_v2").value

    def pinned(self, value):
        memory = self.make("cuMemHostAlloc", c_size_t(PIXELS.size), 3, undo="cuMemFreeHost")
        pixels = np.ctypeslib.as_array(ctypes.cast(memory, POINTER(c_uint8)), PIXELS.shape)
        pixels[:] = value
        return pixels

    def copy(self, name, to, source, stream):
        self.call(name, c_void_p(to), c_void_p(source), c_size_t(PIXELS.size), c_void_p(stream))

    def filled_later(self, stream):
        """The address of memory that `stream` is going to fill with 7."""
        address = self.make("cuMemAlloc_v2", c_size_t(PIXELS.size), undo="cuMemFree_v2").value
        self.copy("cuMemcpyHtoDAsync_v2", address, self.pinned(7).ctypes.data, stream)
        return address

    def read_later(self, address, stream):
        pixels = self.pinned(0)
        self.copy("cuMemcpyDtoHAsync_v2", pixels.ctypes.data, address, stream)
        return pixels

    def read(self, address, stream):
        pixels = self.read_later(address, stream)
        self.call("cuStreamSynchronize", c_void_p(stream))
        return pixels

    def order(self, first, then):
        event = self.make("cuEventCreate", 2, undo="cuEventDestroy_v2")
        self.call("cuEventRecord", event, c_void_p(first))
        self.call("cuStreamWaitEvent", c_void_p(then), event, 0)

    def close(self):
        self.call("cuCtxSynchronize")
        for name, made in reversed(self.undo):
            self.call(name, made)
        self.make("cuCtxPopCurrent_v2")


@pytest.fixture
def gpu(driver):
    gpu = Gpu(driver)
    wx.read(DATA, device="cuda:0")  # growing the scratch may wait for every stream
    yield gpu
    gpu.close()


class Producer:
    """GPU memory behind DLPack, with unfinished work on a stream of its own."""

    def __init__(self, gpu, flags=0):
        self.gpu, self.stream, self.deletions = gpu, gpu.stream(), 0
        self.address = gpu.filled_later(self.stream)
        self.shape = (c_int64 * 3)(*PIXELS.shape)
        self.deleter = Deleter(lambda _: setattr(self, "deletions", self.deletions + 1))
        tensor = Tensor(self.address - 5, (2, 0), 3, 1, 8, 1, self.shape, None, 5)
        self.versioned = Versioned((1, 1), None, self.deleter, flags, tensor)
        self.legacy = Legacy(tensor, None, self.deleter)

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream, max_version):
        self.gpu.order(self.stream, stream)
        return new_capsule(ctypes.addressof(self.versioned), b"dltensor_versioned", None)


class OldProducer(Producer):
    def __dlpack__(self, stream):
        self.gpu.order(self.stream, stream)
        return new_capsule(ctypes.addressof(self.legacy), b"dltensor", None)


def interface(address, **fields):
    described = {"shape": PIXELS.shape, "typestr": "|u1", "data": (address, False), "version": 3}
    return SimpleNamespace(__cuda_array_interface__=described | fields)


def test_both_kinds_of_capsule(device):
    image = wx.read(DATA, device=device, dtype="bfloat16")
    old, new = exported(image), exported(image, max_version=(1, 3))
    assert (old.name, new.name, new.flags) == (b"dltensor", b"dltensor_versioned", 0)
    assert exported(image, max_version=(0, 8)).name == b"dltensor"
    for facts in (old, new):
        assert facts.device == image.__dlpack_device__() == (2 if device == "cuda" else 1, 0)
        assert (facts.shape, facts.strides, facts.dtype) == ([21, 34, 3], [102, 3, 1], (4, 16, 1))
    assert old.data == new.data


@pytest.mark.parametrize(
    ("index", "copied_for"),
    [
        (np.s_[:9, None], ()),
        (np.s_[:1], ()),
        (np.s_[0::-1], ()),
        (np.s_[:, :9], (None,)),
        (np.s_[::-1], (None, (1, 0))),
    ],
    ids=["compact", "one row", "one row reversed", "crop", "reversed"],
)
@pytest.mark.parametrize("version", [None, (1, 0)])
def test_a_view_is_copied_only_where_the_consumer_needs_it(device, index, copied_for, version):
    image = wx.read(DATA, device=device)
    view = image[index]
    facts = exported(view, max_version=version)
    assert min(facts.strides) > 0
    if version in copied_for:
        assert facts.strides == [view.shape[1] * 3, 3, 1]
        assert facts.flags == (IS_COPIED if version else None)
        with pytest.raises(BufferError, match="copy=False"):
            view.__dlpack__(max_version=version, copy=False)
    else:
        assert facts.data == exported(image, max_version=(1, 0)).data


def test_a_misaligned_gpu_view_is_copied_for_a_legacy_consumer(cuda):
    view = wx.read(DATA, device=cuda)[1:]
    assert exported(view, max_version=(1, 0)).data % 256 == 102
    assert exported(view).data % 256 == 0


def test_jax_gets_a_copy_in_either_kind_of_capsule(cuda):
    in_jax = {"__name__": "jax._src.dlpack", "view": wx.read(DATA, device=cuda)[1:]}
    capsule = eval("view.__dlpack__(max_version=(1, 0))", in_jax)
    facts = exported(SimpleNamespace(__dlpack__=lambda: capsule))
    assert (facts.data % 256, facts.flags) == (0, IS_COPIED)


def test_copy_and_dl_device(device):
    image = wx.read(DATA, device=device)
    copied = exported(image, max_version=(1, 0), copy=True)
    assert copied.flags == IS_COPIED and copied.data != exported(image).data
    host = Consumer(image, max_version=(1, 0), dl_device=(1, 0))
    assert ctypes.string_at(host.tensor.data, PIXELS.size) == PIXELS.tobytes()
    assert host.managed.flags == (IS_COPIED if device == "cuda" else 0)
    host.delete()
    with pytest.raises(BufferError, match="dl_device"):
        image.__dlpack__(dl_device=(10, 0))


def test_empty_and_read_only_arrays(device):
    assert exported(wx.read(DATA, device=device)[:0]).data is None
    assert exported(wx.asarray(PIXELS), max_version=(1, 0)).flags == 1


def test_numpy_as_consumer():
    image = wx.read(DATA, device="cpu")
    assert np.shares_memory(np.from_dlpack(image), image.numpy())
    assert_same(np.from_dlpack(image[::-2, 1:]), PIXELS[::-2, 1:])


def test_capsules_release_their_array_once_on_any_thread():
    values = np.zeros(5)
    alive, array = weakref.ref(values), wx.asarray(values)
    array.__dlpack__(), array.__dlpack__(max_version=(1, 0))  # dropped unused
    consumer = Consumer(array)
    del values, array
    assert alive() is not None
    thread = threading.Thread(target=consumer.delete)
    thread.start()
    thread.join()
    assert alive() is None


def test_a_deleter_may_run_after_python_has_shut_down():
    program = """
import ctypes, numpy as np, warpix as wx
capsule = wx.asarray(np.zeros(5)).__dlpack__()
api, pointer = ctypes.pythonapi, ctypes.c_void_p
api.PyCapsule_GetPointer.restype = pointer
managed = api.PyCapsule_GetPointer(ctypes.py_object(capsule), b"dltensor")
api.PyCapsule_SetName(ctypes.py_object(capsule), None)
deleter = pointer.from_address(managed + 56)
assert ctypes.CDLL(None).__cxa_atexit(deleter, pointer(managed), None) == 0
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, b"")


def test_cuda_array_interface(cuda):
    image = wx.read(DATA, device=cuda, dtype="float32")
    address = exported(image).data
    assert image.__cuda_array_interface__ == {
        "shape": (21, 34, 3),
        "strides": None,
        "typestr": "<f4",
        "data": (address, False),
        "version": 3,
        "stream": None,
    }
    view = image[::-1, 1].__cuda_array_interface__
    assert (view["data"][0], view["strides"]) == (address + 20 * 408 + 12, (-408, 4))
    assert image[:0].__cuda_array_interface__["data"] == (0, False)


@pytest.mark.parametrize("freed", [False, True])
@pytest.mark.parametrize("way", ["own stream", "default stream", "blocking stream", "interface"])
def test_memory_is_not_reused_under_queued_work(gpu, way, freed):
    """Work on a blocking stream follows the default one, which is all that its consumer named."""
    stream = LEGACY_STREAM if way == "default stream" else gpu.stream(way == "blocking stream")
    image = wx.read(DATA, device="cuda:0")
    named = stream if way == "own stream" else None
    consumer = None if way == "interface" else Consumer(image, stream=named)
    address = consumer.tensor.data if consumer else image.__cuda_array_interface__["data"][0]
    if freed:
        wx.release_scratch()  # which would else wait for the consumer too
    seen = gpu.read_later(address, stream)
    del image
    if consumer:
        consumer.delete()
    assert not seen.any(), "dropping the array waited for the consumer"
    if freed:
        wx.release_scratch()
    wx.read_batch([OTHER] * 4, device="cuda:0")
    gpu.call("cuCtxSynchronize")
    assert_same(seen, PIXELS)


def test_pytorchs_default_stream_frees_memory_without_a_full_wait(gpu, driver):
    image = wx.read(DATA, device="cuda:0")
    wx.release_scratch()
    from_torch = eval(
        "lambda array: array.__dlpack__(stream=1)", {"__name__": "torch.utils.dlpack"}
    )
    capsule = from_torch(image)
    address = Legacy.from_address(capsule_pointer(capsule, b"dltensor")).tensor.data
    unrelated = gpu.read_later(gpu.filled_later(stream := gpu.stream()), stream)
    seen = gpu.read_later(address, LEGACY_STREAM)
    held = driver.wpx_emu_bytes_in_use()
    del image, capsule
    assert not seen.any(), "dropping the array waited for the consumer"
    assert driver.wpx_emu_bytes_in_use() < held
    assert_same(seen, PIXELS)
    assert not unrelated.any()


@pytest.mark.parametrize("kind", [Producer, OldProducer])
@pytest.mark.parametrize("named", [False, True])
def test_dlpack_out_is_written_after_its_owners_work(gpu, kind, named):
    out = kind(gpu)
    assert wx.read(DATA, out=out, stream=gpu.stream() if named else None) is out
    assert out.deletions == 1
    assert_same(gpu.read(out.address, out.stream), PIXELS)


@pytest.mark.parametrize("way", ["field", "default", "integer", "protocol", "torch", "cupy"])
def test_interface_out_is_written_after_its_owners_work(gpu, way):
    stream = LEGACY_STREAM if way == "default" else gpu.stream()
    address = gpu.filled_later(stream)
    given = {
        "integer": stream,
        "protocol": SimpleNamespace(__cuda_stream__=lambda: (0, stream)),
        "torch": SimpleNamespace(cuda_stream=stream),
        "cupy": SimpleNamespace(ptr=stream),
    }.get(way)
    wx.read(DATA, out=interface(address, stream=stream if way == "field" else None), stream=given)
    assert_same(gpu.read(address, stream), PIXELS)


def test_stream_zero_is_the_legacy_stream(gpu):
    seen = gpu.read_later(gpu.filled_later(LEGACY_STREAM), LEGACY_STREAM)
    wx.read(DATA, device="cuda:0")
    assert not seen.any(), "the call waited for a stream that it was not given"
    wx.read(DATA, device="cuda:0", stream=0)
    assert (seen == 7).all()


def test_batch_items_of_an_out_that_cannot_be_indexed(gpu):
    out = interface(gpu.filled_later(LEGACY_STREAM), shape=(1, *PIXELS.shape))
    batch = wx.read_batch([DATA], out=out)
    assert batch.stacked is out
    assert_same(batch[0], PIXELS)


def test_asarray_waits_and_holds_on_to_the_producer(gpu):
    producer = Producer(gpu)
    array = wx.asarray(producer)
    assert array.__cuda_array_interface__["data"][0] == producer.address
    assert (array.numpy() == 7).all()
    assert producer.deletions == 0
    del array
    assert producer.deletions == 1


@pytest.mark.parametrize(("flags", "words"), [(1, "read-only"), (IS_COPIED, "copy")])
def test_dlpack_out_that_cannot_be_filled(gpu, flags, words):
    out = Producer(gpu, flags)
    with pytest.raises(ValueError, match=words):
        wx.read(DATA, out=out)
    assert out.deletions == 1


def test_interface_out_that_cannot_be_filled(gpu):
    address = gpu.filled_later(LEGACY_STREAM)
    for fields, error, words in [
        ({"data": (address, True)}, ValueError, "read-only"),
        ({"data": (PIXELS.ctypes.data, False)}, ValueError, "GPU memory"),
        ({"data": None}, TypeError, "lacks"),
        ({"typestr": ">u2"}, TypeError, "dtype"),
        ({"strides": (1,)}, ValueError, "strides"),
        ({"shape": (1,) * 17}, ValueError, "17 axes"),
        ({"mask": PIXELS}, ValueError, "masked"),
    ]:
        with pytest.raises(error, match=words):
            wx.read(DATA, out=interface(address, **fields))

"""CuPy: results without a copy, to= and out=, and busy streams. All of it needs a real GPU."""

import numpy as np
import pytest

import warpix as wx
from support.checks import assert_same
from support.images import jpeg, picture, pillow

DATA, OTHER = (jpeg(picture(96, 128, seed=seed)) for seed in (0, 1))
PIXELS = pillow(DATA)

SPIN_CYCLES = 400_000_000  # about a quarter of a second
SPIN = """
extern "C" __global__ void spin(long long cycles)
{
    for (long long start = clock64(); clock64() - start < cycles;) {}
}
"""


@pytest.fixture
def cupy(real_gpu):
    return pytest.importorskip("cupy")


class InterfaceOnly:
    """Hides DLPack. CuPy's interface names the stream that is current when it is read."""

    def __init__(self, array):
        self.array = array

    @property
    def __cuda_array_interface__(self):
        return self.array.__cuda_array_interface__


def on_busy_streams(cupy, scenario):
    """Runs `scenario(stream, spin)` until it says that the stream was still busy when it mattered.

    It runs first on an idle stream, since loading a kernel may wait for the whole GPU. It gets
    more than one try, since two streams that share a hardware queue wait for each other.
    """
    kernel = cupy.RawKernel(SPIN, "spin")
    streams = []  # kept, so that each try has another one
    for _ in range(5):
        streams.append(cupy.cuda.Stream(non_blocking=True))
        scenario(streams[-1], lambda: kernel((1,), (1,), (np.int64(1),)))
        cupy.cuda.runtime.deviceSynchronize()
        was_busy = scenario(streams[-1], lambda: kernel((1,), (1,), (np.int64(SPIN_CYCLES),)))
        cupy.cuda.runtime.deviceSynchronize()
        if was_busy:
            return
    pytest.fail("the stream was never still busy when it mattered")


@pytest.mark.parametrize("convert", ["asarray", "from_dlpack"])
def test_results_are_shared(cupy, convert):
    convert = getattr(cupy, convert)
    image = wx.read(DATA, device="cuda")
    whole, crop, flipped = convert(image), convert(image[3:, 1::2]), convert(image[::-1])
    assert whole.data.ptr == image.__cuda_array_interface__["data"][0]
    assert crop.data.ptr == whole[3:, 1::2].data.ptr
    del image, whole
    assert_same(crop.get(), PIXELS[3:, 1::2])
    assert_same(flipped.get(), PIXELS[::-1])


@pytest.mark.parametrize("stack", [False, True])
def test_to_cupy_uses_its_pool(cupy, stack):
    pool = cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        batch = wx.read_batch(
            [DATA, b"", OTHER], to="cupy", dtype="float16", stack=stack, on_error="collect"
        )
    assert pool.used_bytes() >= 2 * PIXELS.size * 2
    assert isinstance(batch[0], cupy.ndarray) and batch[1] is None
    assert_same(batch[2].get(), pillow(OTHER).astype(np.float16))


@pytest.mark.parametrize("wrap", [lambda array: array, InterfaceOnly], ids=["dlpack", "interface"])
def test_strided_out(cupy, wrap):
    canvas = cupy.zeros((100, 300, 3), np.float32)
    out = wrap(canvas[97:1:-1, 10:266:2].transpose(2, 0, 1))
    assert wx.read(DATA, out=out, layout="CHW") is out
    want = np.zeros(canvas.shape, np.float32)
    want[97:1:-1, 10:266:2] = PIXELS
    assert_same(canvas.get(), want)


def test_asarray_shares_an_array(cupy):
    array = cupy.asarray(PIXELS)[1:, ::2]
    wrapped = wx.asarray(array)
    assert wrapped.__cuda_array_interface__["data"][0] == array.data.ptr
    del array
    assert_same(wrapped, PIXELS[1:, ::2])


@pytest.mark.parametrize("way", ["dlpack", "interface", "stream"])
def test_out_is_written_after_queued_work(cupy, way):
    out = cupy.empty(PIXELS.shape, np.uint8)

    def scenario(stream, spin):
        with stream:
            spin()
            out.fill(7)
            was_busy = not stream.done
            if way != "stream":
                wx.read(DATA, out=out if way == "dlpack" else InterfaceOnly(out))
        if way == "stream":
            wx.read(DATA, out=out, stream=stream)
        stream.synchronize()
        assert_same(out.get(), PIXELS)
        return was_busy

    on_busy_streams(cupy, scenario)


@pytest.mark.parametrize("named", ["current", "object", "handle"])
def test_to_cupy_waits_for_the_last_user_of_its_memory(cupy, named):
    def scenario(stream, spin):
        given = {"current": None, "object": stream, "handle": stream.ptr}[named]
        with stream:
            earlier = cupy.empty(PIXELS.shape, np.uint8)
            spin()
            earlier.fill(7)
            freed = earlier.data.ptr
            del earlier
        was_busy = not stream.done
        with stream if given is None else cupy.cuda.Stream.null:
            array = wx.read(DATA, to="cupy", stream=given)
        stream.synchronize()
        assert_same(array.get(), PIXELS)
        return was_busy and array.data.ptr == freed

    on_busy_streams(cupy, scenario)


def test_calls_do_not_wait_for_an_unrelated_stream(cupy):
    out = cupy.empty(PIXELS.shape, np.uint8)

    def scenario(stream, spin):
        with stream:
            spin()
        arrays = [
            cupy.asarray(wx.read(DATA, device="cuda")),
            wx.read(DATA, to="cupy"),
            wx.read(DATA, out=out),
        ]
        was_busy = not stream.done
        for array in arrays:
            assert_same(array.get(), PIXELS)
        return was_busy

    on_busy_streams(cupy, scenario)


@pytest.mark.parametrize("convert", ["from_dlpack", "asarray"])
def test_memory_is_not_reused_under_queued_kernels(cupy, convert):
    """The interface behind asarray names no stream, so it protects only the default one."""
    kept = cupy.empty(PIXELS.shape, np.uint8)

    def scenario(stream, spin):
        stream = cupy.cuda.Stream.null if convert == "asarray" else stream
        with stream:
            array = getattr(cupy, convert)(wx.read(DATA, device="cuda"))
            spin()
            cupy.add(array, np.uint8(1), out=kept)
            del array
        later = [wx.read(OTHER, device="cuda") for _ in range(4)]
        was_busy = not stream.done
        stream.synchronize()
        assert_same(kept.get(), PIXELS + np.uint8(1))
        assert_same(later[0], pillow(OTHER))
        return was_busy

    on_busy_streams(cupy, scenario)

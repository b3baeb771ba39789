"""JAX: results without a copy, views that it cannot share, and its queued computations."""

import os

import numpy as np
import pytest

import warpix as wx
from support.checks import assert_same
from support.images import jpeg, picture, pillow

DATA, OTHER = (jpeg(picture(95, 127, seed=seed)) for seed in (0, 1))
PIXELS = pillow(DATA)


@pytest.fixture
def jax():
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    return pytest.importorskip("jax")


@pytest.fixture
def gpu(real_gpu, jax):
    if jax.default_backend() != "gpu":
        pytest.skip("this JAX has no CUDA")
    return real_gpu


@pytest.fixture(params=["cpu", "cuda"])
def place(request):
    return request.getfixturevalue("gpu") if request.param == "cuda" else "cpu"


def platform(array):
    return {"gpu": "cuda"}.get(name := next(iter(array.devices())).platform, name)


def test_results_are_shared(jax, gpu):
    for image in wx.read_batch([DATA] * 3, device=gpu):
        array = jax.numpy.from_dlpack(image)
        assert array.unsafe_buffer_pointer() == image.__cuda_array_interface__["data"][0]
        assert_same(np.asarray(array + 1), PIXELS + np.uint8(1))


def test_views_that_jax_cannot_share(jax, place):
    stacked = wx.read_batch([OTHER, DATA], device=place, stack=True).stacked
    want = np.stack([pillow(OTHER), PIXELS])
    for index in (1, np.s_[1, ::-1], np.s_[1, :, 3:9]):  # misaligned, reversed, not compact
        array = jax.numpy.from_dlpack(stacked[index])
        assert_same(np.asarray(array + 1), want[index] + np.uint8(1))


@pytest.mark.parametrize("dtype", ["uint8", "float32", "bfloat16"])
def test_to_jax(jax, place, dtype):
    dtype = getattr(jax.numpy, dtype)
    array = wx.read(DATA, device=place, to="jax", dtype=dtype)
    assert isinstance(array, jax.Array) and platform(array) == place
    assert_same(np.asarray(array), PIXELS.astype(dtype))


@pytest.mark.parametrize("stack", [False, True])
def test_batch_to_jax_on_its_default_device(jax, stack):
    batch = wx.read_batch([b"", DATA], to="jax", stack=stack, on_error="collect")
    assert batch[0] is None
    assert batch[1].devices() == {jax.devices()[0]}
    assert_same(np.asarray(batch[1]), PIXELS)


def test_jax_arrays_are_taken_but_never_written(jax, place):
    array = wx.read(DATA, device=place, to="jax") + 1
    wrapped = wx.asarray(array)
    for out in (array, wrapped):
        with pytest.raises(ValueError, match="read-only"):
            wx.read(OTHER, out=out)
    assert_same(wrapped, PIXELS + np.uint8(1))


def test_memory_is_not_reused_under_queued_computations(jax, gpu):
    """JAX works on a stream of its own, and may drop an argument once its computation is queued."""

    @jax.jit
    def slow(values):
        for _ in range(32):
            values = jax.numpy.sin(values * 3)
        return values

    consume = jax.jit(lambda image: image + 1)
    ballast = jax.numpy.ones(1 << 27)

    def scenario(rounds):
        array = wx.read(DATA, device=gpu, to="jax")
        values = ballast
        for _ in range(rounds):  # JAX blocks beyond 32 unfinished computations
            values = slow(values)
        result = consume(array)
        del array
        later = [wx.read(OTHER, device=gpu) for _ in range(4)]
        was_busy = not result.is_ready()
        assert_same(np.asarray(result), PIXELS + np.uint8(1))
        assert_same(later[0], pillow(OTHER))
        return was_busy

    scenario(2)  # compiles
    assert any(scenario(28) for _ in range(5)), "decoding never ended while JAX was busy"

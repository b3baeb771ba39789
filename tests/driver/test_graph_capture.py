"""No call invalidates a CUDA graph capture, and dropped memory stays safe without one that would.

These call the driver itself, so they run on a GPU and on the stand-in driver alike.
"""

import ctypes
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from ctypes import byref, c_void_p

import pytest

import warpix as wx
from support.captures import ACTIONS, DATA, PIXELS
from support.checks import assert_same
from support.programs import run_program

BLOCKING, NON_BLOCKING = 0, 1
INVALIDATED = 901


@pytest.fixture
def api(cuda):
    """The driver, with GPU 0's context current."""
    api, context = ctypes.CDLL(os.environ.get("WARPIX_CUDA_DRIVER") or "libcuda.so.1"), c_void_p()
    assert api.cuInit(0) == api.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
    assert api.cuCtxPushCurrent_v2(context) == 0
    yield api
    api.cuCtxPopCurrent_v2(byref(context))


@contextmanager
def capture(api, flags, outcome=0):
    """In the global mode, which forbids the most."""
    stream, graph = c_void_p(), c_void_p()
    assert api.cuStreamCreate(byref(stream), flags) == 0
    assert api.cuStreamBeginCapture_v2(stream, 0) == 0
    try:
        yield stream.value
    finally:
        result = api.cuStreamEndCapture(stream, byref(graph))
        if graph:
            api.cuGraphDestroy(graph)
        api.cuStreamDestroy_v2(stream)
    assert result == outcome


def on_another_thread(work):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(work).result()


@pytest.mark.parametrize("flags", [BLOCKING, NON_BLOCKING])
@pytest.mark.parametrize("action", ACTIONS)
def test_a_capture_survives(api, action, flags):
    wx.release_scratch()
    with capture(api, flags):
        on_another_thread(ACTIONS[action])
        ACTIONS[action]()


def test_waiting_for_the_context_does_invalidate_it(api):
    with capture(api, NON_BLOCKING, INVALIDATED):
        api.cuCtxSynchronize()


def test_a_stream_that_is_being_captured_is_refused(api):
    image = wx.read(DATA, device="cuda")
    with capture(api, NON_BLOCKING) as stream:
        with pytest.raises(wx.DeviceError, match="being captured"):
            wx.read(DATA, device="cuda", stream=stream)
        with pytest.raises(wx.DeviceError, match="being captured"):
            wx.encode(image, "jpeg", stream=stream)


def test_warpix_may_start_during_a_capture(cuda, tmp_path):
    program = """
import ctypes
from ctypes import byref, c_void_p

api = ctypes.CDLL(os.environ.get("WARPIX_CUDA_DRIVER") or "libcuda.so.1")
context, stream, graph = c_void_p(), c_void_p(), c_void_p()
assert api.cuInit(0) == api.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
assert api.cuCtxPushCurrent_v2(context) == api.cuStreamCreate(byref(stream), 0) == 0
assert api.cuStreamBeginCapture_v2(stream, 0) == 0
decodes(device="cuda", fallback=False)
assert api.cuStreamEndCapture(stream, byref(graph)) == 0
"""
    run_program(tmp_path, program)


def test_dropped_memory_comes_back_unasked_during_a_capture(api, driver):
    """The stand-in's machines park at most 256 MiB."""
    wx.read(DATA, device="cuda")
    wx.release_scratch()
    with capture(api, BLOCKING):
        before = driver.wpx_emu_bytes_in_use()
        large = wx.read_bytes(bytes(257 << 20), device="cuda")
        large.__dlpack__(stream=-1)
        held = driver.wpx_emu_bytes_in_use()
        assert held > before + (256 << 20)
        del large
        gives_up = time.monotonic() + 300
        while driver.wpx_emu_bytes_in_use() > held - (256 << 20):
            assert time.monotonic() < gives_up
            time.sleep(0.01)


def test_parked_memory_serves_a_gpu_that_is_full(api, driver):
    wx.read(DATA, device="cuda")
    wx.release_scratch()
    before = driver.wpx_emu_bytes_in_use()
    image = wx.asarray(PIXELS, device="cuda")
    image.__dlpack__(stream=-1)
    held = driver.wpx_emu_bytes_in_use()
    del image
    assert driver.wpx_emu_bytes_in_use() == held > before
    driver.wpx_emu_fail_call(1)  # the allocation
    image = wx.asarray(PIXELS, device="cuda")
    assert driver.wpx_emu_bytes_in_use() == held
    assert_same(image, PIXELS)


def test_exit_while_parked_memory_is_being_freed(cuda, tmp_path):
    program = """
arrays = [wx.asarray(np.zeros(1, np.uint8), device="cuda") for _ in range(17_000)]
capsules = [array.__dlpack__(stream=-1) for array in arrays]
"""
    run_program(tmp_path, program)

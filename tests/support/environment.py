"""What the tests find around them: data folders, and a real or a stand-in driver."""

import ctypes
import functools
import os
from pathlib import Path

_SHARED = Path(__file__).resolve().parents[3] / "shared"
CORPUS = Path(os.environ.get("WARPIX_CORPUS") or _SHARED / "corpus")
PHOTOS = Path(os.environ.get("WARPIX_PHOTOS") or _SHARED / "photos")


@functools.cache
def stand_in():
    """The stand-in driver that the library loads, with its test hooks; None with any other."""
    path = os.environ.get("WARPIX_CUDA_DRIVER")
    if not path:
        return None
    driver = ctypes.CDLL(path)
    if not hasattr(driver, "wpx_emu_fail_call"):
        return None
    driver.wpx_emu_fail_call.argtypes = [ctypes.c_long]
    driver.wpx_emu_fail_call.restype = None
    driver.wpx_emu_calls.restype = ctypes.c_long
    driver.wpx_emu_bytes_in_use.restype = ctypes.c_size_t
    return driver


@functools.cache
def has_real_gpu():
    """Asks the driver, not warpix: a library that cannot use the GPU must fail, not skip."""
    if stand_in():
        return False
    try:
        driver = ctypes.CDLL(os.environ.get("WARPIX_CUDA_DRIVER") or "libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return False
    return count.value > 0

"""Times each step up to the first read of the JPEG on standard input, and prints them as JSON.

It imports nothing beforehand that warpix would otherwise have to pay for.
"""

import os
import sys
import time

seconds = {}


def timed(step, work):
    start = time.perf_counter()
    result = work()
    seconds[step] = time.perf_counter() - start
    return result


def create_context():
    """The primary context, which warpix then finds ready, as it does after PyTorch has started."""
    import ctypes

    driver = ctypes.CDLL(os.environ.get("WARPIX_CUDA_DRIVER") or "libcuda.so.1")
    device, context = ctypes.c_int(), ctypes.c_void_p()
    if error := (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), 0)
        or driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
    ):
        sys.exit(f"no CUDA context: error {error}")


def main():
    photo = sys.stdin.buffer.read()
    np = timed("import numpy", lambda: __import__("numpy"))
    wx = timed("import warpix", lambda: __import__("warpix"))
    timed("driver and CUDA context", create_context)
    # Uploading one byte opens the GPU, and does nothing else that a first read would not do.
    timed("kernels and memory pool", lambda: wx.asarray(np.zeros(1, np.uint8), device="cuda"))
    for step in ("first read: scratch, threads", "second read"):
        timed(step, lambda: wx.read(photo, device="cuda", fallback=False))

    import json

    print(json.dumps(seconds))


if __name__ == "__main__":
    main()

"""warpix on the TIFF workloads. Each one's pixels are checked before it is timed."""

import ctypes
import os
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import warpix as wx
from bench.ours import BenchError
from bench.tiff import files
from bench.timing import Row, median_seconds, seconds_of_any

DEFAULT, KERNELS = "warpix", "warpix fallback=False"
CPU, UPLOADED = "warpix device=cpu", "warpix device=cpu + upload"
WALK_STEP = 16


def read(name: str, path: Path, **options: Any) -> wx.Array:
    if name not in files.PATCHES:
        return wx.read(path, **options)
    with wx.open(path) as slide:
        return slide.read_regions(files.patch_origins(), (files.PATCH_SIDE,) * 2, **options)


def check(name: str, result: wx.Array, wanted: Sequence[np.ndarray]) -> None:
    """`result` must be the stack of `wanted`. Threads fetch and compare it in pieces."""
    if (result.shape, result.dtype) != ((len(wanted), *wanted[0].shape), wanted[0].dtype):
        raise BenchError(f"{name}: the result is {result.dtype} {result.shape}")
    step = max((8 << 20) // wanted[0].nbytes, 1)

    def compare(first: int) -> None:
        for index, pixels in enumerate(result[first : first + step].numpy(), first):
            if not np.array_equal(pixels, wanted[index]):
                raise BenchError(f"{name}: image {index} has wrong pixels")

    list(files.POOL.map(compare, range(0, len(wanted), step)))


def _checked_route(name: str, result: wx.Array) -> str:
    if name in files.PATCHES:
        check(name, result, files.patch_pixels(name))
    elif name.endswith("_single"):
        check(name, result[None], files.distinct_pages(name)[:1])
    else:
        check(name, result, files.distinct_pages(name) * (files.PAGES // files.DISTINCT_PAGES))
    return result.route


def time_workload(name: str, path: Path) -> Iterator[Row]:
    """With default options and, where those do not choose our kernels, with the kernels forced."""
    for who, fallback in ((DEFAULT, True), (KERNELS, False)):
        call = partial(read, name, path, device="cuda", fallback=fallback)
        route = _checked_route(name, call())
        note = f"route {route}, file of {path.stat().st_size / 1e6:.1f} MB"
        yield Row(name, who, seconds_of_any(call), note)
        if route == "gpu":
            break


def time_cpu_route(name: str, path: Path) -> Row:
    call = partial(read, name, path, device="cpu")
    if name not in files.HARD:
        return Row(name, CPU, seconds_of_any(call))
    return Row(name, UPLOADED, seconds_of_any(lambda: wx.asarray(call(), device="cuda")))


def first_plane(path: Path) -> wx.Array:
    with wx.open(path, device="cuda") as file:
        if file.shape[0] * file.shape[1] != files.MANY_PAGES:
            raise BenchError(f"{path.stem}: the shape is {file.shape}")
        return file[0, 0]


def time_opening(name: str, path: Path) -> Row:
    check(name, first_plane(path)[None], [files.small_plane()])
    return Row(name, DEFAULT, median_seconds(partial(first_plane, path), least_runs=3))


def _memory_in_use(driver: ctypes.CDLL) -> tuple[int, int]:
    """This process's resident bytes, and the bytes of the current GPU that are not free."""
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    if status := driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total)):
        raise BenchError(f"cuMemGetInfo returned {status}")
    return resident, total.value - free.value


def walk(path: Path) -> dict[str, Any]:
    """Reads a whole file slice by slice. Growth counts from the end of its first tenth."""
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    driver.cuCtxSetCurrent(context)
    wx.release_scratch()
    samples, start = [], time.perf_counter()
    with wx.open(path, device="cuda") as file:
        for first in range(0, files.WALK_PAGES, WALK_STEP):
            part = file[first : first + WALK_STEP]
            samples.append(_memory_in_use(driver))
    seconds = time.perf_counter() - start
    check("walk", part, files.camera_pages() * (WALK_STEP // files.DISTINCT_PAGES))
    early, late = np.max(samples[: len(samples) // 10], 0), np.max(samples, 0)
    host_growth, gpu_growth = (late - early).tolist()
    return {
        "bytes": files.WALK_PAGES * files.camera_pages()[0].nbytes,
        "seconds": seconds,
        "host_growth": host_growth,
        "gpu_growth": gpu_growth,
    }

"""nvTIFF 0.8 through ctypes. It takes Deflate to nvCOMP 5 and JPEG to nvJPEG, and lacks Zstandard.

Its decoders and outputs exist before the clock starts. Opening the file is timed, as ours is.
"""

import ctypes
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from ctypes import POINTER, byref, c_int32, c_size_t, c_uint32, c_void_p, pointer
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from bench.nvjpeg import Refused
from bench.tiff import files
from bench.timing import Row, seconds_of_any

THREADS = (1, 8)
OUTPUT_RGB = 1


class Region(ctypes.Structure):
    """nvtiffDecodeRegion_t. A size of zero means the whole page."""

    _fields_ = (
        ("directory", c_size_t),
        ("left", c_int32),
        ("top", c_int32),
        ("width", c_uint32),
        ("height", c_uint32),
    )


class Output(ctypes.Structure):
    """nvtiffImage_t"""

    _fields_ = (("planes", POINTER(c_void_p)), ("pitches", POINTER(c_size_t)), ("count", c_uint32))


class Header(ctypes.Structure):
    """nvtiffStreamHeader_t"""

    _fields_ = (("variant", ctypes.c_int), ("first_directory", c_size_t))


@cache
def _library() -> ctypes.CDLL:
    """From the library path or NVIDIA's wheel. It finds nvCOMP and nvJPEG by itself."""
    names = ["libnvtiff.so.0"]
    for folder in map(Path, sys.path):
        names += map(str, folder.glob("nvidia/*/lib/libnvtiff.so.0"))
    for name in names:
        with suppress(OSError):
            return ctypes.CDLL(name)
    raise SystemExit(
        "libnvtiff was not found: pip install 'nvidia-nvtiff-cu13==0.8.*' "
        "'nvidia-libnvcomp-cu13==5.*' nvidia-nvjpeg"
    )


def call(function: str, *arguments: Any) -> None:
    if status := getattr(_library(), function)(*arguments):
        raise Refused(f"{function} returned {status}")


def _directories(file: c_void_p, count: int) -> list[int]:
    header, following = Header(), c_size_t()
    call("nvtiffStreamGetHeader", file, byref(header))
    offsets = [header.first_directory]
    while len(offsets) < count:
        call("nvtiffStreamGetNextIFDOffset", file, c_size_t(offsets[-1]), byref(following))
        offsets.append(following.value)
    return offsets


class Decoder:
    """Decodes a share of a workload's pages or patches in one batch, on a stream of its own."""

    def __init__(self, cupy: Any, name: str, path: Path, result: Any, share: range) -> None:
        self.path, self.pages = bytes(path), range(0) if name == "patches" else share
        self.stream = cupy.cuda.Stream(non_blocking=True)
        self.handle, self.options = c_void_p(), c_void_p()
        call("nvtiffDecoderCreateSimple", byref(self.handle), c_void_p(self.stream.ptr))
        call("nvtiffDecodeParamsCreate", byref(self.options))
        self.regions, self.outputs = (Region * len(share))(), (Output * len(share))()
        for output, index in zip(self.outputs, share, strict=True):
            output.planes = pointer(c_void_p(result.data.ptr + index * result.strides[0]))
            output.pitches, output.count = pointer(c_size_t(result.strides[1])), 1
        if name == "patches":
            call("nvtiffDecodeParamsSetOutputFormat", self.options, OUTPUT_RGB)
            for slot, (top, left) in enumerate(files.patch_origins()[share].tolist()):
                self.regions[slot] = Region(0, left, top, files.PATCH_SIDE, files.PATCH_SIDE)

    def decode(self) -> None:
        file, stream = c_void_p(), c_void_p(self.stream.ptr)
        call("nvtiffStreamOpenFromFile", self.path, byref(file))
        try:
            offsets = _directories(file, self.pages.stop)
            for region, page in zip(self.regions, self.pages, strict=False):
                region.directory = offsets[page]
            call("nvtiffDecodeParamsSetRegions", self.options, self.regions, len(self.regions))
            call("nvtiffDecode", file, self.handle, self.options, self.outputs, stream)
        finally:
            self.stream.synchronize()
            call("nvtiffStreamClose", file)

    def close(self) -> None:
        call("nvtiffDecodeParamsDestroy", self.options)
        call("nvtiffDecoderDestroy", self.handle, c_void_p(self.stream.ptr))


def _time(cupy: Any, name: str, path: Path, threads: int, last: np.ndarray) -> Row:
    count = files.PATCH_COUNT if name == "patches" else files.PAGES
    result = cupy.empty((count, *last.shape), last.dtype)
    result.data.memset(0, result.nbytes)
    cupy.cuda.runtime.deviceSynchronize()
    shares = [range(count * i // threads, count * (i + 1) // threads) for i in range(threads)]
    decoders = [Decoder(cupy, name, path, result, share) for share in shares]
    try:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(Decoder.decode, decoders))
            seconds = seconds_of_any(lambda: list(pool.map(Decoder.decode, decoders)))
    finally:
        for decoder in decoders:
            decoder.close()
    error = np.abs(result[-1].get().astype(np.int32) - last).mean()
    return Row(name, f"nvTIFF x{threads}", seconds, f"mean error {error:.2f}")


def time_nvtiff(paths: dict[str, Path]) -> Iterator[Row]:
    import cupy

    for name, path in paths.items():
        if name.startswith("zstd") or name not in (*files.TABLE, "patches"):
            continue
        last = (files.patch_pixels() if name == "patches" else files.camera_pages())[-1]
        for threads in THREADS:
            try:
                yield _time(cupy, name, path, threads, last)
            except Refused as error:
                print(f"  {name}, nvTIFF x{threads}: {error}", file=sys.stderr, flush=True)

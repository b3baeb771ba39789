"""torchvision's encoder, which is nvJPEG's, and libtiff on all cores."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np

import warpix as wx
from bench.encode import inputs
from bench.tiff.files import POOL
from bench.timing import Row, seconds_of_any
from bench.turbo import CORES

TORCHVISION, LIBTIFF = "torchvision", "libtiff"


def time_torchvision(workloads: dict[str, list[bytes]]) -> Iterator[Row]:
    """From CHW tensors on the GPU to tensors on the host. It always codes 4:4:4."""
    from torchvision.io import encode_jpeg

    def encode(images: list) -> list:
        return [file.cpu() for file in encode_jpeg(images, inputs.QUALITY)]

    for name, files in workloads.items():
        images = list(wx.read_batch(files, device="cuda", mode="RGB", layout="CHW", to="torch"))
        size = sum(map(len, encode(images)))
        yield Row(
            name, TORCHVISION, seconds_of_any(partial(encode, images)), f"{size / 1e6:.1f} MB"
        )


def time_libtiff(workloads: dict[str, list[np.ndarray]]) -> Iterator[Row]:
    """A page per task, from host memory. One run takes seconds, so there is only one."""
    import cv2

    cv2.setNumThreads(0)
    for name, pages in workloads.items():
        encode = partial(inputs.by_libtiff, inputs.TIFF[name])
        list(POOL.map(encode, [pages[0][: inputs.ROWS]] * CORES))
        start = time.perf_counter()
        size = sum(map(len, POOL.map(encode, pages)))
        yield Row(name, LIBTIFF, time.perf_counter() - start, f"{size / 1e6:.1f} MB, {CORES} cores")

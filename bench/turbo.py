"""libjpeg-turbo on all cores, through OpenCV, whose imdecode releases the GIL."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from bench.timing import Row, median_seconds
from bench.workloads import HARD, separate_copies

KEPT, DROPPED = "libjpeg-turbo", "libjpeg-turbo, each image dropped"
UPLOADED = "libjpeg-turbo + upload"
CORES = len(os.sched_getaffinity(0))


def time_turbo(workloads: dict[str, list[bytes]]) -> Iterator[Row]:
    import cupy
    import cv2

    cv2.setNumThreads(0)
    flags = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
    pool = ThreadPoolExecutor(CORES)

    def decode(shares: list[list[np.ndarray]], finish: Callable[[np.ndarray], object]) -> object:
        def decode_share(share: list[np.ndarray]) -> list[object]:
            return [finish(cv2.imdecode(data, flags)) for data in share]

        results = list((map if len(shares) == 1 else pool.map)(decode_share, shares))
        if finish is cupy.asarray:
            cupy.cuda.runtime.deviceSynchronize()
        return results

    for name, files in workloads.items():
        arrays = [np.frombuffer(data, np.uint8) for data in separate_copies(files)]
        shares = [arrays[first::CORES] for first in range(min(CORES, len(files)))]
        # Dropping each image at once spares the page faults that any real batch has.
        endings = {KEPT: lambda pixels: pixels.view(), DROPPED: len}
        if name in HARD:
            endings[UPLOADED] = cupy.asarray
        for who, finish in endings.items():
            seconds = median_seconds(partial(decode, shares, finish))
            yield Row(name, who, seconds, f"{len(shares)} of {CORES} cores")

"""WebP files, which libwebp decodes on all cores, beside OpenCV on as many."""

import io
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bench import ours, workloads
from bench.timing import Row, median_seconds
from bench.turbo import CORES

WORKLOAD = "webp_1024"
PEER = "opencv"


def _encode(photo: bytes) -> bytes:
    workloads.rgb(photo).save(file := io.BytesIO(), "WEBP", quality=80)
    return file.getvalue()


def _time_opencv(files: list[bytes], pool: ThreadPoolExecutor) -> Row:
    import cv2

    cv2.setNumThreads(0)

    def decode(data: bytes) -> int:
        return len(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED))

    seconds = median_seconds(lambda: list(pool.map(decode, files)))
    return Row(WORKLOAD, "OpenCV, each image dropped, no upload", seconds, f"{CORES} cores")


def time_webp(with_peer: bool) -> Iterator[Row]:
    with ThreadPoolExecutor(CORES) as pool:
        files = workloads.repeated(list(pool.map(_encode, workloads.photos())), 1024)
        ours.check_pixels(WORKLOAD, files)
        yield from ours.time_workload(WORKLOAD, files)
        if with_peer:
            yield _time_opencv(workloads.separate_copies(files), pool)

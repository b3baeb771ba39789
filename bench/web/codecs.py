"""Decoding the web's files and encoding PNG, beside OpenCV and nvImageCodec on all cores."""

import io
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from PIL import Image

import warpix as wx
from bench import ours, workloads
from bench.timing import Row, median_seconds, seconds_of_any
from bench.turbo import CORES
from bench.web.inputs import ENCODED


def time_decoding(name: str, files: list[bytes]) -> Iterator[Row]:
    ours.check_pixels(name, files)
    yield from ours.time_workload(name, files)


def time_encoding(files: list[bytes]) -> Iterator[Row]:
    """From arrays on the GPU to bytes on the host. `files` are Pillow's of the same pixels."""
    images = list(wx.read_batch(files, device="cuda"))
    call = partial(wx.encode_batch, images, "png", fallback=False)
    encoded = call()
    for index, (data, image) in enumerate(zip(encoded, images, strict=True)):
        if not np.array_equal(Image.open(io.BytesIO(data)), image.numpy()):
            raise ours.BenchError(f"{ENCODED}: Pillow reads other pixels from image {index}")
    share = sum(map(len, encoded)) / sum(map(len, files))
    yield Row(ENCODED, "warpix", median_seconds(call), f"{share:.1%} of Pillow's size")


def time_opencv(inputs: dict[str, list[bytes]]) -> Iterator[Row]:
    os.environ.setdefault("OPENCV_LOG_LEVEL", "ERROR")  # or it warns of each bare JPEG 2000 tile
    import cv2

    cv2.setNumThreads(0)

    def decode(data: bytes) -> np.ndarray:
        return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)

    with ThreadPoolExecutor(CORES) as pool:
        for name, files in inputs.items():
            if name == ENCODED:
                items, step = (
                    list(pool.map(decode, files)),
                    lambda a: len(cv2.imencode(".png", a)[1]),
                )
            else:
                items, step = workloads.separate_copies(files), lambda data: len(decode(data))
            seconds = seconds_of_any(lambda step=step, items=items: list(pool.map(step, items)))
            yield Row(name, "OpenCV, each result dropped, no GPU", seconds, f"{CORES} cores")


def time_nvimagecodec(inputs: dict[str, list[bytes]]) -> Iterator[Row]:
    from nvidia import nvimgcodec

    decoder = nvimgcodec.Decoder(max_num_cpu_threads=max(CORES - 1, 1))
    for name, files in inputs.items():
        if name == ENCODED:
            continue
        call = partial(decoder.decode, workloads.separate_copies(files))
        if any(image is None for image in call()):
            raise ours.BenchError(f"{name}: nvImageCodec has not decoded every file")
        yield Row(name, "nvImageCodec", seconds_of_any(call))

"""PNG, WebP and a mix as the web has it, beside OpenCV on all cores."""

import io
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
from PIL import Image

from bench import ours, workloads
from bench.timing import Row, median_seconds
from bench.turbo import CORES

PEER = "opencv"


def _save(image: Image.Image, form: str, **options: Any) -> bytes:
    image.save(file := io.BytesIO(), form, **options)
    return file.getvalue()


def _mask(photo: bytes) -> Image.Image:
    """Eight labels in smooth regions."""
    smooth = workloads.rgb(photo).convert("L").resize((16, 12)).resize((512, 384))
    return Image.fromarray(np.asarray(smooth) // 32)


@cache
def _photos(
    form: str, make: Callable[[bytes], Image.Image] = workloads.rgb, **options: Any
) -> list[bytes]:
    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(lambda data: _save(make(data), form, **options), workloads.photos()))


def _web_mix() -> list[bytes]:
    """Of 20 files, 2 are PNG, 1 is WebP, 4 are progressive and 13 are baseline JPEG."""
    kinds = [_photos("PNG")] * 2 + [_photos("WEBP", quality=80)]
    kinds += [_photos("JPEG", quality=85, progressive=True)] * 4 + [workloads.photos()] * 13
    return [kinds[i * 7 % 20][i % len(kinds[0])] for i in range(1024)]


ALL: dict[str, Callable[[], list[bytes]]] = {
    "png_1024": lambda: workloads.repeated(_photos("PNG"), 1024),
    "png_masks_1024": lambda: workloads.repeated(_photos("PNG", _mask), 1024),
    "png_small": lambda: _photos("PNG")[:1],
    "png_12mp": lambda: [_save(workloads.collage(4032, 3024), "PNG")],
    "webp_1024": lambda: workloads.repeated(_photos("WEBP", quality=80), 1024),
    "web_mix_1024": _web_mix,
}


def _time_opencv(name: str, files: list[bytes]) -> Row:
    import cv2

    cv2.setNumThreads(0)

    def decode(data: bytes) -> int:
        return len(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED))

    with ThreadPoolExecutor(CORES) as pool:
        seconds = median_seconds(lambda: list(pool.map(decode, files)))
    return Row(name, "OpenCV, each image dropped, no upload", seconds, f"{CORES} cores")


def time_workload(name: str, with_peer: bool) -> Iterator[Row]:
    files = ALL[name]()
    ours.check_pixels(name, files)
    yield from ours.time_workload(name, files)
    if with_peer:
        yield _time_opencv(name, workloads.separate_copies(files))

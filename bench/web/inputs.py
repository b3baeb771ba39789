"""The files of the web's workloads, as Pillow writes them."""

import io
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
from PIL import Image

from bench import workloads
from bench.turbo import CORES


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


def _large_progressive() -> list[bytes]:
    return [_save(workloads.collage(4032, 3024), "JPEG", quality=85, progressive=True)]


@cache
def _photos_8192() -> list[bytes]:
    return workloads.repeated(workloads.photos(), 8192)


def _web_folder() -> list[bytes]:
    """The web's mix, in which one file of 1,024 is a progressive JPEG of 12 megapixels."""
    return _web_mix()[1:] + _large_progressive()


DECODED: dict[str, Callable[[], list[bytes]]] = {
    "png_1024": lambda: workloads.repeated(_photos("PNG"), 1024),
    "png_masks_1024": lambda: workloads.repeated(_photos("PNG", _mask), 1024),
    "png_small": lambda: _photos("PNG")[:1],
    "png_12mp": lambda: [_save(workloads.collage(4032, 3024), "PNG")],
    "webp_1024": lambda: workloads.repeated(_photos("WEBP", quality=80), 1024),
    "progressive_12mp_q85": _large_progressive,
    "web_mix_1024": _web_mix,
}
ENCODED = "encode_png_1024"
LOADER_PLAIN, LOADER_AUGMENT = "loader", "loader_augment"
LOADER_VIEWS, LOADER_WEB = "loader_views", "loader_web"
LOADERS = dict.fromkeys((LOADER_PLAIN, LOADER_AUGMENT, LOADER_VIEWS), _photos_8192)
LOADERS |= {LOADER_WEB: _web_folder}
ALL = [*DECODED, ENCODED, *LOADERS]

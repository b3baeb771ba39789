"""What is encoded, with which options, and how large other programs make it."""

import zlib
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from bench import workloads
from bench.tiff import files

QUALITY, ROWS, ZSTD_LEVEL = 90, 32, 3
JPEG = {"encode_photos": "photos_1024", "encode_12mp": "one_12mp"}


class Stack(NamedTuple):
    content: str
    compression: str
    predictor: int


TIFF = {
    f"encode_{content}_{compression}": Stack(content, compression, 1 if content == "masks" else 2)
    for content in ("stack", "masks", "rgb")
    for compression in ("lzw", "deflate", "zstd")
}
ALL = [*JPEG, *TIFF]


def jpeg_files(name: str) -> list[bytes]:
    """Their pixels are the images."""
    return workloads.ALL[JPEG[name]]()


@cache
def distinct_pages(content: str) -> list[np.ndarray]:
    if content == "rgb":
        return [np.asarray(workloads.collage(files.SIDE, files.SIDE))]
    return files.mask_pages() if content == "masks" else files.camera_pages()


def repeats(content: str) -> int:
    """The photos are one page, which is there for its size."""
    return 1 if content == "rgb" else files.PAGES // files.DISTINCT_PAGES


def by_libtiff(stack: Stack, page: np.ndarray) -> Any:
    """A file of one page. OpenCV releases the GIL, reverses colours, and lacks Zstandard."""
    if stack.compression == "zstd":
        from imagecodecs import tiff_encode

        predictor = 2 if stack.predictor == 2 else None
        return tiff_encode(
            page, ZSTD_LEVEL, compression="zstd", predictor=predictor, rowsperstrip=ROWS
        )
    import cv2

    options = [cv2.IMWRITE_TIFF_COMPRESSION, {"lzw": 5, "deflate": 8}[stack.compression]]
    options += [cv2.IMWRITE_TIFF_PREDICTOR, stack.predictor, cv2.IMWRITE_TIFF_ROWSPERSTRIP, ROWS]
    return cv2.imencode(".tif", page[..., ::-1].copy() if page.ndim == 3 else page, options)[1]


def _by_library(stack: Stack, strip: np.ndarray) -> bytes:
    if stack.predictor == 2:
        strip = np.diff(strip, axis=1, prepend=strip.dtype.type(0))
    if stack.compression == "zstd":
        from imagecodecs import zstd_encode

        return bytes(zstd_encode(strip.tobytes(), ZSTD_LEVEL))
    return zlib.compress(strip.tobytes(), 6)


def reference_size(stack: Stack) -> int:
    """Of libtiff's files for LZW, and else of the strips at zlib's level 6 or libzstd's 3."""
    pages = distinct_pages(stack.content)
    if stack.compression == "lzw":
        pieces = files.POOL.map(partial(by_libtiff, stack), pages)
    else:
        strips = [page[top : top + ROWS] for page in pages for top in range(0, len(page), ROWS)]
        pieces = files.POOL.map(partial(_by_library, stack), strips)
    return sum(map(len, pieces)) * repeats(stack.content)

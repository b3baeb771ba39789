"""Just enough PNG to show an array in a notebook."""

import struct
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

LONGEST_SIDE = 1024

# Channel count to PNG's colour type: grey, RGB, RGBA.
CHANNELS = {1: 0, 3: 2, 4: 6}


def encode(pixels: NDArray[Any]) -> bytes:
    """`pixels` is HWC. Other dtypes than uint8 are stretched from their least to their greatest."""
    height, width, channels = pixels.shape
    rows = np.zeros((height, 1 + width * channels), np.uint8)  # each starts with "no filter"
    rows[:, 1:] = (pixels if pixels.dtype == np.uint8 else _stretch(pixels)).reshape(height, -1)
    header = struct.pack(">IIBBBBB", width, height, 8, CHANNELS[channels], 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n"
        + _chunk(b"IHDR", header)
        + _chunk(b"IDAT", zlib.compress(rows.tobytes(), 3))
        + _chunk(b"IEND", b"")
    )


def _stretch(pixels: NDArray[Any]) -> NDArray[Any]:
    values = pixels.astype(np.float64)
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
    values = np.nan_to_num(values, nan=low, neginf=low, posinf=high)
    stretched: NDArray[Any] = np.rint((values - low) * (255 / (high - low) if high > low else 0))
    return stretched


def _chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

"""Strips and tiles in the compressions that the library lacks and imagecodecs has."""

from typing import Any

import numpy as np

from . import _imports

# By TIFF's number.
_CODECS = {
    22610: "jpegxr", 34934: "jpegxr", 48124: "jetraw", 50002: "jpegxl", 52546: "jpegxl",
    65000: "eer", 65001: "eer", 65002: "eer",
}  # fmt: skip


def _imagecodecs() -> Any:
    return _imports.load("imagecodecs")


def refusal(compression: int) -> str | None:
    """None if the compression can be decoded, and else what would help, if anything."""
    if compression not in _CODECS:
        return ""
    try:
        codec = getattr(_imagecodecs(), _CODECS[compression].upper(), None)
    except ImportError:
        return "it needs imagecodecs: pip install imagecodecs"
    return None if getattr(codec, "available", False) else "this imagecodecs lacks it too"


def decode(
    compression: int,
    parameters: tuple[int, ...],
    data: bytes,
    stored: tuple[int, int],
    wanted: tuple[int, int, int],
    dtype: str,
) -> bytes:
    """The `wanted` rows, columns and samples of a chunk with the `stored` height and width."""
    name = _CODECS[compression]
    decoder = getattr(_imagecodecs(), f"{name}_decode")
    if name == "eer":
        pixels = decoder(data, stored, *parameters)
    elif name == "jetraw":
        decoder(data, out=(pixels := np.zeros(stored, np.uint16)))
    else:
        pixels = decoder(data)
    rows, columns, samples = wanted
    if samples == 1 and (pixels.ndim == 2 or pixels.shape[-1] == stored[1]):
        pixels = pixels[..., None]
    # Some writers store only the part of an edge tile that lies within the image.
    part = pixels.reshape(-1, *pixels.shape[-2:])[:rows, :columns]
    if part.shape != wanted or not (np.can_cast(part.dtype, dtype) or dtype == "bool"):
        raise ValueError(f"it holds {pixels.dtype} {pixels.shape}, and not {dtype} {wanted}")
    return bytes(part.astype(dtype, copy=False).tobytes())

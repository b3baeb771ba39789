"""Pillow as the decoder of the formats that warpix does not read."""

import importlib
import io
from typing import Any

import numpy as np

from ._errors import LimitError, UnsupportedError

# The modes whose array is grey or RGB, with or without alpha.
_PLAIN_MODES = ("L", "LA", "RGB", "RGBA", "F", "I", "I;16", "I;16L", "I;16B", "I;16N")
_CONVERSIONS = {"1": "L", "La": "LA", "PA": "RGBA", "RGBa": "RGBA"}
ORIENTATION_TAG = 274
_HAS_16_BITS = "warpix_has_16_bits"  # a key of an image's info


class _Content(io.BytesIO):
    def __repr__(self) -> str:
        """For Pillow's messages, in place of an address."""
        return "(its bytes)"


def open_any(data: bytes) -> Any:
    """Reads the headers alone."""
    try:
        pillow = importlib.import_module("PIL.Image")
    except ImportError:
        raise ImportError(
            "this format needs Pillow (pip install pillow), or a decoder of yours as other="
        ) from None
    return pillow.open(_Content(data))


def open_image(data: bytes) -> Any:
    """The decoder that other="pillow" names."""
    image = open_any(data)
    # An IPTC file holds an image of any format.
    if image.format in ("EPS", "IPTC"):
        raise UnsupportedError(
            f"an {image.format} file can be a program, which Pillow would have Ghostscript run"
        )
    # Pillow widens these 16-bit samples to int32, which scale=True would turn black.
    image.info[_HAS_16_BITS] = image.format == "PPM" and image.mode == "I"
    return image


def check_size(image: Any, max_pixels: int | None) -> None:
    """Refuses an image before it is decoded."""
    if max_pixels is not None and image.width * image.height > max_pixels:
        raise LimitError(
            f"an image of {image.height} x {image.width} pixels is above the limit of "
            f"{max_pixels}; max_pixels raises the limit"
        )


def upright(image: Any) -> Any:
    return importlib.import_module("PIL.ImageOps").exif_transpose(image)


def orientation(image: Any) -> int:
    value = image.getexif().get(ORIENTATION_TAG)
    return int(value) if value in range(1, 9) else 1


def plain_mode(image: Any, keeps_key: bool) -> str:
    """The mode that an image is converted to. `keeps_key` turns a colour key into alpha."""
    mode: str = image.mode
    if image.info.get(_HAS_16_BITS):
        return "I;16"
    if mode == "P":
        return "RGBA" if "transparency" in image.info or image.palette.mode == "RGBA" else "RGB"
    if keeps_key and "transparency" in image.info and mode in ("1", "L", "RGB"):
        return "RGBA"
    return mode if mode in _PLAIN_MODES else _CONVERSIONS.get(mode, "RGB")


def plain_pixels(image: Any, orient: bool, keeps_key: bool) -> np.ndarray[Any, Any]:
    image.load()  # NumPy would hide an error; the mode and the transparency may also change
    if orient:
        image = upright(image)
    mode = plain_mode(image, keeps_key)
    return np.asarray(image if mode == image.mode else image.convert(mode))


def plain_form(image: Any) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """The shape and dtype that other="pillow" gives, from the headers."""
    mode = importlib.import_module("PIL.ImageMode").getmode(plain_mode(image, True))
    channels = (len(mode.bands),) if len(mode.bands) > 1 else ()
    return (image.height, image.width, *channels), np.dtype(mode.typestr).newbyteorder("=")

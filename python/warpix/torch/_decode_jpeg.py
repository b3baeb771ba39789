"""torchvision.io.decode_jpeg, decoded by warpix."""

from enum import Enum
from typing import Any, overload

import torch

from .._errors import Error
from .._read import read, read_batch
from .._types import Device, Mode, Source


class ImageReadMode(Enum):
    """torchvision's modes. A JPEG has no alpha, so decode_jpeg takes only the other three."""

    UNCHANGED = 0
    GRAY = 1
    GRAY_ALPHA = 2
    RGB = 3
    RGB_ALPHA = 4
    RGBA = RGB_ALPHA


class DecodeError(Error, RuntimeError):
    """Programs written for torchvision catch RuntimeError."""


_MODES: dict[str, Mode | None] = {"UNCHANGED": None, "GRAY": "Y", "RGB": "RGB"}


def _mode(mode: Enum | str) -> Mode | None:
    name = mode.name if isinstance(mode, Enum) else mode
    if not isinstance(name, str):
        raise TypeError(f"mode must be an ImageReadMode or its name, not {mode!r}")
    if name.upper() in _MODES:
        return _MODES[name.upper()]
    problem = DecodeError if name.upper() in ImageReadMode.__members__ else ValueError
    raise problem(f"mode must be UNCHANGED, GRAY or RGB for a JPEG, not {name!r}")


def _as_stored(image: torch.Tensor) -> torch.Tensor:
    """Pillow inverts CMYK, and torchvision does not."""
    return image.bitwise_not_() if image.shape[0] == 4 else image


@overload
def decode_jpeg(
    input: Source, mode: Enum | str = ..., device: Device = ..., apply_exif_orientation: bool = ...
) -> torch.Tensor: ...
@overload
def decode_jpeg(
    input: list[Any],
    mode: Enum | str = ...,
    device: Device = ...,
    apply_exif_orientation: bool = ...,
) -> list[torch.Tensor]: ...
def decode_jpeg(
    input: Source | list[Any],
    mode: Enum | str = ImageReadMode.UNCHANGED,
    device: Device = "cpu",
    apply_exif_orientation: bool = False,
) -> Any:
    """Decode a JPEG into a uint8 tensor (channels, height, width), or a list into a list.

    On every device, the pixels are those of torchvision's decode_jpeg on the CPU. Unlike that, it
    refuses damaged data that libjpeg only warns of, and does not work in TorchScript.

    Args:
        input: A 1-D uint8 tensor on any device, another source of warpix.read, or a list of them.
        mode: UNCHANGED, GRAY or RGB: our ImageReadMode, torchvision's, or the name.
        device: Where to decode, and where the result is.
        apply_exif_orientation: Turn the image upright, on any device.

    Raises:
        RuntimeError: A file could not be decoded. The exception is a warpix.Error too.
    """
    options: dict[str, Any] = {"mode": _mode(mode), "orient": bool(apply_exif_orientation)}
    options |= {"device": device, "to": "torch", "layout": "CHW"}
    try:
        if not isinstance(input, list | tuple):
            return _as_stored(read(input, **options))
        if not input:
            raise ValueError("input must hold at least one file, but the list is empty")
        return [_as_stored(image) for image in read_batch(input, **options)]
    except Error as error:
        raise DecodeError(str(error)) from error

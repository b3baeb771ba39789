"""What a file's headers say."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from . import _core, _foreign, _pillow
from ._errors import UnsupportedError
from ._options import shortcut
from ._rereading import rereadable
from ._types import Source, StorageOptions


@dataclass(frozen=True)
class Info:
    """An image, as read() without options would give it."""

    format: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    axes: str
    """tifffile's letter for each axis: Y for rows, X for columns, S for samples, and so on."""
    page_count: int
    compression: str
    orientation: int
    """EXIF's or TIFF's 1 to 8; 1 where the file has none."""


Info.__module__ = "warpix"


def _of_pillow(image: Any) -> Info:
    shape, dtype = _pillow.plain_form(image)
    name = image.format.lower()
    return Info(name, shape, dtype, "YXS"[: len(shape)], 1, name, _pillow.orientation(image))


def _info(source: object, options: dict[str, Any]) -> Info:
    storage_options = options.get("storage_options")
    if with_pillow := _foreign.is_wanted(options.get("other"), "info()"):
        source = rereadable(source)
    try:
        fields = _core.info(source, options.get("salvage"), options, storage_options)
    except UnsupportedError as refusal:
        if not with_pillow:
            raise
        return _foreign.examine(source, refusal, storage_options, _of_pillow)
    kind, shape, dtype, axes, page_count, compression, orientation = fields
    return Info(kind, shape, np.dtype(dtype), axes, page_count, compression, orientation)


@shortcut(_info)
def info(
    source: Source,
    *,
    salvage: bool | None = None,
    max_pages: int | None = _core.MAX_PAGES,
    max_tags: int | None = _core.MAX_TAGS,
    max_metadata_bytes: int | None = _core.MAX_METADATA_BYTES,
    storage_options: StorageOptions | None = None,
    other: Literal["pillow"] | None = None,
) -> Info:
    """Describe an image from its headers, without decoding it. Only bytes on a GPU need CUDA.

    The options are those of read().
    """
    return _info(source, locals())

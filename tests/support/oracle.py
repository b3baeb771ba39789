"""What a read with options must give, by Pillow and NumPy."""

import io
from unittest import mock

import numpy as np
from PIL import Image, ImageFile, ImageOps

from support.images import pillow


def _cast(values, dtype):
    """From float32. Integers round half to even, and saturate."""
    if dtype.kind not in "iu":
        with np.errstate(over="ignore"):
            return values.astype(dtype)
    limits = np.iinfo(dtype)
    whole = np.rint(values).astype(np.float64)
    above = whole >= float(limits.max)
    result = np.where(above, 0, whole).clip(float(limits.min), None).astype(dtype)
    result[above] = limits.max
    return result


def converted(pixels, *, bits=8, scale=None, mean=None, std=None, dtype=None):
    """The arithmetic options, on pixels whose channels are last."""
    normalised = mean is not None or std is not None
    scale = normalised if scale is None else scale
    if normalised or scale is not False or dtype is not None:
        values = pixels.astype(np.float32)
        if scale is True:
            values /= np.float32(2**bits - 1)
        elif scale is not False:
            values *= np.float32(scale)
        if mean is not None:
            values -= np.asarray(mean, np.float32)
        if std is not None:
            values /= np.asarray(std, np.float32)
        pixels = _cast(values, np.dtype(dtype or np.float32))
    return pixels


def expected(data, *, orient=False, mode=None, layout=None, **arithmetic):
    with Image.open(io.BytesIO(data)) as image:
        image = ImageOps.exif_transpose(image) if orient else image
        pixels = np.atleast_3d(np.asarray(image.convert(mode) if mode else image))
    pixels = converted(pixels, **arithmetic)
    if layout == "CHW":
        return pixels.transpose(2, 0, 1)
    return pixels[..., 0] if layout is None and pixels.shape[2] == 1 else pixels


def salvaged(data):
    """What Pillow makes of a truncated file when it is told to try."""
    with mock.patch.object(ImageFile, "LOAD_TRUNCATED_IMAGES", True):
        return pillow(data)


def oriented(pixels, orientation):
    """Turns the first two axes upright."""
    pixels = pixels.swapaxes(0, 1) if orientation > 4 else pixels
    down = -1 if orientation in (3, 4, 7, 8) else 1
    across = -1 if orientation in (2, 3, 6, 7) else 1
    return pixels[::down, ::across]


def window(pixels, region, fill=0):
    """A region of the first two axes, which may reach outside them."""
    top, left, height, width = region
    rows, columns = np.arange(top, top + height), np.arange(left, left + width)
    inside = rows.clip(0, pixels.shape[0] - 1), columns.clip(0, pixels.shape[1] - 1)
    result = pixels[np.ix_(*inside)]
    result[rows != inside[0]] = result[:, columns != inside[1]] = fill
    return result

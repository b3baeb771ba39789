"""Arrays to write, and what outsiders make of the files."""

import io

import numpy as np
import pytest
import tifffile

import warpix as wx


def needs_codecs():
    return pytest.importorskip("imagecodecs", reason="tifffile and libtiff read through it")


def noise(rng, shape, dtype):
    """Any bits for integers; finite values for the rest."""
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    values = rng.normal(0, 100, shape)
    if dtype.kind == "c":
        values = values + 1j * rng.normal(0, 100, shape)
    return np.asarray(values, dtype)


def scattered(rng, pixels, device):
    """The same values on the device, with gaps and reversed axes."""
    steps = [int(step) for step in rng.choice([1, 1, 2, -1], pixels.ndim)]
    index = tuple(slice(None, None, step) for step in steps)
    whole = np.ones([n * abs(step) for n, step in zip(pixels.shape, steps, strict=True)], pixels.dtype)
    if device == "cpu" and rng.integers(2):
        whole = np.asfortranarray(whole)
    whole[index] = pixels
    return (whole if device == "cpu" else wx.asarray(whole, device=device))[index]


def encoded(pixels, device, **options):
    if device == "cpu":
        return wx.encode(pixels, "tiff", device="cpu", **options)
    return wx.encode(wx.asarray(pixels, device=device), "tiff", **options)


def opened(data):
    return tifffile.TiffFile(io.BytesIO(data))


def same(got, want):
    np.testing.assert_array_equal(np.asarray(got), want, strict=True)


def halved(plane, nodata=None):
    """The mean of what each 2 x 2 of a plane has, in Python's exact integers where it can be."""
    result = np.empty([(n + 1) // 2 for n in plane.shape], plane.dtype)
    for y, x in np.ndindex(result.shape):
        values = plane[2 * y : 2 * y + 2, 2 * x : 2 * x + 2].ravel().tolist()
        values = [v for v in values if v != nodata and v == v]
        if not values:
            result[y, x] = nodata
        elif plane.dtype.kind in "iu":
            mean = (sum(values) + len(values) // 2) // len(values)
            result[y, x] = values[-1] if mean == nodata else mean
        else:
            total = 0
            for value in values:
                total += value
            result[y, x] = total / len(values)
    return result

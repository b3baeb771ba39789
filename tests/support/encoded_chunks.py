"""Compresses rows of bytes as one strip, and has other readers take it back."""

import importlib.util
import io

import numpy as np
import tifffile
from PIL import Image

import warpix as wx
from support import tiffs
from support.checks import assert_reads, assert_same
from support.images import picture


def _file(rows, codec, device):
    options = {"compression": codec, "predictor": False, "rowsperstrip": len(rows)}
    if device == "cpu":
        return wx.encode(rows, "tiff", device="cpu", **options)
    return wx.encode(rows, "tiff", fallback=False, **options)


def checked_strip(rows, codec, device, *, read_back=False):
    rows = np.atleast_2d(rows)
    data = _file(rows, codec, device)
    with Image.open(io.BytesIO(data)) as image:
        assert_same(np.asarray(image), rows)
    if importlib.util.find_spec("imagecodecs"):
        assert_same(tifffile.imread(io.BytesIO(data)).reshape(rows.shape), rows)
    if read_back:
        assert_reads(data, rows, device)
    (strip,) = tiffs.strips_of(data)
    return strip


def libtiff_strip(rows, codec):
    rows, out = np.atleast_2d(rows), io.BytesIO()
    name = {"lzw": "tiff_lzw", "packbits": "packbits"}[codec]
    Image.fromarray(rows).save(out, "TIFF", compression=name, strip_size=rows.size)
    (strip,) = tiffs.strips_of(out.getvalue())
    return strip


def runs(rng, size, longest, values=256):
    lengths = rng.integers(1, longest + 1, size)
    lengths = lengths[: np.searchsorted(lengths.cumsum(), size) + 1]
    return rng.integers(0, values, len(lengths), np.uint8).repeat(lengths)[:size]


def _differences(pixels):
    return np.diff(pixels, axis=1, prepend=np.zeros_like(pixels[:, :1]))


def _camera():
    light = picture(64, 2048)[..., 0].astype(float) ** 2 / 64
    return (100 + np.random.default_rng(0).poisson(light)).astype("u2")


def _mask():
    rng, mask = np.random.default_rng(0), np.zeros((64, 2048), "u2")
    y, x = np.ogrid[:64, :2048]
    for label in range(1, 16):
        mask[np.hypot(y - rng.integers(64), x - rng.integers(2048)) < rng.integers(8, 32)] = label
    return mask


def _smooth():
    y, x = np.ogrid[:256, :1024]
    return (127 + 60 * np.sin(x / 90) + 60 * np.cos(y / 70 + x / 300)).astype("u1")


CONTENTS = {
    "camera": lambda: _differences(_camera()),
    "picture": lambda: picture(96, 900),
    "smooth": _smooth,
    "smooth_differences": lambda: _differences(_smooth()),
    "ramp": lambda: np.add.outer(np.arange(256), np.arange(1024)).astype("u1"),
    "mask": _mask,
    "mask_differences": lambda: _differences(_mask()),
    "zeros": lambda: np.zeros((256, 4096), "u1"),
    "one_colour": lambda: np.full((128, 1024, 3), (9, 80, 200), "u1"),
    "noise": lambda: np.random.default_rng(0).integers(0, 256, (32, 4096), np.uint8),
}


def content(name):
    pixels = np.ascontiguousarray(CONTENTS[name]())
    return pixels.reshape(len(pixels), -1).view("u1")

"""Small slides whose levels share no pixels, so that a result shows which level it came from."""

import time

import numpy as np
import pytest
from PIL import Image

from .images import noise


def write_svs(path, mpp=0.25, size=(400, 520), downsamples=(1, 2, 8), seed=0, full=None, **options):
    """Returns the levels. With `full`, they are reductions of that picture."""
    tifffile = pytest.importorskip("tifffile")
    height, width = size if full is None else full.shape[:2]
    levels = [
        noise(height // step, width // step, seed=100 * seed + step)
        if full is None
        else np.asarray(Image.fromarray(full).reduce(step))
        for step in downsamples
    ]
    text = f"Aperio Image Library v12\r\n{width}x{height}|AppMag = 40"
    common = {"description": text + (f"|MPP = {mpp}" if mpp else ""), "metadata": None}
    options = {"tile": (64, 64), "compression": "zlib"} | options
    with tifffile.TiffWriter(path) as file:
        for number, level in enumerate(levels):
            file.write(level, **common, **options)
            if number == 0:
                file.write(level[:8, :8], **common)  # the thumbnail
    return levels


def resized_box(level, box, size, fill=0, resample=Image.BILINEAR):
    """Pillow's resize of the box (top, left, height, width) to (height, width)."""
    top, left, height, width = box
    canvas = Image.new("RGB", (width, height), (fill,) * 3)
    canvas.paste(Image.fromarray(level), (-left, -top))
    return np.asarray(canvas.resize(size[::-1], resample))


def settle(path):
    """Waits until the library may remember a file that has just been written."""
    time.sleep(0.08 if path.stat().st_ctime_ns % 10**9 else 2.6)

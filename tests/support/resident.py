"""Encoded bytes in GPU memory, and files of every kind to put there."""

import random
from itertools import accumulate

import numpy as np

import warpix as wx
from support import segments as seg
from support import tiffs
from support.images import jpeg, picture, pillow
from support.samples import colour_spaces, random_layout
from support.tiff_samples import jpeg_page, values


def on_gpu(data, shift=0):
    """Starts `shift` bytes into its allocation, and ends with it."""
    return wx.asarray(np.frombuffer(b"\xff" * shift + data, np.uint8), device="cuda")[shift:]


def pack(files):
    lengths = [len(data) for data in files]
    return b"".join(files), {"offsets": [0, *accumulate(lengths)][:-1], "lengths": lengths}


def jpegs():
    """Each (file, pixels), by name."""
    plain, rng = jpeg(picture(33, 50)), random.Random(0)
    files = colour_spaces() | dict(random_layout(rng) for _ in range(8))
    files["progressive"] = jpeg(picture(33, 50), progressive=True)
    files["restarts"] = jpeg(picture(33, 50), restart_marker_blocks=2)
    files["big EXIF"] = seg.prepend(plain, seg.exif(1, thumbnail=plain + bytes(60_000)))
    files["big ICC"] = jpeg(picture(33, 50), icc_profile=rng.randbytes(200_000))
    files["trailer"] = plain + rng.randbytes(9000)
    return {name: (data, pillow(data)) for name, data in files.items()}


def tiff_files():
    want = values((40, 50))
    cases = {"none": (tiffs.tiff(tiffs.page(want, rows=7)), want)}
    for codec in tiffs.LOSSLESS:
        cases[codec] = tiffs.tiff(tiffs.page(want, codec, tile=(16, 32))), want
    page, decoded = jpeg_page(40, 50, "4:2:0", tables=True, tile=(16, 32))
    return cases | {"jpeg": (tiffs.tiff(page), decoded)}

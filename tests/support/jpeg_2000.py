"""JPEG 2000 streams from three encoders, and what their outside decoders make of them."""

import io
import platform
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support.checks import difference
from support.images import picture

# Pillow's OpenJPEG rounds each step on x86-64, and fuses some elsewhere.
PILLOW_ERROR = 0 if platform.machine() == "x86_64" else 1
PROGRESSIONS = ["LRCP", "RLCP", "RPCL", "PCRL", "CPRL"]


def j2k(pixels, **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG2000", **({"no_jp2": True} | options))
    return file.getvalue()


def pillow_level(data, level=0):
    image = Image.open(io.BytesIO(data))
    image.reduce = level
    image.load()
    return np.asarray(image)


def deep_picture(height, width, channels, bits, signed=False, seed=0):
    """A picture with noise in its low bits, which reaches both ends of its range."""
    smooth = picture(height, width, 1, seed).reshape(height, width, 1).astype(np.int64)
    jitter = np.random.default_rng(seed).integers(-20 << 16, 20 << 16, (height, width, channels))
    values = np.clip((smooth - 30 << 16) * 3 // 2 + jitter, 0, (1 << 24) - 1) >> 24 - bits
    size = 1 if bits <= 8 else 2 if bits <= 16 else 4
    values = (values - (signed << bits - 1)).astype(f"{'ui'[signed]}{size}")
    return values[..., 0] if channels == 1 else values


def random_by_pillow(rng):
    """Options, pixels, and a stream of those with a random geometry."""
    height, width, levels = rng.randint(33, 150), rng.randint(33, 150), rng.randint(0, 3)
    pixels = picture(height, width, rng.choice([1, 3, 3, 4]), rng.randrange(1000))
    options = {
        "num_resolutions": levels + 1,
        "irreversible": rng.random() < 0.5,
        "mct": int(pixels.ndim == 3 and rng.random() < 0.7),
        "progression": rng.choice(PROGRESSIONS),
        "codeblock_size": rng.choice([(4, 4), (8, 32), (64, 64), (64, 16), (1024, 4), (4, 1024)]),
        "plt": rng.random() < 0.3,
        "no_jp2": rng.random() < 0.5,
    }
    if rng.random() < 0.5:
        options["precinct_size"] = rng.choice([(32, 32), (64, 16), (128, 128)])
    if rng.random() < 0.6:
        options["quality_layers"] = rng.choice([[12], [40, 10, 4], [30, 20, 10, 5, 1]])
    if rng.random() < 0.6:
        options["tile_size"] = rng.choice([(32, 32), (64, 48), (75, 51)])
    return options, pixels, j2k(pixels, **options)


def by_tool(planes, bits, *flags, steps=None):
    """Encodes with opj_compress, which has the options that the packages lack.

    `planes` is an array, or a list of components that `steps` says are subsampled.
    """
    if not shutil.which("opj_compress"):
        pytest.skip("needs opj_compress (libopenjp2-tools)")
    if not isinstance(planes, list):
        planes = list(np.moveaxis(np.atleast_3d(planes), 2, 0))
    height, width = planes[0].shape
    layout = f"{width},{height},{len(planes)},{bits},{'us'[planes[0].dtype.kind == 'i']}"
    layout += "@" + ":".join(f"{x}x{y}" for x, y in steps) if steps else ""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.rawl").write_bytes(b"".join(plane.tobytes() for plane in planes))
        command = ["opj_compress", "-i", "a.rawl", "-o", "a.j2k", "-F", layout, *map(str, flags)]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return Path(folder, "a.j2k").read_bytes()


def box(name, *contents):
    body = b"".join(contents)
    return struct.pack(">I4s", 8 + len(body), name) + body


def jp2(stream, *header_boxes, space=16, before=b"", after=b""):
    """Wraps a codestream, with more boxes in the header, and before and after the codestream."""
    right, bottom, left, top = struct.unpack_from(">4I", stream, 8)
    count, depth = struct.unpack_from(">HB", stream, 40)
    size = box(b"ihdr", struct.pack(">IIH4B", bottom - top, right - left, count, depth, 7, 0, 0))
    colour = box(b"colr", struct.pack(">3BI", 1, 0, 0, space)) if space else b""
    start = box(b"jP  ", b"\r\n\x87\n") + box(b"ftyp", b"jp2 \0\0\0\0jp2 ")
    header = box(b"jp2h", size, colour, *header_boxes)
    return start + header + before + box(b"jp2c", stream) + after


def split_parts(stream):
    """A codestream's main header, and its tile-parts."""
    at = 2
    while stream[at : at + 2] != b"\xff\x90":
        at += 2 + int.from_bytes(stream[at + 2 : at + 4])
    header, parts = stream[:at], []
    while stream[at : at + 2] == b"\xff\x90":
        parts.append(stream[at : at + int.from_bytes(stream[at + 6 : at + 10])])
        at += len(parts[-1])
    return header, parts


def assert_within(got, want, most, note=""):
    got = got if isinstance(got, np.ndarray) else got.numpy()
    assert (got.shape, got.dtype) == (want.shape, want.dtype), note
    assert np.abs(got.astype(np.int64) - want).max() <= most, f"{note}: {difference(got, want)}"

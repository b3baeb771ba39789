"""Encodes on one route, and compares the result with Pillow's file."""

import numpy as np

import warpix as wx
from support.images import jpeg


def on_route(device):
    """The options that forbid the other route."""
    return {"device": "cpu"} if device == "cpu" else {"fallback": False}


def to_bytes(file):
    return file if isinstance(file, bytes) else wx.asarray(file).numpy().tobytes()


def assert_same_file(got, want, label=""):
    got = to_bytes(got)
    if got != want:
        common = min(len(got), len(want))
        a, b = (np.frombuffer(data, np.uint8, common) for data in (got, want))
        first = int(np.argmax(np.append(a != b, True)))
        raise AssertionError(
            f"{label}: {len(got)} bytes for {len(want)}; from byte {first} on, "
            f"{got[first : first + 12].hex(' ')} for {want[first : first + 12].hex(' ')}"
        )


def check_jpegs(images, device, **options):
    """A list in one call, or one image alone."""
    single = not isinstance(images, list)
    images = [images] if single else images
    arrays = [wx.asarray(image, device) for image in images]
    if single:
        files = [wx.encode(arrays[0], "jpeg", **on_route(device), **options)]
    else:
        files = wx.encode_batch(arrays, "jpeg", **on_route(device), **options)
    shown = {name: repr(value)[:40] for name, value in options.items()}
    for image, file in zip(images, files, strict=True):
        assert type(file) is bytes
        assert_same_file(file, jpeg(image, **options), f"{image.shape} with {shown}")

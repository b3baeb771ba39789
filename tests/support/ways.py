"""Compares the ways of reading a file."""

import warnings

import numpy as np

import warpix as wx

WAYS = {
    "read": wx.read,
    "open": lambda data, **options: wx.open(data).read(**options),
    "index": lambda data, **options: wx.read(data, index=np.s_[:, :], **options),
}


def outcome(way, data, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            array = WAYS[way](data, **options)
        except wx.Error as error:
            return type(error), str(error)
    pixels = array.numpy()
    messages = [(warning.category, str(warning.message)) for warning in caught]
    return array.route, pixels.shape, pixels.dtype, messages, pixels.tobytes()


def assert_ways_agree(data, **options):
    whole = outcome("read", data, **options)
    for way in ("open", "index"):
        sliced = outcome(way, data, **options)
        assert sliced[:4] == whole[:4], way
        assert sliced == whole, f"the pixels differ through {way}"
    return whole

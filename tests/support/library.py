"""Facts about the loaded library that the Python package does not export."""

import ctypes
import functools
import re
from pathlib import Path

import warpix  # noqa: F401 (loads the library)


class _SystemInfo(ctypes.Structure):
    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("threads", ctypes.c_int),
        ("jpeg_library", ctypes.c_char_p),
        ("jpeg_deep", ctypes.c_bool),
        ("jpeg_arithmetic", ctypes.c_bool),
        ("kernel_architectures", ctypes.c_char_p),
        ("driver_version", ctypes.c_int),
        ("gpu_count", ctypes.c_int),
    )


@functools.cache
def _library():
    return ctypes.CDLL(re.search(r"/.*/libwarpix[^/\n]*", Path("/proc/self/maps").read_text())[0])


def format_of_name(name, *, for_writing):
    function = _library().wpx_format_of_name
    function.argtypes, function.restype = (ctypes.c_char_p, ctypes.c_void_p), ctypes.c_char_p
    found = function(name.encode(), ctypes.byref(written_as := ctypes.c_int()))
    return (
        [None, "jpeg", "tiff", "png"][written_as.value] if for_writing else found and found.decode()
    )


@functools.cache
def turbo_major_version():
    """Of the libjpeg-turbo that warpix links, which need not be Pillow's."""
    info = _SystemInfo(ctypes.sizeof(_SystemInfo))
    _library().wpx_get_system_info(ctypes.byref(info), None)
    return int(re.search(rb"(\d+)\.\d+", info.jpeg_library)[1])

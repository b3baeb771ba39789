"""asarray(), and the methods of Array that need NumPy."""

import importlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core, _settings
from ._core import Array
from ._types import Device

# What a notebook shows.
_SHOWN_CHANNELS = (1, 3, 4)
_LONGEST_SHOWN_SIDE = 1024


def asarray(array: object, device: Device | None = None) -> Array:
    """Return any array as a warpix.Array.

    `array` is a NumPy, DLPack or CUDA-array-interface array, or whatever NumPy can turn into one.
    The result shares its memory, unless `device` names another device: then it is a copy there.
    The call waits for the work that the array's owner has queued.
    """
    if not isinstance(array, Array):
        exported = hasattr(array, "__dlpack__") or hasattr(array, "__cuda_array_interface__")
        through_numpy = isinstance(array, np.ndarray) or not exported
        array = _core.wrap(_native(np.asarray(array)) if through_numpy else array)
    return array if device is None else _core.move(array, device)


def _native(array: NDArray[Any]) -> NDArray[Any]:
    """Copy an array that has foreign byte order, or elements that are not aligned to their size."""
    if array.dtype.kind not in "biufc" and array.dtype.name != "bfloat16":
        raise TypeError(f"asarray takes arrays of numbers, not of dtype {array.dtype}")
    offsets = (array.__array_interface__["data"][0], *array.strides)
    if array.dtype.isnative and all(offset % array.itemsize == 0 for offset in offsets):
        return array
    return array.astype(array.dtype.newbyteorder("="), order="C")


class _BFloat16(str):
    """Array.dtype for bfloat16 where NumPy has no such dtype."""

    name = "bfloat16"
    itemsize = 2


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name != "bfloat16":
        return np.dtype(name)
    try:
        dtype: np.dtype[Any] = np.dtype(importlib.import_module("ml_dtypes").bfloat16)
    except ImportError:
        raise ImportError(
            "NumPy and CuPy need the package ml_dtypes for bfloat16: pip install ml_dtypes"
        ) from None
    return dtype


def dtype_object(name: str) -> object:
    try:
        return numpy_dtype(name)
    except ImportError:
        return _BFloat16(name)


class _HostMemory:
    """The base of a NumPy view, which keeps the Array alive."""

    def __init__(self, array: Array) -> None:
        self.array = array
        self.__array_interface__ = _core.host_interface(array)


def _host_view(array: Array) -> NDArray[Any]:
    """Here bfloat16 is two opaque bytes."""
    return np.asarray(_HostMemory(array if array.device == "cpu" else _core.move(array, "cpu")))


def to_numpy(array: Array) -> NDArray[Any]:
    host = _host_view(array)
    return host.view(numpy_dtype("bfloat16")) if host.dtype.kind == "V" else host


def convert(array: Array, dtype: DTypeLike | None, copy: bool | None) -> NDArray[Any]:
    shared = array.device == "cpu"
    if copy is False and not (shared and (dtype is None or np.dtype(dtype) == array.dtype)):
        raise ValueError("copy=False, but the array is on a GPU or has another dtype")
    host = to_numpy(array)
    return host.astype(host.dtype if dtype is None else dtype, copy=bool(copy) and shared)


def iterate(array: Array) -> Iterator[Array]:
    return map(array.__getitem__, range(len(array)))


def reduce(array: Array) -> tuple[Callable[..., Array], tuple[object, ...]]:
    return restore, (_host_view(array), array.device, array.route)


def restore(host: NDArray[Any], device: str, route: str | None) -> Array:
    memory = _Opaque(host) if host.dtype.kind == "V" else _native(host)
    return _core.restore(_core.wrap(memory), device, route)


class _Opaque:
    """Presents two opaque bytes as bfloat16."""

    def __init__(self, host: NDArray[Any]) -> None:
        self.host = host.copy()
        self.__array_interface__ = {**self.host.__array_interface__, "typestr": "<V2"}


def picture(array: Array) -> bytes | None:
    """A PNG for notebooks, if the array looks like an image. Only the shown pixels are fetched."""
    shape = array.shape
    if len(shape) not in (2, 3) or 0 in shape or "complex" in array.dtype.name:
        return None
    planar = len(shape) == 3 and shape[2] not in _SHOWN_CHANNELS
    if planar and shape[0] not in _SHOWN_CHANNELS:
        return None
    step = -(-max(shape) // _LONGEST_SHOWN_SIDE)
    pixels = _host_view(array[:, ::step, ::step] if planar else array[::step, ::step])
    if pixels.dtype.kind == "V":  # the upper half of a float32
        pixels = (pixels.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    settings: dict[str, object] = {
        "device": "cpu",
        "layout": "CHW" if planar else "HWC",
        "compress_level": 3,
    }
    if pixels.dtype != np.uint8:
        values = pixels.astype(np.float64)
        finite = values[np.isfinite(values)]
        low, high = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
        pixels = (values - low) / (high - low if high > low else 1)
        settings["value_range"] = (0, 1)
    png: bytes = _core.encode(pixels, 0, _settings.parse(_settings.PNG, settings), bytes)[0]
    return png

"""Understands other libraries' devices, streams, dtypes and arrays."""

import functools
import operator
import re
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _imports
from ._types import RandomRegions


def is_instance(value: object, module: str, name: str) -> bool:
    """Whoever holds such a value has imported its module."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def device_name(device: Any) -> str:
    if is_instance(device, "torch", "device"):
        return str(device)
    raise TypeError(
        f"device must be a string such as 'cuda:0' or a torch.device, not {type(device).__name__}"
    )


def stream_handle(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        answer = stream.__cuda_stream__  # early drafts of the protocol had an attribute
        version, handle = answer() if callable(answer) else answer
        if version != 0:
            raise ValueError(f"stream has version {version} of __cuda_stream__; we know 0")
    else:
        handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if isinstance(handle, bool) or not hasattr(handle, "__index__"):
        raise TypeError(
            "stream must be a PyTorch or CuPy stream, an object with __cuda_stream__ or an "
            f"integer, not {type(stream).__name__}"
        )
    return operator.index(handle)


def dtype_name(dtype: Any) -> str:
    """NumPy's name. The caller refuses those that it does not know."""
    if is_instance(dtype, "torch", "dtype"):
        return str(dtype).removeprefix("torch.")
    try:
        known = np.dtype(dtype)
    except (TypeError, ValueError, SyntaxError):
        if isinstance(dtype, str):
            return dtype
        raise TypeError(
            f"dtype must be a name, or a NumPy, PyTorch or JAX type, not {dtype!r}"
        ) from None
    return str(known.name if known.isnative else known.str)


def channel_values(values: Any) -> tuple[object, ...]:
    """The numbers of `mean` or `std`, given as one number or as any library's array."""
    plain = values.tolist() if hasattr(values, "tolist") else values
    return tuple(np.ravel(plain).tolist())


def interpolation_name(member: object) -> object:
    """For a member of torchvision's InterpolationMode, or Pillow's Resampling or its number."""
    if type(member) is int:
        names = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")
        return names[member] if 0 <= member < len(names) else str(member)
    name = getattr(member, "name", None)
    # On a Pillow image, torchvision's two kinds of nearest are the same.
    return name.lower().removesuffix("_exact") if isinstance(name, str) else member


def pillow_version(version: object) -> int:
    """100 * major + minor; for None that of the installed Pillow, or 0."""
    if version is None:
        return _installed_pillow()
    expectation = "pillow_version must be a string such as '12.3'"
    if not isinstance(version, str):
        raise TypeError(f"{expectation}, not {type(version).__name__}")
    if not (match := re.fullmatch(r"([1-9][0-9]{0,2})(?:\.([0-9]{1,2})(?:\..+)?)?", version)):
        raise ValueError(f"{expectation}, not {version!r}")
    return 100 * int(match[1]) + int(match[2] or 0)


@functools.cache
def _installed_pillow() -> int:
    try:
        return pillow_version(str(_imports.load("PIL").__version__))
    except (ImportError, AttributeError, ValueError):
        return 0


def random_regions(region: object) -> tuple[bytes, object, object] | None:
    if not isinstance(region, RandomRegions):
        return None
    return np.asarray(region.seeds, np.uint64).tobytes(), region.area, region.ratio


def per_source(value: Any, name: str) -> object:
    """A list if `value` has an item per source, else `value`.

    An (N, 4) array of regions gives a bytearray of int64, which spares N lists.
    """
    if isinstance(value, range):
        return list(value)
    if not hasattr(value, "tolist"):
        return list(value) if isinstance(value, bytearray) else value
    if name in ("region", "bounds") and getattr(value, "ndim", 1) == 1:
        return tuple(value.tolist())
    if name != "region":
        return value.tolist()
    return bytearray(integer_rows(value, 4, "region").data)


def positions(key: Any) -> tuple[bytes, int] | None:
    """A list or array of indices as int64, and the length of a boolean one, or else 0.

    None for what is no such list.
    """
    if isinstance(key, str | bytes | dict | set) or getattr(key, "ndim", 1) == 0:
        return None
    expectation = "a list in an index must hold integers or booleans, along one axis"
    try:
        on_host = isinstance(key, np.ndarray) or not hasattr(key, "tolist")
        listed = np.asarray(key if on_host else key.tolist())
    except ValueError:
        raise TypeError(expectation) from None
    if listed.ndim != 1 or (listed.size and listed.dtype.kind not in "biu"):
        raise TypeError(f"{expectation}, not {listed.dtype} of the shape {listed.shape}")
    if listed.dtype == np.bool_:
        return np.flatnonzero(listed).astype(np.int64).tobytes(), len(listed)
    if listed.dtype == np.uint64:
        listed = listed.clip(max=np.iinfo(np.int64).max)
    return listed.astype(np.int64).tobytes(), 0


def index_list(packed: bytes, length: int) -> list[Any]:
    """The reverse of positions()."""
    listed = np.frombuffer(packed, np.int64)
    return list((np.isin(np.arange(length), listed) if length else listed).tolist())


def integer_rows(values: Any, columns: int, name: str) -> NDArray[np.int64]:
    """A C-ordered (N, columns) array, from any library's array or any iterable of rows."""
    if not isinstance(values, np.ndarray):
        values = values.tolist() if hasattr(values, "tolist") else values
        values = list(values) if isinstance(values, Iterable) else values
    expectation = f"{name} must be integers of the shape (N, {columns})"
    try:
        rows = np.asarray(values)
    except ValueError:
        raise ValueError(f"{expectation}, but its rows differ in length") from None
    if rows.shape in ((0,), (0, columns)):
        return np.empty((0, columns), np.int64)
    if rows.dtype.kind not in "iu":
        raise TypeError(f"{expectation}, not of dtype {rows.dtype}")
    if rows.shape[1:] != (columns,):
        raise ValueError(f"{expectation}, not {rows.shape}")
    if rows.dtype == np.uint64:
        rows = rows.clip(max=np.iinfo(np.int64).max)
    return np.ascontiguousarray(rows, np.int64)


def short_cut(kind: type) -> object:
    """What the extension needs to describe arrays of this type by itself, or None."""
    if issubclass(kind, getattr(sys.modules.get("torch"), "Tensor", ())):
        return getattr(kind, "__dlpack_c_exchange_api__", None)  # from PyTorch 2.10
    if issubclass(kind, getattr(sys.modules.get("cupy"), "ndarray", ())):
        return np.dtype(np.uint8)
    return None


def current_stream(array: object, gpu: int) -> tuple[object, int]:
    """PyTorch's or CuPy's, which has to be kept alive, and its handle."""
    if is_instance(array, "torch", "Tensor"):
        stream = sys.modules["torch"].cuda.current_stream(gpu)
        return stream, stream.cuda_stream
    cuda = sys.modules["cupy"].cuda
    with cuda.Device(gpu):
        stream = cuda.get_current_stream()
    return stream, stream.ptr


def request_capsule(array: Any, stream: int) -> tuple[object, bool]:
    """A DLPack capsule, and whether the array is immutable. `stream` is 0 for host memory."""
    keywords = {"stream": stream} if stream else {}
    # PyTorch exports only from its current device.
    is_cuda_tensor = stream and is_instance(array, "torch", "Tensor")
    with sys.modules["torch"].cuda.device(array.device) if is_cuda_tensor else nullcontext():
        try:
            capsule = array.__dlpack__(max_version=(1, 0), **keywords)
        except TypeError:
            capsule = array.__dlpack__(**keywords)
    return capsule, is_instance(array, "jax", "Array")

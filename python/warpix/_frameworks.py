"""Understands other libraries' devices, streams, dtypes and arrays, without importing any."""

import operator
import sys
from contextlib import nullcontext
from typing import Any

import numpy as np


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

"""The sources that the extension does not take directly, and why some cannot be read."""

import errno
import io
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import _urls
from ._errors import Error, UnsupportedError, source_error
from ._frameworks import is_instance

_SCHEMES = (None, "s3", "http", "https")
_DLPACK_HOST_TYPES = (1, 3)  # ordinary and pinned memory


def iterate(sources: Any) -> Iterator[object]:
    """Iterate over a batch's sources, unless they are one source, which may be iterable too."""
    if (
        isinstance(sources, str | os.PathLike | bytes | bytearray | memoryview)
        or hasattr(sources, "read")
        or (getattr(sources, "ndim", None) == 1 and _is_uint8(sources))
    ):
        raise TypeError(
            f"read_batch takes a list of sources, not a single {type(sources).__name__}: "
            "write read_batch([source]) or read(source)"
        )
    try:
        iterator: Iterator[object] = iter(sources)
    except TypeError:
        raise TypeError(
            f"read_batch takes an iterable of sources, not {type(sources).__name__}"
        ) from None
    return iterator


def path_error(path: str | bytes) -> Error | None:
    """Why `path` cannot name a file, if that is so."""
    text = os.fsdecode(path)
    if _urls.scheme(text) not in _SCHEMES:
        return UnsupportedError(
            f"{printable(text)}: URLs must begin with s3://, http:// or https://; for other "
            "stores, pass fsspec.open(url)"
        )
    shown = repr(_urls.public(text))
    if "\0" in text:
        return source_error(errno.EINVAL, f"{shown}: the path holds a NUL character", text)
    try:
        os.fsencode(text)
    except UnicodeError:
        return source_error(
            errno.EINVAL, f"{shown}: the file system cannot encode this path", text
        )
    return None


def load(source: Any, index: int) -> tuple[object, str | None] | Error:
    """Flat bytes and a name for them, or this source's own error. `index` is -1 outside a batch."""
    # A short cut for batches of tensors, whose __dlpack_device__ takes microseconds.
    on_host = is_instance(source, "torch", "Tensor") and source.is_cpu
    if on_host and source.ndim == 1 and _is_uint8(source):
        return np.ascontiguousarray(source.numpy()), None
    label = f"source {index}" if index >= 0 else "the source"
    if _is_on_gpu(source):
        return UnsupportedError(
            f"{label}: encoded bytes in GPU memory are not supported; copy them to the host"
        )
    if hasattr(source, "shape") and hasattr(source, "dtype"):
        if len(source.shape) != 1 or not _is_uint8(source):
            raise TypeError(
                f"{label} must be a 1-D uint8 array of encoded bytes, not {source.dtype} of shape "
                f"{tuple(source.shape)}; asarray() takes decoded pixels"
            )
        return np.ascontiguousarray(np.asarray(source)), None
    if hasattr(source, "read"):
        return _load_file(source, label)
    try:
        view = memoryview(source)
    except TypeError:
        several = index < 0 and isinstance(source, list | tuple)
        raise TypeError(
            f"{label} must be a path, bytes, a 1-D uint8 array or a binary file, "
            f"not {type(source).__name__}{'; read_batch() takes several' if several else ''}"
        ) from None
    return view.tobytes(), None


def _is_uint8(array: object) -> bool:
    return str(getattr(array, "dtype", None)).removeprefix("torch.") == "uint8"


def _is_on_gpu(source: Any) -> bool:
    if hasattr(source, "__dlpack_device__"):
        return source.__dlpack_device__()[0] not in _DLPACK_HOST_TYPES
    return hasattr(source, "__cuda_array_interface__")


def _load_file(file: Any, label: str) -> tuple[object, str | None] | Error:
    name = _file_name(file)
    text_mode = TypeError(f"{name or label} is open in text mode; open it with 'rb'")
    if isinstance(file, io.TextIOBase):
        raise text_mode
    try:
        content = _read_whole(file)
    except MemoryError:
        raise
    except Exception as cause:  # a file object may be a socket or an archive, and raise anything
        number = cause.errno if isinstance(cause, OSError) else None
        error = source_error(number, f"{name or label}: reading failed: {cause!r}")
        error.__cause__ = cause
        return error
    if isinstance(content, str):
        raise text_mode
    if content is None:
        return source_error(errno.EAGAIN, f"{name or label}: the non-blocking file has no data")
    return content, name


def _file_name(file: object) -> str | None:
    name = getattr(file, "name", None)
    if not isinstance(name, str | bytes | os.PathLike):
        return None
    return printable(os.fsdecode(name)) or None


def printable(path: str) -> str:
    """For messages. Bytes that are not UTF-8 become escapes, as in the library's own."""
    path = _urls.public(path)
    try:
        text = os.fsencode(path).decode(errors="backslashreplace")
    except UnicodeError:
        text = path.encode(errors="backslashreplace").decode()
    return text.replace("\0", "\\0")


def _read_whole(file: Any) -> object:
    if not (file.seekable() if hasattr(file, "seekable") else hasattr(file, "seek")):
        return file.read()
    position = file.tell()
    file.seek(0)
    try:
        return file.read()
    finally:
        file.seek(position)

"""The exceptions and warnings, and which status of the C library becomes which."""

import errno
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import Any

from . import _urls


class Error(Exception):
    """An image could not be read or written. The message names the source and the cause."""

    __module__ = "warpix"


class CorruptError(Error):
    """The file is empty, truncated or damaged."""

    __module__ = "warpix"


class UnsupportedError(Error):
    """The source is of a format, a variant or a kind that warpix does not read."""

    __module__ = "warpix"


class LimitError(Error):
    """The file exceeds a limit. If an option such as max_pixels raises it, the message says so."""

    __module__ = "warpix"


class SourceError(Error, OSError):
    """A file's bytes could not be read or written. `errno` is set where the system refused."""

    __module__ = "warpix"

    def __str__(self) -> str:
        return self.strerror or super().__str__()


class DeviceError(Error):
    """There is no usable GPU, a CUDA call failed, or GPU memory ran out."""

    __module__ = "warpix"


class SalvageWarning(UserWarning):
    """A file was read although it is damaged, lacks planes, or has pages that may be frames.

    salvage=False makes damage an error. The other two remain warnings.
    """

    __module__ = "warpix"


class _Unexported(Error):
    """A class that only joins one of ours to one of Python's. Tracebacks show its public base."""

    def __init_subclass__(cls) -> None:
        _UNEXPORTED[cls.__name__] = cls
        cls._key = cls.__name__
        public = cls.__bases__[1]
        cls.__module__ = public.__module__
        cls.__name__ = cls.__qualname__ = public.__name__

    _key: str

    def __reduce__(self) -> tuple[Any, ...]:
        plain = super().__reduce__()
        return _restore, (self._key, plain[1]), *plain[2:]


_UNEXPORTED: dict[str, type[Error]] = {}


def _restore(key: str, arguments: tuple[object, ...]) -> Error:
    return _UNEXPORTED[key](*arguments)


class MissingFileError(_Unexported, SourceError, FileNotFoundError):
    """The path names no file."""


class MismatchError(_Unexported, Error, ValueError):
    """The options, `out` or the rest of the stack do not fit this image."""


class OutOfRangeError(_Unexported, Error, IndexError):
    """This file has no such series, level or page, or the index lies outside it."""


class NoMemoryError(_Unexported, Error, MemoryError):
    """There is no host memory for this image."""


# wpx_status
_ARGUMENT, _SOURCE, _MEMORY, _INDEX = 1, 5, 7, 9
_CLASSES: dict[int, type[Exception]] = {
    _ARGUMENT: ValueError,
    2: CorruptError,
    3: UnsupportedError,
    4: LimitError,
    6: DeviceError,
    _MEMORY: MemoryError,
    _INDEX: IndexError,
}


def source_error(number: int | None, message: str, path: str | None = None) -> SourceError:
    kind = MissingFileError if number == errno.ENOENT else SourceError
    if path is not None:
        return kind(number or None, message, _urls.public(path))
    return kind(number, message) if number else kind(message)


_NUMBERS = {
    FileNotFoundError: errno.ENOENT,
    PermissionError: errno.EACCES,
    IsADirectoryError: errno.EISDIR,
    TimeoutError: errno.ETIMEDOUT,
}


def summary(cause: BaseException) -> tuple[int, str]:
    """The errno, or 0, and the text of what the user's code raised."""
    number = cause.errno if isinstance(cause, OSError) else None
    if not isinstance(number, int):  # fsspec's file systems give only the class
        number = next((n for kind, n in _NUMBERS.items() if isinstance(cause, kind)), 0)
    return number, _urls.describe(cause)


def from_status(status: int, os_error: int, message: str, of_image: bool) -> Exception:
    if status == _SOURCE:
        return source_error(os_error, message)
    if status == _ARGUMENT and of_image:
        return MismatchError(message)
    if status == _INDEX and of_image:
        return OutOfRangeError(message)
    if status == _MEMORY and of_image:
        return NoMemoryError(message)
    return _CLASSES.get(status, Error)(message)


def is_lack_of_memory(error: BaseException) -> bool:
    """Of an allocator's error. PyTorch raises a plain RuntimeError on the CPU."""
    by_torch = type(error).__name__ == "OutOfMemoryError" or "DefaultCPUAllocator" in str(error)
    return by_torch or isinstance(error, MemoryError)


def without_frames(error: Exception, outer: BaseException | None = None) -> Exception:
    """Turns the tracebacks of `error` and its causes into notes: frames keep their pixels alive.

    `outer` is the exception that the caller is handling, which stays as it is.
    """
    waiting: list[BaseException | None] = [error]
    seen = set()
    while waiting:
        link = waiting.pop()
        if link is None or link is outer or id(link) in seen:
            continue
        seen.add(id(link))
        if link.__traceback__:
            link.add_note(
                "Raised in:\n" + "".join(traceback.format_tb(link.__traceback__)).rstrip()
            )
            link.__traceback__ = None
        if isinstance(link, AttributeError):
            link.obj = None
        waiting += [link.__cause__, link.__context__]
        waiting += link.exceptions if isinstance(link, BaseExceptionGroup) else ()
    return error


def _warn_at_caller(message: str, category: type[Warning]) -> None:
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


_hushed = ContextVar("hushed", default=False)


@contextmanager
def hush_salvage() -> Iterator[None]:
    """No SalvageWarning on this thread. The filters of `warnings` would act on all threads."""
    token = _hushed.set(True)
    try:
        yield
    finally:
        _hushed.reset(token)


def warn_of_salvage(message: str) -> None:
    if not _hushed.get():
        _warn_at_caller(message, SalvageWarning)


def warn_of_omission(message: str) -> None:
    _warn_at_caller(message, UserWarning)


def warn_of_unusable_gpu(reason: str) -> None:
    _warn_at_caller(f"warpix is decoding on the CPU: {reason}", RuntimeWarning)

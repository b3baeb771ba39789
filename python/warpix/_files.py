"""Binary file objects as sources: read whole, or piece by piece as the library asks."""

import copy
import errno
import io
import os
import threading
import weakref
from contextlib import ExitStack
from typing import Any, ClassVar

from . import _urls
from ._errors import Error, source_error, summary
from ._frameworks import is_instance

_LARGEST_READ_WHOLE = 256 << 10
# Their files may seek backwards by decompressing again from the start.
_SLOW_SEEKERS = {"gzip", "bz2", "lzma", "zipfile", "tarfile", "compression", "lz4", "zstandard"}


class _Turn:
    """The lock of one file object, which several sources and calls may share."""

    _all: ClassVar["weakref.WeakValueDictionary[int, _Turn]"] = weakref.WeakValueDictionary()
    _making = threading.RLock()

    def __init__(self) -> None:
        self.lock = threading.RLock()

    @classmethod
    def of(cls, file: object) -> "_Turn":
        with cls._making:
            return cls._all.setdefault(id(file), cls())


os.register_at_fork(after_in_child=lambda: setattr(_Turn, "_making", threading.RLock()))


class LazyFile:
    """`recipe` can be pickled, and opens the same file again. `scope` closes what we opened."""

    def __init__(self, file: Any, size: int, recipe: object, scope: ExitStack) -> None:
        self._file, self._size, self._recipe = file, size, recipe
        self._turn = _Turn.of(file)
        weakref.finalize(self, scope.close).atexit = False

    def __len__(self) -> int:
        return self._size

    def read_at(self, offset: int, size: int) -> bytes:
        pieces = []
        while size > 0:
            piece = self._read_some(offset, size)
            if not piece:
                raise OSError(errno.EIO, f"the file ends at byte {offset} of {self._size}")
            pieces.append(piece)
            offset, size = offset + len(piece), size - len(piece)
        return b"".join(pieces)

    def _read_some(self, offset: int, size: int) -> Any:
        with self._turn.lock:
            try:
                return _read_from(self._file, offset, size)
            except ValueError as error:
                # fsspec's HTTP files are seekable even where the server ignores ranges.
                if "range request" not in str(error):
                    raise
            self._file = io.BytesIO(_read_from(self._file, 0, -1))
            return _read_from(self._file, offset, size)

    def __reduce__(self) -> tuple[object, ...]:
        if self._recipe is None:
            return bytes, (self.read_at(0, self._size),)
        return _reopen, (self._recipe,)


class _Descriptor(LazyFile):
    """An ordinary file, which needs no lock, and which its owner may close."""

    def _read_some(self, offset: int, size: int) -> bytes:
        return os.pread(self._file, size, offset)


def _read_from(file: Any, offset: int, size: int) -> Any:
    position = file.tell()
    try:
        file.seek(offset)
        return file.read(size)
    finally:
        file.seek(position)


def _reopen(recipe: object) -> object:
    loaded = load(recipe, "the source", lazy=True, kept=True)
    if isinstance(loaded, Error):
        raise loaded
    return loaded[0]


def is_file(source: object) -> bool:
    return hasattr(source, "read") or _is_unopened(source)


def _is_unopened(source: object) -> bool:
    return is_instance(source, "fsspec.core", "OpenFile")


def load(source: Any, label: str, lazy: bool, kept: bool) -> tuple[object, str | None] | Error:
    """Bytes or, if `lazy` allows, a LazyFile; and a name. `kept` is for use after the call."""
    name = _name(source)
    text_mode = TypeError(f"{name or label} is open in text mode; open it with 'rb'")
    unopened = _is_unopened(source)
    if unopened and not {"r", "b"} <= set(source.mode):  # opening it could empty the file
        raise TypeError(f"{name or label} has the mode {source.mode!r}; open it with 'rb'")
    if isinstance(source, io.TextIOBase):
        raise text_mode
    try:
        with ExitStack() as scope:
            # A copy, since leaving an OpenFile closes every file that it has given.
            file = scope.enter_context(copy.copy(source)) if unopened else source
            content = _content(file, source, lazy, kept, scope)
    except MemoryError:
        raise
    except Exception as cause:  # a file object may be a socket or an archive, and raise anything
        number, text = summary(cause)
        error = source_error(number, f"{name or label}: reading failed: {text}")
        error.__cause__ = cause
        return error
    if isinstance(content, str):
        raise text_mode
    if content is None:
        return source_error(errno.EAGAIN, f"{name or label}: the non-blocking file has no data")
    return content, name


def _name(file: object) -> str | None:
    for attribute in ("name", "path"):
        if isinstance(name := getattr(file, attribute, None), str | bytes | os.PathLike):
            return _urls.printable(os.fsdecode(name)) or None
    return None


def _content(file: Any, source: Any, lazy: bool, kept: bool, scope: ExitStack) -> object:
    if type(file) is io.BytesIO:
        return file.getvalue()  # shares the memory
    if not (file.seekable() if hasattr(file, "seekable") else hasattr(file, "seek")):
        return file.read()
    turn = _Turn.of(file)
    with turn.lock:
        position = file.tell()
        try:
            size = _size(file) if lazy and _seeks_quickly(file) else 0
            file.seek(0)
            if size <= _LARGEST_READ_WHOLE or not isinstance(file.read(0), bytes):
                return file.read()
        finally:
            file.seek(position)
    recipe = source if _is_unopened(source) or _pickles_itself(source) else None
    raw = file.raw if type(file) is io.BufferedReader else file
    if kept and type(raw) is io.FileIO:
        descriptor = os.dup(raw.fileno())
        scope.callback(os.close, descriptor)
        return _Descriptor(descriptor, size, recipe, scope.pop_all())
    return LazyFile(file, size, recipe, scope.pop_all())


def _size(file: Any) -> int:
    """0 if the file cannot say."""
    try:
        file.seek(0, os.SEEK_END)
        return int(file.tell())
    except (OSError, ValueError, TypeError, NotImplementedError):
        return 0


def _seeks_quickly(file: object) -> bool:
    kinds = (*type(file).__mro__, type(getattr(file, "raw", None)))
    return all(kind.__module__.partition(".")[0] not in _SLOW_SEEKERS for kind in kinds)


def _pickles_itself(file: object) -> bool:
    """Older releases of fsspec do not."""
    is_fsspec = is_instance(file, "fsspec.spec", "AbstractBufferedFile")
    return is_fsspec and type(file).__reduce__ is not object.__reduce__

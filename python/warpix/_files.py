"""Binary file objects as sources: read whole, or range by range as the library asks."""

import errno
import io
import os
from contextlib import ExitStack
from typing import Any, Literal

from . import _fsspec, _lazy, _urls
from ._errors import Error, source_error, summary
from ._frameworks import is_instance

# What a call needs of a file object:
# bytes    all of it, in one buffer
# passing  perhaps all of it, and its owner may close it before the call reads it
# whole    all of it
# parts    some of it
# kept     some of it, also after the call
Need = Literal["bytes", "passing", "whole", "parts", "kept"]


def _reopen(recipe: object) -> object:
    loaded = load(recipe, "the source", "kept")
    if isinstance(loaded, Error):
        raise loaded
    return loaded[0]


def is_file(source: object) -> bool:
    return hasattr(source, "read") or _is_unopened(source)


def _is_unopened(source: object) -> bool:
    return is_instance(source, "fsspec.core", "OpenFile")


def load(source: Any, label: str, need: Need) -> tuple[object, str | None] | Error:
    """Bytes, a LazyFile or an Unopened; and a name."""
    name = _name(source)
    text_mode = TypeError(f"{name or label} is open in text mode; open it with 'rb'")
    unopened = _is_unopened(source)
    if unopened and not {"r", "b"} <= set(source.mode):  # opening it could empty the file
        raise TypeError(f"{name or label} has the mode {source.mode!r}; open it with 'rb'")
    if isinstance(source, io.TextIOBase):
        raise text_mode
    try:
        content = _unopened(source, need) if unopened else _open(source, need)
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


def _unopened(source: Any, need: Need) -> object:
    if need not in ("bytes", "kept"):
        return _fsspec.Unopened.of_open_file(source, whole=need != "parts")
    file = _fsspec.open_open_file(source, kept=True)
    return _whole_if_small(file) if need == "kept" else file.read_at(0, len(file))


def _open(source: Any, need: Need) -> object:
    content = _fsspec.ranges_of(source) if need not in ("bytes", "passing") else None
    if content is None:
        content = _lazy.content(source, need in ("parts", "kept"), need == "kept", ExitStack())
    if not isinstance(content, _lazy.LazyFile):
        return content
    _fsspec.add_recipe(content, source)
    return _whole_if_small(content) if need == "kept" else content


def _whole_if_small(file: _lazy.LazyFile) -> object:
    return file.read_at(0, len(file)) if len(file) <= _lazy.LARGEST_READ_WHOLE else file


def _name(file: object) -> str | None:
    if url := _fsspec.url_of(file):
        return _urls.printable(url)
    for attribute in ("name", "path"):
        if isinstance(name := getattr(file, attribute, None), str | bytes | os.PathLike):
            return _urls.printable(os.fsdecode(name)) or None
    return None

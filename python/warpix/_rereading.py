"""Sources that give their bytes only once, for callers that may have to read them twice."""

import os
from contextlib import suppress
from typing import Any

from ._core import Part, Selection
from ._select import whole_source


class _Recording:
    """A file object that cannot seek. Every read gives what the first gave."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self._outcome: list[Any] = []
        self.name = getattr(file, "name", None) or getattr(file, "path", None)

    def read(self) -> Any:
        if not self._outcome:
            try:
                self._outcome.append(self._file.read())
            except Exception as error:
                self._outcome.append(error)
        if isinstance(self._outcome[0], Exception):
            raise self._outcome[0]
        return self._outcome[0]


def rereadable(source: Any) -> Any:
    if isinstance(source, Selection):
        whole = rereadable(source.source)
        return source if whole is source.source else Selection(whole, **source.options)
    if hasattr(source, "read") and not isinstance(source, os.PathLike | Part):
        with suppress(Exception):  # a closed file, for example, fails when it is decoded
            if not (source.seekable() if hasattr(source, "seekable") else hasattr(source, "seek")):
                return _Recording(source)
    return source


def is_pipe(source: Any) -> bool:
    """Whether it is the path of anything but an ordinary file. A second read of that may hang."""
    source = whole_source(source)
    is_path = isinstance(source, str | os.PathLike)
    return is_path and os.path.exists(source) and not os.path.isfile(source)

"""What an open file's series, levels and pages share, and how it is opened again elsewhere."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from . import _core, _foreign, _fsspec_urls, _sessions, _sources, _urls
from ._bytes import read_bytes
from ._errors import Error, UnsupportedError
from ._lazy import LazyFile
from ._types import StorageOptions


class Opened:
    """`origin` is an absolute path, a URL, a LazyFile, or the content as a flat buffer or Array; or
    a tuple of those, for a sequence."""

    def __init__(
        self,
        origin: Any,
        name: str,
        squeeze: bool,
        defaults: dict[str, Any],
        storage_options: StorageOptions | None = None,
    ) -> None:
        salvage = defaults.get("salvage")
        with_pillow = _foreign.is_wanted(defaults.get("other"), "open()")
        try:
            self.handle = _core.open(origin, name, salvage, defaults, storage_options)
        except UnsupportedError as refusal:
            if not with_pillow or isinstance(origin, tuple):
                raise
            decode = partial(
                _foreign.as_tiff, max_pixels=defaults.get("max_pixels", _core.MAX_PIXELS)
            )
            decoded = _foreign.examine(origin, refusal, storage_options, decode)
            self.handle = _core.open(decoded, name, salvage, defaults, None)
        self.storage_options = _sessions.portable(storage_options)
        self._origin = origin
        self.name = name
        self.squeeze = squeeze
        self.defaults = defaults

    def close(self) -> None:
        self.handle.close()
        self._origin = None

    def origin(self) -> Any:
        origin = self._origin
        self.handle.check()
        return origin

    def options(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The defaults, with `given` over them. Of `to` and `out`, the one given wins."""
        if given.get("to") is None and given.get("out") is None:
            return {**self.defaults, **given}
        return {**self.defaults, "to": None, "out": None, **given}

    def __reduce__(self) -> tuple[object, ...]:
        portable = _portable(self.origin())
        return Opened, (portable, self.name, self.squeeze, self.defaults, self.storage_options)


def _portable(origin: Any) -> object:
    if isinstance(origin, tuple):
        return tuple(map(_portable, origin))
    if isinstance(origin, _core.Array):
        origin = origin.numpy()
    return origin if isinstance(origin, str | LazyFile) else bytes(origin)


def locate_all(sources: Sequence[object]) -> tuple[object, str]:
    """As locate(), for the files of a sequence."""
    if not sources:
        raise ValueError("open() needs at least one file")
    if any(isinstance(source, _core.Part | _core.Selection | list | tuple) for source in sources):
        raise TypeError("a list for open() holds paths, URLs, bytes or file objects")
    origins, names = zip(*map(locate, sources), strict=True)
    return origins, f"{names[0]} and {len(names) - 1} more"


def locate(source: object) -> tuple[object, str]:
    """The origin of a source that is not yet open, and its name for messages."""
    if isinstance(source, str | os.PathLike):
        path = os.fsdecode(source)
        if error := _sources.path_error(path):
            raise error
        if _urls.is_data(path):
            return read_bytes(path, device="cpu").numpy(), _urls.printable(path)
        if _urls.scheme(path):
            return _fsspec_urls.local_path(path) or path, _urls.printable(path)
        # An empty path stays one: it names no file, rather than the current folder.
        return path and str(Path(path).absolute()), _urls.printable(path)
    loaded = (source, None) if _is_flat(source) else _sources.load(source, -1, "kept")
    if isinstance(loaded, Error):
        raise loaded
    content: Any = loaded[0]
    return content, loaded[1] or f"<{len(content)} bytes>"


def _is_flat(source: Any) -> bool:
    try:
        with memoryview(source) as view:
            return view.ndim == 1 and view.format == "B" and view.contiguous
    except (TypeError, ValueError, BufferError):
        return False

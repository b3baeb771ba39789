"""Files that travel to workers by name, and each process's cache of those that it has opened."""

import errno
import hashlib
import os
import threading
import uuid
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from . import _fsspec, _sessions, _sources, _storage, _urls
from ._errors import Error, source_error
from ._lazy import LazyFile
from ._opened import Opened
from ._options import FILE_LIMITS
from ._read import read

_MOST_OPEN_FILES = 64


def is_url(origin: object) -> bool:
    return isinstance(origin, str) and _urls.scheme(origin) is not None


def digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:32]


def files_at_once(remote: bool) -> int:
    """How many one task may hold open, when each core runs such a task."""
    descriptors = os.sysconf("SC_OPEN_MAX") // (4 * (os.cpu_count() or 1))
    return _MOST_OPEN_FILES if remote else max(min(descriptors, _MOST_OPEN_FILES), 1)


class _Stamp(NamedTuple):
    size: int
    modified: int
    changed: int
    inode: int


def _stamp(path: str) -> _Stamp | None:
    try:
        status = os.stat(path)
    except OSError:  # opening it says why
        return None
    return _Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)


class _Slot:
    """Threads that want one file wait for the first to open it; other files do not wait."""

    def __init__(self, version: object) -> None:
        self.version = version
        self.lock = threading.Lock()
        self.opened: Opened | None = None


class _Cache:
    """A file that leaves is dropped rather than closed, since a thread may be about to read it."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._lock = threading.Lock()
        self._slots: OrderedDict[object, _Slot] = OrderedDict()

    def slot(self, key: object, version: object) -> _Slot:
        with self._lock:
            slot = self._slots.pop(key, None)
            if slot is None or slot.version != version:
                slot = _Slot(version)
            self._slots[key] = slot
            if len(self._slots) > _MOST_OPEN_FILES:
                self._slots.popitem(last=False)
            return slot


_cache = _Cache()
os.register_at_fork(after_in_child=_cache.clear)


class Opener:
    """How the files of one array are opened. Its repr shows no credentials."""

    other = None  # for an older pickle

    def __init__(self, squeeze: bool, options: Mapping[str, Any]) -> None:
        self.squeeze = squeeze
        self.salvage = None if (salvage := options.get("salvage")) is None else bool(salvage)
        defaults = read.__kwdefaults__ or {}
        self.limits = tuple(options.get(name, defaults[name]) for name in FILE_LIMITS)
        self.other = options.get("other")
        storage = options.get("storage_options")
        _sources.Resolver(storage)  # checks their type; opening a file checks the rest
        self._storage = _sessions.portable(storage)
        self.host = os.uname().nodename
        # Whether an object has changed shows only on opening it, so each array does that anew.
        self.visit = uuid.uuid4().bytes

    def token(self, files: Iterable["Reference"]) -> str:
        """Of the storage options, only those that may lead to another object."""
        locating = [
            _storage.locating(self._storage, scheme)
            if scheme in _storage.SCHEMES
            else sorted((self._storage or {}).items())  # only the backend knows which of them do
            for scheme in sorted({file.scheme for file in files if file.scheme})
        ]
        return digest(self.squeeze, self.salvage, *locating)

    def open(self, origin: Any, name: str) -> Opened:
        # An older pickle lacks the limits that were added since.
        defaults = dict(zip(FILE_LIMITS, self.limits, strict=False), salvage=self.salvage)
        return Opened(origin, name, self.squeeze, defaults | {"other": self.other}, self._storage)


class Reference:
    """One version of a file. Making it opens no path or URL.

    A URL without a `version` takes that of its first opening, and its later copies are held to it.
    """

    __slots__ = "_held", "_origin", "_stamp", "name", "version"

    def __init__(self, origin: Any, name: str, opener: Opener, version: bytes = b"") -> None:
        named = isinstance(origin, str)
        self.name = name
        self.version = version
        self._origin = origin if named else None
        self._held = None if named else opener.open(origin, name)
        self._stamp = _stamp(origin) if named and not is_url(origin) else None

    @property
    def has_content(self) -> bool:
        return self._held is not None

    @property
    def is_remote(self) -> bool:
        return is_url(self._origin)

    @property
    def url(self) -> str | None:
        return self._origin if self.is_remote else None

    @property
    def scheme(self) -> str | None:
        return _urls.scheme(self._origin or "")

    def open(self, opener: Opener) -> Opened:
        if self._held is not None:
            return self._held
        key = self._origin, opener.squeeze, opener.salvage, opener.limits, opener.other
        if self.is_remote:
            slot = _cache.slot((key, opener.visit), None)
        else:
            slot = _cache.slot(key, self._current_stamp(opener))
        with slot.lock:
            if slot.opened is None:
                slot.opened = opener.open(self._origin, self.name)
            opened = slot.opened
        if self.is_remote:
            self.version = self.version or opened.handle.version()
            if self.version != opened.handle.version():
                raise self._changed()
        return opened

    def _changed(self) -> Exception:
        return source_error(
            errno.ESTALE, f"{self.name}: the file has changed since the lazy array was made"
        )

    def _current_stamp(self, opener: Opener) -> _Stamp | None:
        then, now = self._stamp, _stamp(str(self._origin))
        # Another machine may have its own copy, with its own time.
        compared = 2 if opener.host == os.uname().nodename else 1
        if then and now and then[:compared] != now[:compared]:
            raise self._changed()
        return now

    def token(self) -> object:
        if self._held is None:
            return self._origin, self._stamp, self.version
        origin = self._held.origin()
        recipe = origin.recipe() if isinstance(origin, LazyFile) and origin.recipe else None
        if recipe is not None:
            return _fsspec.token_of(recipe)
        try:
            return hashlib.sha256(origin).digest()
        except (TypeError, ValueError, BufferError):  # not in host memory
            return uuid.uuid4().bytes

    def fingerprint(self, opener: Opener) -> str:
        """For a server that tells no versions apart: the first page's tags."""
        total = hashlib.sha256()
        if self.is_remote:
            handle = self.open(opener).handle
            with suppress(Error):
                for position in range(handle.tag_count(0)):
                    total.update(handle.tag_bytes(0, position))
        return total.hexdigest()

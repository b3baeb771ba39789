"""fsspec's files, read by exact ranges and side by side. Their own `read` would fetch a block
ahead at every seek, and serve one thread at a time."""

import bisect
import errno
import functools
import os
import pickle
import struct
import zlib
from collections.abc import Callable
from contextlib import ExitStack, nullcontext, suppress
from typing import Any, NamedTuple, Self

from . import _lazy
from ._frameworks import is_instance
from ._lazy import LazyFile, RangeFile, Turn

_CACHES = {"blockcache", "cached", "filecache", "simplecache"}
# These file systems share one connection, archive or index among their files.
_ONE_AT_A_TIME = {"ftp", "git", "libarchive", "sftp", "ssh", "tar", "zip", *_CACHES} - {
    "simplecache"
}
# Their files refuse a replaced object, or come from a cache; cat_file would do neither.
_THROUGH_FILES = {"s3", *_CACHES}
# These classes override `read`, but it gives the bytes that their _fetch_range gives.
_PLAIN_READERS = {"AbstractBufferedFile", "HTTPFile", "HfFileSystemFile"}
# These caches hold bytes that the user has chosen to keep, or that nothing else has.
_OWN_CONTENT = {"all", "mmap", "parts"}
# What the file systems call a version, from the most telling down.
_VERSION_KEYS = (
    *("ETag", "etag", "generation", "blob_id", "sha", "CRC"),
    *("mtime", "LastModified", "last_modified", "updated", "created"),
)
# The attributes of an open file that have no bearing on its bytes.
_PASSING_STATE = {"blocksize", "closed", "end", "forced", "loc", "offset", "start"}


class Unopened:
    """A file that the library opens on a thread of its own, so that a batch's open side by side."""

    def __init__(self, open_file: Callable[[str | None], LazyFile]) -> None:
        self._open = open_file

    def open_file(self, beside: bytes | None) -> LazyFile:
        """The file itself, or the one of that name in the same folder."""
        return self._open(None if beside is None else os.fsdecode(beside))

    @classmethod
    def of_open_file(cls, source: Any, whole: bool) -> Self:
        def open_file(beside: str | None) -> LazyFile:
            if beside is not None:
                raise FileNotFoundError(errno.ENOENT, "a file object has no folder")
            return open_open_file(source, whole=whole)

        return cls(open_file)


def _protocols(fs: Any) -> set[str]:
    names = getattr(type(fs), "protocol", ())
    return {names} if isinstance(names, str) else set(names)


def _own(thing: object) -> dict[str, Any]:
    """Like vars(), which a cache would pass on to the file system behind it."""
    try:
        attributes: dict[str, Any] = object.__getattribute__(thing, "__dict__")
    except AttributeError:
        return {}
    return attributes


def _defined_by(thing: object, method: str) -> str:
    """The name of the class whose method it uses; "" for a method of the object's own."""
    if method in _own(thing):
        return ""
    return next(kind.__name__ for kind in type(thing).__mro__ if method in vars(kind))


def _is_buffered(file: object) -> bool:
    return is_instance(file, "fsspec.spec", "AbstractBufferedFile")


def _is_local(fs: object) -> bool:
    return is_instance(fs, "fsspec.implementations.local", "LocalFileSystem")


def url_of(file: Any) -> str | None:
    """For a remote file of fsspec's. The library tells hosts apart by it."""
    if not (_is_buffered(file) or is_instance(file, "fsspec.core", "OpenFile")):
        return None
    fs: Any = getattr(file, "fs", None)
    path = getattr(file, "path", None)
    if not isinstance(path, str) or _is_local(fs) or not _protocols(fs) - {"abstract"}:
        return None
    return path if "://" in path else str(fs.unstrip_protocol(path))


class _Ranges:
    """Checks what `fetch(start, end)` gives. Of a store that ignores ranges, it keeps the file."""

    def __init__(self, fetch: Callable[[int, int], Any], size: int, turn: Turn | None) -> None:
        self._fetch, self._size, self._turn = fetch, size, turn
        self._whole: Any = None
        self._refused = False

    def __call__(self, start: int, end: int) -> Any:
        if self._whole is None and not self._refused:
            try:
                content = self._ask(start, end)
            except ValueError as error:
                if not _lazy.refuses_ranges(error):
                    raise
                self._refused = True
            else:
                if len(content) != self._size:
                    # Some file systems take `end` for the last byte.
                    if len(content) > end - start + 1:
                        raise OSError(errno.EIO, "the store gave more bytes than it was asked for")
                    return content[: end - start]
                self._whole = content
        with Turn.of(self):  # one thread downloads it, and the others wait
            if self._whole is None:
                self._whole = self._ask(0, self._size)
        return self._whole[start:end]

    def _ask(self, start: int, end: int) -> Any:
        with self._turn or nullcontext():
            return self._fetch(start, end)


def _turn_of(fs: Any) -> Turn | None:
    """A file system that wraps another, as `dir` does, shares that one's."""
    inner = _own(fs).get("fs")
    if _protocols(fs) & _ONE_AT_A_TIME:
        return Turn.of(fs)
    return None if inner is None else _turn_of(inner)


def ranges_of(file: Any) -> LazyFile | None:
    """For an open file whose bytes are those of its _fetch_range, which also knows its version."""
    if (
        not _is_buffered(file)
        or file.closed
        or file.mode != "rb"
        or not isinstance(getattr(file, "size", None), int)
        or _defined_by(file, "read") not in _PLAIN_READERS
        or _defined_by(file, "seek") != "AbstractBufferedFile"
        or getattr(file.cache, "name", None) in _OWN_CONTENT
    ):
        return None
    return RangeFile(_Ranges(file._fetch_range, file.size, _turn_of(file.fs)), file.size)


def open_path(fs: Any, path: str, kept: bool = False, whole: bool = False) -> LazyFile:
    """`kept` is for use after the call, and `whole` for a call that needs all of the file."""
    turn = _turn_of(fs)
    info: dict[str, Any] = {}
    # A cache would list the whole remote folder for this, even when it has the file.
    if not _protocols(fs) & _CACHES:
        with turn or nullcontext(), suppress(NotImplementedError):
            info = fs.info(path)
    if info.get("type") == "directory":
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
    size = info.get("size")
    file = _stored_member(fs, info, whole)
    if file is None and _cats_ranges(fs, kept) and turn is None and size:
        fetch = _Ranges(lambda start, end: fs.cat_file(path, start=start, end=end), size, None)
        file = RangeFile(fetch, size)
    if file is None:
        file = _through_file(fs, path, turn)
    mark = next((info[key] for key in _VERSION_KEYS if info.get(key) is not None), "")
    file.version = ascii(f"{len(file)} {mark}").encode()
    return file


def _cats_ranges(fs: Any, kept: bool) -> bool:
    """The base class's cat_file opens the file for each range, and reads ahead."""
    if _is_local(fs):
        return not kept  # an open file outlasts its name, but a batch has too many to hold open
    own = _defined_by(fs, "cat_file") != "AbstractFileSystem"
    return own and not _protocols(fs) & _THROUGH_FILES


def _through_file(fs: Any, path: str, turn: Turn | None) -> LazyFile:
    with ExitStack() as scope:
        # Two threads must not fill one entry of a cache, even through two instances of it.
        entry = Turn.of(_CACHES, (path, os.getpid())) if _protocols(fs) & _CACHES else None
        with entry or nullcontext(), turn or nullcontext():
            file = fs.open(path, "rb")
        if (ranges := ranges_of(file)) is not None:
            return ranges
        if not is_instance(file, "fsspec.implementations.memory", "MemoryFile"):
            scope.callback(file.close)
        return _as_lazy(_lazy.content(file, True, False, scope, turn))


def _as_lazy(content: Any) -> LazyFile:
    return content if isinstance(content, LazyFile) else _lazy.of_bytes(content)


def _stored_member(fs: Any, info: dict[str, Any], whole: bool) -> LazyFile | None:
    """An uncompressed member of a ZIP or tar archive is a range of the archive."""
    protocols = _protocols(fs)
    if not protocols & {"zip", "tar"} or (archive := _archive_of(fs)) is None:
        return None
    if "zip" in protocols:
        if info.get("compress_type") != 0 or info.get("flag_bits", 1) & 1:  # bit 0: encrypted
            return None
        # The local header has 30 bytes, and ends with the lengths of the two fields that follow.
        header = info["header_offset"]
        first = header + 30 + sum(struct.unpack("<HH", archive.read_at(header + 26, 4)))
    else:
        if info.get("name") not in fs.index:
            return None
        # The index has the offset, but only the member says whether it is a link or has holes.
        first, members = fs.index[info["name"]][1], fs.tar.members
        member = members[bisect.bisect_left(members, first, key=lambda each: each.offset_data)]
        if not member.isreg() or member.issparse():
            return None
    size, checksum = info["size"], info.get("CRC")

    def fetch(start: int, end: int, owner: object = fs) -> bytes:  # `fs` closes the archive
        content = archive.read_at(first + start, end - start)
        if checksum is not None and len(content) == size and zlib.crc32(content) != checksum:
            raise OSError(errno.EIO, "the member's bytes do not match the archive's CRC-32")
        return content

    if whole and checksum is not None:
        return _lazy.of_bytes(fetch(0, size))
    return type(archive)(fetch, size)


def _archive_of(fs: Any) -> LazyFile | None:
    file: Any = getattr(fs, "fo", None)
    if not is_instance(file, "fsspec.implementations.local", "LocalFileOpener"):
        return ranges_of(file)
    if file.compression:
        return None
    size = os.fstat(file.fileno()).st_size
    fetch = _lazy.watched(lambda start, end: os.pread(file.fileno(), end - start, start), file)
    return LazyFile(fetch, size)


def open_open_file(source: Any, kept: bool = False, whole: bool = False) -> LazyFile:
    """For an OpenFile."""
    if source.compression is None and _defined_by(source, "__enter__") == "OpenFile":
        file = open_path(source.fs, source.path, kept, whole)
    else:
        with ExitStack() as scope:
            turn = _turn_of(source.fs)
            with turn or nullcontext():
                # A copy, since leaving an OpenFile closes every file that it has given.
                twin = object.__new__(type(source))
                vars(twin).update(vars(source), fobjects=[])
                opened = scope.enter_context(twin)
            file = _as_lazy(_lazy.content(opened, source.compression is None, kept, scope, turn))
    # A subclass would come out of a pickle as a plain OpenFile, with other bytes.
    if (
        _defined_by(source, "__enter__") == "OpenFile"
        or _defined_by(source, "__reduce__") != "OpenFile"
    ):
        file.recipe = lambda: source
    if _needs_threads(source.fs):
        file.again = lambda: open_open_file(pickle.loads(pickle.dumps(source)), kept)
    return file


def _needs_threads(fs: Any) -> bool:
    """Whether it, or one behind it, runs on fsspec's event loop, which no forked child has."""
    if fs is None:
        return False
    inner = _own(fs).get("fs") or getattr(_own(fs).get("fo"), "fs", None)
    return bool(getattr(type(fs), "async_impl", False)) or _needs_threads(inner)


class _Pinned(NamedTuple):
    """Comes out of a pickle as the file that these options open."""

    fs: Any
    path: str
    options: dict[str, Any]

    def __reduce__(self) -> tuple[object, ...]:
        return functools.partial(self.fs.open, **self.options), (self.path, "rb")


def add_recipe(content: LazyFile, file: Any) -> None:
    """Lets an open file of fsspec's travel by name. Older releases of fsspec cannot pickle one."""
    if not _is_buffered(file):
        return
    if _defined_by(file, "__reduce__") != "object":
        content.recipe = functools.cache(lambda: _recipe_of(file))

    def again() -> LazyFile:
        recipe = _recipe_of(file)
        if recipe is None:
            raise OSError(errno.EBUSY, "a forked process cannot use this file object; open it anew")
        fresh = pickle.loads(pickle.dumps(recipe))
        ranges = ranges_of(fresh)
        return (
            _as_lazy(_lazy.content(fresh, True, False, ExitStack())) if ranges is None else ranges
        )

    if _needs_threads(getattr(file, "fs", None)):
        content.again = again


def _recipe_of(file: Any) -> object:
    """fsspec's own pickle loses what a file's class has taken from its options, such as s3fs's
    `version_id`. So a copy is held against the file, and opened again with what it lacks."""

    def lost_by(twin: object) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(file).items()
            if isinstance(value, str | bytes | int)
            and name[0] != "_"
            and name not in _PASSING_STATE
            and getattr(twin, name, None) != value
        }

    with suppress(Exception):  # its content travels instead
        twin = pickle.loads(pickle.dumps(file))
        if type(twin) is not type(file):
            return None
        if not (lost := lost_by(twin)):
            return file
        fs, options = pickle.loads(pickle.dumps(file.fs)), file.kwargs | lost
        if not lost_by(fs.open(file.path, "rb", **options)):
            return _Pinned(fs, file.path, options)
    return None


def token_of(recipe: Any) -> object:
    """For Dask's keys."""
    options = [getattr(recipe, name, None) for name in ("compression", "kwargs", "options")]
    return recipe.path, recipe.fs.ukey(recipe.path), *filter(None, options)

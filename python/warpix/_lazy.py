"""Files that are read range by range, on any thread, as the library asks."""

import errno
import io
import os
import stat
import threading
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, ClassVar

from ._frameworks import is_instance

LARGEST_READ_WHOLE = 256 << 10
# Their files may seek backwards by decompressing again from the start.
_SLOW_SEEKERS = {"gzip", "bz2", "lzma", "zipfile", "tarfile", "compression", "lz4", "zstandard"}


class Turn:
    """The lock of one file object or file system, which several sources and calls may share."""

    _all: ClassVar["weakref.WeakValueDictionary[object, Turn]"] = weakref.WeakValueDictionary()
    _making = threading.RLock()

    def __init__(self, owner: object) -> None:
        self._owner = owner  # so that no other object gets its id
        self._lock = threading.RLock()
        self._torn = False

    @classmethod
    def of(cls, owner: object, part: object = None) -> "Turn":
        with cls._making:
            return cls._all.setdefault((id(owner), part), cls(owner))

    def __enter__(self) -> None:
        if self._torn:
            raise OSError(
                errno.EBUSY,
                "this process was forked while another thread used the file object; open it anew",
            )
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        self._lock.release()

    @classmethod
    def _after_fork(cls) -> None:
        cls._making = threading.RLock()
        for turn in cls._all.values():
            if turn._lock.acquire(blocking=False):
                turn._lock.release()
            else:
                turn._torn = True


os.register_at_fork(after_in_child=Turn._after_fork)


class LazyFile:
    """`fetch(start, end)` gives the bytes of a range, or the first of them.

    `scope` closes what we opened.
    """

    version = b""
    """Differs between versions of the file, as far as that is known."""
    recipe: Callable[[], Any] | None = None
    """Gives what can be pickled and opens the same file again, or None."""
    again: Callable[[], "LazyFile"] | None = None
    """Opens it anew in a forked child, which has neither the parent's threads nor its sockets."""

    def __init__(
        self, fetch: Callable[[int, int], Any], size: int, scope: ExitStack | None = None
    ) -> None:
        self._fetch, self._size, self._process = fetch, size, os.getpid()
        if scope is not None:
            weakref.finalize(self, _close, scope, self._process).atexit = False

    def __len__(self) -> int:
        return self._size

    def read_at(self, offset: int, size: int) -> bytes:
        if self.again is not None and self._process != os.getpid():
            self._open_in_child(self.again())
        answers = []
        while size > 0:
            answer = self._fetch(offset, offset + size)
            if not answer:
                raise OSError(errno.EIO, f"the file ends at byte {offset} of {self._size}")
            answers.append(answer)
            offset, size = offset + len(answer), size - len(answer)
        return b"".join(answers)

    def _open_in_child(self, fresh: "LazyFile") -> None:
        if len(fresh) != self._size or (self.version and fresh.version != self.version):
            raise OSError(errno.ESTALE, "the file has changed since it was opened")
        self._inherited = self._fetch  # its finalizers might use the parent's connections
        self._fetch = lambda start, end: fresh.read_at(start, end - start)
        self._process = os.getpid()

    def __reduce__(self) -> tuple[object, ...]:
        from ._files import _reopen

        recipe = self.recipe and self.recipe()
        if recipe is None:
            return bytes, (self.read_at(0, self._size),)
        return _reopen, (recipe,)


def _close(scope: ExitStack, process: int) -> None:
    if process == os.getpid():  # in a child, closing might wait for a thread of the parent's
        scope.close()


class RangeFile(LazyFile):
    """Its reads may wait for a server, and move no position that others see. So each runs on a
    thread of its own, which a cancelled call leaves behind."""

    may_be_abandoned = True


class _Descriptor(LazyFile):
    """An ordinary file, which needs no lock, and which its owner may close."""

    def __init__(self, descriptor: int, size: int, scope: ExitStack) -> None:
        own = os.dup(descriptor)
        scope.callback(os.close, own)
        super().__init__(
            watched(lambda start, end: os.pread(own, end - start, start), own), size, scope
        )


def watched(fetch: Callable[[int, int], Any], file: Any) -> Callable[[int, int], Any]:
    """Makes `fetch` fail once `file`, a descriptor or a file object, has been written to.

    That can be told only of a regular file with a descriptor.
    """

    def version() -> tuple[int, int] | None:
        facts = os.fstat(file if isinstance(file, int) else file.fileno())
        return (facts.st_size, facts.st_mtime_ns) if stat.S_ISREG(facts.st_mode) else None

    def fetch_unchanged(start: int, end: int) -> Any:
        answer = fetch(start, end)
        if version() != opened:
            raise OSError(errno.ESTALE, "the file changed after it was opened; open it again")
        return answer

    if is_instance(file, "tempfile", "SpooledTemporaryFile"):  # fileno() would move it to a disk
        return fetch
    try:
        opened = version()
    except (AttributeError, OSError, ValueError, TypeError, NotImplementedError):
        return fetch
    return fetch_unchanged if opened else fetch


def of_bytes(content: bytes) -> LazyFile:
    return LazyFile(lambda start, end: content[start:end], len(content))


class Seeker:
    """Fetches ranges of a file object with seek and read, and leaves its position alone."""

    def __init__(self, file: Any, turn: Turn) -> None:
        self._file, self._turn = file, turn

    def __call__(self, start: int, end: int) -> Any:
        with self._turn:
            try:
                return _read_from(self._file, start, end - start)
            except ValueError as error:
                if not refuses_ranges(error):
                    raise
            self._file = io.BytesIO(_read_from(self._file, 0, -1))
            return _read_from(self._file, start, end - start)


def refuses_ranges(error: ValueError) -> bool:
    """fsspec's HTTP files are seekable even where the server ignores ranges."""
    return "range request" in str(error)


def _read_from(file: Any, offset: int, size: int) -> Any:
    position = file.tell()
    try:
        file.seek(offset)
        return file.read(size)
    finally:
        file.seek(position)


def content(file: Any, lazy: bool, kept: bool, scope: ExitStack, turn: Turn | None = None) -> Any:
    """All that `file.read` gives or, if `lazy` allows, a LazyFile that takes over `scope`.

    `kept` is for use after the call.
    """
    if type(file) is io.BytesIO:
        return file.getvalue()  # shares the memory
    turn = turn or Turn.of(file)
    with turn:
        if not (file.seekable() if hasattr(file, "seekable") else hasattr(file, "seek")):
            return file.read()
        position = file.tell()
        try:
            size = _size(file) if lazy and _seeks_quickly(file) else 0
            file.seek(0)
            if size <= LARGEST_READ_WHOLE or not isinstance(file.read(0), bytes):
                return file.read()
        finally:
            file.seek(position)
    raw = file.raw if type(file) is io.BufferedReader else file
    if kept and type(raw) is io.FileIO:
        return _Descriptor(raw.fileno(), size, scope.pop_all())
    seeker = Seeker(file, turn)
    return LazyFile(watched(seeker, file) if kept else seeker, size, scope.pop_all())


def _size(file: Any) -> int:
    """0 if the file cannot say."""
    try:
        file.seek(0, os.SEEK_END)
        return int(file.tell())
    except (OSError, ValueError, TypeError, NotImplementedError):
        return 0


def _seeks_quickly(file: object) -> bool:
    kinds = (*type(file).__mro__, type(getattr(file, "raw", None)))
    modules = {kind.__module__.partition(".")[0] for kind in kinds}
    return modules.isdisjoint(_SLOW_SEEKERS)

"""TiffWriter."""

import os
import threading
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any, Self, SupportsIndex, Unpack

import numpy as np

from . import _checks, _core, _settings
from ._destination import Destination
from ._frameworks import dtype_name
from ._types import Device, StorageOptions, WriteOptions


class TiffWriter:
    """Writes one series of a TIFF file piece by piece, in bounded memory.

    The file appears under its name when close() finds it complete. A writer that is closed short,
    left by an exception or dropped publishes nothing, and leaves an existing file untouched.

    Args:
        path: A path or a URL. If the upload fails, the error names a local file that is kept.
        shape, dtype: Of the whole series. With None as its first length, it has as many frames as
            are appended.
        keep_partial: The file appears with its first frame, and keeps all complete frames if an
            exception or a kill ends the run. A URL gets them only after an exception.
        storage_options: As in read().
        options: Those of write() for TIFF, such as `axes`, `compression` and `tile`.
    """

    __module__ = "warpix"

    def __init__(
        self,
        path: str | bytes | os.PathLike[Any],
        shape: Iterable[SupportsIndex | None],
        dtype: object,
        *,
        keep_partial: bool = False,
        device: Device | None = None,
        storage_options: StorageOptions | None = None,
        **options: Unpack[WriteOptions],
    ) -> None:
        self._to = to = Destination(path, storage_options)
        settings = _settings.parse(_settings.TIFF, {**options, "device": device}, to.name)
        settings["keep_partial"] = _checks.flag("keep_partial", keep_partial)
        self._writer: _core.Writer | None = open_writer(to.path, shape, dtype, settings)
        self._lock, self._process = threading.RLock(), os.getpid()

    def append(self, block: object) -> None:
        """Add the next plane or planes, or the next rows of one plane, from any array.

        The block may be changed as soon as this returns.
        """
        with self._turn():
            self._open().append(block)

    def append_mask(self, rows: object) -> None:
        """With mask=True: add the next rows of the mask band, before or after the image's."""
        with self._turn():
            self._open().append_mask(rows)

    def _open(self) -> _core.Writer:
        if self._writer is None:
            raise ValueError("the TiffWriter is closed")
        return self._writer

    @property
    def closed(self) -> bool:
        return self._writer is None

    def close(self) -> None:
        """Publish the file, or raise ValueError if it lacks planes."""
        if writer := self._take():
            try:
                writer.finish()
            except BaseException as error:
                self._commit_after(error)
                raise
            self._to.commit(keep=True)

    def _commit_after(self, error: BaseException) -> None:
        """Uploads the frames that were kept. A failure becomes a note on what ended the run."""
        try:
            self._to.commit(keep=True)
        except Exception as failure:  # a function for credentials may raise anything
            for line in (str(failure), *getattr(failure, "__notes__", ())):
                error.add_note(line)

    def _turn(self) -> AbstractContextManager[bool]:
        if self._process != os.getpid():
            if not self._lock.acquire(blocking=False):
                raise ValueError(
                    "the TiffWriter cannot be used here: this process was forked while another "
                    "thread was writing with it"
                )
            self._process = os.getpid()
            self._lock.release()
        return self._lock

    def _take(self) -> _core.Writer | None:
        with self._turn():
            writer, self._writer = self._writer, None
        return writer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *exception: Any) -> None:
        if kind is None:
            self.close()
        elif writer := self._take():
            writer.abort()
            self._commit_after(exception[0] or Exception())

    def __repr__(self) -> str:
        return f"<warpix.TiffWriter {self._to.name!r}{': closed' * self.closed}>"


def open_writer(path: str, shape: object, dtype: Any, settings: _settings.Settings) -> _core.Writer:
    if dtype is None:
        raise TypeError("dtype must be a name, or a NumPy, PyTorch or JAX type, not None")
    name = dtype_name(dtype)
    if name.startswith(">"):  # blocks of either byte order are taken
        name = np.dtype(name).name
    sizes = _checks.items("shape", shape, "a tuple of integers")
    return _core.open_writer(os.fsencode(path), sizes, name, settings)

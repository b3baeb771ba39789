"""Where write() and TiffWriter put a file: at a path, or through a temporary file at a URL."""

import os
import weakref
from typing import Any

from . import _checks, _fsspec_urls, _sources, _urls
from ._types import StorageOptions


class Destination:
    """The library writes to `path`. For a URL, commit() then uploads that file."""

    def __init__(self, given: Any, storage_options: StorageOptions | None) -> None:
        if not isinstance(given, str | bytes | os.PathLike):
            raise _checks.wrong_type("path", "a string or a Path", given)
        name = os.fsdecode(given)
        if error := _sources.path_error(name):
            raise error
        if storage_options is not None:
            _checks.mapping("storage_options", storage_options)
        self.path = _fsspec_urls.local_path(name) or name
        # It tells the format and the kind, and may be shown.
        self.name = _urls.file_link(self.path) if _urls.scheme(self.path) else name
        self._upload = self._remove = None
        if _urls.scheme(self.path):
            import tempfile  # slow to import

            from ._upload import Upload

            self._upload = Upload(name, storage_options or {})
            folder = tempfile.mkdtemp(prefix="warpix-")
            self._remove = weakref.finalize(self, _remove, folder, os.getpid())
            self.path = os.path.join(folder, "image")

    def commit(self) -> None:
        """Does nothing if the library has left no file."""
        try:
            if self._upload and os.path.exists(self.path):
                self._upload.run(self.path)
        finally:
            self.discard()

    def discard(self) -> None:
        if self._remove:
            self._remove()


def _remove(folder: str, process: int) -> None:
    import shutil  # slow to import

    if process == os.getpid():
        shutil.rmtree(folder, ignore_errors=True)

"""Where write() and TiffWriter put a file: at a path, or through a temporary file at a URL."""

import os
import weakref
from typing import Any

from . import _checks, _fsspec_urls, _sources, _urls
from ._errors import Error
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

    def replaces(self, origin: object) -> bool:
        """Whether the upload goes to this URL, or to one in this tuple."""
        origins = origin if isinstance(origin, tuple) else (origin,)
        upload = self._upload
        return bool(
            upload and any(isinstance(url, str) and upload.replaces(url) for url in origins)
        )

    def commit(self, keep: bool = False) -> None:
        """Does nothing if the library has left no file. With `keep`, the file outlasts a failed
        upload, and the error says where it is."""
        try:
            if self._upload and os.path.exists(self.path):
                self._upload.run(self.path)
        except BaseException as error:
            if keep and self._remove:
                self._remove.detach()
                _add_text(error, f"the file is kept at {self.path}")
            raise
        finally:
            self.discard()

    def discard(self) -> None:
        if self._remove:
            self._remove()


def _add_text(error: BaseException, text: str) -> None:
    if isinstance(error, OSError) and error.strerror:
        error.strerror += f"; {text}"
        error.args = error.errno, error.strerror
    elif isinstance(error, Error):
        error.args = (f"{error}; {text}",)
    else:
        error.add_note(text)


def _remove(folder: str, process: int) -> None:
    import shutil  # slow to import

    if process == os.getpid():
        shutil.rmtree(folder, ignore_errors=True)

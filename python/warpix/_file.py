"""open() and the File that it gives."""

from collections.abc import Sequence
from typing import Any, Self

from ._opened import Opened, locate, locate_all
from ._options import FILE_LIMITS
from ._parts import Page, Part, Parts, Series
from ._types import Options, Source, StorageOptions

_OPTIONS = {*Options.__annotations__, "to", "out"}


class File(Series):
    """An open file, which acts as its first series. Threads may share it, and it can be pickled."""

    __module__ = "warpix"

    @property
    def series(self) -> Sequence[Series]:
        """The file's arrays, as tifffile groups its pages."""
        opened = self._opened
        return Parts(
            f"series of {opened.name!r}",
            lambda number: Series(opened, number, None, None)._check(),
            opened.handle.series_count,
        )

    @property
    def pages(self) -> Sequence[Page]:
        """The file's top-level pages."""
        opened = self._opened
        return Parts(
            f"pages of {opened.name!r}",
            lambda number: Page(opened, None, None, number)._check(),
            opened.handle.page_count,
        )

    @property
    def closed(self) -> bool:
        return self._opened.handle.closed

    def close(self) -> None:
        """Close it, with its series and pages. Reads that are under way finish first."""
        self._opened.close()

    def __enter__(self) -> Self:
        self._opened.handle.check()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _title(self) -> str:
        return f"File {self._opened.name!r}"


def open(
    source: Source | Sequence[Source],
    squeeze: bool = True,
    *,
    storage_options: StorageOptions | None = None,
    **defaults: Any,
) -> File:
    """Open an image file, to read parts of it. This reads no pixels and starts no CUDA.

    Args:
        source: What read() takes. Bytes must stay unchanged, and a file object open. A list of
            files is one array, with a new first axis I; only the first is opened here.
        squeeze: False keeps the axes of length 1 that the file's metadata declares.
        storage_options: As in read(). They serve all reads, and are pickled with the File.
        defaults: Options of read(), for the slices and the methods of the file and of its series,
            levels and pages. With `series`, `level` or `page`, the File acts as that one.
            `max_pages`, `max_tags` and `max_metadata_bytes` hold for as long as it is open.
            other="pillow" opens the formats that warpix does not read, by decoding them at once.
    """
    if unknown := defaults.keys() - _OPTIONS:
        raise TypeError(f"open() got an unexpected keyword argument {min(unknown)!r}")
    series, level, page = (defaults.pop(name, None) for name in ("series", "level", "page"))
    if isinstance(source, list | tuple):
        origin, name = locate_all(source)
    elif not isinstance(source, Part):
        origin, name = locate(source)
    elif source._is_mask:
        raise TypeError("a mask cannot be opened again; open its file, and take the mask of that")
    else:
        origin, name = source._opened.origin(), source._opened.name
        defaults = {k: v for k, v in source._opened.defaults.items() if k in FILE_LIMITS} | defaults
        if storage_options is None:
            storage_options = source._opened.storage_options
        if series is None and level is None and page is None:
            series, level, page = source._series, source._level, source._page
        elif series is None and page is None:
            series = source._series
    file = File(Opened(origin, name, squeeze, defaults, storage_options), series, level, page)
    return file if series is None and level is None and page is None else file._check()

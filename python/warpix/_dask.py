"""to_dask(). What only it needs is imported when it is called, to keep `import warpix` quick."""

import errno
import importlib
import operator
import os
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from ._errors import MismatchError, source_error
from ._opened import locate
from ._parts import Part
from ._sources import check_stores
from ._types import Source
from ._urls import is_data, printable, scheme

if TYPE_CHECKING:
    from ._dask_blocks import Blocks, Selection


def to_dask(
    sources: str | os.PathLike[Any] | Iterable[Source],
    chunks: object = "auto",
    *,
    squeeze: bool = True,
    **options: Any,
) -> Any:
    """A lazy Dask array of a sequence of files, which lie along its first axis.

    Only the first file is opened here, and URLs that several blocks share. A file of another shape
    or dtype fails the blocks that hold it.

    Args:
        sources: A glob pattern, whose matches are taken in natural order (2 before 10), or a list
            of paths or URLs. An open file, series, level or page gives its own to_dask().
        chunks: As in Dask. "auto" takes multiples of the files' strips or tiles, of about 128 MiB.
        squeeze: As in open().
        options: `to` ("numpy" or "cupy"), and those of read() that leave pixels in their places.
    """
    from ._dask_blocks import Blocks
    from ._dask_files import Opener, Reference

    if isinstance(sources, Part):
        return sources.to_dask(chunks, **options)
    if isinstance(sources, bytes | bytearray | memoryview) or hasattr(sources, "read"):
        raise TypeError("to_dask takes a glob or a list; for one file, use open(source).to_dask()")
    graph = _graph_module()
    opener = Opener(squeeze, options)
    listed = _matches(sources) if isinstance(sources, str | os.PathLike) else sources
    files = []
    for source in listed:
        if isinstance(source, Part):
            raise TypeError(
                "to_dask takes paths or URLs; for open files, use dask.array.stack on the "
                "to_dask() of each"
            )
        files.append(Reference(*locate(source), opener))
    if not files:
        raise ValueError("to_dask needs at least one file")
    check_stores((file.url for file in files), options.get("storage_options"))
    selection = _take_selection(options, (None, None, None))
    return graph.dask_array(Blocks(files, opener, selection, options, stacked=True), chunks)


def part_to_dask(part: Part, chunks: object, options: Mapping[str, Any]) -> Any:
    return _graph_module().dask_array(part_blocks(part, options), chunks)


def part_blocks(part: Part, given: Mapping[str, Any]) -> "Blocks":
    """They outlive `part`: its file may be closed."""
    from ._dask_blocks import Blocks
    from ._dask_files import Opener, Reference

    opened = part._opened
    options = part._options(given)
    if options.get("storage_options") is None:
        options["storage_options"] = opened.storage_options
    own = part._numbers()
    selection = _take_selection(options, own)
    opener = Opener(opened.squeeze, options)
    file = Reference(opened.origin(), opened.name, opener, opened.handle.version())
    blocks = Blocks([file], opener, selection, options, of_mask=part._is_mask)
    if selection == own and (now := blocks.part()).shape != part.shape:
        raise MismatchError(
            f"{opened.name}: had the shape {part.shape} when it was opened, and now {now.shape}"
        )
    return blocks


def _take_selection(options: dict[str, Any], own: "Selection") -> "Selection":
    series, level, page = (
        None if (value := options.pop(name, None)) is None else operator.index(value)
        for name in ("series", "level", "page")
    )
    if series is None and page is None:
        return own if level is None else (own[0], level, None)
    return series, level, page


def _graph_module() -> Any:
    try:
        importlib.import_module("dask.array")
    except ImportError as cause:
        raise ImportError("to_dask needs Dask: pip install 'warpix[dask]'") from cause
    return importlib.import_module("._dask_graph", __package__)


def _matches(pattern: str | os.PathLike[Any]) -> list[str]:
    import glob

    text = os.fsdecode(pattern)
    if scheme(text) is not None:
        if "*" in text.partition("?")[0]:
            raise ValueError("to_dask cannot list a server's files: pass a list of URLs")
        return [text]
    if is_data(text) or os.path.isfile(text):  # its name may hold brackets
        return [text]
    if paths := [path for path in glob.glob(text, recursive=True) if not os.path.isdir(path)]:
        return sorted(paths, key=_natural_key)
    raise source_error(errno.ENOENT, f"{printable(text)}: no file matches", text)


def _natural_key(path: str) -> tuple[list[Any], str]:
    words: list[Any] = re.split(r"([0-9]+)", path)
    words[1::2] = map(int, words[1::2])
    return words, path

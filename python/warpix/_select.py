"""select(), and what the rest of the package asks of a selection."""

import os
from typing import Any, SupportsIndex

from . import _urls
from ._core import Selection
from ._types import Index, Region, Source


def select(
    source: Source,
    *,
    series: SupportsIndex | None = None,
    level: SupportsIndex | None = None,
    page: SupportsIndex | None = None,
    index: Index = None,
    region: Region | None = None,
    mpp: float | None = None,
) -> Selection:
    """A source with options of its own, for read(), read_batch() and the Loader. It reads nothing.

    The options are those of read(). Each takes the place of the call's option of the same name.
    A selection of a selection keeps the options that it does not replace.
    """
    made = Selection(
        whole_source(source),
        series=series,
        level=level,
        page=page,
        index=index,
        region=region,
        mpp=mpp,
    )
    if isinstance(source, Selection):
        return Selection(source.source, **(source.options | made.options))
    return made


def whole_source(source: Any) -> Any:
    """What a selection is of. Any other source stays as it is."""
    return source.source if type(source) is Selection else source


def describe(selection: Selection) -> str:
    """Its repr, without a URL's secrets or a file's content."""
    source = selection.source
    is_path = isinstance(source, str | os.PathLike)
    name = repr(_urls.printable(os.fsdecode(source))) if is_path else type(source).__name__
    options = "".join(f", {key}={value!r}" for key, value in selection.options.items())
    return f"<warpix.Selection of {name}{options}>"

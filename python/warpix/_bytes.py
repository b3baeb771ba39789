"""read_bytes()."""

import operator
from contextlib import ExitStack
from typing import Any, SupportsIndex

from . import _core, _targets
from ._types import Device, Io, Library, Source, StorageOptions

_TO_END = 2**64 - 1


def read_bytes(
    source: Source,
    offset: SupportsIndex = 0,
    size: SupportsIndex | None = None,
    *,
    device: Device | None = None,
    to: Library | None = None,
    out: object = None,
    stream: object = None,
    io: Io | None = None,
    storage_options: StorageOptions | None = None,
) -> Any:
    """Read a source's own bytes into a 1-D uint8 array, by default on the GPU.

    Args:
        source: What read() takes. It need not hold an image.
        offset: The first byte.
        size: How many. Default: all the rest. A range is cut short at the end of the source.

    The other options are those of read().
    """
    span = _count("offset", offset), _TO_END if size is None else _count("size", size)
    if to is None:
        array = _core.read_bytes(source, *span, device, stream, io, storage_options, out, None)
        return array if out is None else out

    target, _ = _targets.for_sources([source], to, out, device, stream, True)

    def read(allocate: Any) -> Any:
        place = target.device, target.stream
        return _core.read_bytes(source, *span, *place, io, storage_options, None, allocate)

    if isinstance(target, _targets.Converter):
        return target.convert(read(None))
    with ExitStack() as scope:
        target.enter(scope)
        read(target)
    (array,) = target.arrays.values()
    return array


def _count(name: str, value: Any) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    if (number := operator.index(value)) < 0:
        raise ValueError(f"{name} must not be negative, but is {number}")
    return min(number, _TO_END)

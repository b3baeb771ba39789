"""Writes a Dask array through a wpx_writer, which needs its values in C order.

The array is cut along its chunks into slabs that follow each other in that order. Where chunks are
so deep that a slab is too large for memory, its blocks are put in order in a temporary file.
"""

import itertools
import math
import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from . import _core, _pixels, _settings
from ._errors import source_error
from ._writer import open_writer

_Box: TypeAlias = tuple[slice, ...]
_Chunks: TypeAlias = tuple[tuple[int, ...], ...]

# Small chunks are joined up to the first size. Above the second, a slab goes through a file.
SLAB_BYTES, MOST_SLAB_BYTES = 128 << 20, 1 << 30


def write(path: str, array: Any, settings: _settings.Settings) -> None:
    if any(map(math.isnan, array.shape)):
        raise ValueError("the Dask array's shape is unknown; call compute_chunk_sizes() first")
    if array.ndim == 0:
        _core.write(os.fsencode(path), array, settings)
        return
    writer = open_writer(path, array.shape, array.dtype, settings)
    try:
        rows = _row_axis(array.shape, settings)
        slabs = _cut(array.chunks, array.itemsize, rows)
        largest = max(MOST_SLAB_BYTES, array.itemsize * math.prod(array.chunksize))
        for too_large, group in itertools.groupby(slabs, lambda box: _size(array, box) > largest):
            if too_large:
                for box in group:
                    _append_through_file(writer, array[box], rows, Path(path).parent)
                continue
            with closing(_computed(array, group)) as blocks:
                for _, block in blocks:
                    writer.append(block)
        writer.finish()
    finally:
        writer.abort()


def _row_axis(shape: tuple[int, ...], settings: _settings.Settings) -> int:
    """The last axis along which the writer is sure to take blocks."""
    if last := settings.get("axes", "").upper()[-3:]:
        has_samples = last.endswith("S") or last.startswith("YX")
    elif "layout" in settings:
        has_samples = settings["layout"] == _settings.HWC
    else:
        has_samples = shape[-1] in (1, 3, 4) or bool({"extrasamples", "photometric"} & {*settings})
    return max(len(shape) - 2 - has_samples, 0)


def _size(array: Any, box: _Box) -> int:
    sides = [side.stop - side.start for side in box]
    return int(array.itemsize * math.prod(sides) * math.prod(array.shape[len(box) :]))


def _cut(chunks: _Chunks, itemsize: int, last: int, deep: bool = False) -> Iterator[_Box]:
    """Boxes of whole chunks, cut up to the axis `last`. Only with `deep` may they leave C order."""
    step = itemsize * math.prod(map(sum, chunks[1:]))
    start = stop = 0
    for length in filter(None, chunks[0]):
        if stop > start and (stop + length - start) * step > SLAB_BYTES:
            yield (slice(start, stop),)
            start = stop
        stop += length
        if length * step > SLAB_BYTES and last > 0 and (deep or length == 1):
            for rest in _cut(chunks[1:], itemsize * length, last - 1, deep):
                yield slice(start, stop), *rest
            start = stop
    if stop > start:
        yield (slice(start, stop),)


def _computed(array: Any, boxes: Iterable[_Box]) -> Generator[tuple[_Box, _core.Array], None, None]:
    """Dask computes each box's blocks side by side, while the caller has the one before."""

    def compute(box: _Box) -> tuple[_Box, _core.Array]:
        lazy = array[box]
        block = _pixels.finished(lazy, -1)
        if (block.shape, block.dtype.name) != (lazy.shape, lazy.dtype.name):
            raise ValueError(
                f"the Dask array gave {block.dtype.name} {block.shape} where it had declared "
                f"{lazy.dtype.name} {lazy.shape}"
            )
        return box, block

    from ._threads import workers  # slow to import

    with workers(1, "warpix-write") as pool:
        waiting = None
        for box in boxes:
            before = waiting and waiting.result()
            waiting = pool.submit(compute, box)
            if before:
                yield before
        if waiting:
            yield waiting.result()


def _append_through_file(writer: _core.Writer, slab: Any, rows: int, folder: Path) -> None:
    """The file lies beside the result, since the system's temporary folder may be in memory."""
    import tempfile  # slow to import

    dtype = slab.dtype.newbyteorder("=")
    with tempfile.TemporaryFile(dir=folder) as file:
        try:
            os.posix_fallocate(file.fileno(), 0, slab.nbytes)  # else a full disk is a SIGBUS
        except OSError as error:
            message = f"{folder}: no room to put the array's chunks in order: {error.strerror}"
            raise source_error(error.errno, message) from None

        # Each use maps it anew, so that its pages do not add up in this process.
        def mapped() -> Any:
            return np.memmap(file, dtype, "r+", shape=slab.shape)

        boxes = _cut(slab.chunks, slab.itemsize, slab.ndim - 1, deep=True)
        with closing(_computed(slab, boxes)) as blocks:
            for box, block in blocks:
                mapped()[box] = block.numpy()
        for box in _cut(tuple((1,) * side for side in slab.shape), slab.itemsize, rows):
            writer.append(mapped()[box])

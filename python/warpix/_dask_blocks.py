"""The arrays that Dask and xarray slice: small, picklable, and read where they are sliced."""

import copy
import importlib
import operator
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from typing import Any, Self

import numpy as np

from . import _checks, _frameworks
from ._dask_files import Opener, Reference, digest, files_at_once
from ._errors import Error, MismatchError
from ._file import _OPTIONS
from ._options import with_topic
from ._parts import Mask, Series
from ._read import read, read_batch
from ._threads import workers

Selection = tuple[int | None, int | None, int | None]  # series, level, page

_PIXEL_OPTIONS = with_topic("pixels")
_ROUTE_OPTIONS = with_topic("route", "limit") - {"stream", "storage_options"}
# The options that a lazy array refuses, and what to do in their place.
_ADVICE = {
    "index": "slice the array",
    "region": "slice the array",
    "bounds": "slice the array",
    "center_crop": "slice the array",
    "flip": "slice the array with a negative step",
    "orient": "transpose and slice the array",
    "resize": "take a smaller level",
    "mpp": "take one of the levels",
    "out": "use dask.array.store",
    "stream": "each block is written after its worker's current stream",
}
# It refuses all others that move pixels too. These three move none.
_MOVING = with_topic("geometry") - {"fill", "interpolation", "pillow_version"}
_ADVICE |= dict.fromkeys(_MOVING - _ADVICE.keys(), "apply it to the array")


def _block_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """The options for each block's read, as plain values that need no other library."""
    if unknown := given.keys() - _OPTIONS - {"storage_options"}:
        raise TypeError(f"to_dask() got an unexpected keyword argument {min(unknown)!r}")
    for name, advice in _ADVICE.items():
        if given.get(name) is not None and given[name] is not False:
            raise ValueError(f"a lazy array takes no {name}=, from open() either; {advice}")
    options = {name: given[name] for name in _ROUTE_OPTIONS if name in given}
    options |= {name: given[name] for name in _PIXEL_OPTIONS if given.get(name) is not None}
    if given.get("fill") is not None:  # for a slide's absent tiles
        options["fill"] = float(given["fill"])
    options["to"] = "numpy" if given.get("to") is None else given["to"]
    if options["to"] not in ("numpy", "cupy"):
        raise ValueError(f"to must be 'numpy' or 'cupy' for a lazy array, not {options['to']!r}")
    if not isinstance(options.get("device"), str | None):
        options["device"] = _frameworks.device_name(options["device"])
    if options["to"] == "cupy" and options.get("device") == "cpu":
        raise ValueError("to='cupy' needs a GPU, but device is 'cpu'")
    if "background" in options:
        options["background"] = _checks.colour("background", options["background"])
        options.setdefault("mode", "RGB")
    if "dtype" in options:
        options["dtype"] = _frameworks.dtype_name(options["dtype"])
    for name in options.keys() & {"mean", "std"}:
        options[name] = _frameworks.channel_values(options[name])
    return options


def _arrange(part: Series, options: Mapping[str, Any]) -> tuple[list[int], int]:
    """The stored axis behind each of a read's, and the channels' axis; -1 is one that it adds."""
    axes, mode, layout = part.axes, options.get("mode"), options.get("layout")
    row, column, channel = map(axes.rfind, "YXS")
    if not mode and "C" in axes and (channel < 0 or part.shape[channel] == 1):
        channel = axes.rfind("C")
    if not mode and not layout:
        return list(range(part.ndim)), channel
    plane = [axis for axis in (row, column) if axis >= 0]
    leading = [axis for axis in range(part.ndim) if axis not in (row, column, channel)]
    if layout == "CHW":
        return [*leading, channel, *plane], channel
    return leading + plane + ([channel] if layout or mode != "L" else []), channel


class Blocks:
    """A part of one file, or with `stacked` that part of each file along a new first axis."""

    _kind = Series  # for an older pickle

    def __init__(
        self,
        files: Sequence[Reference],
        opener: Opener,
        selection: Selection,
        options: Mapping[str, Any],
        stacked: bool = False,
        of_mask: bool = False,
    ) -> None:
        self._kind = Mask if of_mask else Series
        self._files, self._first_file, self._stacked = files, 0, stacked
        self._opener, self._selection = opener, selection
        self._options = _block_options(options)
        self.to: str = self._options["to"]
        self.name = files[0].name
        self.has_content = not stacked and files[0].has_content

        part = self.part()
        self._stored = part.shape, part.dtype.name, part.axes
        order, self._channel = _arrange(part, self._options)
        # A mode needs all samples, so the axis that it makes is sliced after the read.
        converted = self._channel if "mode" in self._options else -1
        self._order = [-1 if axis == converted else axis for axis in order]
        shape, self.dtype = self._probe(part)
        axes = "".join("S" if axis < 0 else part.axes[axis] for axis in self._order)
        unit = [
            length if axis < 0 else max(min(part.chunks[axis], length), 1)
            for axis, length in zip(self._order, shape, strict=True)
        ]
        self.shape: tuple[int, ...] = (len(files), *shape) if stacked else shape
        self.chunks: tuple[int, ...] = (1, *unit) if stacked else tuple(unit)
        self.axes = "I" * stacked + axes
        self.ndim = len(self.shape)
        self._token = digest(
            [file.token() for file in files],
            files[0].fingerprint(opener),
            opener.token(files),
            (selection[0] or 0, selection[1] or 0, selection[2], *["mask"] * of_mask),
            sorted(self._options.items()),
            self.shape,
        )

    def _probe(self, part: Series) -> tuple[tuple[int, ...], np.dtype[Any]]:
        """One file's shape and dtype under the options. Empty reads check these and `_order`."""
        options = {name: self._options[name] for name in self._options.keys() & _PIXEL_OPTIONS}
        if not options:
            return part.shape, part.dtype
        shape = None
        for emptied in [axis for axis in range(part.ndim) if axis != self._channel] or [0]:
            index = (slice(None),) * emptied + (slice(0),)
            empty = read(part, index=index, to="numpy", max_pixels=None, **options)
            shape = tuple(
                length if axis < 0 else part.shape[axis]
                for axis, length in zip(self._order, empty.shape, strict=False)
            )
            expected = [0 if a == emptied else n for a, n in zip(self._order, shape, strict=False)]
            if empty.ndim != len(self._order) or list(empty.shape) != expected:
                raise MismatchError(
                    f"{self.name}: its axes {part.axes} are not those of its pages, "
                    "so a lazy array takes no mode= or layout="
                )
        return shape or (), empty.dtype

    def part(self) -> Series:
        """That of the first file."""
        return self._kind(self._files[0].open(self._opener), *self._selection)

    def _checked_part(self, file: Reference) -> Series:
        part = self._kind(file.open(self._opener), *self._selection)
        shape, dtype, axes = self._stored
        if (part.shape, part.dtype.name) != (shape, dtype) or (
            part.axes != axes and self._options.keys() & {"mode", "layout", "mean", "std"}
        ):
            raise MismatchError(
                f"{file.name}: is {part.axes} {part.shape} {part.dtype}, but the array was made "
                f"from {self.name}, which is {axes} {shape} {dtype}"
            )
        return part

    def fix_versions(self) -> None:
        """Opens each URL, so that the tasks that share it cannot read different versions."""

        def visit(file: Reference) -> None:
            with suppress(Error):  # it fails the blocks that read it
                file.open(self._opener)

        if unknown := [file for file in self._files if file.is_remote and not file.version]:
            with workers(files_at_once(remote=True), "warpix-open") as pool:
                list(pool.map(visit, unknown))
            self._token = digest(self._token, [file.version for file in unknown])

    def only(self, start: int, stop: int) -> Self:
        """The same array, for reads within start:stop of the first axis: it lacks other files."""
        if not self._stacked:
            return self
        few = copy.copy(self)
        few._files, few._first_file = self._files[start:stop], start
        return few

    def __getitem__(self, key: Any) -> Any:
        """Takes integers, slices and lists, as NumPy does."""
        key = key if isinstance(key, tuple) else (key,)
        key += (slice(None),) * (self.ndim - len(key))
        wanted, picks = map(list, zip(*map(_split, key, self.shape), strict=True))
        index = [slice(None)] * len(self._stored[0])
        for position, axis in enumerate(self._order, self._stacked):
            if axis >= 0:
                index[axis] = wanted[position]
            else:
                picks[position] = key[position]
        options = dict(self._options)
        for name in options.keys() & {"mean", "std"}:
            if len(options[name]) > 1 and "mode" not in options and self._channel >= 0:
                options[name] = options[name][index[self._channel]]

        lengths = list(self.shape)
        for position, axis in enumerate([0] * self._stacked + self._order):
            if axis >= 0:
                lengths[position] = len(range(self.shape[position])[wanted[position]])
        if 0 in lengths:
            block = self._empty(lengths)
        elif self._stacked:
            numbers = range(self.shape[0])[wanted[0]]
            files = [self._files[number - self._first_file] for number in numbers]
            block = self._read_files(files, lengths, {**options, "index": tuple(index)})
        else:
            block = read(self._checked_part(self._files[0]), index=tuple(index), **options)
        return block[tuple(picks)]

    def _empty(self, shape: Sequence[int]) -> Any:
        return importlib.import_module(self.to).empty(tuple(shape), self.dtype)

    def _read_files(self, files: list[Reference], shape: list[int], options: dict[str, Any]) -> Any:
        block, count = None, files_at_once(files[0].is_remote)
        for start in range(0, len(files), count):
            group = files[start : start + count]
            if any(file.is_remote for file in group):
                with workers(len(group), "warpix-open") as pool:
                    parts = list(pool.map(self._checked_part, group))
            else:
                parts = list(map(self._checked_part, group))
            stacked: Any = read_batch(parts, stack=True, **options).stacked
            if len(group) == len(files):
                return stacked
            if block is None:
                with stacked.device if self.to == "cupy" else nullcontext():
                    block = self._empty(shape)
            block[start : start + len(group)] = stacked
        return block

    def __dask_tokenize__(self) -> object:
        return self._token, self._first_file, len(self._files)

    def __repr__(self) -> str:
        return f"<warpix blocks of {self.name!r}: {self.axes} {self.shape} {self.dtype}>"


def _split(item: Any, length: int) -> tuple[slice, Any]:
    """One axis' index, as the slice to read and what to take of that."""
    if isinstance(item, slice):
        return item, slice(None)
    if np.ndim(item) == 0:
        number = range(length)[operator.index(item)]
        return slice(number, number + 1), 0
    numbers = [range(length)[number] for number in item]
    first = min(numbers, default=0)
    return slice(first, max(numbers, default=-1) + 1), [number - first for number in numbers]

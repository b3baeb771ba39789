"""Takes samples and batches apart into their sources, labels and masks."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from operator import methodcaller
from typing import Any

import torch

from .._core import Selection
from .._files import is_file
from .._frameworks import is_instance
from .._rereading import rereadable
from .._select import whole_source
from . import _labels
from ._skipped_labels import shorten

Collate = Callable[[list[Any]], Any]
# Collates the labels at these positions, which may repeat; None means all.
LabelsAt = Callable[[list[int] | None], Any]

_PLAIN = (str, bytes, os.PathLike, type(None))


def is_source(value: Any) -> bool:
    value = whole_source(value)
    if hasattr(value, "__dlpack__") and hasattr(value, "ndim") and hasattr(value, "dtype"):
        return bool(value.ndim == 1 and str(value.dtype).endswith("uint8"))
    plain = isinstance(value, (*_PLAIN, bytearray, memoryview))
    return plain or is_file(value) or hasattr(value, "__cuda_array_interface__")


def _has_items(value: Any, *counts: int) -> bool:
    return isinstance(value, list | tuple) and len(value) in counts


def _is_pair(value: Any) -> bool:
    return _has_items(value, 2) and is_source(value[0])


def _is_column(value: Any) -> bool:
    if isinstance(value, Mapping):
        return any(map(_is_column, value.values()))
    return hasattr(value, "__len__") and not is_source(value)


def _describe(value: object) -> str:
    if isinstance(value, list | tuple):
        kinds = [type(item).__name__ for item in value[:3]] + ["..."] * (len(value) > 3)
        return f"({', '.join(kinds)})"
    return type(value).__name__


def _cell_source(cell: Any, argument: str) -> Any:
    """Hugging Face's data sets and Parquet files keep an image as {"bytes": ..., "path": ...}."""
    if isinstance(cell, Mapping) and ("bytes" in cell or "path" in cell):
        # Their own readers take a null of bytes to mean the path.
        return cell.get("path") if cell.get("bytes") is None else cell["bytes"]
    if is_source(cell):
        return cell
    advice = "; for a Hugging Face data set, use cast_column with datasets.Image(decode=False)"
    raise TypeError(
        f"{argument} must name a path or encoded bytes, not {_describe(cell)}"
        + advice * is_instance(cell, "PIL.Image", "Image")
    )


def _cell_sources(cells: Sequence[Any], argument: str) -> Sequence[Any]:
    if set(map(type, cells)) <= {bytes, str}:
        return cells
    return [_cell_source(cell, argument) for cell in cells]


def _missing(argument: str, row: Mapping[Any, Any]) -> KeyError:
    return KeyError(f"{argument} is not among a sample's keys: {', '.join(map(repr, row))}")


def _take_out(rows: Sequence[Any], name: str, key: str) -> tuple[Sequence[Any], list[Any]]:
    """The sources under `key`, and the rest of each row."""
    argument = f"{name}={key!r}"
    for kind in set(map(type, rows)):
        if not issubclass(kind, Mapping):
            raise TypeError(f"{argument} needs dicts, not {kind.__name__}")
    rest = list(map(dict, rows))
    try:
        cells = list(map(methodcaller("pop", key), rest))
    except KeyError:
        raise _missing(argument, next(row for row in rows if key not in row)) from None
    return _cell_sources(cells, argument), rest


def _as_rows(columns: Mapping[Any, Any]) -> list[dict[Any, Any]]:
    cells = [_as_rows(c) if isinstance(c, Mapping) else c for c in columns.values()]
    lengths = {
        key: len(c) if _is_column(c) or hasattr(c, "ndim") else None
        for key, c in zip(columns, cells, strict=True)
    }
    if len(set(lengths.values())) > 1 or None in lengths.values():
        raise ValueError(f"a batch's columns must each have a row for every sample, not {lengths}")
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def _take_column(batch: Any, name: str, key: str) -> tuple[Sequence[Any], dict[Any, Any]]:
    argument = f"{name}={key!r}"
    if not isinstance(batch, Mapping):
        raise TypeError(f"{argument} needs dicts, not {type(batch).__name__}")
    if key not in batch:
        raise _missing(argument, batch)
    rest = dict(batch)
    cells = rest.pop(key)
    return _cell_sources(
        _as_rows(cells) if isinstance(cells, Mapping) else list(cells), argument
    ), rest


@dataclass
class Files:
    """The sources of a batch's images or masks. Those that give their bytes only once keep them."""

    sources: Sequence[Any]
    kinds: set[type] = field(init=False)  # of the files, of which a source may be a selection

    def __post_init__(self) -> None:
        self.kinds = set(map(type, self.sources))
        if Selection in self.kinds:
            self.kinds = set(map(type, map(whole_source, self.sources)))
        self.are_plain = all(issubclass(kind, _PLAIN) for kind in self.kinds)
        if not self.are_plain:
            self.sources = list(map(rereadable, self.sources))

    def held_bytes(self) -> int:
        if not any(issubclass(kind, bytes) for kind in self.kinds):
            return 0
        if set(map(type, self.sources)) == {bytes}:
            return sum(
                map(len, dict(zip(map(id, self.sources), self.sources, strict=True)).values())
            )
        wholes = {id(whole): whole for whole in map(whole_source, self.sources)}
        return sum(len(whole) for whole in wholes.values() if isinstance(whole, bytes))


@dataclass
class Columns:
    images: Files
    masks: Files | None
    labels: Sequence[Any] | None  # None if the samples have none

    @staticmethod
    def join(parts: Sequence["Columns"]) -> "Columns":
        def files(name: str) -> Files:
            return Files([source for part in parts for source in getattr(part, name).sources])

        labels = list(chain.from_iterable(part.labels or () for part in parts))
        return Columns(files("images"), parts[0].masks and files("masks"), labels or None)

    def labels_at(self, collate: Collate, kept: list[int] | None) -> Any:
        if self.labels is None:
            return None
        if chosen := list(self.labels) if kept is None else [self.labels[index] for index in kept]:
            return collate(chosen)
        # An empty batch still needs labels of the usual structure.
        pattern = self.labels[0] if self.labels else 0
        return shorten(collate([pattern]), 1, [], collate is torch.utils.data.default_collate)


@dataclass(frozen=True)
class Fields:
    """Where the samples keep their files."""

    source: str | None = None  # the key, in rows that are dicts
    has_masks: bool = False
    mask: str | None = None  # the key in the label; None is the label itself

    def is_sample(self, value: Any) -> bool:
        if self.source is not None:
            return isinstance(value, Mapping) and not _is_column(value.get(self.source))
        return is_source(value[0] if _has_items(value, 1, 2) else value)

    def check(self, sample: Any) -> None:
        if self.is_sample(sample):
            self.split([sample])
            return
        advice = "for data that yields batches, leave out batch_size"
        if self.source is not None:
            raise TypeError(
                f"with source={self.source!r} a sample must be a dict with one file there, not "
                f"{_describe(sample)}; {advice}"
            )
        if isinstance(sample, Mapping):
            advice = f"give source= the key of the image: {', '.join(map(repr, sample))}"
        elif is_instance(sample[0] if _has_items(sample, 1, 2) else sample, "PIL.Image", "Image"):
            advice = "the Loader decodes the files itself, so give it an ImageFolder's `samples`"
        raise TypeError(
            "a sample must be (source, label) with a path or encoded bytes as its source, or a "
            f"source alone, not {_describe(sample)}; {advice}"
        )

    def all_sources(self, samples: Sequence[Any]) -> Iterator[Any]:
        for sample in samples:
            with suppress(KeyError, TypeError):  # it comes again when the sample is due
                columns = self.split([sample])
                yield from columns.images.sources
                yield from columns.masks.sources if columns.masks else ()

    def split(self, samples: Sequence[Any]) -> Columns:
        sources: Sequence[Any]
        labels: Sequence[Any] | None
        if self.source is not None:
            sources, labels = _take_out(samples, "source", self.source)
        elif not len(samples):
            sources, labels = (), ()
        elif is_source(samples[0]):
            sources, labels = samples, None
        else:
            sources, labels = self._unzip(samples)
        if not self.has_masks:
            return Columns(Files(sources), None, labels)
        if labels is None:
            raise TypeError("mask needs samples that are (source, label), or dicts")
        if self.mask is None:
            return Columns(Files(sources), Files(_cell_sources(labels, "mask=True")), None)
        masks, labels = _take_out(labels, "mask", self.mask)
        return Columns(Files(sources), Files(masks), labels)

    def _unzip(self, samples: Sequence[Any]) -> tuple[Sequence[Any], Sequence[Any] | None]:
        try:
            if _has_items(samples[0], 1):
                (sources,) = zip(*samples, strict=True)
                return sources, None
            sources, labels = zip(*samples, strict=True)
        except (TypeError, ValueError):
            kinds = " and ".join(list(dict.fromkeys(map(_describe, samples)))[:3])
            raise TypeError(f"the samples must all be (source, label), not {kinds}") from None
        return sources, labels

    def split_collated(self, batch: Any, transposed: bool) -> tuple[Files, Files | None, LabelsAt]:
        """Of (sources, labels), or of a dict of columns. `transposed` is as for `shorten`."""
        labels: Any
        if self.source is not None:
            sources, labels = _take_column(batch, "source", self.source)
        else:
            sources, labels = list(batch[0]), batch[1] if len(batch) > 1 else None
        masks = None
        if self.has_masks and self.mask is not None:
            masks, labels = _take_column(labels, "mask", self.mask)
        elif self.has_masks:
            masks, labels = _cell_sources(list(labels or ()), "mask=True"), None
        if masks is not None and len(masks) != len(sources):
            raise ValueError(f"a batch has {len(masks)} masks for {len(sources)} images")

        def labels_at(kept: list[int] | None) -> Any:
            tensors = _labels.as_tensors(labels)
            return tensors if kept is None else shorten(tensors, len(sources), kept, transposed)

        return Files(sources), None if masks is None else Files(masks), labels_at

    def samples_in(self, batch: Any) -> Any:
        """Of a batch that is not collated."""
        if self.source is not None and hasattr(batch, "to_pylist"):  # Arrow's
            return batch.to_pylist()
        return _as_rows(batch) if isinstance(batch, Mapping) else list(batch)

    def is_collated(self, batch: Any, transposed: bool) -> bool:
        """Tells (sources, labels) from a list of samples, and refuses what is neither."""
        is_list = isinstance(batch, list | tuple)
        if self.source is not None:
            if isinstance(batch, Mapping) and self.source not in batch:
                raise _missing(f"source={self.source!r}", batch)
            if isinstance(batch, Mapping) and not self.is_sample(batch):
                return transposed
            if hasattr(batch, "to_pylist") or (is_list and all(map(self.is_sample, batch))):
                return False
        elif is_list:
            is_samples = all(map(_is_pair, batch))
            if (
                _has_items(batch, 1, 2)
                and _is_column(batch[0])
                and not isinstance(batch[0], Mapping)
            ):
                are_samples = is_samples and (len(batch) == 1 or _mixes_types(*batch))
                if all(map(is_source, batch[0])) and not are_samples:
                    return True
            # Two sources could also be one sample, whose label is text.
            if is_samples or (all(map(is_source, batch)) and (len(batch) != 2 or transposed)):
                return False
        advice = "; for data that yields samples, give batch_size" if self.is_sample(batch) else ""
        if isinstance(batch, Mapping) and self.source is None:
            advice = f"; give source= the key of the image: {', '.join(map(repr, batch))}"
        wanted = (
            "(sources, labels) or a list of (source, label), with paths or encoded bytes as sources"
        )
        if self.source is not None:
            wanted = "a dict of columns or a list of dicts"
        raise TypeError(f"a batch must be {wanted}, not {_describe(batch)}{advice}")


def _mixes_types(first: Sequence[Any], second: Sequence[Any]) -> bool:
    """Two samples such as (bytes, "cat") could pass for two columns, but for their mixed types."""
    telling = second if any(item is None for item in first) else first
    return len(set(map(type, telling))) > 1

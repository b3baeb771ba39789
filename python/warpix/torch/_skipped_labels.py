"""Takes the skipped samples out of labels that are collated already, where that is certain."""

import enum
import os
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Number
from typing import Any

import numpy as np
import torch

from ._labels import is_record, parts_of, rebuild

# From the positions that are kept to their labels.
Cut = Callable[[list[int]], Any]

_SINGLE = (Number, str, bytes, type(None), enum.Enum, np.generic, os.PathLike, torch.dtype)
# Detection code lists all boxes of a batch in one table, with their image's position so named.
_POSITIONS = ("batch_idx", "batch_index", "batch_indices")
_MOST_FIELDS = 8  # a longer list of unlike items is taken for samples


class _UncertainError(Exception):
    pass


class Shortener:
    """Sees each batch of a pass, since one batch may rule out what another leaves open.

    A list holds a label for each sample, or a column for each field of the labels. `transposed`
    says that it comes from default_collate, which makes columns wherever it can.
    """

    def __init__(self, transposed: bool) -> None:
        self._transposed = transposed
        self._not_rows: set[str] = set()  # the parts that have not followed the batch's size
        self._not_fields: set[str] = set()

    def plan(self, labels: Any, count: int) -> Cut:
        """How to shorten these. If that is not certain, the result raises when it is called."""
        try:
            return self._cut(labels, count, "labels")
        except _UncertainError as doubt:
            return partial(_refuse, labels, str(doubt))

    def _has_rows(self, length: int, count: int, path: str) -> bool:
        if length != count:
            self._not_rows.add(path)
        return path not in self._not_rows

    def _cut(self, labels: Any, count: int, path: str) -> Cut:
        is_array = isinstance(labels, torch.Tensor | np.ndarray)
        if isinstance(labels, _SINGLE) or (is_array and labels.ndim == 0):
            return lambda _: labels
        if is_array:
            if self._has_rows(len(labels), count, path):
                return partial(_take_rows, labels)
            raise _UncertainError(f"{path} does not have one row for each sample of each batch")
        if isinstance(labels, list | tuple) and not hasattr(labels, "_fields"):
            return self._cut_list(labels, count, path)
        return self._cut_fields(labels, count, path)

    def _cut_fields(self, labels: Any, count: int, path: str) -> Cut:
        parts = parts_of(labels)
        if parts is None:
            raise _UncertainError(f"{path} is of the unknown class {type(labels).__name__}")
        if not self._transposed and (names := [name for name in _POSITIONS if name in parts]):
            raise _UncertainError(f"{path}[{names[0]!r}] refers to positions in the batch")
        if isinstance(labels, Mapping) and parts and set(parts) == set(range(count)):
            raise _UncertainError(f"the keys of {path} could be positions in the batch")
        cuts = {key: self._cut(part, count, f"{path}[{key!r}]") for key, part in parts.items()}
        return lambda kept: rebuild(labels, {key: cut(kept) for key, cut in cuts.items()})

    def _cut_list(self, labels: Any, count: int, path: str) -> Cut:
        has_rows = self._has_rows(len(labels), count, path)
        by_fields = None
        doubt = f"{path} does not have one item for each sample of each batch"
        if path not in self._not_fields and not (labels and all(map(_is_single, labels))):
            try:
                by_fields = self._cut_fields(labels, count, path)
            except _UncertainError as inner:
                self._not_fields.add(path)
                doubt = str(inner)
        if by_fields and (self._transposed or not has_rows):
            return by_fields
        if by_fields:
            raise _UncertainError(f"{path} could hold {count} samples or {count} fields")
        if not has_rows:
            raise _UncertainError(doubt)
        if self._holds_a_column(labels, count, path):
            raise _UncertainError(f"{path} could hold {count} samples or {count} fields")
        return lambda kept: rebuild(labels, {index: labels[index] for index in kept})

    def _holds_a_column(self, labels: Any, count: int, path: str) -> bool:
        """As (all tokens, each sample's length) does, which in a batch of two has two items."""
        if _are_like_tables(labels):
            return False
        columns = [
            self._has_rows(len(item), count, f"{path}[{place}]")
            for place, item in enumerate(labels if count <= _MOST_FIELDS else ())
            if isinstance(item, list | tuple | torch.Tensor | np.ndarray) and not _is_single(item)
        ]
        return any(columns) and count > 1


def _are_like_tables(items: Any) -> bool:
    """Whether they differ only in their number of rows, as the boxes of several images do."""
    tables = all(isinstance(item, torch.Tensor | np.ndarray) and item.ndim > 1 for item in items)
    return tables and len({(item.dtype, item.shape[1:]) for item in items}) == 1


def _is_single(value: Any) -> bool:
    """Whether it holds no array or list, and so cannot be a column."""
    if isinstance(value, Mapping) or is_record(value):
        return all(map(_is_single, (parts_of(value) or {}).values()))
    return isinstance(value, _SINGLE) or getattr(value, "ndim", None) == 0


def _take_rows(array: Any, kept: list[int]) -> Any:
    rows = array[kept]
    if isinstance(array, torch.Tensor) and type(rows) is not type(array):
        rows = rows.as_subclass(type(array))  # torchvision's masks and boxes drop theirs
        vars(rows).update(vars(array))
    return rows


def _emptied(labels: Any) -> Any:
    if isinstance(labels, torch.Tensor | np.ndarray):
        return _take_rows(labels, []) if labels.ndim else labels
    parts = parts_of(labels)
    if parts is None:
        return labels
    is_list = isinstance(labels, list | tuple) and not hasattr(labels, "_fields")
    return rebuild(labels, {} if is_list else {key: _emptied(x) for key, x in parts.items()})


def _refuse(labels: Any, doubt: str, kept: list[int]) -> Any:
    if not kept:  # no sample is left that could get a wrong label
        return _emptied(labels)
    raise ValueError(
        f"on_error='skip' cannot take a bad file's label out of its batch: {doubt}. Give the "
        "Loader each batch as a list of (source, label), and your function as collate_labels"
    )

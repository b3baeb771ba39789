"""Takes the skipped samples out of labels that are collated already, where that is certain.

`transposed` says that the labels come from default_collate, which gives every field a row for each
sample. Of other code, a field with as many rows as samples proves nothing: it may list the batch's
boxes or the classes, and another field may refer to its rows.
"""

import enum
import os
from collections.abc import Mapping
from numbers import Number
from typing import Any

import numpy as np
import torch

from ._labels import is_record, parts_of, rebuild

_SINGLE = (Number, str, bytes, type(None), enum.Enum, np.generic, os.PathLike, torch.dtype)
_ARRAY = (torch.Tensor, np.ndarray)
_MOST_FIELDS = 8  # a longer list with an item for each sample does not hold fields


def shorten(labels: Any, count: int, kept: list[int], transposed: bool) -> Any:
    """The labels at `kept`, which may repeat, out of `count`. With none kept, none can be wrong."""

    def cut(part: Any, path: str) -> Any:
        def refuse_if(uncertain: bool, doubt: str) -> None:
            if uncertain and kept:
                raise ValueError(
                    f"on_error cannot take a bad file's label out of its batch: {path} "
                    f"{doubt}. Give the Loader each batch as a list of (source, label), and your "
                    "function as collate_labels"
                )

        if isinstance(part, _ARRAY) and part.ndim:
            refuse_if(len(part) != count, "does not have one row for each sample")
            refuse_if(part.ndim > 1 and not transposed, "is a table whose rows may not be samples")
            return _take_rows(part, kept)
        fields = parts_of(part)
        if fields is None:
            refuse_if(not _is_single(part), f"is of the unknown class {type(part).__name__}")
            is_whole = part is labels and isinstance(part, str | bytes)
            refuse_if(is_whole and len(part) == count, "could hold a character for each sample")
            return part
        if _is_list(part) and len(part) == count and _holds_samples(part, transposed):
            return rebuild(part, dict(enumerate(part[index] for index in kept)))
        if not transposed:
            refuse_if(_is_list(part), "may not hold one item for each sample")
            names = all(isinstance(key, str) for key in fields) or isinstance(part, tuple)
            refuse_if(not names, "has keys that could be positions in the batch")
            several = sum(not _is_single(field) for field in fields.values()) > 1
            refuse_if(several, "has several fields, which may not all have a row for each sample")
        return rebuild(part, {key: cut(x, f"{path}[{key!r}]") for key, x in fields.items()})

    return cut(labels, "labels")


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) and not hasattr(value, "_fields")


def _is_single(value: Any) -> bool:
    """Whether it holds no array or list."""
    if isinstance(value, Mapping) or is_record(value):
        return all(map(_is_single, (parts_of(value) or {}).values()))
    return isinstance(value, _SINGLE) or getattr(value, "ndim", None) == 0


def _holds_samples(items: Any, transposed: bool) -> bool:
    """Of a list as long as its batch, which could also hold fields, as (ids, mask) does for two."""
    count = len(items)
    if transposed:  # default_collate leaves only strings in a list of samples
        return count > 0 and isinstance(items[0], str | bytes)
    if not 1 < count <= _MOST_FIELDS or all(map(_is_single, items)):
        return True
    if len(set(map(_make, items))) > 1 or all(_has_rows(item, count) for item in items):
        return False
    if isinstance(items[0], _ARRAY) and items[0].ndim > 1:
        are_like_tables = len({item.shape[1:] for item in items}) == 1  # as each image's boxes are
        return are_like_tables or all(len(item) != count for item in items)
    is_flat = isinstance(items[0], _ARRAY) or _is_list(items[0])
    return not (is_flat and any(_could_locate_samples(item, count) for item in items))


def _make(item: Any) -> object:
    """What the labels of two samples have in common, and two fields seldom do."""
    if isinstance(item, _ARRAY):
        return item.dtype, item.ndim
    return type(item), None if _is_list(item) else frozenset(parts_of(item) or ())


def _has_rows(item: Any, count: int) -> bool:
    """Whether it could be a field that has a row for each sample, or a group of such fields."""
    if _is_list(item) or (isinstance(item, _ARRAY) and item.ndim):
        return len(item) == count
    fields = parts_of(item)
    return bool(fields) and all(_has_rows(field, count) for field in (fields or {}).values())


def _could_locate_samples(row: Any, count: int) -> bool:
    """Whether it could be the samples' lengths or offsets in a field, or positions in the batch."""
    values = row.tolist() if isinstance(row, _ARRAY) else row
    are_positions = all(isinstance(x, int | float) and x in range(count) for x in values)
    return len(values) in (count, count + 1) or (len(values) > 0 and are_positions)


def _take_rows(array: Any, kept: list[int]) -> Any:
    rows = array[kept]
    if isinstance(array, torch.Tensor) and type(rows) is not type(array):
        rows = rows.as_subclass(type(array))  # torchvision's masks and boxes drop theirs
        vars(rows).update(vars(array))
    return rows

"""Labels that are collated already: taking some of them, and moving them to a device."""

from collections.abc import Callable, Mapping
from numbers import Number
from typing import Any

import numpy as np
import torch


def _rebuild(like: Any, items: list[Any]) -> Any:
    if hasattr(like, "_fields"):
        return type(like)(*items)
    return tuple(items) if isinstance(like, tuple) else items


def _is_column(value: object, count: int) -> bool:
    if isinstance(value, torch.Tensor | np.ndarray):
        return tuple(value.shape[:1]) == (count,)
    return isinstance(value, Mapping | list | tuple)


def select(labels: Any, kept: list[int], count: int, transposed: bool) -> Any:
    """The labels at `kept`, out of `count`.

    A list holds a label per sample, or a column per field of the labels. Where its length allows
    both, `transposed` says that it comes from default_collate, which makes columns.
    """
    if isinstance(labels, torch.Tensor | np.ndarray):
        return labels[kept] if _is_column(labels, count) else labels
    if isinstance(labels, Mapping):
        return {key: select(value, kept, count, transposed) for key, value in labels.items()}
    if not isinstance(labels, list | tuple):
        return labels
    has_fields = transposed or hasattr(labels, "_fields")
    if len(labels) != count or (has_fields and all(_is_column(item, count) for item in labels)):
        return _rebuild(labels, [select(item, kept, count, transposed) for item in labels])
    return _rebuild(labels, [labels[index] for index in kept])


def as_tensors(labels: Any) -> Any:
    """Plain numbers and NumPy arrays, as WebDataset batches them, become tensors."""
    if isinstance(labels, list | tuple) and labels and all(isinstance(x, Number) for x in labels):
        return torch.utils.data.default_collate(list(labels))
    return torch.utils.data.default_convert(labels)


def map_tensors(labels: Any, change: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    if isinstance(labels, torch.Tensor):
        return change(labels)
    if isinstance(labels, Mapping):
        return {key: map_tensors(value, change) for key, value in labels.items()}
    if isinstance(labels, list | tuple):
        return _rebuild(labels, [map_tensors(item, change) for item in labels])
    return labels

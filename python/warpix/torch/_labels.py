"""Labels that are collated already: changing their tensors, while all else keeps its class."""

import copy
import dataclasses
from collections import UserDict
from collections.abc import Callable, Mapping
from numbers import Number
from types import SimpleNamespace
from typing import Any

import torch


def is_record(labels: object) -> bool:
    is_dataclass = dataclasses.is_dataclass(labels) and not isinstance(labels, type)
    return is_dataclass or isinstance(labels, SimpleNamespace)


def parts_of(labels: Any) -> dict[Any, Any] | None:
    """What a container holds, by key, position or attribute; None for anything else."""
    if isinstance(labels, Mapping):
        return dict(labels.items())
    if isinstance(labels, list | tuple):
        return dict(enumerate(labels))
    if not is_record(labels):
        return None
    fields = dataclasses.fields(labels) if dataclasses.is_dataclass(labels) else ()
    names = [field.name for field in fields] + list(getattr(labels, "__dict__", ()))
    return {name: getattr(labels, name) for name in names if hasattr(labels, name)}


def rebuild(like: Any, parts: dict[Any, Any]) -> Any:
    """A container of the class of `like`, which stays as it is."""
    if hasattr(like, "_fields") and isinstance(like, tuple):
        return type(like)(*parts.values())
    if isinstance(like, dict | UserDict):
        made = copy.copy(like)
        if getattr(like, "__dict__", None) is like:  # its keys are its attributes
            vars(made).clear()
            made.__dict__ = made  # type: ignore[assignment]
        for key, value in parts.items():
            made[key] = value
        return made
    if isinstance(like, Mapping | list | tuple):
        plain: Any = parts if isinstance(like, Mapping) else list(parts.values())
        try:
            return type(like)(plain)  # type: ignore[call-arg]
        except TypeError:
            return plain
    record = copy.copy(like)
    for name, value in parts.items():
        object.__setattr__(record, name, value)  # it may be frozen
    return record


def _map(labels: Any, change: Callable[[Any], Any], enters: Callable[[Any], bool]) -> Any:
    parts = parts_of(labels) if enters(labels) else None
    if parts is None:
        return change(labels)
    changed = {key: _map(value, change, enters) for key, value in parts.items()}
    return labels if all(changed[key] is parts[key] for key in parts) else rebuild(labels, changed)


def as_tensors(labels: Any) -> Any:
    """Plain numbers and NumPy arrays, as WebDataset batches them, become tensors."""
    if isinstance(labels, list | tuple) and labels and all(isinstance(x, Number) for x in labels):
        return torch.utils.data.default_collate(list(labels))
    convert = torch.utils.data.default_convert
    return _map(labels, convert, lambda value: isinstance(value, Mapping | list | tuple))


def map_tensors(labels: Any, change: Callable[[torch.Tensor], torch.Tensor | None]) -> Any:
    """A tensor stays where `change` gives None."""

    def change_leaf(leaf: Any) -> Any:
        changed = change(leaf) if isinstance(leaf, torch.Tensor) else None
        return leaf if changed is None else changed

    return _map(labels, change_leaf, _may_hold_tensors)


def _may_hold_tensors(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return not set(map(type, value)) <= {str, bytes, int, float}
    return not isinstance(value, torch.Tensor)


def with_masks(labels: Any, key: str | None, masks: Any, has_views: bool) -> Any:
    """Puts the decoded masks where their sources were."""
    if key is None:
        return masks
    if isinstance(labels, Mapping):
        return rebuild(labels, {**labels, key: masks})
    if isinstance(labels, list | tuple) and all(isinstance(label, Mapping) for label in labels):
        each = map(list, zip(*masks, strict=True)) if has_views else masks
        pairs = zip(labels, each, strict=True)
        return rebuild(labels, dict(enumerate({**label, key: mask} for label, mask in pairs)))
    raise TypeError(
        f"with mask={key!r}, collate_labels must give a dict or a list of dicts, "
        f"not {type(labels).__name__}"
    )

"""A batch whose images differ in shape or dtype keeps those of the commonest kind."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .. import _urls
from .._batch import Batch
from .._errors import MismatchError

_Kind = tuple[tuple[int, ...], torch.dtype]


def _kind(image: torch.Tensor) -> _Kind:
    return tuple(image.shape), image.dtype


def _describe(kind: _Kind) -> str:
    return f"the shape {kind[0]} and {str(kind[1]).removeprefix('torch.')}"


def _name(source: Any, index: int) -> str:
    is_path = isinstance(source, str | os.PathLike)
    return _urls.printable(os.fsdecode(source)) if is_path else f"source {index}"


def keep_commonest(
    batch: Batch,
    sources: Sequence[Any],
    read_again: Callable[[list[int]], Batch],
    read_references: Callable[[], Batch],
) -> tuple[dict[int, torch.Tensor], dict[int, Exception]]:
    """The images that stay and the others' errors, by position, for a stack that has errors.

    The stack took the kind of its first sound image. `read_again` decodes some of the sources
    apart. Where two kinds are as common, the images of `read_references` decide.
    """
    errors = dict(batch.errors)
    images = {index: image for index, image in enumerate(batch) if image is not None}
    misfits = [index for index, error in errors.items() if isinstance(error, MismatchError)]
    if not images or len(misfits) < len(images):
        return images, errors
    again = read_again(misfits)
    for place, index in enumerate(misfits):
        if place in again.errors:
            continue
        images[index] = again[place]
        del errors[index]
    counts = Counter(map(_kind, images.values()))
    tied = [kind for kind, count in counts.items() if count == max(counts.values())]
    others = [image for image in read_references() if image is not None] if len(tied) > 1 else []
    votes = Counter(map(_kind, others))
    usual = max(tied, key=lambda kind: (votes[kind], kind[1] is torch.uint8))
    for index, image in images.items():
        if _kind(image) != usual:
            errors[index] = MismatchError(
                f"{_name(sources[index], index)}: the image has {_describe(_kind(image))}, but "
                f"the rest of its batch has {_describe(usual)}"
            )
    kept = {index: images[index] for index in sorted(images) if index not in errors}
    return kept, dict(sorted(errors.items()))

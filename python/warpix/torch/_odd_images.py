"""Finds the images that differ from the data set in dtype or channels, or from their batch."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from .. import _urls
from .._batch import Batch
from .._errors import CorruptError, MismatchError, hush_salvage
from .._rereading import is_pipe
from .._select import whole_source

# Decodes sources with these sample numbers, each into a tensor of its own.
ReadApart = Callable[[Sequence[Any], NDArray[np.int64]], Batch]

# If fewer of the references than this can be read, they say nothing of the data set.
_LEAST_READABLE = 1 / 8


class Form(NamedTuple):
    shape: tuple[int, ...]
    dtype: torch.dtype

    def __str__(self) -> str:
        return f"the shape {self.shape} and {str(self.dtype).removeprefix('torch.')}"


def _form(image: torch.Tensor) -> Form:
    return Form(tuple(image.shape), image.dtype)


def _name(source: Any, index: int) -> str:
    source = whole_source(source)
    is_path = isinstance(source, str | os.PathLike)
    return _urls.printable(os.fsdecode(source)) if is_path else f"source {index}"


class Survey:
    """What one pass knows of the data set's images, from a few of them: the references.

    With `binding`, an image whose kind differs from theirs is odd even in a batch of its like.
    """

    def __init__(self, read: ReadApart, channel_axis: int, binding: bool) -> None:
        self._read = read
        self._channel_axis = channel_axis
        self._binding = binding
        self._tried = 0
        self._forms: Counter[Form] = Counter()
        self.usual: Form | None = None  # the commonest form of the commonest kind

    def _kind(self, form: Form) -> object:
        """All but the size, in which batches may differ."""
        return form.dtype, len(form.shape), form.shape[self._channel_axis]

    def _fits(self, form: Form) -> bool:
        return self.usual is None or self._kind(form) == self._kind(self.usual)

    def count(self, references: Iterable[Any], at_once: int) -> None:
        waiting = (source for source in references if not is_pipe(source))
        while sources := list(islice(waiting, at_once)):
            self._tried += len(sources)
            # A reference's errors and warnings come when its own batch is due.
            with suppress(Exception), hush_salvage():
                images = self._read(sources, np.arange(len(sources), dtype=np.int64))
                self._forms.update(_form(image) for image in images if image is not None)
            self.usual = self._find_usual()

    def _find_usual(self) -> Form | None:
        forms = self._forms
        if not self._binding or forms.total() < self._tried * _LEAST_READABLE:
            return None
        kinds = Counter(map(self._kind, forms.elements()))
        return max(forms, key=lambda f: (kinds[self._kind(f)], f.dtype is torch.uint8, forms[f]))

    def accepts(self, batch: Batch) -> bool:
        return not batch.errors and (not batch or self._fits(_form(batch[0])))

    def sort_out(
        self, batch: Batch, sources: Sequence[Any], numbers: NDArray[np.int64]
    ) -> tuple[dict[int, torch.Tensor], dict[int, Exception]]:
        """The images of a stack that stay, and the others' errors, by position."""
        errors = dict(batch.errors)
        images = {index: image for index, image in enumerate(batch) if image is not None}
        # A stack refuses what differs from its first sound image: a salvaged one as corrupt.
        refused = [i for i, e in errors.items() if isinstance(e, MismatchError | CorruptError)]
        if images and not self._prevails(_form(batch.stacked[0]), len(images) - len(refused)):
            refused = [index for index in refused if not is_pipe(sources[index])]
            again = self._read([sources[index] for index in refused], numbers[refused])
            for index, image in zip(refused, again, strict=True):
                if image is not None:
                    images[index] = image
                    del errors[index]
        images = dict(sorted(images.items()))
        votes = Counter(filter(self._fits, map(_form, images.values())))
        chosen = max(
            votes, key=lambda f: (votes[f] + self._forms[f], f.dtype is torch.uint8), default=None
        )
        for index, image in images.items():
            if (form := _form(image)) != chosen:
                others = f"its batch has {chosen}" if chosen else f"the data has {self.usual}"
                text = f"the image has {form}, but the rest of {others}"
                errors[index] = MismatchError(f"{_name(sources[index], index)}: {text}")
        kept = {index: image for index, image in images.items() if index not in errors}
        return kept, dict(sorted(errors.items()))

    def _prevails(self, form: Form, lead: int) -> bool:
        """Whether a form with this lead in its batch wins, whatever the refused images are."""
        rival = max((count for other, count in self._forms.items() if other != form), default=0)
        return self._fits(form) and lead + self._forms[form] > rival

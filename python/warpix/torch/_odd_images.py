"""Finds the images that differ from the data set in dtype or channels, or from their batch."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import torch

from .. import _urls
from .._errors import CorruptError, MismatchError, hush_salvage
from .._rereading import is_pipe
from .._select import whole_source
from ._draws import Numbers
from ._pixels import Form, Pixels

# Decodes sources with these sample numbers, each into a tensor of its own.
ReadApart = Callable[[Sequence[Any], Numbers], list[torch.Tensor | None]]

# If fewer of the references than this can be read, they say nothing of the data set.
_LEAST_READABLE = 1 / 8


def name_of(source: Any, index: int) -> str:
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
                self._forms.update(Form.of(image) for image in images if image is not None)
            self.usual = self._find_usual()

    def _find_usual(self) -> Form | None:
        forms = self._forms
        if not self._binding or forms.total() < self._tried * _LEAST_READABLE:
            return None
        kinds = Counter(map(self._kind, forms.elements()))
        return max(forms, key=lambda f: (kinds[self._kind(f)], f.dtype is torch.uint8, forms[f]))

    def sort_out(
        self, read: Pixels, sources: Sequence[Any], numbers: Numbers
    ) -> dict[int, Exception]:
        """The errors of the images that cannot stay, by position.

        A stack may have refused an image that has no error here, and so has to be read again.
        """
        errors, sound = dict(read.errors), len(sources) - len(read.errors)
        if isinstance(read.images, list):
            images = enumerate(read.images if self.usual else ())
            forms = {at: Form.of(image) for at, image in images if image is not None}
            odd = {at: form for at, form in forms.items() if not self._fits(form)}
            return errors | self._refusals(odd, None, sources)
        if not sound:
            return errors
        stacked = Form(tuple(read.images.shape[1:]), read.images.dtype)
        # A stack refuses what differs from its first sound image: a salvaged one as corrupt.
        refused = [i for i, e in errors.items() if isinstance(e, MismatchError | CorruptError)]
        if self._prevails(stacked, sound - len(refused)) if refused else self._fits(stacked):
            return errors
        forms = {at: stacked for at in range(len(sources)) if at not in errors}
        refused = [at for at in refused if not is_pipe(sources[at])]
        with hush_salvage():
            again = self._read([sources[at] for at in refused], numbers[refused])
        for at, image in zip(refused, again, strict=True):
            if image is not None:
                forms[at] = Form.of(image)
                del errors[at]
        votes = Counter(forms[at] for at in sorted(forms) if self._fits(forms[at]))
        chosen = max(
            votes, key=lambda f: (votes[f] + self._forms[f], f.dtype is torch.uint8), default=None
        )
        odd = {at: form for at, form in forms.items() if form != chosen}
        return errors | self._refusals(odd, chosen, sources)

    def _refusals(
        self, odd: dict[int, Form], chosen: Form | None, sources: Sequence[Any]
    ) -> dict[int, Exception]:
        others = f"its batch has {chosen}" if chosen else f"the data has {self.usual}"
        return {
            at: MismatchError(
                f"{name_of(sources[at], at)}: the image has {form}, but the rest of {others}"
            )
            for at, form in odd.items()
        }

    def _prevails(self, form: Form, lead: int) -> bool:
        """Whether a form with this lead in its batch wins, whatever the refused images are."""
        rival = max((count for other, count in self._forms.items() if other != form), default=0)
        return self._fits(form) and lead + self._forms[form] > rival

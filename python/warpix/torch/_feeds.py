"""Which samples make up each batch of an epoch: from an indexed data set, or from an iterable."""

import os
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .._files import is_file
from .._rereading import rereadable
from .._select import whole_source
from . import _labels
from ._skipped_labels import shorten

Collate = Callable[[list[Any]], Any]

# References are the samples that show what the data set's images are like.
_REFERENCE_COUNT = 32


@dataclass
class Pass:
    seed: int
    epoch: int
    start: int  # the first step to decode
    surveys: bool  # the references are needed from the first batch on
    prefetches: bool


@dataclass
class Encoded:
    """A batch before decoding."""

    sources: Sequence[Any]
    numbers: NDArray[np.int64]  # of the samples, which seed their augmentation
    labels_at: Callable[[list[int] | None], Any]  # collated; None means all
    references: Iterable[Any]  # their sources, but for those that earlier batches gave
    is_lent: bool = False  # the data set may give the same path or label again, with new content

    def lasts(self) -> bool:
        """Whether the sources stay as they are, and any thread may read them.

        The data may close a file, or fill a buffer anew, when it advances.
        """
        kinds = set(map(type, map(whole_source, self.sources)))
        plain = all(issubclass(kind, str | bytes | os.PathLike | None) for kind in kinds)
        return plain and not self.is_lent


# Is called on the decoding thread.
Fetch = Callable[[], Encoded]


def _is_source(value: Any) -> bool:
    value = whole_source(value)
    if hasattr(value, "__dlpack__") and hasattr(value, "ndim") and hasattr(value, "dtype"):
        return bool(value.ndim == 1 and str(value.dtype).endswith("uint8"))
    plain = isinstance(value, str | bytes | bytearray | memoryview | os.PathLike | None)
    return plain or is_file(value) or hasattr(value, "__cuda_array_interface__")


def _is_pair(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) == 2


def is_sample(value: Any) -> bool:
    return _is_pair(value) and _is_source(value[0])


def is_indexed(data: object) -> bool:
    streams = isinstance(data, torch.utils.data.IterableDataset)
    return hasattr(data, "__len__") and hasattr(data, "__getitem__") and not streams


def _describe(value: object) -> str:
    if isinstance(value, list | tuple):
        kinds = [type(item).__name__ for item in value[:3]] + ["..."] * (len(value) > 3)
        return f"({', '.join(kinds)})"
    return type(value).__name__


def check_sample(sample: object) -> None:
    if not is_sample(sample):
        raise TypeError(
            "a sample must be (source, label) with a path or encoded bytes as its source, not "
            f"{_describe(sample)}; for data that yields batches, leave out batch_size"
        )


def _collate_some(
    collate: Collate, labels: list[Any], pattern: object, kept: list[int] | None
) -> Any:
    if chosen := labels if kept is None else [labels[index] for index in kept]:
        return collate(chosen)
    # An empty batch still needs labels of the usual structure.
    return shorten(collate([pattern]), 1, [], collate is torch.utils.data.default_collate)


@dataclass
class Indexed:
    """Gives every sample to one rank, and every rank the same number of batches."""

    samples: Any
    batch_size: int
    shuffle: bool
    drop_last: bool
    rank: int
    world_size: int
    collate: Collate

    def __len__(self) -> int:
        steps, rest = divmod(len(self.samples), self.batch_size * self.world_size)
        return steps + (rest > 0 and not self.drop_last)

    def _order(self, seed: int, epoch: int) -> NDArray[np.int64]:
        """That of DistributedSampler."""
        if not self.shuffle:
            return np.arange(len(self.samples), dtype=np.int64)
        generator = torch.Generator().manual_seed((seed + epoch) % 2**64)
        order = torch.randperm(len(self.samples), generator=generator, device="cpu")
        return np.asarray(order.numpy(), np.int64)

    def _sample(self, number: int) -> tuple[Any, Any]:
        source, label = self.samples[number]
        return rereadable(source), label

    def _references(self, fetched: dict[int, Any]) -> Iterator[Any]:
        """The same for every rank, seed and epoch. Their samples wait in `fetched`."""
        count = len(self.samples)
        for number in sorted(random.Random(0).sample(range(count), min(count, _REFERENCE_COUNT))):
            with suppress(Exception):  # it comes again when the sample is due
                fetched[number] = self._sample(number)
            if is_sample(fetched.get(number)):
                yield fetched[number][0]

    def batches(self, this: Pass) -> Iterator[Fetch]:
        fetched: dict[int, Any] = {}
        unread = self._references(fetched)
        # In larger batches, one scratch file or buffer could not serve all samples.
        is_lent = self.batch_size == 1 and not isinstance(self.samples, list | tuple)

        def fetch(numbers: NDArray[np.int64]) -> Encoded:
            references = list(unread) if this.surveys else unread
            samples = [fetched.pop(n, None) or self._sample(n) for n in numbers.tolist()]
            labels, pattern = [label for _, label in samples], (samples or self.samples)[0][1]
            labels_at = partial(_collate_some, self.collate, labels, pattern)
            sources = [source for source, _ in samples]
            return Encoded(sources, numbers, labels_at, references, is_lent)

        mine, steps = self._order(this.seed, this.epoch)[self.rank :: self.world_size], len(self)
        edges = [step * self.batch_size for step in range(steps + 1)]
        if steps > 1 and edges[-2] == len(mine):
            # Other ranks have one sample more, and so another step: halve a batch to join them.
            edges[-2] -= self.batch_size // 2
        for step in range(this.start, steps):
            yield partial(fetch, mine[edges[step] : edges[step + 1]])


@dataclass
class Streamed:
    """An iterable of batches or, with `batch_size`, of samples. It shuffles and shards itself."""

    data: Any
    batch_size: int | None
    drop_last: bool
    collate: Collate
    _used: bool = False

    def __len__(self) -> int:
        if not hasattr(self.data, "__len__"):
            raise TypeError(f"this Loader has no length, since {type(self.data).__name__} has none")
        steps, rest = divmod(len(self.data), self.batch_size or 1)
        return steps + (rest > 0 and not self.drop_last)

    def _items(self, epoch: int) -> Iterator[Any]:
        if self._used and isinstance(self.data, Iterator):
            raise RuntimeError(
                f"a {type(self.data).__name__} serves only one epoch; give the Loader a list, or "
                "an iterable that can start again"
            )
        self._used = True
        for holder in (self.data, getattr(self.data, "sampler", None)):
            if set_epoch := getattr(holder, "set_epoch", None):
                set_epoch(epoch)
        items = iter(self.data)
        if self.batch_size is None:
            yield from items
            return
        while samples := list(islice(items, self.batch_size)):
            check_sample(samples[0])
            if len(samples) == self.batch_size or not self.drop_last:
                yield samples

    def _encoded(self, epoch: int) -> Iterator[Encoded]:
        """Without references. The work on labels is left to the decoding thread."""
        transposed = getattr(self.data, "collate_fn", None) is torch.utils.data.default_collate
        seen, in_columns = 0, False
        for step, batch in enumerate(self._items(epoch)):
            if step == 0 and self.batch_size is None:
                in_columns = _is_in_columns(batch)
            if in_columns:
                sources = list(batch[0])
                labels_at = partial(_select, batch[1], len(sources), transposed)
            else:
                sources, labels = [source for source, _ in batch], [label for _, label in batch]
                labels_at = partial(_collate_some, self.collate, labels, labels[0] if labels else 0)
            numbers = np.arange(seen, seen + len(sources), dtype=np.int64)
            seen += len(sources)
            yield Encoded(list(map(rereadable, sources)), numbers, labels_at, ())

    def batches(self, this: Pass) -> Iterator[Fetch]:
        """The references are the epoch's first samples, also after resuming."""
        wanted = _REFERENCE_COUNT if this.surveys else 0
        references: list[Any] = []
        step = 0
        for group in _grouped(self._encoded(this.epoch), wanted if this.prefetches else 0):
            found = list(islice((source for batch in group for source in batch.sources), wanted))
            references, wanted = references + found, wanted - len(found)
            for batch in group:
                if step >= this.start:
                    yield partial(replace, batch, references=references)
                    references = []
                step += 1


def _grouped(batches: Iterator[Encoded], ahead: int) -> Iterator[list[Encoded]]:
    """The batches that hold the first `ahead` samples together, and then each on its own."""
    head: list[Encoded] = []
    try:
        for batch in islice(batches, ahead):
            head.append(batch)
            ahead -= len(batch.sources)
            if ahead <= 0 or not batch.lasts():
                break
    except Exception:  # is due after the batches before it
        yield head
        raise
    yield head
    del head  # or its sources would stay in memory for the whole pass
    for batch in batches:
        yield [batch]


def _select(labels: Any, count: int, transposed: bool, kept: list[int] | None) -> Any:
    labels = _labels.as_tensors(labels)
    return labels if kept is None else shorten(labels, count, kept, transposed)


def _mixes_types(first: Sequence[Any], second: Sequence[Any]) -> bool:
    """Two samples such as (bytes, "cat") could pass for two columns, but for their mixed types."""
    telling = second if any(item is None for item in first) else first
    return len(set(map(type, telling))) > 1


def _is_in_columns(batch: Any) -> bool:
    """Tells (sources, labels) from a list of samples."""
    is_list = isinstance(batch, list | tuple)
    is_samples = is_list and all(map(is_sample, batch))
    if _is_pair(batch) and not _is_source(batch[0]) and not isinstance(batch[0], Mapping):
        sources = list(batch[0]) if hasattr(batch[0], "__len__") else [batch[0]]
        if all(map(_is_source, sources)) and not (is_samples and _mixes_types(*batch)):
            return True
    if is_samples:
        return False
    advice = "; for data that yields samples, give batch_size" if is_sample(batch) else ""
    raise TypeError(
        "a batch must be (sources, labels) or a list of (source, label), with paths or encoded "
        f"bytes as sources, not {_describe(batch)}{advice}"
    )

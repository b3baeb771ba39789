"""Which samples make up each batch of an epoch: from an indexed data set, or from an iterable."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .._files import is_file
from . import _labels
from ._skipped_labels import Cut, Shortener

Collate = Callable[[list[Any]], Any]
References = Callable[[], Sequence[Any]]

_REFERENCE_COUNT = 8


@dataclass
class Encoded:
    """A batch before decoding."""

    sources: Sequence[Any]
    numbers: NDArray[np.int64]  # of the samples, which seed their augmentation
    labels_at: Callable[[list[int] | None], Any]  # collated; None means all
    references: References  # other sources of the data, for a tie between two kinds of image


# Is called on the decoding thread.
Fetch = Callable[[], Encoded]


def _is_source(value: Any) -> bool:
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
    return Shortener(collate is torch.utils.data.default_collate).plan(collate([pattern]), 1)([])


def _from_samples(
    samples: Sequence[Any],
    numbers: NDArray[np.int64],
    collate: Collate,
    pattern: object,
    references: References,
) -> Encoded:
    labels = [label for _, label in samples]
    sources = [source for source, _ in samples]
    return Encoded(sources, numbers, partial(_collate_some, collate, labels, pattern), references)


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

    def _fetch(self, numbers: NDArray[np.int64]) -> Encoded:
        samples = [self.samples[number] for number in numbers.tolist()]
        pattern = (samples or self.samples)[0][1]
        return _from_samples(samples, numbers, self.collate, pattern, self._references)

    def _references(self) -> list[Any]:
        count = len(self.samples)
        return [
            self.samples[number][0] for number in range(0, count, -(-count // _REFERENCE_COUNT))
        ]

    def batches(self, seed: int, epoch: int, start: int) -> Iterator[Fetch]:
        mine, steps = self._order(seed, epoch)[self.rank :: self.world_size], len(self)
        edges = [step * self.batch_size for step in range(steps + 1)]
        if steps > 1 and edges[-2] == len(mine):
            # Other ranks have one sample more, and so another step: halve a batch to join them.
            edges[-2] -= self.batch_size // 2
        for step in range(start, steps):
            yield partial(self._fetch, mine[edges[step] : edges[step + 1]])


@dataclass
class Streamed:
    """An iterable of batches or, with `batch_size`, of samples. It shuffles and shards itself."""

    data: Any
    batch_size: int | None
    drop_last: bool
    collate: Collate
    skips: bool = True  # the default serves pickles that lack it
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

    def batches(self, seed: int, epoch: int, start: int) -> Iterator[Fetch]:
        collate = getattr(self.data, "collate_fn", None)
        shortener = Shortener(collate is torch.utils.data.default_collate)
        seen, in_columns = 0, False
        earlier: list[Any] = []
        for step, batch in enumerate(self._items(epoch)):
            if step == 0 and self.batch_size is None:
                in_columns = _is_in_columns(batch)
            sources = list(batch[0]) if in_columns else [sample[0] for sample in batch]
            numbers = np.arange(seen, seen + len(sources), dtype=np.int64)
            seen += len(sources)
            references, earlier = earlier.copy, (earlier + sources)[-_REFERENCE_COUNT:]
            if in_columns:
                labels = _labels.as_tensors(batch[1])
                cut = shortener.plan(labels, len(sources)) if self.skips else None
                fetch = partial(
                    Encoded, sources, numbers, partial(_select, labels, cut), references
                )
            else:
                pattern = batch[0][1] if batch else 0
                fetch = partial(
                    _from_samples, list(batch), numbers, self.collate, pattern, references
                )
            if step >= start:
                yield fetch


def _select(labels: Any, cut: Cut | None, kept: list[int] | None) -> Any:
    """Without a `cut`, a bad file's error is raised, and nobody sees the labels."""
    return labels if cut is None or kept is None else cut(kept)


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

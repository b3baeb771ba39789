"""Which samples make up each batch of an epoch: from an indexed data set, or from an iterable."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import torch

from ._draws import Numbers
from ._samples import Collate, Columns, Fields, Files, LabelsAt, is_source

# References are the samples that show what the data set's images are like.
_REFERENCE_COUNT = 32
_SPARE_BATCHES = 32
_PAIRS = Fields()


@dataclass
class Pass:
    seed: int
    epoch: int
    start: int  # the first step to decode
    surveys: bool  # the references are needed from the first batch on
    prefetches: bool
    replaces: bool  # spares are needed


@dataclass
class Encoded:
    """A batch before decoding."""

    images: Files
    masks: Files | None
    labels_at: LabelsAt
    indices: Numbers  # of the samples
    numbers: Numbers  # that seed their augmentation: the indices, unless those repeat
    references: Iterable[Any] = ()  # their sources, but for those that earlier batches gave
    spares: Iterable["Encoded"] = ()  # other batches, to stand in for one of only bad files
    is_lent: bool = False  # the data set may give the same path or label again, with new content

    def files(self) -> list[Files]:
        return [self.images] if self.masks is None else [self.images, self.masks]

    def mask_sources(self) -> Sequence[Any] | None:
        return None if self.masks is None else self.masks.sources

    def lasts(self) -> bool:
        """Whether the sources stay as they are, and any thread may read them.

        The data may close a file, or fill a buffer anew, when it advances.
        """
        return all(files.are_plain for files in self.files()) and not self.is_lent


# Is called on the decoding thread.
Fetch = Callable[[], Encoded]


def is_indexed(data: object) -> bool:
    streams = isinstance(data, torch.utils.data.IterableDataset)
    return hasattr(data, "__len__") and hasattr(data, "__getitem__") and not streams


def _tell_epoch(epoch: int, *holders: Any) -> None:
    for holder in holders:
        if set_epoch := getattr(holder, "set_epoch", None):
            set_epoch(epoch)


def _refuse_again(items: Any, used: bool) -> None:
    if used and isinstance(items, Iterator):
        raise RuntimeError(
            f"a {type(items).__name__} serves only one epoch; give the Loader a list, or "
            "an iterable that can start again"
        )


def _step_count(items: Any, batch_size: int | None, drop_last: bool) -> int:
    if not hasattr(items, "__len__"):
        raise TypeError(f"this Loader has no length, since {type(items).__name__} has none")
    steps, rest = divmod(len(items), batch_size or 1)
    return steps + (rest > 0 and not drop_last)


def _in_groups(items: Iterable[Any], size: int | None, drop_last: bool) -> Iterator[Any]:
    items = iter(items)
    if size is None:
        yield from items
        return
    while group := list(islice(items, size)):
        if len(group) == size or not drop_last:
            yield group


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
    fields: Fields = _PAIRS

    def __len__(self) -> int:
        steps, rest = divmod(len(self.samples), self.batch_size * self.world_size)
        return steps + (rest > 0 and not self.drop_last)

    def shard(self) -> int:
        """Tells this rank's draws from those of other ranks that may have the same numbers."""
        return 0

    def _order(self, seed: int, epoch: int) -> Numbers:
        """That of DistributedSampler."""
        if not self.shuffle:
            return np.arange(len(self.samples), dtype=np.int64)
        generator = torch.Generator().manual_seed((seed + epoch) % 2**64)
        order = torch.randperm(len(self.samples), generator=generator, device="cpu")
        return np.asarray(order.numpy(), np.int64)

    def _steps(self, this: Pass) -> Iterator[tuple[Numbers, Numbers]]:
        """The indices and numbers of each batch, from the pass's start on."""
        mine, steps = self._order(this.seed, this.epoch)[self.rank :: self.world_size], len(self)
        edges = [step * self.batch_size for step in range(steps + 1)]
        if steps > 1 and edges[-2] == len(mine):
            # Other ranks have one sample more, and so another step: halve a batch to join them.
            edges[-2] -= self.batch_size // 2
        for step in range(this.start, steps):
            indices = mine[edges[step] : edges[step + 1]]
            yield indices, indices

    def _columns(self, indices: list[int]) -> Columns:
        # Hugging Face's data sets give many rows far sooner than each by itself.
        if self.fields.source is not None and (many := getattr(self.samples, "__getitems__", None)):
            return self.fields.split(many(indices))
        return self.fields.split(list(map(self.samples.__getitem__, indices)))

    def _references(self, fetched: dict[int, Columns]) -> Iterator[Any]:
        """The same for every rank, seed and epoch. Their samples wait in `fetched`."""
        count = len(self.samples)
        for index in sorted(random.Random(0).sample(range(count), min(count, _REFERENCE_COUNT))):
            with suppress(Exception):  # it comes again when the sample is due
                fetched[index] = self._columns([index])
            if index in fetched and is_source(source := fetched[index].images.sources[0]):
                yield source

    def _encoded(self, indices: Numbers, numbers: Numbers, fetched: dict[int, Columns]) -> Encoded:
        wanted = indices.tolist()
        if not wanted:  # the labels take their structure from the first sample's
            first = self._columns([0])
            labels = first.labels_at
            nothing = first.masks and Files(())
            return Encoded(Files(()), nothing, lambda _: labels(self.collate, []), indices, numbers)
        if not fetched or fetched.keys().isdisjoint(wanted):
            columns = self._columns(wanted)
        else:
            each = [fetched.pop(i) if i in fetched else self._columns([i]) for i in wanted]
            columns = Columns.join(each)
        labels_at = partial(columns.labels_at, self.collate)
        # In larger batches, one scratch file or buffer could not serve all samples.
        is_lent = self.batch_size == len(wanted) == 1 and not isinstance(self.samples, list | tuple)
        return Encoded(columns.images, columns.masks, labels_at, indices, numbers, is_lent=is_lent)

    def _spares(self, this: Pass, numbers: Numbers) -> Iterator[Encoded]:
        """Random samples, which take over the numbers of the bad ones."""
        generator = np.random.default_rng([this.seed % 2**64, this.epoch, int(numbers[0])])
        for _ in range(_SPARE_BATCHES):
            yield self._encoded(generator.integers(0, len(self.samples), len(numbers)), numbers, {})

    def batches(self, this: Pass) -> Iterator[Fetch]:
        fetched: dict[int, Columns] = {}
        unread = self._references(fetched)

        def fetch(indices: Numbers, numbers: Numbers) -> Encoded:
            references = list(unread) if this.surveys else unread
            encoded = self._encoded(indices, numbers, fetched)
            encoded.references, encoded.spares = references, self._spares(this, numbers)
            return encoded

        for indices, numbers in self._steps(this):
            yield partial(fetch, indices, numbers)


@dataclass
class Sampled(Indexed):
    """A sampler gives this rank's indices, or without a batch size perhaps lists of them."""

    sampler: Any = None
    _used: bool = False

    def __len__(self) -> int:
        return _step_count(self.sampler, self.batch_size, self.drop_last)

    def shard(self) -> int:
        return 0 if isinstance(self.sampler, torch.utils.data.DistributedSampler) else self.rank

    def _indices(self, group: list[Any]) -> Numbers:
        # Lists of unequal lengths make no array.
        has_lists = isinstance(group[0], list | tuple)
        indices, count = np.asarray(group[:1] if has_lists else group), len(self.samples)
        if self.batch_size == 1 and indices.ndim == 2:
            indices = indices[0]
        if indices.ndim != 1 or (indices.size and indices.dtype.kind not in "iu"):
            raise TypeError(
                "sampler must give integers or, without batch_size, lists of them, "
                f"not {type(group[0]).__name__}"
            )
        if (outside := indices[(indices < 0) | (indices >= count)]).size:
            raise IndexError(f"sampler gave the index {outside[0]}, but there are {count} samples")
        return indices.astype(np.int64)

    def _steps(self, this: Pass) -> Iterator[tuple[Numbers, Numbers]]:
        """Each repeat of an index has a number of its own. A sampler may be endless."""
        _refuse_again(self.sampler, self._used)
        self._used = True
        _tell_epoch(this.epoch, self.sampler, getattr(self.sampler, "sampler", None))
        uses = np.zeros(len(self.samples), np.int64)
        for step, group in enumerate(_in_groups(self.sampler, self.batch_size, self.drop_last)):
            indices = self._indices(group)
            earlier, order = uses[indices], np.argsort(indices, kind="stable")
            earlier[order] += np.arange(len(order)) - np.searchsorted(
                indices[order], indices[order]
            )
            np.add.at(uses, indices, 1)
            if step >= this.start:
                yield indices, indices + earlier * len(uses)


@dataclass
class Streamed:
    """An iterable of batches or, with `batch_size`, of samples. It shuffles and shards itself."""

    data: Any
    batch_size: int | None
    drop_last: bool
    collate: Collate
    fields: Fields = _PAIRS
    _used: bool = False

    def __len__(self) -> int:
        return _step_count(self.data, self.batch_size, self.drop_last)

    def _encoded(self, epoch: int) -> Iterator[Encoded]:
        """Without references. The work on labels is left to the decoding thread."""
        _refuse_again(self.data, self._used)
        self._used = True
        _tell_epoch(epoch, self.data, getattr(self.data, "sampler", None))
        transposed = getattr(self.data, "collate_fn", None) is torch.utils.data.default_collate
        seen, is_collated = 0, False
        for step, batch in enumerate(_in_groups(self.data, self.batch_size, self.drop_last)):
            if self.batch_size is not None:
                self.fields.check(batch[0])
            elif step == 0:
                is_collated = self.fields.is_collated(batch, transposed)
            if is_collated:
                images, masks, labels_at = self.fields.split_collated(batch, transposed)
            else:
                columns = self.fields.split(self.fields.samples_in(batch))
                images, masks = columns.images, columns.masks
                labels_at = partial(columns.labels_at, self.collate)
            numbers = np.arange(seen, seen + len(images.sources), dtype=np.int64)
            seen += len(numbers)
            yield Encoded(images, masks, labels_at, numbers, numbers)

    def batches(self, this: Pass) -> Iterator[Fetch]:
        """The references and spares are the epoch's first samples, also after resuming."""
        wanted = _REFERENCE_COUNT if this.surveys or this.replaces else 0
        references: list[Any] = []
        spares: list[Encoded] = []
        step = 0
        for group in _grouped(self._encoded(this.epoch), wanted if this.prefetches else 0):
            if wanted and this.replaces:
                spares = spares + [batch for batch in group if batch.lasts()]
            found = list(islice(chain.from_iterable(b.images.sources for b in group), wanted))
            references, wanted = references + found * this.surveys, wanted - len(found)
            for batch in group:
                if step >= this.start:
                    turn = step % max(len(spares), 1)
                    others = spares[turn:] + spares[:turn]
                    yield partial(replace, batch, references=references, spares=others)
                    references = []
                step += 1


def _grouped(batches: Iterator[Encoded], ahead: int) -> Iterator[list[Encoded]]:
    """The batches that hold the first `ahead` samples together, and then each on its own."""
    head: list[Encoded] = []
    try:
        for batch in islice(batches, ahead):
            head.append(batch)
            ahead -= len(batch.numbers)
            if ahead <= 0 or not batch.lasts():
                break
    except Exception:  # is due after the batches before it
        yield head
        raise
    yield head
    del head  # or its sources would stay in memory for the whole pass
    for batch in batches:
        yield [batch]

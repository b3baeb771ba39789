"""Loader: epochs, the policy for bad files, and resuming."""

import os
import warnings
import weakref
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, Literal

import torch

from .._frameworks import is_instance
from .._sources import check_stores
from .._types import Device, Mode
from . import _feeds, _folder
from ._ahead import Depth, run_ahead
from ._arguments import integer
from ._decoder import Decoded, Decoder, DecodingPass, OnError
from ._recipe import Recipe
from ._samples import Fields

_Batches = Generator[tuple[Any, ...], None, None]


class _Growing(int):
    """Tells the default prefetch from a 2 that was given, which stays 2."""


_AT_LEAST_TWO = _Growing(2)


def _shard(rank: int | None, world_size: int | None) -> tuple[int, int]:
    group = torch.distributed
    joined = group.is_available() and group.is_initialized()
    if world_size is None:
        world_size = group.get_world_size() if joined else 1
    world_size = integer("world_size", world_size, 1)
    if rank is None and world_size > 1:
        if not joined:
            raise ValueError(f"world_size={world_size} needs a rank, or a process group")
        rank = group.get_rank()
    rank = integer("rank", rank or 0, 0)
    if rank >= world_size:
        raise ValueError(f"rank must be below the world_size of {world_size}, not {rank}")
    return rank, world_size


def _check_sampler(sampler: Any, shuffle: bool) -> None:
    if not isinstance(sampler, Iterable):
        raise TypeError(f"sampler must be an iterable of indices, not {sampler!r}")
    if shuffle:
        raise ValueError("give either shuffle or sampler")


class Loader:
    """Yields (images, labels) on the device, and decodes the next batches while the model runs.

    It stands in for ImageFolder, its transforms, DataLoader and DistributedSampler. `images` is
    (N, C, H, W), and uint8 unless `dtype`, `scale`, `mean` or `std` says otherwise. A Loader can
    be pickled if its data can, and the copy goes on from the same place.

    Args:
        data: A folder of class folders, or of images; a list or map-style data set of samples; or
            an iterable of samples or of batches. A sample is (source, label), a source alone, or a
            dict. A source may be a selection, such as a patch of a slide.

            A batch is (sources, labels) or a list of samples, and the first batch decides which.
            Two pairs of strings count as (sources, labels), and just two sources as one sample. If
            an iterable or its `sampler` has `set_epoch`, that gets the epoch before each pass.
        batch_size: For each rank. Default: 1 for samples; batches stay as they come.
        source: The key of the image in samples that are dicts. It holds a source, or a dict with
            "bytes" and "path". The label is the rest of the sample. A sample without the key is
            always a KeyError. `data` may then also be an Arrow table, a pandas DataFrame, or an
            iterable of Arrow record batches or of dicts of columns.
        mask: True if each label is the file of a mask, or that file's key in the label. A mask
            moves with its image. Masks are (N, H, W), or (N, C, H, W) with several channels.

            A dict may give "key"; "fill" for padding and uncovered corners, from 0 (the default) to
            255; "dtype", by default the file's; and "mode", such as "L" for grey masks saved as
            RGB. A mask of single bits is bool, and needs a "dtype" to hold a "fill" above 1. The
            border that `center_crop` adds is always 0.

            The sample is a bad file if its mask cannot be read or has another size than its image,
            or if a policy moves a mask of other than 8 bits.
        shuffle: A new order for each epoch, that of DistributedSampler.
        sampler: Gives this rank's indices, in place of `shuffle`, `rank` and `world_size`. It may
            be endless, and without `batch_size` it may give lists. Its `set_epoch` gets the epoch.
            Each repeat of an index gets new draws, and so does each rank, unless it is a
            DistributedSampler.
        seed: With the epoch, it decides the order and all that is drawn for each sample.
        drop_last: Leave out the samples that do not fill a batch on every rank.
        rank, world_size: This process's share. Default: those of torch.distributed, else 0 and 1.
        random_resized_crop: The size of torchvision's RandomResizedCrop.
        crop_scale, crop_ratio: Its `scale` and `ratio`.
        random_flip: The probability of a mirror image; True is 0.5.
        augment: "trivial_wide", "rand", a string of timm's, an augmentation such as
            ColorJitter(0.4), or a list of those. timm's strings move pixels with `interpolation`,
            and fill with the colour that `mean` turns into zero, or else with 128.

            Rotations and shifts need the image's size. Unless `random_resized_crop`, `center_crop`
            or resize=(h, w) fixes it, the batch takes a second pass with Python work for each
            image. With mode=None, that pass decodes the files again.
        transform: Your function of each batch of good files, after `augment` and padding, and
            before normalising and erasing. It returns as many images, of any one size. With `mean`,
            `std`, `scale` or `dtype`, it must keep their dtype. That is uint8, or a deeper file's
            own, by whose largest value scale=True then divides, even for 12 bits in uint16.

            It runs on a thread and a stream of the Loader's, one batch after the other. Its random
            numbers do not repeat after resuming.
        views: A dict for each view, with what it changes of the six arguments above, of `stack`,
            and of the options for region, size, flip, ops, padding, scaling and dtype. None takes
            one back. Images, masks and geometry are then lists by view. A file that fails in one
            view is bad in all.
        geometry: Also yield a list of each image's warpix.Geometry, as a third item.
        mode: As in read(). None keeps the files' channels. A TIFF of several pages gives its first,
            but with None, `series`, `level`, `index` or `mpp` it gives its series. A selection or a
            part of an open file gives what it names.
        channels_last: Give `images` that memory format. Their shape stays the same.
        device: Of the images, and of every tensor in the labels. Default: PyTorch's current GPU
            when the first epoch starts, else the CPU.
        on_error: "skip" leaves a bad file and its label out, and "replace" puts a good sample in
            their place. Both warn, and note the file in `skipped`. The labels of an empty batch
            keep their fields, each without rows.

            The replacement is a copy of a good sample of the batch, with the same crop. If the
            batch has none, it is a random other sample; or, for an iterable, one from the batches
            with the epoch's first 32, or else the pass's first good one. If none of these is good,
            the bad file's error is raised.
        other: Decodes the formats that warpix does not: "pillow", a function as in read(), or None.
        collate_labels: Makes a batch's labels from a list. Default: PyTorch's default_collate.
            `list` suits labels that differ in shape.
        prefetch: How many batches are decoded ahead. The default starts at 2, and grows by one
            whenever the loop waits for a batch that all later ones have overtaken. It stops at 32
            batches, at 1 GiB or at a 32nd of the GPU's memory. That counts images and sources that
            are bytes, with each batch as large as the largest so far.
        **options: Those of read_batch(), such as resize, center_crop, pad, mean, std and dtype,
            with one value for all samples; but not `out`, `to`, `stream` or `layout`.
            interpolation="random" draws bilinear or bicubic, as timm does.

            With stack=False, images and masks are lists of tensors that may differ in size, also
            for `transform`. pad="batch" pads to the batch's largest image, even if that is then
            skipped for its dtype or its mask.
    """

    __module__ = "warpix.torch"

    classes: list[str] | None
    """The names of a folder's classes, in order, even without images; None for other data."""
    class_to_idx: dict[str, int] | None
    samples: Any
    """The samples, such as each (source, label) of a folder; None for an iterable."""
    skipped: dict[int, Exception]
    """The latest epoch's bad files, by index in `samples` or by position in the iterable."""

    def __init__(
        self,
        data: Any,
        batch_size: int | None = None,
        *,
        source: str | None = None,
        mask: bool | str | Mapping[str, Any] | None = None,
        shuffle: bool = False,
        sampler: Iterable[Any] | None = None,
        seed: int = 0,
        drop_last: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
        random_resized_crop: int | Sequence[int] | None = None,
        crop_scale: tuple[float, float] = (0.08, 1.0),
        crop_ratio: tuple[float, float] = (3 / 4, 4 / 3),
        random_flip: bool | float = False,
        augment: Any = None,
        transform: Callable[[Any], Any] | None = None,
        views: Sequence[Mapping[str, Any]] | None = None,
        geometry: bool = False,
        mode: Mode | None = "RGB",
        channels_last: bool = False,
        device: Device | int | None = None,
        on_error: OnError = "raise",
        other: Callable[[bytes], Any] | Literal["pillow"] | None = "pillow",
        collate_labels: Callable[[list[Any]], Any] | None = None,
        prefetch: int = _AT_LEAST_TWO,
        **options: Any,
    ) -> None:
        Recipe.check_names(options, Loader.__init__.__kwdefaults__ or ())
        if on_error not in ("raise", "skip", "replace"):
            raise ValueError(f"on_error must be 'replace', 'raise' or 'skip', not {on_error!r}")
        if batch_size is not None:
            batch_size = integer("batch_size", batch_size, 1)
        if not isinstance(source, str | None):
            raise TypeError(f"source must be a key of the samples, not {source!r}")
        self._on_error = on_error
        self._seed = integer("seed", seed)
        self._depth = Depth(integer("prefetch", prefetch, 0), prefetch is _AT_LEAST_TWO)
        self._rank, self._world_size = _shard(rank, world_size)
        options |= {"mode": mode, "other": other, "random_resized_crop": random_resized_crop}
        options |= {"crop_scale": crop_scale, "crop_ratio": crop_ratio, "random_flip": random_flip}
        options |= {"augment": augment, "transform": transform}
        self._recipe = Recipe(options, views, mask, bool(geometry))
        self._device = f"cuda:{device}" if isinstance(device, int) else device
        self._channels_last = channels_last
        self._decoder: Decoder | None = None

        self.classes = self.class_to_idx = self.samples = None
        if isinstance(data, str | os.PathLike):
            self.classes, data = _folder.scan(os.fsdecode(data))
            if self.classes is not None:
                self.class_to_idx = {name: number for number, name in enumerate(self.classes)}
        elif source is not None and hasattr(data, "to_pylist"):  # an Arrow table
            data = data.to_pylist()
        elif source is not None and is_instance(data, "pandas", "DataFrame"):
            data = data.to_dict("records")
        masks = self._recipe.masks
        fields = Fields(source, masks is not None, masks.key if masks else None)
        collate = collate_labels or torch.utils.data.default_collate
        self._feed: _feeds.Indexed | _feeds.Streamed
        if _feeds.is_indexed(data) and (batch_size or not len(data) or fields.is_sample(data[0])):
            if len(data):
                fields.check(data[0])
            if isinstance(data, list | tuple):  # a batch may hold only one of their kinds of store
                check_stores(fields.all_sources(data), options.get("storage_options"))
            self.samples, batch_size = data, batch_size or 1
            common = data, batch_size, shuffle, drop_last, self._rank, self._world_size, collate
            if sampler is None:
                self._feed = _feeds.Indexed(*common, fields)
            else:
                _check_sampler(sampler, shuffle)
                self._feed = _feeds.Sampled(*common, fields, sampler)
        elif not (hasattr(data, "__iter__") or _feeds.is_indexed(data)):
            raise TypeError(f"data must be a folder, a list or an iterable, not {data!r}")
        elif (
            shuffle
            or sampler is not None
            or (drop_last and not batch_size)
            or (world_size or 1) > 1
        ):
            if _feeds.is_indexed(data) and isinstance(data[0], Mapping) and source is None:
                fields.check(data[0])
            raise ValueError(
                "shuffle, sampler, world_size and drop_last need a folder or a list of samples; "
                f"a {type(data).__name__} has to see to those itself"
            )
        else:
            self._feed = _feeds.Streamed(data, batch_size, drop_last, collate, fields)
        self._plan = {
            "samples": None if self.samples is None else len(self.samples),
            "batch_size": batch_size,
            "shuffle": bool(shuffle) if sampler is None else "by a sampler",
            "drop_last": bool(drop_last),
            "world_size": self._world_size,
        }

        self.skipped = {}
        self._epoch = self._step = 0
        self._pass: object = None  # the unfinished iteration that those two describe
        self._iterators: weakref.WeakSet[_Batches] = weakref.WeakSet()

    def __getstate__(self) -> dict[str, Any]:
        """A copy goes on from the same place, with a stream and iterators of its own."""
        return self.__dict__ | {"_decoder": None, "_pass": None, "_iterators": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle of the first release has a number and a flag in place of these two.
        depth = state.get("_depth") or Depth(state["_prefetch"], False)
        self._on_error = "skip" if state.get("_skips") else "raise"
        self.__dict__.update(state, _iterators=weakref.WeakSet(), _depth=replace(depth))

    def __len__(self) -> int:
        """The batches of a whole epoch, which are as many on every rank."""
        return len(self._feed)

    @property
    def epoch(self) -> int:
        """The epoch that is under way, or else the next."""
        return self._epoch

    def set_epoch(self, epoch: int) -> None:
        """Choose the next pass's epoch. Without this, each pass takes the one after the last."""
        epoch = integer("epoch", epoch, 0)
        # A place from load_state_dict survives the training loop's set_epoch.
        if epoch != self._epoch or self._pass:
            self._epoch, self._step, self._pass = epoch, 0, None

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch that was yielded. One rank's state serves all."""
        return {"seed": self._seed, "epoch": self._epoch, "step": self._step, **self._plan}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass go on from there, with the same batches and draws.

        Within an epoch, another batch size, world size or number of samples is a ValueError. An
        iterable or a sampler is read again up to the place, without decoding, so it must repeat its
        order for an epoch.
        """
        seed = integer("seed", state["seed"])
        epoch, step = (integer(name, state[name], 0) for name in ("epoch", "step"))
        for name, ours in self._plan.items():
            if step and state[name] != ours:
                raise ValueError(
                    f"cannot resume within an epoch: the state has {name}={state[name]}, "
                    f"but this Loader has {ours}"
                )
        self._seed, self._epoch, self._step, self._pass = seed, epoch, step, None

    def close(self) -> None:
        """End the iterators that are still held, and their threads. A for loop ends its own."""
        for iterator in list(self._iterators):
            iterator.close()

    def __iter__(self) -> _Batches:
        iterator = self._iterate()
        self._iterators.add(iterator)
        return iterator

    def _iterate(self) -> _Batches:
        if self._decoder is None:
            self._decoder = Decoder(self._recipe, self._device, self._channels_last, self._on_error)
        decoder = self._decoder
        if self._pass:
            self.set_epoch(self._epoch + 1)
        self._pass = this_pass = object()
        self.skipped = {}
        # Positions in an iterable repeat from rank to rank.
        shard = self._feed.shard() if isinstance(self._feed, _feeds.Indexed) else self._rank
        stages = DecodingPass(decoder, self._recipe.keys(self._seed, self._epoch, shard))
        prefetches, replaces = self._depth.count > 0, self._on_error == "replace"
        place = _feeds.Pass(
            self._seed, self._epoch, self._step, decoder.surveys, prefetches, replaces
        )
        jobs = map(decoder.after_caller, self._feed.batches(place))
        with closing(run_ahead(stages, jobs, self._depth)) as batches:
            for batch in batches:
                self._report(batch)
                if self._pass is this_pass:
                    self._step += 1
                # Other ranks wait for this step's gradients, so there an empty batch counts too.
                if batch.count or self._world_size > 1:
                    decoder.hand_over(batch)
                    yield batch.items
        if self._pass is this_pass:
            self.set_epoch(self._epoch + 1)

    def _report(self, batch: Decoded) -> None:
        for index, error in batch.errors.items():
            if batch.items is None:
                advice = "on_error='skip' would leave it out"
                if self._on_error == "replace":
                    advice = "no good sample was found to replace it"
                error.add_note(f"This is sample {index}; {advice}.")
                raise error
            self.skipped[index] = error
            done = "replaced" if self._on_error == "replace" else "skipped"
            warnings.warn(f"{done} sample {index}: {error}", RuntimeWarning, stacklevel=3)

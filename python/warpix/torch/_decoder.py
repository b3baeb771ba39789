"""Turns encoded batches into tensors on a CUDA stream of their own."""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from typing import Any, Literal

import torch

from .. import _capture
from .._errors import MismatchError, hush_salvage, without_frames
from .._select import whole_source
from .._sources import gpu_of
from .._targets import choose
from .._types import Layout
from . import _labels
from ._ahead import settle
from ._draws import Numbers
from ._erasing import Noise
from ._feeds import Encoded, Fetch
from ._finishing import Finisher, finished_masks
from ._odd_images import Survey
from ._pixels import Pixels
from ._reader import Reader, without
from ._recipe import Recipe
from ._samples import LabelsAt
from ._view import Keys

OnError = Literal["raise", "skip", "replace"]

# The batches that hide a slow one hold at most so many bytes, and this share of a GPU's memory.
_MOST_BYTES_AHEAD = 1 << 30
_GPU_SHARE_AHEAD = 1 / 32


@dataclass
class Decoded:
    items: tuple[Any, ...] | None  # images, labels and perhaps geometry; None if an error is due
    count: int
    errors: dict[int, Exception]  # by the sample's index


class Decoder:
    def __init__(
        self, recipe: Recipe, device: object, channels_last: bool, on_error: OnError
    ) -> None:
        self.recipe, self.on_error = recipe, on_error
        self.surveys = on_error != "raise" and recipe.unfixed_view() is not None
        self.surveyed = recipe.unfixed_view() or 0  # the view's index
        self.device = torch.device(choose("torch", device, None, True).device)
        self.layout: Layout = "HWC" if channels_last else "CHW"
        self.finishers = [
            Finisher(view, recipe.likely_shape(view), self.device, self.layout)
            for view in recipe.views
        ]
        # PyTorch deals out a few streams in turn; the model is unlikely to have one of these.
        on_gpu = self.device.type == "cuda"
        self.stream = torch.cuda.Stream(self.device, priority=-1) if on_gpu else None
        self.bytes_ahead = _MOST_BYTES_AHEAD
        if on_gpu:
            memory = torch.cuda.get_device_properties(self.device).total_memory
            self.bytes_ahead = min(self.bytes_ahead, int(memory * _GPU_SHARE_AHEAD))

    def after_caller(self, fetch: Fetch) -> Fetch:
        """For the caller's thread, whose stream may still be writing sources on the GPU."""
        # Work that is being captured into a CUDA graph does not run, so it writes no source.
        if self.stream is None or torch.cuda.is_current_stream_capturing():
            return fetch
        ready = torch.cuda.current_stream(self.device).record_event()

        def fetch_when_ready() -> Encoded:
            encoded = fetch()
            others = (x for files in encoded.files() if not files.are_plain for x in files.sources)
            one_of_each = {type(source): source for source in map(whole_source, others)}
            if any(map(gpu_of, one_of_each.values())):
                ready.synchronize()
            return encoded

        return fetch_when_ready

    @contextmanager
    def on_own_stream(self) -> Iterator[None]:
        """For the Loader's threads."""
        if self.stream is None:
            yield
            return
        with ExitStack() as scope:
            _capture.relax(scope)
            # Memory from the model's stream could be written only after its queued work.
            torch.cuda.set_device(self.device)
            torch.cuda.set_stream(self.stream)
            yield

    def hand_over(self, decoded: Decoded) -> None:
        """Keeps the memory from our next batches until the caller's stream has finished with it."""
        if self.stream is not None and decoded.items:
            stream = torch.cuda.current_stream(self.device)
            for item in decoded.items[:2]:
                _labels.map_tensors(item, lambda tensor: tensor.record_stream(stream))


@dataclass
class _Sound:
    """A batch that has been read, and the positions of its good samples."""

    views: list[Pixels]
    labels_at: LabelsAt
    good: list[int]


class DecodingPass:
    """The stages that each batch of one pass goes through."""

    def __init__(self, decoder: Decoder, keys: list[Keys]) -> None:
        self._decoder, self._keys = decoder, keys
        self._reader = Reader(decoder.recipe, decoder.device, decoder.layout, keys)
        channel_axis = -1 if decoder.layout == "HWC" else -3
        self._survey = Survey(
            partial(self._reader.apart, decoder.surveyed), channel_axis, decoder.surveys
        )
        self._noise = Noise(keys[0].erasing)
        self._last_spare: _Sound | None = None  # one good sample, for sources that do not last

    def fetch(self, job: Fetch) -> Encoded:
        with self._decoder.on_own_stream():
            encoded = job()
            if self._decoder.on_error == "raise":
                # The data set and the labels' function take turns, as their random numbers need.
                labels: Future[Any] = Future()  # its error comes only if no file is bad
                settle(labels, lambda: encoded.labels_at(None))
                encoded.labels_at = lambda _: labels.result()
            return encoded

    def read(self, encoded: Encoded) -> list[Pixels]:
        with self._decoder.on_own_stream():
            masks = encoded.mask_sources()
            return self._reader.read(encoded.images.sources, masks, encoded.numbers)

    def most_ahead(self, encoded: Encoded, read: list[Pixels]) -> int:
        held = sum(files.held_bytes() for files in encoded.files())
        return self._decoder.bytes_ahead // max(sum(view.byte_count() for view in read) + held, 1)

    def finish(self, encoded: Encoded, read: list[Pixels]) -> Decoded:
        """The result is finished, so no stream has to wait for it."""
        decoder, count = self._decoder, len(encoded.numbers)
        with decoder.on_own_stream():
            views, failed = self._sort_out(encoded, read)
            errors = {int(encoded.indices[at]): without_frames(failed[at]) for at in sorted(failed)}
            if failed and decoder.on_error == "raise":
                return Decoded(None, 0, errors)
            good = [at for at in range(count) if at not in failed] if failed else list(range(count))
            sound, numbers = _Sound(views, encoded.labels_at, good), encoded.numbers
            kept = None
            if decoder.on_error == "replace" and count:
                self._keep_a_spare(sound)
                if not good:
                    if not (spare := self._spare(encoded)):
                        return Decoded(None, 0, errors)
                    sound, kept = spare, list(islice(cycle(spare.good), count))
                elif failed:
                    substitutes = cycle(good)
                    kept = [next(substitutes) if at in failed else at for at in range(count)]
            elif failed:
                kept, numbers = good, numbers[good]
            items = self._complete(sound, kept, numbers)
            if decoder.stream is not None:
                decoder.stream.synchronize()
            return Decoded(items, len(numbers), errors)

    def _sort_out(
        self, encoded: Encoded, views: list[Pixels]
    ) -> tuple[list[Pixels], dict[int, Exception]]:
        """The views in which all good samples lie, and the others' errors by position."""
        first, sources = views[self._decoder.surveyed], encoded.images.sources
        if self._decoder.surveys or any(
            isinstance(e, MismatchError) for e in first.errors.values()
        ):
            self._survey.count(encoded.references, max(len(sources), 1))
        failed = self._survey.sort_out(first, sources, encoded.numbers)
        if first.errors.keys() - failed.keys():  # the stack had the form of an odd image
            masks = encoded.mask_sources()
            views = self._reader.read(without(sources, failed), masks, encoded.numbers)
        for view in views:
            failed = view.errors | failed
        for view in views:
            failed = view.mask_errors | failed
        return views, failed

    def _keep_a_spare(self, sound: _Sound) -> None:
        if sound.good and not self._last_spare:
            at, labels_at = sound.good[0], sound.labels_at
            copies = [view.at([at, at]) for view in sound.views]
            self._last_spare = _Sound(copies, lambda kept: labels_at([at] * len(kept or ())), [0])

    def _spare(self, encoded: Encoded) -> _Sound | None:
        """What stands in for a batch of only bad files. Its own faults show when it is due."""
        for spare in encoded.spares:
            with hush_salvage():
                views, failed = self._sort_out(spare, self.read(spare))
            if good := [at for at in range(len(spare.numbers)) if at not in failed]:
                return _Sound(views, spare.labels_at, good)
        if not (kept := self._last_spare):
            return None
        return _Sound([view.at([0, 0]) for view in kept.views], kept.labels_at, kept.good)

    def _complete(self, sound: _Sound, kept: list[int] | None, numbers: Numbers) -> tuple[Any, ...]:
        decoder, recipe = self._decoder, self._decoder.recipe
        views = sound.views if kept is None else [view.at(kept) for view in sound.views]
        images: list[Any] = []
        for finisher, view, keys in zip(decoder.finishers, views, self._keys, strict=True):
            if len(numbers):
                images.append(finisher.finish(view.images, keys, numbers, self._noise))
            else:
                is_surveyed = len(images) == decoder.surveyed
                images.append(finisher.nothing(self._survey.usual if is_surveyed else None))

        def by_view(values: list[Any]) -> Any:
            return values if recipe.has_views else values[0]

        labels = _labels.map_tensors(sound.labels_at(kept), lambda t: t.to(decoder.device))
        if recipe.masks:
            masks = [finished_masks(v.masks, x) for v, x in zip(views, images, strict=True)]
            labels = _labels.with_masks(labels, recipe.masks.key, by_view(masks), recipe.has_views)
        if recipe.wants_geometry:
            return by_view(images), labels, by_view([view.geometry for view in views])
        return by_view(images), labels

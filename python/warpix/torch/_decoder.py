"""Turns encoded batches into tensors on a CUDA stream of their own."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .. import _capture
from .._batch import Batch
from .._errors import MismatchError, without_frames
from .._read import read_batch
from .._select import whole_source
from .._sources import gpu_of
from .._targets import choose
from . import _labels
from ._ahead import settle
from ._feeds import Encoded, Fetch
from ._odd_images import Survey
from ._recipe import Recipe

# The batches that hide a slow one hold at most so many bytes, and this share of a GPU's memory.
_MOST_BYTES_AHEAD = 1 << 30
_GPU_SHARE_AHEAD = 1 / 32


@dataclass
class Decoded:
    images: torch.Tensor
    labels: Any
    errors: dict[int, Exception]  # by sample number


class Decoder:
    def __init__(self, recipe: Recipe, device: object, channels_last: bool, skips: bool) -> None:
        self.skips = skips
        self.surveys = skips and not recipe.fixes_form()
        self._recipe = recipe
        self._channels_last = channels_last
        self._shape: tuple[int, ...] = recipe.image_shape()
        self.device = torch.device(choose("torch", device, None, True).device)
        # PyTorch deals out a few streams in turn; the model is unlikely to have one of these.
        on_gpu = self.device.type == "cuda"
        self._stream = torch.cuda.Stream(self.device, priority=-1) if on_gpu else None
        self.bytes_ahead = _MOST_BYTES_AHEAD
        if on_gpu:
            memory = torch.cuda.get_device_properties(self.device).total_memory
            self.bytes_ahead = min(self.bytes_ahead, int(memory * _GPU_SHARE_AHEAD))

    def after_caller(self, fetch: Fetch) -> Fetch:
        """For the caller's thread, whose stream may still be writing sources on the GPU."""
        # Work that is being captured into a CUDA graph does not run, so it writes no source.
        if self._stream is None or torch.cuda.is_current_stream_capturing():
            return fetch
        ready = torch.cuda.current_stream(self.device).record_event()

        def fetch_when_ready() -> Encoded:
            encoded = fetch()
            one_of_each = {type(source): source for source in map(whole_source, encoded.sources)}
            if any(map(gpu_of, one_of_each.values())):
                ready.synchronize()
            return encoded

        return fetch_when_ready

    def for_pass(self, keys: NDArray[Any]) -> "DecodingPass":
        read_apart = partial(self.read, keys, stack=False)
        return DecodingPass(
            self, keys, Survey(read_apart, -1 if self._channels_last else -3, self.surveys)
        )

    @contextmanager
    def on_own_stream(self) -> Iterator[None]:
        """For the Loader's threads."""
        with ExitStack() as scope:
            if self._stream is not None:
                _capture.relax(scope)
                # Memory from the model's stream could be written only after its queued work.
                torch.cuda.set_device(self.device)
                torch.cuda.set_stream(self._stream)
            yield

    def read(
        self,
        keys: NDArray[Any],
        sources: Sequence[Any],
        numbers: NDArray[np.int64],
        stack: bool,
    ) -> Batch:
        return read_batch(
            sources,
            on_error="collect",
            stack=stack,
            device=self.device,
            to="torch",
            layout="HWC" if self._channels_last else "CHW",
            **self._recipe.options(keys, numbers, sources),
        )

    def finish(self, survey: Survey, encoded: Encoded, batch: Batch) -> Decoded:
        """The result is finished, so no stream has to wait for it."""
        images, kept, failed = batch.stacked, None, batch.errors
        if self.surveys or any(isinstance(error, MismatchError) for error in failed.values()):
            survey.count(encoded.references, max(len(batch), 1))
        if not survey.accepts(batch):
            sound, failed = survey.sort_out(batch, encoded.sources, encoded.numbers)
            kept = list(sound)
            images = torch.stack(list(sound.values())) if kept else images[:0]
        if not len(images) and survey.usual:
            images = images.new_empty((0, *survey.usual.shape), dtype=survey.usual.dtype)
        if len(images) or survey.usual:
            images = images.movedim(-1, -3) if self._channels_last else images
            self._shape = images.shape[1:]
        else:
            images = images.new_empty((0, *self._shape))
        # Without skipping, a bad file's error is raised, and nobody sees the labels.
        labels = encoded.labels_at(kept) if self.skips or not failed else None
        labels = _labels.map_tensors(labels, lambda t: t.to(self.device))
        if self._stream is not None:
            self._stream.synchronize()
        errors = {int(encoded.numbers[index]): without_frames(failed[index]) for index in failed}
        return Decoded(images, labels, errors)

    def hand_over(self, decoded: Decoded) -> None:
        """Keeps the memory from our next batches until the caller's stream has finished with it."""
        if self._stream is not None:
            stream = torch.cuda.current_stream(self.device)
            _labels.map_tensors((decoded.images, decoded.labels), lambda t: t.record_stream(stream))


@dataclass
class DecodingPass:
    """The stages that each batch of one pass goes through."""

    decoder: Decoder
    keys: NDArray[Any]
    survey: Survey

    def fetch(self, job: Fetch) -> Encoded:
        with self.decoder.on_own_stream():
            encoded = job()
            if self.decoder.skips:
                return encoded
            # The data set and the labels' function then take turns, as their random numbers need.
            labels: Future[Any] = Future()  # its error comes only if no file is bad
            settle(labels, lambda: encoded.labels_at(None))
            return replace(encoded, labels_at=lambda _: labels.result())

    def read(self, encoded: Encoded) -> Batch:
        with self.decoder.on_own_stream():
            return self.decoder.read(self.keys, encoded.sources, encoded.numbers, True)

    def finish(self, encoded: Encoded, read: Batch) -> Decoded:
        with self.decoder.on_own_stream():
            return self.decoder.finish(self.survey, encoded, read)

    def most_ahead(self, encoded: Encoded, read: Batch) -> int:
        wholes = {id(whole): whole for whole in map(whole_source, encoded.sources)}
        held = sum(len(source) for source in wholes.values() if isinstance(source, bytes))
        return self.decoder.bytes_ahead // max(int(read.stacked.nbytes) + held, 1)

"""Turns encoded batches into tensors on a thread and a CUDA stream of their own."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from .. import _capture
from .._batch import Batch
from .._errors import without_frames
from .._read import read_batch
from .._sources import gpu_of
from .._targets import choose
from .._threads import workers
from . import _labels
from ._feeds import Encoded, Fetch
from ._odd_images import keep_commonest
from ._recipe import Recipe

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


@dataclass
class Decoded:
    images: torch.Tensor
    labels: Any
    errors: dict[int, Exception]  # by sample number


class Decoder:
    def __init__(self, recipe: Recipe, device: object, channels_last: bool) -> None:
        self._recipe = recipe
        self._channels_last = channels_last
        self._shape: tuple[int, ...] = recipe.image_shape()
        self.device = torch.device(choose("torch", device, None, True).device)
        # PyTorch deals out a few streams in turn; the model is unlikely to have one of these.
        on_gpu = self.device.type == "cuda"
        self._stream = torch.cuda.Stream(self.device, priority=-1) if on_gpu else None

    def after_caller(self, fetch: Fetch) -> Fetch:
        """For the caller's thread, whose stream may still be writing sources on the GPU."""
        # Work that is being captured into a CUDA graph does not run, so it writes no source.
        if self._stream is None or torch.cuda.is_current_stream_capturing():
            return fetch
        ready = torch.cuda.current_stream(self.device).record_event()

        def fetch_when_ready() -> Encoded:
            encoded = fetch()
            one_of_each = {type(source): source for source in encoded.sources}
            if any(map(gpu_of, one_of_each.values())):
                ready.synchronize()
            return encoded

        return fetch_when_ready

    def decode(self, keys: NDArray[Any], fetch: Fetch) -> Decoded:
        """For the decoding thread. The result is finished, so no stream has to wait for it."""
        with ExitStack() as scope:
            if self._stream is not None:
                _capture.relax(scope)
                # Memory from the model's stream could be written only after its queued work.
                torch.cuda.set_device(self.device)
                torch.cuda.set_stream(self._stream)
            return self._decode(keys, fetch())

    def _read(
        self,
        keys: NDArray[Any],
        sources: Sequence[Any],
        numbers: NDArray[np.int64],
        stack: bool,
        **changes: Any,
    ) -> Batch:
        return read_batch(
            sources,
            on_error="collect",
            stack=stack,
            device=self.device,
            to="torch",
            layout="HWC" if self._channels_last else "CHW",
            **self._recipe.options(keys, numbers) | changes,
        )

    def _keep_commonest(
        self, keys: NDArray[Any], encoded: Encoded, batch: Batch
    ) -> tuple[dict[int, torch.Tensor], dict[int, Exception]]:
        # Without salvage, since a damaged image must not outvote a sound one.
        def read_again(places: list[int]) -> Batch:
            sources = [encoded.sources[place] for place in places]
            return self._read(keys, sources, encoded.numbers[places], False, salvage=False)

        def read_references() -> Batch:
            sources = encoded.references()
            return self._read(
                keys, sources, np.arange(len(sources), dtype=np.int64), False, salvage=False
            )

        return keep_commonest(batch, encoded.sources, read_again, read_references)

    def _decode(self, keys: NDArray[Any], encoded: Encoded) -> Decoded:
        batch = self._read(keys, encoded.sources, encoded.numbers, True)
        images, kept, failed = batch.stacked, None, batch.errors
        if failed:
            sound, failed = self._keep_commonest(keys, encoded, batch)
            kept = list(sound)
            images = torch.stack(list(sound.values())) if kept else images[:0]
        if len(images):
            images = images.movedim(-1, -3) if self._channels_last else images
            self._shape = images.shape[1:]
        else:
            images = images.new_empty((0, *self._shape))
        labels = _labels.map_tensors(encoded.labels_at(kept), lambda t: t.to(self.device))
        if self._stream is not None:
            self._stream.synchronize()
        errors = {int(encoded.numbers[index]): without_frames(failed[index]) for index in failed}
        return Decoded(images, labels, errors)

    def hand_over(self, decoded: Decoded) -> None:
        """Keeps the memory from our next batches until the caller's stream has finished with it."""
        if self._stream is not None:
            stream = torch.cuda.current_stream(self.device)
            _labels.map_tensors((decoded.images, decoded.labels), lambda t: t.record_stream(stream))


def map_ahead(
    work: Callable[[_Job], _Result], jobs: Iterator[_Job], depth: int
) -> Generator[_Result, None, None]:
    """map(), with `work` up to `depth` jobs ahead on a thread that ends with this generator.

    `jobs` advances on the caller's thread, where Ctrl-C can interrupt an iterable that hangs.
    """
    pending: deque[Future[_Result]] = deque()
    with ExitStack() as scope:
        scope.callback(pending.clear)
        pool = scope.enter_context(workers(1, "warpix-loader"))
        while True:
            try:
                job = next(jobs)
            except StopIteration:
                break
            except Exception as error:  # is due after the batches before it
                pending.append(Future())
                pending[-1].set_exception(error)
                break
            pending.append(pool.submit(work, job))
            if len(pending) > depth:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

"""Turns encoded batches into tensors on a thread and a CUDA stream of their own."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from numpy.typing import NDArray

from .. import _capture
from .._read import read_batch
from .._sources import gpu_of
from .._targets import choose
from .._threads import workers
from . import _labels
from ._feeds import Encoded, Fetch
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

    def _decode(self, keys: NDArray[Any], encoded: Encoded) -> Decoded:
        batch = read_batch(
            encoded.sources,
            on_error="collect",
            stack=True,
            device=self.device,
            to="torch",
            layout="HWC" if self._channels_last else "CHW",
            **self._recipe.options(keys, encoded.numbers),
        )
        images, kept = batch.stacked, None
        if batch.errors:
            kept = [index for index in range(len(batch)) if index not in batch.errors]
            images = torch.stack([images[index] for index in kept]) if kept else images[:0]
        if len(images):
            images = images.movedim(-1, -3) if self._channels_last else images
            self._shape = images.shape[1:]
        else:
            images = images.new_empty((0, *self._shape))
        labels = _labels.map_tensors(encoded.labels_at(kept), lambda t: t.to(self.device))
        if self._stream is not None:
            self._stream.synchronize()
        errors = {int(encoded.numbers[index]): error for index, error in batch.errors.items()}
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

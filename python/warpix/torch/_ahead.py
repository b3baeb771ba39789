"""Works on the next batches while the model runs, and gives them back in order.

A batch is fetched, read and finished. Only fetching and finishing touch the user's data set and
labels, and one thread does both in order. Other threads read, so a slow file holds up no later
batch.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Protocol

from .._threads import workers
from ._feeds import Encoded, Fetch

MOST_AHEAD = 32
_MOST_READERS = 8
# A batch that later ones have overtaken counts as slow once it has taken this many seconds.
_SLOW = 0.01
# A fetch that holds up a batch for this many seconds may be waiting for that batch's consumer.
_STUCK = 10.0


class Stages(Protocol):
    def fetch(self, job: Fetch) -> Encoded: ...
    def read(self, encoded: Encoded) -> Any: ...
    def finish(self, encoded: Encoded, read: Any) -> Any: ...
    def most_ahead(self, encoded: Encoded, read: Any) -> int:
        """How many batches like this one may be held."""


@dataclass
class Depth:
    """How many batches are under way beside the one that is due. It lasts from pass to pass."""

    least: int
    grows: bool
    extra: int = 0
    most: int = MOST_AHEAD  # what the largest batch so far allows

    @property
    def count(self) -> int:
        return max(self.least, min(self.least + self.extra, self.most))


@dataclass
class _Flight:
    """One batch on its way.

    Its futures get no callbacks: a future keeps those, and the cycle would hold the images until
    the garbage collector runs.
    """

    read: Future[tuple[Encoded, Any]] = field(default_factory=Future)
    finished: Future[Any] = field(default_factory=Future)
    read_since: float | None = None


def settle(future: Future[Any], work: Callable[[], Any]) -> None:
    try:
        result = work()
    except BaseException as error:
        future.set_exception(error)
    else:
        future.set_result(result)


class _Pipeline:
    def __init__(self, stages: Stages, depth: Depth, scope: ExitStack) -> None:
        self._stages, self._depth = stages, depth
        self._in_order = scope.enter_context(workers(1, "warpix-loader"))
        self._readers = scope.enter_context(workers(_MOST_READERS, "warpix-reader"))
        self._unfetched: deque[tuple[_Flight, Fetch]] = deque()
        self._unfinished: deque[_Flight] = deque()
        self._may_fetch = True  # not while that could change the sources of an unfinished batch
        self._reads_aside = os.environ.get("WARPIX_THREADS") != "1"
        self._finishing = threading.Lock()
        self._ended = False
        scope.callback(setattr, self, "_ended", True)

    def start(self, job: Fetch) -> _Flight:
        flight = _Flight()
        self._unfetched.append((flight, job))
        self._in_order.submit(self._advance)
        return flight

    def _advance(self) -> None:
        """Does all that the thread of the data set and labels can do for now."""
        while not self._ended:
            if self._finish_oldest():
                continue
            if not self._unfetched or (self._unfinished and not self._may_fetch):
                return
            self._fetch(*self._unfetched.popleft())

    def _fetch(self, flight: _Flight, job: Fetch) -> None:
        self._unfinished.append(flight)
        try:
            encoded = self._stages.fetch(job)
            self._may_fetch = self._reads_aside and encoded.lasts()
            if self._may_fetch:
                self._readers.submit(self._read_aside, flight, encoded)
            else:
                flight.read.set_result(self._read(flight, encoded))
        except BaseException as error:
            flight.read.set_exception(error)

    def _read(self, flight: _Flight, encoded: Encoded) -> tuple[Encoded, Any]:
        flight.read_since = time.monotonic()
        read = self._stages.read(encoded)
        most = self._stages.most_ahead(encoded, read)
        self._depth.most = min(self._depth.most, most)
        return encoded, read

    def _read_aside(self, flight: _Flight, encoded: Encoded) -> None:
        settle(flight.read, lambda: self._read(flight, encoded))
        try:
            self._in_order.submit(self._advance)
        except RuntimeError as error:  # the pass, or Python, is ending
            with suppress(InvalidStateError):
                flight.finished.set_exception(error)

    def _finish_oldest(self) -> bool:
        with self._finishing:
            if not self._unfinished or not self._unfinished[0].read.done():
                return False
            flight = self._unfinished.popleft()
            settle(flight.finished, lambda: self._stages.finish(*flight.read.result()))
            return True

    def await_finish(self, flight: _Flight) -> None:
        """A data set may wait for the caller, who waits for this batch. Then a reader finishes
        it, and from there on each batch is finished before the next is fetched."""
        while not flight.finished.done():
            was_read = flight.read.done()
            with suppress(TimeoutError):
                flight.finished.exception(_STUCK)
            if was_read and not flight.finished.done() and not self._finishing.locked():
                self._reads_aside = False
                self._readers.submit(self._finish_oldest)


def _is_overtaken(pending: deque[_Flight], step_seconds: float) -> bool:
    """Waits until the first batch is read, or until one more under way would help to hide it."""
    first = pending[0]
    while not first.read.done():
        busy = [flight.read for flight in islice(pending, 1, None) if not flight.read.done()]
        age = time.monotonic() - (first.read_since or time.monotonic())
        if not busy and age > max(_SLOW, step_seconds * (len(pending) - 1)):
            return not pending[-1].read.exception()
        wait([first.read, *busy], _SLOW, FIRST_COMPLETED)
    return False


def run_ahead(stages: Stages, jobs: Iterator[Fetch], depth: Depth) -> Generator[Any, None, None]:
    """Yields each job's finished batch. Its threads end with this generator.

    `jobs` advances on the caller's thread, where Ctrl-C can interrupt an iterable that hangs.
    """
    pending: deque[_Flight] = deque()
    more, step_seconds = True, 0.0
    with ExitStack() as scope:
        scope.callback(pending.clear)
        pipeline = _Pipeline(stages, depth, scope)
        while more or pending:
            if more and len(pending) <= depth.count:
                try:
                    pending.append(pipeline.start(next(jobs)))
                except StopIteration:
                    more = False
                except Exception as error:  # is due after the batches before it
                    more = False
                    pending.append(_Flight())
                    pending[-1].finished.set_exception(error)
            elif (
                more
                and depth.grows
                and _is_overtaken(pending, step_seconds)
                and depth.count < depth.most
            ):
                depth.extra += 1
            else:
                pipeline.await_finish(pending[0])
                due = time.monotonic()
                yield pending.popleft().finished.result()
                step_seconds = time.monotonic() - due

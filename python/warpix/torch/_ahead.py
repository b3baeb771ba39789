"""Works on the next batches while the model runs, and gives them back in order.

A batch is fetched, read and finished. Only fetching and finishing touch the user's data set and
labels, and one thread does both in order. Other threads read, so a slow file holds up no later
batch.
"""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Protocol

from .._threads import workers
from ._feeds import Encoded, Fetch

MOST_AHEAD = 32
_MOST_READERS = 8
# A batch that later ones have overtaken counts as slow once it has taken this many seconds.
_SLOW = 0.01


class Stages(Protocol):
    def fetch(self, job: Fetch) -> Encoded: ...
    def read(self, encoded: Encoded) -> Any: ...
    def finish(self, encoded: Encoded, read: Any) -> Any: ...
    def most_ahead(self, read: Any) -> int:
        """How many batches like this one may be held."""


@dataclass
class Depth:
    """How many batches are under way beside the one that is due. It lasts from pass to pass."""

    count: int
    grows: bool


@dataclass
class _Flight:
    """One batch on its way."""

    # The next batch may be fetched, which can change sources that do not last.
    released: Future[None] = field(default_factory=Future)
    read: Future[tuple[Encoded, Any]] = field(default_factory=Future)
    finished: Future[Any] = field(default_factory=Future)
    read_since: float | None = None


def _settle(future: Future[Any], work: Callable[[], Any]) -> None:
    try:
        result = work()
    except BaseException as error:
        future.set_exception(error)
    else:
        future.set_result(result)


def _hand(pool: Executor, future: Future[Any], work: Callable[[], Any]) -> None:
    try:
        pool.submit(_settle, future, work)
    except RuntimeError as error:  # the pass, or Python, is ending
        future.set_exception(error)


class _Pipeline:
    def __init__(self, stages: Stages, scope: ExitStack) -> None:
        self._stages = stages
        self._in_order = scope.enter_context(workers(1, "warpix-loader"))
        self._readers = scope.enter_context(workers(_MOST_READERS, "warpix-reader"))
        self._released: Future[Any] = Future()
        self._released.set_result(None)
        self._finished = self._released

    def start(self, job: Fetch) -> _Flight:
        flight, fetched = _Flight(), Future[Encoded]()

        def read() -> tuple[Encoded, Any]:
            encoded = fetched.result()
            flight.read_since = time.monotonic()
            return encoded, self._stages.read(encoded)

        def pass_on(_: object) -> None:
            if not fetched.exception() and fetched.result().lasts():
                _hand(self._readers, flight.read, read)
                flight.released.set_result(None)
            else:
                flight.finished.add_done_callback(lambda _: flight.released.set_result(None))
                _hand(self._in_order, flight.read, read)

        def finish(_: object) -> None:
            _hand(
                self._in_order, flight.finished, lambda: self._stages.finish(*flight.read.result())
            )

        fetched.add_done_callback(pass_on)
        self._finished.add_done_callback(lambda _: flight.read.add_done_callback(finish))
        self._released.add_done_callback(
            lambda _: _hand(self._in_order, fetched, lambda: self._stages.fetch(job))
        )
        self._released, self._finished = flight.released, flight.finished
        return flight


def _needs_more(pending: deque[_Flight], stages: Stages, step_seconds: float) -> bool:
    """Waits until the first batch is read, or until one more under way would help to hide it."""
    first, last = pending[0], pending[-1]
    while not first.read.done():
        busy = [flight.read for flight in islice(pending, 1, None) if not flight.read.done()]
        age = time.monotonic() - (first.read_since or time.monotonic())
        if not busy and age > max(_SLOW, step_seconds * (len(pending) - 1)):
            return not last.read.exception() and len(pending) <= stages.most_ahead(
                last.read.result()[1]
            )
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
        pipeline = _Pipeline(stages, scope)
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
            elif more and depth.grows and _needs_more(pending, stages, step_seconds):
                depth.count += 1
            else:
                pending[0].finished.exception()
                due = time.monotonic()
                yield pending.popleft().finished.result()
                step_seconds = time.monotonic() - due

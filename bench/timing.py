"""One way to time everything, and the record that it leaves."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

MOST_RUNS = 300
SLOW_SECONDS = 0.1


@dataclass(frozen=True)
class Row:
    workload: str
    who: str
    seconds: float
    note: str = ""

    def __str__(self) -> str:
        line = f"  {self.workload:20} {self.who:38}{self.seconds * 1e3:10.3f} ms  {self.note}"
        return line.rstrip()


def median_seconds(work: Callable[[], object], budget: float = 0.15, least_runs: int = 5) -> float:
    """The median time of `work`, which must wait for its result, over about `budget` seconds.

    Each result lives until the next replaces it, as in a user's loop, so freeing is timed too.
    Two results exist at that moment, hence at least two runs to warm the memory pools.
    """
    _result = None
    times: list[float] = []
    for seconds, runs in [(budget / 4, 2), (budget, least_runs)]:
        times.clear()
        end = time.perf_counter() + seconds
        while len(times) < runs or (time.perf_counter() < end and len(times) < MOST_RUNS):
            start = time.perf_counter()
            _result = work()
            times.append(time.perf_counter() - start)
    return statistics.median(times)


def seconds_of_any(work: Callable[[], object]) -> float:
    """`median_seconds`, but work that is slow twice in a row gets the better of those times."""
    times: list[float] = []
    while len(times) < 2:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
        if times[-1] < SLOW_SECONDS:
            return median_seconds(work, least_runs=3)
    return min(times)

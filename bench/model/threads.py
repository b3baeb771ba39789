"""A service's load: threads that each decode one image at a time. A row is the time per image."""

import statistics
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import warpix as wx
from bench.timing import Row

WORKLOAD = "threads"
ONE, EIGHT = "warpix, 1 thread", "warpix, 8 threads"
ROUNDS = 3


def _seconds_per_image(files: list[bytes], threads: int, seconds: float) -> float:
    ready = threading.Barrier(threads)

    def serve(thread: int) -> tuple[float, float, int]:
        first = thread * len(files) // threads
        requests, count = cycle(files[first:] + files[:first]), 0
        ready.wait()
        start = time.perf_counter()
        while not count or time.perf_counter() < start + seconds:
            wx.read(next(requests), mode="RGB", device="cuda")
            count += 1
        return start, time.perf_counter(), count

    with ThreadPoolExecutor(threads) as pool:
        starts, ends, counts = zip(*pool.map(serve, range(threads)), strict=True)
    return (max(ends) - min(starts)) / sum(counts)


def time_threads(files: list[bytes], seconds: float = 0.25) -> Iterator[Row]:
    times: dict[str, list[float]] = {EIGHT: [], ONE: []}
    for _ in range(1 + ROUNDS):
        times[EIGHT].append(_seconds_per_image(files, 8, seconds))
        times[ONE].append(_seconds_per_image(files, 1, seconds))
    for who, (_warm_up, *rounds) in times.items():
        yield Row(WORKLOAD, who, statistics.median(rounds))

"""Costs as ratios to other work that the same test does, so that no machine is too slow for them.

All times are the processor's, which other programs hardly change.
"""

import contextlib
import functools
import signal
import threading
import time

import numpy as np

import warpix as wx
from support import tiffs


def cost_of(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def assert_within(cost, times, reference):
    """That `cost` is at most that of running `reference` so many times, of which few need run."""
    start = time.process_time()
    for _ in range(times):
        reference()
        if time.process_time() - start >= cost:
            return
    allowed = time.process_time() - start
    raise AssertionError(f"the work took {cost:.3f} s, and its reference only {allowed:.3f} s")


@functools.cache
def _megapixel():
    rows = np.random.default_rng(0).integers(0, 256, (16, 1024), np.uint8)
    tags = tiffs.layout_tags((1, 1024, 1024, 1), "u1", "lzw", rows=len(rows))
    return tiffs.tiff(tiffs.Page(tags, [tiffs.compress(rows.tobytes(), "lzw")] * 64))


@contextlib.contextmanager
def cheaper_than_decoding(*, megapixels):
    """The block must cost less than decoding so much LZW noise on the CPU."""
    reference = functools.partial(wx.read, _megapixel(), device="cpu")
    start = time.process_time()
    yield
    assert_within(time.process_time() - start, megapixels, reference)


@contextlib.contextmanager
def signal_after(cost, number):
    """Sends the signal once the block has cost so much, from a thread that needs the GIL for it."""
    start, ended = time.process_time(), threading.Event()

    def watch():
        while not ended.wait(0.001):
            if time.process_time() - start > cost:
                signal.raise_signal(number)
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()

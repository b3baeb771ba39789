"""Threads of ours that call the library, and stop waiting when their results are not wanted."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from . import _core


@contextmanager
def workers(count: int, name: str) -> Iterator[ThreadPoolExecutor]:
    """A pool that cancels its threads' library calls when the block ends.

    Only the main thread sees Ctrl-C, so these would else go on waiting for a server or a pipe.
    """
    stop, own_threads = bytearray(1), set()

    def start() -> None:
        own_threads.add(threading.get_ident())
        _core.stop_when(stop)

    pool = ThreadPoolExecutor(count, name, start)
    interrupted = False
    try:
        yield pool
    except KeyboardInterrupt:
        interrupted = True  # a thread may hang in the user's own code, which we cannot cancel
        raise
    finally:
        stop[0] = 1
        # The garbage collector may close a generator with this block on one of these threads.
        wait = not interrupted and threading.get_ident() not in own_threads
        pool.shutdown(wait=wait, cancel_futures=True)

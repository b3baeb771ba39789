"""Keeps the PyTorch and CuPy calls that we make from invalidating another thread's CUDA graph.

While any thread captures in CUDA's default mode, allocating and waiting are forbidden on every
thread that has not chosen the relaxed mode. The C library chooses it for its own calls.
"""

import ctypes
import functools
from collections.abc import Callable
from contextlib import ExitStack

_RELAXED = 2


@functools.cache
def _exchange_mode() -> Callable[[object], int]:
    return ctypes.CDLL("libcuda.so.1").cuThreadExchangeStreamCaptureMode


def relax(scope: ExitStack) -> None:
    """Puts this thread into the relaxed mode until `scope` ends. CUDA must have started."""
    mode = ctypes.byref(ctypes.c_int(_RELAXED))
    _exchange_mode()(mode)
    scope.callback(_exchange_mode(), mode)

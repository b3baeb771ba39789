"""The option `other`: calls the user's decoder, and brings what it gives into one form."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from . import _pillow
from ._arrays import asarray
from ._core import Array, thread_count
from ._errors import LimitError, NoMemoryError, without_frames
from ._frameworks import is_instance
from ._types import Other

_BYTES_PER_THREAD = 16 << 10  # fewer are decoded sooner than a thread starts


def decode_all(
    other: Other,
    files: list[bytes],
    orient: bool,
    wants_alpha: bool,
    max_pixels: int,
) -> list[Array | BaseException | None]:
    """For each file its pixels, what `other` raised, or None if it declined."""
    answers: list[Array | BaseException | None] = [None] * len(files)
    outer = sys.exception()
    decode: Callable[[bytes], object] = _pillow.open_image if isinstance(other, str) else other
    keeps_key = wants_alpha or isinstance(other, str)
    waiting = deque(enumerate(files))

    def work() -> None:
        while True:
            try:
                index, data = waiting.popleft()
            except IndexError:
                return
            try:
                answers[index] = _pixels(decode(data), orient, keeps_key, max_pixels)
            except Exception as cause:
                answers[index] = without_frames(cause, outer)
            except BaseException as cause:
                answers[index] = cause
                waiting.clear()

    threads = []
    try:
        with suppress(RuntimeError):  # no thread starts at shutdown, or above the system's limit
            for _ in range(_thread_count(files) - 1):
                thread = threading.Thread(target=work, name="warpix-other")
                thread.start()
                threads.append(thread)
        work()
        _raise_exit(answers)  # Ctrl-C waits for no thread, since `other` may hang in it
        for thread in threads:
            thread.join()
    finally:
        waiting.clear()
    _raise_exit(answers)
    return answers


def _raise_exit(answers: list[Array | BaseException | None]) -> None:
    for answer in answers:
        if isinstance(answer, BaseException) and not isinstance(answer, Exception):
            raise answer


def _thread_count(files: list[bytes]) -> int:
    wanted = os.environ.get("WARPIX_THREADS", "")
    cores = (int(wanted) if wanted.isdecimal() else 0) or thread_count()
    return min(cores, len(files), sum(map(len, files)) // _BYTES_PER_THREAD)


def _pixels(decoded: Any, orient: bool, keeps_key: bool, max_pixels: int) -> Array | None:
    if decoded is None:
        return None
    if is_instance(decoded, "PIL.Image", "Image"):
        _pillow.check_size(decoded, max_pixels)
        decoded = _pillow.plain_pixels(decoded, orient, keeps_key)
    host = asarray(decoded, "cpu").numpy()
    if host.ndim not in (2, 3) or host.size == 0:
        raise ValueError(f"its result must have the shape (H, W) or (H, W, C), not {host.shape}")
    # A decoder may fill the same memory for its next file.
    return asarray(host.copy())


def with_cause(error: Exception, causes: dict[int, Any], index: int) -> Exception:
    """Adds what the user's function raised to our own refusal, which names the source."""
    if isinstance(cause := causes.get(index), tuple):
        return blame(error, cause[1], cause[0])
    return error if cause is None else blame(error, cause)


def blame(error: Exception, cause: Exception, option: str = "other") -> Exception:
    kind = type(error)
    if isinstance(cause, MemoryError):
        kind = NoMemoryError
    elif isinstance(cause, LimitError) or is_instance(cause, "PIL.Image", "DecompressionBombError"):
        kind = LimitError
    both = kind(f"{error}; {option}= failed on it: {type(cause).__name__}: {cause}")
    both.__cause__ = cause
    return both

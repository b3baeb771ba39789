"""The option `other`: calls the user's decoder, and brings what it gives into one form."""

import importlib
import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from ._arrays import asarray
from ._core import Array, thread_count
from ._errors import LimitError, NoMemoryError, without_frames
from ._frameworks import is_instance

_BYTES_PER_THREAD = 16 << 10  # fewer are decoded sooner than a thread starts
# Pillow's modes whose array is grey or RGB, with or without alpha.
_PLAIN_MODES = ("L", "LA", "RGB", "RGBA", "F", "I", "I;16", "I;16L", "I;16B", "I;16N")
_CONVERSIONS = {"1": "L", "La": "LA", "PA": "RGBA", "RGBa": "RGBA"}


def decode_all(
    other: Callable[[bytes], object],
    files: list[bytes],
    orient: bool,
    wants_alpha: bool,
    max_pixels: int,
) -> list[Array | BaseException | None]:
    """For each file its pixels, what `other` raised, or None if it declined."""
    answers: list[Array | BaseException | None] = [None] * len(files)
    outer = sys.exception()
    waiting = deque(enumerate(files))

    def work() -> None:
        while True:
            try:
                index, data = waiting.popleft()
            except IndexError:
                return
            try:
                answers[index] = _pixels(other(data), orient, wants_alpha, max_pixels)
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


def check_size(image: Any, max_pixels: int | None) -> None:
    """Refuses a Pillow image, which is not decoded until its pixels are asked for."""
    if max_pixels is not None and image.width * image.height > max_pixels:
        raise LimitError(
            f"an image of {image.height} x {image.width} pixels is above the limit of "
            f"{max_pixels}; max_pixels raises the limit"
        )


def _pixels(decoded: Any, orient: bool, wants_alpha: bool, max_pixels: int) -> Array | None:
    if decoded is None:
        return None
    if is_instance(decoded, "PIL.Image", "Image"):
        check_size(decoded, max_pixels)
        decoded = np.asarray(_plain_image(decoded, orient, wants_alpha))
    host = asarray(decoded, "cpu").numpy()
    if host.ndim not in (2, 3) or host.size == 0:
        raise ValueError(f"its result must have the shape (H, W) or (H, W, C), not {host.shape}")
    # A decoder may fill the same memory for its next file.
    return asarray(host.copy())


def _plain_image(image: Any, orient: bool, wants_alpha: bool) -> Any:
    image.load()  # NumPy would hide an error; the mode and the transparency may also change
    if orient:
        image = importlib.import_module("PIL.ImageOps").exif_transpose(image)
    keyed = "transparency" in image.info and image.mode in ("1", "L", "RGB")
    if image.mode == "P":
        clear = "transparency" in image.info or image.palette.mode == "RGBA"
        return image.convert("RGBA" if clear else "RGB")
    if keyed and wants_alpha:
        return image.convert("RGBA")
    if image.mode in _PLAIN_MODES:
        return image
    return image.convert(_CONVERSIONS.get(image.mode, "RGB"))


def with_cause(error: Exception, causes: dict[int, Exception], index: int) -> Exception:
    """Adds what `other` raised to our own refusal, which names the source."""
    if index not in causes:
        return error
    cause = causes[index]
    kind = type(error)
    if isinstance(cause, MemoryError):
        kind = NoMemoryError
    elif isinstance(cause, LimitError) or is_instance(cause, "PIL.Image", "DecompressionBombError"):
        kind = LimitError
    both = kind(f"{error}; other= failed on it: {type(cause).__name__}: {cause}")
    both.__cause__ = cause
    return both

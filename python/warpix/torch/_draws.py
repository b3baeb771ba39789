"""Random numbers that depend only on a key and a sample's number."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]
Floats = NDArray[np.float64]

_GAMMA, _FIRST, _SECOND = np.array(
    [0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB], "u8"
)
_11, _27, _30, _31 = np.array([11, 27, 30, 31], "u8")


def bits(key: np.uint64, numbers: Numbers) -> NDArray[np.uint64]:
    """The outputs of SplitMix64 at these positions, which need no others to be computed."""
    state: NDArray[np.uint64] = numbers.view(np.uint64) * _GAMMA
    state += key
    state ^= state >> _30
    state *= _FIRST
    state ^= state >> _27
    state *= _SECOND
    state ^= state >> _31
    return state


def uniform(key: np.uint64, numbers: Numbers) -> Floats:
    """One number in [0, 1) for each sample."""
    drawn: Floats = (bits(key, numbers) >> _11).view(np.int64) * 2.0**-53
    return drawn


def uniforms(key: np.uint64, numbers: Numbers, count: int) -> Floats:
    """`count` rows of those."""
    return uniform(key, numbers * count + np.arange(count, dtype=np.int64)[:, None])


def below(limit: Any, drawn: Floats) -> NDArray[np.intp]:
    """Uniform integers from 0 up to, but without, `limit`."""
    integers: NDArray[np.intp] = (drawn * limit).astype(np.intp)
    return integers

"""Checks of the Loader's arguments, whose errors name the argument."""

import difflib
import math
import operator
from collections.abc import Collection, Iterable
from numbers import Real
from typing import Any


def integer(name: str, value: Any, least: int | None = None) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if least is not None and value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return operator.index(value)


def number(name: str, value: Any, least: float = -math.inf, most: float = math.inf) -> float:
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not (least <= float(value) <= most and math.isfinite(value)):
        bounds = f"from {least:g} to {most:g}" if most < math.inf else f"at least {least:g}"
        raise ValueError(f"{name} must be {bounds if least > -math.inf else 'finite'}, not {value}")
    return float(value)


def interval(name: str, value: Any, least: float, most: float = math.inf) -> tuple[float, float]:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise TypeError(f"{name} must be (least, most), not {value!r}")
    low, high = (number(name, end, least, most) for end in value)
    if low > high:
        raise ValueError(f"{name} must be (least, most), not {value!r}")
    return low, high


def check_keys(owner: str, keys: Iterable[Any], known: Collection[str]) -> None:
    for key in keys:
        if key not in known:
            close = difflib.get_close_matches(str(key), known, 1, 0.7)
            advice = f"; did you mean {close[0]!r}?" if close else ""
            raise TypeError(f"{owner} takes no {key!r}{advice}")

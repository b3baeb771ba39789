"""Checks of one option's value, whose errors name the option."""

import math
import operator
from collections.abc import Mapping
from numbers import Real
from typing import Any, TypeVar

import numpy as np

_Value = TypeVar("_Value")


def wrong_type(name: str, expectation: str, value: object) -> TypeError:
    return TypeError(f"{name} must be {expectation}, not {type(value).__name__}")


def integer(name: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool | np.bool_) or not hasattr(value, "__index__"):
        raise wrong_type(name, "an integer", value)
    if not least <= (number := operator.index(value)) <= most:
        raise ValueError(f"{name} must be from {least} to {most}, not {number}")
    return number


def real(name: str, value: Any) -> float:
    if isinstance(value, bool | np.bool_) or not hasattr(value, "__float__"):
        raise wrong_type(name, "a number", value)
    return float(value)


def positive(name: str, value: Any) -> float:
    if not 0 < (number := real(name, value)) < math.inf:
        raise ValueError(f"{name} must be positive and finite, not {number}")
    return number


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, int | np.bool_ | np.integer):
        raise wrong_type(name, "True or False", value)
    return bool(value)


def choice(name: str, value: Any, choices: Mapping[Any, _Value]) -> _Value:
    """Text counts in either case. The message lists the choices that are text."""
    key = value.lower() if isinstance(value, str) else value
    if isinstance(key, str | int | np.integer | tuple) and key in choices:
        return choices[key]
    *most, last = (repr(known) for known in choices if isinstance(known, str))
    problem = ValueError if isinstance(key, str | int | np.integer | tuple) else TypeError
    raise problem(f"{name} must be {', '.join(most)} or {last}, not {value!r}")


def items(name: str, value: Any, expectation: str, *lengths: int) -> tuple[Any, ...]:
    if isinstance(value, str | bytes) or not hasattr(value, "__iter__"):
        raise wrong_type(name, expectation, value)
    found = tuple(value)
    if lengths and len(found) not in lengths:
        raise ValueError(f"{name} must be {expectation}, but has {len(found)} items")
    return found


def colour(name: str, value: Any) -> tuple[int, ...]:
    """Red, green and blue, of which one number gives all three."""
    is_grey = hasattr(value, "__index__") and not getattr(value, "ndim", 0)
    levels = (
        (value,) * 3 if is_grey else items(name, value, "a grey level or (red, green, blue)", 3)
    )
    return tuple(integer(f"{name}'s levels", level, 0, 255) for level in levels)


def fill_colour(value: Any) -> tuple[float, ...]:
    """The values of a colour; none for what may be one number."""
    plain = value.tolist() if getattr(value, "ndim", 0) == 1 and len(value) > 1 else value
    if not isinstance(plain, tuple | list):
        return ()
    if not all(isinstance(level, Real) for level in plain):
        raise wrong_type("fill", "one real number, or a colour", value)
    if not 2 <= len(plain) <= 4:
        raise ValueError(f"a colour as fill needs 2 to 4 values, not {len(plain)}")
    return tuple(map(float, plain))


def bounds(value: Any) -> tuple[float, ...]:
    value = value.tolist() if hasattr(value, "tolist") else value
    sides = items("bounds", value, "(left, bottom, right, top)", 4)
    return tuple(real("each of bounds", side) for side in sides)


def mapping(name: str, value: Any) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise wrong_type(name, "a dict", value)
    return value


def binary(name: str, value: Any) -> bytes:
    if not isinstance(value, bytes | bytearray | memoryview):
        raise wrong_type(name, "bytes", value)
    return bytes(value)


def text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise wrong_type(name, "a string", value)
    if "\0" in value:
        raise ValueError(f"{name} holds a NUL character")
    return value

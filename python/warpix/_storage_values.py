"""The spellings and values of storage options. No message quotes a value."""

import math
import numbers
import os
from collections.abc import Mapping
from typing import Any

_SPELLINGS = {
    "key": ("aws_access_key_id", "access_key_id", "access_key", "username"),
    "secret": ("aws_secret_access_key", "secret_access_key", "secret_key", "password"),
    "token": ("aws_session_token", "session_token"),
    "profile": ("profile_name", "aws_profile"),
    "region": ("region_name", "aws_region"),
    "endpoint_url": ("endpoint", "aws_endpoint_url", "aws_endpoint"),
    "anon": ("anonymous",),
}
ALIASES = {alias: name for name, aliases in _SPELLINGS.items() for alias in aliases}
_LARGEST_COUNT = 2**31 - 1
_LARGEST_SIZE = 2**64 - 1


class Same:
    """Is equal for the same object, which need not be hashable."""

    def __init__(self, value: Any) -> None:
        self.value = value
        # Each look-up of a method makes a new object.
        parts = (value.__self__, value.__func__) if hasattr(value, "__func__") else (value,)
        self._key = tuple(map(id, parts))

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and self._key == other._key


def expect(holds: bool, label: str, kind: str, value: object) -> None:
    if not holds:
        raise TypeError(f"{label} must be {kind}, not {type(value).__name__}")


def flag(label: str, value: Any) -> bool:
    expect(value in (True, False), label, "True or False", value)
    return bool(value)


def count(label: str, value: Any, least: int = 1, most: int = _LARGEST_COUNT) -> int:
    expect(isinstance(value, numbers.Integral) and value is not True, label, "an integer", value)
    if value < least:
        raise ValueError(f"{label} must be at least {least}")
    return min(int(value), most)


def size(label: str, value: Any) -> int:
    return count(label, value, most=_LARGEST_SIZE)


def seconds(label: str, value: Any) -> float:
    is_number = isinstance(value, numbers.Real) and value is not True
    expect(is_number, label, "a number of seconds", value)
    if not 0 < value < math.inf:
        raise ValueError(f"{label} must be positive and finite")
    return float(value)


def path(label: str, value: Any) -> bytes:
    expect(isinstance(value, str | bytes | os.PathLike), label, "a path", value)
    return os.fsencode(value)


def function(label: str, value: Any) -> Same:
    expect(callable(value), label, "a function", value)
    return Same(value)


def session(label: str, value: Any) -> Same:
    expect(hasattr(value, "get_credentials"), label, "a boto3 or botocore session", value)
    return Same(value)


def mapping(label: str, value: Any) -> dict[Any, Any]:
    """Its entries that are not None."""
    expect(isinstance(value, Mapping), label, "a dict", value)
    return {name: item for name, item in value.items() if item is not None}


def headers(label: str, value: Any) -> tuple[str, ...]:
    expect(isinstance(value, Mapping), label, "a dict", value)
    return tuple(header(label, *item) for item in value.items())


def text(label: str, value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{label} must be a string, not {type(value).__name__}")
    if not value.replace("\t", " ").isprintable():
        raise ValueError(f"{label} holds a line break or another control character")
    return value


def header(label: str, name: object, value: object) -> str:
    name = text(f"a name in {label}", name)
    if not name or ":" in name:
        raise ValueError(f"a name in {label} is empty or holds a colon")
    return f"{name}: {text(f'the header {name}', value)}"

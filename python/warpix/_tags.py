"""A page's TIFF tags, with the values that tifffile gives those that it does not interpret."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from ._core import Handle

_ASCII = 2
# By TIFF's type. A rational is two numbers, and the types that are not here stay bytes.
_NUMBERS = {
    3: "u2", 4: "u4", 5: "u4", 6: "i1", 8: "i2", 9: "i4", 10: "i4",
    11: "f4", 12: "f8", 13: "u4", 16: "u8", 17: "i8", 18: "u8",
}  # fmt: skip
_LONGEST_TUPLE = 1024
# Lists by nature, such as StripOffsets: a tuple at any length.
_LISTS = {273, 279, 282, 283, 324, 325, 330, 338, 513, 514, 530, 531, 34736, 50838}
_COLOUR_TABLES = {301, 320}  # TransferFunction and ColorMap


class Tags(Mapping[str | int, Any]):
    """Values by tag name or code, each read when it is asked for.

    Iteration gives the names, and the code of a tag that has none. Of a repeated tag, the first
    counts.
    """

    def __init__(self, handle: Handle, page: int) -> None:
        self._handle = handle
        self._page = page
        self._keys: list[str | int] = []
        self._entries: dict[str | int, tuple[int, int, int]] = {}
        for position in range(handle.tag_count(page)):
            code, kind, name = handle.tag(page, position)
            if code not in self._entries:
                key = name if name and name not in self._entries else code
                self._keys.append(key)
                self._entries[key] = self._entries[code] = position, code, kind

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[str | int]:
        return iter(self._keys)

    def __contains__(self, key: object) -> bool:
        return key in self._entries

    def __getitem__(self, key: str | int) -> Any:
        position, code, kind = self._entries[key]
        return _value(self._handle.tag_bytes(self._page, position), code, kind)

    def __repr__(self) -> str:
        return f"<warpix tags of page {self._page}: {', '.join(map(str, self))}>"


def _value(stored: bytes, code: int, kind: int) -> object:
    if kind == _ASCII:
        return _text(stored.rstrip(b"\0"))
    if kind not in _NUMBERS:
        return stored
    numbers = np.frombuffer(stored, _NUMBERS[kind])
    if code in _COLOUR_TABLES:
        return (numbers if len(numbers) % 3 else numbers.reshape(3, -1)).copy()
    if code not in _LISTS and len(numbers) > _LONGEST_TUPLE:
        return numbers.copy()
    if code not in _LISTS and len(numbers) == 1:
        return numbers.item()
    return tuple(numbers.tolist())


def _text(stored: bytes) -> str | bytes:
    for encoding in ("utf-8", "cp1252"):
        with suppress(UnicodeDecodeError):
            return stored.decode(encoding).strip()
    return stored

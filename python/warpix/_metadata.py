"""The options `metadata` and `extratags`, as the plain values that the extension takes."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _checks as check
from . import _map_metadata

_KEYS = (
    "pixel_size", "units", "channel_names", "description", "icc_profile",
    "transform", "crs", "nodata",
)  # fmt: skip
_ASCII, _RATIONALS = 2, (5, 10)
# By TIFF's type, with the letter that tifffile takes from the module struct.
_TYPES = {
    1: ("B", "u1"), 2: ("s", "u1"), 3: ("H", "u2"), 4: ("I", "u4"), 5: ("2I", "u4"),
    6: ("b", "i1"), 7: ("B", "u1"), 8: ("h", "i2"), 9: ("i", "i4"), 10: ("2i", "i4"),
    11: ("f", "f4"), 12: ("d", "f8"), 16: ("Q", "u8"), 17: ("q", "i8"),
}  # fmt: skip
_BY_LETTER = {letter: kind for kind, (letter, _) in reversed(_TYPES.items())}


def fields(metadata: Mapping[str, Any]) -> tuple[object, ...]:
    """Those of a wpx_metadata."""
    known = _KEYS + _map_metadata.KEYS
    if unknown := [key for key in metadata if key not in known]:
        raise ValueError(f"metadata has no key {unknown[0]!r}; it takes {', '.join(known)}")
    if metadata.get("crs") is not None:
        from ._crs import keys_for

        metadata = {**metadata, **keys_for(metadata["crs"], bool(metadata.get("geokeys")))}
    elif "crs" in metadata:  # it was taken out
        metadata = {**metadata, "geokeys": None}
    sizes, units, names, description, profile, transform, crs, nodata = map(metadata.get, _KEYS)
    names = () if names is None else check.items("channel_names", names, "a list of strings")
    return (
        _steps({} if sizes is None else sizes, {} if units is None else units),
        tuple(check.text("a channel's name", name) for name in names),
        None if description is None else check.text("description", description),
        None if profile is None else check.binary("icc_profile", profile) or None,
        None if transform is None else _transform(transform),
        crs or 0,
        None if nodata is None else _nodata(nodata),
        _map_metadata.fields(metadata),
    )


def _steps(given_sizes: object, given_units: object) -> tuple[object, ...]:
    sizes, units = check.mapping("pixel_size", given_sizes), check.mapping("units", given_units)
    if lone := [axis for axis in units if axis not in sizes]:
        raise ValueError(f"units has the axis {lone[0]!r}, but pixel_size does not")
    steps = []
    for axis, size in sizes.items():
        if not re.fullmatch("[A-Z]", check.text("a key of pixel_size", axis)):
            raise ValueError(f"pixel_size goes by axis letter, such as 'X', not by {axis!r}")
        unit = None if units.get(axis) is None else check.text("a unit", units[axis])
        steps.append((axis.encode(), check.positive("pixel_size", size), unit))
    return tuple(steps)


def _transform(transform: object) -> tuple[float, ...]:
    given = check.items("transform", transform, "six numbers or an Affine", 6, 9)
    numbers = tuple(check.real("transform", number) for number in given)
    if numbers[6:] not in ((), (0, 0, 1)) or not all(map(math.isfinite, numbers)):
        raise ValueError(f"transform must be finite and affine, not {numbers}")
    return numbers[:6]


def _nodata(nodata: Any) -> float:
    """An integer stays one, since a float cannot hold all those of 64 bits."""
    rounded = check.real("nodata", nodata)
    return int(nodata) if isinstance(nodata, int | np.integer) else rounded


def tags(extratags: object) -> tuple[object, ...]:
    """Code, type, count and bytes of each. tifffile's fifth item, `writeonce`, changes nothing."""
    expectation = "(code, dtype, count, value)"
    return tuple(
        _tag(*check.items("each of extratags", tag, expectation, 4, 5)[:4])
        for tag in check.items("extratags", extratags, f"a list of {expectation}")
    )


def _tag(code: Any, dtype: Any, count: Any, value: Any) -> tuple[int, int, int, bytes]:
    code = check.integer("a tag's code", code, 0, 65535)
    name = f"tag {code}"
    kind = _BY_LETTER.get(dtype.removeprefix("1")) if isinstance(dtype, str) else dtype
    if kind not in _TYPES:
        raise ValueError(f"{name} needs a TIFF type's number or struct letter, not {dtype!r}")
    if kind == _ASCII:
        data = value.encode() if isinstance(value, str) else check.binary(name, value)
        data = data.removesuffix(b"\0") + b"\0"
        return code, kind, len(data), data

    element = np.dtype(_TYPES[kind][1])
    data = bytes(value) if isinstance(value, bytes | bytearray) else _packed(name, value, element)
    found, rest = divmod(len(data), element.itemsize * (2 if kind in _RATIONALS else 1))
    if rest or not found or count not in (None, 0, found):
        raise ValueError(f"{name} has {len(data)} bytes of values, which its count does not fit")
    return code, int(kind), found, data


def _packed(name: str, value: object, element: np.dtype[Any]) -> bytes:
    numbers = np.asarray(value, object).ravel()
    if element.kind == "f":
        return np.array([check.real(name, number) for number in numbers], element).tobytes()
    limits = np.iinfo(element)
    checked = [check.integer(name, number, limits.min, limits.max) for number in numbers]
    return np.array(checked, element).tobytes()

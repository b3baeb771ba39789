"""The steps of `ops` in the layout of wpx_op, for those that ext/ops.c does not parse itself."""

import struct
from dataclasses import dataclass
from numbers import Real
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from . import _checks, _core
from ._frameworks import interpolation_name

KINDS = _core.OP_KINDS
INTERPOLATIONS = {"bilinear": 0, "bicubic": 1, "nearest": 3}
STEP = np.dtype(
    [
        ("kind", "i4"),
        ("interpolation", "i4"),
        ("fill_count", "u4"),
        ("fill", "u1", 4),
        ("values", "f8", 6),
    ]
)
_LAYOUT = struct.Struct("iiI4s6d")
_BARE = ("autocontrast", "equalize", "invert", "grayscale")


@dataclass(frozen=True)
class Table:
    """As `ops` of a batch: an (N, K) array of STEP, with a row for each source."""

    array: NDArray[Any]


def unpack_table(table: object, expectation: str) -> tuple[int, int, bytes]:
    if not isinstance(table, Table):
        raise TypeError(f"{expectation}, not {type(table).__name__}")
    rows, columns = table.array.shape
    return rows, columns, np.asarray(table.array, STEP).tobytes()


def refuse_name(name: str) -> NoReturn:
    raise ValueError(f"ops has no step {name!r}; its steps are {', '.join(KINDS)}")


def _number(name: str, value: Any) -> float:
    plain = value.item() if getattr(value, "ndim", None) == 0 else value
    if not isinstance(plain, Real) or isinstance(plain, bool):
        raise TypeError(f"the step {name} of ops needs a number, not {value!r}")
    return float(plain)


def _affine(numbers: Any, interpolation: Any = "nearest", fill: Any = None) -> bytes:
    six = _checks.items("affine's second item", numbers, "six numbers", 6)
    name = interpolation_name("nearest" if interpolation is None else interpolation)
    if not isinstance(name, str) or name not in INTERPOLATIONS:
        raise ValueError(
            f"affine's interpolation must be 'nearest', 'bilinear' or 'bicubic', not {name!r}"
        )
    levels = () if fill is None else np.ravel(fill).tolist()
    if len(levels) > 4:
        raise ValueError(f"affine's fill must be a number or a colour, not {fill!r}")
    colour = bytes(_checks.integer("affine's fill", level, 0, 255) for level in levels)
    values = (_number("affine", number) for number in six)
    return _LAYOUT.pack(KINDS["affine"], INTERPOLATIONS[name], len(colour), colour, *values)


def pack(step: tuple[Any, ...]) -> bytes:
    name, *values = step
    if name == "affine" and 1 <= len(values) <= 3:
        return _affine(*values)
    if name == "affine":
        raise ValueError(f"give ('affine', six_numbers, interpolation, fill) in ops, not {step!r}")
    if name in _BARE or len(values) != 1:
        wanted = "no number" if name in _BARE else "one number"
        raise ValueError(f"the step {name} of ops takes {wanted}, and is {step!r}")
    return _LAYOUT.pack(KINDS[name], 0, 0, b"", _number(name, values[0]), *[0] * 5)

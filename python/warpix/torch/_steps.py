"""What every random augmentation of 8-bit pixels has: it draws rows of a table of steps."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._ops import INTERPOLATIONS, KINDS, STEP
from . import _arguments
from ._draws import Floats, Numbers, uniforms

Steps = NDArray[Any]  # of STEP, with a row for each sample
Side = Any  # in pixels: one integer for all samples, or an array with one for each

AFFINE = KINDS["affine"]
_PILLOW_FILTERS = {0: "nearest", 2: "bilinear", 3: "bicubic"}


class Augmentation:
    _step_count = 1
    _draw_count = 1
    _needs_size = False

    def _write(self, steps: Steps, drawn: Floats, height: Side, width: Side) -> None:
        """Fills in zeroed `steps`, from `_draw_count` rows of uniform numbers."""
        raise NotImplementedError


def draw_steps(
    augmentations: Sequence[Augmentation],
    key: np.uint64,
    numbers: Numbers,
    height: Side,
    width: Side,
) -> Steps:
    steps = np.zeros((len(numbers), sum(each._step_count for each in augmentations)), STEP)
    drawn = uniforms(key, numbers, sum(each._draw_count for each in augmentations))
    column = row = 0
    for each in augmentations:
        own = steps[:, column : column + each._step_count]
        each._write(own, drawn[row : row + each._draw_count], height, width)
        column, row = column + each._step_count, row + each._draw_count
    return steps


def for_masks(steps: Steps, fill: int) -> Steps:
    """Only the steps that move pixels."""
    kept = steps.copy()
    kept["kind"][steps["kind"] != AFFINE] = 0
    paint(kept, "nearest", (fill,))
    return kept


def paint(steps: Steps, interpolation: str, fill: Sequence[int]) -> None:
    """Sets what only affine steps read."""
    steps["interpolation"] = INTERPOLATIONS[interpolation]
    steps["fill_count"] = len(fill)
    steps["fill"][..., : len(fill)] = fill


def filter_name(name: str, value: Any) -> str:
    """From a name, or a member of Pillow's or torchvision's enumeration."""
    text = _PILLOW_FILTERS.get(value) if isinstance(value, int) else getattr(value, "name", value)
    text = text.lower().removesuffix("_exact") if isinstance(text, str) else None
    if text not in _PILLOW_FILTERS.values():
        raise ValueError(f"{name} must be 'nearest', 'bilinear' or 'bicubic', not {value!r}")
    return str(text)


def colour(name: str, value: Any) -> tuple[int, ...]:
    if value is None:
        return ()
    levels = value if isinstance(value, list | tuple) else [value]
    if len(levels) not in (1, 3):
        raise ValueError(f"{name} must be a number or (red, green, blue), not {value!r}")
    return tuple(int(_arguments.number(name, level, 0, 255)) for level in levels)


def rotation(cos: Any, sin: Any, height: Side, width: Side) -> tuple[Any, ...]:
    """The six numbers of Pillow's rotate, which turns about the centre, with its rounding."""
    x, y = width / 2, height / 2
    return cos, sin, cos * -x + sin * -y + x, -sin, cos, -sin * -x + cos * -y + y

"""torchvision's TrivialAugmentWide and RandAugment.

Both choose among a few hundred steps at most, so a batch's steps are rows of a prepared table.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch

from .._ops import KINDS, STEP
from ._arguments import integer
from ._draws import Floats, below
from ._steps import AFFINE, Augmentation, Side, Steps, colour, filter_name, paint, rotation

_ENHANCERS = ("brightness", "color", "contrast", "sharpness")
_MOVES = ("shear_x", "shear_y", "translate_x", "translate_y", "rotate")
_NAMES = ("identity", *_MOVES, *_ENHANCERS, "posterize", "solarize", "autocontrast", "equalize")


class _Space(NamedTuple):
    """The strongest setting of each kind of step, and what else a choice's step depends on."""

    shear: float
    degrees: float
    enhancement: float
    dropped_bits: int
    pixels: float  # of a translation, to which is added:
    share: float  # this much of the image's side
    bins: int
    levels: Sequence[int]  # the bins that can be drawn
    interpolation: str
    fill: tuple[int, ...]

    def choice_count(self) -> int:
        return len(_NAMES) * len(self.levels) * 2


@functools.lru_cache(4096)
def _ramp(start: float, end: float, bins: int) -> list[float]:
    """With PyTorch's rounding, which decides the whole pixels of a translation."""
    return list(torch.linspace(start, end, bins, dtype=torch.float32, device="cpu").tolist())


def _matrix(
    space: _Space, name: str, level: int, sign: int, height: int, width: int
) -> tuple[float, ...]:
    if name == "rotate":
        angle = -math.radians(sign * _ramp(0, space.degrees, space.bins)[level] % 360)
        return rotation(round(math.cos(angle), 15), round(math.sin(angle), 15), height, width)
    if name.startswith("shear"):
        # torchvision takes the slope through an angle in degrees, which moves its last bits.
        slope = sign * _ramp(0, space.shear, space.bins)[level]
        angle = math.radians(math.degrees(math.atan(slope)))
        if name == "shear_x":
            return 1, math.tan(angle), 0, 0, 1, 0
        return 1, 0, 0, math.sin(angle) / math.cos(angle), 1, 0
    most = space.pixels + space.share * (width if name == "translate_x" else height)
    shift = -sign * int(_ramp(0, most, space.bins)[level])
    return (1, 0, shift, 0, 1, 0) if name == "translate_x" else (1, 0, 0, 0, 1, shift)


def _step(space: _Space, choice: int, height: int, width: int) -> tuple[int, Sequence[float]]:
    """A choice's kind and six values."""
    index, level = divmod(choice // 2, len(space.levels))
    name, level, sign = _NAMES[index], space.levels[level], -1 if choice % 2 else 1
    if name in _MOVES:
        return AFFINE, _matrix(space, name, level, sign, height, width)
    value: float = 0
    if name in _ENHANCERS:
        value = 1 + sign * _ramp(0, space.enhancement, space.bins)[level]
    elif name == "posterize":
        value = 8 - round(np.float32(level) / np.float32((space.bins - 1) / space.dropped_bits))
    elif name == "solarize":
        value = math.ceil(_ramp(255, 0, space.bins)[level])
    return (0 if name == "identity" else KINDS[name]), (value, 0, 0, 0, 0, 0)


def _table(space: _Space, choices: Sequence[tuple[int, int, int]]) -> Steps:
    steps = np.zeros(len(choices), STEP)
    if choices:
        steps["kind"], steps["values"] = zip(*(_step(space, *c) for c in choices), strict=True)
    paint(steps, space.interpolation, space.fill)
    return steps


@functools.lru_cache(64)
def _all_choices(space: _Space, height: int, width: int) -> Steps:
    return _table(space, [(choice, height, width) for choice in range(space.choice_count())])


class _Policy(Augmentation):
    _needs_size = True
    _space: _Space

    def _painting(self, interpolation: Any, fill: Any) -> tuple[str, tuple[int, ...]]:
        owner = f"{type(self).__name__}'s"
        return filter_name(f"{owner} interpolation", interpolation), colour(f"{owner} fill", fill)

    def _write(self, steps: Steps, drawn: Floats, height: Side, width: Side) -> None:
        choices = below(self._space.choice_count(), drawn.T)
        if isinstance(height, int):
            steps[...] = _all_choices(self._space, height, width).take(choices)
        else:
            each = np.stack(np.broadcast_arrays(choices, height[:, None], width[:, None]), -1)
            steps[...] = _table(self._space, each.reshape(-1, 3).tolist()).reshape(steps.shape)


@dataclass
class TrivialAugmentWide(_Policy):
    """torchvision's TrivialAugmentWide. augment="trivial_wide" is this with its defaults."""

    __module__ = "warpix.torch"

    num_magnitude_bins: int = 31
    interpolation: Any = "nearest"
    fill: float | Sequence[float] | None = None

    def __post_init__(self) -> None:
        bins = integer("TrivialAugmentWide's num_magnitude_bins", self.num_magnitude_bins, 2)
        painting = self._painting(self.interpolation, self.fill)
        self._space = _Space(0.99, 135, 0.99, 6, 32, 0, bins, range(bins), *painting)


@dataclass
class RandAugment(_Policy):
    """torchvision's RandAugment. augment="rand" is this with its defaults."""

    __module__ = "warpix.torch"

    num_ops: int = 2
    magnitude: int = 9
    num_magnitude_bins: int = 31
    interpolation: Any = "nearest"
    fill: float | Sequence[float] | None = None

    def __post_init__(self) -> None:
        self._step_count = self._draw_count = integer("RandAugment's num_ops", self.num_ops, 0)
        bins = integer("RandAugment's num_magnitude_bins", self.num_magnitude_bins, 2)
        level = integer("RandAugment's magnitude", self.magnitude, 0)
        if level >= bins:
            raise ValueError(f"RandAugment's magnitude must be below {bins}, not {level}")
        painting = self._painting(self.interpolation, self.fill)
        self._space = _Space(0.3, 30, 0.9, 4, 0, 150 / 331, bins, (level,), *painting)

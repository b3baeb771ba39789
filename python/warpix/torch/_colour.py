"""Random changes of colour and sharpness, as torchvision and DINO draw them."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._ops import KINDS
from ._arguments import interval, number
from ._draws import Floats, below
from ._steps import Augmentation, Side, Steps

_Range = float | tuple[float, float]


def _factors(name: str, value: Any) -> tuple[float, float]:
    name = f"ColorJitter's {name}"
    if isinstance(value, list | tuple):
        return interval(name, value, 0)
    spread = number(name, value or 0, 0)
    return max(0, 1 - spread), 1 + spread


def _shifts(value: Any) -> tuple[float, float]:
    name = "ColorJitter's hue"
    if isinstance(value, list | tuple):
        return interval(name, value, -0.5, 0.5)
    spread = number(name, value or 0, 0, 0.5)
    return -spread, spread


@dataclass
class ColorJitter(Augmentation):
    """torchvision's ColorJitter, inside a RandomApply with the probability `p`."""

    __module__ = "warpix.torch"

    brightness: _Range = 0
    contrast: _Range = 0
    saturation: _Range = 0
    hue: _Range = 0
    p: float = 1.0

    def __post_init__(self) -> None:
        number("ColorJitter's p", self.p, 0, 1)
        ranges = {
            "brightness": _factors("brightness", self.brightness),
            "contrast": _factors("contrast", self.contrast),
            "color": _factors("saturation", self.saturation),
            "hue": _shifts(self.hue),
        }
        active = [
            (KINDS[name], low, high - low)
            for name, (low, high) in ranges.items()
            if not low == high == (name != "hue")
        ]
        orders = np.array(list(itertools.permutations(active or [(0, 0, 0)])), np.float64)
        self._kinds = orders[..., 0].astype(np.int32)
        self._lows, self._spans = orders[..., 1].copy(), orders[..., 2].copy()
        self._step_count = orders.shape[1]
        self._draw_count = 2 + self._step_count

    def _write(self, steps: Steps, drawn: Floats, height: Side, width: Side) -> None:
        order = below(len(self._kinds), drawn[0])
        steps["kind"] = self._kinds.take(order, 0) * (drawn[1] < self.p)[:, None]
        values = self._lows.take(order, 0) + self._spans.take(order, 0) * drawn[2:].T
        steps["values"][..., 0] = values


@dataclass
class RandomGrayscale(Augmentation):
    """torchvision's RandomGrayscale. The image keeps its channels."""

    __module__ = "warpix.torch"

    p: float = 0.1

    def __post_init__(self) -> None:
        number("RandomGrayscale's p", self.p, 0, 1)

    def _write(self, steps: Steps, drawn: Floats, height: Side, width: Side) -> None:
        steps["kind"][drawn[0] < self.p] = KINDS["grayscale"]


@dataclass
class RandomBlur(Augmentation):
    """Pillow's GaussianBlur with a uniform radius, as in DINO, MoCo and DeiT III.

    torchvision's GaussianBlur gives other pixels.
    """

    __module__ = "warpix.torch"
    _draw_count = 2

    radius: tuple[float, float] = (0.1, 2.0)
    p: float = 0.5

    def __post_init__(self) -> None:
        interval("RandomBlur's radius", self.radius, 0)
        number("RandomBlur's p", self.p, 0, 1)

    def _write(self, steps: Steps, drawn: Floats, height: Side, width: Side) -> None:
        low, high = self.radius
        steps["kind"][drawn[0] < self.p] = KINDS["blur"]
        steps["values"][:, 0, 0] = low + (high - low) * drawn[1]


@dataclass
class RandomSolarize(Augmentation):
    """torchvision's RandomSolarize: inverts the samples from `threshold` up, of 0 to 255."""

    __module__ = "warpix.torch"

    threshold: float = 128
    p: float = 0.5

    def __post_init__(self) -> None:
        number("RandomSolarize's threshold", self.threshold, 0, 256)
        number("RandomSolarize's p", self.p, 0, 1)

    def _write(self, steps: Steps, drawn: Floats, height: Side, width: Side) -> None:
        steps["kind"][drawn[0] < self.p] = KINDS["solarize"]
        steps["values"][:, 0, 0] = np.ceil(self.threshold)

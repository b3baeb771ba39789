"""Random erasing, which comes after normalising."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray

from ._arguments import integer, interval, number
from ._draws import Floats, Numbers, below, uniform, uniforms
from ._pixels import movable

_ATTEMPTS = 10
_NOISE_PLACES = 1 << 20


class Noise:
    """An epoch's normal numbers. A sample takes those from a random place on."""

    def __init__(self, key: np.uint64) -> None:
        self._key = int(key)
        self._numbers: dict[torch.dtype, torch.Tensor] = {}

    def windows(self, like: torch.Tensor) -> torch.Tensor:
        """Of the shape (places, *like.shape[1:]), without a copy."""
        shape = like.shape[1:]
        needed, numbers = _NOISE_PLACES + shape.numel(), self._numbers.get(like.dtype)
        if numbers is None or len(numbers) < needed:
            # A longer run starts with the same numbers.
            count = 1 << needed.bit_length()
            drawn = np.random.default_rng(self._key).standard_normal(count, np.float32)
            numbers = self._numbers[like.dtype] = torch.from_numpy(drawn).to(
                like.device, like.dtype
            )
        strides = (math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        return numbers.as_strided((_NOISE_PLACES, *shape), (1, *strides))


@dataclass
class RandomErasing:
    """torchvision's RandomErasing, which is timm's too. It comes after normalising.

    `value` is a number, one for each channel, or "random" for normal noise. As in timm, up to
    `max_count` rectangles share the area.

    timm's re_mode="pixel" is scale=(0.02, 1/3), ratio=(0.3, 1/0.3) and value="random", and its
    `re_count` is `max_count`. The noise is a random stretch of about a million normal numbers,
    which are new in each epoch.
    """

    __module__ = "warpix.torch"

    p: float = 0.5
    scale: tuple[float, float] = (0.02, 0.33)
    ratio: tuple[float, float] = (0.3, 3.3)
    value: float | Sequence[float] | Literal["random"] = 0
    max_count: int = 1

    def __post_init__(self) -> None:
        number("RandomErasing's p", self.p, 0, 1)
        interval("RandomErasing's scale", self.scale, 0, 1)
        interval("RandomErasing's ratio", self.ratio, 1e-9)
        integer("RandomErasing's max_count", self.max_count, 1)
        if isinstance(self.value, str) and self.value != "random":
            raise ValueError(
                f"RandomErasing's value must be numbers or 'random', not {self.value!r}"
            )
        values = self.value if isinstance(self.value, list | tuple) else [self.value]
        values = () if self.value == "random" else values
        self._values = [number("RandomErasing's value", value) for value in values]
        if not self._values and self.value != "random":
            raise ValueError("RandomErasing's value is empty")

    def _check(self, channels: int) -> None:
        if len(self._values) not in (0, 1, channels):
            raise ValueError(
                f"RandomErasing's value has {len(self._values)} numbers, but the images have "
                f"{channels} channels"
            )

    def _bands(self, drawn: Floats, counts: Any, height: int, width: int) -> NDArray[np.bool_]:
        """Of one rectangle for each sample: whether it has each row, and then each column."""
        (least, most), (low, high) = self.scale, map(math.log, self.ratio)
        area = (least + (most - least) * drawn[2 : 2 + _ATTEMPTS]) * (height * width / counts)
        ratio = np.exp(low + (high - low) * drawn[2 + _ATTEMPTS :])
        sizes = np.sqrt([area * ratio, area / ratio]).round().astype(np.int32)
        fits = (sizes[0] < height) & (sizes[1] < width)
        first = fits.argmax(0), np.arange(fits.shape[1])
        sizes = sizes[:, first[0], first[1]] * fits[first]
        starts = below([[height + 1], [width + 1]] - sizes, drawn[:2]).astype(np.int32)
        # A place before the start wraps around to a large number.
        bands = (
            (np.arange(side, dtype=np.int32) - start[:, None]).view("u4") < size.view("u4")[:, None]
            for side, start, size in zip((height, width), starts, sizes, strict=True)
        )
        return np.concatenate(tuple(bands), 1)

    def _chosen(self, key: np.uint64, numbers: Numbers) -> NDArray[np.intp]:
        return np.flatnonzero(uniform(key, numbers) < self.p)

    def _erase(self, images: torch.Tensor, key: np.uint64, numbers: Numbers, noise: Noise) -> None:
        """In place."""
        rows = self._chosen(key, numbers)
        if not len(rows):
            return
        channels, height, width = images.shape[-3:]
        self._check(channels)
        if not images.is_floating_point() and images.dtype is not torch.bool:
            limits = torch.iinfo(images.dtype)
            for value in self._values:
                number(f"RandomErasing's value for {limits.dtype}", value, limits.min, limits.max)
        each = 2 + 2 * _ATTEMPTS
        drawn = uniforms(~key, numbers[rows], 2 + self.max_count * each)
        counts = 1 + below(self.max_count, drawn[0])
        inside = None
        for index, own in enumerate(drawn[2:].reshape(self.max_count, each, len(rows))):
            bands = self._bands(own, counts, height, width)
            bands[counts <= index] = False
            bands = bands.reshape(len(rows), *[1] * (images.ndim - 2), -1)
            tall, wide = torch.from_numpy(bands).to(images.device).split([height, width], -1)
            inside = tall.mT & wide if inside is None else inside | (tall.mT & wide)
        places = np.stack([rows, below(_NOISE_PLACES, drawn[1])])
        chosen, starts = torch.from_numpy(places).to(images.device)
        pixels = movable(images)
        if len(self._values) == 1 and pixels is images:
            images[chosen] = images[chosen].masked_fill_(inside, self._values[0])
        elif self._values:
            colour = movable(images.new_tensor(self._values))[:, None, None]
            pixels[chosen] = torch.where(inside, colour, pixels[chosen])
        else:
            images[chosen] = torch.where(inside, noise.windows(images)[starts], images[chosen])

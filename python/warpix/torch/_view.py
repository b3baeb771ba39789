"""How one view of a Loader's samples is made from their decoded pixels."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._ops import Table
from .._types import RandomRegions
from . import _arguments, _augment
from ._draws import Numbers, bits, uniform
from ._steps import Side, draw_steps, for_masks

# The options of read_batch that a view may set, in the order of their steps.
_SIZING = ("region", "resize", "fit", "interpolation", "center_crop", "crop_rounding", "flip")
_PADDING = ("pad", "pad_at", "fill")
_SCALING = ("scale", "mean", "std", "dtype")
_OWN = ("random_resized_crop", "crop_scale", "crop_ratio", "random_flip", "augment", "transform")
KEYS = (*_OWN, *_SIZING, "ops", *_PADDING, *_SCALING, "stack")

_SIZES = ("random_resized_crop", "resize", "fit", "center_crop", "pad")
_TIMM_FILTERS = np.array(["bilinear", "bicubic"], object)


class Keys(NamedTuple):
    """One for each kind of draw, in one view and epoch. Each may also be an array, by sample."""

    crop: np.uint64
    flip: np.uint64
    filter: np.uint64
    steps: np.uint64
    erasing: np.uint64


def _both_sides(size: Any) -> tuple[Any, ...]:
    return tuple(size) if isinstance(size, list | tuple) else (size, size)


def plain(name: str, value: Any) -> Any:
    """torchvision's spellings. To read_batch a list would mean one value per source."""
    if name in _SIZES and isinstance(value, list | tuple) and len(value) in (1, 2):
        return value[0] if len(value) == 1 else tuple(value)
    if name in ("ops", "fill") and isinstance(value, list):
        return tuple(value)
    if isinstance(value, list | range) or getattr(value, "ndim", 0) > (name == "region"):
        raise TypeError(f"a Loader takes one {name} for all samples, not a {type(value).__name__}")
    return value


def _only(options: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: options[name] for name in names if options.get(name) is not None}


def _cut(value: Any, part: slice) -> Any:
    """Of an option that may have a value for each source."""
    if isinstance(value, RandomRegions):
        return RandomRegions(np.asarray(value.seeds)[part], value.area, value.ratio)
    if isinstance(value, Table):
        return Table(value.array[part])
    return value[part] if isinstance(value, list) else value


class View:
    likely_dtype: Any = None  # of the results, with a guess for what only the files can say

    def __init__(
        self,
        *,
        random_resized_crop: Any = None,
        crop_scale: Any = (0.08, 1.0),
        crop_ratio: Any = (3 / 4, 4 / 3),
        random_flip: bool | float = False,
        augment: Any = None,
        transform: Callable[[Any], Any] | None = None,
        stack: bool = True,
        **options: Any,
    ) -> None:
        self.stacks, self.transform = bool(stack), transform
        if transform is not None and not callable(transform):
            raise TypeError(f"transform must be a function of a batch, not {transform!r}")
        scaling = _only(options, *_SCALING).items()
        self.scaling = {name: tuple(x) if isinstance(x, list) else x for name, x in scaling}
        options = _only(options, *_SIZING, "ops", *_PADDING)
        options = {name: plain(name, value) for name, value in options.items()}
        self._ranges = None if random_resized_crop is None else (crop_scale, crop_ratio)
        if self._ranges:
            if options.keys() & {"resize", "region", "fit"}:
                raise ValueError("random_resized_crop sets region and resize; leave those out")
            options["resize"] = self._crop_size(random_resized_crop)
            _arguments.interval("crop_scale", tuple(np.ravel(crop_scale).tolist()), 0)
            _arguments.interval("crop_ratio", tuple(np.ravel(crop_ratio).tolist()), 0)
        if options.keys() >= {"resize", "fit"}:
            raise ValueError("give either resize or fit")
        self._flip = self._flip_chance(random_flip)
        if self._flip and options.get("flip"):
            raise ValueError("give either random_flip or flip")
        filter_ = options.get("interpolation")
        self._draws_filter = isinstance(filter_, str) and filter_ == "random"
        self._augmentations, self.erasers = _augment.parse(augment, filter_, self.scaling)
        if self._augmentations and options.get("ops"):
            raise ValueError("give either augment or ops")
        self._options = options
        # At the steps of `augment`, if it is the same for all images.
        self._size: tuple[Any, ...] | None = None
        if "center_crop" in options or isinstance(options.get("resize"), tuple):
            self._size = _both_sides(options.get("center_crop", options.get("resize")))
        # Whether the steps can be drawn only when the images have been read.
        self.draws_late = not self._size and any(a._needs_size for a in self._augmentations)

    @staticmethod
    def _crop_size(size: Any) -> tuple[Any, ...]:
        sides = _both_sides(plain("random_resized_crop", size))
        if len(sides) != 2:
            raise ValueError(f"random_resized_crop must be a side or (height, width), not {size!r}")
        return tuple(_arguments.integer("random_resized_crop", side, 1) for side in sides)

    @staticmethod
    def _flip_chance(flip: Any) -> float:
        if isinstance(flip, bool | np.bool_):
            return float(flip) / 2
        try:
            if 0 <= float(flip) <= 1:
                return float(flip)
            problem: type[Exception] = ValueError
        except (TypeError, ValueError):
            problem = TypeError
        raise problem(f"random_flip must be True or a probability, not {flip!r}")

    def options(self, keys: Keys, numbers: Numbers) -> dict[str, Any]:
        """For read_batch. With `draws_late` they end after the flip, and `late_options` go on."""
        if self.draws_late:
            options = _only(self._options, *_SIZING) | {"stack": False}
            if not isinstance(fill := self._options.get("fill"), tuple | None):
                options["fill"] = fill  # a number also serves a region that reaches outside
        else:
            options = self._options | self.late_options(keys, numbers, *self._size or (0, 0))
        if self._ranges:
            options["region"] = RandomRegions(bits(keys.crop, numbers), *self._ranges)
        if self._flip:
            options["flip"] = (uniform(keys.flip, numbers) < self._flip).tolist()
        if self._draws_filter:
            options["interpolation"] = _TIMM_FILTERS[bits(keys.filter, numbers) & 1].tolist()
        return options

    def repeated(self, keys: list[Keys], numbers: Numbers) -> list[dict[str, Any]]:
        """The `options` for each of these keys."""
        count = len(numbers)
        joined = self.options(Keys(*np.array(keys).T.repeat(count, 1)), np.tile(numbers, len(keys)))
        parts = (slice(index * count, (index + 1) * count) for index in range(len(keys)))
        return [{name: _cut(value, part) for name, value in joined.items()} for part in parts]

    def late_options(
        self, keys: Keys, numbers: Numbers, height: Side, width: Side
    ) -> dict[str, Any]:
        options = _only(self._options, *_PADDING) | {"stack": self.stacks}
        if self._augmentations and len(numbers):
            if not isinstance(height, np.ndarray):
                height, width = int(height), int(width)
            options["ops"] = Table(
                draw_steps(self._augmentations, keys.steps, numbers, height, width)
            )
        return options if self.transform else options | self.scaling

    def size(self) -> tuple[Any, ...] | None:
        """Of the results, if the options fix it."""
        pad, get = self._options.get("pad"), self._options.get
        if pad is not None and pad != "batch":
            return _both_sides(pad)
        only_cuts = get("resize") is None and get("fit") is None
        return self._size or (tuple(get("region", ()))[2:] if only_cuts else ()) or None

    def likely_size(self) -> tuple[Any, ...]:
        side = self._options.get("fit", self._options.get("resize", 1))
        return self.size() or _both_sides(1 if callable(side) else side)

    def fixes_dtype(self) -> bool:
        """Of what is read, whatever the files hold."""
        return not self.transform and any(value is not False for value in self.scaling.values())


def mask_options(options: dict[str, Any], fill: int) -> dict[str, Any]:
    """Those that move a mask's pixels as `options` moved its image's."""
    moves = _only(options, *_SIZING, "pad", "pad_at", "stack")
    moves["interpolation"] = "nearest"
    if "pad" in options or "fill" in options:
        moves["fill"] = fill
    ops = options.get("ops")
    if isinstance(ops, Table):
        moves["ops"] = Table(for_masks(ops.array, fill))
    elif ops:
        moves["ops"] = tuple((*op[:2], "nearest", fill) for op in ops if op[0] == "affine")
    return moves

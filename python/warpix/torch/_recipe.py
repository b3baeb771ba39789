"""A Loader's options for read_batch, with each sample's random crop and flip."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _pillow
from .._core import Selection
from .._options import with_scope, with_topic
from .._parts import Part
from .._read import read_batch
from .._sessions import portable
from .._types import RandomRegions

_OURS = ("out", "to", "stack", "stream", "layout")
_PER_SOURCE = with_scope("each source")
_PARTS = with_topic("part") - {"region"}


def decode_with_pillow(data: bytes, mode: str | None, orient: bool, max_pixels: int | None) -> Any:
    image = _pillow.open_any(data)
    _pillow.check_size(image, max_pixels)
    if orient:
        image = _pillow.upright(image)
    return image.convert("L" if mode == "Y" else mode) if mode else image


def _draw(key: np.uint64, numbers: NDArray[np.int64]) -> NDArray[np.uint64]:
    """The outputs of SplitMix64 at these positions, which need no others to be computed."""
    bits = numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + key
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ (bits >> np.uint64(31)), np.uint64)


def _both_sides(size: Any) -> tuple[Any, ...]:
    return tuple(size) if isinstance(size, list | tuple) else (size, size)


def _plain(name: str, value: Any) -> Any:
    """torchvision's spellings. To read_batch a list would mean one value per source."""
    is_size = name in ("resize", "center_crop") and isinstance(value, list | tuple)
    if is_size and len(value) in (1, 2):
        return value[0] if len(value) == 1 else tuple(value)
    if isinstance(value, list | range) or getattr(value, "ndim", 0) > (name == "region"):
        raise TypeError(f"a Loader takes one {name} for all samples, not a {type(value).__name__}")
    return value


def _names_part(source: Any) -> bool:
    """Whether the source itself says which of its file's arrays is meant."""
    if isinstance(source, Part):
        return bool(source._series or source._level or source._page)
    return isinstance(source, Selection)


class Recipe:
    _takes_first_page = False  # `page` is ours, and yields to a source that names a part

    def __init__(
        self,
        options: dict[str, Any],
        crop: Any,
        scale: tuple[float, float],
        ratio: tuple[float, float],
        flip: bool | float,
    ) -> None:
        if taken := [name for name in _OURS if name in options]:
            raise TypeError(f"a Loader sets {taken[0]} itself; it yields new NCHW tensors")
        options = {k: _plain(k, v) if k in _PER_SOURCE else v for k, v in options.items()}
        if isinstance(options.get("storage_options"), Mapping):  # a Loader can be pickled
            options["storage_options"] = portable(options["storage_options"])
        self._ranges = None if crop is None else (scale, ratio)
        self._flip = float(flip) / (2 if isinstance(flip, bool | np.bool_) else 1)
        if not 0 <= self._flip <= 1:
            raise ValueError(f"random_flip must be True or a probability, not {flip!r}")
        if self._flip and options.get("flip"):
            raise ValueError("give either random_flip or flip")
        if crop is not None:
            if options.get("resize") is not None or options.get("region") is not None:
                raise ValueError("random_resized_crop sets region and resize; leave those out")
            options["resize"] = _both_sides(_plain("resize", crop))
        if options.get("background") is not None:
            options["mode"] = options["mode"] or "RGB"
        if options["mode"] and all(options.get(name) is None for name in _PARTS):
            options["page"] = 0  # as Pillow opens a TIFF of several pages
            self._takes_first_page = True
        if options["other"] == "pillow":
            options["other"] = partial(
                decode_with_pillow,
                mode=options["mode"] if options.get("background") is None else "RGBA",
                orient=options.get("orient", False),
                max_pixels=options.get("max_pixels", 2**30),
            )
            options["other"]._warpix_fallback = True  # it gets only what warpix cannot read
        self._options = options
        # Wrong options show now, and not on the decoding thread.
        read_batch([], device="cpu", **self.options(self.keys(0, 0, 0), np.empty(0, np.int64)))

    @staticmethod
    def keys(seed: int, epoch: int, shard: int) -> NDArray[Any]:
        """One for an epoch's crops, and one for its flips."""
        sequence = np.random.SeedSequence(seed % 2**64, spawn_key=(epoch, shard))
        return sequence.generate_state(2, np.uint64)

    def options(
        self, keys: NDArray[Any], numbers: NDArray[np.int64], sources: Sequence[Any] = ()
    ) -> dict[str, Any]:
        options = self._options.copy()
        kinds = set(map(type, sources)) if self._takes_first_page else ()
        if any(issubclass(kind, Selection | Part) for kind in kinds):
            options["page"] = [None if _names_part(source) else 0 for source in sources]
        if self._ranges:
            area, ratio = self._ranges
            options["region"] = RandomRegions(_draw(keys[0], numbers), area=area, ratio=ratio)
        if self._flip:
            uniform = (_draw(keys[1], numbers) >> np.uint64(11)) * 2.0**-53
            options["flip"] = (uniform < self._flip).tolist()
        return options

    def fixes_form(self) -> bool:
        """Whether all images come out in one shape and dtype, whatever their files hold."""
        get = self._options.get
        size = get("region") if get("resize") is None else get("resize")
        has_size = get("center_crop") is not None or isinstance(size, tuple)
        has_dtype = get("scale") or any(get(name) is not None for name in ("dtype", "mean", "std"))
        return bool(has_size and has_dtype and get("mode") and get("page") is not None)

    def image_shape(self) -> tuple[int, int, int]:
        """Channels, height and width, with a guess for what only the files can say."""
        crop, resize, region = map(self._options.get, ("center_crop", "resize", "region"))
        size = _both_sides(crop or resize or (1 if region is None else tuple(region)[2:]))
        return len(self._options["mode"] or "RGB"), size[0], size[1]

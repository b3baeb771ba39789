"""A Loader's options for read_batch: those of decoding, of each view, and of masks."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache, partial
from itertools import groupby
from typing import Any

import numpy as np

from .. import _pillow
from .._core import Selection
from .._options import with_scope, with_topic
from .._parts import Part
from .._read import read_batch
from .._sessions import portable
from . import _arguments, _view
from ._draws import Numbers
from ._view import Keys, View

_OURS = ("out", "to", "stream", "layout")
_PER_SOURCE = with_scope("each source")
_PARTS = with_topic("part") - {"region"}
_OPTIONS = {*(read_batch.__kwdefaults__ or ()), *_view.KEYS}
_MASK_KEYS = ("key", "fill", "dtype", "mode")


def decode_with_pillow(data: bytes, mode: str | None, orient: bool, max_pixels: int | None) -> Any:
    image = _pillow.open_any(data)
    _pillow.check_size(image, max_pixels)
    if orient:
        image = _pillow.upright(image)
    return image.convert("L" if mode == "Y" else mode) if mode else image


def decode_mask(data: bytes, mode: str | None, orient: bool, max_pixels: int | None) -> Any:
    """As an array, so that a palette's indices stay indices."""
    return np.asarray(decode_with_pillow(data, mode, orient, max_pixels))


def _as_fallback(decode: Any, mode: str | None, options: dict[str, Any]) -> Any:
    orient, max_pixels = options.get("orient", False), options.get("max_pixels", 2**30)
    other: Any = partial(decode, mode=mode, orient=orient, max_pixels=max_pixels)
    other._warpix_fallback = True  # it gets only what warpix cannot read
    return other


def _names_part(source: Any) -> bool:
    """Whether the source itself says which of its file's arrays is meant."""
    if isinstance(source, Part):
        return bool(source._series or source._level or source._page)
    return isinstance(source, Selection)


class Masks:
    """The argument `mask`."""

    def __init__(self, mask: Any, decoding: dict[str, Any]) -> None:
        if not isinstance(mask, Mapping):
            mask = {} if mask is True else {"key": mask}
        _arguments.check_keys("mask", mask, _MASK_KEYS)
        self.key: str | None = mask.get("key")  # in the label; None is the label itself
        if not isinstance(self.key, str | None):
            raise TypeError(f"mask must be True, a key of the labels or a dict, not {self.key!r}")
        self.fill = _arguments.integer("the mask's fill", mask.get("fill", 0))
        _arguments.number("the mask's fill", self.fill, 0, 255)
        self.dtype = mask.get("dtype")
        # With full_depth, warpix keeps the palette PNG files that it would else leave to Pillow.
        self.decoding: dict[str, Any] = decoding | {
            "mode": mask.get("mode"),
            "background": None,
            "full_depth": True,
        }
        if decoding["other"] is not None:
            self.decoding["other"] = _as_fallback(decode_mask, mask.get("mode"), decoding)
        read_batch([], device="cpu", dtype=self.dtype, **self.decoding)


def _make_views(common: dict[str, Any], views: Any) -> list[View]:
    if not isinstance(views, list | tuple) or not views:
        raise TypeError(f"views must be a list of one or more dicts, not {views!r}")
    made: list[View] = []
    for index, own in enumerate(views):
        if not isinstance(own, Mapping):
            raise TypeError(f"views[{index}] must be a dict of arguments, not {own!r}")
        _arguments.check_keys(f"views[{index}]", own, _view.KEYS)
        try:
            is_repeat = index and own is views[index - 1]
            made.append(made[-1] if is_repeat else _make_view({**common, **own}))
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"views[{index}]: {error}") from None
    return made


def _make_view(arguments: dict[str, Any]) -> View:
    """Wrong options show now, and not on a thread of the Loader's."""
    view = View(**{name: value for name, value in arguments.items() if value is not None})
    keys, numbers = Keys(*np.zeros(len(Keys._fields), np.uint64)), np.empty(0, np.int64)
    options: Any = (
        view.late_options(keys, numbers, 1, 1) | view.options(keys, numbers) | view.scaling
    )
    options["stack"] = True
    blank = read_batch([], device="cpu", to="torch", views=None, **options).stacked
    view.likely_dtype = blank.dtype
    if any(eraser.value == "random" for eraser in view.erasers) and not blank.is_floating_point():
        raise ValueError("RandomErasing's noise needs floats: give mean, std, scale or dtype")
    return view


class Recipe:
    def __init__(self, options: dict[str, Any], views: Any, mask: Any, geometry: bool) -> None:
        if taken := [name for name in _OURS if name in options]:
            raise TypeError(f"a Loader sets {taken[0]} itself; it yields new NCHW tensors")
        common = {name: options[name] for name in _view.KEYS if name in options}
        options = {
            name: _view.plain(name, value) if name in _PER_SOURCE else value
            for name, value in options.items()
            if name not in common
        }
        if isinstance(options.get("storage_options"), Mapping):  # a Loader can be pickled
            options["storage_options"] = portable(options["storage_options"])
        if options.get("background") is not None:
            options["mode"] = options["mode"] or "RGB"
        # Then `page` is ours, and yields to a source that names a part.
        self._takes_first_page = options["mode"] and all(options.get(n) is None for n in _PARTS)
        if self._takes_first_page:
            options["page"] = 0  # as Pillow opens a TIFF of several pages
        if options["other"] == "pillow":
            mode = options["mode"] if options.get("background") is None else "RGBA"
            options["other"] = _as_fallback(decode_with_pillow, mode, options)
        read_batch([], device="cpu", **options)
        self.decoding = options
        self.has_views, self.wants_geometry = views is not None, geometry
        self.views = [_make_view(common)] if views is None else _make_views(common, views)
        self.masks = None if mask is None or mask is False else Masks(mask, options)

    @staticmethod
    def check_names(options: dict[str, Any], others: Collection[str]) -> None:
        _arguments.check_keys("a Loader", options, {*_OPTIONS, *others})

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "views" in state:
            vars(self).update(state)
            return
        # A pickle of the first release has the options of its one view among the others.
        options = state["_options"] | {"random_flip": state["_flip"]}
        if state["_ranges"]:
            options["crop_scale"], options["crop_ratio"] = state["_ranges"]
            options["random_resized_crop"] = options.pop("resize")
        Recipe.__init__(self, options, None, None, False)
        self._takes_first_page = state.get("_takes_first_page", False)

    def keys(self, seed: int, epoch: int, shard: int) -> list[Keys]:
        """For each view."""
        sequence = np.random.SeedSequence(seed % 2**64, spawn_key=(epoch, shard))
        state = sequence.generate_state(len(self.views) * len(Keys._fields), np.uint64)
        return [Keys(*row) for row in state.reshape(len(self.views), -1)]

    def draw(self, keys: list[Keys], numbers: Numbers) -> list[dict[str, Any]]:
        """Each view's options. The repeats of a view are drawn together, which is faster."""
        drawn: list[dict[str, Any]] = []
        for view, repeats in groupby(self.views):
            own = keys[len(drawn) : len(drawn) + len(list(repeats))]
            drawn += view.repeated(own, numbers) if own[1:] else [view.options(own[0], numbers)]
        for options in drawn if self.masks else ():
            if callable(options.get("resize")):  # even a random function must size both alike
                options["resize"] = cache(options["resize"])
        return drawn

    def pages(self, sources: Sequence[Any]) -> dict[str, Any]:
        """What these sources change in the options of decoding."""
        kinds = set(map(type, sources)) if self._takes_first_page else ()
        if any(issubclass(kind, Selection | Part) for kind in kinds):
            return {"page": [None if _names_part(source) else 0 for source in sources]}
        return {}

    def unfixed_view(self) -> int | None:
        """The first whose images' shape or dtype depends on their files. It finds the odd ones."""
        has_channels = self.decoding["mode"] and self.decoding.get("page") is not None
        for index, view in enumerate(self.views):
            if not (has_channels and (view.size() or not view.stacks) and view.fixes_dtype()):
                return index
        return None

    def likely_shape(self, view: View) -> tuple[int, ...]:
        """Channels, height and width, with a guess for what only the files can say."""
        return len(self.decoding["mode"] or "RGB"), *view.likely_size()

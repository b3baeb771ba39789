"""Reads a batch's views and their masks, each kind of file with one call."""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from .._batch import Batch
from .._core import Selection
from .._errors import MismatchError, hush_salvage
from .._geometry import Geometry
from .._read import read_batch
from .._rereading import is_pipe
from .._transform import transform
from .._types import Layout
from ._draws import Numbers
from ._odd_images import name_of
from ._pixels import Form, Pixels, Tensors
from ._recipe import Masks, Recipe
from ._view import Keys, View, mask_options

_Options = dict[str, Any]


def _tensors(batch: Batch) -> Tensors:
    return list(batch) if batch.stacked is None else batch.stacked


def without(sources: Sequence[Any], positions: Container[int]) -> list[Any]:
    """None fails at once, and leaves the other sources in their places."""
    return [None if at in positions else source for at, source in enumerate(sources)]


def _chained(first: Geometry, second: Geometry) -> Geometry:
    matrix = second.matrix @ np.vstack([first.matrix, (0, 0, 1)])
    return Geometry(first.source_size, second.size, matrix)


def _with_name(error: Exception, source: Any, at: int) -> Exception:
    """An error of decoded pixels names the array, which the user has never seen."""
    if not isinstance(error, MismatchError):
        return error
    return MismatchError(f"{name_of(source, at)}: {str(error).split(': ', 1)[-1]}")


def _extent(source: Any, geometry: Geometry) -> tuple[int, ...]:
    """The size of what a crop is drawn in."""
    region = source.options.get("region") if isinstance(source, Selection) else None
    return tuple(geometry.source_size if region is None else tuple(region)[2:])


def _misfits(
    sources: Sequence[Any], images: Batch, files: Sequence[Any], masks: Batch
) -> dict[int, Exception]:
    """Masks whose size is not their image's, and which would thus get another crop."""
    errors: dict[int, Exception] = {}
    for at, (image, mask) in enumerate(zip(images.geometry, masks.geometry, strict=True)):
        if (
            image
            and mask
            and (own := _extent(files[at], mask)) != (size := _extent(sources[at], image))
        ):
            text = f"the mask has the size {own}, but its image has {size}"
            errors[at] = MismatchError(f"{name_of(files[at], at)}: {text}")
    return errors


@dataclass
class Reader:
    recipe: Recipe
    device: torch.device
    layout: Layout
    keys: list[Keys]

    def _read(self, sources: Sequence[Any], common: _Options, views: list[_Options]) -> list[Any]:
        options = {"layout": self.layout, **common, **self.recipe.pages(sources), **self._target()}
        if len(views) == 1:
            return [read_batch(sources, **options, **views[0])]
        return read_batch(sources, views=views, **options)

    def _target(self) -> _Options:
        return {"on_error": "collect", "device": self.device, "to": "torch"}

    def _size(self, image: torch.Tensor) -> tuple[int, ...]:
        return tuple(image.shape[-3:-1] if self.layout == "HWC" else image.shape[-2:])

    def apart(
        self, index: int, sources: Sequence[Any], numbers: Numbers
    ) -> list[torch.Tensor | None]:
        """One view, with each image in a tensor of its own."""
        view, keys = self.recipe.views[index], self.keys[index]
        options = view.options(keys, numbers) | {"stack": False}
        (batch,) = self._read(sources, self.recipe.decoding, [options])
        if view.draws_late:
            return list(self._go_on(sources, batch, view, keys, numbers, options, False).images)
        return list(batch)

    def read(
        self, sources: Sequence[Any], masks: Sequence[Any] | None, numbers: Numbers
    ) -> list[Pixels]:
        recipe = self.recipe
        views = list(zip(recipe.views, self.keys, strict=True))
        drawn = recipe.draw(self.keys, numbers)
        batches = self._read(sources, recipe.decoding, drawn)
        results = []
        for (view, keys), options, batch in zip(views, drawn, batches, strict=True):
            if view.draws_late:
                results.append(
                    self._go_on(sources, batch, view, keys, numbers, options, view.stacks)
                )
            else:
                geometry = batch.geometry if recipe.wants_geometry else None
                results.append(Pixels(_tensors(batch), batch.errors, geometry))
        if recipe.masks and masks is not None:
            first = self._add_masks(results, drawn, without(masks, results[0].errors), recipe.masks)
            results[0].mask_errors |= _misfits(sources, batches[0], masks, first)
        return results

    def _go_on(
        self,
        sources: Sequence[Any],
        batch: Batch,
        view: View,
        keys: Keys,
        numbers: Numbers,
        options: _Options,
        stack: bool,
    ) -> Pixels:
        """Takes the steps that need each image's size, and adds them to `options`."""
        images = list(batch)
        sizes = [(1, 1) if image is None else self._size(image) for image in images]
        height, width = np.array(sizes, np.int64).reshape(-1, 2).T
        late = view.late_options(keys, numbers, height, width) | {"stack": stack}
        options |= late
        has_planes = any(image is not None and image.ndim > 3 for image in images)
        if (has_planes or not self.recipe.decoding["mode"]) and not any(map(is_pipe, sources)):
            # Only the files can tell a palette from grey, or CMYK from RGBA.
            with hush_salvage():
                sound = without(sources, batch.errors)
                (done,) = self._read(sound, self.recipe.decoding, [options])
            geometry = done.geometry if self.recipe.wants_geometry else None
            return Pixels(_tensors(done), done.errors | batch.errors, geometry)
        done = transform(images, input_layout=self.layout, **self._target(), **late)
        named = {at: _with_name(error, sources[at], at) for at, error in done.errors.items()}
        errors = dict(sorted((named | batch.errors).items()))
        geometry = None
        if self.recipe.wants_geometry:
            pairs = zip(batch.geometry, done.geometry, strict=True)
            geometry = [first and second and _chained(first, second) for first, second in pairs]
        return Pixels(_tensors(done), errors, geometry)

    def _add_masks(
        self, results: list[Pixels], drawn: list[_Options], files: list[Any], masks: Masks
    ) -> Batch:
        """Gives the first view's masks."""
        common = masks.decoding | {"layout": "CHW", "dtype": masks.dtype}
        views = [mask_options(options, masks.fill) for options in drawn]
        for pixels, options in zip(results, views, strict=True):
            sound = (at for at in range(len(files)) if at not in pixels.errors)
            if options.get("pad") == "batch" and (at := next(sound, None)) is not None:
                options["pad"] = self._size(pixels.images[at])
        batches, odd = self._read(files, common, views), {}
        if any(isinstance(error, MismatchError) for error in batches[0].errors.values()):
            # The stack has the form of its first mask, which may be the odd one.
            with hush_salvage():
                files = [None if is_pipe(file) else file for file in files]
                odd = _odd(files, self._read(files, common, [views[0] | {"stack": False}])[0])
                batches = self._read(without(files, odd), common, views)
        for pixels, batch, options in zip(results, batches, views, strict=True):
            pixels.masks, pixels.mask_errors = _tensors(batch), batch.errors | odd
            if options.get("fill", 0) > 1:
                pixels.mask_errors |= _single_bits(files, pixels.masks, batch.errors)
        first: Batch = batches[0]
        return first


def _single_bits(
    files: Sequence[Any], masks: Tensors, failed: Container[int]
) -> dict[int, Exception]:
    """Any fill would become True, which is the object."""
    text = "a mask of single bits cannot hold its fill; give it a dtype, such as uint8"
    if not isinstance(masks, list) and masks.dtype is not torch.bool:
        return {}
    return {
        at: MismatchError(f"{name_of(files[at], at)}: {text}")
        for at, mask in enumerate(masks)
        if at not in failed and mask.dtype is torch.bool
    }


def _odd(files: Sequence[Any], masks: Batch) -> dict[int, Exception]:
    forms = {at: Form.of(mask) for at, mask in enumerate(masks) if mask is not None}
    votes = Counter(forms.values())
    usual = max(votes, key=lambda f: (votes[f], f.dtype is torch.uint8, -f.shape[0]), default=None)
    text = "the mask has {}, but the other masks of its batch have {}"
    return {
        at: MismatchError(f"{name_of(files[at], at)}: {text.format(form, usual)}")
        for at, form in forms.items()
        if form != usual
    }

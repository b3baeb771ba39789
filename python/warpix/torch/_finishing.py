"""What happens to a view's good images once they are read: `transform`, normalising, erasing."""

from typing import Any

import numpy as np
import torch

from .._batch import Batch
from .._transform import transform
from ._draws import Numbers
from ._erasing import Noise
from ._pixels import Form, Tensors
from ._view import Keys, View


class Finisher:
    def __init__(
        self, view: View, shape: tuple[int, ...], device: torch.device, layout: str
    ) -> None:
        self._view, self._device, self._layout = view, device, layout
        self._latest = shape, view.likely_dtype

    def _channels_first(self, images: Tensors) -> Tensors:
        if self._layout == "CHW":
            return images
        if isinstance(images, list):
            return [image.movedim(-1, -3) for image in images]
        return images.movedim(-1, -3)

    def nothing(self, usual: Form | None) -> Tensors:
        """An empty batch. `usual` is the form in which the data set's images are read."""
        if not self._view.stacks:
            return []
        if usual and not self._view.transform:
            read = torch.empty((0, *usual.shape), dtype=usual.dtype, device=self._device)
            return self._channels_first(read)
        return torch.empty((0, *self._latest[0]), dtype=self._latest[1], device=self._device)

    def finish(self, images: Tensors, keys: Keys, numbers: Numbers, noise: Noise) -> Tensors:
        view, images = self._view, self._channels_first(images)
        if view.transform:
            images = self._transformed(images, view.transform(images))
        for index, eraser in enumerate(view.erasers):
            key = keys.erasing ^ np.uint64(index)
            if isinstance(images, torch.Tensor):
                eraser._erase(images, key, numbers, noise)
            else:
                for at in eraser._chosen(key, numbers).tolist():
                    eraser._erase(images[at][None], key, numbers[at : at + 1], noise)
        if isinstance(images, torch.Tensor):
            self._latest = images.shape[1:], images.dtype
        return images

    def _transformed(self, given: Tensors, got: Any) -> Tensors:
        """Checks and normalises what the user's function gave."""
        is_list = isinstance(got, list | tuple) and not isinstance(given, torch.Tensor)
        tensors = list(got) if is_list else [got]
        for tensor in tensors:
            if not isinstance(tensor, torch.Tensor):
                raise TypeError(f"transform must return tensors, not {type(tensor).__name__}")
        if (not is_list and got.ndim < 4) or len(got) != len(given):
            shape = len(got) if is_list else f"the shape {tuple(got.shape)}"
            raise ValueError(
                f"transform must return the {len(given)} images that it got, not {shape}"
            )
        if not self._view.scaling:
            return list(map(self._dense, tensors)) if is_list else self._dense(got)
        for before, after in zip(given if is_list else [given[0]], tensors, strict=True):
            if after.dtype != before.dtype:
                raise TypeError(
                    f"transform must keep the dtype {before.dtype}, since normalising comes after "
                    f"it, but it returned {after.dtype}"
                )
        if not is_list:
            return self._normalised_planes(got)
        if any(tensor.ndim > 3 for tensor in tensors):
            return [self._normalised_planes(tensor[None])[0] for tensor in tensors]
        return self._channels_first(list(self._normalised(tensors, stack=False)))

    def _dense(self, images: torch.Tensor) -> torch.Tensor:
        """In the Loader's memory format, where no two pixels share their memory."""
        if self._layout == "CHW" or images.ndim < 3:
            return images.contiguous()
        return images.movedim(-3, -1).contiguous().movedim(-1, -3)

    def _normalised(self, images: Tensors, stack: bool) -> Batch:
        target = {"device": self._device, "to": "torch", "layout": self._layout, "stack": stack}
        return transform(images, input_layout="CHW", **target, **self._view.scaling)

    def _normalised_planes(self, images: torch.Tensor) -> Tensors:
        planes = self._normalised(images.flatten(0, -4), stack=True).stacked
        return self._channels_first(planes).unflatten(0, images.shape[:-3])


def finished_masks(masks: Tensors, images: Tensors) -> Tensors:
    """Masks of one channel lose its axis."""
    if not len(images) and isinstance(images, torch.Tensor):
        dtype = getattr(masks, "dtype", torch.uint8)
        return images.new_empty((0, *images.shape[-2:]), dtype=dtype)
    return [mask.squeeze(-3) for mask in masks] if isinstance(masks, list) else masks.squeeze(-3)

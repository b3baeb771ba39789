"""The images to encode that the extension does not describe by itself."""

from typing import Any, cast

import numpy as np

from ._arrays import asarray
from ._core import Array, Part
from ._frameworks import is_instance

# In Pillow's other modes the numbers would be written as something that they are not.
_MODES = ("1", "L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16L", "I;16B", "I;16N")


def finished(image: Any, index: int) -> Array:
    """The image, once its owner's queued work has ended. `index` is -1 outside a batch."""
    label = f"image {index}" if index >= 0 else "the image"
    if image is None or isinstance(image, str | bytes | bytearray):
        raise TypeError(f"{label} must be an array, not {type(image).__name__}")
    image = unwrap(image)
    if isinstance(image, Part):
        image = cast("Any", image).read(to=None)
    if is_instance(image, "dask.array", "Array"):
        image = image.compute()
    if is_instance(image, "torch", "Tensor"):
        image = image.detach().resolve_conj().resolve_neg()
    elif is_instance(image, "PIL.Image", "Image"):
        if image.mode not in _MODES:
            raise ValueError(f"{label} has the mode {image.mode}; convert it to L or RGB first")
        image = np.asarray(image)
    elif not hasattr(image, "__dlpack__") and not hasattr(image, "__cuda_array_interface__"):
        image = np.asarray(image)
    if isinstance(image, np.ndarray) and image.dtype.kind in "OSUMm":
        raise TypeError(f"{label} must be an array of numbers, not of dtype {image.dtype}")
    return asarray(image)


def unwrap(image: Any) -> Any:
    """A DataArray's own array, which may be lazy or on a GPU."""
    return image.data if is_instance(image, "xarray", "DataArray") else image


def is_array(images: object) -> bool:
    """Whether a batch is one (N, ...) array of numbers."""
    if isinstance(images, np.ndarray):
        return not images.dtype.hasobject
    return any(
        hasattr(images, name) for name in ("__dlpack__", "__cuda_array_interface__", "__array__")
    )

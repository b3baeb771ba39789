"""warpix for PyTorch: a loader of model-ready batches, and torchvision's decode_jpeg.

>>> from warpix.torch import Loader
>>> for images, labels in Loader("train/", 256, shuffle=True, random_resized_crop=224):
...     loss = criterion(model(images / 255), labels)
"""

try:
    import torch as _torch  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    raise ModuleNotFoundError(
        "warpix.torch needs PyTorch: pip install 'warpix[torch]'", name="torch"
    ) from None

from ._decode_jpeg import ImageReadMode, decode_jpeg
from ._loader import Loader

__all__ = ["ImageReadMode", "Loader", "decode_jpeg"]

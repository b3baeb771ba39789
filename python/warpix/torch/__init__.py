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

from ._colour import ColorJitter, RandomBlur, RandomGrayscale, RandomSolarize
from ._decode_jpeg import ImageReadMode, decode_jpeg
from ._erasing import RandomErasing
from ._loader import Loader
from ._torchvision_policies import RandAugment, TrivialAugmentWide

__all__ = [
    "ColorJitter",
    "ImageReadMode",
    "Loader",
    "RandAugment",
    "RandomBlur",
    "RandomErasing",
    "RandomGrayscale",
    "RandomSolarize",
    "TrivialAugmentWide",
    "decode_jpeg",
]

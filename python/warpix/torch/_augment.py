"""The argument `augment`: from names and objects to what draws steps, and what erases."""

from typing import Any

import numpy as np

from . import _timm_policies
from ._erasing import RandomErasing
from ._steps import Augmentation, filter_name
from ._torchvision_policies import RandAugment, TrivialAugmentWide

_TORCHVISION: dict[str, type[Augmentation]] = {
    "trivial_wide": TrivialAugmentWide,
    "rand": RandAugment,
}
_TIMM_GREY = (128,)


def _mean_colour(scaling: dict[str, Any]) -> tuple[int, ...]:
    """The 8-bit levels that normalising turns into zero."""
    mean, scale = scaling.get("mean", ()), scaling.get("scale", True)
    means = np.ravel(mean.tolist() if hasattr(mean, "tolist") else mean).tolist()
    is_flag = isinstance(scale, bool | np.bool_)
    levels = (255 if is_flag else 1 / float(scale)) if scale else 1
    return tuple(min(255, max(0, round(levels * value))) for value in means)


def _named(text: str, interpolation: Any, scaling: dict[str, Any]) -> Augmentation:
    if text in _TORCHVISION:
        return _TORCHVISION[text]()
    if text.partition("-")[0] not in _timm_policies.FAMILIES:
        raise ValueError(
            f"augment has no policy {text!r}; it takes 'trivial_wide', 'rand', and timm's strings "
            f"such as 'rand-m9-mstd0.5-inc1' that start with {', '.join(_timm_policies.FAMILIES)}"
        )
    # As timm's create_transform does, this takes the crop's filter and fills with the mean.
    if interpolation != "random":
        given = "bilinear" if interpolation is None else interpolation
        interpolation = filter_name(f"with augment={text!r}, interpolation", given)
    return _timm_policies.parse(text, (interpolation, _mean_colour(scaling) or _TIMM_GREY))


def parse(
    augment: Any, interpolation: Any, scaling: dict[str, Any]
) -> tuple[list[Augmentation], list[RandomErasing]]:
    steps: list[Augmentation] = []
    erasers: list[RandomErasing] = []
    for item in augment if isinstance(augment, list | tuple) else [augment]:
        made = _named(item, interpolation, scaling) if isinstance(item, str) else item
        if isinstance(made, RandomErasing):
            erasers.append(made)
        elif isinstance(made, Augmentation):
            if erasers:
                raise ValueError(f"in augment, {item!r} must come before RandomErasing")
            steps.append(made)
        elif made is not None:
            kind = item if isinstance(item, type) else type(item)
            what = "the class " * (kind is item) + f"{kind.__module__}.{kind.__name__}"
            raise TypeError(
                "augment takes the name of a policy, an augmentation of warpix.torch such as "
                f"ColorJitter(0.4), or a list of those, not {what}; your own function of a batch "
                "goes in transform"
            )
    return steps, erasers

"""Checks a Loader's pixels: Pillow takes the steps that it drew for each sample."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from bench.model.crops import MEAN, STD, TOLERANCE
from bench.ours import BenchError
from bench.workloads import rgb
from warpix import _core, _ops

_NAMES = {kind: name for name, kind in _ops.KINDS.items()}


def _step(image: Image.Image, step: Any) -> Image.Image:
    value = float(step["values"][0])
    match name := _NAMES[step["kind"]]:
        case "brightness" | "contrast" | "color" | "sharpness":
            return getattr(ImageEnhance, name.title())(image).enhance(value)
        case "posterize" | "solarize":
            return getattr(ImageOps, name)(image, int(value))
        case "grayscale":
            return image.convert("L").convert("RGB")
        case "blur":
            return image.filter(ImageFilter.GaussianBlur(value))
        case "hue":
            from torchvision.transforms.functional import adjust_hue

            return adjust_hue(image, value)
        case "affine":  # the benchmark's are all nearest, and fill with black
            return image.transform(image.size, Image.Transform.AFFINE, step["values"].tolist())
    return getattr(ImageOps, name)(image)


def _view(image: Image.Image, options: dict[str, Any], index: int) -> Image.Image:
    regions = options["region"]
    top, left, height, width = _core.random_region(
        regions.area, regions.ratio, int(regions.seeds[index]), image.height, image.width
    )
    image = image.crop((left, top, left + width, top + height))
    image = image.resize(options["resize"][::-1], Image.Resampling.BILINEAR)
    image = ImageOps.mirror(image) if options["flip"][index] else image
    for step in options["ops"].array[index] if "ops" in options else ():
        image = _step(image, step) if step["kind"] else image
    return image


def check_first_batch(who: str, loader: Any) -> None:
    """Of a Loader of paths that does not shuffle, with random crops, flips and normalising."""
    views, _ = next(iter(loader))
    views = [view.cpu().numpy() for view in (views if isinstance(views, list) else [views])]
    recipe, numbers = loader._recipe, np.arange(len(views[0]))
    drawn = recipe.draw(recipe.keys(0, 0, 0), numbers)
    mean, std = (np.float32(values)[:, None, None] for values in (MEAN, STD))
    for index in numbers.tolist():
        photo = rgb(Path(loader.samples[index][0]).read_bytes())
        for got, options in zip(views, drawn, strict=True):
            pixels = np.asarray(_view(photo, options, index)).transpose(2, 0, 1)
            want = (pixels.astype(np.float32, "C") / 255 - mean) / std
            if got[index].shape != want.shape or not np.abs(got[index] - want).max() <= TOLERANCE:
                raise BenchError(f"{who}, sample {index}: the pixels differ from Pillow's")

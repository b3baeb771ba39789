"""What `ops` must give, by Pillow, and seeded steps to try."""

import io
import math

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from support.images import noise, picture

MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
ENHANCERS = {
    "brightness": ImageEnhance.Brightness,
    "contrast": ImageEnhance.Contrast,
    "color": ImageEnhance.Color,
    "sharpness": ImageEnhance.Sharpness,
}
BARE = ["autocontrast", "equalize", "invert", "grayscale"]
NAMES = [*ENHANCERS, *BARE, "posterize", "solarize", "solarize_add", "hue", "blur", "affine"]


def saved(pixels, form):
    """A file in which 2 or 4 channels end with alpha."""
    Image.fromarray(pixels).save(file := io.BytesIO(), form)
    return file.getvalue()


def _hue(image, turns):
    if image.mode == "L":
        return image
    hue, *rest = image.convert("HSV").split()
    shifted = hue.point([(level + int(turns * 255)) % 256 for level in range(256)])
    return Image.merge("HSV", (shifted, *rest)).convert("RGB")


def _of_colours(image, name, *values):
    if name == "hue":
        return _hue(image, *values)
    if name == "grayscale":
        return ImageOps.grayscale(image).convert(image.mode)
    if name == "solarize_add":
        return image.point(lambda level: min(level + values[0], 255) if level < 128 else level)
    if (name, values) == ("posterize", (0,)):  # as timm asks for, and a recent Pillow refuses
        return image.point(lambda _: 0)
    return getattr(ImageOps, name)(image, *values)


def _affine(image, numbers, interpolation="nearest", fill=None):
    bands = len(image.getbands())
    colour = (fill,) * bands if isinstance(fill, int) and bands > 1 else fill
    resample = Image.Resampling[interpolation.upper()]
    return image.transform(image.size, Image.AFFINE, numbers, resample, fillcolor=colour)


def apply_step(image, name, *values):
    if name in ENHANCERS:
        return ENHANCERS[name](image).enhance(*values)
    if name == "blur":
        return image.filter(ImageFilter.GaussianBlur(*values))
    if name == "affine":
        return _affine(image, *values)
    # Pillow refuses alpha in the others, which warpix leaves as it is.
    result = _of_colours(image.convert(image.mode.removesuffix("A")), name, *values)
    if image.mode.endswith("A"):
        result.putalpha(image.getchannel("A"))
    return result


def by_pillow(pixels, ops):
    image = Image.fromarray(np.ascontiguousarray(pixels))
    for step in ops:
        image = apply_step(image, *step)
    return np.asarray(image)


def _random_map(rng, height, width):
    angle, near = rng.uniform(-math.pi, math.pi), lambda: rng.uniform(-0.4, 0.4)
    cos, sin, x, y = math.cos(angle), math.sin(angle), width / 2, height / 2
    return rng.choice(
        [
            (cos, sin, x - cos * x - sin * y, -sin, cos, y + sin * x - cos * y),
            (1, near(), 0, 0, 1, 0),
            (1, 0, 0, near(), 1, 0),
            (1, 0, rng.randint(-9, 9), 0, 1, rng.randint(-9, 9)),
            (1, 0, near() * width, 0, 1, near() * height),
            (rng.randint(1, 20) / 10, 0, rng.randint(-9, 9) / 10, 0, rng.randint(1, 20) / 10, 0.3),
            (-1, 0, width, 0, 1, 0),
            (1 + near(), near(), 9 * near(), near(), 1 + near(), 9 * near()),
            (1.1, 0.01, 0, 40000 / width, 0.9, -20000),  # too far for fixed point
        ]
    )


def random_step(rng, shape, name=None):
    name = name or rng.choice(NAMES)
    if name in ENHANCERS:
        return name, rng.choice([0, 1, 0.5, -0.3, *(rng.uniform(0, 2) for _ in range(6))])
    if name == "affine":
        channels = shape[2] if len(shape) == 3 else 1
        colour = tuple(
            rng.randrange(256)
            for _ in range(3 if channels == 4 and rng.random() < 0.5 else channels)
        )
        fill = rng.choice([None, rng.randrange(256), colour if channels > 1 else 7])
        return (
            name,
            _random_map(rng, *shape[:2]),
            rng.choice(["nearest", "bilinear", "bicubic"]),
            fill,
        )
    values = {
        "posterize": [rng.randint(0, 8)],
        "solarize": [rng.choice([0, 256, rng.randrange(256), rng.uniform(0, 256)])],
        "solarize_add": [rng.randint(0, 255)],
        "hue": [rng.choice([0, 0.5, -0.5, rng.uniform(-0.5, 0.5), rng.uniform(-0.1, 0.1)])],
        "blur": [rng.choice([0, rng.uniform(0.1, 2), rng.uniform(2, 9), rng.uniform(9, 200)])],
    }
    return name, *values.get(name, ())


def random_pixels(rng, channels):
    """Smooth, noisy, of few levels or flat, and from one pixel to more than one block's."""
    height, width = (rng.choice([1, 2, 3, rng.randint(4, 70), rng.randint(30, 70)]) for _ in "yx")
    pixels = rng.choice([picture, noise])(height, width, 4, rng.randrange(99))[..., :channels]
    pixels = rng.choice([pixels, pixels, pixels // 3 + 40, pixels // 100 * 100, pixels * 0 + 77])
    return np.ascontiguousarray(pixels[..., 0] if channels == 1 else pixels)

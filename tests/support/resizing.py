"""What region, resize, center_crop and flip must give, by Pillow and torchvision's rules."""

import io

import numpy as np
from PIL import Image, ImageOps

import warpix as wx
from support.checks import ROUTES, difference
from support.oracle import converted, window

FILTERS = ["bilinear", "bicubic", "lanczos", "nearest"]
STEPS = ["region", "resize", "interpolation", "center_crop", "flip"]


def target_size(height, width, resize):
    if not isinstance(resize, int):
        return resize
    longer = int(resize * max(height, width) / min(height, width))
    return (longer, resize) if width <= height else (resize, longer)


def _resized(pixels, kind, size, interpolation):
    """`kind` is Pillow's mode, or None to take the channels one by one."""
    resample = Image.Resampling[interpolation.upper()]
    if kind is not None:
        image = Image.frombytes(kind, pixels.shape[1::-1], pixels.tobytes())
        return np.atleast_3d(np.asarray(image.resize(size[::-1], resample)))
    planes = np.moveaxis(pixels if pixels.dtype == np.uint8 else pixels.astype("f4"), 2, 0)
    images = (Image.fromarray(np.ascontiguousarray(plane)) for plane in planes)
    return np.stack([np.asarray(image.resize(size[::-1], resample)) for image in images], 2)


def _center_offset(length, wanted):
    return round((length - wanted) / 2) if wanted <= length else -((wanted - length) // 2)


def transformed(
    pixels,
    kind=None,
    *,
    region=None,
    fill=0,
    resize=None,
    interpolation=None,
    center_crop=None,
    flip=False,
    layout=None,
    **arithmetic,
):
    """The steps from `region` on, for (H, W) or (H, W, C) pixels."""
    flat, stored = pixels.ndim == 2, pixels.dtype
    pixels = np.atleast_3d(pixels)
    if region is not None:
        pixels = window(pixels, region, fill)
    if resize is not None:
        size = target_size(*pixels.shape[:2], resize)
        pixels = _resized(pixels, kind, size, interpolation or "bilinear")
    if center_crop is not None:
        size = (center_crop,) * 2 if isinstance(center_crop, int) else center_crop
        pixels = window(pixels, (*map(_center_offset, pixels.shape[:2], size), *size))
    if flip:
        pixels = pixels[:, ::-1]
    if pixels.dtype != stored and not arithmetic:
        arithmetic = {"dtype": stored}
    pixels = converted(pixels, bits=8 * stored.itemsize, **arithmetic)
    if layout == "CHW":
        return pixels.transpose(2, 0, 1)
    return pixels[..., 0] if flat and layout is None else pixels


def expected(data, *, orient=False, mode=None, **steps):
    """The same for a file that Pillow reads."""
    with Image.open(io.BytesIO(data)) as image:
        image = ImageOps.exif_transpose(image) if orient else image
        image = image.convert(mode) if mode else image
        return transformed(np.asarray(image), image.mode, **steps)


def random_steps(rng, height, width, outside=False):
    """The per-image options, at least one of which does something."""

    def side(length):
        return rng.choice([1, length, rng.randint(1, length), rng.randint(1, length + 40)])

    steps = {"flip": rng.random() < 0.4}
    if rng.random() < 0.5:
        reach = 12 if outside else 0
        top, left = rng.randrange(-reach, height + reach), rng.randrange(-reach, width + reach)
        height = rng.randint(1, height + reach - top)
        width = rng.randint(1, width + reach - left)
        steps["region"] = top, left, height, width
    if rng.random() < 0.85:
        by_side = rng.random() < 0.3 and max(height, width) < 8 * min(height, width)
        steps["resize"] = side(min(height, width)) if by_side else (side(height), side(width))
        steps["interpolation"] = rng.choice(FILTERS)
        height, width = target_size(height, width, steps["resize"])
    if rng.random() < 0.35 or len(steps) == 1:
        steps["center_crop"] = rng.choice([side(min(height, width)), (side(height), side(width))])
    return steps


def check_cases(cases, device, *, fallback=False, **options):
    """Reads (source, per-image options, array) cases in one call."""
    lists = {name: [steps.get(name) for _, steps, _ in cases] for name in STEPS}
    sources = [source for source, _, _ in cases]
    batch = wx.read_batch(
        sources, device=device, fallback=fallback, on_error="collect", **lists, **options
    )
    problems = []
    for index, ((_, steps, want), image) in enumerate(zip(cases, batch, strict=True)):
        if image is None:
            problems.append(f"{index} {steps}: {batch.errors[index]!r}")
        elif not fallback and image.route != ROUTES[device]:
            problems.append(f"{index} {steps}: took the route {image.route}")
        elif problem := difference(image, want):
            problems.append(f"{index} {steps}: {problem}")
    assert not problems, "\n".join([f"{len(problems)} of {len(cases)}, {options}:", *problems[:8]])


def check_files(files, device, *, fallback=False, **options):
    """The same for (file, per-image options) pairs, against Pillow."""
    cases = [(data, steps, expected(data, **steps, **options)) for data, steps in files]
    check_cases(cases, device, fallback=fallback, **options)


def with_random_steps(rng, files, each, *, orient=False, outside=False):
    pairs = []
    for data in files:
        height, width = expected(data, orient=orient).shape[:2]
        pairs += [(data, random_steps(rng, height, width, outside)) for _ in range(each)]
    return pairs

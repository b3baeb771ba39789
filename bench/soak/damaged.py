"""Damaged files among good ones: no CUDA error, no hang, and every good image exact."""

import random
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import count, product
from typing import Any

import numpy as np
from PIL import Image, ImageOps

import warpix as wx
from bench.ours import BenchError
from bench.soak import inputs
from bench.soak.clock import Clock

GOOD_EVERY = 5
# Damaged headers may ask for any size, and decoding those would take most of the time.
MAX_PIXELS = 1 << 18
RESIZED = (20, 28)
STEPS = ("whole", "crop", "stack", "resize", "ops", "salvage")
WAYS = list(product(STEPS, ("host", "GPU"), (False, True)))
SHOWN = 10


def _options(step: str, good: list[inputs.Sample], rng: random.Random) -> tuple[Any, list[Any]]:
    """The step's options, and each good file's pixels after it."""
    pixels = [sample.pixels for sample in good]
    if step in ("whole", "stack", "salvage"):
        return {} if step == "whole" else {step: True}, pixels
    height, width, _ = pixels[0].shape
    top, left = rng.randrange(height // 2), rng.randrange(width // 2)
    rows, columns = rng.randint(1, height - top), rng.randint(1, width - left)
    options: dict[str, Any] = {"region": (top, left, rows, columns)}
    pixels = [image[top : top + rows, left : left + columns] for image in pixels]
    if step == "resize":
        options["resize"], bilinear = RESIZED, Image.Resampling.BILINEAR
        pixels = [np.asarray(Image.fromarray(p).resize(RESIZED[::-1], bilinear)) for p in pixels]
    if step == "ops":
        options["ops"] = (("equalize",),)
        pixels = [np.asarray(ImageOps.equalize(Image.fromarray(p))) for p in pixels]
    return options, pixels


def _faults(
    number: int, good: list[inputs.Sample], size: int, tally: Counter[str]
) -> Iterator[str]:
    """Reads one batch, which its number alone decides."""
    rng = random.Random(number)
    step, place, fallback = WAYS[number % len(WAYS)]
    label = f"batch {number} ({step}, from the {place}, fallback={fallback})"
    good = inputs.readable(good, fallback)
    kinds = rng.choices(range(len(good)), k=size)
    kinds[0] = 0  # a stack takes its shape from the first image that can be read
    files = [
        inputs.damage(good[kind].data, rng) if index % GOOD_EVERY else good[kind].data
        for index, kind in enumerate(kinds)
    ]
    options, wanted = _options(step, good, rng)
    options |= {"device": "cuda", "fallback": fallback, "max_pixels": MAX_PIXELS}
    sources: Any = files
    try:
        if place == "GPU":
            buffer, spans = inputs.packed(files)
            sources, options = wx.asarray(buffer, device="cuda"), options | spans
        batch = wx.read_batch(sources, on_error="collect", **options)
    except wx.Error as error:
        raise BenchError(f"{label}: {error}") from None

    for index, failure in batch.errors.items():
        if isinstance(failure, wx.DeviceError | MemoryError):
            yield f"{label}, {good[kinds[index]].name}: {failure}"
    for index, route in enumerate(batch.routes):
        if index % GOOD_EVERY:
            tally["damaged"] += 1
            tally[f"damaged, route {route}" if route else "damaged, refused"] += 1
            continue
        name, refusal = good[kinds[index]].name, batch.errors.get(index)
        if refusal:
            yield f"{label}, good image {index}, {name}: {refusal}"
        elif np.array_equal(batch[index].numpy(), wanted[kinds[index]]):
            tally["good and exact"] += 1
        else:
            yield f"{label}, good image {index}, {name}: wrong pixels by route {route}"


def soak(
    total: int = 1_000_000, batch: int = 640, shape: tuple[int, int] = (90, 122), limit: float = 300
) -> dict[str, int]:
    good = inputs.samples(*shape)
    tally: Counter[str] = Counter()
    faults = 0
    with Clock(total, "damaged files", limit) as clock, warnings.catch_warnings():
        warnings.simplefilter("ignore", wx.SalvageWarning)
        for number in count():
            for fault in _faults(number, good, batch, tally):
                if (faults := faults + 1) <= SHOWN:
                    print(f"  {fault}", flush=True)
            clock.tick(tally["damaged"], f"{tally['good and exact']:,} exact, {faults} faults")
            if tally["damaged"] >= total:
                break
    if faults:
        raise BenchError(f"{faults} faults; {dict(tally)}")
    return dict(sorted(tally.items()))

"""From JPEG bytes to one normalised float16 batch, with training's and evaluation's transforms."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np
from PIL import Image

import warpix as wx
from bench.ours import BenchError
from bench.timing import Row, median_seconds
from bench.workloads import rgb, separate_copies
from warpix import _core
from warpix._types import RandomRegions

WORKLOAD = "photos_1024"
RANDOM, CENTER = "warpix random resized crop", "warpix resize and center crop"
SIDE, SHORTER = 224, 256
AREA, RATIO = (0.08, 1.0), (3 / 4, 4 / 3)
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# Half of float16's step below 4, and a little. One level of uint8 is 0.017.
TOLERANCE = 0.0011

_photo = cache(rgb)


def _read(files: list[bytes], **options: Any) -> Any:
    common = {"mode": "RGB", "layout": "CHW", "dtype": "float16", "mean": MEAN, "std": STD}
    return wx.read_batch(files, stack=True, device="cuda", **common, **options)


def draw(rng: np.random.Generator, count: int) -> tuple[np.ndarray, list[bool]]:
    return rng.integers(0, 2**64, count, np.uint64), (rng.random(count) < 0.5).tolist()


def read_random(files: list[bytes], seeds: np.ndarray, flips: list[bool]) -> Any:
    regions = RandomRegions(seeds, area=AREA, ratio=RATIO)
    return _read(files, region=regions, resize=(SIDE, SIDE), flip=flips)


read_center = partial(_read, resize=SHORTER, center_crop=SIDE)


def _pillow_random(data: bytes, seed: int, flip: bool) -> Image.Image:
    image = _photo(data)
    top, left, height, width = _core.random_region(AREA, RATIO, seed, image.height, image.width)
    image = image.crop((left, top, left + width, top + height))
    image = image.resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if flip else image


@cache
def _pillow_center(data: bytes) -> Image.Image:
    image = _photo(data)
    size = [int(SHORTER * side / min(image.size)) for side in image.size]
    left, top = (round((side - SIDE) / 2) for side in size)
    return image.resize(size, Image.Resampling.BILINEAR).crop((left, top, left + SIDE, top + SIDE))


def _compare(who: str, batch: Any, images: Iterator[Image.Image]) -> None:
    mean, std = (np.float32(values)[:, None, None] for values in (MEAN, STD))
    for index, (got, image) in enumerate(zip(batch.stacked.numpy(), images, strict=True)):
        want = (np.asarray(image).transpose(2, 0, 1).astype(np.float32, "C") / 255 - mean) / std
        if got.shape != want.shape or not np.abs(got - want).max() <= TOLERANCE:
            raise BenchError(f"{who}, image {index}: the pixels differ from Pillow's")


def check_pixels(files: list[bytes]) -> None:
    seeds, flips = draw(np.random.default_rng(0), len(files))
    wanted = map(_pillow_random, files, seeds.tolist(), flips)
    _compare(RANDOM, read_random(files, seeds, flips), wanted)
    _compare(CENTER, read_center(files), map(_pillow_center, files))


def time_crops(files: list[bytes]) -> Iterator[Row]:
    files, rng = separate_copies(files), np.random.default_rng(1)
    reads = {
        RANDOM: lambda: read_random(files, *draw(rng, len(files))),
        CENTER: lambda: read_center(files),
    }
    for who, read in reads.items():
        note = f"{read().routes.count('gpu')} of {len(files)} on the GPU"
        yield Row(WORKLOAD, who, median_seconds(read, 0.3, least_runs=9), note)

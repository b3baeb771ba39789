"""The benchmark's inputs. Each workload is a function that gives a list of JPEG files.

They are made, on first use, from the photos in the folder that WARPIX_PHOTOS names. This file
needs only Pillow and NumPy.
"""

import io
import os
from collections.abc import Callable, Sequence
from functools import cache
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np
from PIL import Image

SHARED = Path(__file__).resolve().parents[2] / "shared"  # beside the checkout
SMALL_PHOTO = "grace_hopper_517x606.jpg"
PATCH = 320
PATCH_OFFSET = 3  # so that the photos' own 8x8 grid does not line up with the new file's


def photo_folder() -> Path:
    return Path(os.environ.get("WARPIX_PHOTOS") or SHARED / "photos")


@cache
def photos() -> list[bytes]:
    """Up to 1,024 of the folder's JPEG files, in order of name."""
    paths = sorted(p for p in photo_folder().glob("*") if p.suffix.lower() in (".jpg", ".jpeg"))
    files = [path.read_bytes() for path in paths[:1024] if path.name != SMALL_PHOTO]
    if not files:
        raise FileNotFoundError(f"no JPEG files in {photo_folder()}; name a folder with --photos")
    return files


def repeated(files: Sequence[bytes], count: int) -> list[bytes]:
    return list(islice(cycle(files), count))


def separate_copies(files: Sequence[bytes]) -> list[bytes]:
    """Gives each repeat its own memory, so that a batch does not come from the CPU's cache."""
    return [memoryview(data).tobytes() for data in files]


def rgb(data: bytes) -> Image.Image:
    return Image.open(io.BytesIO(data)).convert("RGB")


def _encode(image: Image.Image, quality: int, sampling: str = "4:2:0", **options: bool) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality, subsampling=sampling, **options)
    return file.getvalue()


@cache
def _patches() -> list[Image.Image]:
    end = PATCH_OFFSET + PATCH
    box = (PATCH_OFFSET, PATCH_OFFSET, end, end)
    patches = [image.crop(box) for image in map(rgb, photos()) if min(image.size) >= end]
    if not patches:
        raise FileNotFoundError(f"no photo in {photo_folder()} has {end} pixels on both sides")
    return patches


def collage(width: int, height: int) -> Image.Image:
    """A picture of any size with the statistics of real photos."""
    canvas = Image.new("RGB", (width, height))
    corners = product(range(0, height, PATCH), range(0, width, PATCH))
    for (top, left), patch in zip(corners, cycle(_patches())):
        canvas.paste(patch, (left, top))
    return canvas


def photos_1024() -> list[bytes]:
    return repeated(photos(), 1024)


def photos_32() -> list[bytes]:
    return repeated(photos(), 32)


@cache
def tiles_4096() -> list[bytes]:
    """256 by 256 tiles, as in a whole-slide image."""
    slide = collage(4096, 4096)
    corners = product(range(0, 4096, 256), repeat=2)
    return repeated([_encode(slide.crop((x, y, x + 256, y + 256)), 80) for y, x in corners], 4096)


@cache
def one_12mp() -> list[bytes]:
    return [_encode(collage(4032, 3024), 90)]


def one_small() -> list[bytes]:
    path = photo_folder() / SMALL_PHOTO
    return [path.read_bytes()] if path.exists() else photos()[:1]


@cache
def hard_white() -> list[bytes]:
    return [_encode(Image.new("RGB", (4000, 3000), "white"), 90)]


@cache
def hard_framed() -> list[bytes]:
    """A photo in a wide black border, with optimised Huffman tables."""
    canvas = Image.new("RGB", (4000, 3000), "black")
    canvas.paste(collage(1000, 1000), (1500, 1000))
    return [_encode(canvas, 90, "4:4:4", optimize=True)]


@cache
def hard_rgb() -> list[bytes]:
    """Coded as RGB, so the three components share their tables."""
    return [_encode(collage(2048, 2048), 80, "4:4:4", keep_rgb=True)]


@cache
def hard_noise() -> list[bytes]:
    """Has no end-of-block codes."""
    pixels = np.random.default_rng(0).integers(0, 256, (1024, 1024, 3), np.uint8)
    return [_encode(Image.fromarray(pixels), 100)]


@cache
def progressive() -> list[bytes]:
    originals = [Image.open(io.BytesIO(data)) for data in photos()]
    return repeated([_encode(image, 90, progressive=True) for image in originals], 1024)


@cache
def progressive_small() -> list[bytes]:
    return [_encode(rgb(one_small()[0]), 90, progressive=True)]


@cache
def progressive_12mp() -> list[bytes]:
    return [_encode(collage(4032, 3024), 75, progressive=True)]


def tiles_50000() -> list[bytes]:
    """Its results take 9.2 GiB."""
    return repeated(tiles_4096(), 50_000)


Workloads = dict[str, Callable[[], list[bytes]]]

ORDINARY: Workloads = {
    f.__name__: f for f in (photos_1024, photos_32, tiles_4096, one_12mp, one_small)
}
# Huffman streams that fall into step late or never, and progressive files.
HARD: Workloads = {f.__name__: f for f in (hard_white, hard_framed, hard_rgb, hard_noise)}
HARD |= {f.__name__: f for f in (progressive, progressive_small, progressive_12mp)}
SCRATCH: Workloads = {"tiles_50000": tiles_50000}
ALL: Workloads = ORDINARY | HARD | SCRATCH

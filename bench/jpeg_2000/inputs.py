"""The JPEG 2000 workloads: bare codestreams by Pillow and imagecodecs, and those of a slide."""

import io
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from bench import workloads
from bench.ours import BenchError
from bench.turbo import CORES

TILE, TILES_ACROSS, TILE_COUNT, PAGE_SIDE = 240, 16, 1024, 2048
COMPRESSIONS = (33003, 33005, 34712)
HT_STEP = 0.05  # of quantisation; the tiles get about the size of the classic ones


class NoSlideError(Exception):
    """No slide was named, and none was found."""


@cache
def _tiles() -> list[np.ndarray]:
    slide = np.asarray(workloads.collage(TILES_ACROSS * TILE, TILES_ACROSS * TILE))
    grid = slide.reshape(TILES_ACROSS, TILE, TILES_ACROSS, TILE, 3)
    return list(grid.swapaxes(1, 2).reshape(-1, TILE, TILE, 3))


@cache
def _deep_image() -> np.ndarray:
    """Four pages like a fluorescence camera's, in a square: structure, an offset and shot noise."""
    signal = np.asarray(workloads.collage(PAGE_SIDE, PAGE_SIDE).convert("L"), np.float32) ** 2 / 64
    rng = np.random.default_rng(0)
    pages = [100 + rng.poisson(np.roll(signal, 97 * i, 0)) for i in range(4)]
    return np.block([pages[:2], pages[2:]]).astype(np.uint16)


def _classic(pixels: np.ndarray, **options: Any) -> bytes:
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG2000", no_jp2=True, **options)
    return file.getvalue()


def _high_throughput(pixels: np.ndarray, **options: Any) -> bytes:
    from imagecodecs import htj2k_encode

    return bytes(htj2k_encode(pixels, **options))


def _lossy_tiles(encode: Callable[..., bytes], **options: Any) -> list[bytes]:
    """In processes, since Pillow's encoder holds the GIL."""
    with ProcessPoolExecutor(CORES, get_context("spawn")) as pool:
        return workloads.repeated(list(pool.map(partial(encode, **options), _tiles())), TILE_COUNT)


def _tiles_of(path: Path) -> list[bytes]:
    """Up to TILE_COUNT from all over the slide's first page; none unless they are JPEG 2000."""
    import tifffile

    with tifffile.TiffFile(path) as slide:
        page = slide.pages.first
        if not page.is_tiled or page.compression not in COMPRESSIONS:
            return []
        places = [(at, n) for at, n in zip(page.dataoffsets, page.databytecounts, strict=True) if n]
    with path.open("rb") as file:
        chosen = places[:: max(len(places) // TILE_COUNT, 1)][:TILE_COUNT]
        return [os.pread(file.fileno(), size, offset) for offset, size in chosen]


def _slide() -> list[bytes]:
    if named := os.environ.get("WARPIX_SLIDE"):
        if not (tiles := _tiles_of(Path(named))):
            raise BenchError(f"the first page of {named} has no JPEG 2000 tiles")
        return workloads.repeated(tiles, TILE_COUNT)
    corpus = Path(os.environ.get("WARPIX_CORPUS") or workloads.SHARED / "corpus")
    folders = [corpus, corpus.parent / "samples"]
    for path in (path for folder in folders for path in sorted(folder.rglob("*.svs"))):
        if tiles := _tiles_of(path):
            return workloads.repeated(tiles, TILE_COUNT)
    raise NoSlideError(f"no JPEG 2000 slide in {folders[0]} or {folders[1]}; name one with --slide")


LOSSLESS: workloads.Workloads = {
    "j2k_16bit": lambda: [_classic(_deep_image())],
    "htj2k_16bit": lambda: [_high_throughput(_deep_image(), reversible=True)],
}
LOSSY: workloads.Workloads = {
    "j2k_tiles_1024": lambda: _lossy_tiles(
        _classic, irreversible=True, mct=1, quality_mode="rates", quality_layers=[15]
    ),
    "j2k_slide_1024": _slide,
    "htj2k_tiles_1024": lambda: _lossy_tiles(_high_throughput, level=HT_STEP, reversible=False),
}
ALL = LOSSY | LOSSLESS

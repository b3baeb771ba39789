"""The TIFF workloads' files, and the pixels that they hold. They need Pillow, NumPy and OpenCV."""

import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial, wraps
from pathlib import Path
from typing import Any

import numpy as np

from bench import workloads
from bench.turbo import CORES

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))
from support import slides, tiffs

SIDE, DISTINCT_PAGES, PAGES = 2048, 8, 64
SLIDE_SIDE, MOSAIC_SIDE, PATCH_SIDE, PATCH_COUNT = 32768, 4096, 256, 4096
INTERVAL_WIDTH = 2048
MANY_PAGES, WALK_PAGES = 100_000, 2400

CODECS = ("none", "lzw", "deflate", "zstd")
CUTS = {"8k": {"rows": 2}, "128k": {"rows": 32}, "tiles": {"tile": (512, 512)}}

TABLE = [f"{codec}_{cut}" for codec in CODECS for cut in CUTS]
# One strip per page, in a file of 64 pages and of one; and label masks in strips of 128 KiB.
HARD = [f"{codec}_{kind}" for kind in ("strip", "single") for codec in CODECS]
HARD += [f"{codec}_masks" for codec in ("packbits", *CODECS[1:])]
OPENING = ["open_imagej", "open_ome"]
PATCHES = ["patches", "patches_ndpi"]
ALL = [*TABLE, *PATCHES, *HARD, *OPENING, "walk"]

POOL = ThreadPoolExecutor(CORES)


def _once(make: Callable[..., Any]) -> Callable[..., Any]:
    """Like `cache`, but threads that ask together wait for one result."""
    cached, lock = cache(make), threading.Lock()

    @wraps(make)
    def get(*arguments: Any) -> Any:
        with lock:
            return cached(*arguments)

    return get


@_once
def camera_pages() -> list[np.ndarray]:
    """Like a fluorescence camera's: structure, an offset and shot noise."""
    signal = np.asarray(workloads.collage(SIDE, SIDE).convert("L"), np.float32) ** 2 / 64

    def expose(index: int) -> np.ndarray:
        counts = np.random.default_rng(index).poisson(np.roll(signal, 97 * index, 0))
        return (100 + counts).astype(np.uint16)

    return list(POOL.map(expose, range(DISTINCT_PAGES)))


@_once
def mask_pages() -> list[np.ndarray]:
    """Numbered discs on a background of zeros, as a segmentation leaves them."""
    rng, pages = np.random.default_rng(0), np.zeros((DISTINCT_PAGES, SIDE, SIDE), np.uint16)
    for page in pages:
        for label in range(1, 301):
            radius = int(rng.integers(8, 32))
            top, left = rng.integers(0, SIDE - 2 * radius, 2)
            y, x = np.ogrid[-radius:radius, -radius:radius]
            page[top:, left:][: 2 * radius, : 2 * radius][y * y + x * x < radius * radius] = label
    return list(pages)


def distinct_pages(name: str) -> list[np.ndarray]:
    """Page i of a stack is the one at i % DISTINCT_PAGES."""
    return mask_pages() if name.endswith("_masks") else camera_pages()


def _lzw(chunks: list[bytes]) -> list[bytes]:
    """Of equally long chunks. OpenCV's libtiff, unlike Pillow's, runs without the GIL."""
    import cv2

    rows = np.frombuffer(b"".join(chunks), np.uint8).reshape(-1, 2 * SIDE)
    options = [cv2.IMWRITE_TIFF_COMPRESSION, tiffs.CODECS["lzw"], cv2.IMWRITE_TIFF_PREDICTOR, 1]
    options += [cv2.IMWRITE_TIFF_ROWSPERSTRIP, len(rows) // len(chunks)]
    return tiffs.strips_of(cv2.imencode(".tif", rows, options)[1].tobytes())


def _page(codec: str, cut: dict[str, Any], predictor: int, pixels: np.ndarray) -> tiffs.Page:
    page = tiffs.page(pixels, predictor=predictor, **cut)
    page.tags[tiffs.COMPRESSION] = tiffs.CODECS[codec]
    if codec == "lzw":
        page.chunks = _lzw(page.chunks)
    else:
        page.chunks = [tiffs.compress(chunk, codec) for chunk in page.chunks]
    return page


def _stack(name: str, count: int = PAGES) -> list[tiffs.Page]:
    codec, kind = name.split("_")
    cut = (CUTS | {"masks": CUTS["128k"]}).get(kind, {})
    predictor = 1 if codec == "none" or kind == "masks" else 2
    count = 1 if kind == "single" else count
    pages = list(POOL.map(partial(_page, codec, cut, predictor), distinct_pages(name)[:count]))
    return [pages[index % DISTINCT_PAGES] for index in range(count)]


@_once
def _slide_tiles() -> list[bytes]:
    return workloads.tiles_4096()[: (MOSAIC_SIDE // PATCH_SIDE) ** 2]


def _slide() -> list[tiffs.Page]:
    tiles, period = _slide_tiles(), MOSAIC_SIDE // PATCH_SIDE
    shape, grid = (1, SLIDE_SIDE, SLIDE_SIDE, 3), range(SLIDE_SIDE // PATCH_SIDE)
    tags = tiffs.layout_tags(shape, np.uint8, "jpeg", tile=(PATCH_SIDE, PATCH_SIDE))
    tags |= {tiffs.PHOTOMETRIC: tiffs.YCBCR, tiffs.SUBSAMPLING: (2, 2)}
    chunks = [tiles[y % period * period + x % period] for y in grid for x in grid]
    return [tiffs.Page(tags, chunks)]


@_once
def _ndpi_mosaic() -> Any:
    """The same picture as Hamamatsu's scanners store it: 4:4:4, in intervals of 8 rows."""
    pixels = np.asarray(workloads.collage(MOSAIC_SIDE, MOSAIC_SIDE))
    return slides.ndpi_page(pixels, INTERVAL_WIDTH // 8, quality=80)


def _ndpi_slide() -> Any:
    repeats = SLIDE_SIDE // MOSAIC_SIDE
    return _ndpi_mosaic().repeated(repeats, repeats, MOSAIC_SIDE // INTERVAL_WIDTH)


def _mosaic_pixels(name: str) -> np.ndarray:
    if name == "patches_ndpi":
        (data,) = tiffs.strips_of(slides.ndpi([_ndpi_mosaic()]))
        return np.asarray(workloads.rgb(data))
    period = MOSAIC_SIDE // PATCH_SIDE
    tiles = np.array([np.asarray(workloads.rgb(tile)) for tile in _slide_tiles()])
    mosaic = tiles.reshape(period, period, *tiles.shape[1:]).swapaxes(1, 2)
    return mosaic.reshape(MOSAIC_SIDE, MOSAIC_SIDE, 3)


def patch_origins() -> np.ndarray:
    return np.random.default_rng(0).integers(0, SLIDE_SIDE - PATCH_SIDE, (PATCH_COUNT, 2))


def patch_pixels(name: str = "patches") -> list[np.ndarray]:
    """By Pillow. The slide repeats one mosaic in both directions."""
    margin = ((0, PATCH_SIDE), (0, PATCH_SIDE), (0, 0))
    mosaic = np.pad(_mosaic_pixels(name), margin, "wrap")
    return [mosaic[y:, x:][:PATCH_SIDE, :PATCH_SIDE] for y, x in patch_origins() % MOSAIC_SIDE]


def small_plane() -> np.ndarray:
    return np.arange(256, dtype=np.uint16).reshape(16, 16)


def _many_pages(name: str) -> list[tiffs.Page]:
    times, slices = MANY_PAGES // 100, 100
    descriptions = {
        "open_imagej": f"ImageJ=1.54f\nimages={MANY_PAGES}\nslices={slices}\nframes={times}\n",
        "open_ome": '<?xml version="1.0" encoding="UTF-8"?>'
        '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"><Image ID="Image:0">'
        '<Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint16" SizeX="16" SizeY="16" '
        f'SizeC="1" SizeZ="{slices}" SizeT="{times}">'
        '<Channel ID="Channel:0:0" SamplesPerPixel="1"/>'
        f'<TiffData IFD="0" PlaneCount="{MANY_PAGES}"/></Pixels></Image></OME>',
    }
    first = tiffs.page(small_plane(), tags={tiffs.DESCRIPTION: descriptions[name]})
    return [first, *[tiffs.page(0 * small_plane())] * (MANY_PAGES - 1)]


def _pages(name: str) -> list[tiffs.Page]:
    if name == "patches":
        return _slide()
    if name in OPENING:
        return _many_pages(name)
    return _stack("lzw_tiles", WALK_PAGES) if name == "walk" else _stack(name)


def _write(name: str, path: Path) -> None:
    unfinished = path.with_suffix(".part")
    with unfinished.open("wb", buffering=4 << 20) as file:
        if name == "patches_ndpi":
            slides.write_ndpi(file, [_ndpi_slide()])
        else:
            # The walk's 20 GB of pixels share their chunks, to spare the disk.
            tiffs.write(file, _pages(name), share=name == "walk")
    unfinished.rename(path)


def build(names: Iterable[str], folder: Path) -> dict[str, Path]:
    """The workloads' files, of which those that `folder` lacks are written."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = {name: folder.resolve() / f"{name}.tif" for name in names}
    missing = {name: path for name, path in paths.items() if not path.exists()}
    # These hold the GIL throughout, which would slow the threads that compress.
    for name in missing.keys() & OPENING:
        _write(name, missing.pop(name))
    with ThreadPoolExecutor(max(CORES // 2, 1)) as writers:
        list(writers.map(_write, missing, missing.values()))
    return paths

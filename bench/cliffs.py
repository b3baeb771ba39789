"""Calls that are close to a quick one, each timed beside that one."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import warpix as wx
from bench import ours, workloads
from bench.model.crops import MEAN, STD
from bench.tiff import files
from bench.tiff import ours as tiff_ours
from bench.timing import Row, median_seconds
from support import tiffs

CHIPS, CHIP_SIDE, CHIP_BANDS = 4096, 64, 13
_Call = Callable[[], Any]


def _rows(name: str, seconds: float, plain: float, bytes_ratio: float = 1) -> Iterator[Row]:
    """`bytes_ratio` is the size of the call's pixels over that of the quick one's."""
    yield Row(name, "warpix, the quick call", plain)
    yield Row(name, "warpix", seconds, f"{seconds / plain / bytes_ratio:.2f} times as long a byte")


def _beside(name: str, call: _Call, quick: _Call, bytes_ratio: float = 1) -> Iterator[Row]:
    plain = median_seconds(quick)
    return _rows(name, median_seconds(call), plain, bytes_ratio)


def _require(name: str, equal: bool) -> None:
    if not equal:
        raise ours.BenchError(f"{name}: wrong pixels")


def _stack_to_numpy(name: str, folder: Path) -> Iterator[Row]:
    quick = partial(wx.read, files.build(["zstd_128k"], folder)["zstd_128k"], device="cuda")
    pages = files.camera_pages()
    stack = quick(to="numpy")
    _require(name, all(np.array_equal(page, pages[i % len(pages)]) for i, page in enumerate(stack)))
    return _beside(name, partial(quick, to="numpy"), quick)


def _photos_to(library: str, name: str, _: Path) -> Iterator[Row]:
    photos = workloads.photos_1024()
    quick = partial(ours.read, workloads.separate_copies(photos), device="cuda")
    wanted = {data: np.asarray(workloads.rgb(data)) for data in set(photos)}
    pairs = zip(quick(to=library), photos, strict=True)
    _require(
        name, all(np.array_equal(wx.asarray(got).numpy(), wanted[data]) for got, data in pairs)
    )
    return _beside(name, lambda: list(quick(to=library)), quick)


def _chip(number: int) -> np.ndarray:
    pages, top = files.camera_pages(), number % (files.SIDE - CHIP_SIDE)
    corners = (pages[band % len(pages)][top:, band * CHIP_SIDE :] for band in range(CHIP_BANDS))
    return np.stack([corner[:CHIP_SIDE, :CHIP_SIDE] for corner in corners], -1)


def _chips(name: str, folder: Path) -> Iterator[Row]:
    """Small files of many bands, as in remote-sensing data sets, beside the uncompressed stack."""
    quick = partial(wx.read, files.build(["none_128k"], folder)["none_128k"], device="cuda")
    (folder / name).mkdir(exist_ok=True)
    paths = [folder / name / f"{number}.tif" for number in range(CHIPS)]
    for number, path in enumerate(paths):
        if not path.exists():
            path.write_bytes(tiffs.tiff(tiffs.page(_chip(number))))
    call = partial(wx.read_batch, list(map(str, paths)), stack=True, device="cuda", fallback=False)
    stack = call().stacked
    tiff_ours.check(name, stack, list(map(_chip, range(CHIPS))))
    return _beside(name, call, quick, stack.nbytes / quick().nbytes)


def _float_patches(name: str, folder: Path) -> Iterator[Row]:
    quick = partial(
        tiff_ours.read, "patches", files.build(["patches"], folder)["patches"], device="cuda"
    )
    call = partial(quick, mean=MEAN, std=STD, dtype="float16", layout="CHW")
    levels = np.arange(256, dtype=np.float32)[:, None] / np.float32(255)
    table = ((levels - np.float32(MEAN)) / np.float32(STD)).astype(np.float16).T
    patches, wanted = call(), files.patch_pixels()
    for i in range(0, len(wanted), 16):
        planes = [table[channel][wanted[i][..., channel]] for channel in range(3)]
        _require(name, np.array_equal(patches[i].numpy(), planes))
    return _beside(name, call, quick)


def _tiles_beside_arrays(name: str, _: Path) -> Iterator[Row]:
    """The same call, before and while the program holds 4 GB of earlier results."""
    tiles = workloads.tiles_4096()
    call = partial(ours.read, workloads.separate_copies(tiles), device="cuda")
    plain = median_seconds(call)
    held = [call() for _ in range(5)]
    seconds = median_seconds(call)
    for batch in (*held, call()):
        _require(name, np.array_equal(batch[-1].numpy(), workloads.rgb(tiles[-1])))
    return _rows(name, seconds, plain)


ALL: dict[str, Callable[[str, Path], Iterator[Row]]] = {
    "stack_to_numpy": _stack_to_numpy,
    "photos_to_numpy": partial(_photos_to, "numpy"),
    "chips": _chips,
    "patches_float16": _float_patches,
    "tiles_beside_arrays": _tiles_beside_arrays,
    "photos_to_torch": partial(_photos_to, "torch"),
}

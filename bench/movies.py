"""Frames by a list, the growing writer, and the memory of a write to a URL.

They run on the GPU if there is one, and else on the CPU.
"""

import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import warpix as wx
from bench.ours import BenchError
from bench.timing import Row, median_seconds

FRAMES, CHOSEN, RECORDED, SIDE = 4000, 1000, 250, 256
SCATTERED_RATIO, GROWING_RATIO = 1.5, 1.1
URL_MIB, FLAT_MIB = (128, 1024), 32
COMPRESSIONS = None, "lzw"


def _frames(count: int, side: int) -> Any:
    pixels = np.random.default_rng(0).poisson(200, (count, side, side)).astype(np.uint16)
    return wx.read(wx.encode(pixels, "tiff", axes="TYX", device="cpu"))


def _record(path: Any, frames: Any, count: int, length: int | None, **options: Any) -> None:
    """`frames` are repeated until there are `count`."""
    with wx.TiffWriter(path, (length, *frames[0].shape), "uint16", axes="TYX", **options) as writer:
        for number in range(count):
            writer.append(frames[number % len(frames)])


def _against(seconds: float, base: float, most: float) -> str:
    return (
        f"{seconds / base:.2f}x; at most {most}x: {'met' if seconds <= most * base else 'MISSED'}"
    )


def scattered_frames() -> Iterator[Row]:
    frames, name = _frames(50, SIDE), "scattered_frames"
    scattered = np.random.default_rng(1).permutation(FRAMES)[:CHOSEN]
    for compression in COMPRESSIONS:
        with tempfile.TemporaryDirectory() as folder:
            path, how = Path(folder, "movie.tif"), f"{compression or 'raw'}, {frames.device}"
            _record(path, frames, FRAMES, FRAMES, compression=compression)
            with wx.open(path) as movie:
                if not np.array_equal(movie[scattered].numpy(), frames.numpy()[scattered % 50]):
                    raise BenchError(f"{name}, {how}: wrong pixels")
                near = median_seconds(partial(movie.read, index=slice(CHOSEN, 2 * CHOSEN)))
                apart = median_seconds(partial(movie.read, index=scattered))
        yield Row(name, f"neighbouring, {how}", near)
        yield Row(name, f"scattered, {how}", apart, _against(apart, near, SCATTERED_RATIO))


def growing_writer() -> Iterator[Row]:
    frames, name = _frames(50, SIDE), "growing_writer"

    def seconds(length: int | None, **options: Any) -> float:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "movie.ome.tif")
            return _seconds(partial(_record, path, list(frames), RECORDED, length, **options))

    for compression in COMPRESSIONS:
        how, timed = (
            f"{compression or 'raw'}, {frames.device}",
            partial(seconds, compression=compression),
        )
        # They take turns, since a disk's speed drifts.
        rounds = [[timed(RECORDED), timed(None), timed(None, keep_partial=True)] for _ in range(5)]
        fixed, growing, kept = np.median(rounds, axis=0).tolist()
        yield Row(name, f"fixed, {how}", fixed)
        yield Row(name, f"growing, {how}", growing, _against(growing, fixed, GROWING_RATIO))
        yield Row(name, f"keep_partial, {how}", kept, f"{kept / fixed:.2f}x")


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _resident_mib() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def _watched(work: Callable[[], object]) -> tuple[float, float]:
    """Its seconds, and the most memory that the process had meanwhile."""
    done, seen = threading.Event(), [_resident_mib()]

    def watch() -> None:
        while not done.wait(0.002):
            seen.append(_resident_mib())

    (thread := threading.Thread(target=watch)).start()
    try:
        return _seconds(work), max(seen)
    finally:
        done.set()
        thread.join()


def _register_sink() -> None:
    """sink:// gathers parts as an object store's client does, and drops them."""
    import fsspec

    class Sink(fsspec.AbstractFileSystem):
        protocol, async_impl = "sink", True

        def _open(self, path: str, mode: str, block_size: int, **_: Any) -> Any:
            return fsspec.spec.AbstractBufferedFile(self, path, mode, block_size)

    fsspec.register_implementation("sink", Sink, clobber=True)


def url_write_memory() -> Iterator[Row]:
    _register_sink()
    frames, peaks = list(_frames(4, 1024)), []
    record = partial(_record, "sink://bucket/movie.tif", frames, length=None)
    record(32)
    for size in URL_MIB:
        seconds, peak = _watched(partial(record, size // 2))
        peaks.append(peak)
        verdict = "met" if peak - peaks[0] <= FLAT_MIB else "MISSED"
        note = f"peak {peak:.0f} MiB" + f"; flat: {verdict}" * (len(peaks) > 1)
        yield Row("url_write_memory", f"{size} MiB, {frames[0].device}", seconds, note)


ALL = {work.__name__: work for work in (scattered_frames, growing_writer, url_write_memory)}

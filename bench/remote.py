"""Reading over HTTP from a server on loopback that adds a delay to each request."""

import contextlib
import importlib
import importlib.util
import io
import itertools
import multiprocessing
import runpy
import statistics
import time
from collections.abc import Callable, Iterator
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image

import warpix as wx
from bench.ours import BenchError
from bench.timing import Row

DELAY = 0.02
SIDE, TILE, WINDOW, CORNER = 8192, 512, 2048, 1300
OBJECTS, OBJECTS_IN_TURN = 1024, 64
RUNS = 5
SERVER = Path(__file__).resolve().parent.parent / "tests" / "support" / "http_server.py"
GDAL_SETTINGS = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR", "GDAL_NUM_THREADS": "ALL_CPUS"}


class Served:
    """The client's end of a server that has a process, and so an interpreter, of its own."""

    def __init__(self, pipe: Connection) -> None:
        self.pipe, self.root, self.numbers = pipe, pipe.recv(), itertools.count()

    def fresh_url(self, name: str) -> str:
        """One that no cache of a reader's has seen."""
        return f"{self.root}{name}?{next(self.numbers)}"

    def traffic(self) -> tuple[int, int]:
        """Requests and bytes since the last time."""
        self.pipe.send(True)
        requests, sent = self.pipe.recv()
        return requests, sent


def _serve(objects: dict[str, bytes], pipe: Connection) -> None:
    with runpy.run_path(str(SERVER))["Server"](objects, delay=DELAY) as server:
        pipe.send(server.url(""))
        while pipe.recv():
            traffic = len(server.requests), server.sent
            server.requests.clear()
            pipe.send(traffic)


@contextlib.contextmanager
def serving(objects: dict[str, bytes]) -> Iterator[Served]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(objects, theirs), daemon=True)
    process.start()
    theirs.close()
    try:
        yield Served(ours)
    finally:
        ours.send(False)
        process.join()


def _rasterio() -> Any:
    return importlib.import_module("rasterio") if importlib.util.find_spec("rasterio") else None


@cache
def cog() -> tuple[bytes, NDArray[Any]]:
    """A noisy Deflate raster with overviews: GDAL's COG, or without rasterio a tiled pyramid."""
    ramp = np.arange(SIDE, dtype=np.uint16)
    pixels = (
        np.random.default_rng(0).integers(0, 16, (SIDE, SIDE), np.uint16) + ramp + ramp[:, None]
    )
    if rasterio := _rasterio():
        place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 6e6)}
        form = {"width": SIDE, "height": SIDE, "count": 1, "dtype": "uint16", "blocksize": TILE}
        codec = {"compress": "deflate", "level": 1, "predictor": 2, "resampling": "nearest"}
        with rasterio.MemoryFile() as memory:
            with memory.open(driver="COG", **place, **form, **codec) as file:
                file.write(pixels, 1)
            return memory.read(), pixels
    data = io.BytesIO()
    with tifffile.TiffWriter(data) as writer:
        for step in (1, 2, 4, 8, 16):
            writer.write(
                pixels[::step, ::step],
                tile=(TILE, TILE),
                compression="zlib",
                compressionargs={"level": 1},
                predictor=True,
                subfiletype=int(step > 1),
                metadata=None,
            )
    return data.getvalue(), pixels


def _measure(server: Served, work: Callable[[], Any], want: Any) -> tuple[float, int, int]:
    """The median seconds, and the requests and bytes of one run."""
    if not np.array_equal(work(), want):
        raise BenchError("a read over HTTP gave the wrong result")
    times = []
    for _ in range(RUNS):
        server.traffic()
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times), *server.traffic()


def _by_rasterio(url: str, work: Callable[[Any], Any]) -> Any:
    with _rasterio().Env(**GDAL_SETTINGS), _rasterio().open(url) as file:
        return work(file)


def time_opening(with_peer: bool) -> Iterator[Row]:
    def shape(url: str) -> Any:
        with wx.open(url) as file:
            return file.series[0].levels[0].shape

    readers = {"warpix": shape}
    if with_peer and _rasterio():
        readers["rasterio"] = lambda url: _by_rasterio(url, lambda file: file.shape)
    kind = "" if _rasterio() else "; not a COG, since rasterio is missing"
    with serving({"a.tif": cog()[0]}) as server:
        for who, read in readers.items():
            seconds, requests, sent = _measure(server, _afresh(server, read), (SIDE, SIDE))
            yield Row("cog_open", who, seconds, f"{requests} requests, {sent} bytes{kind}")


def _afresh(server: Served, read: Callable[[str], Any]) -> Callable[[], Any]:
    return lambda: read(server.fresh_url("a.tif"))


def time_window(with_peer: bool) -> Iterator[Row]:
    """With the opening, to a NumPy array."""
    data, pixels = cog()
    span = slice(CORNER, CORNER + WINDOW)
    tiles = slice(CORNER // TILE, -(-(CORNER + WINDOW) // TILE))
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        sizes = np.reshape(file.pages[0].databytecounts, (SIDE // TILE, -1))
    readers: dict[str, Callable[[str], Any]] = {
        "warpix, CPU": lambda url: wx.read(url, index=(span, span), device="cpu", to="numpy")
    }
    if with_peer and _rasterio():
        window = ((span.start, span.stop),) * 2
        readers["rasterio"] = lambda url: _by_rasterio(url, lambda f: f.read(1, window=window))
    with serving({"a.tif": data}) as server:
        for who, read in readers.items():
            seconds, requests, sent = _measure(server, _afresh(server, read), pixels[span, span])
            note = f"{requests} requests, {sent / sizes[tiles, tiles].sum():.3f}x its tiles' bytes"
            yield Row("cog_window", who, seconds, note)


def small_objects() -> dict[str, bytes]:
    rng, objects = np.random.default_rng(0), {}
    for number in range(OBJECTS):
        data = io.BytesIO()
        Image.fromarray(rng.integers(0, 256, (96, 96, 3), np.uint8)).save(data, "JPEG")
        objects[f"{number}.jpg"] = data.getvalue()
    return objects


def time_objects(_with_peer: bool) -> Iterator[Row]:
    objects = small_objects()
    want = np.stack([Image.open(io.BytesIO(data)) for data in objects.values()])
    with serving(objects) as server:
        urls = [server.fresh_url(name) for name in objects]
        start = time.perf_counter()
        for url in urls[:OBJECTS_IN_TURN]:
            wx.read(url, device="cpu")
        in_turn = (time.perf_counter() - start) * OBJECTS / OBJECTS_IN_TURN
        yield Row("objects_1024", "one after another", in_turn, f"scaled from {OBJECTS_IN_TURN}")
        seconds, requests, _ = _measure(
            server, lambda: wx.read_batch(urls, device="cpu", stack=True, to="numpy"), want
        )
        note = f"{requests} requests, {in_turn / seconds:.1f}x faster"
        yield Row("objects_1024", "warpix, CPU", seconds, note)


ALL = {"cog_open": time_opening, "cog_window": time_window, "objects_1024": time_objects}

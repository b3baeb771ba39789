"""The calls that the benchmark times, one for each row, without its checks."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import warpix as wx
from bench import ours, remote, workloads
from bench.encode import inputs as encode_inputs
from bench.encode import ours as encode_ours
from bench.model import crops
from bench.tiff import files as tiff_files
from bench.tiff import ours as tiff_ours

JPEG = [*workloads.ORDINARY, *workloads.HARD]
TIFF = tiff_files.ALL
PHOTOS = ["crops_random", "crops_center", "from_gpu", "from_files", "from_cufile", "training"]
THREADS = {"one_thread": 1, "eight_threads": 8}
URLS = ["cog_window", "objects_1024"]
ALL = [*JPEG, *PHOTOS, *THREADS, *TIFF, *URLS, *encode_inputs.ALL]

# Of a training step, and of a call of the rows with threads.
BATCH = 256


class Call(NamedTuple):
    run: Callable[[], Any]
    pixel_bytes: int  # that it must write to GPU memory, or read there


def _reading(run: Callable[[], Any]) -> Call:
    result = run()
    arrays = [result] if isinstance(result, wx.Array) else result
    return Call(run, sum(array.nbytes for array in arrays))


def _photos(name: str, folder: Path) -> Callable[[], Any]:
    files = workloads.separate_copies(workloads.photos_1024())
    if name == "crops_random":
        return partial(crops.read_random, files, *crops.draw(np.random.default_rng(1), len(files)))
    if name == "crops_center":
        return partial(crops.read_center, files)
    if name == "from_gpu":
        lengths = np.array([len(data) for data in files])
        packed = wx.asarray(np.frombuffer(b"".join(files), np.uint8), device="cuda")
        offsets = lengths.cumsum() - lengths
        return partial(wx.read_batch, packed, mode="RGB", offsets=offsets, lengths=lengths)
    paths = [folder / f"{index}.jpg" for index in range(len(files))]
    for path, data in zip(paths, files, strict=True):
        path.write_bytes(data)
    names = list(map(str, paths))
    if name == "training":
        return partial(
            crops.read_random, names[:BATCH], *crops.draw(np.random.default_rng(1), BATCH)
        )
    return partial(
        wx.read_batch, names, mode="RGB", io="cufile" if name == "from_cufile" else "auto"
    )


def _single_images(threads: int, cleanup: ExitStack) -> Call:
    files = workloads.separate_copies(workloads.photos_1024()[:BATCH])
    pool = cleanup.enter_context(ThreadPoolExecutor(threads))

    def serve(first: int) -> int:
        return sum(
            wx.read(data, mode="RGB", device="cuda").nbytes for data in files[first::threads]
        )

    def run() -> int:
        return sum(pool.map(serve, range(threads)))

    return Call(run, run())


def _tiff(name: str, path: Path, cleanup: ExitStack) -> Callable[[], Any]:
    if name in tiff_files.OPENING:
        return partial(tiff_ours.first_plane, path)
    if name != "walk":
        return partial(tiff_ours.read, name, path, device="cuda")
    file = cleanup.enter_context(wx.open(path, device="cuda"))
    starts = cycle(range(0, tiff_files.WALK_PAGES, tiff_ours.WALK_STEP))
    return lambda: file[(first := next(starts)) : first + tiff_ours.WALK_STEP]


def _url(name: str, cleanup: ExitStack) -> Callable[[], Any]:
    objects = {"a.tif": remote.cog()[0]} if name == "cog_window" else remote.small_objects()
    server = cleanup.enter_context(remote.serving(objects))
    if name == "cog_window":
        span = slice(remote.CORNER, remote.CORNER + remote.WINDOW)
        return lambda: wx.read(server.fresh_url("a.tif"), index=(span, span), device="cuda")
    return partial(wx.read_batch, list(map(server.fresh_url, objects)), device="cuda", stack=True)


def _prepare(name: str, folder: Path, cleanup: ExitStack) -> Call:
    if name in JPEG:
        return _reading(partial(ours.read, workloads.separate_copies(workloads.ALL[name]())))
    if name in PHOTOS:
        return _reading(_photos(name, folder))
    if name in TIFF:
        return _reading(_tiff(name, tiff_files.build([name], folder)[name], cleanup))
    if name in THREADS:
        return _single_images(THREADS[name], cleanup)
    if name in URLS:
        return _reading(_url(name, cleanup))
    if name in encode_inputs.JPEG:
        images = list(wx.read_batch(encode_inputs.jpeg_files(name), device="cuda", mode="RGB"))
        return Call(partial(encode_ours.encode, images, "HWC"), sum(one.nbytes for one in images))
    array = encode_ours.on_gpu(encode_inputs.TIFF[name].content)
    return Call(partial(encode_ours.encode_tiff, name, array), array.nbytes)


@contextmanager
def prepared(name: str, folder: Path) -> Iterator[Call]:
    """`folder` holds the files, or gets them."""
    with ExitStack() as cleanup:
        yield _prepare(name, folder, cleanup)

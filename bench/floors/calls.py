"""The calls that the benchmark times, one for each row, without its checks."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import warpix as wx
from bench import ours, workloads
from bench.encode import inputs as encode_inputs
from bench.encode import ours as encode_ours
from bench.model import crops
from bench.tiff import files as tiff_files
from bench.tiff import ours as tiff_ours

JPEG = [*workloads.ORDINARY, *workloads.HARD]
TIFF = [*tiff_files.TABLE, "patches", *tiff_files.HARD]
PHOTOS = ["crops_random", "crops_center", "from_gpu", "from_files"]
ALL = [*JPEG, *PHOTOS, *TIFF, *encode_inputs.ALL]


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
    return partial(wx.read_batch, list(map(str, paths)), mode="RGB")


def prepare(name: str, folder: Path) -> Call:
    """`folder` holds the files, or gets them."""
    if name in JPEG:
        return _reading(partial(ours.read, workloads.separate_copies(workloads.ALL[name]())))
    if name in PHOTOS:
        return _reading(_photos(name, folder))
    if name in TIFF:
        path = tiff_files.build([name], folder)[name]
        return _reading(partial(tiff_ours.read, name, path, device="cuda"))
    if name in encode_inputs.JPEG:
        images = list(wx.read_batch(encode_inputs.jpeg_files(name), device="cuda", mode="RGB"))
        return Call(partial(encode_ours.encode, images, "HWC"), sum(one.nbytes for one in images))
    array = encode_ours.on_gpu(encode_inputs.TIFF[name].content)
    return Call(partial(encode_ours.encode_tiff, name, array), array.nbytes)

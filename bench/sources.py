"""The same photos from host bytes, from GPU memory and from files."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import warpix as wx
from bench.ours import BenchError
from bench.timing import Row, median_seconds, seconds_of_any
from bench.workloads import rgb, separate_copies

WORKLOAD, PEER = "photos_1024", "nvjpeg:gpu_hybrid_device"
BYTES, FILES, CUFILE = "warpix from host bytes", "warpix from files", "warpix from files, cuFile"
PACKED, CUPY, TORCH = "warpix from GPU, packed", "warpix from GPU, CuPy", "warpix from GPU, tensors"


def _row(who: str, wanted: list[np.ndarray], sources: Any, **options: Any) -> Row:
    read = partial(wx.read_batch, sources, mode="RGB", **options)
    for index, (image, want) in enumerate(zip(read(), wanted, strict=True)):
        if image.device == "cpu" or not np.array_equal(image.numpy(), want):
            raise BenchError(f"{who}, image {index}: not Pillow's pixels on the GPU")
    seconds = seconds_of_any(read) if who == CUFILE else median_seconds(read, 0.3, least_runs=9)
    return Row(WORKLOAD, who, seconds)


def time_sources(files: list[bytes], frameworks: bool) -> Iterator[Row]:
    pixels = {data: np.asarray(rgb(data)) for data in set(files)}
    row = partial(_row, wanted=[pixels[data] for data in files])
    yield row(BYTES, sources=separate_copies(files))

    lengths = np.array([len(data) for data in files])
    packed = wx.asarray(np.frombuffer(b"".join(files), np.uint8), device="cuda")
    yield row(PACKED, sources=packed, offsets=lengths.cumsum() - lengths, lengths=lengths)
    if frameworks:
        import cupy
        import torch

        arrays = [np.frombuffer(data, np.uint8).copy() for data in files]
        yield row(CUPY, sources=[cupy.array(array) for array in arrays])
        yield row(TORCH, sources=[torch.from_numpy(array).cuda() for array in arrays])

    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/{index}.jpg" for index in range(len(files))]
        for path, data in zip(paths, files, strict=True):
            Path(path).write_bytes(data)
        yield row(FILES, sources=paths)
        yield row(CUFILE, sources=paths, io="cufile")


def verdicts(rows: list[Row]) -> Iterator[str]:
    times = {row.who: row.seconds for row in rows if row.workload == WORKLOAD}
    peers = [times[who] for who in times if who.startswith("nvJPEG gpu_hybrid_device ")]

    def verdict(met: bool) -> str:
        return "met" if met else "MISSED"

    for who, most in {PACKED: 1, CUPY: 1, TORCH: 1, FILES: 1.5}.items():
        if who not in times:
            continue
        ratio = times[who] / times[BYTES]
        line = f"{who:26}{ratio:5.2f} of the time from bytes: {most} {verdict(ratio <= most)}"
        if peers and who != FILES:
            gain = min(peers) / times[who]
            line += f"; {gain:.1f}x nvJPEG: 15x {verdict(gain >= 15)}, 40x {verdict(gain >= 40)}"
        yield line

"""Decoding JPEG 2000 to its native values, by warpix and by nvJPEG2000."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

import warpix as wx
from bench import ours, workloads
from bench.jpeg_2000.inputs import LOSSY
from bench.timing import Row, median_seconds, seconds_of_any
from bench.turbo import CORES


def _read(files: list[bytes], **options: Any) -> Any:
    return [wx.read(files[0], **options)] if len(files) == 1 else wx.read_batch(files, **options)


def _expected(files: list[bytes]) -> dict[bytes, np.ndarray]:
    from imagecodecs import jpeg2k_decode

    distinct = set(files)
    decode = partial(jpeg2k_decode, numthreads=max(CORES // len(distinct), 1))
    with ThreadPoolExecutor(CORES) as pool:
        return dict(zip(distinct, pool.map(decode, distinct), strict=True))


def check_pixels(name: str, files: list[bytes]) -> None:
    """Every image, on both routes. Builds of OpenJPEG differ by 1 on lossy data."""
    expected, allowed = _expected(files), int(name in LOSSY)
    for device in ("cuda", "cpu"):
        images = _read(files, device=device, fallback=False)
        for index, (data, image) in enumerate(zip(files, images, strict=True)):
            got, want = image.numpy(), expected[data]
            if got.shape != want.shape or np.abs(got.astype(np.int32) - want).max() > allowed:
                raise ours.BenchError(f"{name}, image {index}, on {device}: not OpenJPEG's pixels")


def time_ours(name: str, files: list[bytes], with_cpu: bool) -> Iterator[Row]:
    call = partial(_read, workloads.separate_copies(files))
    seconds = median_seconds(partial(call, device="cuda", fallback=False))
    yield Row(name, "warpix", seconds, f"{sum(map(len, files)) / 1e6:.1f} MB")
    if with_cpu:
        yield Row(name, ours.CPU, seconds_of_any(partial(call, device="cpu")))


def time_nvjpeg2000(inputs: dict[str, list[bytes]]) -> Iterator[Row]:
    """Without its CPU back end, nvImageCodec fails where nvJPEG2000 is missing."""
    from nvidia import nvimgcodec

    kinds = nvimgcodec.BackendKind.GPU_ONLY, nvimgcodec.BackendKind.HYBRID_CPU_GPU
    backends = [nvimgcodec.Backend(kind) for kind in kinds]
    decoder = nvimgcodec.Decoder(max_num_cpu_threads=max(CORES - 1, 1), backends=backends)
    native = nvimgcodec.DecodeParams(
        color_spec=nvimgcodec.ColorSpec.UNCHANGED, allow_any_depth=True
    )
    for name, files in inputs.items():
        # The lossy workloads are 8-bit colour, which by default comes as RGB.
        options = {} if name in LOSSY else {"params": native}
        call = partial(decoder.decode, workloads.separate_copies(files), **options)
        if any(image is None for image in call()):
            raise ours.BenchError(f"{name}: nvJPEG2000 has not decoded every file")
        yield Row(name, "nvJPEG2000, through nvImageCodec", seconds_of_any(call))

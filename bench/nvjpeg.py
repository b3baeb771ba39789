"""nvJPEG's batched decoder through ctypes, under the terms that suit it best.

Its outputs are allocated and its arguments built before the clock starts. One back end even finds
its input in GPU memory already.
"""

import ctypes
import io
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, JpegImagePlugin

from bench.timing import Row, median_seconds
from bench.workloads import repeated, rgb

OUTPUT_RGBI = 5
HARDWARE_ROUNDS = 6


@dataclass(frozen=True)
class Backend:
    number: int  # in nvjpegBackend_t
    threads: tuple[int, ...]  # for a batch; a single image gets one
    input_on_gpu: bool = False
    any_sampling: bool = True
    restart_markers: bool = True


BACKENDS = {
    "hardware": Backend(3, (1,), any_sampling=False),
    "gpu_hybrid": Backend(2, (1, 4, 8)),
    "gpu_hybrid_device": Backend(
        4, (1, 4), input_on_gpu=True, any_sampling=False, restart_markers=False
    ),
    # This one decodes Huffman codes on the CPU, so it has a chance only with all the cores.
    "default": Backend(0, (len(os.sched_getaffinity(0)),)),
}


class Planes(ctypes.Structure):
    """nvjpegImage_t"""

    _fields_ = (("channel", ctypes.c_void_p * 4), ("pitch", ctypes.c_size_t * 4))


class Refused(Exception):
    pass


@cache
def _library() -> ctypes.CDLL:
    """From the library path, NVIDIA's wheel, a CUDA toolkit, or torchvision's wheel."""
    names = ["libnvjpeg.so.13", "libnvjpeg.so.12"]
    for folder in map(Path, sys.path):
        names += map(str, folder.glob("nvidia/*/lib/libnvjpeg.so.*"))
    toolkit = Path(os.environ.get("CUDA_HOME") or "/usr/local/cuda")
    names += map(str, toolkit.glob("lib64/libnvjpeg.so.*"))
    for folder in map(Path, sys.path):
        names += map(str, folder.glob("torchvision*/libnvjpeg*.so*"))
    for name in names:
        with suppress(OSError):
            return ctypes.CDLL(name)
    raise SystemExit("libnvjpeg was not found: pip install nvidia-nvjpeg")


def _call(function: str, *arguments: Any) -> None:
    if status := getattr(_library(), function)(*arguments):
        raise Refused(f"{function} returned {status}")


def _version() -> str:
    parts = [ctypes.c_int() for _ in range(3)]
    for which, part in enumerate(parts):
        _call("nvjpegGetProperty", which, ctypes.byref(part))
    return ".".join(str(part.value) for part in parts)


@cache
def _header(data: bytes) -> Any:
    return Image.open(io.BytesIO(data))


def _accepts(backend: Backend, data: bytes) -> bool:
    header = _header(data)
    usual = header.mode == "L" or JpegImagePlugin.get_sampling(header) >= 0
    restarts = b"\xff\xdd\0\4" in data
    return (usual or backend.any_sampling) and (backend.restart_markers or not restarts)


class Decoder:
    """Decodes the same files again and again, with a state and a stream of its own."""

    def __init__(self, cupy: Any, handle: ctypes.c_void_p, backend: Backend, files: list[bytes]):
        count, state = len(files), ctypes.c_void_p()
        _call("nvjpegJpegStateCreate", handle, ctypes.byref(state))
        _call("nvjpegDecodeBatchedInitialize", handle, state, count, 1, OUTPUT_RGBI)
        self.last_file = files[-1]
        self.stream = cupy.cuda.Stream(non_blocking=True)
        self.inputs = [np.frombuffer(data, np.uint8).copy() for data in files]
        addresses = [array.ctypes.data for array in self.inputs]
        if backend.input_on_gpu:
            self.inputs = [cupy.array(array) for array in self.inputs]
            addresses = [array.data.ptr for array in self.inputs]
        self.outputs = [cupy.empty((h.height, h.width, 3), np.uint8) for h in map(_header, files)]
        planes = (Planes * count)()
        for plane, output in zip(planes, self.outputs, strict=True):
            plane.channel[0], plane.pitch[0] = output.data.ptr, 3 * output.shape[1]
        self.arguments = (
            handle,
            state,
            (ctypes.c_void_p * count)(*addresses),
            (ctypes.c_size_t * count)(*map(len, files)),
            planes,
            ctypes.c_void_p(self.stream.ptr),
        )
        cupy.cuda.runtime.deviceSynchronize()

    def decode(self) -> None:
        _call("nvjpegDecodeBatched", *self.arguments)
        self.stream.synchronize()

    def mean_error(self) -> float:
        want = np.asarray(rgb(self.last_file), np.int16)
        return float(np.abs(self.outputs[-1].get() - want).mean())


def _time(decoders: list[Decoder], rounds: int) -> list[float]:
    with ThreadPoolExecutor(len(decoders)) as pool:

        def on_threads() -> None:
            list(pool.map(Decoder.decode, decoders))

        work = decoders[0].decode if len(decoders) == 1 else on_threads
        return [median_seconds(work, 0.2, least_runs=3) for _ in range(rounds)]


def time_backend(backend_name: str, workloads: dict[str, list[bytes]]) -> Iterator[Row]:
    import cupy

    cupy.zeros(1)  # makes the context
    backend, handle = BACKENDS[backend_name], ctypes.c_void_p()
    try:
        _call("nvjpegCreateEx", backend.number, None, None, 0, ctypes.byref(handle))
    except Refused as error:
        raise SystemExit(f"nvJPEG has no {backend_name} back end here: {error}") from None

    for name, all_files in workloads.items():
        # One file that a back end does not take fails its whole batch, so others stand in.
        accepted = [data for data in all_files if _accepts(backend, data)]
        files = repeated(accepted, len(all_files))
        if not files:
            continue
        for threads in backend.threads if len(files) > 1 else (1,):
            threads = min(threads, len(files))
            who = f"nvJPEG {backend_name} x{threads}"
            try:
                shares = [files[first::threads] for first in range(threads)]
                decoders = [Decoder(cupy, handle, backend, share) for share in shares]
                # The hardware engine's clock rises under load, and varies even then.
                times = _time(decoders, HARDWARE_ROUNDS if backend_name == "hardware" else 1)
            except Refused as error:
                print(f"  {name}, {who}: {error}", file=sys.stderr, flush=True)
                break
            notes = [f"version {_version()}", f"mean error {decoders[0].mean_error():.2f}"]
            if len(times) > 1:
                notes.append(f"worst round {max(times) * 1e3:.3f} ms")
            if len(accepted) < len(files):
                notes.append(f"{len(files) - len(accepted)} files replaced")
            yield Row(name, who, min(times), ", ".join(notes))

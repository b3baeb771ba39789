"""Decodes on many threads beside a busy PyTorch stream: flat memory, and no corrupted tensor."""

import ctypes
import mmap
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import torch

import warpix as wx
from bench.ours import BenchError
from bench.soak import inputs
from bench.soak.clock import Clock

THREADS = 8
SHAPE = (40, 56)
ROUNDS, END_ROUNDS = 10, 3
# From the first rounds' most to the last ones' least: 67 bytes an image, in a million decodes.
SLACK_MIB = 32
SINGLES = 2
WAYS = ("to", "dlpack", "out", "buffer", "default")


class Reader:
    """One thread's batches. Its checks are queued on its stream, and nothing waits for them."""

    def __init__(self, seed: int, good: list[inputs.Sample], size: int, device: str) -> None:
        self.backend, self.device, rng = getattr(torch, device), device, random.Random(seed)
        self.stream = self.backend.Stream()
        self.wrong = torch.zeros((), dtype=torch.int64, device=device)
        plans = []
        for way in rng.sample(WAYS, len(WAYS)):
            chosen = rng.choices(inputs.readable(good, way == "default"), k=size)
            files = [sample.data for sample in chosen]
            sources: Any = files
            options: dict[str, Any] = {"device": device, "fallback": way == "default"}
            if way == "buffer":
                buffer, spans = inputs.packed(files)
                sources, options = torch.from_numpy(buffer).to(device), options | spans
            wanted = torch.from_numpy(np.stack([sample.pixels for sample in chosen])).to(device)
            plans.append((way, files, sources, options, wanted))
        self.plans = cycle(plans)

    def _read_and_check(self) -> int:
        way, files, sources, options, wanted = next(self.plans)
        if way == "dlpack":
            stack = torch.from_dlpack(wx.read_batch(sources, stack=True, **options).stacked)
        elif way == "out":
            stack = wx.read_batch(sources, out=torch.zeros_like(wanted), **options).stacked
        else:
            stack = wx.read_batch(sources, stack=True, to="torch", **options).stacked
        self.wrong += (stack != wanted).flatten(1).any(1).sum()
        if way != "default":
            return len(files)
        for index in range(SINGLES):
            image = torch.from_dlpack(wx.read(files[index], device=self.device))
            self.wrong += (image != wanted[index]).any()
        return len(files) + SINGLES

    def read(self, quota: int, clock: Clock) -> tuple[int, int]:
        """How many images it decoded now, and how many have been wrong so far."""
        done = 0
        with self.backend.stream(self.stream):
            while done < quota and not clock.late:
                done += self._read_and_check()
            return done, int(self.wrong)


def _keep_busy(device: str, side: int, stop: threading.Event) -> tuple[int, int]:
    """Mirrors a matrix by products, which is exact. Counts them, and the results that are wrong."""
    backend, products, wrong = getattr(torch, device), 0, 0
    with backend.stream(backend.Stream()):
        start = torch.randint(256, (side, side), device=device).bfloat16()
        mirror = torch.eye(side, device=device, dtype=start.dtype).flip(0)
        while not stop.wait(0 if device == "cuda" else 0.01):
            matrix = start
            for _ in range(16):
                matrix = matrix @ mirror
            products, wrong = products + 16, wrong + (not torch.equal(matrix, start))
    return products, wrong


def _memory(device: str) -> tuple[float, float]:
    """The MiB in use on the host and the GPU, without scratch and what malloc holds free."""
    getattr(torch, device).synchronize()
    wx.release_scratch()
    ctypes.CDLL(None).malloc_trim(0)
    free, total = torch.cuda.mem_get_info() if device == "cuda" else (0, 0)
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
    return resident / 2**20, (total - free) / 2**20


def soak(
    total: int = 1_000_000,
    batch: int = 500,
    side: int = 4096,
    device: str = "cuda",
    limit: float = 60,
) -> dict[str, float]:
    good, stop = inputs.samples(*SHAPE), threading.Event()
    readers = [Reader(seed, good, batch, device) for seed in range(THREADS)]
    getattr(torch, device).synchronize()
    done, wrong, memory = 0, 0, []
    with Clock(total, "decodes", limit) as clock, ThreadPoolExecutor(THREADS + 1) as pool:
        busy = pool.submit(_keep_busy, device, side, stop)
        read = partial(Reader.read, quota=-(-total // (ROUNDS * THREADS)), clock=clock)
        try:
            for _ in range(ROUNDS):
                counts, wrongs = zip(*pool.map(read, readers), strict=True)
                done, wrong = done + sum(counts), sum(wrongs)
                memory.append(_memory(device))
                host, gpu = memory[-1]
                clock.tick(done, f"{wrong} wrong, host {host:.0f} MiB, GPU {gpu:.0f} MiB")
        finally:
            stop.set()
        products, wrong_products = busy.result()
    grown = np.min(memory[-END_ROUNDS:], axis=0) - np.max(memory[:END_ROUNDS], axis=0)
    host, gpu = grown.round(1).tolist()
    if wrong or wrong_products:
        raise BenchError(f"{wrong} images and {wrong_products} of PyTorch's own results are wrong")
    if max(host, gpu) > SLACK_MIB:
        raise BenchError(f"memory grew by {host} MiB on the host and {gpu} MiB on the GPU")
    return {"decodes": done, "products": products, "host MiB grown": host, "GPU MiB grown": gpu}

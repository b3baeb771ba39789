"""A dask.distributed cluster on loopback reduces a stack that is far larger than its memory."""

import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile

import warpix as wx
from support import tiffs

distributed = pytest.importorskip("distributed")

PAGES, SIDE, MEMORY_LIMIT = 2048, 1024, 512 << 20  # 4 GiB of pixels


def test_two_workers_reduce_a_large_stack_and_one_is_killed(tmp_path):
    path, random = tmp_path / "stack.tif", np.random.default_rng(0)
    planes = random.integers(0, 2**16, (7, SIDE, SIDE), np.uint16)
    kinds = [tiffs.page(plane, rows=256) for plane in planes]
    with open(path, "wb") as out:
        tiffs.write(out, [kinds[kind] for kind in random.integers(0, 7, PAGES)], share=True)
    with tifffile.TiffFile(path) as reference:
        pages = list(reference.pages)
        distinct = {page.dataoffsets: page for page in pages}  # the pages share their strips
        totals = {strips: page.asarray().sum(dtype=np.uint32) for strips, page in distinct.items()}
        expected = [totals[page.dataoffsets] for page in pages]

    stack = wx.open(path).to_dask("32MiB")
    assert stack.nbytes == 8 * MEMORY_LIMIT
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, processes=True, memory_limit=MEMORY_LIMIT,
        host="127.0.0.1", dashboard_address=None, local_directory=tmp_path,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )  # fmt: skip
    with cluster, distributed.Client(cluster) as client:
        pids = {nanny.pid for nanny in cluster.workers.values()}
        sums = client.persist(stack.sum(axis=(1, 2), dtype=np.uint32))
        futures = distributed.futures_of(sums)
        deadline = time.monotonic() + 120
        while sum(future.done() for future in futures) < 16:
            assert time.monotonic() < deadline
            time.sleep(0.005)
        victim = min(pids)
        os.kill(victim, signal.SIGKILL)
        assert not all(future.done() for future in futures)

        np.testing.assert_array_equal(client.compute(sums).result(timeout=120), expected)
        client.wait_for_workers(2, timeout=60)
        assert pids - set(client.run(os.getpid).values()) == {victim}  # none died of its limit
        peaks = client.run(lambda: Path("/proc/self/status").read_text())
        for status in peaks.values():
            assert 1024 * int(status.partition("VmHWM:")[2].split()[0]) < MEMORY_LIMIT

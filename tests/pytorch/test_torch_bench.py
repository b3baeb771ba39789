"""The benchmark's training, its soak on threads and its timeline, at toy sizes."""

import math
import re
import sys
from functools import partial
from pathlib import Path

import pytest

import warpix as wx
from support.images import jpeg, picture

torch = pytest.importorskip("torch")
pytest.importorskip("torchvision")
ROOT = Path(__file__).resolve().parents[2]
if not (ROOT / "bench").is_dir():
    pytest.skip("bench/ is not beside tests/", allow_module_level=True)
sys.path.append(str(ROOT))

from bench import child  # noqa: E402
from bench.floors import timeline  # noqa: E402
from bench.model import report  # noqa: E402
from bench.ours import BenchError  # noqa: E402
from bench.soak import threads  # noqa: E402
from bench.timing import Row  # noqa: E402
from bench.web import inputs, loaders  # noqa: E402


def test_training_runs_in_a_child_on_few_cores(monkeypatch):
    device = "cuda" if torch.cuda.is_available() else "cpu"  # one, as a child is slow to start
    monkeypatch.setattr(child, "TRAINING_CORES", 1)
    plan = {"device": device, "batch_size": 2, "side": 32, "models": (("resnet18", 1),)}
    plan |= {"rounds": 2, "before": 1, "after": 1, "peer_turns": 1}
    files = [jpeg(picture(40, 50, seed=seed)) for seed in range(3)]
    rows, problem = child.run("training", {"files": files, "with_peer": True, **plan})
    assert problem is None
    feeds = [report.RESIDENT, report.LOADER, report.AUGMENTED, report.DATALOADER]
    assert [row.who for row in rows] == feeds
    assert "TrivialAugment" in "".join(report.tables(rows))
    assert all(row.seconds > 0 for row in rows) and "of 1 cores" in rows[1].note


def test_the_loaders_rows_run_and_find_wrong_pixels(monkeypatch):
    toy = {"BATCH_SIZE": 4, "SIDE": 24, "SMALL_SIDE": 12, "WARM_STEPS": 1, "TIMED_STEPS": 2}
    for name, value in toy.items():
        monkeypatch.setattr(loaders, name, value)
    files = [jpeg(picture(40, 50, seed=seed)) for seed in range(4)] * 15
    rows = list(loaders.time_ours(dict.fromkeys(inputs.LOADERS, files), "cpu"))
    assert len(rows) == 6 and {row.workload for row in rows} == set(inputs.LOADERS)
    rows.append(Row("loader", "DALI, hardware share 0.9", 4 * rows[0].seconds))
    text = "\n".join(loaders.tables(rows))
    assert re.search(r"\nloader .* 4.00x +3x met +10x MISSED\n", text) and "ten views" in text
    wrong = partial(wx.read_batch, interpolation="bicubic")
    monkeypatch.setattr("warpix.torch._reader.read_batch", wrong)
    with pytest.raises(BenchError, match="sample 0"):
        list(loaders.time_ours({"loader_augment": files}, "cpu"))


def test_the_soak_on_threads_runs_and_finds_wrong_pixels(torch_device, monkeypatch):
    toy = partial(threads.soak, total=480, batch=3, side=16, device=torch_device, limit=100)
    if torch_device == "cuda":  # its memory is measured for the whole GPU, which other tests share
        monkeypatch.setattr(threads, "SLACK_MIB", math.inf)
    assert toy()["decodes"] >= 480
    monkeypatch.setattr(wx, "read_batch", partial(wx.read_batch, flip=True))
    with pytest.raises(BenchError, match=r"[1-9]\d* images and 0 of"):
        toy()


def test_the_soak_on_threads_finds_leaks(monkeypatch):
    read_batch, kept = wx.read_batch, []
    monkeypatch.setattr(
        wx, "read_batch", lambda *a, **o: kept.append(b"x" * (2 << 20)) or read_batch(*a, **o)
    )
    with pytest.raises(BenchError, match="memory grew"):
        threads.soak(total=480, batch=3, side=16, device="cpu", limit=100)


def test_a_timeline_counts_overlapping_work_once():
    def event(kind, name, start, length, size=0):
        args = {"bytes": size}
        return {"cat": kind, "name": name, "ts": start, "dur": length, "tid": 0, "args": args}

    events = [
        event("kernel", "of the call before", 50, 10),
        event("gpu_memcpy", "Memcpy HtoD", 110, 20, 4000),
        event("kernel", "first", 130, 30),
        event("kernel", "second", 135, 5),
        event("kernel", "second", 150, 20),
        event("gpu_memcpy", "Memcpy DtoH", 180, 5, 8),
    ]
    found = timeline.summarise({"ts": 100, "dur": 100}, events)
    assert (found["launches"], found["up_bytes"], found["down_bytes"]) == (3, 4000, 8)
    times = [found[name] for name in ("before", "link_busy", "kernels_busy", "after")]
    assert times == pytest.approx([10e-6, 20e-6, 40e-6, 15e-6])

"""The machine's ceilings, and what the link and the GPU do during a call. Both need PyTorch, whose
profiler records all of the process's CUDA work."""

import json
import statistics
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch

from bench.timing import median_seconds

# The profiler sets each thread up at its first CUDA call, so short calls are repeated more often.
LEAST_CALLS, TRACED_SECONDS, MOST_CALLS = 3, 0.15, 40
CEILING_BYTES = 256 << 20

Event = dict[str, Any]


def ceilings() -> dict[str, float]:
    """Bytes a second, and the seconds of one launch with its wait."""
    host = torch.randint(256, (CEILING_BYTES,), dtype=torch.uint8).pin_memory()
    one, other, tiny = host.cuda(), host.cuda(), torch.zeros(1, device="cuda")

    def seconds(work: Callable[[], object]) -> float:
        return median_seconds(lambda: (work(), torch.cuda.synchronize()), 0.05)

    return {
        "up": CEILING_BYTES / seconds(lambda: one.copy_(host, non_blocking=True)),
        "down": CEILING_BYTES / seconds(lambda: host.copy_(one, non_blocking=True)),
        "memory": 2 * CEILING_BYTES / seconds(lambda: other.copy_(one)),
        "launch": seconds(tiny.zero_),
    }


def _busy(events: Iterable[Event]) -> float:
    """The seconds in which at least one of them runs."""
    total = end = 0.0
    for event in sorted(events, key=lambda event: event["ts"]):
        total += max(event["ts"] + event["dur"] - max(end, event["ts"]), 0)
        end = max(end, event["ts"] + event["dur"])
    return total / 1e6


def summarise(call: Event, events: list[Event]) -> dict[str, Any]:
    start, end = call["ts"], call["ts"] + call["dur"]
    work = [event for event in events if start <= event["ts"] < end]
    kernels = [event for event in work if event["cat"] == "kernel"]
    up, down = ([event for event in work if way in event["name"]] for way in ("HtoD", "DtoH"))
    return {
        "traced": call["dur"] / 1e6,
        "before": (min(event["ts"] for event in work) - start) / 1e6,
        "after": (end - max(event["ts"] + event["dur"] for event in work)) / 1e6,
        "link_busy": max(_busy(up), _busy(down)),
        "kernels_busy": _busy(kernels),
        "launches": len(kernels),
        "up_bytes": sum(event["args"]["bytes"] for event in up),
        "down_bytes": sum(event["args"]["bytes"] for event in down),
        "events": [[one["name"], one["ts"] - start, one["dur"], one["tid"]] for one in work],
    }


def trace(run: Callable[[], object], seconds: float) -> dict[str, Any]:
    """Of the median one of several calls, which take about `seconds` each.

    Its events count microseconds from its start.
    """
    kinds = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=kinds) as profiler:
        for _ in range(min(max(int(TRACED_SECONDS / seconds), LEAST_CALLS), MOST_CALLS)):
            with torch.profiler.record_function("call"):
                _result = run()
    with tempfile.TemporaryDirectory() as folder:
        profiler.export_chrome_trace(f"{folder}/trace.json")
        events = json.loads(Path(folder, "trace.json").read_text())["traceEvents"]
    calls = [event for event in events if event.get("cat") == "user_annotation"]
    usual = statistics.median_low(call["dur"] for call in calls)
    work = [event for event in events if event.get("cat") in ("kernel", "gpu_memcpy")]
    return summarise(next(call for call in calls if call["dur"] == usual), work)

"""Gives each row of the benchmark its floor, and says where the time above that goes.

The floor is the longest of: the bytes that cross the link, at the rate of a pinned copy; those
bytes and the pixels, once through GPU memory; and one launch with its wait. It needs PyTorch, and
Nsight Compute unless --no-counters is given. Times are in ms.
"""

import argparse
import fnmatch
import json
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import torch

from bench.floors import calls, counters, timeline
from bench.report import table
from bench.tiff import files as tiff_files
from bench.timing import seconds_of_any

SCHEDULERS_PER_MULTIPROCESSOR = 4


def _ms(seconds: float) -> str:
    return f"{seconds * 1e3:.3g}"


def _cells(row: dict[str, Any], ceilings: dict[str, float]) -> dict[str, str]:
    moved = row["up_bytes"] + row["down_bytes"] + row["pixel_bytes"]
    floors = {
        "link": max(row["up_bytes"] / ceilings["up"], row["down_bytes"] / ceilings["down"]),
        "memory": moved / ceilings["memory"],
        "launch": ceilings["launch"],
    }
    cells = {
        "time": _ms(row["seconds"]),
        "link floor": _ms(floors["link"]),
        "memory floor": _ms(floors["memory"]),
        "over floor": f"{row['seconds'] / max(floors.values()):.1f}x",
        "launches": str(row["launches"]),
        "traced": _ms(row["traced"]),
        "before": _ms(row["before"]),
        "link busy": _ms(row["link_busy"]),
        "GPU busy": _ms(row["kernels_busy"]),
        "after": _ms(row["after"]),
    }
    if kernels := row.get("kernels"):
        total = sum(kernels.values(), start=Counter())
        longest = max(kernels, key=lambda name: kernels[name]["nanoseconds"])
        share = kernels[longest]["nanoseconds"] / total["nanoseconds"]
        cells["issue"] = _ms(total["instructions"] / ceilings["issue"])
        cells["traffic"] = _ms(total["memory_bytes"] / ceilings["memory"])
        cells["longest kernel"] = f"{longest} {share:.0%}"
    return cells


def _issue_rate() -> float:
    """Warp instructions a second."""
    gpu = torch.cuda.get_device_properties(0)
    return gpu.multi_processor_count * SCHEDULERS_PER_MULTIPROCESSOR * gpu.clock_rate * 1e3


def measure(names: list[str], folder: Path, with_counters: bool) -> dict[str, Any]:
    tiff_files.build([name for name in names if name in calls.TIFF], folder)
    ceilings, rows = timeline.ceilings() | {"issue": _issue_rate()}, {}
    # Once the profiler has run, every CUDA call stays slower.
    for name in names:
        with calls.prepared(name, folder) as call:
            rows[name] = {"seconds": seconds_of_any(call.run), "pixel_bytes": call.pixel_bytes}
    for name in names:
        with calls.prepared(name, folder) as call:
            rows[name] |= timeline.trace(call.run, rows[name]["seconds"])
    for name, kernels in counters.count(names, folder).items() if with_counters else ():
        rows[name]["kernels"] = kernels
    return {"gpu": torch.cuda.get_device_name(), "ceilings": ceilings, "rows": rows}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.floors", description=__doc__)
    add = parser.add_argument
    add("row", nargs="*", help=f"{', '.join(calls.ALL)}; or a pattern (default: all)")
    add("--files", metavar="DIR", type=Path, help="keep the input files here, and reuse them")
    add("--no-counters", action="store_true", help="do without Nsight Compute")
    add("--json", metavar="FILE", type=Path, help="also write each kernel's figures and each event")
    arguments = parser.parse_args()
    names = []
    for pattern in arguments.row or ["*"]:
        names += fnmatch.filter(calls.ALL, pattern) or parser.error(f"no row is called {pattern}")
    with tempfile.TemporaryDirectory() as folder:
        found = measure(
            list(dict.fromkeys(names)), arguments.files or Path(folder), not arguments.no_counters
        )
    if arguments.json:
        arguments.json.write_text(json.dumps(found) + "\n")
    ceilings = found["ceilings"]
    rates = ", ".join(f"{way} {ceilings[way] / 1e9:.1f} GB/s" for way in ("up", "down", "memory"))
    title = f"{found['gpu']}: {rates}, a launch {ceilings['launch'] * 1e6:.1f} us"
    print("\n".join(table(title, {name: _cells(r, ceilings) for name, r in found["rows"].items()})))


if __name__ == "__main__":
    main()

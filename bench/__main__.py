"""Checks warpix's pixels against Pillow, then times it beside nvJPEG and libjpeg-turbo.

A time is the median of warm Python calls, from bytes in ordinary memory to finished RGB arrays,
with their allocation and the release of the previous result. The peers need CuPy, OpenCV, PyTorch
and nvidia-nvjpeg. The exit status is 1 if a pixel is wrong or a peer failed.
"""

import argparse
import dataclasses
import json
import os
import pickle
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import warpix as wx
from bench import child, ours, report, turbo, workloads
from bench.timing import Row


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    names = ", ".join(workloads.ALL)
    parser.add_argument("workload", nargs="*", help=f"{names} (default: all)")
    parser.add_argument("--photos", metavar="DIR", help="JPEG photos (default: $WARPIX_PHOTOS)")
    parser.add_argument("--no-peers", action="store_true", help="time only warpix on the GPU")
    parser.add_argument("--json", metavar="FILE", type=Path, help="also write every figure here")
    arguments = parser.parse_args()
    for name in arguments.workload:
        if name not in workloads.ALL:
            parser.error(f"no workload is called {name}; choose from {names}")
    return arguments


class Run:
    """What has been measured so far. It is printed and saved as it comes."""

    def __init__(self, json_file: Path | None) -> None:
        self.json_file, self.start = json_file, time.perf_counter()
        self.rows: list[Row] = []
        self.problems: list[str] = []
        self.facts: dict[str, Any] = {"gpu": ours.gpu_name(), "cores": turbo.CORES}

    def step(self, title: str) -> None:
        print(f"[{time.perf_counter() - self.start:5.1f} s] {title}", flush=True)

    def add(self, rows: Iterable[Row]) -> None:
        for row in rows:
            print(row, flush=True)
            self.rows.append(row)
        self.save()

    def save(self) -> None:
        if self.json_file:
            rows = [dataclasses.asdict(row) for row in self.rows]
            record = {**self.facts, "rows": rows, "problems": self.problems}
            self.json_file.write_text(json.dumps(record, indent=1) + "\n")


def time_peers(run: Run, timed: dict[str, list[bytes]]) -> None:
    run.step("the CPU route")
    for name, files in timed.items():
        run.add(ours.time_cpu_route(name, files))
    wx.release_scratch()
    any_ordinary = not workloads.ORDINARY.keys().isdisjoint(timed)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "workloads.pickle")
        file.write_bytes(pickle.dumps(timed))
        for case in child.CASES if any_ordinary else ["turbo"]:
            run.step(case)
            rows, problem = child.run(case, file)
            run.problems += [problem] if problem else []
            run.add(rows)


def main() -> int:
    arguments = parse_arguments()
    if arguments.photos:
        os.environ["WARPIX_PHOTOS"] = arguments.photos
    names = arguments.workload or list(workloads.ALL)
    run = Run(arguments.json)
    run.save()

    run.step(f"building workloads for {run.facts['gpu']} and {turbo.CORES} cores")
    timed = {name: workloads.ALL[name]() for name in names if name not in workloads.SCRATCH}
    run.step("checking pixels against Pillow")
    for name, files in timed.items():
        ours.check_pixels(name, files)
    run.step("warpix")
    for name, files in timed.items():
        run.add(ours.time_workload(name, files))
    if timed and not arguments.no_peers:
        time_peers(run, timed)
    print("\n".join(report.tables(run.rows)), flush=True)

    for name in workloads.SCRATCH.keys() & names:
        run.facts[name] = ours.watch_scratch(name, workloads.ALL[name]())
        print(report.scratch_line(run.facts[name]), flush=True)
        run.save()
    run.step("; ".join(["done", *run.problems]))
    return bool(run.problems)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (ours.BenchError, FileNotFoundError) as error:
        sys.exit(f"bench: {error}")

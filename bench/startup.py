"""What a fresh process pays before it has its first image on the GPU."""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from bench.ours import BenchError
from bench.timing import Row

WORKLOAD = "startup"
MOST_SECONDS = 0.1
MOST_PROCESSES, BUDGET_SECONDS = 5, 4.5
# The steps of fresh_process.py that warpix answers for.
OURS = ("import warpix", "kernels and memory pool", "first read: scratch, threads")


def _one_process(photo: bytes) -> dict[str, float]:
    # -P keeps this folder, whose module names could hide others, off the path.
    command = [sys.executable, "-P", str(Path(__file__).with_name("fresh_process.py"))]
    done = subprocess.run(command, input=photo, stdout=subprocess.PIPE, timeout=60)
    if done.returncode:
        raise BenchError(f"a fresh process ended with status {done.returncode}")
    return json.loads(done.stdout.splitlines()[-1])


def time_startup(photo: bytes) -> list[Row]:
    runs: list[dict[str, float]] = []
    start = time.perf_counter()
    while len(runs) < MOST_PROCESSES:
        runs.append(_one_process(photo))
        if (time.perf_counter() - start) * (len(runs) + 1) / len(runs) > BUDGET_SECONDS:
            break
    steps = {step: [run[step] for run in runs] for step in runs[0]}
    return [
        Row(WORKLOAD, step, statistics.median(times), " ".join(f"{t * 1e3:.1f}" for t in times))
        for step, times in steps.items()
    ]


def verdict(rows: list[Row]) -> str:
    seconds = sum(row.seconds for row in rows if row.workload == WORKLOAD and row.who in OURS)
    return (
        f"\nOur share of starting, beyond NumPy and the CUDA context: {seconds * 1e3:.1f} ms; "
        f"under {MOST_SECONDS * 1e3:.0f} ms: {'met' if seconds < MOST_SECONDS else 'MISSED'}"
    )

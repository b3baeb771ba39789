"""Nsight Compute's counters for the kernels of one call of each row. It runs this file."""

import csv
import ctypes
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from bench.floors import calls

# So few that one pass reads them all, and no kernel is replayed.
METRICS = {
    "gpu__time_duration.sum": "nanoseconds",
    "smsp__inst_executed.sum": "instructions",
    "dram__bytes.sum": "memory_bytes",
}
# One of PyTorch's kernels ends each row.
DIVIDER = "elementwise_kernel"

Kernels = dict[str, Counter[str]]


def count(names: list[str], folder: Path) -> dict[str, Kernels]:
    """For each row and kernel, the sums over its launches."""
    with tempfile.NamedTemporaryFile("r") as log:
        command = ["ncu", "--csv", "--print-units=base", f"--log-file={log.name}"]
        command += ["--profile-from-start=off", "--clock-control=none", "--cache-control=none"]
        command += [f"--metrics={','.join(METRICS)}", sys.executable, "-m", __name__, str(folder)]
        subprocess.run([*command, *names], check=True)
        records = list(csv.DictReader(line for line in log if line.startswith('"')))
    rows: list[Kernels] = [defaultdict(Counter) for _ in names]
    dividers = set()
    for record in records:
        if DIVIDER in record["Kernel Name"]:
            dividers.add(record["ID"])
        else:
            sums = rows[len(dividers)][record["Kernel Name"]]
            sums[METRICS[record["Metric Name"]]] += float(record["Metric Value"].replace(",", ""))
    return dict(zip(names, rows, strict=True))


def main() -> None:
    import torch

    driver, divider = ctypes.CDLL("libcuda.so.1"), torch.zeros(1, device="cuda")
    for name in sys.argv[2:]:
        with calls.prepared(name, Path(sys.argv[1])) as call:
            driver.cuProfilerStart()
            call.run()
            divider.zero_()
            driver.cuProfilerStop()


if __name__ == "__main__":
    main()

"""Usage: python tests/support/smaller_gpu.py FOLDER

Builds smaller_gpu.c against the real driver, and prints the file for WARPIX_CUDA_DRIVER.
"""

import ctypes
import subprocess
import sys
from pathlib import Path


def build(folder):
    ctypes.CDLL("libcuda.so.1")
    mapped = Path("/proc/self/maps").read_text().split()
    real = next(name for name in mapped if "/libcuda.so" in name)
    made = Path(folder).resolve() / "smaller_gpu.so"
    source = Path(__file__).with_suffix(".c")
    options = ["-O2", "-D_GNU_SOURCE", "-shared", "-fPIC", "-Wl,--no-as-needed", "-ldl"]
    subprocess.run(["cc", "-o", made, source, *options, real], check=True)
    return str(made)


if __name__ == "__main__":
    print(build(sys.argv[1]))

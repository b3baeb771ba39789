"""Threads and memory follow a container's limits. Each test mounts made-up cgroup files in a mount
namespace of its own, so no real cgroup changes."""

import os
import shutil
import subprocess

import pytest

from support.programs import run_program

UNSHARE = ["unshare", "--user", "--map-root-user", "--mount"]
MOUNT = 'mount --bind groups /sys/fs/cgroup && mount --bind own /proc/$$/cgroup && exec "$@"'
CORES = len(os.sched_getaffinity(0))
MIB = 1 << 20

V1 = "5:cpuset:/\n4:cpu,cpuacct:/pod/job\n3:memory:/pod/job\n0::/\n"
V2 = "0::/pod/job\n"


def v1(folder, quota, memory, cpu="cpu"):
    return {
        f"{cpu}/{folder}/cpu.cfs_quota_us": quota,
        f"{cpu}/{folder}/cpu.cfs_period_us": 100_000,
        f"memory/{folder}/memory.limit_in_bytes": memory,
    }


def v2(folder, quota, memory):
    return {f"{folder}/cpu.max": f"{quota} 100000", f"{folder}/memory.max": memory}


NO_V1_LIMIT = (-1, 9223372036854771712)
LIMITED = {
    "v1, mounted as the root": (V1, v1(".", 50_000, 64 * MIB)),
    "v1, without the link": (V1, v1(".", 100_000, 64 * MIB, "cpu,cpuacct")),
    "v1, own group": (V1, v1(".", *NO_V1_LIMIT) | v1("pod/job", 100_000, 64 * MIB)),
    "v1, parent": (V1, v1("pod", 100_000, 64 * MIB) | v1("pod/job", *NO_V1_LIMIT)),
    "v2, mounted as the root": ("0::/\n", v2(".", 50_000, 64 * MIB)),
    "v2, own group": (V2, v2("pod", 900_000, 900 * MIB) | v2("pod/job", 100_000, 64 * MIB)),
    "v2, parent": (V2, v2("pod", 100_000, 64 * MIB) | v2("pod/job", "max", "max")),
}
UNLIMITED = {
    "v1": (V1, v1("pod/job", *NO_V1_LIMIT) | v1("pod/other", 100_000, 64 * MIB)),
    "v2": (V2, v2("pod/job", "max", "max") | v2("pod/other", 100_000, 64 * MIB)),
}

# Gives the threads that ran `other`, and a 100 MB image as a JPEG and as a TIFF.
PROBES = """
import subprocess
from support import tiffs

def threads_of_other():
    seen = set()

    def other(data):
        seen.add(threading.get_ident())
        time.sleep(0.02)
        return WANT

    wx.read_batch([b"no image" * 9000] * 8, device="cpu", other=other)
    return len(seen)

def threads_of_doctor():
    report = subprocess.run(["warpix", "doctor"], capture_output=True, text=True).stdout
    return int(report.partition("cpu route")[2].split()[1])

tile = tiffs.page(np.zeros((2000, 2000), np.uint8), "deflate")
large_tiff = tiffs.tiff(*[tile] * 25)
small_jpeg = wx.encode(np.zeros((1000, 2000), np.uint8), "jpeg", device="cpu")

def read_large_stack():
    return wx.read_batch([small_jpeg] * 50, device="cpu", stack=True).stacked
"""


@pytest.fixture
def run_in(tmp_path, monkeypatch):
    if not shutil.which("unshare") or subprocess.run([*UNSHARE, "true"]).returncode:
        pytest.skip("needs unshare, and the right to make a mount namespace")
    monkeypatch.delenv("WARPIX_THREADS", raising=False)

    def run(own, files, program):
        (tmp_path / "own").write_text(own)
        for name, value in files.items():
            path = tmp_path / "groups" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{value}\n")
        run_program(tmp_path, PROBES + program, launcher=[*UNSHARE, "sh", "-c", MOUNT, "sh"])

    return run


@pytest.mark.parametrize("layout", LIMITED)
def test_a_limit_binds_threads_and_memory(run_in, layout):
    program = """
assert threads_of_other() == 1
for read, cause in (
    (lambda: wx.read(large_tiff, device="cpu"), "host has 0.1 GB"),
    (read_large_stack, "container may use 67108864"),
    (lambda: wx.read("/dev/zero", device="cpu"), "container's memory"),
):
    try:
        read()
    except (wx.LimitError, MemoryError) as error:
        assert cause in str(error), error
    else:
        raise AssertionError(cause)
assert wx.scratch_limit() == 16 << 20
decodes(device="cpu")
"""
    run_in(*LIMITED[layout], program)


def test_the_command_follows_the_limit_too(run_in):
    run_in(*LIMITED["v1, mounted as the root"], "assert threads_of_doctor() == 1")


@pytest.mark.skipif(CORES < 2, reason="needs two cores")
@pytest.mark.parametrize("layout", UNLIMITED)
def test_another_groups_limit_binds_nothing(run_in, layout):
    program = """
assert threads_of_other() > 1
assert wx.read(large_tiff, device="cpu").shape == (25, 2000, 2000)
assert read_large_stack().shape == (50, 1000, 2000)
assert wx.scratch_limit() == 1 << 30
"""
    run_in(*UNLIMITED[layout], program)

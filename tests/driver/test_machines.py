"""Other GPUs and drivers: sizes that follow the device, and advice where the kernels cannot run.

tests/emu/machines.cpp lists what the stand-in driver can play.
"""

import os
import shutil
import subprocess

import pytest

from support import smaller_gpu
from support.programs import run_program

# Checks the pixels of files that fill the largest tiles and batches.
FULL_SIZES = """
from support import tiffs
from support.checks import assert_reads, check_batch
from support.environment import stand_in
from support.images import jpeg, noise

def read_jpegs(count, **options):
    data = jpeg(noise(300, 400), quality=95, **options)
    check_batch([data] * count, "cuda")

def read_deflate():
    camera = np.random.default_rng(0).poisson(300, (256, 320)).astype("u2")
    camera[100:150] = 7
    assert_reads(tiffs.tiff(tiffs.page(camera, "deflate", rows=128)), camera, "cuda")
"""


@pytest.mark.parametrize(
    ("machine", "shared_kib", "reserved", "jpeg_blocks", "deflate_blocks", "files"),
    [("", 228, 1024, 4, 4, 25), ("old", 96, 0, 2, 3, 12), ("small", 100, 1024, 2, 3, 4),
     ("tiny", 64, 0, 1, 2, 1)],
)  # fmt: skip
def test_blocks_are_as_large_as_still_share_a_multiprocessor(
    driver, tmp_path, machine, shared_kib, reserved, jpeg_blocks, deflate_blocks, files
):
    program = f"""
def check_fit(kernel, blocks, at_most):
    taken = stand_in().wpx_emu_take_shared_bytes(kernel) + {reserved}
    share = ({shared_kib} << 10) // blocks
    assert min(share, at_most) - 4096 < taken <= share, (kernel, taken)

for options in {{}}, {{"restart_marker_rows": 1}}:
    read_jpegs({files}, **options)
    check_fit(b"jpeg_index", {jpeg_blocks}, 56 << 10)
read_deflate()
check_fit(b"deflate_decode", {deflate_blocks}, 56 << 10)
"""
    run_program(tmp_path, FULL_SIZES + program, WARPIX_EMU_MACHINE=machine)


def test_a_small_gpus_sizes_on_a_real_gpu(real_gpu, tmp_path):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    program = """
read_jpegs(300), read_jpegs(300, restart_marker_rows=1), read_jpegs(1), read_deflate()
assert wx.scratch_limit() == 512 << 20
"""
    run_program(tmp_path, FULL_SIZES + program, WARPIX_CUDA_DRIVER=smaller_gpu.build(tmp_path))


def test_live_results_leave_the_pool_its_room_for_freed_ones(driver, tmp_path):
    """The driver's threshold counts both. The tiny GPU keeps 256 MiB of freed results."""
    program = """
from support.environment import stand_in
live = []
for mib in 1, 3, 100, 5, 150, 60, None, None, None, None, None, None:
    if mib:
        live.append(wx.asarray(np.zeros(mib << 20, np.uint8), "cuda"))
    else:
        del live[0]
    room = stand_in().wpx_emu_pool_threshold() - sum(array.nbytes for array in live)
    assert 224 << 20 < room <= 256 << 20, (mib, room)

# Memory that an unknown stream may be using is parked, and stays in use until it is freed.
array = wx.asarray(np.zeros(40 << 20, np.uint8), "cuda")
array.__cuda_array_interface__
del array
assert stand_in().wpx_emu_pool_threshold() == 288 << 20
wx.release_scratch()
assert stand_in().wpx_emu_pool_threshold() == 256 << 20
"""
    run_program(tmp_path, program, WARPIX_EMU_MACHINE="tiny")


@pytest.mark.parametrize(("machine", "mib"), [("", 1024), ("small", 512), ("tiny", 256)])
def test_the_default_scratch_limit_follows_the_gpus_memory(driver, tmp_path, machine, mib):
    program = f"""
assert wx.scratch_limit() == 1 << 30
decodes(device="cuda")
assert wx.scratch_limit() == {mib} << 20
wx.set_scratch_limit(3 << 30)
decodes(device="cuda:1")
assert wx.scratch_limit() == 3 << 30
"""
    run_program(tmp_path, program, WARPIX_EMU_MACHINE=machine)


@pytest.mark.parametrize(("machine", "route"), [("", "gpu"), ("tiny", "cpu")])
def test_large_strips_take_the_cpu_beside_few_multiprocessors(driver, tmp_path, machine, route):
    program = f"""
from support import tiffs

pixels = np.random.default_rng(0).integers(0, 16, (1024, 1024), np.uint8)
stack = wx.read(tiffs.tiff(*[tiffs.page(pixels, "deflate")] * 3), device="cuda")
assert stack.route == "{route}", stack.route
assert (stack.numpy() == pixels).all()
"""
    run_program(tmp_path, program, WARPIX_EMU_MACHINE=machine, WARPIX_THREADS="3")


# The cause, the cure, and how often a context is started.
UNUSABLE = {
    "driver-450": ("supports CUDA 11.0", "Update the driver to 5", 0),
    "driver-470": ("supports CUDA 11.4", "Update the driver to 5", 0),
    "mismatched": ("differ in version", "reboot", 0),
    "full": ("out of memory", "CUDA_VISIBLE_DEVICES", 1),
    "pascal": ("compute capability 6.1", "needs compute capability 7.0", 1),
    "left-out": ("None of them suits", "WARPIX_CUDA_ARCHITECTURES=86", 1),
    "old-ptx": ("driver for CUDA 12.4", "Update the driver to one for CUDA", 1),
    "no-jit": ("compute capability 13.0", "libnvidia-ptxjitcompiler", 1),
}


@pytest.mark.parametrize("machine", UNUSABLE)
def test_one_warning_and_the_doctor_name_the_cause_and_the_cure(driver, tmp_path, machine):
    cause, cure, starts = UNUSABLE[machine]
    program = f"""
from support.environment import stand_in

with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    for _ in range(5):
        assert decodes()[0].device == "cpu"
        wx.encode(WANT, "jpeg")
(warning,) = caught
assert stand_in().wpx_emu_contexts_started() == {starts}
for message in str(warning.message), refusal(device="cuda"), refusal(fallback=False):
    assert {cause!r} in message and {cure!r} in message, message
# Memory may have come free, so a call that insists on the GPU tries again.
assert stand_in().wpx_emu_contexts_started() == {starts + 2 * (machine == "full")}
assert stand_in().wpx_emu_contexts_held() == 0
"""
    run_program(tmp_path, program, WARPIX_EMU_MACHINE=machine)
    environment = os.environ | {"WARPIX_EMU_MACHINE": machine}
    doctor = subprocess.run(["warpix", "doctor"], env=environment, capture_output=True, text=True)
    assert doctor.returncode == 1
    assert cause in doctor.stdout
    assert cure in doctor.stdout


@pytest.mark.parametrize(("machine", "lacks"), [("driver-450", True), ("old", False)])
def test_the_stand_in_lacks_the_calls_that_came_after_its_version(driver, tmp_path, machine, lacks):
    program = f"""
import ctypes

dlsym = ctypes.CDLL(None).dlsym
dlsym.restype = ctypes.c_void_p
handle = ctypes.c_void_p(ctypes.CDLL(os.environ["WARPIX_CUDA_DRIVER"])._handle)
assert dlsym(handle, b"cuInit")
assert bool(dlsym(handle, b"cuMemPoolCreate")) != {lacks}
"""
    run_program(tmp_path, program, WARPIX_EMU_MACHINE=machine)

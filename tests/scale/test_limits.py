"""The limits on pixels, scans and scratch memory."""

import os
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import warpix as wx
from support import segments as seg
from support.checks import assert_same, check, check_batch, scratch_capped
from support.images import jpeg, picture, pillow
from support.timing import cheaper_than_decoding

MIB = 1 << 20
SMALL = jpeg(picture(30, 40))
LARGE = jpeg(np.zeros((1100, 1100), np.uint8))
PROGRESSIVE = jpeg(picture(30, 40), progressive=True)
BOMBS = [seg.with_size(SMALL, 65000, 65000), seg.with_size(PROGRESSIVE, 65000, 65000, seg.SOF2)]


@pytest.mark.parametrize("options", [{}, {"stack": True}, {"salvage": True}], ids=str)
def test_a_huge_header_is_refused_before_any_allocation(device, options):
    wx.read(SMALL, device=device)
    wx.release_scratch()
    peak_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with cheaper_than_decoding(megapixels=550):
        batch = wx.read_batch([*BOMBS, SMALL], device=device, on_error="collect", **options)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak_kib < 256 * 1024
    assert wx.scratch_size() < 256 * MIB
    for index in range(len(BOMBS)):
        assert isinstance(batch.errors[index], wx.LimitError)
        assert "65000" in str(batch.errors[index]) and "max_pixels" in str(batch.errors[index])
    assert_same(batch[2], pillow(SMALL))


def test_info_describes_a_huge_header():
    assert wx.info(BOMBS[0]).shape == (65000, 65000, 3)


def test_the_pixel_limit_is_exact_and_adjustable(device):
    assert_same(wx.read(SMALL, device=device, max_pixels=1200), pillow(SMALL))
    with pytest.raises(wx.LimitError, match="1199"):
        wx.read(SMALL, device=device, max_pixels=1199)


def test_the_scan_limit_is_exact_and_adjustable(device):
    scans = PROGRESSIVE.count(b"\xff\xda")
    assert_same(wx.read(PROGRESSIVE, device=device, max_scans=scans), pillow(PROGRESSIVE))
    with pytest.raises(wx.LimitError, match="scans"):
        wx.read(PROGRESSIVE, device=device, max_scans=scans - 1)


def test_endless_scans_are_stopped_by_default(device):
    last_scan = PROGRESSIVE[PROGRESSIVE.rindex(b"\xff\xda") : -2]
    with pytest.raises(wx.LimitError, match="scans"):
        wx.read(PROGRESSIVE[:-2] + last_scan * 5000 + seg.EOI, device=device, salvage=True)


def test_scratch_can_be_read_capped_and_released(cuda):
    image = check(jpeg(picture(700, 900)), cuda)
    small_gpu = os.environ.get("WARPIX_EMU_MACHINE") == "small"
    assert wx.scratch_limit() == (512 if small_gpu else 1024) * MIB
    assert wx.scratch_size() > MIB
    with scratch_capped(MIB):
        assert wx.scratch_limit() == MIB
        assert wx.scratch_size() <= MIB
        check(SMALL, cuda)
    wx.release_scratch()
    assert wx.scratch_size() == 0
    assert_same(image, pillow(jpeg(picture(700, 900))))


def scratch_after(data, device):
    """Reads a file with no scratch at hand, and returns the size of its workspaces."""
    wx.release_scratch()
    check(data, device)
    return wx.scratch_size()


def test_a_second_wave_displaces_a_smaller_workspace_at_once(cuda):
    """Otherwise the workspaces of a call's first, small waves leave it with one wave fewer."""
    with scratch_capped(5 * MIB):
        for_large, for_small = scratch_after(LARGE, cuda), scratch_after(SMALL, cuda)
        assert 2 * for_large <= 5 * MIB < 2 * for_large + for_small
        check_batch([LARGE] * 2, cuda)
        assert wx.scratch_size() == 2 * for_large


def test_a_second_wave_displaces_more_pinned_memory_only_if_it_has_long_been_idle(cuda):
    """Otherwise a call that nearly fills the cap frees and allocates scratch each time."""
    plain = wx.encode(picture(500, 600, 1), "tiff", device="cpu")
    with scratch_capped(64 * MIB):
        for_large, for_plain = scratch_after(LARGE, cuda), scratch_after(plain, cuda)
        wx.set_scratch_limit(5 * MIB)
        assert 2 * for_large <= 5 * MIB < 2 * for_large + for_plain
        check_batch([LARGE] * 2, cuda)
        assert wx.scratch_size() == for_large + for_plain
        check_batch([LARGE] * 24, cuda)
        assert wx.scratch_size() == 2 * for_large


def test_a_workspace_that_has_long_been_too_large_makes_room_for_more_waves(cuda):
    with scratch_capped(5 * MIB // 2):
        for_large = scratch_after(LARGE, cuda)
        for _ in range(100):
            wx.read(SMALL, device=cuda)
        check_batch([SMALL] * 17, cuda)
        assert wx.scratch_size() == for_large, "hardly a wave has had to wait"
        for _ in range(70):
            wx.read_batch([SMALL] * 17, device=cuda)
        assert wx.scratch_size() < for_large


def test_workspaces_that_fit_stay_however_often_waves_wait(driver, cuda):
    with scratch_capped(MIB):
        assert 2 * scratch_after(SMALL, cuda) > MIB, "a second wave finds no room"
        allocations = driver.wpx_emu_pinned_allocations()
        for _ in range(70):
            wx.read_batch([SMALL] * 17, device=cuda)
        assert driver.wpx_emu_pinned_allocations() == allocations


def test_the_cpu_route_takes_no_scratch():
    wx.release_scratch()
    check_batch([SMALL] * 20, "cpu")
    assert wx.scratch_size() == 0


def test_too_small_a_cap_is_refused():
    before = wx.scratch_limit()
    with pytest.raises(ValueError):
        wx.set_scratch_limit(1000)
    assert wx.scratch_limit() == before


@pytest.mark.parametrize("limit", [MIB, 6 * MIB])
def test_many_images_under_a_small_cap(cuda, limit):
    files = [jpeg(picture(100 + 9 * i, 200 - 7 * i), quality=30) for i in range(10)] * 30
    with scratch_capped(limit):
        check_batch(files, cuda)


def test_both_routes_and_failures_under_a_small_cap(cuda):
    files = [jpeg(picture(150, 200), quality=30, cpu_only=i == 0) for i in range(2)]
    files = [*files, files[1][:-200]] * 50
    with scratch_capped(2 * MIB):
        batch = wx.read_batch(files, device=cuda, stack=True, on_error="collect")
    assert sorted(batch.errors) == list(range(2, 150, 3))
    want = pillow(files[0])
    for index, pixels in enumerate(batch.stacked.numpy()):
        assert_same(pixels, 0 * want if index in batch.errors else want)


def test_threads_share_a_small_cap(cuda):
    def work(seed):
        files = [jpeg(picture(150, 200 + seed, seed=seed), quality=30)] * 8
        for _ in range(3):
            check_batch(files, cuda)
            wx.release_scratch()
        check(files[0], cuda)

    with scratch_capped(2 * MIB), ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


def test_an_image_above_the_cap_takes_the_cpu_route(cuda):
    large = jpeg(picture(1200, 1500))
    with scratch_capped(MIB):
        assert check(large, cuda, fallback=True, layout="CHW", scale=True).route == "cpu"
        batch = wx.read_batch([SMALL, large], device=cuda, fallback=False, on_error="collect")
    assert isinstance(batch.errors[1], wx.LimitError)
    assert "scratch" in str(batch.errors[1])
    assert_same(batch[0], pillow(SMALL))


def test_fifty_thousand_images_under_the_default_cap(real_gpu):
    files = [jpeg(picture(160, 200, seed=seed)) for seed in range(50)]
    with scratch_capped(wx.scratch_limit()):
        batch = wx.read_batch(files * 1000, device=real_gpu, fallback=False)
    assert set(batch.routes) == {"gpu"}
    for index in [*range(0, 50_000, 97), 49_999]:
        assert_same(batch[index], pillow(files[index % 50]))


def test_offsets_beyond_32_bits(real_gpu):
    files = [jpeg(picture(1500, 2000, seed=seed), quality=20) for seed in range(2)]
    batch = wx.read_batch(files * 62, device=real_gpu, fallback=False, stack=True, dtype="float32")
    for index in (0, 59, 60, 119, 123):
        assert_same(batch.stacked[index], pillow(files[index % 2]).astype("float32"))


def test_a_batch_of_more_files_than_descriptors(cuda, tmp_path):
    paths = [tmp_path / f"{i}.jpg" for i in range(400)]
    for path in paths:
        path.write_bytes(jpeg(picture(8, 8)))
    script = """if True:
        import os, sys, warpix
        warpix.read(sys.argv[1])
        held = len(os.listdir("/proc/self/fd"))
        warpix.read_batch(sys.argv[1:], fallback=False)
        assert len(os.listdir("/proc/self/fd")) == held
    """
    command = ["sh", "-c", 'ulimit -n 128; exec "$@"', "sh", sys.executable, "-c", script, *paths]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr

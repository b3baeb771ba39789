"""A short tour of every kernel, for compute-sanitizer: few calls, small files, no frameworks.

compute-sanitizer --tool racecheck --error-exitcode 1 python -m pytest THIS_FILE
"""

import random

import numpy as np
import pytest

import warpix as wx
from support import segments as seg
from support.checks import assert_same, check, check_batch
from support.images import jpeg, picture, pillow
from support.oracle import expected
from support.samples import STUBBORN, colour_spaces, damage, damaged_files, odd_files, random_layout

GOOD = jpeg(picture(27, 45))


def test_good_files(cuda):
    rng = random.Random(0)
    files = dict(random_layout(rng) for _ in range(10))
    files |= {size: jpeg(picture(*size)) for size in [(1, 1), (3, 4), (17, 257)]}
    files["restarts"] = jpeg(picture(100, 130), restart_marker_blocks=1)
    check_batch(files, cuda)
    check(jpeg(picture(270, 330), quality=98), cuda)


def test_odd_files(cuda):
    names = [
        "no huffman tables",
        "no end marker, restarts",
        "junk before the end marker",
        "second image appended",
        "fill before restart markers",
        "long junk before restart markers",
        "junk and fill between scans",
    ]
    files, tidy = zip(*(odd_files()[name] for name in names), strict=True)
    for image, data in zip(wx.read_batch(files, device=cuda, fallback=False), tidy, strict=True):
        assert_same(image, pillow(data))


def test_progressive_files(cuda):
    files = [
        jpeg(picture(90, 130), progressive=True, quality=98),
        jpeg(picture(40, 300, 1), progressive=True, restart_marker_blocks=5),
    ]
    rng = random.Random(0)
    damaged = [damage(data, rng, seg.scan_start(data)) for data in files * 4]
    batch = wx.read_batch(files + damaged, device=cuda, fallback=False, on_error="collect")
    assert not any(isinstance(error, wx.DeviceError) for error in batch.errors.values())
    for image, data in zip(batch, files, strict=False):
        assert_same(image, pillow(data))


def test_stubborn_files(cuda):
    lengths = {"white": 96, "framed, optimised": 64, "rgb-coded": 96, "noise 4:4:4": 128}
    lengths |= {"checkerboard": 96, "codes of equal length": 128}
    check_batch({name: STUBBORN[name](length) for name, length in lengths.items()}, cuda)


@pytest.mark.filterwarnings("ignore::warpix.SalvageWarning")
@pytest.mark.parametrize("salvage", [False, True])
def test_damaged_files(cuda, salvage):
    rng, long = random.Random(salvage), jpeg(picture(150, 200), quality=98, subsampling=0)
    header = GOOD[: seg.scan_start(GOOD)]
    files = [
        long[: len(long) // 2],
        seg.with_size(GOOD, 200, 300),
        header + seg.EOI,
        header + b"\xff\0" * 3000,
        header + b"\xff\xd0" * 3000,
        header + rng.randbytes(9000).replace(b"\xff", b"\xff\0"),
        damage(long, rng, seg.scan_start(long)),
        *damaged_files(rng, 25, headers=False),
        GOOD,
    ]
    batch = wx.read_batch(files, device=cuda, fallback=False, salvage=salvage, on_error="collect")
    assert (batch[0] is not None) == salvage
    assert not any(isinstance(error, wx.DeviceError) for error in batch.errors.values())
    assert_same(batch[-1], pillow(GOOD))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"mode": "RGB", "layout": "CHW"},
        {"mode": "L", "orient": True, "dtype": "int16"},
        {"mode": "RGBA", "orient": True, "dtype": "float16", "scale": True},
        {"mode": "RGB", "layout": "CHW", "mean": 0.5, "std": (0.2, 0.3, 0.4)},
        {"orient": True, "dtype": "float64"},
    ],
    ids=str,
)
def test_outputs(cuda, options):
    files = [seg.prepend(f, seg.exif(3 + i)) for i, f in enumerate(colour_spaces().values())]
    check_batch(files, cuda, **options)


@pytest.mark.parametrize("fallback", [False, True])
def test_strided_destination_with_a_failed_slot(cuda, fallback):
    files = [GOOD, GOOD[:-40], jpeg(picture(27, 45), cpu_only=fallback)]
    want, part = np.ones((3, 30, 90, 4), np.float32), np.s_[::-1, 3:, ::2, 1:]
    whole = wx.asarray(want, device=cuda)
    wx.read_batch(files, out=whole[part], fallback=fallback, on_error="collect")
    wx.read(GOOD, out=whole[0, :27, 1::2, :3], fallback=fallback)
    want[part] = [expected(GOOD), 0 * expected(GOOD), expected(GOOD)]
    want[0, :27, 1::2, :3] = expected(GOOD)
    assert_same(whole, want)
    assert_same(whole[part], want[part])

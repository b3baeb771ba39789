"""A file of one image gives the same pixels, route, warning and error by every way of reading."""

import random

import pytest

import warpix as wx
from support import samples
from support import segments as seg
from support.checks import scratch_capped
from support.images import jpeg, picture
from support.ways import assert_ways_agree
from support.writer import write_jpeg


def files():
    pixels = picture(40, 56)
    plain, progressive = jpeg(pixels), jpeg(pixels, progressive=True)
    return {
        **samples.colour_spaces(),
        "progressive": progressive,
        "progressive grey": jpeg(pixels[..., 0], progressive=True),
        "progressive cmyk": jpeg(picture(24, 40, 4), progressive=True),
        "irregular progression": jpeg(pixels, cpu_only=True),
        "two components": write_jpeg(picture(20, 30, 2), [(1, 1), (1, 1)]),
        "turned": seg.prepend(plain, seg.exif(6)),
        "truncated": plain[: len(plain) * 3 // 4],
        "truncated progressive": progressive[: len(progressive) * 3 // 4],
        "truncated in its last scan": progressive[:-20],
        "truncated header": plain[:100],
        "early end marker": plain[: len(plain) * 3 // 4] + seg.EOI,
        "too short for its size": seg.with_size(plain, 900, 900),
        "far too short for its size": seg.with_size(plain, 60_000, 60_000),
        "empty": b"",
        "no image": b"<html>",
    }


FILES = files()


@pytest.mark.parametrize("fallback", [True, False])
@pytest.mark.parametrize("salvage", [None, True, False])
@pytest.mark.parametrize("name", FILES)
def test_with_every_salvage_and_fallback(name, salvage, fallback, device):
    assert_ways_agree(FILES[name], device=device, salvage=salvage, fallback=fallback)


@pytest.mark.parametrize("name", [name for name in FILES if "short" not in name])
def test_with_other_options(name, device):
    for options in [
        {"mode": "L"},
        {"mode": "Y"},
        {"mode": "RGBA", "layout": "CHW", "scale": True},
        {"orient": True, "region": (3, 5, 11, 13)},
        {"region": (100, 100, 4, 4), "fill": 7, "fallback": False},
        {"max_pixels": 500},
        {"max_scans": 3},
        {"max_scans": 3, "fallback": False},
    ]:
        assert_ways_agree(FILES[name], device=device, **options)


@pytest.mark.parametrize("headers", [False, True])
def test_after_random_damage(headers, device):
    rng = random.Random(headers)
    for data in samples.damaged_files(rng, 30, headers=headers):
        salvage, fallback = rng.choice([None, True, False]), rng.random() < 0.5
        assert_ways_agree(data, device=device, salvage=salvage, fallback=fallback, max_pixels=10**5)


def test_a_progressive_file_takes_the_kernels(cuda):
    assert assert_ways_agree(FILES["progressive"], device=cuda, fallback=False)[0] == "gpu"


@pytest.mark.parametrize("fallback", [True, False])
def test_above_the_scratch_cap(fallback, cuda):
    with scratch_capped(1 << 20):
        whole = assert_ways_agree(jpeg(picture(900, 900)), device=cuda, fallback=fallback)
    assert whole[0] == ("cpu" if fallback else wx.LimitError)

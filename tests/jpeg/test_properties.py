"""Seeded comparisons with Pillow over sizes, samplings, qualities and restart intervals."""

import random

import pytest

from support.checks import check, check_batch
from support.images import jpeg, noise, picture
from support.samples import random_layout

SUBSAMPLINGS = ["4:4:4", "4:2:2", "4:2:0"]


def random_file(rng, longest):
    """A description, and a file that Pillow wrote with random settings."""
    height, width = (rng.randint(1, rng.choice([20, longest, longest])) for _ in range(2))
    channels = rng.choice([1, 3, 3, 3, 4])
    content = rng.choice([picture, picture, picture, noise])
    options = {
        "quality": rng.choice([1, 100, rng.randint(2, 99), rng.randint(70, 95)]),
        "subsampling": rng.choice(SUBSAMPLINGS),
        # Pillow's buffer for optimised files is too small for noise.
        "optimize": content is picture and rng.random() < 0.5,
    }
    if channels == 3 and rng.random() < 0.15:
        options |= {"keep_rgb": True, "subsampling": "4:4:4"}
    if channels == 4:
        options["quality"] = min(options["quality"], 90)
    options |= rng.choice(
        [
            {},
            {},
            {"restart_marker_blocks": rng.choice([1, 2, 7, 8, 9, rng.randint(10, 300)])},
            {"restart_marker_rows": rng.randint(1, 3)},
        ]
    )
    pixels = content(height, width, channels, rng.randrange(1000))
    return f"{content.__name__}{pixels.shape} {options}", jpeg(pixels, **options)


@pytest.mark.parametrize("seed", range(6))
def test_random_files_in_a_batch(device, seed):
    rng = random.Random(seed)
    check_batch(dict(random_file(rng, 160) for _ in range(50)), device)


@pytest.mark.parametrize("seed", range(100, 116))
def test_random_file_alone(device, seed):
    check(random_file(random.Random(seed), 400)[1], device)


@pytest.mark.parametrize("seed", range(200, 203))
def test_random_large_files(real_gpu, seed):
    rng = random.Random(seed)
    check_batch(dict(random_file(rng, 2000) for _ in range(20)), real_gpu)


@pytest.mark.parametrize("seed", range(300, 304))
def test_random_scan_layouts(device, seed):
    rng = random.Random(seed)
    check_batch(dict(random_layout(rng) for _ in range(40)), device)


@pytest.mark.parametrize("subsampling", SUBSAMPLINGS)
def test_every_small_size(device, subsampling):
    """Covers the switch from replicated to smooth chroma, and every remainder of an MCU."""
    sizes = [(h, w) for h in (1, 2, 3, 4, 5, 8, 9, 15, 16, 17) for w in range(1, 20)]
    files = {size: jpeg(noise(*size), quality=90, subsampling=subsampling) for size in sizes}
    check_batch(files, device)


@pytest.mark.parametrize("layout", ["HWC", "CHW"])
@pytest.mark.parametrize("subsampling", SUBSAMPLINGS)
def test_widths_around_multiples_of_256(device, subsampling, layout):
    widths = [base + step for base in (256, 512, 1024) for step in (-3, -2, -1, 0, 1, 2, 3, 17)]
    files = {w: jpeg(picture(17 + w % 3, w), subsampling=subsampling) for w in widths}
    check_batch(files, device, layout=layout)


def test_longest_sides(device):
    sizes = [(1, 65500), (65500, 1), (3, 4099), (4099, 5)]
    check_batch({size: jpeg(picture(*size), quality=30) for size in sizes}, device)


def test_every_quality(device):
    pixels = picture(24, 40)
    check_batch({quality: jpeg(pixels, quality=quality) for quality in range(1, 101)}, device)


def test_every_restart_interval(device):
    """The picture has 35 MCUs, so the longest intervals leave no marker."""
    pixels = picture(70, 100)
    check_batch({n: jpeg(pixels, restart_marker_blocks=n) for n in [*range(1, 38), 65535]}, device)


def test_progressive_files_beside_sequential_ones(device):
    pictures = [picture(90 + i, 130 - i, (1, 3, 3, 4)[i % 4], i) for i in range(24)]
    files = [jpeg(p, progressive=i % 3 == 0, subsampling=i // 8) for i, p in enumerate(pictures)]
    batch = check_batch(files, device, fallback=True)
    assert set(batch.routes) == {"cpu" if device == "cpu" else "gpu"}

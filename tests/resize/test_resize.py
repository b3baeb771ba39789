"""Cropping, resizing and flipping JPEG files, bit for bit against Pillow and torchvision."""

import io
import itertools
import random
import re

import numpy as np
import pytest
from PIL import Image

import warpix as wx
from support import segments as seg
from support.checks import assert_same, scratch_capped
from support.images import encode, jpeg, noise, picture, pillow
from support.oracle import salvaged
from support.resizing import (
    FILTERS,
    check_cases,
    check_files,
    expected,
    transformed,
    with_random_steps,
)
from support.samples import colour_spaces, random_layout
from support.writer import write_jpeg

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SAMPLINGS = ["4:4:4", "4:2:2", "4:2:0"]


@pytest.mark.parametrize("seed", range(3))
def test_random_sizes_and_steps(device, seed):
    rng = random.Random(seed)
    sides = [(rng.choice([1, 2, rng.randint(3, 130)]), rng.randint(1, 150)) for _ in range(14)]
    files = [
        jpeg(
            rng.choice([picture, noise])(*rng.sample(pair, 2)),
            subsampling=rng.choice(SAMPLINGS),
            restart_marker_blocks=rng.choice([0, 0, 1, 5]),
        )
        for pair in sides
    ]
    check_files(with_random_steps(rng, files, 8), device)


@pytest.mark.parametrize("interpolation", FILTERS)
def test_extreme_ratios(device, interpolation):
    sizes = {
        (1, 1): [(1, 1), (37, 50), (1, 300)],
        (2, 3): [(150, 170), (1, 1)],
        (1, 3000): [(1, 1), (5, 7), (1, 2999)],
        (3000, 2): [(1, 1), (7, 5), (3001, 1), (20, 2)],
        (1100, 9): [(30, 4), (30, 30), (1200, 4)],
        (300, 400): [(1, 1), (2, 400), (300, 3), (299, 401), (3, 700), (600, 5), (300, 400)],
    }
    files = [
        (jpeg(noise(*size), quality=90), {"resize": wanted, "interpolation": interpolation})
        for size, targets in sizes.items()
        for wanted in targets
    ]
    check_files(files, device)


@pytest.mark.parametrize("mode", [None, "L", "RGB", "RGBA"])
def test_colour_spaces_are_converted_first(device, mode):
    rng = random.Random(mode or "")
    check_files(with_random_steps(rng, colour_spaces().values(), 6), device, mode=mode)


def test_any_sampling_and_scans(device):
    rng = random.Random(0)
    check_files(with_random_steps(rng, [random_layout(rng)[1] for _ in range(20)], 4), device)


def test_progressive_files_among_others(device):
    files = [
        jpeg(picture(61, 83, channels), **how)
        for channels in (1, 3, 4)
        for how in ({}, {"progressive": True}, {"cpu_only": True})
    ]
    pairs = with_random_steps(random.Random(0), files, 8, outside=True)
    check_files(pairs, device, fallback=True, fill=7)


@pytest.mark.parametrize("mode", [None, "L", "RGBA"])
def test_regions_outside_are_filled_before_resizing(device, mode):
    files = colour_spaces().values()
    pairs = with_random_steps(random.Random(1), files, 8, outside=True)
    check_files(pairs, device, fill=200, mode=mode)


def test_orientation_comes_first(device):
    files = [seg.prepend(jpeg(picture(43, 70)), seg.exif(value)) for value in range(1, 9)]
    pairs = with_random_steps(random.Random(0), files, 8, orient=True)
    pairs += with_random_steps(random.Random(1), files, 3, orient=True, outside=True)
    check_files(pairs[:64], device, orient=True)
    check_files(pairs[64:], device, orient=True, fill=3)


@pytest.mark.parametrize("luma", [(1, 1), (2, 1), (1, 2), (2, 2), (4, 1)], ids=str)
def test_a_crop_equals_that_of_the_full_decode_at_every_alignment(device, luma):
    data = write_jpeg(picture(51, 69), [luma, (1, 1), (1, 1)])
    full = pillow(data)
    regions = [(i, (i * 7) % 34, 1 + i % 3, 1 + i % 4) for i in range(34)]
    regions += [(16, 32, 1 + i, 34 - i) for i in range(34)]
    regions += [(17 + i, 68 - i, 34 - i, 1 + i) for i in range(34)]
    check_cases([(data, {"region": r}, transformed(full, region=r)) for r in regions], device)


@pytest.mark.parametrize("subsampling", SAMPLINGS)
def test_crops_of_a_progression_that_stops_early(device, subsampling):
    """libjpeg-turbo smooths such files, with the units around each one."""
    data = jpeg(picture(150, 260), progressive=True, subsampling=subsampling)
    scans = [match.start() for match in re.finditer(b"\xff\xda", data)]
    rng, cases = random.Random(0), []
    for end in scans[1:6:2]:
        cut = data[:end] + b"\xff\xd9"
        full = wx.read(cut, to="numpy")
        for _ in range(25):
            top, left = rng.randrange(150), rng.randrange(260)
            region = top, left, rng.randint(1, 150 - top), rng.randint(1, min(40, 260 - left))
            cases.append((cut, {"region": region}, transformed(full, region=region)))
    check_cases(cases, device, fallback=True)


def test_the_luma_plane(device):
    def luma(data):
        with Image.open(io.BytesIO(data)) as image:
            image.draft("L", None)
            return np.asarray(image.convert("L"))

    rng = random.Random(0)
    files = [*colour_spaces().values(), *(random_layout(rng)[1] for _ in range(10))]
    files += [jpeg(noise(40, 70), cpu_only=True), encode(noise(9, 14), "TIFF")]
    pairs = [(data, {}) for data in files] + with_random_steps(rng, files, 2)
    cases = [(data, steps, transformed(luma(data), **steps)) for data, steps in pairs]
    # The first page is the file, and not a slice of it.
    check_cases(cases, device, fallback=True, mode="Y", page=0)
    data = jpeg(noise(9, 9))
    assert np.array_equal(
        wx.read(data, device=device, mode="Y", index=np.s_[2:]).numpy(), luma(data)[2:]
    )
    with pytest.raises(wx.UnsupportedError, match=r"mode Y .* some of an image's samples"):
        wx.read(data, device=device, mode="Y", index=np.s_[..., :2])


@pytest.mark.parametrize("downs", [(4, 2, 1), (2, 4, 2), (3, 1, 1), (2, 1, 1)], ids=str)
def test_a_crop_may_start_and_end_on_any_row(downs):
    data = write_jpeg(picture(101, 20), [(1, down) for down in downs])
    full = pillow(data)
    regions = [(top, 0, rows, 20) for top in range(99) for rows in (1, 3)]
    check_cases([(data, {"region": r}, transformed(full, region=r)) for r in regions], "cpu")


def test_crops_of_a_larger_file_with_and_without_restarts(device):
    pixels = picture(330, 700)
    files = [jpeg(pixels), jpeg(pixels, restart_marker_rows=1), jpeg(pixels[..., 0])]
    check_files(with_random_steps(random.Random(0), files, 5), device)


def test_center_crop_rounds_and_pads_as_torchvision_does(device):
    data = jpeg(noise(9, 12))
    sizes = itertools.product(range(4, 14), range(9, 17))
    check_files([(data, {"center_crop": s, "flip": sum(s) % 3 == 0}) for s in sizes], device)
    image = wx.read(data, device=device, center_crop=20, fill=9, mean=0.5, std=0.25).numpy()
    assert image[0, 0].tolist() == [-2, -2, -2]


@pytest.mark.parametrize("layout", [None, "HWC", "CHW"])
@pytest.mark.parametrize(
    "arithmetic",
    [
        {"dtype": "int16"},
        {"dtype": "float64", "scale": True},
        {"dtype": "float16", "mean": MEAN, "std": STD, "mode": "RGB"},
        {"dtype": "uint8", "scale": 1.5},
        {"mean": 0.5, "std": 0.25},
    ],
    ids=lambda options: options.get("dtype", "float32"),
)
def test_layouts_and_dtypes(device, layout, arithmetic):
    files = [jpeg(picture(40, 55, channels)) for channels in (1, 3, 4)]
    check_files(with_random_steps(random.Random(2), files, 4), device, layout=layout, **arithmetic)


def _mixed_files():
    return [
        jpeg(picture(50, 70)),
        jpeg(picture(90, 33, 1)),
        jpeg(picture(20, 20, 4)),
        jpeg(picture(64, 48), cpu_only=True),
    ]


MODEL = {"mode": "RGB", "resize": 28, "center_crop": 24, "layout": "CHW", "mean": MEAN, "std": STD}


def test_a_stack_of_mixed_files(device):
    files = _mixed_files()
    want = np.stack([expected(data, **MODEL) for data in files])
    assert_same(wx.read_batch(files, device=device, stack=True, **MODEL).stacked, want)


def test_bfloat16(device):
    ml_dtypes = pytest.importorskip("ml_dtypes")
    files = _mixed_files()
    want = np.stack([expected(data, **MODEL) for data in files]).astype(ml_dtypes.bfloat16)
    got = wx.read_batch(files, device=device, stack=True, dtype="bfloat16", **MODEL).stacked
    assert_same(got.numpy().view("u2"), want.view("u2"))


class _Permuted:
    """An (N, H, W, C) array, seen as (N, C, H, W)."""

    def __init__(self, array):
        self.array, face = array, dict(array.__cuda_array_interface__)
        n, h, w, c = face["shape"]
        size = array.dtype.itemsize
        face["shape"] = n, c, h, w
        face["strides"] = h * w * c * size, size, w * c * size, c * size
        self.__cuda_array_interface__ = face


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_channels_last_and_strided_destinations(device, dtype):
    files = _mixed_files()
    want = np.stack([expected(data, **MODEL, dtype=dtype) for data in files])

    last = wx.asarray(np.ones((4, 24, 24, 3), dtype), device=device)
    out = last.numpy().transpose(0, 3, 1, 2) if device == "cpu" else _Permuted(last)
    wx.read_batch(files, out=out, **MODEL)
    assert_same(last, want.transpose(0, 2, 3, 1))

    frame, key = np.ones((4, 5, 30, 50), dtype), np.s_[::-1, 1:4, 3:27, 48:0:-2]
    whole = wx.asarray(frame.copy(), device=device)
    wx.read_batch(files, out=whole[key], **MODEL)
    frame[key] = want
    assert_same(whole, frame)


def test_a_small_scratch_cap(cuda):
    files = [jpeg(picture(150, 200, seed=i), cpu_only=i % 2) for i in range(12)]
    files += [jpeg(picture(800, 900)), jpeg(picture(700, 650), cpu_only=True)]
    pairs = [(data, {"resize": (100, 90), "flip": True}) for data in files]
    pairs.append((files[0], {"resize": (700, 800)}))
    wx.release_scratch()
    with scratch_capped(1 << 20):
        check_files(pairs, cuda, fallback=True)


def test_damaged_files_among_good_ones(device):
    good = jpeg(picture(60, 80))
    files = [good, good[: len(good) // 2], b"", good, good[:100], good]
    batch = wx.read_batch(files, device=device, stack=True, on_error="collect", **MODEL)
    assert all(isinstance(batch.errors[i], wx.CorruptError) for i in (1, 2, 4))
    want = expected(good, **MODEL)
    assert_same(batch.stacked, np.stack([want if f is good else 0 * abs(want) for f in files]))


def test_a_salvaged_file_is_resized(device):
    data = jpeg(picture(60, 80))[:-500]
    with pytest.warns(wx.SalvageWarning):
        image = wx.read(data, device=device, salvage=True, resize=(25, 30))
    assert_same(image, transformed(salvaged(data), "RGB", resize=(25, 30)))


def test_the_pillow_version_picks_the_first_pass(device):
    data = jpeg(noise(200, 40), quality=95)
    image = Image.fromarray(pillow(data))
    for version, between in {"12.1.0": (30, 200), "12.3": (30, 200), "13.0": (40, 20)}.items():
        want = image.resize(between, Image.BILINEAR).resize((30, 20), Image.BILINEAR)
        got = wx.read(data, device=device, resize=(20, 30), pillow_version=version)
        assert_same(got, np.asarray(want))


def test_torchvision_gives_the_same_tensor(device):
    transforms = pytest.importorskip("torchvision.transforms")
    files = [jpeg(picture(*size)) for size in [(375, 500), (333, 251), (100, 131)]]
    for kind in (transforms.InterpolationMode.BILINEAR, transforms.InterpolationMode.BICUBIC):
        steps = [transforms.Resize(256, kind), transforms.CenterCrop(224), transforms.ToTensor()]
        theirs = transforms.Compose([*steps, transforms.Normalize(MEAN, STD)])
        want = np.stack([theirs(Image.open(io.BytesIO(data))).numpy() for data in files])
        options = MODEL | {"resize": 256, "center_crop": 224, "interpolation": kind}
        got = wx.read_batch(files, device=device, fallback=False, stack=True, **options).stacked
        np.testing.assert_allclose(got.numpy(), want, rtol=0, atol=1e-6)


def test_the_oracle_follows_torchvision():
    functional = pytest.importorskip("torchvision.transforms.functional")
    rng = random.Random(0)
    for _ in range(200):
        pixels = noise(rng.randint(1, 30), rng.randint(1, 30))
        side, crop = rng.randint(1, 20), (rng.randint(1, 30), rng.randint(1, 30))
        image = functional.center_crop(functional.resize(Image.fromarray(pixels), side), crop)
        want = np.asarray(functional.hflip(image))
        assert_same(transformed(pixels, "RGB", resize=side, center_crop=crop, flip=True), want)

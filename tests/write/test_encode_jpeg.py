"""Encoded JPEG files are Pillow's, byte for byte, on both routes."""

import itertools
import random

import numpy as np
import pytest
from PIL import Image, ImageFile

import warpix as wx
from support.checks import scratch_capped
from support.encoding import assert_same_file, check_jpegs, on_route
from support.images import jpeg, noise, picture

SUBSAMPLINGS = ["4:4:4", "4:2:2", "4:2:0"]
SIDES = [1, 2, 7, 8, 9, 15, 16, 17, 31, 33]


@pytest.fixture(autouse=True)
def room_for_pillow(monkeypatch):
    """With optimize, Pillow fails where the file is larger than it guessed."""
    monkeypatch.setattr(ImageFile, "MAXBLOCK", 4 << 20)


@pytest.mark.parametrize("subsampling", SUBSAMPLINGS)
@pytest.mark.parametrize("channels", [1, 3])
def test_sizes_around_whole_units(device, subsampling, channels):
    images = [picture(*size, channels) for size in itertools.product(SIDES, repeat=2)]
    check_jpegs(images, device, subsampling=subsampling, quality=90)


@pytest.mark.parametrize("size", [(1, 1), (3, 4099), (4099, 3), (1, 65500), (300, 421)])
def test_one_image(device, size):
    check_jpegs(picture(*size), device)
    check_jpegs(picture(*size, 1), device, optimize=True)


def test_every_quality(device):
    for quality in range(-1, 101):
        check_jpegs([picture(17, 24), noise(8, 9, 1)], device, quality=quality)


@pytest.mark.parametrize("subsampling", [-1, 0, 1, 2])
def test_pillows_numbers_for_subsampling(device, subsampling):
    check_jpegs([picture(20, 35), picture(20, 35, 1)], device, subsampling=subsampling)


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("subsampling", SUBSAMPLINGS)
def test_the_longest_and_the_shortest_codes(device, subsampling, optimize):
    rows, columns = np.indices((48, 56))
    boards = [((rows // step + columns // step) % 2 * 255).astype(np.uint8) for step in (1, 8)]
    images = [noise(90, 130), noise(90, 130, 1), noise(40, 40) // 128 * 255, *boards]
    images += [np.dstack([board, board, ~board]) for board in boards]
    for value, shape in itertools.product((0, 128, 255), [(1, 1), (70, 200), (70, 200, 3)]):
        images.append(np.full(shape, value, np.uint8))
    for quality in (1, 100):
        check_jpegs(images, device, quality=quality, subsampling=subsampling, optimize=optimize)


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize(
    "restarts",
    [
        *({"restart_marker_blocks": count} for count in (1, 2, 7, 65535)),
        *({"restart_marker_rows": count} for count in (1, 3, 65535)),
        {"restart_marker_blocks": 3, "restart_marker_rows": 2},
    ],
    ids=str,
)
def test_restart_intervals(device, restarts, optimize):
    images = [picture(70, 90), noise(33, 170, 1), picture(1, 1), np.zeros((50, 50, 3), np.uint8)]
    for subsampling in SUBSAMPLINGS:
        check_jpegs(images, device, subsampling=subsampling, optimize=optimize, **restarts)


@pytest.mark.parametrize("interval", [0, 1, 5])
def test_blocks_whose_bits_take_several_parts(device, interval):
    """Marks and stuffed bytes fall on both sides of the parts' ends, as the sizes vary."""
    images = [noise(8, width, 1) // 128 * 255 for width in range(900, 3200, 173)]
    check_jpegs(images, device, quality=100, restart_marker_blocks=interval)


def test_segments(device):
    exif = Image.Exif()
    exif[274], exif[271] = 6, "a maker"
    profile = random.Random(0).randbytes(2 * 65519 + 1)
    for options in (
        {"exif": exif},
        {"exif": exif.tobytes().ljust(65533, b"\xff")},
        *({"icc_profile": profile[:size]} for size in (0, 1, 65519, 65520, len(profile))),
        *({"dpi": dpi} for dpi in ((300, 150), (72.5, 73.5), (0, 0), (0.2, 5), (65535, 1))),
        *({"comment": comment} for comment in ("grüße", b"\0\xff\xd9", b"")),
        {"exif": exif, "icc_profile": profile, "dpi": (96, 96), "comment": "all", "optimize": True},
    ):
        check_jpegs([picture(9, 20), picture(20, 9, 1)], device, **options)


@pytest.mark.parametrize("seed", range(12))
def test_random_batches_and_options(device, seed):
    rng = random.Random(seed)
    images = [
        rng.choice([picture, noise])(rng.randint(1, 120), rng.randint(1, 160), rng.choice([1, 3]))
        for _ in range(rng.randint(1, 9))
    ]
    options = {
        "quality": rng.randint(1, 100),
        "subsampling": rng.choice(SUBSAMPLINGS),
        "optimize": rng.random() < 0.5,
        rng.choice(["restart_marker_blocks", "restart_marker_rows"]): rng.choice([0, 0, 1, 5, 40]),
    }
    check_jpegs(images, device, **options)


def test_any_strides(device):
    pixels = picture(61, 83, 4)
    array, s = wx.asarray(pixels, device), np.s_
    keys = s[..., :3], s[..., 2::-1], s[::-1, ::-1, 1:], s[3::2, 1::3, :3], s[..., 1], s[:, 5, :2]
    files = wx.encode_batch([array[key] for key in keys], "jpeg", **on_route(device))
    for key, file in zip(keys, files, strict=True):
        assert_same_file(file, jpeg(pixels[key]), key)


@pytest.mark.parametrize("subsampling", SUBSAMPLINGS)
@pytest.mark.parametrize("layout", ["HWC", "CHW"])
def test_strong_colours_at_every_alignment(device, layout, subsampling):
    """The kernels load whole words, wherever a row starts. Pure colours give the extreme sums."""
    arrays, wanted = [], []
    options = {"quality": 100, "subsampling": subsampling}
    for width, left in itertools.product(range(48, 52), range(4)):
        pixels = np.array([0, 1, 254, 255], np.uint8)[noise(17, width, seed=left) % 4]
        if layout == "HWC":
            arrays.append(wx.asarray(pixels, device)[:, left:])
        else:
            arrays.append(wx.asarray(pixels.transpose(2, 0, 1).copy(), device)[..., left:])
        wanted.append(jpeg(pixels[:, left:], **options))
    files = wx.encode_batch(arrays, "jpeg", layout=layout, **options, **on_route(device))
    for array, file, want in zip(arrays, files, wanted, strict=True):
        assert_same_file(file, want, array)


def test_files_of_several_megabytes_in_all(device):
    """Threads copy these to their places past the cache, in steps that end within a file."""
    images = [noise(200, 201), picture(1, 1), noise(701, 777, seed=1), picture(9, 9)]
    check_jpegs(images, device, quality=100, subsampling="4:4:4")
    assert len(jpeg(images[2], quality=100, subsampling="4:4:4")) > 2 << 20


def test_host_arrays_of_any_order(device):
    pixels = picture(30, 41)
    for array in np.asfortranarray(pixels), np.broadcast_to(pixels[:1], pixels.shape), pixels[::-1]:
        assert_same_file(wx.encode(array, "jpeg", **on_route(device)), jpeg(array))


@pytest.mark.parametrize("order", [{"layout": "CHW"}, {"axes": "SYX"}], ids=str)
def test_channels_first(device, order):
    for pixels in picture(45, 70), picture(3, 3), picture(45, 70, 1):
        planes = wx.asarray(np.atleast_3d(pixels).transpose(2, 0, 1).copy(), device)
        assert_same_file(wx.encode(planes, "jpeg", **order, **on_route(device)), jpeg(pixels))


def test_one_channel_with_its_axis(device):
    grey = picture(20, 30, 1)
    array = wx.asarray(grey[..., None], device)
    assert_same_file(wx.encode(array, "jpeg", layout="HWC", **on_route(device)), jpeg(grey))


def test_bytes_that_stay_on_the_gpu(cuda):
    images = [picture(40, 50), noise(9, 70, 1), picture(1, 1)]
    arrays = [wx.asarray(images[0], cuda), *images[1:]]
    options = {"optimize": True, "comment": "kept"}
    files = wx.encode_batch(arrays, "jpeg", device=cuda, fallback=False, **options)
    files.append(wx.encode(arrays[0], "jpeg", device=cuda, fallback=False, **options))
    for image, file in zip([*images, images[0]], files, strict=True):
        assert (file.device, file.route, file.ndim, file.dtype) == ("cuda:0", "gpu", 1, np.uint8)
        assert_same_file(file, jpeg(image, **options))


@pytest.mark.parametrize("optimize", [False, True])
def test_a_batch_larger_than_the_scratch_cap(cuda, optimize):
    images = [noise(64, 96, seed=seed) for seed in range(60)]
    with scratch_capped(1 << 20):
        check_jpegs(images, cuda, quality=100, subsampling="4:4:4", optimize=optimize)


def test_an_image_larger_than_the_scratch_cap(cuda):
    pixels = noise(700, 900)
    with scratch_capped(1 << 20):
        check_jpegs(picture(8, 8), cuda)
        file = wx.encode(wx.asarray(pixels, cuda), "jpeg", quality=100)
    assert_same_file(file, jpeg(pixels, quality=100))

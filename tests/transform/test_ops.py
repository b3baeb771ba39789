"""`ops` against Pillow: each step, chains, and their place among the other options."""

import io
import random

import numpy as np
import pytest
import tifffile
from PIL import Image

import warpix as wx
from support import ops as oracle
from support.checks import ROUTES, assert_same, difference
from support.images import jpeg, noise, picture
from support.oracle import converted
from support.resizing import STEPS, expected, random_steps


def check_chains(images, chains, device):
    batch = wx.transform(images, input_layout="HWC", ops=chains, device=device)
    assert batch.routes == [ROUTES[device]] * len(images)
    for got, pixels, chain in zip(batch, images, chains, strict=True):
        problem = difference(got, np.atleast_3d(oracle.by_pillow(pixels, chain)))
        assert problem is None, f"{chain} on {pixels.shape}: {problem}"


@pytest.mark.parametrize("name", oracle.NAMES)
def test_each_step(device, name):
    rng = random.Random(name)
    images = [oracle.random_pixels(rng, 1 + i % 4) for i in range(160 if name == "affine" else 32)]
    check_chains(images, [(oracle.random_step(rng, i.shape, name),) for i in images], device)


@pytest.mark.parametrize("seed", range(3))
def test_chains(device, seed):
    rng = random.Random(seed)
    images = [oracle.random_pixels(rng, rng.choice([1, 2, 3, 3, 4])) for _ in range(40)]
    chains = [
        tuple(oracle.random_step(rng, i.shape) for _ in range(rng.randint(0, 7))) for i in images
    ]
    check_chains(images, chains, device)


@pytest.mark.parametrize("turns", [0, 0.071, -0.3])
def test_hue_of_many_colours(turns):
    colours = noise(700, 700)
    got = wx.transform([colours], ops=(("hue", turns),), device="cpu")[0]
    assert_same(got, oracle.by_pillow(colours, [("hue", turns)]))


@pytest.mark.parametrize("mode", [None, "L", "RGB", "RGBA"])
def test_ops_come_after_the_flip_and_before_scaling(device, mode):
    rng = random.Random(mode)
    files = [jpeg(picture(50, 70)), jpeg(picture(41, 33, 1))]
    files += [oracle.saved(noise(30, 45, 4), "PNG"), oracle.saved(picture(44, 40), "TIFF")]
    files *= 4
    steps = [random_steps(rng, *expected(data).shape[:2]) for data in files]
    plain = [expected(data, mode=mode, **own) for data, own in zip(files, steps, strict=True)]
    chains = [tuple(oracle.random_step(rng, pixels.shape) for _ in range(2)) for pixels in plain]
    lists = {name: [own.get(name) for own in steps] for name in STEPS}
    values = {"mean": 0.4, "std": 0.3, "dtype": "float16"}
    batch = wx.read_batch(
        files, mode=mode, ops=chains, layout="CHW", device=device, fallback=False, **lists, **values
    )
    assert set(batch.routes) == {ROUTES[device]}
    for got, pixels, chain in zip(batch, plain, chains, strict=True):
        want = converted(np.atleast_3d(oracle.by_pillow(pixels, chain)), bits=8, **values)
        assert_same(got, want.transpose(2, 0, 1))


def test_each_plane_of_a_stack_is_an_image(device):
    planes = np.stack([picture(20, 30, 3, seed) // (seed + 1) for seed in range(6)]).reshape(
        2, 3, 20, 30, 3
    )
    ops = ("autocontrast",), ("blur", 1.0)
    want = np.array([[oracle.by_pillow(plane, ops) for plane in row] for row in planes])
    for stored, order, planar in (
        (planes, (0, 1, 2, 3, 4), "contig"),
        (np.moveaxis(planes, 4, 2), (0, 1, 4, 2, 3), "separate"),
    ):
        tifffile.imwrite(file := io.BytesIO(), stored, photometric="rgb", planarconfig=planar)
        assert_same(wx.read(file.getvalue(), ops=ops, device=device), want.transpose(order))
        assert_same(wx.read(file.getvalue(), ops=ops, layout="HWC", device=device), want)


def test_palette_indices_take_only_an_affine_step_and_are_never_blended(device):
    mask = Image.fromarray(noise(20, 30, 1).reshape(20, 30) % 5).convert("P")
    mask.putpalette(range(15))
    mask.save(file := io.BytesIO(), "PNG")
    numbers = (0.9, 0.2, 1, -0.2, 0.9, 2)
    got = wx.read(file.getvalue(), ops=(("affine", numbers, "bicubic", 255),), device=device)
    assert_same(got, np.asarray(mask.transform(mask.size, Image.AFFINE, numbers, fillcolor=255)))
    with pytest.raises(ValueError, match=r"invert needs colours.*palette"):
        wx.read(file.getvalue(), ops=(("invert",),), device=device)


def test_an_image_that_cannot_take_the_ops_fails_alone(device):
    good = jpeg(picture(20, 30))
    deep = oracle.saved(np.zeros((20, 30), np.uint16), "PNG")
    Image.fromarray(picture(20, 30)).convert("CMYK").save(inks := io.BytesIO(), "JPEG")
    files = [deep, good[:200], good, inks.getvalue()]
    batch = wx.read_batch(files, ops=(("invert",),), stack=True, on_error="collect", device=device)
    assert "source 0" in str(batch.errors[0]) and "invert needs 8-bit" in str(batch.errors[0])
    assert (
        isinstance(batch.errors[1], wx.CorruptError) and str(batch.errors[1]).count("source 1") == 1
    )
    assert "4 other channels" in str(batch.errors[3])
    want = np.zeros((4, 20, 30, 3), np.uint8)
    want[2] = 255 - expected(good)
    assert_same(batch.stacked, want)
    with pytest.raises(wx.CorruptError, match="source 1"):
        wx.read_batch([good, good[:200], deep], ops=(("invert",),), device=device)


def test_a_salvaged_image_warns_once_and_takes_the_ops(device):
    data = jpeg(picture(64, 64))
    data = data[: len(data) * 3 // 4]
    with pytest.warns(wx.SalvageWarning):
        plain = wx.read(data, salvage=True, device=device).numpy()
    with pytest.warns(wx.SalvageWarning) as caught:
        assert_same(wx.read(data, salvage=True, ops=[("invert",)], device=device), 255 - plain)
    assert len(caught) == 1


def test_the_driver_is_called_as_often_for_many_different_chains_as_for_one(driver):
    rng = random.Random(0)
    images = wx.asarray(np.stack([picture(12, 12, 3, seed) for seed in range(40)]), device="cuda")
    chains = [tuple(oracle.random_step(rng, (12, 12, 3)) for _ in range(5)) for _ in range(40)]

    def calls(ops):
        wx.transform(images, ops=ops, stack=True)
        before = driver.wpx_emu_calls()
        wx.transform(images, ops=ops, stack=True)
        return driver.wpx_emu_calls() - before

    assert calls(chains) == calls((("invert",),))


def test_an_image_above_the_scratch_cap(cuda):
    pixels, ops, before = picture(400, 500), (("sharpness", 1.5), ("equalize",)), wx.scratch_limit()
    wx.set_scratch_limit(1 << 20)
    try:
        got = wx.transform([pixels[:9], pixels, pixels[:50]], ops=ops, device="cuda")
        assert wx.scratch_size() <= 1 << 20
    finally:
        wx.set_scratch_limit(before)
    for image, rows in zip(got, (9, 400, 50), strict=True):
        assert_same(image, oracle.by_pillow(pixels[:rows], ops))


@pytest.mark.parametrize(
    ("ops", "named"),
    [
        (("blur", 1.0), "tuple of steps"),
        ("invert", "tuple of steps"),
        ((("sharpen", 1.0),), "no step 'sharpen'.*sharpness"),
        (((),), "starts with its name"),
        ((("blur",),), "blur.*one number"),
        ((("invert", 1),), "invert.*no number"),
        ((("blur", "1"),), "blur.*a number"),
        ((("blur", -1),), "blur needs a number from 0"),
        ((("hue", 0.6),), "hue needs a number from -0.5 to 0.5"),
        ((("contrast", float("nan")),), "contrast needs"),
        ((("posterize", 9),), "posterize needs an integer from 0 to 8"),
        ((("posterize", 2.5),), "posterize needs an integer"),
        ((("affine",),), "affine"),
        ((("affine", (1, 0, 0)),), "affine.*six numbers"),
        ((("affine", (1, 0, 0, 0, 1, 0), "lanczos"),), "affine's interpolation"),
        ((("affine", (1, 0, 0, 0, 1, 0), "nearest", 300),), "affine's fill"),
        ([(("invert",),)], "ops has 1 values for 0 sources"),
    ],
)
def test_a_wrong_step_is_named_even_without_sources(ops, named):
    with pytest.raises((TypeError, ValueError), match=named):
        wx.read_batch([], ops=ops, device="cpu")


def test_numbers_and_filters_may_be_other_libraries(device):
    pixels, numbers = picture(20, 30), (1, 0.2, 0, 0, 1, 0)
    given = (
        ["blur", np.float32(0.5)],
        ("posterize", np.int64(3)),
        ("affine", np.array(numbers), Image.BICUBIC, [1, 2, 3]),
    )
    plain = ("blur", 0.5), ("posterize", 3), ("affine", numbers, "bicubic", (1, 2, 3))
    assert_same(
        wx.transform([pixels], ops=given, device=device)[0], oracle.by_pillow(pixels, plain)
    )

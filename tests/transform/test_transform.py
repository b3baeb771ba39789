"""wx.transform: the steps of a read, on arrays."""

import random

import numpy as np
import pytest
from PIL import Image

import warpix as wx
from support.checks import ROUTES, assert_same
from support.images import jpeg, noise, picture
from support.ops import MODES, by_pillow
from support.resizing import STEPS, random_steps, transformed


@pytest.mark.parametrize("layout", ["HWC", "CHW"])
@pytest.mark.parametrize(
    ("dtype", "channels"),
    [("u1", 1), ("u1", 2), ("u1", 3), ("u1", 4), ("u1", 6), ("u2", 3), ("f4", 1)],
)
def test_random_steps_on_strided_arrays(device, layout, dtype, channels):
    rng, size = random.Random(channels), (23, 31)
    pixels = np.random.default_rng(0).integers(0, 256, (*size, channels)).astype(dtype)
    stored = pixels.transpose(2, 0, 1) if layout == "CHW" else pixels
    spaced = wx.asarray(np.repeat(stored[:, ::-1], 2, 0), device=device)[::2, ::-1]
    arrays = [spaced, wx.asarray(stored.copy(), device=device), stored] * 4
    steps = [random_steps(rng, *size, outside=True) for _ in arrays]
    lists = {name: [own.get(name) for own in steps] for name in STEPS}
    batch = wx.transform(arrays, input_layout=layout, fill=3, device=device, **lists)
    assert set(batch.routes) == {ROUTES[device]}
    kind = MODES.get(channels) if dtype == "u1" else None
    for got, own in zip(batch, steps, strict=True):
        assert_same(got, transformed(pixels, kind, fill=3, layout=layout, **own))


def test_ops_on_channels_first(device):
    images, ops = (
        np.stack([picture(20, 30, 3, seed) for seed in range(3)]),
        (("sharpness", 2), ("hue", 0.1)),
    )
    stored = wx.asarray(images.transpose(0, 3, 1, 2).copy(), device=device)
    got = wx.transform(
        stored, input_layout="CHW", layout="HWC", ops=ops, stack=True, device=device
    ).stacked
    assert_same(got, np.stack([by_pillow(pixels, ops) for pixels in images]))


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
def test_a_mode_converts_as_pillow_does(device, mode):
    images = [Image.fromarray(noise(9, 11, 4)).convert(kind) for kind in MODES.values()]
    batch = wx.transform(images, mode=mode, resize=(5, 6), device=device)
    for got, image in zip(batch, images, strict=True):
        assert_same(got, np.asarray(image.convert(mode).resize((6, 5), Image.BILINEAR)))


def test_a_background(device):
    pixels = noise(9, 11, 4)
    want = Image.alpha_composite(Image.new("RGBA", (11, 9), (9, 99, 199)), Image.fromarray(pixels))
    assert_same(
        wx.transform([pixels], background=(9, 99, 199), device=device)[0], np.asarray(want)[..., :3]
    )


def test_a_batch_with_a_failed_image_keeps_its_places(device):
    batch = wx.read_batch([b"?", jpeg(picture(8, 8))], on_error="collect", device=device)
    result = wx.transform(
        [*batch, np.zeros((2, 2, 2, 2))], flip=True, on_error="collect", stack=True, device=device
    )
    assert "there is no image" in str(result.errors[0]) and "(2, 2, 2, 2)" in str(result.errors[2])
    assert_same(result[1], batch[1].numpy()[:, ::-1])


def test_out_may_be_the_input(device):
    pixels = np.stack([noise(40, 50, 3, seed) for seed in range(2)])
    stack = wx.asarray(pixels.copy(), device=device)
    wx.transform(stack, flip=True, out=stack[::-1])
    assert_same(stack, pixels[::-1, :, ::-1])


def test_a_mask_of_single_bits_takes_an_affine_step(device):
    mask, shift = noise(9, 12)[..., 0] > 99, (1, 0, 2, 0, 1, 0)
    got = wx.transform([mask], flip=True, ops=(("affine", shift, "bilinear", 255),), device=device)
    want = np.pad(mask[:, ::-1][:, 2:], [(0, 0), (0, 2)], constant_values=True)
    assert got[0].numpy().tobytes() == want.tobytes()


def test_the_result_is_a_copy_even_without_steps():
    pixels = noise(4, 5)
    got = wx.transform([pixels], to="numpy")[0]
    assert_same(got, pixels)
    assert not np.shares_memory(got, pixels)
    assert len(wx.transform([], device="cpu")) == 0


@pytest.mark.parametrize(
    ("arrays", "options", "named"),
    [
        (noise(8, 9), {}, "looks like one image"),
        ([np.zeros((3, 8, 9))], {}, "give input_layout"),
        (np.zeros((2, 3, 8, 9)), {}, "give input_layout"),
        ([noise(8, 9)], {"input_layout": "NCHW"}, "input_layout must be"),
        ([noise(8, 9)], {"level": 1}, "unexpected keyword argument 'level'"),
        (["cat.jpg"], {}, "image 0 must be an array"),
        ([np.zeros((0, 9))], {}, "shape \\(0, 9\\)"),
    ],
)
def test_what_is_wrong_is_named(arrays, options, named):
    with pytest.raises((TypeError, ValueError), match=named):
        wx.transform(arrays, device="cpu", **options)

"""Batch.geometry, held against where the pixels really go."""

import pickle
import random

import numpy as np
import pytest

import warpix as wx
from support import segments
from support.images import encode, jpeg, picture
from support.pyramids import write_svs
from support.resizing import STEPS, random_steps


def coordinates(height, width):
    """An image whose pixels hold their row, their column, and 255."""
    rows, columns = np.mgrid[:height, :width]
    return np.dstack([rows, columns, 0 * rows + 255]).astype(np.uint8)


def check_places(result, geometry, slack):
    """Each pixel's centre must lead back into the pixel that it was taken from."""
    assert geometry.size == result.shape[:2]
    taken = np.argwhere(result[..., 2] == 255)
    origins = geometry.inverse().points(taken + 0.5, "yx")
    assert np.all(np.abs(origins - 0.5 - result[tuple(taken.T)][:, :2]) <= 0.5 + slack)
    return len(taken)


@pytest.mark.parametrize("form", ["PNG", "TIFF"])
@pytest.mark.parametrize("second_round", [False, True])
def test_it_follows_every_step(form, second_round):
    rng = random.Random(0)
    steps = [random_steps(rng, 40, 50, outside=True) for _ in range(60)]
    options = {name: [own.get(name) for own in steps] for name in STEPS}
    options |= {"interpolation": "nearest", "fill": 0, "device": "cpu"}
    if second_round:
        options |= {"pad": "batch", "pad_at": [rng.choice(["center", "top_left"]) for _ in steps]}
    batch = wx.read_batch([encode(coordinates(40, 50), form)] * 60, **options)
    assert {geometry.source_size for geometry in batch.geometry} == {(40, 50)}
    assert (
        sum(check_places(i.numpy(), g, 1e-9) for i, g in zip(batch, batch.geometry, strict=True))
        > 5000
    )


def test_it_follows_affine_steps_and_views(device):
    ops = ("affine", (0.8, 0.3, -2, -0.25, 1.1, 3)), ("color", 1.0)
    views = [
        {"region": (3, 5, 30, 40), "flip": True, "ops": ops, "pad": 50},
        {"region": (9, 1, 8, 8)},
    ]
    for batch in wx.read_batch([encode(coordinates(40, 50), "PNG")], views=views, device=device):
        assert check_places(batch[0].numpy(), batch.geometry[0], 1e-3) >= 64


def test_the_source_is_the_oriented_image_and_the_level_that_is_asked(tmp_path):
    turned = segments.prepend(jpeg(picture(20, 30)), segments.exif(6))
    geometry = wx.read_batch([turned], orient=True, device="cpu").geometry[0]
    assert (geometry.source_size, geometry.matrix.tolist()) == ((30, 20), [[1, 0, 0], [0, 1, 0]])
    write_svs(path := tmp_path / "slide.svs", mpp=0.25)
    geometry = wx.read_batch([path], mpp=1.0, region=(40, 80, 10, 20), device="cpu").geometry[0]
    assert (geometry.source_size, geometry.size) == ((400, 520), (10, 20))
    np.testing.assert_allclose(
        geometry.points([[40, 80], [80, 160]], "yx"), [[0, 0], [10, 20]], atol=1e-9
    )


def test_boxes_and_points_in_either_order():
    batch = wx.read_batch([jpeg(picture(50, 100))], fit=200, pad=200, flip=True, device="cpu")
    geometry = batch.geometry[0]
    assert geometry.points([10, 5], "xy").tolist() == [180, 60]
    assert geometry.boxes([[10, 5, 30, 25]], "xy").tolist() == [[140, 60, 180, 100]]
    assert geometry.boxes([[5, 10, 25, 30]], "yx").tolist() == [[60, 140, 100, 180]]
    assert geometry.inverse().boxes([[140, 60, 180, 100]], "xy").tolist() == [[10, 5, 30, 25]]
    assert geometry.boxes([], "xy").shape == (0, 4)
    with pytest.raises(ValueError, match="order"):
        geometry.points([1, 2], "xyxy")
    with pytest.raises(ValueError, match=r"boxes must have the shape \(\.\.\., 4\)"):
        geometry.boxes([1, 2], "xy")


@pytest.mark.parametrize("options", [{}, {"stack": True}, {"to": "numpy"}])
def test_failed_images_have_none_and_a_pickle_keeps_it(options):
    batch = wx.read_batch(
        [b"?", jpeg(picture(8, 8))], resize=4, on_error="collect", device="cpu", **options
    )
    for failed, sound in (batch.geometry, pickle.loads(pickle.dumps(batch)).geometry):
        assert failed is None and sound.matrix.tolist() == [[0.5, 0, 0], [0, 0.5, 0]]


def test_a_result_without_rows_has_none():
    assert wx.read_batch([jpeg(picture(8, 8))], index=0, device="cpu").geometry == [None]

"""Stacked results and the caller's own arrays."""

import numpy as np
import pytest

import warpix as wx
from support import segments as seg
from support.checks import ROUTES, assert_same
from support.images import jpeg, picture
from support.oracle import expected
from support.samples import colour_spaces

GOOD = [jpeg(picture(21, 37, seed=seed)) for seed in range(4)]
CPU_ONLY = jpeg(picture(21, 37, seed=9), cpu_only=True)
TRUNCATED = GOOD[0][:-60]
MARK = 77

# (shape of the whole, the part of it that has the shape (21, 37, 3))
PARTS = {
    "contiguous": ((21, 37, 3), np.s_[...]),
    "window": ((30, 50, 3), np.s_[4:25, 5:42]),
    "three of four channels": ((21, 37, 4), np.s_[..., 1:]),
    "every other": ((42, 74, 6), np.s_[::2, 1::2, ::2]),
    "reversed": ((21, 37, 3), np.s_[::-1, ::-1, ::-1]),
    "odd address": ((3, 21, 37, 3), np.s_[1]),
}


def marked(shape, device, dtype="uint8"):
    return wx.asarray(np.full(shape, MARK, dtype), device=device)


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32"])
@pytest.mark.parametrize("name", PARTS)
def test_out_is_filled_and_nothing_beside_it(device, name, dtype):
    shape, part = PARTS[name]
    for data in (GOOD[0], CPU_ONLY):
        whole, want = marked(shape, device, dtype), np.full(shape, MARK, dtype)
        out = whole[part]
        assert wx.read(data, out=out, fallback=data is CPU_ONLY) is out
        want[part] = expected(data, dtype=dtype)
        assert_same(whole, want)


def test_out_with_every_step(device):
    data = seg.prepend(GOOD[0], seg.exif(7))
    options = {"orient": True, "mode": "RGBA", "layout": "CHW", "mean": 0.4, "std": 0.2}
    whole, want = marked((5, 40, 50), device, "float16"), np.full((5, 40, 50), MARK, "float16")
    wx.read(data, out=whole[1:, 2:39, 45:3:-2], fallback=False, **options)
    want[1:, 2:39, 45:3:-2] = expected(data, dtype="float16", **options)
    assert_same(whole, want)


def test_out_may_be_a_transposed_numpy_array():
    planes = np.zeros((3, 37, 21), np.uint8)
    wx.read(GOOD[0], out=planes.T)
    assert_same(planes.T, expected(GOOD[0]))


@pytest.mark.parametrize("fallback", [True, False])
@pytest.mark.parametrize(
    "data",
    [TRUNCATED, CPU_ONLY[:-100], b"", GOOD[0][:-60] + seg.EOI],
    ids=["truncated", "on the CPU", "empty", "ends early"],
)
def test_a_failed_read_leaves_out_alone(device, data, fallback):
    out = marked((21, 37, 3), device)
    with pytest.raises(wx.Error):
        wx.read(data, out=out, fallback=fallback, salvage=False)
    assert (out.numpy() == MARK).all()


@pytest.mark.parametrize("shape", [(21, 36, 3), (37, 21, 3), (21, 37, 4), (21, 37), (3, 21, 37)])
def test_out_of_another_shape_is_refused(device, shape):
    out = marked(shape, device)
    with pytest.raises(ValueError, match="shape"):
        wx.read(GOOD[0], out=out, fallback=False)
    assert (out.numpy() == MARK).all()


@pytest.mark.parametrize(
    "options",
    [{"mode": "RGB"}, {"mode": "L"}, {"mode": "RGB", "layout": "CHW", "mean": 0.5, "std": 0.25}],
    ids=str,
)
def test_stack(device, options):
    files = list(colour_spaces().values())
    batch = wx.read_batch(files, device=device, fallback=False, stack=True, **options)
    want = np.stack([expected(data, **options) for data in files])
    assert list(batch.routes) == [ROUTES[device]] * len(files)
    assert_same(batch.stacked, want)
    for image, pixels in zip(batch, want, strict=True):
        assert_same(image, pixels)


def test_items_of_a_stack_are_views(device):
    batch = wx.read_batch(GOOD, device=device, stack=True)
    wx.read(GOOD[3], out=batch[1])
    assert_same(batch.stacked[1], expected(GOOD[3]))


def test_stack_compares_shapes_after_orienting(device):
    files = [GOOD[0], seg.prepend(jpeg(picture(37, 21)), seg.exif(6))]
    batch = wx.read_batch(files, device=device, fallback=False, stack=True, orient=True)
    assert_same(batch.stacked, np.stack([expected(data, orient=True) for data in files]))


MIXED = [b"", GOOD[0], TRUNCATED, jpeg(picture(21, 38)), GOOD[1], CPU_ONLY[:-100], GOOD[2]]
FAILING = [0, 2, 3, 5]


def mixed_pixels(**options):
    blank = np.zeros_like(expected(GOOD[0], **options))
    return np.stack(
        [blank if i in FAILING else expected(f, **options) for i, f in enumerate(MIXED)]
    )


@pytest.mark.parametrize("fallback", [True, False])
@pytest.mark.parametrize("options", [{}, {"mean": 0.5, "layout": "CHW"}], ids=str)
def test_failed_slots_of_a_stack_are_zero(device, options, fallback):
    batch = wx.read_batch(
        MIXED, device=device, fallback=fallback, stack=True, on_error="collect", **options
    )
    assert sorted(batch.errors) == [i for i, image in enumerate(batch) if image is None] == FAILING
    assert_same(batch.stacked, mixed_pixels(**options))


@pytest.mark.parametrize("fallback", [True, False])
def test_batch_into_a_strided_out(device, fallback):
    whole, want = marked((14, 25, 40, 3), device), np.full((14, 25, 40, 3), MARK, np.uint8)
    part = np.s_[::-2, 2:23, 1:38]
    batch = wx.read_batch(MIXED, out=whole[part], fallback=fallback, on_error="collect")
    assert sorted(batch.errors) == FAILING
    want[part] = mixed_pixels()
    assert_same(whole, want)


def test_another_shape_in_a_stack_names_its_index(device):
    with pytest.raises(ValueError, match=r"\b12\b.*shape|shape.*\b12\b"):
        wx.read_batch([*GOOD * 3, jpeg(picture(21, 38))], device=device, stack=True)


def test_empty_batch(device):
    batch = wx.read_batch([], device=device)
    assert (len(batch), batch.errors) == (0, {})


@pytest.mark.parametrize("size", [(42, 37), (30000, 30000)])
def test_a_damaged_size_in_the_first_file_does_not_shape_the_stack(device, size):
    damaged = seg.with_size(GOOD[0], *size) + bytes(3 << 20)
    batch = wx.read_batch([damaged, *GOOD], stack=True, on_error="collect", device=device)
    assert list(batch.errors) == [0]
    assert_same(batch.stacked.numpy()[1:], np.stack([expected(data) for data in GOOD]))

"""salvage=True gives what a damaged file still holds, and warns."""

import random
import warnings

import numpy as np
import pytest

import warpix as wx
from support import segments as seg
from support.checks import ROUTES, assert_same
from support.images import jpeg, picture, pillow
from support.oracle import salvaged
from support.samples import damaged_files

PIXELS = picture(160, 120)
FILES = {
    "4:2:0": jpeg(PIXELS),
    "4:4:4, restarts": jpeg(PIXELS, subsampling="4:4:4", restart_marker_blocks=7),
    "grey": jpeg(PIXELS[..., 0]),
}
MCU_ROWS = 16


def cut(data, share):
    start = seg.scan_start(data)
    return data[: start + int((len(data) - start) * share)]


@pytest.mark.parametrize("share", [0.01, 0.3, 0.62, 0.99])
@pytest.mark.parametrize("name", FILES)
def test_truncated_file_is_as_pillow_salvages_it(device, name, share):
    data = cut(FILES[name], share)
    with pytest.warns(wx.SalvageWarning, match="truncated|ends"):
        image = wx.read(data, device=device, salvage=True)
    assert_same(image, salvaged(data))


@pytest.mark.parametrize("share", [0.3, 0.62])
@pytest.mark.parametrize("name", FILES)
def test_kernels_keep_intact_rows_and_leave_the_rest_grey(cuda, name, share):
    data, whole = cut(FILES[name], share), pillow(FILES[name])
    with pytest.warns(wx.SalvageWarning, match="truncated|ends"):
        image = wx.read(data, device=cuda, salvage=True, fallback=False)
    assert image.route == "gpu"

    # Only the row of MCUs with the cut may differ, and its neighbours' smoothed chroma.
    first_lost = np.argwhere(salvaged(data) != whole)[0, 0]
    top = (first_lost + 1) // MCU_ROWS * MCU_ROWS
    assert MCU_ROWS <= top < len(whole) - 2 * MCU_ROWS
    assert_same(image.numpy()[: top - 1], whole[: top - 1])
    assert (image.numpy()[top + MCU_ROWS + 1 :] == 128).all()


def test_damage_stays_within_its_restart_interval(device):
    tidy = jpeg(PIXELS, subsampling="4:4:4", restart_marker_rows=1)
    end = tidy.index(b"\xff\xd5")
    data = tidy[: end - 40] + tidy[end:]
    with pytest.warns(wx.SalvageWarning):
        image = wx.read(data, device=device, salvage=True)
    assert_same(image, pillow(data))
    assert_same(image[48:], pillow(tidy)[48:])


def test_truncated_progressive_file(device):
    """Versions of libjpeg-turbo smooth these differently, so this asks only for a likeness."""
    data = jpeg(PIXELS, progressive=True)
    with pytest.warns(wx.SalvageWarning, match="truncated|ends"):
        image = wx.read(cut(data, 0.7), device=device, salvage=True)
    assert np.abs(image.numpy().astype(int) - pillow(data)).mean() < 8


@pytest.mark.parametrize("fallback", [True, False])
def test_only_the_damaged_file_of_a_batch_warns(device, tmp_path, fallback):
    good, path = FILES["4:2:0"], tmp_path / "cut.jpg"
    path.write_bytes(cut(good, 0.5))
    options = {"device": device, "fallback": fallback, "salvage": True, "on_error": "collect"}
    with pytest.warns(wx.SalvageWarning, match=r"cut\.jpg") as caught:
        batch = wx.read_batch([good, path, good[:-2], good[:50]], **options)
    assert len(caught) == 1
    assert list(batch.errors) == [3]
    assert_same(batch[0], pillow(good))
    assert_same(batch[1][:48], pillow(good)[:48])
    assert_same(batch[2], pillow(good))


def test_a_good_file_does_not_warn(device):
    with warnings.catch_warnings(action="error"):
        image = wx.read(FILES["grey"], device=device, salvage=True, fallback=False)
    assert image.route == ROUTES[device]
    assert_same(image, pillow(FILES["grey"]))


@pytest.mark.parametrize("fallback", [True, False])
def test_salvaged_pixels_do_not_depend_on_leftover_memory(device, fallback):
    files = damaged_files(random.Random(1), 100, headers=False)
    options = {"device": device, "fallback": fallback, "salvage": True, "on_error": "collect"}
    with pytest.warns(wx.SalvageWarning):
        forwards = wx.read_batch(files, **options)
        backwards = wx.read_batch(files[::-1], **options)
    assert len(forwards.errors) == len(backwards.errors) < 30
    for first, second in zip(forwards, list(backwards)[::-1], strict=True):
        if first is not None:
            assert_same(second, first.numpy())

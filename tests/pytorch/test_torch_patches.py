"""Selections in the Loader."""

import pickle
import threading

import numpy as np
import pytest

import warpix as wx
from support.checks import assert_same
from support.pyramids import resized_box, write_svs

torch = pytest.importorskip("torch")

from warpix.torch import Loader, _reader  # noqa: E402


@pytest.fixture
def data(tmp_path):
    """(selection, number) pairs from three slides of two scales, and their pixels."""
    samples, pixels = [], []
    for n in range(3):
        levels = write_svs(path := tmp_path / f"{n}.svs", 0.25 * (1 + n % 2), seed=n)
        for at in range(0, 80, 16):
            samples.append((wx.select(path, region=(at, 2 * at, 24, 24), mpp=0.5), len(samples)))
            top = at if n % 2 else at // 2
            pixels.append(levels[1 - n % 2][top : top + 24, 2 * top : 2 * top + 24])
    return samples, pixels


def by_label(batches):
    return {
        int(label): image.permute(1, 2, 0).cpu().numpy()
        for images, labels in batches
        for image, label in zip(images, labels, strict=True)
    }


@pytest.mark.parametrize("kind", ["list", "samples", "batches"])
def test_shuffled_patches(torch_device, data, kind):
    samples, pixels = data
    given = {
        "list": {"data": samples, "batch_size": 4, "shuffle": True},
        "samples": {"data": iter(samples), "batch_size": 4},
        "batches": {"data": [tuple(zip(*samples[at : at + 5], strict=True)) for at in (0, 5, 10)]},
    }
    got = by_label(Loader(**given[kind], device=torch_device))
    assert_same(np.stack([got[n] for n in range(len(samples))]), np.stack(pixels))


def test_crops_and_flips_are_those_of_the_patch_as_a_file(torch_device, data, tmp_path):
    samples, pixels = data
    level = write_svs(path := tmp_path / "other.svs")[2]
    photo = bytes(wx.encode(level, "png", device="cpu"))
    samples += [
        (wx.select(path, level=2, region=(5, 9, 30, 20)), 15),
        (wx.select(photo, region=(5, 9, 30, 20)), 16),
    ]
    files = [
        (bytes(wx.encode(patch, "png", device="cpu")), n)
        for n, patch in enumerate([*pixels, *[level[5:35, 9:29]] * 2])
    ]
    options = {
        "shuffle": True,
        "random_resized_crop": 10,
        "random_flip": True,
        "device": torch_device,
    }
    got, want = (by_label(Loader(each, 4, **options)) for each in (samples, files))
    assert len(want) == 17
    for number, image in want.items():
        assert_same(got[number], image)


def test_a_crop_of_a_resampled_patch_stays_within_it(torch_device, tmp_path):
    full = np.zeros((400, 400, 3), np.uint8)
    full[100:190, 50:140] = 100 + np.arange(90, dtype=np.uint8)[:, None, None]
    write_svs(path := tmp_path / "a.svs", full=full, downsamples=(1,))
    samples = [
        (wx.select(path, region=(100, 50, 33, 33), mpp=0.25 * 90 / 33), n) for n in range(60)
    ]
    got = by_label(
        Loader(samples, 20, random_resized_crop=8, interpolation="bicubic", device=torch_device)
    )
    tops, bottoms = ([int(image[row, 0, 0]) for image in got.values()] for row in (0, -1))
    assert min(image.min() for image in got.values()) >= 100
    assert min(tops) < 110 and max(tops) > 130 and max(bottoms) > 180


def test_the_loader_s_options_serve_those_without_their_own(torch_device, tmp_path):
    levels = write_svs(path := tmp_path / "a.svs")
    samples = [
        (wx.select(path, region=(8, 8, 10, 10)), 0),
        (wx.select(path, region=(8, 8, 10, 10), mpp=2), 1),
    ]
    got = by_label(Loader(samples, 2, mpp=1, device=torch_device))
    assert_same(got[0], resized_box(levels[1], (4, 4, 20, 20), (10, 10)))
    assert_same(got[1], levels[2][1:11, 1:11])


def test_only_sources_that_name_no_part_give_their_first_page(torch_device, tmp_path):
    planes = np.arange(3 * 4 * 5, dtype=np.uint8).reshape(3, 4, 5)
    wx.write(path := tmp_path / "a.tif", planes, axes="ZYX", device="cpu")
    sources = [path, wx.select(path, index=1), wx.select(path, page=2), wx.open(path).pages[1]]
    got = by_label(
        Loader([(s, n) for n, s in enumerate(sources)], 4, mode="L", device=torch_device)
    )
    assert_same(np.stack(list(got.values()))[..., 0], planes[[0, 1, 2, 1]])


def test_bad_patches_are_skipped(torch_device, data, tmp_path):
    samples, pixels = data
    write_svs(bare := tmp_path / "bare.svs", mpp=None)
    good = samples[0][0]
    bad = {
        1: wx.select(bare, **good.options),
        6: wx.select(tmp_path / "missing.svs", **good.options),
        7: wx.select(good, region=(9000, 0, 24, 24)),
        9: wx.select(good, region=(0, 0, 5, 5)),
    }
    loader = Loader(
        [(bad.get(n, s), n) for s, n in samples], 4, on_error="skip", device=torch_device
    )
    with pytest.warns(RuntimeWarning, match="skipped sample"):
        got = by_label(loader)
    assert sorted(loader.skipped) == list(bad) and all(
        ".svs" in str(e) for e in loader.skipped.values()
    )
    assert sorted(got) == [n for n in range(15) if n not in bad]
    for number, image in got.items():
        assert_same(image, pixels[number])


def test_resuming_and_pickling(torch_device, data):
    options = {
        "shuffle": True,
        "random_resized_crop": 10,
        "random_flip": True,
        "device": torch_device,
    }
    loader, resumed = Loader(data[0], 4, **options), Loader(data[0], 4, **options)
    batches = iter(loader)
    next(batches)
    resumed.load_state_dict(loader.state_dict())
    copied = pickle.loads(pickle.dumps(loader))
    want = by_label(batches)
    for other in (by_label(resumed), by_label(copied)):
        assert list(other) == list(want) and len(want) == 11
        assert_same(np.stack(list(other.values())), np.stack(list(want.values())))


def test_their_batches_are_read_side_by_side(data, monkeypatch):
    both = threading.Barrier(2, timeout=60)

    def read_together(*arguments, **options):
        both.wait()
        return wx.read_batch(*arguments, **options)

    monkeypatch.setattr(_reader, "read_batch", read_together)
    assert len(by_label(Loader(data[0], 8, device="cpu"))) == 15

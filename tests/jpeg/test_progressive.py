"""Progressive JPEG on the GPU route."""

import io
import random

import numpy as np
import pytest
from PIL import Image, ImageFile

import warpix as wx
from support.checks import assert_same
from support.environment import CORPUS
from support.images import jpeg, noise, picture, pillow, random_progressive


@pytest.mark.parametrize("seed", range(3))
def test_random_progressives_are_exact(cuda, seed):
    rng = random.Random(seed)
    files = [random_progressive(rng) for _ in range(12)] + [jpeg(picture(20, 30))]
    rng.shuffle(files)
    batch = wx.read_batch(files, device=cuda, fallback=False)
    for image, data in zip(batch, files, strict=True):
        assert_same(image, pillow(data))


def test_small_crops_and_gpu_sources(cuda):
    data = jpeg(picture(50, 70), progressive=True)
    on_gpu = wx.asarray(np.frombuffer(data, np.uint8), device=cuda)
    for source in (data, on_gpu):
        part = wx.read(source, region=(17, 9, 20, 33), device=cuda, fallback=False)
        assert_same(part, pillow(data)[17:37, 9:42])


def test_the_corpus(cuda):
    """Other writers' scripts: separate DC scans, single coefficients, many bits of refinement."""
    if not CORPUS.is_dir():
        pytest.skip("needs the corpus")
    decoded = 0
    for path in sorted(CORPUS.rglob("*.jp*g")):
        if path.stat().st_size > 40_000:
            continue
        try:
            if wx.info(path).compression != "progressive":
                continue
            image = wx.read(path, device=cuda, fallback=False)
        except wx.Error:
            continue
        assert_same(image, wx.read(path, device="cpu").numpy())
        decoded += 1
    assert decoded >= 5


def test_a_single_file_takes_the_gpu(cuda):
    assert wx.read(jpeg(picture(8, 8), progressive=True), device=cuda).route == "gpu"


def test_an_incomplete_file_takes_the_cpu(cuda):
    data = jpeg(picture(24, 40), progressive=True)
    early = data[: data.rindex(b"\xff\xc4")] + b"\xff\xd9"
    with pytest.raises(wx.UnsupportedError, match=r"progressive.*incomplete"):
        wx.read(early, device=cuda, fallback=False)
    irregular = jpeg(picture(24, 40), cpu_only=True)
    assert wx.read_batch([early, irregular], device=cuda).routes == ["cpu", "cpu"]
    with pytest.raises(wx.LimitError, match="max_scans"):
        wx.read(data, device=cuda, fallback=False, max_scans=3)


def test_small_damaged_files_cost_only_themselves(cuda):
    rng = random.Random(0)
    good = [jpeg(picture(24, 24), progressive=True, restart_marker_blocks=n) for n in (0, 2)]
    files = []
    for _ in range(60):
        data = bytearray(rng.choice(good))
        data[rng.randrange(data.index(b"\xff\xda"), len(data))] = rng.choice(
            [0, 255, rng.randrange(256)]
        )
        files.append(bytes(data))
    files += [good[0][:-20], *good]
    kernels = wx.read_batch(files, device=cuda, fallback=False, on_error="collect")
    library = wx.read_batch(files, device="cpu", on_error="collect")
    assert isinstance(kernels.errors[60], wx.CorruptError)
    assert library.errors.keys() <= kernels.errors.keys()
    both = [i for i in range(len(files)) if i not in kernels.errors]
    assert {61, 62} < set(both)
    for i in both:
        assert_same(kernels[i], library[i].numpy())


@pytest.mark.parametrize("restart_marker_blocks", [0, 33])
def test_units_so_long_that_a_group_ends_early(cuda, restart_marker_blocks, monkeypatch):
    """The repeated rows make long runs of units that have corrections but no symbol."""
    monkeypatch.setattr(ImageFile, "MAXBLOCK", 1 << 20)
    pixels = np.where(noise(48, 320)[..., 0] > 127, 255, 0).astype("u1")
    pixels[16:32] = np.tile(pixels[:8, :8] // 64 * 64, (2, 40))
    file = io.BytesIO()
    options = {"quality": 100, "restart_marker_blocks": restart_marker_blocks}
    Image.fromarray(pixels).save(file, "JPEG", progressive=True, **options)
    assert_same(wx.read(file.getvalue(), device=cuda, fallback=False), pillow(file.getvalue()))

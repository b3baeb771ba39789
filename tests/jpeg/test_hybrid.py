"""Large progressive JPEG files, whose scans the CPU's threads decode for the kernels."""

import random
import warnings

import numpy as np
import pytest
from PIL import ImageFile

import warpix as wx
from support.checks import assert_same
from support.environment import CORPUS
from support.images import jpeg, noise, picture, pillow, random_progressive
from support.programs import run_program
from support.samples import damage
from support.ways import assert_ways_agree

# The size of a file's scans, with all that lies between them, decides its route.
PADDING = (b"\xff\xfe\xff\xff" + bytes(0xFFFD)) * 4


def padded(data):
    last = data.rindex(b"\xff\xda")
    return data[:last] + PADDING + data[last:]


def assert_hybrid(data, want, cuda, **options):
    image = wx.read(data, device=cuda, **options)
    assert image.route == "hybrid"
    assert_same(image, want)


def test_a_large_file_takes_the_cores_unless_the_kernels_are_demanded(cuda, monkeypatch):
    monkeypatch.setattr(ImageFile, "MAXBLOCK", 1 << 20)
    data = jpeg(noise(360, 400), progressive=True, quality=100, subsampling=0)
    assert_hybrid(data, pillow(data), cuda)
    small = padded(jpeg(picture(20, 30), progressive=True))
    assert wx.read(small, device=cuda, fallback=False).route == "gpu"


@pytest.mark.parametrize("seed", range(4))
def test_random_files_are_exact(seed, cuda):
    rng = random.Random(seed)
    for _ in range(12):
        data = random_progressive(rng)
        assert_hybrid(padded(data), pillow(data), cuda)


def test_other_writers_scripts(cuda):
    if not CORPUS.is_dir():
        pytest.skip("needs the corpus")
    routes = []
    for path in sorted(CORPUS.rglob("*.jp*g")):
        if path.stat().st_size < 200_000 and b"\xff\xc2" in (data := path.read_bytes()):
            routes.append(assert_same_outcome(padded(data), cuda))
    assert routes.count("hybrid") >= 5


def test_every_source_and_way_of_reading(cuda, tmp_path):
    (path := tmp_path / "large.jpg").write_bytes(
        data := padded(jpeg(picture(50, 70), progressive=True))
    )
    on_gpu = wx.asarray(np.frombuffer(data, np.uint8), device=cuda)
    for source in (path, on_gpu):
        assert_hybrid(source, pillow(data)[17:37, 9:42], cuda, region=(17, 9, 20, 33))
        assert_hybrid(source, pillow(data)[3:], cuda, index=np.s_[3:])
    assert_ways_agree(data, device=cuda)
    assert_hybrid(data, wx.read(data, device="cpu", mode="Y").numpy(), cuda, mode="Y")


def assert_same_outcome(data, cuda):
    """Both routes give the same pixels, warnings and errors. Returns the GPU's route."""
    outcomes = []
    for device in ("cpu", cuda):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            batch = wx.read_batch([data], device=device, on_error="collect")
        pixels = None if batch.errors else batch[0].numpy().tobytes()
        outcomes.append((pixels, repr(batch.errors), [str(each.message) for each in caught]))
    assert outcomes[0] == outcomes[1]
    return batch.routes[0]


def test_libjpeg_has_the_last_word_on_damage(cuda):
    rng = random.Random(0)
    sound = jpeg(picture(40, 56), progressive=True, restart_marker_blocks=4)
    first = sound.index(b"\xff\xda") + 14
    routes = [assert_same_outcome(padded(damage(sound, rng, first)), cuda) for _ in range(40)]
    assert "cpu" in routes


@pytest.mark.parametrize("threads", [1, 12])
def test_the_cores_take_their_share_of_a_batch(threads, cuda, tmp_path, monkeypatch):
    monkeypatch.setenv("WARPIX_THREADS", str(threads))
    (tmp_path / "large.jpg").write_bytes(padded(jpeg(picture(90, 40), progressive=True)))
    program = f"""
batch = wx.read_batch(["large.jpg"] * 40, device="cuda", stack=True)
assert (batch.stacked.numpy() == wx.read("large.jpg", device="cpu").numpy()).all()
assert batch.routes.count("hybrid") == {3 * threads} == 40 - batch.routes.count("gpu")
"""
    run_program(tmp_path, program)

"""In a batch of good and bad files, each good one gets what it gets alone."""

import io
import random

import numpy as np
import pytest
from PIL import Image

import warpix as wx
from support import hostile, tiffs
from support import segments as seg
from support.checks import assert_same
from support.images import encode, jpeg, picture, pillow

pytestmark = pytest.mark.filterwarnings("ignore::warpix.SalvageWarning")

PIXELS = [picture(24, 32, seed=seed) for seed in range(7)]
GOOD = [
    jpeg(PIXELS[0]),
    jpeg(PIXELS[1], progressive=True),
    jpeg(PIXELS[2], restart_marker_blocks=1),
    tiffs.tiff(tiffs.page(PIXELS[3], rows=5)),
    tiffs.tiff(tiffs.page(PIXELS[4], "lzw", tile=(16, 16))),
    tiffs.tiff(tiffs.page(PIXELS[5], "deflate", rows=8)),
]


def with_cut_strips(pixels):
    page = tiffs.page(pixels, "deflate", rows=8)
    page.chunks[1:] = [chunk[:9] for chunk in page.chunks[1:]]
    return tiffs.tiff(page)


def without_last_tile(pixels):
    page = tiffs.page(pixels, tile=(16, 16))
    del page.chunks[-1]
    return tiffs.tiff(page)


def cut(data):
    return data[: (seg.scan_start(data) + len(data)) // 2]


# These have sound headers, which mostly differ from those of the good files.
DAMAGED = {
    "cut jpeg": cut(jpeg(picture(40, 40))),
    "cut grey jpeg": cut(jpeg(picture(24, 32, 1))),
    "cut jpeg of the right size": cut(GOOD[0]),
    "cut tiff": with_cut_strips(picture(40, 40)),
    "cut 16-bit tiff": with_cut_strips(PIXELS[0].astype(np.uint16)),
    "tolerated jpeg": cut(jpeg(picture(48, 40))) + seg.EOI,
    "tolerated tiff": without_last_tile(picture(20, 20)),
    "lying header": hostile.damaged_strip(300, "u2"),
}
UNREADABLE = [None, b"", b"junk", GOOD[0][:60], GOOD[3][:-40], "/no/such/file.jpg"]


def assert_only_bad_fail(bad, device, **options):
    sources = [*bad, *GOOD]
    batch = wx.read_batch(sources, device=device, stack=True, on_error="collect", **options)
    assert set(batch.errors) <= set(range(len(bad)))
    for index, data in enumerate(GOOD, len(bad)):
        assert_same(batch[index], wx.read(data, device="cpu", **options).numpy())
    assert not batch.stacked.numpy()[list(batch.errors)].any()
    return batch


@pytest.mark.parametrize("salvage", [None, False, True])
@pytest.mark.parametrize("leading", [1, 17])
@pytest.mark.parametrize("name", DAMAGED)
def test_a_stack_takes_its_shape_from_a_sound_image(device, name, leading, salvage):
    assert_only_bad_fail([DAMAGED[name]] * leading, device, salvage=salvage)


def test_hundreds_of_bad_files_may_lead(device):
    bad = [DAMAGED["cut jpeg"], *[b""] * 300, *DAMAGED.values()]
    assert len(assert_only_bad_fail(bad, device).errors) == len(bad)


def test_a_resized_stack_takes_its_dtype_from_a_sound_image(device):
    batch = assert_only_bad_fail([DAMAGED["cut 16-bit tiff"]], device, resize=(8, 8), mode="RGB")
    assert isinstance(batch.errors[0], wx.CorruptError)


def test_salvaged_images_keep_the_stack_where_none_is_sound(device):
    data = DAMAGED["tolerated jpeg"]
    sources = [DAMAGED["cut tiff"], data, data]
    batch = wx.read_batch(sources, device=device, stack=True, on_error="collect")
    assert list(batch.errors) == [0]
    assert_same(batch[2], pillow(data))


@pytest.mark.parametrize("leading", [1, 16])
def test_an_open_file_that_was_rewritten_gives_no_shape(device, tmp_path, leading):
    path, data = tmp_path / "a.tif", tiffs.tiff(tiffs.page(picture(9, 9)))
    path.write_bytes(data)
    with wx.open(path) as file:
        file.read(device="cpu")
        path.write_bytes(data + b"more")
        batch = assert_only_bad_fail([file] * leading, device)
    assert isinstance(batch.errors[0], wx.SourceError)


def test_a_stack_of_only_bad_files_is_zeros_unless_it_is_large(device):
    options = {"device": device, "stack": True, "on_error": "collect"}
    small = wx.read_batch([DAMAGED["cut jpeg"]] * 2, **options).stacked
    assert_same(small, np.zeros((2, 40, 40, 3), np.uint8))
    large = wx.read_batch([hostile.damaged_strip(2000, "u8")] * 2, **options).stacked
    assert large.shape == (2, 0, 0, 0)


def test_large_failed_slots_are_zeros():
    good = tiffs.tiff(tiffs.page(np.full((1500, 1501), 7, np.uint8), "deflate", rows=100))
    bad = with_cut_strips(np.full((1500, 1501), 9, np.uint8))
    batch = wx.read_batch([good, bad, bad, bad, good], device="cpu", stack=True, on_error="collect")
    assert [np.unique(slot).tolist() for slot in batch.stacked.numpy()] == [[7], [0], [0], [0], [7]]


def test_none_is_a_bad_file_only_in_a_batch(device):
    batch = wx.read_batch(iter([None, GOOD[0]]), device=device, on_error="collect")
    assert list(batch.errors) == [0] and isinstance(batch.errors[0], wx.CorruptError)
    assert_same(batch[1], pillow(GOOD[0]))
    with pytest.raises(wx.CorruptError, match="source 1: it is None"):
        wx.read_batch([GOOD[0], None], device=device)
    with pytest.raises(TypeError):
        wx.read(None, device=device)


def random_options(rng):
    choices = {
        "salvage": [False, True],
        "mode": ["L", "RGB", "RGBA"],
        "layout": ["CHW", "HWC"],
        "region": [(2, 3, 16, 16), (10, 10, 14, 22)],
        "resize": [(8, 8), 12],
        "center_crop": [6],
        "flip": [True],
        "orient": [True],
        "scale": [True],
        "max_pixels": [1500],
        "page": [0],
        "to": ["numpy"],
        "other": [lambda data: Image.open(io.BytesIO(data))],
    }
    return {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.3}


def as_numpy(image):
    return image if isinstance(image, np.ndarray) else image.numpy()


@pytest.mark.parametrize("seed", range(40))
def test_each_good_file_gets_what_it_gets_alone(device, seed):
    rng = random.Random(seed)
    options = random_options(rng)
    png = encode(PIXELS[6], "PNG")
    bmp = encode(PIXELS[6], "BMP")
    good = [*GOOD, png] + [bmp] * ("other" in options)
    bad = [*DAMAGED.values(), *UNREADABLE, png[:-200], bmp[:-200]]
    # A run of one bad file fills whole windows with headers that agree.
    sources = rng.choices(good, k=rng.randint(1, 8)) + rng.choices(bad, k=rng.choice([1, 5, 30]))
    rng.shuffle(sources)
    sources[:0] = [rng.choice(bad)] * rng.choice([0, 1, 16, 50])
    alone = {data: as_numpy(wx.read(data, device="cpu", **options)) for data in good}
    destination = {"stack": rng.random() < 0.7}
    if "to" not in options and rng.random() < 0.2:
        model = alone[good[0]]
        destination = {
            "out": wx.asarray(np.ones((len(sources), *model.shape), model.dtype), device)
        }

    batch = wx.read_batch(sources, device=device, on_error="collect", **destination, **options)
    for index, data in enumerate(sources):
        if data in alone:
            assert index not in batch.errors, batch.errors[index]
            assert_same(batch[index], alone[data])
        elif index in batch.errors:
            assert isinstance(batch.errors[index], wx.Error) and batch[index] is None
        elif "out" not in destination:  # which would also set the dtype
            assert_same(batch[index], as_numpy(wx.read(data, device="cpu", **options)))
    if batch.stacked is not None:
        assert not as_numpy(batch.stacked)[list(batch.errors)].any()


def test_a_failure_of_the_driver_in_a_trial_is_not_blamed_on_the_file(driver):
    def read():
        sources = [DAMAGED["cut tiff"], *GOOD[3:5]]
        return wx.read_batch(sources, device="cuda", stack=True, on_error="collect")

    read()
    before, raised = driver.wpx_emu_calls(), 0
    read()
    for number in range(1, driver.wpx_emu_calls() - before + 1):
        driver.wpx_emu_fail_call(number)
        try:
            assert list(read().errors) == [0], number
        except wx.DeviceError:
            raised += 1
    assert raised

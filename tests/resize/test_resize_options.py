"""How resize, interpolation, center_crop and flip are spelled and refused, and random regions."""

import re

import numpy as np
import pytest
from PIL import Image

import warpix as wx
from support.checks import assert_same
from support.command import run
from support.images import encode, jpeg, picture
from support.resizing import expected
from warpix import _core
from warpix._types import RandomRegions

DATA = jpeg(picture(40, 60))


def test_one_value_or_one_per_source():
    def shapes(**options):
        return [x.shape[:2] for x in wx.read_batch([DATA, DATA], device="cpu", **options)]

    assert shapes(resize=(8, 9)) == [(8, 9), (8, 9)]
    assert shapes(resize=[8, 10]) == shapes(resize=np.array([8, 10])) == [(8, 12), (10, 15)]
    assert shapes(resize=np.array([[3, 4], [5, 6]])) == [(3, 4), (5, 6)]
    assert shapes(center_crop=[None, (5, 6)]) == [(40, 60), (5, 6)]
    assert shapes(center_crop=np.int16(7)) == [(7, 7), (7, 7)]
    assert wx.read(DATA, device="cpu", resize=[8, 9]).shape == (8, 9, 3)
    for flips in ([False, True], np.array([False, True]), [np.False_, np.True_], [0, 1]):
        plain, mirrored = wx.read_batch([DATA, DATA], to="numpy", flip=flips)
        assert_same(plain, expected(DATA))
        assert_same(mirrored, plain[:, ::-1])


@pytest.mark.parametrize("name", ["bilinear", "bicubic", "lanczos", "nearest"])
def test_pillows_names_for_filters(name):
    member = Image.Resampling[name.upper()]
    for spelling in (member, member.value):
        got = wx.read(DATA, device="cpu", resize=17, interpolation=spelling)
        assert_same(got, expected(DATA, resize=17, interpolation=name))


@pytest.mark.parametrize("name", ["resize", "center_crop"])
@pytest.mark.parametrize("value", [0, -3, (0, 5), (5, -1), 2**31, (4, 2**70), (1, 2, 3), ()])
def test_wrong_sizes(name, value):
    message = f"{name} must be .* from 1 to .*, not {re.escape(repr(value))}"
    with pytest.raises(ValueError, match=message):
        wx.read(DATA, **{name: value})
    with pytest.raises(ValueError, match=message):
        wx.read_batch([DATA, DATA], on_error="collect", **{name: [5, value]})
    with pytest.raises(ValueError, match=message):
        wx.read_batch([], **{name: value})


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"resize": 0.5}, TypeError, "resize must be .* not float"),
        ({"resize": True}, TypeError, "resize must be .* not bool"),
        ({"center_crop": "224"}, TypeError, "center_crop must be .* not str"),
        ({"flip": "no"}, TypeError, "flip must be True or False"),
        ({"flip": (False,)}, TypeError, "flip must be True or False"),
        ({"flip": 2}, ValueError, "flip must be True or False, not 2"),
        ({"interpolation": "area"}, ValueError, "'bilinear', .* not 'area'"),
        ({"interpolation": Image.Resampling.BOX}, ValueError, "'bilinear', .* not 'box'"),
        ({"interpolation": 5}, ValueError, "'bilinear', .* not 'hamming'"),
        ({"interpolation": -1}, ValueError, "'bilinear', .* not '-1'"),
        ({"interpolation": True}, TypeError, "'bilinear', .* not bool"),
        ({"pillow_version": 12.3}, TypeError, "such as '12.3', not float"),
        ({"pillow_version": "latest"}, ValueError, "such as '12.3', not 'latest'"),
        ({"resize": [224, 224]}, ValueError, "2 values for 1 sources .* a tuple is one"),
        ({"region": RandomRegions([1, 2])}, ValueError, "2 values for 1 sources"),
    ],
)
def test_other_wrong_values(options, kind, message):
    with pytest.raises(kind, match=message):
        wx.read_batch([DATA], on_error="collect", **options)


@pytest.mark.parametrize("data", [DATA, encode(picture(40, 60), "TIFF")], ids=["jpeg", "tiff"])
def test_what_does_not_fit_is_that_images_error(device, data):
    regions = [(0, 0, 40, 60), (30, 0, 11, 60), (5, 5, 0, 9)]
    batch = wx.read_batch([data] * 3, device=device, region=regions, resize=8, on_error="collect")
    assert_same(batch[0], expected(data, resize=8))
    assert all(isinstance(batch.errors[i], ValueError) for i in (1, 2))
    assert re.search(r"\(30, 0, 11, 60\).*40 x 60.*fill", str(batch.errors[1]))
    assert "(5, 5, 0, 9)" in str(batch.errors[2])

    for huge in ({"resize": 2**31 - 1}, {"resize": (2**20, 2**20)}, {"center_crop": 2**31 - 1}):
        lists = {name: [None, value] for name, value in huge.items()}
        batch = wx.read_batch([data] * 2, device=device, on_error="collect", **lists)
        assert list(batch.errors) == [1]
        assert isinstance(batch.errors[1], wx.LimitError | ValueError)


def test_a_wrong_destination(device):
    out = wx.asarray(np.zeros((1, 8, 8, 3), "u1"), device=device)
    with pytest.raises(ValueError, match=r"\(8, 12, 3\).*\(8, 8, 3\)"):
        wx.read_batch([DATA], out=out, resize=8)
    with pytest.raises(ValueError, match=r"float16.*uint8|uint8.*float16"):
        wx.read_batch([DATA], out=out, resize=(8, 8), dtype="float16")
    with pytest.raises(
        ValueError, match=r"device is (a GPU|the CPU), but out is on (the CPU|cuda:0)"
    ):
        wx.read_batch([DATA], out=out, resize=(8, 8), device="cuda" if device == "cpu" else "cpu")


def test_random_regions_are_those_of_their_seeds(device):
    files = [DATA, jpeg(picture(70, 20)), encode(picture(33, 44), "TIFF")] * 4
    seeds, ranges = [0, 2**64 - 1, *range(1, 11)], ((0.1, 0.9), (0.5, 2.0))
    region = RandomRegions(seeds, *ranges)
    batch = wx.read_batch(files, device=device, fallback=False, region=region, resize=(16, 16))
    drawn = [
        _core.random_region(*ranges, seed, *wx.info(data).shape[:2])
        for seed, data in zip(seeds, files, strict=True)
    ]
    assert len(set(drawn)) > 9
    for data, window, image in zip(files, drawn, batch, strict=True):
        assert_same(image, expected(data, region=window, resize=(16, 16)))


def test_the_command(device, tmp_path):
    (tmp_path / "a.jpg").write_bytes(DATA)
    cases = {
        "--resize 20 --center-crop 18,40 --flip": {
            "resize": 20,
            "center_crop": (18, 40),
            "flip": True,
        },
        "--resize 9,70 --interpolation lanczos": {"resize": (9, 70), "interpolation": "lanczos"},
        "--center-crop 7": {"center_crop": 7},
    }
    common = ["decode", tmp_path / "a.jpg", "-o", tmp_path, "--overwrite", "--device", device]
    for flags, options in cases.items():
        run(*common, *flags.split())
        # The command matches the newest Pillow, whichever is installed.
        want = wx.read(DATA, to="numpy", pillow_version="13.0", **options)
        assert_same(np.load(tmp_path / "a.npy"), want)


@pytest.mark.parametrize(
    "flag",
    ["--resize=0", "--resize=5,", "--resize=1,2,3", "--center-crop=-1", "--interpolation=area"],
)
def test_the_command_refuses_wrong_values(flag):
    name, value = flag.split("=")
    assert re.search(f"{name} takes .*, not '{value}'", run("decode", "a.jpg", flag, status=2)[1])

"""Windows by map coordinates, and masks, against rasterio."""

import json
import pickle

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import warpix as wx
from support import command, maps
from support.images import encode
from support.maps import rasterio

PIXELS = np.random.default_rng(0).integers(1, 200, (3, 64, 80), np.uint8)
VALID = np.random.default_rng(1).random((64, 80)) < 0.7
TILES = {"tiled": True, "blockxsize": 16, "blockysize": 16}


@pytest.mark.parametrize("transform", [maps.NORTH_UP, (0.1, 0, 7, 0, -0.1, 50), (2, 0, 9, 0, 3, 1)])
@pytest.mark.parametrize("level", [0, 1])
def test_bounds(tmp_path, transform, level, device):
    path = maps.write(tmp_path / "a.tif", PIXELS, transform=transform, overviews=[2], **TILES)
    part, rng = wx.open(path, device=device).levels[level], np.random.default_rng(2)
    with rasterio.open(path, overview_level=level - 1 if level else None) as file:
        for inset in (0, 0, 0.3, 0.3):
            left, top, width, height = rng.integers(1, 14, 4).tolist()
            window = rasterio.windows.Window(left, top, width, height)
            first = file.transform * (left + inset, top + inset)
            last = file.transform * (left + width - inset, top + height - inset)
            bounds = (*np.minimum(first, last), *np.maximum(first, last))
            assert_array_equal(part.read(bounds=bounds, layout="CHW"), file.read(window=window))
            assert_allclose(part.window_transform(bounds=bounds), file.window_transform(window)[:6])
        assert_allclose(sorted(part.bounds), sorted(file.bounds))
    assert_array_equal(part.read(bounds=part.bounds), part.read())


def test_bounds_at_the_edge_in_batches_and_resized(tmp_path, device):
    path = maps.write(tmp_path / "a.tif", PIXELS[:1], **TILES)
    over, file = (5e5 - 60, 4e6 - 100, 5e5 + 90, 4e6 + 20), wx.open(path, device=device)
    assert_array_equal(wx.read(path, bounds=over, device=device), PIXELS[0, :5, :3])
    assert_array_equal(file.read(bounds=over, fill=0), np.pad(PIXELS[0, :5, :3], ((1, 0), (2, 0))))
    assert file.window_transform(bounds=over) == maps.NORTH_UP
    halved = file.window_transform(bounds=over, fill=0, resize=(3, 10))
    assert halved == (15, 0, 5e5 - 60, 0, -40, 4e6 + 20)
    batch = wx.read_batch([path] * 2, bounds=[over, None], device=device)
    assert [image.shape for image in batch] == [(5, 3), (64, 80)]
    flag = "--bounds=" + ",".join(map(str, over))
    command.run("convert", "--device", "cpu", flag, "--fill", "0", path, tmp_path / "b.tif")
    assert maps.report(tmp_path / "b.tif")["transform"] == (30, 0, 5e5 - 60, 0, -20, 4e6 + 20)


def test_rotated_bounds_cover_their_corners(tmp_path):
    file = wx.open(maps.write(tmp_path / "a.tif", PIXELS[:1], transform=maps.ROTATED), device="cpu")
    bounds = 5e5 + 600, 4e6 - 700, 5e5 + 1200, 4e6 - 300
    to_pixels = ~rasterio.Affine(*file.window_transform(bounds=bounds))
    corners = np.array([to_pixels * (x, y) for x in bounds[::2] for y in bounds[1::2]])
    assert_array_equal(np.floor(corners.min(0)), 0)
    assert_array_equal(np.ceil(corners.max(0))[::-1], file.read(bounds=bounds).shape)


def test_wrong_bounds(tmp_path):
    path = maps.write(tmp_path / "a.tif", PIXELS)
    inside = 5e5, 4e6 - 100, 5e5 + 90, 4e6
    for source, options, words in [
        (path, {"bounds": (7, 50, 8, 51)}, "miss the image"),
        (path, {"bounds": (2, 1, 1, 2)}, "must be finite and rise"),
        (path, {"bounds": (0, 0, np.nan, 1)}, "must be finite and rise"),
        (path, {"bounds": (0, 0, 1)}, "left, bottom, right, top"),
        (path, {"bounds": inside, "region": (0, 0, 1, 1)}, "either bounds or a region"),
        (path, {"bounds": inside, "index": np.s_[::2]}, "leave the axes Y and X"),
        (encode(PIXELS[0], "PNG"), {"bounds": inside}, "need a transform"),
    ]:
        with pytest.raises(ValueError, match=words):
            wx.read(source, device="cpu", **options)


@pytest.mark.parametrize("level", [0, 1])
def test_a_mask_band(tmp_path, level, device):
    path = maps.write(tmp_path / "a.tif", PIXELS, mask=VALID, overviews=[2], **TILES)
    mask = wx.open(path, device=device, mode="L").levels[level].mask
    with rasterio.open(path, overview_level=level - 1 if level else None) as file:
        expected = file.dataset_mask() > 0
    assert (mask.axes, mask.shape, mask.dtype, mask.mask) == ("YX", expected.shape, bool, None)
    assert_array_equal(mask[3:, ::2], expected[3:, ::2])
    assert_array_equal(pickle.loads(pickle.dumps(mask)).read(bounds=mask.bounds), expected)
    assert_array_equal(wx.open(path, device=device).mask.levels[level], expected)
    pytest.importorskip("dask.array")
    assert_array_equal(mask.to_dask(16).compute(), expected)


@pytest.mark.parametrize("interleave", ["pixel", "band"])
@pytest.mark.parametrize("first", ["red green blue", "gray undefined undefined"])
def test_alpha_is_a_mask(tmp_path, interleave, first, device):
    pixels = np.concatenate([PIXELS, [VALID * np.uint8(200)]])
    fields = {"colorinterp": [maps.ColorInterp[name] for name in [*first.split(), "alpha"]]}
    photometric = "rgb" if "red" in first else "minisblack"
    path = maps.write(
        tmp_path / "a.tif", pixels, fields=fields, interleave=interleave, photometric=photometric
    )
    with rasterio.open(path) as file:
        assert_array_equal(
            wx.open(path, device=device).mask.read(), file.dataset_mask(), strict=True
        )


def test_other_files_have_alpha_or_no_mask(tmp_path, device):
    rgba = np.dstack([*PIXELS, VALID * np.uint8(9)])
    Image.fromarray(rgba).save(tmp_path / "a.png")
    assert_array_equal(wx.open(tmp_path / "a.png", device=device).mask[2:], rgba[2:, :, 3])
    assert wx.open(encode(rgba[..., :3], "PNG")).mask is None
    assert wx.open(maps.write(tmp_path / "a.tif", PIXELS, nodata=1)).mask is None


@pytest.mark.parametrize("options", [{"cog": True}, {"levels": 3}, {"levels": 3, "bigtiff": True}])
def test_a_written_mask_has_overviews(tmp_path, options, device):
    path = tmp_path / "a.tif"
    options |= {"axes": "SYX", "tile": (16, 16), "metadata": {"transform": maps.NORTH_UP}}
    with wx.TiffWriter(path, PIXELS.shape, "uint8", mask=True, device=device, **options) as out:
        out.append_mask(wx.asarray(VALID[:21], device))
        out.append(PIXELS)
        out.append_mask(VALID[21:] * np.uint8(255))
    wx.write(tmp_path / "b.tif", PIXELS, mask=wx.asarray(VALID, device), device=device, **options)
    assert maps.report(tmp_path / "b.tif") == maps.report(path)
    for level in range(3):
        with rasterio.open(path, overview_level=level - 1 if level else None) as file:
            assert_array_equal(file.dataset_mask() > 0, VALID[:: 2**level, :: 2**level])
    assert_array_equal(tifffile.imread(path), PIXELS)
    if "cog" in options:
        assert pytest.importorskip("rio_cogeo").cog_validate(path, strict=True, quiet=True)[0]
    command.run("decode", "--device", "cpu", "--mask", path, "-o", tmp_path)
    assert_array_equal(np.load(tmp_path / "a.npy"), VALID)
    assert json.loads(command.run("info", "--json", path)[0])[0]["series"][0]["metadata"][
        "has_mask_band"
    ]


def test_wrong_masks(tmp_path):
    for options, words in [
        ({"mask": VALID[1:]}, "mask has the shape"),
        ({"mask": VALID * 1.0}, "bool or uint8"),
        ({"mask": VALID, "ome": True}, "neither OME-TIFF"),
        ({"mask": VALID, "axes": "ZYX"}, "for one image"),
        ({"mask": True}, "mask is incomplete"),
    ]:
        with pytest.raises(ValueError, match=words):
            wx.write(tmp_path / "a.tif", PIXELS, device="cpu", **{"axes": "SYX"} | options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("transform", [maps.NORTH_UP, maps.ROTATED])
@pytest.mark.parametrize(
    "options",
    [
        {"pad": (71, 90)},
        {"pad": 90, "pad_at": "top_left", "layout": "HWC"},
        {"pad": "batch", "ops": (("posterize", 8),)},
        {"flip": True, "fit": 30, "pad": 33, "interpolation": "nearest"},
        {
            "ops": (("affine", (0.9, 0.3, 3, -0.2, 0.8, 2)), ("affine", (1, 0, -4, 0, 1, 1))),
            "pad": 81,
        },
    ],
    ids=str,
)
def test_the_transform_follows_ops_and_pads(tmp_path, transform, options, device):
    rows, columns = np.indices((64, 80), np.uint8)
    path = maps.write(
        tmp_path / "a.tif", np.stack([rows, columns, rows * 0 + 1]), transform=transform
    )
    file = wx.open(path, device=device, to="numpy", bounds=(5e5 + 300, 4e6 - 900, 5e5 + 1900, 4e6))
    pixels = file.read(**options)
    back = ~rasterio.Affine(*transform) * rasterio.Affine(*file.window_transform(**options))
    down, across = np.nonzero(pixels[..., 2])
    assert len(down) > 300
    centres = pixels[down, across, 1::-1].T + 0.5
    assert_allclose(back * (across + 0.5, down + 0.5), centres, atol=0.5001)


def test_steps_that_leave_no_transform(tmp_path):
    file = wx.open(maps.write(tmp_path / "a.tif", PIXELS))
    for options, words in [
        ({"pad": 9}, "fit makes it smaller"),
        ({"ops": (("affine", (1, 1, 0, 1, 1, 0)),)}, "no inverse"),
        ({"resize": lambda height, width: (9, 9)}, "function"),
    ]:
        with pytest.raises((ValueError, TypeError), match=words):
            file.window_transform(**options)


@pytest.mark.parametrize("has_alpha", [False, True])
@pytest.mark.parametrize("interleave", ["pixel", "band"])
def test_a_mask_follows_only_the_defaults_that_move_pixels(tmp_path, has_alpha, interleave, device):
    pixels = np.concatenate([PIXELS, VALID[None] * np.uint8(255)])
    profile = {"alpha": "yes"} if has_alpha else {"mask": VALID}
    profile |= {"photometric": "rgb", "interleave": interleave}
    path = maps.write(tmp_path / "a.tif", pixels[: 3 + has_alpha], **profile)

    def mask(**defaults):
        return wx.open(path, device=device, to="numpy", **defaults).mask.read() > 0

    ops = ("invert",), ("affine", (1, 0, 3, 0, 1, 2), "nearest", 7)
    assert_array_equal(mask(ops=ops), np.pad(VALID[2:, 3:], ((0, 2), (0, 3))))
    first = interleave == "band"
    assert_array_equal(mask(index=1 if first else np.s_[..., 1]), VALID)
    index = np.s_[[2, 0], 4:9, ::2] if first else np.s_[4:9, ::2, [2, 0]]
    assert_array_equal(mask(index=index), VALID[4:9, ::2])

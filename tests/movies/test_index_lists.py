"""One axis takes a list of indices, against NumPy."""

import io
import pickle

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

import warpix as wx
from support.images import encode, picture

MOVIE = np.random.default_rng(0).integers(0, 256, (7, 3, 37, 45, 3), np.uint8)
LAYOUTS = {
    "raw": {},
    "strips": {"compression": "zlib", "rowsperstrip": 5, "predictor": True},
    "tiles": {"compression": "lzw", "tile": (16, 16)},
    "volumes": {"compression": "zlib", "tile": (2, 16, 16), "volumetric": True},
    "planes": {"compression": "packbits", "planarconfig": "separate"},
}


def written(layout):
    pixels = np.moveaxis(MOVIE, 4, 2) if layout == "planes" else MOVIE
    tifffile.imwrite(file := io.BytesIO(), pixels, photometric="rgb", **LAYOUTS[layout])
    return pixels, file.getvalue()


def random_key(rng, shape):
    listed, key = rng.integers(len(shape)), []
    for axis, length in enumerate(shape):
        if axis == listed:
            positions = rng.integers(-length, length, rng.integers(7))
            key.append([positions, positions.tolist(), rng.random(length) < 0.5][rng.integers(3)])
        else:
            steps = [
                slice(None),
                slice(1, None, 2),
                slice(None, None, -1),
                int(rng.integers(length)),
            ]
            key.append(steps[rng.integers(4)])
    for extra in (None, ...):
        if rng.random() < 0.3:
            key.insert(rng.integers(len(key) + 1), extra)
    return tuple(key)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_as_in_numpy(layout, device):
    pixels, data = written(layout)
    file, rng = wx.open(data, device=device), np.random.default_rng(1)
    for _ in range(150 if device == "cpu" else 25):
        key = random_key(rng, pixels.shape)
        assert_array_equal(file[key].numpy(), pixels[key], str(key), strict=True)


def test_with_other_options(device):
    file = wx.open(written("tiles")[1], device=device)
    rows = [30, 2, 3, 4, 4, 36, 20]
    padded = np.pad(MOVIE[0, 0, rows], ((2, 1), (1, 0), (0, 0)), constant_values=9)
    for dtype in (None, "float32"):
        found = file.read(index=(0, 0, rows), region=(-2, -1, 10, 20), fill=9, dtype=dtype)
        assert_array_equal(found, padded[:, :20])
    found = file.read(index=([5, 0, 1], 2), resize=(9, 11), mode="L")
    assert_array_equal(
        found, file.read(index=np.s_[:, 2], resize=(9, 11), mode="L").numpy()[[5, 0, 1]]
    )
    found = file.read(index=np.s_[..., [2, 0, 1]], layout="CHW", mean=(0, 1, 2), scale=False)
    assert_array_equal(found, np.moveaxis(MOVIE[..., [2, 0, 1]] - np.float32([0, 1, 2]), 4, 2))
    image = picture(20, 30)
    assert_array_equal(
        wx.read(encode(image, "PNG"), index=[9, 1, 2], device=device), image[[9, 1, 2]]
    )


def test_selections_and_conversions(tmp_path):
    data = written("strips")[1]
    for key in (
        ([4, 0, 1], 1),
        np.arange(7) % 3 < 2,
        (1, ..., [2, 0, 0], slice(None), slice(None), 0),
    ):
        chosen = pickle.loads(pickle.dumps(wx.select(data, index=key)))
        assert chosen == wx.select(data, index=key)
        assert_array_equal(wx.read(chosen, device="cpu"), MOVIE[key])
        wx.write(tmp_path / "a.tif", wx.open(data, index=key), device="cpu")
        assert_array_equal(tifffile.imread(tmp_path / "a.tif"), MOVIE[key])


def test_only_the_listed_frames_are_read(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", MOVIE[:, 0], compression="zlib")
    with tifffile.TiffFile(path) as file, path.open("r+b") as damaged:
        damaged.seek(file.pages[3].dataoffsets[0])
        damaged.write(b"junk")
    assert_array_equal(wx.open(path, device="cpu")[[6, 0, 2]], MOVIE[[6, 0, 2], 0])
    with pytest.raises(wx.CorruptError, match="page 3"):
        wx.open(path, device="cpu")[[6, 3, 2]]


@pytest.mark.parametrize(
    ("key", "error", "words"),
    [
        ([0, 7], IndexError, "7 is out of bounds"),
        ([-8], IndexError, "out of bounds"),
        (np.array([2**63], np.uint64), IndexError, "out of bounds"),
        (([0], [1]), IndexError, "only one axis"),
        ([True, False], IndexError, "boolean index of 2"),
        ([0.5], TypeError, "integers or booleans"),
        ([[0, 1]], TypeError, "along one axis"),
    ],
)
def test_wrong_lists(key, error, words):
    with pytest.raises(error, match=words):
        wx.open(written("raw")[1], device="cpu")[key]


@pytest.mark.parametrize("seed", range(6))
def test_scaling_follows_the_listed_channels_and_pixels(seed, device):
    rng = np.random.default_rng(seed)
    file, mean = wx.open(written("tiles")[1], device=device), np.float32([5, 70, 130])
    for axis in range(MOVIE.ndim):
        positions = rng.integers(MOVIE.shape[axis], size=3).tolist()
        key = (*[slice(None)] * axis, positions)
        found = file.read(index=key, mean=tuple(mean.tolist()), scale=False)
        assert_array_equal(found, MOVIE[key] - mean, str(key))

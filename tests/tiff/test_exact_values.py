"""Values that a double or a mask could lose: 64-bit integers, and LERC's NaN."""

import subprocess

import numpy as np
import pytest

import warpix as wx
from support import tiffs
from support.checks import assert_same

LIMITS = {"int64": (-(2**63), 2**63 - 1), "uint64": (0, 2**64 - 1)}
NUMBERS = [0, 1, -1, 2**53 + 1, -(2**53) - 1, 2**62 + 1, 2**63 - 1, 2**63, -(2**63) + 1, 2**64 - 2]
STEPS = {
    "plain": ({}, lambda a: a),
    "flipped": ({"flip": True}, lambda a: a[:, ::-1]),
    "nearest": ({"resize": (2, 20), "interpolation": "nearest"}, lambda a: a.repeat(2, 1)),
    "as RGB": ({"mode": "RGB"}, lambda a: np.dstack([a] * 3)),
}


def clipped(numbers, dtype):
    least, most = LIMITS[dtype]
    return np.array([[min(max(int(n), least), most) for n in numbers]] * 2, dtype)


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize(("have", "want"), [("int64", "uint64"), ("uint64", "int64")])
def test_casts_are_exact_and_saturate(device, have, want, step):
    options, arrange = STEPS[step]
    stored = clipped(NUMBERS, have)
    got = wx.read(tiffs.tiff(tiffs.page(stored)), dtype=want, device=device, **options)
    assert_same(got, arrange(clipped(stored[0], want)))


def test_casts_of_many_channels(device):
    stored = (2**62 + np.arange(60, dtype="int64")).reshape(2, 5, 6)
    assert_same(
        wx.read(tiffs.tiff(tiffs.page(stored)), dtype="uint64", device=device),
        stored.astype("uint64"),
    )


@pytest.mark.parametrize("options", [{}, {"flip": True}, {"mode": "RGB"}])
@pytest.mark.parametrize("have", ["uint8", "int64", "uint64"])
@pytest.mark.parametrize("want", LIMITS)
def test_fill_is_exact(device, have, want, options):
    data = tiffs.tiff(tiffs.page(np.ones((2, 2), have)))
    for fill in *NUMBERS, np.int64(2**60 + 3), 2**64 + 1:
        got = wx.read(data, region=(-1, 0, 2, 2), fill=fill, dtype=want, device=device, **options)
        assert (got.numpy()[0] == clipped([fill], want)[0, 0]).all(), fill
        assert (got.numpy()[1] == 1).all()


def test_the_commands_fill_is_exact(tmp_path):
    (tmp_path / "a.tif").write_bytes(tiffs.tiff(tiffs.page(np.ones((2, 2), "uint64"))))
    flags = ["--region=-1,0,2,2", "--fill", str(2**64 - 3), "--device", "cpu", "-o", "out"]
    subprocess.run(["warpix", "decode", "a.tif", *flags], cwd=tmp_path, check=True)
    assert np.load(tmp_path / "out/a.npy")[:, 0].tolist() == [2**64 - 3, 1]


@pytest.mark.filterwarnings("ignore:Dataset has no geotransform")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("compress", ["lerc", "lerc_zstd"])
@pytest.mark.parametrize(
    ("bands", "interleave", "same_holes"),
    [(1, "band", True), (3, "band", False), (3, "pixel", True), (3, "pixel", False)],
)
def test_masked_lerc_floats_are_nan(
    device, tmp_path, dtype, compress, bands, interleave, same_holes
):
    rasterio = pytest.importorskip("rasterio")
    rng = np.random.default_rng(0)
    values = rng.random((bands, 40, 50)).astype(dtype)
    holes = rng.random((1 if same_holes else bands, 40, 50)) < 0.3
    values[np.broadcast_to(holes, values.shape)] = np.nan
    values[:, :16, :16] = np.nan  # a whole tile
    profile = {"width": 50, "height": 40, "count": bands, "dtype": dtype, "compress": compress}
    profile |= {"interleave": interleave, "tiled": True, "blockxsize": 16, "blockysize": 16}
    with rasterio.open(tmp_path / "a.tif", "w", driver="GTiff", **profile) as file:
        file.write(values)
    with rasterio.open(tmp_path / "a.tif") as file:
        np.testing.assert_array_equal(file.read(), values)
    got = wx.read(tmp_path / "a.tif", layout="CHW", device=device)
    np.testing.assert_array_equal(got.numpy(), values)

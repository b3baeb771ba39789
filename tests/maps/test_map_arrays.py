"""DataArrays and masked arrays that a user has reshaped, cut or computed before writing them."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import warpix as wx
from support import maps
from support.maps import rasterio, report

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
PIXELS = np.random.default_rng(0).integers(1, 9, (3, 20, 24), np.uint8)
VALID = np.random.default_rng(1).random((20, 24)) < 0.7
FIELDS = {"descriptions": list("abc"), "scales": [1, 2, 3]}
POINTS = [maps.GroundControlPoint(*place) for place in [(1, 2, 3, 4), (9, 8, 7, 6)]]


@pytest.fixture(params=["warpix", "rasterio"])
def load(request):
    xr = pytest.importorskip("xarray")
    pytest.importorskip("rioxarray")

    def load(path, **options):
        with warnings.catch_warnings(action="ignore"):
            return xr.open_dataarray(path, engine=request.param, mask_and_scale=False, **options)

    return load


@pytest.fixture
def written(tmp_path):
    def written(image, **options):
        wx.write(tmp_path / "b.tif", image, device="cpu", **options)
        return report(tmp_path / "b.tif")

    return written


def test_dimensions_of_other_names(tmp_path, load, written):
    source = maps.write(tmp_path / "a.tif", PIXELS, fields=FIELDS)
    image = load(source)
    assert written(image.rename(x="easting", y="northing")) == report(source)
    renamed = image.rename(x="u", y="v")
    with pytest.warns(UserWarning, match="no dimensions y and x"):
        written(renamed)
    renamed.u.attrs["axis"], renamed.v.attrs["standard_name"] = "X", "projection_y_coordinate"
    assert written(renamed) == report(source)


def test_bands_stay_bands_beside_a_time(tmp_path, load, written):
    source = maps.write(tmp_path / "a.tif", PIXELS, fields=FIELDS)
    image = load(source)
    assert written(image.expand_dims("time")) == report(source)
    found = written(image.expand_dims(time=2).transpose("band", ...))
    assert (found["pixels"], found["scales"]) == (PIXELS.tobytes(), (1, 2, 3))
    with wx.open(tmp_path / "b.tif") as file:
        assert (file.axes, file.metadata["channel_names"]) == ("TSYX", list("abc"))
    for one_band in image[1], image[1:2]:
        found = written(one_band.expand_dims(time=3))
        assert (found["scales"], found["descriptions"]) == ((2, 2, 2), ("b", "b", "b"))


@pytest.mark.parametrize("key", ["transform", "gcps"])
def test_a_part_without_coordinates_gets_no_wrong_place(tmp_path, load, written, key):
    place = {"transform": None, "gcps": POINTS} if key == "gcps" else {}
    source = maps.write(tmp_path / "a.tif", PIXELS, **place)
    image = load(source, parse_coordinates=False)
    assert written(image) == report(source)
    with pytest.warns(UserWarning, match=f"'{key}' is left out"):
        written(image[:, 5:, 7:])
    assert key not in wx.open(tmp_path / "b.tif").metadata
    assert written(image[:, 5:], metadata={"transform": maps.ROTATED})["transform"] == maps.ROTATED


@pytest.mark.parametrize("chunks", [None, 8])
def test_values_that_the_encoding_cannot_hold(tmp_path, load, written, chunks):
    pytest.importorskip("dask.array")
    image = load(maps.write(tmp_path / "a.tif", PIXELS, nodata=0), masked=True, chunks=chunks)
    for factor in 100, -1, np.inf:
        with pytest.raises(ValueError, match="do not fit uint8"):
            written(image.copy(data=image.data * factor))
    assert not (tmp_path / "b.tif").exists()
    assert written(image.copy(data=image.data * 2))["pixels"] == (PIXELS * 2).tobytes()


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64"])
def test_the_largest_integer_as_nodata(tmp_path, written, dtype):
    xr, largest = pytest.importorskip("xarray"), np.iinfo(dtype).max
    pixels = np.where(VALID, PIXELS[0].astype(dtype), largest)
    metadata = {"transform": maps.NORTH_UP, "nodata": largest}
    wx.write(tmp_path / "a.tif", pixels, metadata=metadata, device="cpu")
    image = xr.open_dataarray(tmp_path / "a.tif", engine="warpix", masked=True)
    assert written(image)["pixels"] == pixels.tobytes()


def test_tags_with_names_that_attributes_have(tmp_path, load, written):
    with maps.create(source := tmp_path / "a.tif", PIXELS) as out:
        out.write(PIXELS)
        out.update_tags(coordinates="lon lat", padded="x  ", GEO_METADATA="<a/>")
        out.update_tags(TIFFTAG_XRESOLUTION=72, TIFFTAG_YRESOLUTION=72, TIFFTAG_RESOLUTIONUNIT=2)
        for band in out.indexes:
            out.update_tags(band, units="K", long_name="heat")
    assert written(load(source)) == report(source)
    assert written(wx.open(source)) == report(source)


def test_inks_that_gdal_has_made_colours(tmp_path, written):
    rioxarray = pytest.importorskip("rioxarray")
    source = maps.write(tmp_path / "a.tif", PIXELS[[0, 1, 2, 0]], photometric="cmyk")
    assert written(rioxarray.open_rasterio(source)) == report(source)
    assert wx.open(tmp_path / "b.tif").metadata["colorinterp"][0] == "red"


@pytest.mark.parametrize("crs", ["EPSG:4978", "EPSG:4979"])
def test_only_a_system_of_heights_gives_bands_a_unit(tmp_path, load, written, crs):
    source = maps.write(tmp_path / "a.tif", PIXELS, crs=crs)
    assert written(load(source)) == report(source)


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0)])
def test_masked_arrays(written, order):
    image = np.ma.array(PIXELS, mask=np.broadcast_to(~VALID, PIXELS.shape)).transpose(order)
    place, masks = {"transform": maps.NORTH_UP}, (VALID * np.uint8(255)).tobytes() * 3
    found = written(image, metadata=place)
    assert (found["masks"], found["pixels"]) == (masks, PIXELS.tobytes())
    found = written(image, metadata=place | {"nodata": 99})
    assert found["masks"] == masks and found["mask flags"][0] == [rasterio.enums.MaskFlags.nodata]
    image = image.copy()
    image[0, 0, 0], image[1, 1, 1] = np.ma.masked, 1
    with pytest.warns(UserWarning, match="masks differ"):
        written(image, metadata=place)
    assert_array_equal(wx.read(wx.encode(image, "tiff", device="cpu"), device="cpu"), image.data)


def test_encoding_says_that_it_drops_a_place(tmp_path, load):
    file = wx.open(source := maps.write(tmp_path / "a.tif", PIXELS), device="cpu")
    with pytest.warns(UserWarning, match="write.. keeps it"):
        wx.encode(file, "tiff", device="cpu")
    with pytest.warns(UserWarning, match="write.. keeps it"):
        wx.encode_batch([load(source)], "tiff", device="cpu")
    kept = wx.encode(file, "tiff", device="cpu", metadata=file.metadata)
    assert wx.open(kept).metadata == file.metadata

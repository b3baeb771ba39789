"""Nodata, units and coordinate systems are right, or absent."""

import io
import json
import math
import sys

import numpy as np
import pytest
import tifffile

import warpix as wx
from support.checks import assert_same
from support.command import run
from support.tiffs import page, tiff

NODATA = 42113
LARGEST = float(np.finfo("f4").max)
SPELLINGS = [
    ("-1.#INF", "f4", -math.inf),
    ("1.#INF00", "f8", math.inf),
    ("-1.#IND", "f8", math.nan),
    ("1.#QNAN", "f4", math.nan),
    ("-nan(ind)", "f4", math.nan),
    ("-Infinity", "f2", -math.inf),
    ("  -9999,5 ", "f4", -9999.5),
    (f"{-sys.float_info.max:f}", "f8", -sys.float_info.max),
    (f"{5e-324:.1074f}", "f8", 5e-324),
    ("-3.4028235e+38", "f4", -LARGEST),
    ("-3.40282346638529e+38", "f4", -LARGEST),
    ("32767", "i2", 32767.0),
    ("4294967295", "u4", 4294967295.0),
    (str(2**64 - 1), "u8", 2**64 - 1),
    ("1.8446744073709552e+19", "u8", 2**64 - 1),
    (str(2**63 - 2), "i8", 2**63 - 2),
    (str(1 - 2**63), "i8", 1 - 2**63),
    (f"{2**53 + 1}.000", "i8", 2**53 + 1),
]


def sparse(text, dtype):
    one = page(np.ones((16, 32), dtype), tile=(16, 16), tags={NODATA: text})
    one.chunks[1] = (0, 0)
    return tiff(one)


@pytest.mark.parametrize(("text", "dtype", "value"), SPELLINGS, ids=lambda each: str(each)[:22])
def test_nodata(device, text, dtype, value):
    file = wx.open(sparse(text, dtype), device=device)
    want = np.ones((16, 32), dtype)
    want[:, 16:] = value
    np.testing.assert_array_equal(np.asarray(file.read(to="numpy")), want, strict=True)
    assert repr(file.metadata["nodata"]) == repr(value)
    again = wx.encode(want, "tiff", metadata=file.metadata, device=device)
    assert repr(wx.open(again).metadata["nodata"]) == repr(value)


@pytest.mark.parametrize("dtype", ["i2", "i8", "u8"])
@pytest.mark.parametrize("text", ["nan", "-1.#IND", "-1.#QNAN0", "nan(ind)"])
def test_nan_marks_no_integer(text, dtype):
    file = wx.open(sparse(text, dtype), device="cpu")
    assert math.isnan(file.metadata["nodata"])
    assert not file.read(to="numpy")[:, 16:].any()


@pytest.mark.parametrize("text", ["", "none", "9" * 5000])
def test_text_that_is_no_nodata(text):
    assert "nodata" not in wx.open(sparse(text, "f4")).metadata


@pytest.mark.parametrize(("dtype", "value"), [("u8", 2**64 - 1), ("i8", 1 - 2**63)])
def test_wide_nodata_in_the_command_and_in_overviews(device, tmp_path, dtype, value):
    source, result = str(tmp_path / "a.tif"), str(tmp_path / "b.tif")
    pixels = np.full((32, 32), value, dtype)
    pixels[::2, ::2] = 8
    wx.write(source, pixels, metadata={"nodata": pixels[1, 1]})
    assert f"nodata: {value}\n" in run("info", source)[0]
    assert f'"nodata": {value}' in json.dumps(json.loads(run("info", "--json", source)[0]))
    run("convert", source, result, "--levels=2", "--tile=16", "--device", device)
    with tifffile.TiffFile(result) as file:
        assert file.pages[0].tags[NODATA].value == str(value)
    assert_same(wx.read(result, level=1, device="cpu"), np.full((16, 16), 8, dtype))


@pytest.mark.parametrize(
    ("unit", "tags_in", "want"),
    [
        ("um", "CENTIMETER", (0.5, "µm")),
        ("um", "NONE", (0.00005, "µm")),
        ("cm", "CENTIMETER", (0.00005, "cm")),
        ("nm", "CENTIMETER", None),
        ("micron", "CENTIMETER", None),
    ],
)
def test_imagej_units(unit, tags_in, want):
    out = io.BytesIO()
    text = f"ImageJ=1.53\nimages=2\nslices=2\nunit={unit}\nspacing=3\n"
    tags = {"resolution": (20000, 20000), "resolutionunit": tags_in}
    tifffile.imwrite(out, np.zeros((2, 8, 8), "u1"), description=text, metadata=None, **tags)
    facts = wx.open(out.getvalue()).metadata
    assert facts["pixel_size"]["Z"] == 3
    for axis in "YX":
        if want:
            assert (facts["pixel_size"][axis], facts["units"][axis]) == pytest.approx(want)
        else:
            assert axis not in facts["pixel_size"]


def geotiff(keys):
    directory, doubles = [1, 1, 0, len(keys)], []
    for key, value in sorted(keys.items()):
        directory += (key, 34736, 1, len(doubles)) if type(value) is float else (key, 0, 1, value)
        doubles += [value] * (type(value) is float)
    tags = [(33550, "d", 3, (1, 1, 0)), (33922, "d", 6, (0, 0, 0, 10, 20, 0))]
    tags += [(34735, "H", len(directory), directory), (34736, "d", len(doubles), doubles)]
    out = io.BytesIO()
    tifffile.imwrite(out, np.zeros((4, 4), "u1"), extratags=tags[: 3 + bool(doubles)])
    return out.getvalue()


UTM, WGS84 = {1024: 1, 3072: 32633}, {1024: 2, 2048: 4326}
ZONE_33 = {3075: 1, 3080: 15.0, 3081: 0.0, 3082: 500000.0, 3083: 0.0, 3092: 0.9996}
SYSTEMS = {
    "a code alone": ({3072: 32633}, 32633),
    "its own unit and datum": (UTM | {2048: 4326, 2050: 6326, 2054: 9102, 3076: 9001}, 32633),
    "its own projection": (UTM | {3074: 16033} | ZONE_33, 32633),
    "its own feet": ({1024: 1, 3072: 2263, 3076: 9003}, 2263),
    "its own ellipsoid": (WGS84 | {2056: 7030, 2057: 6378137.0, 2059: 298.257223563}, 4326),
    "the projection of a national grid": ({1024: 1, 3072: 27700, 3074: 19916}, 27700),
    "the projection of an Australian zone": ({1024: 1, 3072: 28355, 3074: 17355}, 28355),
    "UTM spelled out on another datum": ({1024: 1, 3072: 23033} | ZONE_33, 23033),
    "its own links, by their size": ({1024: 1, 3072: 3139, 3076: 32767, 3077: 0.201168}, 3139),
    "a newer datum": ({1024: 2, 2048: 6318, 2050: 1116}, 6318),
    "a user-defined datum on its ellipsoid": (WGS84 | {2050: 32767, 2056: 7030}, 4326),
    "a user-defined base on its datum": (UTM | {2048: 32767, 2050: 6326}, 32633),
    "a user-defined datum on another ellipsoid": (WGS84 | {2050: 32767, 2056: 7008}, None),
    "a user-defined base on another datum": (UTM | {2048: 32767, 2050: 6230}, None),
    "a user-defined model": (WGS84 | {1024: 32767}, None),
    "a private datum": (WGS84 | {2050: 40000}, None),
    "another grid's projection": ({1024: 1, 3072: 27700, 3074: 17355}, None),
    "with heights": (UTM | {4096: 5703, 4099: 9001}, 32633),
    "feet": (UTM | {3076: 9002}, None),
    "metres": ({1024: 1, 3072: 2263, 3076: 9001}, None),
    "a unit by its size": (UTM | {3076: 32767, 3077: 1000.0}, None),
    "another geographic system": (UTM | {2048: 4267}, None),
    "another datum": (UTM | {2050: 6230}, None),
    "another zone": (UTM | {3074: 16034}, None),
    "another meridian": (UTM | ZONE_33 | {3080: 16.0}, None),
    "another method": (UTM | {3075: 11}, None),
    "a sphere": (WGS84 | {2057: 6371000.0, 2058: 6371000.0}, None),
    "another ellipsoid": (WGS84 | {2056: 7008}, None),
    "grads": (WGS84 | {2054: 9105}, None),
    "Paris": (WGS84 | {2051: 8903}, None),
    "geocentric": (WGS84 | {1024: 3}, None),
    "a geographic model": (UTM | WGS84, None),
    "a projected model": (WGS84 | {1024: 1}, None),
    "a projection without a model": ({2048: 4326} | ZONE_33, None),
    "a geographic code as projected": ({1024: 1, 3072: 4326}, None),
    "a projected code as geographic": ({1024: 2, 2048: 32633}, None),
}


@pytest.mark.parametrize("kind", SYSTEMS)
def test_crs_where_other_keys_repeat_or_override_the_code(kind):
    keys, code = SYSTEMS[kind]
    assert wx.open(geotiff(keys)).metadata.get("crs") == (code and f"EPSG:{code}")


def written_by_gdal(path, crs, **options):
    rasterio = pytest.importorskip("rasterio")
    facts = {"count": 1, "height": 4, "width": 4, "dtype": "uint8"}
    with rasterio.open(path, "w", crs=crs, transform=rasterio.Affine.scale(2), **facts, **options):
        pass
    return wx.open(path).metadata.get("crs")


ESRI = {"geotiff_keys_flavor": "ESRI_PE"}


@pytest.mark.parametrize("options", [{"geotiff_version": "1.0"}, {"geotiff_version": "1.1"}, ESRI])
@pytest.mark.parametrize(
    "code", [4326, 4267, 4269, 4807, 4283, 7844, 3857, 2263, 2222, 27700, 27572, 3035, 2056, 32756]
)
def test_crs_as_gdal_writes_it(tmp_path, code, options):
    assert written_by_gdal(tmp_path / "a.tif", f"EPSG:{code}", **options) == f"EPSG:{code}"


@pytest.mark.parametrize("crs", ["ESRI:54009", "+proj=laea +lat_0=41 +lon_0=7 +datum=WGS84"])
def test_a_projection_without_a_code_is_not_its_base(tmp_path, crs):
    assert written_by_gdal(tmp_path / "a.tif", crs, **ESRI) is None

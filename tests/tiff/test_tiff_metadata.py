"""What `metadata` says, against what the writers were given, and against rasterio."""

import io
import struct

import numpy as np
import pytest
import tifffile

import warpix as wx
from support import tiffs

PLANE = np.zeros((8, 12), np.uint8)


def written(pixels=PLANE, **options):
    out = io.BytesIO()
    tifffile.imwrite(out, pixels, **options)
    return out.getvalue()


def steps(part):
    found = part.metadata
    return {axis: (size, found["units"].get(axis)) for axis, size in found["pixel_size"].items()}


def test_a_bare_page_has_none():
    assert wx.open(written(metadata=None)).metadata == {}


@pytest.mark.parametrize(("name", "unit"), [("inch", "inch"), ("centimeter", "cm")])
@pytest.mark.parametrize("byteorder", "<>")
def test_resolution(name, unit, byteorder):
    file = wx.open(written(resolution=(4, 2.5), resolutionunit=name, byteorder=byteorder))
    assert steps(file) == steps(file.pages[0]) == {"Y": (0.4, unit), "X": (0.25, unit)}


def test_description_and_profile():
    profile = bytes(range(256))
    data = tiffs.tiff(tiffs.page(PLANE, tags={tiffs.DESCRIPTION: "à propos", 34675: profile}))
    assert wx.open(data).metadata == {"description": "à propos", "icc_profile": profile}


@pytest.mark.parametrize("unit", ["um", "micron", "\\u00B5m"])
def test_imagej_steps(unit):
    settings = {"axes": "TZYX", "unit": "#" * len(unit), "spacing": 1.5, "finterval": 0.2}
    pixels = np.zeros((2, 3, 8, 12), np.uint8)
    data = written(pixels, imagej=True, resolution=(4, 2), metadata=settings)
    # Some versions of tifffile would escape the backslash.
    file = wx.open(data.replace(b"#" * len(unit), unit.encode(), 1))
    assert steps(file) == {"T": (0.2, "s"), "Z": (1.5, "µm"), "Y": (0.5, "µm"), "X": (0.25, "µm")}


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["DAPI\nmore", "αβ 🔬"] * 3, ["DAPI", "αβ 🔬"]),
        (["DAPI", "GFP"], ["DAPI", "GFP"]),
        ([f"plane {i}" for i in range(6)], None),
    ],
)
@pytest.mark.filterwarnings("ignore:.*number of ImageJ Labels")
def test_imagej_labels_name_channels_where_they_repeat(labels, names, byteorder):
    settings = {"axes": "ZCYX", "Info": "comes first", "Labels": labels}
    pixels = np.zeros((3, 2, 8, 12), np.uint8)
    data = written(pixels, imagej=True, byteorder=byteorder, metadata=settings)
    assert wx.open(data).metadata.get("channel_names") == names


def test_ome_for_each_series_and_level():
    out, pixels = io.BytesIO(), np.zeros((2, 5, 32, 48), np.uint8)
    settings = {
        "axes": "CZYX",
        "Name": "embryo",
        "PhysicalSizeX": 0.5,
        "PhysicalSizeY": 0.25,
        "PhysicalSizeZ": 300,
        "PhysicalSizeZUnit": "nm",
        "Channel": {"Name": ["DAPI", "β-tubulin"]},
    }
    with tifffile.TiffWriter(out, ome=True) as writer:
        writer.write(pixels, subifds=1, metadata=settings)
        writer.write(pixels[..., ::4, ::4], subfiletype=1)
        writer.write(PLANE)
    file = wx.open(out.getvalue())
    assert file.name == "embryo"
    assert steps(file) == {"Z": (300, "nm"), "Y": (0.25, "µm"), "X": (0.5, "µm")}
    assert steps(file.levels[1]) == {"Z": (300, "nm"), "Y": (1, "µm"), "X": (2, "µm")}
    assert file.levels[1].metadata["channel_names"] == ["DAPI", "β-tubulin"]
    assert file.series[1].metadata == {"description": file.metadata["description"]}


def test_ome_xml_in_latin_1():
    settings = {"PhysicalSizeX": 2, "PhysicalSizeXUnit": "#m"}
    data = written(ome=True, metadata=settings).replace(b'"#m"', b'"\xb5m"')
    assert steps(wx.open(data)) == {"X": (2, "µm")}


def test_lsm():
    names = b"".join(struct.pack("<I", len(name)) + name for name in [b"Ch1-T1\0", b"ChS2\0"])
    colours = struct.pack("<6I8x", 32 + len(names), 2, 2, 24, 32, 0) + names
    info = struct.pack("<I7i8x3d44xI", 0x0400494C, 512, 12, 8, 1, 2, 1, 1, 2e-7, 4e-7, 1e-6, 8)
    page = tiffs.page(np.dstack([PLANE] * 2), planar=True, tags={34412: info.ljust(512, b"\0")})
    data = bytearray(tiffs.tiff(page, start=100))
    data[8 : 8 + len(colours)] = colours
    found = wx.open(data).metadata
    assert found["pixel_size"] == pytest.approx({"Y": 0.4, "X": 0.2})
    assert found["units"] == {"Y": "µm", "X": "µm"}
    assert found["channel_names"] == ["Ch1-T1", "ChS2"]


def test_microns_per_pixel_of_a_slide():
    tags = {tiffs.DESCRIPTION: "Aperio Image Library v12\r\n64x64|AppMag = 20|MPP = 0.4990|Top = 1"}
    pages = [tiffs.page(np.zeros((n, n), np.uint8), tile=(16, 16), tags=tags) for n in (64, 8, 16)]
    file = wx.open(tiffs.tiff(*pages))
    assert steps(file) == {"Y": (0.499, "µm"), "X": (0.499, "µm")}
    assert steps(file.levels[1]) == {"Y": (1.996, "µm"), "X": (1.996, "µm")}
    assert "pixel_size" not in file.series[1].metadata


@pytest.mark.parametrize("anchor", ["Area", "Point"])
@pytest.mark.parametrize(
    ("crs", "transform", "dtype", "nodata"),
    [
        ("EPSG:32633", (30, 0, 500000, 0, -20, 4100000), "int16", -9999),
        ("EPSG:4326", (0.1, 0.02, 11, 0.03, -0.1, 48), "float32", -3.4e38),
        ("EPSG:3857", (2, 0, 0, 0, 2, 100), "float64", float("nan")),
        ("+proj=laea +lat_0=12 +lon_0=34 +datum=WGS84", (1, 0, 5, 0, -1, 7), "uint8", None),
    ],
)
def test_geotiff_as_rasterio_reads_it(tmp_path, crs, transform, dtype, nodata, anchor):
    rasterio = pytest.importorskip("rasterio", reason="GDAL is the writer and the reference")
    path = tmp_path / "map.tif"
    facts = {"crs": crs, "transform": rasterio.Affine(*transform), "nodata": nodata}
    with rasterio.open(path, "w", "GTiff", 75, 51, 1, dtype=dtype, **facts) as raster:
        raster.update_tags(AREA_OR_POINT=anchor)
        raster.write(np.ones((1, 51, 75), dtype))
        raster.build_overviews([2])
    file = wx.open(path)
    for level, options in zip(file.levels, [{}, {"overview_level": 0}], strict=True):
        found = level.metadata
        with rasterio.open(path, **options) as raster:
            assert found["transform"] == pytest.approx(tuple(raster.transform)[:6], rel=1e-12)
            np.testing.assert_equal(found.get("nodata"), raster.nodata)
        assert found.get("crs") == (crs if crs.startswith("EPSG") else None)

"""Pyramids, and the metadata of OME, ImageJ and GeoTIFF files."""

from xml.etree import ElementTree

import numpy as np
import pytest

import warpix as wx
from support.written import encoded, halved, noise, opened, same, scattered

CALIBRATION = {
    "pixel_size": {"T": 1.5, "Z": 2.0, "Y": 0.325, "X": 0.125},
    "units": {"T": "ms", "Z": "nm", "Y": "µm", "X": "µm"},
    "channel_names": ['<a> & "b"', "größe\t😀"],
}


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i4", "u8", "i8", "f2", "f4", "f8", "c8"])
def test_levels_are_means(dtype, device):
    rng = np.random.default_rng(1)
    pixels = noise(rng, (2, 19, 21, 2), dtype)
    data = encoded(scattered(rng, pixels, device), device, levels=6, axes="TYXS", tile=(16, 16))
    with opened(data) as file:
        assert (len(file.pages), len(file.series[0].levels)) == (2, 6)
        want = pixels[1, ..., 1]
        for level in file.series[0].levels:
            same(level.asarray()[1, ..., 1], want)
            want = halved(want)


def test_a_volume_has_levels_too():
    pixels = noise(np.random.default_rng(1), (5, 40, 30), "u2")
    with opened(encoded(pixels, "cpu", levels=2, axes="ZYX")) as file:
        assert file.series[0].axes == "ZYX"
        same(file.series[0].levels[1].asarray()[4], halved(pixels[4]))


@pytest.mark.parametrize(("dtype", "nodata"), [("i1", -1), ("u2", 2), ("f4", np.nan), ("f8", -9)])
def test_means_leave_out_nodata(dtype, nodata, device):
    rng = np.random.default_rng(2)
    pixels = (rng.integers(0, 5, (21, 23)) - 3 * (dtype == "i1")).astype(dtype)
    pixels[rng.random(pixels.shape) < 0.5] = nodata
    with opened(encoded(pixels, device, levels=2, metadata={"nodata": nodata})) as file:
        same(file.pages[1].asarray(), halved(pixels, nodata))


@pytest.mark.parametrize("options", [{}, {"cog": True}, {"ome": True}])
def test_where_a_lone_image_has_its_levels(options, device):
    pixels = noise(np.random.default_rng(3), (70, 37, 3), "u1")
    data = encoded(pixels, device, levels="all", tile=(16, 16), reduction="nearest", **options)
    with opened(data) as file, wx.open(data, device="cpu") as ours:
        assert len(file.pages) == (1 if "ome" in options else 4)
        assert len(file.series[0].levels) == len(ours.levels) == 4
        for i, level in enumerate(file.series[0].levels):
            same(level.asarray(), pixels[:: 2**i, :: 2**i])
            same(ours.levels[i].read(), pixels[:: 2**i, :: 2**i])


@pytest.mark.parametrize(
    ("kind", "axes"),
    [("ome", axes) for axes in ("TZCYX", "CTZYX", "ZCYXS", "CSYX", "YX")]
    + [("imagej", axes) for axes in ("TZCYX", "TCYX", "ZYXS", "YX")],
)
def test_hyperstacks(kind, axes):
    lengths = {"T": 4, "Z": 5, "C": 2, "Y": 6, "X": 7, "S": 3}
    pixels = noise(np.random.default_rng(4), [lengths[axis] for axis in axes], "u1")
    with opened(encoded(pixels, "cpu", axes=axes, **{kind: True})) as file:
        assert (file.series[0].kind, file.series[0].axes) == (kind, axes)
        same(file.asarray(), pixels)


@pytest.mark.parametrize("kind", ["ome", "imagej"])
def test_calibration_and_names(kind):
    options = {"axes": "TZCYX", "metadata": CALIBRATION, "description": "a\x01]]>\r\n", kind: True}
    data = encoded(np.zeros((2, 2, 2, 3, 5), "u2"), "cpu", **options)
    ours = wx.open(data).metadata
    assert ours["pixel_size"] == pytest.approx(CALIBRATION["pixel_size"], rel=1e-12)
    assert ours["units"] == CALIBRATION["units"]
    with opened(data) as file:
        if kind == "imagej":
            theirs = file.imagej_metadata
            assert theirs["Labels"] == CALIBRATION["channel_names"] * 4
            assert (theirs["Info"], theirs["unit"], theirs["spacing"]) == ("a\x01]]>\r\n", "um", 2)
            assert file.pages[0].tags["YResolution"].value == (40, 13)
        else:
            root = ElementTree.fromstring(file.ome_metadata)
            names = [channel.get("Name") for channel in root.iterfind(".//{*}Channel")]
            assert names == CALIBRATION["channel_names"]
            assert root.find(".//{*}Description").text == "a\u2401]]>\r\n"
            assert root.find(".//{*}Pixels").get("PhysicalSizeY") == "0.325"


@pytest.mark.parametrize("cog", [False, True])
@pytest.mark.parametrize(
    ("code", "transform"),
    [
        (4326, (0.1, 0, 10, 0, -0.1, 50)),
        (7844, (0.1, 0, 130, 0, 0.1, -30)),
        (4087, (30, 1, 500, 2, -30, 900)),
        (32633, (10, 0, 5e5, 0, -10, 4e6)),
    ],
)
def test_gdal_reads_maps(code, transform, cog, tmp_path):
    rasterio = pytest.importorskip("rasterio")
    pixels = noise(np.random.default_rng(5), (5, 40, 50), "i2")
    metadata = {"transform": transform, "crs": f"EPSG:{code}", "nodata": -9999}
    options = {"tile": (16, 16), "levels": "all", "compression": "zlib", "predictor": True}
    wx.write(tmp_path / "a.tif", pixels, device="cpu", cog=cog, metadata=metadata, **options)
    with rasterio.open(tmp_path / "a.tif") as file:
        same(file.read(), pixels)
        assert (file.crs.to_epsg(), file.transform[:6], file.nodata) == (code, transform, -9999)
        assert file.crs.is_geographic == (code in (4326, 7844))
        assert file.overviews(1) == [2, 4]
        assert (file.tags(ns="IMAGE_STRUCTURE").get("LAYOUT") == "COG") == cog


@pytest.mark.parametrize("bigtiff", [False, True])
def test_the_order_of_a_cog(bigtiff, device):
    pixels = noise(np.random.default_rng(6), (40, 50, 3), "u1")
    data = encoded(pixels, device, cog=True, tile=(16, 16), bigtiff=bigtiff)
    with opened(data) as file:
        same(file.asarray(), pixels)
        pages = list(file.pages)
    tiles = [t for p in pages[::-1] for t in zip(p.dataoffsets, p.databytecounts, strict=True)]
    places = [page.offset for page in pages] + [offset for offset, _ in tiles]
    assert len(pages) == 3
    assert places == sorted(places)
    for offset, size in tiles:
        assert int.from_bytes(data[offset - 4 : offset], "little") == size
        assert data[offset + size - 4 : offset + size] == data[offset + size : offset + size + 4]

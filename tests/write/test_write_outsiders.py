"""What warpix writes, as GDAL, rio-cogeo, OpenSlide, the OME schema and tifffile read it."""

from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile

import warpix as wx
from support.command import run
from support.written import needs_codecs

SEEDS = range(8)
COMPRESSIONS = ["none", "lzw", "deflate", "packbits", "zstd"]
HOSTILE = [
    '"/><Channel ID="x',
    "a<b&c>'d",
    "]]><!--",
    "&amp;",
    "é 日本 🙂",
    "%s%n",
    "a=b\\u0041",
    "</OME>",
]


def contents(random, shape, dtype):
    """Noise that fills the type, or one value."""
    if random.random() < 0.25:
        return np.full(shape, 7, dtype)
    if np.dtype(dtype).kind == "f":
        return random.normal(0, 1000, shape).astype(dtype)
    limits = np.iinfo(dtype)
    return random.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def sides(random, seed, most):
    return (1, 1) if seed == 0 else tuple(int(side) for side in random.integers(1, most, 2))


def pick(random, choices):
    return choices[random.integers(len(choices))]


def assert_valid_cog(path):
    cogeo = pytest.importorskip("rio_cogeo.cogeo")
    assert cogeo.cog_validate(path, strict=True, quiet=True) == (True, [], [])


@pytest.mark.parametrize("seed", SEEDS)
def test_gdal_reads_a_cog(tmp_path, device, seed):
    rasterio = pytest.importorskip("rasterio")
    random, path = np.random.default_rng(seed), tmp_path / "a.tif"
    size = (530, 600) if seed == 1 else sides(random, seed, 200)
    dtype = "u1" if seed == 1 else pick(random, ["u1", "i2", "u2", "i4", "f4", "f8"])
    bands = contents(random, (1 if seed == 1 else pick(random, [1, 3, 5]), *size), dtype)
    facts = {
        "transform": (0.5, pick(random, [0, 0.125]), 10, 0, -0.25, 50),
        "crs": pick(random, ["EPSG:4326", "EPSG:32633", "EPSG:3857"]),
        "nodata": 3,
    }
    options = {"compression": pick(random, COMPRESSIONS), "tile": (64, 64), "metadata": facts}
    pixels, layout = (bands, "CHW") if seed % 2 else (bands.transpose(1, 2, 0), "HWC")
    wx.write(path, pixels, cog=True, layout=layout, **options, device=device)
    with rasterio.open(path) as file:
        assert (file.crs.to_string(), file.nodata) == (facts["crs"], 3)
        assert file.transform[:6] == facts["transform"]
        assert len(file.overviews(1)) == max(0, np.ceil(np.log2(max(size) / 64)))
        np.testing.assert_array_equal(file.read(), bands, strict=True)
    assert_valid_cog(path)


def test_a_cog_of_gdal_stays_a_cog(tmp_path, device):
    rasterio = pytest.importorskip("rasterio")
    old, new = tmp_path / "a.tif", tmp_path / "b.tif"
    bands = np.indices((2, 520, 600)).sum(0).astype("u2")
    facts = {"count": 2, "height": 520, "width": 600, "dtype": "uint16", "crs": "EPSG:32633"}
    transform = rasterio.Affine(10, 0, 5000, 0, -10, 9000)
    with rasterio.open(old, "w", "COG", blocksize=256, transform=transform, **facts) as file:
        file.write(bands)
        file.set_band_description(2, "red & <near>")
    run("convert", old, new, "--compression=packbits", "--device", device)
    with rasterio.open(new) as file:
        assert (file.overviews(1), file.block_shapes[0]) == ([2, 4], (256, 256))
        assert (file.transform, file.descriptions[1]) == (transform, "red & <near>")
        np.testing.assert_array_equal(file.read(), bands)
    assert_valid_cog(new)


@pytest.mark.parametrize("compression", ["none", "lzw", "deflate", "jpeg"])
def test_openslide_reads_a_pyramid(tmp_path, device, compression):
    openslide = pytest.importorskip("openslide")
    path = tmp_path / "a.tif"
    rows, columns = np.mgrid[:50, :70]
    smallest = np.dstack([rows * 5, columns * 3, rows + columns]).astype("u1")
    pixels = smallest.repeat(4, 0).repeat(4, 1)
    facts = {"pixel_size": {"Y": 0.25, "X": 0.25}, "units": {"Y": "µm", "X": "µm"}}
    options = {"compression": compression, "tile": (64, 64), "levels": 3, "metadata": facts}
    wx.write(path, pixels, **options, device=device)
    with openslide.OpenSlide(path) as slide:
        assert slide.level_dimensions == ((280, 200), (140, 100), (70, 50))
        assert float(slide.properties["openslide.mpp-x"]) == pytest.approx(0.25)
        for level, size in enumerate(slide.level_dimensions):
            seen = np.asarray(slide.read_region((0, 0), level, size), int)[..., :3]
            error = abs(seen - pixels[:: 2**level, :: 2**level])
            assert error.mean() < 3 if compression == "jpeg" else not error.any()


@pytest.fixture(scope="module")
def ome_schema():
    xmlschema = pytest.importorskip("xmlschema")
    package = find_spec("ome_types")
    if not package:
        pytest.skip("needs ome-types, which ships the OME schema")
    return xmlschema.XMLSchema(Path(package.origin).with_name("ome-2016-06.xsd"), allow="local")


def hyperstack(random, seed, letters, dtypes):
    shape = (*(int(n) for n in random.integers(2, 4, len(letters))), *sides(random, seed, 50))
    pixels = contents(random, shape, pick(random, dtypes))
    names = [HOSTILE[(seed + i) % len(HOSTILE)] for i in range(shape[letters.index("C")])]
    facts = {
        "pixel_size": {"T": 1.5, "Z": 2.0, "Y": 0.125, "X": 0.25},
        "units": {"T": "s", "Z": "µm", "Y": "µm", "X": "µm"},
        "channel_names": names,
        "description": "\n".join(["images=99", *HOSTILE]),
    }
    return pixels, facts


def assert_series(file, kind, axes, pixels):
    assert [(series.kind, series.axes) for series in file.series] == [(kind, axes)]
    np.testing.assert_array_equal(file.asarray(), pixels, strict=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_ome_xml_is_valid_and_text_stays_text(tmp_path, device, ome_schema, seed):
    random, path = np.random.default_rng(seed), tmp_path / "a.ome.tif"
    letters = "".join(random.permutation(list("TZC")))
    pixels, facts = hyperstack(random, seed, letters, ["u1", "i1", "u2", "i4", "f4", "f8"])
    options = {"compression": pick(random, COMPRESSIONS), "axes": letters + "YX"}
    if seed % 2:
        options |= {"tile": (16, 16), "levels": "all"}
    wx.write(path, pixels, metadata=facts, **options, device=device)
    with tifffile.TiffFile(path) as file:
        assert_series(file, "ome", letters + "YX", pixels)
        root = ElementTree.fromstring(file.ome_metadata)
    ome_schema.validate(root)
    assert [c.get("Name") for c in root.iterfind(".//{*}Channel")] == facts["channel_names"]
    assert root.findtext(".//{*}Description") == facts["description"]
    found = root.find(".//{*}Pixels")
    assert [float(found.get(f"PhysicalSize{axis}")) for axis in "ZYX"] == [2, 0.125, 0.25]
    assert float(found.get("TimeIncrement")) == 1.5


def test_characters_that_xml_cannot_hold_leave_it_valid(tmp_path, ome_schema):
    path = tmp_path / "a.ome.tif"
    facts = {"channel_names": ["a\x01b\uffff", "tab\tline\n"], "description": "\x1b[0m\r"}
    wx.write(path, np.zeros((2, 4, 5), "u1"), axes="CYX", metadata=facts, device="cpu")
    root = ElementTree.fromstring(tifffile.tiffcomment(path))
    ome_schema.validate(root)
    assert root.findall(".//{*}Channel")[1].get("Name") == "tab\tline\n"


@pytest.mark.parametrize("seed", SEEDS)
def test_imagej_metadata_also_after_a_conversion(tmp_path, device, seed):
    needs_codecs()
    random, path = np.random.default_rng(seed), tmp_path / "a.tif"
    pixels, facts = hyperstack(random, seed, "TZC", ["u1", "u2", "i2", "f4"])
    wx.write(path, pixels, imagej=True, axes="TZCYX", metadata=facts, device=device)
    assert run("convert", path, tmp_path / "b.tif", "--compression=lzw", "--device=cpu")[1] == ""
    for name in ("a.tif", "b.tif"):
        with tifffile.TiffFile(tmp_path / name) as file:
            assert_series(file, "imagej", "TZCYX", pixels)
            found = file.imagej_metadata
            assert (found["spacing"], found["finterval"], found["unit"]) == (2, 1.5, "um")
            assert file.pages[0].resolution == (4, 8)
            assert found["Labels"] == facts["channel_names"] * (pixels.shape[0] * pixels.shape[1])
            assert found["Info"] == facts["description"]

"""Names and steps in every kind of TIFF, and images of one bit."""

import io
import json
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from PIL import Image

import warpix as wx
from support.command import run
from support.written import encoded, needs_codecs, opened, same, scattered

NAMES = ['a "b", \\', "mibi.<µ&amp;😀>", "]}"]
FACTS = {
    "pixel_size": {"T": 2, "Z": 1e-5, "Y": 0.3, "X": 0.1},
    "units": {"T": "s", "Y": "µm", "X": "nm"},
    "channel_names": NAMES,
}
CELLS = np.arange(2 * 2 * 3 * 20 * 24, dtype="u2").reshape(2, 2, 3, 20, 24)


@pytest.fixture(autouse=True)
def _in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("description", [None, "mine"])
def test_a_shaped_file_keeps_names_and_steps(description):
    wx.write("a.tif", CELLS, axes="TZCYX", metadata=FACTS, name="well 1", description=description)
    with tifffile.TiffFile("a.tif") as file:
        assert (file.series[0].name, file.series[0].axes) == ("well 1", "TZCYX")
        assert file.shaped_metadata[0].items() >= FACTS.items()
    with wx.open("a.tif") as file:
        assert file.metadata.items() >= FACTS.items()
        wx.write("b.tif", CELLS[0, 0, :2], metadata=file.metadata)
    with tifffile.TiffFile("b.tif") as file:
        assert "channel_names" not in file.shaped_metadata[0]
        assert not any("well 1" in tag.value for tag in file.pages[0].tags.getall(270))


def test_names_and_steps_pass_from_kind_to_kind():
    name = 'a <"well"> µ'
    facts = FACTS | {"units": FACTS["units"] | {"Z": "mm"}}
    wx.write("0.ome.tif", CELLS, axes="TZCYX", metadata=facts, name=name)
    assert run("convert", "0.ome.tif", "1.tif", "--kind", "shaped")[1] == ""
    assert run("convert", "1.tif", "2.tif", "--compression", "lzw")[1] == ""
    assert run("convert", "2.tif", "3.ome.tif")[1] == ""
    assert tifffile.tiffcomment("3.ome.tif") == tifffile.tiffcomment("0.ome.tif")
    with tifffile.TiffFile("3.ome.tif") as file:
        assert file.series[0].name == name


def test_gdal_sees_the_names_of_bands():
    rasterio = pytest.importorskip("rasterio", reason="it is the reader")
    facts = {"channel_names": NAMES, "crs": 32633, "transform": (10, 0, 5, 0, -10, 7)}
    wx.write("a.tif", CELLS[0, 0], cog=True, metadata=facts)
    assert run("convert", "a.tif", "b.tif")[1] == ""
    for name in "a.tif", "b.tif":
        with rasterio.open(name) as file, wx.open(name) as ours:
            assert list(file.descriptions) == ours.metadata["channel_names"] == NAMES
            same(file.read(), CELLS[0, 0])


@pytest.mark.parametrize(
    "members",
    [
        '"pixel_size": 3, "units": "mm", "channel_names": "a"',
        '"pixel_size": {}, "units": {"X": "mm"}, "channel_names": [1, "a"]',
        '"pixel_size": {"Q": 1}, "other": {"X": 2}, "channel_names": [',
    ],
)
def test_members_of_other_meanings_are_no_metadata(members):
    text = f'{{"shape": [20, 24], {members}}}'
    tifffile.imwrite("a.tif", CELLS[0, 0, 0], description=text, metadata=None)
    with wx.open("a.tif") as file:
        assert file.metadata == {"description": text}


@pytest.mark.parametrize(
    ("shape", "photometric"),
    [((3, 5, 6), "rgb"), ((2, 4, 5, 6), "rgb"), ((3, 5, 3), "rgb"), ((5, 6, 3), "minisblack")],
)
def test_photometric_places_the_samples_as_in_tifffile(shape, photometric):
    pixels, theirs = np.zeros(shape, "u1"), io.BytesIO()
    tifffile.imwrite(theirs, pixels, photometric=photometric)
    ours = opened(wx.encode(pixels, "tiff", photometric=photometric))
    assert ours.pages[0].shaped == opened(theirs.getvalue()).pages[0].shaped


def test_pillow_gets_its_images_back():
    grey = Image.fromarray(CELLS[0, 0, 0].astype("u1"))
    for image in grey.convert("1"), Image.merge("LA", (grey, grey.rotate(90))):
        back = Image.open(io.BytesIO(wx.encode(image, "tiff")))
        assert (back.mode, back.tobytes()) == (image.mode, image.tobytes())


@pytest.mark.parametrize("compression", ["none", "packbits", "lzw", "zlib", "zstd"])
def test_bool_takes_one_bit(device, compression):
    needs_codecs()
    rng = np.random.default_rng(len(compression))
    for shape, options in [
        ((1, 1), {}),
        ((2, 9, 3), {"rowsperstrip": 4, "predictor": True}),
        ((2, 35, 41), {"tile": (16, 32), "levels": 2, "layout": "CHW"}),
        ((2, 35, 41), {"rowsperstrip": 5, "levels": 2, "ome": True}),
    ]:
        mask = rng.random(shape) < 0.5
        where = {"device": "cpu"} if device == "cpu" else {}
        given = scattered(rng, mask, device)
        with opened(wx.encode(given, "tiff", compression=compression, **where, **options)) as file:
            assert file.pages[0].bitspersample == 1
            same(file.asarray(), mask)
            if "levels" in options:
                same(file.series[0].levels[1].asarray(), mask[:, ::2, ::2])


def test_bool_as_samples_is_refused(device):
    with pytest.raises(ValueError, match=r"bool.*uint8"):
        encoded(np.ones((4, 5, 3), bool), device, layout="HWC")


@pytest.mark.parametrize("photometric", [0, 1])
def test_a_fax_is_converted(device, photometric):
    image = Image.fromarray(np.random.default_rng(0).random((37, 53)) < 0.3)
    image.save("a.tif", compression="group4", tiffinfo={262: photometric})
    assert run("convert", "a.tif", "b.tif", "--device", device)[1] == ""
    with Image.open("a.tif") as before, Image.open("b.tif") as after:
        assert (after.mode, after.tobytes()) == ("1", before.tobytes())


def test_convert_keeps_a_description_that_only_mentions_ome():
    tifffile.imwrite("a.tif", CELLS[0, 0, 0], description="<HOME> is the origin")
    run("convert", "a.tif", "b.tif")
    with tifffile.TiffFile("b.tif") as file:
        assert file.pages[0].description == "<HOME> is the origin"
        assert json.loads(file.pages[0].description1)["shape"] == [20, 24]


def test_convert_keeps_the_members_of_tifffiles_description():
    mine = {"exposure": 3, "units": "mm", "notes": {"a": ['},"', [1, 2]], "shape": None}, "z": "\\"}
    mine |= {"pixel_size": {"x": 1}, "channel_names": [488, 561]}
    tifffile.imwrite("a.tif", CELLS[0, 0], photometric="minisblack", metadata=mine)
    assert run("convert", "a.tif", "b.tif", "--index", "1")[1] == ""
    with tifffile.TiffFile("b.tif") as file:
        assert file.shaped_metadata == ({"shape": [20, 24], "axes": "YX"} | mine,)


@pytest.mark.parametrize("kind", [{}, {"ome": True}, {"imagej": True}, {"cog": True}])
@pytest.mark.parametrize(
    "text", ['<?xml version="1.0"?><OME><Image/></OME>', "ImageJ=1\nimages=9", '{"shape": [9]}']
)
def test_a_given_description_is_never_dropped(kind, text):
    with opened(wx.encode(CELLS[0, 0, 0], "tiff", description=text, **kind)) as file:
        same(file.asarray(), CELLS[0, 0, 0])
        if "ome" in kind:
            assert ElementTree.fromstring(file.ome_metadata).findtext(".//{*}Description") == text
        elif "imagej" in kind:
            assert file.imagej_metadata["Info"] == text
        else:
            assert text in (file.pages[0].description, file.pages[0].description1)


def test_a_description_need_not_be_utf8():
    assert (
        opened(wx.encode(CELLS[0, 0, 0], "tiff", description=b"\xb5m")).pages[0].description == "µm"
    )


def test_a_data_array_gives_its_axes():
    xr = pytest.importorskip("xarray", reason="it makes the array")
    narrow = xr.DataArray(CELLS[0, 0, :, :, :4], dims=("t", "y", "x"))
    assert opened(wx.encode(narrow, "tiff")).series[0].axes == "TYX"


def test_a_jpegs_axes_and_layout_must_agree():
    pixels = np.zeros((3, 8, 3), "u1")
    assert Image.open(io.BytesIO(wx.encode(pixels, "jpeg", axes="syx"))).size == (3, 8)
    with pytest.raises(ValueError, match="contradicts"):
        wx.encode(pixels, "jpeg", axes="YXS", layout="CHW")


def test_names_without_an_axis_are_not_lost_silently():
    tifffile.imwrite("a.tif", CELLS[0, :, 0], metadata={"channel_names": ["a", "b"]})
    assert "channel names are left out" in run("convert", "a.tif", "b.tif")[1]

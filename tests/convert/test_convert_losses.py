"""What a conversion leaves out is named in a warning, and is never lost in place."""

import warnings
from pathlib import Path

import numpy as np
import pytest
import tifffile

import warpix as wx
from support.command import run
from support.tiff_samples import values
from support.tiffs import Raw, page, tiff

FRAMES = values((5, 32, 32), "u1")
SUBFILE, DESCRIPTION, NAME, TIME, COLOURS = 254, 270, 285, 306, 320
IMAGEJ = "ImageJ=1.53\nimages=2\nframes=2\n"
OME = (
    '<?xml version="1.0"?><OME><Image><Pixels DimensionOrder="XYZCT" Type="uint8" SizeX="32" '
    'SizeY="32" SizeZ="1" SizeC="1" SizeT="2"><TiffData IFD="0" PlaneCount="2"/></Pixels></Image>'
    "</OME>"
)


@pytest.fixture(autouse=True)
def _in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stack(count, tags, *more):
    """`tags` has those of each page that has any."""
    return tiff(*(page(FRAMES[i], tags=tags.get(i)) for i in range(count)), *more)


def with_sub_page(description):
    second = page(FRAMES[1])
    second.levels = [page(FRAMES[2, :7, :9])]
    return tiff(page(FRAMES[0], tags={DESCRIPTION: description}), second)


def ramp(step):
    return tuple(range(0, 768 * step, step))


LOSSES = {
    "frames that OME does not list": (stack(5, {0: {DESCRIPTION: OME}}), "series 0 of its 2"),
    "a picture after ImageJ's": (
        stack(2, {0: {DESCRIPTION: IMAGEJ}}, page(FRAMES[2, :9])),
        "series 0 of its 2",
    ),
    "a damaged page after OME's": (
        stack(3, {0: {DESCRIPTION: OME}, 2: {258: Raw(3, 9, 1 << 30)}}),
        "damaged pages",
    ),
    "a mask": (
        stack(1, {}, page(FRAMES[1] > 99, tags={SUBFILE: 4, 262: 4})),
        "series 0 of its 2",
    ),
    "a smaller picture": (stack(1, {}, page(FRAMES[1, :16, :16])), "not marked as overviews"),
    "a SubIFD in ImageJ": (with_sub_page(IMAGEJ), "SubIFDs"),
    "a SubIFD in OME": (with_sub_page(OME), "SubIFDs"),
    "descriptions": (stack(3, {i: {DESCRIPTION: f"t={i}"} for i in range(3)}), "descriptions"),
    "one description": (stack(5, {3: {DESCRIPTION: "blurred"}}), "descriptions"),
    "names": (stack(3, {i: {NAME: f"well {i}"} for i in range(3)}), "PageName"),
    "times": (stack(2, {i: {TIME: f"2020:01:01 00:00:0{i}"} for i in range(2)}), "DateTime"),
    "a grey page's colours": (stack(1, {0: {COLOURS: ramp(80)}}), "colour table"),
    "palettes": (stack(2, {i: {262: 3, COLOURS: ramp(70 + i)} for i in range(2)}), "ColorMap"),
    "one inverted page": (stack(5, {3: {262: 0}}), "Photometric"),
    "ImageJ's calibration": (stack(2, {0: {DESCRIPTION: IMAGEJ + "cf=0\nc0=5\n"}}), "settings"),
    "a vendor's tag": (stack(1, {0: {51123: b"private"}}), "tags left out"),
}


@pytest.mark.parametrize("kind", LOSSES)
def test_a_loss_is_named_and_refused_in_place(kind):
    data, words = LOSSES[kind]
    Path("a.tif").write_bytes(data)
    assert words in run("convert", "a.tif", "b.tif", "--device=cpu")[1]
    said = run("convert", "a.tif", "a.tif", "--device=cpu", "--overwrite", status=1)[1]
    assert words in said
    assert "would lose" in said
    with pytest.warns(UserWarning, match=words):
        wx.write("b.tif", wx.open("a.tif"), device="cpu")
    with pytest.raises(ValueError, match=words):
        wx.write("a.tif", wx.open("a.tif"), device="cpu")
    assert Path("a.tif").read_bytes() == data
    assert {path.name for path in Path().iterdir()} == {"a.tif", "b.tif"}


def test_a_page_or_a_file_object_does_not_replace_its_file():
    data = stack(5, {0: {DESCRIPTION: OME}})
    Path("a.tif").write_bytes(data)
    with pytest.raises(ValueError, match="one of its pages"):
        wx.write("a.tif", wx.open("a.tif").pages[1])
    with Path("a.tif").open("rb") as file, pytest.raises(ValueError, match="would lose"):
        wx.write("a.tif", wx.open(file))
    assert Path("a.tif").read_bytes() == data


def test_a_second_description_is_named():
    data = stack(1, {0: {DESCRIPTION: "first", DESCRIPTION + 1: "second"}})
    Path("a.tif").write_bytes(data.replace(b"\x0f\x01\x02\0", b"\x0e\x01\x02\0"))
    assert "second description" in run("convert", "a.tif", "b.tif", "--device=cpu")[1]


def test_a_jpeg_names_the_tags_and_colours_that_it_lacks():
    Path("a.tif").write_bytes(stack(1, {0: {NAME: "well 1", COLOURS: ramp(80)}}))
    said = run("convert", "a.tif", "b.jpg", "--device=cpu")[1]
    assert "PageName" in said
    assert "colour table" in said


def test_only_the_pages_that_are_read_count():
    Path("a.tif").write_bytes(stack(5, {3: {DESCRIPTION: "blurred"}}))
    assert run("convert", "a.tif", "b.tif", "--device=cpu", "--index", "0:3")[1] == ""
    assert "descriptions" in run("convert", "a.tif", "c.tif", "--device=cpu", "--index", "1::2")[1]


WHOLE = {
    "shaped": lambda: tifffile.imwrite("a.tif", FRAMES, description="mine"),
    "ome": lambda: tifffile.imwrite("a.tif", FRAMES, ome=True),
    "imagej": lambda: tifffile.imwrite("a.tif", FRAMES, imagej=True),
    "pyramid": lambda: wx.write("a.tif", FRAMES, ome=True, tile=(16, 16), levels=2),
    "more frames than declared": lambda: Path("a.tif").write_bytes(
        stack(5, {0: {DESCRIPTION: IMAGEJ}})
    ),
    "the same tags on each page": lambda: Path("a.tif").write_bytes(
        stack(5, {i: {DESCRIPTION: "the same", NAME: "one name"} for i in range(5)})
    ),
}


@pytest.mark.parametrize("kind", WHOLE)
def test_a_file_that_loses_nothing_is_replaced(device, kind):
    WHOLE[kind]()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for compression in ("deflate", None):
            wx.write("a.tif", wx.open("a.tif"), device=device, compression=compression)
    np.testing.assert_array_equal(tifffile.imread("a.tif"), FRAMES)

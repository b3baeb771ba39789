"""What a conversion leaves out is named in a warning, and is never lost in place."""

import io
import warnings
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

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


def with_overview(tags, nested):
    full, small = page(FRAMES[0]), page(FRAMES[1, :16, :16], tags={SUBFILE: 1} | tags)
    full.levels = [small] * nested
    return tiff(full, *[small] * (not nested))


def written(pixels=FRAMES[0], **options):
    out = io.BytesIO()
    tifffile.imwrite(out, pixels, **options)
    return out.getvalue()


def imagej(settings, unit):
    text = "ImageJ=1.53\n" + settings
    return written(description=text, metadata=None, resolution=(5, 4), resolutionunit=unit)


def doubles(tags):
    return written(extratags=[(code, "d", len(each), each) for code, each in tags.items()])


LOSSES = {
    "an overview's description": (with_overview({DESCRIPTION: "note"}, False), "descriptions"),
    "a SubIFD's description": (with_overview({DESCRIPTION: "note"}, True), "descriptions"),
    "an overview's artist": (with_overview({315: "Ann"}, False), "Artist"),
    "a SubIFD's artist": (with_overview({315: "Ann"}, True), "Artist"),
    "text after a NUL": (
        written(metadata=None, extratags=[(270, 2, None, b"one\0two\0")]),
        "after a NUL",
    ),
    "a later text like a shape": (stack(2, {1: {DESCRIPTION: "shape=round"}}), "descriptions"),
    "page numbers": (stack(2, {i: {297: (i + 3, 9)} for i in range(2)}), "PageNumber"),
    "nodata for each band": (stack(1, {0: {42113: "0 0 255"}}), "nodata"),
    "units": (stack(2, {i: {296: 2 + i} for i in range(2)}), "ResolutionUnit"),
    "ImageJ's loop": (stack(2, {0: {DESCRIPTION: IMAGEJ + "loop=true\n"}}), "such as loop"),
    "ImageJ's nm in cm": (imagej("unit=nm\n", "CENTIMETER"), "resolution tags"),
    "ImageJ's microns in cm": (imagej("unit=micron\n", "CENTIMETER"), "resolution tags"),
    "OME's bits": (written(ome=True, metadata={"SignificantBits": 7}), "OME-XML"),
    "dpi beside OME's size": (
        written(ome=True, metadata={"PhysicalSizeX": 2}, resolution=(300, 300)),
        "resolution tags",
    ),
    "more tie points": (doubles({33550: (1, 1, 0), 33922: tuple(range(12))}), "tie points"),
    "frames that OME does not list": (stack(5, {0: {DESCRIPTION: OME}}), "series 0 of its 2"),
    "a picture after ImageJ's": (
        stack(2, {0: {DESCRIPTION: IMAGEJ}}, page(FRAMES[2, :9])),
        "series 0 of its 2",
    ),
    "a damaged page after OME's": (
        stack(3, {0: {DESCRIPTION: OME}, 2: {258: Raw(3, 9, 1 << 30)}}),
        "damaged pages",
    ),
    "a mask of another size": (
        stack(1, {}, page(FRAMES[1, 1:] > 99, tags={SUBFILE: 4, 262: 4})),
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


def replaced(data):
    """Converts a file in place, which must not warn, and returns the new one."""
    Path("a.tif").write_bytes(data)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        wx.write("a.tif", wx.open("a.tif"), device="cpu")
    return tifffile.TiffFile(io.BytesIO(Path("a.tif").read_bytes()))


KEPT_TAGS = {
    "an aspect ratio": (written(resolution=(204, 98), resolutionunit="NONE"), [282, 283, 296]),
    "ImageJ without a unit": (imagej("", "NONE"), [282, 283, 296]),
    "software": (written(software="Scanner 4.2"), [305]),
    "a page number": (stack(1, {0: {297: (3, 10)}}), [297]),
    "ranges": (stack(1, {0: {280: 5, 281: 200, 340: 1, 341: 99}}), [280, 281, 340, 341]),
    "heights": (doubles({33550: (1, 1, 0.25), 33922: (0, 0, 0, 10, 20, 99)}), [33550, 33922]),
    "heights in a matrix": (
        doubles({34264: (1, 2, 0, 3, 4, 5, 0, 6, 0, 0, 7, 8, 0, 0, 0, 1)}),
        [34264],
    ),
    "a scale without a tie point": (doubles({33550: (2, 3, 0)}), [33550]),
}


@pytest.mark.parametrize("kind", KEPT_TAGS)
def test_tags_keep_their_values(kind):
    data, codes = KEPT_TAGS[kind]
    with tifffile.TiffFile(io.BytesIO(data)) as old, replaced(data) as new:
        for code in codes:
            assert new.pages[0].tags[code].value == old.pages[0].tags[code].value


def test_an_aspect_ratio_and_heights_follow_the_pixels():
    Path("a.tif").write_bytes(KEPT_TAGS["an aspect ratio"][0])
    run("convert", "a.tif", "b.tif", "--device=cpu", "--index", "::2,::4")
    assert "aspect ratio" in run("convert", "a.tif", "b.jpg", "--device=cpu")[1]
    Path("a.tif").write_bytes(KEPT_TAGS["heights"][0])
    run("convert", "a.tif", "c.tif", "--device=cpu", "--region", "2,3,8,8")
    with tifffile.TiffFile("b.tif") as thinned, tifffile.TiffFile("c.tif") as cropped:
        assert thinned.pages[0].resolution == (51, 49)
        assert cropped.pages[0].tags[33922].value == (0, 0, 0, 13, 18, 99)


@pytest.mark.parametrize("text", ["shape=round; sample 17", "shape=(3, 4) cm", '{"shape": "oval"}'])
def test_a_text_that_only_looks_like_a_shape_is_kept(text):
    with replaced(stack(1, {0: {DESCRIPTION: text}})) as new:
        assert new.pages[0].description1 == text


def test_one_plane_keeps_its_steps():
    steps = {"PhysicalSizeZ": 4, "TimeIncrement": 3}
    with replaced(written(ome=True, metadata=steps | {"SignificantBits": 8})) as new:
        assert (
            steps.items() <= tifffile.xml2dict(new.ome_metadata)["OME"]["Image"]["Pixels"].items()
        )
    steps = {"unit": "um", "spacing": 2.5, "finterval": 3}
    with replaced(written(imagej=True, metadata=steps)) as new:
        assert steps.items() <= new.imagej_metadata.items()


def test_a_software_tag_does_not_claim_a_vendors_layout():
    Path("a.tif").write_bytes(written(software="PerkinElmer-QPI", metadata=None))
    assert "Software" in run("convert", "a.tif", "a.tif", "--device=cpu", "--overwrite")[1]
    with tifffile.TiffFile("a.tif") as new:
        assert not new.is_qpi


def photo(before=b"", after=b""):
    out = io.BytesIO()
    Image.fromarray(FRAMES[0]).save(out, "jpeg", progressive=True, comment="one")
    return out.getvalue()[:2] + before + out.getvalue()[2:] + after


JPEG_LOSSES = {
    "a video": (photo(after=b"\0\0\0\x18ftypmp42"), "end marker"),
    "a second JPEG": (photo(after=photo()), "end marker"),
    "a vendor's segment": (photo(before=b"\xff\xe5\0\x06data"), "segments"),
    "a second comment": (photo(before=b"\xff\xfe\0\x05two"), "comments"),
}


@pytest.mark.parametrize("kind", JPEG_LOSSES)
def test_a_jpegs_loss_is_named_and_refused_in_place(kind):
    data, words = JPEG_LOSSES[kind]
    Path("a.jpg").write_bytes(data)
    assert words in run("convert", "a.jpg", "b.tif", "--device=cpu")[1]
    assert words in run("convert", "a.jpg", "a.jpg", "--device=cpu", "--overwrite", status=1)[1]
    assert Path("a.jpg").read_bytes() == data


def test_padding_after_a_jpeg_is_no_loss():
    Path("a.jpg").write_bytes(photo(after=bytes(100_000)))
    assert run("convert", "a.jpg", "a.jpg", "--device=cpu", "--overwrite")[1] == ""


@pytest.mark.parametrize("driver", ["GTiff", "COG"])
@pytest.mark.parametrize("crs", ["EPSG:32633", "EPSG:32633+5773"])
def test_gdals_files_are_replaced(driver, crs):
    rasterio = pytest.importorskip("rasterio")
    facts = {"count": 1, "height": 32, "width": 32, "dtype": "uint8", "crs": crs, "nodata": 0}
    facts["transform"] = rasterio.Affine(10, 0, 5000, 0, -20, 9000)
    with rasterio.open("old.tif", "w", driver=driver, **facts) as old:
        old.write(FRAMES[:1])
        old.build_overviews([2, 4], rasterio.enums.Resampling.average)
    replaced(Path("old.tif").read_bytes()).close()
    with rasterio.open("old.tif") as old, rasterio.open("a.tif") as new:
        assert (new.crs, new.transform, new.scales) == (old.crs, old.transform, old.scales)


def tifffile_pyramid():
    with tifffile.TiffWriter("a.tif") as writer:
        writer.write(FRAMES, subifds=1, resolution=(8, 8), metadata={"who": "me"})
        writer.write(FRAMES[:, ::2, ::2], subfiletype=1, resolution=(4, 4), metadata={"who": "me"})


def pillow_stack():
    first, *others = map(Image.fromarray, FRAMES)
    first.save("a.tif", save_all=True, append_images=others, dpi=(300, 300))


WHOLE = {
    "tifffile's pyramid": tifffile_pyramid,
    "Pillow's stack": pillow_stack,
    "shaped pyramid": lambda: wx.write("a.tif", FRAMES, tile=(16, 16), levels=2),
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

"""A conversion to PNG keeps what a PNG can hold, and names the rest."""

import io
import warnings

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

import warpix as wx
from support import png_files
from support.command import create, run, tree
from support.images import encode, jpeg, picture, pillow
from support.written import same


def tiff(pixels, **options):
    tifffile.imwrite(file := io.BytesIO(), pixels, metadata=None, **options)
    return file.getvalue()


def converted(data, device, **options):
    """The new file, and the text of the warnings."""
    with wx.open(data, device=device) as source, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        wx.write(file := io.BytesIO(), source, format="png", **options)
    return file.getvalue(), " ".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize("kind", png_files.KINDS)
def test_every_kind_of_png_looks_the_same_afterwards(kind, device):
    source, _ = png_files.random_png(0, *kind, 9, 14)
    data, warned = converted(source, device)
    assert not warned
    for options in ({}, {"mode": "RGBA"}):
        options |= {"device": "cpu", "full_depth": True}
        same(wx.read(data, **options), wx.read(source, **options).numpy())


def test_a_jpeg_keeps_its_metadata(device):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif = Image.Exif()
    exif[274], exif[271] = 6, "maker"
    source = jpeg(picture(20, 30), icc_profile=profile, exif=exif, dpi=(254, 127), comment="note")
    data, warned = converted(source, device)
    image = Image.open(io.BytesIO(data))
    same(image, pillow(source))
    assert (dict(image.getexif()), warned) == (dict(exif), "")
    assert [image.info[key] for key in ("icc_profile", "dpi", "Comment")] == [
        profile,
        (254, 127),
        "note",
    ]


COLORMAP = np.arange(768, dtype=np.uint16).reshape(3, 256) * 7 % 256 * 257


@pytest.mark.parametrize(
    ("channels", "options"),
    [
        (1, {"photometric": "miniswhite"}),
        (1, {"photometric": "palette", "colormap": COLORMAP}),
        (4, {"photometric": "separated"}),
        (4, {"photometric": "rgb", "extrasamples": ["assocalpha"]}),
        (4, {"photometric": "rgb", "extrasamples": ["unassalpha"]}),
    ],
)
def test_a_tiff_keeps_its_colours(channels, options, device):
    source = tiff(picture(12, 15, channels), **options)
    data, warned = converted(source, device)
    assert not warned
    same(pillow(data, "RGBA"), pillow(source, "RGBA"))


def test_a_band_that_becomes_alpha_is_named():
    source = tiff(picture(12, 15, 4), photometric="rgb", extrasamples=["unspecified"])
    assert "the last channel becomes alpha" in converted(source, "cpu")[1]


def test_a_stack_is_refused():
    with pytest.raises(ValueError, match="a PNG holds one plane"):
        converted(tiff(np.zeros((5, 8, 8), np.uint8)), "cpu")


def test_a_folder_keeps_each_files_format(device, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pixels = picture(20, 30)
    create({"in/a.png": encode(pixels, "PNG"), "in/b.jpg": jpeg(pixels), "in/c.tif": tiff(pixels)})
    run("convert", "in", "kept", "--device", device)
    assert tree("kept") == {"a.png", "b.jpg", "c.tif"}
    run("convert", "in", "all", "--device", device, "--format", "png", "--compression-level", "9")
    assert tree("all") == {"a.png", "b.png", "c.png"}
    same(Image.open("all/c.png"), pixels)


def test_the_command_maps_a_range_of_values(device, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    create({"a.tif": tiff(np.float32([[-2, -1, 0.2, 1]]))})
    assert "value range" in run("convert", "a.tif", "a.png", status=1)[1]
    run("convert", "a.tif", "a.png", "--value-range=-1,1", "--device", device)
    assert np.asarray(Image.open("a.png")).tolist() == [[0, 0, 153, 255]]
    for wrong in ("1", "1,1", "a,b", "0,1,2"):
        assert "LOW,HIGH" in run("convert", "a.tif", "b.png", f"--value-range={wrong}", status=2)[1]
    assert "is for TIFF" in run("convert", "a.tif", "b.png", "--tile", "16", status=2)[1]

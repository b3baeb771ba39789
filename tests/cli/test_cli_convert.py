"""`warpix convert`, with tifffile, Pillow and GDAL as the readers."""

import contextlib
import io
import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps

from support.command import COMMAND, create, run, run_measured, tree
from support.written import needs_codecs

RANDOM = np.random.default_rng(0)
CELLS = RANDOM.integers(0, 4096, (3, 4, 64, 96), "u2")
PHOTO = RANDOM.integers(0, 256, (40, 56, 3), "u1")
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.fixture(autouse=True)
def _in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_cells(name, **more):
    facts = {"axes": "CZYX", "Channel": {"Name": ["DAPI", "GFP", "a<b"]}, "Description": "fixed"}
    facts |= {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2.0}
    tifffile.imwrite(name, CELLS, ome=True, photometric="minisblack", metadata=facts, **more)


def ome_image(name):
    return tifffile.xml2dict(tifffile.tiffcomment(name))["OME"]["Image"]


def sizes(pixels):
    return [pixels.get(f"PhysicalSize{axis}") for axis in "ZYX"]


def test_ome_stays_ome_with_its_tiles(device):
    needs_codecs()
    write_cells("a.tif", tile=(32, 48))
    out, err = run("convert", "a.tif", "b.tif", "--compression", "lzw", "--device", device)
    assert (out.split(",")[0], err) == ("1 file", "")
    with tifffile.TiffFile("b.tif") as file:
        series = file.series[0]
        assert (series.kind, series.axes, series.keyframe.tile) == ("ome", "CZYX", (32, 48))
        assert series.keyframe.compression == tifffile.COMPRESSION.LZW
        np.testing.assert_array_equal(series.asarray(), CELLS)
    image = ome_image("b.tif")
    assert (image["Description"], sizes(image["Pixels"])) == ("fixed", [2, 0.5, 0.25])
    assert [channel["Name"] for channel in image["Pixels"]["Channel"]] == ["DAPI", "GFP", "a<b"]


def test_metadata_follows_an_index_and_a_resize():
    write_cells("a.tif")
    run("convert", "a.tif", "b.tif", "--index", "::-2,::2", "--resize", "32,24")
    pixels = ome_image("b.tif")["Pixels"]
    assert sizes(pixels) == [4, 1, 1]
    assert [channel["Name"] for channel in pixels["Channel"]] == ["a<b", "DAPI"]
    assert tifffile.imread("b.tif").shape == (2, 2, 32, 24)


def test_imagej_gets_its_order_of_axes_and_stays_imagej(device):
    write_cells("a.tif")
    run("convert", "a.tif", "b.tif", "--kind", "imagej", "--device", device)
    run("convert", "b.tif", "c.tif", "--compression", "deflate", "--device", device)
    with tifffile.TiffFile("c.tif") as file:
        assert (file.series[0].kind, file.series[0].axes) == ("imagej", "ZCYX")
        assert file.imagej_metadata["spacing"] == 2
        assert file.pages[0].resolution == (4, 2)
        np.testing.assert_array_equal(file.asarray(), CELLS.swapaxes(0, 1))


def test_a_pyramid_reaches_as_far_as_the_old_one(device):
    slide = np.kron(PHOTO, np.ones((4, 4, 1), "u1"))
    with tifffile.TiffWriter("a.ome.tif") as writer:
        writer.write(slide, tile=(32, 32), subifds=1)
        writer.write(PHOTO, tile=(32, 32), subfiletype=1)
    run("convert", "a.ome.tif", "b.tif", "--device", device)
    with tifffile.TiffFile("b.tif") as file:
        levels = [level.asarray() for level in file.series[0].levels]
    assert len(levels) == 3
    for number, level in enumerate(levels):
        np.testing.assert_array_equal(level, slide[:: 2**number, :: 2**number])


@pytest.mark.parametrize(
    ("channels", "options"),
    [
        ((), {"photometric": "palette", "colormap": RANDOM.integers(0, 65536, (3, 256), "u2")}),
        ((), {"photometric": "miniswhite"}),
        ((4,), {"photometric": "separated"}),
        ((4,), {"photometric": "rgb", "extrasamples": ["assocalpha"]}),
        ((4,), {"photometric": "rgb", "extrasamples": ["unspecified"]}),
        ((2,), {"photometric": "minisblack", "extrasamples": ["unassalpha"]}),
        ((3,), {"photometric": "minisblack", "planarconfig": "contig"}),
    ],
)
def test_samples_keep_their_meaning(channels, options):
    pixels = RANDOM.integers(0, 256, (20, 30, *channels), "u1")
    tags = [(274, "H", 1, 6, True), (315, "s", 0, "Ada", True)]
    tifffile.imwrite("a.tif", pixels, extratags=tags, description="mine", **options)
    assert run("convert", "a.tif", "b.tif")[1] == ""
    with tifffile.TiffFile("a.tif") as old, tifffile.TiffFile("b.tif") as new:
        before, after = old.pages[0], new.pages[0]
        assert (after.photometric, after.extrasamples) == (before.photometric, before.extrasamples)
        assert "mine" in (after.description, after.description1)
        assert (after.tags[274].value, after.tags[315].value) == (6, "Ada")
        np.testing.assert_array_equal(after.colormap, before.colormap)
        np.testing.assert_array_equal(new.asarray(), pixels)


def places_of(t, rows, columns):
    return np.stack([t.a * columns + t.b * rows + t.c, t.d * columns + t.e * rows + t.f])


@pytest.mark.parametrize("crs", ["EPSG:32633", "+proj=laea +lat_0=41 +lon_0=7 +ellps=GRS80"])
@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--region", "5,9,30,40"],
        ["--index", "50:3:-3,4::2"],
        ["--region=-4,-6,30,40", "--fill", "0", "--flip"],
        ["--region", "6,3,45,60", "--resize", "15,20", "--center-crop", "9,12"],
    ],
)
def test_pixels_stay_at_their_place_on_the_earth(crs, flags):
    rasterio = pytest.importorskip("rasterio")
    transform = rasterio.Affine(10, 0, 5000, 0, -20, 9000)
    rows, columns = np.mgrid[:64, :80] + 0.5
    facts = {"width": 80, "height": 64, "count": 2, "dtype": "float32", "nodata": 0}
    with rasterio.open("a.tif", "w", crs=crs, transform=transform, **facts) as old:
        old.write(places_of(transform, rows, columns))
    run("convert", "a.tif", "b.tif", *flags)
    with rasterio.open("a.tif") as old, rasterio.open("b.tif") as new:
        assert (new.crs, new.nodata) == (old.crs, 0)
        places = new.read(masked=True)
        rows, columns = np.mgrid[: new.height, : new.width] + 0.5
        assert abs(places - places_of(new.transform, rows, columns)).max() < 0.01


def save_photo(name):
    exif = Image.Exif()
    exif[274], exif[271] = 6, "maker"
    Image.fromarray(PHOTO).save(name, exif=exif, icc_profile=PROFILE, dpi=(300, 150), comment="hi")


@pytest.mark.parametrize("orient", [False, True])
def test_a_jpeg_keeps_its_exif_and_profile(device, orient):
    save_photo("a.jpg")
    run("convert", "a.jpg", "b.jpg", "--quality", "90", "--device", device, *["--orient"] * orient)
    expected = io.BytesIO()
    with Image.open("a.jpg") as old, Image.open("b.jpg") as new:
        (ImageOps.exif_transpose(old) if orient else old).save(expected, "jpeg", quality=90)
        assert dict(new.getexif()) == {274: 1 if orient else 6, 271: "maker"}
        assert (new.info["icc_profile"], new.info["comment"]) == (PROFILE, b"hi")
        assert new.info["dpi"] == ((150, 300) if orient else (300, 150))
        np.testing.assert_array_equal(new, Image.open(expected))


def test_orientation_and_profile_pass_through_a_tiff():
    save_photo("a.jpg")
    assert "of the EXIF, only the orientation is kept" in run("convert", "a.jpg", "b.tif")[1]
    run("convert", "b.tif", "c.jpg")
    with Image.open("a.jpg") as old, Image.open("c.jpg") as new:
        np.testing.assert_array_equal(tifffile.imread("b.tif"), old)
        assert (new.getexif()[274], new.info["icc_profile"]) == (6, PROFILE)


def test_a_jpeg_gets_a_palettes_colours_but_no_stack():
    Image.new("RGB", (16, 16), (204, 0, 51)).convert("P").save("a.tif")
    run("convert", "a.tif", "a.jpg")
    with Image.open("a.jpg") as new:
        assert new.getpixel((3, 3)) == pytest.approx((204, 0, 51), abs=3)
    tifffile.imwrite("b.tif", PHOTO.transpose(2, 0, 1), photometric="minisblack")
    assert "a JPEG holds one plane" in run("convert", "b.tif", "b.jpg", status=1)[1]


def test_other_series_are_never_lost_silently():
    with tifffile.TiffWriter("a.tif") as writer:
        writer.write(PHOTO)
        writer.write(CELLS[0, 0])
    before = Path("a.tif").read_bytes()
    out, err = run("convert", "a.tif", "b.tif")
    assert "only series 0 of its 2 is written" in err
    assert "with warnings: 1" in out
    run("convert", "a.tif", "c.tif", "--series", "1")
    np.testing.assert_array_equal(tifffile.imread("c.tif"), CELLS[0, 0])
    Path("link.tif").symlink_to("a.tif")
    assert "would lose" in run("convert", "a.tif", "link.tif", "--overwrite", status=1)[1]
    assert Path("a.tif").read_bytes() == before


def test_alpha_after_other_extra_samples_is_kept():
    extras = ["unspecified", "unassalpha"]
    tifffile.imwrite("a.tif", PHOTO, photometric="minisblack", extrasamples=extras)
    assert run("convert", "a.tif", "b.tif")[1] == ""
    with tifffile.TiffFile("b.tif") as file:
        assert file.pages[0].extrasamples == (0, 2)


def test_a_file_of_an_ome_set_is_not_replaced():
    data = "".join(
        f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1"><UUID FileName="{z}.tif">urn:uuid:{z}'
        "</UUID></TiffData>"
        for z in range(2)
    )
    for z in range(2):
        xml = (
            f'<?xml version="1.0"?><OME UUID="urn:uuid:{z}"><Image><Pixels DimensionOrder="XYZCT" '
            f'Type="uint16" SizeX="96" SizeY="64" SizeZ="2" SizeC="1" SizeT="1">{data}</Pixels>'
            "</Image></OME>"
        )
        tifffile.imwrite(f"{z}.tif", CELLS[0, z], description=xml, metadata=None)
    assert "several files" in run("convert", "0.tif", "0.tif", "--overwrite", status=1)[1]
    run("convert", "0.tif", "all.tif")
    np.testing.assert_array_equal(tifffile.imread("all.tif"), CELLS[0, :2])


def test_a_folder_goes_on_after_a_bad_file():
    create({"in/bad.tif": b"II*\0junk", "in/notes.txt": b"hello", "in/sub/b.jpg": b""})
    save_photo("in/a.jpg")
    save_photo("in/sub/b.jpg")
    tifffile.imwrite("in/a.tif", PHOTO)
    out, err = run("convert", "in", "same", status=1)
    assert tree("same") == {"a.jpg", "a.tif", "sub/b.jpg"}
    assert err.startswith("warpix: in/bad.tif: ")
    assert all(line in out for line in ("3 files", "failed: 1", "skipped, not images: 1"))
    Path("in/bad.tif").unlink()
    for again in ([], ["--overwrite"]):
        run("convert", "in", "in/new", "--format", "tiff", *again)
        assert tree("in/new") == {"a.jpg.tif", "a.tif", "sub/b.tif"}
    assert run("convert", "in", "in/new", "-f", "tiff", status=1)[1].count("--overwrite") == 3
    np.testing.assert_array_equal(tifffile.imread("in/new/a.tif"), PHOTO)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "needs IN and OUT"),
        (["b.gif"], "must end in .tif, .jpg or .png"),
        (["s3://bucket/b.tif"], "cannot be a URL"),
        (["b.jpg", "--tile", "32"], "--tile is for TIFF"),
        (["b.tif", "--tile", "20"], "multiples of 16"),
        (["b.tif", "--compression", "rar"], "--compression takes"),
    ],
)
def test_wrong_usage(arguments, cause):
    assert cause in run("convert", "a.tif", *arguments, status=2)[1]
    assert not list(Path().iterdir())


def test_progress_shows_on_a_terminal():
    write_cells("a.tif")
    ours, theirs = pty.openpty()
    subprocess.run([COMMAND, "convert", "a.tif", "b.tif"], stderr=theirs, check=True)
    os.close(theirs)
    with contextlib.closing(os.fdopen(ours, "rb", 0)) as terminal:
        assert b"file 1 of 1: " in terminal.read(4096)


@pytest.mark.parametrize(
    ("shape", "options", "flags", "expect"),
    [
        ((2, 70, 1000, 1000), {}, ["--index", "::-1,68:0:-1"], lambda a: a[::-1, 68:0:-1]),
        (
            (9000, 8000),
            {"tile": (512, 512)},
            ["--region", "70,9,8900,7990"],
            lambda a: a[70:8970, 9:7999],
        ),
        ((9000, 8000), {"extratags": [(274, "H", 1, 6, True)]}, ["--orient"], lambda a: a[::-1].T),
        (
            (3, 5000, 5000),
            {"photometric": "rgb"},
            ["--layout", "HWC"],
            lambda a: a.transpose(1, 2, 0),
        ),
        ((5000, 5000, 3), {}, ["--mode", "RGB", "--layout", "CHW"], lambda a: a.transpose(2, 0, 1)),
    ],
)
def test_blocks_join_up(shape, options, flags, expect):
    pixels = np.resize(RANDOM.integers(0, 256, 100_003, "u1"), shape)
    tifffile.imwrite("a.tif", pixels, **options)
    run("convert", "a.tif", "b.tif", "--device", "cpu", *flags)
    assert np.array_equal(tifffile.imread("b.tif"), expect(pixels))
    for name in ("a.tif", "b.tif"):
        Path(name).unlink()


def test_memory_does_not_grow_with_the_slide():
    peaks = []
    for rows in (16384, 40960):
        tifffile.imwrite("a.tif", shape=(rows, 20480), dtype="u1")
        flags = ["--device=cpu", "--compression=zstd", "--tile=512", "--overwrite"]
        peaks.append(run_measured("convert", "a.tif", "b.tif", *flags)[1])
    assert peaks[1] < peaks[0] + (200 << 20)
    with tifffile.TiffFile("b.tif") as file:
        assert file.series[0].shape == (40960, 20480)

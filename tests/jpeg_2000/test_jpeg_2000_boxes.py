"""What a JP2 file's boxes say: colours, the ICC profile, and its place on the Earth."""

import json
import struct

import numpy as np
import pytest
import tifffile
from PIL import Image

import warpix as wx
from support.checks import assert_reads, assert_same
from support.command import run
from support.images import noise, picture
from support.jpeg_2000 import box, deep_picture, j2k, jp2

imagecodecs = pytest.importorskip("imagecodecs")
PIXELS = picture(40, 56)


def channels(*entries):
    return box(b"cdef", struct.pack(">H", len(entries)), *(struct.pack(">3H", *e) for e in entries))


def test_info():
    info = wx.info(imagecodecs.jpeg2k_encode(deep_picture(30, 50, 1, 16)))
    assert (info.format, info.compression) == ("jpeg2000", "jpeg2000")
    assert (info.shape, info.dtype) == ((30, 50), np.uint16)


def test_channels_are_put_in_order(device):
    pixels = picture(40, 56, 4)
    order = channels((0, 1, 0), (1, 0, 3), (2, 0, 2), (3, 0, 1))
    data = jp2(j2k(np.ascontiguousarray(pixels[..., ::-1])), order)
    assert_same(imagecodecs.jpeg2k_decode(data), pixels)
    assert_reads(data, pixels, device)


def test_a_fourth_band_is_alpha_only_if_it_may_be(device):
    pixels = picture(40, 56, 4)
    colours = [(i, 0, i + 1) for i in range(3)]
    assert_reads(jp2(j2k(pixels), channels(*colours, (3, 1, 0))), pixels, device, mode="RGBA")
    band = jp2(j2k(pixels), channels(*colours, (3, 65535, 65535)))
    assert (wx.read(band, mode="RGBA", device=device).numpy()[..., 3] == 255).all()


@pytest.mark.parametrize("count", [2, 4])
def test_alpha_of_one_bit_is_gdals(count, device, tmp_path):
    rasterio = pytest.importorskip("rasterio")
    bands = np.moveaxis(picture(40, 56, 4)[..., :count], 2, 0).copy()
    bands[-1] = np.where(noise(40, 56, 1) > 127, 255, 0)
    layout = {"width": 56, "height": 40, "count": count, "dtype": "uint8", "1BIT_ALPHA": "YES"}
    layout |= {"transform": rasterio.Affine.scale(2, -2), "reversible": "YES", "quality": 100}
    with rasterio.open(path := tmp_path / "a.jp2", "w", driver="JP2OpenJPEG", **layout) as file:
        names = ["gray", "alpha"] if count == 2 else ["red", "green", "blue", "alpha"]
        file.colorinterp = [rasterio.enums.ColorInterp[name] for name in names]
        file.write(bands)
    assert b"bpcc" in path.read_bytes()  # the components differ in depth
    assert_reads(path.read_bytes(), np.moveaxis(bands, 0, 2), device)


def test_sycc_becomes_rgb(device):
    data = jp2(j2k(PIXELS), space=18)
    assert_reads(data, imagecodecs.jpeg2k_decode(data), device)


def test_cmyk_converts_as_in_pillow(device):
    pixels = picture(40, 56, 4)
    want = Image.frombytes("CMYK", (56, 40), pixels.tobytes()).convert("RGB")
    assert_reads(jp2(j2k(pixels), space=12), np.asarray(want), device, mode="RGB")


def test_a_palette_gives_indices_unless_a_mode_asks_for_colours(device):
    indices, colours = noise(20, 30, 1) % 100, noise(100, 3, 1)
    palette = box(b"pclr", struct.pack(">H4B", 100, 3, 7, 7, 7), colours.tobytes())
    mapping = box(b"cmap", *(struct.pack(">HBB", 0, 1, i) for i in range(3)))
    data = jp2(j2k(indices), palette, mapping)
    assert_reads(data, indices, device)
    assert_reads(data, imagecodecs.jpeg2k_decode(data), device, mode="RGB")
    with pytest.raises(wx.UnsupportedError, match="palette"):
        wx.read(jp2(j2k(PIXELS), palette, mapping), device=device)


def test_the_icc_profile():
    profile = bytes(range(256)) * 5
    data = jp2(j2k(PIXELS), box(b"colr", b"\2\0\0", profile), space=0)
    assert wx.open(data).metadata["icc_profile"] == profile


def test_odd_sizes_of_boxes(device):
    stream = j2k(PIXELS)
    start = jp2(stream)[: -8 - len(stream)] + box(b"free", bytes(70000))
    long_form = struct.pack(">I4sQ", 1, b"jp2c", 16 + len(stream))
    for header in (long_form, b"\0\0\0\0jp2c", b"\0\0\0\x08jp2c", b"\0\x10\0\0jp2c"):
        assert_reads(start + header + stream, PIXELS, device)


def written_by_gdal(path, crs, transform, **options):
    rasterio = pytest.importorskip("rasterio")
    profile = {"width": 256, "height": 256, "count": 1, "dtype": "uint16", "crs": crs}
    options |= {"reversible": "YES", "quality": 100, "resolutions": 3}
    pixels = deep_picture(256, 256, 1, 15)
    with rasterio.open(
        path, "w", "JP2OpenJPEG", transform=rasterio.Affine(*transform), **profile, **options
    ) as file:
        file.write(pixels, 1)
    return pixels


@pytest.mark.parametrize(
    "boxes",
    [
        {"gmljp2": "NO"},
        {"geojp2": "NO"},
        {"geoboxes_after_jp2c": "YES"},
        {"geojp2": "NO", "gmljp2v2_def": "YES"},
    ],
)
@pytest.mark.parametrize(
    ("crs", "transform"),
    [("EPSG:32629", (60, 0, 499980, 0, -60, 5900040)), ("EPSG:4326", (0.25, 0, 10, 0, -0.125, 50))],
)
def test_the_place_on_the_earth_is_gdals(boxes, crs, transform, tmp_path):
    pixels = written_by_gdal(tmp_path / "a.jp2", crs, transform, **boxes)
    file = wx.open(tmp_path / "a.jp2")
    assert file.metadata["crs"] == crs
    assert file.metadata["transform"] == pytest.approx(transform)
    assert file.levels[1].metadata["transform"][0] == 2 * transform[0]
    assert_reads(file, pixels, "cpu")


def test_converting_keeps_pixels_and_place(tmp_path):
    transform = (10, 0, 600000, 0, -10, 5000000)
    pixels = written_by_gdal(tmp_path / "a.jp2", "EPSG:32633", transform)
    run("convert", tmp_path / "a.jp2", tmp_path / "a.tif")
    assert_same(tifffile.imread(tmp_path / "a.tif"), pixels)
    assert wx.open(tmp_path / "a.tif").metadata["transform"] == transform


def test_the_command_lists_levels_and_place(tmp_path):
    written_by_gdal(path := tmp_path / "a.jp2", "EPSG:32633", (10, 0, 600000, 0, -10, 5000000))
    assert "crs: EPSG:32633" in run("info", path)[0]
    (series,) = json.loads(run("info", "--json", path)[0])[0]["series"]
    assert series["metadata"]["transform"] == [10, 0, 600000, 0, -10, 5000000]
    shapes = [list(level.shape) for level in wx.open(path).levels]
    assert [level["shape"] for level in series["levels"]] == shapes


def test_damaged_place_boxes_give_no_value(device):
    geotiff = box(b"uuid", bytes.fromhex("b14bf8bd083d4b43a5ae8cd7d5a6ce03"), b"II*\0\xff\xff\xff")
    gml = box(b"asoc", box(b"lbl ", b"gml.root-instance"), box(b"xml ", b"<RectifiedGrid><pos>1"))
    data = jp2(j2k(PIXELS), before=geotiff, after=gml)
    assert "transform" not in wx.open(data).metadata
    assert_reads(data, PIXELS, device)


def test_a_users_own_decoder_still_gets_these_files(device):
    data = j2k(PIXELS)
    assert_same(wx.read(data, device=device, other=lambda _: PIXELS[:5]), PIXELS[:5])
    pixels = deep_picture(20, 30, 1, 12)
    deep = imagecodecs.jpeg2k_encode(pixels, bitspersample=12, reversible=True)
    assert_reads(deep, pixels, device, other="pillow")

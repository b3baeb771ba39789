"""encode(), encode_batch() and write(): what they take, give and refuse."""

import gc
import io
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import warpix as wx
from support.checks import assert_same
from support.encoding import assert_same_file, on_route, to_bytes
from support.images import jpeg, noise, picture, pillow
from support.tiff_samples import values
from support.timing import cost_of, signal_after

tifffile = pytest.importorskip("tifffile")

RGB, GREY = picture(24, 40), picture(24, 40, 1)
WANT = jpeg(RGB)


def as_tiff(array, **options):
    return tifffile.TiffFile(io.BytesIO(wx.encode(array, "tiff", **options)))


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class OnlyCudaInterface:
    def __init__(self, array):
        self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


def test_kinds_of_array(device):
    ours = wx.asarray(RGB, device)
    kinds = [np.frombuffer(RGB.tobytes(), np.uint8).reshape(RGB.shape), memoryview(RGB)]
    kinds += [Image.fromarray(RGB), ours, OnlyDLPack(ours), wx.open(wx.encode(RGB, "tiff"))]
    kinds += [OnlyCudaInterface(ours)] if device == "cuda" else []
    assert [wx.encode(array, "JPEG", **on_route(device)) for array in kinds] == [WANT] * len(kinds)
    assert wx.encode_batch(kinds, "jpeg", **on_route(device)) == [WANT] * len(kinds)


def test_foreign_byte_order_and_alignment(device):
    pixels = values((9, 11))
    unaligned = np.frombuffer(b"x" + pixels.tobytes(), "u2", offset=1).reshape(pixels.shape)
    for array in pixels.astype(">u2"), unaligned:
        assert_same(as_tiff(array, **on_route(device)).asarray(), pixels)


@pytest.mark.parametrize("mode", ["L", "LA", "RGBA", "I", "F", "I;16"])
def test_pillow_images(mode):
    image = Image.fromarray(GREY).convert(mode)
    with as_tiff(image) as file:
        assert len(file.pages) == 1
        assert np.array_equal(file.asarray(), np.asarray(image))


def test_kinds_of_batch(device):
    images = [picture(16, 24, seed=seed) for seed in range(70)]
    want, stack = [jpeg(image) for image in images], wx.asarray(np.stack(images), device)
    for batch in (
        tuple(images),
        iter(stack),
        stack,
        np.stack(images),
        dict(enumerate(images)).values(),
    ):
        assert wx.encode_batch(batch, "jpeg", **on_route(device)) == want
    assert wx.encode_batch(stack[::-9], "jpeg") == want[::-9]
    for stacked in (False, True):
        batch = wx.read_batch(want[:3], device=device, stack=stacked)
        assert wx.encode_batch(batch, "jpeg") == [jpeg(pillow(file)) for file in want[:3]]
    assert wx.encode_batch([], "jpeg") == wx.encode_batch(stack[:0], "tiff") == []
    for file, image in zip(wx.encode_batch(stack[:3], "tiff"), images, strict=False):
        assert_same(pillow(file), image)


def test_a_wrong_item_is_named():
    batch = wx.read_batch([WANT, b""], on_error="collect", stack=True)
    with pytest.raises(TypeError, match="image 1 must be an array, not NoneType"):
        wx.encode_batch(batch, "jpeg")
    with pytest.raises((ValueError, wx.Error), match=r"2.*float32"):
        wx.encode_batch([RGB, RGB, RGB.astype("f4")], "jpeg")
    with pytest.raises(ValueError, match="3 axes"):
        wx.encode_batch(GREY, "jpeg")
    with pytest.raises(ZeroDivisionError):
        wx.encode_batch((RGB // (1 // n) for n in (1, 0)), "jpeg")


def test_to_numpy(device):
    file = wx.encode(wx.asarray(RGB, device), "jpeg", to="numpy")
    assert_same(file, np.frombuffer(WANT, np.uint8))


@pytest.mark.parametrize(
    ("file_format", "options", "error", "words"),
    [
        ("gif", {}, ValueError, "format.*'gif'"),
        ("jpeg", {"qualty": 3}, TypeError, "qualty"),
        ("jpeg", {"quality": 101}, ValueError, "quality"),
        ("jpeg", {"quality": 0.9}, TypeError, "quality"),
        ("jpeg", {"subsampling": "4:1:1"}, ValueError, "subsampling"),
        ("jpeg", {"optimize": "no"}, TypeError, "optimize"),
        ("jpeg", {"progressive": True}, ValueError, "progressive"),
        ("jpeg", {"restart_marker_rows": -1}, ValueError, "restart_marker_rows"),
        ("jpeg", {"exif": "text"}, TypeError, "exif"),
        ("jpeg", {"exif": bytes(65534)}, ValueError, "(?i)exif"),
        ("jpeg", {"dpi": (1, 2, 3)}, ValueError, "dpi"),
        ("jpeg", {"compression": "lzw"}, TypeError, "compression.*TIFF"),
        ("jpeg", {"layout": "hw"}, ValueError, "layout"),
        ("jpeg", {"fallback": None}, TypeError, "fallback"),
        ("jpeg", {"to": "list"}, ValueError, "to must"),
        ("tiff", {"exif": b""}, TypeError, "exif.*JPEG"),
        ("tiff", {"quality": 90}, TypeError, "quality.*compression='jpeg'"),
        ("tiff", {"compression": "lzma"}, ValueError, "compression.*lzma"),
        ("tiff", {"compression": "lzw", "compressionargs": {"level": 3}}, ValueError, "level"),
        ("tiff", {"compressionargs": {"speed": 3}}, ValueError, "speed"),
        ("tiff", {"predictor": 4}, ValueError, "predictor"),
        ("tiff", {"tile": 256}, TypeError, "tile"),
        ("tiff", {"tile": (17, 16)}, ValueError, "tile"),
        ("tiff", {"ome": True, "cog": True}, ValueError, "ome.*cog"),
        ("tiff", {"levels": 0}, ValueError, "levels"),
        ("tiff", {"axes": "YX"}, ValueError, "axes"),
        ("tiff", {"photometric": "lab"}, ValueError, "photometric"),
        ("tiff", {"planarconfig": "separate", "layout": "HWC"}, ValueError, "planarconfig"),
        ("tiff", {"extrasamples": (0, 2)}, ValueError, "extrasamples"),
        ("tiff", {"colormap": np.zeros((256, 3), "u2")}, ValueError, "colormap"),
        ("tiff", {"description": "a\0b"}, ValueError, "NUL"),
        ("tiff", {"metadata": {"size": 1}}, ValueError, "'size'"),
        ("tiff", {"metadata": {"crs": "WGS 84"}}, ValueError, "EPSG"),
        ("tiff", {"metadata": {"transform": (1, 2, 3)}}, ValueError, "transform"),
        ("tiff", {"metadata": {"pixel_size": {"X": -1}}}, ValueError, "pixel_size"),
        ("tiff", {"extratags": [(65000, "H", 1, 70000)]}, ValueError, "tag 65000"),
        ("tiff", {"extratags": [(65000, "H", 3, (1, 2))]}, ValueError, "tag 65000"),
        ("tiff", {"extratags": [(65000, "x", 1, 1)]}, ValueError, "tag 65000"),
    ],
)
def test_wrong_options(file_format, options, error, words):
    with pytest.raises(error, match=words):
        wx.encode(RGB, file_format, **options)


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (RGB.astype("u2"), "uint16"),
        (noise(5, 6, 4), "4"),
        (np.zeros((2, 5, 6, 3), np.uint8), "(?i)jpeg"),
        (RGB[:0], "empty|0"),
        (np.zeros((1, 65501), np.uint8), "65,?500"),
        (Image.new("P", (3, 3)), "mode P"),
        ("a.jpg", "must be an array"),
        ({}, "numbers"),
    ],
)
def test_what_a_jpeg_cannot_hold(array, words):
    with pytest.raises((TypeError, ValueError, wx.Error), match=words):
        wx.encode(array, "jpeg")


@pytest.mark.parametrize(
    ("spelling", "code"),
    [(None, 1), ("none", 1), ("LZW", 5), ("zlib", 8), ("deflate", 8), ("adobe_deflate", 8),
     (tifffile.COMPRESSION.ADOBE_DEFLATE, 8), ("zstd", 50000), ("packbits", 32773), ("jpeg", 7)],
)  # fmt: skip
def test_tifffiles_names_for_compression(spelling, code):
    assert as_tiff(RGB, compression=spelling).pages[0].compression == code


def test_tifffiles_other_options():
    tags = [(65000, "s", 0, "näme", True), (65001, "H", 2, (1, 65535)), (65002, 12, 1, 0.5)]
    tags += [(65003, "2i", 1, (-1, 3)), (65004, 7, None, b"\0\1\2")]
    options = {"compression": "zlib", "predictor": True, "tile": (16, 32), "bigtiff": True}
    with as_tiff(GREY, extratags=tags, resolution=(300, (301, 2)), **options) as file:
        page = file.pages[0]
        assert [page.tags[code].value for code, *_ in tags] == [tag[3] for tag in tags]
        assert (file.is_bigtiff, page.predictor, page.tile) == (True, 2, (16, 32))
        assert page.get_resolution("inch") == (300, 150.5)
    page = as_tiff(GREY, rowsperstrip=5, resolution=40, resolutionunit="CENTIMETER").pages[0]
    assert (page.rowsperstrip, page.resolutionunit, page.resolution) == (5, 3, (40, 40))
    assert as_tiff(GREY, description="a <b>").pages[0].description == "a <b>"
    assert as_tiff(GREY[None], metadata={"axes": "TYX"}).series[0].axes == "TYX"


def test_tifffiles_options_for_colour():
    table = values((3, 256))
    assert_same(as_tiff(GREY, colormap=table).pages[0].colormap, table)
    assert as_tiff(GREY, photometric="miniswhite").pages[0].photometric == 0
    assert as_tiff(noise(5, 6, 4), extrasamples=["assocalpha"]).pages[0].extrasamples == (1,)
    page = as_tiff(RGB.transpose(2, 0, 1), photometric="rgb", planarconfig="separate").pages[0]
    assert (page.photometric, page.planarconfig) == (2, 2)


@pytest.mark.parametrize(("compression", "levels"), [("zlib", (1, 9)), ("jpeg", (95, 20))])
def test_the_level_counts(compression, levels):
    pixels = picture(200, 300) // 16
    options = {"compression": compression, "device": "cpu"}
    files = [wx.encode(pixels, "tiff", compressionargs={"level": n}, **options) for n in levels]
    assert len(files[0]) > len(files[1])


def test_metadata_for_maps(tmp_path):
    rasterio = pytest.importorskip("rasterio")
    transform = rasterio.Affine(10, 0, 500000, 0, -10, 4100000)
    for crs in ("EPSG:32633", 32633, rasterio.CRS.from_epsg(32633)):
        metadata = {"transform": transform, "crs": crs, "nodata": 7}
        wx.write(tmp_path / "map.tif", GREY, cog=True, metadata=metadata)
        with rasterio.open(tmp_path / "map.tif") as file:
            assert (file.transform, file.crs.to_epsg(), file.nodata) == (transform, 32633, 7)


def test_paths_and_their_formats(tmp_path):
    for path in tmp_path / "a.JPG", str(tmp_path / "b.jpeg"), bytes(tmp_path) + b"/\xff.jpg":
        assert wx.write(path, RGB) is None
    wx.write(tmp_path / "d.tif", RGB, format="jpeg")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [WANT] * 4
    for name, options, is_ome in ("a.ome.tif", {}, True), ("b.ome.tif", {"ome": False}, False):
        wx.write(tmp_path / name, GREY, **options)
        with tifffile.TiffFile(tmp_path / name) as file:
            assert file.is_ome == is_ome
    with pytest.raises(ValueError, match="format="):
        wx.write(tmp_path / "a.gif", RGB)
    with pytest.raises(FileNotFoundError, match="absent"):
        wx.write(tmp_path / "absent/a.jpg", RGB)
    with pytest.raises(TypeError, match="path"):
        wx.write(RGB, "a.jpg")


def test_file_objects(tmp_path):
    class Slow(io.RawIOBase):
        taken = b""

        def write(self, data):
            self.taken += bytes(data[:100])
            return min(len(data), 100)

    wx.write(slow := Slow(), RGB, format="jpeg")
    assert slow.taken == WANT
    with (tmp_path / "a.jpg").open("wb") as file:
        file.write(b"before")
        wx.write(file, RGB)
    assert (tmp_path / "a.jpg").read_bytes() == b"before" + WANT
    with pytest.raises(ValueError, match="format="):
        wx.write(io.BytesIO(), RGB)
    with pytest.raises(TypeError, match="'wb'"):
        wx.write(io.StringIO(), RGB, format="jpeg")


def test_threads(device):
    images = [picture(30 + seed, 50, seed=seed) for seed in range(24)]
    with ThreadPoolExecutor(6) as pool:
        files = pool.map(lambda image: wx.encode(image, "jpeg", **on_route(device)), images)
        assert list(files) == [jpeg(image) for image in images]


@pytest.mark.parametrize("file_format", ["jpeg", "tiff"])
def test_ctrl_c_stops_a_long_call(tmp_path, file_format):
    """The signal's thread runs only if the GIL is released."""
    image = picture(1000, 1000)
    few = (40 if file_format == "jpeg" else 2) * len(os.sched_getaffinity(0))

    def write(count, path):
        images = np.broadcast_to(image, (count, *image.shape))
        if file_format == "jpeg":
            wx.encode_batch(images, "jpeg", device="cpu", quality=1)
        else:
            wx.write(path, images, compression="zlib", device="cpu")

    def interrupted():
        with pytest.raises(KeyboardInterrupt), signal_after(cost, signal.SIGINT):
            write(200 * few, tmp_path / "a.tif")

    cost = cost_of(lambda: write(few, tmp_path / "few.tif"))
    (tmp_path / "few.tif").unlink(missing_ok=True)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert cost_of(interrupted) < 50 * cost
    finally:
        signal.signal(signal.SIGINT, previous)
    assert not list(tmp_path.iterdir())


def test_the_arrays_gpu_encodes(driver):
    arrays = [wx.asarray(RGB, f"cuda:{index}") for index in (1, 0, 1)]
    assert wx.encode_batch(arrays, "jpeg", fallback=False) == [WANT] * 3
    file = wx.encode(arrays[0], "jpeg", device="cuda:1")
    assert file.device == "cuda:1"
    assert_same_file(file, WANT)


def encode_jpegs(_):
    files = wx.encode_batch([wx.asarray(RGB, "cuda"), RGB], "jpeg", fallback=False)
    assert files == [WANT] * 2


def encode_to_the_gpu(_):
    file = wx.encode(RGB, "jpeg", optimize=True, device="cuda", fallback=False)
    assert_same_file(file, jpeg(RGB, optimize=True))
    file = wx.encode(RGB, "tiff", compression="zlib", device="cuda", fallback=False)
    assert_same(pillow(to_bytes(file)), RGB)


def write_a_pyramid(path):
    wx.write(
        path, wx.asarray(RGB, "cuda"), compression="lzw", tile=(16, 16), levels=2, fallback=False
    )
    assert_same(pillow(path.read_bytes()), RGB)


@pytest.mark.parametrize("work", [encode_jpegs, encode_to_the_gpu, write_a_pyramid])
def test_any_driver_call_may_fail(driver, tmp_path, work):
    """The call then raises DeviceError or is right, and nothing is left behind."""

    def bytes_at_rest():
        gc.collect(0)
        wx.release_scratch()
        return driver.wpx_emu_bytes_in_use()

    path = tmp_path / "a.tif"
    work(path)
    gc.collect()
    baseline, before = bytes_at_rest(), driver.wpx_emu_calls()
    work(path)
    calls, raised = driver.wpx_emu_calls() - before, 0
    for failing in range(1, calls + 1):
        assert bytes_at_rest() == baseline, f"a leak after call {failing - 1} failed"
        path.write_bytes(b"old")
        driver.wpx_emu_fail_call(failing)
        try:
            work(path)
        except wx.DeviceError:
            raised += 1
            assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
        driver.wpx_emu_fail_call(0)
    assert bytes_at_rest() == baseline
    assert raised > calls // 4

"""Written TIFF files, as tifffile and libtiff read them."""

import io

import numpy as np
import pytest
from PIL import Image

import warpix as wx
from support.images import picture
from support.written import encoded, needs_codecs, noise, opened, same, scattered

DTYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "c8", "c16"]


@pytest.mark.parametrize("dtype", DTYPES)
def test_outsiders_read_every_combination(dtype, device):
    libtiff = needs_codecs().tiff_decode
    rng = np.random.default_rng(DTYPES.index(dtype))
    for codec in ["none", "packbits", "lzw", "zlib", "zstd"] * 2:
        height, width = (int(n) for n in rng.choice([1, 2, 15, 17, 33], 2))
        channels, pages = int(rng.choice([1, 2, 3, 4, 7])), int(rng.integers(1, 3))
        axes = str(rng.choice(["ZYX", "ZYXS", "ZSYX"]))
        lengths = {"Z": pages, "Y": height, "X": width, "S": channels}
        pixels = noise(rng, [lengths[axis] for axis in axes], dtype)
        if rng.integers(4) == 0:
            pixels[...] = pixels.flat[0]
        options = [{}, {"rowsperstrip": 7}, {"tile": (16, 32)}][rng.integers(3)]
        options |= {"compression": codec, "predictor": bool(rng.integers(2)), "axes": axes}
        options |= {"bigtiff": bool(rng.integers(2))}
        data = encoded(scattered(rng, pixels, device), device, **options)
        with opened(data) as file:
            assert (file.series[0].axes, file.is_bigtiff) == (axes, options["bigtiff"])
            same(file.asarray(), pixels)
        same(libtiff(data, index=pages - 1).reshape(pixels.shape[1:]), pixels[-1])
        same(wx.open(data, device="cpu").read(), pixels)


@pytest.mark.parametrize(
    ("shape", "options", "axes", "pages"),
    [
        ((7,), {}, "X", 1),
        ((1,), {}, "X", 1),
        ((1, 1), {}, "YX", 1),
        ((7, 1), {}, "YX", 1),
        ((1, 3), {}, "YX", 1),
        ((1, 1, 1), {}, "YXS", 1),
        ((1, 1, 3), {}, "YXS", 1),
        ((5, 6, 1), {}, "YXS", 1),
        ((3, 5, 6), {}, "QYX", 3),
        ((2, 1, 3, 1, 5), {}, "QQQYX", 6),
        ((4, 1, 1), {"axes": "TYX"}, "TYX", 4),
        ((4, 5, 1), {"axes": "TYX"}, "TYX", 4),
        ((4, 5, 3), {"axes": "ZYX"}, "ZYX", 4),
        ((4, 5, 6), {"axes": "YXC"}, "YXC", 1),
        ((4, 5, 6), {"axes": "XYZ"}, "XYZ", 4),
        ((4, 5, 3), {"photometric": "minisblack"}, "QYX", 4),
        ((3, 5, 6), {"photometric": "rgb"}, "SYX", 1),
        ((4, 5, 6), {"layout": "HWC"}, "YXS", 1),
        ((2, 3, 1, 1), {"layout": "CHW"}, "QSYX", 2),
        ((1, 5, 3), {"layout": "CHW"}, "SYX", 1),
    ],
)
def test_shapes_and_axes_come_back(shape, options, axes, pages, caplog):
    pixels = noise(np.random.default_rng(0), shape, "u1")
    data = encoded(pixels, "cpu", **options)
    with opened(data) as file:
        assert (file.series[0].axes, len(file.pages)) == (axes, pages)
        same(file.asarray(), pixels)
    assert not caplog.records
    with wx.open(data, device="cpu") as file:
        assert file.axes == axes
        same(file.read(), pixels)


@pytest.mark.parametrize("chunks", [{}, {"rowsperstrip": 16}, {"tile": (32, 48)}])
@pytest.mark.parametrize("kind", ["4:4:4", "4:2:2", "4:2:0", "grey", "planes"])
def test_jpeg_chunks(kind, chunks, device):
    needs_codecs()
    y, x = np.mgrid[:50, :70]
    want = np.dstack([3 * x, 4 * y, 250 - x - y]).astype("u1")
    pixels, options = want, {"subsampling": kind}
    if kind == "grey":
        pixels, want, options = want[..., 0], want[..., 0], {}
    elif kind == "planes":
        pixels, options = want.transpose(2, 0, 1), {"layout": "CHW"}
    data = encoded(pixels.copy(), device, compression="jpeg", quality=95, **options, **chunks)
    with Image.open(io.BytesIO(data)) as image, opened(data) as file:
        assert np.abs(np.asarray(image).astype(int) - want).max() < 10
        assert np.abs(file.asarray().astype(int) - pixels).max() < 10
        same(wx.open(data, device="cpu").read(), file.asarray())
        steps = {"4:4:4": (1, 1), "4:2:2": (2, 1), "4:2:0": (2, 2)}
        assert file.pages[0].subsampling == steps.get(kind)


def test_resolution_description_profile_and_tags():
    tags = [(65000, "s", 0, "text", True), (65001, "d", 2, (1.5, -2), True), (274, "H", 1, 1, True)]
    data = encoded(
        np.stack([picture(9, 9)] * 2),
        "cpu",
        resolution=(300, 72.5),
        description="größe <1>",
        icc_profile=b"profile",
        extratags=tags,
    )
    with opened(data) as file:
        assert file.series[0].kind == "shaped"
        assert file.pages[0].description == "größe <1>"
    with opened(data) as file:
        for page in file.pages:
            assert (page.resolution, page.resolutionunit) == ((300, 72.5), 2)
            assert [page.tags[code].value for code in (34675, 65000, 65001)] == [
                b"profile",
                "text",
                (1.5, -2),
            ]


@pytest.mark.parametrize("text", ['{"shape":"round"}', "shape=(9, 9)", "<OME></OME>", "ImageJ=1"])
def test_a_description_cannot_change_the_shape(text):
    pixels = noise(np.random.default_rng(0), (2, 3, 5, 6), "u1")
    with opened(encoded(pixels, "cpu", description=text)) as file:
        same(file.asarray(), pixels)
        assert file.pages[0].description1 == text


def test_default_strips_and_raw_pages_that_can_be_mapped():
    with opened(encoded(np.zeros((2, 300, 1024), "u2"), "cpu")) as file:
        assert file.pages[0].rowsperstrip == 128
        assert file.series[0].dataoffset == 16
        assert not file.is_bigtiff


@pytest.mark.parametrize(
    ("shape", "dtype", "options", "message"),
    [
        ((2, 2), "?", {"imagej": True}, "bool"),
        ((0, 2), "u1", {}, r"\(0, 2\).*empty"),
        ((1, 1, 70000), "u1", {"layout": "HWC"}, "70000 samples"),
        ((2, 2), "u1", {"axes": "ZYX"}, "2 letters"),
        ((2, 2), "u1", {"axes": 'Y"'}, "letters"),
        ((2, 2, 3), "u1", {"axes": "YXS", "layout": "CHW"}, "contradicts"),
        ((2, 2), "f4", {"compression": "lzw", "predictor": 2}, "integers, not float32"),
        ((2, 2), "u2", {"compression": "lzw", "predictor": 3}, "floats, not uint16"),
        ((2, 2), "u2", {"compression": "packbits", "predictor": 2}, "needs LZW"),
        ((2, 2), "u2", {"compression": "jpeg"}, "uint16"),
        ((2, 2, 4), "u1", {"compression": "jpeg"}, "4 other channels"),
        ((40, 2, 3), "u1", {"compression": "jpeg", "rowsperstrip": 8}, "multiple of 16"),
        ((1, 70000), "u1", {"compression": "jpeg"}, "65500"),
        ((2, 2), "u1", {"tile": (16, 20)}, "multiples of 16"),
        ((2, 2), "u1", {"tile": (16, 16), "rowsperstrip": 1}, "tiles"),
        ((2, 2), "u1", {"levels": 3}, "at most 2"),
        ((2, 2), "u1", {"extratags": [(256, "I", 1, 5, True)]}, "ImageWidth"),
        ((2, 2), "u1", {"extratags": [(317, "H", 1, 2, True)]}, "Predictor"),
        ((2, 2), "u1", {"extratags": [(65000, "H", 1, 2, True)] * 2}, "twice"),
        ((2, 2), "i8", {"ome": True}, "int64"),
        ((2, 2, 2), "u1", {"ome": True, "axes": "EYX"}, "EYX"),
        ((2, 2, 2), "u1", {"ome": True, "metadata": {"channel_names": ["a"]}}, "1 channel names"),
        ((2, 2), "f8", {"imagej": True}, "float64"),
        ((2, 2, 2, 2), "u1", {"imagej": True, "axes": "CZYX"}, "CZYX"),
        ((2, 2, 2, 2), "u1", {"cog": True}, "2 pages"),
    ],
)
def test_refusals_name_the_cause(shape, dtype, options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        wx.write(tmp_path / "a.tif", np.zeros(shape, dtype), device="cpu", **options)
    assert not list(tmp_path.iterdir())

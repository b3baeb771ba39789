"""The codecs of the CPU route, on streams from other libraries, odd ones and damaged ones."""

import io
import lzma
import zlib

import numpy as np
import pytest
from PIL import Image

import warpix as wx
from support import tiffs
from support.checks import assert_same
from support.images import jpeg, picture, pillow
from support.tiff_samples import lzw_stream, wrapped
from support.timing import cheaper_than_decoding

imagecodecs = pytest.importorskip("imagecodecs", reason="imagecodecs writes most of these streams")
tifffile = pytest.importorskip("tifffile", reason="tifffile is the oracle")

HEIGHT, WIDTH = 45, 70
GREY = picture(HEIGHT, WIDTH)[..., 0].copy()
COLOUR = picture(HEIGHT, WIDTH)
BILEVEL = np.median(GREY) < GREY
NUMBERS = tiffs.LOSSLESS | {"lzma": 34925}
layouts = pytest.mark.parametrize(
    "layout", [{"rowsperstrip": 16}, {"tile": (32, 48)}], ids=["strips", "tiles"]
)


def read(data, **options):
    return wx.read(data, device="cpu", **options).numpy()


def values(dtype, samples=1, bits=None):
    generator = np.random.default_rng(samples)
    shape = (HEIGHT, WIDTH, samples)
    if np.dtype(dtype).kind == "f":
        return generator.normal(size=shape).astype(dtype).squeeze()
    limits = np.iinfo(dtype)
    return generator.integers(limits.min, 2**bits if bits else limits.max, shape, dtype).squeeze()


def written(pixels, compression, **options):
    out = io.BytesIO()
    tifffile.imwrite(out, pixels, compression=compression, **options)
    return out.getvalue()


def compress(data, codec):
    return lzma.compress(data, preset=0) if codec == "lzma" else tiffs.compress(data, codec)


def assert_as_tifffile(data):
    assert_same(read(data), tifffile.imread(io.BytesIO(data)))


def assert_corrupt(data, cause):
    with pytest.raises(wx.CorruptError, match=cause):
        read(data, salvage=False)


def by_gdal(pixels, **options):
    rasterio = pytest.importorskip("rasterio", reason="rasterio writes files as GDAL does")
    bands = np.atleast_3d(pixels).transpose(2, 0, 1)
    size = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    place = rasterio.Affine.scale(2, -2)
    with rasterio.MemoryFile() as memory:
        with memory.open(
            driver="GTiff", dtype=pixels.dtype, transform=place, **size, **options
        ) as file:
            file.write(bands)
        return memory.read()


@pytest.mark.parametrize("codec", NUMBERS)
class TestByteCodecs:
    def test_noise_and_runs(self, codec):
        runs = np.repeat(np.arange(9, dtype=np.uint8), 30_000).reshape(-1, 300)
        for pixels in values(np.uint16, 3), COLOUR, runs, GREY[:1, :1]:
            stream = compress(pixels.tobytes(), codec)
            assert_same(read(wrapped(pixels, NUMBERS[codec], [stream])), pixels)

    def test_surplus_and_padding_are_ignored(self, codec):
        for surplus in 0, 1, 40_000:
            stream = compress(GREY.tobytes() + bytes(surplus), codec) + bytes(5)
            assert_same(read(wrapped(GREY, NUMBERS[codec], [stream])), GREY)

    @pytest.mark.parametrize("predictor", [1, 2, 3])
    @pytest.mark.parametrize("cropped_width", [False, True])
    def test_cropped_edge_tiles(self, codec, predictor, cropped_width):
        predictor = 1 if codec == "none" else predictor
        pixels = values(np.float32, 3)
        padded = pixels if cropped_width else np.pad(pixels, [(0, 0), (0, 26), (0, 0)])
        parts = [padded[y : y + 32, x : x + 48] for y in (0, 32) for x in (0, 48)]
        chunks = [compress(tiffs.serialise(part, predictor=predictor), codec) for part in parts]
        data = wrapped(pixels, NUMBERS[codec], chunks, tile=(32, 48), predictor=predictor)
        assert_same(read(data), pixels)

    def test_short_data(self, codec):
        first, second = (compress(part.tobytes(), codec) for part in np.split(GREY, [23]))
        for short in compress(GREY[23:].tobytes()[:-1], codec), second[: len(second) // 2]:
            assert_corrupt(wrapped(GREY, NUMBERS[codec], [first, short], rows=23), "truncated")


def zstd_with_zero_checksum(data):
    frame = bytearray(compress(data, "zstd"))
    frame[4] |= 4
    return frame + bytes(4)


@pytest.mark.parametrize("surplus", [0, 40_000])
@pytest.mark.parametrize(
    ("codec", "encode", "place"),
    [
        ("deflate", zlib.compress, -1),
        ("lzma", lambda data: lzma.compress(data, preset=0), -25),
        ("zstd", zstd_with_zero_checksum, -1),
    ],
    ids=["deflate", "lzma", "zstd"],
)
def test_wrong_checksum(codec, encode, place, surplus):
    stream = bytearray(encode(GREY.tobytes() + bytes(surplus)))
    stream[place] ^= 1
    assert_corrupt(wrapped(GREY, NUMBERS[codec], [bytes(stream)]), "checksum")


def test_a_stream_is_not_followed_far_past_its_chunk():
    # One Zstandard frame of 100,000 blocks, each of which repeats a byte 128 Ki times.
    stream = b"\x28\xb5\x2f\xfd\x00\x58" + b"\x02\x00\x10\x07" * 100_000 + b"\x01\x00\x00"
    with cheaper_than_decoding(megapixels=80):
        assert_same(read(wrapped(GREY, NUMBERS["zstd"], [stream])), np.full_like(GREY, 7))


def test_zstd_frames_follow_one_another():
    frames = b"".join(compress(part.tobytes(), "zstd") for part in np.split(GREY, 3))
    for padding in b"", bytes(3):
        assert_same(read(wrapped(GREY, NUMBERS["zstd"], [frames + padding])), GREY)


@pytest.mark.parametrize("old", [False, True])
def test_lzw_with_a_late_clear_repeated_clears_and_no_end(old):
    literals = values(np.uint8, 2).ravel()[:4500].tolist()
    stream = lzw_stream([256, *literals, 4095, 256, 256, 1, 258, 259, 2], old=old)
    pixels = np.array([[*literals, *literals[3837:3839], *[1] * 6, 2]], np.uint8)
    assert_same(read(wrapped(pixels, 5, [stream])), pixels)


@pytest.mark.parametrize("codes", [[1, 2, 3], [256, 258, 1], [256, 1, 259]])
def test_lzw_code_that_is_not_in_the_table(codes):
    assert_corrupt(wrapped(GREY[:1, :3], 5, [lzw_stream(codes)]), "not in the table")


@pytest.mark.parametrize("unit", [(2, 2), (2, 1), (4, 2)])
def test_subsampled_ycbcr_repeats_its_chroma(unit):
    across, down = unit
    rows, columns = -(-HEIGHT // down), -(-WIDTH // across)
    units = np.random.default_rng(0).integers(0, 256, (rows, columns, across * down + 2), np.uint8)
    luma = units[..., :-2].reshape(rows, columns, down, across).swapaxes(1, 2)
    chroma = units[..., -2:].repeat(down, 0).repeat(across, 1)
    want = np.dstack([luma.reshape(rows * down, -1), chroma])[:HEIGHT, :WIDTH]
    tags = {tiffs.PHOTOMETRIC: tiffs.YCBCR, tiffs.SUBSAMPLING: unit}
    assert_same(read(wrapped(want, 8, [zlib.compress(units.tobytes())], tags)), want)


@layouts
@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (GREY, {}),
        (COLOUR, {}),
        (COLOUR, {"compressionargs": {"outcolorspace": "rgb"}, "subsampling": (1, 1)}),
        (picture(HEIGHT, WIDTH, 4), {"photometric": "separated"}),
        (COLOUR.transpose(2, 0, 1), {"photometric": "rgb", "planarconfig": "separate"}),
    ],
    ids=["grey", "ycbcr", "rgb", "cmyk", "planar"],
)
def test_jpeg(pixels, options, layout):
    assert_as_tifffile(written(pixels, "jpeg", **options, **layout))


@pytest.mark.parametrize("photometric", ["rgb", "ycbcr"])
def test_jpeg_with_shared_tables(photometric):
    assert_as_tifffile(by_gdal(COLOUR, compress="jpeg", photometric=photometric, blockysize=16))


@pytest.mark.parametrize(("bits", "lossless"), [(12, False), (16, True)])
def test_deep_jpeg(bits, lossless):
    pixels = values(np.uint16, bits=bits)
    stream = imagecodecs.jpeg8_encode(pixels, bitspersample=bits, lossless=lossless)
    data = wrapped(pixels, 7, [stream], bits=bits)
    try:
        assert_same(read(data), imagecodecs.jpeg8_decode(stream))
    except wx.UnsupportedError as error:
        if "needs libjpeg-turbo 3" not in str(error):
            raise
        pytest.skip("this build has libjpeg-turbo 2")


def test_old_jpeg_whose_strips_are_parts_of_one_stream():
    whole = jpeg(COLOUR, subsampling="4:4:4", restart_marker_rows=1)
    start = whole.index(b"\xff\xda") + 14
    cuts = [whole.index(bytes([0xFF, 0xD0 + number]), start) for number in (1, 3)]
    strips = [whole[start : cuts[0]], whole[cuts[0] + 2 : cuts[1]], whole[cuts[1] + 2 :]]
    tags = {tiffs.PHOTOMETRIC: tiffs.YCBCR, tiffs.SUBSAMPLING: (1, 1)}
    with_headers = [whole[:start] + strips[0], *strips[1:]]
    assert_same(read(wrapped(COLOUR, 6, with_headers, tags, rows=16)), pillow(whole))
    assert_same(read(wrapped(COLOUR, 6, [whole], tags)), pillow(whole))
    assert_corrupt(wrapped(COLOUR, 6, strips, tags, rows=16), "tables .* are missing")


@layouts
@pytest.mark.parametrize("container", ["j2k", "jp2"])
@pytest.mark.parametrize(
    ("pixels", "level"),
    [(COLOUR, 40), (values(np.uint16), 0), (values(np.int16), 0), (values(np.uint8, 4), 0)],
    ids=["lossy", "uint16", "int16", "rgba"],
)
def test_jpeg_2000(pixels, level, container, layout):
    arguments = {"level": level, "codecformat": container}
    assert_as_tifffile(written(pixels, "jpeg2000", compressionargs=arguments, **layout))


@pytest.mark.parametrize("number", [33003, 33005])
def test_aperio_jpeg_2000(number):
    rgb = imagecodecs.jpeg2k_encode(COLOUR, codecformat="j2k")
    stream = subsampled_codestream() if number == 33003 else rgb
    assert_as_tifffile(wrapped(COLOUR, number, [stream]))


def subsampled_codestream():
    """Joins three grey codestreams of one packet each into one with 4:2:2 sampling."""
    planes = [GREY, COLOUR[:, ::2, 1].copy(), COLOUR[:, ::2, 2].copy()]
    parts = [imagecodecs.jpeg2k_encode(p, codecformat="j2k", resolutions=1) for p in planes]
    packets = b"".join(part[part.index(b"\xff\x90\x00\x0a") + 14 : -2] for part in parts)
    luma = parts[0]
    size = b"\xff\x4f\xff\x51\x00\x2f" + luma[6:40] + b"\x00\x03\x07\x01\x01" + b"\x07\x02\x01" * 2
    tile = b"\xff\x90\x00\x0a\x00\x00" + (14 + len(packets)).to_bytes(4) + b"\x00\x01\xff\x93"
    return size + luma[45 : luma.index(b"\xff\x90\x00\x0a")] + tile + packets + b"\xff\xd9"


@layouts
@pytest.mark.parametrize("lossless", [False, True])
@pytest.mark.parametrize("alpha", [None, 255, GREY], ids=["rgb", "opaque", "rgba"])
def test_webp(alpha, lossless, layout):
    pixels = COLOUR if alpha is None else np.dstack([COLOUR, np.full_like(GREY, alpha)])
    assert_as_tifffile(written(pixels, "webp", compressionargs={"lossless": lossless}, **layout))


@pytest.mark.parametrize("codec", ["lerc", "lerc_deflate", "lerc_zstd"])
@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint32", "float32", "float64"])
def test_lerc(dtype, codec):
    pixels = values(dtype, 3)
    tiles = {"tiled": True, "blockxsize": 48, "blockysize": 32}
    assert_same(read(by_gdal(pixels, compress=codec, **tiles)), pixels)
    assert_as_tifffile(by_gdal(pixels[..., 0], compress=codec, max_z_error=2, blockysize=16))


def test_lerc_mask_is_alpha():
    pixels = np.dstack([COLOUR, np.full_like(GREY, 255)]) * BILEVEL[..., None]
    assert_same(read(by_gdal(pixels, compress="lerc", photometric="rgb", alpha="yes")), pixels)


@pytest.mark.parametrize("samples", [1, 3])
def test_lerc_masked_floats_are_nan(samples):
    pixels = values(np.float32, samples)
    data = by_gdal(np.where(pixels > 1, np.nan, pixels), compress="lerc")
    np.testing.assert_array_equal(read(data), np.where(pixels > 1, np.nan, pixels))


def fax(compression, tags=None):
    out = io.BytesIO()
    image = Image.fromarray(BILEVEL)
    image.save(out, "TIFF", compression=compression, tiffinfo=tags or {})
    return out.getvalue()


@pytest.mark.parametrize(
    ("compression", "tags"),
    [
        ("tiff_ccitt", {}),
        ("group3", {}),
        ("group3", {292: 5}),
        ("group4", {tiffs.ROWS_PER_STRIP: 16, tiffs.FILL_ORDER: 2}),
    ],
)
def test_ccitt(compression, tags):
    assert_same(read(fax(compression, tags)), BILEVEL)


def test_salvage_gives_the_rows_of_a_fax_before_its_damage():
    (stream,) = tiffs.strips_of(fax("group4"))
    with pytest.warns(wx.SalvageWarning, match="truncated"):
        pixels = read(wrapped(BILEVEL, 4, [stream[: len(stream) // 2]], bits=1), salvage=True)
    assert_same(pixels[:5], BILEVEL[:5])
    assert not pixels[-1].any()


IMAGE_CODECS = {
    "jpeg": (7, imagecodecs.jpeg8_encode),
    "jpeg2000": (34712, imagecodecs.jpeg2k_encode),
    "webp": (50001, imagecodecs.webp_encode),
    "lerc": (34887, imagecodecs.lerc_encode),
}


@pytest.mark.parametrize("codec", IMAGE_CODECS)
def test_image_of_another_size(codec):
    number, encode = IMAGE_CODECS[codec]
    stream, tags = encode(COLOUR), {tiffs.PHOTOMETRIC: tiffs.YCBCR} if number == 7 else {}
    whole = read(wrapped(COLOUR, number, [stream], tags))
    assert_same(read(wrapped(COLOUR[:30], number, [stream], tags)), whole[:30])
    assert_same(read(wrapped(COLOUR, number, [stream], tags, tile=(48, 80))), whole)
    for page in picture(HEIGHT + 1, WIDTH), picture(HEIGHT, WIDTH + 1), COLOUR[:, :-1]:
        assert_corrupt(wrapped(page, number, [stream], tags), "70 wide and 45 high")
    assert_corrupt(wrapped(GREY, number, [stream]), "samples|components")


@pytest.mark.parametrize("codec", [*IMAGE_CODECS, "group3", "group4"])
def test_damage_is_an_error_or_pixels_and_prints_nothing(codec, capfd):
    if codec in IMAGE_CODECS:
        pixels, number, stream = COLOUR, IMAGE_CODECS[codec][0], IMAGE_CODECS[codec][1](COLOUR)
    else:
        pixels, number, (stream,) = BILEVEL, int(codec[-1]), tiffs.strips_of(fax(codec))
    layout = {"bits": 1} if pixels.dtype == bool else {}
    assert_corrupt(wrapped(pixels, number, [stream[: len(stream) * 2 // 3]], **layout), "truncated")
    generator, files = np.random.default_rng(0), []
    for _ in range(40):
        damaged = np.frombuffer(stream, np.uint8).copy()
        damaged[int(len(stream) * generator.random() ** 3)] ^= generator.integers(
            1, 256, None, "u1"
        )
        files.append(wrapped(pixels, number, [damaged.tobytes()], **layout))
    batch = wx.read_batch(files, device="cpu", on_error="collect")
    assert batch.errors
    assert all(isinstance(e, wx.CorruptError | wx.UnsupportedError) for e in batch.errors.values())
    assert all(image is None or image.shape == pixels.shape for image in batch)
    assert capfd.readouterr() == ("", "")

"""WebP files give Pillow's pixels through every way of reading."""

import io
import json
import random
import struct

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import warpix as wx
from support import samples
from support.checks import assert_same
from support.command import run
from support.images import jpeg, picture, pillow
from support.ways import assert_ways_agree


def webp(pixels, **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), "WEBP", **options)
    return file.getvalue()


def riff_chunks(data):
    chunks, at = [], 12
    while at < len(data):
        name, size = struct.unpack_from("<4sI", data, at)
        chunks.append((name, data[at + 8 : at + 8 + size]))
        at += 8 + size + size % 2
    return chunks


def joined(chunks):
    return b"".join(n + struct.pack("<I", len(b)) + b + bytes(len(b) % 2) for n, b in chunks)


def riff(chunks):
    return b"RIFF" + struct.pack("<I", 4 + len(joined(chunks))) + b"WEBP" + joined(chunks)


def u24(*numbers):
    return b"".join(number.to_bytes(3, "little") for number in numbers)


def canvas(flags, height, width):
    return b"VP8X", bytes([flags, 0, 0, 0]) + u24(width - 1, height - 1)


def animation(flags, frame):
    """Two frames of 20 x 30 on a canvas of 37 x 53, the first at row 4 and column 10."""
    body = joined([chunk for chunk in riff_chunks(frame) if chunk[0] != b"VP8X"])
    frames = [(b"ANMF", u24(left, 2, 29, 19, 40) + b"\0" + body) for left in (5, 0)]
    return riff([canvas(flags | 2, 37, 53), (b"ANIM", b"\x10\x20\x30\xff\0\0"), *frames])


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags.tobytes()


RGB, RGBA = picture(37, 53), picture(37, 53, 4)
LOSSY, LOSSY_ALPHA = webp(RGB), webp(RGBA)
FILES = {
    "lossy": LOSSY,
    "lossless": webp(RGB, lossless=True),
    "lossy with alpha": LOSSY_ALPHA,
    "lossless with alpha": webp(RGBA, lossless=True, exact=True),
    "grey": webp(RGB[..., 0]),
    "one pixel": webp(RGB[:1, :1]),
    "with metadata": webp(RGB, exif=exif(6), icc_profile=b"profile", xmp=b"<x/>"),
    "animation": webp(RGB, save_all=True, append_images=[Image.fromarray(RGB[::-1])]),
    "small lossy frame": animation(0, webp(RGB[:20, :30])),
    "small frame with alpha": animation(16, webp(RGBA[:20, :30])),
    "small lossless frame": animation(16, webp(RGB[:20, :30], lossless=True)),
    "frame with alpha but no flag": animation(0, webp(RGBA[:20, :30])),
    "alpha but no flag": riff([canvas(0, 37, 53), *riff_chunks(LOSSY_ALPHA)[1:]]),
    "flag but no alpha": riff([canvas(16, 37, 53), *riff_chunks(LOSSY)]),
    "unknown chunk": riff([canvas(0, 37, 53), (b"ABCD", b"odd"), *riff_chunks(LOSSY)]),
    "trailer": LOSSY + b"more bytes",
}


@pytest.mark.parametrize("mode", [None, "L", "RGB", "RGBA"])
def test_pixels_are_pillows(mode, device):
    batch = wx.read_batch(list(FILES.values()), mode=mode, device=device)
    assert set(batch.routes) == {"cpu"}
    for data, image in zip(FILES.values(), batch, strict=True):
        assert_same(image, pillow(data, mode))


@pytest.mark.parametrize("name", FILES)
def test_every_way_of_reading_agrees(name, device):
    data = FILES[name]
    for options in [{}, {"mode": "Y"}, {"mode": "RGB", "orient": True}, {"resize": (9, 70)}]:
        assert assert_ways_agree(data, device=device, **options)[0] == "cpu"
    for cut in (data, data[: len(data) * 2 // 3], data[:-3], data[:25]):
        for salvage in (None, True, False):
            assert_ways_agree(cut, device=device, salvage=salvage)
            assert_ways_agree(cut, device=device, salvage=salvage, fallback=False)


@pytest.mark.parametrize("name", ["lossy", "lossy with alpha", "small frame with alpha"])
@pytest.mark.parametrize("mode", [None, "RGB"])
def test_a_resized_region_is_pillows(name, mode, device):
    image = Image.fromarray(pillow(FILES[name], mode)).crop((7, 3, 47, 33))
    want = np.asarray(image.resize((17, 11), Image.Resampling.BILINEAR))
    options = {"region": (3, 7, 30, 40), "resize": (11, 17), "layout": "CHW", "mode": mode}
    assert_same(wx.read(FILES[name], device=device, **options), want.transpose(2, 0, 1))


def turned_files():
    xmp = b'<x tiff:Orientation="8"/>'
    yield from (webp(RGB, exif=exif(number), lossless=number > 4) for number in range(1, 9))
    yield webp(RGB, xmp=xmp)
    yield webp(RGB, exif=exif(3), xmp=xmp)
    yield webp(RGB, exif=exif(5), save_all=True, append_images=[Image.fromarray(RGB[::-1])] * 2)
    yield riff([canvas(8, 37, 53), *riff_chunks(LOSSY), (b"EXIF", exif(6))])  # with JPEG's label
    yield riff([canvas(0, 37, 53), *riff_chunks(LOSSY), (b"EXIF", exif(6))])  # without the flag


def test_orientation_is_pillows(device):
    for data in turned_files():
        image = Image.open(io.BytesIO(data))
        assert wx.info(data).orientation == image.getexif().get(274, 1)
        want = np.asarray(ImageOps.exif_transpose(image))
        assert_same(wx.read(data, orient=True, device=device), want)
        assert_same(wx.read(data, device=device), pillow(data))


def test_info_and_an_open_file(tmp_path):
    facts = wx.info(FILES["lossless with alpha"])
    assert (facts.format, facts.compression, facts.shape) == ("webp", "lossless", (37, 53, 4))
    (path := tmp_path / "a.webp").write_bytes(FILES["with metadata"])
    with wx.open(path, device="cpu") as file:
        assert (file.axes, len(file.pages), len(file.series)) == ("YXS", 1, 1)
        assert file.metadata["icc_profile"] == b"profile"
        assert_same(file[5:9, ::-2, 1], pillow(path.read_bytes())[5:9, ::-2, 1])


def test_bytes_on_the_gpu(cuda):
    on_gpu = wx.asarray(np.frombuffer(LOSSY_ALPHA, np.uint8), cuda)
    assert_same(wx.read(on_gpu, device=cuda), pillow(LOSSY_ALPHA))


def test_the_kernels_do_not_take_it(cuda):
    with pytest.raises(wx.UnsupportedError, match="lossy WebP is decoded on the CPU only"):
        wx.read(LOSSY, device=cuda, fallback=False)


@pytest.mark.parametrize("lossless", [False, True])
def test_salvage_keeps_the_rows_before_a_cut(lossless, device):
    data = webp(picture(200, 64), lossless=lossless)
    with pytest.raises(wx.CorruptError, match="truncated"):
        wx.read(data[: len(data) * 3 // 4], device=device)
    with pytest.warns(wx.SalvageWarning, match="truncated"):
        got = wx.read(data[: len(data) * 3 // 4], salvage=True, device=device).numpy()
    rows = int(got.any(axis=(1, 2)).sum())
    assert 64 < rows < 200 and not got[rows:].any()
    assert_same(got[:rows], pillow(data)[:rows])


def test_what_pillow_reads_of_a_damaged_file_has_its_pixels():
    rng, agreed = random.Random(0), 0
    for data in [samples.damage(rng.choice(list(FILES.values())), rng, 12) for _ in range(600)]:
        batch = wx.read_batch([data], device="cpu", on_error="collect", max_pixels=10**5)
        try:
            want = None if isinstance(batch.errors.get(0), wx.LimitError) else pillow(data)
        except (OSError, Image.DecompressionBombError):
            continue
        if want is not None:
            assert not batch.errors
            assert_same(batch[0], want)
            agreed += 1
    assert agreed > 50


def test_a_damaged_alpha_plane_is_no_lack_of_memory():
    start = LOSSY_ALPHA.index(b"ALPH") + 9
    files = [
        LOSSY_ALPHA[:at] + bytes([LOSSY_ALPHA[at] ^ 1 << bit]) + LOSSY_ALPHA[at + 1 :]
        for at in range(start, start + 15)
        for bit in range(8)
    ]
    errors = wx.read_batch(files, device="cpu", on_error="collect").errors
    assert {type(error) for error in errors.values()} == {wx.CorruptError}


def test_what_a_users_decoder_raises_fails_the_file():
    with pytest.raises(wx.UnsupportedError, match=r"WebP .* ZeroDivisionError"):
        wx.read(LOSSY, device="cpu", other=lambda data: 1 / 0)


def test_a_huge_canvas_costs_nothing():
    _, *rest = riff_chunks(FILES["small lossy frame"])
    with pytest.raises(wx.LimitError):
        wx.read(riff([canvas(2, 30_000, 30_000), *rest]), device="cpu")


@pytest.mark.parametrize("options", [{}, {"region": (0, 0, 5, 5)}, {"index": np.s_[:5, :5]}])
def test_a_users_decoder_still_gets_it(options, device):
    seen, marker = [], np.full((5, 5, 3), 7, np.uint8)

    def other(data):
        seen.append(data)
        return marker if data == LOSSY else None

    files = [LOSSY, LOSSY_ALPHA, jpeg(RGB), LOSSY_ALPHA, LOSSY[:20]]
    batch = wx.read_batch(files, other=other, on_error="collect", device=device, **options)
    assert sorted(seen) == sorted(files[:2] + files[3:])
    assert_same(batch[0], marker)
    assert_same(batch[3], pillow(LOSSY_ALPHA)[np.s_[:5, :5] if options else ...])
    assert list(batch.errors) == [4] and isinstance(batch.errors[4], wx.CorruptError)


def test_the_command_reads_and_converts_it(tmp_path):
    (folder := tmp_path / "in").mkdir()
    (path := folder / "a.webp").write_bytes(FILES["with metadata"])
    assert json.loads(run("info", "--json", path)[0])[0]["format"] == "webp"
    run("decode", folder, "-o", tmp_path / "arrays")
    assert_same(np.load(next((tmp_path / "arrays").glob("*.npy"))), pillow(path.read_bytes()))
    assert "EXIF" in run("convert", path, tmp_path / "a.tif")[1]
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        assert_same(tiff.asarray(), pillow(path.read_bytes()))
        assert (tiff.pages[0].tags[274].value, tiff.pages[0].iccprofile) == (6, b"profile")
    path.write_bytes(FILES["animation"])
    assert "only the first" in run("convert", path, tmp_path / "b.jpg")[1]

"""By default, damage that Pillow or tifffile reads past gives their pixels and a warning."""

import io
import logging
import random
import struct
import subprocess
import warnings
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import warpix as wx
from support import hostile, tiffs
from support.checks import assert_same
from support.command import run
from support.images import jpeg, noise, picture, pillow
from support.library import turbo_major_version
from support.tiff_samples import jpeg_page

END = b"\xff\xd9"
PAGES = noise(3 * 20, 24)[..., 0].reshape(3, 20, 24)


@pytest.fixture(autouse=True)
def quiet_tifffile(caplog):
    caplog.set_level(logging.CRITICAL, "tifffile")


def by_tifffile(data):
    return tifffile.imread(io.BytesIO(data))


def outcome(read, *args, **options):
    """The pixels or None, and the text of the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            pixels = read(*args, **options)
        except (wx.CorruptError, wx.UnsupportedError):
            pixels = None
    return pixels, "".join(str(each.message) for each in caught)


def check_tolerated(data, want, device, words):
    readers = {
        "read": lambda **options: wx.read(data, device=device, **options),
        "batch": lambda **options: wx.read_batch([data] * 2, device=device, stack=True, **options)[
            1
        ],
        "open": lambda **options: wx.open(data, device=device, **options).read(),
        "a call's own": lambda **options: wx.open(data, device=device).read(**options),
    }
    for name, read in readers.items():
        got, said = outcome(read)
        assert got is not None, name
        assert_same(got, want)
        assert words in said, name
        with pytest.raises(wx.CorruptError):
            read(salvage=False)


def scan_start(data):
    start = data.index(b"\xff\xda") + 2
    return start + struct.unpack_from(">H", data, start)[0]


def damaged_jpegs():
    plain, restarts = jpeg(picture(72, 88)), jpeg(picture(72, 88), restart_marker_rows=1)
    progressive = jpeg(picture(72, 88), progressive=True)
    return {
        "early end": (plain[:-200] + END, "ends too soon"),
        "no data at all": (plain[: scan_start(plain)] + END, "ends too soon"),
        "progressive": (progressive[:-30] + END, "ends too soon"),
        "restart number": (restarts.replace(b"\xff\xd1", b"\xff\xd6"), "out of order"),
        "bad code": (plain[:-60] + b"\xff\0" * 8 + plain[-60:], "invalid Huffman code"),
    }


@pytest.mark.parametrize("kind", damaged_jpegs())
def test_a_jpeg_that_pillow_reads(device, kind):
    data, words = damaged_jpegs()[kind]
    check_tolerated(data, pillow(data), device, words)
    crop, said = outcome(wx.read, data, device=device, region=(8, 16, 60, 40))
    assert_same(crop, pillow(data)[8:68, 16:56])
    assert words in said


@pytest.mark.parametrize("options", [{}, {"restart_marker_blocks": 3}, {"progressive": True}])
def test_random_damage_is_read_or_refused_as_by_pillow(device, options):
    sound, rng, tolerated, refused = jpeg(picture(48, 64), **options), random.Random(1), 0, 0
    for _ in range(120 if device == "cpu" else 30):
        at = rng.randrange(scan_start(sound), len(sound) - 20)
        data = rng.choice(
            [
                sound[:at],
                sound[:at] + END,
                sound[:at] + bytes([0xFF, rng.randrange(0xC0, 0x100)]) + sound[at + 2 :],
            ]
        )
        try:
            want = pillow(data)
        except OSError:
            want = None
        got, said = outcome(wx.read, data, device=device)
        if want is None and got is not None:
            # Only a file that lacks nothing but its end marker, and so gives no warning.
            assert not said and outcome(wx.read, data, device="cpu", salvage=False)[0] is not None
        elif want is not None:
            assert got is not None, data.hex()
            if options.get("progressive") and turbo_major_version() < 3:
                # That version smooths an incomplete progressive image in another way than Pillow's.
                assert np.abs(got.numpy().astype(int) - want).mean() < 8
            else:
                assert_same(got, want)
        tolerated, refused = tolerated + bool(said), refused + (got is None)
    assert tolerated > 3 and refused > 3


def test_a_tiny_jpeg_cannot_claim_a_huge_image():
    data = jpeg(picture(16, 16))
    size = data.index(b"\xff\xc0") + 5
    with pytest.raises(wx.CorruptError, match="cannot hold"):
        wx.read(data[:size] + struct.pack(">HH", 30_000, 30_000) + data[size + 4 :], device="cpu")


def with_last_link(link):
    """Three pages that end with their last directory. `link` makes the bytes of its link."""
    data = tiffs.tiff(*map(tiffs.page, PAGES))
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        first, before, last = (page.offset for page in file.pages)
    link_at = {at: at + 2 + 12 * struct.unpack_from("<H", data, at)[0] for at in (before, last)}
    moved = bytearray(data + data[last : link_at[last]])
    struct.pack_into("<I", moved, link_at[before], len(data))
    return bytes(moved) + link(first)


LINKS = {
    "past the end": (lambda first: b"\xff" * 4, "past the end"),
    "loop": (lambda first: struct.pack("<I", first), "loop"),
    "absent": (lambda first: b"", "link"),
    "half": (lambda first: b"\0\0", "link"),
    "into the header": (lambda first: struct.pack("<I", 3), "header"),
}


@pytest.mark.parametrize("kind", LINKS)
def test_a_bad_last_link_ends_the_pages(device, kind):
    link, words = LINKS[kind]
    data = with_last_link(link)
    check_tolerated(data, PAGES, device, words)
    for describe in wx.info, wx.open:
        with pytest.warns(wx.SalvageWarning, match=words):
            assert describe(data).shape == PAGES.shape
    with pytest.warns(wx.SalvageWarning, match="only the pages before"):
        assert wx.info(data, salvage=True).shape == PAGES.shape
    with pytest.warns(wx.SalvageWarning, match=words):
        assert_same(wx.read(data, device=device, salvage=True).numpy(), PAGES)
    for source in data, wx.open(data):
        with pytest.raises(wx.CorruptError):
            wx.info(source, salvage=False)
    assert len(wx.open(data).pages) == 3
    with pytest.raises(wx.CorruptError):
        len(wx.open(data, salvage=False).pages)


def test_the_info_command_names_a_bad_link(tmp_path):
    (path := tmp_path / "a.tif").write_bytes(with_last_link(LINKS["loop"][0]))
    listed, said = run("info", path)
    assert "3 x 20 x 24" in listed and f"warning: {path}: page 3" in said
    listed, said = run("info", "--no-salvage", path, status=1)
    assert not listed and "loop" in said


@pytest.mark.parametrize("planar", [False, True])
def test_byte_counts_make_up_for_missing_offsets(device, planar):
    page = tiffs.page(noise(42, 40), rows=8, planar=planar)
    with tifffile.TiffFile(io.BytesIO(tiffs.tiff(page))) as file:
        page.tags[tiffs.STRIP_OFFSETS] = file.pages[0].dataoffsets[:-2]
    data = tiffs.tiff(page)
    check_tolerated(data, by_tifffile(data), device, "but lists")


@pytest.mark.parametrize("layout", [{"tile": (16, 16)}, {"rows": 8}])
@pytest.mark.parametrize("nodata", [None, "7"])
def test_chunks_that_the_tables_lack_are_sparse(device, layout, nodata):
    pytest.importorskip("imagecodecs")
    page = tiffs.page(noise(40, 40), "lzw", tags={42113: nodata} if nodata else {}, **layout)
    del page.chunks[-2:]
    data = tiffs.tiff(page)
    want = by_tifffile(data)
    assert (want[-1, -1] == int(nodata or 0)).all()
    check_tolerated(data, want, device, "but lists only")


def test_a_table_that_lacks_most_of_a_large_page_is_refused():
    page = tiffs.page(noise(16, 16), "lzw", tile=(16, 16))
    page.tags |= {256: 5000, 257: 5000}
    with pytest.raises(wx.CorruptError, match="bytes>: page 0, tile 1: the page has 97969 of"):
        wx.read(tiffs.tiff(page), device="cpu")


@pytest.mark.parametrize("ending", [END, b""])
def test_jpeg_tiles_that_end_early(device, ending):
    pytest.importorskip("imagecodecs")
    page, _ = jpeg_page(32, 64, "4:2:0", tile=(32, 32))
    page.chunks = [chunk[:-20] + ending for chunk in page.chunks]
    data = tiffs.tiff(page)
    check_tolerated(data, by_tifffile(data), device, "truncated")


def test_an_old_jpeg_strip_without_its_end(device):
    pytest.importorskip("imagecodecs")
    page, _ = jpeg_page(32, 64, "4:2:0")
    page.tags[259], page.chunks = 6, [page.chunks[0][:-20]]
    data = tiffs.tiff(page)
    check_tolerated(data, by_tifffile(data), device, "truncated")


@pytest.mark.parametrize("compression", ["group3", "group4", "tiff_ccitt"])
@pytest.mark.parametrize("cut", [0, 17, 30, 101])
def test_a_fax_with_too_few_rows(device, compression, cut):
    pytest.importorskip("imagecodecs")
    out = io.BytesIO()
    Image.fromarray(noise(40, 64)[..., 0] > 99).save(out, "tiff", compression=compression)
    data = bytearray(out.getvalue())
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        for name in "ImageLength", "RowsPerStrip":
            struct.pack_into("<H", data, file.pages[0].tags[name].valueoffset, 43)
        size = file.pages[0].tags["StripByteCounts"]
        struct.pack_into("<I", data, size.valueoffset, size.value[0] - cut)
    want, (got, _) = by_tifffile(data), outcome(wx.read, data, device=device)
    is_bundled = "libtiff-warpix" in Path("/proc/self/maps").read_text()
    if got is None and (compression, cut) == ("group3", 17) and not is_bundled:
        pytest.skip("an older libtiff of the system cannot tell this early end from a bad row")
    if cut:  # decoders complete a code that is cut in two differently
        row = np.flatnonzero(got.numpy().any(1))[-1]
        want[row] = got.numpy()[row]
    check_tolerated(bytes(data), want, device, "truncated")


def test_the_command_decodes_such_a_file_but_fails(tmp_path):
    path = tmp_path / "a.jpg"
    path.write_bytes(damaged_jpegs()["early end"][0])
    for flags, status, saved in [
        ([], 1, True),
        (["--salvage"], 0, True),
        (["--no-salvage"], 1, False),
    ]:
        folder = tmp_path / f"out{flags}"
        command = ["warpix", "decode", "--device", "cpu", path, "-o", folder, *flags]
        result = subprocess.run(command, capture_output=True, text=True)
        assert (result.returncode, "ends too soon" in result.stderr) == (status, True)
        assert len(list(folder.iterdir())) == saved


def test_the_command_succeeds_after_a_warning_that_strict_mode_gives_too(tmp_path):
    (tmp_path / "a.tif").write_bytes(hostile.missing_planes(3))
    for flags in [], ["--no-salvage"]:
        assert "missing" in run("decode", "--device", "cpu", tmp_path / "a.tif", *flags)[1]


def test_damage_is_named_before_missing_planes(tmp_path):
    with tifffile.TiffFile(io.BytesIO(hostile.missing_planes(3))) as file:
        tags = {tiffs.DESCRIPTION: file.pages[0].description}
    page = tiffs.page(noise(32, 32)[..., 0], "deflate", tile=(16, 16), tags=tags)
    del page.chunks[-1]
    (tmp_path / "a.tif").write_bytes(tiffs.tiff(page))
    assert "but lists" in run("decode", "--device", "cpu", tmp_path / "a.tif", status=1)[1]


def test_such_a_file_is_not_converted_over_itself(tmp_path):
    path, data = tmp_path / "a.tif", with_last_link(LINKS["past the end"][0])
    path.write_bytes(data)
    with pytest.raises(wx.CorruptError):
        wx.write(path, wx.open(path), compression="zstd", device="cpu")
    assert path.read_bytes() == data
    with pytest.warns(wx.SalvageWarning):
        wx.write(tmp_path / "b.tif", wx.open(path), device="cpu")
    assert_same(tifffile.imread(tmp_path / "b.tif"), PAGES)

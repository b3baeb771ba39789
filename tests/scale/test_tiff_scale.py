"""Large TIFF files: what a slice costs, scratch caps, and sizes past 16 and 32 bits."""

import functools
import re
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import warpix as wx
from support import tiffs
from support.checks import assert_reads, assert_same, scratch_capped
from support.oracle import window
from support.pyramids import settle
from support.tiff_samples import jpeg_page, values
from support.timing import cheaper_than_decoding

MIB = 1 << 20


def saved(folder, pages, **options):
    with open(folder / "file.tif", "wb") as file:
        tiffs.write(file, pages, **options)
    return folder / "file.tif"


def cost_of(work):
    """The bytes that it reads, and its number of read calls."""

    def counters():
        try:
            text = Path("/proc/self/io").read_text()
        except OSError:
            pytest.skip("this system has no /proc/self/io")
        return np.array([int(re.search(rf"{key}: (\d+)", text)[1]) for key in ("rchar", "syscr")])

    work()
    before = counters()
    if not before.all():
        pytest.skip("this system does not count reads")
    work()
    return (counters() - before).tolist()


def incompressible(*shape):
    return np.random.default_rng(0).integers(0, 2**16, shape, np.uint16)


@pytest.mark.parametrize(
    ("codec", "cut"),
    [("zstd", {"tile": (128, 128)}), ("zstd", {"rows": 16}), ("none", {})],
    ids=["tiles", "strips", "one raw strip"],
)
def test_a_slice_reads_only_what_it_touches(device, tmp_path, codec, cut):
    stack = incompressible(3, 1024, 1024)
    path = saved(tmp_path, [tiffs.page(plane, codec, **cut) for plane in stack])
    with wx.open(path) as file:
        for index in (np.s_[1, 500:510, 130:250], np.s_[2, ::1000, 5]):
            size, _ = cost_of(lambda i=index: assert_reads(file, stack[i], device, index=i))
            assert size < 200_000, index


def test_neighbouring_reads_are_merged(device, tmp_path):
    want = incompressible(1000, 64)
    path = saved(tmp_path, [tiffs.page(want, "zstd", rows=1)])
    _, calls = cost_of(lambda: assert_reads(path, want, device))
    assert calls < 100


@pytest.mark.parametrize("tables", [False, True], ids=["whole streams", "shared tables"])
def test_neighbouring_jpeg_tiles_are_staged_with_one_read(cuda, tmp_path, tables):
    """Each tile's header takes a read too. The file is large enough for several steps."""
    page, want = jpeg_page(640, 960, "4:4:4", tables=tables, tile=(32, 32))
    path = saved(tmp_path, [page])
    _, calls = cost_of(lambda: assert_reads(path, want, cuda))
    assert calls < 1.2 * len(page.chunks)


def test_a_patch_from_each_of_many_slides_reads_little_of_their_tables(device, tmp_path):
    want = incompressible(1024, 512)
    paths = [tmp_path / f"{number}.tif" for number in range(20)]
    for path in paths:
        tifffile.imwrite(path, want, tile=(16, 16))
    settle(paths[-1])
    patches = [wx.select(path, region=(300 + i, 200, 8, 8)) for i, path in enumerate(paths)]

    def read():
        stack = wx.read_batch(patches, stack=True, device=device).stacked
        assert_same(stack, np.stack([want[300 + i :, 200:][:8, :8] for i in range(len(paths))]))

    # The first 4 KiB tell the format. The entries of 1,024 tiles would take 6 KiB more.
    assert cost_of(read)[0] < 6000 * len(paths)


def test_patches_read_a_shared_tile_once(device, tmp_path):
    want = incompressible(256, 256)
    origins = np.random.default_rng(0).integers(0, 248, (200, 2))
    path = saved(tmp_path, [tiffs.page(want, "zstd", tile=(128, 128))])
    with wx.open(path, device=device, fallback=False) as file:
        size, _ = cost_of(lambda: file.read_regions(origins, (8, 8)))
    assert size < 1.5 * want.nbytes


@pytest.mark.parametrize(
    ("options", "seen"),
    [
        ({}, lambda stored: stored),
        ({"dtype": "int32"}, lambda stored: stored.astype(np.int32)),
        ({"index": np.s_[5::2]}, lambda stored: stored[5::2]),
        ({"index": np.s_[::-1]}, lambda stored: stored[::-1]),
        ({"orient": True}, lambda stored: stored.T),
    ],
    ids=["plain", "converted", "every other row", "upside down", "transposed"],
)
def test_many_patches_keep_their_order_and_read_each_tile_once(device, tmp_path, options, seen):
    stored = incompressible(512, 128)
    want = seen(stored)
    origins = np.random.default_rng(0).integers(-8, want.shape, (1500, 2))
    page = tiffs.page(stored, "packbits", tile=(64, 64), tags={tiffs.ORIENTATION: 5})
    with wx.open(saved(tmp_path, [page]), device=device, fallback=False, **options) as file:
        patches = []
        size, _ = cost_of(lambda: patches.append(file.read_regions(origins, (6, 7))))
    padded = np.pad(want, 8)[..., None]
    assert_same(patches[0], np.stack([padded[y:, x:][:6, :7] for y, x in origins + 8]))
    assert size < 1.05 * stored.nbytes


@pytest.mark.parametrize(
    "options", [{}, {"planarconfig": "separate"}, {"volumetric": True}], ids=str
)
def test_a_stack_of_patches_through_many_planes_takes_no_more_reads(tmp_path, options):
    stored, path = incompressible(40, 256, 64), tmp_path / "a.tif"
    tifffile.imwrite(
        path, stored, photometric="minisblack", compression="zlib", tile=(32, 32), **options
    )
    origins = np.random.default_rng(0).integers(0, (250, 58), (200, 2))
    regions = np.hstack([origins, np.full_like(origins, 6)])
    with wx.open(path) as file:
        read = functools.partial(wx.read_batch, [file] * 200, region=regions, device="cpu")
        _, apart = cost_of(read)
        _, stacked = cost_of(lambda: read(stack=True))
        want = np.stack([stored[:, y : y + 6, x : x + 6] for y, x in origins])
        assert_same(read(stack=True).stacked, want)
    assert stacked <= 1.1 * apart


def test_the_first_of_several_bad_patches_is_the_one_named(device):
    origins = np.random.default_rng(0).integers(0, 50, (700, 2))
    origins[[300, 400, 500]] = (60, 0), (-1, 0), (20, 60)
    file = wx.open(tiffs.tiff(tiffs.page(values((64, 64)), tile=(16, 16))), device=device)
    with file, pytest.raises(ValueError, match=r"region \(60, 0, 8, 8\) reaches outside"):
        file.read_regions(origins, (8, 8), fill=None)


@pytest.mark.parametrize("codec", ["none", "packbits"])
def test_a_file_larger_than_the_scratch_cap(cuda, codec):
    want = incompressible(3, 512, 1024) >> 15
    data = tiffs.tiff(*(tiffs.page(plane, codec, rows=16) for plane in want))
    with scratch_capped(MIB):
        assert_reads(data, want, cuda)


def test_jpeg_tiles_beyond_the_scratch_cap(cuda):
    page, want = jpeg_page(640, 768, "4:2:0", tile=(128, 128))
    with scratch_capped(MIB):
        assert_reads(tiffs.tiff(page), want, cuda)


def test_a_raw_strip_above_the_cap_is_split(cuda):
    want = incompressible(1024, 1024)
    with scratch_capped(MIB):
        assert_reads(tiffs.tiff(tiffs.page(want, order=">")), want, cuda)


def test_a_compressed_strip_above_the_cap_takes_the_cpu_route(cuda):
    want = incompressible(1024, 1024)
    data = tiffs.tiff(tiffs.page(want, "zstd", predictor=2))
    with scratch_capped(MIB):
        image = wx.read(data, device=cuda)
        with pytest.raises(wx.LimitError, match="scratch"):
            wx.read(data, device=cuda, fallback=False)
    assert_same(image, want)
    assert image.route in ("cpu", "hybrid")


@pytest.mark.parametrize("codec", ["none", "lzw"])
@pytest.mark.parametrize(
    ("start", "big"), [(2**31 + 1, False), (2**32 - 999, True), (5 << 30, True)]
)
def test_offsets_past_32_bits(device, tmp_path, codec, start, big):
    want = values((2, 37, 50))
    path = saved(tmp_path, [tiffs.page(one, codec, rows=8) for one in want], start=start, big=big)
    assert_reads(path, want, device)


def test_an_imagej_file_of_one_directory_past_4_gib(device, tmp_path):
    plane, count, start = values((256, 256)), 40_000, 4096
    description = f"ImageJ=1.54f\nimages={count}\nslices={count}\n"
    tags = tiffs.layout_tags((1, *plane.shape, 1), plane.dtype) | {tiffs.DESCRIPTION: description}
    path = saved(tmp_path, [tiffs.Page(tags, [(start, plane.nbytes)], ">")])
    with open(path, "r+b") as file:
        file.seek(start + (count - 1) * plane.nbytes)
        file.write(plane.astype(">u2").tobytes())
    assert_reads(path, np.stack([0 * plane, plane]), device, index=np.s_[-2:])


def test_more_than_65535_pages(device):
    first, last = values((2, 2, 3), "u1")
    data = tiffs.tiff(*[tiffs.page(first)] * 66_000, tiffs.page(last), share=True)
    with wx.open(data) as file:
        assert file.shape == (66_001, 2, 3)
        assert_reads(file, np.stack([last, first]), device, index=np.s_[::-65_536])
    assert_reads(data, last, device, page=66_000)


def huge_page(side, codec):
    """A square page that repeats one tile of 1024 by 1024."""
    tile = values((1024, 1024), "u1")
    tags = tiffs.layout_tags((1, side, side, 1), "u1", codec, tile=tile.shape)
    return tiffs.Page(tags, [tiffs.compress(tile.tobytes(), codec)] * (side // 1024) ** 2), tile


def test_a_corner_of_a_page_of_more_than_2_to_the_32_pixels(device):
    side = 80 * 1024
    page, tile = huge_page(side, "none")
    data, region = tiffs.tiff(page, share=True), (side - 10, side - 20, 16, 30)
    assert_reads(data, window(tile, (1014, 1004, 16, 30)), device, region=region, fill=0)


def test_an_array_too_large_for_the_device(device):
    page, tile = huge_page(32 * 1024, "none")
    sizes = {tiffs.TILE_OFFSETS: (8,) * 1024, tiffs.TILE_SIZES: (tile.nbytes,) * 1024}
    others = [tiffs.Page(page.tags | sizes, [(0, 0)])] * 1999
    data = tiffs.tiff(page, *others, share=True)
    refused = pytest.raises((wx.Error, MemoryError), match=r"\d.*(B|bytes)\b.*slic")
    with cheaper_than_decoding(megapixels=800), refused:
        wx.read(data, device=device)
    assert_reads(data, tile[:4, :5], device, index=np.s_[-1, :4, :5])


@pytest.mark.parametrize("codec", ["none", "lzw"])
def test_an_output_past_4_gib(real_gpu, codec):
    page, tile = huge_page(66 * 1024, codec)
    image = wx.read(tiffs.tiff(page, share=True), device=real_gpu, fallback=False, max_pixels=None)
    assert image.shape == (66 * 1024,) * 2
    for row in (0, 31, 32, 62, 63, 65):
        assert_same(image[1024 * row : 1024 * (row + 1), -1024:], tile)


def test_a_stack_past_4_gib(real_gpu):
    page, tile = huge_page(4096, "zstd")
    stack = wx.read(tiffs.tiff(*[page] * 260, share=True), device=real_gpu, fallback=False)
    for index in (0, 127, 128, 255, 256, 259):
        assert_same(stack[index, -1024:, -1024:], tile)


def peak_growth(work):
    """By how many bytes it raises the resident memory, at its peak."""

    def kibibytes(key):
        return int(re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    if "asan" in Path("/proc/self/maps").read_text():
        pytest.skip("AddressSanitizer has memory of its own")
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        pytest.skip("this system cannot reset the peak")
    before = kibibytes("VmRSS")
    work()
    return 1024 * (kibibytes("VmHWM") - before)


def test_a_damaged_chunk_does_not_cost_the_memory_that_it_claims(device):
    claim = {tiffs.WIDTH: 1024, tiffs.HEIGHT: 1024, tiffs.ROWS_PER_STRIP: 1024, tiffs.SAMPLES: 1500}
    data = tiffs.tiff(tiffs.page(np.ones((8, 8), np.uint8), "deflate", tags=claim))

    def work():
        with pytest.raises(wx.CorruptError, match="page 0, strip 0"):
            wx.read(data, device=device, index=(0, 0))
        with pytest.warns(wx.SalvageWarning, match="page 0, strip 0"):
            pixel = wx.read(data, device=device, index=(0, 0), salvage=True)
        assert_same(pixel, np.zeros(1500, np.uint8))

    assert peak_growth(work) < 200 * MIB


def test_sampling_many_points_holds_few_plans():
    pixels = values((300, 300))
    points = np.random.default_rng(0).integers(0, 300, (150_000, 2))
    with wx.open(tiffs.tiff(tiffs.page(pixels, "zstd", tile=(128, 128))), device="cpu") as file:

        def work():
            want = pixels[*points.T].reshape(-1, 1, 1, 1)
            assert_same(file.read_regions(points, (1, 1)), want)

        assert peak_growth(work) < 350 * MIB


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dtype", ["uint8", "int16", "complex64"])
def test_a_patch_of_long_raw_rows_reads_only_its_columns(device, tmp_path, dtype, order):
    pixels = incompressible(12, 40_000, 3).astype(dtype)
    with wx.open(saved(tmp_path, [tiffs.page(pixels, rows=8, order=order)])) as file:
        for index in (np.s_[1:, 301:340], np.s_[::-3, :-90:-7, ::-2], np.s_[:, -1, 2]):
            size, _ = cost_of(lambda i=index: assert_reads(file, pixels[i], device, index=i))
            assert size < 50_000, index


@pytest.mark.parametrize(("writer", "reads"), [("tifffile", 2), ("pillow", 2), ("last", 3)])
def test_a_small_file_takes_few_reads(device, tmp_path, writer, reads):
    """One for the header, one more if the directory comes last, and one for the pixels."""
    want, paths = values((40, 50, 3), np.uint8), [tmp_path / f"{i}.tif" for i in range(50)]
    for path in paths:
        if writer == "tifffile":
            tifffile.imwrite(path, want, rowsperstrip=4)
        elif writer == "pillow":
            Image.fromarray(want).save(path, strip_size=600)
        else:
            path.write_bytes(tiffs.tiff(tiffs.page(want, rows=4)))

    def read():
        stack = wx.read_batch(paths, stack=True, device=device).stacked
        assert_same(stack, np.stack([want] * len(paths)))

    assert cost_of(read)[1] < (reads + 0.5) * len(paths)

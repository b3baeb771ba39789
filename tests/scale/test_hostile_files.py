"""A small file cannot take much time or memory, and a lack of memory is that file's own error."""

import io
import sys
import textwrap
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFile

import warpix as wx
from support import hostile, tiffs
from support.checks import assert_same
from support.command import run
from support.images import encode, jpeg, noise, picture, pillow
from support.programs import run_program
from support.timing import assert_within, cheaper_than_decoding, cost_of

GOOD = jpeg(picture(16, 24))
TOO_SHORT = "too short|truncated"
# name: (the file's maker, the error, a pattern for the cause)
HOSTILE = {
    "damaged strip": (lambda: hostile.damaged_strip(14000), wx.CorruptError, "truncated"),
    "missing planes": (lambda: hostile.missing_planes(600_000), wx.LimitError, "missing"),
    "large missing planes": (lambda: hostile.missing_planes(900, 1024), wx.LimitError, "missing"),
    "a padded tile repeats": (lambda: hostile.padded_tiles(2048), wx.LimitError, "share"),
    "unlisted strips": (lambda: hostile.short_table(2**22, 1, rows=1), wx.LimitError, "missing"),
    "unlisted tiles": (
        lambda: hostile.short_table(4096, 4096, 40, tile=(16, 16)),
        wx.LimitError,
        "missing",
    ),
    "unlisted pixels": (
        lambda: hostile.short_table(4096, 4096, tile=(1, 1)),
        wx.LimitError,
        "missing",
    ),
    "oversized tiles": (lambda: hostile.oversized_tiles(100), wx.LimitError, "far larger"),
    "precincts": (lambda: hostile.jpeg_2000(1024), wx.LimitError, "precincts"),
    "layers": (lambda: hostile.jpeg_2000(256, layers=60000, precinct=3), wx.CorruptError, "layers"),
    "blank jpeg 2000": (lambda: hostile.jpeg_2000(20000, precinct=15), wx.LimitError, TOO_SHORT),
    "short fax": (lambda: hostile.short_fax(4096, 30), wx.LimitError, TOO_SHORT),
    "jpeg 2000 tiles": (lambda: hostile.jpeg_2000(128, tile=2), wx.LimitError, "tiles"),
    "stretched jpeg": (lambda: hostile.stretched_jpeg(30000), wx.CorruptError, TOO_SHORT),
    "stretched jpeg strip": (lambda: hostile.stretched_jpeg_strip(30000), wx.Error, TOO_SHORT),
    "arithmetic": (
        lambda: hostile.stretched_jpeg(9000, progressive=True, arithmetic=True),
        wx.LimitError,
        TOO_SHORT,
    ),
}

needs_plain_malloc = pytest.mark.skipif(
    "libasan" in Path("/proc/self/maps").read_text(),
    reason="AddressSanitizer has an allocator of its own, and needs a vast address space",
)

# Lets the process grow by so many MiB.
CAPPED = """
import resource
from support import hostile

def cap(mib):
    size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + (mib << 20)
    resource.setrlimit(resource.RLIMIT_AS, (size, size))
"""


def run_capped(folder, program):
    run_program(folder, CAPPED + textwrap.dedent(program), WARPIX_THREADS="1", MALLOC_ARENA_MAX="1")


@pytest.mark.parametrize("name", HOSTILE)
def test_a_hostile_file_is_refused_quickly(name):
    make, kind, cause = HOSTILE[name]
    data = make()
    with cheaper_than_decoding(megapixels=200), pytest.raises(kind, match=cause):
        wx.read(data, device="cpu")


@pytest.mark.parametrize("name", ["damaged strip", "precincts", "layers", "stretched jpeg"])
def test_a_hostile_file_costs_its_neighbours_nothing(device, name):
    make, kind, _ = HOSTILE[name]
    data = hostile.damaged_strip(3000) if name == "damaged strip" else make()
    batch = wx.read_batch([data, GOOD], device=device, stack=True, on_error="collect")
    assert list(batch.errors) == [0] and isinstance(batch.errors[0], kind)
    assert_same(batch[1], pillow(GOOD))


def test_a_stack_that_a_damaged_header_makes_too_large_for_the_gpu_is_made_anew(cuda):
    sources = [hostile.damaged_strip(3000), *[b""] * 8000, GOOD]  # 216 GB in its shape
    batch = wx.read_batch(sources, device=cuda, stack=True, on_error="collect")
    assert len(batch.errors) == 8001 and isinstance(batch.errors[0], wx.CorruptError)
    assert_same(batch[8001], pillow(GOOD))


@needs_plain_malloc
def test_the_command_stays_small_and_names_each_hostile_file(tmp_path):
    for number, (make, _, _) in enumerate(HOSTILE.values()):
        (tmp_path / f"{number}.tif").write_bytes(make())
    (tmp_path / "good.jpg").write_bytes(GOOD)
    # A child's peak starts at its parent's size, so a small parent has to measure it.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:]);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    options = {"through": [sys.executable, "-c", measure], "env": {"WARPIX_THREADS": "2"}}
    out, err = run("decode", "--device", "cpu", tmp_path, **options)
    assert out.startswith("1 image,") and f"failed: {len(HOSTILE)}" in out
    assert all(f"/{number}.tif" in err for number in range(len(HOSTILE)))
    assert int(out.split()[-1]) < 300 << 10


def blank_fax(width, height, pages):
    """In Group 4, one bit says that a row is like the one above it."""
    stream = b"\xff" * (height // 8) + b"\0\x10\x01"
    page = hostile.declared((height, width, 1), [stream], tags={tiffs.COMPRESSION: 4}, bits=1)
    return tiffs.tiff(*[page] * pages)


def one_tile_everywhere(shape, tile, stream, compression, **options):
    chunks = [stream] * (shape[0] // tile) ** 2
    page = hostile.declared(shape, chunks, tags={tiffs.COMPRESSION: compression}, tile=(tile, tile))
    return tiffs.tiff(page, **options)


def blank_jpeg_2000(side):
    return encode(np.ones((side, side), np.uint8), "JPEG2000", no_jp2=True)


def blank_webp(side):
    """A lossless stream of one colour spends no bits on its pixels, so it suits any size."""
    data = bytearray(encode(np.ones((16, 16, 3), np.uint8), "WEBP", lossless=True))
    sides = int.from_bytes(data[21:25], "little") >> 28 << 28 | (side - 1) << 14 | (side - 1)
    data[21:25] = sides.to_bytes(4, "little")
    return bytes(data)


BLANK = {
    "fax pages": lambda: blank_fax(4960, 7016, 5),
    "fax drawing": lambda: blank_fax(14000, 20000, 1),
    "jpeg 2000 mask": lambda: one_tile_everywhere(
        (6144, 6144, 1), 512, blank_jpeg_2000(512), 34712
    ),
    "shared tiles": lambda: one_tile_everywhere(
        (8192, 8192, 3), 512, zlib.compress(b"\1" * 3 * 512**2), 8, share=True
    ),
    "webp": lambda: blank_webp(8000),
}


@pytest.mark.parametrize("name", BLANK)
def test_a_sound_blank_file_is_read(name):
    is_fax = "fax" in name  # its one strip is decoded whole, also for a region
    region = (0, 0, 100, 100) if is_fax else None
    pixels = wx.read(BLANK[name](), device="cpu", region=region, salvage=False).numpy()
    assert pixels.min() == pixels.max() == (0 if is_fax else 1)


def test_pages_may_share_a_tile_that_hardly_compresses():
    tile = noise(256, 256)[..., 0]
    data = tiffs.tiff(*[tiffs.page(tile, "deflate", tile=tile.shape)] * 1500, share=True)
    assert_same(wx.read(data, device="cpu").numpy()[-1], tile)


def test_pages_that_share_a_large_tile_are_refused_for_a_small_region():
    data = hostile.shared_tiles(2048, 2048, 2000)
    with cheaper_than_decoding(megapixels=200), pytest.raises(wx.LimitError, match="share"):
        wx.read(data, device="cpu", region=(0, 0, 1, 1))


def test_max_pixels_raises_the_limit_on_excess_work():
    data = hostile.missing_planes(140, 1024)
    with pytest.raises(wx.LimitError, match="max_pixels"):
        wx.read(data, device="cpu")
    with pytest.warns(wx.SalvageWarning, match="missing"):
        planes = wx.read(data, device="cpu", max_pixels=2**31).numpy()
    assert planes[0].all() and not planes[1:].any()


def test_a_large_jpeg_may_have_fewer_scans_by_default():
    data = hostile.many_scans(4096, 30)
    with pytest.raises(wx.LimitError, match="32 scans; max_scans"):
        wx.read(data, device="cpu")
    with pytest.raises(wx.LimitError, match="32 scans; max_scans"):
        wx.read(source=data, device="cpu")  # Python fills in the defaults
    assert not wx.read(data, device="cpu", max_scans=1000).numpy().any()


@pytest.mark.parametrize(
    "options",
    [
        {"codeblock_size": (4, 4)},
        {"tile_size": (32, 32), "num_resolutions": 3},
        {"precinct_size": (32, 32), "quality_layers": [*range(40, 0, -4), 0]},
    ],
)
def test_jpeg_2000_with_an_encoders_smallest_parts_is_read(options):
    pixels = picture(128, 128)
    stream = encode(pixels, "JPEG2000", no_jp2=True, **options)
    page = hostile.declared(pixels.shape, [stream], tags={tiffs.COMPRESSION: 34712})
    assert_same(wx.read(tiffs.tiff(page), device="cpu"), pillow(stream))


@needs_plain_malloc
def test_an_allocation_that_fails_for_one_file_fails_that_file(tmp_path):
    (tmp_path / "sound.tif").write_bytes(hostile.blank(12288))
    run_capped(
        tmp_path,
        """
        cap(100)
        for huge in hostile.damaged_strip(20000), "sound.tif":
            for stack in False, True:
                for leading in 1, 20:
                    sources = [huge] * leading + [DATA] * 3
                    batch = wx.read_batch(sources, device="cpu", stack=stack, on_error="collect")
                    assert list(batch.errors) == list(range(leading))
                    assert all(isinstance(error, wx.Error) for error in batch.errors.values())
                    assert isinstance(batch.errors[0], MemoryError), batch.errors[0]
                    assert np.array_equal(batch[leading].numpy(), WANT)
        """,
    )


@needs_plain_malloc
def test_a_stack_of_sound_images_that_is_too_large_fails_the_call(tmp_path):
    run_capped(
        tmp_path,
        """
        cap(100)
        for side in 1000, 3500:
            try:
                sizes = {"resize": (side, side), "interpolation": "nearest"}
                wx.read_batch([DATA] * 100, device="cpu", stack=True, on_error="collect", **sizes)
            except MemoryError:
                continue
            raise AssertionError(side)
        """,
    )


@needs_plain_malloc
def test_a_stack_of_tiffs_fails_the_call_if_not_even_one_has_room(tmp_path):
    for side in 5120, 7168:  # below and above the size of a shared allocation
        (tmp_path / f"{side}.tif").write_bytes(hostile.blank(side))
    run_capped(
        tmp_path,
        """
        cap(16)
        for name in "5120.tif", "7168.tif":
            try:
                wx.read_batch([name] * 3, device="cpu", stack=True, on_error="collect")
            except MemoryError:
                continue
            raise AssertionError(name)
        """,
    )


@needs_plain_malloc
def test_lack_of_memory_in_a_codec_is_no_damage(tmp_path):
    stream = encode(np.full((2000, 2000), 9, np.uint8), "JPEG2000", no_jp2=True)
    page = hostile.declared((2000, 2000, 1), [stream], tags={tiffs.COMPRESSION: 34712})
    (tmp_path / "a.tif").write_bytes(tiffs.tiff(page))
    run_capped(
        tmp_path,
        """
        cap(16)
        for salvage in None, False, True:
            try:
                wx.read("a.tif", device="cpu", salvage=salvage)
            except MemoryError:
                continue
            raise AssertionError(salvage)
        """,
    )


@pytest.mark.parametrize("name", ["PNG", "GIF", "BMP", "WEBP", "JPEG2000"])
def test_max_pixels_holds_before_other_is_asked(name):
    data, asked = encode(picture(40, 50), name), []
    with pytest.raises(wx.LimitError, match="40 x 50"):
        wx.read(data, device="cpu", other=asked.append, max_pixels=1999)
    assert not asked
    wx.read_batch([data], device="cpu", other=asked.append, max_pixels=2000, on_error="collect")
    assert asked == [data]


def test_max_pixels_holds_before_a_pillow_image_is_loaded(monkeypatch):
    data = encode(picture(40, 50), "PPM")
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda _: pytest.fail("it was decoded"))
    with pytest.raises(wx.LimitError, match="max_pixels"):
        wx.read(data, device="cpu", other=lambda d: Image.open(io.BytesIO(d)), max_pixels=1999)


def test_lack_of_memory_in_other_is_a_memory_error():
    def other(_):
        raise MemoryError

    batch = wx.read_batch([b"junk", GOOD], device="cpu", other=other, on_error="collect")
    assert isinstance(batch.errors[0], MemoryError) and isinstance(batch.errors[0], wx.Error)


def test_an_error_of_other_leaves_the_callers_traceback_alone():
    try:
        raise KeyError
    except KeyError as outer:
        wx.read_batch([b"junk"], device="cpu", other=lambda _: 1 / 0, on_error="collect")
        assert outer.__traceback__


@pytest.mark.parametrize("as_bytes", [False, True])
def test_many_pages_of_one_source_cost_as_much_as_those_of_an_open_file(tmp_path, as_bytes):
    count, path = 3000, tmp_path / "a.tif"
    path.write_bytes(tiffs.tiff(*(tiffs.page(np.full((2, 2), n, "u2")) for n in range(count))))
    source, pages = path.read_bytes() if as_bytes else path, list(range(count))[::-1]

    def read(source):
        batch = wx.read_batch([source] * count, page=pages, device="cpu", stack=True)
        assert batch.stacked.numpy()[:, 0, 0].tolist() == pages

    def read_opened():
        with wx.open(source) as file:
            wx.read_batch([file.pages[page] for page in pages], device="cpu", stack=True)

    assert_within(cost_of(lambda: read(source)), 10, read_opened)


def test_regions_of_one_path_share_the_decoding_of_a_tile(tmp_path):
    pixels, path = picture(1024, 1024), tmp_path / "a.tif"
    path.write_bytes(tiffs.tiff(tiffs.page(pixels, "deflate", tile=(1024, 1024))))

    def read(count):
        regions = [(n, n, 8, 8) for n in range(count)]
        batch = wx.read_batch([path] * count, region=regions, device="cpu", stack=True)
        assert_same(batch.stacked, np.stack([pixels[n : n + 8, n : n + 8] for n in range(count)]))

    assert_within(cost_of(lambda: read(200)), 20, lambda: read(1))

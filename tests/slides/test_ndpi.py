"""Hamamatsu NDPI, against OpenSlide and tifffile."""

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import warpix as wx
from support import slides
from support.checks import ROUTES, assert_reads, assert_same, scratch_capped
from support.http_server import Server
from support.images import noise, picture
from support.slides import GIB, STARTS, ndpi, ndpi_page

tifffile = pytest.importorskip("tifffile")
openslide = pytest.importorskip("openslide")
pytest.importorskip("imagecodecs")

TISSUE = picture(560, 384)


def saved(folder, pages, **options):
    with (path := folder / "slide.ndpi").open("wb") as file:
        slides.write_ndpi(file, pages, **options)
    return path


def by_openslide(path, top=0, left=0, height=None, width=None):
    with openslide.OpenSlide(path) as slide:
        size = (width, height) if height else slide.dimensions
        return np.asarray(slide.read_region((left, top), 0, size))[..., :3]


def by_tifffile(data):
    """Interval by interval, as tifffile reads parts of a level and those above 65,500 pixels."""
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        page = file.pages[0]
        whole = np.zeros(page.shaped[2:], page.dtype)
        for tile, (*_, top, left, _), _ in page.segments():
            place = whole[top : top + tile.shape[1], left : left + tile.shape[2]]
            place[...] = tile[0, : place.shape[0], : place.shape[1]]
        return whole.reshape(page.shape)


def assert_patches(source, want, device, count=24, shape=(37, 50)):
    origins = np.random.default_rng(0).integers(0, np.subtract(want.shape[:2], shape), (count, 2))
    with wx.open(source, device=device, fallback=False) as slide:
        patches = slide.read_regions(origins, shape)
    assert patches.route == ROUTES[device]
    assert_same(patches, np.stack([want[y:, x:][: shape[0], : shape[1]] for y, x in origins]))


@pytest.mark.parametrize("table", [True, False], ids=["listed", "searched"])
@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:2", "4:2:0"])
def test_pixels_are_those_of_openslide_and_tifffile(device, tmp_path, subsampling, table):
    page = ndpi_page(noise(288, 192, 3), 6, subsampling)
    want = by_tifffile(ndpi([page]))
    page.tags = {} if table else {STARTS: None}
    path = saved(tmp_path, [page])
    if subsampling != "4:2:0":  # OpenSlide refuses that
        assert_same(by_openslide(path), want)
    assert_reads(path, want, device)
    assert_patches(path, want, device)


@pytest.mark.parametrize(
    ("subsampling", "rows", "columns"),
    [("4:4:4", [], []), ("4:2:2", [], [95, 96]), ("4:2:0", [15, 16], [95, 96])],
)
def test_only_blended_chroma_differs_from_the_whole_jpeg(subsampling, rows, columns):
    data = ndpi([ndpi_page(noise(32, 192), 6, subsampling)])
    differs = wx.read(data, device="cpu").numpy() != tifffile.imread(io.BytesIO(data))
    assert differs.any() == bool(columns)
    differs[rows] = differs[:, columns] = False
    assert not differs.any()


@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:2"])
def test_a_patch_may_start_and_end_at_any_column(device, subsampling):
    data = ndpi(
        [ndpi_page(noise(8 * 64, 128, 3), 64 // (8 + 8 * (subsampling != "4:4:4")), subsampling)]
    )
    want, origins = by_tifffile(data), [(8 * i + 2, 20 + i) for i in range(64)]
    patches = wx.open(data, device=device, fallback=False).read_regions(origins, (3, 2))
    assert_same(patches, np.stack([want[y : y + 3, x : x + 2] for y, x in origins]))


@pytest.mark.parametrize(
    ("shape", "interval"),
    [((37, 90, 3), 4), ((300, 64, 1), 2), ((40, 64, 3), 8), ((40, 64, 3), 3), ((40, 64, 3), 16)],
    ids=["padded", "grey", "whole rows", "no grid", "two rows"],
)
def test_odd_grids_give_the_whole_jpeg(device, shape, interval):
    pixels = noise(*shape)
    want = wx.read(slides.encode(pixels, quality=85, subsampling=0), to="numpy", device="cpu")
    assert_reads(ndpi([ndpi_page(pixels, interval)]), want, device)


def test_slices_and_options(device):
    data = ndpi([ndpi_page(TISSUE, 12)])
    want = by_tifffile(data)
    with wx.open(data, device=device, fallback=False) as slide:
        assert slide.chunks == (8, 96, 3)
        for index in [np.s_[::-3, 200:7:-5], np.s_[5::9, ::100, 1], np.s_[::64], np.s_[-1, -1]]:
            assert_same(slide[index], want[index])
        region = (250, 90, 20, 30)
        for options in [{"mode": "L"}, {"layout": "CHW", "dtype": "float32"}, {"resize": (9, 11)}]:
            plain = io.BytesIO()
            tifffile.imwrite(plain, want)
            same = wx.read(plain.getvalue(), region=region, to="numpy", device="cpu", **options)
            assert_same(slide.read(region=region, **options), same)
        padded = np.pad(want, ((0, 9), (0, 9), (0, 0)), constant_values=255)
        assert_same(slide.read(region=(550, 380, 19, 13), fill=255), padded[550:, 380:])


def test_levels_sizes_and_pictures(device, tmp_path):
    pages = [ndpi_page(picture(512, 768), 32), ndpi_page(picture(128, 192), 8, lens=5)]
    pages += [ndpi_page(picture(32, 48), 0, lens=1.25)]
    pages += [ndpi_page(picture(30, 70), 0, lens=slides.MACRO)]
    pages += [ndpi_page(picture(20, 30, 1), 0, lens=slides.MAP)]
    pages[0].tags[65427] = (2, b"case 17\0")
    path = saved(tmp_path, pages)
    with (
        wx.open(path) as ours,
        tifffile.TiffFile(path) as theirs,
        openslide.OpenSlide(path) as slide,
    ):
        assert [(s.name, s.axes) for s in ours.series] == [(s.name, s.axes) for s in theirs.series]
        assert [level.downsample for level in ours.levels] == [1, 4, 16]
        for i, level in enumerate(ours.levels):
            assert_reads(path, theirs.series[0].levels[i].asarray(), device, level=i)
            assert level.shape[1::-1] in slide.level_dimensions
            sizes = {
                axis: float(slide.properties[f"openslide.mpp-{axis.lower()}"]) for axis in "YX"
            }
            scaled = {axis: size * level.downsample for axis, size in sizes.items()}
            assert level.metadata["pixel_size"] == pytest.approx(scaled)
            assert level.metadata["units"] == {"Y": "µm", "X": "µm"}
        assert_reads(path, np.asarray(slide.associated_images["macro"])[..., :3], device, series=1)


def test_focal_planes(device, tmp_path):
    def level(side, lens, planes):
        pixels = [picture(side, side, seed=plane % 7) for plane in planes]
        return [ndpi_page(p, 2, lens=lens, plane=z) for p, z in zip(pixels, planes, strict=True)]

    path = saved(tmp_path, level(64, 20, (-900, 0, 900)) + level(32, 10, (-900, 0, 900)))
    assert wx.open(path).axes == "ZYXS"
    for i in range(2):
        assert_reads(path, tifffile.imread(path, level=i), device, level=i)
    path = saved(tmp_path, level(64, 20, (-900, 0, 900)) + level(32, 10, (0,)))
    assert_reads(path, by_openslide(path), device)
    assert len(wx.open(path).levels) == 2


def test_sides_above_what_a_jpeg_can_say(device, tmp_path):
    for down, across, region in [(1, 300, (3, 76700, 10, 90)), (4200, 1, (67100, 3, 90, 200))]:
        path = saved(tmp_path, [ndpi_page(picture(16, 256), 16).repeated(down, across, 2)])
        assert_reads(path, by_openslide(path, *region), device, region=region)


def test_files_above_four_gib(device, tmp_path):
    pages = [ndpi_page(TISSUE[:128], 12), ndpi_page(picture(32, 96), 3, lens=5)]
    want = [by_tifffile(ndpi([page])) for page in pages]
    path = saved(tmp_path, pages, start=5 * GIB)
    for i in range(2):
        assert_same(tifffile.imread(path, level=i), want[i])
        assert_reads(path, want[i], device, level=i)
    # The JPEG itself is that large: its row of intervals from 64 to 72 has a hole.
    pages[0].holes = {33: 9 * GIB}
    path = saved(tmp_path, pages)
    assert_same(by_openslide(path, 72, 0, 56, 384), want[0][72:])
    assert_reads(path, want[0][72:], device, region=(72, 0, 56, 384))
    assert_reads(path, want[0][:64], device, region=(0, 0, 64, 384))
    assert_reads(path, want[1], device, level=1)
    with pytest.raises(wx.CorruptError, match="more than its pixels can take"):
        wx.read(path, device=device)


def test_tiles_above_four_gib(device, tmp_path):
    tile = slides.encode(picture(16, 16))
    tags = {273: None, 278: None, 279: None, 322: (4, [16]), 323: (4, [16])}
    tags |= {324: (4, [GIB, GIB]), 325: (4, [len(tile)] * 2), 65324: (4, [1, 1])}
    path = saved(tmp_path, [slides.NdpiPage(16, 32, b"", [tile], tags=tags)], start=5 * GIB)
    assert_reads(path, np.tile(wx.read(tile, to="numpy", device="cpu"), (1, 2, 1)), device)


def test_sixteen_bit_capture_modes():
    pixels = np.arange(16 * 24, dtype="<u2").reshape(16, 24) * 150
    page = slides.NdpiPage(16, 24, b"", [pixels.tobytes()], tags={259: (3, [1]), 65441: (4, [7])})
    data = ndpi([page])
    assert_same(tifffile.imread(io.BytesIO(data)), pixels)
    assert_reads(data, pixels, "cpu")


def test_only_the_touched_intervals_are_decoded(device):
    page = ndpi_page(TISSUE, 12)
    want, origins = by_tifffile(ndpi([page])), [(17, 100), (100, 110), (250, 96)]
    touched = {row * 4 + 1 for y, _ in origins for row in range(y // 8, (y + 19) // 8 + 1)}
    page.intervals = [data if i in touched else b"" for i, data in enumerate(page.intervals)]
    with wx.open(ndpi([page]), device=device, fallback=False, salvage=False) as slide:
        patches = slide.read_regions(origins, (20, 60), max_pixels=96 * 24)
        assert_same(patches, np.stack([want[y : y + 20, x : x + 60] for y, x in origins]))
        assert_same(slide[20:101:80, 96:192], want[20:101:80, 96:192])
        with pytest.raises(wx.CorruptError, match=r"restart intervals from 21: .* ends too soon"):
            slide.read(region=(40, 100, 1, 1))


@pytest.mark.parametrize(("shift", "cause"), [(1, "ends too soon"), (1 << 30, "has no place")])
def test_a_wrong_table_gives_no_wrong_pixels(device, shift, cause):
    page = ndpi_page(TISSUE[:64], 12)
    want, starts = by_tifffile(ndpi([page])), page.starts()[:-1]
    starts[13] += shift
    page.tags[STARTS] = (4, starts)
    with wx.open(ndpi([page]), device=device) as slide:
        assert_same(slide.read(region=(32, 0, 32, 384)), want[32:])
        with pytest.raises(wx.CorruptError, match=cause):
            slide.read(region=(0, 96, 64, 96), salvage=False)
        with pytest.warns(wx.SalvageWarning, match=cause):
            assert_same(slide.read(salvage=True)[:, 192:], want[:, 192:])


def test_a_stream_that_lacks_intervals(device):
    page = ndpi_page(TISSUE[:64], 12, tags={STARTS: None})
    want = by_tifffile(ndpi([ndpi_page(TISSUE[:64], 12)]))
    page.intervals = page.intervals[:16]
    with wx.open(ndpi([page]), device=device) as slide:
        with pytest.raises(wx.CorruptError, match="interval 16 has no place"):
            slide.read()
        assert_same(slide[:32], want[:32])


def test_a_url_gives_little_more_than_the_touched_intervals(device):
    tile = ndpi_page(noise(16, 256, 3), 32)
    page = tile.repeated(64, 16, 1)
    want = np.tile(by_tifffile(ndpi([tile])), (4, 1, 1))[:, 40:104]
    with Server({"slide.ndpi": ndpi([page])}) as server:
        with wx.open(server.url("slide.ndpi"), device=device, fallback=False) as slide:
            slide.read(region=(1016, 0, 1, 1))
            before = len(server.requests)
            assert_same(slide.read(region=(512, 2600, 64, 64)), want)
        fetched = [request.sent for request in server.requests[before:]]
    assert len(fetched) <= 8
    assert sum(fetched) == 4 * sum(len(data) + 2 for data in tile.intervals)


def test_long_streams_files_that_are_closed_and_threads(device, tmp_path):
    page = ndpi_page(noise(256, 512, 3), 64, quality=100)
    want = by_tifffile(ndpi([page]))
    assert page.starts()[-1] > 256 << 10
    page.tags[STARTS] = None
    path = saved(tmp_path, [page])
    assert_reads(path, want, device)
    for patch in wx.read_batch([path] * 10, region=(9, 70, 20, 9), device=device, fallback=False):
        assert_same(patch, want[9:29, 70:79])
    with wx.open(path, device=device) as slide, ThreadPoolExecutor(4) as threads:
        rows = range(250, 0, -40)
        for y, row in zip(rows, threads.map(slide.__getitem__, rows), strict=True):
            assert_same(row, want[y])


def test_bytes_on_the_gpu_and_a_small_scratch_cap(cuda):
    data = ndpi([ndpi_page(TISSUE, 24)])
    want = by_tifffile(data)
    assert_patches(wx.asarray(np.frombuffer(data, np.uint8), device=cuda), want, cuda, count=3)
    wide = ndpi([ndpi_page(picture(256, 2048), 256)])
    with scratch_capped(1 << 20):
        assert_same(
            wx.read(wide, device=cuda, region=(3, 70, 250, 900)), by_tifffile(wide)[3:253, 70:970]
        )


def test_conversion_writes_square_tiles(tmp_path):
    path = saved(tmp_path, [ndpi_page(TISSUE, 48), ndpi_page(picture(140, 96), 12, lens=5)])
    with pytest.warns(UserWarning, match="left out"):
        wx.write(tmp_path / "new.tif", wx.open(path, device="cpu"), compression="deflate")
    with tifffile.TiffFile(tmp_path / "new.tif") as file:
        assert file.pages[0].chunks == (256, 256, 3)
        assert len(file.series[0].levels) == 3
        assert_same(file.asarray(), by_openslide(path))

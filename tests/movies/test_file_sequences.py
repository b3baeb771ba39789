"""wx.open([paths]) is one array with a new first axis."""

import io
import os
import pickle

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

import warpix as wx
from support.http_server import Server
from support.images import encode, picture, pillow
from support.programs import run_program

STACKS = np.random.default_rng(0).integers(0, 60000, (5, 2, 40, 52), np.uint16)
KEYS = [np.s_[:], np.s_[3], np.s_[::-2, 1], np.s_[[4, 0, 4], :, 3:30:2, -9:], np.s_[1:3, [1, 0]]]


@pytest.fixture
def paths(tmp_path):
    """Each file is stored in its own way."""
    layouts = [{}, {"compression": "zlib", "rowsperstrip": 7}, {"tile": (16, 16)}]
    layouts += [{"compression": "lzw", "predictor": True}, {"bigtiff": True, "byteorder": ">"}]
    for number, layout in enumerate(layouts):
        tifffile.imwrite(
            tmp_path / f"{number}.tif", STACKS[number], metadata={"axes": "ZYX"}, **layout
        )
    return sorted(tmp_path.iterdir())


def test_tiffs(paths, device):
    with wx.open(paths, device=device) as movie:
        assert (movie.shape, movie.axes) == (STACKS.shape, "IZYX")
        assert (movie.size, movie.nbytes, len(movie)) == (STACKS.size, STACKS.nbytes, 5)
        for key in KEYS:
            assert_array_equal(movie[key].numpy(), STACKS[key])
        assert_array_equal(movie.read(dtype="float32", to="numpy").shape, STACKS.shape)
        batch = wx.read_batch(
            [wx.select(movie, index=(2, 1)), wx.select(movie, index=(4, 0))],
            device=device,
            to="numpy",
        )
        assert_array_equal(list(batch), [STACKS[2, 1], STACKS[4, 0]])


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP"])
def test_pictures(kind, device):
    files = [encode(picture(33, 47, seed=seed), kind) for seed in range(4)]
    expected = np.stack([pillow(data) for data in files])
    movie = wx.open([files[0], io.BytesIO(files[1]), *files[2:]], device=device, to="numpy")
    assert movie.axes == "IYXS"
    for key in np.s_[:], np.s_[2], np.s_[[3, 1], 5:20, ::2, 1]:
        assert_array_equal(movie[key], expected[key])
    grey = [np.asarray(Image.open(io.BytesIO(data)).convert("L")) for data in files]
    assert np.abs(movie.read(mode="L").reshape(4, 33, 47).astype(int) - grey).max() <= 3


def test_levels(tmp_path, device):
    paths = [tmp_path / f"{number}.tif" for number in range(3)]
    for path, stack in zip(paths, STACKS, strict=False):
        wx.write(path, stack[0], tile=(16, 16), levels=2, device="cpu")
    level = wx.open(paths, device=device).levels[1]
    expected = [tifffile.imread(path, level=1) for path in paths]
    assert_array_equal(level[:].numpy(), expected)
    assert level.nbytes == 3 * expected[0].nbytes


def test_a_fault_fails_only_the_reads_that_need_the_file(paths, device):
    tifffile.imwrite(paths[1], STACKS[1, :, 1:])
    paths[3].unlink()
    movie = wx.open(paths, device=device, to="numpy")
    assert_array_equal(movie[::2], STACKS[::2])
    with pytest.raises(ValueError, match=r"1\.tif.*39, 52.*first file.*40, 52"):
        movie[:2]
    with pytest.raises(FileNotFoundError, match=r"3\.tif"):
        movie[3]


def test_what_is_no_list_of_files(paths):
    with pytest.raises(ValueError, match="at least one"):
        wx.open([])
    for wrong in [paths], [wx.open(paths[0])], [paths[0], 3]:
        with pytest.raises(TypeError):
            wx.open(wrong)
    assert wx.open(paths[:1]).shape == (1, *STACKS.shape[1:])


def test_it_goes_where_a_file_goes(paths, tmp_path):
    movie = wx.open(paths, device="cpu")
    assert_array_equal(np.asarray(pickle.loads(pickle.dumps(movie))), STACKS)
    wx.write(tmp_path / "all.tif", movie, device="cpu")
    assert_array_equal(tifffile.imread(tmp_path / "all.tif"), STACKS)
    pytest.importorskip("dask")
    assert_array_equal(movie.to_dask()[1:4].compute(), STACKS[1:4])


def test_urls_are_opened_when_needed_and_side_by_side(paths):
    with Server({path.name: path.read_bytes() for path in paths}, delay=0.05) as server:
        movie = wx.open([server.url(path.name) for path in paths], device="cpu", to="numpy")
        assert {request.path for request in server.requests} == {"0.tif"}
        assert_array_equal(movie[:], STACKS)
        assert server.most_busy > 1


def test_more_files_than_descriptors(tmp_path):
    for number in range(300):
        data = wx.encode(np.full((4, 5), number, np.uint16), "tiff", device="cpu")
        (tmp_path / f"{number}.tif").write_bytes(data)
    program = """
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))
        movie = wx.open([f"{number}.tif" for number in range(300)], device="cpu", to="numpy")
        assert movie[:, 2, 3].tolist() == list(range(300))
        assert [movie[number][0, 0] for number in range(300)] == list(range(300))
    """
    run_program(tmp_path, program)


def test_closing_leaves_no_descriptor(paths):
    before = len(os.listdir("/proc/self/fd"))
    with wx.open(paths, device="cpu") as movie:
        movie[:]
    assert len(os.listdir("/proc/self/fd")) <= before


@pytest.mark.parametrize("number", [0, 3])
def test_none_of_its_files_is_replaced(paths, number):
    before = paths[number].read_bytes()
    with pytest.raises(ValueError, match="would replace one of them"):
        wx.write(paths[number], wx.open(paths, device="cpu"))
    assert paths[number].read_bytes() == before


def test_files_that_differ_in_orientation(tmp_path, device):
    pixels, files = picture(16, 24), []
    for orientation in 3, 3, 1:
        (exif := Image.Exif())[274] = orientation
        files.append(tmp_path / f"{len(files)}.png")
        Image.fromarray(pixels).save(files[-1], exif=exif)
    movie = wx.open(files, device=device, to="numpy")
    assert_array_equal(movie[:], [pixels] * 3)
    assert_array_equal(movie.read(index=1, orient=True), pixels[::-1, ::-1])
    with pytest.raises(ValueError, match=r"2\.png: its orientation differs"):
        movie.read(orient=True)
    with pytest.raises(ValueError, match=r"2\.png: its orientation differs"):
        wx.write(tmp_path / "all.tif", wx.open(files, device=device))


def test_files_that_differ_in_palette(tmp_path):
    tables = np.random.default_rng(0).integers(0, 65536, (2, 3, 256), np.uint16)
    files = [tmp_path / "a.tif", tmp_path / "b.tif"]
    for file, table in zip(files, tables, strict=True):
        tifffile.imwrite(file, STACKS[0, 0].astype("u1"), colormap=table)
    with pytest.raises(ValueError, match=r"b\.tif: its palette"):
        wx.write(tmp_path / "all.tif", wx.open(files, device="cpu"))
    wx.write(tmp_path / "all.tif", wx.open([files[1]] * 2, device="cpu"))
    with tifffile.TiffFile(tmp_path / "all.tif") as written:
        assert_array_equal(written.pages[1].colormap, tables[1])


@pytest.mark.parametrize("other", [{"crs": "EPSG:32634"}, {"transform": (1, 0, 5, 0, -1, 40)}])
def test_files_that_differ_in_place(tmp_path, other, device):
    place = {"crs": "EPSG:32633", "transform": (1, 0, 0, 0, -1, 40)}
    files = [tmp_path / f"{number}.tif" for number in range(3)]
    for number, metadata in enumerate([place, place, place | other]):
        wx.write(files[number], STACKS[number, 0], metadata=metadata, device="cpu")
    maps, bounds = wx.open(files, device=device), (10, 30, 20, 40)
    assert_array_equal(maps.read(index=slice(2), bounds=bounds).numpy(), STACKS[:2, 0, :10, 10:20])
    with pytest.raises(ValueError, match=r"2\.tif: its transform or coordinate system differs"):
        maps.read(bounds=bounds)
    with pytest.raises(ValueError, match=r"2\.tif: its transform"):
        wx.write(tmp_path / "all.tif", wx.open(files, device=device, bounds=bounds))
    with pytest.warns(UserWarning, match=r"2\.tif: its transform"):
        wx.write(tmp_path / "all.tif", maps)


def test_files_that_differ_in_pixel_size(tmp_path):
    files = [tmp_path / "a.ome.tif", tmp_path / "b.ome.tif"]
    for size, file in enumerate(files, 1):
        sizes = {"PhysicalSizeX": size, "PhysicalSizeY": size}
        tifffile.imwrite(file, STACKS[0, 0], metadata=sizes)
    movie = wx.open(files, device="cpu")
    assert movie.read(index=0, mpp=2).shape == (20, 26)
    with pytest.raises(ValueError, match=r"b\.ome\.tif: its pixel size differs"):
        movie.read(mpp=2)


def test_an_error_in_decoding_names_its_file(tmp_path, device):
    data = encode(picture(64, 80), "JPEG")
    (tmp_path / "whole.jpg").write_bytes(data)
    (tmp_path / "cut.jpg").write_bytes(data[: len(data) * 3 // 4])
    with pytest.raises(wx.CorruptError, match=r"cut\.jpg: .*truncated"):
        wx.open([tmp_path / "whole.jpg", tmp_path / "cut.jpg"], device=device).read()


def test_salvage_for_one_read(tmp_path, device):
    path = tmp_path / "cut.tif"
    tifffile.imwrite(path, np.ones((6, 64, 64), "u1"), photometric="minisblack", compression="zlib")
    os.truncate(path, path.stat().st_size * 3 // 4)
    with pytest.warns(wx.SalvageWarning):
        alone = wx.read(path, salvage=True, device=device, to="numpy")
        both = wx.open([path, path], device=device).read(salvage=True, to="numpy")
    assert_array_equal(both, [alone, alone])

"""to_dask() against tifffile, with Dask's local schedulers."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

import warpix as wx
from support import tiffs
from support.timing import cheaper_than_decoding
from warpix import _core, _dask_files

pytest.importorskip("dask.array")


def noise(shape, dtype=np.uint16, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape).astype(dtype)


def write(path, pixels, **options):
    tifffile.imwrite(path, pixels, **{"photometric": "minisblack", **options})
    return path


def same(lazy, expected):
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    assert_array_equal(lazy.compute(), expected, strict=True)


def python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture
def stack(tmp_path):
    options = {"tile": (16, 32), "compression": "zlib", "metadata": {"axes": "TCZYX"}}
    return write(tmp_path / "stack.ome.tif", noise((3, 2, 4, 50, 70)), **options)


@pytest.fixture
def frames(tmp_path):
    return [write(tmp_path / f"t{n}.tif", noise((9, 11), seed=n)) for n in range(150)]


@pytest.fixture
def opens(monkeypatch):
    """The origins that have been opened."""
    seen, real = [], _core.open
    monkeypatch.setattr(_core, "open", lambda *given: seen.append(given[0]) or real(*given))
    return seen


@pytest.mark.parametrize("chunks", ["auto", "5KiB", -1, (1, 1, 3, 17, 33), {"Z": 1, -1: 32}])
def test_blocks_make_tifffiles_array(stack, chunks):
    with wx.open(stack) as file:
        lazy = file.to_dask(chunks)
    same(lazy, tifffile.imread(stack))


def test_the_gpu_decodes_numpy_blocks(stack, cuda):
    lazy = wx.open(stack, device=cuda, fallback=False).to_dask({"Z": 1})
    same(lazy[1, 0], tifffile.imread(stack)[1, 0])


@pytest.mark.parametrize("load", [lambda path: path, lambda path: path.read_bytes()])
def test_slices(stack, load):
    lazy, pixels = wx.open(load(stack)).to_dask((2, 1, 3, 32, 32)), tifffile.imread(stack)
    s = np.s_
    keys = s[1], s[2, 1, 3, 4, 5], s[..., ::-3, 5:60:7], s[:, None, 1], s[:, :, [3, 0]], s[..., 5:5]
    for key in keys:
        same(lazy[key], np.asarray(pixels[key]))
    same(lazy[1:, :, 1:][1, :, ::2][..., 40:], pixels[1:, :, 1:][1, :, ::2][..., 40:])


def test_series_levels_and_pages(tmp_path):
    path, full, label = tmp_path / "slide.ome.tif", noise((64, 96, 3), np.uint8), noise((5, 7))
    with tifffile.TiffWriter(path) as writer:
        writer.write(full, tile=(16, 16), subifds=1)
        writer.write(full[::2, ::2], tile=(16, 16), subfiletype=1)
        writer.write(label)
    file = wx.open(path)
    same(file.levels[1].to_dask(16), full[::2, ::2])
    same(file.to_dask(level=1), full[::2, ::2])
    same(wx.to_dask(file.series[1]), label)
    same(file.pages[1].to_dask(), label)
    same(wx.open(path, series=1, squeeze=False).to_dask(), label.reshape(1, 1, 1, 5, 7, 1))
    same(wx.to_dask([path, path], level=1), np.stack([full[::2, ::2]] * 2))


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "L"},
        {"mode": "RGBA", "layout": "CHW"},
        {"mode": "L", "layout": "HWC", "scale": True},
        {"mode": "RGB", "mean": (0.1, 0.2, 0.3)},
        {"layout": "CHW", "dtype": np.float16},
        {"layout": "HWC", "mean": np.array([0.1, 0.2, 0.3]), "std": 2},
        {"std": (1, 2, 3)},
    ],
    ids=str,
)
@pytest.mark.parametrize("axes", ["ZYXS", "ZSYX", "CZYX"])
def test_options_give_what_read_gives(tmp_path, axes, options):
    shape = [{"Z": 2, "Y": 20, "X": 24}.get(letter, 3) for letter in axes]
    colour = {"photometric": "rgb", "planarconfig": 1 + (axes[1] == "S")} if "S" in axes else {}
    path = write(tmp_path / "a.tif", noise(shape, np.uint8), metadata={"axes": axes}, **colour)
    expected = wx.read(path, to="numpy", **options)
    chunks = tuple(2 if length < 5 else 16 for length in expected.shape)
    lazy = wx.open(path, **options).to_dask(chunks)
    same(lazy, expected)
    same(lazy[-1, ..., -1], expected[-1, ..., -1])
    same(wx.to_dask([path] * 2, (2, *chunks), **options)[:, 1:], np.stack([expected[1:]] * 2))


def test_jpeg_files(tmp_path, device):
    paths = [tmp_path / f"{n}.jpg" for n in range(3)]
    for n, path in enumerate(paths):
        Image.fromarray(noise((24, 40, 3), np.uint8, n)).save(path)
    pixels = np.stack([Image.open(path) for path in paths])
    same(wx.to_dask(tmp_path / "*.jpg", device=device), pixels)
    same(wx.open(paths[1]).to_dask(16, layout="CHW"), pixels[1].transpose(2, 0, 1))


@pytest.mark.parametrize(
    ("name", "value"),
    [("region", (0, 0, 4, 4)), ("resize", 8), ("flip", True), ("orient", True), ("index", 0),
     ("center_crop", 4), ("stream", 0), ("to", "torch")],
)  # fmt: skip
def test_options_that_do_not_suit_blocks_are_refused_by_name(stack, name, value):
    file = wx.open(stack, **{name: value})
    with pytest.raises(ValueError, match=rf"\b{name}(=| must)"):
        file.to_dask()
    same(file.to_dask(**{name: None}), tifffile.imread(stack))


def test_wrong_arguments(stack, tmp_path):
    file = wx.open(stack)
    for chunks in (0, (1, 2), {"Q": 1}, {7: 1}):
        with pytest.raises(ValueError, match="chunks"):
            file.to_dask(chunks)
    with pytest.raises(TypeError, match="colour"):
        file.to_dask(colour=1)
    with pytest.raises(ValueError, match="mean"):
        file.to_dask(mean=(1, 2, 3))
    with pytest.raises(FileNotFoundError, match=r"none\*\.tif: no file matches"):
        wx.to_dask(tmp_path / "none*.tif")
    with pytest.raises(ValueError, match="at least one"):
        wx.to_dask([])


def test_a_slice_reads_only_its_own_tiles(tmp_path):
    pixels = noise((64, 64))
    page = tiffs.page(pixels, "deflate", tile=(16, 16))
    page.chunks[0] = b"damaged"
    path = tmp_path / "a.tif"
    path.write_bytes(tiffs.tiff(page))
    same(wx.to_dask([path, tmp_path / "missing.tif"])[0, 16:], pixels[16:])
    for lazy in (wx.open(path).to_dask(), wx.open(path.read_bytes()).to_dask()):
        assert lazy.npartitions == 1
        same(lazy[16:, 3], pixels[16:, 3])
        assert lazy[:, 16:].sum().compute() == pixels[:, 16:].sum()
        with pytest.raises(wx.CorruptError):
            lazy.compute()


def test_a_glob_is_in_natural_order_and_opens_one_file(frames, opens):
    lazy = wx.to_dask(frames[0].parent / "t*.tif")
    assert opens == [str(frames[0])]
    pixels = np.stack([tifffile.imread(path) for path in frames])
    same(lazy, pixels)
    same(wx.to_dask(frames[::-1], {0: 7})[100:3:-4, 2], pixels[::-1][100:3:-4, 2])


@pytest.mark.parametrize("odd", [noise((9, 12)), noise((9, 11), np.uint8), noise((2, 9, 11))])
def test_a_file_that_differs_is_named(frames, odd):
    write(frames[5], odd)
    lazy = wx.to_dask(frames[:8])
    same(lazy[4], tifffile.imread(frames[4]))
    with pytest.raises(ValueError, match=r"t5\.tif: is .* but the array was made from .*t0\.tif"):
        lazy[:, :2, :2].compute()


def test_threads_share_one_open_file_and_few_stay_open(stack, frames, opens):
    file = wx.open(stack)
    lazy = pickle.loads(pickle.dumps(file.to_dask((1, 1, 1, 16, -1))))
    _dask_files._cache.clear()
    opens.clear()
    lazy.compute(num_workers=8)
    assert opens == [str(stack)]
    before = len(os.listdir("/proc/self/fd"))
    wx.to_dask(frames, {0: 10}).compute()
    assert len(os.listdir("/proc/self/fd")) <= before + 64


def test_a_replaced_file(tmp_path):
    path = write(tmp_path / "a.tif", noise((8, 8)))
    os.utime(path, (1, 1))
    old = wx.open(path).to_dask()
    same(old, noise((8, 8)))
    write(tmp_path / "b.tif", noise((8, 8), seed=1)).replace(path)
    new = wx.open(path).to_dask()
    same(new, noise((8, 8), seed=1))
    assert new.name != old.name
    with pytest.raises(wx.SourceError, match=r"a\.tif: the file has changed"):
        old.compute()


def test_keys_follow_the_options_and_not_the_process(stack):
    file = wx.open(stack)
    variants = {}, {"chunks": 9}, {"scale": True}, {"scale": 1.0}, {"to": "cupy"}, {"page": 1}
    names = [file.to_dask(**options).name for options in variants]
    assert len(set(names)) == len(names)
    code = """if True:
        import importlib.util, sys, warpix
        assert not {"dask", "xarray"} & sys.modules.keys()
        print(warpix.open(sys.argv[1]).to_dask().name)
        print(warpix.open(sys.argv[1]).to_dask(to="cupy", device="cuda").name)
        if not importlib.util.find_spec("cupy"):  # else the array's meta is CuPy's
            assert "libcuda" not in open("/proc/self/maps").read()

    """
    assert python(code, stack).split() == [names[0], file.to_dask(to="cupy", device="cuda").name]


@pytest.mark.parametrize(
    ("side", "pages", "cut"), [(8192, 8192, {"rows": 4096}), (40000, 1, {"tile": (496, 496)})]
)
def test_large_arrays_have_good_chunks_and_small_tasks(tmp_path, side, pages, cut):
    unit = cut.get("tile") or (cut["rows"], side)
    tags = tiffs.layout_tags((1, side, side, 1), np.uint16, "deflate", **cut)
    page = tiffs.Page(tags, [b"unread"] * (-(-side // unit[0]) * -(-side // unit[1])))
    with open(tmp_path / "huge.tif", "wb") as out:
        tiffs.write(out, [page] * pages, share=True)
    with cheaper_than_decoding(megapixels=800):
        lazy = wx.open(tmp_path / "huge.tif").to_dask()
    assert 96 << 20 <= np.prod(lazy.chunksize) * 2 <= 128 << 20
    for lengths, step in zip(lazy.chunks[-2:], unit, strict=True):
        assert not any(length % step for length in lengths[:-1])
    assert len(pickle.dumps(lazy.dask[(lazy.name, *[0] * lazy.ndim)])) < 2000


def test_a_task_holds_only_its_own_files(frames):
    lazy = wx.to_dask(frames, {0: 2})
    task = pickle.dumps(lazy.dask[lazy.name, 20, 0, 0])
    assert b"t41.tif" in task and b"t42.tif" not in task and len(task) < 2500


def test_cupy_blocks(real_gpu, stack, frames):
    cupy = pytest.importorskip("cupy")
    pixels = tifffile.imread(stack)
    lazy = wx.open(stack, to="cupy").to_dask((1, 2, 2, 32, -1))
    assert isinstance(lazy._meta, cupy.ndarray)
    sequence = wx.to_dask(frames, to="cupy")
    cases = [
        (lazy, pixels),
        (lazy[1, :, ::2, 7], pixels[1, :, ::2, 7]),
        (lazy.max(axis=2), pixels.max(axis=2)),
        (sequence, np.stack([tifffile.imread(path) for path in frames])),
    ]
    for array, expected in cases:
        result = array.compute(scheduler="threads")
        assert isinstance(result, cupy.ndarray)
        assert_array_equal(result.get(), expected, strict=True)


def test_files_are_opened_with_the_limits_that_were_given(tmp_path):
    plane, path = np.arange(24, dtype=np.uint8).reshape(4, 6), tmp_path / "a.tif"
    path.write_bytes(tiffs.tiff(tiffs.page(plane, tags=dict.fromkeys(range(55_000, 60_000), 7))))
    assert_array_equal(wx.to_dask([path], max_tags=None).compute(), plane[None])
    assert_array_equal(wx.open(path, max_tags=None).to_dask().compute(), plane)
    with pytest.raises(wx.LimitError, match="max_tags"):
        wx.to_dask([path])

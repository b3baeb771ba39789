"""Writing piece by piece: TiffWriter, Dask arrays and open series."""

import gc
import io
import itertools
import tracemalloc

import numpy as np
import pytest

import warpix as wx
from support.checks import assert_same
from support.encoding import on_route
from support.images import jpeg, picture
from support.tiff_samples import values
from warpix import _dask_write

tifffile = pytest.importorskip("tifffile")

STACK = values((3, 4, 20, 30))


@pytest.fixture
def path(tmp_path):
    """A file that is there already."""
    (tmp_path / "a.tif").write_bytes(b"old")
    return tmp_path / "a.tif"


def assert_untouched(path):
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


def test_a_writer_takes_planes_and_rows(device, path):
    array, options = wx.asarray(STACK, device), {"compression": "zlib", **on_route(device)}
    with wx.TiffWriter(path, shape=STACK.shape, dtype=">u2", axes="TZYX", **options) as writer:
        for block in array[0], STACK[1, 0].astype(">u2"), array[1, 1, :7], STACK[1, 1, 7:]:
            writer.append(block)
        writer.append(array[1, 2:])
        writer.append(array[2:])
        assert path.read_bytes() == b"old"
    with tifffile.TiffFile(path) as file:
        assert file.series[0].axes == "TZYX"
        assert_same(file.asarray(), STACK)
    assert writer.closed
    writer.close()
    with pytest.raises(ValueError, match="closed"):
        writer.append(STACK)


def test_a_block_may_be_reused_and_a_wrong_one_changes_nothing(path):
    block = np.empty((5, 30), np.uint16)
    with wx.TiffWriter(path, (20, 30), np.uint16, tile=(16, 16)) as writer:
        for top in range(0, 20, 5):
            for wrong in block.astype("f4"), block[:, 1:], STACK[0], None:
                with pytest.raises((TypeError, ValueError)):
                    writer.append(wrong)
            block[:] = STACK[0, 0, top : top + 5]
            writer.append(block)
    assert_same(tifffile.imread(path), STACK[0, 0])


def test_an_unfinished_writer_publishes_nothing(path):
    def writer_with(block):
        writer = wx.TiffWriter(path, shape=STACK.shape, dtype=STACK.dtype)
        writer.append(block)
        return writer

    writer_with(STACK)
    gc.collect(0)
    assert_untouched(path)
    with pytest.raises(ValueError, match="12"):
        writer_with(STACK[:2]).close()
    assert_untouched(path)
    with pytest.raises(ZeroDivisionError), writer_with(STACK):
        raise ZeroDivisionError
    assert_untouched(path)


@pytest.mark.parametrize(
    ("shape", "dtype", "words"),
    [(5, "u1", "shape"), ((2.0, 3), "u1", "shape"), ((1,) * 17, "u1", "17"), ((2, 3), "U3", "str")],
)
def test_wrong_series(path, shape, dtype, words):
    with pytest.raises((TypeError, ValueError), match=words):
        wx.TiffWriter(path, shape, dtype)
    assert_untouched(path)


@pytest.fixture
def da(monkeypatch):
    monkeypatch.setattr(_dask_write, "SLAB_BYTES", 500)
    monkeypatch.setattr(_dask_write, "MOST_SLAB_BYTES", 2000)
    return pytest.importorskip("dask.array")


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((40, 50), {}),
        ((2, 3, 20, 30), {"axes": "TZYX"}),
        ((2, 20, 30, 3), {}),
        ((3, 400, 1), {}),
        ((3, 20, 30), {"layout": "CHW"}),
        ((2, 3, 20, 30), {"axes": "TSYX"}),
        ((20, 30, 5), {"layout": "HWC"}),
        ((2, 200, 3), {"axes": "ZYX"}),
    ],
)
def test_dask_arrays_however_chunked(da, path, shape, options):
    pixels, rng = values(shape), np.random.default_rng(0)
    plane_by_plane = (*[1] * (len(shape) - 2), 7, 11)
    random_chunks = [
        [int(rng.integers(side // 8 + 1, side + 1)) for side in shape] for _ in range(4)
    ]
    for chunks in (-1, plane_by_plane, *map(tuple, random_chunks)):
        computed = []

        def note(block, block_id=None, computed=computed):
            computed.append(block_id)
            return block

        array = da.from_array(pixels, chunks).map_blocks(note, meta=pixels[:0])
        wx.write(path, array, compression="zlib", tile=(16, 16), **options)
        assert_same(tifffile.imread(path), pixels)
        assert sorted(computed) == list(itertools.product(*map(range, array.numblocks)))
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("chunks", [(1, 512, 512), (128, 64, 64)])
def test_dask_arrays_are_never_held_whole(da, path, monkeypatch, chunks):
    monkeypatch.setattr(_dask_write, "SLAB_BYTES", 1 << 20)
    array = da.random.default_rng(0).integers(0, 9, (128, 512, 512), np.uint8, chunks=chunks)
    tracemalloc.start()
    try:
        wx.write(path, array)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < array.nbytes / 2
    assert_same(tifffile.imread(path), array.compute())


def test_dask_arrays_that_fail(da, path):
    def fail(block, block_id=None):
        return block // (1 // (block_id[0] < 2))

    array = da.from_array(STACK, (1, 1, 20, 30))
    with pytest.raises(ZeroDivisionError):
        wx.write(path, array.map_blocks(fail, meta=STACK[:0]))
    with pytest.raises(ValueError, match=r"float32.*declared uint16"):
        wx.write(path, array.map_blocks(np.float32, meta=STACK[:0]))
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        wx.write(path, array[array[:, 0, 0, 0] > 0])
    assert_untouched(path)


def test_dask_arrays_to_file_objects(da):
    wx.write(file := io.BytesIO(), da.from_array(STACK, 9), format="tiff")
    assert_same(tifffile.imread(io.BytesIO(file.getvalue())), STACK)
    wx.write(file := io.BytesIO(), da.from_array(picture(20, 30), 9), format="jpeg")
    assert file.getvalue() == jpeg(picture(20, 30))


def test_an_open_file_may_replace_itself(device, path):
    metadata = {"axes": "TZYX", "PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5}
    tifffile.imwrite(path, STACK, ome=True, metadata=metadata)
    with wx.open(path) as file:
        wx.write(path, file, compression="zlib", ome=True, **on_route(device))
    with tifffile.TiffFile(path) as file:
        assert (file.series[0].axes, file.pages[0].compression) == ("TZYX", 8)
        assert 'PhysicalSizeX="0.25"' in file.ome_metadata
        assert_same(file.asarray(), STACK)


def test_what_is_left_out_is_named(path):
    with tifffile.TiffWriter(source := io.BytesIO()) as writer:
        writer.write(STACK[0, 0])
        writer.write(STACK[1, 1, 1:])
    with pytest.warns(UserWarning, match="series"):
        wx.write(path, wx.open(source.getvalue()))
    assert_same(tifffile.imread(path), STACK[0, 0])


def test_parts_of_an_open_file_and_its_defaults(path):
    tifffile.imwrite(source := io.BytesIO(), STACK, photometric="minisblack")
    with wx.open(source.getvalue()) as file:
        wx.write(path, file.pages[5])
        assert_same(tifffile.imread(path), STACK[1, 1])
        wx.write(copy := io.BytesIO(), file.series[0], format="tiff")
        assert_same(tifffile.imread(io.BytesIO(copy.getvalue())), STACK)
    with pytest.raises(ValueError, match="closed"):
        wx.write(path, file)
    with wx.open(source.getvalue(), region=(2, 3, 10, 11), to="numpy") as file:
        wx.write(path, file)
    assert_same(tifffile.imread(path), STACK[..., 2:12, 3:14])

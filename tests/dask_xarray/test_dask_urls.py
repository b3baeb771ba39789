"""Lazy arrays of URLs and of fsspec's files."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import warpix as wx
from support import tiffs
from support.http_server import Server
from warpix import _dask_files

pytest.importorskip("dask.array")

PLANES = np.random.default_rng(0).integers(0, 2**16, (4, 512, 512), np.uint16)
FILES = {f"{n}.tif": tiffs.tiff(tiffs.page(plane, rows=64)) for n, plane in enumerate(PLANES)}


def test_urls_take_their_storage_options_along_and_show_no_secret():
    options = {"headers": {"Authorization": "Bearer hidden"}}
    refuse = lambda request: None if "authorization" in request.headers else 403  # noqa: E731
    with Server(FILES, fault=refuse) as server:
        urls = [f"{server.url(name)}?signature=hidden" for name in FILES]
        sequence = wx.to_dask(urls, {0: 3}, storage_options=options)
        assert {request.path for request in server.requests} == {"0.tif"}
        single = wx.open(urls[1], storage_options=options).to_dask(128)
        for lazy, expected in ((sequence, PLANES), (single, PLANES[1])):
            assert_array_equal(pickle.loads(pickle.dumps(lazy)).compute(), expected)
            task = lazy.dask[(lazy.name, *[0] * lazy.ndim)]
            assert "hidden" not in repr((lazy, task, task.args))
        assert wx.to_dask(urls, {0: 3}, storage_options=options).name == sequence.name

        xr = pytest.importorskip("xarray")
        dataset = xr.open_dataset(urls[2], engine="warpix", storage_options=options)
        assert_array_equal(dataset["image"], PLANES[2])
        assert "hidden" not in repr(dataset.encoding)


def test_a_new_array_reads_a_replaced_object():
    with Server(FILES) as server:
        for number in range(2):
            server.objects["a.tif"] = FILES[f"{number}.tif"]
            assert_array_equal(wx.open(server.url("a.tif")).to_dask(), PLANES[number])


@pytest.mark.parametrize("validator", ["etag", "weak", "date"])
@pytest.mark.parametrize("replaced", ["0.tif", "2.tif"])
def test_keys_and_workers_follow_the_version(validator, replaced):
    def arrays():
        urls = list(map(server.url, FILES))
        return wx.open(server.url(replaced)).to_dask(), wx.to_dask(urls, (1, 256, 512))

    with Server(FILES, validator=validator) as server:
        file, before = wx.open(server.url(replaced)), arrays()
        assert [lazy.name for lazy in arrays()] == [lazy.name for lazy in before]
        server.objects[replaced] = FILES["1.tif"]  # of the same size, with the same tags
        after = arrays()
        _dask_files._cache.clear()  # as in a worker
        for old, new in zip(before, after, strict=True):
            assert old.name != new.name
            with pytest.raises(wx.SourceError, match="changed"):
                pickle.loads(pickle.dumps(old)).compute()
        assert_array_equal(after[1][int(replaced[0])], PLANES[1])
        with pytest.raises(wx.SourceError, match="changed"):
            file.to_dask()


def test_a_missing_url_fails_only_its_blocks():
    with Server(FILES) as server:
        lazy = wx.to_dask([server.url("0.tif"), server.url("absent")], (1, 256, 512))
        assert_array_equal(lazy[0], PLANES[0])
        with pytest.raises(FileNotFoundError, match="absent"):
            lazy[1].compute()


def test_fsspec_files(tmp_path):
    fsspec = pytest.importorskip("fsspec")
    (tmp_path / "a.tif").write_bytes(FILES["0.tif"])
    first, second = (wx.open(fsspec.open(str(tmp_path / "a.tif"))).to_dask(128) for _ in "12")
    assert first.name == second.name
    assert_array_equal(pickle.loads(pickle.dumps(first)).compute(), PLANES[0])

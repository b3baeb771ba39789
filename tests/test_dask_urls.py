"""Lazy arrays of URLs and of fsspec's files."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import warpix as wx
from support import tiffs
from support.http_server import Server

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


def test_fsspec_files(tmp_path):
    fsspec = pytest.importorskip("fsspec")
    (tmp_path / "a.tif").write_bytes(FILES["0.tif"])
    first, second = (wx.open(fsspec.open(str(tmp_path / "a.tif"))).to_dask(128) for _ in "12")
    assert first.name == second.name
    assert_array_equal(pickle.loads(pickle.dumps(first)).compute(), PLANES[0])

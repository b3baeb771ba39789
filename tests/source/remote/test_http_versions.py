"""Servers with odd validators can be read, and an object that changes is still an error."""

import itertools
import pickle
import time

import pytest

import warpix as wx
from support.http_server import Server
from support.remote import PIXELS, TILED, assert_tile, tiled

# Of the same size, and with the same first bytes.
OTHER_TAIL = TILED[:-9] + bytes(9)


def hurry(server):
    """Makes a second pass between any two of its replies."""
    server.clock = itertools.count(int(time.time())).__next__


def test_last_modified_that_is_always_now():
    with Server({"a": TILED}, validator="now") as server:
        hurry(server)
        file = wx.open(server.url("a"))
        for row in range(1, 8):
            assert_tile(file, row)
        assert len(server.requests) == 1 + 7 + 1
        server.objects["a"] = TILED + b"\0"
        with pytest.raises(wx.SourceError, match="changed"):
            assert_tile(file, 1, 1)


def test_date_that_stands_still_for_several_replies():
    with Server({"a": TILED}, validator="now") as server:
        server.clock = lambda: 10**9 + (len(server.requests) + 1) // 3
        assert_tile(wx.open(server.url("a")), 4)


@pytest.mark.parametrize(
    ("validator", "changed"),
    [("now", tiled(1)[0]), ("fresh", OTHER_TAIL), ("date", OTHER_TAIL)],
    ids=["now", "fresh", "date"],
)
def test_change_under_a_doubtful_date(validator, changed):
    with Server({"a": TILED}, validator=validator) as server:
        hurry(server)
        file = wx.open(server.url("a"))
        server.objects["a"] = changed
        for _ in range(2):
            with pytest.raises(wx.SourceError, match="changed"):
                assert_tile(file, 4)


@pytest.mark.parametrize("validator", ["now", "fresh"])
def test_dask_workers_agree_on_the_version(validator):
    pytest.importorskip("dask.array")
    with Server({"a": TILED}, validator=validator) as server:
        hurry(server)
        pickled = pickle.dumps(wx.open(server.url("a")).to_dask())
        wx._dask_files._cache.clear()
        assert (pickle.loads(pickled).compute() == PIXELS).all()
        server.objects["a"] = OTHER_TAIL if validator == "fresh" else TILED + b"\0"
        wx._dask_files._cache.clear()
        with pytest.raises(wx.SourceError, match="changed"):
            pickle.loads(pickled).compute()


def test_only_the_probe_of_a_version_makes_requests():
    with Server({"a": TILED}, validator="now") as server:
        hurry(server)
        file = wx.open(server.url("a"))
        assert len(server.requests) == 1
        server.fault = lambda _: 403
        with pytest.raises(wx.SourceError, match=r"/a: .*403"):
            file._opened.handle.version()
        server.fault = lambda _: None
        assert file._opened.handle.version().split() == [b"%d" % len(TILED)]


@pytest.mark.parametrize("status", [400, 403, 412, 500, 501])
def test_server_that_refuses_any_if_match(status):
    refuse = lambda request: status if "if-match" in request.headers else None  # noqa: E731
    with Server({"a": TILED}, fault=refuse) as server:
        file = wx.open(server.url("a"))
        for row in range(1, 8):
            assert_tile(file, row)
        assert len(server.requests) == 1 + 7 + (2 if status == 500 else 1)
        server.objects["a"] = OTHER_TAIL
        with pytest.raises(wx.SourceError, match="changed"):
            assert_tile(file, 1, 1)


def test_a_412_stands_where_no_etag_refutes_it():
    with Server({"a": TILED}) as server:
        file = wx.open(server.url("a"))
        server.objects["a"], server.validator = OTHER_TAIL, None
        with pytest.raises(wx.SourceError, match="changed"):
            assert_tile(file, 4)

"""An open object keeps the end of its redirects, and the cookies that were set on the way."""

import itertools

import pytest

import warpix as wx
from support.checks import assert_reads
from support.http_server import Server
from support.remote import PIXELS, TILED, assert_tile, tiled


@pytest.fixture
def cdn():
    with Server({"blob": TILED, "login": b"<html>" * 99}, host="127.0.0.2") as server:
        yield server


@pytest.fixture
def origin(cdn):
    """Each of its redirects has a new signature, and repeats the request's token."""
    with Server() as server:
        query = "?token=abc&name=a%20b%2F%3B+c&Signature={}"
        server.fault = lambda r: (302, {"Location": cdn.url("blob") + query.format(r.number)})
        yield server


def signature(request):
    return int(request.target.rpartition("=")[2])


def test_target_is_kept_with_its_whole_query(origin, cdn):
    options = {"headers": {"Authorization": "hush", "Cookie": "mine=hush"}}
    file = wx.open(origin.url("a") + "?token=abc", storage_options=options)
    for row in range(8):
        assert_tile(file, row, 3)
    assert (len(origin.requests), len(cdn.requests)) == (1, 9)
    assert {r.target for r in cdn.requests} == {"/blob?token=abc&name=a%20b%2F%3B+c&Signature=0"}
    assert "hush" not in str(cdn.requests)


@pytest.mark.parametrize("refusal", [400, 401, 403, 404, 410, (302, {"Location": "login"})])
def test_refused_target_is_resolved_once_more(origin, cdn, refusal):
    file = wx.open(origin.url("a"), storage_options={"max_attempts": 1})
    cdn.fault = lambda r: refusal if r.path == "blob" and signature(r) == 0 else None
    assert (
        file.read(index=(slice(None), slice(256)), device="cpu", to="numpy") == PIXELS[:, :256]
    ).all()
    assert len(origin.requests) == 2


@pytest.mark.parametrize("page", ["no_length", "gzip"])
def test_login_page_without_size_or_etag_costs_no_download(origin, cdn, page):
    def expire(request):
        if request.path == "login":
            return page
        return (302, {"Location": "login"}) if signature(request) == 0 else None

    cdn.validator, cdn.objects["login"] = None, TILED[::-1]
    file = wx.open(origin.url("a"))
    cdn.fault = expire
    assert_tile(file, 4)
    assert len(origin.requests) == 2
    assert [request.sent for request in cdn.requests if request.path == "blob"] == [65536, 0, 65536]


@pytest.mark.parametrize(("fault", "lasts", "resolutions"), [(503, 1, 1), ("hang_up", 99, 2)])
def test_target_is_given_up_only_for_a_lasting_fault(origin, cdn, fault, lasts, resolutions):
    file = wx.open(origin.url("a"))
    cdn.fault = lambda r: fault if signature(r) == 0 and r.number <= lasts else None
    assert_tile(file, 4)
    assert len(origin.requests) == resolutions


def test_targets_that_serve_one_request_each(origin, cdn):
    used = set()
    cdn.fault = lambda r: 403 if r.target in used else used.add(r.target)
    assert_reads(origin.url("a"), PIXELS, "cpu", storage_options={"max_attempts": 1})


def test_lasting_refusal_and_change_are_reported(origin, cdn):
    file = wx.open(origin.url("a"))
    cdn.fault = lambda _: 403
    with pytest.raises(wx.SourceError, match="403"):
        assert_tile(file, 4)
    assert len(cdn.requests) <= 5
    cdn.fault = lambda _: None
    assert_tile(file, 4)
    cdn.objects["blob"] = tiled(1)[0]
    with pytest.raises(wx.SourceError, match="changed"):
        assert_tile(file, 5)


def test_cookies_last_through_a_login_on_another_host(cdn):
    """The data's host sends strangers to the login's, which sends them back with a code."""
    users = itertools.count()

    def data_host(request):
        cookies = request.headers.get("cookie", "")
        if request.path == "back":
            assert "state=1" in cookies
            return 302, {"Location": "/a", "Set-Cookie": f"user={next(users)}; Path=/; HttpOnly"}
        if "user=" not in cookies:
            return 302, {"Location": cdn.url("login"), "Set-Cookie": "state=1"}
        return None

    with Server({"a": TILED}, fault=data_host) as server:
        cdn.fault = lambda _: (302, {"Location": server.url("back"), "Set-Cookie": "theirs=1"})
        for user in range(2):
            server.requests.clear()
            assert_reads(server.url("a"), PIXELS, "cpu")
            first, _, *rest = server.requests
            assert "cookie" not in first.headers  # nothing is left of the user before
            assert len(rest) > 1
            for request in rest:
                assert set(request.headers["cookie"].split("; ")) == {"state=1", f"user={user}"}
    assert [request.headers.get("cookie") for request in cdn.requests] == [None, None]


def test_cookies_join_the_callers_and_keep_to_their_scope():
    cookies = {0: "a=1", 1: "b=2; Path=/other", 2: "c=3; Domain=example.test", 3: "a=; Max-Age=0"}

    def redirect(request):
        cookie = cookies.get(request.number)
        return cookie and (302, {"Location": "a", "Set-Cookie": cookie})

    with Server({"a": TILED}, fault=redirect) as server:
        wx.info(server.url("a"), storage_options={"headers": {"Cookie": "mine=0"}})
    sent = [request.headers["cookie"] for request in server.requests]
    assert sent == ["mine=0", *["a=1; mine=0"] * 3, "mine=0"]

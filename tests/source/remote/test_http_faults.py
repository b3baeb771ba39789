"""Servers that fail, cheat or redirect give the right pixels or a SourceError."""

import errno
import io
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import tifffile

import warpix as wx
from support.checks import assert_reads, assert_same
from support.http_server import Server, make_certificate, wait_until
from support.images import jpeg, noise, picture, pillow
from support.remote import NEVER, interrupted, press_ctrl_c

PASSING = [429, 500, 503, 504, 522, "reset", "hang_up", "stall", "silent", "short", "short_unsized"]
SMALL = jpeg(picture(16, 16))


def stack(seed=0, pages=3):
    """Larger than a first request, with its directories between the pages."""
    pixels = np.random.default_rng(seed).integers(0, 256, (pages, 1024, 1024), np.uint8)
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        for page in pixels:
            writer.write(page, tile=(256, 256), metadata=None)
    return file.getvalue(), pixels


DATA, PIXELS = stack()


def patience(fault, attempts):
    timeout = 0.3 if fault in ("stall", "silent") else NEVER
    return {"max_attempts": attempts, "timeout": timeout}


@pytest.mark.parametrize("fault", PASSING)
def test_passing_fault_is_retried(fault):
    with Server({"a": DATA}, fault=lambda r: fault if r.number in (0, 3) else None) as server:
        assert_reads(server.url("a"), PIXELS, "cpu", storage_options=patience(fault, 20))
    assert len(server.requests) > 4


@pytest.mark.parametrize("fault", PASSING)
def test_lasting_fault_is_reported(fault):
    with Server({"a": SMALL}, fault=lambda _: fault) as server:
        url = server.url("a")
        with pytest.raises(wx.SourceError, match="after 2 attempts"):
            wx.read(url, device="cpu", storage_options=patience(fault, 2))
        wait_until(lambda: len(server.requests) >= 2)
    assert len(server.requests) == 2


@pytest.mark.parametrize("salvage", [False, True])
@pytest.mark.parametrize("kind", ["pages", "ome", "imagej", "jpeg"])
def test_fault_at_any_request_is_no_corrupt_file(device, kind, salvage):
    data, file = DATA, io.BytesIO()
    if kind == "jpeg":
        data = jpeg(noise(700, 700), quality=100, subsampling=0)
    elif kind != "pages":
        tifffile.imwrite(file, PIXELS, photometric="minisblack", **{kind: True})
        data = file.getvalue()
    options = {"device": device, "salvage": salvage, "storage_options": {"max_attempts": 1}}
    with Server({"a": data}) as server:
        wx.read(server.url("a"), **options | {"device": "cpu"})
        ranges = [request.headers["range"] for request in server.requests]
        assert len(ranges) > 1
        for bad in ranges:
            server.fault = lambda r, bad=bad: "short" if r.headers["range"] == bad else None
            with pytest.raises(wx.SourceError):
                wx.read(server.url("a"), **options)


def test_retry_after_is_obeyed():
    throttled = 429, {"Retry-After": 1}
    with Server({"a": SMALL}, fault=lambda r: None if r.number else throttled) as server:
        assert_reads(server.url("a"), pillow(SMALL), "cpu")
    first, second = server.requests
    assert second.time - first.time >= throttled[1]["Retry-After"]


def test_bad_objects_leave_the_batch_alone(device):
    with Server({"a": SMALL, "empty": b""}) as server:
        urls = [server.url(name) for name in ("absent", "a", "empty")]
        batch = wx.read_batch([*urls, SMALL], device=device, on_error="collect")
    assert isinstance(batch.errors[0], wx.SourceError)
    assert batch.errors[0].errno == errno.ENOENT
    assert "empty" in str(batch.errors[2]).removeprefix(urls[2])
    assert_same(batch[1], pillow(SMALL))
    assert_same(batch[3], pillow(SMALL))


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize("way", ["no_range", "no_length", "no_total", "gzip", "capped", "widened"])
def test_odd_server_gives_the_pixels(way, start):
    with Server({"a": DATA}, fault=lambda r: way if r.number >= start else None) as server:
        assert_reads(server.url("a"), PIXELS, "cpu")
    if way in ("no_range", "no_length"):
        assert len(server.requests) == (3 if start else 1)


def test_wrong_range_is_refused():
    with Server({"a": DATA}, fault=lambda r: "wrong_range" if r.number else None) as server:
        url = server.url("a")
        with pytest.raises(wx.SourceError, match="another range"):
            wx.read(url, device="cpu")


@pytest.mark.parametrize("way", [None, "no_range"])
@pytest.mark.parametrize("validator", ["etag", "unchecked", "weak", "date", None])
def test_changed_object_is_an_error(validator, way):
    with Server({"a": DATA}, validator=validator) as server:
        file = wx.open(server.url("a"), device="cpu", salvage=True)
        assert_same(file.series[0][0], PIXELS[0])
        server.objects["a"] = stack(1, pages=3 if validator else 4)[0]
        server.fault = lambda _: way
        with file, pytest.raises(wx.SourceError, match="changed"):
            file.series[0][2]


def test_secrets_stay_with_their_origin():
    options = {"headers": {"X-Key": "SECRET", "Authorization": "Bearer SECRET"}}
    with Server({"c": DATA}) as other, Server() as server:
        server.fault = lambda r: {
            "a": (302, {"Location": "b?Signature=SECRET"}),
            "b": (307, {"Location": other.url("c") + "?Signature=SECRET"}),
            "signed": (302, {"Location": other.url("c") + "?Signature=NEW"}),
        }[r.path]
        url = server.url("a").replace("//", "//me:SECRET@") + "?Signature=SECRET"
        assert_reads(url, PIXELS, "cpu", storage_options=options)
        wx.info(server.url("signed").replace("//", "//me:SECRET@") + "?Signature=SECRET")
    assert [r.headers.get("x-key") for r in server.requests[:2]] == ["SECRET"] * 2
    assert "SECRET" not in str([request.headers for request in other.requests])
    assert not any("authorization" in request.headers for request in other.requests)
    assert other.requests[-1].target == "/c?Signature=NEW"


def test_bad_redirects_name_no_secret(tmp_path):
    (tmp_path / "a.jpg").write_bytes(SMALL)
    for location, cause in [((tmp_path / "a.jpg").as_uri(), "neither"), ("a?SECRET", "more than")]:
        with Server(fault=lambda _, to=location: (302, {"Location": to})) as server:
            url = server.url("a").replace("//", "//me:SECRET@") + "?sig=SECRET"
            with pytest.raises(wx.SourceError, match=cause) as caught:
                wx.read(url, device="cpu")
        assert "SECRET" not in f"{caught.value} {caught.value!r}"


def test_tls_is_verified(tmp_path, monkeypatch):
    if not shutil.which("openssl"):
        pytest.skip("needs the openssl command")
    variables = ["REQUESTS_CA_BUNDLE", "SSL_CERT_FILE", "CURL_CA_BUNDLE"]
    for name in [*variables, "AWS_CA_BUNDLE"]:
        monkeypatch.delenv(name, raising=False)
    certificate = make_certificate(tmp_path)
    trusting = {"storage_options": {"ca_bundle": certificate[0]}}
    with Server({"a": SMALL}, certificate=certificate) as server, Server({"a": SMALL}) as plain:
        assert_reads(server.url("a"), pillow(SMALL), "cpu", **trusting)
        with pytest.raises(wx.SourceError, match="certificate"):
            wx.info(server.url("a"))
        with pytest.raises(wx.SourceError, match="certificate"):
            wx.info(server.url("a").replace("127.0.0.1", "localhost"), **trusting)
        for name in variables:
            monkeypatch.setenv(name, str(certificate[0]))
            assert_reads(server.url("a"), pillow(SMALL), "cpu")
            monkeypatch.setenv(name, str(tmp_path / "absent"))
        server.fault = lambda _: (302, {"Location": plain.url("a")})
        with pytest.raises(wx.SourceError, match="plain http"):
            wx.info(server.url("a"), **trusting)


@pytest.mark.parametrize("stalled", ["head", "tiles"])
def test_interrupt_while_the_server_stalls(stalled):
    file = io.BytesIO()
    tifffile.imwrite(file, PIXELS.reshape(-1, 1024), tile=(256, 256))
    script = (  # a shell's background job starts with SIGINT ignored
        "import signal, sys, warpix; signal.signal(signal.SIGINT, signal.default_int_handler); "
        f"warpix.read_batch(sys.argv[1:], device='cpu', storage_options={{'timeout': {NEVER}}})"
    )
    sound = 0 if stalled == "head" else 3
    with Server(
        {"a": file.getvalue()}, fault=lambda r: "stall" if r.number >= sound else None
    ) as server:
        arguments = [sys.executable, "-c", script, *[server.url("a")] * 3]
        with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as child:
            wait_until(lambda: len(server.requests) > sound or child.poll() is not None)
            child.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in child.communicate(timeout=120)[1]


@pytest.mark.parametrize("fault", ["silent", (503, {"Retry-After": 60})])
@pytest.mark.parametrize("call", ["open", "info", "pages", "series", "shape"])
def test_interrupt_while_a_file_is_described(call, fault):
    def interrupt(_):
        if not refused:
            press_ctrl_c()
        refused.append(True)
        return fault

    refused = []
    with Server({"a": DATA}) as server:
        url, options = server.url("a"), {"max_attempts": 2, "timeout": 120}
        file = wx.open(url, storage_options=options)
        describe, expected = {
            "open": (lambda: wx.open(url, storage_options=options).shape, PIXELS.shape),
            "info": (lambda: wx.info(url, storage_options=options).shape, PIXELS.shape),
            "pages": (lambda: len(file.pages), 3),
            "series": (lambda: len(file.series), 1),
            "shape": (lambda: file.shape, PIXELS.shape),
        }[call]
        server.fault = interrupt
        with interrupted():
            describe()
        assert len(refused) == 1  # a call that had waited on would have tried again
        server.fault = lambda _: None
        assert describe() == expected

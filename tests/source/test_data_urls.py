"""data: URLs are sources."""

import base64
import urllib.parse
import urllib.request

import numpy as np
import pytest

import warpix as wx
from support.checks import assert_reads, assert_same
from support.command import run
from support.images import encode, picture

PIXELS = picture(60, 70)
PNG = encode(PIXELS, "PNG")
BASE64 = base64.b64encode(PNG).decode()
URL = f"data:image/png;base64,{BASE64}"


def content(url):
    return wx.read_bytes(url, device="cpu").numpy().tobytes()


@pytest.mark.parametrize(
    "url",
    [
        URL,
        f"DATA:;BASE64,{BASE64}#part",
        f"data:image/jpeg;name=a.jpg;base64,{urllib.parse.quote(BASE64, safe='')}",
        f"data:image/png;base64,{base64.encodebytes(PNG).decode()}",
        f"data:image/png;base64,{base64.urlsafe_b64encode(PNG).decode().rstrip('=')}",
        f"data:image/png; base64 ,{BASE64}",
        f"data:image/png,{urllib.parse.quote(PNG)}",
    ],
    ids=["plain", "capitals", "escaped", "lines", "unpadded", "spaces", "no base64"],
)
def test_every_spelling(url, device):
    assert content(url) == PNG
    assert_reads(url, PIXELS, device)


@pytest.mark.parametrize("size", range(7))
def test_the_bytes_are_urllibs(size):
    for url in (
        f"data:;base64,{base64.b64encode(PNG[:size]).decode()}",
        "data:,a%2Cb%zz%4"[: 10 + size],
    ):
        with urllib.request.urlopen(url) as response:
            assert content(url) == response.read()


def test_every_call(device):
    assert wx.info(URL).shape == PIXELS.shape
    with wx.open(URL, device=device) as file:
        assert_same(file[3:9], PIXELS[3:9])
        assert len(repr(file)) < 100
    regions = [(0, 0, 9, 9), (5, 5, 9, 9)]
    tiff = "data:;base64," + base64.b64encode(encode(PIXELS, "TIFF")).decode()
    assert_same(wx.read_batch([tiff] * 2, device=device, region=regions)[1], PIXELS[5:14, 5:14])
    bmp = "data:;base64," + base64.b64encode(encode(PIXELS, "BMP")).decode()
    assert_same(wx.read(bmp, device=device, other="pillow"), PIXELS)


@pytest.mark.parametrize(
    ("url", "words"),
    [
        (URL[:99] + "*" + URL[99:], "invalid at character 77"),
        (URL[:999], "truncated"),
        (URL[:22], "empty"),
    ],
    ids=["character", "cut", "empty"],
)
@pytest.mark.parametrize("call", [wx.read, lambda url: wx.open(url).read()], ids=["read", "open"])
def test_errors_are_short(call, url, words):
    with pytest.raises(wx.CorruptError, match=rf"^data:image/png;base64,\.\.\.: .*{words}"):
        call(url)


def test_a_file_of_such_a_name_stays_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data:a,b.png").write_bytes(PNG)
    assert_same(wx.read("data:a,b.png", device="cpu"), PIXELS)
    assert wx.open("data:a,b.png").shape == PIXELS.shape


def test_the_command(tmp_path):
    assert run("info", URL)[0].startswith("data:image/png;base64,...: png")
    run("decode", URL, "-o", tmp_path)
    assert_same(np.load(tmp_path / "image.npy"), PIXELS)


def test_a_lazy_array_of_one_url():
    pytest.importorskip("dask.array")
    assert_same(wx.to_dask(URL).compute().reshape(PIXELS.shape), PIXELS)

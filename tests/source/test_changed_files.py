"""An open file that is written to is an error. One that is only renamed or replaced is not."""

import os

import pytest

import warpix as wx
from support import tiffs
from support.checks import assert_same
from support.images import jpeg, noise

OLD = noise(40, 40)
FILES = {
    "raw": lambda pixels: tiffs.tiff(tiffs.page(pixels), tiffs.page(pixels)),
    "lzw": lambda pixels: tiffs.tiff(tiffs.page(pixels, "lzw"), tiffs.page(pixels, "lzw")),
    "jpeg": jpeg,
}


@pytest.mark.parametrize("new", [OLD[::-1], noise(50, 50), noise(30, 30)], ids=len)
@pytest.mark.parametrize("kind", FILES)
def test_a_file_that_is_rewritten_while_open(device, tmp_path, kind, new):
    path = tmp_path / "a"
    path.write_bytes(FILES[kind](OLD))
    os.utime(path, (1e9, 1e9))
    file = wx.open(path, device=device)
    file.read()
    path.write_bytes(FILES[kind](new))
    for use in (
        file.read,
        lambda: file.read(salvage=True),
        lambda: file[:1],
        lambda: len(file.pages),
    ):
        with pytest.raises(wx.SourceError, match="changed"):
            use()
    batch = wx.read_batch([file, path, file], device=device, on_error="collect")
    assert {index: type(error) for index, error in batch.errors.items()} == dict.fromkeys(
        (0, 2), wx.SourceError
    )


@pytest.mark.parametrize(
    "options", [{"mode": "rb"}, {"mode": "r+b"}, {"mode": "rb", "buffering": 0}]
)
def test_a_file_object_that_is_rewritten_while_open(tmp_path, options):
    path = tmp_path / "a.tif"
    path.write_bytes(FILES["raw"](noise(600, 600)))
    os.utime(path, (1e9, 1e9))
    with path.open(**options) as opened, wx.open(opened, device="cpu") as file:
        path.write_bytes(FILES["raw"](noise(600, 600)[::-1]))
        with pytest.raises(wx.SourceError, match="changed"):
            file[1]


def test_of_interleaved_files_only_the_changed_one_fails(tmp_path):
    paths = [tmp_path / name for name in "abc"]
    for path in paths:
        path.write_bytes(FILES["raw"](OLD))
    files = [wx.open(path) for path in paths]
    paths[1].write_bytes(FILES["raw"](OLD) + b"more")
    batch = wx.read_batch(files * 3, region=(0, 0, 4, 4), device="cpu", on_error="collect")
    assert list(batch.errors) == [1, 4, 7]


def test_a_file_that_is_replaced_or_given_other_rights_stays_readable(device, tmp_path):
    path = tmp_path / "a.tif"
    path.write_bytes(FILES["raw"](OLD))
    file = wx.open(path, device=device)
    path.chmod(0o600)
    wx.write(path, noise(9, 9), device="cpu")
    assert_same(file[1], OLD)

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


def test_a_file_that_is_replaced_or_given_other_rights_stays_readable(device, tmp_path):
    path = tmp_path / "a.tif"
    path.write_bytes(FILES["raw"](OLD))
    file = wx.open(path, device=device)
    path.chmod(0o600)
    wx.write(path, noise(9, 9), device="cpu")
    assert_same(file[1], OLD)

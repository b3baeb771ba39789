"""Files with the oddities that cameras, editors and video streams leave in them."""

import io

import numpy as np
import pytest

import warpix as wx
from support import segments as seg
from support.checks import ROUTES, assert_same
from support.images import jpeg, picture, pillow
from support.samples import odd_files


@pytest.mark.parametrize("name", odd_files())
def test_odd_file_has_the_pixels_of_the_tidy_one(device, name):
    data, tidy = odd_files()[name]
    image = wx.read(data, device=device, fallback=False)
    assert image.route == ROUTES[device]
    assert_same(image, pillow(tidy))
    assert wx.info(data).shape == image.shape


@pytest.mark.parametrize("fallback", [True, False])
def test_odd_files_by_path_in_one_batch(device, fallback, tmp_path):
    paths = [tmp_path / name for name in odd_files()]
    for path in paths:
        path.write_bytes(odd_files()[path.name][0])
    for path, image in zip(
        paths, wx.read_batch(paths, device=device, fallback=fallback), strict=True
    ):
        assert_same(image, pillow(odd_files()[path.name][1]))
        assert wx.info(path).shape == image.shape


def test_odd_progressive_files(device):
    tidy = jpeg(picture(50, 70), progressive=True)
    files = [
        tidy[:-2],
        tidy + bytes(1 << 20),
        seg.prepend(tidy, seg.exif(1, thumbnail=jpeg(picture(8, 8))), b"\xff\xff"),
    ]
    for image in wx.read_batch(files, device=device):
        assert_same(image, pillow(tidy))


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.JPEG", "no extension", "é 猫 %s.jpg"])
def test_any_file_name(device, tmp_path, name):
    data = jpeg(picture(20, 30))
    (tmp_path / name).write_bytes(data)
    assert_same(wx.read(tmp_path / name, device=device, fallback=False), pillow(data))


def test_every_kind_of_source_in_one_batch(device, tmp_path):
    data, path = jpeg(picture(20, 30)), tmp_path / "a.jpg"
    path.write_bytes(data)
    unaligned = memoryview(b"x" + data)[1:]
    with path.open("rb") as file:
        sources = [path, str(path), file, io.BytesIO(data), data, bytearray(data), unaligned]
        sources.append(np.frombuffer(data, np.uint8))
        batch = wx.read_batch(sources, device=device, fallback=False)
    assert list(batch.routes) == [ROUTES[device]] * len(sources)
    for image in batch:
        assert_same(image, pillow(data))

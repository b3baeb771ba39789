"""TIFF files whose strips and tiles are PNG streams."""

import io

import numpy as np
import pytest
import tifffile

import warpix as wx
from support import tiffs
from support.checks import ROUTES, assert_reads, assert_same
from support.images import encode, picture
from support.written import needs_codecs


def written(pixels, **options):
    needs_codecs()
    tifffile.imwrite(file := io.BytesIO(), pixels, compression="png", **options)
    return file.getvalue()


@pytest.mark.parametrize("layout", [{"tile": (32, 16)}, {"rowsperstrip": 13}])
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_pixels_are_tifffiles(channels, dtype, layout, device):
    pixels = (picture(45, 37, 4)[..., :channels].astype(dtype) * 251).squeeze()
    colours = {"photometric": "rgb" if channels > 2 else "minisblack"}
    data = written(pixels, planarconfig="contig" if channels > 1 else None, **colours, **layout)
    assert_same(tifffile.imread(io.BytesIO(data)), pixels)
    assert_reads(data, pixels, device)
    assert_reads(data, pixels[20:40, 5:35], device, region=(20, 5, 20, 30))
    assert wx.info(data).compression == "png"


def test_planes_and_pages(device):
    pixels = np.stack([picture(20, 30, seed=seed).transpose(2, 0, 1) for seed in range(2)])
    assert_reads(written(pixels, photometric="rgb", planarconfig="separate"), pixels, device)


def test_a_damaged_tile_costs_only_itself(device):
    pixels = picture(32, 32)
    data = bytearray(written(pixels, tile=(16, 16)))
    data[data.index(b"IDAT") + 4] ^= 0xFF
    with pytest.raises(wx.CorruptError, match="tile 0"):
        wx.read(bytes(data), device=device)
    with pytest.warns(wx.SalvageWarning):
        assert_same(wx.read(bytes(data), device=device, salvage=True).numpy()[16:], pixels[16:])


@pytest.mark.parametrize(("page", "stream"), [(1, 3), (3, 1)])
def test_a_stream_of_other_samples_is_an_error(page, stream, device):
    odd = tiffs.page(picture(8, 8, page), tags={tiffs.COMPRESSION: 34933})
    odd.chunks[0] = encode(picture(8, 8, stream), "PNG")
    data = tiffs.tiff(odd)
    with pytest.raises(
        wx.CorruptError, match=f"has {stream} samples of uint8, but should have {page}"
    ):
        wx.read(data, device=device)


def test_a_users_decoder_still_gets_these_files(device, tmp_path):
    pixels, theirs = picture(20, 30), picture(5, 6)
    (path := tmp_path / "a.tif").write_bytes(data := written(pixels))
    for image in wx.read_batch([data, path, path], device=device, page=0, other=lambda _: theirs):
        assert_same(image, theirs)
    for other in (lambda _: None, "pillow"):
        for image in wx.read_batch([data, path, path], device=device, page=0, other=other):
            assert_same(image, pixels)
            assert image.route == ROUTES[device]

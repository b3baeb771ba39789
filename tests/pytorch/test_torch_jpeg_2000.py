"""The Loader gives for a JPEG 2000 file what it gave when Pillow decoded every one."""

import io

import pytest
from PIL import Image

import warpix as wx
from support.images import picture
from support.jpeg_2000 import PILLOW_ERROR, deep_picture, j2k, jp2

torch = pytest.importorskip("torch")

FILES = {
    "grey": lambda: j2k(picture(40, 50, 1)),
    "lossy": lambda: j2k(picture(40, 50), irreversible=True, mct=1, no_jp2=False),
    "alpha": lambda: j2k(picture(40, 50, 4)),
    "grey and alpha": lambda: j2k(picture(40, 50, 4)[..., 2:]),
    "signed": lambda: j2k(picture(40, 50), signed=True),
    "sycc": lambda: jp2(j2k(picture(40, 50)), space=18),
    "offset": lambda: j2k(picture(40, 50), offset=(3, 5), tile_size=(32, 32)),
}


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
@pytest.mark.parametrize("name", FILES)
def test_the_result_is_pillows(name, mode, torch_device):
    def by_pillow(data):
        return Image.open(io.BytesIO(data)).convert(mode)

    data, options = [(FILES[name](), 0)], {"mode": mode, "resize": (17, 23), "device": torch_device}
    ((got, _),), ((want, _),) = (
        wx.torch.Loader(data, **options, **other) for other in ({}, {"other": by_pillow})
    )
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    assert (got.int() - want.int()).abs().max() <= PILLOW_ERROR


def test_a_selection_keeps_its_depth(torch_device):
    pixels = deep_picture(40, 50, 1, 16)
    samples = [(wx.select(j2k(pixels), region=(3, 4, 20, 30)), 0)]
    ((got, _),) = wx.torch.Loader(samples, mode="L", device=torch_device)
    assert (got[0, 0].cpu().numpy() == pixels[3:23, 4:34]).all()

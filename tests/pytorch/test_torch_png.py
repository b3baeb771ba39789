"""The Loader gives for a PNG what it gave when Pillow decoded every one."""

import io

import pytest
from PIL import Image, ImageOps

import warpix as wx
from support.images import encode, picture
from support.png_files import KINDS, PALETTE, RGB, RGBA, ihdr, random_png

torch = pytest.importorskip("torch")
Loader = wx.torch.Loader

pytestmark = pytest.mark.filterwarnings("ignore:Palette images with Transparency")
MODES = [None, "L", "RGB", "RGBA"]


def by_pillow(mode, orient=False):
    """A user's function, which is asked for every PNG."""

    def other(data):
        image = Image.open(io.BytesIO(data))
        image = ImageOps.exif_transpose(image) if orient else image
        return image.convert("L" if mode == "Y" else mode) if mode else image

    return other


def outcome(data, **options):
    try:
        ((images, _),) = Loader([(data, 0)], **options)
    except wx.UnsupportedError as error:
        assert options["mode"] is None
        return str(error)
    return images.dtype, images.tolist()


@pytest.mark.parametrize("transparent", [False, True], ids=["opaque", "tRNS"])
@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_every_kind_gives_pillows_result(kind, transparent, torch_device):
    data, _ = random_png(0, *kind, 9, 14, transparent)
    for mode in [*MODES, "Y"]:
        for resize in (None, (6, 17)):
            options = {"mode": mode, "resize": resize, "device": torch_device}
            want = outcome(data, other=by_pillow(mode), **options)
            assert outcome(data, **options) == want, options


@pytest.mark.parametrize("colour", [PALETTE, RGBA])
def test_an_index_follows_the_mode(colour, torch_device):
    data, _ = random_png(0, colour, 8, 9, 14)
    options = {"mode": "RGB", "index": (..., slice(None, None, -1)), "device": torch_device}
    assert outcome(data, **options) == outcome(data, other=by_pillow("RGB"), **options)


def test_headers_that_only_pillow_reads_still_give_its_result(torch_device):
    data, _ = random_png(0, RGB, 8, 9, 14, before=ihdr(9, 14, RGB, 8))
    options = {"mode": "RGB", "device": torch_device}
    assert outcome(data, **options) == outcome(data, other=by_pillow("RGB"), **options)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientations_give_pillows_result(orientation, torch_device):
    exif = Image.Exif()
    exif[274] = orientation
    data = encode(picture(9, 14), "PNG", exif=exif)
    options = {"mode": "RGB", "orient": True, "resize": (6, 17), "device": torch_device}
    assert outcome(data, **options) == outcome(data, other=by_pillow("RGB", True), **options)


@pytest.mark.parametrize("mode", MODES)
def test_a_plain_png_does_not_reach_pillow(mode, torch_device, monkeypatch):
    data, _ = random_png(0, RGB, 8, 9, 14)
    options = {"mode": mode, "device": torch_device}
    want = outcome(data, other=by_pillow(mode), **options)
    opened = []
    monkeypatch.setattr(Image, "open", opened.append)
    assert outcome(data, **options) == want
    assert not opened

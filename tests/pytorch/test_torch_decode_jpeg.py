"""decode_jpeg against torchvision's."""

import pytest
from PIL import Image

import warpix as wx
from support.images import jpeg, picture

torch = pytest.importorskip("torch")
theirs = pytest.importorskip("torchvision.io")
ours = wx.torch

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")


def tensor(data):
    return torch.frombuffer(bytearray(data), dtype=torch.uint8)


FILES = {
    "colour": jpeg(picture(37, 50)),
    "progressive": jpeg(picture(20, 33), progressive=True),
    "rgb": jpeg(picture(19, 26), keep_rgb=True),
    "grey": jpeg(picture(41, 18, 1)),
    "cmyk": jpeg(picture(24, 31, 4)),
}


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("mode", ["UNCHANGED", "GRAY", "RGB"])
def test_pixels(kind, mode, torch_device):
    want = theirs.decode_jpeg(tensor(FILES[kind]), theirs.ImageReadMode[mode])
    for spelling in (mode.lower(), theirs.ImageReadMode[mode], ours.ImageReadMode[mode]):
        got = ours.decode_jpeg(tensor(FILES[kind]), spelling, torch.device(torch_device))
        assert (got.shape, got.dtype, got.device.type) == (want.shape, want.dtype, torch_device)
        assert torch.equal(got.cpu(), want)


def test_lists_and_orientation(torch_device):
    files = []
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x112] = orientation
        files.append(tensor(jpeg(picture(17, 30), exif=exif)))
    files.append(tensor(FILES["cmyk"]))
    for apply in (False, True):
        got = ours.decode_jpeg(files, device=torch_device, apply_exif_orientation=apply)
        want = [theirs.decode_jpeg(file, apply_exif_orientation=apply) for file in files]
        assert type(got) is list
        torch.testing.assert_close(got, want, check_device=False)


def test_the_defaults_and_modes_are_torchvisions():
    assert ours.decode_jpeg(input=tensor(FILES["grey"])).device.type == "cpu"
    assert {m.name: m.value for m in ours.ImageReadMode} == {
        m.name: m.value for m in theirs.ImageReadMode
    }


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ((tensor(FILES["colour"][:700]),), RuntimeError),
        (([tensor(FILES["colour"]), tensor(b"no image")],), RuntimeError),
        ((tensor(FILES["colour"]), "RGB_ALPHA"), RuntimeError),
        (([],), ValueError),
    ],
)
def test_errors_are_caught_as_before(arguments, error):
    for library in (theirs, ours):
        with pytest.raises(error):
            library.decode_jpeg(*arguments)

"""Recipes that meet unusual files, scales and functions."""

import numpy as np
import pytest
from PIL import Image

import warpix as wx
from support.images import encode, picture

torch = pytest.importorskip("torch")
tifffile = pytest.importorskip("tifffile")
Loader, RandAugment = wx.torch.Loader, wx.torch.RandAugment
PICTURE = Image.fromarray(picture(12, 12))


def saved(image, folder, name="a.png"):
    image.save(folder / name)
    return folder / name


def first(data, **options):
    return next(iter(Loader(data, len(data), **options)))


@pytest.fixture
def stacks(tmp_path):
    planes = np.random.default_rng(0).integers(0, 256, (5, 12, 12), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric="minisblack")
    return [tmp_path / "a.tif"] * 4


@pytest.mark.parametrize(("scale", "unit"), [(False, 255), (1 / 127.5, 2), (1 / 255, 1)])
def test_timm_fills_with_the_mean_at_any_scale(tmp_path, torch_device, scale, unit):
    data, mean = [saved(PICTURE, tmp_path)] * 16, np.array([0.2, 0.4, 0.6])
    options = {"augment": "rand-m9-p1", "center_crop": 12, "device": torch_device}
    usual, _ = first(data, mean=tuple(mean), **options)
    scaled, _ = first(data, mean=tuple(mean * unit), scale=scale, **options)
    torch.testing.assert_close(scaled / unit, usual)


@pytest.mark.parametrize(("mode", "cause"), [("P", "has a palette"), ("CMYK", "4 other channels")])
def test_a_second_pass_knows_what_the_channels_are(tmp_path, torch_device, mode, cause):
    data = [saved(PICTURE.convert(mode), tmp_path, "a.tif")]
    with pytest.raises(ValueError, match=f"a.tif.*{cause}"):
        first(data, mode=None, fit=12, augment=RandAugment(9), device=torch_device)


@pytest.mark.parametrize("channels_last", [False, True])
def test_a_second_pass_takes_stacks(stacks, torch_device, channels_last):
    options = {"mode": None, "augment": "rand", "channels_last": channels_last, "geometry": True}
    fixed, _, expected = first(stacks, resize=(9, 9), device=torch_device, **options)
    fitted, _, geometry = first(stacks, fit=9, device=torch_device, **options)
    assert fitted.shape == (4, 5, 1, 9, 9) and torch.equal(fitted, fixed)
    np.testing.assert_allclose([g.matrix for g in geometry], [g.matrix for g in expected])


def test_a_second_pass_names_the_file(tmp_path, torch_device):
    with pytest.raises(ValueError, match=r"a\.png: pad is 9 x 9"):
        first([saved(PICTURE, tmp_path)], pad=9, augment="rand", device=torch_device)


@pytest.mark.parametrize("stack", [True, False])
def test_stacks_are_normalised_after_a_function(stacks, torch_device, stack):
    options = {"mode": None, "mean": 0.5, "stack": stack, "device": torch_device}
    images, _ = first(stacks, transform=lambda images: images, **options)
    torch.testing.assert_close(images, first(stacks, **options)[0])


@pytest.mark.parametrize("channels_last", [False, True])
def test_a_function_keeps_the_memory_format(torch_device, channels_last):
    def grey(images):
        return images[:, :1].expand(-1, 3, -1, -1)

    data = [encode(np.asarray(PICTURE), "PNG")] * 2
    eraser = wx.torch.RandomErasing(1, value=(1, 2, 3))
    options = {"channels_last": channels_last, "device": torch_device}
    images, _ = first(data, transform=grey, augment=eraser, **options)
    wanted = torch.channels_last if channels_last else torch.contiguous_format
    assert images.is_contiguous(memory_format=wanted)
    assert (images.movedim(1, -1) == images.new_tensor([1, 2, 3])).all(-1).any()


@pytest.mark.parametrize("stack", [True, False])
def test_single_bits_do_not_take_the_fill_for_the_object(tmp_path, torch_device, stack):
    data = [(saved(PICTURE, tmp_path), saved(Image.new("1", (12, 12), 1), tmp_path, "mask.png"))]
    options = {"pad": 14, "stack": stack, "device": torch_device}
    with pytest.raises(ValueError, match=r"mask\.png: a mask of single bits"):
        first(data, mask={"fill": 255}, **options)
    _, (mask,) = first(data, mask={"fill": 255, "dtype": "uint8"}, **options)
    assert (mask[0, 0], mask[7, 7]) == (255, 1)


def test_mistakes_are_named():
    with pytest.raises(ValueError, match=r"views\[1\]: give either resize or fit"):
        Loader([b""], resize=9, views=[{}, {"fit": 5}])
    with pytest.raises(TypeError, match="without batch_size, lists of them, not list"):
        list(Loader([b""] * 3, 2, sampler=[[0, 1], [2]]))
    with pytest.raises(TypeError, match="decodes the files itself"):
        Loader([(PICTURE, 0)], 2)

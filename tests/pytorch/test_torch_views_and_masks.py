"""A Loader's views, masks, geometry and lists of unequal images."""

import io
import itertools

import numpy as np
import pytest
from PIL import Image, ImageOps

import warpix as wx
from support import tiffs
from support.images import encode, jpeg, picture
from support.torch_data import BAD, numbered, numbers_in, palette_png

torch = pytest.importorskip("torch")
Loader, DataLoader = wx.torch.Loader, torch.utils.data.DataLoader
SIZES = [(20, 31), (33, 18), (24, 24), (17, 40), (29, 30), (40, 21)]
PICTURES = [(jpeg(picture(*size, seed=n)), n) for n, size in enumerate(SIZES)]
CROPPED = {"random_resized_crop": (12, 14), "random_flip": True}
DEEP = tiffs.tiff(tiffs.page(picture(24, 24).astype(np.uint16)))

pytestmark = pytest.mark.filterwarnings("ignore:(skipped|replaced) sample")


def test_each_view_has_its_own_recipe_and_draws(torch_device, monkeypatch):
    common = {"device": torch_device, "augment": "trivial_wide", "scale": True, **CROPPED}
    whole = {"random_resized_crop": None, "random_flip": False, "augment": None, "scale": None}
    views = [{}, {}, {"random_resized_crop": 6, "transform": torch.zeros_like}]
    views += [whole | {"resize": 9, "center_crop": 8}, whole | {"stack": False}]
    ((alone, _),) = Loader(PICTURES, 6, **common)
    loader, calls = Loader(PICTURES, 6, views=views, **common), []
    monkeypatch.setattr(
        "warpix.torch._reader.read_batch", lambda *a, **o: calls.append(o) or wx.read_batch(*a, **o)
    )
    (((first, second, zeros, centre, unequal), labels),) = loader
    assert len(calls) == 1 and labels.tolist() == list(range(6))
    assert torch.equal(first, alone) and (first != second).flatten(1).any(1).all()
    assert (zeros.shape, zeros.dtype, zeros.any()) == ((6, 3, 6, 6), torch.float32, False)
    assert torch.equal(
        centre, next(iter(Loader(PICTURES, 6, resize=9, center_crop=8, device=torch_device)))[0]
    )
    for image, (data, _) in zip(unequal, PICTURES, strict=True):
        np.testing.assert_array_equal(image.cpu().movedim(0, -1), Image.open(io.BytesIO(data)))


@pytest.mark.parametrize("size", [CROPPED, {"fit": 9, "pad": 9, "fill": (1, 2, 3)}])
def test_repeats_of_one_dict_are_like_equal_dicts(size):
    view = size | {"augment": ["rand-m9", wx.torch.ColorJitter(0.4)], "interpolation": "random"}
    options = {"mask": True, "mean": [0.1, 0.2, 0.3]}
    repeated, equal = (
        list(Loader(twins(), 4, views=[view, *views], **options))
        for views in ([view] * 2, [dict(view), dict(view)])
    )
    torch.testing.assert_close(repeated, equal, atol=0, rtol=0)


@pytest.mark.parametrize(("on_error", "want"), [("skip", [2, 4]), ("replace", [2, 4, 2, 2, 4])])
def test_a_file_that_fails_in_one_view_leaves_all(on_error, want, torch_device):
    samples = numbered(5, bad={1})
    samples[0] = (DEEP, 0)
    samples[3] = (numbered(4, size=(10, 10))[3][0], 3)
    views = [{"resize": (8, 8)}, {"region": (0, 0, 20, 20)}]
    loader = Loader(samples, 5, views=views, on_error=on_error, geometry=True, device=torch_device)
    ((images, labels, geometry),) = loader
    assert [numbers_in(view) for view in images] == [want, want] and labels.tolist() == want
    assert [[own.size for own in view] for view in geometry] == [
        [(n, n)] * len(want) for n in (8, 20)
    ]
    assert list(loader.skipped) == [0, 1, 3]


def test_the_view_that_keeps_the_files_dtype_finds_the_odd_image():
    views = [{"resize": (8, 8), "scale": True}, {"resize": (8, 8)}]
    ((_, labels),) = Loader([(DEEP, 9), *numbered(3)], 4, views=views, on_error="skip")
    assert labels.tolist() == [0, 1, 2]


def test_deep_images_are_skipped_and_erased_too(torch_device):
    options = {"augment": wx.torch.RandomErasing(1, value=60_000), "device": torch_device}
    ((images, _),) = Loader([DEEP, BAD, DEEP], 3, on_error="skip", **options)
    assert images.cpu().numpy().max((1, 2, 3)).tolist() == [60_000] * 2


def test_a_wholly_bad_batch_has_empty_views_and_masks(torch_device):
    views = [{"random_resized_crop": 8, "transform": torch.clone}, {"stack": False}]
    views += [{"fit": 6, "pad": 6, "augment": "rand"}]
    options = {
        "on_error": "skip",
        "rank": 0,
        "world_size": 2,
        "device": torch_device,
        "scale": True,
    }
    (((a, b, c), masks, geometry),) = Loader(
        [(BAD, BAD)], views=views, mask=True, geometry=True, **options
    )
    assert (a.shape, a.dtype, b, c.shape) == ((0, 3, 8, 8), torch.float32, [], (0, 3, 6, 6))
    assert (masks[0].shape, masks[1], masks[2].shape, geometry) == (
        (0, 8, 8),
        [],
        (0, 6, 6),
        [[]] * 3,
    )


def classes(size, seed=0):
    return np.random.default_rng(seed).integers(1, 200, size, np.uint8)


def twins(save=palette_png):
    """Each image's grey levels are its mask's indices."""
    return [(encode(own, "PNG"), save(own)) for own in map(classes, SIZES, range(6))]


COUNTER = itertools.count()
TURN = ("affine", (0.9, 0.3, -1, -0.3, 0.9, 4), "nearest", 0)


@pytest.mark.parametrize(
    "options",
    [
        CROPPED,
        CROPPED | {"channels_last": True, "ops": (TURN,)},
        {"resize": 16, "center_crop": 20, "random_flip": True},
        {"fit": (16, 20), "pad": (16, 20), "random_flip": True},
        {"resize": 12, "pad": "batch", "pad_at": "top_left"},
        {"resize": lambda height, width: (height // 2, width + next(COUNTER)), "stack": False},
    ],
)
def test_a_mask_moves_with_its_image_and_keeps_its_indices(options, torch_device):
    options = options | {"interpolation": "nearest", "device": torch_device}
    ((images, masks),) = Loader(twins(), 6, mask=True, **options)
    assert len(masks) == 6 and masks[0].dtype == torch.uint8
    assert all(torch.equal(image[0], mask) for image, mask in zip(images, masks, strict=True))


@pytest.mark.parametrize(
    "save",
    [
        palette_png,
        lambda indices: palette_png(indices, "BMP"),
        lambda indices: palette_png(indices, "GIF"),
        lambda indices: palette_png(indices, "TIFF"),
        lambda indices: encode(indices, "PNG"),
        lambda indices: wx.encode(indices.astype(np.uint16), format="png", device="cpu"),
    ],
)
def test_a_mask_takes_the_nearest_pixel_and_its_own_fill(save, torch_device):
    options = {"fit": 26, "pad": 26, "fill": 114, "interpolation": "bicubic", "mean": 0.5}
    options |= {"augment": wx.torch.ColorJitter(0.5), "device": torch_device}
    ((_, masks),) = Loader(twins(save), 6, mask={"fill": 255}, **options)
    for seed, (size, mask) in enumerate(zip(SIZES, masks.cpu(), strict=True)):
        want = ImageOps.pad(Image.fromarray(classes(size, seed)), (26, 26), Image.NEAREST, 255)
        np.testing.assert_array_equal(mask, want)


def test_a_masks_mode_and_dtype():
    image, own = PICTURES[0][0], classes(SIZES[0])
    colours = encode(np.dstack([own] * 3), "PNG")
    ((_, masks),) = Loader([(image, colours)], mask=True)
    assert masks.shape == (1, 3, *own.shape)
    ((_, masks),) = Loader([(image, colours)], mask={"mode": "L", "dtype": torch.int64})
    assert masks.dtype == torch.int64 and masks[0].tolist() == own.tolist()


@pytest.mark.parametrize("augment", ["rand", "rand-m9-p1"])
@pytest.mark.parametrize(
    "size",
    [CROPPED, {"resize": 19, "stack": False}, {"fit": 30, "pad": "batch", "random_flip": True}],
)
def test_geometry_says_where_each_pixel_of_a_mask_is_from(augment, size, torch_device):
    """The masks hold their own rows and columns."""
    grids = [np.dstack([*np.indices(size, np.uint8), np.zeros(size, np.uint8)]) for size in SIZES]
    samples = [(data, encode(grid, "PNG")) for (data, _), grid in zip(PICTURES, grids, strict=True)]
    options = {"mask": {"fill": 255}, "geometry": True, "device": torch_device, "augment": augment}
    ((images, masks, geometry),) = Loader(samples * 2, 12, **options, **size)
    for image, mask, own, size in zip(images, masks, geometry, SIZES * 2, strict=True):
        mask = mask.cpu().numpy()
        assert (own.source_size, own.size) == (size, image.shape[1:]) and own.size == mask.shape[1:]
        inside = mask[2] == 0
        origins = own.inverse().points(np.argwhere(inside) + 0.5, "yx")
        # Resizing and each of two steps round to a pixel.
        reach = 0.5 + 1.5 * np.abs(own.inverse().matrix[:, :2]).sum(1).max()
        assert inside.any() and np.abs(origins - 0.5 - mask[:2, inside].T).max() <= reach


@pytest.mark.parametrize("place", [0, 2])
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (lambda size: BAD, "source"),
        (
            lambda size: palette_png(classes((9, 9))),
            r"the mask has the size \(9, 9\), but its image",
        ),
        (lambda size: encode(picture(*size), "PNG"), "the other masks of its batch"),
    ],
)
def test_a_bad_mask_costs_only_its_sample(bad, message, place, torch_device):
    samples = twins()
    options = CROPPED | {"mask": True, "device": torch_device}
    ((images, masks),) = Loader(samples, 6, **options)
    samples[place] = (samples[place][0], bad(SIZES[place]))
    with pytest.raises(wx.Error, match=message):
        list(Loader(samples, 6, **options))
    loader, others = Loader(samples, 6, on_error="skip", **options), np.arange(6) != place
    torch.testing.assert_close(list(loader), [(images[others], masks[others])], atol=0, rtol=0)
    assert list(loader.skipped) == [place]


@pytest.mark.parametrize(
    "feed", ["pairs", "rows", "DataLoader", "DataLoader of rows", "list of labels"]
)
def test_a_mask_under_a_key_with_views(feed):
    pairs = [(image, {"truth": mask, "id": n}) for n, (image, mask) in enumerate(twins())]
    pairs[1] = (BAD, pairs[1][1])
    rows = [{"image": image, **label} for image, label in pairs]
    data, options = {
        "pairs": (pairs, {"batch_size": 6}),
        "rows": (rows, {"batch_size": 6, "source": "image"}),
        "DataLoader": (DataLoader(pairs, 6), {}),
        "DataLoader of rows": (DataLoader(rows, 6), {"source": "image"}),
        "list of labels": (pairs, {"batch_size": 6, "collate_labels": list}),
    }[feed]
    options |= {"views": [{}, {"random_resized_crop": 5}], "interpolation": "nearest", **CROPPED}
    ((views, labels),) = Loader(data, mask="truth", on_error="skip", **options)
    if feed == "list of labels":
        labels = torch.utils.data.default_collate(labels)
    assert labels["id"].tolist() == [0, 2, 3, 4, 5]
    torch.testing.assert_close(labels["truth"], [view[:, 0] for view in views], atol=0, rtol=0)


def test_patches_of_an_image_and_of_its_mask():
    (image, mask), region = twins()[0], (2, 3, 10, 12)
    cut = palette_png(classes(SIZES[0])[2:12, 3:15])
    samples = [
        (wx.select(image, region=region), own) for own in (wx.select(mask, region=region), cut)
    ]
    ((images, masks),) = Loader(samples, 2, mask=True, interpolation="nearest", **CROPPED)
    assert torch.equal(images[:, 0], masks)


def test_a_list_leaves_out_only_bad_files_and_other_depths(torch_device):
    samples = [(DEEP, 6), *PICTURES, (BAD, 7)]
    ((images, labels),) = Loader(samples, 8, stack=False, on_error="skip", device=torch_device)
    assert [image.shape[1:] for image in images] == SIZES and labels.tolist() == list(range(6))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"views": []}, "one or more dicts"),
        ({"views": [224]}, r"views\[0\] must be a dict"),
        ({"views": [{}, {"mode": "L"}]}, r"views\[1\] takes no 'mode'"),
        ({"views": [{"resise": 8}]}, "did you mean 'resize'"),
        ({"views": [{}, {"resize": -1}]}, r"views\[1\]: .*resize"),
        ({"views": [{"augment": "wide"}]}, r"views\[0\]: augment has no policy"),
        ({"mask": {"fil": 255}}, "mask takes no 'fil'"),
        ({"mask": 1.5}, "mask must be True, a key"),
        ({"mask": True}, "mask=True must name a path or encoded bytes, not int"),
        ({"mask": "truth"}, "mask='truth' needs dicts, not int"),
        ({"mask": True, "data": [BAD]}, "mask needs samples"),
    ],
)
def test_wrong_arguments_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Loader(**{"data": PICTURES} | options)

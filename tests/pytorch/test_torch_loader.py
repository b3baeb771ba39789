"""Loader: its pixels against torchvision's, its inputs, labels, epochs and bad files."""

import io
import json
import pickle
import sys
from collections import namedtuple
from itertools import islice

import numpy as np
import pytest
from PIL import Image, ImageOps

import warpix as wx
from support.images import encode, jpeg, picture
from support.torch_data import (
    BAD,
    MEAN,
    STD,
    evaluation_transform,
    numbered,
    numbers_in,
    write_classes,
)
from warpix import _core

torch = pytest.importorskip("torch")
torchvision = pytest.importorskip("torchvision")
Loader, DataLoader = wx.torch.Loader, torch.utils.data.DataLoader
transforms = torchvision.transforms
AUGMENTED = {"shuffle": True, "random_resized_crop": 16, "random_flip": True}
PICTURES = [(jpeg(picture(30 + n, 50 - n)), n) for n in range(11)]
Box = namedtuple("Box", "corner name")

pytestmark = pytest.mark.filterwarnings("ignore:skipped sample")


def labels_of(loader):
    return [labels.tolist() for _, labels in loader]


def contents(batches):
    return [(images.tolist(), labels.tolist()) for images, labels in batches]


def by_label(loader):
    pairs = (pair for batch in contents(loader) for pair in zip(*batch, strict=True))
    return {label: image for image, label in pairs}


@pytest.mark.parametrize("channels_last", [False, True])
def test_a_folder_gives_what_torchvision_gives(tmp_path, torch_device, channels_last):
    dataset = torchvision.datasets.ImageFolder(
        write_classes(tmp_path), evaluation_transform(36, 32)
    )
    options = {"resize": 36, "center_crop": 32, "mean": MEAN, "std": STD}
    loader = Loader(tmp_path, 4, device=torch_device, channels_last=channels_last, **options)
    assert (loader.classes, loader.class_to_idx) == (dataset.classes, dataset.class_to_idx)
    assert (loader.samples, len(loader)) == (dataset.samples, 3)
    memory_format = torch.channels_last if channels_last else torch.contiguous_format
    for got, want in zip(loader, DataLoader(dataset, 4), strict=True):
        assert got[0].is_contiguous(memory_format=memory_format)
        assert got[0].device.type == got[1].device.type == torch_device
        torch.testing.assert_close(got, want, atol=2e-6, rtol=0, check_device=False)


@pytest.mark.parametrize(
    "kind",
    [
        transforms.InterpolationMode.BICUBIC,
        transforms.InterpolationMode.NEAREST_EXACT,
        Image.Resampling.BICUBIC,
        int(Image.LANCZOS),
    ],
    ids=repr,
)
def test_torchvisions_spellings_of_options(kind):
    ((images, _),) = Loader(PICTURES[:2], 2, resize=[9, 14], interpolation=kind)
    want = transforms.Resize([9, 14], kind)(Image.open(io.BytesIO(PICTURES[1][0])))
    assert torch.equal(images[1].cpu(), transforms.PILToTensor()(want))


@pytest.mark.parametrize("option", ["random_resized_crop", "center_crop"])
@pytest.mark.parametrize("size", [[9], (9,), [9, 9]], ids=repr)
def test_torchvisions_spellings_of_sizes(option, size):
    ((images, _),) = Loader(PICTURES[:2], 2, **{option: size})
    assert images.shape == (2, 3, 9, 9)


def test_a_pickled_loader_goes_on_from_the_same_place(torch_device):
    loader = Loader(numbered(6), 2, device=torch_device, **AUGMENTED)
    batches = iter(loader)
    next(batches)
    copy = pickle.loads(pickle.dumps(loader))
    torch.testing.assert_close(list(copy), list(batches), atol=0, rtol=0)


def test_a_tiff_of_several_pages_gives_its_first():
    pages, file = [Image.fromarray(picture(9, 12, seed=seed)) for seed in range(3)], io.BytesIO()
    pages[0].save(file, "TIFF", save_all=True, append_images=pages[1:])
    ((images, _),) = Loader([(file.getvalue(), 0)])
    assert torch.equal(images[0].cpu(), transforms.PILToTensor()(pages[0]))


def test_random_crops_are_pillows(torch_device, monkeypatch):
    calls = []
    monkeypatch.setattr(
        "warpix.torch._reader.read_batch",
        lambda sources, **options: calls.append(options) or wx.read_batch(sources, **options),
    )
    ranges = {"crop_scale": (0.2, 0.7), "crop_ratio": (0.5, 1.5)}
    ((images, labels),) = Loader(PICTURES, 11, device=torch_device, **AUGMENTED, **ranges)
    draws = zip(calls[0]["region"].seeds.tolist(), calls[0]["flip"], strict=True)
    for got, label, (seed, flip) in zip(images.cpu(), labels.tolist(), draws, strict=True):
        image = Image.open(io.BytesIO(PICTURES[label][0]))
        window = _core.random_region(*ranges.values(), seed, image.height, image.width)
        want = transforms.functional.resized_crop(image, *window, [16, 16])
        assert torch.equal(got, transforms.PILToTensor()(ImageOps.mirror(want) if flip else want))


@pytest.mark.parametrize("size", [(90, 120), (200, 24)])
def test_crops_and_flips_have_torchvisions_distribution(size):
    """Pixels hold their own coordinates, so an enlarged crop's corners show its window."""
    count, side = 3000, max(size)
    rows, columns = np.indices(size, np.uint8)
    data = encode(np.stack([rows, columns, rows], 2), "TIFF")
    options = {"random_resized_crop": side, "random_flip": True, "interpolation": "nearest"}
    loader = Loader([(data, 0)] * count, 100, device="cpu", **options)
    corners = torch.cat([images[:, :2, [0, -1], [0, -1]] for images, _ in loader]).long().numpy()
    flipped, (top, left) = corners[:, 1, 0] > corners[:, 1, 1], corners.min(2).T
    height, width = np.ptp(corners, axis=2).T + 1
    torch.manual_seed(0)
    image, draw = torch.empty(1, *size), transforms.RandomResizedCrop.get_params
    theirs = np.array([draw(image, (0.08, 1), (3 / 4, 4 / 3)) for _ in range(count)]).T

    def features(top, left, height, width):
        return top, left, height, width, height * width, width / height

    for a, b in zip(features(top, left, height, width), features(*theirs), strict=True):
        at = np.union1d(a, b)
        gaps = np.searchsorted(np.sort(a), at, "right") - np.searchsorted(np.sort(b), at, "right")
        assert np.abs(gaps).max() / count < 0.06  # Kolmogorov and Smirnov's, for p = 0.00004
    assert abs(flipped.mean() - 0.5) < 0.04
    assert abs(np.corrcoef(flipped, height)[0, 1]) < 0.08


@pytest.mark.parametrize(
    ("chance", "least", "most"), [(0, 0, 0), (0.1, 60, 140), (1.0, 1000, 1000)]
)
def test_the_probability_of_a_flip(chance, least, most):
    data = encode(np.uint8([[0, 1]]), "TIFF")
    ((images, _),) = Loader([(data, 0)] * 1000, 1000, random_flip=chance)
    assert least <= images[:, 0, 0, 0].sum() <= most


def test_augmentation_depends_on_seed_epoch_and_sample_alone(torch_device):
    def make(batch_size, **options):
        return Loader(PICTURES, batch_size, device=torch_device, **AUGMENTED | options)

    loader = make(4)
    first = by_label(loader)
    assert first == by_label(make(3, shuffle=False, prefetch=0, channels_last=True))
    assert first == by_label(make(2, rank=0, world_size=2)) | by_label(
        make(2, rank=1, world_size=2)
    )
    second, reseeded = by_label(loader), by_label(make(4, seed=1))
    assert all(first[n] != second[n] != reseeded[n] != first[n] for n in first)


def test_each_pass_is_the_next_epoch_unless_one_is_set():
    loader = Loader(numbered(20), 20, shuffle=True, seed=7)
    sampler = torch.utils.data.DistributedSampler(range(20), 1, 0, seed=7)

    def order(epoch):
        sampler.set_epoch(epoch)
        return list(sampler)

    assert labels_of(loader) == [order(0)]
    assert next(iter(loader))[1].tolist() == order(1)
    assert labels_of(loader) == [order(2)]
    for _ in range(2):
        loader.set_epoch(9)
        assert labels_of(loader) == [order(9)]


@pytest.mark.parametrize("sets_epoch", [False, True])
@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("stop", [0, 1, 3, 4])
def test_resuming_gives_the_same_batches(stop, streamed, sets_epoch):
    samples = [*PICTURES[:4], (BAD, 99), *PICTURES[4:]]

    def make(seed):
        data, size = (DataLoader(samples, 3), None) if streamed else (samples, 3)
        options = AUGMENTED | {"shuffle": not streamed, "on_error": "skip"}
        return Loader(data, size, seed=seed, **options)

    whole, broken, resumed = make(5), make(5), make(0)
    whole.set_epoch(2)
    broken.set_epoch(2)
    before = contents(islice(broken, stop))
    resumed.load_state_dict(json.loads(json.dumps(broken.state_dict())))
    if sets_epoch:
        resumed.set_epoch(2)
    assert before + contents(resumed) == contents(whole)
    assert contents(resumed) == contents(whole)


def test_another_batch_size_resumes_only_between_epochs():
    loader, larger = Loader(numbered(6), 2), Loader(numbered(6), 3)
    for _ in loader:
        with pytest.raises(ValueError, match=r"batch_size=2, but .* 3"):
            larger.load_state_dict(loader.state_dict())
    larger.load_state_dict(loader.state_dict())
    assert (larger.epoch, labels_of(larger)) == (1, [[0, 1, 2], [3, 4, 5]])


class Stream(torch.utils.data.IterableDataset):
    def __init__(self, items):
        self.items = items

    def __iter__(self):
        return iter(self.items)


def in_threes(samples, shape):
    return Stream([shape(samples[start : start + 3]) for start in range(0, len(samples), 3)])


INPUTS = {
    "list": lambda samples: (samples, 3),
    "map-style": lambda samples: (torch.utils.data.Subset(samples, range(8)), 3),
    "stream of samples": lambda samples: (Stream(samples), 3),
    "DataLoader": lambda samples: (DataLoader(samples, 3), None),
    "DataLoader of lists": lambda samples: (DataLoader(samples, 3, collate_fn=list), None),
    "list of batches": lambda samples: (list(DataLoader(samples, 3)), None),
    "columns": lambda samples: (in_threes(samples, lambda b: list(zip(*b, strict=True))), None),
    "WebDataset": lambda samples: (
        in_threes(samples, lambda b: ([s for s, _ in b], np.array([n for _, n in b]))),
        None,
    ),
}


@pytest.mark.parametrize("kind", INPUTS)
def test_skipping_keeps_labels_aligned_for_every_input(kind, torch_device):
    data, size = INPUTS[kind](numbered(8, bad={1, 3, 4, 5}))
    loader = Loader(data, size, on_error="skip", device=torch_device)
    for _ in range(2):
        with pytest.warns(RuntimeWarning, match="skipped sample") as caught:
            got = [(numbers_in(images), labels.tolist()) for images, labels in loader]
        assert got == [([0, 2], [0, 2]), ([6, 7], [6, 7])]
        assert list(loader.skipped) == [1, 3, 4, 5] and len(caught) == 4
        assert all(isinstance(error, wx.CorruptError) for error in loader.skipped.values())


@pytest.mark.parametrize("through_dataloader", [False, True])
@pytest.mark.parametrize(
    "label",
    [
        lambda n: n / 2,
        lambda n: f"class {n}",
        lambda n: (n, n + 10, n + 20),  # as many fields as samples
        lambda n: np.arange(3) + n,
        lambda n: {"id": n, "box": Box(torch.tensor([n, 1.0]), str(n)), "tags": ["a", f"b{n}"]},
    ],
)
def test_labels_are_collated_as_by_dataloader(label, through_dataloader, torch_device):
    def plain(value):
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        return (value.dtype, value.tolist()) if isinstance(value, torch.Tensor) else value

    samples = [(data, label(n)) for data, n in numbered(3, bad={1})]
    data = (DataLoader(samples, 3),) if through_dataloader else (samples, 3)
    ((_, labels),) = Loader(*data, on_error="skip", device=torch_device)
    assert plain(labels) == plain(torch.utils.data.default_collate([label(0), label(2)]))


def test_ragged_labels():
    samples = [(data, torch.zeros(n + 1, 4)) for data, n in numbered(3, bad={1})]
    batches = [list(zip(*samples, strict=True))]
    for loader in (
        Loader(samples, 3, collate_labels=list, on_error="skip"),
        Loader(batches, on_error="skip"),
    ):
        ((_, labels),) = loader
        assert [len(boxes) for boxes in labels] == [1, 3]


def test_two_samples_with_names_are_not_taken_for_columns():
    (first, _), (second, _) = numbered(2)
    for batch in ([(first, "a"), (second, "b")], [(first, second), ("a", "b")]):
        ((images, labels),) = Loader([batch])
        assert (numbers_in(images), list(labels)) == ([0, 1], ["a", "b"])


def test_the_epoch_reaches_a_dataloaders_sampler():
    samples = numbered(12)
    sampler = torch.utils.data.DistributedSampler(samples, 2, 1)
    loader = Loader(DataLoader(samples, 6, sampler=sampler))
    assert len(loader) == 1 and labels_of(loader) != labels_of(loader) and sampler.epoch == 1


def test_a_generator_says_that_it_is_used_up():
    loader = Loader(iter(numbered(5)), 2, drop_last=True)
    assert labels_of(loader) == [[0, 1], [2, 3]]
    with pytest.raises(RuntimeError, match="only one epoch"):
        list(loader)


def test_a_bad_file_is_raised_in_its_turn(tmp_path):
    batches = iter(Loader([*numbered(4), (tmp_path / "gone.jpg", 4)], 2))
    assert labels_of(islice(batches, 2)) == [[0, 1], [2, 3]]
    with pytest.raises(FileNotFoundError, match=r"gone\.jpg") as caught:
        next(batches)
    assert "sample 4" in caught.value.__notes__[0]


def test_a_png_is_converted_and_oriented_as_by_pillow(torch_device):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x112] = 6
    Image.fromarray(picture(10, 14)).quantize(16).save(file, "PNG", exif=exif)
    for orient in (False, True):
        options = {"mode": "L", "orient": orient, "device": torch_device}
        ((images, _),) = Loader([(file.getvalue(), 0)], **options)
        want = ImageOps.exif_transpose(Image.open(file)) if orient else Image.open(file)
        assert torch.equal(images[0].cpu(), transforms.PILToTensor()(want.convert("L")))


@pytest.mark.parametrize("name", ["PNG", "BMP"])
def test_what_pillow_cannot_read_is_skipped_too(name):
    data = encode(picture(24, 24), name)
    samples = [(b"<html>", 0), (data[:100], 1), (data, 2), (encode(picture(40, 40), name), 3)]
    loader = Loader(samples, 4, on_error="skip", resize=8, max_pixels=1000)
    assert (labels_of(loader), list(loader.skipped)) == ([[2]], [0, 1, 3])


def test_other_decoders(monkeypatch):
    samples = [(encode(picture(8, 8), "BMP"), 0)]
    ((images, _),) = Loader(samples, other=lambda _: np.full((2, 2), 20, np.uint8))
    assert images.shape == (1, 3, 2, 2) and numbers_in(images) == [5]
    with pytest.raises(wx.UnsupportedError):
        list(Loader(samples, other=None))
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    assert labels_of(Loader(PICTURES[:1])) == [[0]]
    with pytest.raises((ImportError, wx.Error), match="pip install pillow"):
        list(Loader(samples))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 0}, "batch_size must be at least 1, not 0"),
        ({"on_error": "collect"}, "'raise' or 'skip'"),
        ({"rank": 2, "world_size": 2}, "below the world_size of 2"),
        ({"world_size": 2}, "needs a rank"),
        ({"random_resized_crop": 8, "resize": 8}, "leave those out"),
        ({"random_resized_crop": 0}, "0"),
        ({"random_resized_crop": 8, "crop_scale": (1, 0.5)}, "0.5"),
        ({"random_flip": 2}, "probability"),
        ({"flip": [True] * 11}, "one flip for all"),
        ({"layout": "HWC"}, "sets layout itself"),
        ({"num_workers": 4}, "num_workers"),
        ({"interpolation": "cubic", "resize": 8}, "cubic"),
        ({"data": DataLoader(PICTURES), "shuffle": True}, "see to those itself"),
        ({"data": [(Image.new("L", (1, 1)), 0)], "batch_size": 2}, r"not \(Image, int\)"),
        ({"data": 5}, "data must be"),
    ],
)
def test_wrong_arguments_show_at_once(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Loader(**{"data": PICTURES} | options)


def test_wrong_data_says_what_was_expected(tmp_path):
    with pytest.raises(FileNotFoundError, match="no class folders"):
        Loader(tmp_path)
    with pytest.raises(TypeError, match="give batch_size"):
        list(Loader(Stream(PICTURES)))
    with pytest.raises(TypeError, match="leave out batch_size"):
        list(Loader(DataLoader(PICTURES, 2), 2))

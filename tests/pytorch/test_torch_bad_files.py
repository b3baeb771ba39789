"""With PyTorch too, a bad file costs only itself: not its neighbours, their labels or memory."""

import dataclasses
import gc
import io
import weakref
from collections import OrderedDict, UserDict, namedtuple
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import warpix as wx
from support import hostile, tiffs
from support import segments as seg
from support.images import encode, jpeg, picture
from support.torch_data import BAD, numbered, numbers_in

torch = pytest.importorskip("torch")
Loader, tensor = wx.torch.Loader, torch.tensor

pytestmark = [
    pytest.mark.filterwarnings("ignore:skipped sample"),
    pytest.mark.filterwarnings("ignore::warpix.SalvageWarning"),
]

GOOD = jpeg(picture(24, 24))
ODD = {
    "16-bit": tiffs.tiff(tiffs.page(picture(24, 24).astype(np.uint16))),
    "larger": jpeg(picture(30, 30)),
    "damaged": hostile.damaged_strip(30000),
    "none": None,
}


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("batch_size", [2, 4])
@pytest.mark.parametrize("name", ODD)
def test_the_odd_image_is_skipped_wherever_it_stands(torch_device, name, batch_size, streamed):
    # The first two images of an iterable have no others to be compared with.
    for place in range(2 if streamed and batch_size == 2 and name == "larger" else 0, 8):
        samples = numbered(8)
        samples[place] = (ODD[name], place)
        data = iter(samples) if streamed else samples
        loader = Loader(data, batch_size, on_error="skip", device=torch_device)
        images, labels = map(torch.cat, zip(*loader, strict=True))
        assert list(loader.skipped) == [place]
        assert numbers_in(images) == labels.tolist() == [n for n in range(8) if n != place]


def test_the_odd_image_is_the_one_that_raises():
    with pytest.raises(ValueError, match=r"source 0.*uint16") as raised:
        list(Loader([(ODD["16-bit"], 0), *numbered(3)], 4, device="cpu"))
    assert "sample 0" in raised.value.__notes__[0]


def test_damaged_images_do_not_outvote_a_sound_one():
    whole = jpeg(picture(40, 40))
    tolerated = whole[: len(whole) - 100] + seg.EOI
    loader = Loader([(tolerated, 0), (tolerated, 1), (GOOD, 2)], 3, on_error="skip", device="cpu")
    assert [labels.tolist() for _, labels in loader] == [[2]]


def test_skipping_changes_no_crop_and_resumes():
    samples = [(jpeg(picture(24, 24, seed=number)), number) for number in range(6)]
    options = {"random_resized_crop": 8, "random_flip": True, "on_error": "skip", "device": "cpu"}
    want = torch.cat([images for images, _ in Loader(samples, 3, **options)])
    samples[0], samples[3] = (ODD["16-bit"], 0), (ODD["16-bit"], 3)
    first, second = Loader(samples, 3, **options), Loader(samples, 3, **options)
    ((images, _),) = islice(first, 1)
    second.load_state_dict(first.state_dict())
    ((rest, _),) = second
    assert torch.equal(torch.cat([images, rest]), want[[1, 2, 4, 5]])


@pytest.mark.parametrize("stack", [False, True])
def test_a_size_that_pytorch_refuses_fails_only_its_file(monkeypatch, stack):
    def refusing(make):
        def refuse_large(*arguments, **options):
            if np.prod(arguments[-1]) > 10**6:
                raise torch.cuda.OutOfMemoryError("too large")
            return make(*arguments, **options)

        return refuse_large

    monkeypatch.setattr(torch, "empty", refusing(torch.empty))
    monkeypatch.setattr(torch.Tensor, "new_empty", refusing(torch.Tensor.new_empty))
    options = {"to": "torch", "device": "cpu", "stack": stack, "on_error": "collect"}
    batch = wx.read_batch([hostile.damaged_strip(2000)] * 16 + [GOOD] * 2, **options)
    assert list(batch.errors) == list(range(16)) and batch[17].shape == (24, 24, 3)
    assert all(isinstance(error, wx.Error) for error in batch.errors.values())
    with pytest.raises(torch.cuda.OutOfMemoryError):
        wx.read_batch([GOOD] * 2, resize=(1000, 1000), **options)


def test_a_stack_of_only_bad_files_is_zeros():
    cut = GOOD[:-100]
    batch = wx.read_batch([cut, cut], to="torch", device="cpu", stack=True, on_error="collect")
    assert batch.stacked.shape == (2, 24, 24, 3) and not batch.stacked.any()


@dataclasses.dataclass(frozen=True)
class Record:
    ids: object


class Encoding(UserDict):
    pass


Pair = namedtuple("Pair", "ids names")


def last_labels(*batches):
    """Each batch is (its size, its labels), and the first file of the last one is bad."""
    data = [([GOOD] * count, labels) for count, labels in batches]
    data[-1][0][0] = BAD
    return list(Loader(iter(data), on_error="skip", device="cpu"))[-1][1]


def plain(labels):
    """With each container's class, so that == compares those too."""
    if isinstance(labels, torch.Tensor):
        return labels.tolist()
    if isinstance(labels, list | tuple):
        return type(labels), [plain(item) for item in labels]
    if isinstance(labels, Record | SimpleNamespace):
        return type(labels), plain(vars(labels))
    if isinstance(labels, dict | UserDict):
        return type(labels), {key: plain(value) for key, value in labels.items()}
    return labels


@pytest.mark.parametrize(
    "collate",
    [
        lambda ids: Record(tensor(ids)),
        lambda ids: SimpleNamespace(ids=tensor(ids), split="train"),
        lambda ids: Encoding(ids=tensor(ids)),
        lambda ids: OrderedDict(ids=tensor(ids), inner=Record(tensor(ids))),
        lambda ids: Pair(tensor(ids), [str(n) for n in ids]),
        lambda ids: (tensor(ids), tensor(ids) + 1),
        lambda ids: [{"id": n} for n in ids],
        lambda ids: tuple({"boxes": torch.full((n + 1, 4), n)} for n in ids),
        lambda ids: [torch.full((n + 1, 4), n) for n in ids],
    ],
)
def test_labels_lose_the_skipped_sample_and_keep_their_class(collate):
    assert plain(last_labels((3, collate([0, 1, 2])))) == plain(collate([1, 2]))


@pytest.mark.parametrize(
    ("count", "labels"),
    [
        (2, (tensor([[1, 2], [11, 12]]), tensor([[1, 1], [1, 0]]))),
        (2, (tensor([5, 6, 7, 8, 9]), tensor([2, 3]))),
        (3, {"batch_idx": tensor([0, 0, 1, 2]), "cls": tensor([7, 7, 8, 9])}),
        (3, {"batch_idx": tensor([0, 0, 2]), "cls": tensor([7, 7, 9])}),
        (3, torch.zeros(5, 6)),
        (3, {0: "a", 1: "b", 2: "c"}),
        (3, object()),
    ],
)
def test_labels_that_cannot_be_shortened_with_certainty_are_an_error(count, labels):
    with pytest.raises(ValueError, match="collate_labels"):
        last_labels((count, labels))
    assert len(list(Loader(iter([([GOOD] * count, labels)]), on_error="skip", device="cpu"))) == 1


def test_earlier_batches_settle_what_one_leaves_open():
    def fields(ids):
        return tensor(ids), tensor(ids) + 10

    assert plain(last_labels((3, fields([0, 1, 2])), (2, fields([3, 4])))) == plain(fields([4]))
    with pytest.raises(ValueError, match="one row for each sample"):
        last_labels((3, torch.zeros(5, 6)), (3, torch.zeros(3, 6)))


@pytest.mark.parametrize(
    "batch",
    [([None, GOOD], ["cat", "dog"]), [(None, "cat"), (GOOD, "dog")]],
    ids=["columns", "rows"],
)
def test_none_does_not_confuse_columns_with_samples(batch):
    ((_, labels),) = Loader(iter([batch]), on_error="skip", device="cpu")
    assert list(labels) == ["dog"]


def test_skipped_files_keep_no_pixels():
    opened = []

    def other(data):
        image = Image.open(io.BytesIO(data))
        opened.append(weakref.ref(image))
        return image

    cut = encode(picture(24, 24), "PNG")[:-200]
    loader = Loader([(cut, 0), (GOOD, 1)], 2, other=other, on_error="skip", device="cpu")
    assert len(list(loader)) == 1 and isinstance(loader.skipped[0].__cause__, OSError)
    gc.collect()
    assert [reference() for reference in opened] == [None]


def test_max_pixels_is_a_limit_error_for_pillows_formats():
    with pytest.raises(wx.LimitError):
        list(Loader([(encode(picture(40, 50), "PPM"), 0)], 1, max_pixels=1000, device="cpu"))

"""With PyTorch too, a bad file costs only itself: not its neighbours, their labels or memory."""

import dataclasses
import gc
import io
import threading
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
    for place in range(8):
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


def lettered(letters):
    """Good, unsigned 16-bit, bad, larger, tolerated and cut files, with their positions."""
    files = {"g": GOOD, "u": ODD["16-bit"], "b": BAD, "l": ODD["larger"]}
    files |= {"t": GOOD[:-30] + seg.EOI, "c": GOOD[:-30]}
    return [(files[letter], place) for place, letter in enumerate(letters)]


def places(letters, wanted):
    return [place for place, letter in enumerate(letters) if letter in wanted]


def kept_by(data, batch_size=None, **options):
    loader = Loader(data, batch_size, **{"on_error": "skip", "device": "cpu"} | options)
    return [label for _, labels in loader for label in labels.tolist()]


@pytest.mark.parametrize("feed", [list, iter])
@pytest.mark.parametrize("batch_size", [1, 2, 3, 4])
@pytest.mark.parametrize(
    ("letters", "wanted"),
    [
        ("ggggu", "g"),
        ("ggubgg", "g"),
        ("uugggg", "g"),
        ("bbbbbbbbbugg", "g"),
        ("guuu", "u"),
        ("uttt", "t"),
        ("ttut", "t"),
        ("uggt", "gt"),
        ("u" * 12 + "g" * 30 + "u" * 4, "g"),
    ],
)
def test_the_data_set_decides_the_dtype(letters, wanted, batch_size, feed):
    assert kept_by(feed(lettered(letters)), batch_size) == places(letters, wanted)


@pytest.mark.parametrize("channels_last", [False, True])
def test_the_data_set_decides_the_channels_but_not_the_size(channels_last):
    samples = [(jpeg(picture(24, 24, 1)), 9), *lettered("glg")]
    assert kept_by(samples, 1, mode=None, channels_last=channels_last) == [0, 1, 2]


def test_batches_may_differ_in_what_no_option_fixes():
    assert kept_by(lettered("ggggll"), 2) == list(range(6))
    assert kept_by(lettered("llgggg"), 3) == [2, 3, 4, 5]
    assert kept_by(lettered("gug"), 1, on_error="raise") == [0, 1, 2]
    assert kept_by(lettered("gug"), 1, scale=True) == [0, 1, 2]


def test_every_rank_gets_the_data_sets_dtype(torch_device):
    options = {"on_error": "skip", "device": torch_device, "world_size": 2}
    batches = list(Loader(lettered("gugugg"), 1, rank=1, **options))
    forms = [(images.shape, images.dtype) for images, _ in batches]
    assert forms == [((count, 3, 24, 24), torch.uint8) for count in (0, 0, 1)]


@pytest.mark.parametrize("prefetch", [0, 2])
@pytest.mark.parametrize("feed", [list, iter])
def test_resuming_skips_the_same_images(feed, prefetch):
    samples, options = lettered("gggguug"), {"on_error": "skip", "prefetch": prefetch}
    first, second = (Loader(feed(samples), 1, device="cpu", **options) for _ in range(2))
    assert len(list(islice(first, 4))) == 4
    second.load_state_dict(first.state_dict())
    assert [labels.tolist() for _, labels in second] == [[6]]


def test_salvaged_images_stay_behind_an_odd_one_and_warn_once():
    with pytest.warns(wx.SalvageWarning) as caught:
        assert kept_by(lettered("uccg"), 4, salvage=True) == [1, 2, 3]
    assert sum(warning.category is wx.SalvageWarning for warning in caught) == 2


@pytest.mark.parametrize("batch_size", [1, 4])
@pytest.mark.parametrize("feed", [list, iter])
def test_files_that_can_be_read_only_once(feed, batch_size):
    files = [(SimpleNamespace(read=io.BytesIO(data).read), n) for data, n in lettered("gbguggg")]
    assert kept_by(feed(files), batch_size) == [0, 2, 4, 5, 6]
    files = [(SimpleNamespace(read=io.BytesIO(data).read), n) for data, n in lettered("uggg")]
    assert kept_by(feed(files), 4) == [1, 2, 3]


def test_an_iterable_may_fill_one_buffer_again_and_again():
    def samples(buffer):
        for data, number in numbered(4):
            buffer[: len(data)] = data
            yield buffer, number

    loader = Loader(samples(bytearray(2000)), 1, on_error="skip", device="cpu", prefetch=0)
    assert [numbers_in(images) for images, _ in loader] == [[0], [1], [2], [3]]


def test_looking_ahead_raises_nothing_early():
    class Failing(list):
        def __getitem__(self, number):
            if number == 2:
                raise ConnectionError
            return super().__getitem__(number)

    samples = Failing(lettered("gggg"))
    for data in (samples, (samples[number] for number in range(4))):
        batches = iter(Loader(data, 1, on_error="skip", device="cpu"))
        assert len(list(islice(batches, 2))) == 2
        with pytest.raises(ConnectionError):
            next(batches)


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


def shortened(count, labels):
    """The first file of the batch is bad."""
    batch = ([BAD] + [GOOD] * (count - 1), labels)
    ((_, labels),) = Loader(iter([batch]), on_error="skip", device="cpu")
    return labels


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
        lambda ids: OrderedDict(inner=Record(tensor(ids))),
        lambda ids: Pair(None, [str(n) for n in ids]),
        lambda ids: [tensor([7 + n] * (5 + n)) for n in ids],
        lambda ids: [{"boxes": torch.zeros(3, 4), "id": n} for n in ids],
        lambda ids: [{"id": n} for n in ids],
        lambda ids: tuple({"boxes": torch.full((n + 1, 4), n)} for n in ids),
        lambda ids: [torch.full((n + 1, 4), n) for n in ids],
    ],
)
def test_labels_lose_the_skipped_sample_and_keep_their_class(collate):
    assert plain(shortened(3, collate([0, 1, 2]))) == plain(collate([1, 2]))


@pytest.mark.parametrize(
    ("count", "labels"),
    [
        (2, (tensor([[1, 2], [11, 12]]), tensor([[1, 1], [1, 0]]))),
        (2, (tensor([5, 6, 7, 8, 9]), tensor([2, 3]))),
        (3, {"batch_idx": tensor([0, 0, 1, 2]), "cls": tensor([7, 7, 8, 9])}),
        (3, {"batch_idx": tensor([0, 0, 2]), "cls": tensor([7, 7, 9])}),
        (3, {"boxes": torch.zeros(3, 4), "counts": tensor([2, 0, 1])}),
        (3, {"cls": tensor([7, 8, 9]), "image_index": tensor([0, 0, 2])}),
        (3, {"ids": tensor([0, 1, 2]), "classes": ["cat", "dog", "bird"]}),
        (3, (torch.zeros(5, 4), tensor([7, 7, 8, 9, 9]), tensor([0, 0, 1, 2, 2]))),
        (2, (tensor([7, 7, 8, 9, 9]), tensor([0, 0, 1, 1, 1]))),
        (2, (tensor([7, 7, 8, 9, 9]), tensor([0, 2, 5]))),
        (3, tensor([[0, 7], [0, 8], [2, 9]])),
        (3, bytes([0, 1, 2])),
        (3, torch.zeros(5, 6)),
        (3, {0: "a", 1: "b", 2: "c"}),
        (3, object()),
    ],
)
def test_labels_that_cannot_be_shortened_with_certainty_are_an_error(count, labels):
    with pytest.raises(ValueError, match="collate_labels"):
        shortened(count, labels)
    assert len(list(Loader(iter([([GOOD] * count, labels)]), on_error="skip", device="cpu"))) == 1


def test_a_bad_files_own_error_is_raised_whatever_the_labels():
    with pytest.raises(wx.CorruptError):
        list(Loader(iter([([BAD, GOOD], object())]), device="cpu"))


@pytest.mark.parametrize("boxes", [1, 3])
@pytest.mark.parametrize("collated", [False, True])
def test_an_empty_batch_keeps_the_fields_of_its_labels(collated, boxes):
    def collate(ids):
        return tensor(ids), torch.zeros(boxes * len(ids), 4)

    options = {"on_error": "skip", "device": "cpu", "rank": 0, "collate_labels": collate}
    data = [([BAD, BAD], collate([0, 1]))] if collated else [[(BAD, 0), (BAD, 1)]]
    loader = Loader(data, **options)
    loader._world_size = 2  # as in a process group, whose ranks skip no step
    ((_, (ids, table)),) = loader
    assert (ids.shape, table.shape) == ((0,), (0, 4))


def test_labels_are_converted_only_for_decoded_batches_and_on_their_thread():
    threads = []

    class Watched(dict):
        def items(self):
            threads.append(threading.current_thread())
            return super().items()

    batches = [([GOOD], Watched(id=0)), ([GOOD], 1), ([GOOD], 2)]
    loader = Loader(batches, on_error="skip", device="cpu")
    loader.load_state_dict(loader.state_dict() | {"step": 1})
    assert len(list(loader)) == 2 and not threads
    assert len(list(loader)) == 3 and threads and threading.current_thread() not in threads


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
    assert {reference() for reference in opened} == {None}


def test_max_pixels_is_a_limit_error_for_pillows_formats():
    with pytest.raises(wx.LimitError):
        list(Loader([(encode(picture(40, 50), "PPM"), 0)], 1, max_pixels=1000, device="cpu"))

"""Rows that are dicts, samples without labels, samplers, and replacing bad files."""

import io
from itertools import count, islice

import pytest
from PIL import Image

import warpix as wx
from support.images import jpeg, picture
from support.torch_data import BAD, numbered, numbers_in

torch = pytest.importorskip("torch")
data = torch.utils.data
Loader, DataLoader = wx.torch.Loader, data.DataLoader
CROPPED = {"random_resized_crop": 8, "random_flip": True}

pytestmark = pytest.mark.filterwarnings("ignore:(skipped|replaced) sample")


class Table:
    """Has the methods that the Loader uses of a Hugging Face data set."""

    def __init__(self, rows):
        self.rows, self.calls = rows, []

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        return self.rows[index]

    def __getitems__(self, indices):
        self.calls.append(indices)
        return [self.rows[index] for index in indices]


def columns(rows):
    return {key: [row[key] for row in rows] for key in rows[0]}


ROW_FEEDS = {
    "list": lambda rows: (rows, 3),
    "table": lambda rows: (Table(rows), 3),
    "stream": lambda rows: (iter(rows), 3),
    "lists": lambda rows: ([rows[:3], rows[3:]], None),
    "columns": lambda rows: ([columns(rows[:3]), columns(rows[3:])], None),
    "DataLoader": lambda rows: (DataLoader(rows, 3), None),
}


@pytest.mark.parametrize("is_struct", [False, True])
@pytest.mark.parametrize("feed", ROW_FEEDS)
def test_the_label_is_the_rest_of_the_row(feed, is_struct, torch_device):
    rows = [
        {
            "id": n,
            "image": {"bytes": file, "path": "gone.jpg"} if is_struct else file,
            "text": f"no. {n}",
        }
        for file, n in numbered(6, bad={1})
    ]
    loader = Loader(*ROW_FEEDS[feed](rows), source="image", on_error="skip", device=torch_device)
    for (images, labels), want in zip(loader, [[0, 2], [3, 4, 5]], strict=True):
        assert list(labels) == ["id", "text"] and labels["id"].device.type == torch_device
        assert numbers_in(images) == labels["id"].tolist() == want
        assert list(labels["text"]) == [f"no. {n}" for n in want]
    assert all("image" in row for row in rows)


def test_a_cell_may_hold_a_path_or_nothing(tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(numbered(3)[2][0])
    cells = [{"bytes": None, "path": str(path)}, None, {"bytes": None, "path": None}, path]
    table = Table([{"image": cell} for cell in cells])
    loader = Loader(table, 4, source="image", on_error="skip", center_crop=24, dtype="uint8")
    ((images, labels),) = loader
    assert (numbers_in(images), labels, list(loader.skipped)) == ([2, 2], {}, [1, 2])
    assert table.calls == [[0, 1, 2, 3]]


def test_wrong_rows_are_explained():
    rows = [{"jpg": numbered(1)[0][0], "txt": "cat"}]
    for make in ROW_FEEDS["list"], ROW_FEEDS["stream"], lambda rows: (DataLoader(rows),):
        with pytest.raises(KeyError, match=r"source='image' is not among .* 'jpg', 'txt'"):
            list(Loader(*make(rows), source="image"))
        with pytest.raises(TypeError, match="give source= the key of the image: 'jpg', 'txt'"):
            list(Loader(*make(rows)))
    with pytest.raises(KeyError, match="source='jpg' is not among a sample's keys: 'png'"):
        list(Loader([*rows, {"png": BAD}], 2, source="jpg"))
    with pytest.raises(TypeError, match=r"Image\(decode=False\)"):
        Loader([{"image": Image.new("L", (1, 1))}], 2, source="image")
    with pytest.raises(TypeError, match=r"must be a dict .* not \(bytes, int\)"):
        Loader(numbered(2), 2, source="image")
    with pytest.raises(TypeError, match="give batch_size"):
        list(Loader(iter(rows), source="jpg"))
    with pytest.raises(ValueError, match="a row for every sample"):
        list(Loader([columns(rows * 2) | {"txt": ["cat"]}], source="jpg"))


@pytest.mark.parametrize(
    "feed",
    [
        lambda files: (files, 3),
        lambda files: (iter(files), 3),
        lambda files: ([(file,) for file in files], 3),
        lambda files: ([files[:3], files[3:]],),
        lambda files: (iter([(files[:3],), (files[3:],)]),),
        lambda files: (DataLoader(files, 3),),
    ],
)
def test_samples_without_labels(feed):
    loader = Loader(*feed([file for file, _ in numbered(5, bad={1})]), on_error="skip")
    assert [(numbers_in(images), labels) for images, labels in loader] == [
        ([0, 2], None),
        ([3, 4], None),
    ]


def test_a_folder_without_classes(tmp_path):
    for file, n in numbered(3):
        (tmp_path / f"{n}.jpg").write_bytes(file)
    loader = Loader(tmp_path, 3)
    ((images, labels),) = loader
    assert (numbers_in(images), labels, loader.classes) == ([0, 1, 2], None, None)


def labels_of(loader):
    return [labels.tolist() for _, labels in loader]


def contents(batches):
    return [(images.tolist(), labels.tolist()) for images, labels in batches]


PICTURES = [(jpeg(picture(20, 30, seed=n)), n) for n in range(8)]


@pytest.mark.parametrize("drop_last", [False, True])
def test_a_sampler_gives_dataloaders_order(drop_last):
    def sampler():
        return data.WeightedRandomSampler(range(8), 11, generator=torch.Generator().manual_seed(0))

    ours, theirs = (
        make(PICTURES, 3, sampler=sampler(), drop_last=drop_last) for make in (Loader, DataLoader)
    )
    assert len(ours) == len(theirs)
    assert [labels_of(ours) for _ in range(2)] == [labels_of(theirs) for _ in range(2)]


def test_a_distributed_sampler_gives_what_shuffle_gives():
    options = {"rank": 1, "world_size": 2, **CROPPED}
    sampled = Loader(PICTURES, 2, sampler=data.DistributedSampler(PICTURES, 2, 1), **options)
    shuffled = Loader(PICTURES, 2, shuffle=True, **options)
    assert [contents(sampled) for _ in range(2)] == [contents(shuffled) for _ in range(2)]


def test_each_repeat_of_an_index_has_its_own_draws():
    def crops(batch_size, **options):
        loader = Loader(PICTURES, batch_size, sampler=[3, 3, 5, 3, 3], **CROPPED, **options)
        return [str(image) for images, _ in contents(loader) for image in images]

    assert crops(2) == crops(5) and len({*crops(2), *crops(2, rank=1, world_size=2)}) == 10
    assert crops(2)[0] == str(contents(Loader(PICTURES, 8, **CROPPED))[0][0][3])


def test_a_sampler_resumes_and_names_bad_files_by_index():
    def make():
        samples = [*PICTURES, (BAD, 8)]
        return Loader(samples, 2, sampler=[1, 8, 1, 2, 8, 1], on_error="skip", **CROPPED)

    first, second = make(), make()
    before = contents(islice(first, 1))
    second.load_state_dict(first.state_dict())
    assert before + contents(second) == contents(make()) and list(second.skipped) == [8]
    with pytest.raises(ValueError, match="by a sampler"):
        Loader([*PICTURES, (BAD, 8)], 2).load_state_dict(first.state_dict())


def test_samplers_of_batches_and_without_an_end():
    assert labels_of(Loader(PICTURES, sampler=[[4, 2, 1], [0]])) == [[4, 2, 1], [0]]
    endless = Loader(PICTURES, 3, sampler=(n % 8 for n in count()))
    assert labels_of(islice(endless, 3)) == [[0, 1, 2], [3, 4, 5], [6, 7, 0]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sampler": [0], "shuffle": True}, "either shuffle or sampler"),
        ({"sampler": 3}, "sampler must be an iterable"),
        ({"sampler": [0, 8]}, "the index 8, but there are 8 samples"),
        ({"sampler": [0.5]}, "must give integers"),
        ({"sampler": [0], "data": DataLoader(PICTURES)}, "see to those itself"),
    ],
)
def test_wrong_samplers(options, message):
    with pytest.raises((TypeError, ValueError, IndexError), match=message):
        list(Loader(**{"data": PICTURES} | options))


FEEDS = {
    "list": lambda samples, size: (samples, size),
    "stream": lambda samples, size: (iter(samples), size),
    "DataLoader": lambda samples, size: (DataLoader(samples, size),),
}


@pytest.mark.parametrize("batch_size", [1, 3])
@pytest.mark.parametrize("bad", [{4}, {0, 2, 7}, {0, 1, 2, 3, 4, 5, 9}], ids=str)
@pytest.mark.parametrize("feed", FEEDS)
def test_replacing_keeps_every_batch_full(feed, bad, batch_size, torch_device):
    def make():
        samples = [(file, {"id": n, "name": str(n)}) for file, n in numbered(10, bad)]
        return Loader(*FEEDS[feed](samples, batch_size), on_error="replace", device=torch_device)

    def ids(batches):
        for images, labels in batches:
            assert numbers_in(images) == labels["id"].tolist() == list(map(int, labels["name"]))
            yield labels["id"].tolist()

    loader = make()
    with pytest.warns(RuntimeWarning, match="replaced sample") as caught:
        got = list(ids(loader))
    assert list(map(len, got)) == [min(batch_size, 10 - n) for n in range(0, 10, batch_size)]
    for place, number in enumerate(number for batch in got for number in batch):
        assert number not in bad and (number == place or place in bad)
    assert list(loader.skipped) == sorted(bad) and len(caught) == len(bad)

    resumed = make()
    resumed.load_state_dict(resumed.state_dict() | {"step": 1})
    assert list(ids(resumed)) == got[1:]


@pytest.mark.parametrize("stack", [False, True])
def test_replacing_among_files_that_do_not_last(stack):
    files = ((io.BytesIO(file), n) for file, n in numbered(6, bad={0, 2, 3}))
    got = []
    for images, labels in Loader(files, 2, on_error="replace", stack=stack):
        got += [(numbers_in(torch.stack(list(images))), labels.tolist())]
        images[0].zero_()
        assert images[1].any()
    assert got == [([1, 1], [1, 1])] * 2 + [([4, 5], [4, 5])]


@pytest.mark.parametrize("feed", FEEDS)
def test_without_any_good_sample_replacing_raises(feed):
    with pytest.raises(wx.CorruptError) as raised:
        list(Loader(*FEEDS[feed](numbered(4, bad=range(4)), 2), on_error="replace"))
    assert "no good sample" in raised.value.__notes__[0]

"""A slow file holds up no later batch of a Loader, and the batches still come in order."""

import gc
import io
import pickle
import threading
import time
import weakref

import numpy as np
import pytest

import warpix as wx
from support.images import encode, jpeg, picture, pillow
from support.torch_data import numbered, numbers_in

torch = pytest.importorskip("torch")
from warpix.torch import _ahead  # noqa: E402

Loader = wx.torch.Loader
SAMPLES = numbered(60)


class Straggler:
    """Decodes samples that are BMP files. Sample `slow` waits for `overtaken_by` later ones."""

    def __init__(self, slow, overtaken_by):
        self.samples = [(encode(pillow(data), "BMP"), label) for data, label in SAMPLES]
        self._numbers = dict(self.samples)
        self._slow, self._wanted = slow, overtaken_by
        self._later = threading.Semaphore(0)
        self.overtaken = 0

    def __call__(self, data):
        number = self._numbers[data]
        if number > self._slow:
            self._later.release()
        while number == self._slow and self._later.acquire(
            timeout=30 if self.overtaken < self._wanted else 0.3
        ):
            self.overtaken += 1
        return pillow(data)

    def run(self, **options):
        loader = Loader(self.samples, 1, other=self, device="cpu", **options)
        assert [numbers_in(images)[0] for images, _ in loader] == list(range(len(self.samples)))
        return self.overtaken


def test_by_default_later_batches_go_on_up_to_the_bound():
    assert Straggler(5, 32).run() == 32


def test_the_bound_on_memory(monkeypatch):
    straggler = Straggler(5, 7)
    each = 24 * 24 * 3 + len(straggler.samples[0][0])
    monkeypatch.setattr("warpix.torch._decoder._MOST_BYTES_AHEAD", 7 * each)
    assert straggler.run() == 7


def test_the_largest_batch_sets_the_bound(monkeypatch):
    straggler = Straggler(40, 4)
    decode = Straggler.__call__

    def first_is_large(self, data):
        return (
            np.zeros((500, 500, 3), "uint8") if data == self.samples[0][0] else decode(self, data)
        )

    monkeypatch.setattr(Straggler, "__call__", first_is_large)
    monkeypatch.setattr("warpix.torch._decoder._MOST_BYTES_AHEAD", 4 * 760_000)
    assert len(list(Loader(straggler.samples, 1, other=straggler, device="cpu"))) == 60
    assert straggler.overtaken == 4


@pytest.mark.parametrize("on_error", ["raise", "skip"])
def test_batches_are_freed_without_the_garbage_collector(on_error):
    loader = Loader(SAMPLES, 2, device="cpu", on_error=on_error)
    gc.disable()
    try:
        seen = []
        for images, _ in loader:
            seen.append(weakref.ref(images))
            assert sum(each() is not None for each in seen) <= 4
        images = weakref.ref(next(iter(loader))[0])
        assert images() is None
    finally:
        gc.enable()


def test_a_break_with_hundreds_of_batches_under_way(caplog):
    straggler = Straggler(1, 399)
    samples = straggler.samples + straggler.samples[2:] * 6
    for _ in Loader(samples, 1, other=straggler, device="cpu", prefetch=400):
        while straggler.overtaken < 400 - 1:
            time.sleep(0.01)
        break
    assert not caplog.records


def test_one_thread_calls_a_decoder_if_that_is_asked_for(monkeypatch):
    monkeypatch.setenv("WARPIX_THREADS", "1")
    assert Straggler(5, 0).run() == 0


@pytest.mark.parametrize("prefetch", [0, 2, 5])
def test_a_prefetch_that_is_given_stays(prefetch):
    assert Straggler(5, prefetch).run(prefetch=prefetch) == prefetch


def test_the_data_set_and_labels_see_one_thread_in_order():
    calls = []

    class Samples:
        def __len__(self):
            return len(SAMPLES)

        def __getitem__(self, number):
            calls.append(("item", number, threading.get_ident()))
            return SAMPLES[number]

    def collate(labels):
        calls.append(("labels", labels[0], threading.get_ident()))

    loader = Loader(Samples(), 3, collate_labels=collate, device="cpu")
    calls.clear()
    assert len(list(loader)) == 20
    assert len({thread for *_, thread in calls}) == 1
    assert [n for _, n, _ in calls] == [n + i for n in range(0, 60, 3) for i in (0, 1, 2, 0)]


@pytest.mark.parametrize("on_error", ["raise", "skip"])
def test_a_path_and_a_label_that_the_data_set_fills_anew(on_error, tmp_path):
    path, label = tmp_path / "scratch", np.zeros((), int)

    class Samples:
        def __len__(self):
            return len(SAMPLES)

        def __getitem__(self, number):
            path.write_bytes(SAMPLES[number][0])
            label[()] = number
            return path, label

    # These options need no references, which would be fetched ahead.
    loader = Loader(Samples(), 1, device="cpu", on_error=on_error, center_crop=24, dtype="uint8")
    got = [(*numbers_in(images), int(labels)) for images, labels in loader]
    assert got == [(n, n) for n in range(60)]


def test_a_file_object_that_the_data_set_fills_anew():
    file = io.BytesIO()

    class Samples:
        def __len__(self):
            return len(SAMPLES)

        def __getitem__(self, number):
            file.seek(0)
            file.truncate()
            file.write(SAMPLES[number][0])
            return file, number

    images = torch.cat([images for images, _ in Loader(Samples(), 1, device="cpu")])
    assert numbers_in(images) == list(range(60))


def test_a_data_set_that_waits_for_the_training_loop(monkeypatch):
    monkeypatch.setattr(_ahead, "_STUCK", 0.05)
    allowed, data = threading.Semaphore(0), jpeg(picture(400, 400))

    class Gated:
        def __len__(self):
            return 6

        def __getitem__(self, index):
            assert index == 0 or allowed.acquire(timeout=20)
            return data, index

    seen = []
    for _, labels in Loader(Gated(), 1, device="cpu"):
        seen += labels.tolist()
        allowed.release()
    assert seen == list(range(6))


def test_a_pickle_of_the_first_release():
    loader = Loader(SAMPLES[:6], 2, device="cpu")
    state = loader.__getstate__() | {"_prefetch": 2}
    del state["_depth"]
    loader.__dict__.clear()
    loader.__setstate__(state)
    labels = [labels for _, labels in pickle.loads(pickle.dumps(loader))]
    np.testing.assert_array_equal(labels, [[0, 1], [2, 3], [4, 5]])

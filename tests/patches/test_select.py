"""select() makes sources with options of their own."""

import copy
import gc
import io
import pickle
import sys
import weakref

import numpy as np
import pytest

import warpix as wx
from support.checks import assert_same
from support.http_server import Server
from support.images import encode, jpeg, noise, picture, pillow
from support.pyramids import resized_box, write_svs

tifffile = pytest.importorskip("tifffile")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "slide.svs"


def test_each_has_its_own_options(device, path, tmp_path):
    levels = write_svs(path)
    tifffile.imwrite(stack := tmp_path / "stack.tif", planes := noise(50, 9, 1).reshape(5, 10, 9))
    photo, bitmap = jpeg(picture(40, 50)), encode(noise(9, 9), "BMP")
    slide = wx.open(path)
    cases = [
        (wx.select(path), levels[0]),
        (wx.select(path, level=2), levels[2]),
        (wx.select(str(path), series=1), levels[0][:8, :8]),
        (wx.select(path, level=1, region=(3, 4, 70, 60)), levels[1][3:73, 4:64]),
        (
            wx.select(path, region=(8, 16, 9, 7), mpp=1),
            resized_box(levels[1], (4, 8, 18, 14), (9, 7)),
        ),
        (wx.select(stack, page=-1), planes[4]),
        (wx.select(stack, index=np.s_[1:3, ..., ::-2]), planes[1:3, :, ::-2]),
        (wx.select(stack, index=np.int8(3), region=np.array([1, 2, 3, 4])), planes[3, 1:4, 2:6]),
        (stack, planes),
        (wx.select(photo, region=(5, 6, 20, 30)), pillow(photo)[5:25, 6:36]),
        (wx.select(bitmap, region=(1, 1, 2, 2)), noise(9, 9)[1:3, 1:3]),
        (wx.select(io.BytesIO(path.read_bytes()), level=1), levels[1]),
        (wx.select(wx.read_bytes(path, device=device), mpp=2), levels[2]),
        (wx.select(slide.levels[2], region=(1, 2, 3, 4), mpp=0.5), levels[1][4:7, 8:12]),
        (wx.select(slide.pages[2], index=np.s_[:5]), levels[1][:5]),
        (wx.select(wx.select(path, level=1, region=(0, 0, 4, 4)), level=2), levels[2][:4, :4]),
    ]
    options = {"device": device, "other": "pillow"}
    sources = [source for source, _ in cases]
    for given in (sources, iter(sources * 5), pickle.loads(pickle.dumps(sources))):
        batch = wx.read_batch(given, **options)
        assert len(batch) >= len(cases)
        for got, (_, want) in zip(batch, cases * 5, strict=False):
            assert_same(got, want)
    for source, want in cases:
        assert_same(wx.read(source, to="numpy", other="pillow"), want)


def test_its_options_go_before_the_call_s(path):
    levels = write_svs(path)
    sources = [
        path,
        wx.select(path, level=2),
        wx.select(path, region=(1, 1, 2, 2)),
        wx.select(path, page=0),
    ]
    got = wx.read_batch(sources, level=1, region=(0, 0, 5, 5), device="cpu")
    want = levels[1][:5, :5], levels[2][:5, :5], levels[1][1:3, 1:3], levels[0][:5, :5]
    for pair in zip(got, want, strict=True):
        assert_same(*pair)
    assert_same(wx.read(wx.select(path, level=2), page=1, device="cpu"), levels[2])
    assert_same(wx.read(wx.select(path, mpp=2), mpp=0.5, device="cpu"), levels[2])
    assert_same(wx.read(wx.select(path, index=3), index=4, device="cpu"), levels[0][3])


def test_it_reads_nothing_and_a_bad_one_costs_only_itself(device, path, tmp_path):
    missing, late = wx.select(tmp_path / "missing.svs", level=1), wx.select(path, level=2)
    levels = write_svs(path)
    sources = [missing, wx.select(path, level=3), wx.select("a\0b"), wx.select(None), late]
    batch = wx.read_batch(sources, on_error="collect", device=device)
    kinds = FileNotFoundError, IndexError, wx.SourceError, wx.CorruptError
    assert all(isinstance(batch.errors[index], kind) for index, kind in enumerate(kinds))
    assert "slide.svs" in str(batch.errors[1])
    assert_same(batch[4], levels[2])


def test_it_is_a_small_value():
    one = wx.select("a.svs", level=1, index=np.s_[2, ::3, None, ...], region=[1, 2, 3, 4], mpp=1)
    index = 2, slice(None, None, 3), None, ...
    assert one.options == {"level": 1, "index": index, "region": (1, 2, 3, 4), "mpp": 1.0}
    assert isinstance(one, wx.Selection) and one.source == "a.svs"
    assert len({one, copy.copy(one), pickle.loads(pickle.dumps(one))}) == 1
    assert one != wx.select(one, mpp=2) and one != wx.select("b.svs", **one.options)
    assert wx.select(np.zeros(3, np.uint8)) != wx.select(np.zeros(3, np.uint8))
    assert repr(wx.select("a.svs", level=0)) == "<warpix.Selection of 'a.svs', level=0>"
    assert "secret" not in repr(wx.select("https://user:secret@example.org/a?key=secret"))
    many = [wx.select("a.svs", region=(i, i, 224, 224), mpp=0.5) for i in range(1000)]
    assert sys.getsizeof(many[0]) <= 128 and len(pickle.dumps(many)) < 60 * len(many)
    assert len(set(many)) == len(many)


def test_a_cycle_through_it_is_collected():
    class Holder(io.BytesIO):
        pass

    file = Holder()
    file.selection, alive = wx.select(file, level=1), weakref.ref(file)
    del file
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": -1}, "level must be"),
        ({"region": (1, 2, 3)}, "four integers"),
        ({"mpp": 0}, "mpp must be"),
        ({"index": "a"}, "an index must be"),
        ({"page": 1, "level": 0}, "either page"),
        ({"page": 1, "index": 0}, "either page"),
        ({"mode": "RGB"}, "unexpected keyword"),
    ],
)
def test_a_wrong_option_shows_at_once(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        wx.select("a.svs", **options)


def test_what_takes_no_selection_says_so(path):
    write_svs(path)
    for use in (
        wx.open,
        wx.info,
        wx.read_bytes,
        lambda s: wx.read_batch(s, offsets=[0], lengths=[1]),
    ):
        with pytest.raises(TypeError, match="a selection serves read"):
            use(wx.select(path, level=1))
    with pytest.raises(TypeError, match="not a single Selection"):
        wx.read_batch(wx.select(path))
    with pytest.raises(TypeError, match="of one source"):
        wx.select([path, path])
    with pytest.raises(ValueError, match="either page"):
        wx.select(wx.open(path).pages[0], level=1)


def test_selections_of_one_file_object_share_its_reads(path):
    class Counting(io.BytesIO):
        taken = 0

        def read(self, size=-1):
            data = super().read(size)
            self.taken += len(data)
            return data

        def readinto(self, buffer):
            self.taken += len(buffer)
            return super().readinto(buffer)

    levels = write_svs(path, size=(800, 800))
    file = Counting(path.read_bytes())
    batch = wx.read_batch(
        [wx.select(file, region=(i, 0, 8, 8)) for i in range(8)] * 5, device="cpu"
    )
    assert_same(batch[39], levels[0][7:15, :8])
    assert 0 < file.taken < path.stat().st_size / 2


def test_selections_of_a_stream_or_of_fsspec_s_url():
    class Stream:
        read = io.BytesIO(encode(noise(9, 9), "TIFF")).read

    fsspec = pytest.importorskip("fsspec")
    fsspec.filesystem("memory").pipe("/selected.tif", encode(noise(9, 9), "TIFF"))
    for source in (Stream(), "memory://selected.tif"):
        rows = [wx.select(source, index=row) for row in range(9)]
        assert_same(wx.read_batch(rows, stack=True, device="cpu").stacked, noise(9, 9))
    fsspec.filesystem("memory").rm("/selected.tif")
    errors = wx.read_batch(rows, on_error="collect", device="cpu").errors
    assert [isinstance(error, FileNotFoundError) for error in errors.values()] == [True] * 9


def test_a_url_is_read_in_part_and_never_stale(device, path):
    old = write_svs(path, size=(800, 800))
    with Server({"a.svs": path.read_bytes()}) as server:
        patches = [
            wx.select(server.url("a.svs"), region=(0, 2 * i, 8, 8), mpp=0.5) for i in range(9)
        ]
        assert_same(wx.read_batch(patches, device=device)[8], old[1][:8, 8:16])
        assert sum(request.sent for request in server.requests) < path.stat().st_size
        new = write_svs(path, size=(300, 300), seed=1)
        server.objects["a.svs"] = path.read_bytes()
        assert_same(wx.read_batch(patches, device=device)[8], new[1][:8, 8:16])


def test_selections_of_one_url_open_it_once(path):
    write_svs(path)
    with Server({"a.svs": path.read_bytes()}, delay=0.02) as server:
        counts = []
        for count in (1, 40):
            server.requests.clear()
            patches = [wx.select(server.url("a.svs"), region=(i, 0, 8, 8)) for i in range(count)]
            wx.read_batch(patches, device="cpu")
            counts.append(len(server.requests))
        assert counts[0] == counts[1]
        absent = [wx.select(server.url("b.svs"), level=1)] * 5
        assert len(wx.read_batch(absent, device="cpu", on_error="collect").errors) == 5

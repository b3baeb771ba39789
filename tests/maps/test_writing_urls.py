"""Writing to URLs, which replaces the old object only by a complete one."""

import errno
import gc
import io
import shutil
import tempfile
import traceback
import tracemalloc

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

import warpix as wx
from support.s3_store import Store

fsspec = pytest.importorskip("fsspec")

SMALL = np.random.default_rng(0).integers(0, 256, (5, 30, 40), np.uint8)
LARGE = np.random.default_rng(1).integers(0, 256, (12, 1000, 1000), np.uint8)
KEY, URL = "bucket/a b.tif", "s3://bucket/a b.tif"


@pytest.fixture(autouse=True)
def no_temporary_file_stays(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    yield
    assert not list(tmp_path.glob("warpix-*"))


@pytest.fixture(scope="module")
def server():
    pytest.importorskip("s3fs")
    with Store() as server:
        yield server


@pytest.fixture
def store(server, monkeypatch):
    monkeypatch.setattr("warpix._upload.PART_BYTES", 5 << 20)
    server.objects, server.uploads, server.steps = {KEY: b"old"}, {}, []
    server.fault, server.keep = lambda step: None, bytes
    return server


@pytest.fixture
def memory():
    yield (fs := fsspec.filesystem("memory"))
    fs.store.clear()


def write(store, pixels, **more):
    options = store.options | {"max_attempts": 1} | more
    wx.write(URL, pixels, device="cpu", storage_options=options)


def stored(store):
    return tifffile.imread(io.BytesIO(store.objects[KEY]))


@pytest.mark.parametrize("pixels", [SMALL, LARGE], ids=["whole", "parts"])
def test_s3(store, pixels):
    write(store, pixels)
    assert_array_equal(stored(store), pixels)
    assert store.steps.count("part") == 3 * (pixels is LARGE)
    assert "Credential=OWNER/" in store.signed[-1]
    back = wx.read(URL, device="cpu", to="numpy", storage_options=store.options)
    assert_array_equal(back, pixels)


@pytest.mark.parametrize("step", ["put", "start", "part", "complete"])
@pytest.mark.parametrize("fault", [403, 400])
def test_a_refused_upload_leaves_the_old_object_and_no_parts(store, step, fault):
    later = {"part": 2}.get(step, 1)
    store.fault = lambda now: fault if now == step and store.steps.count(now) >= later else None
    with pytest.raises(wx.SourceError, match=r"a b\.tif: writing failed") as caught:
        write(store, SMALL if step == "put" else LARGE)
    assert (caught.value.errno == errno.EACCES) == (fault == 403)
    assert "hush" not in str(caught.value)
    del caught
    gc.collect()
    assert (store.objects, store.uploads) == ({KEY: b"old"}, {})


def test_a_lost_connection_is_tried_again(store):
    store.fault = lambda step: "hang_up" if store.steps == ["start", "part", "part"] else None
    write(store, LARGE, max_attempts=2)
    assert_array_equal(stored(store), LARGE)


def test_ctrl_c_during_an_upload(store, monkeypatch):
    def copy_some(local, file):
        file.write(bytes(6 << 20))
        raise KeyboardInterrupt

    monkeypatch.setattr("warpix._upload._copy", copy_some)
    with pytest.raises(KeyboardInterrupt):
        write(store, LARGE)
    gc.collect()
    assert (store.steps, store.objects) == (["start", "part", "abort"], {KEY: b"old"})


def test_the_writer_commits_when_it_is_closed(store, device):
    options = {"device": device, "storage_options": store.options}
    with pytest.raises(KeyError), wx.TiffWriter(URL, (None, 30, 40), "uint8", **options) as writer:
        writer.append(SMALL)
        raise KeyError
    with pytest.raises(ValueError), wx.TiffWriter(URL, (9, 30, 40), "uint8", **options) as writer:
        writer.append(SMALL)
    wx.TiffWriter(URL, SMALL.shape, "uint8", **options).append(SMALL)
    assert not store.steps
    with wx.TiffWriter(URL, (None, 30, 40), "uint8", **options) as writer:
        writer.append(SMALL)
    assert_array_equal(stored(store), SMALL)
    writer = wx.TiffWriter(URL, (None, 30, 40), "uint8", keep_partial=True, **options)
    with pytest.raises(KeyError), writer:
        writer.append(SMALL[:2])
        raise KeyError
    assert_array_equal(stored(store), SMALL[:2])


def test_memory_holds_a_few_parts(store):
    store.keep = lambda body: b""
    write(store, SMALL)
    tracemalloc.start()
    with wx.TiffWriter(
        URL, (None, 1000, 1000), "uint8", device="cpu", storage_options=store.options
    ) as writer:
        for _ in range(8):
            writer.append(LARGE)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * LARGE.nbytes


def test_other_file_systems(memory, tmp_path):
    wx.write("memory://maps/a.ome.tif", SMALL, device="cpu")
    assert b"<OME " in memory.cat("/maps/a.ome.tif")
    wx.write("memory://maps/a.png", SMALL[0], device="cpu")
    wx.write("memory://maps/a.ome.tif", wx.open("memory://maps/a.png"), device="cpu")
    assert_array_equal(wx.read("memory://maps/a.ome.tif", device="cpu").numpy(), SMALL[0])
    assert sorted(memory.store) == ["/maps/a.ome.tif", "/maps/a.png"]
    wx.write(f"file://{tmp_path}/a.tif", SMALL, device="cpu")
    assert_array_equal(tifffile.imread(tmp_path / "a.tif"), SMALL)


def test_failures_on_other_file_systems(memory, monkeypatch):
    def copy_some(local, file):
        file.write(b"some")
        raise OSError(28, "No space left on device")

    memory.pipe("/a.tif", b"old")
    with pytest.raises(ValueError):
        wx.write("memory://a.tif", SMALL.astype("float32"), compression="jpeg", device="cpu")
    monkeypatch.setattr("warpix._upload._copy", copy_some)
    with pytest.raises(OSError, match="No space"):
        wx.write("memory://a.tif", SMALL, device="cpu")
    assert memory.cat(memory.find("/")) == {"/a.tif": b"old"}


def test_urls_that_cannot_be_written():
    for url in "http://127.0.0.1:9/a.tif", "nonsense://a.tif":
        with pytest.raises(wx.UnsupportedError):
            wx.write(url, SMALL, device="cpu")


def test_a_chain_is_named_by_its_file(memory):
    wx.write("simplecache::memory://a.ome.tif", SMALL, device="cpu")
    assert b"<OME " in memory.cat("/a.ome.tif")
    assert list(memory.store) == ["/a.ome.tif"]


def test_a_url_is_not_replaced_by_less_than_it_holds(memory):
    with memory.open("/two.tif", "wb") as file, tifffile.TiffWriter(file) as writer:
        writer.write(SMALL[0])
        writer.write(SMALL[1, :9])
    before = memory.cat("/two.tif")
    for url in "memory://two.tif", "memory:///two.tif":
        with pytest.raises(ValueError, match="replacing it would lose data"):
            wx.write(url, wx.open("memory://two.tif", device="cpu"))
    wx.write("memory://one.tif", SMALL[0], device="cpu")
    with pytest.raises(ValueError, match="would replace one of them"):
        wx.write("memory://two.tif", wx.open(["memory://one.tif", "memory://two.tif"]))
    assert memory.cat("/two.tif") == before
    wx.write("memory://one.tif", wx.open("memory://one.tif", device="cpu"), compression="zlib")
    assert_array_equal(tifffile.imread(io.BytesIO(memory.cat("/one.tif"))), SMALL[0])


@pytest.mark.parametrize("ending", [None, KeyboardInterrupt])
def test_a_recording_outlasts_a_failed_upload(memory, monkeypatch, tmp_path, ending):
    def fail(local, file):
        raise OSError(errno.ENETDOWN, "network down")

    monkeypatch.setattr("warpix._upload._copy", fail)
    writer = wx.TiffWriter("memory://a.tif", (None, 30, 40), "u1", keep_partial=True, device="cpu")
    with pytest.raises(ending or wx.SourceError) as caught, writer:
        writer.append(SMALL)
        if ending:
            raise ending
    text = "".join(traceback.format_exception_only(caught.value))
    del writer, caught
    gc.collect()
    (kept,) = tmp_path.glob("warpix-*/*")
    assert "network down" in text and str(kept) in text
    assert_array_equal(tifffile.imread(kept), SMALL)
    shutil.rmtree(kept.parent)


def test_keys_are_asked_for_again_at_the_upload(store):
    keys = ["EARLY", "hush"]
    options = {k: v for k, v in store.options.items() if k not in ("key", "secret")}
    options["credentials"] = lambda: keys
    with wx.TiffWriter(URL, SMALL.shape, "uint8", device="cpu", storage_options=options) as writer:
        writer.append(SMALL)
        keys[0] = "OWNER"
    assert "Credential=OWNER/" in store.signed[-1]

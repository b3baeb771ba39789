"""fsspec's URLs and files are read by exact ranges, side by side, in every reading call."""

import gzip
import importlib.util
import io
import pickle
import subprocess
import sys
import tarfile
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import warpix as wx
from support.checks import assert_reads
from support.http_server import Server, wait_until
from support.images import jpeg, picture
from support.remote import (
    PIXELS,
    TILED,
    assert_tile,
    in_child,
    interrupted,
    ome_plane,
    press_ctrl_c,
    tiled,
)

fsspec = pytest.importorskip("fsspec")

TILE = 256 * 256
SMALL = jpeg(picture(8, 8))
URL = "depot://host/a.tif"
depot = SimpleNamespace()


class DepotFile(fsspec.spec.AbstractBufferedFile):
    def __init__(self, fs, path, mode="rb", edition=None, **options):
        super().__init__(fs, path, mode, **options)
        self.edition = edition

    def _fetch_range(self, start, end):
        data = depot.objects[self.edition or self.path][start:end]
        depot.fetched.append(len(data))
        depot.on_fetch(self.path)
        return data


class FileDepot(fsspec.AbstractFileSystem):
    """Has only files, like Hugging Face's."""

    protocol = "filedepot"

    def info(self, path, **_):
        path = self._strip_protocol(path)
        depot.options.append(self.storage_options)
        depot.on_info(path)
        if path not in depot.objects:
            raise FileNotFoundError(path)
        return {"name": path, "size": len(depot.objects[path]), "type": "file", "etag": depot.etag}

    def _open(self, path, mode="rb", **options):
        return DepotFile(self, path, mode, **options)


class Depot(FileDepot):
    """Has cat_file too, like Google's and Azure's."""

    protocol = "depot"

    def cat_file(self, path, start=None, end=None, **_):
        return DepotFile._fetch_range(SimpleNamespace(edition=None, path=path), start, end)


@pytest.fixture(autouse=True)
def _depots():
    for kind in (Depot, FileDepot):
        fsspec.register_implementation(kind.protocol, kind, clobber=True)
    depot.objects = {"host/a.tif": TILED, "host/a.jpg": SMALL}
    depot.fetched, depot.options, depot.etag = [], [], "1"
    depot.on_fetch = depot.on_info = lambda path: None


def meeting(count):
    """A function that returns only once `count` threads have been in it at the same time."""
    inside, met = [], threading.Event()

    def meet(_):
        inside.append(True)
        if len(inside) >= count:
            met.set()
        assert met.wait(60)

    return meet


SOURCES = {
    "url": lambda path: f"depot://{path}",
    "url without cat_file": lambda path: f"filedepot://{path}",
    "OpenFile": lambda path: fsspec.open(f"depot://{path}"),
    "open file": lambda path: FileDepot().open(path),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_exact_ranges_side_by_side(kind, device):
    source = SOURCES[kind]("host/a.tif")
    file = wx.open(source)
    for opened in (file, pickle.loads(pickle.dumps(file))):
        depot.fetched.clear()
        for row in range(1, 8):
            assert_tile(opened, row, 5)
        assert depot.fetched == [TILE] * 7
    assert len(pickle.dumps(file)) < 2000
    depot.fetched.clear()
    assert wx.info(source).shape == PIXELS.shape
    assert_reads(source, PIXELS[512:768, :256], device, region=(512, 0, 256, 256))
    assert depot.fetched == [64 << 10, 64 << 10, TILE]
    depot.on_fetch = meeting(4)
    assert_array_equal(
        file.read(index=(slice(256, None), slice(256)), to="numpy"), PIXELS[256:, :256]
    )


@pytest.mark.parametrize("kind", ["url", "OpenFile"])
def test_a_batch_is_opened_side_by_side_and_a_bad_file_costs_itself(kind):
    depot.on_info = meeting(8)
    sources = [SOURCES[kind](f"host/{name}") for name in ["absent", *["a.jpg"] * 20]]
    batch = wx.read_batch([*sources, "nonsense://a", SMALL], device="cpu", on_error="collect")
    assert set(batch.errors) == {0, 21}
    assert isinstance(batch.errors[0], FileNotFoundError)
    assert batch.errors[0].filename == "depot://host/absent"
    assert isinstance(batch.errors[0].__cause__, FileNotFoundError)
    assert "nonsense://" in str(batch.errors[21])


def test_storage_options_are_passed_on():
    options = {"token": "hush", "project": {"id": 1}}
    assert len(wx.read_batch([], device="cpu", storage_options=options)) == 0
    wx.info(URL, storage_options=options)
    wx.read_bytes(URL, 0, 9, device="cpu", storage_options={"depot": options, "s3": {"anon": True}})
    pickle.loads(pickle.dumps(wx.open(URL, storage_options=options)))
    with Server({"a": SMALL}) as server:
        nested = {"depot": options}
        wx.read_batch(["depot://host/a.jpg", server.url("a")], device="cpu", storage_options=nested)
    assert depot.options == [options] * 5


@pytest.mark.parametrize(
    "options",
    [{"key": "k", "secret": "hush", "token": "hush"}, {"client_kwargs": {"endpoint_url": "hush"}}],
)
@pytest.mark.parametrize("other", ["s3://bucket/a.jpg", "filedepot://host/a.jpg"])
def test_no_store_gets_anothers_secrets(mock_s3, monkeypatch, other, options):
    urls = ["depot://host/a.jpg", other]
    with monkeypatch.context() as patch:
        patch.setattr(FileDepot, "__init__", lambda *_, **given: depot.options.append(given))
        calls = [(wx.read_batch, urls), (wx.read_batch, reversed(urls))]
        calls += [(wx.to_dask, urls)] * bool(importlib.util.find_spec("dask"))
        for call, sources in calls:
            with pytest.raises(ValueError, match=r"several kinds of store.*'gs': ") as caught:
                call(sources, storage_options=options)
            assert "hush" not in str(caught.value)
    assert not depot.options and not mock_s3.seen
    shared = {"timeout": 99, "endpoint_url": None, "depot": {"token": "t"}}
    assert len(wx.read_batch(urls, device="cpu", storage_options=shared)) == 2


def test_a_store_that_cannot_be_made_costs_its_own_sources(monkeypatch):
    monkeypatch.setattr(Depot, "__init__", lambda *_, **__: 1 / 0)
    options = {"storage_options": {"skip_instance_cache": True}, "on_error": "collect"}
    errors = wx.read_batch([URL, "filedepot://host/a.jpg"], device="cpu", **options).errors
    assert set(errors) == {0} and isinstance(errors[0].__cause__, ZeroDivisionError)


def test_dask_and_xarray():
    pytest.importorskip("dask.array")
    xr = pytest.importorskip("xarray")
    options = {"storage_options": {"token": "hush"}}
    lazy = wx.to_dask([URL, URL], (1, 1024, 2048), **options)
    assert lazy.name == wx.to_dask([URL, URL], (1, 1024, 2048), **options).name
    assert lazy.name != wx.to_dask([URL, URL], (1, 1024, 2048)).name
    depot.options.clear()
    wx._dask_files._cache.clear()
    assert_array_equal(pickle.loads(pickle.dumps(lazy))[1].compute(), PIXELS)
    assert_array_equal(xr.open_dataset(URL, engine="warpix", **options)["image"], PIXELS)
    assert {each["token"] for each in depot.options} == {"hush"}
    depot.etag = "2"
    wx._dask_files._cache.clear()
    with pytest.raises(wx.SourceError, match="changed"):
        lazy.compute()


def test_loader():
    pytest.importorskip("torch")
    samples = [("depot://host/a.jpg", label) for label in range(4)]
    ((images, _),) = wx.torch.Loader(samples, 4, device="cpu", storage_options={"token": "t"})
    assert images.shape == (4, 3, 8, 8) and depot.options == [{"token": "t"}] * 4
    with pytest.raises(ValueError, match="several kinds of store"):
        wx.torch.Loader([*samples, ("s3://bucket/a", 4)], 1, storage_options={"token": "t"})


def test_ome_files_beside_a_url():
    names = ["a.ome.tif", "b.ome.tif"]
    depot.objects = {f"host/{name}": ome_plane(number, names) for number, name in enumerate(names)}
    assert wx.read("depot://host/a.ome.tif", to="numpy")[:, 0, 0].tolist() == [1, 2]
    assert len(depot.fetched) == 2


def archive(kind):
    file = io.BytesIO()
    if kind == "tar":
        with tarfile.open(fileobj=file, mode="w") as packed:
            member = tarfile.TarInfo("in/a.tif")
            member.size = len(TILED)
            packed.addfile(member, io.BytesIO(TILED))
    else:
        with zipfile.ZipFile(file, "w", compression=0 if kind == "zip" else 8) as packed:
            packed.writestr("first", b"1")
            packed.writestr("in/a.tif", TILED)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["zip", "deflated zip", "tar"])
def test_members_of_archives(kind, tmp_path):
    depot.objects["host/all"] = archive(kind)
    (tmp_path / "all").write_bytes(archive(kind))
    member = f"{kind[-3:]}://in/a.tif::"
    file = wx.open(member + "depot://host/all", storage_options={"depot": {"token": "t"}})
    depot.fetched.clear()
    assert_tile(file, 4)
    assert depot.fetched == ([] if kind == "deflated zip" else [TILE])
    assert depot.options[0] == {"token": "t"}
    for image in wx.read_batch([f"{member}{tmp_path}/all"] * 4, to="numpy"):
        assert_array_equal(image, PIXELS)


def test_a_stored_zip_member_is_checked_when_it_is_read_whole():
    damaged = bytearray(archive("zip"))
    damaged[len(damaged) // 2] ^= 1
    depot.objects["host/all"] = bytes(damaged)
    url = "zip://in/a.tif::depot://host/all"
    for source in (url, fsspec.open(url)):
        with pytest.raises(wx.SourceError, match="CRC"):
            wx.read(source, device="cpu")
        assert_reads(source, PIXELS[:256, :256], "cpu", region=(0, 0, 256, 256))


def test_members_of_a_tar_are_found_without_a_scan(tmp_path):
    class Unscannable(list):
        __iter__ = __reversed__ = None

    photos = [jpeg(picture(8, width)) for width in range(1, 10)]
    with tarfile.open(tmp_path / "all", "w") as packed:
        for number, photo in enumerate(photos):
            member = tarfile.TarInfo(str(number % 8))  # of two with one name, the later counts
            member.size = len(photo)
            packed.addfile(member, io.BytesIO(photo))
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, "3"
        packed.addfile(link)
    fs = fsspec.filesystem("tar", fo=str(tmp_path / "all"))
    assert wx.info(fsspec.core.OpenFile(fs, "link")).shape[1] == 4
    fs.tar.members = Unscannable(fs.tar.members)
    widths = [wx.info(fsspec.core.OpenFile(fs, str(name))).shape[1] for name in range(8)]
    assert widths == [9, *range(2, 9)]


@pytest.mark.parametrize("cache", ["simplecache", "filecache", "blockcache"])
def test_caches(cache, tmp_path):
    options = {cache: {"cache_storage": str(tmp_path)}}
    for image in wx.read_batch([f"{cache}::{URL}"] * 3, to="numpy", storage_options=options):
        assert_array_equal(image, PIXELS)
    assert any(tmp_path.iterdir())


def test_chains_that_end_in_a_local_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "all.zip").write_bytes(archive("zip"))
    (tmp_path / "a.tif").write_bytes(TILED)
    options = {"simplecache": {"cache_storage": str(tmp_path / "cache")}}
    for url in (
        "zip://in/a.tif::all.zip",
        "simplecache::zip://in/a.tif::all.zip",
        "simplecache::a.tif",
        f"simplecache::{tmp_path}/a.tif",
    ):
        assert_array_equal(wx.read(url, to="numpy", storage_options=options), PIXELS)
        assert_array_equal(wx.open(url, storage_options=options).read(to="numpy"), PIXELS)
    assert any((tmp_path / "cache").iterdir())


@pytest.mark.parametrize("name", ["a::b.tif", "data::b.tif", "simplecache::b.tif"])
def test_a_local_name_may_look_like_a_chain(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(FileNotFoundError):
        wx.read(name, to="numpy")
    (tmp_path / name).write_bytes(TILED)
    assert_array_equal(wx.read(name, to="numpy"), PIXELS)
    assert_array_equal(wx.open(name).read(to="numpy"), PIXELS)


def test_memory_and_local_urls(tmp_path):
    path = tmp_path / "a b.tif"
    path.write_bytes(TILED)
    fsspec.filesystem("memory").pipe_file(f"{tmp_path}/a.tif", TILED)
    for url in (f"memory://{tmp_path}/a.tif", path.as_uri(), f"file://{path}"):
        assert_reads(url, PIXELS, "cpu")
        assert_tile(pickle.loads(pickle.dumps(wx.open(url))), 3)
    with pytest.raises(wx.SourceError, match="directory"):
        wx.info(f"memory://{tmp_path}")
    fsspec.filesystem("memory").rm(f"{tmp_path}/a.tif")


def test_files_with_a_meaning_of_their_own():
    class Inverting(DepotFile):
        def read(self, length=-1):
            return super().read(length).translate(invert)

    invert = bytes(range(255, -1, -1))
    old, old_pixels = tiled(1)
    depot.objects |= {"old": old, "gz": gzip.compress(TILED, 1), "odd": TILED.translate(invert)}
    moved = Depot().open("host/a.tif")
    moved.seek(77)
    cases = [
        (moved, PIXELS),
        (Depot().open("host/a.tif", edition="old"), old_pixels),
        (Depot().open("gz", compression="gzip"), PIXELS),
        (fsspec.open("depot://gz", compression="gzip"), PIXELS),
        (Inverting(Depot(), "odd"), PIXELS),
    ]
    for source, pixels in cases:
        assert_reads(source, pixels, "cpu")
        assert_tile(wx.open(source), 4, pixels=pixels)
        assert_tile(pickle.loads(pickle.dumps(wx.open(source))), 4, pixels=pixels)
    assert moved.tell() == 77
    assert_reads("depot://gz", PIXELS, "cpu", storage_options={"compression": "gzip"})
    packed = wx.read_batch(fsspec.open("depot://host/a.jpg"), offsets=[0], lengths=[len(SMALL)])
    assert packed[0].shape == (8, 8, 3)


@pytest.mark.parametrize("fault", [None, "no_range"])
@pytest.mark.parametrize("opened", [False, True])
def test_asynchronous_file_system_also_in_a_child(opened, fault):
    pytest.importorskip("aiohttp")
    with Server({"a": TILED}, fault=lambda _: fault) as server:
        source = fsspec.open(server.url("a"))
        file = wx.open(source.open() if opened else source)
        server.requests.clear()
        server.delay = 0.05  # so that all parts are on their way at once
        assert_array_equal(file.read(index=np.s_[256:, :256], to="numpy"), PIXELS[256:, :256])
        # fsspec hangs up on a reply that brings the file's start in place of a later range.
        taken = [r.sent for r in server.requests if not fault or "=0-" in r.headers["range"]]
        assert sum(taken) == (7 * TILE if not fault else len(TILED) if opened else 0)
        in_child(lambda: assert_tile(file, 5))


@pytest.mark.parametrize("stalls", ["on_info", "on_fetch"])
def test_stalled_store_holds_up_neither_ctrl_c_nor_another_host(stalls):
    def stall(path):
        if path.startswith("stalled"):
            inside.append(True)
            go_on.wait(120)
            ended.append(True)
        else:
            passed.append(True)

    inside, passed, ended, go_on = [], [], [], threading.Event()
    depot.objects["stalled/a.jpg"] = SMALL
    setattr(depot, stalls, stall)
    urls = ["depot://stalled/a.jpg"] * 40 + ["depot://host/a.jpg"] * 20
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: wait_until(lambda: inside and len(passed) == 20) or press_ctrl_c())
        with interrupted():
            wx.read_batch(urls, device="cpu")
    assert not ended
    go_on.set()
    wait_until(lambda: len(ended) == len(inside))


def test_missing_packages():
    fsspec.register_implementation("absent", "absent_package.Store", True, "pip install absent")
    with pytest.raises(wx.UnsupportedError, match=r"^zip://a::absent://b: .*pip install absent"):
        wx.read("zip://a::absent://me:hush@b")
    program = "import sys, warpix; sys.modules['fsspec'] = None; warpix.open('gs://bucket/a')"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "UnsupportedError" in result.stderr and "pip install fsspec" in result.stderr

"""File objects that are read piece by piece, and read_bytes()."""

import errno
import gzip
import io
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import warpix as wx
from support import tiffs
from support.checks import assert_same
from support.images import jpeg, noise, pillow
from support.remote import in_child, interrupted, press_ctrl_c
from support.resident import on_gpu

PIXELS = noise(1024, 2048, 1)
DATA = tiffs.tiff(tiffs.page(PIXELS, tile=(128, 128)))
REGION, PATCH = (130, 260, 50, 60), PIXELS[130:180, 260:320]


class Store(io.BytesIO):
    """Counts, gives short reads, and lets other threads run between a seek and its read."""

    name = "https://me:hush@127.0.0.1/a.tif?signature=hush"
    given, problem = 0, None

    def read(self, size=-1):
        time.sleep(0)
        if self.problem:
            raise self.problem
        piece = super().read(min(size, 5000))
        self.given += len(piece)
        return piece


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a.tif").write_bytes(DATA)
    return tmp_path / "a.tif"


def test_only_what_is_needed_is_read(device):
    file = Store(DATA)
    file.seek(77)
    assert wx.info(file).shape == PIXELS.shape
    assert_same(wx.read(file, region=REGION, device=device), PATCH)
    assert_same(wx.read_batch([file], region=REGION, device=device)[0], PATCH)
    assert_same(wx.open(file).read(region=REGION, device=device), PATCH)
    assert file.given < len(DATA) / 3 and file.tell() == 77


def test_a_large_jpeg(device):
    data = jpeg(noise(500, 500), quality=100)
    assert_same(wx.open(Store(data)).read(device=device), pillow(data))


def test_a_store_that_refuses_ranges():
    class Whole(io.BytesIO):
        def read(self, size=-1):
            if self.tell():
                raise ValueError("The HTTP server doesn't support range requests.")
            return super().read(size)

    assert_same(wx.read(Whole(DATA), region=REGION, device="cpu"), PATCH)


def test_threads_share_a_file():
    file = Store(DATA)
    sources = [file, wx.open(file), wx.open(file)] * 3
    with ThreadPoolExecutor(4) as pool:
        for image in pool.map(lambda source: wx.read(source, device="cpu"), sources):
            assert_same(image, PIXELS)
    assert file.tell() == 0


def test_a_failure_is_chained_and_holds_no_secret(device):
    file = Store(DATA)
    opened = wx.open(file, device=device)
    assert opened.shape == PIXELS.shape
    file.problem = OSError(errno.ETIMEDOUT, f"lost {file.name}")
    with pytest.raises(wx.SourceError, match=r"^https://127.0.0.1/a.tif: .*lost") as caught:
        opened[600:700]
    assert caught.value.__cause__ is file.problem and caught.value.errno == errno.ETIMEDOUT
    assert "hush" not in repr(caught.value) + repr(opened)
    file.problem = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        wx.read_batch([opened], on_error="collect", device=device)
    file.problem = None
    assert_same(opened[600:700], PIXELS[600:700])
    file.truncate(999)
    with pytest.raises(wx.SourceError, match="ends at"):
        opened[300:400]


def test_files_that_their_owner_closes(path):
    def generate():
        for _ in range(2):
            with Store(DATA) as file:
                yield file

    for patch in wx.read_batch(generate(), region=REGION, to="numpy"):
        assert_same(patch, PATCH)
    with path.open("rb") as plain, gzip.open(io.BytesIO(gzip.compress(DATA, 1))) as packed:
        opened = [wx.open(plain), wx.open(packed)]
    for one in opened:
        assert_same(one.read(region=REGION, device="cpu"), PATCH)


def test_a_pickle_holds_the_content():
    assert_same(pickle.loads(pickle.dumps(wx.open(Store(DATA)))).read(device="cpu"), PIXELS)


def test_fsspec(path):
    fsspec = pytest.importorskip("fsspec")
    unopened = fsspec.open(path)
    with unopened as theirs:
        assert_same(wx.read(unopened, region=REGION, device="cpu"), PATCH)
        assert not theirs.closed
    pickled = pickle.dumps(wx.open(unopened))
    assert len(pickled) < 2000
    assert_same(pickle.loads(pickled).read(device="cpu"), PIXELS)
    with pytest.raises(TypeError, match="'rb'"):
        wx.read(fsspec.open(path, "wb"))
    with pytest.raises(FileNotFoundError):
        wx.info(fsspec.open(path.with_name("absent.tif")))
    with fsspec.filesystem("reference", fo={"a": [str(path), 0, len(DATA)]}).open("a") as file:
        assert_same(wx.read(file, region=REGION, device="cpu"), PATCH)


def test_python_exits_while_a_daemon_reads(path):
    program = """
import io, sys, threading, warpix as wx
class Store(io.BytesIO): pass
file, started = wx.open(Store(open(sys.argv[1], "rb").read())), threading.Event()
def work():
    while True:
        wx.read_batch([file] * 4, device="cpu")
        started.set()
threading.Thread(target=work, daemon=True).start()
started.wait()
"""
    result = subprocess.run([sys.executable, "-c", program, path], capture_output=True, timeout=300)
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.parametrize(
    ("offset", "size"), [(0, None), (4097, 9), (len(DATA) - 3, 2**70), (5, 0), (2**70, None)]
)
def test_read_bytes(device, path, offset, size):
    want = np.frombuffer(DATA[offset:][:size], np.uint8)
    sources = [path, DATA, Store(DATA), wx.open(path), *([on_gpu(DATA, 1)] * (device == "cuda"))]
    for source in sources:
        got = wx.read_bytes(source, offset, size, device=device)
        assert got.device.startswith(device)
        assert_same(got, want)


def test_read_bytes_destinations(device, path):
    want = np.frombuffer(DATA[8:108], np.uint8)
    out = wx.asarray(np.zeros(100, np.uint8), device=device)
    assert wx.read_bytes(path, 8, 100, out=out, io="posix") is out
    assert_same(out, want)
    assert wx.read_bytes(path, 8, 100, to="numpy", io="auto").tobytes() == DATA[8:108]
    for wrong in ({"offset": -1}, {"size": -1}, {"io": "dma"}, {"size": 101, "out": out}):
        with pytest.raises(ValueError):
            wx.read_bytes(path, **wrong)
    with pytest.raises(FileNotFoundError):
        wx.read_bytes(path.with_name("absent"), device=device)


def test_headers_are_read_on_the_callers_thread():
    class Bound(Store):
        def read(self, size=-1):
            threads.add(threading.get_ident())
            return super().read(size)

    threads = set()
    assert wx.info(Bound(DATA)).shape == wx.open(Bound(DATA)).shape == PIXELS.shape
    assert threads == {threading.get_ident()}


def test_no_read_outlasts_ctrl_c():
    class Interrupting(Store):
        def read(self, size=-1):
            if presses:
                presses.clear()
                try:
                    press_ctrl_c()
                    time.sleep(0.5)  # ample for a call that would leave this read behind
                finally:
                    ended.set()
            return super().read(size)

    presses, ended, file = [], threading.Event(), Interrupting(DATA)
    opened = wx.open(file, device="cpu")
    assert opened.shape == PIXELS.shape
    presses.append(True)
    with interrupted():
        opened[:, :9]
    assert ended.is_set() and file.tell() == 0
    assert_same(opened[600:700], PIXELS[600:700])


def test_fork_while_another_thread_reads_a_file_object():
    class Stalling(Store):
        def read(self, size=-1):
            if stalls:
                inside.set()
                go_on.wait(120)
            return super().read(size)

    def read_in_child():
        with pytest.raises(wx.SourceError, match="forked while another thread"):
            opened[900:]

    stalls, inside, go_on = [], threading.Event(), threading.Event()
    opened = wx.open(Stalling(DATA), device="cpu")
    assert opened.shape == PIXELS.shape
    stalls.append(True)
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(lambda: opened[600:700])
        try:
            assert inside.wait(120)
            in_child(read_in_child)
        finally:
            go_on.set()
    assert_same(call.result(), PIXELS[600:700])

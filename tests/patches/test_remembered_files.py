"""The files of selections are parsed once, never give stale pixels, and hold few descriptors."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import warpix as wx
from support.checks import assert_same
from support.images import noise
from support.programs import run_program
from support.pyramids import settle, write_svs

tifffile = pytest.importorskip("tifffile")
SMALL = {"size": (128, 128), "downsamples": (1, 2)}


def bytes_read(work):
    if not Path("/proc/self/io").exists():
        pytest.skip("this kernel does not count a process's reads")

    def total():
        return int(re.search(r"rchar: (\d+)", Path("/proc/self/io").read_text())[1])

    before = total()
    work()
    return total() - before


def held_in(folder):
    links = (os.path.realpath(link) for link in Path("/proc/self/fd").iterdir())
    return [link for link in links if link.startswith(str(folder))]


def test_directories_are_parsed_once(tmp_path):
    text = "x" * 1_000_000
    tifffile.imwrite(path := tmp_path / "a.tif", noise(16, 16), description=text, metadata=None)
    settle(path)

    def read():
        assert_same(wx.read(wx.select(path, index=3), device="cpu"), noise(16, 16)[3])

    assert bytes_read(read) > len(text) > 20 * bytes_read(read)
    assert not held_in(tmp_path)
    wx.release_scratch()
    assert bytes_read(read) > len(text)
    with pytest.raises(wx.LimitError):
        wx.read(wx.select(path, index=3), max_tags=2, device="cpu")


def test_a_profile_is_not_read_for_the_pixel_size(tmp_path):
    write_svs(path := tmp_path / "a.svs", iccprofile=bytes(1_000_000), **SMALL)
    assert bytes_read(lambda: wx.read(wx.select(path, mpp=0.5), device="cpu")) < 500_000


@pytest.mark.parametrize("change", ["rewritten", "backdated", "replaced", "at once"])
def test_a_changed_file_gives_its_new_pixels(device, tmp_path, change):
    """The two versions have the same size, and differ in the level that mpp reads."""
    path, options = tmp_path / "a.svs", SMALL | {"compression": None}
    patch = wx.select(path, region=(0, 0, 8, 8), mpp=0.5)
    old = write_svs(path, 0.25, **options)
    new = write_svs(other := tmp_path / "b.svs", 0.51, seed=1, **options)
    content, before = other.read_bytes(), path.stat()
    assert before.st_size == len(content)
    if change != "at once":
        settle(path)
    assert_same(wx.read(patch, device=device), old[1][:8, :8])
    if change == "replaced":
        other.replace(path)
    else:
        path.write_bytes(content)
    if change == "backdated":
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_same(wx.read(patch, device=device), new[0][:8, :8])
    path.unlink()
    with pytest.raises(FileNotFoundError):
        wx.read(patch, device=device)


def test_a_file_that_changes_during_the_call_is_an_error(tmp_path):
    write_svs(path := tmp_path / "a.svs", compression=None, **SMALL)
    settle(path)

    def rewrite(data):
        write_svs(path, seed=1, compression=None, **SMALL)
        return noise(4, 4)

    sources = [wx.select(path, region=(0, 0, 4, 4))] * 2 + [b"no image of ours"]
    errors = wx.read_batch(sources, other=rewrite, on_error="collect", device="cpu").errors
    assert list(errors) == [0, 1] and all("changed" in str(error) for error in errors.values())


def test_a_relative_path_follows_the_working_directory(tmp_path, monkeypatch):
    (first := tmp_path / "first").mkdir()
    levels = write_svs(first / "a.svs", **SMALL)
    settle(first / "a.svs")
    monkeypatch.chdir(first)
    assert_same(wx.read(wx.select("a.svs", level=1), device="cpu"), levels[1])
    first.rename(tmp_path / "moved")
    assert_same(wx.read(wx.select("a.svs", level=1), device="cpu"), levels[1])
    monkeypatch.chdir(tmp_path)
    other = write_svs(tmp_path / "a.svs", seed=1, **SMALL)
    assert_same(wx.read(wx.select("a.svs", level=1), device="cpu"), other[1])


def test_the_other_files_of_an_ome_set_may_change(tmp_path):
    planes = "".join(
        f'<TiffData FirstC="{c}" PlaneCount="1"><UUID FileName="{c}.ome.tif">urn:uuid:{c}</UUID>'
        "</TiffData>"
        for c in range(2)
    )

    def write(c, pixels, **options):
        xml = (
            f'<?xml version="1.0"?><OME UUID="urn:uuid:{c}"><Image ID="Image:0"><Pixels ID="P" '
            'DimensionOrder="XYCZT" Type="uint8" SizeX="9" SizeY="8" SizeC="2" SizeZ="1" '
            f'SizeT="1">{planes}</Pixels></Image></OME>'
        )
        tifffile.imwrite(
            tmp_path / f"{c}.ome.tif", pixels, description=xml, metadata=None, **options
        )

    for c in range(2):
        write(c, noise(8, 9, 1, c))
    settle(tmp_path / "1.ome.tif")
    second = wx.select(tmp_path / "0.ome.tif", index=1)
    assert_same(wx.read(second, device="cpu"), noise(8, 9, 1, 1))
    write(1, noise(8, 9, 1, 2), compression="zlib")
    assert_same(wx.read(second, device="cpu"), noise(8, 9, 1, 2))


def test_threads_share_the_files(device, tmp_path):
    paths = [tmp_path / f"{n}.svs" for n in range(5)]
    slides = [write_svs(path, seed=n, **SMALL) for n, path in enumerate(paths)]
    settle(paths[-1])

    def work(seed):
        picks = np.random.default_rng(seed).integers(0, (5, 28), (6, 2)).tolist()
        patches = [wx.select(paths[n], region=(2 * at, 0, 8, 8), mpp=0.5) for n, at in picks]
        got = wx.read_batch(patches, stack=True, device=device).stacked
        assert_same(got, np.stack([slides[n][1][at : at + 8, :8] for n, at in picks]))
        if seed % 16 == 0:
            wx.release_scratch()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(60)))
    assert not held_in(tmp_path)


PATCHES = """
want = np.load("level.npy")
patches = [wx.select(f"{n % 150}.svs", region=(n // 150 * 2, 0, 8, 8), mpp=0.5) for n in range(450)]

def check(patches=patches, **options):
    for patch, got in zip(patches, wx.read_batch(patches, **options), strict=False):
        top = patch.options["region"][0] // 2
        assert np.array_equal(got.numpy(), want[top : top + 8, :8])
"""


@pytest.fixture
def many_slides(tmp_path):
    np.save(
        tmp_path / "level.npy", write_svs(tmp_path / "0.svs", size=(64, 64), downsamples=(1, 2))[1]
    )
    for n in range(1, 150):
        (tmp_path / f"{n}.svs").write_bytes((tmp_path / "0.svs").read_bytes())
    settle(tmp_path / "149.svs")
    return tmp_path


def test_more_slides_than_descriptors(device, many_slides):
    program = f"""
import resource

def descriptors():
    return len(os.listdir("/proc/self/fd"))

def count(data):
    during.append(descriptors() - before)
    return want

check(patches[:1], device={device!r})
before, during = descriptors(), []
wx.read_batch([*patches, b"no image of ours"], other=count, device={device!r})
assert 0 < during[0] <= 64 + 4 and descriptors() == before, during

resource.setrlimit(resource.RLIMIT_NOFILE, (before + 12, before + 12))
for _ in range(2):
    check(device={device!r})
    wx.release_scratch()
"""
    run_program(many_slides, PATCHES + program, WARPIX_THREADS="4")


@pytest.mark.skipif(
    "libasan" in os.environ.get("LD_PRELOAD", ""),
    reason="ASan's allocator can deadlock in the child of a busy process",
)
def test_forking_while_threads_read(many_slides):
    program = """
stop = threading.Event()

def keep_reading():
    while not stop.is_set():
        check(patches[:20], device="cpu")

threads = [threading.Thread(target=keep_reading) for _ in range(2)]
for thread in threads:
    thread.start()
try:
    for _ in range(8):
        in_child(lambda: (check(patches[:40], device="cpu"), os._exit(0)))
finally:
    stop.set()
"""
    run_program(many_slides, PATCHES + program)

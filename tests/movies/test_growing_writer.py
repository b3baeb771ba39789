"""TiffWriter with a first axis that grows, and with keep_partial, against tifffile."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

import warpix as wx

MOVIE = np.random.default_rng(0).integers(0, 4096, (7, 2, 37, 45), np.uint16)
KINDS = {"shaped": {}, "imagej": {"imagej": True}, "ome": {"ome": True}}
LAYOUTS = {"raw": {}, "strips": {"compression": "lzw", "rowsperstrip": 8}}
every_kind = pytest.mark.parametrize("kind", KINDS)
every_layout = pytest.mark.parametrize("layout", LAYOUTS)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "movie.tif"


def assert_holds(path, frames, kind):
    with tifffile.TiffFile(path) as theirs, wx.open(path, False, device="cpu") as ours:
        assert [(series.kind, len(series)) for series in theirs.series] == [
            (kind, frames[..., 0, 0].size)
        ]
        assert_array_equal(theirs.asarray().reshape(frames.shape), frames)
        assert_array_equal(np.asarray(ours).reshape(frames.shape), frames)
        assert ours.shape[ours.axes.index("T")] == len(frames)


@every_kind
@every_layout
@pytest.mark.parametrize("count", [1, 3, 7])
def test_it_writes_what_the_fixed_one_does(path, kind, layout, count, device):
    options = KINDS[kind] | LAYOUTS[layout] | {"axes": "TCYX", "device": device}
    options["metadata"] = {"channel_names": ["a", "b"]}
    with wx.TiffWriter(path, (None, *MOVIE.shape[1:]), "uint16", **options) as writer:
        writer.append(MOVIE[0, 0, :20])
        writer.append(MOVIE[0, 0, 20:])
        writer.append(MOVIE[0, 1])
        if count > 1:
            writer.append(MOVIE[1])
            writer.append(MOVIE[2:count])
        assert not path.exists()
    assert_holds(path, MOVIE[:count], kind)
    wx.write(fixed := path.with_name("fixed.tif"), MOVIE[:count], **options)
    assert wx.open(path).metadata == wx.open(fixed).metadata


@pytest.mark.parametrize("keep_partial", [False, True])
def test_tiles_levels_and_colours(path, keep_partial, device):
    frames = MOVIE[:3, 0, ..., None].repeat(3, -1).astype(np.uint8)
    options = {"tile": (16, 16), "levels": 2, "compression": "deflate", "device": device}
    with wx.TiffWriter(
        path, (None, 37, 45, 3), "uint8", keep_partial=keep_partial, **options
    ) as writer:
        for frame in frames:
            writer.append(frame)
    wx.write(fixed := path.with_name("fixed.tif"), frames, **options)
    for level in range(2):
        assert_array_equal(tifffile.imread(path, level=level), tifffile.imread(fixed, level=level))


def test_what_cannot_grow(path):
    for shape, options, message in [
        ((3, None, 8), {}, "only the first axis"),
        ((None, 8), {}, "first axis of pages"),
        ((None, 8, 8), {"cog": True}, "first axis of pages|COG"),
        ((None, 64, 64), {"levels": 2, "tile": (16, 16)}, "levels need a compression"),
    ]:
        with pytest.raises(ValueError, match=message):
            wx.TiffWriter(path, shape, "uint8", device="cpu", **options)
    for blocks in [], [MOVIE[0], MOVIE[1, 0]]:
        writer = wx.TiffWriter(path, (None, *MOVIE.shape[1:]), "uint16", device="cpu")
        for block in blocks:
            writer.append(block)
        with pytest.raises(ValueError):
            writer.close()
    assert not os.listdir(path.parent)


@every_kind
@every_layout
@pytest.mark.parametrize("length", [None, 50])
def test_an_exception_keeps_the_complete_frames(path, kind, layout, length, device):
    path.write_bytes(b"old")
    options = KINDS[kind] | LAYOUTS[layout] | {"axes": "TCYX", "device": device}
    writer = wx.TiffWriter(path, (length, *MOVIE.shape[1:]), "uint16", keep_partial=True, **options)
    with pytest.raises(KeyboardInterrupt), writer:
        writer.append(MOVIE[0, 0])
        assert path.read_bytes() == b"old"
        writer.append(MOVIE[0, 1])
        for count in range(1, 5):
            assert_holds(path, MOVIE[:count], kind)
            writer.append(MOVIE[count])
        writer.append(MOVIE[5, 0])
        raise KeyboardInterrupt
    assert_holds(path, MOVIE[:5], kind)
    assert os.listdir(path.parent) == [path.name]
    assert path.stat().st_size < 2 * MOVIE.nbytes


def test_without_the_option_an_exception_keeps_the_old_file(path):
    path.write_bytes(b"old")
    with (
        pytest.raises(KeyError),
        wx.TiffWriter(path, (None, 37, 45), "uint16", device="cpu") as writer,
    ):
        writer.append(MOVIE[0])
        raise KeyError
    assert (os.listdir(path.parent), path.read_bytes()) == ([path.name], b"old")


@every_kind
def test_the_directories_move_out_of_the_way_of_the_frames(path, kind):
    frames = np.random.default_rng(1).integers(0, 256, (6, 1500, 1500), np.uint8)
    options = KINDS[kind] | {"axes": "TYX", "device": "cpu", "keep_partial": True}
    with wx.TiffWriter(path, (None, 1500, 1500), "uint8", **options) as writer:
        for count, frame in enumerate(frames, 1):
            writer.append(frame)
            assert_holds(path, frames[:count], kind)
    assert_holds(path, frames, kind)


RECORDER = """
import sys, numpy as np, warpix as wx
options = {sys.argv[2]: True} if sys.argv[2] != "shaped" else {}
with wx.TiffWriter(sys.argv[1], (None, 2, 64, 64), "uint16", axes="TCYX", keep_partial=True,
                   device="cpu", **options) as writer:
    for number in range(20_000):
        writer.append(np.full((2, 64, 64), number, "uint16"))
        if number == 600:
            print(flush=True)
    input()
"""


@every_kind
def test_a_kill_keeps_the_complete_frames(path, kind):
    command = [sys.executable, "-c", RECORDER, path, kind]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        time.sleep(0.005)
        child.kill()
    assert child.returncode == -signal.SIGKILL
    count = len(wx.open(path))
    assert count > 600
    frames = np.arange(count, dtype=np.uint16)[:, None, None, None]
    assert_holds(path, np.broadcast_to(frames, (count, 2, 64, 64)), kind)
    assert os.listdir(path.parent) == [path.name]

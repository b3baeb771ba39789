"""The PackBits kernel, on streams that are written run by run and on libtiff's."""

import random

import numpy as np
import pytest

import warpix as wx
from support import tiffs
from support.checks import difference

NO_OPERATION = 128
# The kernel takes this much input at once.
WINDOW = 4096


def runs(rng, headers):
    """A stream with these headers, and its output."""
    stream, data = bytearray(), bytearray()
    for header in headers:
        stored = rng.randbytes(header + 1 if header < NO_OPERATION else int(header > NO_OPERATION))
        stream += bytes([header]) + stored
        data += stored if header < NO_OPERATION else stored * (257 - header)
    return bytes(stream), bytes(data)


def file_of(stream, size):
    return tiffs.tiff(tiffs.Page(tiffs.layout_tags((1, 1, size, 1), "u1", "packbits"), [stream]))


def check_all(cases, device):
    """Each case is a stream and its output. All go into one call."""
    files = [file_of(stream, len(data)) for stream, data in cases]
    batch = wx.read_batch(files, device=device, fallback=False)
    for index, (image, (_, data)) in enumerate(zip(batch, cases, strict=True)):
        want = np.frombuffer(data, np.uint8)[None]
        assert (index, image.route, difference(image, want)) == (index, "gpu", None)


def test_libtiffs_streams(cuda):
    rng = np.random.default_rng(0)
    contents = [
        *(rng.bytes(size) for size in (1, 2, 15, 16, 17, 129, 20_000)),
        rng.integers(0, 2, 20_000, "u1").tobytes(),
        np.repeat(rng.integers(0, 9, 900, "u1"), rng.integers(1, 900, 900)).tobytes(),
    ]
    check_all([(tiffs.compress(data, "packbits"), data) for data in contents], cuda)


@pytest.mark.parametrize(
    "headers",
    [
        pytest.param([*range(256)] * 2, id="every header"),
        pytest.param([127] * 100, id="longest literals"),
        pytest.param([129] * 5000, id="longest repeats"),
        pytest.param([0] * 5000, id="shortest literals"),
        pytest.param([255, NO_OPERATION, 0] * 2000, id="no-operations between"),
        pytest.param([3, *[NO_OPERATION] * 3 * WINDOW, 200], id="windows without output"),
    ],
)
def test_extreme_streams(cuda, headers):
    check_all([runs(random.Random(1), headers)], cuda)


def test_runs_that_cross_a_windows_end(cuda):
    rng, gaps = random.Random(2), range(WINDOW - 18, WINDOW + 2)
    ends = [[127, 5], [129, 5]]
    check_all([runs(rng, [NO_OPERATION] * gap + end) for gap in gaps for end in ends], cuda)


def test_random_streams(cuda):
    rng = random.Random(3)
    choices = [range(256), range(124, 132), [0, 1, 2, 253, 254, 255]] * 5
    check_all([runs(rng, [0, *rng.choices(c, k=rng.randrange(3000))]) for c in choices], cuda)


@pytest.mark.parametrize("last", [100, 156], ids=["literal", "repeat"])
def test_the_last_run_may_overshoot(cuda, last):
    stream, data = runs(random.Random(4), [127] * 40 + [last])
    cases = [(stream, data[:size]) for size in (1, 130, len(data) - 100, len(data) - 1)]
    check_all([*cases, (stream + b"\x7fjunk", data)], cuda)


def test_only_the_needed_bytes_of_a_literal_run_must_be_there(cuda):
    check_all([(b"\x09abc", b"abc")], cuda)


@pytest.mark.parametrize(
    "stream", [b"\x80", b"\x03abc", b"\x02abc", b"\x02abc\xff", b"\x02abc\x00", b"\xfea\x80"]
)
def test_short_streams(cuda, stream):
    with pytest.raises(wx.CorruptError):
        wx.read(file_of(stream, 4), device=cuda, fallback=False)

"""The PackBits encoders of both routes, against libtiff's encoder and other readers."""

import numpy as np
import pytest

from support.encoded_chunks import CONTENTS, checked_strip, content, libtiff_strip, runs


def run_ends(strip):
    at, produced, ends = 0, 0, set()
    while at < len(strip):
        header = strip[at]
        assert header != 128
        produced += header + 1 if header < 128 else 257 - header
        at += header + 2 if header < 128 else 2
        ends.add(produced)
    assert at == len(strip)
    return ends


def check(rows, device):
    strip = checked_strip(rows, "packbits", device, read_back=True)
    ends = run_ends(strip)
    assert max(ends) == rows.size
    assert ends >= set(range(rows.shape[1], rows.size, rows.shape[1])), "a run crosses a row"
    assert len(strip) <= 1.03 * len(libtiff_strip(rows, "packbits"))


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (700, 3), (9, 129), (2, 4097)])
def test_small_chunks(device, shape):
    rng = np.random.default_rng(0)
    for longest in (1, 3, 5000):
        check(runs(rng, shape[0] * shape[1], longest).reshape(shape), device)


@pytest.mark.parametrize("width", [1, 127, 128, 130, 1023, 1024, 1025, 4096, 8193, 140000])
def test_rows_of_any_width(device, width):
    rng, height = np.random.default_rng(width), 140000 // width
    for longest in (1, 2, 4, 300):
        check(runs(rng, height * width, longest).reshape(height, width), device)


def test_runs_at_the_limits_of_a_header(device):
    rows = np.tile(np.arange(400).astype("u1"), (64, 1))
    for index, row in enumerate(rows):
        start, length = 124 + index % 8, (2, 3, 4, 127, 128, 129, 130, 257)[index // 8]
        row[start : start + length] = 7
    check(rows, device)


@pytest.mark.parametrize("name", CONTENTS)
def test_size_is_near_libtiffs(device, name):
    check(content(name), device)

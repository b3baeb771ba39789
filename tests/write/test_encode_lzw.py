"""The LZW encoders of both routes, against libtiff's encoder and other readers."""

import numpy as np
import pytest

from support.encoded_chunks import CONTENTS, checked_strip, content, libtiff_strip, runs

PIECE = 44000
# After these many codes, the next is wider or a clear.
STEPS = (254, 766, 1790, 3836, 2 * 3836)


def unrepeated(size):
    """No pair of bytes comes twice in 32768, so each byte takes a code."""
    at = np.arange(size)
    return (at * (2 * (at // 256) + 1)).astype("u1")


def assert_as_libtiff(data, device):
    """Below 10000 bytes, libtiff clears only when its table is full."""
    assert checked_strip(data, "lzw", device) == libtiff_strip(data, "lzw")


@pytest.mark.parametrize("size", [1, 2, 7, 8, 9, 31, 32, 33, 1500])
def test_small_chunks(device, size):
    for values in (1, 2, 256):
        assert_as_libtiff(np.random.default_rng(size).integers(0, values, size, np.uint8), device)


def test_small_pieces_are_joined(device):
    data = np.zeros(PIECE + 1, "u1")
    data[::5000] = 7
    assert len(checked_strip(data, "lzw", device)) < 1.03 * len(libtiff_strip(data, "lzw"))


@pytest.mark.parametrize("step", STEPS)
def test_the_end_has_the_right_width(device, step):
    for size in (step - 1, step, step + 1):
        data = unrepeated(size)
        strip = checked_strip(data, "lzw", device, read_back=True)
        # libtiff clears a full table even if only the end follows.
        assert strip == libtiff_strip(data, "lzw") or size % 3836 == 0


def test_strings_of_any_length_are_matched_as_libtiff_does(device):
    rng = np.random.default_rng(1)
    for _ in range(12):
        size = int(rng.integers(2000, 9900))
        assert_as_libtiff(runs(rng, size, rng.choice([1, 4, 40, 900]), rng.choice([2, 9])), device)
        periodic = np.resize(rng.integers(0, 4, rng.integers(1, 14), np.uint8), size)
        periodic[rng.integers(0, size, rng.integers(30))] = 200
        assert_as_libtiff(periodic, device)


@pytest.mark.parametrize("size", [PIECE, PIECE + 1, 2 * PIECE - 1, 2 * PIECE + 1])
def test_chunks_at_the_size_of_pieces(device, size):
    checked_strip(runs(np.random.default_rng(size), size, 2), "lzw", device, read_back=True)


@pytest.mark.parametrize("codes", [6 * 3836 + step for step in (0, 1, 253, 254, 766, 1790)])
def test_the_clear_between_pieces_has_the_right_width(device, codes):
    checked_strip(unrepeated(2 * codes), "lzw", device, read_back=True)


def test_noise_and_runs_in_one_strip(device):
    rng = np.random.default_rng(2)
    parts = [runs(rng, 70001, longest) for longest in (5000, 1, 300, 70001, 9, 2, 5000)]
    checked_strip(np.concatenate(parts), "lzw", device, read_back=True)


def test_a_strip_of_many_pieces(device):
    data = np.zeros(70 * PIECE, "u1")
    rng = np.random.default_rng(3)
    for start in (0, 31 * PIECE, 40 * PIECE, 69 * PIECE):
        data[start : start + PIECE] = runs(rng, PIECE, 1)
    checked_strip(data, "lzw", device, read_back=True)


@pytest.mark.parametrize("name", CONTENTS)
def test_size_is_near_libtiffs(device, name):
    rows = content(name)
    assert len(checked_strip(rows, "lzw", device)) <= 1.03 * len(libtiff_strip(rows, "lzw"))

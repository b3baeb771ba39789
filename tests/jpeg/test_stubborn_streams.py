"""Huffman streams that fall into step late or never, each over many tiles of entropy data."""

import functools

import pytest

from support.checks import check, check_batch
from support.images import jpeg, picture
from support.samples import STUBBORN


@functools.cache
def stream(name, length):
    return STUBBORN[name](length)


@pytest.mark.parametrize("name", STUBBORN)
def test_alone(cuda, name):
    assert len(stream(name, 256)) > 20_000
    check(stream(name, 256), cuda)


def test_among_ordinary_files(device):
    files = {}
    for seed, name in enumerate(STUBBORN):
        files[name] = stream(name, 96)
        files[f"after {name}"] = jpeg(picture(60, 80, seed=seed))
    check_batch(files, device)


@pytest.mark.parametrize("name", STUBBORN)
def test_large(real_gpu, name):
    check(stream(name, 640), real_gpu)


def test_many_at_once(real_gpu):
    """More thread blocks than the GPU runs at a time, so some wait for others to start."""
    check_batch([stream(name, 256) for name in STUBBORN] * 8, real_gpu)

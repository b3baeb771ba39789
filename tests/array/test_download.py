"""Results on their way from a GPU to the host, in pieces on several threads."""

import numpy as np
import pytest

import warpix as wx
from support import tiffs
from support.checks import assert_same


def noise(seed, *shape):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


@pytest.fixture(params=[1 << 20, 1 << 30])
def scratch_limit(request):
    before = wx.scratch_limit()
    wx.set_scratch_limit(request.param)
    yield request.param
    wx.set_scratch_limit(before)


@pytest.mark.parametrize("size", [0, 1, (4 << 20) - 1, (9 << 20) + 5])
def test_an_array_of_any_size(cuda, scratch_limit, size):
    values = noise(size, size)
    assert_same(wx.asarray(values, device=cuda), values)
    assert wx.scratch_size() <= scratch_limit


@pytest.mark.parametrize("stack", [False, True])
def test_a_batch_with_bad_files_as_numpy_arrays(cuda, stack):
    """Twenty files make two groups, and so two allocations."""
    images = [noise(seed, 300 + seed * (not stack), 700) for seed in range(20)]
    files = [tiffs.tiff(tiffs.page(pixels)) for pixels in images]
    files[0], files[17] = b"?", files[17][:9000]
    batch = wx.read_batch(files, device=cuda, to="numpy", stack=stack, on_error="collect")
    assert list(batch.errors) == [0, 17] and batch.routes.count("gpu") == 18
    for index in set(range(20)) - {0, 17}:
        assert_same(batch[index], images[index])

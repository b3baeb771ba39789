"""A short tour of sources in GPU memory, for compute-sanitizer: few calls, small files.

compute-sanitizer --error-exitcode 1 python -m pytest THIS_FILE
"""

import warpix as wx
from support.checks import assert_same
from support.resident import jpegs, on_gpu, pack, tiff_files


def test_files_that_end_with_their_allocations(cuda):
    cases = [*jpegs().values(), *tiff_files().values()]
    batch = wx.read_batch([on_gpu(data, shift) for shift, (data, _) in enumerate(cases)])
    for image, (_, want) in zip(batch, cases, strict=True):
        assert_same(image, want)


def test_a_packed_buffer_with_cut_files(cuda):
    data, want = jpegs()["restarts"]
    buffer, spans = pack([data[:1], data, data[:300], tiff_files()["lzw"][0][:-9], data[:-100]])
    batch = wx.read_batch(on_gpu(buffer, 3), **spans, on_error="collect")
    assert_same(batch[1], want)
    assert {0, 2, 4} <= batch.errors.keys()
    assert not any(isinstance(error, wx.DeviceError) for error in batch.errors.values())

"""Everything that warpix does on a GPU, to be run while a CUDA graph is being captured."""

import numpy as np

import warpix as wx

from . import tiffs
from .checks import assert_same
from .images import jpeg, picture, pillow

DATA = jpeg(picture(96, 128))
PIXELS = pillow(DATA)


def _read():
    assert_same(wx.read(DATA, device="cuda", fallback=False), PIXELS)
    files = [DATA, jpeg(picture(96, 128), cpu_only=True), DATA[:-99]]
    wx.read_batch(files, device="cuda", stack=True, resize=(20, 20), on_error="collect")
    data = tiffs.tiff(tiffs.page(PIXELS, "lzw", tile=(32, 32)))
    assert_same(wx.read(data, device="cuda", dtype="float32"), PIXELS.astype(np.float32))


def _use_own_arrays():
    """A shared array is assumed to be in use on the default stream."""
    for share in False, True:
        source, out = wx.read_bytes(DATA, device="cuda"), wx.asarray(PIXELS * 0, device="cuda")
        if share:
            source.__dlpack__(), out.__dlpack__()
        assert_same(wx.read(source, out=out), PIXELS)
        assert wx.info(source).shape == PIXELS.shape
        assert_same(wx.read(wx.encode(out, "tiff", compression="lzw"), device="cpu"), PIXELS)


def _follow_the_default_stream():
    assert_same(wx.read(DATA, device="cuda", stream=0), PIXELS)


def _drop_shared_arrays():
    for stream in None, 2, -1:
        wx.read(DATA, device="cuda").__dlpack__(stream=stream)
    assert wx.read(DATA, device="cuda").__cuda_array_interface__
    wx.release_scratch()


def _drop_textures():
    image = wx.read(DATA, device="cuda", mode="RGBA")
    image.to_texture().close()
    image.to_texture()


ACTIONS = {
    action.__name__[1:]: action
    for action in (
        _read,
        _use_own_arrays,
        _follow_the_default_stream,
        _drop_shared_arrays,
        _drop_textures,
    )
}

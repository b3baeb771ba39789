"""Encoding the arrays of CuPy and JAX, and PyTorch's on a GPU."""

import io
import time
from types import SimpleNamespace

import numpy as np
import pytest

import warpix as wx
from interop.test_framework_sources import framework  # noqa: F401
from support.checks import assert_same
from support.encoding import assert_same_file
from support.images import jpeg, picture
from support.tiff_samples import values

tifffile = pytest.importorskip("tifffile")

PIXELS = picture(96, 128)
WANT = jpeg(PIXELS)


def test_every_call(framework, tmp_path):  # noqa: F811
    name, upload = framework
    image = upload(PIXELS)
    images = [
        image,
        upload(PIXELS.repeat(2, 1))[:, ::2],
        upload(np.pad(PIXELS, 1))[1:-1, 1:-1, 1:-1],
    ]
    for batch in (images, iter(images), upload(np.stack([PIXELS] * 3))):
        assert wx.encode_batch(batch, "jpeg", fallback=False) == [WANT] * 3
    for file in (
        wx.encode(image, "jpeg", to=name),
        *wx.encode_batch(iter(images), "jpeg", to=name),
    ):
        assert type(file) is type(image) and wx.asarray(file).device == "cuda:0"
        assert_same_file(file, WANT)

    stacks = [values((2, 20, 30), dtype) for dtype in ("i2", "f4", "f2", "c8")]
    files = wx.encode_batch([upload(stack) for stack in stacks], "tiff")
    for stack, file in zip(stacks, files, strict=True):
        assert_same(tifffile.imread(io.BytesIO(file)), stack)
    with wx.TiffWriter(tmp_path / "a.tif", (2, *image.shape), image.dtype) as writer:
        writer.append(images[1])
        writer.append(images[2])
    assert_same(tifffile.imread(tmp_path / "a.tif"), np.stack([PIXELS] * 2))


def test_many_arrays_are_borrowed_quickly(framework):  # noqa: F811
    name, upload = framework
    if name == "jax":
        pytest.skip("JAX arrays go through DLPack's Python protocol")

    def least_time(images):
        times = []
        for _ in range(9):
            start = time.perf_counter()
            with pytest.raises(TypeError, match="image 1024"):
                wx.encode_batch([*images, None], "jpeg")
            times.append(time.perf_counter() - start)
        return min(times)

    images = list(upload(np.zeros((1024, 8, 8, 3), np.uint8)))
    # These offer only DLPack's Python protocol.
    plain = [
        SimpleNamespace(__dlpack__=image.__dlpack__, __dlpack_device__=image.__dlpack_device__)
        for image in images
    ]
    direct, through_python = least_time(images), least_time(plain)
    print(f"{name}: {direct * 1e3:.3f} ms for 1,024 arrays, against {through_python * 1e3:.3f} ms")
    assert direct < through_python / 2


def test_jax_on_any_device():
    jax = pytest.importorskip("jax")
    assert wx.encode(jax.numpy.asarray(PIXELS), "jpeg") == WANT
    file = wx.encode(PIXELS, "jpeg", to="jax")
    assert isinstance(file, jax.Array)
    assert_same_file(file, WANT)


@pytest.mark.parametrize("current", [True, False])
def test_cupys_busy_stream(real_gpu, current):
    cupy = pytest.importorskip("cupy")
    from interop.test_interop_cupy import on_busy_streams

    content = cupy.array(PIXELS)

    def scenario(stream, spin):
        image = cupy.zeros_like(content)
        cupy.cuda.runtime.deviceSynchronize()
        with stream:
            spin()
            image[:] = content
        was_busy = not stream.done
        with stream if current else cupy.cuda.Stream.null:
            assert_same_file(wx.encode(image, "jpeg", stream=None if current else stream), WANT)
        return was_busy

    on_busy_streams(cupy, scenario)


@pytest.mark.parametrize("file_format", ["jpeg", "tiff"])
def test_torchs_busy_stream(torch_gpu, file_format):
    import torch

    from pytorch.test_interop_torch import on_busy_streams

    content = torch.from_numpy(PIXELS).cuda()
    want = wx.encode(content, file_format)

    def scenario(stream, spin):
        image = torch.zeros_like(content)
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            spin()
            image.copy_(content)
            was_busy = not stream.query()
            assert_same_file(wx.encode_batch([image], file_format)[0], want)
        return was_busy

    on_busy_streams(torch, scenario)

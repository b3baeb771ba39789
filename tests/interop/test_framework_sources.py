"""CuPy, PyTorch and JAX arrays as sources. All of it needs a real GPU."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import warpix as wx
from support.checks import assert_same
from support.images import jpeg, picture, pillow
from support.resident import pack, tiff_files

DATA = jpeg(picture(96, 128))
PIXELS = pillow(DATA)
BYTES = np.frombuffer(DATA, np.uint8).copy()


@pytest.fixture(params=["cupy", "torch", "jax"])
def framework(request, real_gpu):
    """Its name, and how it takes a NumPy array to the GPU."""
    module = pytest.importorskip(request.param)
    if request.param == "torch":
        request.getfixturevalue("torch_gpu")
        return "torch", lambda array: module.from_numpy(array.copy()).cuda()
    if request.param == "jax" and module.default_backend() != "gpu":
        pytest.skip("this JAX has no CUDA")
    return request.param, module.device_put if request.param == "jax" else module.array


def test_every_call(framework):
    name, upload = framework
    for data, want in ((DATA, PIXELS), tiff_files()["lzw"]):
        host = np.frombuffer(data, np.uint8)
        sources = [upload(host), upload(np.pad(host, 3))[3:-3], upload(host.repeat(2))[::2]]
        for image in (*wx.read_batch(sources), *wx.read_batch(iter(sources), to=name)):
            assert_same(wx.asarray(image), want)
        for source in sources:
            assert_same(wx.read(source, device="cpu"), want)
            assert_same(wx.open(source)[5:9], want[5:9])
            assert wx.info(source).shape == want.shape
        assert_same(wx.asarray(wx.read_bytes(data, 3, 99, to=name)), host[3:102])


def test_packed(framework):
    _, upload = framework
    buffer, spans = pack([DATA] * 3)
    spans = {name: upload(np.int32(values)) for name, values in spans.items()}
    batch = wx.read_batch(upload(np.frombuffer(buffer, np.uint8)), **spans, stack=True)
    assert_same(batch.stacked, np.stack([PIXELS] * 3))


def test_the_loader(framework, torch_gpu):
    _, upload = framework
    ((images, _),) = wx.torch.Loader([(upload(BYTES), 0)] * 2, 2)
    assert_same(images[1].permute(1, 2, 0).cpu().numpy(), PIXELS)


def test_wrong_arrays(framework):
    _, upload = framework
    for wrong in (BYTES[None], BYTES.view(np.int8)):
        with pytest.raises(TypeError, match="1-D uint8"):
            wx.read_batch([upload(BYTES), upload(wrong)])
    with pytest.raises(wx.CorruptError, match="empty"):
        wx.read(upload(BYTES[:0]))


@pytest.mark.parametrize("step", [1, 2])
@pytest.mark.parametrize("current", [True, False])
def test_cupys_busy_stream(real_gpu, step, current):
    cupy = pytest.importorskip("cupy")
    from interop.test_interop_cupy import on_busy_streams

    content = cupy.array(BYTES)

    def scenario(stream, spin):
        source = cupy.zeros(len(DATA) * step, np.uint8)[::step]
        cupy.cuda.runtime.deviceSynchronize()
        with stream:
            spin()
            source[:] = content
        was_busy = not stream.done
        with stream if current else cupy.cuda.Stream.null:
            image = wx.read_batch([source], stream=None if current else stream)[0]
        assert_same(image, PIXELS)
        return was_busy

    on_busy_streams(cupy, scenario)


def test_torchs_busy_stream(torch_gpu):
    import torch

    from pytorch.test_interop_torch import on_busy_streams
    from warpix.torch import decode_jpeg

    content = torch.from_numpy(BYTES).cuda()

    def scenario(stream, spin):
        source = torch.zeros_like(content)
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            spin()
            source.copy_(content)
            was_busy = not stream.query()
            assert_same(wx.read_batch([source])[0], PIXELS)
        return was_busy

    on_busy_streams(torch, scenario)
    for device in ("cpu", "cuda"):
        assert_same(decode_jpeg([content], device=device)[0].permute(1, 2, 0).cpu().numpy(), PIXELS)


def test_the_cufile_example(real_gpu, tmp_path):
    pytest.importorskip("cupy")
    (tmp_path / "a.jpg").write_bytes(DATA)
    example = Path(__file__).resolve().parents[2] / "examples/cufile_decode.py"
    command = [sys.executable, example, tmp_path / "a.jpg"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert result.returncode == 0, result.stderr
    assert f"{len(DATA)} bytes, 128 x 96" in result.stdout
    means = [float(word) for word in result.stdout.split()[-3:]]
    np.testing.assert_allclose(means, PIXELS.mean((0, 1)), atol=1e-4)

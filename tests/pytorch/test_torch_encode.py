"""Encoding PyTorch's tensors."""

import numpy as np
import pytest

import warpix as wx
from support.checks import assert_same
from support.encoding import assert_same_file
from support.images import jpeg, picture, pillow

torch = pytest.importorskip("torch")

PIXELS = picture(24, 40)


def test_tensors_in_and_out(torch_device):
    planes = torch.from_numpy(PIXELS).to(torch_device).permute(2, 0, 1)
    for batch in ([planes, planes.contiguous()], iter([planes] * 2), planes.expand(2, -1, -1, -1)):
        assert wx.encode_batch(batch, "jpeg", layout="CHW") == [jpeg(PIXELS)] * 2
    file = wx.encode(planes, "jpeg", layout="CHW", to="torch", device=torch_device)
    assert (file.device.type, file.dtype) == (torch_device, torch.uint8)
    assert_same_file(file, jpeg(PIXELS))


def test_what_pytorch_does_lazily(torch_device):
    grey = PIXELS[..., 0].astype(np.float32)
    tensor = torch.from_numpy(grey).to(torch_device)
    negated = torch.complex(tensor, -tensor).conj().imag
    assert negated.is_neg()
    tensors = [negated, tensor.clone().requires_grad_(), torch.nn.Parameter(tensor)]
    for batch in (tensors, iter(tensors)):
        for file in wx.encode_batch(batch, "tiff"):
            assert_same(pillow(file), grey)

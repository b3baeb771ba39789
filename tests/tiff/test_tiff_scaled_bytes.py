"""8-bit samples are scaled by a table as they are placed. Other reads take a pass of their own."""

import io

import numpy as np
import pytest
import tifffile

import warpix as wx
from support.checks import assert_same
from support.oracle import converted, window

PIXELS = np.random.default_rng(0).integers(0, 256, (40, 50, 5), np.uint8)


@pytest.mark.parametrize("planar", ["contig", "separate"])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("layout", ["HWC", "CHW"])
@pytest.mark.parametrize("fill", [255, 114.5, -1])
def test_any_choice_of_channels_with_a_fill(device, planar, dtype, layout, fill):
    stored = PIXELS if planar == "contig" else PIXELS.transpose(2, 0, 1)
    file = io.BytesIO()
    tifffile.imwrite(file, stored, photometric="minisblack", planarconfig=planar, tile=(16, 32))
    region = (-2, 7, 30, 50)
    for chosen in (np.s_[:], np.s_[:3], np.s_[3::-1], np.s_[::2]):
        pixels = PIXELS[..., chosen]
        index = (..., chosen) if planar == "contig" else chosen
        for mean in (0.3, tuple(np.linspace(0.1, 0.5, pixels.shape[2]))):
            values = {"mean": mean, "std": 0.2, "dtype": dtype}
            got = wx.read(
                file.getvalue(),
                index=index,
                region=region,
                fill=fill,
                layout=layout,
                device=device,
                **values,
            )
            want = converted(window(pixels.astype("f4"), region, fill), bits=8, **values)
            assert_same(got, want if layout == "HWC" else want.transpose(2, 0, 1))

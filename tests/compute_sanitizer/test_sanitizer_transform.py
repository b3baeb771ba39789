"""A short tour of the ops and pads, for compute-sanitizer: few calls, small images."""

import random

import numpy as np

import warpix as wx
from support import ops as oracle
from support.checks import assert_same
from support.oracle import window


def test_every_op_in_one_batch_with_a_pad(cuda):
    rng = random.Random(0)
    names = oracle.NAMES + ["affine"] * 12
    images = [oracle.random_pixels(rng, 1 + i % 4) for i in range(len(names))]
    chains = [
        (oracle.random_step(rng, pixels.shape, name), oracle.random_step(rng, pixels.shape))
        for pixels, name in zip(images, names, strict=True)
    ]
    options = {"flip": True, "pad": (71, 73), "pad_at": "top_left", "fill": 9}
    batch = wx.transform(images, input_layout="HWC", ops=chains, device=cuda, **options)
    for got, pixels, chain in zip(batch, images, chains, strict=True):
        want = np.atleast_3d(oracle.by_pillow(pixels[:, ::-1], chain))
        assert_same(got, window(want, (0, 0, 71, 73), 9))

"""A short tour of cropping and resizing, for compute-sanitizer: few calls, small files.

compute-sanitizer --tool racecheck --error-exitcode 1 python -m pytest THIS_FILE
"""

import random

import numpy as np
from PIL import Image

from support import segments as seg
from support import tiffs
from support.images import jpeg, noise, picture
from support.resizing import FILTERS, check_cases, check_files, transformed, with_random_steps
from support.samples import colour_spaces
from support.tiff_samples import by_pillow


def test_jpeg_crops_and_resizes(cuda):
    files = [*colour_spaces().values(), seg.prepend(jpeg(picture(70, 90)), seg.exif(6))]
    pairs = with_random_steps(random.Random(0), files, 3, orient=True, outside=True)
    check_files(pairs, cuda, orient=True, fill=9)


def test_a_models_input_from_both_routes(cuda):
    steps = {"region": (17, 33, 60, 101), "resize": (40, 72), "flip": True}
    files = [
        jpeg(picture(90, 150), **how) for how in ({}, {"progressive": True}, {"cpu_only": True})
    ]
    options = {"mean": 0.5, "std": 0.25, "dtype": "float16", "layout": "CHW"}
    check_files([(data, steps) for data in files], cuda, fallback=True, **options)


def test_extreme_ratios(cuda):
    sizes = [((2, 1500), (3, 2)), ((1500, 2), (2, 3)), ((1, 1), (40, 70)), ((90, 20), (9, 19))]
    pairs = [
        (jpeg(noise(*size)), {"resize": wanted, "interpolation": name})
        for (size, wanted), name in zip(sizes * 2, FILTERS + FILTERS[::-1], strict=True)
    ]
    check_files(pairs, cuda)


def test_tiff_alpha_and_deep_samples(cuda):
    steps = {"resize": (13, 45), "interpolation": "bicubic", "center_crop": (16, 40), "flip": True}
    clear = noise(30, 34, 4)
    deep = np.random.default_rng(0).integers(0, 65536, (30, 34, 3), "u2")
    cases = [
        (by_pillow(Image.fromarray(clear)), steps, transformed(clear, "RGBA", **steps)),
        (tiffs.tiff(tiffs.page(deep, tile=(16, 16))), steps, transformed(deep, **steps)),
    ]
    check_cases(cases, cuda)

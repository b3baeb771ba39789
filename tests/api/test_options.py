"""Every reading option against Pillow and NumPy, through our kernels and through the codec."""

import random
import struct

import numpy as np
import pytest

import warpix as wx
from support import segments as seg
from support.checks import assert_same, check, check_batch
from support.images import jpeg, picture
from support.oracle import expected
from support.samples import colour_spaces

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
INTEGERS = ["uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64"]
FLOATS = ["float16", "float32", "float64"]

# Flat units keep their value, so this holds each of the 256 samples in every channel.
_LEVELS = np.arange(256, dtype=np.uint8).reshape(16, 16).repeat(8, 0).repeat(8, 1)
_RAMP = np.dstack([_LEVELS, _LEVELS.T, 255 - _LEVELS])
RAMP = jpeg(_RAMP, quality=100, subsampling=0, keep_rgb=True)
CPU_RAMP = jpeg(_RAMP, quality=100, subsampling=0, keep_rgb=True, cpu_only=True)


def check_ramps(device, **options):
    """On a GPU, the second file is decoded on the CPU and must end up the same."""
    check(RAMP, device, **options)
    check(CPU_RAMP, device, fallback=True, **options)


def test_the_ramp_holds_every_value():
    assert_same(expected(RAMP), _RAMP)


@pytest.mark.parametrize("layout", [None, "HWC", "CHW"])
@pytest.mark.parametrize("mode", [None, "L", "RGB", "RGBA"])
def test_mode_and_layout_from_each_colour_space(device, mode, layout):
    check_batch(colour_spaces(), device, mode=mode, layout=layout)
    cpu_only = [jpeg(picture(27, 45, channels), cpu_only=True) for channels in (1, 3, 4)]
    check_batch(cpu_only, device, fallback=True, mode=mode, layout=layout)


@pytest.mark.parametrize("layout", [None, "CHW"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orient(device, orientation, layout):
    plain = [*colour_spaces().values(), jpeg(picture(70, 300)), jpeg(picture(1, 9))]
    files = [seg.prepend(f, seg.exif(orientation, "<>"[i % 2])) for i, f in enumerate(plain)]
    assert {wx.info(data).orientation for data in files} == {orientation}
    check_batch(files, device, orient=True, layout=layout)
    check(files[2], device, layout=layout)
    cpu_only = seg.prepend(jpeg(picture(27, 45), cpu_only=True), seg.exif(orientation))
    check(cpu_only, device, fallback=True, orient=True, layout=layout)


def _exif_entry(kind, count=1, tag=274, label=b"Exif\0\0", magic=b"II*\0"):
    directory = struct.pack("<IHHHIII", 8, 1, tag, kind, count, 6, 0)
    return seg.segment(seg.APP1, label + magic + directory)


XMP = seg.segment(seg.APP1, b'http://ns.adobe.com/xap/1.0/\0<a tiff:Orientation="8"/>')
METADATA = {
    "XMP alone": ([XMP], 8),
    "EXIF before XMP": ([XMP, seg.exif(6)], 6),
    "EXIF's 0 before XMP": ([seg.exif(0), XMP], 1),
    "EXIF without the tag": ([_exif_entry(3, tag=256), XMP], 8),
    "a tag without values": ([_exif_entry(3, count=0), XMP], 8),
    "a second EXIF segment": ([_exif_entry(3, tag=256), seg.exif(6)], 1),
    "a repeated label": ([_exif_entry(3, label=b"Exif\0\0" * 2)], 6),
    "not a TIFF header": ([_exif_entry(3, magic=b"II\1\0")], 1),
    "a swapped TIFF header": ([_exif_entry(3, magic=b"II\0*")], 6),
    **{f"type {kind}": ([_exif_entry(kind)], 6) for kind in (3, 4, 6, 8, 9)},
    **{f"type {kind}": ([_exif_entry(kind)], 1) for kind in (1, 2, 5, 7)},
}


@pytest.mark.parametrize("name", METADATA)
def test_odd_metadata_is_read_as_pillow_reads_it(device, name):
    segments, orientation = METADATA[name]
    data = seg.prepend(jpeg(picture(10, 20)), *segments)
    assert wx.info(data).orientation == orientation
    check(data, device, orient=True)


@pytest.mark.parametrize("orientation", [0, 9, 65535])
def test_a_meaningless_orientation_is_ignored(device, orientation):
    data = seg.prepend(jpeg(picture(10, 20)), seg.exif(orientation))
    assert wx.info(data).orientation == 1
    check(data, device, orient=True)


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
def test_dtype_alone_keeps_the_values(device, dtype):
    check_ramps(device, dtype=dtype)


@pytest.mark.parametrize("dtype", [None, *FLOATS])
@pytest.mark.parametrize(
    "options",
    [
        {"scale": True},
        {"scale": 1 / 127.5},
        {"scale": 1000.0},  # past the largest float16
        {"scale": 1e-7},  # among its subnormals
        {"mean": MEAN, "std": STD},
        {"mean": 0.5},
        {"std": STD},
        {"mean": 0.5, "std": 0.3},
        {"scale": 0.013, "mean": MEAN, "std": STD},  # a fused multiply-add rounds differently
        {"scale": False, "mean": (123.7, 116.3, 103.5), "std": 57.1},
    ],
    ids=lambda options: ",".join(options),
)
def test_scaling_is_float32_arithmetic(device, options, dtype):
    check_ramps(device, dtype=dtype, layout="CHW", **options)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_casts_round_half_to_even_and_saturate(device, dtype):
    check_ramps(device, dtype=dtype, scale=0.5)
    check_ramps(device, dtype=dtype, scale=0.5, mean=64)
    top = float(np.iinfo(dtype).max)
    check_ramps(device, dtype=dtype, scale=top / 64, mean=top * 2)


def test_the_oracle_rounds_and_saturates():
    def first_row(**options):
        return expected(RAMP, **options)[0, :48:8, 0].tolist()

    assert first_row(dtype="uint8", scale=0.5) == [0, 0, 1, 2, 2, 2]
    assert first_row(dtype="int8", scale=100.0, mean=200) == [-128, -100, 0, 100, 127, 127]


@pytest.mark.parametrize("options", [{}, {"mean": MEAN, "std": STD}], ids=["plain", "normalised"])
def test_bfloat16(device, options):
    bfloat16 = pytest.importorskip("ml_dtypes", reason="NumPy needs it for bfloat16").bfloat16
    for data, fallback in [(RAMP, False), (CPU_RAMP, True)]:
        image = wx.read(data, device=device, fallback=fallback, dtype="bfloat16", **options)
        assert_same(image, expected(data, dtype=bfloat16, **options))


def test_mean_for_each_of_four_channels(device):
    options = {"mean": (0.1, 0.2, 0.3, 0.4), "std": (2, 3, 4, 5)}
    check(colour_spaces()["cmyk"], device, **options)
    check(colour_spaces()["grey"], device, mode="RGBA", **options)


def test_mean_that_does_not_fit_costs_only_that_image(device):
    files = [colour_spaces()[name] for name in ("ycbcr", "grey", "rgb")]
    batch = wx.read_batch(files, device=device, fallback=False, mean=MEAN, on_error="collect")
    assert list(batch.errors) == [1]
    assert "mean" in str(batch.errors[1])
    assert_same(batch[2], expected(files[2], mean=MEAN))


@pytest.mark.parametrize("seed", range(24))
def test_random_combinations(device, seed):
    rng = random.Random(seed)
    options = {
        "orient": rng.random() < 0.7,
        "mode": rng.choice([None, "L", "RGB", "RGBA"]),
        "layout": rng.choice([None, "HWC", "CHW"]),
        "dtype": rng.choice([None, *INTEGERS, *FLOATS]),
        **rng.choice([{}, {"scale": 3.7}, {"mean": 0.45, "std": 0.01}]),
    }
    files = colour_spaces(*rng.choice([(27, 45), (9, 261), (34, 16)])).values()
    check_batch([seg.prepend(f, seg.exif(rng.randint(1, 8))) for f in files], device, **options)

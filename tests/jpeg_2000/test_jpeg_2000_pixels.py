"""JPEG 2000 and HTJ2K give the pixels of OpenJPEG on both routes, without a fallback."""

import itertools
import random
import struct

import numpy as np
import pytest

import warpix as wx
from support import tiffs
from support.checks import ROUTES, assert_all_read, assert_reads, assert_same
from support.hostile import declared
from support.images import noise, picture
from support.jpeg_2000 import (
    PILLOW_ERROR,
    PROGRESSIONS,
    assert_within,
    by_tool,
    deep_picture,
    j2k,
    pillow_level,
    random_by_pillow,
    split_parts,
)
from support.resident import on_gpu
from support.ways import assert_ways_agree

imagecodecs = pytest.importorskip("imagecodecs")


def read_all(streams, device):
    batch = wx.read_batch(streams, device=device, fallback=False)
    assert set(batch.routes) == {ROUTES[device]}
    return batch


def assert_as_openjpeg(streams, device):
    """imagecodecs is built with fast maths, so its lossy pixels may differ by 1."""
    for (name, data), image in zip(
        streams.items(), read_all(list(streams.values()), device), strict=True
    ):
        assert_within(image, imagecodecs.jpeg2k_decode(data), int("-I" in str(name)), name)


@pytest.mark.parametrize("seed", range(4))
def test_random_geometries_have_pillows_pixels(seed, device):
    rng = random.Random(seed)
    cases = [random_by_pillow(rng) for _ in range(15)]
    batch = read_all([data for *_, data in cases], device)
    for (options, pixels, data), image in zip(cases, batch, strict=True):
        assert_within(image, pillow_level(data), PILLOW_ERROR * options["irreversible"], options)
        if not options["irreversible"] and "quality_layers" not in options:
            assert_same(image, pixels)


@pytest.mark.parametrize("reversible", [True, False])
def test_every_depth_and_sign_has_its_own_values(reversible, device):
    streams = {}
    for bits, signed in itertools.product(range(1, 17), [False, True]):
        pixels = deep_picture(37, 45, 1 + 2 * (bits % 2), bits, signed, bits)
        name = bits, signed, "" if reversible else "-I"
        streams[name] = imagecodecs.jpeg2k_encode(
            pixels, bitspersample=bits, reversible=reversible, resolutions=3
        )
        assert wx.info(streams[name]).dtype == pixels.dtype
    assert_as_openjpeg(streams, device)


@pytest.mark.parametrize("wavelet", [(), ("-I",)])
def test_every_set_of_mode_switches(wavelet, device):
    pixels = deep_picture(45, 39, 1, 12)
    flags = [
        ("-M", switches, "-n", 3, "-b", "16,16", "-r", "9,3,1", *wavelet) for switches in range(64)
    ]
    assert_as_openjpeg({each: by_tool(pixels, 12, *each) for each in flags}, device)


def test_offsets_and_tiny_tiles(device):
    rng, streams = random.Random(1), {}
    for _ in range(30):
        x, y = rng.randint(0, 40), rng.randint(0, 40)
        tile = rng.randint(4, 23), rng.randint(4, 23)
        origin = max(x - rng.randrange(tile[0]), 0), max(y - rng.randrange(tile[1]), 0)
        flags = ("-d", f"{x},{y}", "-t", "{},{}".format(*tile), "-T", "{},{}".format(*origin))
        flags += ("-n", rng.randint(1, 3), "-p", rng.choice(PROGRESSIONS), "-c", "[16,8],[8,8]")
        streams[flags] = by_tool(noise(rng.randint(1, 40), rng.randint(1, 40)), 8, *flags)
    assert_as_openjpeg(streams, device)


def test_markers_parts_changes_of_progression_and_regions_of_interest(device):
    changes = "T1=0,0,2,2,3,CPRL/T1=0,0,3,4,2,RLCP/T1=0,2,3,4,3,PCRL"
    extras = [("-SOP",), ("-EPH",), ("-SOP", "-EPH", "-PLT", "-TLM"), ("-POC", changes)]
    extras += [("-TP", kind, "-t", "40,40") for kind in "RLC"]
    extras += [("-ROI", "c=1,U=9"), ("-GuardBits", 5), ("-GuardBits", 1, "-I")]
    flags = [(*each, "-n", 4, "-r", "20,6,2") for each in extras]
    assert_as_openjpeg({each: by_tool(picture(70, 90), 8, *each) for each in flags}, device)


@pytest.mark.parametrize("where", ["main", "tile"])
def test_resolutions_that_the_progression_leaves_out_are_zeros(where, device):
    header, parts = split_parts(by_tool(picture(40, 50, 1), 8, "-TP", "R", "-n", 2))
    coarse, change = parts[0][12:], struct.pack(">HHBBHBBB", 0xFF5F, 9, 0, 0, 1, 1, 1, 0)

    def stream(main, rest):
        return (
            main + struct.pack(">3HIBB", 0xFF90, 10, 0, 12 + len(rest), 0, 1) + rest + b"\xff\xd9"
        )

    want = imagecodecs.jpeg2k_decode(stream(header, coarse + b"\0"))
    data = stream(header + change, coarse) if where == "main" else stream(header, change + coarse)
    assert_reads(data, want, device)
    assert_reads(
        tiffs.tiff(declared((40, 50, 1), [data], tags={tiffs.COMPRESSION: 34712})), want, device
    )


def test_parts_of_tiles_in_any_order_and_a_last_one_without_a_length(device):
    pixels = picture(300, 330, 1)
    header, parts = split_parts(by_tool(pixels, 8, "-TP", "R", "-t", "128,128", "-n", 3))
    parts.sort(key=lambda part: (part[10], -part[5]))
    parts[-1] = parts[-1][:6] + bytes(4) + parts[-1][10:]
    assert_reads(header + b"".join(parts) + b"\xff\xd9\0", pixels, device)


@pytest.mark.parametrize("where", ["main", "tile"])
def test_packed_packet_headers(where, device):
    pixels = picture(300, 90)
    header, parts = split_parts(by_tool(pixels, 8, "-SOP", "-EPH", "-t", "64,128", "-n", 3))
    body = b""
    for number, part in enumerate(parts):
        packets = [packet[4:].partition(b"\xff\x92") for packet in part[14:].split(b"\xff\x91")[1:]]
        packed = b"".join(bits + marker for bits, marker, _ in packets)
        rest = b"\xff\x93" + b"".join(data for *_, data in packets)
        if where == "main":
            header += struct.pack(">HHBI", 0xFF60, 7 + len(packed), number, len(packed)) + packed
        else:
            rest = struct.pack(">HHB", 0xFF61, 3 + len(packed), 0) + packed + rest
        body += part[:6] + struct.pack(">I", 12 + len(rest)) + part[10:12] + rest
    data = header + body + b"\xff\xd9"
    assert_same(imagecodecs.jpeg2k_decode(data), pixels)
    assert_reads(data, pixels, device)
    assert_reads(data, pixels[270:, 70:], device, region=(270, 70, 30, 20))


@pytest.mark.parametrize("steps", [(2, 1), (2, 2)])
@pytest.mark.parametrize("flags", [(), ("-t", "32,48"), ("-p", "PCRL", "-c", "[32,32]")])
def test_subsampled_chroma_is_ycbcr(steps, flags, device):
    pixels = picture(96, 80)
    planes = [pixels[..., 0], *(pixels[:: steps[1], :: steps[0], i] for i in (1, 2))]
    data = by_tool(planes, 8, "-mct", 0, "-n", 3, *flags, steps=[(1, 1), steps, steps])
    want = imagecodecs.jpeg2k_decode(data)
    assert_reads(data, want, device)
    assert_reads(data, want[31:50, 33:66], device, region=(31, 33, 19, 33))


def test_other_subsampled_components_are_repeated(device):
    full, small = noise(24, 30, 1), noise(6, 10, 1, seed=1)
    want = np.stack([full, small.repeat(4, 0).repeat(3, 1)], -1)
    steps = [(1, 1), (3, 4)]
    assert_reads(by_tool([full, small], 8, "-n", 2, steps=steps), want, device)
    split = by_tool([full, small], 8, "-n", 2, "-t", "16,10", steps=steps)
    image = wx.read(split, device=device)
    assert image.route == "cpu"
    assert_same(image, want)
    assert_same(wx.read(split, device=device, index=np.s_[10:12, 16:18]), want[10:12, 16:18])


@pytest.mark.parametrize("channels", [2, 5, 13])
def test_any_number_of_components(channels, device):
    pixels = deep_picture(40, 50, channels, 16)
    data = imagecodecs.jpeg2k_encode(pixels, reversible=True, planar=False)
    assert_reads(data, pixels, device)
    assert_reads(data, pixels[..., 1::3], device, index=np.s_[..., 1::3])


def test_lossless_ht_is_exact(device):
    rng, cases = random.Random(2), {}
    for number in range(40):
        shape = rng.randint(1, 150), rng.randint(1, 150), rng.choice([1, 3])
        pixels = deep_picture(*shape, rng.choice([2, 8, 12, 16]), rng.random() < 0.3, number)
        pixels[: rng.randrange(shape[0])] = 0
        tile = rng.choice([None, (64, 64), (50, 37)])
        data = imagecodecs.htj2k_encode(
            pixels, reversible=True, tile=tile, resolutions=rng.randint(1, 5)
        )
        cases[number] = data, pixels
    assert_all_read(cases, device)


def test_lossy_ht_has_openjpegs_pixels(device):
    pixels = picture(130, 170)
    streams = [
        imagecodecs.htj2k_encode(pixels, step, reversible=False) for step in (0.002, 0.02, 0.2)
    ]
    for data, image in zip(streams, read_all(streams, device), strict=True):
        assert_within(image, pillow_level(data), PILLOW_ERROR)


def test_classic_and_ht_streams_share_a_call(device):
    pixels = [picture(60, 70 + i, seed=i) for i in range(6)]
    encoders = itertools.cycle([j2k, lambda each: imagecodecs.htj2k_encode(each, reversible=True)])
    assert_all_read({i: (next(encoders)(each), each) for i, each in enumerate(pixels)}, device)


def test_deeper_samples_go_to_openjpeg(cuda):
    pixels = deep_picture(30, 40, 1, 20)
    data = imagecodecs.jpeg2k_encode(pixels, bitspersample=20, reversible=True)
    image = wx.read(data, device=cuda)
    assert image.route == "cpu"
    assert_same(image, pixels)
    with pytest.raises(wx.UnsupportedError, match="more than 16 bits"):
        wx.read(data, device=cuda, fallback=False)


@pytest.mark.parametrize(
    "options", [{}, {"mode": "L"}, {"resize": (20, 30)}, {"dtype": "float16", "scale": True}]
)
def test_every_way_of_reading_agrees_and_options_work_as_for_png(options, device):
    pixels = picture(50, 70, 4)
    assert_ways_agree(j2k(pixels), device=device, **options)
    want = wx.read(bytes(imagecodecs.png_encode(pixels)), device=device, **options).numpy()
    assert_reads(j2k(pixels), want, device, **options)


@pytest.mark.parametrize("inner", [{}, {"tile_size": (40, 24), "no_jp2": False}])
def test_tiles_of_a_tiff_and_patches_of_them(inner, device):
    tiles = [
        j2k(
            picture(96, 96, seed=i),
            irreversible=True,
            mct=1,
            num_resolutions=4,
            codeblock_size=(16, 16),
            **inner,
        )
        for i in range(6)
    ]
    data = tiffs.tiff(
        declared((180, 250, 3), tiles, tags={tiffs.COMPRESSION: 33005}, tile=(96, 96))
    )
    want = np.vstack([np.hstack([pillow_level(t) for t in tiles[i : i + 3]]) for i in (0, 3)])
    whole = wx.read(data, device=device, fallback=False).numpy()
    assert_within(whole, want[:180, :250], PILLOW_ERROR)
    for y, x in [(0, 0), (85, 90), (150, 217), (33, 101)]:
        assert_reads(data, whole[y : y + 21, x : x + 33], device, region=(y, x, 21, 33))


def test_a_source_on_the_gpu(cuda):
    pixels = picture(300, 280)
    source = on_gpu(j2k(pixels, tile_size=(128, 256), codeblock_size=(16, 16)))
    assert_reads(source, pixels, cuda)
    assert_reads(source, pixels[200:270, 5:9], cuda, region=(200, 5, 70, 4))

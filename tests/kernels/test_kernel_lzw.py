"""The LZW kernels, on streams that are written code by code and on libtiff's."""

import io
import random

import numpy as np
import pytest
from PIL import Image

import warpix as wx
from support import tiffs
from support.checks import assert_same, difference

CLEAR, END, FIRST_ENTRY = 256, 257, 258
# The most codes between two clears that libtiff takes.
LONGEST_SEGMENT = 4862
# A chunk of more than 1 MiB is shared among blocks, in pieces of this much input.
PIECE = 65536


def pack(codes, *, old_style=False):
    fields, slot = [], FIRST_ENTRY
    for code in codes:
        width = min((slot - old_style).bit_length(), 12)
        fields.append(f"{code:0{width}b}"[:: -1 if old_style else 1])
        slot = FIRST_ENTRY if code == CLEAR else slot + 1
    bits = "".join(fields)
    size = -(-len(bits) // 8)
    if old_style:
        return int(bits[::-1], 2).to_bytes(size, "little")
    return int(bits.ljust(8 * size, "0"), 2).to_bytes(size, "big")


def expand(codes):
    strings, start = [], 0
    for code in codes:
        if code == CLEAR:
            start = len(strings)
        elif code < CLEAR:
            strings.append(bytes([code]))
        elif code != END:
            prefix = start + code - FIRST_ENTRY
            following = strings[min(prefix + 1, len(strings) - 1)]
            strings.append(strings[prefix] + following[:1])
    return b"".join(strings)


def segment(rng, count, *, literals=0.5, reach=4096):
    """A clear and `count` codes, each a literal or one of the `reach` newest entries."""
    codes = [CLEAR]
    for slot in range(FIRST_ENTRY, FIRST_ENTRY + count):
        entries = range(FIRST_ENTRY, min(slot, 4096))[-reach:]
        codes.append(rng.choice(entries if entries and rng.random() >= literals else range(256)))
    return codes


def joined(segments):
    return [code for part in segments for code in part]


def file_of(stream, size):
    return tiffs.tiff(tiffs.Page(tiffs.layout_tags((1, 1, size, 1), "u1", "lzw"), [stream]))


def row(data):
    return np.frombuffer(data, np.uint8)[None]


def case(codes):
    return pack(codes), expand(codes)


def check_all(cases, device):
    """Each case is a stream and its output. All go into one call."""
    files = [file_of(stream, len(data)) for stream, data in cases]
    batch = wx.read_batch(files, device=device, fallback=False)
    for index, (image, (_, data)) in enumerate(zip(batch, cases, strict=True)):
        assert (index, image.route, difference(image, row(data))) == (index, "gpu", None)


def check_refused(stream, size, device):
    with pytest.raises(wx.CorruptError):
        wx.read(file_of(stream, size), device=device, fallback=False)


def test_libtiffs_streams(cuda):
    rng = np.random.default_rng(0)
    contents = [
        *(rng.bytes(size) for size in (1, 2, 15, 16, 17, 33, 20_000)),
        rng.poisson(30, 20_000).astype("<u2").tobytes(),
        np.repeat(rng.integers(0, 9, 300, "<u2"), rng.integers(1, 900, 300)).tobytes(),
        bytes(30_000) + rng.bytes(3000) + b"abc" * 9000,
    ]
    check_all([(tiffs.compress(data, "lzw"), data) for data in contents], cuda)


def test_the_hand_made_streams_are_libtiffs_too():
    codes = segment(random.Random(0), 4500) + segment(random.Random(1), 300)
    stream, data = case([*codes, END])
    assert_same(np.asarray(Image.open(io.BytesIO(file_of(stream, len(data))))), row(data))


def test_clears_around_each_change_of_width(cuda):
    rng = random.Random(1)
    counts = [edge + step for edge in (2, 254, 766, 1790, 3838) for step in (-2, -1, 0, 1)]
    streams = [segment(rng, n) + segment(rng, 40) for n in [*counts, LONGEST_SEGMENT]]
    check_all([case([*codes, END]) for codes in streams], cuda)


def test_repeated_and_frequent_clears(cuda):
    rng = random.Random(2)
    codes = [code for _ in range(60) for code in segment(rng, rng.choice([0, 0, 1, 2, 7, 30]))]
    check_all([case([CLEAR, CLEAR, *codes, CLEAR, END])], cuda)


def test_long_strings(cuda):
    rng = random.Random(3)
    longest = [CLEAR, 7, *range(FIRST_ENTRY, 4096), 4095, 4095]
    chains = [segment(rng, 2000, literals=0.005, reach=reach) for reach in (1, 2, 5, 50)]
    check_all([case([*codes, END]) for codes in [longest, *chains]], cuda)


def test_what_follows_the_last_needed_byte_is_ignored(cuda):
    codes = segment(random.Random(4), 600, literals=0.02, reach=3)
    stream, data = case(codes)
    cases = [(stream, data[:size]) for size in (1, 16, 1000, len(data) - 1, len(data))]
    check_all([*cases, (pack([*codes, 1023]), data), (pack([*codes, END]) + b"junk", data)], cuda)


@pytest.mark.parametrize(
    "codes",
    [
        pytest.param([65] * 20, id="no first clear"),
        pytest.param([CLEAR], id="only a clear"),
        pytest.param([CLEAR, 65, 66], id="cut short"),
        pytest.param([CLEAR, 65, END, *[66] * 20], id="early end"),
        pytest.param([CLEAR, FIRST_ENTRY, *[66] * 20], id="an entry comes first"),
        pytest.param([CLEAR, 65, FIRST_ENTRY + 1, *[66] * 20], id="a future entry"),
        pytest.param([CLEAR, 1, 2, 3, CLEAR, 4, FIRST_ENTRY + 1, *[5] * 20], id="a cleared entry"),
    ],
)
def test_bad_streams(cuda, codes):
    check_refused(pack(codes), 10, cuda)


def test_a_clear_that_never_comes(cuda):
    check_refused(pack([CLEAR, *[65] * 6000]), 6000, cuda)


@pytest.mark.parametrize("kind", ["old style", "nothing but clears"])
def test_oddities_are_left_to_the_cpu(cuda, kind):
    codes = [*segment(random.Random(5), 900), END]
    stream = pack(codes, old_style=True) if kind == "old style" else pack([CLEAR] * 4200 + codes)
    data = expand(codes)
    image = wx.read(file_of(stream, len(data)), device=cuda)
    assert image.route != "gpu"
    assert_same(image, row(data))


@pytest.fixture(scope="module")
def large():
    """The segments of a chunk of four pieces."""
    rng = random.Random(6)
    segments = [segment(rng, rng.randint(2500, 3836), literals=0.15, reach=20) for _ in range(62)]
    stream, data = case(joined(segments))
    assert len(stream) // PIECE == 4
    assert len(data) > 1 << 20
    return segments


def test_large_chunks_among_small_ones(cuda, large):
    stream, data = case(joined(large))
    noise = np.random.default_rng(7).poisson(0.5, 600_000).astype("<u2").tobytes()
    small = case(large[0])
    surplus = stream, data[: (1 << 20) + 1]
    check_all([small, (stream, data), small, (tiffs.compress(noise, "lzw"), noise), surplus], cuda)


def test_a_large_chunk_whose_seams_are_guessed_wrongly(cuda, large):
    """A guess skips an empty segment, so it is not where the previous piece ends."""
    codes = joined(large[:25]) + [code for part in large[25:] for code in (CLEAR, *part)]
    check_all([case(codes)], cuda)


@pytest.mark.parametrize("place", [3, 25, 60])
def test_a_large_chunk_with_a_bad_code(cuda, large, place):
    codes = joined([*large[:place], [CLEAR, 65, 400], *large[place:]])
    check_refused(pack(codes), len(expand(joined(large))), cuda)


def test_random_damage_gives_the_cpus_verdict(cuda):
    rng = random.Random(8)
    stream, data = case(segment(rng, 3836) + segment(rng, 500))
    files = []
    for _ in range(40):
        damaged = bytearray(stream)
        damaged[rng.randrange(2, len(stream))] ^= 1 << rng.randrange(8)
        cut = rng.choice([len(stream), rng.randrange(1, len(stream))])
        files.append(file_of(bytes(damaged[:cut]), len(data) - 100))
    got = wx.read_batch(files, device=cuda, fallback=False, on_error="collect")
    want = wx.read_batch(files, device="cpu", on_error="collect")
    assert 0 < len(want.errors) < len(files)
    assert got.errors.keys() == want.errors.keys()
    for index in set(range(len(files))) - want.errors.keys():
        assert_same(got[index], want[index].numpy())

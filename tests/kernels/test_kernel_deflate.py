"""The Deflate kernel against zlib, on zlib's own streams and on hand-made ones."""

import bisect
import contextlib
import itertools
import zlib

import numpy as np
import pytest

import warpix as wx
from support import tiffs

END = 256
LENGTH_EXTRA = [max(slot // 4 - 1, 0) for slot in range(28)] + [0]
LENGTH_BASES = [*itertools.accumulate((1 << bits for bits in LENGTH_EXTRA[:27]), initial=3), 258]
DISTANCE_EXTRA = [max(slot // 2 - 1, 0) for slot in range(30)]
DISTANCE_BASES = [*itertools.accumulate((1 << bits for bits in DISTANCE_EXTRA[:29]), initial=1)]
HEADER_ORDER = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15]
HEADER_LENGTHS = [4] * 13 + [5] * 6


def digits(value, count):
    return f"{value:0{count}b}"[::-1] if count else ""


def canonical(lengths):
    codes, start = {}, 0
    for length, symbol in sorted((length, i) for i, length in enumerate(lengths) if length):
        codes[symbol] = f"{start >> (15 - length):0{length}b}"
        start += 1 << (15 - length)
    return codes


class Stream:
    """Writes any blocks, valid or not. A token is a literal, (length, distance), or raw digits."""

    def __init__(self):
        self.bits = ""

    def stored(self, data, *, complement=0xFFFF):
        self.bits += "000"
        self.bits += "0" * (-len(self.bits) % 8)
        self.bits += digits(len(data), 16) + digits(len(data) ^ complement, 16)
        self.bits += "".join(digits(byte, 8) for byte in data)
        return self

    def fixed(self, tokens):
        self.bits += "010"
        return self._tokens(tokens, [8] * 144 + [9] * 112 + [7] * 24 + [8] * 8, [5] * 32)

    def dynamic(self, tokens, literals, distances, items=None, header=HEADER_LENGTHS):
        """`items` spell the lengths, each as a symbol or as (symbol, extra bits' value)."""
        self.bits += "001" + digits(len(literals) - 257, 5) + digits(len(distances) - 1, 5) + "1111"
        self.bits += "".join(digits(header[symbol], 3) for symbol in HEADER_ORDER)
        codes = canonical(header)
        for item in items or literals + distances:
            symbol, extra = item if isinstance(item, tuple) else (item, 0)
            self.bits += codes[symbol] + digits(extra, {16: 2, 17: 3, 18: 7}.get(symbol, 0))
        return self._tokens(tokens, literals, distances)

    def _tokens(self, tokens, literals, distances):
        first, second = canonical(literals), canonical(distances)

        def number(value, codes, offset, bases, extra):
            slot = bisect.bisect(bases, value) - 1
            return codes[offset + slot] + digits(value - bases[slot], extra[slot])

        def spell(token):
            if isinstance(token, tuple):
                length = number(token[0], first, 257, LENGTH_BASES, LENGTH_EXTRA)
                return length + number(token[1], second, 0, DISTANCE_BASES, DISTANCE_EXTRA)
            return token if isinstance(token, str) else first[token]

        self.bits += "".join(map(spell, [*tokens, END]))
        return self

    def finish(self):
        """Adds an empty final block, the zlib header, and the checksum of what can be decoded."""
        bits = self.bits + "110" + "0" * 7
        body = int(bits[::-1], 2).to_bytes((len(bits) + 7) // 8, "little")
        data = b""
        with contextlib.suppress(zlib.error):
            data = zlib.decompress(body, -15)
        return b"\x78\x9c" + body + zlib.adler32(data).to_bytes(4, "big")


def wrap(streams, size):
    tags = tiffs.layout_tags((1, len(streams), size, 1), np.uint8, "deflate", rows=1)
    return tiffs.tiff(tiffs.Page(tags, list(streams)))


def check(cuda, *streams):
    expected = [zlib.decompress(stream) for stream in streams]
    result = wx.read(wrap(streams, len(expected[0])), device=cuda, fallback=False)
    assert result.route == "gpu"
    assert result.numpy().tobytes() == b"".join(expected)


def compress(data, level=6, memory=8, strategy=zlib.Z_DEFAULT_STRATEGY, window=15):
    encoder = zlib.compressobj(level, zlib.DEFLATED, window, memory, strategy)
    return encoder.compress(data) + encoder.flush()


def camera(rng, size):
    return np.diff(rng.poisson(200, size // 2 + 2)).astype("<u2").tobytes()[:size]


def labels(rng, size):
    row = np.repeat(rng.integers(0, 900, 20), rng.integers(1, 200, 20)).astype("<u2")
    return np.resize(row, size // 2).tobytes()


CONTENTS = {
    "camera": camera,
    "labels": labels,
    "zeros": lambda rng, size: bytes(size),
    "noise": lambda rng, size: rng.bytes(size),
    "nearly noise": lambda rng, size: rng.integers(0, 240, size, np.uint8).tobytes(),
    "skewed": lambda rng, size: rng.geometric(0.4, size).astype(np.uint8).tobytes(),
    "far repeats": lambda rng, size: (rng.bytes(32000) * 3)[:size],
}


@pytest.mark.parametrize("content", CONTENTS)
def test_every_level_and_strategy(cuda, content):
    data = CONTENTS[content](np.random.default_rng(1), 70_000)
    strategies = zlib.Z_HUFFMAN_ONLY, zlib.Z_RLE, zlib.Z_FIXED
    check(
        cuda,
        *(compress(data, level) for level in (0, 1, 6)),
        *(compress(data, strategy=strategy) for strategy in strategies),
        compress(data, 9, memory=4, window=9),
    )


@pytest.mark.parametrize("size", [1, 7, 8, 9, 2047, 2048, 2049, 8192, 18431, 18432, 18433, 36865])
def test_sizes_around_steps_and_batches(cuda, size):
    data = camera(np.random.default_rng(size), size)
    check(cuda, compress(data), compress(data, 0), compress(b"\xff" * size))


def test_libdeflate_streams(cuda):
    imagecodecs = pytest.importorskip("imagecodecs", reason="it is our way to libdeflate")
    rng = np.random.default_rng(2)
    data = camera(rng, 60_000) + labels(rng, 40_000) + rng.bytes(20_000)
    check(cuda, *(imagecodecs.deflate_encode(data, level=level) for level in (1, 6, 12)))


def test_flushes_between_rows(cuda):
    rng, encoder, stream = np.random.default_rng(3), zlib.compressobj(), b""
    for flush in [zlib.Z_SYNC_FLUSH, zlib.Z_PARTIAL_FLUSH, zlib.Z_FULL_FLUSH, zlib.Z_BLOCK] * 10:
        stream += encoder.compress(camera(rng, int(rng.integers(1, 900)))) + encoder.flush(flush)
    check(cuda, stream + encoder.flush())


def test_input_at_every_alignment_and_with_bytes_after_it(cuda):
    rng = np.random.default_rng(4)
    check(cuda, *(compress(camera(rng, 300)) + rng.bytes(extra) for extra in range(33)))


def test_every_length_and_distance_code(cuda):
    distances = itertools.cycle(
        [*DISTANCE_BASES, *(base - 1 for base in DISTANCE_BASES[1:]), 32768]
    )
    tokens = [(length, next(distances)) for length in range(3, 259)]
    check(cuda, Stream().stored(np.random.default_rng(5).bytes(32768)).fixed(tokens).finish())


def test_overlapping_matches_of_every_short_period(cuda):
    rng, tokens = np.random.default_rng(6), []
    for period in range(1, 70):
        tokens += [*rng.bytes(period), (258, period), (period + 3, period)]
    check(cuda, Stream().fixed(tokens).finish())


def test_a_chain_of_matches_that_each_copy_the_last(cuda):
    check(cuda, Stream().fixed([*b"abc", *[(3, 3)] * 14_000]).finish())


def test_tokens_of_48_bits(cuda):
    literals, distances = [*range(1, 15), *[0] * 271], [*range(1, 15), *[0] * 14, 15, 15]
    literals[END] = literals[284] = 15
    rng, tokens = np.random.default_rng(7), []
    for _ in range(400):
        tokens += [(int(rng.integers(227, 258)), int(rng.integers(16385, 32769)))]
        tokens += rng.integers(0, 14, rng.integers(3)).tolist()
    check(cuda, Stream().stored(rng.bytes(32768)).dynamic(tokens, literals, distances).finish())


@pytest.mark.parametrize("bits", [1, 5, 7, 8])
def test_codes_of_one_length_that_never_fall_into_step(cuda, bits):
    symbols = 2**bits - 1
    literals = [bits] * symbols + [0] * (END - symbols) + [bits]
    tokens = np.random.default_rng(bits).integers(0, symbols, 25_000).tolist()
    check(cuda, Stream().dynamic(tokens, literals, [0]).finish())


def test_long_tokens_that_never_fall_into_step(cuda):
    """Pieces are entered further in than the kernel tries at once."""
    tokens = [(227, 24577)] * 900
    check(cuda, Stream().stored(np.random.default_rng(8).bytes(32768)).fixed(tokens).finish())


# Literal 0, the end, and the lengths 3 and 4, with two bits each.
SMALL = [2, *[0] * 255, 2, 2, 2]
SMALL_START = [2, (18, 127), (18, 100), (17, 0), (16, 0)]


def test_a_lone_distance_code(cuda):
    check(cuda, Stream().dynamic([0, (3, 1), (4, 1)], SMALL, [1]).finish())


def test_a_repeat_that_runs_on_into_the_distances(cuda):
    items = [*SMALL_START, 2, (16, 3)]
    check(cuda, Stream().dynamic([0, 0, (4, 2), (3, 4)], SMALL, [2] * 4, items).finish())


def test_empty_blocks(cuda):
    stream = Stream().fixed([]).stored(b"").dynamic([], [0] * 256 + [1], [0]).fixed(b"data")
    check(cuda, stream.stored(b"").finish())


def test_a_full_last_strip_is_checked_and_cut(cuda):
    pixels = np.random.default_rng(9).integers(0, 9, (13, 700), np.uint8)
    data = tiffs.tiff(tiffs.page(pixels, "deflate", rows=8, pad=True))
    result = wx.read(data, device=cuda, fallback=False)
    assert result.route == "gpu"
    np.testing.assert_array_equal(result.numpy(), pixels)


def test_a_flood_of_empty_blocks_is_left_to_the_cpu(cuda):
    stream = Stream()
    stream.bits = Stream().stored(b"").bits * 5000
    data = wrap([stream.fixed(b"data").finish()], 4)
    assert wx.read(data, device=cuda).numpy().tobytes() == b"data"
    with pytest.raises(wx.UnsupportedError):
        wx.read(data, device=cuda, fallback=False)


SOUND = compress(bytes(8))
EIGHT = [0] * 8
INVALID = {
    "method": b"\x77\x09" + SOUND[2:],
    "header check": b"\x78\x9d" + SOUND[2:],
    "preset dictionary": b"\x78\xbb" + SOUND[2:],
    "block type": b"\x78\x9c\x07" + bytes(20),
    "checksum, low half": SOUND[:-1] + b"\x02",
    "checksum, high half": SOUND[:-3] + b"\x09" + SOUND[-2:],
    "stored length": Stream().stored(bytes(8), complement=0xFFFE).finish(),
    "distance before the start": Stream().fixed([0, (7, 2)]).finish(),
    "length code 286": Stream().fixed(["11000110", *EIGHT]).finish(),
    "distance code 30": Stream().fixed([*[0] * 5, "0000001" + "11110"]).finish(),
    "too many codes": Stream().dynamic(EIGHT, [*SMALL, 2], [1]).finish(),
    "too few codes": Stream().dynamic(EIGHT, SMALL[:-1], [1]).finish(),
    "too many header codes": Stream().dynamic(EIGHT, SMALL, [1], header=[4] * 19).finish(),
    "repeat of nothing": Stream().dynamic(EIGHT, SMALL, [1], [(16, 0), *SMALL[3:], 1]).finish(),
    "repeat past the end": Stream().dynamic(EIGHT, SMALL, [2], [*SMALL_START, 2, (16, 3)]).finish(),
}


@pytest.mark.parametrize("fault", INVALID)
def test_invalid_streams_are_refused(cuda, fault):
    with pytest.raises(zlib.error):
        zlib.decompress(INVALID[fault])
    with pytest.raises(wx.CorruptError):
        wx.read(wrap([SOUND, INVALID[fault]], 8), device=cuda, fallback=False)


def test_a_stream_that_gives_too_little_is_refused(cuda):
    with pytest.raises(wx.CorruptError):
        wx.read(wrap([SOUND], 9), device=cuda, fallback=False)


def test_damage_gives_an_error_or_the_same_bytes(cuda):
    rng, files = np.random.default_rng(10), []
    data = camera(rng, 2500) + labels(rng, 2500)
    sound = [compress(data), compress(data, 0), compress(data, strategy=zlib.Z_FIXED)]
    for case in range(150):
        stream = bytearray(sound[case % 3])
        if case % 5 == 0:
            del stream[rng.integers(1, len(stream) - 8) :]
        else:
            stream[rng.integers(80 if case % 2 else len(stream))] ^= 1 << int(rng.integers(8))
        files.append(wrap([bytes(stream)], len(data)))
    files.append(wrap(sound[:1], len(data)))
    batch = wx.read_batch(files, device=cuda, fallback=False, on_error="collect")
    assert len(batch.errors) > 140
    assert batch[-1] is not None
    assert all(image is None or image.numpy().tobytes() == data for image in batch)

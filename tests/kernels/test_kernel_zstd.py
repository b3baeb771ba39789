"""The Zstandard kernels, on frames that are written field by field and on libzstd's."""

import ctypes
import ctypes.util
import random
from collections import Counter

import numpy as np
import pytest

import warpix as wx
from support import tiffs
from support.checks import assert_all_read, assert_same

RAW, RLE, COMPRESSED, TREELESS = range(4)
PREDEFINED, ONE_SYMBOL, DESCRIBED, REPEATED = range(4)
LEVEL, WINDOW_LOG, CONTENT_SIZE, CHECKSUM = 100, 101, 200, 201  # libzstd's parameters

# For literal lengths, offset values and match lengths: the least value, and each code's extra bits.
CODES = (
    (0, [0] * 16 + [1, 1, 1, 1, 2, 2, 3, 3, 4, *range(6, 17)]),
    (1, list(range(32))),
    (3, [0] * 32 + [1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, *range(7, 17)]),
)
PREDEFINED_COUNTS = (
    [4, 3] + [2] * 11 + [1] * 3 + [2] * 9 + [3, 2] + [1] * 5 + [-1] * 4,
    [1] * 6 + [2] * 3 + [1] * 15 + [-1] * 5,
    [1, 4, 3] + [2] * 6 + [1] * 37 + [-1] * 7,
)


def number(value, size):
    return value.to_bytes(size, "little")


def backwards(fields):
    """A stream from which these (value, width) are read in order."""
    bits = "1" + "".join(f"{value:0{width}b}" for value, width in fields if width)
    return number(int(bits, 2), -(-len(bits) // 8))


def code_of(kind, value):
    """Its symbol, and its extra bits as a field."""
    least, widths = CODES[kind]
    symbol = 0
    while value >= least + (1 << widths[symbol]):
        least, symbol = least + (1 << widths[symbol]), symbol + 1
    return symbol, (value - least, widths[symbol])


def describe(counts):
    left = sum(map(abs, counts))
    fields, symbol = [(left.bit_length() - 6, 4)], 0
    while left:
        value, width = counts[symbol] + 1, (left + 1).bit_length() - 1
        spare = (2 << width) - 2 - left
        fields.append((value + spare * (value >> width), width + (value >= spare)))
        left, symbol = left - abs(value - 1), symbol + 1
        if value == 1:
            zeros = next(i for i, count in enumerate(counts[symbol:]) if count)
            fields += [(3, 2)] * (zeros // 3) + [(zeros % 3, 2)]
            symbol += zeros
    bits = "".join(f"{value:0{width}b}" for value, width in reversed(fields))
    return number(int(bits, 2), -(-len(bits) // 8))


def walk(counts, symbols):
    """The fields that take a table through these symbols: its first state, then each step's."""
    size = sum(map(abs, counts))
    rare = [symbol for symbol, count in enumerate(counts) if count < 0]
    order = [i * (size // 2 + size // 8 + 3) % size for i in range(size)]
    common = [symbol for symbol, count in enumerate(counts) for _ in range(count)]
    table = dict(zip((state for state in order if state < len(common)), common, strict=True))
    table |= {size - 1 - i: symbol for i, symbol in enumerate(rare)}
    states = {symbol: sorted(s for s in table if table[s] == symbol) for symbol in set(symbols)}
    state, fields = states[symbols[-1]][0], []
    for symbol in reversed(symbols[:-1]):
        count, width = len(states[symbol]), 0
        while (size + state) >> width >= 2 * count:
            width += 1
        fields.append((state % (1 << width), width))
        state = states[symbol][((size + state) >> width) - count]
    return [(state, size.bit_length() - 1), *reversed(fields)]


class Frame:
    """Gathers blocks, and works out what they yield. A sequence is in the order of CODES."""

    def __init__(self):
        self.blocks, self.output, self.recent = [], bytearray(), [1, 4, 8]
        self.counts, self.weights = list(PREDEFINED_COUNTS), None

    def add(self, kind, body, size=None):
        self.blocks.append((kind << 1 | (len(body) if size is None else size) << 3, body))
        return self

    def raw(self, data):
        self.output += data
        return self.add(RAW, data)

    def rle(self, byte, count):
        self.output += byte * count
        return self.add(RLE, byte, count)

    def huffman(self, literals):
        longest, start, codes = sum(1 << w >> 1 for w in self.weights).bit_length() - 1, 0, {}
        for weight, symbol in sorted((w, s) for s, w in enumerate(self.weights) if w):
            codes[symbol] = start >> weight - 1, longest + 1 - weight
            start += 1 << weight - 1
        return backwards(codes[symbol] for symbol in literals)

    def literals(self, data, kind, weights, streams):
        count = len(data)
        if kind < COMPRESSED:
            size = 1 if count < 32 else 2 if count < 4096 else 3
            header = count << 3 if size == 1 else count << 4 | (2 * size - 3) << 2
            return number(header | kind, size) + (data if kind == RAW else data[:1])
        body = b""
        if kind == COMPRESSED:
            self.weights, listed = weights, "".join(f"{weight:x}" for weight in weights[:-1])
            body = bytes([127 + len(listed)]) + bytes.fromhex(listed + "0" * (len(listed) % 2))
        step = -(-count // streams)
        parts = [self.huffman(data[i * step : (i + 1) * step]) for i in range(streams)]
        body += b"".join([*(number(len(part), 2) for part in parts[:-1]), *parts])
        form = 0 if streams == 1 else max((max(count, len(body)).bit_length() - 3) // 4, 1)
        size = 2 + max(form, 1)
        return number(kind | form << 2 | count << 4 | len(body) << 4 * size + 2, size) + body

    def table(self, kind, mode, symbols):
        if mode == PREDEFINED:
            self.counts[kind] = PREDEFINED_COUNTS[kind]
        if mode == ONE_SYMBOL:
            self.counts[kind] = [0] * symbols[0] + [1]
            return bytes(symbols[:1])
        if mode == DESCRIBED:
            seen = Counter(symbols)
            counts = [seen[s] * 200 // len(symbols) or -(s in seen) for s in range(max(seen) + 1)]
            first = symbols[0]
            counts[first] = abs(counts[first]) + (512 >> kind % 2) - sum(map(abs, counts))
            self.counts[kind] = counts
            return describe(counts)
        return b""

    def sequences(self, sequences, modes):
        count = len(sequences)
        if not count:
            return b"\0"
        if count < 0x7F00:
            head = bytes([count]) if count < 128 else (count + 0x8000).to_bytes(2, "big")
        else:
            head = b"\xff" + number(count - 0x7F00, 2)
        head += bytes([modes[0] << 6 | modes[1] << 4 | modes[2] << 2])
        extras, steps = [], []
        for kind, values in enumerate(zip(*sequences, strict=True)):
            codes = {value: code_of(kind, value) for value in set(values)}
            symbols, fields = zip(*map(codes.get, values), strict=True)
            head += self.table(kind, modes[kind], symbols)
            extras.append(fields)
            steps.append([*walk(self.counts[kind], symbols), (0, 0)])
        fields = [step[0] for step in steps]
        for i in range(count):
            fields += [extras[k][i] for k in (1, 2, 0)] + [steps[k][i + 1] for k in (0, 2, 1)]
        return head + backwards(fields)

    def execute(self, literals, sequences):
        at = 0
        for count, value, length in sequences:
            self.output += literals[at : at + count]
            at, index = at + count, value - (count > 0)
            if value > 3 or index == 3:
                self.recent = [value - 3 if value > 3 else self.recent[0] - 1, *self.recent[:2]]
            else:
                self.recent.insert(0, self.recent.pop(index))
            period = self.output[-self.recent[0] :][:length]
            self.output += (period * -(-length // len(period)))[:length]
        self.output += literals[at:]

    def block(self, literals, sequences=(), modes=(0, 0, 0), kind=RAW, weights=None, streams=4):
        self.execute(literals, sequences)
        section = self.literals(literals, kind, weights, streams)
        return self.add(COMPRESSED, section + self.sequences(sequences, modes))

    def stream(self, header=b"\x00\x58"):
        """By default it has no content size, and a window of 2 MiB."""
        last = len(self.blocks) - 1
        blocks = (number(h | (i == last), 3) + body for i, (h, body) in enumerate(self.blocks))
        return b"".join([b"\x28\xb5\x2f\xfd", header, *blocks])

    def case(self, *header):
        return self.stream(*header), bytes(self.output)


@pytest.fixture(scope="module")
def libzstd():
    name = ctypes.util.find_library("zstd")
    if not name:
        pytest.skip("needs the system's libzstd")
    library, size = ctypes.CDLL(name), ctypes.c_size_t
    library.ZSTD_createCCtx.restype, library.ZSTD_compress2.restype = ctypes.c_void_p, size

    def compress(data, parameters):
        context = ctypes.c_void_p(library.ZSTD_createCCtx())
        for key, value in parameters.items():
            library.ZSTD_CCtx_setParameter(context, key, value)
        out = ctypes.create_string_buffer(2 * len(data) + 99)
        used = library.ZSTD_compress2(context, out, size(len(out)), data, size(len(data)))
        library.ZSTD_freeCCtx(context)
        return out.raw[:used]

    return compress


def file_of(stream, size):
    return tiffs.tiff(tiffs.Page(tiffs.layout_tags((1, 1, size, 1), "u1", "zstd"), [stream]))


def check_all(cases, device):
    """Each case is a stream and its output. The CPU route shows that libzstd agrees."""
    files = {
        name: (file_of(stream, len(data)), np.frombuffer(data, np.uint8)[None])
        for name, (stream, data) in (cases.items() if type(cases) is dict else enumerate(cases))
    }
    assert_all_read(files, "cpu")
    assert_all_read(files, device)


def check_refused(stream, size, device):
    with pytest.raises(wx.CorruptError):
        wx.read(file_of(stream, size), device=device, fallback=False)


def noise(size):
    """Differences of 16-bit pixels with shot noise."""
    pixels = np.random.default_rng(size).poisson(300, size // 2 + 1)
    return np.diff(pixels).astype("<u2").tobytes()


def test_libzstds_frames(cuda, libzstd):
    rng = np.random.default_rng(0)
    contents = {
        "noise": noise(20_000),
        "mask": np.repeat(rng.integers(0, 9, 300, "<u2"), rng.integers(1, 900, 300)).tobytes(),
        "words": b" ".join(b"%d" % word**3 for word in rng.zipf(1.3, 2000) % 9999),
        "incompressible": rng.bytes(5001),
    }
    cases = {
        (name, level): (libzstd(data, {LEVEL: level, CONTENT_SIZE: level % 2}), data)
        for name, data in contents.items()
        for level in (-5, 1, 3, 9, 22)
    }
    cases["small window"] = libzstd(noise(40_000), {WINDOW_LOG: 10}), noise(40_000)
    cases["several blocks"] = libzstd(noise(300_000), {}), noise(300_000)
    check_all(cases, cuda)


def test_checksums(cuda, libzstd):
    contents = [noise(40_000)[:size] for size in (1, 4, 15, 31, 32, 63, 16_384, 33_333)]
    frames = [libzstd(data, {CHECKSUM: 1}) for data in contents]
    check_all([*zip(frames, contents, strict=True), (b"".join(frames), b"".join(contents))], cuda)
    check_refused(frames[-1][:-1] + bytes([frames[-1][-1] ^ 1]), len(contents[-1]), cuda)


def test_frame_headers_and_plain_blocks(cuda):
    frame = Frame().raw(b"abcde").rle(b"x", 290).raw(b"").rle(b"y", 1).raw(b"fghi")
    sizes = [b"\x60" + number(300 - 256, 2), b"\xa0" + number(300, 4), b"\xe0" + number(300, 8)]
    no_dictionary = [b"\x01\x00\0", b"\x02\x00\0\0", b"\x03\x00\0\0\0\0"]
    cases = [frame.case(header) for header in sizes + no_dictionary]
    stream, data = Frame().raw(b"12345678").block(b"z", [(1, 3, 5)]).case(b"\x00\x00")
    skippable = b"\x5e\x2a\x4d\x18" + number(3, 4) + b"???"
    cases += [
        Frame().raw(b"a").case(b"\x20\x01"),
        (skippable + stream + skippable + stream + skippable, 2 * data),
        (stream + bytes(11), data),
    ]
    check_all(cases, cuda)


def test_literals(cuda):
    rng = random.Random(1)
    trees = {
        "one bit": [1, 1],
        "one length": [1] * 128,
        "every length": [11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 1],
        "never in step": [3] * 7 + [0, 0] + [1] * 4,
    }
    cases = {}
    for name, weights in trees.items():
        frame, symbols = Frame(), [symbol for symbol, weight in enumerate(weights) if weight]
        shapes = (COMPRESSED, 1, 700), (TREELESS, 4, 9), (TREELESS, 1, 1), (TREELESS, 4, 2001)
        for kind, streams, count in (*shapes, (COMPRESSED, 4, 40_002)):
            literals = bytes(rng.choices(symbols, k=count))
            frame.block(literals, kind=kind, weights=weights, streams=streams).raw(b"-")
        cases[name] = frame.case()
    for count in (31, 4095, 9000):
        frame = Frame().block(rng.randbytes(count)).block(b"r" * count, kind=RLE)
        cases[count] = frame.block(b"s" * count, [(9, 3 + 50, 60)] * 3, kind=RLE).case()
    check_all(cases, cuda)


def test_table_modes_and_repeat_offsets(cuda):
    rng = random.Random(2)
    frame = Frame().raw(rng.randbytes(2000)).block(b"abc", [(1, 903, 3), (1, 803, 3), (1, 703, 3)])
    uniform = [(2, 600, 7)] * 40
    frame.block(rng.randbytes(80), uniform, [ONE_SYMBOL] * 3).rle(b"x", 5).block(b"only literals")
    frame.block(rng.randbytes(80), uniform, [REPEATED] * 3)
    for count in (1, 31, 32, 33, 64, 700):
        values = rng.choice([(1, 2, 3), (1, 2, 3, 500, 900), range(400, 2000)])
        sequences = [
            (rng.choice([0, 0, 1, 20]), rng.choice(values), rng.choice([3, 4, 40]))
            for _ in range(count)
        ]
        literals = rng.randbytes(sum(sequence[0] for sequence in sequences) + count % 2)
        for modes in ([2, 2, 2], [3, 3, 3], [0, 3, 2], [3, 2, 3], [2, 0, 0], [3, 3, 3]):
            frame.block(literals, sequences, modes)
    check_all([frame.case()], cuda)


def test_long_dense_and_overlapping_matches(cuda):
    rng = random.Random(3)
    periods = [(period, 3 + period, 9000) for period in (1, 2, 3, 31, 33, 1023, 1025, 8191)]
    # The first sequence has 16 + 15 + 15 extra bits.
    far = [(33_000, 3 + 70_000, 33_000), (0, 1, 3), (20, 3 + 130_000, 20_000)]
    frames = [
        Frame().block(rng.randbytes(11_000), periods),
        Frame().block(b"a", [(1, 1, 131_071)]),
        Frame().raw(rng.randbytes(70_000)).block(rng.randbytes(33_020), far),
        Frame().raw(b"abcdefg").block(b"", [(0, 3 + 7, 3)] * 43_690, [ONE_SYMBOL] * 3),
        Frame().block(rng.randbytes(16_384), [(8189, 3 + 5, 3), (8192, 3 + 8192, 8192)]),
    ]
    check_all([frame.case() for frame in frames], cuda)


def test_output_past_the_chunk_is_ignored(cuda):
    stream, data = Frame().block(b"abc", [(3, 3 + 3, 20_000)]).rle(b"x", 999).case()
    check_all([(stream, data[:10_001]), (stream, data[:20_500])], cuda)


def broken_frames():
    def after_start(body):
        return Frame().raw(b"12345678").add(COMPRESSED, body).rle(b"x", 99).stream()

    def section(*sequences):
        return Frame().sequences(sequences, (0, 0, 0))

    sound = Frame().rle(b"x", 50)
    tree = Frame().literals(bytes(20), COMPRESSED, [1, 1], 1)
    return {
        "no magic number": bytes(20),
        "too little output": Frame().rle(b"x", 49).stream(),
        "cut short": Frame().raw(bytes(50)).stream()[:-1],
        "reserved header bit": sound.stream(b"\x08\x00"),
        "wrong content size": sound.stream(b"\x20\x31"),
        "reserved block type": Frame().add(3, bytes(50)).stream(),
        "offset before the start": after_start(b"\0" + section((0, 3 + 9, 3))),
        "offset into the last frame": Frame().raw(b"ab").stream()
        + after_start(b"\0" + section((0, 3 + 9, 3))),
        "too few literals": after_start(b"\x08a" + section((2, 4, 3))),
        "no table to repeat": after_start(b"\0\x01\xfc\x01"),
        "symbol out of range": after_start(b"\0\x01\x54\x24\x00\x00\x01"),
        "no end mark": after_start(b"\0" + section((0, 4, 3)) + b"\0"),
        "no tree to repeat": after_start(bytes([tree[0] | TREELESS]) + tree[1:] + b"\0"),
        "incomplete tree": after_start(tree[:3] + b"\x81\x31" + tree[5:] + b"\0"),
        "too many codes": after_start(bytes([tree[0] - 16]) + tree[1:] + b"\0"),
        "too few codes": after_start(bytes([tree[0] + 16]) + tree[1:] + b"\0"),
    }


@pytest.mark.parametrize("name", broken_frames())
def test_broken_frames_are_refused(cuda, name):
    check_refused(broken_frames()[name], 50, cuda)


def test_rare_frames_take_the_cpu_route(cuda):
    frame = Frame()
    for byte in range(200):
        frame.raw(bytes([byte]))
    file = file_of(frame.stream(), 200)
    image = wx.read(file, device=cuda)
    assert_same(image, np.arange(200, dtype=np.uint8)[None])
    assert image.route == "cpu"
    with pytest.raises(wx.Error):
        wx.read(file_of(Frame().raw(b"a").stream(b"\x01\x00\x07"), 1), device=cuda)


def test_random_damage_gives_the_cpus_verdict(cuda):
    rng, data = random.Random(4), noise(6000)
    stream, files = tiffs.compress(data, "zstd"), []
    for _ in range(80):
        damaged = bytearray(stream)
        place = rng.choice(
            [rng.randrange(6, 80), rng.randrange(6, len(stream)), -rng.randint(1, 900)]
        )
        damaged[place] ^= 1 << rng.randrange(8)
        files.append(file_of(bytes(damaged), len(data)))
    got = wx.read_batch(files, device=cuda, on_error="collect")
    want = wx.read_batch(files, device="cpu", on_error="collect")
    assert 0 < len(want.errors) < len(files)
    assert got.errors.keys() == want.errors.keys()
    for index in set(range(len(files))) - want.errors.keys():
        assert_same(got[index], want[index].numpy())

"""A sequential Huffman JPEG writer for the layouts that Pillow cannot write (T.81, annexes A-F).

Samples are coded as they are given, with no colour conversion: what they decode to is for the
oracle to say.
"""

import struct
from collections import Counter
from dataclasses import dataclass

import numpy as np

from support.segments import DHT, DQT, DRI, EOI, JFIF, SOF0, SOF1, SOI, SOS, segment

_ZIGZAG = sorted(range(64), key=lambda i: (i // 8 + i % 8, i if (i // 8 + i % 8) % 2 else -i))
_DCT = np.cos(np.outer(np.arange(8), np.arange(8) + 0.5) * np.pi / 8) / 2
_DCT[0] /= np.sqrt(2)
_END_OF_BLOCK, _SIXTEEN_ZEROS = 0x00, 0xF0


def _unary(count):
    head = min(count, 7)
    return list(range(1, head + 1)) + [head + (count - head).bit_length()] * (count - head)


# Code lengths for `count` symbols, commonest first. None uses the forbidden all-ones code.
CODE_STYLES = {
    "unary": _unary,  # starts with a 1-bit code
    "backwards": lambda count: _unary(count)[::-1],  # the commonest symbols are the longest
    "equal": lambda count: [count.bit_length()] * count,
    "longest": lambda count: [16] * count,  # nearly all of the code space is unused
    "gappy": lambda count: [2, 5, 5, 9, 9, 9, *[11, 12, 13, 14, 15, 16] * 43][:count],
}


@dataclass(frozen=True)
class Scan:
    components: tuple  # positions in the frame
    restart: int = 0  # MCUs per interval
    codes: str = "unary"  # a key of CODE_STYLES
    slots: tuple = (0, 1, 1, 0)  # the Huffman tables of each of the scan's components
    ac_slots: tuple = ()  # if they differ from the DC tables' slots
    before_restart: bytes = b""  # junk or fill in front of each restart marker
    after: bytes = b""  # the same, after the scan


def quantiser(base, slope):
    """64 steps in zigzag order. One above 255 makes it a 16-bit table."""
    return (base + slope * np.arange(64)).astype(int)


def _ceil(a, b):
    return -(-a // b)


def _coefficients(plane, rows, columns, steps):
    """(rows, columns, 64) quantised units of a plane, whose edges are repeated to fill them."""
    padding = ((0, rows * 8 - plane.shape[0]), (0, columns * 8 - plane.shape[1]))
    units = np.pad(plane - 128.0, padding, "edge").reshape(rows, 8, columns, 8).swapaxes(1, 2)
    spectrum = (_DCT @ units @ _DCT.T).reshape(rows, columns, 64)
    return np.rint(spectrum[..., _ZIGZAG] / steps).astype(int)


def _magnitude(value):
    """The size of a coefficient, and its extra bits."""
    size = abs(value).bit_length()
    return size, format(value if value > 0 else value + (1 << size) - 1, f"0{size}b")[:size]


def _symbols(unit, previous_dc, dc_table, ac_table):
    """(table, symbol, extra bits) for one unit."""
    yield dc_table, *_magnitude(unit[0] - previous_dc)
    run = 0
    for value in unit[1:]:
        if not value:
            run += 1
            continue
        yield from [(ac_table, _SIXTEEN_ZEROS, "")] * (run // 16)
        size, extra = _magnitude(value)
        yield ac_table, run % 16 << 4 | size, extra
        run = 0
    if run:
        yield ac_table, _END_OF_BLOCK, ""


def _mcus(units, sampling):
    """Lists of (place in the scan, unit), given each of the scan's components' units."""
    across, down = sampling[0]
    rows, columns = len(units[0]) // down, len(units[0][0]) // across
    return [
        [
            (place, units[place][row * v + y][column * h + x])
            for place, (h, v) in enumerate(sampling)
            for y in range(v)
            for x in range(h)
        ]
        for row in range(rows)
        for column in range(columns)
    ]


def _huffman_table(table, symbols, style):
    """The DHT segment for a table (class << 4 | slot), and each symbol's code."""
    ranked = sorted(zip(CODE_STYLES[style](len(symbols)), symbols, strict=True))
    codes, code, previous = {}, 0, 0
    for length, symbol in ranked:
        code <<= length - previous
        codes[table, symbol] = format(code, f"0{length}b")
        code, previous = code + 1, length
    counts = Counter(length for length, _ in ranked)
    payload = [table, *(counts[n] for n in range(1, 17)), *(symbol for _, symbol in ranked)]
    return segment(DHT, bytes(payload)), codes


def _pack(bits):
    bits += "1" * (-len(bits) % 8)
    return int(bits, 2).to_bytes(len(bits) // 8, "big").replace(b"\xff", b"\xff\0")


def _write_scan(scan, ids, mcus):
    dc_slots, ac_slots = scan.slots, scan.ac_slots or scan.slots
    intervals, length = [], scan.restart or len(mcus)
    for start in range(0, len(mcus), length):
        symbols, dc = [], [0] * 4
        for mcu in mcus[start : start + length]:
            for place, unit in mcu:
                symbols += _symbols(unit, dc[place], dc_slots[place], 0x10 | ac_slots[place])
                dc[place] = unit[0]
        intervals.append(symbols)

    used = Counter(entry[:2] for symbols in intervals for entry in symbols).most_common()
    parts, codes = [], {}
    for table in sorted({table for (table, _), _ in used}):
        symbols = [symbol for (owner, symbol), _ in used if owner == table]
        definition, table_codes = _huffman_table(table, symbols, scan.codes)
        parts.append(definition)
        codes |= table_codes

    header = [len(scan.components)]
    for place, component in enumerate(scan.components):
        header += ids[component], dc_slots[place] << 4 | ac_slots[place]
    parts.append(segment(SOS, bytes([*header, 0, 63, 0])))
    for number, symbols in enumerate(intervals):
        if number:
            parts.append(scan.before_restart + bytes([0xFF, 0xD0 + (number - 1) % 8]))
        parts.append(_pack("".join(codes[table, symbol] + bits for table, symbol, bits in symbols)))
    return b"".join(parts) + scan.after


def _quantiser_segment(slot, steps):
    wide = steps.max() > 255
    return segment(DQT, bytes([wide << 4 | slot]) + steps.astype(">u2" if wide else "u1").tobytes())


def write_jpeg(
    array, sampling=None, scans=None, *, quantisers=None, ids=None, markers=None, one_slot=False
):
    """Codes `array`, with an (across, down) pair of `sampling` factors for each component.

    `markers` follow the start of the image, and default to JFIF for up to three components.
    With `one_slot`, every scan defines quantiser 0 anew, as that of its first component.
    """
    array = np.atleast_3d(array)
    height, width, count = array.shape
    sampling = sampling or [(1, 1)] * count
    scans = scans or [Scan(tuple(range(count)))]
    quantisers = quantisers or [quantiser(4 + 2 * c, 0.4 + 0.2 * c) for c in range(count)]
    ids = ids or range(1, count + 1)
    most_across, most_down = np.max(sampling, 0).tolist()

    def units(component, interleaved, steps):
        h, v = sampling[component]
        ys = np.arange(_ceil(height * v, most_down)) * most_down // v
        xs = np.arange(_ceil(width * h, most_across)) * most_across // h
        rows, columns = _ceil(len(ys), 8), _ceil(len(xs), 8)
        if interleaved:
            rows, columns = _ceil(rows, v) * v, _ceil(columns, h) * h
        return _coefficients(array[..., component][np.ix_(ys, xs)], rows, columns, steps).tolist()

    parts = [SOI, (JFIF if count < 4 else b"") if markers is None else markers]
    if not one_slot:
        parts += [_quantiser_segment(slot, steps) for slot, steps in enumerate(quantisers)]
    frame = struct.pack(">BHHB", 8, height, width, count)
    for c, (h, v) in enumerate(sampling):
        frame += bytes([ids[c], h << 4 | v, 0 if one_slot else c])
    extended = np.max(quantisers) > 255 or any(max(s.slots + s.ac_slots) > 1 for s in scans)
    parts.append(segment(SOF1 if extended else SOF0, frame))

    restart = 0
    for scan in scans:
        steps = [quantisers[scan.components[0] if one_slot else c] for c in scan.components]
        if one_slot:
            parts.append(_quantiser_segment(0, steps[0]))
        if scan.restart != restart:
            restart = scan.restart
            parts.append(segment(DRI, struct.pack(">H", restart)))
        interleaved = len(scan.components) > 1
        planes = [units(c, interleaved, q) for c, q in zip(scan.components, steps, strict=True)]
        factors = [sampling[c] for c in scan.components] if interleaved else [(1, 1)]
        parts.append(_write_scan(scan, ids, _mcus(planes, factors)))
    return b"".join([*parts, EOI])

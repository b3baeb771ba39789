"""Writes PNG files of every kind, from the specification and without a library."""

import struct
import zlib

import numpy as np

GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
SAMPLES = {GREY: 1, RGB: 3, PALETTE: 1, GREY_ALPHA: 2, RGBA: 4}
KINDS = [(GREY, depth) for depth in (1, 2, 4, 8, 16)]
KINDS += [(PALETTE, depth) for depth in (1, 2, 4, 8)]
KINDS += [(colour, depth) for colour in (RGB, GREY_ALPHA, RGBA) for depth in (8, 16)]
# For each pass: its first row and column, and its steps down and across.
ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4)]
ADAM7 += [(2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]
SIGNATURE = b"\x89PNG\r\n\x1a\n"


def chunk(name, body=b""):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def ihdr(height, width, colour, depth, interlaced=False):
    return chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlaced))


def random_samples(rng, height, width, colour, depth):
    """Noise with flat areas, in which Paeth's predictor has ties and Deflate finds matches."""
    samples = rng.integers(0, 1 << depth, (height, width, SAMPLES[colour]))
    samples[rng.random((height, width)) < 0.4] = samples[0, 0]
    return samples.astype(np.uint16 if depth == 16 else np.uint8)


def _packed(samples, depth):
    rows = samples.reshape(len(samples), -1)
    if depth == 16:
        return np.ascontiguousarray(rows, ">u2").view(np.uint8)
    bits = np.unpackbits(rows[..., None], axis=-1)[..., 8 - depth :]
    return np.packbits(bits.reshape(len(rows), -1), axis=-1)


def _filtered(samples, depth, filters):
    rows = _packed(samples, depth).astype(int)
    step = max(samples.shape[2] * depth // 8, 1)
    padded = np.pad(rows, ((1, 0), (step, 0)))
    left, up, corner = padded[1:, :-step], padded[:-1, step:], padded[:-1, :-step]
    near = np.stack([left, up, corner])
    paeth = np.take_along_axis(near, abs(near - (left + up - corner)).argmin(0)[None], 0)[0]
    filters = np.resize(filters, len(rows))
    guesses = np.stack([0 * rows, left, up, (left + up) // 2, paeth])
    rows = rows - guesses[filters, np.arange(len(rows))]
    return np.column_stack([filters, rows]).astype(np.uint8).tobytes()


def filtered_rows(samples, depth, interlaced=False, filters=(4, 3, 2, 4, 1, 4, 0)):
    passes = ADAM7 if interlaced else [(0, 0, 1, 1)]
    parts = [samples[top::down, left::across] for top, left, down, across in passes]
    return b"".join(_filtered(part, depth, filters) for part in parts if part.size)


def assemble(header, stream, before=b"", after=b"", chunk_size=8192):
    data = (
        chunk(b"IDAT", stream[at : at + chunk_size]) for at in range(0, len(stream), chunk_size)
    )
    return SIGNATURE + header + before + b"".join(data) + after + chunk(b"IEND")


def png(samples, colour, depth, interlaced=False, filters=(4, 3, 2, 4, 1, 4, 0), **chunks):
    stream = zlib.compress(filtered_rows(samples, depth, interlaced, filters))
    return assemble(ihdr(*samples.shape[:2], colour, depth, interlaced), stream, **chunks)


def random_png(seed, colour, depth, height=37, width=53, transparent=False, **options):
    """A file and its stored samples. Its palette lacks the last colour, and its key is common."""
    rng = np.random.default_rng(seed)
    samples = random_samples(rng, height, width, colour, depth)
    before = options.pop("before", b"")
    if colour == PALETTE:
        entries = (1 << depth) - 1
        before += chunk(b"PLTE", rng.bytes(3 * entries))
        before += chunk(b"tRNS", rng.bytes(entries // 2 + 1)) if transparent else b""
    elif transparent and colour in (GREY, RGB):
        before += chunk(b"tRNS", samples[0, 0].astype(">u2").tobytes())
    return png(samples, colour, depth, before=before, **options), samples

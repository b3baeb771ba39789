"""One long zlib stream is spread over many blocks, and what cannot be spread is still right."""

import zlib

import numpy as np
import pytest

import warpix as wx
from support import png_files
from support.checks import assert_reads, assert_same
from support.environment import stand_in
from support.images import noise, picture
from support.tiff_samples import wrapped

WIDTH = 1023


def rows_of(data):
    """Any bytes as the unfiltered rows of a grey PNG."""
    rows = np.frombuffer(data, np.uint8)[: len(data) // (WIDTH + 1) * (WIDTH + 1)].copy()
    rows = rows.reshape(-1, WIDTH + 1)
    rows[:, 0] = 0
    return rows


def as_png(rows, stream):
    return png_files.assemble(png_files.ihdr(len(rows), WIDTH, png_files.GREY, 8), stream)


def deflated(rows, flush_every=0, **options):
    encoder, step = zlib.compressobj(**options), flush_every or len(rows)
    parts = [
        encoder.compress(rows[at : at + step]) + encoder.flush(zlib.Z_SYNC_FLUSH)
        for at in range(0, len(rows), step)
    ]
    return b"".join(parts) + encoder.flush()


def echoes(size, distance):
    """Bytes that mostly repeat those `distance` before, so that copies run through every span."""
    rng = np.random.default_rng(distance)
    rows = np.tile(rng.integers(0, 64, distance, np.uint8), (size // distance, 1))
    fresh = rng.random(rows.shape) < 0.06
    return np.where(fresh, rng.integers(0, 64, rows.shape, np.uint8), rows).tobytes()


PHOTO = rows_of((picture(250, 1024, 1) // 2).tobytes())
INNER_STREAM = deflated(PHOTO[:80], memLevel=5)
SPREADS = {
    "a photo": lambda: (PHOTO, {}),
    "short sections": lambda: (PHOTO, {"memLevel": 3}),
    "literals only": lambda: (PHOTO, {"strategy": zlib.Z_HUFFMAN_ONLY, "memLevel": 9}),
    "flushed": lambda: (PHOTO, {"flush_every": 7}),
    "far copies": lambda: (rows_of(echoes(400_000, 31 * 1024)), {"memLevel": 6, "level": 9}),
    "near copies": lambda: (rows_of(echoes(400_000, 1024)), {"memLevel": 6}),
    "stored noise within": lambda: (
        np.vstack([PHOTO[:70], rows_of(noise(40, 1024, 1).tobytes()), PHOTO[:70]]),
        {"memLevel": 6},
    ),
    "fixed codes": lambda: (PHOTO[:120], {"strategy": zlib.Z_FIXED}),
}


def serial_barriers():
    """How many barriers deflate_decode has passed since the last call; None on a real GPU."""
    return stand_in().wpx_emu_take_barriers(b"deflate_decode") if stand_in() else None


@pytest.mark.parametrize("name", SPREADS)
def test_the_spread_kernels_finish_the_stream(name, cuda):
    rows, options = SPREADS[name]()
    serial_barriers()
    assert_reads(as_png(rows, deflated(rows, **options)), rows[:, 1:], cuda)
    assert serial_barriers() in (1, None)


def test_several_long_strips_beside_a_short_one(cuda):
    pixels = np.frombuffer(echoes(2100 * 1024, 1024), np.uint8).reshape(-1, 1024) // 32
    strips = [zlib.compress(pixels[at : at + 1024], 1) for at in range(0, 2100, 1024)]
    assert_reads(wrapped(pixels, 8, strips, rows=1024), pixels, cuda)


def test_true_headers_within_stored_bytes_mislead_nobody(cuda):
    rows = np.vstack([PHOTO[:20], rows_of(INNER_STREAM), PHOTO[:20]])
    encoders = [zlib.compressobj(level, wbits=-15) for level in (6, 0, 6)]
    parts = zip(
        encoders, np.split(rows, [20, -20]), [zlib.Z_SYNC_FLUSH] * 2 + [zlib.Z_FINISH], strict=True
    )
    raw = b"".join(encoder.compress(part) + encoder.flush(end) for encoder, part, end in parts)
    stream = b"\x78\x9c" + raw + zlib.adler32(rows).to_bytes(4)
    assert_reads(as_png(rows, stream), rows[:, 1:], cuda)


def test_a_match_before_the_start_is_damage(cuda):
    encoder = zlib.compressobj(wbits=-15, zdict=PHOTO[:8].tobytes())
    stream = b"\x78\x9c" + encoder.compress(PHOTO[:90]) + encoder.flush() + bytes(4)
    with pytest.raises(wx.CorruptError, match="invalid"):
        wx.read(as_png(PHOTO[:90], stream), device=cuda, fallback=False)


def test_damage_anywhere_is_found(cuda):
    rows, rng = PHOTO[:90], np.random.default_rng(0)
    stream = deflated(rows, memLevel=5)
    streams = [stream[: len(stream) // 2], deflated(PHOTO[:91]), deflated(PHOTO[:89])]
    for at in [0, len(stream) - 1, *rng.integers(2, len(stream), 3)]:
        streams.append(stream[:at] + bytes([stream[at] ^ 16]) + stream[at + 1 :])
    files = [as_png(rows, each) for each in [*streams, stream]]
    batch = wx.read_batch(files, device=cuda, fallback=False, on_error="collect")
    assert list(batch.errors) == list(range(len(streams)))
    assert_same(batch[-1], rows[:, 1:])

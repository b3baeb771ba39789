"""A TIFF writer for any layout, sound or not: it wraps ready-made chunks in any tags.

`page` cuts and compresses an array, and `tiff` or `write` makes a file of pages.
"""

import functools
import io
import itertools
import struct
import zlib
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from PIL import Image

SUBFILE_TYPE, WIDTH, HEIGHT, BITS, COMPRESSION, PHOTOMETRIC = 254, 256, 257, 258, 259, 262
FILL_ORDER, DESCRIPTION, STRIP_OFFSETS, ORIENTATION, SAMPLES = 266, 270, 273, 274, 277
ROWS_PER_STRIP, STRIP_SIZES, PLANAR, PREDICTOR, PALETTE = 278, 279, 284, 317, 320
TILE_WIDTH, TILE_HEIGHT, TILE_OFFSETS, TILE_SIZES, SUBIFDS = 322, 323, 324, 325, 330
EXTRA_SAMPLES, SAMPLE_FORMAT, JPEG_TABLES, SUBSAMPLING = 338, 339, 347, 530
DEPTH, TILE_DEPTH, NODATA = 32997, 32998, 42113

WHITE_IS_ZERO, BLACK_IS_ZERO, RGB, INDEXED, CMYK, YCBCR = 0, 1, 2, 3, 5, 6
ASCII, SHORT, LONG, UNDEFINED, LONG8 = 2, 3, 4, 7, 16

LOSSLESS = {"none": 1, "packbits": 32773, "lzw": 5, "deflate": 8, "zstd": 50000}
CODECS = LOSSLESS | {"jpeg": 7}
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_LETTERS = {SHORT: "H", LONG: "I", LONG8: "Q"}


class Raw(NamedTuple):
    """A directory entry exactly as given: `value` is a number or an offset."""

    type: int
    count: int
    value: int


@dataclass
class Page:
    """A tag's value is a number, a tuple of them, text, bytes, Raw, or None to leave it out.

    A chunk is its bytes, or an (offset, size) pair to be listed as it is.
    """

    tags: dict
    chunks: list
    order: str = "<"
    levels: list = field(default_factory=list)  # pages that become its SubIFDs


def strips_of(data):
    """The stored strips of a file's first page."""
    with Image.open(io.BytesIO(data)) as image:
        ranges = zip(image.tag_v2[STRIP_OFFSETS], image.tag_v2[STRIP_SIZES], strict=True)
        return [data[offset : offset + size] for offset, size in ranges]


def _by_libtiff(data, compression):
    out = io.BytesIO()
    Image.frombytes("L", (len(data), 1), data).save(out, "TIFF", compression=compression)
    return strips_of(out.getvalue())[0]


@functools.cache
def _zstd():
    try:
        from imagecodecs import zstd_encode
    except ImportError:
        import pyarrow

        return lambda data: pyarrow.Codec("zstd", 3).compress(data, asbytes=True)
    return functools.partial(zstd_encode, level=3)


def compress(data, codec):
    match codec:
        case "none":
            return data
        case "deflate":
            return zlib.compress(data)
        case "zstd":
            return _zstd()(data)
    return _by_libtiff(data, {"lzw": "tiff_lzw", "packbits": "packbits"}[codec])


def _differences(values):
    """Of (rows, pixels, samples), along the rows."""
    result = values.copy()
    result[:, 1:] -= values[:, :-1]
    return result


def serialise(block, *, order="<", predictor=1, bits=None):
    """The uncompressed bytes of a (rows, columns, samples) block."""
    rows, _, samples = block.shape
    if predictor == 3:
        octets = np.ascontiguousarray(block, block.dtype.newbyteorder(">")).view(np.uint8)
        planes = octets.reshape(rows, -1, block.itemsize).swapaxes(1, 2)
        return _differences(planes.reshape(rows, -1, samples)).tobytes()
    if predictor == 2:
        block = _differences(block.view(f"u{block.itemsize}"))
    if bits in (None, 8 * block.itemsize):
        return block.astype(block.dtype.newbyteorder(order)).tobytes()
    digits = block.astype(np.uint64)[..., None] >> np.arange(bits, dtype=np.uint64)[::-1] & 1
    return np.packbits(digits.astype(np.uint8).reshape(rows, -1), axis=1).tobytes()


def blocks(pixels, *, rows=None, tile=None, planar=False, pad=False):
    """Cuts (depth, height, width, samples) into (rows, columns, samples), in a file's order."""
    depth, height, width, samples = pixels.shape
    size = (1, *tile)[-3:] if tile else (1, min(rows or height, height), width)
    if tile or pad:
        missing = [(0, -have % step) for have, step in zip(pixels.shape, size, strict=False)]
        pixels = np.pad(pixels, [*missing, (0, 0)], "edge")
    planes = np.split(pixels, samples, 3) if planar else [pixels]
    starts = map(range, (0, 0, 0), (depth, height, width), size)
    for plane, z, y, x in itertools.product(planes, *starts):
        block = plane[z : z + size[0], y : y + size[1], x : x + size[2]]
        yield block.reshape(-1, *block.shape[2:])


def layout_tags(
    shape, dtype, codec="none", *, rows=None, tile=None, planar=False, predictor=1, bits=None
):
    """The tags for pixels of the shape (depth, height, width, samples)."""
    (depth, height, width, samples), dtype = shape, np.dtype(dtype)
    colours = 3 if samples in (3, 4) else 1
    tags = {
        WIDTH: width,
        HEIGHT: height,
        DEPTH: depth if depth > 1 else None,
        SAMPLES: samples,
        BITS: (bits or 8 * dtype.itemsize,) * samples,
        SAMPLE_FORMAT: ({"b": 1, "u": 1, "i": 2, "f": 3, "c": 6}[dtype.kind],) * samples,
        EXTRA_SAMPLES: (0,) * (samples - colours) or None,
        PHOTOMETRIC: RGB if colours == 3 else BLACK_IS_ZERO,
        PLANAR: 2 if planar else 1,
        COMPRESSION: CODECS[codec],
        PREDICTOR: predictor if predictor > 1 else None,
    }
    if not tile:
        return tags | {ROWS_PER_STRIP: rows or height}
    return tags | dict(zip((TILE_WIDTH, TILE_HEIGHT, TILE_DEPTH), tile[::-1], strict=False))


def page(
    pixels,
    codec="none",
    *,
    rows=None,
    tile=None,
    planar=False,
    predictor=1,
    bits=None,
    order="<",
    fill_order=1,
    pad=False,
    tags=None,
):
    """A page of the shape (H, W), (H, W, S) or (D, H, W, S), also when it is stored `planar`.

    It has strips of `rows`, the last one full too with `pad`, or tiles of the shape `tile`.
    """
    pixels = pixels if pixels.ndim == 4 else np.atleast_3d(pixels)[None]
    cut = {"rows": rows, "tile": tile, "planar": planar}
    coding = {"predictor": predictor, "bits": 1 if pixels.dtype == bool else bits}
    parts = blocks(pixels, pad=pad, **cut)
    chunks = [compress(serialise(part, order=order, **coding), codec) for part in parts]
    own = layout_tags(pixels.shape, pixels.dtype, codec, **cut, **coding)
    if fill_order == 2:
        chunks, own[FILL_ORDER] = [chunk.translate(_REVERSED_BITS) for chunk in chunks], 2
    return Page(own | (tags or {}), chunks, order)


@functools.lru_cache(256)
def _entry(order, word, code, value):
    """An entry up to its last field, and its values."""
    if isinstance(value, Raw):
        kind, count = value.type, value.count
        short = (kind, count) == (SHORT, 1)
        data = struct.pack(order + ("H" if short else word), value.value)
    elif isinstance(value, str | bytes):
        kind, data = (ASCII, value.encode() + b"\0") if type(value) is str else (UNDEFINED, value)
        count = len(data)
    else:
        numbers = value if isinstance(value, tuple) else (value,)
        most, count = max(numbers), len(numbers)
        kind = SHORT if most < 2**16 else LONG if most < 2**32 else LONG8
        data = struct.pack(f"{order}{count}{_LETTERS[kind]}", *numbers)
    return struct.pack(f"{order}HH{word}", code, kind, count), data


def _directory(tags, start, order, word):
    """Its bytes, to be stored at `start`, and where in them its link to the next is left zero."""
    pointer, tally = struct.Struct(order + word), struct.Struct(order + word.replace("I", "H"))
    present = sorted(item for item in tags.items() if item[1] is not None)
    link = tally.size + len(present) * (4 + 2 * pointer.size)
    entries, values = [tally.pack(len(present))], bytearray(pointer.size)
    for code, value in present:
        head, data = _entry(order, word, code, value)
        if len(data) > pointer.size:
            entries += head, pointer.pack(start + link + len(values))
            values += data + bytes(len(data) % 2)
        else:
            entries += head, data.ljust(pointer.size, b"\0")
    return b"".join(entries) + values, link


def write(file, pages, *, big=False, start=0, share=False, last_link=0):
    """Writes all chunks, from the offset `start` on, and then all directories.

    With `share`, equal chunks are stored once. `last_link` is an offset, or a page to loop back to.
    """
    order, word = pages[0].order, "Q" if big else "I"
    pointer = struct.Struct(order + word)
    end, stored, directories = file.seek(max(start, 2 * pointer.size)), {}, bytearray()

    def store(chunk):
        nonlocal end
        if isinstance(chunk, tuple):
            return chunk
        if share and chunk in stored:
            return stored[chunk]
        place, end = (end, len(chunk)), end + file.write(chunk)
        return stored.setdefault(chunk, place) if share else place

    def store_page(one):
        tiled = TILE_WIDTH in one.tags
        codes = (TILE_OFFSETS, TILE_SIZES) if tiled else (STRIP_OFFSETS, STRIP_SIZES)
        ranges = dict(zip(codes, zip(*map(store, one.chunks), strict=True), strict=True))
        return ranges | one.tags, list(map(store_page, one.levels))

    def describe(tags, levels):
        if levels:
            tags = {SUBIFDS: tuple(describe(*level)[0] for level in levels)} | tags
        at = len(directories)
        data, link = _directory(tags, end + at, order, word)
        directories.extend(data)
        return end + at, at + link

    stored_pages = list(map(store_page, pages))
    end += file.write(bytes(end % 2))
    offsets, links = zip(*itertools.starmap(describe, stored_pages), strict=True)
    if isinstance(last_link, Page):
        last_link = offsets[[one is last_link for one in pages].index(True)]
    for link, target in zip(links, (*offsets[1:], last_link), strict=True):
        pointer.pack_into(directories, link, target)
    file.write(directories)
    file.seek(0)
    magic = struct.pack(order + "HHH", 43, 8, 0) if big else struct.pack(order + "H", 42)
    file.write((b"II" if order == "<" else b"MM") + magic + pointer.pack(offsets[0]))


def tiff(*pages, **options):
    """The bytes of a file with these pages."""
    out = io.BytesIO()
    write(out, pages, **options)
    return out.getvalue()

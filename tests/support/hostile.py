"""Small files whose headers ask for much time or memory."""

import struct
import zlib

import numpy as np

from . import segments as seg
from . import tiffs
from .images import jpeg, picture


def declared(shape, chunks, codec="deflate", dtype="u1", tags=None, **cut):
    """A page of the shape (H, W, S), whatever its chunks hold."""
    return tiffs.Page(tiffs.layout_tags((1, *shape), dtype, codec, **cut) | (tags or {}), chunks)


def damaged_strip(side, dtype="u1"):
    return tiffs.tiff(declared((side, side, 3), [zlib.compress(bytes(100))], dtype=dtype))


def missing_planes(count, side=32):
    pixels = f'Type="uint8" SizeX="{side}" SizeY="{side}" SizeZ="{count}" SizeC="1" SizeT="1"'
    description = (
        f'<OME><Image><Pixels DimensionOrder="XYZCT" {pixels}>'
        '<TiffData IFD="0" PlaneCount="1"/></Pixels></Image></OME>'
    )
    plane = np.ones((side, side), np.uint8)
    return tiffs.tiff(tiffs.page(plane, "deflate", tags={tiffs.DESCRIPTION: description}))


def blank(side):
    """A sound file of zeros."""
    chunks = [tiffs.compress(bytes(1024 * 1024), "zstd")] * (side // 1024) ** 2
    return tiffs.tiff(declared((side, side, 1), chunks, "zstd", tile=(1024, 1024)))


def short_fax(side, pages):
    """Pages of Group 4 that end after their first eight rows."""
    page = declared((side, side, 1), [b"\xff\0\x10\x01"], tags={tiffs.COMPRESSION: 4}, bits=1)
    return tiffs.tiff(*[page] * pages)


def short_table(height, width, pages=1, **cut):
    """Pages that list only their first two strips or tiles."""
    rows, columns = cut.get("tile") or (cut["rows"], width)
    chunk = zlib.compress(bytes(rows * columns))
    return tiffs.tiff(*[declared((height, width, 1), [chunk] * 2, **cut)] * pages)


def shared_tiles(side, tile, pages):
    """All tiles of all pages are the same zeros."""
    chunks = [tiffs.compress(bytes(tile * tile), "zstd")] * (-(-side // tile)) ** 2
    page = declared((side, side, 1), chunks, "zstd", tile=(tile, tile))
    return tiffs.tiff(*[page] * pages, share=True)


def padded_tiles(side):
    """All tiles are one stream that consists mostly of empty Deflate blocks."""
    stream = zlib.compress(bytes(256))
    stream = stream[:2] + b"\0\0\0\xff\xff" * 10_000 + stream[2:]
    page = declared((side, side, 1), [stream] * (side // 16) ** 2, tile=(16, 16))
    return tiffs.tiff(page, share=True)


def oversized_tiles(pages):
    """Each tiny page has a huge tile of its own."""
    chunk = tiffs.compress(bytes(4096 * 4096), "zstd")
    return tiffs.tiff(*[declared((16, 16, 1), [chunk], "zstd", tile=(4096, 4096))] * pages)


def jpeg_2000(side, *, layers=1, precinct=0, tile=None):
    """An empty codestream with precincts whose sides are 2 ** `precinct`."""
    tile = tile or side
    size = struct.pack(">H8IH3B", 0, side, side, 0, 0, tile, tile, 0, 0, 1, 7, 1, 1)
    style = struct.pack(">BBH7B", 1, 0, layers, 0, 0, 0, 0, 0, 1, precinct * 17)
    headers = seg.segment(0x51, size) + seg.segment(0x52, style) + seg.segment(0x5C, b"\x40\x40")
    parts = [
        seg.segment(0x90, struct.pack(">HIBB", number, 15, 0, 1)) + b"\xff\x93\0"
        for number in range((side // tile) ** 2)
    ]
    stream = b"\xff\x4f" + headers + b"".join(parts) + seg.EOI
    return tiffs.tiff(declared((side, side, 1), [stream], tags={tiffs.COMPRESSION: 34712}))


def stretched_jpeg(side, *, progressive=False, arithmetic=False):
    """A tiny JPEG under the header of a large one."""
    marker = 0xC2 if progressive else 0xC0
    data = seg.with_size(jpeg(picture(8, 8, 1), progressive=progressive), side, side, marker)
    return seg.patch(data, marker, 1, bytes([marker + 8])) if arithmetic else data


def stretched_jpeg_strip(side):
    return tiffs.tiff(declared((side, side, 1), [stretched_jpeg(side)], "jpeg"))


def many_scans(side, count):
    """A flat progressive JPEG whose last scan, of a few bytes, is repeated."""
    data = jpeg(np.zeros((side, side), np.uint8), progressive=True)
    return data[:-2] + data[data.rindex(b"\xff\xda") : -2] * count + seg.EOI

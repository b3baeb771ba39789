"""The small, sound files that the JPEG 2000 fuzz targets start from."""

import io
import struct

import numpy as np
import tifffile
from imagecodecs import htj2k_encode, jpeg2k_encode

from support.images import encode, noise, picture
from support.tiff_samples import wrapped

SIZ, COD, SOT = b"\xff\x51", b"\xff\x52", b"\xff\x90"
GEOTIFF_UUID = bytes.fromhex("b14bf8bd083d4b43a5ae8cd7d5a6ce03")
GML = b"""<gml:RectifiedGrid><gml:origin><gml:Point srsName="urn:ogc:def:crs:EPSG::32629">
<gml:pos>500005 4000005</gml:pos></gml:Point></gml:origin><gml:offsetVector>10 0</gml:offsetVector>
<gml:offsetVector>0 -10</gml:offsetVector></gml:RectifiedGrid>"""


def _codestream(pixels, **pillow_options):
    return encode(pixels, "JPEG2000", **{"no_jp2": True, "num_resolutions": 3} | pillow_options)


def _patched(data, marker, offset, new):
    at = data.index(marker) + offset
    return data[:at] + new + data[at + len(new) :]


def _with_segment(data, marker, contents):
    """With one more segment at the end of the main header."""
    at = data.index(SOT)
    return data[:at] + struct.pack(">HH", marker, 2 + len(contents)) + contents + data[at:]


def _box(kind, *contents):
    return struct.pack(">I4s", 8 + sum(map(len, contents)), kind) + b"".join(contents)


def _jp2(pixels, colour_space, *in_header, after=b""):
    height, width, samples = np.atleast_3d(pixels).shape
    header = _box(b"ihdr", struct.pack(">IIH4B", height, width, samples, 7, 7, 0, 0))
    colours = _box(b"colr", b"\1\0\0", struct.pack(">I", colour_space))
    return (
        _box(b"jP  ", b"\r\n\x87\n")
        + _box(b"ftyp", b"jp2 \0\0\0\0jp2 ")
        + _box(b"jp2h", header, colours, *in_header)
        + _box(b"jp2c", _codestream(pixels))
        + after
    )


def _deep(height, width, channels, dtype):
    return (picture(height, width, channels).astype(np.int32) * 257 - 99).astype(dtype)


def _subsampled():
    """4:2:2. Chroma that is as wide as a code-block, or half of that, has the same packets."""
    data = _codestream(picture(8, 16), num_resolutions=2, mct=0)
    return _patched(data, SIZ, 43, bytes([7, 2, 1, 7, 2, 1]))


def _boxed():
    grey, colour = picture(6, 8, 1), picture(6, 8)
    yield _jp2(colour, 18)
    yield _jp2(picture(6, 8, 4), 12)
    channels = struct.pack(">13H", 4, 0, 0, 3, 1, 0, 2, 2, 0, 1, 3, 1, 0)
    yield _jp2(picture(6, 8, 4), 16, _box(b"cdef", channels))
    palette = _box(b"pclr", struct.pack(">H4B", 4, 3, 7, 7, 7), bytes(range(0, 240, 20)))
    yield _jp2(grey % 4, 16, palette, _box(b"cmap", bytes.fromhex("00000100 00000101 00000102")))


def classic():
    grey, colour = picture(13, 18, 1), picture(11, 14)
    yield _codestream(grey)
    yield _codestream(colour, mct=1, irreversible=True, quality_layers=[8, 3])
    yield _codestream(colour, mct=1, tile_size=(8, 8), plt=True)
    yield _codestream(grey, offset=(5, 3), tile_offset=(2, 1), tile_size=(16, 12))
    yield _codestream(picture(70, 75, 1), irreversible=True, quality_layers=[20], num_resolutions=6)
    yield _codestream(noise(5, 140, 1), codeblock_size=(128, 4), num_resolutions=1)
    for order in ("LRCP", "RLCP", "RPCL", "PCRL", "CPRL"):
        cuts = {"precinct_size": (16, 16), "codeblock_size": (4, 4)}
        yield _codestream(picture(12, 20), progression=order, quality_layers=[4, 2], **cuts)
    # These switches leave the packets as they are: reset, vertically causal, and segment marks.
    yield _patched(_codestream(grey), COD, 12, b"\x2a")
    # With few passes, so do bypass and termination.
    yield _patched(_codestream(grey // 64 + 126), COD, 12, b"\x01")
    yield _patched(_codestream(grey // 128 + 128, num_resolutions=1), COD, 12, b"\x04")
    yield _with_segment(_codestream(grey), 0xFF5E, b"\0\0\3")  # RGN
    yield _with_segment(_codestream(colour), 0xFF53, bytes([1, 0, 2, 4, 4, 0, 1]))  # COC
    yield _with_segment(_codestream(colour), 0xFF5D, b"\2\x40" + b"\x50" * 7)  # QCC
    changes = struct.pack(">" + "BBHBBB" * 2, 0, 0, 1, 1, 3, 0, 1, 0, 1, 3, 3, 1)
    yield _with_segment(_codestream(colour), 0xFF5F, changes)  # POC
    yield _subsampled()
    yield jpeg2k_encode(_deep(9, 10, 1, np.int16), codecformat="j2k")
    yield jpeg2k_encode(_deep(6, 7, 3, np.uint16) >> 4, 60, bitspersample=12, reversible=False)
    yield jpeg2k_encode(picture(5, 6, 5).astype(np.int8), planar=False)
    yield from _boxed()


def high_throughput():
    grey, colour = picture(13, 18, 1), picture(11, 14)
    yield htj2k_encode(grey, resolutions=2)
    yield htj2k_encode(noise(17, 19, 1), resolutions=1)
    yield htj2k_encode(colour, resolutions=2)
    yield htj2k_encode(colour, 0.05, resolutions=3, reversible=False)
    yield htj2k_encode(colour, resolutions=2, tile=(8, 8), tlm=True, tilepart=1)
    yield htj2k_encode(np.pad(grey, 60), 0.1, resolutions=1, reversible=False)
    yield htj2k_encode(_deep(9, 10, 1, np.int16), resolutions=2)
    yield htj2k_encode(_deep(6, 7, 3, np.uint16), resolutions=1)


def tiffs(encoder):
    colour = picture(16, 16)
    yield wrapped(colour, 33005, [encoder(colour)], tile=(16, 16))
    yield wrapped(colour[:5, :7], 33003, [encoder(colour)], tile=(16, 16))


def with_metadata():
    grey = picture(4, 4, 1)
    keys = (1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32633)
    tags = [(33550, "d", 3, (30, 30, 0)), (33922, "d", 6, (0, 0, 0, 5e5, 4e6, 0))]
    tifffile.imwrite(
        geotiff := io.BytesIO(), grey[:1, :1], extratags=[*tags, (34735, "H", 12, keys)]
    )
    yield _jp2(grey, 17, after=_box(b"uuid", GEOTIFF_UUID, geotiff.getvalue()))
    document = _box(b"asoc", _box(b"lbl ", b"gml.root-instance"), _box(b"xml ", GML))
    yield _jp2(grey, 17, after=_box(b"asoc", _box(b"lbl ", b"gml.data"), document))
    yield _patched(_jp2(grey, 17), b"colr", 4, b"\2")  # an ICC profile

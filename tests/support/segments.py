"""Takes JPEG files apart and puts them together again."""

import struct

SOI, EOI = b"\xff\xd8", b"\xff\xd9"
SOF0, SOF1, SOF2, DHT, SOS, DQT, DRI = 0xC0, 0xC1, 0xC2, 0xC4, 0xDA, 0xDB, 0xDD
APP0, APP1, APP2, APP14, COM = 0xE0, 0xE1, 0xE2, 0xEE, 0xFE


def segment(marker, payload):
    return struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload


JFIF = segment(APP0, b"JFIF\0\1\1\0\0\1\0\1\0\0")


def adobe(transform):
    return segment(APP14, b"Adobe\0\x64\0\0\0\0" + bytes([transform]))


def exif(orientation, order="<", thumbnail=b""):
    """An EXIF segment in either byte order, with a second directory for a thumbnail."""
    tiff = (b"II" if order == "<" else b"MM") + struct.pack(order + "HI", 42, 8)
    tiff += struct.pack(order + "HHHIHHI", 1, 274, 3, 1, orientation, 0, 26 if thumbnail else 0)
    if thumbnail:
        tiff += struct.pack(order + "HHHIIHHIII", 2, 513, 4, 1, 56, 514, 4, 1, len(thumbnail), 0)
    return segment(APP1, b"Exif\0\0" + tiff + thumbnail)


def split(data):
    """A tidy file's segments up to and including its first scan header, and what follows."""
    segments, at = [], 2
    while not segments or segments[-1][1] != SOS:
        end = at + 2 + int.from_bytes(data[at + 2 : at + 4], "big")
        segments.append(data[at:end])
        at = end
    return segments, data[at:]


def join(segments, rest):
    return SOI + b"".join(segments) + rest


def scan_start(data):
    """The offset of the first byte of entropy-coded data."""
    return len(data) - len(split(data)[1])


def prepend(data, *segments):
    return SOI + b"".join(segments) + data[2:]


def without(data, marker):
    segments, rest = split(data)
    return join([s for s in segments if s[1] != marker], rest)


def patch(data, marker, offset, replacement):
    """Overwrites bytes of the first such segment. `offset` counts from its 0xFF."""
    segments, _ = split(data)
    index = [s[1] for s in segments].index(marker)
    at = 2 + sum(map(len, segments[:index])) + offset
    return data[:at] + replacement + data[at + len(replacement) :]


def with_size(data, height, width, marker=SOF0):
    """The file with another size in its frame header."""
    return patch(data, marker, 5, struct.pack(">HH", height, width))

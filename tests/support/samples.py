"""Named sets of unusual files, for the tests that each need several of them."""

import functools
import io
import itertools

import numpy as np

from support import segments as seg
from support.images import jpeg, noise, picture, to_image
from support.writer import CODE_STYLES, Scan, quantiser, write_jpeg

S420 = [(2, 2), (1, 1), (1, 1)]


@functools.cache
def colour_spaces(height=27, width=45):
    """One file for each way in which samples can be coded."""
    three, four = picture(height, width), picture(height, width, 4)
    return {
        "grey": jpeg(picture(height, width, 1)),
        "ycbcr": jpeg(three, subsampling="4:4:4"),
        "ycbcr 4:2:0": jpeg(three, subsampling="4:2:0"),
        "rgb": jpeg(three, keep_rgb=True, subsampling="4:4:4"),
        "cmyk": jpeg(four),
        "ycck": write_jpeg(four, [*S420, (2, 2)], markers=seg.adobe(2)),
    }


def random_layout(rng):
    """A description, and a file with random sampling factors, scans and tables."""
    count = rng.choice([1, 3, 3, 3, 4])
    divisors = [rng.choice([[1], [1, 2], [1, 2], [1, 3], [1, 2, 4]]) for _ in range(2)]
    sampling = [tuple(map(rng.choice, divisors)) for _ in range(count)]
    left, scans = rng.sample(range(count), count), []
    while left:
        taken = rng.choice([1, 2, 4, 4])
        if sum(sampling[c][0] * sampling[c][1] for c in left[:taken]) > 10:
            taken = 1
        scans.append(
            Scan(
                tuple(sorted(left[:taken])),
                restart=rng.choice([0, 0, 1, rng.randint(2, 20)]),
                codes=rng.choice(list(CODE_STYLES)),
                slots=tuple(rng.choices(range(4), k=4)),
                ac_slots=tuple(rng.choices(range(4), k=4)),
            )
        )
        left = left[taken:]
    pixels = picture(rng.randint(1, 70), rng.randint(1, 90), count, rng.randrange(1000))
    markers = rng.choice([b"", seg.JFIF, seg.adobe(0), seg.adobe(2 if count == 4 else 1)])
    data = write_jpeg(pixels, sampling, scans, markers=markers, one_slot=rng.random() < 0.3)
    return f"{pixels.shape} {sampling} {scans}", data


def _mpo(*pictures):
    first, *others = map(to_image, pictures)
    out = io.BytesIO()
    first.save(out, "MPO", save_all=True, append_images=others)
    return out.getvalue()


@functools.cache
def odd_files():
    """Valid or commonly tolerated files, each with the tidy file that has the same pixels."""
    pixels = picture(50, 70)
    plain, restarts = jpeg(pixels), jpeg(pixels, restart_marker_blocks=3)
    thumbnail = jpeg(picture(16, 24, seed=1), restart_marker_blocks=1)
    parts, rest = seg.split(plain)
    quantisers, tables = ([s for s in parts if s[1] == m] for m in (seg.DQT, seg.DHT))
    frame, scan = next(s for s in parts if s[1] == seg.SOF0), parts[-1]
    markers_inside = (b"\xff\xd8\xff\xda\xff\xd9\xff\xc0" * 8192)[:65533]
    coarse = [s for s in seg.split(jpeg(pixels, quality=5))[0] if s[1] == seg.DQT]
    merged = [
        seg.segment(group[0][1], b"".join(s[4:] for s in group)) for group in (quantisers, tables)
    ]
    like_plain = {
        "exif thumbnail": seg.prepend(plain, seg.exif(1, thumbnail=thumbnail)),
        "jfxx thumbnail": seg.join(
            [parts[0], seg.segment(seg.APP0, b"JFXX\0\x10" + thumbnail), *parts[1:]], rest
        ),
        "mpo": _mpo(pixels, picture(30, 20, seed=2)),
        "longest app segments": seg.prepend(plain, *[seg.segment(0xE9, markers_inside)] * 5),
        "many app segments": seg.prepend(plain, *[seg.segment(0xE5, b"x"), seg.JFIF] * 500),
        "empty segments": seg.prepend(plain, seg.segment(seg.COM, b""), seg.segment(0xE7, b"")),
        "icc profile in parts": jpeg(pixels, icc_profile=bytes(150_000)),
        "broken exif": seg.prepend(plain, seg.segment(seg.APP1, b"Exif\0\0II*\0\xf0\xff\xff\xff")),
        "fill between segments": seg.join([b"\xff\xff\xff" + s for s in parts], rest),
        "junk between segments": seg.join([s + b"junk\xff\0" for s in parts[:-1]] + [scan], rest),
        "tables after the frame": seg.join([parts[0], frame, *tables, *quantisers, scan], rest),
        "tables in one segment": seg.join([parts[0], *merged, frame, scan], rest),
        "tables defined twice": seg.prepend(plain, *coarse),
        "restart interval of zero": seg.prepend(plain, seg.segment(seg.DRI, b"\0\0")),
        "no huffman tables": seg.without(plain, seg.DHT),
        "no huffman tables, restarts": seg.without(restarts, seg.DHT),
        "no jfif": seg.without(plain, seg.APP0),
        "no end marker": plain[:-2],
        "no end marker, restarts": restarts[:-2],
        "half an end marker": plain[:-1],
        "fill before the end marker": plain[:-2] + b"\xff" * 40 + seg.EOI,
        "junk before the end marker": plain[:-2] + bytes(range(1, 200)) + seg.EOI,
        "comment before the end marker": plain[:-2] + seg.segment(seg.COM, b"\xff\xd0") + seg.EOI,
        "restart marker after the last interval": restarts[:-2] + b"\xff\xd6" + seg.EOI,
        "second image appended": plain + thumbnail,
        "megabytes of trailer": plain + noise(1500, 2000, 1).tobytes(),
        "trailer of zeros": restarts + bytes(300_000),
        "trailer of markers": restarts + b"\xff\xd0\xff\xd1\xff\xda" * 20_000,
    }
    files = {name: (data, plain) for name, data in like_plain.items()}

    def written(**extra):
        return write_jpeg(pixels, S420, [Scan((0, 1, 2), restart=2, **extra)])

    def separate(**extra):
        return write_jpeg(pixels, S420, [Scan((c,), **extra) for c in range(3)])

    for name, filler in {
        "fill": b"\xff",
        "long fill": b"\xff" * 700,
        "junk": b"\x12\x34\x56",
        "long junk": bytes(range(255)) * 9,
        "junk and fill": b"\0\xff\0\x55\xff\xff",
    }.items():
        files[f"{name} before restart markers"] = written(before_restart=filler), written()
        files[f"{name} between scans"] = separate(after=filler), separate()
    files["comment between scans"] = separate(after=seg.segment(seg.COM, b"\xff\xda")), separate()
    files["no end marker, three scans"] = separate()[:-2], separate()
    return files


def _grid(side):
    return np.indices((side, side), np.int32)


def _colour(grey):
    return np.repeat(grey.astype(np.uint8)[..., None], 3, 2)


def _flat(side, colour):
    return np.full((side, side, 3), colour, np.uint8)


def _framed(side):
    pixels, third = _flat(side, 0), side // 3
    pixels[third : third + side // 4, third : third + side // 4] = picture(side // 4, side // 4)
    return pixels


def _tiled(side):
    return np.tile(noise(16, 16), (side // 16, side // 16, 1))


def _written(pixels, **scan):
    steps = [quantiser(1, 0)] * 3
    return write_jpeg(pixels, None, [Scan((0, 1, 2), **scan)], quantisers=steps)


# Streams in which a decoder that starts at a wrong bit finds its step late or never. Each maker
# takes a length n, and gives roughly in proportion to n * n bytes: 40 to 400 KB for 256.
STUBBORN = {
    "white": lambda n: jpeg(_flat(8 * n, 255), quality=90),
    "flat colour 4:4:4": lambda n: jpeg(_flat(6 * n, (200, 30, 90)), subsampling="4:4:4"),
    "flat, optimised": lambda n: jpeg(_flat(8 * n, 77), subsampling="4:4:4", optimize=True),
    "flat grey": lambda n: jpeg(np.zeros((8 * n, 8 * n), np.uint8)),
    "flat cmyk": lambda n: jpeg(np.full((5 * n, 5 * n, 4), 30, np.uint8)),
    "flat, long restart intervals": lambda n: jpeg(_flat(6 * n, 255), restart_marker_blocks=3001),
    "framed, optimised": lambda n: jpeg(_framed(6 * n), quality=90, subsampling=0, optimize=True),
    "framed 4:2:0": lambda n: jpeg(_framed(6 * n), quality=90),
    "rgb-coded": lambda n: jpeg(picture(2 * n, 2 * n), quality=80, subsampling=0, keep_rgb=True),
    "rgb-coded, framed": lambda n: jpeg(_framed(4 * n), subsampling=0, keep_rgb=True),
    "noise": lambda n: jpeg(noise(3 * n // 2, 3 * n // 2), quality=100),
    "noise 4:4:4": lambda n: jpeg(noise(n, n), quality=100, subsampling="4:4:4"),
    "noise, grey": lambda n: jpeg(noise(3 * n // 2, 3 * n // 2, 1), quality=100),
    "noise, cmyk": lambda n: jpeg(noise(3 * n // 4, 3 * n // 4, 4), quality=100),
    "stripes across": lambda n: jpeg(_colour(_grid(3 * n)[0] % 2 * 255), quality=90),
    "stripes down": lambda n: jpeg(_colour(_grid(4 * n)[1] // 4 % 2 * 255), optimize=True),
    "checkerboard": lambda n: jpeg(_colour(_grid(2 * n).sum(0) % 2 * 255), quality=95),
    "checkerboard of units": lambda n: jpeg(_colour((_grid(4 * n) // 8).sum(0) % 2 * 255)),
    "gradient": lambda n: jpeg(_colour(_grid(4 * n)[1] * 255 // (4 * n)), quality=95),
    "diagonal gradient": lambda n: jpeg(_colour(_grid(4 * n).sum(0) // 2 % 256), optimize=True),
    "one mcu repeated": lambda n: jpeg(_tiled(2 * n), quality=90),
    "codes of equal length": lambda n: _written(noise(n // 2, n // 2), codes="equal"),
    "codes of 16 bits": lambda n: _written(noise(n // 2, n // 2), codes="longest"),
    "shared tables, subsampled": lambda n: write_jpeg(
        picture(n, 2 * n), S420, [Scan((0, 1, 2), slots=(0, 0, 0))]
    ),
}


def damage(data, rng, start=2):
    """`data` after one random accident somewhere from `start` on."""
    at, length = rng.randrange(start, len(data)), rng.choice([1, 1, 2, 7, 60])
    head, tail = data[:at], data[at:]
    return head + rng.choice(
        [
            bytes([tail[0] ^ 1 << rng.randrange(8)]) + tail[1:],
            rng.randbytes(length) + tail[length:],
            bytes(length) + tail[length:],
            b"\xff\0" * length + tail[2 * length :],
            bytes([0xFF, rng.randrange(0xC0, 0x100)]) + tail[2:],
            bytes([0xFF, rng.randrange(0xD0, 0xD8)]) + tail,
            rng.randbytes(length) + tail,
            tail[length:],
            seg.EOI,
        ]
    )


@functools.cache
def victims():
    """Small sequential files of different build, to be damaged."""
    pixels = picture(48, 72)
    scans = [Scan((0,), restart=5), Scan((1, 2), codes="gappy")]
    return {
        "plain": jpeg(pixels),
        "restarts": jpeg(pixels, restart_marker_blocks=2, subsampling="4:2:2"),
        "optimised grey": jpeg(pixels[..., 0], optimize=True, quality=90),
        "cmyk": jpeg(picture(24, 40, 4)),
        "two scans": write_jpeg(pixels, S420, scans),
    }


def damaged_files(rng, count, *, headers):
    """Damage falls on the entropy-coded data or, with `headers`, anywhere."""
    originals = itertools.islice(itertools.cycle(victims().values()), count)
    return [damage(data, rng, 2 if headers else seg.scan_start(data)) for data in originals]

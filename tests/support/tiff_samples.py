"""Seeded arrays, TIFF files that hold them, and indices into them."""

import io
import itertools

import numpy as np
from PIL import Image

from support import segments as seg
from support import tiffs
from support.images import jpeg, picture, pillow

INTEGERS = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"]
FLOATS = ["f2", "f4", "f8"]
DTYPES = [*INTEGERS, *FLOATS, "c8", "c16"]
PACKED_BITS = [1, 2, 3, 4, 5, 6, 7, 9, 10, 12, 14, 15, 17, 24, 31]


def values(shape, dtype="u2", seed=0, bits=None):
    """Runs, small steps and any bit patterns at all, so that codecs both match and miss."""
    rng, dtype, count = np.random.default_rng(seed), np.dtype(dtype), int(np.prod(shape))
    word = np.dtype(f"u{min(dtype.itemsize, 8)}")
    words = np.frombuffer(rng.bytes(count * dtype.itemsize), word).copy()
    style = rng.integers(0, 3, len(words) // 37 + 1).repeat(37)[: len(words)]
    words[style == 1] %= 5
    words[style == 2] = words[0]
    if dtype.kind == "b":
        return (words % 2 == 1).reshape(shape)
    if bits:
        words &= word.type(2**bits - 1)
    return words.view(dtype).reshape(shape)


def random_cut(rng, height):
    if rng.random() < 0.5:
        return {"tile": (16 * rng.randint(1, 3), 16 * rng.randint(1, 5))}
    return {"rows": rng.choice([1, 2, 7, 16, height, 2**32 - 1])}


def random_file(rng, codec):
    """A description, a file of random build, and its array as tifffile arranges it."""
    bits = rng.choice(PACKED_BITS) if rng.random() < 0.25 else None
    dtype = rng.choice(DTYPES)
    if bits:
        dtype = "?" if bits == 1 else "u1" if bits < 8 else "u2" if bits < 16 else "u4"
    pages, depth = rng.choice([1, 1, 2, 3]), rng.choice([1, 1, 1, 1, 1, 3])
    height, width = (rng.choice([1, rng.randint(2, 40), rng.randint(2, n)]) for n in (50, 150))
    samples = rng.choice([1, 1, 1, 2, 3, 3, 4, 5, 11])
    predictors = [1, 2] if dtype in INTEGERS else [1, 2, 3, 3] if dtype in FLOATS else [1]
    options = random_cut(rng, height) | {
        "planar": samples > 1 and rng.random() < 0.4,
        "predictor": 1 if bits or codec == "none" else rng.choice(predictors),
        "bits": bits,
        "order": "<" if bits == 24 else rng.choice("<>"),  # readers disagree on swapping those
        "fill_order": rng.choice([1, 1, 1, 2]),
    }
    if depth > 1 and "tile" in options:
        options["tile"] = (rng.choice([1, 2]), *options["tile"])
    pixels = values((pages, depth, height, width, samples), dtype, rng.randrange(1000), bits)
    big = rng.random() < 0.3
    data = tiffs.tiff(*(tiffs.page(one, codec, **options) for one in pixels), big=big)

    want = np.moveaxis(pixels, 4, 1) if options["planar"] else pixels
    axes = "ISZYX" if options["planar"] else "IZYXS"
    shape = [n for n, axis in zip(want.shape, axes, strict=True) if n > 1 or axis in "YX"]
    return f"{codec} {dtype} {pixels.shape} {options} big={big}", data, want.reshape(shape)


def random_index(rng, shape):
    """A basic index that selects something: integers, steps, negatives, None and an ellipsis."""

    def along(n):
        low, high = sorted([rng.randrange(n), rng.randrange(n)])
        step = rng.choice([1, 1, 1, 2, 3, 17])
        return rng.choice(
            [
                slice(None),
                rng.randrange(-n, n),
                slice(low, high + 1, step),
                slice(low - n, n + 5, step),
                slice(high, low - 1 if low else None, -step),
            ]
        )

    index = list(map(along, shape))
    if rng.random() < 0.3:
        start = rng.randint(0, len(index))
        index[start : rng.randint(start, len(index))] = [...]
    if rng.random() < 0.1:
        index.insert(rng.randint(0, len(index)), None)
    return tuple(index)


def by_pillow(image, **options):
    """A file that libtiff writes, of an array or a Pillow image."""
    out = io.BytesIO()
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(out, "TIFF", **options)
    return out.getvalue()


def wrapped(pixels, number, chunks, tags=None, **layout):
    """A file of ready-made chunks, whose compression has this number."""
    own = tiffs.layout_tags(np.atleast_3d(pixels)[None].shape, pixels.dtype, **layout)
    return tiffs.tiff(tiffs.Page(own | {tiffs.COMPRESSION: number} | (tags or {}), chunks))


def lzw_stream(codes, *, old=False):
    bits, count = "", 0
    for code in codes:
        width = min(12, (258 + count - old).bit_length())
        bits += f"{code:0{width}b}"[:: -1 if old else 1]
        count = 0 if code == 256 else count + 1
    return np.packbits([int(bit) for bit in bits], bitorder="little" if old else "big").tobytes()


def jpeg_page(height, width, kind, *, tables=False, seed=0, **cut):
    """A page of JPEG chunks, and what Pillow decodes them to.

    `kind` is "grey", a subsampling of YCbCr such as "4:2:0", or "aperio": RGB samples in streams
    that by themselves would be taken for YCbCr.
    """
    pixels = np.atleast_3d(picture(height, width, 1 if kind == "grey" else 3, seed))[None]
    coding = {"grey": {}, "aperio": {"keep_rgb": True, "subsampling": 0}}
    options = coding.get(kind, {"subsampling": kind})
    parts = tiffs.blocks(pixels, **cut)
    chunks = [jpeg(part[..., 0] if kind == "grey" else part, **options) for part in parts]

    across = -(-width // cut["tile"][1]) if "tile" in cut else 1
    decoded = list(map(pillow, chunks))
    rows = [np.concatenate(decoded[i : i + across], 1) for i in range(0, len(decoded), across)]
    tags = tiffs.layout_tags(pixels.shape, "u1", "jpeg", **cut)
    if kind == "aperio":
        chunks = [_numbered(seg.without(chunk, seg.APP14)) for chunk in chunks]
    elif kind != "grey":
        factors = {"4:4:4": (1, 1), "4:2:2": (2, 1), "4:2:0": (2, 2)}[kind]
        tags |= {tiffs.PHOTOMETRIC: tiffs.YCBCR, tiffs.SUBSAMPLING: factors}
    if tables:
        shared = [s for s in seg.split(chunks[0])[0] if s[1] in (seg.DQT, seg.DHT)]
        tags[tiffs.JPEG_TABLES] = seg.join(shared, seg.EOI)
        for marker in (seg.DQT, seg.DHT, seg.APP0):
            chunks = [seg.without(chunk, marker) for chunk in chunks]
    return tiffs.Page(tags, chunks), np.concatenate(rows)[:height, :width]


def _numbered(data):
    """Calls the three components 0, 1 and 2."""
    for component in range(3):
        data = seg.patch(data, seg.SOF0, 10 + 3 * component, bytes([component]))
        data = seg.patch(data, seg.SOS, 5 + 2 * component, bytes([component]))
    return data


def victims():
    """Small pages of each codec, to be damaged. JPEG comes last."""
    pixels = values((24, 40, 3))
    cuts = itertools.cycle([{"rows": 9}, {"tile": (16, 32), "predictor": 2, "order": ">"}])
    pages = [tiffs.page(pixels, codec, **next(cuts)) for codec in tiffs.LOSSLESS]
    pages.append(tiffs.page(values((20, 33), "u2", bits=12), "lzw", rows=8, bits=12))
    pages.append(tiffs.page(values((20, 33, 2), "f4"), "deflate", planar=True, predictor=3))
    return [*pages, jpeg_page(40, 50, "4:2:0", tables=True, tile=(32, 32))[0]]


def damaged_files(rng, count, *, headers):
    """A few bytes are overwritten, in the chunks or, with `headers`, in the directory."""
    originals = [(tiffs.tiff(page), 8 + sum(map(len, page.chunks))) for page in victims()]
    files = []
    for data, directory in itertools.islice(itertools.cycle(originals), count):
        damaged = bytearray(data)
        for _ in range(rng.choice([1, 1, 2, 8])):
            at = rng.randrange(directory, len(data)) if headers else rng.randrange(8, directory)
            flipped = damaged[at] ^ 1 << rng.randrange(8)
            damaged[at] = rng.choice([0, 255, rng.randrange(256), flipped])
        files.append(bytes(damaged))
    return files

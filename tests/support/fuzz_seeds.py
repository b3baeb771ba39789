"""The sound inputs that each target in tests/fuzz starts from, in the form that it takes.

`python -m support.fuzz_seeds FOLDER` writes them to FOLDER/TARGET/.
"""

import io
import itertools
import json
import lzma
import random
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
import tifffile
from imagecodecs import htj2k_encode, jpeg2k_encode, lerc_encode, webp_encode, zstd_encode
from PIL import Image

from support import fuzz_seeds_jpeg_2000 as j2k
from support import png_files, samples, slides, tiff_samples, tiffs
from support import segments as seg
from support.images import jpeg, noise, picture
from support.tiff_samples import lzw_stream, wrapped

CROP, ORIENT, SALVAGE, LUMA, PLANES = 1, 2, 4, 8, 16

# The metadata targets put their input in a file of six 16 x 16 pages.
STACK = np.zeros((2, 3, 16, 16), np.uint8)


def _sequential():
    rng = random.Random(1)
    yield from samples.colour_spaces(19, 27).values()
    yield from samples.victims().values()
    yield from (samples.random_layout(rng)[1] for _ in range(4))
    yield seg.prepend(jpeg(picture(17, 35), icc_profile=bytes(40)), seg.exif(6))
    yield seg.without(jpeg(picture(9, 9)), seg.DHT)
    yield jpeg(noise(64, 80), quality=98)
    yield jpeg(np.zeros((256, 320), np.uint8), optimize=True)


def _progressive():
    for pixels, options in [
        (picture(8, 8, 1), {}),
        (picture(20, 28, 1), {"quality": 95, "restart_marker_blocks": 2}),
        (picture(17, 35), {}),
        (picture(24, 24), {"subsampling": "4:2:2", "restart_marker_rows": 1}),
        (picture(16, 24), {"subsampling": "4:4:4", "quality": 30}),
        (picture(9, 17, 4), {}),
        (noise(40, 48, 1), {"quality": 98}),
        (np.pad(picture(8, 8, 1), 60), {}),
    ]:
        yield jpeg(pixels, progressive=True, **options)


def _scan_scripts():
    rng = random.Random(2)
    for i, sampling in enumerate([(5, 0, 0, 0), (5, 0, 0, 0), (1, 4, 0, 5), (2, 0, 2, 0)] * 2):
        frame = bytes([i % 3, rng.randrange(40), rng.randrange(40), 9 * i, i // 2])
        yield frame + bytes(sampling) + rng.randbytes(12).ljust(32, b"\0") + rng.randbytes(7)


def _with_options(files):
    choices = [0, CROP, PLANES, CROP | ORIENT, SALVAGE, CROP | LUMA]
    for i, data in enumerate(files):
        yield bytes([choices[i % len(choices)], 100, 150, 120, 90]) + data


def _strips(*encoders):
    contents = [
        b"x",
        tiff_samples.values((300,), "u1").tobytes(),
        picture(40, 60, 1).tobytes(),
        (noise(1, 6000, 1) % 16).tobytes(),
        bytes(30_000) + b"abc" * 3000,
    ]
    for i, data in enumerate(contents):
        for encode in encoders:
            yield struct.pack("<BH", 4 * i, len(data) - 1) + encode(data)


def _deflate(level, strategy=zlib.Z_DEFAULT_STRATEGY):
    def encode(data):
        stream, half = zlib.compressobj(level, strategy=strategy), len(data) // 2
        first = stream.compress(data[:half]) + stream.flush(zlib.Z_SYNC_FLUSH)
        return first + stream.compress(data[half:]) + stream.flush()

    return encode


def _by_tifffile(array, **options):
    out = io.BytesIO()
    tifffile.imwrite(out, array, **{"photometric": "minisblack"} | options)
    return out.getvalue()


def _layouts():
    yield from map(tiffs.tiff, tiff_samples.victims())
    for dtype, options in [
        ("?", {"fill_order": 2}),
        ("u1", {"bits": 4, "tile": (16, 16)}),
        ("i2", {"planar": True, "order": ">", "rows": 2}),
        ("u4", {"predictor": 2}),
        ("f8", {"predictor": 3}),
    ]:
        pixels = tiff_samples.values((5, 7, 2), dtype, bits=options.get("bits"))
        codec = "lzw" if "predictor" in options else "none"
        yield tiffs.tiff(tiffs.page(pixels, codec, **options), big=dtype == "i2")
    for kind, cut in [("grey", {"rows": 8}), ("aperio", {"tile": (16, 16)}), ("4:2:2", {})]:
        yield tiffs.tiff(tiff_samples.jpeg_page(12, 20, kind, **cut)[0])


def _old_jpegs(colour):
    """As a whole JPEG, as strips that go on from the first, and with their tables in tags."""
    whole = jpeg(colour, subsampling="4:4:4", restart_marker_rows=1)
    tags = {tiffs.PHOTOMETRIC: tiffs.YCBCR, tiffs.SUBSAMPLING: (1, 1)}
    yield wrapped(colour, 6, [whole], tags)
    yield wrapped(colour, 6, whole.split(b"\xff\xd0"), tags, rows=8)
    grey = jpeg(colour[..., 0])
    segments, _ = seg.split(grey)
    data = grey[grey.index(b"\xff\xda") + 10 :]
    tables = [segment[5:] for segment in segments if segment[1] in (seg.DQT, seg.DHT)]
    offsets = itertools.accumulate(map(len, tables), initial=8 + len(data))
    tags = dict(zip((519, 520, 521), offsets, strict=False)) | {tiffs.STRIP_SIZES: len(data)}
    yield wrapped(colour[..., 0], 6, [data + b"".join(tables)], tags)


def _cpu_codecs():
    colour, grey = picture(12, 16), picture(12, 16, 1)
    floats = grey.astype(np.float32)
    for compression, tags in [("tiff_ccitt", {}), ("group3", {292: 5}), ("group4", {})]:
        yield tiff_samples.by_pillow(grey > 128, compression=compression, tiffinfo=tags)
    yield from _old_jpegs(colour)
    yield wrapped(colour, 7, [jpeg(colour, progressive=True)], {tiffs.PHOTOMETRIC: tiffs.YCBCR})
    yield wrapped(grey[:1, :7], 5, [lzw_stream([256, 1, 258, 259, 2, 257], old=True)])
    yield wrapped(grey, 34925, [lzma.compress(grey.tobytes(), preset=0)])
    yield wrapped(colour, 34887, [lerc_encode(colour)])
    yield wrapped(floats, 34887, [zlib.compress(lerc_encode(floats, 2, masks=grey > 99))])
    yield wrapped(grey, 34887, [zstd_encode(lerc_encode(grey, version=2))], tile=(16, 16))
    yield wrapped(colour, 50001, [webp_encode(colour, 60, lossless=False)])
    yield wrapped(picture(12, 16, 4), 50001, [webp_encode(picture(12, 16, 4), lossless=True)])
    yield wrapped(colour, 33005, [jpeg2k_encode(colour, 40, codecformat="j2k")])
    yield wrapped(grey.astype(np.int16), 34712, [jpeg2k_encode(grey.astype(np.int16))])
    subsampled = {tiffs.PHOTOMETRIC: tiffs.YCBCR, tiffs.SUBSAMPLING: (2, 2)}
    yield wrapped(colour, 8, [zlib.compress(colour.tobytes()[: colour.size // 2])], subsampled)


def _lsm():
    """Two planes of two channels, with thumbnails and the channels' names."""
    names = struct.pack("<5I", 36, 2, 2, 20, 20) + b"\4\0\0\0red\0\4\0\0\0tan\0"
    info = struct.pack("<I7i8x3d24xH18xId", 0x400494C, 272, 3, 2, 2, 2, 1, 2, 1, 1, 1, 6, 8, 0.5)
    pages = []
    for codec in ("none", "lzw"):
        pages.append(tiffs.page(tiff_samples.values((2, 3, 2)), codec, planar=True))
        pages.append(tiffs.page(picture(2, 2), planar=True, tags={tiffs.SUBFILE_TYPE: 1}))
    pages[0].tags[34412] = info.ljust(272, b"\0")
    data = tiffs.tiff(*pages, start=8 + len(names))
    return data[:8] + names + data[8 + len(names) :]


def _stk():
    planes = tiff_samples.values((3, 2, 3))
    records = b"".join(struct.pack("<6I", 1, 1, 2460000, z, 2460000, z) for z in range(3))
    page = tiffs.page(planes[0], tags={33629: tiffs.Raw(5, 3, 8 + planes.nbytes)})
    page.chunks = [planes.tobytes() + records]
    return tiffs.tiff(page)


def _tiff_files():
    yield from _layouts()
    yield from _cpu_codecs()
    yield from (_lsm(), _stk())
    small, grey = STACK[..., :2, :3], picture(16, 16, 1)
    yield _by_tifffile(small, resolution=(3, 4), iccprofile=bytes(20))
    yield _by_tifffile(small, truncate=True, byteorder=">")
    yield _by_tifffile(small, imagej=True, metadata={"axes": "ZCYX", "Labels": list("abcdef")})
    yield _by_tifffile(small, ome=True, metadata={"axes": "TCYX", "UUID": "urn:uuid:0"})
    yield _by_tifffile(grey, photometric="palette", colormap=np.zeros((3, 256), np.uint16))

    def level(side, **tags):
        return tiffs.page(grey[:side, :side], "deflate", tile=(16, 16), **tags)

    pyramid = level(16)
    pyramid.levels = [level(side, tags={tiffs.SUBFILE_TYPE: 1}) for side in (8, 4)]
    yield tiffs.tiff(pyramid)
    yield tiffs.tiff(level(16), *pyramid.levels, big=True)
    slide = level(16, tags={tiffs.DESCRIPTION: "Aperio Image|MPP = 0.5"})
    yield tiffs.tiff(slide, tiffs.page(grey[:2, :2]), level(8), tiffs.page(grey[:3, :2]))


def _ome():
    def image(sizes, inside, after=""):
        return (
            f'<Image ID="Image:0" Name="a &amp; b"><Pixels DimensionOrder="XYCZT" Type="uint8" '
            f'SizeX="16" SizeY="16" {sizes}>{inside}</Pixels>{after}</Image>'
        )

    sizes = 'SizeC="3" SizeZ="2" SizeT="1" PhysicalSizeX="0.5" PhysicalSizeXUnit="nm"'
    channels = '<Channel Name="red" SamplesPerPixel="1"/>' * 3
    planes = "".join(
        f'<TiffData IFD="{i}" FirstC="{i % 3}" FirstZ="{i // 3}" FirstT="0" PlaneCount="1">'
        '<UUID FileName="a.ome.tif">urn:uuid:0</UUID></TiffData>'
        for i in range(6)
    )
    halves = 'SizeC="1" SizeZ="1" SizeT="3" TimeIncrement="2"'
    modulo = (
        '<StructuredAnnotations><XMLAnnotation ID="Annotation:0" '
        'Namespace="openmicroscopy.org/omero/dimension/modulo"><Value><Modulo>'
        '<ModuloAlongC Type="phase" Start="0" End="2" Step="1"/>'
        '<ModuloAlongZ Type="angle"><Label>0</Label><Label>90</Label></ModuloAlongZ>'
        "</Modulo></Value></XMLAnnotation></StructuredAnnotations>"
    )
    for body in [
        image(sizes, channels + "<TiffData/>"),
        image(sizes, channels + planes),
        "".join(image(halves, f'<TiffData IFD="{i}" NumPlanes="3"/>') for i in (0, 3)),
        image(sizes, "<TiffData/>", '<AnnotationRef ID="Annotation:0"/>') + modulo,
    ]:
        yield f'<?xml version="1.0"?><OME UUID="urn:uuid:0">{body}</OME>'.encode()


def _fields(*fields):
    return b"".join(bytes([len(field)]) + field for field in fields)


def _imagej():
    labels = struct.pack("<III", 0x494A494A, 0x6C61626C, 6) + "abcdef".encode("utf-16-le")
    start = b"ImageJ=1.11a\nimages=6\n"
    yield _fields(b"", b"") + start + b"slices=6\nunit=\\u00B5m\nspacing=0.5\nzunit=nm\n"
    yield _fields(b"", b"") + start + b"frames=3\nslices=2\norder=tzc\nfinterval=2\ntunit=ms\n"
    yield _fields(struct.pack("<7I", 12, *[2] * 6), labels) + start + b"channels=6\n"


def _shaped():
    yield b"shape=(6,16,16)"
    for more in [
        {"shape": STACK.shape, "axes": "TZYX", "name": 'µ "a"\n😀'},
        {"shape": [6, 1, 16, 16, 1], "truncated": True},
        {"shape": [3, 16, 16], "other": {"shape": [1.5e3, None, "]"]}},
    ]:
        yield json.dumps(more).encode()


def _geotiff():
    def reals(*values):
        return struct.pack(f"<{len(values)}d", *values)

    keys = struct.pack("<16H", 1, 1, 0, 3, 1024, 0, 1, 1, 1025, 0, 1, 2, 3072, 0, 1, 32633)
    yield _fields(reals(30, 30, 0), reals(0, 0, 0, 5e5, 4e6, 0), b"", b"255\0") + keys
    yield _fields(b"", b"", reals(*range(16)), b"-1.5e3\0") + keys


def _scn():
    def image(shape, first, *channels):
        return slides.scn_image("a", [(*shape, 16, 16)], first, (0, 0, 8000, 8000), channels)

    label = '<supplementalImage type="label" ifd="5"/>'
    yield slides.scn_xml(image((3, 2), 0, "a", "b", "c")).encode()
    yield slides.scn_xml(image((1, 1), 0), image((2, 2), 1, "a"), label).encode()


def _philips():
    for embedded in ({}, {"LABELIMAGE": jpeg(picture(8, 8))}):
        yield slides.philips_xml([1, 2, 4, 8, 16, 32], embedded).encode()


def _ndpi():
    for subsampling, table in itertools.product(range(3), ({}, {slides.STARTS: None})):
        pages = [slides.ndpi_page(picture(40, 64), 2, subsampling, tags=table)]
        pages += [slides.ndpi_page(picture(10, 16), 1, lens=5)]
        yield slides.ndpi([*pages, slides.ndpi_page(picture(8, 8, 1), 0, lens=slides.MAP)])


def _png_files():
    notes = png_files.chunk(b"eXIf", seg.exif(6)[10:])
    notes += png_files.chunk(b"iCCP", b"name\0\0" + zlib.compress(b"profile"))
    notes += png_files.chunk(b"zTXt", b"Raw profile type exif\0\0" + zlib.compress(b"\n\n\n4d4d"))
    notes += png_files.chunk(b"iTXt", b'XML:com.adobe.xmp\0\0\0\0\0<x tiff:Orientation="3"/>')
    for seed, kind in enumerate(png_files.KINDS):
        options = {"interlaced": seed % 2, "after": notes if seed < 2 else b"", "chunk_size": 50}
        yield png_files.random_png(seed, *kind, 9, 11, transparent=True, **options)[0]


def _long_streams():
    """PNG files whose data is just long enough to be spread over several blocks."""
    rows = png_files.filtered_rows(picture(120, 160), 8)
    for memory in (4, 8):
        encoder = zlib.compressobj(memLevel=memory)
        stream = encoder.compress(rows) + encoder.flush()
        assert len(stream) > 32 << 10
        yield png_files.assemble(png_files.ihdr(120, 160, png_files.RGB, 8), stream)


def _webp_files():
    second = Image.fromarray(picture(12, 16, 4, seed=1))
    for options in [
        {},
        {"lossless": True},
        {"exif": seg.exif(6)[4:], "xmp": b'<x tiff:Orientation="3"/>', "icc_profile": b"profile"},
        {"save_all": True, "append_images": [second]},
    ]:
        Image.fromarray(picture(12, 16, 4)).save(file := io.BytesIO(), "WEBP", **options)
        yield file.getvalue()
    yield webp_encode(picture(12, 16), 60, lossless=False)


def _with_levels(files, encoder):
    """Each file whole, and the first few cropped, at level 0 or 1."""
    files = [*files, *j2k.tiffs(encoder)]
    yield from (bytes(6) + data for data in files)
    for i, data in enumerate(files[:5]):
        yield bytes([i % 2, CROP | PLANES * (i // 3), 100, 150, 120, 90]) + data


SEEDS = {
    "jpeg_header": lambda: [*_sequential(), *_progressive()],
    "tiff_header": _tiff_files,
    "ome": _ome,
    "imagej": _imagej,
    "shaped": _shaped,
    "svs": lambda: [b"Aperio Image Library v12\r\n16x16 (16x16) RAW|AppMag = 20|MPP = 0.499"],
    "scn": _scn,
    "philips": _philips,
    "qptiff": lambda: [slides.qpi_xml(ImageType="FullResolution", Name="Cy5", Biomarker="CD8")],
    "ndpi": _ndpi,
    "geotiff": _geotiff,
    "exif": lambda: [seg.exif(6)[4:], seg.exif(3, ">", thumbnail=b"\xff\xd8\xff\xd9")[4:]],
    "jpeg": lambda: _with_options(_sequential()),
    "progressive": lambda: _with_options(_progressive()),
    "scan_script": lambda: _with_options(_scan_scripts()),
    "tiff_layout": _layouts,
    "png_header": _png_files,
    "png": lambda: _with_options(_png_files()),
    "deflate_spread": lambda: _with_options(_long_streams()),
    "png_writing": lambda: [
        bytes([flags, 10, 0, 3]) + picture(8, 11).tobytes() for flags in range(0, 32, 3)
    ],
    "zstd_writing": lambda: [
        bytes([flags, 10, 0, repeats]) + (picture(20, 30) >> shift).tobytes()
        for flags, repeats, shift in ((0, 0, 0), (4, 0, 3), (0, 1, 6), (4, 10, 1), (0, 80, 5))
    ],
    "webp": _webp_files,
    "jpeg_2000_header": lambda: [*j2k.classic(), *j2k.high_throughput(), *j2k.with_metadata()],
    "jpeg_2000": lambda: _with_levels(j2k.classic(), jpeg2k_encode),
    "htj2k": lambda: _with_levels(j2k.high_throughput(), htj2k_encode),
    "packbits": lambda: _strips(lambda data: tiffs.compress(data, "packbits")),
    "lzw": lambda: _strips(lambda data: tiffs.compress(data, "lzw")),
    "deflate": lambda: _strips(_deflate(0), _deflate(6, zlib.Z_FIXED), _deflate(9)),
    "zstd": lambda: _strips(lambda data: zstd_encode(data, 1), lambda data: zstd_encode(data, 15)),
}


def write_seeds(target, folder):
    """Returns their paths."""
    folder.mkdir(parents=True, exist_ok=True)
    files = {folder / f"seed-{i}": data for i, data in enumerate(SEEDS[target]())}
    for path, data in files.items():
        path.write_bytes(data)
    return list(files)


if __name__ == "__main__":
    for name in SEEDS:
        write_seeds(name, Path(sys.argv[1], name))

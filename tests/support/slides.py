"""Slides in the layouts of Hamamatsu, Philips, Leica and Akoya."""

import base64
import dataclasses
import io
import itertools
import re
import struct

import numpy as np
from PIL import Image

MACRO, MAP = -1, -2
STARTS, HIGH_STARTS = 65426, 65432
GIB = 1 << 30
FORMATS = {3: "H", 4: "I", 5: "I", 9: "i", 11: "f"}


def encode(pixels, **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", **options)
    return file.getvalue()


def split_intervals(data):
    """A JPEG's headers, and the data of each of its restart intervals."""
    scan = data.index(b"\xff\xda")
    start = scan + 2 + int.from_bytes(data[scan + 2 : scan + 4], "big")
    return data[:start], re.split(b"\xff[\xd0-\xd7]", data[start:-2])


@dataclasses.dataclass
class NdpiPage:
    height: int
    width: int
    header: bytes
    intervals: list[bytes]
    lens: float = 20
    plane: int = 0
    samples: int = 3
    tags: dict = dataclasses.field(default_factory=dict)  # (type, values), or None to leave one out
    holes: dict = dataclasses.field(default_factory=dict)  # bytes of nothing after an interval

    def starts(self):
        sizes = (len(data) + 2 + self.holes.get(i, 0) for i, data in enumerate(self.intervals))
        return list(itertools.accumulate(sizes, initial=len(self.header)))

    def repeated(self, down, across, per_row):
        """This page so many times in each direction. Sides that JPEG cannot hold become 0."""
        height, width = self.height * down, self.width * across
        at = self.header.index(b"\xff\xc0") + 5
        sides = struct.pack(">HH", *(side if side < 65536 else 0 for side in (height, width)))
        rows = [self.intervals[i : i + per_row] for i in range(0, len(self.intervals), per_row)]
        return dataclasses.replace(
            self,
            height=height,
            width=width,
            header=self.header[:at] + sides + self.header[at + 4 :],
            intervals=[data for row in rows for data in row * across] * down,
        )


def ndpi_page(pixels, interval, subsampling=0, quality=85, **fields):
    """`interval` counts MCUs; with 0 there are no restart markers."""
    data = encode(pixels, quality=quality, subsampling=subsampling, restart_marker_blocks=interval)
    samples = 3 if pixels.ndim == 3 else 1
    return NdpiPage(*pixels.shape[:2], *split_intervals(data), samples=samples, **fields)


def _ndpi_tags(page, offset):
    *starts, size = page.starts()
    resolution = (5, [round(1100 * abs(page.lens)), 1])
    tags = {
        256: (4, [page.width]),
        257: (4, [page.height]),
        258: (3, [8] * page.samples),
        259: (3, [7]),
        262: (3, [6 if page.samples == 3 else 1]),
        271: (2, b"Hamamatsu\0"),
        273: (4, [offset]),
        277: (3, [page.samples]),
        278: (4, [page.height]),
        279: (4, [size]),
        282: resolution,
        283: (5, [resolution[1][0] + 11, 1]),
        296: (3, [3]),
        65420: (4, [1]),
        65421: (11, [page.lens]),
        65424: (9, [page.plane]),
        STARTS: (4, [start % (4 * GIB) for start in starts]) if len(starts) > 1 else None,
        HIGH_STARTS: (4, [start >> 32 for start in starts]) if size > 4 * GIB else None,
    }
    return {code: value for code, value in sorted((tags | page.tags).items()) if value}


def _write_directory(file, tags):
    """Returns the directory's offset, and that of its link to the next."""
    entries, high_halves = b"", b""
    for code, (kind, values) in tags.items():
        count = len(values) // 2 if kind == 5 else len(values)
        if kind == 4 and count == 1:
            field = struct.pack("<Q", *values)
        else:
            field = values if kind == 2 else struct.pack(f"<{len(values)}{FORMATS[kind]}", *values)
            if len(field) > 4:
                field, stored = struct.pack("<Q", file.tell()), field
                file.write(stored + bytes(len(stored) % 2))
        field = field.ljust(8, b"\0")
        entries += struct.pack("<HHI", code, kind, count) + field[:4]
        high_halves += field[4:]
    offset = file.tell()
    file.write(struct.pack("<H", len(tags)) + entries + bytes(8) + high_halves)
    return offset, offset + 2 + len(entries)


def write_ndpi(file, pages, start=12):
    """The first JPEG lies at `start`. What is skipped takes no room on a disk."""
    file.write(b"II*\0")
    link, end = 4, start
    for page in pages:
        file.seek(end)
        file.write(page.header)
        for i, data in enumerate(page.intervals):
            file.write(data)
            if i in page.holes:
                file.seek(page.holes[i], io.SEEK_CUR)
            file.write(bytes([0xFF, 0xD0 + i % 8 if i + 1 < len(page.intervals) else 0xD9]))
        file.write(bytes(file.tell() % 2))
        offset, next_link = _write_directory(file, _ndpi_tags(page, end))
        end = file.tell()
        file.seek(link)
        file.write(struct.pack("<Q", offset))
        link = next_link


def ndpi(pages):
    write_ndpi(file := io.BytesIO(), pages)
    return file.getvalue()


def _tiff(pages, **options):
    """Each page is its pixels, or its tiles, and tifffile's arguments."""
    import tifffile

    with tifffile.TiffWriter(file := io.BytesIO(), **options) as writer:
        for pixels, arguments in pages:
            writer.write(pixels, metadata=None, **arguments)
    return file.getvalue()


def _philips_object(kind, **attributes):
    def value(content):
        return f"<Array>{''.join(content)}</Array>" if isinstance(content, list) else content

    lines = (f'<Attribute Name="{name}">{value(v)}</Attribute>\n' for name, v in attributes.items())
    return f'<DataObject ObjectType="{kind}">\n{"".join(lines)}</DataObject>'


def philips_xml(scales, embedded=()):
    """A pixel is 0.25 microns high and 0.26 wide. `embedded` has JPEG files by their type."""

    def spacing(scale):
        return f"&quot;{0.00025 * scale:.6g}&quot; &quot;{0.00026 * scale:.6g}&quot;"

    # As in the scanner's files, the levels' spacings differ a little from the slide's.
    levels = [
        _philips_object("PixelDataRepresentation", DICOM_PIXEL_SPACING=spacing(1.002 * scale))
        for scale in scales
    ]
    images = [
        _philips_object(
            "DPScannedImage",
            PIM_DP_IMAGE_TYPE=kind,
            PIM_DP_IMAGE_DATA=base64.encodebytes(data).decode(),
        )
        for kind, data in dict(embedded).items()
    ]
    images += [
        _philips_object(
            "DPScannedImage",
            PIM_DP_IMAGE_TYPE="WSI",
            DICOM_PIXEL_SPACING=spacing(1),
            PIIM_PIXEL_DATA_REPRESENTATION_SEQUENCE=levels,
        )
    ]
    root = _philips_object("DPUfsImport", PIM_DP_SCANNED_IMAGES=images)
    return '<?xml version="1.0" encoding="UTF-8" ?>\n' + root


def sparse_tiles(pixels, side, absent=(), **arguments):
    """A page of JPEG tiles, without those at the `absent` rows and columns."""
    places = itertools.product(range(pixels.shape[0] // side), range(pixels.shape[1] // side))
    tiles = [
        b"" if (y, x) in absent else encode(pixels[y * side :, x * side :][:side, :side])
        for y, x in places
    ]
    layout = {"shape": pixels.shape, "dtype": "u1", "tile": (side, side), "compression": "jpeg"}
    return iter(tiles), layout | {"photometric": "ycbcr", "subsampling": (2, 2)} | arguments


def philips(levels, xml, absent=(), pictures=()):
    """The levels have whole tiles of 32. `pictures` has pixels by their page's description."""
    pages = [
        sparse_tiles(
            pixels,
            32,
            () if i else absent,
            software="Philips DP v1.0",
            subfiletype=int(i > 0),
            description=f"level={i}" if i else xml,
        )
        for i, pixels in enumerate(levels)
    ]
    pages += [(pixels, {"description": text}) for text, pixels in dict(pictures).items()]
    return _tiff(pages, bigtiff=True)


def scn_image(name, levels, first, view, channels=()):
    """`levels` has the shapes CZYX, whose pages follow each other from `first` on, with the channel
    fastest. `view` is the top, left, height and width in nanometres."""
    numbers, dimensions = itertools.count(first), ""
    for r, (count, depth, height, width) in enumerate(levels):
        for z, c in itertools.product(range(depth), range(count)):
            place = f'r="{r}"' + f' c="{c}"' * (count > 1) + f' z="{z}"' * (depth > 1)
            dimensions += (
                f'<dimension sizeX="{width}" sizeY="{height}" {place} ifd="{next(numbers)}"/>'
            )
    names = "".join(f'<channel index="{i}" name="{text}"/>' for i, text in enumerate(channels))
    light = "fluorescence" if channels else "brightfield"
    return (
        f'<image name="{name}"><pixels>{dimensions}</pixels><view offsetY="{view[0]}" '
        f'offsetX="{view[1]}" sizeY="{view[2]}" sizeX="{view[3]}" spacingZ="1500"/><scanSettings>'
        "<objectiveSettings><objective>20</objective></objectiveSettings><illuminationSettings>"
        f"<illuminationSource>{light}</illuminationSource></illuminationSettings>"
        f"<channelSettings>{names}</channelSettings></scanSettings></image>"
    )


def scn_xml(*images):
    return (
        '<?xml version="1.0"?><scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">'
        f'<collection sizeY="400000" sizeX="200000">{"".join(images)}</collection></scn>'
    )


def scn(planes, xml, **arguments):
    arguments |= {"tile": (32, 32), "compression": "jpeg"}
    pages = [(p, arguments | {"description": None if i else xml}) for i, p in enumerate(planes)]
    return _tiff(pages, bigtiff=True)


def qpi_xml(**fields):
    inner = "<Responsivity><Filter><Name>a filter</Name></Filter></Responsivity>"
    inner += "".join(f"<{key}>{text}</{key}>\r\n" for key, text in fields.items() if text)
    root = "PerkinElmer-QPI-ImageDescription"
    return f'<?xml version="1.0" encoding="utf-16"?>\r\n<{root}>{inner}</{root}>'.encode()


def qptiff(levels, channels, thumbnail, macro, label, typed=True):
    """Each level has a plane for each of the `channels`, which are fields of the XML."""

    def page(pixels, kind, fields=(), **arguments):
        xml = qpi_xml(ImageType=kind * typed, **dict(fields))
        common = {"description": xml, "software": "PerkinElmer-QPI", "compression": "lzw"}
        return np.ascontiguousarray(pixels), common | arguments

    pages = []
    for i, level in enumerate(levels):
        kind = "ReducedResolution" if i else "FullResolution"
        layout = {"tile": (32, 32) if i < 2 else None, "subfiletype": int(i > 0)}
        layout |= {"resolution": (20000 >> i,) * 2, "resolutionunit": "centimeter"}
        pages += [page(p, kind, f, **layout) for p, f in zip(level, channels, strict=True)]
        pages += [page(thumbnail, "Thumbnail")] * (i == 0)
    return _tiff([*pages, page(macro, "Overview"), page(label, "Label")])


def svs(pages):
    description = "Aperio Image Library v12\r\n|AppMag = 20|MPP = 0.5"
    return _tiff([(tiles, arguments | {"description": description}) for tiles, arguments in pages])

"""How pages become series and pyramids, against tifffile."""

import io
import os
import resource
import struct

import numpy as np
import pytest
import tifffile

import warpix as wx
from support import tiffs
from support.timing import cheaper_than_decoding

UUID = "urn:uuid:00000000-0000-0000-0000-{:012}"


def noise(*shape, dtype=np.uint16):
    return np.random.default_rng(shape).integers(1, 250, shape).astype(dtype)


def written(*parts, **file_options):
    """Each part is an array and its options for TiffWriter.write."""
    out = io.BytesIO()
    with tifffile.TiffWriter(out, **file_options) as writer:
        for pixels, options in parts:
            if not file_options.get("imagej"):
                options = {"photometric": "minisblack"} | options
            writer.write(pixels, **options)
    return out.getvalue()


def described(planes, description, codec="none", **options):
    """A page for each plane, and a description in the first."""
    pages = [tiffs.page(plane, codec) for plane in planes]
    pages[0].tags[tiffs.DESCRIPTION] = description
    return tiffs.tiff(*pages, **options)


def read(source, **options):
    return wx.read(source, device="cpu", to="numpy", **options)


def assert_same(ours, theirs):
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    np.testing.assert_array_equal(ours, theirs)


def assert_like_tifffile(source):
    reference = io.BytesIO(source) if isinstance(source, bytes) else source
    with wx.open(source, device="cpu", to="numpy") as ours, tifffile.TiffFile(reference) as theirs:
        assert (len(ours.series), len(ours.pages)) == (len(theirs.series), len(theirs.pages))
        for series, expected in zip(ours.series, theirs.series, strict=True):
            for level, expected_level in zip(series.levels, expected.levels, strict=True):
                assert level.axes == expected_level.axes
                assert_same(level.read(), expected_level.asarray())
        assert_same(ours.pages[-1].read(), theirs.asarray(key=len(theirs.pages) - 1))


def ome_xml(pixels, *, uuid=None, after="", inside="", **sizes):
    sizes = {"X": 5, "Y": 4, "Z": 1, "C": 1, "T": 1} | sizes
    attributes = " ".join(f'Size{axis}="{size}"' for axis, size in sizes.items())
    root = "" if uuid is None else f' UUID="{UUID.format(uuid)}"'
    return (
        f'<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"{root}>'
        f'<Image ID="Image:0"><Pixels DimensionOrder="XYZCT" Type="uint16" {attributes}>'
        f"{pixels}</Pixels>{inside}</Image>{after}</OME>"
    )


def in_file(name, uuid, **attributes):
    text = " ".join(f'{key}="{value}"' for key, value in attributes.items())
    return f'<TiffData {text}><UUID FileName="{name}">{UUID.format(uuid)}</UUID></TiffData>'


RGB = {"photometric": "rgb"}
PLANAR = RGB | {"planarconfig": "separate"}


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((7,), {"photometric": None}),
        ((1, 1), {}),
        ((5, 6, 1), {}),
        ((1, 1, 5, 1), {}),
        ((2, 1, 3, 5, 6), {}),
        ((2, 1, 3, 5, 6), {"metadata": {"axes": "TZCYX", "nested": {"shape": [9], "axes": "X"}}}),
        ((2, 5, 6, 3), RGB),
        ((2, 3, 5, 6), PLANAR),
        ((2, 5, 6, 7), {"planarconfig": "contig"}),
        ((2, 3, 16, 16), {"volumetric": True, "tile": (2, 16, 16)}),
    ],
)
def test_shaped(shape, options, compression):
    assert_like_tifffile(written((noise(*shape), options | {"compression": compression})))


@pytest.mark.parametrize("bigtiff", [False, True])
@pytest.mark.parametrize("byteorder", "<>")
def test_several_shaped_series_and_a_truncated_one(bigtiff, byteorder):
    name = 'a "café" 🔬'
    data = written(
        (noise(3, 5, 6), {"metadata": {"name": name}}),
        (noise(4, 4, 3, dtype=np.uint8), RGB),
        (noise(2, 4, 5, 6), {"truncate": True}),
        bigtiff=bigtiff,
        byteorder=byteorder,
    )
    assert_like_tifffile(data)
    assert wx.open(data).name == name


@pytest.mark.parametrize(
    "description",
    [
        "shape=(1, 1, 4, 5)",
        '{"shape": [9, 4, 5]}',
        '{"shape": [3, 7]}',
        '{"shape": [0, 4, 5], "',
        "ImageJ=1.53\nimages=9\nslices=9\n",
        "ImageJ=1.53\nslices=-1\n",
        ome_xml("<TiffData/>", X=6),
        "<OME><Image></OME>",
    ],
)
def test_a_description_that_does_not_fit_leaves_the_page(description):
    plane = noise(4, 5)
    assert_same(read(described([plane], description)).reshape(4, 5), plane)


@pytest.mark.parametrize("storage", [{}, {"compression": "zlib"}, {"truncate": True}])
@pytest.mark.parametrize(
    ("axes", "shape"),
    [
        ("YX", (5, 6)),
        ("ZYX", (3, 5, 6)),
        ("TCYX", (4, 2, 5, 6)),
        ("TZCYX", (2, 3, 4, 5, 6)),
        ("ZYXS", (2, 5, 6, 3)),
    ],
)
def test_imagej(axes, shape, storage):
    part = noise(*shape, dtype=np.uint8), {"metadata": {"axes": axes}} | storage
    data = written(part, imagej=True)
    assert_like_tifffile(data)
    assert wx.open(data, squeeze=False).axes == "TZCYXS"


@pytest.mark.parametrize(
    "settings", ["channels=2\nslices=3\norder=zct", "channels=3\nframes=2\norder=tcz", "unit=cm"]
)
def test_imagej_orders_and_a_stack_without_sizes(settings):
    assert_like_tifffile(described(noise(6, 4, 5), f"ImageJ=1.53\n{settings}\n", "deflate"))


@pytest.mark.parametrize(
    ("axes", "shape", "options"),
    [
        ("YX", (5, 6), {}),
        ("TZCYX", (2, 3, 4, 5, 6), {}),
        ("CTYX", (2, 3, 5, 6), {"compression": "zlib"}),
        ("ZYXS", (2, 5, 6, 3), RGB),
        ("TCSYX", (2, 2, 3, 5, 6), PLANAR),
        ("THYX", (2, 3, 5, 6), {}),
        ("AZYX", (2, 3, 5, 6), {}),
    ],
)
def test_ome(axes, shape, options):
    first = noise(*shape), {"metadata": {"axes": axes}} | options
    assert_like_tifffile(written(first, (noise(2, 7, 8), {"metadata": {"axes": "ZYX"}}), ome=True))


def test_ome_planes_in_any_order_and_missing_ones():
    planes = noise(3, 4, 5)
    runs = '<TiffData IFD="2" FirstZ="0"/><TiffData IFD="0" FirstZ="2" PlaneCount="2"/>'
    data = described(planes, ome_xml(runs, Z=4))
    with pytest.warns(UserWarning, match="missing"):
        result = read(data)
    assert_same(result, np.stack([planes[2], 0 * planes[0], planes[0], planes[1]]))


def test_ome_across_more_files_than_descriptors(tmp_path):
    planes = noise(300, 4, 5)
    runs = "".join(in_file(f"{z}.tif", z, FirstZ=z, IFD=0) for z in range(len(planes)))
    for z, plane in enumerate(planes):
        text = ome_xml(runs, uuid=z, Z=len(planes)) if z == 7 else "a member"
        (tmp_path / f"{z}.tif").write_bytes(described([plane], text))
    renamed = (tmp_path / "7.tif").rename(tmp_path / "renamed.tif")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/proc/self/fd")) + 100, limits[1]))
    try:
        result = read(renamed)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert_same(result, planes)


@pytest.mark.parametrize("name", ["../other.tif", "{outside}", "link.tif", "pipe", "..", "absent"])
def test_ome_names_cannot_leave_the_folder(tmp_path, name):
    planes, folder, outside = noise(2, 4, 5), tmp_path / "set", tmp_path / "other.tif"
    folder.mkdir()
    outside.write_bytes(described(planes[1:], "private"))
    (folder / "link.tif").symlink_to(outside)
    os.mkfifo(folder / "pipe")
    runs = '<TiffData IFD="0"/>' + in_file(name.format(outside=outside), 1, FirstZ=1, IFD=0)
    (folder / "a.tif").write_bytes(described(planes[:1], ome_xml(runs, uuid=0, Z=2)))
    with pytest.warns(UserWarning, match="missing"):
        assert_same(read(folder / "a.tif"), np.stack([planes[0], 0 * planes[1]]))


def test_ome_follows_a_link_to_the_file_with_that_uuid(tmp_path):
    planes, folder = noise(2, 4, 5), tmp_path / "set"
    folder.mkdir()
    runs = in_file("a.tif", 0, IFD=0) + in_file("b.tif", 1, FirstZ=1, IFD=0)
    for z, name in enumerate(["a.tif", "b.tif"]):
        (tmp_path / str(z)).write_bytes(described([planes[z]], ome_xml(runs, uuid=z, Z=2)))
        (folder / name).symlink_to(tmp_path / str(z))
    assert_same(read(folder / "a.tif"), planes)


def test_xml_entities_are_not_expanded():
    xml = ome_xml("<TiffData/>", Z="&two;").replace("?>", '?><!DOCTYPE OME [<!ENTITY two "2">]>')
    assert wx.open(described(noise(2, 4, 5), xml)).axes == "IYX"


def lsm_info(z, channels, times):
    fields = struct.pack("<I7i8x3d24xH", 0x0400494C, 512, 6, 5, z, channels, times, 2, 1, 1, 1, 6)
    return fields.ljust(512, b"\0")


def lsm_pages(pixels, codec):
    pages = []
    for plane in pixels.reshape(-1, *pixels.shape[2:]):
        pages.append(tiffs.page(np.moveaxis(plane, 0, -1), codec, planar=True))
        thumbnail = noise(2, 2, 3, dtype=np.uint8)
        pages.append(tiffs.page(thumbnail, planar=True, tags={tiffs.SUBFILE_TYPE: 1}))
    pages[0].tags[34412] = lsm_info(pixels.shape[1], pixels.shape[2], pixels.shape[0])
    return pages


@pytest.mark.parametrize("codec", ["none", "lzw"])
@pytest.mark.parametrize("channels", [1, 2, 3])
def test_lsm(channels, codec):
    pixels = np.random.default_rng(0).integers(0, 65536, (2, 3, channels, 5, 6), np.uint16)
    pages = lsm_pages(pixels, codec)
    for page in pages[::2]:
        # Zeiss gives the sizes before compression.
        page.tags[tiffs.STRIP_SIZES] = (60,) * channels
    file = wx.open(tiffs.tiff(*pages), device="cpu", to="numpy")
    assert file.axes == ("TZCYX" if channels > 1 else "TZYX")
    assert_same(file.read(), pixels.squeeze())
    assert (file.series[1].axes, file.series[1].shape) == ("TZSYX", (2, 3, 3, 2, 2))


def test_lsm_offsets_wrap_at_4_gib(tmp_path):
    pixels = noise(1, 3, 3, 5, 6)
    pages, place = lsm_pages(pixels, "none"), 2**32 - 300
    with open(tmp_path / "large.lsm", "wb") as file:
        for page in pages:
            for i, chunk in enumerate(page.chunks):
                file.seek(place)
                page.chunks[i] = place % 2**32, len(chunk)
                place += file.write(chunk)
        tiffs.write(file, pages, start=4096)
    assert_same(read(tmp_path / "large.lsm"), pixels[0])


@pytest.mark.parametrize(("distance", "axes"), [(1, "ZYX"), (0, "TYX")])
def test_stk(distance, axes):
    planes = noise(3, 4, 5)
    records = b"".join(struct.pack("<6I", distance, 1, 2460000, z, 2460000, z) for z in range(3))
    page = tiffs.page(planes[0], tags={33629: tiffs.Raw(5, 3, 8 + planes.nbytes)})
    page.chunks = [planes.tobytes() + records]
    file = wx.open(tiffs.tiff(page), device="cpu", to="numpy")
    assert file.axes == axes
    assert_same(file.read(), planes)


@pytest.mark.parametrize(
    "shapes",
    [
        [(8, 9)] * 12,
        [(8, 9), (5, 5), (8, 9), (5, 5), (7, 7)],
        [(33, 45), (17, 23), (8, 11), (3, 3)],
        [(81, 54), (27, 18), (13, 9), (9, 6)],
        [(64, 64), (64, 64), (16, 16), (16, 16)],
    ],
)
def test_plain_pages_and_their_pyramids(shapes):
    pages = [tiffs.page(noise(*shape) + i) for i, shape in enumerate(shapes)]
    assert_like_tifffile(tiffs.tiff(*pages))


@pytest.mark.parametrize("kind", ["ome", "shaped", "generic"])
def test_subifd_pyramids(kind):
    pixels = noise(2, 40, 52)
    options = {"metadata": None if kind == "generic" else {"axes": "CYX"}, "tile": (16, 16)}
    smaller = [(pixels[:, ::step, ::step], options | {"subfiletype": 1}) for step in (2, 4)]
    data = written((pixels, options | {"subifds": 2}), *smaller, ome=kind == "ome")
    assert_like_tifffile(data)
    assert [level.downsample for level in wx.open(data).levels] == [1, 2, 4]


def test_masks_are_not_levels():
    def page(size, kind):
        tags = {tiffs.SUBFILE_TYPE: kind} | ({tiffs.PHOTOMETRIC: 4} if kind & 4 else {})
        return tiffs.page(np.full((size, size), kind, np.uint8), tags=tags)

    file = wx.open(tiffs.tiff(page(32, 0), page(32, 4), page(16, 5), page(16, 1)), device="cpu")
    kinds = [[level[0, 0].numpy().item() for level in series.levels] for series in file.series]
    assert kinds == [[0, 1], [4, 5]]


@pytest.mark.parametrize("focal_planes", [1, 2])
def test_svs(focal_planes):
    def page(height, width, kind=0, **cut):
        tags = {tiffs.SUBFILE_TYPE: kind, tiffs.DESCRIPTION: "Aperio Image Library\n|MPP = 0.25"}
        return tiffs.page(noise(height, width, 3, dtype=np.uint8), tags=tags, **cut)

    sizes = [size for size in [(96, 80), (24, 20), (12, 10)] for _ in range(focal_planes)]
    tiled = [page(*size, tile=(16, 16)) for size in sizes]
    data = tiffs.tiff(tiled[0], page(48, 40), *tiled[1:], page(6, 5, 1), page(7, 9, 9))
    assert_like_tifffile(data)
    names = [series.name for series in wx.open(data).series]
    assert names == ["Baseline", "Thumbnail", "Label", "Macro"]


@pytest.mark.parametrize(
    "description", ["ImageJ=1.53\nslices=30000\n", ome_xml("<TiffData/>", Z=30000)]
)
def test_the_first_plane_of_a_long_stack_needs_no_walk(description):
    plane = noise(4, 5)
    page = tiffs.page(plane, "deflate")
    first = tiffs.page(plane, "deflate", tags={tiffs.DESCRIPTION: description})
    # A walk would end at this link.
    file = wx.open(tiffs.tiff(first, *[page] * 2000, share=True, last_link=2**31), device="cpu")
    assert file.shape == (30000, 4, 5)
    assert_same(file[0].numpy(), plane)
    with pytest.raises(wx.CorruptError, match="page 2001"):
        file[2500]


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("kind", ["shaped", "imagej", "generic"])
def test_a_stack_that_was_cut(kind, compression):
    pixels = noise(10, 64, 64)
    options = {"metadata": None if kind == "generic" else {"axes": "ZYX"}}
    options["compression"] = compression
    parts = [(plane, options) for plane in pixels] if kind == "generic" else [(pixels, options)]
    data = written(*parts, imagej=kind == "imagej")
    seventh = tifffile.TiffFile(io.BytesIO(data)).pages[6]
    cut = data[: seventh.dataoffsets[0] + seventh.databytecounts[0] // 2]
    with pytest.raises(wx.CorruptError, match=r"page \d.*truncated"):
        read(cut)
    with pytest.warns(UserWarning, match="page 6"):
        assert_same(read(cut, salvage=True), pixels[:6])


def test_salvage_shortens_the_first_axis_of_an_ome_series():
    planes = noise(5, 4, 5)
    data = described(planes, ome_xml("<TiffData/>", Z=2, T=9), last_link=2**31)
    with pytest.raises(wx.CorruptError, match="page 5"):
        read(data)
    with pytest.warns(UserWarning):
        result = read(data, salvage=True)
    assert_same(result, np.concatenate([planes, 0 * planes[:1]]).reshape(3, 2, 4, 5))


@pytest.mark.parametrize(
    ("codec", "rows", "tags"),
    [
        ("none", 12, {tiffs.STRIP_SIZES: None}),
        ("none", 4, {tiffs.STRIP_SIZES: None}),
        ("deflate", 12, {tiffs.STRIP_SIZES: None}),
        ("lzw", 4, {tiffs.STRIP_SIZES: None}),
        ("lzw", 12, {tiffs.STRIP_SIZES: 0}),
        ("none", 12, {tiffs.STRIP_SIZES: 7}),
        ("none", 12, {tiffs.STRIP_SIZES: 10**9}),
        ("none", 4, {tiffs.STRIP_SIZES: (1, 2, 3)}),
        ("none", 12, {tiffs.ROWS_PER_STRIP: 1}),
        ("none", 4, {tiffs.PREDICTOR: 2}),
    ],
)
def test_repairs(codec, rows, tags):
    plane = noise(12, 5)
    assert_same(read(tiffs.tiff(tiffs.page(plane, codec, rows=rows, tags=tags))), plane)


def test_pages_that_share_a_huge_list_of_subifds_end_quickly():
    count = 50_000
    page = tiffs.page(noise(1, 1), tags={tiffs.SUBIFDS: tiffs.Raw(tiffs.LONG, count, 8)})
    data = tiffs.tiff(*[page] * 2000, start=8 + 4 * count)
    with cheaper_than_decoding(megapixels=1400), pytest.raises(wx.CorruptError, match="overlap"):
        read(data)

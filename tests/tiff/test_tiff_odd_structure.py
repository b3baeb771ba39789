"""Stacks and pages whose headers do not fit them: nothing vanishes, and sound pixels are read."""

import io
import itertools
import json
import logging
import warnings

import numpy as np
import pytest
import tifffile

import warpix as wx
from support import tiffs
from support.checks import assert_same
from support.command import run
from support.tiff_samples import jpeg_page, values
from support.tiffs import Raw, page, tiff

pytestmark = pytest.mark.filterwarnings("error::warpix.SalvageWarning")

FRAMES = values((10, 20, 24))
SUBFILE, PHOTOMETRIC, DESCRIPTION, ROWS = 254, 262, 270, 278
OUTSIDE = Raw(tiffs.SHORT, 768, 1 << 30)


@pytest.fixture(autouse=True)
def quiet_tifffile(caplog):
    caplog.set_level(logging.CRITICAL, "tifffile")


def stack(frames, description, codec="none", **options):
    pages = [page(frame, codec) for frame in frames]
    pages[0].tags[DESCRIPTION] = description
    return tiff(*pages, **options)


def check(data, want, device):
    assert_same(wx.read(data, device=device, salvage=False), want)
    assert_same(wx.open(data, device=device).read(), want)


def ome(*images):
    """Each image is its number of time points and its TiffData elements."""
    body = "".join(
        '<Image><Pixels DimensionOrder="XYCZT" Type="uint16" SizeX="24" SizeY="20" SizeZ="1" '
        f'SizeC="1" SizeT="{times}">{planes}</Pixels></Image>'
        for times, planes in images
    )
    return f'<?xml version="1.0"?><OME>{body}</OME>'


@pytest.mark.parametrize("codec", ["none", "deflate"])
@pytest.mark.parametrize(
    ("header", "count", "shape"),
    [("images=4\nframes=4", 8, (2, 4)), ("images=4\nframes=4", 5, (5,)), ("images=1", 3, (3,))],
)
def test_imagej_frames_beyond_the_header(device, codec, header, count, shape):
    data = stack(FRAMES[:count], f"ImageJ=1.53\n{header}\n", codec)
    check(data, FRAMES[:count].reshape(*shape, 20, 24), device)


def test_frames_beyond_the_ome_header_are_a_series(device):
    data = stack(FRAMES, ome((4, '<TiffData IFD="0" PlaneCount="4"/>')))
    with pytest.warns(wx.SalvageWarning, match="from page 4 on"):
        assert_same(wx.read(data, device=device), FRAMES[:4])
    assert_same(wx.read(data, device=device, index=2), FRAMES[2])
    assert_same(wx.read(data, device=device, series=1), FRAMES[4:])
    assert len(wx.open(data).series) == 2


def test_frames_beyond_a_json_shape_are_read(device):
    check(stack(FRAMES, '{"shape": [4, 20, 24]}'), FRAMES, device)


@pytest.mark.parametrize("place", [0, 1, 3, 9])
@pytest.mark.parametrize(
    "odd", [{"tags": {PHOTOMETRIC: 0}}, {"codec": "deflate"}, {"rows": 7}, {"tile": (16, 16)}]
)
def test_a_page_that_is_stored_differently_stays_in_its_stack(device, place, odd):
    pages = [page(frame, **(odd if i == place else {})) for i, frame in enumerate(FRAMES)]
    check(tiff(*pages), FRAMES, device)


@pytest.mark.parametrize("odd", [FRAMES[3, :19], FRAMES[3].astype("u1")], ids=["shape", "dtype"])
def test_a_page_that_cannot_be_stacked_is_named(odd):
    data = tiff(*(page(odd if i == 3 else frame) for i, frame in enumerate(FRAMES)))
    with pytest.warns(wx.SalvageWarning, match="page 3 differs"):
        assert_same(wx.read(data, device="cpu"), np.delete(FRAMES, 3, 0))
    assert_same(wx.read(data, device="cpu", series=1), odd)


@pytest.mark.parametrize("odd", [{"codec": "deflate"}, {"rows": 7}, {"tile": (16, 16)}])
def test_two_pages_that_are_stored_differently_are_one_stack(device, odd):
    check(tiff(page(FRAMES[0]), page(FRAMES[1], **odd)), FRAMES[:2], device)


@pytest.mark.parametrize(("count", "place"), [(9, 0), (9, 8), (3, 1), (2, 0)])
def test_a_frame_of_another_dtype_is_named_wherever_it_stands(count, place):
    frames = [frame.astype("u1") if i == place else frame for i, frame in enumerate(FRAMES[:count])]
    file = wx.open(tiff(*map(page, frames)), device="cpu")
    for _ in range(2):
        with pytest.warns(wx.SalvageWarning, match=f"page {place or 1} differs"):
            file.read()
    assert sum(np.prod(series.shape) for series in file.series) == FRAMES[:count].size


@pytest.mark.parametrize("header", ["ImageJ=1.53\n", "ImageJ=1.53\nimages=4\nslices=4\n"])
def test_a_last_imagej_frame_of_another_dtype_is_named(header):
    data = stack([*FRAMES[:4], FRAMES[4].astype("u1")], header)
    with pytest.warns(wx.SalvageWarning, match="from page 4 on"):
        assert_same(wx.read(data, device="cpu"), FRAMES[:4])


@pytest.mark.parametrize("tags", [{SUBFILE: 4}, {SUBFILE: 1}, {PHOTOMETRIC: 4}])
def test_a_mask_or_preview_is_no_lost_frame(tags):
    check(tiff(page(FRAMES[0]), page(FRAMES[1] > 99, tags=tags)), FRAMES[0], "cpu")


def test_separate_series_keep_their_numbers():
    images = [FRAMES[0], FRAMES[1], FRAMES[2, :7]]
    data = tiff(page(images[0]), page(images[1], "deflate"), page(images[2]))
    with pytest.warns(wx.SalvageWarning, match="page 1 differs"):
        assert_same(wx.read(data, device="cpu"), images[0])
    for number in 1, 2:
        assert_same(wx.read(data, device="cpu", series=number), images[number])


def test_a_raw_imagej_stack_needs_no_walk():
    pixels, out = values((50, 64, 64)), io.BytesIO()
    tifffile.imwrite(out, pixels, imagej=True)
    assert_same(wx.read(out.getvalue(), device="cpu", max_pages=50), pixels)
    file = wx.open(out.getvalue(), device="cpu", max_pages=5)
    assert file.shape == pixels.shape
    assert_same(file[49], pixels[49])


PALETTE = {PHOTOMETRIC: 3, 320: tuple(range(768))}
OTHER_COLOURS = {
    "inverted": (1, {}, {PHOTOMETRIC: 0}),
    "palette": (1, {}, PALETTE),
    "two palettes": (1, PALETTE | {320: tuple(range(768, 0, -1))}, PALETTE),
    "lab": (3, {}, {PHOTOMETRIC: 8}),
    "ycbcr": (3, {}, {PHOTOMETRIC: 6}),
    "premultiplied": (4, {338: 2}, {338: 1}),
    "no alpha": (4, {338: 2}, {338: 0}),
}


@pytest.mark.parametrize("kind", OTHER_COLOURS)
def test_a_mode_is_not_applied_across_other_colours(kind):
    samples, *kinds = OTHER_COLOURS[kind]
    pixels = values((4, 6, samples), "u1")
    for usual, odd in itertools.permutations(kinds):
        data = tiff(*(page(pixels, tags=tags) for tags in (usual, usual, odd)))
        with pytest.raises(wx.UnsupportedError, match=r"page 2 has other colours|cannot convert"):
            wx.read(data, device="cpu", mode="RGBA")


def test_a_mode_converts_jpeg_and_rgb_pages_alike(device):
    one, want = jpeg_page(16, 24, "4:2:0")
    assert_same(wx.read(tiff(page(want), one), device=device, mode="RGB"), np.stack([want] * 2))


def positions(names):
    def plane(position, time):
        name = names[position]
        return (
            f'<TiffData FirstT="{time}" IFD="{2 * time + position}" PlaneCount="1">'
            f'<UUID FileName="{name}">urn:uuid:{name}</UUID></TiffData>'
        )

    return stack(FRAMES, ome(*((5, "".join(plane(p, t) for t in range(5))) for p in range(2))))


def test_a_renamed_ome_file_keeps_its_positions(device, tmp_path):
    data = positions(["old.ome.tif"] * 2)
    (path := tmp_path / "new.ome.tif").write_bytes(data)
    for source, series in itertools.product((path, data, io.BytesIO(data)), range(2)):
        if isinstance(source, io.BytesIO):
            source.seek(0)
        assert_same(wx.read(source, device=device, series=series), FRAMES[series::2])
    run("decode", str(path), "-o", str(tmp_path / "out"), "--device", device)
    assert_same(np.load(next((tmp_path / "out").iterdir())), FRAMES[::2])


def test_an_ome_file_that_could_be_any_of_several_warns():
    with pytest.warns(wx.SalvageWarning, match="read in their order"):
        assert_same(wx.read(positions(["a.tif", "b.tif"]), device="cpu", index=1), FRAMES[1])


STALE = {
    "a larger image": json.dumps({"shape": [40, 48]}),
    "another size": json.dumps({"shape": [33, 47]}),
    "a stack": json.dumps({"shape": [3, 20, 24]}),
    "a long stack": json.dumps({"shape": [7, 20, 24]}),
    "imagej": "ImageJ=1.53\nimages=3\nslices=3\n",
    "ome": ome((3, '<TiffData IFD="0" PlaneCount="3"/>')),
}


@pytest.mark.parametrize("repeated", [False, True], ids=["by gdal", "by libvips"])
@pytest.mark.parametrize("kind", STALE)
def test_a_copied_description_does_not_spoil_a_pyramid(device, kind, repeated):
    levels = [FRAMES[0, ::step, ::step] for step in (1, 2, 4)]
    tags = {SUBFILE: 1, DESCRIPTION: STALE[kind] if repeated else None}
    first = page(levels[0], tile=(16, 16), tags={DESCRIPTION: STALE[kind]})
    data = tiff(first, *(page(level, tile=(16, 16), tags=tags) for level in levels[1:]))
    check(data, levels[0], device)
    assert_same(wx.read(data, device=device, level=2), levels[2])


def test_a_shaped_stack_that_was_cut_is_not_taken_for_a_copy():
    data = stack(FRAMES[:3], '{"shape": [5, 20, 24]}', "deflate", last_link=1 << 20)
    with pytest.raises(wx.CorruptError, match="truncated"):
        wx.read(data, device="cpu")


@pytest.mark.parametrize("code", [262, ROWS, 284, 317, 320, 323, 324, 325, 338, 347, 34675, 42113])
@pytest.mark.parametrize("broken", [OUTSIDE, Raw(99, 1, 0)], ids=["outside", "unknown type"])
def test_a_broken_tag_that_is_not_needed(device, code, broken):
    check(tiff(page(FRAMES[0], tags={code: broken})), FRAMES[0], device)


def test_a_broken_tile_width_beside_strips(device):
    data = tiff(page(FRAMES[0], tags={321: OUTSIDE}))
    check(data.replace(b"\x41\x01\x03\0", b"\x42\x01\x03\0"), FRAMES[0], device)


@pytest.mark.parametrize("tags", [{PHOTOMETRIC: 3, 320: OUTSIDE}, {317: OUTSIDE}, {339: OUTSIDE}])
def test_a_broken_tag_that_is_needed(tags):
    with pytest.raises(wx.CorruptError, match="outside the file"):
        wx.read(tiff(page(FRAMES[0], "deflate", tags=tags)), device="cpu")


@pytest.mark.parametrize("broken", [OUTSIDE, Raw(99, 1, 0)], ids=["outside", "unknown type"])
@pytest.mark.parametrize("cut", [{}, {"rows": 7}, {"tile": (16, 16)}])
@pytest.mark.parametrize("planar", [False, True])
def test_a_broken_planar_configuration(broken, cut, planar):
    pixels = values((20, 24, 3))
    data = tiff(page(pixels, "deflate", planar=planar, tags={284: broken}, **cut))
    check(data, pixels.transpose(2, 0, 1) if planar else pixels, "cpu")


def test_a_depth_that_counts_the_levels(device):
    one, want = jpeg_page(32, 48, "4:2:0", tile=(16, 16))
    one.tags |= {32997: 5, 32998: 5}
    check(tiff(one), want, device)


@pytest.mark.parametrize("steps", [(4, 8, 16), (2, 8), (3, 5, 32), (8, 2, 4), (64,)])
@pytest.mark.parametrize("masked", [False, True])
def test_gdal_overviews_at_any_steps(tmp_path, steps, masked):
    rasterio = pytest.importorskip("rasterio")
    path, pixels = tmp_path / "a.tif", values((1, 203, 301), "u1")
    shape = {"count": 1, "height": 203, "width": 301, "dtype": "uint8"}
    with rasterio.open(path, "w", transform=rasterio.Affine.scale(2), **shape) as file:
        file.write(pixels)
        if masked:
            file.write_mask(pixels[0] > 9)
        for step in steps:
            file.build_overviews([step])
    found = wx.open(path, device="cpu")
    assert len(found.series) == 1 + masked
    assert len(found.levels) == 1 + len(steps)
    for level, step in enumerate(sorted(steps), 1):
        with rasterio.open(path, overview_level=steps.index(step)) as overview:
            assert_same(found.levels[level].read(), overview.read(1))


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_gdal_overviews_of_one_plane(tmp_path, kind):
    rasterio = pytest.importorskip("rasterio")
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, values((64, 96), "u1"), **{kind: True})
    with warnings.catch_warnings(action="ignore"):
        with rasterio.open(path, "r+") as file:
            file.build_overviews([2, 4, 8])
        with rasterio.open(path, overview_level=2) as overview:
            want = overview.read(1)
    assert_same(wx.read(path, device="cpu", level=3), want)
    found = wx.open(path, squeeze=False)
    assert [level.axes for level in found.levels] == [found.axes] * 4
    assert len(found.series) == 1


UNIT_AXES = ["ZYX", "CYX", "YXS", "YXC", "TZCYX", "ZYXS", "QYXQ"]


@pytest.mark.parametrize("kind", [{}, {"ome": True}, {"cog": True}])
@pytest.mark.parametrize(
    ("axes", "shape"),
    [
        ("ZYX", (1, 64, 48)),
        ("YXS", (64, 48, 1)),
        ("YX", (1, 64)),
        ("YX", (64, 1)),
        ("YX", (2, 64)),
        ("CYX", (1, 1, 64)),
        ("TZYX", (1, 2, 64, 48)),
        ("TZYX", (2, 1, 64, 48)),
    ],
)
def test_our_pyramids_with_an_axis_of_length_1(kind, axes, shape):
    if "cog" in kind and len(shape) == 4:
        shape = (1, 1, *shape[2:])
    pixels = values(shape)
    data = wx.encode(pixels, "tiff", axes=axes, levels=3, tile=(16, 16), device="cpu", **kind)
    file = wx.open(data, device="cpu")
    assert (len(file.series), len(file.levels)) == (1, 3)
    sides = dict(zip(file.axes, file.levels[2].read().shape, strict=True))
    assert [sides[side] for side in "YX"] == [-(-shape[axes.index(side)] // 4) for side in "YX"]


@pytest.mark.parametrize("axes", UNIT_AXES)
@pytest.mark.parametrize("sides", [(20, 24), (1, 24), (20, 1), (1, 1)])
@pytest.mark.parametrize("other", [1, 2])
def test_a_resize_takes_y_and_x(device, axes, sides, other):
    def shaped(height, width):
        """Of the other axes, only one before the rows may be longer than 1."""
        lengths = {"Y": height, "X": width}
        return [lengths.get(axis, other if i == 0 else 1) for i, axis in enumerate(axes)]

    pixels, out = values(shaped(*sides), "u1"), io.BytesIO()
    tifffile.imwrite(out, pixels, photometric="minisblack", metadata={"axes": axes})
    size = (2 * sides[0], 3 * sides[1])
    got = wx.read(out.getvalue(), device=device, resize=size, interpolation="nearest")
    assert_same(got, pixels.repeat(2, axes.index("Y")).repeat(3, axes.index("X")))

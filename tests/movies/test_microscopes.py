"""Micro-Manager, NDTiff, ScanImage and electron microscopes, against tifffile.

The files are built here, after their makers' descriptions.
"""

import itertools
import json
import struct

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

import warpix as wx
from support import tiffs

MICRO_MANAGER, SOFTWARE, FEI, ZEISS = 51123, 305, 34682, 34118
PLANES = np.random.default_rng(0).integers(0, 4096, (48, 12, 14), np.uint16)
ROOM = 4096  # for what stands between the header and the pixels


def with_header(pages, header, at=8, **options):
    data = bytearray(tiffs.tiff(*pages, start=ROOM, **options))
    data[at : at + len(header)] = header
    return data


def assert_as_tifffile(path, kind, device):
    with tifffile.TiffFile(path) as theirs, wx.open(path, device=device) as ours:
        series = theirs.series[0]
        assert series.kind == kind
        assert (ours.axes, ours.shape) == (series.axes, series.shape)
        expected = series.asarray()
        assert_array_equal(ours[:].numpy(), expected)
        assert_array_equal(ours[[-1, 0], ..., 3:9].numpy(), expected[[-1, 0], ..., 3:9])
        return ours.metadata


def microns(path):
    metadata = wx.open(path).metadata
    if "pixel_size" not in metadata:
        return None
    scales = {"nm": 1e-3, "µm": 1, "cm": 1e4}
    return tuple(metadata["pixel_size"][axis] * scales[metadata["units"][axis]] for axis in "YX")


def manager_pages(planes):
    return [tiffs.page(plane, tags={MICRO_MANAGER: '{"Camera": "demo"}'}) for plane in planes]


def write_stack(path, places, planes, **summary):
    """Each place is a channel, a slice, a frame and a position."""
    text = json.dumps({"MicroManagerVersion": "2.0.3"} | summary).encode()
    header = struct.pack("<8I", 54773648, 1024, 0, 0, 0, 0, 2355492, len(text)) + text
    data, offsets = bytearray((b"II*\0" + struct.pack("<I", ROOM) + header).ljust(ROOM, b"\0")), []
    for number, plane in enumerate(planes, 1):  # each follows its directory of 13 tags
        offsets.append(len(data))
        end = (start := len(data) + 162) + plane.nbytes
        numbers = {254: 0, 256: 14, 257: 12, 258: 16, 259: 1, 262: 1, 273: start, 274: 1, 277: 1}
        numbers |= {278: 12, 279: plane.nbytes, 284: 1}
        entries = [(code, 4, 1, value) for code, value in numbers.items()]
        entries.append((MICRO_MANAGER, 2, 10, end))
        data += b"\r\0" + b"".join(struct.pack("<2H2I", *entry) for entry in entries)
        data += struct.pack("<I", (end + 10) * (number < len(planes)))
        data += plane.tobytes() + b'{"a": 10}\0'
    index = np.array([(*place, at) for place, at in zip(places, offsets, strict=True)], "<u4")
    data[1024 : 1032 + index.nbytes] = struct.pack("<2I", 3453623, len(index)) + index.tobytes()
    path.write_bytes(data)


PLAN = {"Channels": 2, "Slices": 3, "Frames": 4, "Positions": 2}
PLACES = list(itertools.product(*map(range, PLAN.values())))


@pytest.mark.parametrize("time_first", [False, True])
@pytest.mark.parametrize("slices_first", [False, True])
def test_micro_manager(tmp_path, time_first, slices_first, device):
    path, shuffled = tmp_path / "a_MMStack.tif", np.random.default_rng(1).permutation(PLACES)
    facts = {"ChNames": ["DAPI", "GFP"], "PixelSize_um": 0.65}
    write_stack(
        path, shuffled, PLANES, TimeFirst=time_first, SlicesFirst=slices_first, **PLAN, **facts
    )
    metadata = assert_as_tifffile(path, "mmstack", device)
    assert list(metadata["channel_names"]) == facts["ChNames"]
    assert microns(path) == pytest.approx((0.65, 0.65))


def test_micro_manager_with_a_file_for_each_position(tmp_path, device):
    for position in range(2):
        path = tmp_path / f"a_MMStack_Pos{position}.tif"
        write_stack(path, PLACES[position::2], PLANES[position::2], **PLAN)
    assert_as_tifffile(path, "mmstack", device)
    assert wx.open(path).size == PLANES.size


def test_micro_manager_stopped_early(tmp_path, device):
    places = [place for place in PLACES if place[2] < 2]
    write_stack(path := tmp_path / "a_MMStack.tif", places, PLANES[: len(places)], **PLAN)
    assert_as_tifffile(path, "mmstack", device)


def write_ndtiff(folder, places):
    summary = json.dumps({"PixelSize_um": 0.5}).encode()
    header = struct.pack("<5I", 483729, 3, 2, 2355492, len(summary)) + summary
    names, half, index = ["a_NDTiffStack.tif", "a_NDTiffStack_1.tif"], len(places) // 2 + 1, b""
    for name, first in zip(names, (0, half), strict=True):
        own = places[first : first + half]
        planes = PLANES[first : first + len(own)]
        (folder / name).write_bytes(with_header(manager_pages(planes), header))
        for number, place in enumerate(own):
            for text in json.dumps(place), name:
                index += struct.pack("<I", len(text)) + text.encode()
            index += struct.pack("<8I", ROOM + number * planes[0].nbytes, 14, 12, 1, 0, 0, 0, 0)
    (folder / "NDTiff.index").write_bytes(index)
    return folder / names[0]


def test_ndtiff(tmp_path, device):
    steps = itertools.product(range(4), (-1, 0, 1), ["DAPI", "GFP"])
    path = write_ndtiff(tmp_path, [{"channel": c, "time": t, "z": z} for t, z, c in steps])
    assert list(assert_as_tifffile(path, "ndtiff", device)["channel_names"]) == ["DAPI", "GFP"]
    assert wx.open(path).axes == "TZCYX"


@pytest.mark.parametrize(("saved", "frames"), [("[1;2]", 4), ("1", 12), ("[1 2 4]", "Inf")])
def test_scanimage(tmp_path, saved, frames, device):
    text = f"SI.hChannels.channelSave = {saved}\nSI.hStackManager.framesPerSlice = {frames}\n"
    header = struct.pack("<4I", 0x07030301, 4, len(text) + 1, 0) + text.encode()
    pages = [tiffs.page(plane, tags={SOFTWARE: text}) for plane in PLANES]
    (path := tmp_path / "a.tif").write_bytes(with_header(pages, header, 16, big=True))
    assert_as_tifffile(path, "scanimage", device)


def test_damaged_headers_and_indexes_raise_our_errors_or_none(tmp_path):
    rng = np.random.default_rng(2)
    write_stack(stack := tmp_path / "b_MMStack.tif", PLACES, PLANES, **PLAN)
    listed = write_ndtiff(tmp_path, [{"time": t, "channel": c} for t in range(4) for c in "ab"])
    for path, target, end in (stack, stack, 2000), (listed, tmp_path / "NDTiff.index", 700):
        sound = np.fromfile(target, np.uint8)
        for _ in range(150):
            damaged = sound.copy()
            damaged[rng.integers(8, min(end, len(sound)), 3)] = rng.integers(0, 256, 3)
            damaged.tofile(target)
            try:
                file = wx.open(path, device="cpu", salvage=False)
                file[(0,) * (file.ndim - 2)], file.metadata
            except wx.Error:
                pass


SCREEN = {"resolution": (96, 96), "resolutionunit": "inch", "metadata": None}
ZEISS_TEXT = "0\r\n0\r\nAP_PIXEL_SIZE\r\nPixel Size = 9.0 nm\r\n"


@pytest.mark.parametrize(
    ("code", "text", "mpp"),
    [
        (FEI, "[Scan]\r\nPixelWidth=2.5e-009\r\nPixelHeight=5e-009\r\n", (0.005, 0.0025)),
        (ZEISS, ZEISS_TEXT + "AP_IMAGE_PIXEL_SIZE\r\nImage Pixel Size = 4.5 nm\r\n", (0.0045,) * 2),
        (ZEISS, ZEISS_TEXT + "AP_WIDTH\r\nWidth = 28.0 µm\r\n", (2, 2)),
        (FEI, "[Scan]\r\nDwell=1e-006\r\n", None),
    ],
)
def test_electron_microscopes_have_no_screens_pixel_size(tmp_path, code, text, mpp):
    path, tag = tmp_path / "a.tif", (code, 2, None, text.encode("latin-1"), False)
    tifffile.imwrite(path, PLANES[0], extratags=[tag], **SCREEN)
    assert microns(path) == (mpp and pytest.approx(mpp))
    wx.write(copy := tmp_path / "b.tif", wx.open(path), device="cpu")
    assert microns(copy) == (mpp and pytest.approx(mpp))

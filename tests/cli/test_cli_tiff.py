"""The `warpix` command on TIFF files."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
import tifffile

from support import tiffs
from support.checks import ROUTES, assert_same
from support.command import create, run, run_measured, tree
from support.images import jpeg, picture, pillow

RANDOM = np.random.default_rng(0)
CELLS = RANDOM.integers(0, 4096, (2, 64, 96), "u2")
LABEL = RANDOM.integers(0, 256, (10, 12, 3), "u1")


@pytest.fixture(autouse=True)
def _in_folder_with_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    facts = {"axes": "CYX", "Name": "well A1", "Channel": {"Name": ["DAPI", "GFP"]}}
    facts |= {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25}
    layout = {"tile": (32, 32), "compression": "zlib"}
    with tifffile.TiffWriter("a.tif", ome=True) as writer:
        writer.write(CELLS, subifds=1, metadata=facts, **layout)
        writer.write(CELLS[:, ::2, ::2], subfiletype=1, **layout)
        writer.write(LABEL, photometric="rgb", metadata={"Name": "label"})


def test_info_lists_series_levels_and_metadata():
    lines = run("info", "a.tif")[0].splitlines()
    assert lines[:5] == [
        "a.tif: tiff, deflate, 2 x 64 x 96 (CYX), uint16, 3 pages",
        '  series 0 "well A1": ome, deflate, 2 x 64 x 96 (CYX), uint16, chunks of 1 x 32 x 32',
        "    level 1: 2 x 32 x 48, downsample 2",
        "    pixel size: Y 0.25 µm, X 0.25 µm",
        "    channels: DAPI, GFP",
    ]
    assert any(line.startswith('  series 1 "label": ome, none, 10 x 12 x 3') for line in lines)
    assert max(map(len, lines)) < 100


def test_info_as_json():
    (entry,) = json.loads(run("info", "--json", "a.tif")[0])
    assert (entry["format"], entry["shape"], entry["page_count"]) == ("tiff", [2, 64, 96], 3)
    cells, label = entry["series"]
    facts = cells.pop("metadata")
    assert cells == {
        "name": "well A1",
        "kind": "ome",
        "compression": "deflate",
        "shape": [2, 64, 96],
        "axes": "CYX",
        "dtype": "uint16",
        "chunks": [1, 32, 32],
        "levels": [
            {"shape": [2, 64, 96], "downsample": 1},
            {"shape": [2, 32, 48], "downsample": 2},
        ],
    }
    assert facts["pixel_size"] == {"Y": 0.25, "X": 0.25}
    assert facts["units"] == {"Y": "µm", "X": "µm"}
    assert facts["channel_names"] == ["DAPI", "GFP"]
    assert (label["name"], label["axes"]) == ("label", "YXS")


def test_info_of_a_map_with_odd_text():
    tags = [
        (33550, "d", 3, (0.1, 30, 0)),
        (33922, "d", 6, (0, 0, 0, 500000.123456789, 4e6, 0)),
        (34735, "H", 12, (1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32633)),
        (42113, "s", 0, "nan"),
        (34675, "B", 4, b"abcd"),
    ]
    text = b'"a"\n\x1b[2J\xff'
    tifffile.imwrite(
        "m.tif", np.ones((4, 4), "f4"), extratags=tags, description=text, metadata=None
    )
    facts = json.loads(run("info", "--json", "m.tif")[0])[0]["series"][0]["metadata"]
    assert facts["transform"] == [0.1, 0, 500000.123456789, 0, -30, 4e6]
    assert (facts["crs"], facts["nodata"], facts["icc_profile_size"]) == ("EPSG:32633", "nan", 4)
    assert facts["description"] == text.decode(errors="replace")
    out, _ = run("info", "m.tif")
    assert "    crs: EPSG:32633\n    transform: 0.1, 0, 500000.123456789, 0, -30, 4000000\n" in out
    assert out.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("flags", "pixels"),
    [
        ([], CELLS),
        (["--series", "1"], LABEL),
        (["--level", "1"], CELLS[:, ::2, ::2]),
        (["--page", "-2"], CELLS[1]),
        (["--index", "-1, ::-3, 5:"], CELLS[-1, ::-3, 5:]),
        (["--index", "...,:-90"], CELLS[..., :-90]),
        (["--index", "1,2,3"], CELLS[1, 2, 3, ...]),
        (["--index", "1:1"], CELLS[1:1]),
        (["--region", "30,20,5,40"], CELLS[:, 30:35, 20:60]),
        (
            ["--index", "0", "--region", "-2,90,4,8", "--fill", "7"],
            np.pad(CELLS[0, :2, 90:], ((2, 0), (0, 2)), constant_values=7),
        ),
    ],
)
def test_decode_reads_the_chosen_part(device, flags, pixels):
    run("decode", "a.tif", "-o", "out", "--device", device, "--no-fallback", *flags)
    assert_same(np.load("out/a.npy"), pixels)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--series -1", "from 0, not '-1'"),
        ("--page last", "not 'last'"),
        ("--page 1 --level 1", "excludes"),
        ("--index 1,,2", "not '1,,2'"),
        ("--index ::0", "not '::0'"),
        ("--index 1:2:3:4", "as in NumPy"),
        ("--index ...,...", "one ..."),
        ("--index 99999999999999999999", "as in NumPy"),
        ("--region 0,0,4", "TOP,LEFT,HEIGHT,WIDTH"),
        ("--region 0,0,4,0", "positive"),
        ("--fill white", "not 'white'"),
    ],
)
def test_wrong_usage_names_the_cause(flags, cause):
    assert cause in run("decode", "a.tif", *flags.split(), status=2)[1]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--series 2", "series"),
        ("--level 2", "level"),
        ("--page 3", "page"),
        ("--index 2", "2"),
        ("--index ...,0,0,0,0", "ind"),
        ("--region 60,0,8,8", "fill"),
        ("-f ppm", "one plane"),
        ("-f ppm --mode L", "one plane"),
    ],
)
def test_a_part_that_does_not_fit_fails_the_file(flags, cause):
    _, err = run("decode", "a.tif", "-o", "out", "--device", "cpu", *flags.split(), status=1)
    assert cause in err.removeprefix("warpix: a.tif: ")
    assert not tree("out")


def test_a_folder_of_every_kind(device):
    arrays = {
        "mask.TIFF": RANDOM.random((9, 13)) < 0.5,
        "radar.dat": (RANDOM.random((6, 7)) + 1j).astype("c8"),
        "wave.btf": RANDOM.random((6, 7)) - 2j,
        "stack.tif": RANDOM.integers(-99, 99, (2, 3, 2, 6, 7), "i2"),
    }
    photo = jpeg(picture(9, 9))
    create({"in/photo.jpg": photo, "in/empty.tif": b"", "in/notes.txt": b"II"})
    for name, pixels in arrays.items():
        tifffile.imwrite(f"in/{name}", pixels)
    out, err = run("decode", "in", "-o", "out", "--device", device, status=1)
    for name, pixels in (arrays | {"photo.jpg": pillow(photo)}).items():
        assert_same(np.load(Path("out", name).with_suffix(".npy")), pixels)
    assert err.startswith("warpix: in/empty.tif: ")
    assert f"{ROUTES[device]} 5" in out and "skipped, not images: 1" in out


def test_a_mean_for_each_of_many_bands():
    bands = RANDOM.integers(0, 999, (4, 5, 13), "u2")
    create({"b.tif": tiffs.tiff(tiffs.page(bands))})
    run("decode", "b.tif", "-o", "out", "--scale=1", "--mean", ",".join(map(str, range(13))))
    assert_same(np.load("out/b.npy"), (bands - np.arange(13)).astype("f4"))


def test_ppm_of_one_plane():
    run("decode", "a.tif", "-o", "out", "-f", "ppm", "--mode", "L", "--index", "1")
    assert (
        Path("out/a.ppm").read_bytes() == b"P5\n96 64\n65535\n" + CELLS[1].astype(">u2").tobytes()
    )


def test_a_large_result_is_saved_piece_by_piece():
    rows = np.arange(2 * 2100, dtype="u4").reshape(2, 2100, 1)
    pixels = np.broadcast_to(rows, (2, 2100, 4096))  # a plane is larger than a piece
    tifffile.imwrite("big.tif", pixels, photometric="minisblack")
    out, _ = run("decode", "big.tif", "-o", "out", "--device", "cpu")
    assert out.startswith("1 image, 17.2 megapixels")
    assert np.array_equal(np.load("out/big.npy"), pixels)


@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="ASan holds freed memory")
def test_large_files_are_held_one_at_a_time():
    page = tiffs.page(np.zeros((2000, 2000), "u1"), "deflate", rows=100)
    create({"big.tif": tiffs.tiff(*[page] * 50, share=True)})
    out, peak = run_measured("decode", "--device", "cpu", *["big.tif"] * 4)
    assert out.startswith("4 images, 800.0 megapixels")
    assert peak < 330e6, "for results of 200 MB each"
    out, _ = run("decode", "big.tif", "--device", "cpu", "--index", "::5", "--region=0,0,500,900")
    assert out.startswith("1 image, 4.5 megapixels")


def test_doctor_lists_the_routes(cuda):
    out, _ = run("doctor")
    assert re.search(r"^TIFF on GPU +ready: .*LZW.*Zstandard", out, re.MULTILINE)
    assert re.search(r"^TIFF on CPU +ready: .*LZMA", out, re.MULTILINE)


def test_info_gives_the_xml_of_an_ome_file_once():
    first, second = (
        s["metadata"] for s in json.loads(run("info", "--json", "a.tif")[0])[0]["series"]
    )
    assert first["description"].endswith("</OME>") and "description" not in second

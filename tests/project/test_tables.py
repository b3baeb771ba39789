"""Each row of the tables of formats and codecs is complete, and all faces agree on the suffixes.

The library does not export its tables, so the rows are read from their sources.
"""

import contextlib
import re
from pathlib import Path
from typing import NamedTuple

import pytest

import warpix as wx
from support import command
from support.images import jpeg, picture
from support.library import format_of_name
from support.tiff_samples import wrapped

ROOT = Path(__file__).resolve().parents[2]
if not (ROOT / "src").is_dir():
    pytest.skip("src/ is not beside tests/", allow_module_level=True)


def found(pattern, path):
    matches = re.findall(pattern, (ROOT / path).read_text(), re.M)
    assert matches, f"{path} has nothing like {pattern}"
    return matches


class Format(NamedTuple):
    name: str
    title: str
    written: list[str]
    others: list[str]


FORMATS = [
    Format(name, title, written.split(), others.split())
    for name, title, written, others in found(
        r'\{"(\w*)",\s*"(.*?)",\s*(?:NULL|"(.*?)"),\s*(?:NULL|"(.*?)"),', "src/format/formats.c"
    )
]
CODECS = [codec for codec in found(r"^ +CODEC_(\w+),", "src/format/codec.h") if codec != "UNKNOWN"]
READ = {suffix: row.name for row in FORMATS for suffix in row.written + row.others}
WRITTEN = {suffix: row.name for row in FORMATS for suffix in row.written}
# Besides the table's own: a suffix of no format, and one that is too short and too long.
SUFFIXES = [*READ, *map(str.upper, READ), ".txt", ".ti", ".tiffs"]
PIXELS = picture(8, 8)


def manual_rows():
    """The format and the coding in each row of docs/formats.md that warpix reads by itself."""
    (table,) = found(r"^\| Format \| Coding \|.*\n((?:\|.*\n)+)", "docs/formats.md")
    rows = [[cell.strip() for cell in line.split("|")[1:4]] for line in table.splitlines()]
    return [row[:2] for row in rows if re.match("`[cg]pu`", row[2]) and "your" not in row[2]]


@pytest.fixture(scope="module")
def decoded_seeds():
    """The format and compression of each fuzz seed that is a whole file, and that the CPU reads."""
    pytest.importorskip("imagecodecs")
    from support.fuzz_seeds import SEEDS

    kinds = set()
    for seed in (seed for make in SEEDS.values() for seed in make()):
        with contextlib.suppress(wx.Error):
            wx.read(seed, device="cpu")
            kinds.add((wx.info(seed).format, wx.info(seed).compression))
    return kinds


def test_the_rows_read_here_are_the_library_s_formats():
    with pytest.raises(wx.UnsupportedError) as refusal:
        wx.info(b"neither of them")
    titles = re.search("not a (.*), nor any other", str(refusal.value))[1]
    assert re.split(", | or ", titles) == [row.title for row in FORMATS]


@pytest.mark.parametrize("row", FORMATS, ids=lambda row: row.name)
def test_a_format_has_a_folder_a_seed_and_a_line_in_the_manual(row, decoded_seeds):
    assert row.name in {path.name.replace("_", "") for path in (ROOT / "src/format").glob("*/")}
    assert row.name in {name for name, _ in decoded_seeds}
    assert any(re.match(rf"\[?{row.title}(\]|$)", cell) for cell, _ in manual_rows())
    assert row.written + row.others


@pytest.mark.parametrize("codec", CODECS)
def test_a_codec_has_a_title_a_decoder_a_seed_and_a_line_in_the_manual(codec, decoded_seeds):
    (title,) = found(rf'\[CODEC_{codec}\] = \{{"(.+?)"', "src/format/codec.c")
    found(rf"\[CODEC_{codec}\] = \{{[^\[]*\.cpu\b", "src/run/codecs.c")

    # A seed has the codec as a TIFF's compression, or as a format of the same name.
    in_tiff = found(r'\{\d+, CODEC_(\w+), "(.+?)"', "src/format/tiff/samples.c")
    compressions = {("tiff", name) for owner, name in in_tiff if owner == codec}
    assert compressions & decoded_seeds or codec.lower() in {name for name, _ in decoded_seeds}

    listed = re.compile(rf"\b({title}|{codec})(,|\]|$)", re.I)
    assert any(listed.search(cell) for row in manual_rows() for cell in row)


def test_the_unknown_codec_is_refused(device):
    with pytest.raises(wx.UnsupportedError, match=r"compression.*12345"):
        wx.read(wrapped(PIXELS, 12345, [PIXELS.tobytes()]), device=device)


def test_no_suffix_is_listed_twice():
    assert len(READ) == sum(len(row.written + row.others) for row in FORMATS)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_library_knows_the_suffix(suffix):
    assert format_of_name(f"a.tif{suffix}", for_writing=False) == READ.get(suffix.lower())
    assert format_of_name(f"a.tif{suffix}", for_writing=True) == WRITTEN.get(suffix.lower())


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_write_and_convert_choose_the_format_by_the_suffix(suffix, tmp_path):
    written, converted = tmp_path / f"written{suffix}", tmp_path / f"converted{suffix}"
    (tmp_path / "in.jpg").write_bytes(jpeg(PIXELS))
    convert = "convert", "--device", "cpu", tmp_path / "in.jpg", converted
    if suffix.lower() in WRITTEN:
        wx.write(written, PIXELS, device="cpu")
        command.run(*convert)
        assert wx.info(written).format == wx.info(converted).format == WRITTEN[suffix.lower()]
    else:
        with pytest.raises(ValueError, match="give format"):
            wx.write(written, PIXELS, device="cpu")
        assert "OUT must end in" in command.run(*convert, status=2)[1]


def test_a_folder_s_bad_files_are_failures_only_under_a_format_s_suffix(tmp_path):
    command.create({tmp_path / f"in/{i}{suffix}": b"junk" for i, suffix in enumerate(SUFFIXES)})
    _, errors = command.run("info", tmp_path / "in", status=1)
    failed = re.findall(r"/in/\d+(\.\w+)", errors)
    assert sorted(failed) == sorted(suffix for suffix in SUFFIXES if suffix.lower() in READ)


def test_xarray_takes_the_suffixes_of_tiff():
    pytest.importorskip("xarray")
    from warpix._xarray import WarpixBackend

    taken = [suffix for suffix in SUFFIXES if WarpixBackend().guess_can_open(f"a{suffix}")]
    assert taken == [suffix for suffix in SUFFIXES if READ.get(suffix.lower()) == "tiff"]


def test_the_command_s_manual_lists_the_suffixes():
    assert set(READ) <= set(found(r"`(\.\w+)`", "docs/cli.md"))

"""A bad file gets its own error, which names it and the cause, and costs nothing else."""

import gzip
import random
import re

import pytest

import warpix as wx
from support import segments as seg
from support.checks import ROUTES, assert_same, difference
from support.images import encode, jpeg, picture, pillow
from support.samples import S420, damage, damaged_files, victims
from support.writer import Scan, write_jpeg

PIXELS = picture(48, 72)
GOOD = jpeg(PIXELS)
RESTARTS = jpeg(PIXELS, restart_marker_blocks=2)
PROGRESSIVE = jpeg(PIXELS, progressive=True)
SEPARATE = write_jpeg(PIXELS, S420, [Scan((c,)) for c in range(3)])
MIDDLE = (seg.scan_start(GOOD) + len(GOOD)) // 2

OTHER_FORMATS = {
    "GIF": encode(PIXELS, "GIF"),
    "BMP": encode(PIXELS, "BMP"),
    "JPEG XL": b"\xff\x0a" + bytes(32),
    "AVIF": b"\0\0\0\x1cftypavif\0\0\0\0avifmif1miaf" + bytes(32),
    "HEI[CF]": b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(32),
}

ENDS = "truncated|ends"
# name: (file, a pattern for the cause)
CORRUPT = {
    "empty": (b"", "empty"),
    "cut in the header": (GOOD[:100], ENDS),
    "cut in the data": (GOOD[:MIDDLE], ENDS),
    "cut, then an end marker": (GOOD[:MIDDLE] + seg.EOI, ENDS),
    "no data": (GOOD[: seg.scan_start(GOOD)] + seg.EOI, ENDS),
    "too tall for its data": (seg.with_size(GOOD, 480, 72), ENDS),
    "last scan missing": (SEPARATE[: SEPARATE.rindex(b"\xff\xda")], ENDS + "|scan"),
    "marker in the data": (GOOD[:MIDDLE] + b"\xff\xd3" + GOOD[MIDDLE:], ENDS + "|marker"),
    "restart marker missing": (RESTARTS.replace(b"\xff\xd2", b""), ENDS + "|restart"),
    "restart marker out of turn": (RESTARTS.replace(b"\xff\xd2", b"\xff\xd3"), ENDS + "|restart"),
    "no frame": (seg.without(GOOD, seg.SOF0), "frame|SOF"),
    "no scan": (seg.join(seg.split(GOOD)[0][:-1], seg.EOI), "scan|SOS"),
    "no quantisers": (seg.without(GOOD, seg.DQT), "quanti"),
    "width of zero": (seg.with_size(GOOD, 48, 0), "width"),
    "sampling of zero": (seg.patch(GOOD, seg.SOF0, 11, b"\x02"), "sampling"),
    "sampling of five": (seg.patch(GOOD, seg.SOF0, 11, b"\x51"), "sampling"),
    "too many units per mcu": (seg.patch(GOOD, seg.SOF0, 11, b"\x44"), "MCU|sampling"),
    "too many huffman codes": (seg.patch(GOOD, seg.DHT, 5, b"\3\0\3"), "Huffman"),
    "table segment too short": (seg.patch(GOOD, seg.DHT, 2, b"\0\1"), "length|Huffman"),
    "undefined huffman table": (seg.patch(GOOD, seg.SOS, 6, b"\x33"), "Huffman"),
    "unknown component": (seg.patch(GOOD, seg.SOS, 5, b"\x63"), "component"),
}


def assert_names(error, path, cause):
    assert str(path) in str(error)
    assert re.search(cause, str(error).replace(str(path), ""), re.IGNORECASE), error


def error_between_good_files(source, device, **options):
    """The error of `source`, after checking that its batch-mates are exact."""
    batch = wx.read_batch([GOOD, source, RESTARTS], device=device, on_error="collect", **options)
    assert list(batch.errors) == [1]
    assert batch[1] is None
    assert_same(batch[0], pillow(GOOD))
    assert_same(batch[2], pillow(RESTARTS))
    return batch.errors[1]


@pytest.mark.parametrize("name", OTHER_FORMATS)
def test_another_format_is_refused_by_name(device, tmp_path, name):
    path = tmp_path / "image.jpg"
    path.write_bytes(OTHER_FORMATS[name])
    error = error_between_good_files(path, device, fallback=False)
    assert isinstance(error, wx.UnsupportedError)
    assert_names(error, path, name)
    with pytest.raises(wx.UnsupportedError, match=name):
        wx.info(OTHER_FORMATS[name])


@pytest.mark.parametrize(
    "data",
    [b"<html>404</html>", bytes(1000), gzip.compress(GOOD), b"\0" + GOOD],
    ids=["text", "zeros", "gzip", "shifted"],
)
def test_what_is_no_image_is_refused(device, data):
    assert isinstance(error_between_good_files(data, device), wx.UnsupportedError)


@pytest.mark.parametrize("fallback", [True, False])
@pytest.mark.parametrize("name", CORRUPT)
def test_corrupt_file(device, tmp_path, name, fallback):
    (data, cause), path = CORRUPT[name], tmp_path / "bad.jpg"
    path.write_bytes(data)
    error = error_between_good_files(path, device, fallback=fallback, salvage=False)
    assert isinstance(error, wx.CorruptError), error
    assert_names(error, path, cause)
    with pytest.raises(wx.CorruptError) as raised:
        wx.read(path, device=device, fallback=fallback, salvage=False)
    assert str(raised.value) == str(error)


@pytest.mark.parametrize("fallback", [True, False])
@pytest.mark.parametrize("name", victims())
def test_truncated_anywhere(device, name, fallback):
    data = victims()[name]
    ends = [*range(3, len(data) - 30, 11), *range(len(data) - 30, len(data) - 3)]
    files = [part for end in ends for part in (data[:end], data)]
    batch = wx.read_batch(files, device=device, fallback=fallback, on_error="collect")
    assert sorted(batch.errors) == list(range(0, len(files), 2))
    assert {type(error) for error in batch.errors.values()} == {wx.CorruptError}
    want = pillow(data)
    for index in range(1, len(files), 2):
        assert fallback or batch.routes[index] == ROUTES[device]
        assert_same(batch[index], want)


def test_progressive_file_truncated_anywhere(device):
    files = [PROGRESSIVE[:end] for end in range(3, len(PROGRESSIVE) - 3, 3)]
    batch = wx.read_batch(files, device=device, on_error="collect")
    assert [len(f) for f, image in zip(files, batch, strict=True) if image is not None] == []
    assert {type(error) for error in batch.errors.values()} == {wx.CorruptError}


def test_missing_file(device, tmp_path):
    path = tmp_path / "absent.jpg"
    error = error_between_good_files(path, device, fallback=False)
    assert isinstance(error, wx.SourceError) and isinstance(error, FileNotFoundError)
    assert_names(error, path, "no such file")
    with pytest.raises(FileNotFoundError):
        wx.info(path)


def test_folder(device, tmp_path):
    error = error_between_good_files(tmp_path, device, fallback=False)
    assert isinstance(error, wx.SourceError) and isinstance(error, OSError)
    assert_names(error, tmp_path, "directory|folder")


def test_the_first_error_is_raised_and_names_its_index(device):
    files = [GOOD] * 17 + [GOOD[:MIDDLE], GOOD]
    with pytest.raises(wx.CorruptError, match=r"\b17\b"):
        wx.read_batch(files, device=device, fallback=False)


def test_incomplete_progression_is_refused_without_fallback(cuda):
    early = PROGRESSIVE[: PROGRESSIVE.rindex(b"\xff\xc4")] + b"\xff\xd9"
    error = error_between_good_files(early, cuda, fallback=False)
    assert isinstance(error, wx.UnsupportedError)
    assert "progressive" in str(error)
    assert wx.read(early, device="cpu", fallback=False).route == "cpu"


def read_damaged(files, device, **options):
    """Reads them with a good file after every tenth. Gives each one's error type or shape."""
    mixed = [f for i in range(0, len(files), 10) for f in [*files[i : i + 10], GOOD]]
    batch = wx.read_batch(mixed, device=device, on_error="collect", max_pixels=1 << 19, **options)
    for index in range(10, len(mixed), 11):
        assert_same(batch[index], pillow(GOOD))
    for error in batch.errors.values():
        assert isinstance(error, wx.CorruptError | wx.UnsupportedError | wx.LimitError), error
    return [type(batch.errors[i]) if x is None else x.shape for i, x in enumerate(batch)]


def assert_same_verdicts(files, cuda):
    on_cpu = read_damaged(files, "cpu")
    assert wx.CorruptError in on_cpu
    assert read_damaged(files, cuda) == on_cpu
    # Alone, the kernels may doubt more than libjpeg-turbo does, but never less.
    for index, verdict in enumerate(read_damaged(files, cuda, fallback=False)):
        assert isinstance(verdict, type) or verdict == on_cpu[index], index


@pytest.mark.parametrize("headers", [False, True], ids=["data", "anywhere"])
@pytest.mark.parametrize("seed", range(3))
def test_random_damage_gets_the_same_verdict_on_both_devices(cuda, seed, headers):
    assert_same_verdicts(damaged_files(random.Random(seed), 200, headers=headers), cuda)


@pytest.mark.parametrize("progressive", [False, True])
def test_a_flipped_bit_in_any_marker_gets_the_same_verdict(cuda, progressive):
    data = jpeg(picture(16, 16), optimize=True, progressive=progressive)
    places = [match.start() + 1 for match in re.finditer(rb"\xff[^\0]", data)]
    flipped = [
        data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :]
        for at in places
        for bit in range(8)
    ]
    assert_same_verdicts(flipped, cuda)


def test_what_follows_the_last_of_several_scans(device):
    other = write_jpeg(255 - PIXELS, S420, [Scan((c,)) for c in range(3)])
    comment = seg.segment(0xFE, b"after the last scan")
    twice = SEPARATE[:-2] + comment + other[other.rindex(b"\xff\xc4") :]
    assert (pillow(twice) != pillow(SEPARATE)).any()
    assert_same(wx.read(twice, device=device), pillow(twice))
    for harmless in (SEPARATE[:-2] + comment + SEPARATE[-2:], SEPARATE + other):
        assert_same(wx.read(harmless, device=device, fallback=False), pillow(SEPARATE))


def test_unnoticed_damage_mostly_gives_the_same_pixels(cuda):
    """They differ only where a coefficient overflows, on which libjpeg-turbo's own paths differ."""
    files = damaged_files(random.Random(5), 200, headers=False)
    options = {"fallback": False, "on_error": "collect"}
    batches = [wx.read_batch(files, device=device, **options) for device in ("cpu", cuda)]
    pairs = [(a, b) for a, b in zip(*batches, strict=True) if b is not None]
    assert sum(difference(b, a.numpy()) is None for a, b in pairs) > 0.9 * len(pairs) > 30


def test_random_damage_in_long_streams(cuda):
    rng, pixels = random.Random(0), picture(400, 500)
    originals = [jpeg(pixels, quality=90), jpeg(pixels, quality=90, restart_marker_rows=3)]
    assert_same_verdicts([damage(f, rng, seg.scan_start(f)) for f in originals * 10], cuda)


def test_random_bytes_as_entropy_data(cuda):
    rng, files = random.Random(0), []
    for data in victims().values():
        header = data[: seg.scan_start(data)]
        files += [header + fill * 3000 for fill in (b"\0", b"\xff", b"\xff\0", b"\xff\xd0")]
        for length in (1, 40, 600, 3000, 9000, 40_000):
            files.append(header + rng.randbytes(length).replace(b"\xff", b"\xff\0") + seg.EOI)
    assert_same_verdicts(files, cuda)


def test_much_random_damage(real_gpu):
    assert_same_verdicts(damaged_files(random.Random(9), 10_000, headers=True), real_gpu)

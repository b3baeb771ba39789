"""Sources, options and errors: what Python callers may pass, and what they are told."""

import array
import errno
import gzip
import io
import mmap
import os
import pickle
import signal
import subprocess
import sys
import traceback

import numpy as np
import pytest

import warpix as wx
from support.checks import assert_same
from support.images import jpeg, noise, picture, pillow
from support.timing import cost_of, signal_after

DATA = jpeg(picture(21, 34))
PIXELS = pillow(DATA)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "käse.jpg").write_bytes(DATA)
    return tmp_path / "käse.jpg"


def collect(sources, **options):
    return wx.read_batch(sources, device="cpu", on_error="collect", **options)


class BytesPath:
    def __init__(self, path):
        self.path = os.fsencode(path)

    def __fspath__(self):
        return self.path


class Pipe:
    """Has nothing but read()."""

    name = "a pipe"

    def __init__(self, answer):
        self.answer = answer

    def read(self):
        if isinstance(self.answer, BaseException):
            raise self.answer
        return self.answer


def test_every_kind_of_source(device, path):
    values = np.frombuffer(DATA, np.uint8)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        sources = [
            *(path, str(path), np.str_(path), BytesPath(path)),
            *(DATA, bytearray(DATA), memoryview(DATA), memoryview(DATA).cast("c"), mapped),
            array.array("H", DATA + bytes(len(DATA) % 2)),
            *(values, values.repeat(2)[::2], values[::-1].copy()[::-1], wx.asarray(values)),
            *(file, io.BytesIO(DATA), gzip.open(io.BytesIO(gzip.compress(DATA))), Pipe(DATA)),  # noqa: SIM115
        ]
        batch = wx.read_batch(iter(sources), device=device)
        for source, image in zip(sources, batch, strict=True):
            assert_same(image, PIXELS)
            assert_same(wx.read(source, device=device), PIXELS)
            assert wx.info(source).shape == PIXELS.shape


def test_a_file_is_read_from_its_start_and_left_where_it_was():
    file = io.BytesIO(DATA)
    file.seek(17)
    assert_same(wx.read(file, device="cpu"), PIXELS)
    assert file.tell() == 17


def test_a_generator_may_close_what_it_has_yielded(path):
    def files():
        for _ in range(200):
            with path.open("rb") as file:
                yield file

    batch = wx.read_batch(files(), device="cpu")
    assert len(batch) == 200
    assert_same(batch[199], PIXELS)


def test_a_source_cannot_be_resized_during_the_call():
    buffer = bytearray(DATA)

    def sources():
        yield buffer
        with pytest.raises(BufferError):
            buffer.clear()

    assert_same(wx.read_batch(sources(), device="cpu")[0], PIXELS)
    buffer.clear()


def test_calls_keep_no_reference(path):
    objects = [bytes(bytearray(DATA)), bytearray(DATA), str(path), path, io.BytesIO(DATA)]
    out = np.empty((5, *PIXELS.shape), np.float32)
    mean = [1.0, 2.0, 3.0]

    def counts():
        return [sys.getrefcount(value) for value in (*objects, out, mean)]

    before = counts()
    wx.read_batch(objects, out=out, mean=mean)
    collect([*objects, "\0", Pipe(None)])
    with pytest.raises(TypeError):
        wx.read_batch([*objects, 5], out=out, mean=mean)
    assert counts() == before


def test_a_files_name_is_in_its_error(tmp_path):
    (tmp_path / "cut.jpg").write_bytes(DATA[:-200])
    with (
        (tmp_path / "cut.jpg").open("rb") as file,
        pytest.raises(wx.CorruptError, match=r"cut\.jpg"),
    ):
        wx.read(file, device="cpu")


def test_a_name_that_is_not_utf8_can_be_printed(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        wx.read(os.fsdecode(os.fsencode(tmp_path) + b"/\xff.jpg"), device="cpu")
    assert b"\\xff.jpg" in str(caught.value).encode()


def closed_file():
    with io.BytesIO(DATA) as file:
        return file


@pytest.mark.parametrize(
    ("source", "kind", "number", "words"),
    [
        ("a\0b.jpg", wx.SourceError, errno.EINVAL, "NUL"),
        ("\ud800.jpg", wx.SourceError, errno.EINVAL, "encode"),
        ("/no/such/file.jpg", FileNotFoundError, errno.ENOENT, "^/no/such/file.jpg"),
        (Pipe(OSError(errno.EIO, "bad disk")), wx.SourceError, errno.EIO, "^a pipe.*bad disk"),
        (Pipe(EOFError("cut")), wx.SourceError, None, "EOFError"),
        (Pipe(None), wx.SourceError, errno.EAGAIN, "non-blocking"),
        (closed_file(), wx.SourceError, None, "closed"),
        (
            "unknown://me:secret@bucket/a.jpg?secret",
            wx.UnsupportedError,
            None,
            "^unknown://bucket/a.jpg: URL",
        ),
        (bytearray(), wx.CorruptError, None, "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isalpha() else "",
)
def test_an_unreadable_source_costs_only_itself(source, kind, number, words):
    batch = collect([DATA, source, DATA])
    assert_same(batch[2], PIXELS)
    assert list(batch.errors) == [1]
    for call in (wx.info, lambda one: wx.read(one, device="cpu")):
        with pytest.raises(kind, match=words):
            call(source)

    for error in (batch.errors[1], pickle.loads(pickle.dumps(batch.errors[1]))):
        assert isinstance(error, kind) and isinstance(error, wx.Error)
        assert getattr(error, "errno", None) == number
        assert str(error) == str(batch.errors[1])


def test_an_interrupted_read_is_not_collected():
    with pytest.raises(KeyboardInterrupt):
        collect([Pipe(KeyboardInterrupt())])


@pytest.mark.parametrize("first", [b"", "a\0"], ids=["library", "early"])
def test_the_lowest_error_is_raised(device, first):
    sources = [DATA] * 40 + [first, "/no/such/file.jpg", "unknown://bucket/a.jpg"] + [DATA] * 40
    with pytest.raises(wx.Error, match="empty" if first == b"" else "NUL"):
        wx.read_batch(sources, device=device)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (5, "not int"),
        ([DATA], "not list"),
        (PIXELS, "1-D uint8"),
        (np.zeros(9, np.int8), "1-D uint8"),
        (io.StringIO("x"), "'rb'"),
        (Pipe("text"), "'rb'"),
    ],
    ids=["int", "list", "pixels", "int8", "text file", "text"],
)
def test_what_is_no_source(source, words):
    with pytest.raises(TypeError, match=words):
        wx.read(source, device="cpu")
    with pytest.raises(TypeError, match=r"source 1|a pipe"):
        collect([DATA, source])


def test_a_lone_source_is_no_batch(path):
    lone = [path, str(path), DATA, bytearray(DATA), io.BytesIO(DATA), np.frombuffer(DATA, np.uint8)]
    for source in lone:
        with pytest.raises(TypeError, match=r"read_batch\(\[source\]\)"):
            wx.read_batch(source)
    with pytest.raises(TypeError, match="iterable"):
        wx.read_batch(None)


@pytest.mark.parametrize(
    ("name", "error", "values"),
    [
        ("device", ValueError, ["gpu", "cuda:", "cuda:-1", "cuda:0x", "cuda:" + "9" * 20, "cpu\0"]),
        ("device", TypeError, [0, b"cpu"]),
        ("to", ValueError, ["tensorflow"]),
        ("to", TypeError, [np]),
        ("stream", ValueError, [-1, 7, 2**70]),
        ("stream", TypeError, ["default", 1.0, True]),
        ("mode", ValueError, ["rgb", "CMYK", ""]),
        ("mode", TypeError, [3]),
        ("series", ValueError, [-1]),
        ("series", TypeError, ["0", 0.0, True, [0]]),
        ("level", ValueError, [-1]),
        ("level", TypeError, [(0,), [0.5], np.zeros(1)]),
        ("page", TypeError, [slice(2), b"0", False]),
        ("index", TypeError, [[0.5], 0.5, (0, True)]),
        ("region", ValueError, [(), (0, 0, 1), (0, 0, -1, 1), (0, 0, 1, 1, 1)]),
        ("region", TypeError, [5, "abcd", (0, 0, 1.0, 1), np.ones(4), np.ones((4, 4))]),
        ("fill", ValueError, [10**400]),
        ("fill", TypeError, ["0", (1, "2", 3), 1j]),
        ("layout", ValueError, ["NCHW"]),
        ("dtype", ValueError, ["float8", "bool", complex, ">u2", object, ","]),
        ("dtype", TypeError, [3]),
        ("scale", ValueError, [float("nan"), 1e39, 10**400]),
        ("scale", TypeError, ["2", (1, 2)]),
        ("mean", ValueError, [(), float("inf"), (1, 2)]),
        ("mean", TypeError, ["0.5", (1, None, 3)]),
        ("std", ValueError, [0, (1, 0, 1), 1e-60]),
        ("max_pixels", ValueError, [0, -1, -(10**30)]),
        ("max_pixels", TypeError, [1e6, True]),
        ("max_scans", ValueError, [0]),
        ("fallback", TypeError, ["no"]),
        ("out", TypeError, [[0], bytearray(9)]),
        (
            "out",
            ValueError,
            [PIXELS, np.lib.stride_tricks.as_strided(np.zeros(1), (21, 34), (0, 0))],
        ),
    ],
)
def test_a_wrong_option_is_named(name, error, values):
    for value in values:
        options = {"device": "cpu", name: value}
        with pytest.raises(error, match=name):
            wx.read(DATA, **options)
        with pytest.raises(error, match=name):
            wx.read_batch([DATA], **options)


def test_options_that_exclude_each_other():
    with pytest.raises(ValueError, match="to= or out="):
        wx.read(DATA, to="numpy", out=PIXELS.copy())
    with pytest.raises(ValueError, match="on_error"):
        wx.read_batch([DATA], on_error="ignore")
    with pytest.raises(ValueError, match="needs a GPU"):
        wx.read(DATA, to="cupy", device="cpu")
    for name in ("series", "level", "index"):
        with pytest.raises(ValueError, match="either page"):
            wx.read(DATA, page=0, **{name: 0})
        with pytest.raises(ValueError, match="either page"):
            collect([DATA, DATA], page=[None, 0], **{name: 0})


@pytest.mark.parametrize(
    "options",
    [
        {"page": [0]},
        {"level": range(3)},
        {"region": [0, 0, 1, 1]},
        {"region": np.ones((1, 4), int)},
    ],
)
def test_a_list_needs_a_value_per_source(options):
    with pytest.raises(ValueError, match=r"\d values for 2 sources"):
        collect([DATA, DATA], **options)


@pytest.mark.parametrize("dtype", ["float16", "f2", "half", np.float16, np.dtype("float16")])
def test_spellings_of_dtype(dtype):
    assert_same(wx.read(DATA, device="cpu", dtype=dtype), PIXELS.astype(np.float16))


@pytest.mark.parametrize("mean", [2, np.float32(2), [2], (2, 2, 2), np.full((3, 1, 1), 2.0)])
def test_spellings_of_mean(mean):
    image = wx.read(DATA, device="cpu", scale=False, mean=mean)
    assert_same(image, PIXELS.astype(np.float32) - 2)


def test_scale_one_is_a_number_and_not_true():
    assert_same(wx.read(DATA, device="cpu", scale=1), PIXELS.astype(np.float32))
    assert wx.read(DATA, device="cpu", scale=np.True_).numpy().max() <= 1


@pytest.mark.parametrize("limit", [None, 10**30, np.int64(714)])
def test_limits_can_be_lifted(limit):
    assert_same(wx.read(DATA, device="cpu", max_pixels=limit, max_scans=limit), PIXELS)


def test_an_image_that_does_not_fit_is_both_kinds_of_error():
    error = collect([DATA, jpeg(picture(8, 8))], stack=True).errors[1]
    for each in (error, pickle.loads(pickle.dumps(error))):
        assert isinstance(each, ValueError) and isinstance(each, wx.Error)


def test_a_salvage_warning_points_at_the_caller():
    with pytest.warns(wx.SalvageWarning) as caught:
        wx.read(DATA[:-100], device="cpu", salvage=True)
        wx.read_batch([DATA[:-100]], salvage=True, to="numpy")
    assert [warning.filename for warning in caught] == [__file__] * 2


def test_numpy_results_come_from_the_cpu_unless_asked(cuda):
    for options, route in [({}, "cpu"), ({"device": cuda}, "gpu"), ({"fallback": False}, "gpu")]:
        batch = wx.read_batch([DATA], to="numpy", **options)
        assert batch.routes == [route]
        assert isinstance(batch[0], np.ndarray)
        assert_same(batch[0], PIXELS)


def test_an_unusable_gpu_gives_one_warning():
    program = """
import sys, warnings, warpix as wx
data = sys.stdin.buffer.read()
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    print(wx.read(data).route, *wx.read_batch([data]).routes)
print(*[(warning.category.__name__, "lacks cuInit" in str(warning.message)) for warning in caught])
try:
    wx.read(data, fallback=False)
except wx.DeviceError:
    print("refused")
"""
    environment = os.environ | {"WARPIX_CUDA_DRIVER": "libm.so.6"}  # loads, but is no driver
    result = subprocess.run(
        [sys.executable, "-c", program], input=DATA, env=environment, capture_output=True
    )
    assert result.stdout == b"cpu cpu\n('RuntimeWarning', True)\nrefused\n", result.stderr


def test_scratch_limit_arguments():
    before = wx.scratch_limit()
    for size, error in [(-1, ValueError), (5, ValueError), (1e9, TypeError)]:
        with pytest.raises(error):
            wx.set_scratch_limit(size)
    assert wx.scratch_limit() == before


def test_a_signal_ends_a_long_batch_and_other_threads_run_meanwhile():
    """The signal comes from a Python thread, which needs the GIL to send it."""

    class Stop(Exception):
        pass

    def stop(number, frame):
        raise Stop

    # Slow to decode, yet small when decoded.
    slow = jpeg(noise(256, 256), quality=90, progressive=True)
    few = [slow] * 50 * len(os.sched_getaffinity(0))
    cost = cost_of(lambda: wx.read_batch(few, device="cpu", mode="L"))
    out = np.zeros((200 * len(few), 8, 8), np.uint8)

    previous = signal.signal(signal.SIGUSR1, stop)
    try:
        with pytest.raises(Stop), signal_after(cost, signal.SIGUSR1):
            wx.read_batch(few * 200, device="cpu", mode="L", resize=(8, 8), out=out)
        assert out.any(axis=(1, 2)).sum() < len(out) / 2
    finally:
        signal.signal(signal.SIGUSR1, previous)


@pytest.mark.parametrize(
    ("options", "of_image"),
    [
        ({"mean": (1,) * 513}, False),
        ({"mean": (1, 2), "std": (1, 2, 3)}, False),
        ({"out": np.empty_like(PIXELS), "dtype": "float32"}, False),
        ({"out": np.empty_like(PIXELS), "device": "cuda"}, False),
        ({"mean": (1, 2)}, True),
        ({"out": np.empty(5, np.uint8)}, True),
        ({"out": np.empty(PIXELS.shape, bool)}, True),
        ({"out": np.empty_like(PIXELS[1:])}, True),
    ],
)
def test_a_loop_that_skips_bad_files_does_not_hide_a_wrong_option(options, of_image):
    with pytest.raises(ValueError, match=r"mean|out|bool") as caught:
        wx.read(DATA, **options)
    assert isinstance(caught.value, wx.Error) == of_image


@pytest.mark.parametrize("value", ["false", None])
@pytest.mark.parametrize("flag", ["orient", "salvage", "fallback", "stack"])
def test_a_flag_is_neither_text_nor_none(flag, value):
    value = "none" if (flag, value) == ("salvage", None) else value  # None is its default
    with pytest.raises(TypeError, match=f"{flag} must be True or False"):
        collect([DATA], **{flag: value})


@pytest.mark.parametrize("stack", [False, True])
@pytest.mark.parametrize("to", [None, "numpy"])
def test_searching_a_batch(to, stack):
    batch = collect([DATA, b"", DATA, b""], to=to, stack=stack)
    assert None in batch
    assert None not in collect([DATA], to=to, stack=stack)
    assert (batch.count(None), batch.index(None), batch.index(None, 2)) == (2, 1, 3)
    assert (batch.count(batch[2]), batch.index(batch[2])) == (1, 2)
    with pytest.raises(ValueError, match="no such item"):
        batch.index(None, 0, 1)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (b"x", {}, "its only byte is 78$"),
        ("", {}, "^'': No such file"),
        ([DATA], {}, r"not list; read_batch\(\) takes several$"),
        (DATA, {"std": (1, 2)}, ": std has 2 values, but the image has 3 channels$"),
        (jpeg(picture(8, 8, 1)), {"mean": (1, 2, 3)}, ': mean has 3 .* 1 channel; .* "RGB"'),
    ],
    ids=["one byte", "empty path", "list", "std", "grey"],
)
def test_messages_say_only_what_is_so(source, options, message):
    with pytest.raises((wx.Error, TypeError), match=message):
        wx.read(source, device="cpu", **options)


def test_errors_show_public_names_and_keep_the_path(tmp_path):
    path = str(tmp_path / "missing.jpg")
    data = jpeg(picture(8, 8))
    cases = [
        (lambda: wx.read(path), FileNotFoundError, "SourceError", path),
        (lambda: wx.read_batch([path]), FileNotFoundError, "SourceError", path),
        (lambda: wx.info(path), FileNotFoundError, "SourceError", path),
        (lambda: wx.open(path), FileNotFoundError, "SourceError", path),
        (lambda: wx.read(tmp_path), OSError, "SourceError", str(tmp_path)),
        (lambda: wx.read(data, region=(0, 0, 9, 9)), ValueError, "Error", None),
        (lambda: wx.read(data, page=1), IndexError, "Error", None),
    ]
    for call, kind, name, filename in cases:
        with pytest.raises(kind) as caught:
            call()
        for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
            assert type(error) is caught.type
            assert traceback.format_exception_only(error) == [f"warpix.{name}: {caught.value}\n"]
            assert getattr(error, "filename", None) == filename

"""Encoded bytes in GPU memory, and packed buffers, as sources."""

import ctypes
import pickle
import random
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest

import warpix as wx
from interop import test_interop_protocols as protocols
from support import segments as seg
from support import tiff_samples
from support.checks import assert_same, difference
from support.images import encode, jpeg, picture, pillow
from support.oracle import oriented, window
from support.resident import jpegs, on_gpu, pack, tiff_files
from support.samples import damaged_files

DATA = jpeg(picture(21, 34))
PIXELS = pillow(DATA)
BYTES = np.frombuffer(DATA, np.uint8)
gpu = protocols.gpu


@pytest.fixture(scope="module")
def cases():
    return jpegs() | tiff_files()


def test_every_alignment(cuda, cases):
    for data, want in [(DATA, PIXELS), *tiff_files().values()]:
        for image in wx.read_batch([on_gpu(data, shift) for shift in range(17)], fallback=False):
            assert_same(image, want)


def test_every_kind_of_file(cuda, device, cases):
    sources = [on_gpu(data, shift) for shift, (data, _) in enumerate(cases.values())]
    batch = wx.read_batch(sources, device=device)
    assert batch.routes == wx.read_batch([data for data, _ in cases.values()], device=device).routes
    for (name, (data, want)), source, image in zip(cases.items(), sources, batch, strict=True):
        assert image.device.startswith(device)
        assert difference(image, want) is None, name
        assert difference(wx.read(source, device=device), want) is None, name
        assert wx.info(source) == wx.info(data), name


def test_regions_and_orientation(cuda, cases):
    region = (-3, 9, 20, 30)
    for data, want in (cases["big ICC"], cases["progressive"], *tiff_files().values()):
        assert_same(wx.read(on_gpu(data, 5), region=region, fill=7), window(want, region, 7))
    turned = seg.prepend(DATA, seg.segment(seg.APP1, bytes(50_000)), seg.exif(6))
    assert_same(wx.read(on_gpu(turned, 1), orient=True), oriented(PIXELS, 6))


@pytest.mark.filterwarnings("ignore::warpix.SalvageWarning")
@pytest.mark.parametrize("salvage", [False, True])
def test_damage_has_the_same_outcome_as_on_the_host(cuda, salvage):
    rng, files = random.Random(salvage), [b"", DATA[:1], DATA[:200], DATA[:-2], DATA[:-50]]
    for headers in (False, True):
        files += damaged_files(rng, 15, headers=headers)
        files += tiff_samples.damaged_files(rng, 15, headers=headers)
    options = {"on_error": "collect", "salvage": salvage, "max_pixels": 10**6, "device": cuda}
    want = wx.read_batch(files, **options)
    got = wx.read_batch([on_gpu(data, rng.randrange(16)) for data in files], **options)
    assert want.errors and repr(got.errors) == repr(want.errors)
    for index in set(range(len(files))) - want.errors.keys():
        assert_same(got[index], want[index].numpy())


def test_a_mixed_batch(cuda, cases, tmp_path):
    (tmp_path / "a.jpg").write_bytes(DATA)
    tiff, pixels = cases["lzw"]
    sources = [DATA, on_gpu(DATA, 3), tmp_path / "a.jpg", wx.asarray(BYTES), wx.open(on_gpu(DATA))]
    sources += [on_gpu(encode(PIXELS, "PNG"), 1), on_gpu(tiff, 7)]
    for to in (None, "numpy"):
        batch = wx.read_batch(iter(sources), to=to, other=pillow)
        for image, want in zip(batch, [PIXELS] * 6 + [pixels], strict=True):
            assert_same(image, want)


def test_strided_arrays(device):
    for stored, index in ((BYTES.repeat(3), np.s_[1::3]), (BYTES[::-1], np.s_[::-1])):
        source = wx.asarray(stored, device=device)[index]
        assert_same(wx.read(source, device=device), PIXELS)
        assert_same(wx.open(source).read(device=device), PIXELS)


def test_an_open_file_keeps_its_array(cuda, cases):
    data, want = cases["deflate"]
    file = wx.open(on_gpu(data, 9))
    litter = [on_gpu(bytes(len(data))) for _ in range(4)]
    assert_same(file[3:30, ::2], want[3:30, ::2])
    assert file.pages[0].tags["ImageWidth"] == 50
    assert_same(pickle.loads(pickle.dumps(file)).read(), want)
    del litter


def test_the_default_device_is_the_sources(cuda):
    try:
        source = wx.asarray(BYTES, device="cuda:1")
    except wx.DeviceError:
        pytest.skip("needs two GPUs")
    images = [wx.read(source), wx.open(source).read(), *wx.read_batch([DATA, source])]
    images.append(wx.read(source, device="cuda:0"))
    assert [image.device for image in images] == ["cuda:1"] * 4 + ["cuda:0"]
    for image in images:
        assert_same(image, PIXELS)


def test_pixels_are_no_source(cuda):
    for array in (PIXELS, BYTES.astype(np.int8)):
        with pytest.raises(TypeError, match="1-D uint8"):
            wx.read(wx.asarray(array, device=cuda))
    with pytest.raises(TypeError, match="offsets="):
        wx.read_batch(on_gpu(DATA))


def arriving(gpu, stream):
    """The address of memory that `stream` is going to fill with the file."""
    address = gpu.make("cuMemAlloc_v2", ctypes.c_size_t(PIXELS.size), undo="cuMemFree_v2").value
    pinned = gpu.pinned(np.resize(BYTES, PIXELS.shape))
    gpu.copy("cuMemcpyHtoDAsync_v2", address, pinned.ctypes.data, stream)
    return address


@pytest.mark.parametrize("kind", [protocols.Producer, protocols.OldProducer])
def test_a_dlpack_producers_stream(gpu, kind):
    producer = kind(gpu)
    address, producer.shape[0] = arriving(gpu, producer.stream), len(DATA)
    for tensor in (producer.versioned.tensor, producer.legacy.tensor):
        tensor.data, tensor.ndim = address - tensor.offset, 1
    assert_same(wx.read(producer), PIXELS)
    assert producer.deletions == 1


@pytest.mark.parametrize("named_by", ["interface", "caller"])
def test_an_interfaces_stream(gpu, named_by):
    stream = gpu.stream()
    ours, theirs = (stream, None) if named_by == "caller" else (None, stream)
    source = protocols.interface(arriving(gpu, stream), shape=(len(DATA),), stream=theirs)
    assert_same(wx.read_batch([source], stream=ours)[0], PIXELS)


def test_the_current_stream_of_a_library_like_cupy(gpu, monkeypatch):
    class Array:
        dtype, shape, _c_contiguous = BYTES.dtype, BYTES.shape, True

        def __init__(self):
            self.data = SimpleNamespace(ptr=arriving(gpu, streams[-1]), device_id=0)

    def current():
        asked.append(streams[-1])
        return SimpleNamespace(ptr=streams[-1])

    def generate():
        for _ in range(2):
            streams.append(gpu.stream())
            yield Array()

    streams, asked = [gpu.stream()], []
    cuda = SimpleNamespace(Device=nullcontext, get_current_stream=current)
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(ndarray=Array, cuda=cuda))
    for image in (*wx.read_batch([Array(), Array(), Array()]), *wx.read_batch(generate())):
        assert_same(image, PIXELS)
    assert asked == streams  # once for the list, and for each item of the generator


@pytest.mark.parametrize("to", [None, "numpy"])
def test_a_packed_buffer(device, cases, to):
    buffer, spans = pack([b"", *(data for data, _ in cases.values())])
    source = on_gpu(buffer, 1) if device == "cuda" else buffer
    arrays = {name: wx.asarray(np.uint32(v), device=device) for name, v in spans.items()}
    for given in (spans, arrays):
        batch = wx.read_batch(source, **given, device=device, to=to, on_error="collect")
        assert list(batch.errors) == [0]
        for image, (_, want) in zip(batch[1:], cases.values(), strict=True):
            assert_same(image, want)
    assert len(wx.read_batch(source, offsets=[], lengths=[], device=device)) == 0


@pytest.mark.parametrize(
    ("offsets", "lengths", "kind", "words"),
    [
        ([0], None, TypeError, "together"),
        ([0, 0], [1], ValueError, "2 offsets for 1"),
        ([0.0], [1], TypeError, "integers"),
        ([[0]], [[1]], TypeError, "1-D"),
        ([0, 1], [9, len(DATA)], ValueError, "source 1.*outside"),
        ([-1], [1], ValueError, "outside"),
        ([1], [-1], ValueError, "outside"),
        ([2**64 - 1], [2], ValueError, "outside"),
    ],
)
def test_wrong_spans(offsets, lengths, kind, words):
    with pytest.raises(kind, match=words):
        wx.read_batch(DATA, offsets=offsets, lengths=lengths, device="cpu", on_error="collect")


@pytest.mark.parametrize("source", ["a.jpg", [DATA]])
def test_only_memory_can_be_packed(source):
    with pytest.raises(TypeError):
        wx.read_batch(source, offsets=[0], lengths=[1], device="cpu")


@pytest.mark.parametrize("progressive", [False, True])
def test_a_stack_whose_shapes_differ(cuda, progressive):
    """The first file is then tried on the CPU, which must leave it a source on the GPU."""
    files = [jpeg(picture(20, width), progressive=progressive) for width in (30, 31, 30)]
    sources = [wx.asarray(np.frombuffer(data, np.uint8), device=cuda) for data in files]
    batch = wx.read_batch(sources, stack=True, fallback=False, on_error="collect")
    assert list(batch.errors) == [1]
    for i in (0, 2):
        assert_same(batch[i], pillow(files[i]))

"""Public TIFF files against the answers in their manifest."""

import hashlib
import json
import math

import numpy as np
import pytest

import warpix as wx
from support.checks import ROUTES, assert_same
from support.environment import CORPUS, has_real_gpu, stand_in
from support.library import turbo_major_version

MANIFEST = CORPUS / "manifest.jsonl"
LINES = MANIFEST.read_text().splitlines() if MANIFEST.exists() else []
ENTRIES = [entry for entry in map(json.loads, LINES) if entry["file"].startswith("tiff/")]

CPU_CODECS = {"ccitt-rle", "ccitt-g3", "ccitt-g4", "old-jpeg", "old-style-lzw", "lerc", "webp"}
CPU_CODECS |= {"lzma"}
HUGE = 1 << 30  # samples; only a machine with a GPU is sure to have the memory and the time
LARGE = 1 << 20  # above this the stand-in driver reads each file in one test only
# The manifest has tifffile's levels, which end where the step changes. GDAL has these too.
UNEVEN_LEVELS = {"cogeotiff-sparse.tiff": [[side, side, 4] for side in (2048, 1024, 512)]}

needs_corpus = pytest.mark.skipif(not ENTRIES, reason=f"no corpus at {CORPUS} (WARPIX_CORPUS)")


def each(entries):
    """Runs a test for every entry. Without a corpus it is skipped, with the reason."""
    cases = [pytest.param(entry, id=entry["file"].removeprefix("tiff/")) for entry in entries]
    return pytest.mark.parametrize("entry", cases or [pytest.param(None, marks=needs_corpus)])


def has(entry, *features):
    return set(features) <= set(entry["features"])


def size(entry):
    return math.prod(entry["series_shape"])


def is_for_kernels(entry):
    if has(entry, "jpeg"):
        return not has(entry, "12-bit")
    return CPU_CODECS.isdisjoint(entry["features"]) and not has(entry, "subsampling-2x2")


def is_partly_for_kernels(entry):
    others = {"uncompressed", "packbits"}
    return not is_for_kernels(entry) and not others.isdisjoint(entry["features"])


def assert_may_be_refused(entry, error):
    names = []
    if has(entry, "jpeg", "12-bit") and turbo_major_version() < 3:
        names.append("12-bit")
    cause = str(error).replace(str(CORPUS / entry["file"]), "")
    assert isinstance(error, wx.UnsupportedError), error
    assert any(name in cause.lower() for name in names), error


def assert_matches(entry, page, image):
    label = f"{entry['file']}, page {page['index']}"
    # The manifest calls one bit a uint8.
    dtype = "uint8" if image.dtype == "bool" and has(entry, "1-bit") else image.dtype
    assert (list(image.shape), dtype) == (page["shape"], page["dtype"]), label
    digest = hashlib.sha256(np.ascontiguousarray(image.numpy())).hexdigest()
    assert has(entry, "old-jpeg") or digest == page["sha256"], label


@each(ENTRIES)
def test_pages_match_the_manifest(entry, device):
    forced, path = is_for_kernels(entry), CORPUS / entry["file"]
    most = math.inf if device == "cuda" and has_real_gpu() else HUGE // 32
    pages = [page for page in entry["pages"] if math.prod(page["shape"]) <= most]
    if not pages:
        pytest.skip("pages this large are read whole only on a real GPU")
    for page in pages:
        try:
            image = wx.read(
                path, device=device, layout="HWC", page=page["index"], fallback=not forced
            )
        except wx.UnsupportedError as error:
            assert_may_be_refused(entry, error)
            return
        if forced or device == "cpu":
            assert image.route == ROUTES[device]
        elif not is_partly_for_kernels(entry):
            assert image.route in ("cpu", "hybrid")
        assert_matches(entry, page, image)


@each(ENTRIES)
def test_series_match_the_manifest(entry):
    info = wx.info(CORPUS / entry["file"])
    assert (info.format, info.page_count) == ("tiff", entry["page_count"])
    assert (info.axes, list(info.shape)) == (entry["axes"], entry["series_shape"])
    with wx.open(CORPUS / entry["file"]) as file:
        assert (file.axes, list(file.shape)) == (entry["axes"], entry["series_shape"])
        assert len(file.pages) == entry["page_count"]
        levels = [list(level.shape) for level in file.levels]
        listed = entry.get("levels", [entry["series_shape"]])
        assert levels == listed + UNEVEN_LEVELS.get(entry["file"].rpartition("/")[2], [])


@each(entry for entry in ENTRIES if size(entry) <= LARGE and "tifffile+" in entry["oracle"])
def test_levels_and_slices_equal_tifffiles(entry, device):
    pytest.importorskip("imagecodecs")
    tifffile = pytest.importorskip("tifffile")
    path = CORPUS / entry["file"]
    with wx.open(path, device=device, fallback=not is_for_kernels(entry)) as file:
        for number, level in enumerate(file.levels):
            try:
                whole = level.read()
            except wx.UnsupportedError as error:
                assert_may_be_refused(entry, error)
                return
            want = tifffile.imread(path, level=number)
            assert_same(whole, want)
            part = tuple(slice(n // 3, None, 2) for n in want.shape)
            assert_same(level[part], want[part])


@each(entry for entry in ENTRIES if size(entry) > HUGE and has(entry, "sparse"))
def test_part_of_a_huge_empty_file(entry, device):
    part = wx.read(CORPUS / entry["file"], device=device, index=np.s_[-600:, ::40])
    _, width, samples = entry["series_shape"]
    assert_same(part, np.zeros((600, width // 40, samples), np.uint8))


@needs_corpus
@pytest.mark.parametrize("fallback", [True, False])
def test_corpus_as_one_batch(device, fallback):
    most = LARGE if stand_in() else HUGE
    entries = [
        entry for entry in ENTRIES if size(entry) <= most and not is_partly_for_kernels(entry)
    ]
    paths = [CORPUS / entry["file"] for entry in entries]
    batch = wx.read_batch(
        paths, device=device, page=0, layout="HWC", fallback=fallback, on_error="collect"
    )
    kernels_only = device == "cuda" and not fallback
    for index, (entry, image) in enumerate(zip(entries, batch, strict=True)):
        if kernels_only and not is_for_kernels(entry):
            assert isinstance(batch.errors.get(index), wx.UnsupportedError), entry["file"]
        elif image is None:
            assert_may_be_refused(entry, batch.errors[index])
        else:
            assert fallback or batch.routes[index] == ROUTES[device], entry["file"]
            assert_matches(entry, entry["pages"][0], image)

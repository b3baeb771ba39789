"""Public JPEG files against the answers in their manifest, and real photos against Pillow."""

import hashlib
import json

import numpy as np
import pytest

import warpix as wx
from support.checks import ROUTES, assert_same, check, check_batch
from support.environment import CORPUS, PHOTOS, stand_in
from support.images import pillow
from support.library import turbo_major_version

MANIFEST = CORPUS / "manifest.jsonl"
LINES = MANIFEST.read_text().splitlines() if MANIFEST.exists() else []
ENTRIES = [entry for entry in map(json.loads, LINES) if entry["file"].startswith("jpeg/")]

needs_corpus = pytest.mark.skipif(not ENTRIES, reason=f"no corpus at {CORPUS} (WARPIX_CORPUS)")


def each(entries):
    """Runs a test for every entry. Without a corpus it is skipped, with the reason."""
    cases = [pytest.param(entry, id=entry["file"].removeprefix("jpeg/")) for entry in entries]
    return pytest.mark.parametrize("entry", cases or [pytest.param(None, marks=needs_corpus)])


def has(entry, *features):
    return not set(features).isdisjoint(entry["features"])


def is_for_kernels(entry):
    if has(entry, "progressive") and (CORPUS / entry["file"]).read_bytes().count(b"\xff\xda") > 32:
        return False
    return has(entry, "8-bit") and not has(
        entry, "incomplete-progression", "arithmetic", "lossless"
    )


def assert_may_be_refused(entry, error):
    names = ["DNL"] if has(entry, "dnl") else []
    if turbo_major_version() < 3:
        names += [name for name in ("12-bit", "lossless") if has(entry, name)]
    cause = str(error).replace(str(CORPUS / entry["file"]), "")
    assert isinstance(error, wx.UnsupportedError), error
    assert any(name.lower() in cause.lower() for name in names), error


def digest(image):
    return hashlib.sha256(np.ascontiguousarray(image.numpy())).hexdigest()


def assert_matches(entry, image):
    page = entry["pages"][0]
    assert (list(image.shape), image.dtype) == (page["shape"], page["dtype"]), entry["file"]
    assert has(entry, "incomplete-progression") or digest(image) == page["sha256"], entry["file"]


@each(ENTRIES)
def test_file_matches_the_manifest(entry, device):
    forced = is_for_kernels(entry)
    try:
        image = wx.read(CORPUS / entry["file"], device=device, layout="HWC", fallback=not forced)
    except wx.UnsupportedError as error:
        assert_may_be_refused(entry, error)
        return
    assert image.route == (ROUTES[device] if forced else "cpu")
    assert_matches(entry, image)


@needs_corpus
@pytest.mark.parametrize("fallback", [True, False])
def test_corpus_as_one_batch(device, fallback):
    paths = [CORPUS / entry["file"] for entry in ENTRIES]
    batch = wx.read_batch(paths, device=device, layout="HWC", fallback=fallback, on_error="collect")
    kernels_only = device == "cuda" and not fallback
    for index, (entry, image) in enumerate(zip(ENTRIES, batch, strict=True)):
        if kernels_only and not is_for_kernels(entry):
            assert isinstance(batch.errors[index], wx.UnsupportedError), entry["file"]
        elif image is None:
            assert_may_be_refused(entry, batch.errors[index])
        else:
            assert fallback or batch.routes[index] == ROUTES[device], entry["file"]
            assert_matches(entry, image)


@each(entry for entry in ENTRIES if "rgb_sha256" in entry["pages"][0])
def test_cmyk_file_as_rgb(entry, device):
    fallback = not is_for_kernels(entry)
    image = wx.read(CORPUS / entry["file"], device=device, mode="RGB", fallback=fallback)
    assert digest(image) == entry["pages"][0]["rgb_sha256"]


@each(entry for entry in ENTRIES if entry.get("orientation", 1) != 1)
def test_orientation_is_applied_on_request(entry, device):
    check((CORPUS / entry["file"]).read_bytes(), device, orient=True)


@each(
    entry
    for entry in ENTRIES
    if not is_for_kernels(entry)
    and not has(entry, "dnl", "incomplete-progression", "trailing-bytes")
)
def test_only_the_end_marker_may_be_missing(entry):
    """For the processes that no generated file covers: arithmetic, lossless and 12-bit."""
    data = (CORPUS / entry["file"]).read_bytes()
    middle_of_last_scan = (data.rindex(b"\xff\xda") + len(data)) // 2
    files = [data[:-2], data[:middle_of_last_scan]]
    batch = wx.read_batch(files, device="cpu", layout="HWC", on_error="collect")
    if isinstance(batch.errors.get(0), wx.UnsupportedError):
        assert_may_be_refused(entry, batch.errors[0])
        return
    assert isinstance(batch.errors.get(1), wx.CorruptError)
    if batch[0] is not None:
        assert_matches(entry, batch[0])
    else:
        # An arithmetic coder drops its final zeros, so complete data can look cut short.
        assert has(entry, "arithmetic") and isinstance(batch.errors[0], wx.CorruptError)


@each(ENTRIES)
def test_info_matches_the_manifest(entry):
    try:
        info = wx.info(CORPUS / entry["file"])
    except wx.UnsupportedError as error:
        assert_may_be_refused(entry, error)
        return
    page = entry["pages"][0]
    grey = page["shape"][2] == 1
    assert (info.format, info.page_count, info.dtype) == ("jpeg", 1, page["dtype"])
    assert list(info.shape) == page["shape"][: 2 if grey else 3]
    assert info.axes == ("YX" if grey else "YXS")
    assert info.orientation == entry.get("orientation", 1)
    assert has(entry, info.compression.removesuffix("-arithmetic"))
    assert info.compression.endswith("-arithmetic") == has(entry, "arithmetic")


@pytest.fixture
def photos():
    paths = [p for p in sorted(PHOTOS.glob("*")) if p.suffix.lower() in (".jpg", ".jpeg")]
    if not paths:
        pytest.skip(f"no photos at {PHOTOS} (WARPIX_PHOTOS)")
    return paths


def test_photos_by_path(photos, device):
    if device == "cuda" and stand_in():
        photos = photos[::3]
    batch = wx.read_batch(photos, device=device)
    for path, image in zip(photos, batch, strict=True):
        sequential = wx.info(path).compression in ("baseline", "extended")
        assert image.route == (ROUTES[device] if sequential else "cpu"), path
        assert_same(image, pillow(path.read_bytes()))


@pytest.mark.parametrize("layout", ["HWC", "CHW"])
def test_a_thousand_photos(photos, real_gpu, layout):
    files = [path.read_bytes() for path in photos]
    files = [files[i % len(files)] for i in range(1024)]
    check_batch(files, real_gpu, fallback=True, mode="RGB", layout=layout)


@each([entry for entry in ENTRIES if has(entry, "lossless") and not has(entry, "8-bit")])
@pytest.mark.parametrize("options", [{"mode": "L"}, {"mode": "RGBA", "scale": True}])
def test_mode_treats_a_slice_as_the_whole_file_at_any_depth(entry, options, device):
    if turbo_major_version() < 3:
        pytest.skip("lossless JPEG needs libjpeg-turbo 3")
    path = CORPUS / entry["file"]
    whole = wx.read(path, device=device, **options).numpy()
    assert_same(wx.open(path).read(device=device, **options), whole)
    assert_same(wx.read(path, index=np.s_[1:], device=device, **options), whole[1:])

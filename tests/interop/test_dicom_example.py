"""examples/dicom_frames.py, on DICOM files that are made here."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support.images import picture

imagecodecs = pytest.importorskip("imagecodecs")
pydicom = pytest.importorskip("pydicom")

from pydicom import encaps, uid  # noqa: E402

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/dicom_frames.py"
read_frames = runpy.run_path(str(EXAMPLE))["read_frames"]


def frames_of(dtype, bits):
    """Three frames that span the range of that many bits."""
    least = -(1 << bits - 1) if np.dtype(dtype).kind == "i" else 0
    frames = np.random.default_rng(bits).integers(least, least + (1 << bits), (3, 33, 40), dtype)
    frames[:, 0, :2] = least, least + (1 << bits) - 1
    return frames


def lossless(frames, bits=None, form="j2k"):
    return [imagecodecs.jpeg2k_encode(f, codecformat=form, bitspersample=bits) for f in frames]


def saved(folder, frames, pixel_data, syntax=uid.JPEG2000Lossless, **tags):
    """A file whose tags describe `frames`, but for those that are given."""
    dataset, is_colour = pydicom.Dataset(), frames.ndim == 4
    dataset.file_meta = pydicom.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.SOPClassUID, dataset.SOPInstanceUID = uid.SecondaryCaptureImageStorage, "2.25.1"
    dataset.NumberOfFrames, dataset.Rows, dataset.Columns = frames.shape[:3]
    dataset.SamplesPerPixel, dataset.PlanarConfiguration = 3 if is_colour else 1, 0
    dataset.PhotometricInterpretation = "YBR_RCT" if is_colour else "MONOCHROME2"
    dataset.BitsAllocated = dataset.BitsStored = 8 * frames.itemsize
    dataset.PixelRepresentation = int(frames.dtype.kind == "i")
    dataset.PixelData = pixel_data
    dataset.update(tags)
    dataset.save_as(folder / "a.dcm", enforce_file_format=True)
    return pydicom.dcmread(folder / "a.dcm")


def check(dataset, want, device):
    frames = read_frames(dataset, "numpy", device=device, fallback=False)
    np.testing.assert_array_equal(frames, want, strict=True)


@pytest.mark.parametrize(("fragments", "has_table"), [(1, True), (1, False), (3, True), (3, False)])
def test_frames_in_fragments(device, tmp_path, fragments, has_table):
    frames = frames_of("i2", 16)
    dataset = saved(tmp_path, frames, encaps.encapsulate(lossless(frames), fragments, has_table))
    check(dataset, frames, device)
    check(dataset, dataset.pixel_array, device)


def test_colour_in_boxes_with_an_extended_offset_table(device, tmp_path):
    frames = np.stack([picture(33, 40, seed=seed) for seed in range(2)])
    data, offsets, lengths = encaps.encapsulate_extended(lossless(frames, form="jp2"))
    tags = {"ExtendedOffsetTable": offsets, "ExtendedOffsetTableLengths": lengths}
    dataset = saved(tmp_path, frames, data, **tags)
    check(dataset, frames, device)
    check(dataset, dataset.pixel_array, device)


def test_one_frame_of_htj2k(device, tmp_path):
    frames = frames_of("u2", 12)[:1]
    data = encaps.encapsulate([imagecodecs.htj2k_encode(frames[0])], 2)
    dataset = saved(tmp_path, frames, data, uid.HTJ2KLossless, BitsStored=12)
    del dataset.NumberOfFrames
    check(dataset, frames, device)


@pytest.mark.parametrize("bits", [7, 13, 16])
@pytest.mark.parametrize("form", ["j2k", "jp2"])
def test_the_tags_decide_the_sign(device, tmp_path, bits, form):
    signed = frames_of("i1" if bits < 8 else "i2", bits)
    unsigned = signed.view(f"u{signed.itemsize}") & (1 << bits) - 1
    for meant, coded in [(signed, unsigned), (unsigned, signed)]:
        data = encaps.encapsulate(lossless(coded, bits, form))
        dataset = saved(tmp_path, meant, data, BitsStored=bits)
        check(dataset, meant, device)
        if meant is signed:  # through Pillow, pydicom adds an offset to the others
            check(dataset, dataset.pixel_array, device)


@pytest.mark.parametrize(
    ("coded", "bits", "allocated", "stored", "dtype"),
    [
        ("i2", 16, 16, 14, "i2"),
        ("i2", 14, 16, 16, "i2"),
        ("u1", 8, 16, 12, "u2"),
        ("u2", 12, 8, 8, "u2"),
        ("u1", 1, 1, 1, "u1"),
    ],
)
def test_another_depth_in_the_tags_changes_no_value(
    device, tmp_path, coded, bits, allocated, stored, dtype
):
    frames = frames_of(coded, bits)
    data = encaps.encapsulate(lossless(frames, bits))
    dataset = saved(tmp_path, frames, data, BitsAllocated=allocated, BitsStored=stored)
    check(dataset, frames.astype(dtype), device)


def test_as_a_program(tmp_path):
    frames, command = frames_of("i2", 12), [sys.executable, EXAMPLE, tmp_path / "a.dcm"]
    saved(tmp_path, frames, encaps.encapsulate(lossless(frames, 12)))
    result = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert result.stdout.endswith("(3, 33, 40) int16, from -2048 to 2047\n"), result.stderr

    saved(tmp_path, frames, frames.tobytes(), uid.ExplicitVRLittleEndian)
    result = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert result.returncode == 1
    assert "not JPEG 2000, but Explicit VR Little Endian" in result.stderr

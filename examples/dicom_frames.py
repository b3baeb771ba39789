"""Decodes all frames of a DICOM file in JPEG 2000 or HTJ2K with one call. pydicom finds them.

Usage: python dicom_frames.py FILE...   (with CuPy, the frames stay on the GPU)
"""

import sys
from importlib.util import find_spec
from typing import Any, Literal

import numpy as np
import pydicom
from pydicom.encaps import generate_frames
from pydicom.pixels.utils import get_j2k_parameters, get_nr_frames
from pydicom.uid import JPEG2000TransferSyntaxes

import warpix as wx


def codestreams(dataset: pydicom.Dataset) -> list[bytes]:
    """One for each frame. A frame may be stored in several fragments, which pydicom joins."""
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax not in JPEG2000TransferSyntaxes:
        raise ValueError(f"its transfer syntax is not JPEG 2000, but {syntax.name}")
    table = None
    if "ExtendedOffsetTable" in dataset:
        table = dataset.ExtendedOffsetTable, dataset.ExtendedOffsetTableLengths
    count = get_nr_frames(dataset)
    return list(generate_frames(dataset.PixelData, number_of_frames=count, extended_offsets=table))


def read_frames(dataset: pydicom.Dataset, to: Literal["cupy", "numpy"], **options: Any) -> Any:
    """The stored values, as (frames, rows, columns) and, for colour, a last axis of samples.

    The colour transform of YBR_RCT and YBR_ICT is undone. No rescaling or look-up table is applied.
    """
    streams = codestreams(dataset)
    frames = wx.read_batch(streams, stack=True, to=to, **options).stacked

    # warpix gives the codestream's sign and depth, and the tags may contradict both. The tags set
    # the sign and the dtype. The codestream sets how many bits count, whatever Bits Stored says.
    size = max(frames.itemsize, dataset.BitsAllocated // 8)
    wanted = np.dtype(f"{'i' if dataset.PixelRepresentation else 'u'}{size}")
    wrong_sign = frames.dtype.kind != wanted.kind
    frames = frames.astype(wanted, copy=False)
    if wrong_sign:
        for frame, stream in zip(frames, streams, strict=True):
            # Shifting up and back fills the unused bits with the sign, or with zeros.
            unused = 8 * size - get_j2k_parameters(stream)["precision"]
            frame <<= unused
            frame >>= unused
    return frames


if __name__ == "__main__":
    for name in sys.argv[1:] or sys.exit(__doc__):
        try:
            frames = read_frames(pydicom.dcmread(name), "cupy" if find_spec("cupy") else "numpy")
        except (ValueError, wx.Error) as error:
            sys.exit(f"{name}: {error}")
        print(f"{name}: {frames.shape} {frames.dtype}, from {frames.min()} to {frames.max()}")

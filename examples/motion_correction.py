"""Takes the drift out of a movie, frame by frame, by phase correlation.

Usage: python motion_correction.py TARGET SOURCE...

One SOURCE is a movie of grey frames, and several are a frame each. If the run is cut short, TARGET
has the frames that were done. With CuPy, they stay on the GPU.
"""

import sys
from importlib.util import find_spec
from typing import Any

import numpy as np

import warpix as wx

SAMPLE = 50


def correct(movie: wx.File, target: str, xp: Any) -> list[tuple[int, int]]:
    """Gives the rows and columns by which each frame was moved. `xp` is NumPy or CuPy."""
    sides = movie.shape[1:]

    def spectrum(frame: Any) -> Any:
        return xp.fft.rfft2(frame.astype("float32"))

    def align(frame: Any, reference: Any) -> tuple[Any, tuple[int, int]]:
        cross = reference * spectrum(frame).conj()
        peak = int(xp.fft.irfft2(cross / (abs(cross) + 1e-9), sides).argmax())
        down, right = divmod(peak, sides[1])
        shift = down - sides[0] * (2 * down > sides[0]), right - sides[1] * (2 * right > sides[1])
        return xp.roll(frame, shift, (0, 1)), shift

    # The mean of frames from all over the movie has less noise than any one of them.
    sample = movie[np.linspace(0, len(movie) - 1, min(SAMPLE, len(movie)), dtype=int)]
    first = spectrum(sample[0])
    reference = spectrum(xp.stack([align(frame, first)[0] for frame in sample]).mean(axis=0))

    shifts = []
    options = {"axes": "TYX", "metadata": movie.metadata, "keep_partial": True}
    with wx.TiffWriter(target, (None, *sides), movie.dtype, **options) as writer:
        for frame in movie:
            moved, shift = align(frame, reference)
            writer.append(moved)
            shifts.append(shift)
    return shifts


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    library = "cupy" if find_spec("cupy") else "numpy"
    with wx.open(sys.argv[2:] if sys.argv[3:] else sys.argv[2], to=library) as movie:
        shifts = correct(movie, sys.argv[1], __import__(library))
    print(f"{len(shifts)} frames, moved by up to {np.abs(shifts).max()} pixels")

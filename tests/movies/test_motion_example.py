"""examples/motion_correction.py, on a movie whose drift is known."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile

import warpix as wx

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/motion_correction.py"


@pytest.mark.parametrize("in_one_file", [True, False])
def test_the_drift_is_gone(tmp_path, in_one_file):
    rng = np.random.default_rng(0)
    still = rng.integers(0, 3000, (48, 64), np.uint16) + rng.integers(
        0, 500, (60, 48, 64), np.uint16
    )
    drift = [(0, 0), (-9, 9), *rng.integers(-8, 9, (58, 2))]
    movie = np.stack([np.roll(frame, by, (0, 1)) for frame, by in zip(still, drift, strict=True)])
    sizes = {"pixel_size": {"Y": 0.5, "X": 0.5}, "units": {"Y": "µm", "X": "µm"}}
    parts = [movie] if in_one_file else movie
    names = [tmp_path / f"{number}.tif" for number in range(len(parts))]
    for name, part in zip(names, parts, strict=True):
        wx.write(name, part, metadata=sizes, device="cpu")

    command = [sys.executable, EXAMPLE, target := tmp_path / "still.ome.tif", *names]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.stdout == "60 frames, moved by up to 9 pixels\n", done.stderr
    np.testing.assert_array_equal(tifffile.imread(target), still)
    assert wx.open(target).metadata["pixel_size"] == sizes["pixel_size"]

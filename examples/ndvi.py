"""Computes the vegetation index of a map, and writes it as a Cloud-Optimized GeoTIFF.

Usage: python ndvi.py SOURCE TARGET RED NIR [LEFT BOTTOM RIGHT TOP]

SOURCE and TARGET are paths or URLs, such as https://host/scene.tif and s3://bucket/ndvi.tif. RED
and NIR are bands, counted from 1. With CuPy, the pixels stay on the GPU.
"""

import sys
from importlib.util import find_spec
from typing import Any, Literal

import warpix as wx

Bounds = tuple[float, ...] | None


def write_ndvi(
    source: str, target: str, bands: list[int], bounds: Bounds, to: Literal["cupy", "numpy"]
) -> None:
    """`bands` are the red and the near infrared one, counted from 0."""
    with wx.open(source, to=to, bounds=bounds) as scene:
        facts = scene.metadata
        # Only the tiles within the bounds are fetched, and of separate bands only these two.
        index = tuple(bands if axis == "S" else slice(None) for axis in scene.axes)
        stored = scene.read(index=index, layout="CHW", dtype="float32")
        mask = None if scene.mask is None else scene.mask.read()
        place = {"transform": scene.window_transform(), "geokeys": facts.get("geokeys")}

    def reflectance(i: int) -> Any:
        if "scales" not in facts:
            return stored[i]
        return stored[i] * facts["scales"][bands[i]] + facts["offsets"][bands[i]]

    red, nir = reflectance(0), reflectance(1)
    total = nir + red
    total[total == 0] = float("nan")
    if "nodata" in facts:
        total[(stored == facts["nodata"]).any(axis=0)] = float("nan")
    if mask is not None:
        total[mask == 0] = float("nan")

    metadata = place | {"nodata": float("nan"), "channel_names": ["NDVI"]}
    wx.write(
        target, (nir - red) / total, cog=True, compression="zlib", predictor=True, metadata=metadata
    )


if __name__ == "__main__":
    if len(sys.argv) not in (5, 9):
        sys.exit(__doc__)
    bands = [int(number) - 1 for number in sys.argv[3:5]]
    bounds = tuple(map(float, sys.argv[5:])) or None
    write_ndvi(sys.argv[1], sys.argv[2], bands, bounds, "cupy" if find_spec("cupy") else "numpy")

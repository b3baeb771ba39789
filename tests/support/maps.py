"""Random maps that GDAL writes, and all that GDAL reports of a file."""

import warnings

import numpy as np
import pytest

rasterio = pytest.importorskip("rasterio")
from rasterio.control import GroundControlPoint  # noqa: E402
from rasterio.enums import ColorInterp  # noqa: E402
from rasterio.rpc import RPC  # noqa: E402

NORTH_UP, ROTATED = (30, 0, 5e5, 0, -20, 4e6), (30, 4, 5e5, 3, -20, 4e6)
SINUSOIDAL = "+proj=sinu +lon_0=10 +R=6371007.181 +units=m"
SYSTEMS = [
    "EPSG:32633", "EPSG:4326", "EPSG:3857", "EPSG:32633+5773", "EPSG:28992+5709", "ESRI:54009",
    SINUSOIDAL, "+proj=lcc +lat_1=33 +lat_2=45 +lat_0=39 +lon_0=-96 +datum=NAD83 +units=us-ft",
]  # fmt: skip
MEANINGS = {
    1: ["gray", "red"],
    2: ["gray alpha", "gray undefined"],
    3: ["red green blue", "gray undefined undefined", "blue green red"],
    4: ["red green blue alpha", "red green blue undefined", "gray undefined undefined alpha",
        "gray undefined undefined undefined", "blue green red nir"],
    5: ["gray undefined undefined undefined undefined", "red green blue nir alpha"],
}  # fmt: skip
TERMS = [1.0] + [0.0] * 19
RPCS = RPC(
    100, 500, 45, 0.1, TERMS, [0, 0, -1.0, *TERMS[3:]], 20, 20, 9, 0.1, TERMS,
    [0, 1.0, *TERMS[2:]], 30, 30, 0.5, 0.25,
)  # fmt: skip


def create(path, pixels, transform=NORTH_UP, crs="EPSG:32633", **profile):
    """A dataset that is open for writing, and does not have its pixels yet."""
    count, height, width = pixels.shape
    profile["transform"] = transform and rasterio.Affine(*transform)
    with warnings.catch_warnings(action="ignore"):
        return rasterio.open(
            path, "w", "GTiff", width, height, count, crs=crs, dtype=pixels.dtype, **profile
        )


def write(path, pixels, mask=None, overviews=(), fields=None, **profile):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), create(path, pixels, **profile) as out:
        for name, value in (fields or {}).items():
            setattr(out, name, value)
        out.write(pixels)
        if mask is not None:
            out.write_mask(mask)
        if overviews:
            out.build_overviews(list(overviews))
    return path


def random_map(path, seed):
    rng = np.random.default_rng(seed)

    def one_of(items):
        return items[rng.integers(len(items))]

    def sometimes(chance=0.5):
        return rng.random() < chance

    count, height, width = (int(rng.integers(*ends)) for ends in ((1, 6), (20, 70), (20, 70)))
    dtype = one_of(["uint8", "uint8", "uint16", "int16", "float32", "int32"])
    pixels = rng.integers(0, 9, (count, height, width)).astype(dtype)
    meanings = one_of(MEANINGS[count]).split()
    profile = {"crs": one_of(SYSTEMS), "transform": one_of([NORTH_UP, NORTH_UP, ROTATED])}
    profile |= {"interleave": one_of(["pixel", "band"]), "compress": one_of(["none", "deflate"])}
    profile["photometric"] = "rgb" if meanings[:2] == ["red", "green"] else "minisblack"
    if sometimes():
        profile |= {"tiled": True, "blockxsize": 16, "blockysize": 32}
    if sometimes(0.4):
        profile["nodata"] = one_of([3, np.nan] if dtype == "float32" else [3, 0])
    if sometimes(0.2):
        places = rng.integers(0, 2000, (4, 5)) / 4
        profile |= {"transform": None, "gcps": [GroundControlPoint(*place) for place in places]}
    if sometimes(0.15):
        profile["rpcs"] = RPCS
    has_palette = count == 1 and dtype == "uint8" and sometimes()
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), create(path, pixels, **profile) as out:
        if has_palette:
            out.write_colormap(1, dict(enumerate(map(tuple, rng.integers(0, 256, (9, 3))))))
        else:
            out.colorinterp = [ColorInterp[name] for name in meanings]
        if sometimes():
            out.scales = [one_of([1e-4, 0.5, 1]) for _ in range(count)]
            out.offsets = [one_of([0, -0.25])] * count
        if sometimes():
            out.descriptions = [one_of(["nir", "a<b & 'c'", "é", None]) for _ in range(count)]
        if sometimes(0.3):
            out.units = [one_of(["m", "W/m²"]) for _ in range(count)]
        if sometimes():
            out.update_tags(AREA_OR_POINT="Point")
        if sometimes():
            out.update_tags(SENSOR='a "b" <c> &amp;', TILE="007", TIFFTAG_COPYRIGHT="nobody")
            out.update_tags(ns="LINEAGE", STEP="2")
            out.update_tags(int(rng.integers(count)) + 1, WAVELENGTH="0.840")
        out.write(pixels)
        if sometimes(0.3):
            out.write_mask(rng.random((height, width)) < 0.7)
        if sometimes(0.3):
            out.build_overviews([2])
    return path


def report(path, **options):
    """What a user of GDAL can tell of a file, but for how its pixels are stored."""
    with warnings.catch_warnings(action="ignore"), rasterio.open(path, **options) as file:
        points, of_points = file.gcps
        has_palette = file.colorinterp[0] == ColorInterp.palette
        return {
            "shape": (file.count, *file.shape),
            "dtypes": file.dtypes,
            "crs": file.crs and file.crs.to_wkt(),
            "transform": file.transform[:6],
            "gcps": [(p.row, p.col, p.x, p.y, p.z) for p in points],
            "crs of gcps": of_points and of_points.to_wkt(),
            "rpcs": file.rpcs and file.rpcs.to_dict(),
            "nodata": str(file.nodata),
            "colorinterp": [meaning.name for meaning in file.colorinterp],
            "colormap": file.colormap(1) if has_palette else None,
            "scales": file.scales,
            "offsets": file.offsets,
            "units": file.units,
            "descriptions": file.descriptions,
            "tags": [file.tags(band) for band in range(file.count + 1)],
            "other tags": file.tags(ns="LINEAGE"),
            "mask flags": file.mask_flag_enums,
            "masks": file.read_masks().tobytes(),
            "pixels": file.read().tobytes(),
        }

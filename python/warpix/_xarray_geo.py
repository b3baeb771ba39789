"""A GeoTIFF's coordinates, by rioxarray's conventions."""

import importlib
import json
from contextlib import suppress
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from . import _crs
from ._from_xarray import GEOKEYS, WHOLE, as_attribute, whole_of

_IDENTITY = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)


class _RotatedCentres(BackendArray):  # type: ignore[misc]
    """One coordinate of every pixel. It is larger than the image, so it is computed on demand."""

    dtype = np.dtype(np.float64)

    def __init__(self, shape: tuple[int, int], factors: tuple[float, ...]) -> None:
        self.shape = shape
        self._factors = factors

    def __getitem__(self, key: Any) -> Any:
        outer = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, outer, self._compute)

    def _compute(self, key: tuple[Any, ...]) -> Any:
        rows, columns = (np.arange(n)[item] for n, item in zip(self.shape, key, strict=True))
        per_column, per_row, first = self._factors
        return np.asarray(np.add.outer(rows * per_row, columns * per_column) + first)


def coordinates(metadata: Any, shape: tuple[int, ...], of_pixels: bool) -> dict[str, Any]:
    bands, height, width = shape
    a, b, c, d, e, f = metadata.get("transform", _IDENTITY)
    x, y = a * 0.5 + b * 0.5 + c, d * 0.5 + e * 0.5 + f
    coords: dict[str, Any] = {"band": np.arange(1, bands + 1)}
    of_pixels &= "gcps" not in metadata
    if of_pixels and b == 0 and d == 0:
        coords |= {"y": np.arange(height) * e + y, "x": np.arange(width) * a + x}
    elif of_pixels:
        for name, factors in (("xc", (a, b, x)), ("yc", (d, e, y))):
            centres = indexing.LazilyIndexedArray(_RotatedCentres((height, width), factors))
            coords[name] = xr.Variable(("y", "x"), centres)
    attrs = _grid_mapping(_crs.describe(metadata))
    attrs["GeoTransform"] = " ".join(map(str, (c, a, b, f, d, e)))
    if "gcps" in metadata:
        attrs["gcps"] = _geojson(metadata["gcps"])
    keys = {key: metadata[key] for key in ("crs", "geokeys") if key in metadata}
    encoding = {GEOKEYS: (attrs.get("spatial_ref"), keys), WHOLE: whole_of(metadata, shape[1:])}
    return coords | {"spatial_ref": xr.Variable((), 0, attrs, encoding)}


def fill_value(nodata: float | None, dtype: np.dtype[Any]) -> Any:
    """`nodata` as a pixel; None if no pixel can have that value."""
    if nodata is None:
        return None
    if dtype.kind in "fc":
        with np.errstate(over="ignore"):
            return dtype.type(nodata)
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    fits = float(nodata).is_integer() and least <= nodata <= most
    return dtype.type(int(nodata)) if fits else None


def _grid_mapping(crs: str | None) -> dict[str, Any]:
    """CF's attributes need PROJ's database. Without it, the code alone is enough for rioxarray."""
    if crs is None:
        return {}
    with suppress(ImportError, RuntimeError):  # the second: a code that PROJ does not know
        attrs: dict[str, Any] = importlib.import_module("pyproj").CRS(crs).to_cf()
        return attrs | {"spatial_ref": attrs["crs_wkt"]}
    return {"spatial_ref": crs}


def _geojson(points: list[tuple[float, ...]]) -> str:
    features = [
        {
            "type": "Feature",
            "properties": {"id": str(number), "info": "", "row": row, "col": column},
            "geometry": {"type": "Point", "coordinates": place},
        }
        for number, (row, column, *place) in enumerate(points, 1)
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


def _unit_of_heights(metadata: Any) -> str | None:
    """GDAL gives it to the bands that have no unit of their own."""
    with suppress(ImportError, RuntimeError):
        crs = _crs.describe(metadata)
        if crs and not crs.startswith("EPSG:"):
            parts = importlib.import_module("pyproj").CRS(crs).sub_crs_list
            return next((str(part.axis_info[0].unit_name) for part in parts[1:]), None)
    return None


def attributes(metadata: Any, bands: int) -> dict[str, Any]:
    """The tags of the image and of its first band, and what is known of all bands."""
    is_placed = metadata.keys() & {"crs", "geokeys"}
    tags = {"AREA_OR_POINT": "Area"} if is_placed else {}
    tags |= metadata.get("tags", {}) | metadata.get("band_tags", [{}])[0]
    attrs = {key: as_attribute(text) for key, text in tags.items()}
    if "description" in metadata:
        attrs["TIFFTAG_IMAGEDESCRIPTION"] = metadata["description"]
    for several, one, usual in (("scales", "scale_factor", 1.0), ("offsets", "add_offset", 0.0)):
        values = metadata.get(several, [usual])
        attrs |= {several: tuple(values)} if len(set(values)) > 1 else {one: values[0]}
    names = tuple(name or None for name in metadata.get("channel_names", ()))
    if any(names) and len(names) == bands:
        attrs["long_name"] = names if len(set(names)) > 1 else names[0]
    of_heights = _unit_of_heights(metadata)
    if any(units := tuple(unit or of_heights for unit in metadata.get("band_units", [""] * bands))):
        attrs["units"] = units if bands > 1 else units[0]
    return attrs

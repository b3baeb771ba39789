"""A GeoTIFF's coordinates, by rioxarray's conventions."""

import importlib
import struct
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from ._file import File

_IDENTITY = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)
_GEO_KEYS = {34735: 3, 34736: 12, 34737: 2}  # the tags, with their TIFF types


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


def coordinates(file: File, metadata: Any, shape: tuple[int, ...]) -> dict[str, Any]:
    bands, height, width = shape
    a, b, c, d, e, f = metadata.get("transform", _IDENTITY)
    x, y = a * 0.5 + b * 0.5 + c, d * 0.5 + e * 0.5 + f
    coords: dict[str, Any] = {"band": np.arange(1, bands + 1)}
    if b == 0 and d == 0:
        coords |= {"y": np.arange(height) * e + y, "x": np.arange(width) * a + x}
    else:
        for name, factors in (("xc", (a, b, x)), ("yc", (d, e, y))):
            centres = indexing.LazilyIndexedArray(_RotatedCentres((height, width), factors))
            coords[name] = xr.Variable(("y", "x"), centres)
    attrs = _grid_mapping(metadata.get("crs") or _spelled_out_crs(file))
    attrs["GeoTransform"] = " ".join(map(str, (c, a, b, f, d, e)))
    return coords | {"spatial_ref": xr.Variable((), 0, attrs)}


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


def _spelled_out_crs(file: File) -> str | None:
    """A system without an EPSG code, as WKT: GDAL, if it is there, reads a copy of the keys."""
    tags = file.pages[file._page or 0].tags
    if min(_GEO_KEYS) not in tags:
        return None
    try:
        rasterio = importlib.import_module("rasterio")
    except ImportError:
        return None
    # One pixel, which is never read.
    layout = {256: 1, 257: 1, 258: 8, 262: 1, 273: 8, 279: 1}
    entries = [(code, 3, 1, struct.pack("<H", value)) for code, value in layout.items()]
    for code, kind in _GEO_KEYS.items():
        value = tags.get(code)
        if kind == 2 and isinstance(value, str | bytes):
            text = (value.encode("cp1252", "replace") if isinstance(value, str) else value) + b"\0"
            entries.append((code, kind, len(text), text))
        elif isinstance(value, tuple | float):
            numbers = np.ravel(value).astype("<u2" if kind == 3 else "<f8")
            entries.append((code, kind, len(numbers), numbers.tobytes()))
    directory, values = struct.pack("<2sHIH", b"II", 42, 8, len(entries)), b""
    for code, kind, count, data in entries:
        field = data
        if len(data) > 4:
            field = struct.pack("<I", 14 + 12 * len(entries) + len(values))
            values += data
        directory += struct.pack("<HHI4s", code, kind, count, field)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        with rasterio.MemoryFile(directory + bytes(4) + values) as memory, memory.open() as copy:
            return str(copy.crs.to_wkt()) if copy.crs else None

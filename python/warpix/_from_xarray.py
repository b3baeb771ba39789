"""What a DataArray knows of its map, by rioxarray's conventions, as options for writing."""

import json
import os
import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from . import _crs
from ._errors import Error, warn_of_omission
from ._file import open

# In `encoding`: the metadata that rioxarray has no place for, and the GeoKeys with their WKT.
EXTRAS, GEOKEYS = "warpix_metadata", "warpix_geokeys"
EXTRA_KEYS = "colorinterp", "colormap", "rpcs", "has_mask_band", "tags", "band_tags"
_PLACES = ("y", "x"), ("lat", "lon"), ("latitude", "longitude")
_FILL_NAMES = "_FillValue", "missing_value", "fill_value", "nodata"
_NO_TAGS = {
    *_FILL_NAMES, "crs", "transform", "res", "is_tiled", "nodatavals", "grid_mapping",
    "coordinates", "scales", "scale_factor", "offsets", "add_offset", "long_name", "units",
    "band_tags", "TIFFTAG_IMAGEDESCRIPTION", "TIFFTAG_XRESOLUTION", "TIFFTAG_YRESOLUTION",
    "TIFFTAG_RESOLUTIONUNIT",
}  # fmt: skip


def _mapping(image: Any) -> Any:
    name = image.encoding.get("grid_mapping", image.attrs.get("grid_mapping", "spatial_ref"))
    return image.coords.get(name)


def _sides(image: Any) -> tuple[str, str] | None:
    return next((pair for pair in _PLACES if set(pair) <= set(image.dims)), None)


def is_map(image: Any) -> bool:
    return _sides(image) is not None and (_mapping(image) is not None or "crs" in image.attrs)


def prepare(image: Any, options: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The array to write as a TIFF, and the options with those that the DataArray implies."""
    y, x = _sides(image) or ("y", "x")
    others = [dim for dim in image.dims if dim not in (y, x)]
    if options.get("axes") is None and options.get("layout") is None and len(others) < 2:
        is_last = image.dims[-1] in others
        image = image.transpose(*((y, x, ...) if is_last else (..., y, x)))
        if others and image.sizes[others[0]] == 1:
            image, others = image.isel({others[0]: 0}), []
        options = {**options, "axes": "YX" if not others else "YXS" if is_last else "SYX"}
    band = "band" if "band" in others else others[0] if len(others) == 1 else None
    metadata = _place(image, y, x) | _bands(image, band)
    given = dict(options.get("metadata") or {})
    if given.keys() & {"crs", "geokeys"}:
        metadata = {key: value for key, value in metadata.items() if key != "geokeys"}
    if given.keys() & {"transform", "gcps"}:
        metadata = {k: v for k, v in metadata.items() if k not in ("transform", "gcps")}
    metadata |= given
    image, mask = _encode(image, metadata, band, (y, x))
    if mask is not None and options.get("mask") is None:
        options = {**options, "mask": mask}
    return image, {**options, "metadata": metadata}


def _place(image: Any, y: str, x: str) -> dict[str, Any]:
    mapping = _mapping(image)
    attrs = {} if mapping is None else mapping.attrs
    found: dict[str, Any] = {}
    crs = attrs.get("spatial_ref") or attrs.get("crs_wkt") or image.attrs.get("crs")
    text, keys = (None, None) if mapping is None else mapping.encoding.get(GEOKEYS, (None, None))
    if keys and text == crs:
        found |= keys
    elif crs:
        try:
            found = {key: value for key, value in _crs.keys_for(crs).items() if value}
        except ValueError as error:
            warn_of_omission(f"the coordinate system is left out: {error}")
    if "gcps" in attrs and (x not in image.coords or y not in image.coords):
        points = attrs["gcps"] if isinstance(attrs["gcps"], dict) else json.loads(attrs["gcps"])
        found["gcps"] = [
            (
                point["properties"]["row"],
                point["properties"]["col"],
                *point["geometry"]["coordinates"],
            )
            for point in points["features"]
        ]
    elif (transform := _transform(image, y, x, attrs.get("GeoTransform"))) is None:
        warn_of_omission("the transform is left out: the coordinates are missing or uneven")
    elif found or transform != (1, 0, 0, 0, 1, 0):
        found["transform"] = transform
    return found


def _transform(image: Any, y: str, x: str, stated: str | None) -> tuple[float, ...] | None:
    """The coordinates decide, since slicing changes them and not the stated transform."""
    c, a, b, f, d, e = (
        map(float, stated.split()) if stated else (np.nan, np.nan, 0, np.nan, 0, np.nan)
    )
    if b or d:
        rows = [(a, b, c), (d, e, f)]
        if {"xc", "yc"} <= set(image.coords):
            rows = [
                _plane(image[n].variable.transpose(y, x), *row)
                for n, row in zip(("xc", "yc"), rows, strict=True)
            ]
        return *rows[0], *rows[1]
    (a, c), (e, f) = _line(image, x, a, c), _line(image, y, e, f)
    return (a, 0, c, 0, e, f) if np.isfinite([a, c, e, f]).all() else None


def _kept(stated: float, found: float, tolerance: float) -> float:
    """The stated number, if the one that was found differs from it only by rounding."""
    return stated if abs(stated - found) <= abs(tolerance) else found


def _line(image: Any, dim: str, step: float, edge: float) -> tuple[float, float]:
    """The step between one axis' pixels and the edge of the first; NaN if they are not even."""
    if dim not in image.coords:
        return step, edge
    centres = np.asarray(image[dim], np.float64)
    if (count := len(centres)) > 1:
        mean = float(centres[-1] - centres[0]) / (count - 1)
        slack = np.spacing(np.abs(image[dim].values).max()) * 2 + abs(mean) * 1e-3
        if not mean or np.abs(centres - centres[0] - np.arange(count) * mean).max() > slack:
            return np.nan, np.nan
        step = _kept(step, mean, mean * 1e-6 / count)
    return step, _kept(edge, float(centres[0]) - step / 2, step * 1e-6) if count else edge


def _plane(centres: Any, across: float, down: float, corner: float) -> tuple[float, float, float]:
    """The same for one coordinate of a rotated image."""
    height, width = centres.shape
    first, slack = float(centres[0, 0]), (abs(across) + abs(down)) * 1e-6
    if width > 1:
        across = _kept(across, (float(centres[0, -1]) - first) / (width - 1), slack / width)
    if height > 1:
        down = _kept(down, (float(centres[-1, 0]) - first) / (height - 1), slack / height)
    return across, down, _kept(corner, first - (across + down) / 2, slack)


def _extras(image: Any) -> Mapping[str, Any]:
    """rioxarray notes only its file, which is asked if it is local and still of that dtype."""
    if EXTRAS in image.encoding:
        return dict(image.encoding[EXTRAS])
    source = image.encoding.get("source")
    if "rasterio_dtype" in image.encoding and isinstance(source, str) and os.path.isfile(source):
        with suppress(Error), warnings.catch_warnings(action="ignore"), open(source) as file:
            if file.dtype.name == image.encoding["rasterio_dtype"]:
                return extras_of(file.metadata, [file.shape[file.axes.rindex(n)] for n in "YX"])
    return {}


def extras_of(metadata: Mapping[str, Any], sides: Any) -> dict[str, Any]:
    found = {key: metadata[key] for key in EXTRA_KEYS if key in metadata}
    return found | {"sides": tuple(sides)}


def _chosen(values: Any, image: Any, count: int) -> list[Any] | None:
    """Attributes keep a value for each of the file's bands, and the coordinate says which stay."""
    numbers = np.atleast_1d(image.coords["band"]) if "band" in image.coords else np.array([])
    is_numbered = numbers.dtype.kind in "iu" and len(numbers) == count
    if is_numbered and numbers.min() >= 1 and numbers.max() <= len(values):
        return [values[number - 1] for number in numbers]
    return list(values) if len(values) == count else None


def _bands(image: Any, band: str | None) -> dict[str, Any]:
    count = image.sizes[band] if band else 1
    stated, extras = {**image.encoding, **image.attrs}, _extras(image)
    names = stated.get("long_name")
    if band in image.coords and image[band].dtype.kind in "OU" and names is None:
        names = image[band].values.tolist()
    found: dict[str, Any] = {}
    for key, value in {
        "channel_names": names,
        "scales": stated.get("scales", stated.get("scale_factor")),
        "offsets": stated.get("offsets", stated.get("add_offset")),
        "band_units": image.attrs.get("units"),
        "colorinterp": extras.get("colorinterp"),
    }.items():
        if value is None:
            continue
        values = _chosen(value, image, count) if np.ndim(value) else [value] * count
        if values is not None:
            found[key] = ["" if item is None else item for item in values]
        elif key != "colorinterp":
            warn_of_omission(f"the {key} are left out: there are {len(value)} for {count} bands")
    if "colorinterp" not in found and count > 3:
        found["colorinterp"] = ["gray"] + ["undefined"] * (count - 1)
    found |= _tags(image, extras, count)
    found["nodata"] = next((stated[n] for n in _FILL_NAMES if stated.get(n) is not None), None)
    found["description"] = stated.get("TIFFTAG_IMAGEDESCRIPTION") and str(
        stated["TIFFTAG_IMAGEDESCRIPTION"]
    )
    found |= {key: extras[key] for key in ("colormap", "has_mask_band") if key in extras}
    if "rpcs" in extras and extras["sides"] == tuple(map(image.sizes.get, _sides(image) or ())):
        found["rpcs"] = extras["rpcs"]
    elif "rpcs" in extras:
        warn_of_omission("the RPCs are left out, as they are for the whole image")
    return found


def as_attribute(text: str) -> Any:
    """A tag's value, as rioxarray gives it."""
    if text.startswith("{") and text.endswith("}"):
        with suppress(ValueError):
            return np.array(text[1:-1].split(","), float)
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return text


def _tags(image: Any, extras: Mapping[str, Any], count: int) -> dict[str, Any]:
    """The attributes hold the image's tags and the first band's. One that is as it was read goes
    back where it came from, and in its own spelling."""
    original, of_bands = extras.get("tags", {}), extras.get("band_tags", [])
    first = of_bands[0] if of_bands else {}
    tags = {key: text for key, text in original.items() if isinstance(key, tuple) or key in first}
    for key, value in image.attrs.items():
        text = first.get(key, original.get(key))
        is_same = text is not None and str(as_attribute(text)) == str(value)
        if key not in _NO_TAGS and not (is_same and key in first):
            tags[str(key)] = text if is_same else value
    if "band_tags" in image.attrs:
        return {"tags": tags, "band_tags": image.attrs["band_tags"]}
    return {"tags": tags, "band_tags": _chosen(of_bands, image, count)}


def _encode(
    image: Any, metadata: dict[str, Any], band: str | None, sides: tuple[str, str]
) -> tuple[Any, Any]:
    """Undoes masking and scaling as `encoding` says. Gives the pixels, and a mask band or None."""
    encoding, nodata = image.encoding, metadata.get("nodata")
    stored = np.dtype(encoding.get("dtype", image.dtype))
    if image.dtype.kind != "f":
        return image, None
    pixels = image.variable
    for key, names in (
        ("offsets", {"offsets", "add_offset"}),
        ("scales", {"scales", "scale_factor"}),
    ):
        if names & encoding.keys() and key in metadata and set(metadata[key]) != {key == "scales"}:
            # The blocks may be CuPy's, which takes no NumPy array as an operand.
            like = getattr(pixels.data, "_meta", pixels.data)
            values = np.asarray(metadata[key], image.dtype, like=like)
            values = type(pixels)((band,), values) if band else values[0]
            pixels = pixels - values if key == "offsets" else pixels / values
    mask = None
    is_masked = "dtype" in encoding or "_FillValue" in encoding
    if is_masked and (metadata.get("has_mask_band") or (nodata is None and stored.kind != "f")):
        valid = pixels.notnull().any(band) if band else pixels.notnull()
        has_alpha = {"alpha", "premultiplied"} & {*(metadata.get("colorinterp") or ())}
        if pixels.ndim <= 3 and (metadata.get("has_mask_band") or not (has_alpha or valid.all())):
            mask = valid.transpose(*sides).data
    if is_masked and (nodata is not None or stored.kind != "f"):
        pixels = pixels.fillna(0 if nodata is None else nodata)
    if stored.kind in "iub":
        pixels = pixels.round()
    return pixels.astype(stored, copy=False).data, mask

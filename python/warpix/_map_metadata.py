"""The keys of `metadata` for maps, to and from the plain tuple of ext/map.c."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _checks as check

KEYS = (
    "geokeys", "gcps", "rpcs", "scales", "offsets", "band_units", "colorinterp", "colormap",
    "tags", "band_tags", "domain_tags", "band_domain_tags", "has_mask_band",
)  # fmt: skip
PLACE_KEYS = "transform", "crs", "geokeys", "gcps", "rpcs"
# The numbers of RPCCoefficientTag, by rasterio's names: twelve single ones, and four lists.
_RPC_NUMBERS = (
    "err_bias", "err_rand", "line_off", "samp_off", "lat_off", "long_off", "height_off",
    "line_scale", "samp_scale", "lat_scale", "long_scale", "height_scale",
)  # fmt: skip
_RPC_LISTS = "line_num_coeff", "line_den_coeff", "samp_num_coeff", "samp_den_coeff"
_RPC_TERMS = 20
# Where the names in rasterio's ColorInterp are not GDAL's.
_MEANINGS = {"y": "ycbcr_y", "cb": "ycbcr_cb", "cr": "ycbcr_cr", "other_ir": "otherir"}


def _unpacked(data: bytes, dtype: str = "f8") -> tuple[Any, ...]:
    return tuple(np.frombuffer(data, dtype).tolist())


def keys_of(fields: tuple[Any, ...]) -> dict[str, Any]:
    keys, doubles, text, points, rpc, bands, scales, offsets, units, meanings = fields[:10]
    colormap, items, has_mask_band = fields[10:]
    tags: dict[int, dict[str, str]] = {}
    domains: dict[int, dict[str, dict[str, str]]] = {}
    for name, value, domain, band in items:
        if domain:
            domains.setdefault(band, {}).setdefault(domain, {})[name] = value
        else:
            tags.setdefault(band, {})[name] = value
    found = {
        "geokeys": keys and {
            "directory": _unpacked(keys, "u2"),
            "doubles": _unpacked(doubles),
            "ascii": text.decode(errors="surrogateescape"),
        },
        "gcps": list(map(tuple, np.frombuffer(points).reshape(-1, 5).tolist())),
        "rpcs": rpc and _rpcs_of(_unpacked(rpc)),
        "scales": list(_unpacked(scales)),
        "offsets": list(_unpacked(offsets)),
        "band_units": units,
        "colorinterp": meanings,
        "colormap": colormap and np.frombuffer(colormap, "u2").reshape(3, -1).tolist(),
        "tags": tags.pop(0, None),
        "band_tags": _per_band(tags, bands),
        "domain_tags": domains.pop(0, None),
        "band_domain_tags": _per_band(domains, bands),
        "has_mask_band": has_mask_band,
    }  # fmt: skip
    return {key: value for key, value in found.items() if value}


def _per_band(found: Mapping[int, Any], bands: int) -> list[Any]:
    return [found.get(i + 1, {}) for i in range(max(bands, *found))] if found else []


def _rpcs_of(numbers: tuple[float, ...]) -> dict[str, Any]:
    lists = np.reshape(numbers[len(_RPC_NUMBERS) :], (-1, _RPC_TERMS)).tolist()
    return dict(
        zip(_RPC_NUMBERS + _RPC_LISTS, [*numbers[: len(_RPC_NUMBERS)], *lists], strict=True)
    )


def fields(metadata: Mapping[str, Any]) -> tuple[object, ...]:
    def listed(key: str) -> tuple[Any, ...]:
        return () if metadata.get(key) is None else check.items(key, metadata[key], "a list")

    per_band = scales, offsets, units, meanings = tuple(
        map(listed, ("scales", "offsets", "band_units", "colorinterp"))
    )
    if len(counts := {len(values) for values in per_band if values}) > 1:
        raise ValueError("scales, offsets, band_units and colorinterp differ in their lengths")
    items = []
    for band, tags in enumerate([metadata.get("tags"), *listed("band_tags")]):
        items += _items(tags, None, band)
    for band, domains in enumerate([metadata.get("domain_tags"), *listed("band_domain_tags")]):
        for domain, tags in check.mapping("domain_tags", domains or {}).items():
            items += _items(tags, check.text("a tag's domain", domain) or None, band)
    return (
        *_geokeys(metadata.get("geokeys")),
        b"".join(map(_point, listed("gcps"))),
        b"" if metadata.get("rpcs") is None else _rpcs(metadata["rpcs"]),
        max(counts, default=0),
        _reals("scales", scales),
        _reals("offsets", offsets),
        tuple(check.text("a band's unit", unit or "") for unit in units),
        tuple(map(_meaning, meanings)),
        b"" if metadata.get("colormap") is None else _colormap(metadata["colormap"]),
        tuple(items),
        bool(metadata.get("has_mask_band")),
    )


def _reals(name: str, values: Any) -> bytes:
    return np.array([check.real(f"each of {name}", value) for value in values], "f8").tobytes()


def _shorts(name: str, values: Any) -> bytes:
    numbers = np.asarray(values)
    if numbers.dtype.kind not in "iu" or not np.array_equal(numbers, numbers.astype("u2")):
        raise ValueError(f"{name} must hold integers from 0 to 65535")
    return numbers.astype("u2").tobytes()


def _geokeys(given: object) -> tuple[bytes, bytes, bytes]:
    if given is None:
        return b"", b"", b""
    keys = check.mapping("geokeys", given)
    if "directory" not in keys or keys.keys() - {"directory", "doubles", "ascii"}:
        raise ValueError("geokeys has the keys 'directory', 'doubles' and 'ascii'")
    if not isinstance(text := keys.get("ascii", ""), str):
        raise check.wrong_type("the 'ascii' of geokeys", "a string", text)
    return (
        _shorts("the 'directory' of geokeys", keys["directory"]),
        _reals("the 'doubles' of geokeys", keys.get("doubles", ())),
        text.encode(errors="surrogateescape"),
    )


def _point(point: Any) -> bytes:
    if hasattr(point, "col"):  # rasterio's
        point = point.row, point.col, point.x, point.y, point.z or 0
    numbers = check.items("each of gcps", point, "(row, column, x, y) or with z", 4, 5)
    return _reals("gcps", (*numbers, 0)[:5])


def _rpcs(given: Any) -> bytes:
    rpcs = check.mapping("rpcs", given.to_dict() if hasattr(given, "to_dict") else given)
    # -1 stands for an error that is not known.
    rpcs = {"err_bias": -1, "err_rand": -1} | {k: v for k, v in rpcs.items() if v is not None}
    if lacking := [name for name in _RPC_NUMBERS + _RPC_LISTS if name not in rpcs]:
        raise ValueError(f"rpcs lacks {lacking[0]!r}")
    numbers = [rpcs[name] for name in _RPC_NUMBERS]
    for name in _RPC_LISTS:
        numbers += check.items(name, rpcs[name], f"{_RPC_TERMS} numbers", _RPC_TERMS)
    return _reals("rpcs", numbers)


def _meaning(given: Any) -> str:
    name = check.text("each of colorinterp", getattr(given, "name", given)).lower()
    return _MEANINGS.get(name, "gray" if name == "grey" else name)


def _colormap(given: Any) -> bytes:
    if isinstance(given, Mapping):  # rasterio's: from an index to 8-bit red, green, blue and alpha
        last = check.integer("an index of colormap", max(given, default=0), 0, 65535)
        given = np.array([given.get(i, (0, 0, 0))[:3] for i in range(last + 1)], int).T * 257
    if np.shape(given)[:-1] != (3,):
        raise ValueError(f"colormap must have the shape (3, N), not {np.shape(given)}")
    return _shorts("colormap", given)


def _items(tags: object, domain: str | None, band: int) -> list[tuple[str, str, str | None, int]]:
    """Statistics are left out: they are those of the pixels that were read, not of these."""
    return [
        (name, check.text(name, str(value)), domain, band)
        for name, value in check.mapping("tags", {} if tags is None else tags).items()
        if not check.text("a tag's name", name).startswith("STATISTICS_")
    ]

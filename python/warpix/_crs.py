"""Between GeoKeys and coordinate systems that have no EPSG code. GDAL knows what the keys mean, so
rasterio reads or writes a file of one pixel that has them."""

import functools
import importlib
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from . import _checks as check

_VERTICAL_KEY = 4096
_CODES = re.compile(r"(?i)EPSG:([0-9]{1,10})(?:\+(?:EPSG:)?([0-9]{1,5}))?")
_LAST_GEOTIFF_CODE = 32766
# WGS 84, Web Mercator and UTM, which spare the import of rasterio.
_FLAT_CODES = {4326, 3857, *range(32601, 32761)}


def describe(metadata: Mapping[str, Any]) -> str | None:
    """The EPSG code if that says all, and else WKT. Without rasterio, the code in any case."""
    keys, code = metadata.get("geokeys"), metadata.get("crs")
    if keys is None or (code and not _has_heights(keys)):
        return code
    try:
        return _wkt_of(tuple(keys["directory"]), tuple(keys["doubles"]), keys["ascii"])
    except ImportError:
        return code


def keys_for(crs: Any, has_keys: bool = False) -> dict[str, Any]:
    """The keys "crs" and "geokeys" that stand for a system. The first is an integer, or None.

    With `has_keys` a code stays one, for the library to hold against those.
    """
    if hasattr(crs, "to_wkt"):
        text = crs.to_wkt()
    elif hasattr(crs, "to_epsg"):
        text = f"EPSG:{crs.to_epsg()}"
    else:
        text = crs if isinstance(crs, str) else f"EPSG:{_code(crs)}"
    codes = _CODES.fullmatch(text)
    if not codes or codes[2]:
        try:
            return {"crs": None, "geokeys": _keys_by_gdal(text)}
        except ImportError:
            return _keys_by_codes(crs, text)
    code = _code(int(codes[1]))
    # One code may also stand for a map's system together with one for heights.
    if not has_keys and code not in _FLAT_CODES and code <= _LAST_GEOTIFF_CODE:
        with suppress(ImportError, ValueError):
            if _has_heights(keys := _keys_by_gdal(text)):
                return {"crs": None, "geokeys": keys}
    return {"crs": code}


def _code(number: object) -> int:
    return check.integer("the EPSG code of crs", number, 1, 2**31 - 1)


def _has_heights(keys: Mapping[str, Any]) -> bool:
    return _VERTICAL_KEY in keys["directory"][4::4]


@contextmanager
def _rasterio() -> Iterator[Any]:
    rasterio = importlib.import_module("rasterio")
    with (
        warnings.catch_warnings(),
        rasterio.Env(GTIFF_REPORT_COMPD_CS=True, GDAL_PAM_ENABLED=False),
    ):
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        yield rasterio


def _one_pixel(**metadata: object) -> bytes:
    from ._write import encode  # it imports this module

    return encode([[False]], "tiff", device="cpu", metadata=metadata)


@functools.lru_cache(maxsize=32)
def _wkt_of(directory: tuple[int, ...], doubles: tuple[float, ...], text: str) -> str | None:
    with _rasterio() as rasterio:
        file = _one_pixel(geokeys={"directory": directory, "doubles": doubles, "ascii": text})
        with rasterio.MemoryFile(file) as memory, memory.open() as copy:
            return str(copy.crs.to_wkt()) if copy.crs else None


def _metadata_of(file: bytes) -> dict[str, Any]:
    from ._file import open  # it imports this module

    with open(file) as opened:
        return opened.metadata


@functools.lru_cache(maxsize=32)
def _keys_by_gdal(text: str) -> dict[str, Any]:
    with _rasterio() as rasterio, rasterio.MemoryFile() as memory:
        try:
            # GDAL finds the codes of a compound system's parts only if they are given so.
            codes = _codes_by_pyproj(text)
            joined = f"EPSG:{codes[0]}+{codes[1]}" if len(codes) == 2 and all(codes) else text
            crs = rasterio.crs.CRS.from_user_input(joined)
        except ValueError as cause:
            raise ValueError(f"crs is no EPSG code, and rasterio cannot read it: {cause}") from None
        memory.open(driver="GTiff", width=1, height=1, count=1, dtype="uint8", crs=crs).close()
        found = _metadata_of(memory.read())
    if "geokeys" not in found:
        raise ValueError(f"crs has no EPSG code, and GeoTIFF cannot hold it: {text[:200]}")
    return dict(found["geokeys"])


def _codes_by_pyproj(text: str) -> list[int | None]:
    """Those of the system's parts; none if pyproj is missing, or cannot read the text."""
    with suppress(ImportError, RuntimeError):
        parsed = importlib.import_module("pyproj").CRS(text)
        return [part.to_epsg(100) for part in parsed.sub_crs_list or [parsed]]
    return []


def _keys_by_codes(crs: Any, text: str) -> dict[str, Any]:
    """Without rasterio, a system needs a code, or one for the map and one for its heights."""
    codes: list[Any] = []
    if found := _CODES.fullmatch(text):
        codes = [int(found[1]), int(found[2])]
    elif hasattr(crs, "to_epsg") and not getattr(crs, "sub_crs_list", None):
        codes = [crs.to_epsg()]
    else:
        codes = _codes_by_pyproj(text)
    if not codes or not all(code and code <= _LAST_GEOTIFF_CODE for code in codes):
        raise ValueError(f"a crs without an EPSG code needs rasterio to be written: {text[:200]}")
    if len(codes) == 1:
        return {"crs": codes[0]}
    from ._file import open  # it imports this module

    with open(_one_pixel(crs=codes[0])) as file:
        plain = file.pages[0].tags["GeoKeyDirectoryTag"]
    # GDAL takes the heights for a part of the system from version 1.1 on.
    directory = (1, 1, 1, plain[3] + 1, *plain[4:], _VERTICAL_KEY, 0, 1, codes[1])
    return {"crs": None, "geokeys": {"directory": directory}}

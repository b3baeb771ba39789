"""From Pillow's and tifffile's options to the plain values that the extension takes."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from . import _checks as check
from . import _core, _metadata

Settings: TypeAlias = dict[str, Any]
_Parsers: TypeAlias = dict[str, Callable[[str, Any], object]]

# The numbers are those of warpix.h.
JPEG, TIFF, PNG = 1, 2, 3
HWC, CHW = 1, 2
_SHAPED, _OME = 1, 2
_NO_ALPHA, STRAIGHT_ALPHA = 1, 3
_KINDS = {"ome": _OME, "imagej": 3, "cog": 4}
_NONE, _DEFLATE, _ZSTD, _JPEG_CHUNKS = 0, 3, 4, 5

_FORMATS = {"jpeg": JPEG, "jpg": JPEG, "tiff": TIFF, "tif": TIFF, "png": PNG}
_TITLES = {JPEG: "JPEG", TIFF: "TIFF", PNG: "PNG"}
_SUBSAMPLINGS = {
    "4:4:4": 1, "4:2:2": 2, "4:2:0": 3, -1: 0, 0: 1, 1: 2, 2: 3, (1, 1): 1, (2, 1): 2, (2, 2): 3,
}  # fmt: skip
_COMPRESSIONS = {
    "none": 0, "packbits": 1, "lzw": 2, "zlib": 3, "deflate": 3, "adobe_deflate": 3, "zstd": 4,
    "jpeg": 5, 0: 0, 1: 0, 32773: 1, 5: 2, 8: 3, 32946: 3, 50000: 4, 7: 5,
}  # fmt: skip
_PREDICTORS = {"none": 1, "horizontal": 2, "floatingpoint": 3, 0: 1, 1: 1, 2: 2, 3: 3}
_UNITS = {"none": 1, "inch": 2, "centimeter": 3, 1: 1, 2: 2, 3: 3}
_PHOTOMETRICS = {
    "minisblack": 1, "miniswhite": 2, "rgb": 3, "palette": 4, "separated": 5,
    1: 1, 0: 2, 2: 3, 3: 4, 5: 5,
}  # fmt: skip
_PLANAR_CONFIGS = {"contig": HWC, "separate": CHW, 1: HWC, 2: CHW}
_EXTRA_SAMPLES = {"unspecified": 1, "assocalpha": 2, "unassalpha": 3, 0: 1, 1: 2, 2: 3}
_LARGEST = 2**31 - 1


def _as_given(name: str, value: object) -> object:
    return value


def _quality(name: str, value: object) -> int:
    """Pillow's -1 is its default."""
    number = check.integer(name, value, -1, 100)
    return 0 if number < 0 else max(number, 1)


def _progressive(name: str, value: object) -> None:
    if check.flag(name, value):
        raise ValueError("progressive=True is not supported: warpix writes baseline JPEG")


def _exif(name: str, value: Any) -> bytes:
    return check.binary(name, value.tobytes() if hasattr(value, "get_ifd") else value)


def _comment(name: str, value: object) -> bytes:
    return value.encode() if isinstance(value, str) else check.binary(name, value)


def _description(name: str, value: object) -> bytes:
    """Bytes, and those in a file's name that is not UTF-8, are written as they are."""
    text = value.decode(errors="surrogateescape") if isinstance(value, bytes) else value
    return check.text(name, text).encode(errors="surrogateescape")


def _density(name: str, value: Any) -> tuple[float, ...]:
    """One number for both directions, or two, each of which may be (numerator, denominator)."""
    pair = check.items(name, value, "two numbers", 2) if hasattr(value, "__len__") else (value,) * 2
    if name == "dpi" and 0 in pair:  # which Pillow gives, and takes, for none
        return 0, 0
    fractions = (item if isinstance(item, tuple) and len(item) == 2 else (item, 1) for item in pair)
    return tuple(check.positive(name, a) / check.positive(name, b) for a, b in fractions)


def _compression(name: str, value: object) -> int:
    if value is True:
        raise TypeError("compression must be a name such as 'zlib', not True")
    return check.choice(name, value, _COMPRESSIONS)


def _predictor(name: str, value: object) -> int:
    return -1 if value is True else check.choice(name, value, _PREDICTORS)


def _tile(name: str, value: object) -> tuple[int, ...]:
    sides = check.items(name, value, "(height, width)", 2)
    return tuple(check.integer("a tile's side", side, 1, _LARGEST) for side in sides)


def _levels(name: str, value: object) -> int:
    if isinstance(value, str) and value != "all":
        raise ValueError(f"levels must be an integer or 'all', not {value!r}")
    return -1 if isinstance(value, str) else check.integer(name, value, 1, 64)


def _rows(name: str, value: object) -> int:
    return check.integer(name, value, 1, 2**32 - 1)


def _alpha(name: str, value: object) -> int:
    values = (value,) if isinstance(value, str | int) else check.items(name, value, "a list")
    meanings = [check.choice(name, item, _EXTRA_SAMPLES) for item in values] or [_NO_ALPHA]
    if set(meanings[1:]) - {_NO_ALPHA}:
        raise ValueError("only the first of extrasamples can be alpha")
    return meanings[0]


def _colormap(name: str, value: object) -> bytes:
    table = np.asarray(value)
    if table.dtype.name != "uint16" or table.shape[:-1] != (3,):
        raise ValueError(f"colormap must be uint16 (3, N), not {table.dtype} {table.shape}")
    return table.astype(np.uint16).tobytes()


def _value_range(name: str, value: object) -> tuple[float, float]:
    low, high = (check.real(name, end) for end in check.items(name, value, "(low, high)", 2))
    if not low < high:
        raise ValueError(f"{name} must rise from low to high, not from {low} to {high}")
    return low, high


def _deflate_level(name: str, value: object) -> int:
    """zlib's -1 is its default."""
    level = check.integer(name, value, -1, 12)
    return 0 if level < 0 else max(level, 1)


def _layout(name: str, value: object) -> int:
    if value not in ("HWC", "CHW"):
        raise ValueError(f"layout must be 'HWC' or 'CHW', not {value!r}")
    return HWC if value == "HWC" else CHW


_COMMON: _Parsers = {
    "device": _as_given,
    "stream": _as_given,
    "fallback": check.flag,
    "axes": check.text,
    "layout": _layout,
    "metadata": check.mapping,
    "icc_profile": _as_given,
}
_CODING: _Parsers = {
    "quality": _quality,
    "subsampling": partial(check.choice, choices=_SUBSAMPLINGS),
    "optimize": check.flag,
}
_JPEG_ONLY: _Parsers = {
    "progressive": _progressive,
    "restart_marker_blocks": partial(check.integer, least=0, most=65535),
    "restart_marker_rows": partial(check.integer, least=0, most=65535),
}
_ONE_IMAGE: _Parsers = {
    "value_range": _value_range,
    "exif": _exif,
    "dpi": _density,
    "comment": _comment,
}
_PNG_ONLY: _Parsers = {"compress_level": _deflate_level, "colormap": _colormap}
_TIFF_ONLY: _Parsers = {
    "compression": _compression,
    "compressionargs": check.mapping,
    "predictor": _predictor,
    "tile": _tile,
    "rowsperstrip": _rows,
    "bigtiff": check.flag,
    "resolution": _density,
    "resolutionunit": partial(check.choice, choices=_UNITS),
    "photometric": partial(check.choice, choices=_PHOTOMETRICS),
    "planarconfig": partial(check.choice, choices=_PLANAR_CONFIGS),
    "extrasamples": _alpha,
    "colormap": _colormap,
    "description": _description,
    "extratags": lambda _, value: _metadata.tags(value),
    **dict.fromkeys(_KINDS, check.flag),
    "name": check.text,
    "levels": _levels,
    "mask": _as_given,
    "reduction": partial(check.choice, choices={"mean": 0, "nearest": 1}),
}
_PARSERS = {
    JPEG: _COMMON | _CODING | _ONE_IMAGE | _JPEG_ONLY,
    TIFF: _COMMON | _CODING | _TIFF_ONLY,
    PNG: _COMMON | _ONE_IMAGE | _PNG_ONLY,
}


def format_of(given: object, name: str | None = None) -> int:
    """The one that is given, or else that of the file's name."""
    if given is not None or name is None:
        return check.choice("format", given, _FORMATS)
    found = _core.format_of_name(name.encode(errors="replace"), True)
    if found is None:
        raise ValueError(
            f"{name or 'the file'}: its name does not end in .jpg, .png or .tif, so give "
            "format='jpeg', format='png' or format='tiff'"
        )
    return _FORMATS[found]


def parse(format: int, options: Mapping[str, Any], file_name: str = "") -> Settings:
    """None means an option's default."""
    parsers = _PARSERS[format]
    settings: Settings = {"format": format}
    for name, value in options.items():
        if name not in parsers:
            raise _unknown(name, format)
        if value is not None or name == "fallback":
            settings[name] = parsers[name](name, value)

    if format == TIFF:
        _join_compression(settings)
        _join_kind(settings, file_name)
        if settings.get("mask") is False:
            del settings["mask"]
        if (order := settings.get("planarconfig")) and settings.setdefault(
            "layout", order
        ) != order:
            raise ValueError("planarconfig contradicts the layout")
    elif "dpi" in settings:
        settings["resolution"] = settings["dpi"]
    if "compress_level" in settings:
        settings["level"] = settings["compress_level"]
    _join_metadata(settings)
    return settings


def _unknown(name: str, format: int) -> TypeError:
    # A TIFF takes JPEG's coding options only for its chunks.
    owners = [JPEG] if name in _CODING else [each for each in _PARSERS if name in _PARSERS[each]]
    if owners:
        titles = " and ".join(_TITLES[owner] for owner in owners)
        return TypeError(f"{name}= is an option for {titles} files, not for {_TITLES[format]}")
    return TypeError(f"writing has no option {name!r}")


def _join_compression(settings: Settings) -> None:
    compression = settings.get("compression", _NONE)
    if compression != _JPEG_CHUNKS and (stray := _CODING.keys() & settings):
        raise TypeError(f"{min(stray)}= is an option for JPEG; a TIFF needs compression='jpeg'")
    for key, value in settings.get("compressionargs", {}).items():
        if key != "level":
            raise ValueError(f"compressionargs takes only 'level', not {key!r}")
        if value is None:
            continue
        if compression == _JPEG_CHUNKS and "quality" not in settings:
            settings["quality"] = _quality("the level", value)
        elif compression == _DEFLATE:
            settings["level"] = _deflate_level("the level", value)
        elif compression == _ZSTD:
            settings["level"] = check.integer("the level", value, -_LARGEST, 22)
        else:
            raise ValueError("a level is for 'zlib' and 'zstd', or for 'jpeg' without quality=")


def _join_kind(settings: Settings, file_name: str) -> None:
    chosen = [name for name in _KINDS if settings.get(name)]
    if len(chosen) > 1:
        raise ValueError(f"a file cannot be both {chosen[0]}=True and {chosen[1]}=True")
    if chosen:
        settings["kind"] = _KINDS[chosen[0]]
    elif "ome" in settings:
        settings["kind"] = _SHAPED
    elif _is_named_ome(file_name):
        settings["kind"] = _OME


def _is_named_ome(file_name: str) -> bool:
    return file_name.lower().rpartition(".")[0].endswith(".ome")


def is_hyperstack(options: Mapping[str, Any], file_name: str) -> bool:
    """Whether these options make an OME or ImageJ file, whose channels are pages."""
    by_name = options.get("ome") is None and not options.get("cog") and _is_named_ome(file_name)
    return bool(by_name or options.get("ome") or options.get("imagej"))


def _join_metadata(settings: Settings) -> None:
    metadata = dict(settings.pop("metadata", ()))
    if (axes := metadata.pop("axes", None)) is not None:  # where tifffile takes them
        settings.setdefault("axes", check.text("axes", axes))
    if "icc_profile" in settings:
        metadata["icc_profile"] = settings["icc_profile"]
    if metadata:
        settings["metadata"] = _metadata.fields(metadata)

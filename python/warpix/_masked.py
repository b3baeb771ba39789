"""NumPy's masked arrays, such as rasterio gives, as the pixels of a map."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ._errors import warn_of_omission
from ._map_metadata import PLACE_KEYS
from ._settings import CHW, HWC, Settings


def prepare(image: Any, metadata: Mapping[str, Any], settings: Settings, has_bands: bool) -> Any:
    """The masked pixels become nodata, or else `settings` get a mask band that hides them."""
    hidden, nodata = np.ma.getmask(image), metadata.get("nodata")
    if is_filled := nodata is not None and _holds(image.dtype, nodata):
        image = image.filled(nodata)
    is_placed = any(metadata.get(key) is not None for key in PLACE_KEYS)
    needs_mask = metadata.get("has_mask_band") or not is_filled
    if not is_placed or not needs_mask or "mask" in settings or not np.any(hidden):
        return image
    if not has_bands or image.ndim not in (2, 3):
        warn_of_omission("the array's mask is left out, as only one image can have a mask band")
        return image
    if image.ndim == 3:
        axis = 2 if settings.setdefault("layout", _layout(image, metadata, settings)) == HWC else 0
        in_any, in_all = np.any(hidden, axis), np.all(hidden, axis)
        if not is_filled and (in_any != in_all).any():
            warn_of_omission("the bands' masks differ, and the mask band hides what any one hides")
        hidden = in_all if is_filled else in_any
    settings["mask"] = ~hidden
    return image


def _holds(dtype: np.dtype[Any], nodata: Any) -> bool:
    if dtype.kind not in "iu":
        return dtype.kind != "b"
    return float(nodata).is_integer() and np.iinfo(dtype).min <= nodata <= np.iinfo(dtype).max


def _layout(image: Any, metadata: Mapping[str, Any], settings: Settings) -> int:
    """Where the writer would look for a map's bands."""
    if axes := settings.get("axes", "").upper():
        return HWC if axes.startswith("YX") or axes.endswith("S") else CHW
    lists = (metadata.get(key) for key in ("colorinterp", "scales", "offsets", "band_units"))
    count = max((len(values) for values in lists if values is not None), default=0)
    first, _, last = image.shape
    if count > 1 and (first == count) != (last == count):
        return CHW if first == count else HWC
    return HWC if last in (1, 3, 4) or "extrasamples" in settings else CHW

"""The xarray backend, engine="warpix". Only xarray imports this."""

import itertools
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.backends import BackendArray, BackendEntrypoint
from xarray.core import indexing

from . import _xarray_geo
from ._core import format_of_name
from ._dask import part_blocks
from ._dask_blocks import Blocks
from ._dask_files import is_url
from ._file import open
from ._options import with_topic
from ._parts import Part
from ._types import StorageOptions

_LIMITS = with_topic("limit")


class _Pixels(BackendArray):  # type: ignore[misc]
    def __init__(self, blocks: Blocks, masked: bool, nodata: Any) -> None:
        self._blocks = blocks
        self._nodata = nodata if masked else None
        self.shape = blocks.shape
        self.dtype = np.promote_types(blocks.dtype, np.float32) if masked else blocks.dtype

    def __getitem__(self, key: Any) -> Any:
        outer = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, outer, self._read)

    def _read(self, key: tuple[Any, ...]) -> NDArray[Any]:
        stored = self._gather(key)
        pixels = stored.astype(self.dtype, copy=False)
        if self._nodata is not None:
            pixels[stored == self._nodata] = np.nan
        return pixels

    def _gather(self, key: tuple[Any, ...]) -> NDArray[Any]:
        """An array of positions is read in runs, which skip the chunks that it does not touch."""
        axis = next((i for i, item in enumerate(key) if isinstance(item, np.ndarray)), None)
        if axis is None:
            return np.asarray(self._blocks[key])
        kept = sum(isinstance(item, slice) for item in key[:axis])
        positions = key[axis]
        if not len(positions):
            return self._gather((*key[:axis], slice(0), *key[axis + 1 :]))
        gaps = np.abs(np.diff(positions // self._blocks.chunks[axis])) > 1
        slices = []
        for run in np.split(positions, np.flatnonzero(gaps) + 1):
            span = slice(int(run.min()), int(run.max()) + 1)
            spanned = self._gather((*key[:axis], span, *key[axis + 1 :]))
            slices.append(spanned.take(run - span.start, kept))
        return np.concatenate(slices, kept)


class WarpixBackend(BackendEntrypoint):  # type: ignore[misc]
    description = (
        "TIFF, OME-TIFF, GeoTIFF, JPEG, PNG, JPEG 2000 and WebP files, read lazily by warpix"
    )
    # xarray asks for this beside `**limits`, to learn which of its decoding options are taken.
    open_dataset_parameters = ("filename_or_obj", "drop_variables")

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        if not isinstance(filename_or_obj, str | os.PathLike):
            return isinstance(filename_or_obj, Part)
        path = os.fsdecode(filename_or_obj)
        return (
            format_of_name(os.fsencode(path.partition("?")[0] if is_url(path) else path)) == "tiff"
        )

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        series: int | None = None,
        level: int | None = None,
        page: int | None = None,
        squeeze: bool = True,
        masked: bool = False,
        fill: float | None = None,
        device: str | None = None,
        salvage: bool | None = None,
        storage_options: StorageOptions | None = None,
        **limits: int | None,
    ) -> Any:
        if unknown := limits.keys() - _LIMITS:
            raise TypeError(f"the warpix engine has no option {min(unknown)!r}")
        source = filename_or_obj
        if isinstance(source, str | os.PathLike):
            source = os.path.expanduser(source)
        with open(
            source, squeeze, series=series, level=level, page=page, fill=fill,
            device=device, salvage=salvage, storage_options=storage_options, **limits,
        ) as file:  # fmt: skip
            metadata = file.metadata
            is_map = bool(metadata.keys() & {"transform", "crs", "nodata"})
            is_map = is_map and "Y" in file.axes and "X" in file.axes
            blocks = part_blocks(file, {"layout": "CHW"} if is_map else {})
            dims = _dimensions(blocks.axes)
            if is_map:
                dims[-3:] = "band", "y", "x"
                coords = _xarray_geo.coordinates(file, metadata, blocks.shape[-3:])
            else:
                coords = _physical_coordinates(blocks, dims, metadata)
            attrs = {"long_name": file.name} if file.name and not is_map else {}

        nodata = _xarray_geo.fill_value(metadata.get("nodata"), blocks.dtype)
        encoding: dict[str, Any] = {"preferred_chunks": dict(zip(dims, blocks.chunks, strict=True))}
        if is_map:
            encoding["grid_mapping"] = "spatial_ref"
        if masked:
            encoding["dtype"] = encoding["rasterio_dtype"] = blocks.dtype.name
        if nodata is not None:
            (encoding if masked else attrs)["_FillValue"] = nodata
        pixels = indexing.LazilyIndexedArray(_Pixels(blocks, masked, nodata))
        variable = xr.Variable(dims, pixels, attrs, encoding)
        dataset = xr.Dataset({"band_data" if is_map else "image": variable}, coords)
        dataset = dataset.drop_vars(drop_variables or (), errors="ignore")
        if is_url(source):  # xarray would record it with its signature
            dataset.encoding["source"] = blocks.name
        return dataset


def _dimensions(axes: str) -> list[str]:
    """The letters in lower case, and numbered where one is repeated."""
    numbers = {letter: itertools.count() for letter in axes if axes.count(letter) > 1}
    return [
        f"{letter.lower()}{next(numbers[letter]) if letter in numbers else ''}" for letter in axes
    ]


def _physical_coordinates(blocks: Blocks, dims: list[str], metadata: Any) -> dict[str, Any]:
    coords: dict[str, Any] = {}
    for letter, dim, length in zip(blocks.axes, dims, blocks.shape, strict=True):
        if size := metadata.get("pixel_size", {}).get(letter):
            unit = metadata.get("units", {}).get(letter)
            coords[dim] = dim, np.arange(length) * size, {"units": unit} if unit else {}
    names = metadata.get("channel_names", ())
    if "C" in blocks.axes:
        axis = blocks.axes.index("C")
        if len(names) == blocks.shape[axis]:
            coords[dims[axis]] = dims[axis], names
    elif len(names) == 1 and names[0]:
        coords["c"] = (), names[0]
    return coords

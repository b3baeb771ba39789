"""The types of arguments."""

import mmap
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum
from types import EllipsisType
from typing import Any, Literal, Protocol, SupportsIndex, TypeAlias, TypedDict

from ._core import Selection


class Readable(Protocol):
    def read(self) -> bytes: ...


class Writable(Protocol):
    def write(self, data: Any, /) -> object: ...


class ConvertibleToNumPy(Protocol):
    def __array__(self) -> Any: ...


class DLPackArray(Protocol):
    def __dlpack_device__(self) -> Any: ...


class CudaArray(Protocol):
    @property
    def __cuda_array_interface__(self) -> Any: ...


class TorchDevice(Protocol):
    @property
    def type(self) -> str: ...


Source: TypeAlias = (
    str
    | os.PathLike[Any]
    | bytes
    | bytearray
    | memoryview
    | mmap.mmap
    | ConvertibleToNumPy
    | DLPackArray
    | CudaArray
    | Readable
    | Selection
)
Device: TypeAlias = str | TorchDevice
Library: TypeAlias = Literal["torch", "cupy", "jax", "numpy"]
Format: TypeAlias = Literal["jpeg", "png", "tiff"]
Mode: TypeAlias = Literal["L", "RGB", "RGBA", "Y"]
Colour: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | ConvertibleToNumPy
Other: TypeAlias = Callable[[bytes], object] | Literal["pillow"]
Io: TypeAlias = Literal["auto", "cufile", "posix"]
StorageOptions: TypeAlias = Mapping[str, Any]
Layout: TypeAlias = Literal["HWC", "CHW"]
PerChannel: TypeAlias = float | Sequence[float] | ConvertibleToNumPy
Integers: TypeAlias = Sequence[SupportsIndex] | ConvertibleToNumPy | DLPackArray | CudaArray
_AxisIndex: TypeAlias = SupportsIndex | slice | EllipsisType | Integers | None
Index: TypeAlias = _AxisIndex | tuple[_AxisIndex, ...]
Bounds: TypeAlias = Sequence[float] | ConvertibleToNumPy
Region: TypeAlias = Sequence[SupportsIndex] | ConvertibleToNumPy
PerSource: TypeAlias = SupportsIndex | Sequence[SupportsIndex | None] | ConvertibleToNumPy
Size: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | ConvertibleToNumPy
Interpolation: TypeAlias = Literal["bilinear", "bicubic", "lanczos", "nearest"] | Enum | int
Resize: TypeAlias = Size | Callable[[int, int], Sequence[SupportsIndex]]
Rounding: TypeAlias = Literal["even", "down"]
Ops: TypeAlias = Sequence[Sequence[Any]]
Pad: TypeAlias = Size | Literal["batch"]
PadAt: TypeAlias = Literal["center", "top_left"]
Fill: TypeAlias = float | Sequence[float] | ConvertibleToNumPy


class RandomRegions:
    """As `region` of read_batch(): each source's seed draws a region, as RandomResizedCrop does.

    Of a selection with a region, it draws a part of that.
    """

    def __init__(
        self,
        seeds: Sequence[int] | ConvertibleToNumPy,
        area: tuple[float, float] = (0.08, 1.0),
        ratio: tuple[float, float] = (3 / 4, 4 / 3),
    ) -> None:
        self.seeds, self.area, self.ratio = seeds, area, ratio


class _CallOptions(TypedDict, total=False):
    """The reading options that have one value for a whole call."""

    device: Device | None
    stream: object
    series: SupportsIndex | None
    index: Index
    orient: bool
    full_depth: bool
    background: Colour | None
    mode: Mode | None
    fill: Fill | None
    pillow_version: str | None
    dtype: object
    scale: bool | float | None
    mean: PerChannel | None
    std: PerChannel | None
    layout: Layout | None
    salvage: bool | None
    max_pixels: int | None
    max_scans: int | None
    max_pages: int | None
    max_tags: int | None
    max_metadata_bytes: int | None
    fallback: bool
    other: Other | None
    io: Io | None
    storage_options: StorageOptions | None


class Options(_CallOptions, total=False):
    """The options of read() that have no say in the type of its result."""

    level: SupportsIndex | None
    page: SupportsIndex | None
    region: Region | None
    bounds: Bounds | None
    mpp: float | None
    resize: Resize | None
    fit: Size | None
    interpolation: Interpolation | None
    center_crop: Size | None
    crop_rounding: Rounding | None
    flip: bool
    ops: Ops | None
    pad: Pad | None
    pad_at: PadAt | None


class BatchOptions(_CallOptions, total=False):
    """The same for read_batch()."""

    offsets: Integers | None
    lengths: Integers | None
    on_error: Literal["raise", "collect"]
    stack: bool
    to: Library | None
    out: object
    level: PerSource | None
    page: PerSource | None
    region: Region | Sequence[Region | None] | RandomRegions | None
    bounds: Bounds | Sequence[Bounds | None] | None
    mpp: float | Sequence[float | None] | ConvertibleToNumPy | None
    resize: Resize | Sequence[Resize | None] | None
    fit: Size | Sequence[Size | None] | None
    interpolation: Interpolation | Sequence[Interpolation | None] | None
    center_crop: Size | Sequence[Size | None] | None
    crop_rounding: Rounding | Sequence[Rounding | None] | None
    flip: bool | Sequence[bool | None] | ConvertibleToNumPy
    ops: Ops | Sequence[Ops | None] | None
    pad: Pad | Sequence[Pad | None] | None
    pad_at: PadAt | Sequence[PadAt | None] | None


class WriteOptions(TypedDict, total=False):
    """The options of encode(), write() and TiffWriter that have no say in the result's type."""

    stream: object
    fallback: bool
    axes: str | None
    layout: Layout | None
    metadata: Mapping[str, Any] | None
    icc_profile: bytes | None

    quality: SupportsIndex | None
    subsampling: str | int | tuple[int, int] | None
    optimize: bool
    progressive: Literal[False]
    restart_marker_blocks: SupportsIndex | None
    restart_marker_rows: SupportsIndex | None
    exif: object
    dpi: float | Sequence[float] | None
    comment: str | bytes | None
    value_range: Sequence[float] | None
    compress_level: SupportsIndex | None

    compression: str | int | None
    compressionargs: Mapping[str, Any] | None
    predictor: bool | int | str | None
    tile: Sequence[SupportsIndex] | None
    rowsperstrip: SupportsIndex | None
    bigtiff: bool
    resolution: float | Sequence[float | tuple[int, int]] | None
    resolutionunit: str | int | None
    photometric: str | int | None
    planarconfig: str | int | None
    extrasamples: str | int | Sequence[str | int] | None
    colormap: ConvertibleToNumPy | None
    description: str | bytes | None
    extratags: Iterable[Sequence[Any]] | None
    ome: bool | None
    imagej: bool
    name: str | None
    cog: bool
    mask: object
    levels: SupportsIndex | Literal["all"] | None
    reduction: Literal["mean", "nearest"] | None

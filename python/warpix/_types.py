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


class Options(TypedDict, total=False):
    """The options of read() that have no say in the type of its result."""

    device: Device | None
    stream: object
    series: SupportsIndex | None
    level: SupportsIndex | None
    index: Index
    page: SupportsIndex | None
    orient: bool
    full_depth: bool
    background: Colour | None
    mode: Mode | None
    region: Region | None
    bounds: Bounds | None
    mpp: float | None
    fill: float | None
    resize: Size | None
    interpolation: Interpolation | None
    center_crop: Size | None
    flip: bool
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

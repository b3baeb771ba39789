from collections.abc import Callable, Iterator
from types import EllipsisType
from typing import Any, Literal, Self, SupportsIndex, TypeAlias, final

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._targets import Allocator

VERSION: str
MAX_PIXELS: int
MAX_SCANS: int
MAX_PAGES: int
MAX_TAGS: int
MAX_METADATA_BYTES: int
# The scope and the topic of each reading option: see the table in ext/options.c.
OPTIONS: dict[str, tuple[str, str]]

_Index: TypeAlias = SupportsIndex | slice | EllipsisType | None

# (index or -1 for the stack, shape, dtype name) -> address
_Allocate: TypeAlias = Callable[[int, tuple[int, ...], str], int]

@final
class Array:
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def nbytes(self) -> int: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def device(self) -> str: ...
    @property
    def route(self) -> str | None: ...
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...
    def numpy(self) -> NDArray[Any]: ...
    def to_texture(
        self,
        *,
        filter: Literal["nearest", "linear"] = "nearest",
        address: Literal["clamp", "border", "wrap", "mirror"] = "clamp",
        normalized: bool = False,
    ) -> Texture: ...
    def __array__(
        self, dtype: DTypeLike | None = None, copy: bool | None = None
    ) -> NDArray[Any]: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Array]: ...
    def __getitem__(self, key: _Index | tuple[_Index, ...], /) -> Array: ...
    def _repr_png_(self) -> bytes | None: ...

@final
class Texture:
    @property
    def array(self) -> int: ...
    @property
    def handle(self) -> int: ...
    @property
    def closed(self) -> bool: ...
    def close(self) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...

@final
class Selection:
    def __new__(
        cls,
        source: Any,
        *,
        series: SupportsIndex | None = None,
        level: SupportsIndex | None = None,
        page: SupportsIndex | None = None,
        index: Any = None,
        region: Any = None,
        mpp: float | None = None,
    ) -> Self: ...
    @property
    def source(self) -> Any: ...
    @property
    def options(self) -> dict[str, Any]: ...

@final
class Results:
    """A finished batch. Its arrays own their memory only without `out` and `allocate`."""

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Array | None]: ...
    def __getitem__(self, index: int, /) -> Array | None: ...
    def download(self) -> None: ...
    def geometry(self) -> bytes: ...
    def routes(self) -> list[str | None]: ...
    def stacked(self) -> Array: ...

@final
class Handle:
    """An open file. Once it is closed, all but close() and `closed` raise ValueError."""

    @property
    def closed(self) -> bool: ...
    def close(self) -> None: ...
    def check(self) -> None: ...
    def version(self) -> bytes: ...
    def page_count(self) -> int: ...
    def series_count(self) -> int: ...
    def tag_count(self, page: int, /) -> int: ...
    def tag(self, page: int, position: int, /) -> tuple[int, int, str | None]:
        """Its code, type and name."""

    def tag_bytes(self, page: int, position: int, /) -> bytes:
        """Its values, in this machine's byte order."""

@final
class Writer:
    """Once it has ended, all but abort() raise ValueError."""

    def append(self, block: object, /) -> None: ...
    def append_mask(self, rows: object, /) -> None: ...
    def finish(self) -> None: ...
    def abort(self) -> None: ...

class Part:
    """A series' level or a page, which is a source."""

    def __init__(
        self,
        handle: Handle,
        squeeze: bool,
        series: int | None,
        level: int | None,
        page: int | None,
        mask: bool,
        /,
    ) -> None: ...

def open(
    source: object,
    name: str,
    salvage: bool | None,
    limits: dict[str, Any],
    storage_options: object,
    /,
) -> Handle: ...
def storage(*settings: object) -> object:
    """A wpx_storage for the fields of _storage._Settings."""

def describe(
    part: Part, /
) -> tuple[str, str, str, str, str, tuple[int, ...], tuple[int, ...], int, float]:
    """Compression, kind, name, axes, dtype, shape, chunk shape, level count and downsample."""

def metadata(part: Part, /) -> tuple[dict[str, Any], tuple[Any, ...] | None]:
    """The plain keys, and the fields that _map_metadata turns into further ones."""

def get_transform(part: Part, options: dict[str, Any], /) -> tuple[float, ...]: ...
def read(
    source: object, options: dict[str, Any], out: object, allocate: Allocator | None, /
) -> Any:
    """An Array; None if `out` or `allocate` gave the memory."""

OP_KINDS: dict[str, int]

# The options, `out`, the allocator, `stack`, and whether errors are collected and not raised.
_Request: TypeAlias = tuple[dict[str, Any], object, Allocator | None, bool, bool]
_Outcome: TypeAlias = tuple[Results, dict[int, Exception]]

def read_batch(sources: object, spans: bytes | None, request: _Request, /) -> _Outcome: ...
def read_views(
    sources: object, spans: bytes | None, requests: tuple[_Request, ...], /
) -> list[_Outcome]: ...
def transform(
    arrays: object, stacked: bool, channels_first: bool, request: _Request, /
) -> _Outcome: ...
def read_bytes(
    source: object,
    offset: int,
    size: int,
    device: object,
    stream: object,
    io: object,
    storage_options: object,
    out: object,
    allocate: Allocator | None,
    /,
) -> Any:
    """As read()."""

def encode(
    images: object, form: int, settings: dict[str, Any], allocate: _Allocate | type | None, /
) -> Any:
    """The files of one image (form 0), an iterable (1) or a stacked array (2), as Arrays.

    With the type bytes as `allocate`, those on the host are bytes; with a function, it gives None.
    """

def write(path: bytes, image: object, settings: dict[str, Any], /) -> None: ...
def convert(
    path: bytes, part: Part, options: dict[str, Any], settings: dict[str, Any], /
) -> None: ...
def open_writer(
    path: bytes, shape: tuple[object, ...], dtype: str, settings: dict[str, Any], /
) -> Writer: ...
def info(
    source: object, salvage: bool | None, limits: dict[str, Any], storage_options: object, /
) -> tuple[str, tuple[int, ...], str, str, int, str, int]:
    """The fields of an Info, with the dtype by name."""

def random_region(
    area: tuple[float, float],
    ratio: tuple[float, float],
    seed: SupportsIndex,
    height: int,
    width: int,
    /,
) -> tuple[int, int, int, int]:
    """The (top, left, height, width) that RandomRegions draws with this seed."""

def resolve(device: object, /) -> str:
    """'cpu' or 'cuda:N' for the option `device`, which may be None."""

def wrap(array: object, /) -> Array:
    """Share another library's array, once its queued work has finished."""

def move(array: Array, device: object, /) -> Array:
    """`array` itself if it is on `device`, else a copy there."""

def restore(array: Array, device: object, route: str | None, /) -> Array:
    """A copy on `device` that has `route`."""

def host_interface(array: Array, /) -> dict[str, Any]:
    """NumPy's __array_interface__ for an array on the CPU."""

def stop_when(flag: bytearray, /) -> None:
    """Cancels this thread's library calls once the flag's one byte is not 0."""

def thread_count() -> int: ...
def format_of_name(name: bytes, for_writing: bool = False, /) -> str | None: ...
def scratch_limit() -> int: ...
def set_scratch_limit(size: SupportsIndex, /) -> None: ...
def scratch_size() -> int: ...
def release_scratch() -> None: ...

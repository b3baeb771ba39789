"""The types of arguments, for annotations."""

import mmap
import os
from collections.abc import Sequence
from typing import Any, Literal, Protocol, TypeAlias


class Readable(Protocol):
    def read(self) -> bytes: ...


class ConvertibleToNumPy(Protocol):
    def __array__(self) -> Any: ...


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
    | Readable
)
Device: TypeAlias = str | TorchDevice
Library: TypeAlias = Literal["torch", "cupy", "jax", "numpy"]
Mode: TypeAlias = Literal["L", "RGB", "RGBA"]
Layout: TypeAlias = Literal["HWC", "CHW"]
PerChannel: TypeAlias = float | Sequence[float] | ConvertibleToNumPy

"""Decode JPEG, PNG, TIFF and JPEG 2000 into GPU arrays, and encode the first three from there.

>>> import warpix as wx
>>> image = wx.read("cat.jpg")  # a wx.Array, on the GPU if there is one
>>> tensors = wx.read_batch(paths, mode="RGB", layout="CHW", to="torch")
>>> plane = wx.open("embryo.ome.tif")[17, 0, 40]  # reads only that
>>> data = wx.encode(image, "jpeg", quality=90)
"""

import importlib as _importlib
import typing as _typing

from . import _core
from ._arrays import asarray
from ._batch import Batch
from ._bytes import read_bytes
from ._core import (
    Array,
    Selection,
    Texture,
    release_scratch,
    scratch_limit,
    scratch_size,
    set_scratch_limit,
)
from ._errors import (
    CorruptError,
    DeviceError,
    Error,
    LimitError,
    SalvageWarning,
    SourceError,
    UnsupportedError,
)
from ._file import File, open
from ._geometry import Geometry
from ._info import Info, info
from ._parts import Page, Series
from ._read import read, read_batch
from ._select import select

__version__: str = _core.VERSION

__all__ = [
    "Array",
    "Batch",
    "CorruptError",
    "DeviceError",
    "Error",
    "File",
    "Geometry",
    "Info",
    "LimitError",
    "Page",
    "SalvageWarning",
    "Selection",
    "Series",
    "SourceError",
    "Texture",
    "TiffWriter",
    "UnsupportedError",
    "__version__",
    "asarray",
    "encode",
    "encode_batch",
    "info",
    "open",
    "read",
    "read_batch",
    "read_bytes",
    "release_scratch",
    "scratch_limit",
    "scratch_size",
    "select",
    "set_scratch_limit",
    "to_dask",
    "transform",
    "write",
]


if _typing.TYPE_CHECKING:
    from . import torch as torch
    from ._dask import to_dask
    from ._transform import transform
    from ._write import encode, encode_batch, write
    from ._writer import TiffWriter
else:
    # These load on first use, to keep `import warpix` quick.
    _HOMES = {
        "TiffWriter": "._writer",
        "encode": "._write",
        "encode_batch": "._write",
        "to_dask": "._dask",
        "transform": "._transform",
        "write": "._write",
    }

    def __getattr__(name):
        if name == "torch":
            return _importlib.import_module(".torch", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = found = getattr(_importlib.import_module(_HOMES[name], __name__), name)
        return found

    def __dir__():
        return sorted({*globals(), *_HOMES})

"""The sources that the extension does not take directly, and why some cannot be read."""

import errno
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core, _files, _fsspec_urls, _storage, _storage_values, _urls
from ._arrays import asarray
from ._errors import CorruptError, Error, SourceError, source_error
from ._frameworks import is_instance
from ._lazy import LazyFile
from ._select import whole_source

_DLPACK_HOST_TYPES = (1, 3)  # ordinary and pinned memory


def iterate(sources: Any) -> Iterator[object]:
    """Iterate over a batch's sources, unless they are one source, which may be iterable too."""
    if (
        isinstance(sources, str | os.PathLike | bytes | bytearray | memoryview | _core.Selection)
        or _files.is_file(sources)
        or (getattr(sources, "ndim", None) == 1 and _is_uint8(sources))
    ):
        raise TypeError(
            f"read_batch takes a list of sources, not a single {type(sources).__name__}: "
            "write read_batch([source]) or read(source), or give offsets= and lengths="
        )
    try:
        iterator: Iterator[object] = iter(sources)
    except TypeError:
        raise TypeError(
            f"read_batch takes an iterable of sources, not {type(sources).__name__}"
        ) from None
    return iterator


def path_error(path: str | bytes) -> Error | None:
    """Why `path` cannot name a file, if that is so."""
    text = os.fsdecode(path)
    shown = repr(_urls.public(text))
    if "\0" in text:
        return source_error(errno.EINVAL, f"{shown}: the path holds a NUL character", text)
    try:
        os.fsencode(text)
    except UnicodeError:
        return source_error(errno.EINVAL, f"{shown}: the file system cannot encode this path", text)
    return None


class Resolver:
    """Says how each of one call's URLs is read, with that call's storage options."""

    def __init__(self, options: Any) -> None:
        self._options = {} if options is None else options
        is_dict = isinstance(self._options, Mapping)
        _storage_values.expect(is_dict, "storage_options", "a dict", options)
        self._storages: dict[str, object] = {}
        self._stores = _fsspec_urls.Stores(self._options)
        self._kinds: dict[str, object] = {}

    def admit(self, source: object) -> None:
        """Raises if this source would share secrets with one in another kind of store."""
        if not self._options or not isinstance(source, str):
            return
        if (scheme := _urls.scheme(source)) and scheme not in self._kinds:
            self._kinds[scheme] = _fsspec_urls.kind_of_store(source)
            if len(set(self._kinds.values()) - {None}) > 1:
                _storage.check_shared(self._options)

    def connect(self) -> None:
        """Follows the last `resolve`. No file system of fsspec's sees the options before it."""
        self._stores.connect()

    def resolve(self, path: str | bytes, whole: bool) -> tuple[object, object] | Error:
        """The encoded path and its storage, or what `load` gives. `whole` says that the call needs
        all of the file."""
        if error := path_error(path):
            return error
        text = os.fsdecode(path)
        self.admit(text)
        scheme = _urls.scheme(text)
        if scheme not in _storage.SCHEMES:
            local = text if scheme is None else _fsspec_urls.local_path(text)
            return self._stores.source(text, whole) if local is None else (os.fsencode(local), None)
        if scheme not in self._storages:
            try:
                self._storages[scheme] = _storage.storage(self._options, scheme)
            except SourceError as error:
                return source_error(None, f"{_urls.printable(text)}: {error}", text)
        return os.fsencode(text), self._storages[scheme]


def check_stores(sources: Iterable[object], options: Any) -> None:
    """For sources that share storage options, but are opened by separate calls."""
    resolver = Resolver(options)
    for source in sources if options else ():
        resolver.admit(whole_source(source))


def load(source: Any, index: int, need: _files.Need) -> tuple[object, str | None] | Error:
    """Flat bytes, an Array, a LazyFile or an Unopened, and a name; or this source's own error.

    `index` is -1 outside a batch.
    """
    if isinstance(source, LazyFile):
        return source, None
    if isinstance(source, _core.Selection):
        raise TypeError(
            "a selection serves read(), read_batch() and the Loader; elsewhere, give its .source"
        )
    if source is None and index >= 0:  # a null cell of a table is data, and no wrong argument
        return CorruptError(f"source {index}: it is None, which counts as an empty file")
    # A short cut for batches of tensors, whose __dlpack_device__ takes microseconds.
    on_host = is_instance(source, "torch", "Tensor") and source.is_cpu
    if on_host and source.ndim == 1 and _is_uint8(source):
        return np.ascontiguousarray(source.numpy()), None
    label = f"source {index}" if index >= 0 else "the source"
    if _is_on_gpu(source) or (hasattr(source, "__dlpack__") and not hasattr(source, "__array__")):
        return _encoded(asarray(source), label), None
    if hasattr(source, "shape") and hasattr(source, "dtype"):
        return np.ascontiguousarray(np.asarray(_encoded(source, label))), None
    if _files.is_file(source):
        return _files.load(source, label, need)
    try:
        view = memoryview(source)
    except TypeError:
        several = index < 0 and isinstance(source, list | tuple)
        raise TypeError(
            f"{label} must be a path, bytes, a 1-D uint8 array or a binary file, "
            f"not {type(source).__name__}{'; read_batch() takes several' if several else ''}"
        ) from None
    return view.tobytes(), None


def _encoded(array: Any, label: str) -> Any:
    if len(array.shape) != 1 or not _is_uint8(array):
        raise TypeError(
            f"{label} must be a 1-D uint8 array of encoded bytes, not {array.dtype} of shape "
            f"{tuple(array.shape)}; asarray() takes decoded pixels"
        )
    return array


def _is_uint8(array: object) -> bool:
    return str(getattr(array, "dtype", None)).removeprefix("torch.") == "uint8"


def _is_on_gpu(source: Any) -> bool:
    if hasattr(source, "__dlpack_device__"):
        return source.__dlpack_device__()[0] not in _DLPACK_HOST_TYPES
    return hasattr(source, "__cuda_array_interface__")


def gpu_of(source: Any) -> str | None:
    """The GPU that holds the source's bytes, if one does."""
    source = whole_source(source)
    if isinstance(source, bytes | str):
        return None
    if isinstance(source, _core.Part):
        source = source._opened.origin()  # type: ignore[attr-defined]
    if not _is_on_gpu(source):
        return None
    if hasattr(source, "__dlpack_device__"):
        return f"cuda:{source.__dlpack_device__()[1]}"
    return asarray(source).device


def peek(sources: Any) -> tuple[object, Any]:
    """A batch's first source or None, and what to use in place of `sources`."""
    if type(sources) in (list, tuple):
        return sources[0] if sources else None, sources
    rest = iterate(sources)
    first = list(itertools.islice(rest, 1))
    return first[0] if first else None, itertools.chain(first, rest)


def spans(offsets: object, lengths: object) -> bytes:
    """The rows (offset, length), in int64. The extension checks them against the buffer."""
    if offsets is None or lengths is None:
        raise TypeError("give offsets and lengths together")
    starts, sizes = _integers(offsets, "offsets"), _integers(lengths, "lengths")
    if len(starts) != len(sizes):
        raise ValueError(f"there are {len(starts)} offsets for {len(sizes)} lengths")
    return np.stack((starts, sizes), axis=1).tobytes()


def _integers(values: Any, name: str) -> NDArray[np.int64]:
    if hasattr(values, "tolist") and not isinstance(values, np.ndarray):
        values = values.tolist()
    elif _is_on_gpu(values):
        values = asarray(values)
    array = np.asarray(values)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise TypeError(
            f"{name} must be a list or a 1-D array of integers, not {array.dtype} of shape "
            f"{array.shape}"
        )
    if array.dtype == np.uint64:
        array = array.clip(max=np.iinfo(np.int64).max)
    return array.astype(np.int64)

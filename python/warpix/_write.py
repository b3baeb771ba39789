"""encode(), encode_batch() and write()."""

import errno
import io
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal, Unpack, overload

from . import (
    _checks,
    _core,
    _dask_write,
    _map_metadata,
    _masked,
    _pixels,
    _settings,
    _sources,
    _targets,
)
from ._batch import Batch
from ._destination import Destination
from ._errors import source_error, warn_of_omission
from ._frameworks import is_instance
from ._parts import Part
from ._settings import Settings
from ._types import Device, Format, Library, StorageOptions, Writable, WriteOptions

_ONE, _SEVERAL, _STACKED = range(3)
_COPY_BYTES = 8 << 20


@overload
def encode(
    array: object,
    format: Format,
    *,
    device: Literal["cpu"] | None = None,
    to: None = None,
    **options: Unpack[WriteOptions],
) -> bytes: ...
@overload
def encode(
    array: object,
    format: Format,
    *,
    device: Device | None = None,
    to: Library | None = None,
    **options: Unpack[WriteOptions],
) -> Any: ...
def encode(
    array: object,
    format: Format,
    *,
    device: Device | None = None,
    to: Library | None = None,
    **options: Unpack[WriteOptions],
) -> Any:
    """Encode an array as a whole file, and return its bytes. A JPEG is byte for byte Pillow's.

    Args:
        array: Any array on a GPU or the host, with any strides, or a Pillow image. It is read after
            the work that its library has queued.
        format: "jpeg", "png" or "tiff".
        device: With "cuda" the bytes stay on the GPU, as a 1-D uint8 array. With "cpu" an array on
            the host is encoded there.
        to: Return a 1-D "torch", "cupy", "jax" or "numpy" array.
        stream: Read the array only after the work that is queued on this CUDA stream.
        fallback: False demands the GPU kernels, and is an error where they cannot run.
        axes, layout: tifffile's letters, such as "TZYX"; or "HWC" or "CHW". By default a last axis
            of 3 or 4 is colour, and all else is grey pages.
        metadata: A dict like File.metadata. A JPEG or PNG gets only its ICC profile. Our own and
            rioxarray's DataArrays bring theirs.
        icc_profile: Its bytes.

    For JPEG and PNG:
        value_range: (low, high), the values that become the 8-bit samples 0 and 255. The array may
            then have any real dtype, such as a model's floats.
        exif, dpi, comment: As Pillow's for a JPEG.

    For JPEG, as in Pillow:
        quality, subsampling, optimize, restart_marker_blocks and restart_marker_rows. The first
        three also serve a TIFF with compression="jpeg".

    For PNG:
        compress_level: Deflate's level on the CPU.
        colormap: A palette for one channel of uint8, as for TIFF.

    For TIFF, as in tifffile:
        compression, compressionargs, predictor, tile, rowsperstrip, bigtiff, resolution,
        resolutionunit, photometric, planarconfig, extrasamples, colormap, description, extratags,
        ome and imagej. And:
        cog: Write a Cloud-Optimized GeoTIFF.
        mask: A map's mask band: (H, W) of bool or uint8, which is 0 where there is no data.
        name: The series' name.
        levels: How many a pyramid has, with the full size; or "all", until one tile holds a level.
        reduction: How a level is made from the one before: "mean" or "nearest".

    Raises:
        warpix.Error: The format cannot hold the array, or the GPU failed.
        TypeError, ValueError: An argument is wrong.
    """
    array, settings = _prepare(array, _settings.format_of(format), {**options, "device": device})
    if isinstance(array, Part):
        _warn_of_lost_place(array, options)
    return _encode(_with_axes(array, settings), _ONE, settings, to)[0]


def encode_batch(
    arrays: Iterable[object] | object,
    format: Format,
    *,
    device: Device | None = None,
    to: Library | None = None,
    **options: Unpack[WriteOptions],
) -> list[Any]:
    """Encode many arrays, of any sizes, as a file each. This is far faster than encode() in a loop.

    `arrays` is any iterable of what encode() takes, a Batch, or one (N, ...) array. The options
    are those of encode(), and apply to every image.
    """
    settings = _settings.parse(_settings.format_of(format), {**options, "device": device})
    if isinstance(arrays, Batch):
        arrays = list(arrays) if arrays.stacked is None or arrays.errors else arrays.stacked
    # The first image stands for all.
    first = arrays[0] if isinstance(arrays, list | tuple) and arrays else arrays
    _warn_of_lost_place(first, options)
    if _pixels.is_array(arrays):
        return _encode(_pixels.unwrap(arrays), _STACKED, settings, to)
    if isinstance(arrays, str | bytes) or not hasattr(arrays, "__iter__"):
        raise _checks.wrong_type("encode_batch's images", "an iterable or one array", arrays)
    return _encode(arrays, _SEVERAL, settings, to)


def _prepare(
    image: Any, format: int, options: Mapping[str, Any], name: str = ""
) -> tuple[Any, Settings]:
    """A DataArray of a map, and a masked array, bring options of their own."""
    if is_instance(image, "xarray", "DataArray"):
        from . import _from_xarray

        if _from_xarray.is_map(image) and format == _settings.TIFF:
            image, options = _from_xarray.prepare(
                image, options, _settings.is_hyperstack(options, name)
            )
        elif _from_xarray.is_placed(image):
            warn_of_omission(
                "the georeferencing is left out: the DataArray has no dimensions y and x"
                if format == _settings.TIFF
                else "only a TIFF holds the georeferencing"
            )
    settings = _settings.parse(format, options, name)
    if is_instance(image, "numpy.ma", "MaskedArray") and format == _settings.TIFF:
        has_bands = not _settings.is_hyperstack(options, name)
        image = _masked.prepare(image, options.get("metadata") or {}, settings, has_bands)
    return image, settings


def _warn_of_lost_place(image: Any, options: Mapping[str, Any]) -> None:
    if isinstance(image, Part):
        is_placed = bool(image.metadata.keys() & _map_metadata.PLACE_KEYS)
    elif is_instance(image, "xarray", "DataArray"):
        from . import _from_xarray

        is_placed = _from_xarray.is_placed(image)
    else:
        return
    if is_placed and options.get("metadata") is None:
        warn_of_omission("the georeferencing is left out; write() keeps it, in a file object too")


def _with_axes(image: Any, settings: Settings) -> Any:
    """What knows its axes says so, unless the options do."""
    axes = None
    if is_instance(image, "PIL.Image", "Image") and image.mode == "LA":
        axes = "YXS"
        settings.setdefault("extrasamples", _settings.STRAIGHT_ALPHA)
    elif is_instance(image, "xarray", "DataArray"):
        letters = "".join(str(dim).upper() if len(str(dim)) == 1 else "?" for dim in image.dims)
        axes = letters if re.fullmatch("[TZC]*(S?YX|YX[SC])", letters) else None
    elif isinstance(image, Part):
        part, image = image, image.read(to=None)
        axes = part.axes if part.shape == image.shape else None
    if axes and "layout" not in settings:
        settings.setdefault("axes", axes)
    return _pixels.unwrap(image)


def _encode(images: Any, form: int, settings: Settings, to: object) -> list[Any]:
    if to is None:
        files = _core.encode(images, form, settings, bytes)
        return files if isinstance(files, list) else list(files)

    device, stream = settings.get("device"), settings.get("stream")
    if device is None and to != "numpy":
        first, images = _sources.peek(images) if form == _SEVERAL else (images, images)
        device = _sources.gpu_of(first)
    target = _targets.choose(to, device, stream, settings.get("fallback", True))
    if isinstance(target, _targets.Converter):
        if to == "jax":
            settings["device"] = _core.resolve(target.device)
        return [target.convert(file) for file in _core.encode(images, form, settings, None)]
    with ExitStack() as scope:
        if stream is not None:
            # The producer's stream is the current one, which `target` is about to change.
            images = _finished(images, form)
        target.enter(scope)
        settings |= {"device": target.device, "stream": target.stream}
        _core.encode(images, form, settings, target.allocate)
    return [target.arrays[index] for index in range(len(target.arrays))]


def _finished(images: Any, form: int) -> object:
    if form == _SEVERAL:
        return [_pixels.finished(image, index) for index, image in enumerate(images)]
    return _pixels.finished(images, -1)


def write(
    path: str | bytes | os.PathLike[Any] | Writable,
    data: object,
    *,
    format: Format | None = None,
    device: Device | None = None,
    storage_options: StorageOptions | None = None,
    **options: Unpack[WriteOptions],
) -> None:
    """Write a file, which appears under its name only when it is complete.

    Args:
        path: A path, a binary file object, or a URL that fsspec can write, such as s3://.
        data: What encode() takes; or a Dask array or an open file, series, level or page, from
            which a TIFF is written in bounded memory. The latter keep their axes, metadata,
            tiles and pyramid, but not their compression.
        format: "jpeg", "png" or "tiff". Default: by the extension. A ".ome.tif" implies ome=True.
        device: Where arrays on the host are encoded. Default: the current GPU, else the CPU.
        storage_options: As in read().
        options: Those of encode().
    """
    file: Any = path if hasattr(path, "write") else None
    if isinstance(file, io.TextIOBase):
        raise TypeError("the file is open for text; open it with 'wb'")
    to = Destination(path, storage_options) if file is None else None
    name = to.name if to else _name_of(file)
    data, settings = _prepare(
        data, _settings.format_of(format, name), {**options, "device": device}, name
    )
    if not isinstance(data, Part):
        data = _with_axes(data, settings)

    if to:
        try:
            if isinstance(data, Part) and to.replaces(data._opened.origin()):
                settings["replaces_source"] = True
            _write_path(to.path, data, settings)
            to.commit()
        finally:
            to.discard()
    elif isinstance(data, Part) or _is_streamed(data, settings):
        import tempfile  # slow to import

        with tempfile.TemporaryDirectory() as folder:
            _write_path(str(whole := Path(folder, "image")), data, settings)
            with whole.open("rb") as source:
                while content := source.read(_COPY_BYTES):
                    _write_all(file, content)
    else:
        (encoded,) = _core.encode(data, _ONE, settings, bytes)
        _write_all(file, encoded if isinstance(encoded, bytes) else encoded.numpy().tobytes())


def _name_of(file: object) -> str:
    name = getattr(file, "name", None) or getattr(file, "path", None)
    return os.fsdecode(name) if isinstance(name, str | bytes | os.PathLike) else ""


def _is_streamed(data: object, settings: Settings) -> bool:
    return settings["format"] == _settings.TIFF and is_instance(data, "dask.array", "Array")


def _write_path(path: str, data: Any, settings: Settings) -> None:
    if isinstance(data, Part):
        reading = data._options({"device": settings["device"]} if "device" in settings else {})
        _core.convert(os.fsencode(path), data, reading, settings)
    elif _is_streamed(data, settings):
        _dask_write.write(path, data, settings)
    else:
        _core.write(os.fsencode(path), data, settings)


def _write_all(file: Any, data: bytes) -> None:
    """A raw file may take only a part; some other files do not say how much they took."""
    done = 0
    while done < len(data):
        count = file.write(memoryview(data)[done:] if done else data)
        if count == 0 or (count is None and isinstance(file, io.RawIOBase)):
            raise source_error(errno.EIO, f"the file took only {done} of {len(data)} bytes")
        done = done + count if isinstance(count, int) else len(data)

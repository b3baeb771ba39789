"""read() and read_batch()."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import Any, Literal, SupportsIndex, TypeVar, Unpack, overload

from numpy.typing import NDArray

from . import _core, _sources, _targets
from ._batch import Batch, Rows
from ._errors import NoMemoryError
from ._options import shortcut
from ._types import (
    Bounds,
    Colour,
    ConvertibleToNumPy,
    Device,
    Index,
    Integers,
    Interpolation,
    Io,
    Layout,
    Library,
    Mode,
    Options,
    Other,
    PerChannel,
    PerSource,
    RandomRegions,
    Region,
    Size,
    Source,
    StorageOptions,
)

_Out = TypeVar("_Out")


def _read(source: object, options: dict[str, Any]) -> Any:
    """read(). The arguments that `options` lacks have their defaults."""
    out = options.get("out")
    if options.get("to") is None:
        array = _core.read(source, options, out, None)
        return array if out is None else out

    target, _ = _target([source], options)
    if isinstance(target, _targets.Converter):
        return target.convert(_core.read(source, _aim(options, target), None, None))
    with ExitStack() as scope:
        target.enter(scope)
        _core.read(source, _aim(options, target), None, target.allocate)
    return target.arrays[0]


def _read_batch(sources: object, options: dict[str, Any]) -> Batch:
    """read_batch(). The arguments that `options` lacks have their defaults."""
    on_error = options.get("on_error", "raise")
    collect = on_error == "collect"
    if not collect and on_error != "raise":
        raise ValueError(f"on_error must be 'raise' or 'collect', not {on_error!r}")
    offsets, lengths = options.get("offsets"), options.get("lengths")
    spans = None if offsets is None and lengths is None else _sources.spans(offsets, lengths)
    out, stack = options.get("out"), options.get("stack", False)
    if options.get("to") is None:
        results, errors = _core.read_batch(sources, spans, options, out, None, stack, collect)
        if out is None:
            return Batch(results, errors, results.stacked() if stack else None, results.routes)
        return Batch(Rows(out, len(results), errors), errors, out, results.routes)

    if spans is None:
        target, sources = _target(sources, options)
    else:
        target, _ = _target([sources], options)
    if isinstance(target, _targets.Converter):
        return _read_and_convert(sources, spans, options, target, stack, collect)
    return _read_into_allocated(sources, spans, options, target, stack, collect)


def _target(
    sources: Any, options: dict[str, Any]
) -> tuple[_targets.Converter | _targets.Allocator, Any]:
    get = options.get
    return _targets.for_sources(
        sources, options["to"], get("out"), get("device"), get("stream"), get("fallback", True)
    )


def _aim(
    options: dict[str, Any], target: _targets.Converter | _targets.Allocator
) -> dict[str, Any]:
    """Point the options at the target's device and stream. Each call has a dict of its own."""
    options["device"], options["stream"] = target.device, target.stream
    return options


def _read_and_convert(
    sources: object,
    spans: bytes | None,
    options: dict[str, Any],
    target: _targets.Converter,
    stack: bool,
    collect: bool,
) -> Batch:
    results, errors = _core.read_batch(
        sources, spans, _aim(options, target), None, None, stack, collect
    )
    routes = results.routes()  # lets go of `results`, whose memory may have been copied
    if stack:
        stacked = target.convert(results.stacked())
        return Batch(Rows(stacked, len(results), errors), errors, stacked, routes.copy)
    items: list[Any] = []
    for index, array in enumerate(results):
        try:
            items.append(None if array is None else target.convert(array))
        except MemoryError as cause:
            if not collect:
                raise
            items.append(None)
            errors[index], routes[index] = NoMemoryError(f"source {index}: {cause}"), None
    return Batch(items, dict(sorted(errors.items())), None, routes.copy)


def _read_into_allocated(
    sources: object,
    spans: bytes | None,
    options: dict[str, Any],
    target: _targets.Allocator,
    stack: bool,
    collect: bool,
) -> Batch:
    with ExitStack() as scope:
        target.enter(scope)
        results, errors = _core.read_batch(
            sources, spans, _aim(options, target), None, target.allocate, stack, collect
        )
        if stack and len(errors) == len(results):
            blank = results.stacked()
            target.ensure_stack(blank.shape, blank.dtype.name)
    if stack:
        stacked = target.arrays[_targets.STACKED]
        return Batch(Rows(stacked, len(results), errors), errors, stacked, results.routes)
    items = [None if index in errors else target.arrays[index] for index in range(len(results))]
    return Batch(items, errors, None, results.routes)


@overload
def read(
    source: Source, *, to: None = None, out: None = None, **options: Unpack[Options]
) -> _core.Array: ...
@overload
def read(source: Source, *, to: Literal["numpy"], **options: Unpack[Options]) -> NDArray[Any]: ...
@overload
def read(source: Source, *, to: Library | None, **options: Unpack[Options]) -> Any: ...
@overload
def read(source: Source, *, out: _Out, **options: Unpack[Options]) -> _Out: ...
@shortcut(_read)
def read(
    source: Source,
    *,
    device: Device | None = None,
    to: Library | None = None,
    out: object = None,
    stream: object = None,
    series: SupportsIndex | None = None,
    level: SupportsIndex | None = None,
    index: Index = None,
    page: SupportsIndex | None = None,
    orient: bool = False,
    background: Colour | None = None,
    mode: Mode | None = None,
    full_depth: bool = False,
    region: Region | None = None,
    bounds: Bounds | None = None,
    mpp: float | None = None,
    fill: float | None = None,
    resize: Size | None = None,
    interpolation: Interpolation | None = None,
    center_crop: Size | None = None,
    flip: bool = False,
    pillow_version: str | None = None,
    dtype: object = None,
    scale: bool | float | None = None,
    mean: PerChannel | None = None,
    std: PerChannel | None = None,
    layout: Layout | None = None,
    salvage: bool | None = None,
    max_pixels: int | None = _core.MAX_PIXELS,
    max_scans: int | None = _core.MAX_SCANS,
    max_pages: int | None = _core.MAX_PAGES,
    max_tags: int | None = _core.MAX_TAGS,
    max_metadata_bytes: int | None = _core.MAX_METADATA_BYTES,
    fallback: bool = True,
    other: Other | None = None,
    io: Io | None = None,
    storage_options: StorageOptions | None = None,
) -> Any:
    """Decode one image, and return it finished: no stream has to wait for it.

    Without options the pixels, dtype and shape are those of `np.asarray(PIL.Image.open(source))`
    for a JPEG, PNG or WebP, and of `tifffile.imread(source)` for a TIFF.

    Args:
        source: A path, a URL, bytes, a 1-D uint8 array on the host or a GPU, a binary file, an
            open file, series, level or page, or what select() makes of one of these.
        device: "cuda", "cuda:1", "cpu" or a torch.device. Default: that of `out`, else that of a
            source on a GPU, else the current GPU, else the CPU.
        to: Return a "torch", "cupy", "jax" or "numpy" array in place of a warpix.Array.
        out: Fill and return this array, which may be strided.
        stream: Write the result only after the work that is queued on this CUDA stream.
        series: Which of the file's arrays. Default: the first.
        level: Which level of its pyramid. Default: the full size.
        index: Integers, slices, ..., None and one list, as in NumPy. Only what they touch is read.
        page: In place of those three: one top-level TIFF page, negative from the end.
        orient: Apply the EXIF or TIFF orientation.
        background: Lay transparent pixels on this grey level or (red, green, blue), from 0 to 255,
            as Pillow's alpha_composite does. Implies mode="RGB".
        mode: Convert to "L", "RGB" or "RGBA", as Pillow does, or take a JPEG's luma with "Y".
        full_depth: A 16-bit PNG with colour or alpha gives uint16, not Pillow's high bytes.
        region: (top, left, height, width), in the pixels of the level.
        bounds: In its place: (left, bottom, right, top) in a map's coordinates. The region covers
            them and, without `fill`, ends at the image's edges.
        mpp: Give this many microns per pixel, from the coarsest level that is fine enough. A
            region's top and left stay in the pixels of `level`, and its size is the result's.
        fill: The value outside the image, and in a slide's absent tiles. Without it, a region
            must lie inside.
        resize: To (height, width), or the shorter side to an integer, exactly as Pillow does.
        interpolation: "bilinear" (the default), "bicubic", "lanczos" or "nearest".
        center_crop: Then keep the middle: one side, or (height, width). Zeros pad a smaller image.
        flip: Then mirror left to right.
        pillow_version: The Pillow whose resizing to match, such as "12.3". Default: the installed.
        dtype: Default: that of `out`, else float32 when scaling, else the file's.
        scale: True divides by the largest sample value (255 for 8 bits); a number multiplies.
        mean: Then subtract this: one number, or one per channel. Implies scale=True.
        std: Then divide by this, likewise.
        layout: "HWC" or "CHW". The channel axis is then there even for one channel.
        salvage: True returns what a damaged file still holds, with a SalvageWarning. None does so
            only for damage that Pillow or tifffile reads past, and False never.
        max_pixels: Refuse a larger image or page. None lifts this limit, and each of the next four.
        max_scans: Refuse a progressive file with more scans. Unless it is given, a large image may
            have fewer.
        max_pages: Refuse a TIFF with more pages. An open file keeps this limit and the next two as
            open() had them.
        max_tags: Refuse a TIFF page with more tags.
        max_metadata_bytes: Refuse a larger description, profile or other tag of a TIFF.
        fallback: False demands the GPU kernels, and is an error where they cannot run.
        other: What reads the formats that we do not: "pillow", or a function from a file's bytes to
            an (H, W) or (H, W, C) array or a Pillow image. The result takes the same steps. Threads
            may call a function side by side. It gets PNG, JPEG 2000 and WebP files too, and may
            return None to leave one to warpix.
        io: How files reach the GPU: "cufile", or "posix" for pinned memory. Default: cuFile where
            it does DMA.
        storage_options: Credentials, endpoint, headers and retries for URLs, named as in s3fs.

    Raises:
        warpix.Error: The image could not be read.
        TypeError, ValueError: An argument is wrong.
    """
    return _read(source, dict(locals()))


@shortcut(_read_batch)
def read_batch(
    sources: Iterable[Source | None] | Source,
    *,
    offsets: Integers | None = None,
    lengths: Integers | None = None,
    on_error: Literal["raise", "collect"] = "raise",
    stack: bool = False,
    device: Device | None = None,
    to: Library | None = None,
    out: object = None,
    stream: object = None,
    series: SupportsIndex | None = None,
    level: PerSource | None = None,
    index: Index = None,
    page: PerSource | None = None,
    orient: bool = False,
    background: Colour | None = None,
    mode: Mode | None = None,
    full_depth: bool = False,
    region: Region | Sequence[Region | None] | RandomRegions | None = None,
    bounds: Bounds | Sequence[Bounds | None] | None = None,
    mpp: float | Sequence[float | None] | ConvertibleToNumPy | None = None,
    fill: float | None = None,
    resize: Size | Sequence[Size | None] | None = None,
    interpolation: Interpolation | Sequence[Interpolation | None] | None = None,
    center_crop: Size | Sequence[Size | None] | None = None,
    flip: bool | Sequence[bool | None] | ConvertibleToNumPy = False,
    pillow_version: str | None = None,
    dtype: object = None,
    scale: bool | float | None = None,
    mean: PerChannel | None = None,
    std: PerChannel | None = None,
    layout: Layout | None = None,
    salvage: bool | None = None,
    max_pixels: int | None = _core.MAX_PIXELS,
    max_scans: int | None = _core.MAX_SCANS,
    max_pages: int | None = _core.MAX_PAGES,
    max_tags: int | None = _core.MAX_TAGS,
    max_metadata_bytes: int | None = _core.MAX_METADATA_BYTES,
    fallback: bool = True,
    other: Other | None = None,
    io: Io | None = None,
    storage_options: StorageOptions | None = None,
) -> Batch:
    """Decode many images, of any sizes, at once. This is far faster than read() in a loop.

    Args:
        sources: Any iterable of what read() takes; or one buffer, on the host or a GPU, with:
        offsets, lengths: Where each file lies in that buffer, as lists or arrays.
        on_error: "raise" raises the error of the first source that fails. "collect" decodes the
            others, and keeps the errors in Batch.errors.
        stack: Decode into one (N, ...) array, Batch.stacked. An image of another shape than the
            first sound one fails, and failed slots are zero.
        out: An (N, ...) array to fill, which becomes Batch.stacked.

    The other options are those of read(), and apply to every image. `level`, `page`, `region`,
    `bounds`, `mpp`, `resize`, `interpolation`, `center_crop` and `flip` also take a list or an
    array with one value per source; a tuple is one value. A selection's own options go before the
    call's.
    """
    return _read_batch(sources, dict(locals()))

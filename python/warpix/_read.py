"""read() and read_batch()."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, Literal, SupportsIndex, TypeVar, Unpack, overload

from numpy.typing import NDArray

from . import _core, _sources, _targets
from ._batch import Batch
from ._delivery import Delivery, aim, target_for
from ._options import STEPS, shortcut
from ._types import (
    BatchOptions,
    Bounds,
    Colour,
    ConvertibleToNumPy,
    Device,
    Fill,
    Index,
    Integers,
    Interpolation,
    Io,
    Layout,
    Library,
    Mode,
    Ops,
    Options,
    Other,
    Pad,
    PadAt,
    PerChannel,
    PerSource,
    RandomRegions,
    Region,
    Resize,
    Rounding,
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

    target, _ = target_for([source], options)
    if isinstance(target, _targets.Converter):
        return target.convert(_core.read(source, aim(options, target), None, None))
    with ExitStack() as scope:
        target.enter(scope)
        _core.read(source, aim(options, target), None, target)
    return target.arrays[0]


def _read_batch(sources: object, options: dict[str, Any]) -> Any:
    """read_batch(). The arguments that `options` lacks have their defaults."""
    offsets, lengths = options.get("offsets"), options.get("lengths")
    spans = None if offsets is None and lengths is None else _sources.spans(offsets, lengths)
    if options.get("views") is not None:
        return _read_views(sources, spans, options)
    delivery = Delivery(options)
    if options.get("to") is None:
        return delivery.batch(*_core.read_batch(sources, spans, delivery.request()))
    with ExitStack() as scope:
        sources = delivery.choose_target(sources, spans is not None, scope)
        return delivery.batch(*_core.read_batch(sources, spans, delivery.request()))


def _view_options(view: Any, options: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(view, Mapping):
        raise TypeError(f"views must be a list of dicts of options, and holds {view!r}")
    if wrong := view.keys() - STEPS - {"stack", "out"}:
        name = min(map(str, wrong))
        advice = "; give it to read_batch()" if name in BatchOptions.__annotations__ else ""
        raise TypeError(f"a view has no option {name!r}{advice}")
    return {**options, **view}


def _read_views(sources: object, spans: bytes | None, options: dict[str, Any]) -> list[Batch]:
    views = options["views"]
    if not isinstance(views, list | tuple) or not views:
        raise TypeError(f"views must be a list of one or more dicts of options, not {views!r}")
    if options.get("out") is not None:
        raise ValueError("with views, each view has its own out")
    deliveries = [Delivery(_view_options(view, options)) for view in views]
    with ExitStack() as scope:
        for delivery in deliveries:
            sources = delivery.choose_target(sources, spans is not None, scope)
        outcomes = _core.read_views(sources, spans, tuple(d.request() for d in deliveries))
        return [d.batch(*outcome) for d, outcome in zip(deliveries, outcomes, strict=True)]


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
    fill: Fill | None = None,
    resize: Resize | None = None,
    fit: Size | None = None,
    interpolation: Interpolation | None = None,
    center_crop: Size | None = None,
    crop_rounding: Rounding | None = None,
    flip: bool = False,
    ops: Ops | None = None,
    pad: Pad | None = None,
    pad_at: PadAt | None = None,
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
            must lie inside. For `pad`, it may be a colour.
        resize: To (height, width), or the shorter side to an integer, exactly as Pillow does.
            A function gets each image's height and width, and returns the new ones.
        fit: In its place: to the largest size within (height, width), as ImageOps.contain.
        interpolation: "bilinear" (the default), "bicubic", "lanczos" or "nearest".
        center_crop: Then keep the middle: one side, or (height, width). Zeros pad a smaller image.
        crop_rounding: Its offsets round to "even", as in torchvision, or "down", as in transformers.
        flip: Then mirror left to right.
        ops: Then these steps, exactly as Pillow's, such as (("contrast", 1.4), ("blur", 0.8)).
        pad: Then add a border of `fill`, up to (height, width).
        pad_at: Where the image lies within that: "center" (the default) or "top_left".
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


@overload
def read_batch(
    sources: Iterable[Source | None] | Source,
    *,
    views: None = None,
    **options: Unpack[BatchOptions],
) -> Batch: ...
@overload
def read_batch(
    sources: Iterable[Source | None] | Source,
    *,
    views: Sequence[Mapping[str, Any]],
    **options: Unpack[BatchOptions],
) -> list[Batch]: ...
@shortcut(_read_batch)
def read_batch(
    sources: Iterable[Source | None] | Source,
    *,
    offsets: Integers | None = None,
    lengths: Integers | None = None,
    on_error: Literal["raise", "collect"] = "raise",
    stack: bool = False,
    views: Sequence[Mapping[str, Any]] | None = None,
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
    fill: Fill | None = None,
    resize: Resize | Sequence[Resize | None] | None = None,
    fit: Size | Sequence[Size | None] | None = None,
    interpolation: Interpolation | Sequence[Interpolation | None] | None = None,
    center_crop: Size | Sequence[Size | None] | None = None,
    crop_rounding: Rounding | Sequence[Rounding | None] | None = None,
    flip: bool | Sequence[bool | None] | ConvertibleToNumPy = False,
    ops: Ops | Sequence[Ops | None] | None = None,
    pad: Pad | Sequence[Pad | None] | None = None,
    pad_at: PadAt | Sequence[PadAt | None] | None = None,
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
    """Decode many images, of any sizes, at once. This is far faster than read() in a loop.

    Args:
        sources: Any iterable of what read() takes; or one buffer, on the host or a GPU, with:
        offsets, lengths: Where each file lies in that buffer, as lists or arrays.
        on_error: "raise" raises the error of the first source that fails. "collect" decodes the
            others, and keeps the errors in Batch.errors.
        stack: Decode into one (N, ...) array, Batch.stacked. An image of another shape than the
            first sound one fails, and failed slots are zero.
        out: An (N, ...) array to fill, which becomes Batch.stacked.
        views: Decode once, and return a list with a Batch for each of these dicts of options. They
            may hold `stack`, `out`, and all options from `region` on that apply to decoded pixels.

    The other options are those of read(), and apply to every image. `level`, `page`, `region`,
    `bounds`, `mpp` and the options from `resize` to `pad_at` also take a list with one value per
    source; a tuple is one value. pad="batch" pads to the largest height and width. A
    selection's own options go before the call's.
    """
    return _read_batch(sources, dict(locals()))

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
            open file, series, level or page, or what select() makes of one of these. A data:
            URL is in base64 or percent-encoded; a file of that very name goes first.
        device: "cuda", "cuda:1", "cpu" or a torch.device. Default: that of `out`, else that of a
            source on a GPU, else the current GPU, else the CPU. If a GPU is there but unusable,
            the default gives one RuntimeWarning per process that says why.
        to: Return a "torch", "cupy", "jax" or "numpy" array in place of a warpix.Array.
        out: Fill and return this array, which may be strided. Not together with `to`. Read-only,
            broadcast and JAX arrays are refused. A failed read of a whole JPEG leaves it as it
            was; any other may have written a part of it.
        stream: Write the result only after the work that is queued on this CUDA stream: a
            PyTorch or CuPy stream, an object with `__cuda_stream__`, or a handle, where 0 is the
            legacy default stream. A result in host memory waits for no stream.
        series: Which of the file's arrays. Default: the first. To count from the end, use open().
        level: Which level of its pyramid. Default: the full size.
        index: Integers, slices, ..., None and one list, as in NumPy. Only what they touch is read.
        page: In place of those three: one top-level TIFF page, negative from the end.
        orient: Apply the EXIF or TIFF orientation.
        background: Lay transparent pixels on this grey level or (red, green, blue), from 0 to 255,
            at any depth, as Pillow's alpha_composite does. Implies mode="RGB".
        mode: Convert to "L", "RGB" or "RGBA", as Pillow does, or take a JPEG's luma with "Y".
        full_depth: A 16-bit PNG with colour or alpha gives uint16, not Pillow's high bytes.
        region: (top, left, height, width), in the pixels of the level.
        bounds: In its place: (left, bottom, right, top) in a map's coordinates. The region covers
            them and, without `fill`, ends at the image's edges.
        mpp: Give this many microns per pixel, from the coarsest level that is fine enough. A
            region's top and left stay in the pixels of `level`, and its size is the result's.
        fill: The value outside the image, and in a slide's absent tiles. Without it, a region
            must lie inside. An integer dtype saturates it. For `pad`, it may be a colour.
        resize: To (height, width), or the shorter side to an integer, exactly as Pillow does.
            A function gets each image's height and width, and returns the new ones.
        fit: In its place: to the largest size within (height, width), as ImageOps.contain.
        interpolation: "bilinear" (the default), "bicubic", "lanczos" or "nearest".
        center_crop: Then keep the middle: one side, or (height, width). Zeros pad a smaller image.
        crop_rounding: Its offsets round to "even", as in torchvision, or "down", as in
            transformers.
        flip: Then mirror left to right.
        ops: Then these steps, exactly as Pillow's, such as (("contrast", 1.4), ("blur", 0.8)).
        pad: Then add a border of `fill`, up to (height, width).
        pad_at: Where the image lies within that: "center" (the default) or "top_left".
        pillow_version: The Pillow whose resizing to match, such as "12.3". Default: the installed.
        dtype: An integer type, float16, bfloat16, float32 or float64, as a name or a NumPy, PyTorch
            or JAX type. Default: that of `out`, else float32 when scaling, else the file's.
            Arithmetic is in float32, and casts to integers round and saturate.
        scale: True divides by the largest sample value (255 for 8 bits); a number multiplies.
        mean: Then subtract this: one number, or one per channel for up to 512. Implies scale=True.
        std: Then divide by this, likewise.
        layout: "HWC" or "CHW". The channel axis is then there even for one channel, and other axes
            lead. It is the axis S or, without one, C.
        salvage: True returns what a damaged file still holds, with a SalvageWarning. None does so
            only for damage that Pillow or tifffile reads past, and False never.
        max_pixels: Refuse a larger image or page. None lifts this limit, and each of the next four.
        max_scans: Refuse a progressive file with more scans. Unless it is given, a large image may
            have fewer.
        max_pages: Refuse a TIFF with more pages. An open file keeps this limit and the next two as
            open() had them.
        max_tags: Refuse a TIFF page with more tags.
        max_metadata_bytes: Refuse a larger description, profile or other tag of a TIFF.
        fallback: False demands the GPU kernels. A file that they do not decode is then an
            UnsupportedError, and a missing GPU a DeviceError. It has no effect with device="cpu".
        other: What reads the formats that warpix does not: "pillow", or a function as described
            below. The result takes the same steps, and has the route "cpu".
        io: How files reach the GPU: "cufile", or "posix" for pinned memory. Default: cuFile where
            it does DMA.
        storage_options: Credentials, endpoint, headers and retries for URLs, named as in s3fs.

    Raises:
        warpix.Error: The image could not be read.
        TypeError, ValueError: An argument is wrong.

    A function as `other` gets the bytes of each file that would be an UnsupportedError. It also
    gets each PNG, JPEG 2000 and WebP file, and each TIFF with PNG compression. It returns one of:

    - An (H, W) or (H, W, C) array of any dtype. 2 channels are grey and alpha, and 4 are RGBA.
    - A Pillow image. Palette, CMYK and similar modes become RGB, or RGBA if they have
      transparency, and "1" becomes "L". A 16-bit PGM is uint16. `orient` follows its EXIF.
    - None, to have warpix read the file if it can.

    It is not asked about a damaged JPEG or TIFF, a file that only fallback=False refuses, an open
    file, a read with `mpp`, or any series, level or page but the first. It gets a selection of a
    TIFF or JPEG 2000 file only if warpix cannot read that.

    Several threads may call it at once, unless WARPIX_THREADS is 1. Its results for up to 256 files
    are held at full size in host memory. `max_pixels` is checked before it is called for a PNG,
    GIF, BMP, WebP, JPEG 2000, AVIF or HEIF file, before a Pillow image is loaded, and otherwise
    afterwards.

    Its exception becomes the `__cause__` of that file's UnsupportedError. A MemoryError stays one,
    Pillow's DecompressionBombError is a LimitError, and KeyboardInterrupt and SystemExit end the
    call.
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
        offsets, lengths: Where each file lies in that buffer, as lists or arrays on any device.
            This is the cheapest way to hand over many files. A range outside is a ValueError.
        on_error: "raise" raises the error of the first source that fails. "collect" decodes the
            others, and keeps the errors in Batch.errors.
        stack: Decode into one (N, ...) array, Batch.stacked. An image of another shape than the
            first sound one fails, and failed slots are zero.
        out: An (N, ...) array to fill, which becomes Batch.stacked.
        views: Decode once, and return a list with a Batch for each of these dicts of options. They
            may hold `stack`, `out`, and all options from `region` on that apply to decoded pixels.
            With `mpp`, their regions need the same top and left. That patch, and a slide's absent
            tiles, take the first view's `fill`.

    The other options are those of read(), and apply to every image. `level`, `page`, `region`,
    `bounds`, `mpp`, `resize`, `fit`, `interpolation`, `center_crop`, `crop_rounding`, `flip`,
    `ops`, `pad` and `pad_at` also take a list or array with one value per source, in which None is
    the default; a tuple is one value. pad="batch" pads to the largest height and width. A
    selection's own options go before the call's. With `to`, only the first source can make its GPU
    the default device.

    Sources that take parts of the same path or bytes share one open file. To share a file object,
    open() it and pass its parts.

    With on_error="collect":

    - A stack takes its shape from the first image without an error or a SalvageWarning, or else
      from the first that is salvaged. If no image is read, it is zeros in the shape of the headers;
      or (N, 0, 0, 0) if those are unreadable, disagree, or ask for more than 128 MiB.
    - A file for whose size there is no memory fails alone: with a DeviceError on a GPU, and else
      with a MemoryError.
    - The call raises if there is no memory for a stack whose shape a sound image shares with
      another. It also raises if no image is read because memory is full, and the memory was for an
      image of up to 32 MiB or for several images of a stack.
    """
    return _read_batch(sources, dict(locals()))

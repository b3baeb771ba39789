"""What info() and open() make of a file that only other="pillow" reads."""

from collections.abc import Callable
from typing import Any, TypeVar

from . import _pillow
from ._bytes import read_bytes
from ._errors import UnsupportedError
from ._other import blame
from ._rereading import is_pipe
from ._types import StorageOptions

_Result = TypeVar("_Result")


def is_wanted(other: object, call: str) -> bool:
    if other is not None and other != "pillow":
        raise TypeError(f"{call} takes only other='pillow'; read() takes a function too")
    return other is not None


def examine(
    source: Any,
    refusal: UnsupportedError,
    storage_options: StorageOptions | None,
    use: Callable[[Any], _Result],
) -> _Result:
    """Hands `use` the Pillow image of a source that we have refused."""
    if is_pipe(source):
        raise refusal
    data = read_bytes(source, device="cpu", storage_options=storage_options).numpy().tobytes()
    try:
        return use(_pillow.open_image(data))
    except Exception as cause:
        raise blame(refusal, cause) from cause


def as_tiff(image: Any, max_pixels: int | None) -> bytes:
    """The image's pixels and orientation as an uncompressed TIFF, which can be opened."""
    from ._write import encode  # it imports the modules that import this one

    _pillow.check_size(image, max_pixels)
    pixels = _pillow.plain_pixels(image, False, True)
    has_alpha = pixels.shape[2:] in ((2,), (4,))
    return encode(
        pixels,
        "tiff",
        device="cpu",
        axes="YXS"[: pixels.ndim],
        extrasamples="unassalpha" if has_alpha else None,
        extratags=[(_pillow.ORIENTATION_TAG, "H", 1, _pillow.orientation(image))],
    )

"""transform()."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

from . import _core, _pixels
from ._batch import Batch
from ._delivery import Delivery
from ._options import STEPS
from ._types import Layout

_OPTIONS = STEPS | {"mode", "background", "max_pixels"}
_OPTIONS |= {"device", "to", "out", "stream", "stack", "on_error"}
_MOST_COLOURS = 4


def _check_channels_last(shape: Any, is_stack: bool) -> None:
    """Refuses the shapes with which a forgotten argument would give wrong pixels."""
    if is_stack and len(shape) == 3 and shape[-1] <= _MOST_COLOURS:
        raise ValueError(f"the shape {tuple(shape)} looks like one image; put that in a list")
    if len(shape) == 3 + is_stack and shape[-3] <= _MOST_COLOURS < shape[-1]:
        raise ValueError(f"the shape {tuple(shape)} may have its channels first; give input_layout")


def transform(arrays: Any, *, input_layout: Layout | None = None, **options: Any) -> Batch:
    """Apply the steps of read_batch() to pixels that are decoded already.

    Args:
        arrays: Images of any sizes, or one (N, ...) array, with any strides, on the host or a GPU.
            Each is (H, W), or has three axes. 2 or 4 channels end with alpha. None stands for an
            image that failed. The result goes to the device that read_batch() would choose.
        input_layout: "HWC" (the default) or "CHW". It is also the default of `layout`.
        **options: `background`, `mode`, `region` and all later steps of read_batch(), and its
            `device`, `to`, `out`, `stream`, `stack`, `on_error` and `max_pixels`.
    """
    if wrong := options.keys() - _OPTIONS:
        raise TypeError(f"transform() got an unexpected keyword argument {min(wrong)!r}")
    if input_layout not in (None, "HWC", "CHW"):
        raise ValueError(f"input_layout must be 'HWC' or 'CHW', not {input_layout!r}")
    is_stack = _pixels.is_array(arrays)
    if not is_stack and not isinstance(arrays, Iterable):
        raise TypeError(f"transform() takes a list of images, not one {type(arrays).__name__}")
    arrays = arrays if is_stack else list(arrays)
    if input_layout is None:
        first = arrays if is_stack else next((one for one in arrays if one is not None), None)
        _check_channels_last(getattr(first, "shape", ()), is_stack)
    elif options.get("layout") is None:
        options["layout"] = input_layout
    delivery = Delivery(options)
    with ExitStack() as scope:
        arrays = delivery.choose_target(arrays, is_stack, scope)
        outcome = _core.transform(arrays, is_stack, input_layout == "CHW", delivery.request())
        return delivery.batch(*outcome)

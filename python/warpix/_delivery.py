"""How a call's results become a Batch: as our arrays, in `out`, or as another library's arrays."""

from contextlib import ExitStack
from typing import Any

from . import _targets
from ._batch import Batch, Rows
from ._core import Results
from ._errors import NoMemoryError


def target_for(
    sources: Any, options: dict[str, Any]
) -> tuple[_targets.Converter | _targets.Allocator, Any]:
    """The target of `to`, and what to use in place of `sources`."""
    get = options.get
    return _targets.for_sources(
        sources, options["to"], get("out"), get("device"), get("stream"), get("fallback", True)
    )


def aim(options: dict[str, Any], target: _targets.Converter | _targets.Allocator) -> dict[str, Any]:
    """Point the options at the target's device and stream. Each call has a dict of its own."""
    options["device"], options["stream"] = target.device, target.stream
    return options


class Delivery:
    """One batch's request to the extension, and the making of its Batch."""

    def __init__(self, options: dict[str, Any]) -> None:
        on_error = options.get("on_error", "raise")
        if on_error not in ("raise", "collect"):
            raise ValueError(f"on_error must be 'raise' or 'collect', not {on_error!r}")
        self._options, self._collects = options, on_error == "collect"
        self._out, self._stack = options.get("out"), options.get("stack", False)
        self._target: _targets.Converter | _targets.Allocator | None = None

    def choose_target(self, sources: Any, is_one: bool, scope: ExitStack) -> Any:
        """Follow `to`, which may look at the first source. Returns what to use as `sources`.

        `is_one` says that all sources lie in one buffer or array.
        """
        if self._options.get("to") is None:
            return sources
        self._target, rest = target_for([sources] if is_one else sources, self._options)
        if isinstance(self._target, _targets.Allocator):
            self._target.enter(scope)
        aim(self._options, self._target)
        return sources if is_one else rest

    def request(self) -> tuple[dict[str, Any], object, Any, bool, bool]:
        allocator = self._target if isinstance(self._target, _targets.Allocator) else None
        return self._options, self._out, allocator, self._stack, self._collects

    def batch(self, results: Results, errors: dict[int, Exception]) -> Batch:
        """Call this within the scope that choose_target was given."""
        target, stacked = self._target, self._out
        if isinstance(target, _targets.Converter):
            return self._converted(target, results, errors)
        items: Results | Rows | list[Any] = results
        if target and self._stack:
            if len(errors) == len(results):
                blank = results.stacked()
                target.ensure_stack(blank.shape, blank.dtype.name)
            stacked = target.arrays[_targets.STACKED]
        elif target:
            items = [None if i in errors else target.arrays[i] for i in range(len(results))]
        if stacked is not None:
            items = Rows(stacked, len(results), errors)
        elif self._stack:
            stacked = results.stacked()
        return Batch(items, errors, stacked, results.routes, results.geometry)

    def _converted(
        self, target: _targets.Converter, results: Results, errors: dict[int, Exception]
    ) -> Batch:
        # The Batch lets go of `results`, whose memory may have been copied.
        target.prepare(results)
        routes, geometry = results.routes(), results.geometry()
        if self._stack:
            stacked = target.convert(results.stacked())
            rows = Rows(stacked, len(results), errors)
            return Batch(rows, errors, stacked, routes.copy, lambda: geometry)
        items: list[Any] = []
        for index, array in enumerate(results):
            try:
                items.append(None if array is None else target.convert(array))
            except MemoryError as cause:
                if not self._collects:
                    raise
                items.append(None)
                errors[index], routes[index] = NoMemoryError(f"source {index}: {cause}"), None
        return Batch(items, dict(sorted(errors.items())), None, routes.copy, lambda: geometry)

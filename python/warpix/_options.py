"""The reading options by name. Their table is in ext/options.c."""

import functools
from collections.abc import Callable
from typing import Any, Literal, TypeVar, cast

from . import _core

_Function = TypeVar("_Function", bound=Callable[..., Any])


def with_scope(scope: Literal["call", "file limit", "all sources", "each source"]) -> list[str]:
    """The names of the options with this scope, in the table's order."""
    return [name for name, (own, _) in _core.OPTIONS.items() if own == scope]


def with_topic(*topics: Literal["route", "limit", "pixels", "part", "geometry"]) -> set[str]:
    """The names of the options with any of these topics."""
    return {name for name, (_, own) in _core.OPTIONS.items() if own in topics}


FILE_LIMITS = with_scope("file limit")
# The options that apply to decoded pixels, and so may differ between views.
STEPS = (with_topic("geometry") - {"orient"}) | {
    "region",
    "dtype",
    "scale",
    "mean",
    "std",
    "layout",
}


def shortcut(run: Callable[[Any, dict[str, Any]], Any]) -> Callable[[_Function], _Function]:
    """Speed up a function of one source and many keywords, that hands all its arguments to `run`.

    Filling in and parsing thirty defaults would take microseconds, so the usual call goes straight
    to `run` with only the keywords that it has. Any other call goes to the function itself, where
    Python binds the arguments or raises its TypeError.
    """

    def decorate(function: _Function) -> _Function:
        are_known = frozenset(function.__kwdefaults__ or ()).issuperset

        @functools.wraps(function)
        def call(*arguments: Any, **options: Any) -> Any:
            if len(arguments) == 1 and are_known(options):
                return run(arguments[0], options)
            return function(*arguments, **options)

        cast("Any", call).__kwdefaults__ = function.__kwdefaults__
        return cast("_Function", call)

    return decorate

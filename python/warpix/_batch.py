"""The result of read_batch()."""

import operator
from collections.abc import Callable, Container, Iterator, Sequence
from functools import cached_property
from typing import Any, SupportsIndex, overload

from ._arrays import asarray
from ._core import Results
from ._geometry import Geometry, unpack


class Batch(Sequence[Any]):
    """One result per source, in order. An item that failed is None."""

    __module__ = "warpix"

    errors: dict[int, Exception]
    """The error of each item that failed, by index."""
    stacked: Any
    """With stack=True or out=, the (N, ...) array that the items are views of; otherwise None.

    JAX has no views, so there each item is a copy, made on first access.
    """

    def __init__(
        self,
        items: "Results | Rows | list[Any]",
        errors: dict[int, Exception],
        stacked: Any,
        list_routes: Callable[[], list[str | None]],
        pack_geometry: Callable[[], bytes] = bytes,
    ) -> None:
        self._items = items
        self.errors = errors
        self.stacked = stacked
        self._list_routes = list_routes
        self._pack_geometry = pack_geometry

    @cached_property
    def routes(self) -> list[str | None]:
        """What decoded each item: "gpu", "cpu" or "hybrid"; None where it failed."""
        return self._list_routes()

    @cached_property
    def geometry(self) -> list[Geometry | None]:
        """Each item's map from its source's points to its own.

        It is None where the item failed, or `index` has dropped its rows or columns.
        """
        maps = unpack(self._pack_geometry()) or [None] * len(self)
        return [None if index in self.errors else one for index, one in enumerate(maps)]

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    @overload
    def __getitem__(self, index: SupportsIndex) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> list[Any]: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        if isinstance(index, slice):
            return [self._items[i] for i in range(len(self))[index]]
        return self._items[operator.index(index)]

    # These three go by identity: Sequence's use ==, which arrays answer element by element.
    def __contains__(self, value: object) -> bool:
        return self.count(value) > 0

    def count(self, value: Any) -> int:
        return len(self.errors) if value is None else sum(item is value for item in self)

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        for index in range(len(self))[start:stop]:
            if self._items[index] is value:
                return index
        raise ValueError("the batch has no such item")

    def __repr__(self) -> str:
        routes = ", ".join(
            f"{self.routes.count(route)} {route or 'failed'}"
            for route in ("gpu", "hybrid", "cpu", None)
            if route in self.routes
        )
        return f"<warpix.Batch of {len(self)}{': ' if routes else ''}{routes}>"

    def __reduce__(self) -> tuple[object, ...]:
        # Views of the stack are made again, so that its pixels travel once.
        items = list(self) if self.stacked is None else None
        return _restore, (items, self.errors, self.stacked, self.routes, self._pack_geometry())


def _restore(
    items: list[Any] | None,
    errors: dict[int, Exception],
    stacked: Any,
    routes: list[str | None],
    geometry: bytes = b"",
) -> Batch:
    rows = Rows(stacked, len(routes), errors) if items is None else items
    return Batch(rows, errors, stacked, routes.copy, lambda: geometry)


class Rows:
    """The items of another library's stacked array, each made on first access."""

    def __init__(self, stacked: Any, count: int, failed: Container[int]) -> None:
        self._stacked = stacked
        self._count = count
        self._failed = failed
        self._made: dict[int, Any] = {}

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(self._count))

    def __getitem__(self, index: int) -> Any:
        if not -self._count <= index < self._count:
            raise IndexError("batch index out of range")
        index %= self._count
        if index not in self._made and index not in self._failed:
            if not hasattr(self._stacked, "__getitem__"):
                self._stacked = asarray(self._stacked)
            self._made[index] = self._stacked[index]
        return self._made.get(index)

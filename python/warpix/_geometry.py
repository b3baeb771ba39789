"""Batch.geometry: where a source's points lie in its result."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

# wpx_geometry
_PACKED = np.dtype(
    [("known", np.uintp), ("source_size", "i8", 2), ("size", "i8", 2), ("matrix", "f8", (2, 3))]
)


def _rows(values: ArrayLike, name: str, length: int) -> NDArray[np.float64]:
    plain = np.asarray(values.tolist() if hasattr(values, "is_cuda") else values, np.float64)  # type: ignore[union-attr]
    if plain.size == 0 and plain.ndim == 1:
        return plain.reshape(0, length)
    if plain.shape[-1:] != (length,):
        raise ValueError(f"{name} must have the shape (..., {length}), not {plain.shape}")
    return plain


@dataclass(frozen=True, eq=False)
class Geometry:
    """The map from a source's points to its result's: region, resize, crop, flip, affine and pad.

    The source's coordinates are those that `region` takes. Pixel (0, 0) reaches from 0 to 1 along
    both axes, so its centre is (0.5, 0.5).
    """

    __module__ = "warpix"

    source_size: tuple[int, int]
    """The source's height and width."""
    size: tuple[int, int]
    """The result's height and width."""
    matrix: NDArray[np.float64]
    """2 x 3: it takes (row, column, 1) to the result's (row, column)."""

    def points(self, points: ArrayLike, order: Literal["xy", "yx"]) -> NDArray[np.float64]:
        """Map points of the shape (..., 2). `order` says whether each starts with x or with y."""
        if order not in ("xy", "yx"):
            raise ValueError(f"order must be 'xy' or 'yx', not {order!r}")
        step = -1 if order == "xy" else 1
        mapped = _rows(points, "points", 2)[..., ::step] @ self.matrix[:, :2].T + self.matrix[:, 2]
        return np.ascontiguousarray(mapped[..., ::step])

    def boxes(self, boxes: ArrayLike, order: Literal["xy", "yx"]) -> NDArray[np.float64]:
        """Map boxes of the shape (..., 4): (x0, y0, x1, y1) with "xy", else (y0, x0, y1, x1).

        Each result is the upright box around the four corners. It is not clipped to the image.
        """
        corners = self.points(
            _rows(boxes, "boxes", 4)[..., [[0, 1], [0, 3], [2, 1], [2, 3]]], order
        )
        return np.concatenate([corners.min(-2), corners.max(-2)], -1)

    def inverse(self) -> "Geometry":
        """The map from the result back to the source, as for a detector's predictions."""
        square = np.vstack([self.matrix, (0, 0, 1)])
        return Geometry(self.size, self.source_size, np.linalg.inv(square)[:2])


def unpack(packed: bytes) -> list[Geometry | None]:
    table: Any = np.frombuffer(packed, _PACKED)
    columns = (table[name].tolist() for name in ("known", "source_size", "size"))
    return [
        Geometry(tuple(source_size), tuple(size), matrix) if known else None
        for known, source_size, size, matrix in zip(*columns, table["matrix"], strict=True)
    ]

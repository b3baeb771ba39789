"""Series, levels and pages: the arrays of an open file, which are read only when asked."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self, SupportsIndex, TypeVar, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core, _map_metadata
from ._errors import Error
from ._frameworks import integer_rows
from ._opened import Opened
from ._options import with_topic
from ._read import read, read_batch
from ._tags import Tags
from ._types import Index, Region

_Item = TypeVar("_Item")


class _Description(NamedTuple):
    compression: str
    kind: str
    name: str
    axes: str
    dtype: str
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    level_count: int
    downsample: float


class _DefaultFill(int):
    """Tells the default from a fill=0 that was given, which overrides the one given to open()."""


_ZERO = _DefaultFill()


class Part(_core.Part):
    """What series and pages share. Its properties describe the stored array, before any option."""

    _is_mask = False

    def __init__(
        self, opened: Opened, series: int | None, level: int | None, page: int | None
    ) -> None:
        super().__init__(opened.handle, opened.squeeze, series, level, page, self._is_mask)
        self._opened = opened
        self._series, self._level, self._page = series, level, page
        self._description: _Description | None = None

    def _describe(self) -> _Description:
        self._opened.handle.check()
        if self._description is None:
            self._description = _Description(*_core.describe(self))
        return self._description

    def _check(self) -> Self:
        """Raises IndexError if the file has no such part."""
        self._describe()
        return self

    @property
    def shape(self) -> tuple[int, ...]:
        return self._describe().shape

    @property
    def axes(self) -> str:
        """tifffile's letter for each axis, such as "TCZYX" or "YXS"."""
        return self._describe().axes

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._describe().dtype)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """Of the decoded pixels."""
        return self.size * self.dtype.itemsize

    @property
    def chunks(self) -> tuple[int, ...]:
        """The shape of a strip or tile, the least that is decoded, along the same axes."""
        return self._describe().chunks

    @property
    def compression(self) -> str:
        return self._describe().compression

    @property
    def metadata(self) -> dict[str, Any]:
        """Those that the file states, of pixel_size, units, channel_names, description,
        icc_profile and colormap; and for a map, all that GDAL needs, such as transform, crs and
        nodata. write() takes it."""
        plain, of_map = _core.metadata(self)
        return plain if of_map is None else plain | _map_metadata.keys_of(of_map)

    @property
    def crs(self) -> str | None:
        """The coordinate system as "EPSG:n" or, through rasterio, as WKT; None if it has none."""
        from ._crs import describe

        return describe(self.metadata)

    @property
    def bounds(self) -> tuple[float, float, float, float] | None:
        """The (left, bottom, right, top) that enclose a map; None without a transform."""
        if (transform := self.metadata.get("transform")) is None:
            return None
        height, width = (self.shape[self.axes.rindex(letter)] for letter in "YX")
        corners = [[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]]
        x, y = (np.reshape(transform, (2, 3)) @ corners).tolist()
        return min(x), min(y), max(x), max(y)

    def window_transform(self, **options: Any) -> tuple[float, ...]:
        """The transform of what read() gives with these options, such as `bounds` or `resize`."""
        if unknown := options.keys() - _core.OPTIONS.keys() - {"to", "out"}:
            raise TypeError(
                f"window_transform() got an unexpected keyword argument {min(unknown)!r}"
            )
        return _core.get_transform(self, self._options(options))

    @property
    def mask(self) -> "Series | None":
        """The mask band or else the alpha, which is 0 where there is no data; or None."""
        self._check()
        try:
            return None if self._is_mask else Mask(self._opened, *self._numbers())._check()
        except IndexError:
            return None

    def _numbers(self) -> tuple[int | None, int | None, int | None]:
        return self._series, self._level, self._page

    def _options(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The defaults given to open(), with `given` over them."""
        return self._opened.options(given)

    def read(self, **options: Any) -> Any:
        """warpix.read() of this array, with the defaults given to open()."""
        return read(self, **self._options(options))

    def read_regions(
        self, origins: object, shape: Region, fill: float | None = _ZERO, **options: Any
    ) -> Any:
        """Read many patches into one (N, H, W, C) array. A tile that several share is decoded once.

        Args:
            origins: The (top, left) of each, in this level's pixels: pairs, or an (N, 2) array.
            shape: The (height, width) of all. With `mpp`, that is in the pixels of the result.
            fill: The value outside the image: that given to open(), else 0. With None, a patch
                that reaches outside is an error.
            options: Those of read(), but for `region`. The layout is "HWC" unless one is given.
        """
        if "region" in options:
            raise TypeError("read_regions takes origins and a shape, not region=")
        if batch_only := options.keys() & {"on_error", "stack", "views"}:
            raise TypeError(
                f"read_regions has no {min(batch_only)}=; read_batch does, with region="
            )
        options = self._options(options)
        options["layout"] = options.get("layout") or "HWC"
        if fill is not _ZERO or options.get("fill") is None:
            options["fill"] = fill

        corners = integer_rows(origins, 2, "origins")
        # Without patches, one is read all the same, to learn the result's type and other axes.
        probing = len(corners) == 0 and options.get("out") is None
        if probing:
            corners, options["fill"] = np.zeros((1, 2), np.int64), 0
        regions = options["region"] = np.empty((len(corners), 4), np.int64)
        regions[:, :2], regions[:, 2:] = corners, _patch_shape(shape)
        patches = read_batch([self] * len(regions), on_error="raise", stack=True, **options).stacked
        return patches[:0] if probing else patches

    def to_dask(self, chunks: object = "auto", **options: Any) -> Any:
        """A lazy Dask array, which stays usable after the file is closed.

        Args:
            chunks: As in Dask. "auto" takes multiples of the strips or tiles, of about 128 MiB.
            options: `to` ("numpy" or "cupy"), and those of read() that leave pixels in their
                places, over the defaults given to open().
        """
        from ._dask import part_to_dask  # it imports this module

        return part_to_dask(self, chunks, options)

    def __getitem__(self, key: Index) -> Any:
        return self.read(index=(None,) if key is None else key)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("copy=False, but the pixels have to be read from the file")
        pixels: NDArray[Any] = self.read(to="numpy")
        return pixels if dtype is None else pixels.astype(dtype, copy=False)

    def _identity(self) -> tuple[object, ...]:
        return self._opened, self._series or 0, self._level or 0, self._page, self._is_mask

    def __eq__(self, other: object) -> bool:
        """Whether both are the same part of one open file: sequences make their items anew."""
        return self._identity() == other._identity() if isinstance(other, Part) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._identity())

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._opened, *self._numbers())

    def _title(self) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        try:
            it = self._describe()
        except (Error, ValueError) as error:
            state = "closed" if self._opened.handle.closed else f"unreadable ({error})"
        else:
            state = f"{it.axes} {it.shape} {it.dtype}"
            state += f", {it.compression}" if it.compression != "none" else ""
            state += f", {it.level_count} levels" if it.level_count > 1 else ""
        return f"<warpix.{self._title()}: {state}>"


def _patch_shape(shape: Any) -> tuple[int, int]:
    try:
        height, width = map(operator.index, shape)
    except (TypeError, ValueError):
        raise TypeError(f"shape must be two integers, (height, width), not {shape!r}") from None
    if not (0 < height < 2**31 and 0 < width < 2**31):
        raise ValueError(f"shape must be two integers from 1 to 2**31 - 1, not {shape!r}")
    return height, width


class Series(Part):
    """An array of an open file, or one level of its pyramid. Slicing reads what it touches."""

    __module__ = "warpix"

    @property
    def name(self) -> str:
        """The series' name in the file; empty if it has none."""
        return self._describe().name

    @property
    def downsample(self) -> float:
        """How many pixels of the full size one of this level's spans."""
        return self._describe().downsample

    @property
    def levels(self) -> Sequence["Series"]:
        """The series' whole pyramid, from the full size down; without one, only the full size."""
        if self._page is not None:  # open(page=) makes a File that acts as a page
            return (self,)
        count = self._describe().level_count
        kind = Mask if self._is_mask else Series
        return tuple(kind(self._opened, self._series, level, None) for level in range(count))

    def _title(self) -> str:
        level = f", level {self._level}," if self._level else ""
        name = (
            f" {self._description.name!r}" if self._description and self._description.name else ""
        )
        return f"Series {self._series or 0}{name}{level} of {self._opened.name!r}"


class Mask(Series):
    """The mask of a series, level or page. Of the defaults given to open(), it takes none that
    change values."""

    _is_mask = True

    def _options(self, given: Mapping[str, Any]) -> dict[str, Any]:
        own: dict[str, Any] = dict.fromkeys(with_topic("pixels"))
        defaults = self._opened.defaults
        if defaults.get("fill") is not None:
            own["fill"] = 0
        if defaults.get("ops") is not None:  # what an affine step brings in has no data
            own["ops"] = tuple(tuple(op[:3]) for op in defaults["ops"] if op[0] == "affine")
        if defaults.get("index") is not None:
            own["index"] = self._own_index(defaults["index"])
        return self._opened.options({**own, **given})

    def _own_index(self, of_image: Any) -> tuple[Any, ...]:
        """An index of the image, without its item for the bands."""
        axes = Part(self._opened, *self._numbers()).axes
        items = list(of_image) if isinstance(of_image, tuple) else [of_image]
        named = sum(item is not None and item is not ... for item in items)
        kept, letters = [], iter(axes)
        for item in items:
            for each in [slice(None)] * (len(axes) - named) if item is ... else [item]:
                if each is None or next(letters, "") in self.axes:
                    kept.append(each)
        return tuple(kept)

    def _title(self) -> str:
        return f"Series, the mask of {self._opened.name!r}"


class Page(Part):
    """One top-level directory of an open TIFF file. A JPEG file has one page, without tags."""

    __module__ = "warpix"

    _page: int
    _tags: Tags | None = None

    def _check(self) -> Self:
        self._opened.handle.tag_count(self._page)  # a page that we cannot decode still has tags
        return self

    @property
    def tags(self) -> Tags:
        """A mapping from tag name or code to value."""
        self._opened.handle.check()
        if self._tags is None:
            self._tags = Tags(self._opened.handle, self._page)
        return self._tags

    def _title(self) -> str:
        return f"Page {self._page} of {self._opened.name!r}"


class Parts(Sequence[_Item]):
    """A file's series or pages. Counting may walk the whole file, so only what must does it."""

    def __init__(self, title: str, make: Callable[[int], _Item], count: Callable[[], int]) -> None:
        self._title = title
        self._make = make
        self._count = count

    def __len__(self) -> int:
        return self._count()

    @overload
    def __getitem__(self, index: SupportsIndex) -> _Item: ...
    @overload
    def __getitem__(self, index: slice) -> list[_Item]: ...
    def __getitem__(self, index: SupportsIndex | slice) -> _Item | list[_Item]:
        if isinstance(index, slice):
            return [self._make(i) for i in range(len(self))[index]]
        number = operator.index(index)
        if number < 0 and number < -len(self):
            raise IndexError(f"{number} is out of range for the {len(self)} {self._title}")
        return self._make(number + len(self) if number < 0 else number)

    def __repr__(self) -> str:
        return f"<warpix {self._title}>"

"""libtiff on all cores, a page per task, through OpenCV, which releases the GIL.

Nothing is uploaded, and each page is dropped at once, which spares it most page faults.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.tiff import files
from bench.timing import Row, seconds_of_any
from bench.turbo import CORES

WHO = "libtiff"


def time_libtiff(paths: dict[str, Path]) -> Iterator[Row]:
    import cv2

    cv2.setNumThreads(0)

    def read_page(path: Path, index: int) -> bool:
        try:
            return cv2.imreadmulti(str(path), index, 1, flags=cv2.IMREAD_UNCHANGED)[0]
        except cv2.error:
            return False

    def read_file(path: Path) -> None:
        if not all(files.POOL.map(partial(read_page, path), range(files.PAGES))):
            raise SystemExit(f"libtiff failed on {path}")

    for name, path in paths.items():
        # OpenCV's wheels have no Zstandard; our CPU route stands in for them there.
        if name in files.TABLE and not name.startswith("zstd"):
            yield Row(name, WHO, seconds_of_any(partial(read_file, path)), f"{CORES} cores")

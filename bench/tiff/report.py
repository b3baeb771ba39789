"""The TIFF tables. Rates count the bytes of the result."""

from collections.abc import Iterator
from typing import Any

from bench.report import Rows, by_workload, fastest, ms, ratio, table, verdict
from bench.tiff import files, libtiff, ours
from bench.timing import Row

# (to reach, goal): GB/s, and patches a second.
TARGETS = {"none": (25, 36), "lzw": (30, 50), "deflate": (22, 50), "zstd": (30, 50)}
PATCH_TARGETS = (100_000, 400_000)
LEAST_NDPI_SHARE = 0.5
MOST_OPENING_SECONDS = 0.05
MOST_GROWTH = 64 << 20


def _met(success: bool) -> str:
    return "met" if success else "MISSED"


def _against_peers(rows: Rows, amount: float, digits: int, targets: tuple) -> dict[str, str]:
    def rate(row: Row | None) -> str:
        return f"{amount / row.seconds:,.{digits}f}" if row else "-"

    row, peer = rows[ours.DEFAULT], fastest(rows, "nvTIFF")
    reach, goal = (f"{least:,} {_met(amount / row.seconds >= least)}" for least in targets)
    return {
        "ms": ms(row),
        "warpix": rate(row),
        "reach": reach,
        "goal": goal,
        "nvTIFF": rate(peer),
        "ahead": f"{ratio(peer, row)} {verdict(peer, row, 1)}" if peer else "-",
        "libtiff": rate(rows.get(libtiff.WHO)),
        "device=cpu": rate(rows.get(ours.CPU)),
    }


def _against_upload(rows: Rows) -> dict[str, str]:
    row, peer = rows[ours.DEFAULT], rows.get(ours.UPLOADED)
    return {
        "default ms": ms(row),
        "route": row.note.split(",")[0].removeprefix("route "),
        "kernels ms": ms(rows.get(ours.KERNELS, row)),
        "CPU+upload ms": ms(peer),
        "ratio": ratio(peer, row),
        "no slower": verdict(peer, row, 1),
    }


def _against_tiles(row: Row, tiled: Row | None) -> dict[str, str]:
    return {
        "ms": ms(row),
        "warpix": f"{files.PATCH_COUNT / row.seconds:,.0f}",
        "of a tiled slide's": ratio(tiled, row),
        "reach": verdict(tiled, row, LEAST_NDPI_SHARE),
    }


def _opening(row: Row) -> dict[str, str]:
    return {"ms": ms(row), "under 50 ms": _met(row.seconds < MOST_OPENING_SECONDS)}


def tables(all_rows: list[Row]) -> Iterator[str]:
    found = by_workload(all_rows)
    gigabytes = files.PAGES * files.SIDE**2 * 2 / 1e9
    stacks = {
        name: _against_peers(rows, gigabytes, 1, TARGETS[name.split("_")[0]])
        for name, rows in found.items()
        if name in files.TABLE
    }
    yield from table("TIFF stacks, in GB/s", stacks)
    if "patches" in found:
        cells = _against_peers(found["patches"], files.PATCH_COUNT, 0, PATCH_TARGETS)
        yield from table("Patches of a slide, a second", {"patches": cells})
    if "patches_ndpi" in found:
        tiled = found.get("patches", {}).get(ours.DEFAULT)
        cells = _against_tiles(found["patches_ndpi"][ours.DEFAULT], tiled)
        yield from table("Patches of an NDPI slide, a second", {"patches_ndpi": cells})
    yield from table(
        "Hard TIFF files, against our CPU route and an upload",
        {name: _against_upload(rows) for name, rows in found.items() if name in files.HARD},
    )
    yield from table(
        f"Opening {files.MANY_PAGES:,} pages and reading the first",
        {name: _opening(found[name][ours.DEFAULT]) for name in files.OPENING if name in found},
    )


def walk_line(found: dict[str, Any]) -> str:
    host, gpu = found["host_growth"], found["gpu_growth"]
    return (
        f"\n{found['bytes'] / 1e9:.1f} GB slice by slice in {found['seconds']:.2f} s; after the "
        f"first tenth, host memory grew by {host / 2**20:.0f} MiB and GPU memory by "
        f"{gpu / 2**20:.0f} MiB: {_met(max(host, gpu) <= MOST_GROWTH)}"
    )

"""The tables of ratios. A ratio is the peer's time over ours, so above 1 we are faster."""

from collections.abc import Iterator
from typing import Any

from bench import ours, turbo
from bench.timing import Row
from bench.workloads import HARD

# Ratios to the fastest nvJPEG back end: (to reach, goal).
TARGETS = {
    "photos_1024": (6, 20),
    "photos_32": (1, 5),
    "tiles_4096": (5, 15),
    "one_12mp": (5, 20),
    "one_small": (0.7, 2),
}
LEAST_HARD_RATIO = 1.0
LEAST_CPU_RATIO = 1 / 1.1

Rows = dict[str, Row]  # one workload's, by who was timed


def _ms(row: Row | None) -> str:
    return f"{row.seconds * 1e3:.3f}" if row else "-"


def _ratio(peer: Row | None, row: Row | None) -> str:
    return f"{peer.seconds / row.seconds:.2f}x" if peer and row else "-"


def _verdict(peer: Row | None, row: Row, least: float) -> str:
    if not peer:
        return "-"
    return "met" if peer.seconds / row.seconds >= least else "MISSED"


def _best_nvjpeg(rows: Rows) -> Row | None:
    candidates = [row for who, row in rows.items() if who.startswith("nvJPEG")]
    return min(candidates, key=lambda row: row.seconds, default=None)


def _against_nvjpeg(name: str, rows: Rows) -> dict[str, str]:
    peer, hwc, chw = _best_nvjpeg(rows), rows[ours.HWC], rows[ours.CHW]
    reach, goal = TARGETS[name]
    return {
        "HWC ms": _ms(hwc),
        "CHW ms": _ms(chw),
        "nvJPEG ms": _ms(peer),
        "back end": peer.who.removeprefix("nvJPEG ") if peer else "-",
        "HWC": _ratio(peer, hwc),
        "CHW": _ratio(peer, chw),
        "reach": f"{reach}x {_verdict(peer, hwc, reach)}/{_verdict(peer, chw, reach)}",
        "goal": f"{goal}x {_verdict(peer, hwc, goal)}/{_verdict(peer, chw, goal)}",
    }


def _as_objects(rows: Rows) -> dict[str, str]:
    cells = {}
    kinds = {"Array": ours.LISTED, "torch HWC": ours.TORCH_HWC, "torch CHW": ours.TORCH_CHW}
    for label, who in kinds.items():
        cells[f"{label} ms"] = _ms(rows.get(who))
        cells[label] = _ratio(_best_nvjpeg(rows), rows.get(who))
    return cells


def _against_upload(rows: Rows) -> dict[str, str]:
    peer, hwc, chw = rows.get(turbo.UPLOADED), rows[ours.HWC], rows[ours.CHW]
    return {
        "HWC ms": _ms(hwc),
        "CHW ms": _ms(chw),
        "turbo+upload ms": _ms(peer),
        "HWC": _ratio(peer, hwc),
        "CHW": _ratio(peer, chw),
        "no slower": "/".join(_verdict(peer, row, LEAST_HARD_RATIO) for row in (hwc, chw)),
        "routes": hwc.note,
    }


def _against_turbo(rows: Rows) -> dict[str, str]:
    peer, dropped, cpu = rows.get(turbo.KEPT), rows.get(turbo.DROPPED), rows[ours.CPU]
    return {
        "warpix ms": _ms(cpu),
        "turbo ms": _ms(peer),
        "ratio": _ratio(peer, cpu),
        "within 10%": _verdict(peer, cpu, LEAST_CPU_RATIO),
        "turbo keeping nothing, ms": _ms(dropped),
        "ratio to that": _ratio(dropped, cpu),
    }


def _table(title: str, cells: dict[str, dict[str, str]]) -> Iterator[str]:
    if not cells:
        return
    lines = [["workload", *next(iter(cells.values()))]]
    lines += [[name, *values.values()] for name, values in cells.items()]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    yield f"\n{title}"
    for name, *values in lines:
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust, values, widths[1:])])


def tables(all_rows: list[Row]) -> Iterator[str]:
    workloads: dict[str, Rows] = {}
    for row in all_rows:
        workloads.setdefault(row.workload, {})[row.who] = row
    ordinary = {name: rows for name, rows in workloads.items() if name in TARGETS}
    yield from _table(
        "Against the fastest nvJPEG back end (verdicts for HWC/CHW)",
        {name: _against_nvjpeg(name, rows) for name, rows in ordinary.items()},
    )
    yield from _table(
        "The same, with a Python object taken for each image",
        {name: _as_objects(rows) for name, rows in ordinary.items()},
    )
    yield from _table(
        "Hard files, against libjpeg-turbo and an upload",
        {name: _against_upload(rows) for name, rows in workloads.items() if name in HARD},
    )
    yield from _table(
        "The CPU route, against libjpeg-turbo",
        {name: _against_turbo(rows) for name, rows in workloads.items() if ours.CPU in rows},
    )


def scratch_line(found: dict[str, Any]) -> str:
    verdict = "met" if found["peak_bytes"] <= found["limit_bytes"] else "MISSED"
    return (
        f"\n{found['images']} images in one cold call ({found['routes']}): "
        f"{found['seconds'] * 1e3:.0f} ms; scratch peaked at {found['peak_bytes'] / 2**20:.0f} MiB "
        f"in {found['samples']} samples, cap {found['limit_bytes'] / 2**20:.0f} MiB: {verdict}"
    )

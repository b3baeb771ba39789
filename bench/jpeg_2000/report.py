"""The JPEG 2000 workloads' ratios to the fastest peer."""

from collections.abc import Iterator

from bench.jpeg_2000.inputs import ALL
from bench.report import Rows, by_workload, fastest, ms, ratio, table, verdict
from bench.timing import Row

# (to reach, goal)
TARGETS = {"j2k_tiles_1024": (20, 60), "j2k_16bit": (1.2, 3)}
PEERS = ("OpenCV", "nvJPEG2000")


def _against_peers(name: str, rows: Rows) -> dict[str, str]:
    row, peers = rows["warpix"], {peer: fastest(rows, peer) for peer in PEERS}
    best = min(filter(None, peers.values()), key=lambda peer: peer.seconds, default=None)
    targets = [f"{least}x {verdict(best, row, least)}" for least in TARGETS.get(name, ())]
    return {
        "warpix ms": ms(row),
        **{f"{who} ms": ms(peer) for who, peer in peers.items()},
        "ratio": ratio(best, row),
        "reach, goal": ", ".join(targets) or "-",
    }


def tables(all_rows: list[Row]) -> Iterator[str]:
    timed = {name: rows for name, rows in by_workload(all_rows).items() if name in ALL}
    cells = {name: _against_peers(name, rows) for name, rows in timed.items()}
    yield from table("JPEG 2000, against the faster peer", cells)

"""The tables of the group `model`."""

from collections.abc import Iterator

from bench.model import crops, threads
from bench.report import Rows, by_workload, fastest, ms, ratio, table, verdict
from bench.timing import Row

RESIDENT, LOADER, DATALOADER = "resident batch", "warpix Loader", "torchvision DataLoader"
AUGMENTED = "warpix Loader, augmenting and erasing"
CROP_REACH, CROP_GOAL = 5, 15
LEAST_SHARE = {"resnet50": 0.95}
LEAST_AUGMENTED_SHARE = 0.95
THREAD_REACH = 3


def _rate(row: Row | None) -> str:
    return f"{1 / row.seconds:.0f}" if row else "-"


def _share(resident: Row, row: Row | None) -> str:
    return f"{resident.seconds / row.seconds:.1%}" if row else "-"


def _against_nvjpeg(rows: Rows, who: str) -> dict[str, str]:
    peer, row, judged = fastest(rows, "nvJPEG"), rows[who], who == crops.RANDOM
    return {
        "ms": ms(row),
        "nvJPEG ms": ms(peer),
        "back end": peer.who.removeprefix("nvJPEG ") if peer else "-",
        "ratio": ratio(peer, row),
        "reach": f"{CROP_REACH}x {verdict(peer, row, CROP_REACH)}" if judged else "-",
        "goal": f"{CROP_GOAL}x {verdict(peer, row, CROP_GOAL)}" if judged else "-",
    }


def _training(name: str, rows: Rows) -> dict[str, str]:
    resident, ours, peer = rows[RESIDENT], rows[LOADER], rows.get(DATALOADER)
    least = LEAST_SHARE.get(name)
    return {
        "resident": _rate(resident),
        "Loader": _rate(ours),
        "share": _share(resident, ours),
        "reach": f"{least:.0%} {verdict(resident, ours, least)}" if least else "-",
        "DataLoader": _rate(peer),
        "its share": _share(resident, peer),
    }


def _augmented(rows: Rows) -> dict[str, str]:
    resident, ours, least = rows[RESIDENT], rows[AUGMENTED], LEAST_AUGMENTED_SHARE
    return {
        "resident": _rate(resident),
        "Loader": _rate(ours),
        "share": _share(resident, ours),
        "reach": f"{least:.0%} {verdict(resident, ours, least)}",
    }


def _threads(rows: Rows) -> dict[str, str]:
    one, eight = rows[threads.ONE], rows[threads.EIGHT]
    return {
        "1 thread": _rate(one),
        "8 threads": _rate(eight),
        "ratio": ratio(one, eight),
        "reach": f"{THREAD_REACH}x {verdict(one, eight, THREAD_REACH)}",
    }


def tables(all_rows: list[Row]) -> Iterator[str]:
    workloads = by_workload(all_rows)
    photos = workloads.get(crops.WORKLOAD, {})
    yield from table(
        f"{crops.WORKLOAD} to normalised float16 crops, against nvJPEG merely decoding",
        {
            who.removeprefix("warpix "): _against_nvjpeg(photos, who)
            for who in (crops.RANDOM, crops.CENTER)
            if who in photos
        },
    )
    yield from table(
        "Training, in images a second",
        {name: _training(name, rows) for name, rows in workloads.items() if LOADER in rows},
    )
    yield from table(
        "The same with TrivialAugment and erasing",
        {name: _augmented(rows) for name, rows in workloads.items() if AUGMENTED in rows},
    )
    yield from table(
        "Single images, in images a second",
        {name: _threads(rows) for name, rows in workloads.items() if threads.ONE in rows},
    )

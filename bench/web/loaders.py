"""Our Loader and DALI: random crops of 224, flipped and normalised to float16.

A row is the time for a batch, from files in the page cache, with no model to wait for.
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from bench import workloads
from bench.model.crops import MEAN, STD
from bench.ours import BenchError
from bench.report import Rows, by_workload, fastest, ms, ratio, table, verdict
from bench.timing import Row
from bench.web.inputs import LOADER_AUGMENT, LOADER_PLAIN, LOADER_VIEWS, LOADER_WEB
from bench.web.pillow_recipe import check_first_batch

BATCH_SIZE, SIDE, SMALL_SIDE, CLASSES = 256, 224, 96, 8
# More steps are timed than a loader can have decoded ahead.
WARM_STEPS, TIMED_STEPS, DALI_STEPS = 8, 96, 24
CHECKED_IMAGES = 160
OURS, TEN_VIEWS, DINO = (
    "warpix Loader",
    "warpix, ten views",
    "warpix, ten views with DINO's colours",
)
# Ratios to DALI: (to reach, goal).
TARGETS = {LOADER_PLAIN: (3, 10), LOADER_AUGMENT: (3, 8)}
MOST_FOR_TEN_VIEWS = 2.5

_Inputs = dict[str, list[bytes]]


def _class_folders(inputs: _Inputs) -> Iterator[tuple[str, str]]:
    """Each workload and its folder. Workloads with the same files share one."""
    with ExitStack() as scope:
        roots: dict[int, str] = {}
        for name, files in inputs.items():
            if id(files) not in roots:
                roots[id(files)] = root = scope.enter_context(tempfile.TemporaryDirectory())
                for number in range(CLASSES):
                    Path(root, str(number)).mkdir()
                for index, data in enumerate(files):
                    Path(root, str(index % CLASSES), f"{index}.jpg").write_bytes(data)
            yield name, roots[id(files)]


def _time_steps(name: str, who: str, step: Callable[[], object], count: int) -> Row:
    for _ in range(WARM_STEPS):
        step()
    cpu, start = time.process_time(), time.perf_counter()
    for _ in range(count):
        step()
    seconds = time.perf_counter() - start
    return Row(
        name, who, seconds / count, f"{(time.process_time() - cpu) / seconds:.1f} cores busy"
    )


def _recipes(name: str) -> dict[str, dict[str, Any]]:
    """What each of a workload's rows adds to the crop and the flip."""
    from warpix.torch import ColorJitter, RandomBlur, RandomGrayscale, RandomSolarize

    if name != LOADER_VIEWS:
        return {OURS: {"augment": "trivial_wide"} if name == LOADER_AUGMENT else {}}
    large = {"crop_scale": (0.4, 1)}
    small = {"crop_scale": (0.05, 0.4), "random_resized_crop": SMALL_SIDE}
    colours = [ColorJitter(0.4, 0.4, 0.2, 0.1, p=0.8), RandomGrayscale(0.2)]
    dino = [large | {"augment": [*colours, RandomBlur(p=1)]}]
    dino += [large | {"augment": [*colours, RandomBlur(p=0.1), RandomSolarize(p=0.2)]}]
    dino += [small | {"augment": [*colours, RandomBlur(p=0.5)]}] * 8
    return {OURS: {}, TEN_VIEWS: {"views": [large] * 2 + [small] * 8}, DINO: {"views": dino}}


def _check_every_file(name: str, loader: Any) -> None:
    images = (image for batch, _ in loader for image in batch.cpu().numpy())
    for (path, _), image in zip(loader.samples, images, strict=True):
        want = workloads.rgb(Path(path).read_bytes()).resize((SIDE, SIDE), 2)  # bilinear
        if not np.array_equal(image.transpose(1, 2, 0), want):
            raise BenchError(f"{name}: the pixels of {path} differ from Pillow's")


def time_ours(inputs: _Inputs, device: str = "cuda") -> Iterator[Row]:
    from warpix.torch import Loader

    common = {"random_resized_crop": SIDE, "random_flip": True, "mean": MEAN, "std": STD}
    common |= {"dtype": "float16", "device": device}
    for name, root in _class_folders(inputs):
        samples = Loader(root).samples
        if name == LOADER_WEB:
            _check_every_file(name, Loader(samples, BATCH_SIZE, resize=(SIDE, SIDE), device=device))
        # The epoch goes on after the timed steps, so the Loader works ahead until their end.
        epoch = workloads.repeated(samples, 2 * (WARM_STEPS + TIMED_STEPS) * BATCH_SIZE)
        for who, recipe in _recipes(name).items():
            few = samples[: CHECKED_IMAGES // len(recipe.get("views", [{}]))]
            check_first_batch(f"{name}, {who}", Loader(few, len(few), **common, **recipe))
            loader = Loader(epoch, BATCH_SIZE, shuffle=True, **common, **recipe)
            yield _time_steps(name, who, iter(loader).__next__, TIMED_STEPS)
            loader.close()


def time_dali(inputs: _Inputs) -> Iterator[Row]:
    from nvidia.dali import fn, pipeline_def, types
    from nvidia.dali.auto_aug import trivial_augment

    @pipeline_def(batch_size=BATCH_SIZE, num_threads=4, device_id=0, enable_conditionals=True)
    def pipeline(root, hardware_share, augment):  # DALI compiles this function's source
        encoded, labels = fn.readers.file(file_root=root, random_shuffle=True)
        images = fn.decoders.image_random_crop(
            encoded,
            device="mixed",
            random_area=[0.08, 1.0],
            hw_decoder_load=hardware_share,
            preallocate_width_hint=5980,
            preallocate_height_hint=6430,
        )
        images = fn.resize(images, size=[SIDE, SIDE], antialias=True)
        if augment:
            images = trivial_augment.trivial_augment_wide(images)
        images = fn.crop_mirror_normalize(
            images,
            dtype=types.FLOAT16,
            mean=[255 * value for value in MEAN],
            std=[255 * value for value in STD],
            mirror=fn.random.coin_flip(),
        )
        return images, labels

    for name, root in _class_folders({n: f for n, f in inputs.items() if n != LOADER_VIEWS}):
        steps = TIMED_STEPS if name == LOADER_WEB else DALI_STEPS
        for share in (0.9, 1.0):
            step = pipeline(root, share, name == LOADER_AUGMENT).run
            row = _time_steps(name, f"DALI, hardware share {share}", step, steps)
            del step  # or its threads and memory would outlast the making of the next
            yield row


def _against_dali(name: str, rows: Rows) -> dict[str, str]:
    peer, row = fastest(rows, "DALI"), rows[OURS]
    cells = {"ms": ms(row), "DALI ms": ms(peer), "ratio": ratio(peer, row)}
    for label, least in zip(("reach", "goal"), TARGETS.get(name, (None, None)), strict=True):
        cells[label] = f"{least}x {verdict(peer, row, least)}" if least else "-"
    return cells


def _against_one_view(one: Row, row: Row) -> dict[str, str]:
    reach = f"{MOST_FOR_TEN_VIEWS}x {verdict(one, row, 1 / MOST_FOR_TEN_VIEWS)}"
    cells = {"ms": ms(row), "one view ms": ms(one), "as long": ratio(row, one)}
    return cells | {"at most": reach if row.who == TEN_VIEWS else "-"}


def tables(all_rows: list[Row]) -> Iterator[str]:
    found = {name: rows for name, rows in by_workload(all_rows).items() if OURS in rows}
    views = found.pop(LOADER_VIEWS, {})
    yield from table(
        f"A batch of {BATCH_SIZE} from the Loader, against DALI",
        {name: _against_dali(name, rows) for name, rows in found.items()},
    )
    yield from table(
        f"Two views of {SIDE} and eight of {SMALL_SIDE}, against one view",
        {
            who.removeprefix("warpix, "): _against_one_view(views[OURS], row)
            for who, row in views.items()
            if who != OURS
        },
    )

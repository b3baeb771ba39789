"""Our Loader and DALI on the web's mix: random crops of 224, flipped and normalised to float16.

A row is the time for a batch, from files in the page cache, with no model to wait for.
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bench import workloads
from bench.model.crops import MEAN, STD
from bench.ours import BenchError
from bench.timing import Row
from bench.web.inputs import LOADER

BATCH_SIZE, SIDE, CLASSES = 256, 224, 8
# More steps are timed than a loader can have decoded ahead.
WARM_STEPS, TIMED_STEPS = 8, 96


@contextmanager
def _class_folders(files: list[bytes]) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as root:
        for index, data in enumerate(files):
            path = Path(root, str(index % CLASSES), f"{index}.jpg")
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(data)
        yield root


def _time_steps(who: str, step: Callable[[], object]) -> Row:
    for _ in range(WARM_STEPS):
        step()
    cpu, start = time.process_time(), time.perf_counter()
    for _ in range(TIMED_STEPS):
        step()
    seconds = time.perf_counter() - start
    return Row(
        LOADER,
        who,
        seconds / TIMED_STEPS,
        f"{(time.process_time() - cpu) / seconds:.1f} cores busy",
    )


def time_ours(files: list[bytes], device: str = "cuda") -> Iterator[Row]:
    from warpix.torch import Loader

    with _class_folders(files) as root:
        samples = Loader(root).samples
        checked = Loader(samples, BATCH_SIZE, resize=(SIDE, SIDE), device=device)
        images = (image for batch, _ in checked for image in batch.cpu().numpy())
        for (path, _), image in zip(samples, images, strict=True):
            want = workloads.rgb(Path(path).read_bytes()).resize((SIDE, SIDE), 2)  # bilinear
            if not np.array_equal(image.transpose(1, 2, 0), want):
                raise BenchError(f"{LOADER}: the pixels of {path} differ from Pillow's")
        # The epoch goes on after the timed steps, so the Loader works ahead until their end.
        epoch = workloads.repeated(samples, 2 * (WARM_STEPS + TIMED_STEPS) * BATCH_SIZE)
        recipe = {"random_resized_crop": SIDE, "random_flip": True, "mean": MEAN, "std": STD}
        loader = Loader(epoch, BATCH_SIZE, shuffle=True, dtype="float16", device=device, **recipe)
        yield _time_steps("warpix Loader", iter(loader).__next__)
        loader.close()


def time_dali(files: list[bytes]) -> Iterator[Row]:
    from nvidia.dali import fn, pipeline_def, types

    @pipeline_def(batch_size=BATCH_SIZE, num_threads=4, device_id=0)
    def pipeline(root: str, hardware_share: float) -> Any:
        encoded, labels = fn.readers.file(file_root=root, random_shuffle=True)
        crops = fn.decoders.image_random_crop(
            encoded,
            device="mixed",
            random_area=[0.08, 1.0],
            hw_decoder_load=hardware_share,
            preallocate_width_hint=5980,
            preallocate_height_hint=6430,
        )
        images = fn.crop_mirror_normalize(
            fn.resize(crops, size=[SIDE, SIDE], antialias=True),
            dtype=types.FLOAT16,
            mean=[255 * value for value in MEAN],
            std=[255 * value for value in STD],
            mirror=fn.random.coin_flip(),
        )
        return images, labels

    with _class_folders(files) as root:
        for share in (0.9, 1.0):
            yield _time_steps(f"DALI, hardware share {share}", pipeline(root, share).run)

"""ResNet training on a resident batch, from our Loader and from torchvision's DataLoader.

A row is the time per image. The files are in the page cache.
"""

import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import Any

import torch
import torchvision
from torchvision import transforms

from bench.model.crops import MEAN, STD
from bench.model.report import AUGMENTED, DATALOADER, LOADER, RESIDENT
from bench.timing import Row
from warpix.torch import Loader, RandomErasing

CLASSES = 8


@dataclass(frozen=True)
class Plan:
    device: str = "cuda"
    batch_size: int = 256
    side: int = 224
    models: tuple[tuple[str, int], ...] = (("resnet50", 20), ("resnet18", 40))  # and timed steps
    augmented: tuple[str, ...] = ("resnet18",)  # these also train with TrivialAugment and erasing
    rounds: int = 3
    # Untimed steps: before, to use up what was decoded ahead; after, since the host runs ahead.
    before: int = 4
    after: int = 2
    peer_turns: int = 3  # timed batches for each DataLoader worker


class Trainer:
    def __init__(self, name: str, plan: Plan) -> None:
        self.plan, self.on_gpu = plan, plan.device == "cuda"
        with torch.device(plan.device):
            self.model = torchvision.models.get_model(name).to(memory_format=torch.channels_last)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.01, momentum=0.9)

    def steps(self, batches: Iterator[Any], count: int) -> None:
        for _ in range(count):
            images, labels = (t.to(self.plan.device, non_blocking=True) for t in next(batches))
            images = images.contiguous(memory_format=torch.channels_last)
            # Most CPUs only emulate bfloat16, which would make a dry run slow.
            with torch.autocast(self.plan.device, torch.bfloat16, enabled=self.on_gpu):
                loss = torch.nn.functional.cross_entropy(self.model(images), labels)
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()

    def _mark(self) -> Any:
        if not self.on_gpu:
            return time.perf_counter()
        event = torch.cuda.Event(enable_timing=True)
        event.record()
        return event

    def time(self, batches: Iterator[Any], before: int, count: int) -> float:
        """Seconds per image, by the GPU's clock, so that no pause lets a loader catch up."""
        self.steps(batches, before)
        start = self._mark()
        self.steps(batches, count)
        end = self._mark()
        self.steps(batches, self.plan.after)
        if self.on_gpu:
            torch.cuda.synchronize()
        seconds = start.elapsed_time(end) / 1e3 if self.on_gpu else end - start
        return seconds / (count * self.plan.batch_size)


def _write(files: list[bytes], folder: Path) -> None:
    for index, data in enumerate(files):
        path = folder / str(index % CLASSES) / f"{index}.jpg"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(data)


def _long_epoch(samples: list[Any], batches: int, plan: Plan) -> list[Any]:
    return samples * (batches * plan.batch_size // len(samples) + 1)


def _time_ours(name: str, trainer: Trainer, folder: str, steps: int) -> Iterator[Row]:
    plan = trainer.plan
    needed = plan.rounds * (plan.before + steps + plan.after) + 8
    make = partial(
        Loader,
        _long_epoch(Loader(folder).samples, needed, plan),
        plan.batch_size,
        shuffle=True,
        random_resized_crop=plan.side,
        random_flip=True,
        mean=MEAN,
        std=STD,
        dtype=torch.bfloat16 if trainer.on_gpu else torch.float32,
        channels_last=True,
        device=plan.device,
    )
    loaders = {LOADER: make()}
    if name in plan.augmented:
        loaders[AUGMENTED] = make(augment=["trivial_wide", RandomErasing(0.25, value="random")])
    feeds = {who: iter(loader) for who, loader in loaders.items()}
    first = [next(batches) for batches in feeds.values()]
    feeds = {RESIDENT: repeat(first[0]), **feeds}
    trainer.steps(feeds[RESIDENT], plan.before)
    times: dict[str, list[float]] = {who: [] for who in feeds}
    busy = {}
    for _ in range(plan.rounds):
        for who, feed in feeds.items():
            cpu, wall = time.process_time(), time.perf_counter()
            times[who].append(trainer.time(feed, plan.before, steps))
            busy[who] = (time.process_time() - cpu) / (time.perf_counter() - wall)
    for loader in loaders.values():
        loader.close()
    for who, rounds in times.items():
        rates = ", ".join(f"{1 / seconds:.0f}" for seconds in rounds)
        note = f"{rates} images/s; {busy[who]:.1f} of {len(os.sched_getaffinity(0))} cores busy"
        yield Row(name, who, statistics.median(rounds), note)


def _time_dataloader(name: str, trainer: Trainer, folder: str) -> Row:
    plan, workers = trainer.plan, len(os.sched_getaffinity(0))
    recipe = [transforms.RandomResizedCrop(plan.side), transforms.RandomHorizontalFlip()]
    recipe += [transforms.ToTensor(), transforms.Normalize(MEAN, STD)]
    dataset = torchvision.datasets.ImageFolder(folder, transforms.Compose(recipe))
    # The workers deliver at about the same moment, so whole turns of them are timed.
    before, steps = 2 * workers, plan.peer_turns * workers
    dataset.samples = _long_epoch(dataset.samples, before + steps + plan.after, plan)
    loader = torch.utils.data.DataLoader(
        dataset, plan.batch_size, shuffle=True, num_workers=workers, pin_memory=trainer.on_gpu
    )
    return Row(name, DATALOADER, trainer.time(iter(loader), before, steps), f"{workers} workers")


def time_training(files: list[bytes], with_peer: bool, **changes: Any) -> Iterator[Row]:
    plan = Plan(**changes)
    torch.backends.cudnn.benchmark = True
    with tempfile.TemporaryDirectory() as folder:
        _write(files, Path(folder))
        trainers = {}
        for name, steps in plan.models:
            trainers[name] = Trainer(name, plan)
            yield from _time_ours(name, trainers[name], folder, steps)
        # Last, since its workers may run out of shared memory.
        for name, trainer in trainers.items() if with_peer else ():
            yield _time_dataloader(name, trainer, folder)

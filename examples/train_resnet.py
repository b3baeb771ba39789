"""Trains a ResNet on FOLDER/train and scores it on FOLDER/val, each a folder of class folders.

On one GPU, or the CPU:  python train_resnet.py FOLDER
On four GPUs:            torchrun --nproc-per-node 4 train_resnet.py FOLDER
"""

import argparse
import os
from pathlib import Path

import torch
import torch.distributed as dist
import torchvision

from warpix.torch import Loader

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="resnet50")
    parser.add_argument("--epochs", type=int, default=90)
    parser.add_argument("--batch-size", type=int, default=256)
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--lr", type=float, default=0.1)
    parser.add_argument("--checkpoint", type=Path, help="save here, and resume if it exists")
    return parser.parse_args()


def accuracy(model, loader, device):
    model.eval()
    counts = torch.zeros(2, dtype=torch.int64, device=device)
    with torch.no_grad(), autocast(device):
        for images, labels in loader:
            counts[0] += (model(images).argmax(1) == labels).sum()
            counts[1] += len(labels)
    if dist.is_initialized():
        dist.all_reduce(counts)
    right, seen = counts.tolist()
    return right / max(seen, 1), seen


def autocast(device):
    return torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda")


def main():
    arguments = parse_arguments()
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    if "RANK" in os.environ:
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo")

    common = {"batch_size": arguments.batch_size, "mean": MEAN, "std": STD, "device": device}
    common |= {"channels_last": True, "on_error": "skip"}
    size = arguments.size
    augment = {"shuffle": True, "random_resized_crop": size, "random_flip": True}
    train = Loader(arguments.folder / "train", **augment, **common)
    val = Loader(arguments.folder / "val", resize=size * 256 // 224, center_crop=size, **common)

    model = torchvision.models.get_model(arguments.model, num_classes=len(train.classes))
    model.to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), arguments.lr, momentum=0.9, weight_decay=1e-4)
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, step_size=30)
    saved = {"model": model, "optimizer": optimizer, "schedule": schedule, "loader": train}
    if arguments.checkpoint and arguments.checkpoint.exists():
        for name, state in torch.load(arguments.checkpoint, map_location=device).items():
            saved[name].load_state_dict(state)
    parallel = torch.nn.parallel.DistributedDataParallel(model) if dist.is_initialized() else model

    for epoch in range(train.epoch, arguments.epochs):
        model.train()
        for images, labels in train:
            with autocast(device):
                loss = torch.nn.functional.cross_entropy(parallel(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        schedule.step()

        score, seen = accuracy(model, val, device)
        if int(os.environ.get("RANK", 0)) == 0:
            print(f"epoch {epoch}: {score:.1%} of {seen} right, {len(train.skipped)} skipped")
            if arguments.checkpoint:
                partial = Path(f"{arguments.checkpoint}.partial")
                torch.save({name: part.state_dict() for name, part in saved.items()}, partial)
                partial.replace(arguments.checkpoint)
    if dist.is_initialized():
        dist.destroy_process_group()


if __name__ == "__main__":
    main()

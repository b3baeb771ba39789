"""Trains a timm model with timm's ImageNet recipe: RandAugment, erasing, Mixup and CutMix.

Usage: python timm_recipe.py FOLDER, where FOLDER/train and FOLDER/val hold class folders.
"""

import argparse
from pathlib import Path

import timm
import torch
from timm.data import Mixup, resolve_model_data_config

from warpix.torch import Loader, RandomErasing


def make_loaders(folder, config, batch_size):
    """In place of timm's create_dataset and create_loader."""
    size = config["input_size"][-1]
    common = {"mean": config["mean"], "std": config["std"], "channels_last": True}
    erasing = RandomErasing(0.25, scale=(0.02, 1 / 3), ratio=(0.3, 1 / 0.3), value="random")
    train = Loader(
        folder / "train",
        batch_size,
        shuffle=True,
        drop_last=True,
        random_resized_crop=size,
        interpolation="random",
        random_flip=True,
        augment=["rand-m9-mstd0.5-inc1", erasing],
        **common,
    )
    val = Loader(
        folder / "val",
        batch_size,
        resize=int(size / config["crop_pct"]),
        interpolation=config["interpolation"],
        center_crop=size,
        **common,
    )
    return train, val


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="resnet50")
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--batch-size", type=int, default=256)
    arguments = parser.parse_args()

    model = timm.create_model(arguments.model)
    config = resolve_model_data_config(model)
    train, val = make_loaders(arguments.folder, config, arguments.batch_size)
    model.reset_classifier(len(train.classes))
    model.to("cuda" if torch.cuda.is_available() else "cpu", memory_format=torch.channels_last)
    mixup = Mixup(mixup_alpha=0.8, cutmix_alpha=1.0, num_classes=len(train.classes))
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3, weight_decay=0.05)

    for epoch in range(arguments.epochs):
        model.train()
        for images, labels in train:
            images, targets = mixup(images, labels)
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(images), targets).backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            right = sum((model(images).argmax(1) == labels).sum() for images, labels in val)
        print(f"epoch {epoch}: {right} of {len(val.samples)} right")


if __name__ == "__main__":
    main()

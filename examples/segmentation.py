"""Trains a segmentation model on images and masks that take the same crop, flip and rotation.

Usage: python segmentation.py IMAGE_FOLDER MASK_FOLDER
NAME.jpg has the mask NAME.png, whose palette indices or grey levels are classes, as in Pascal VOC.
"""

import argparse
from pathlib import Path

import torch
import torchvision

from warpix.torch import Loader

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
IGNORED = 255


def make_loader(images, masks, batch_size, size):
    samples = [(images / f"{mask.stem}.jpg", mask) for mask in sorted(masks.glob("*.png"))]
    return Loader(
        samples,
        batch_size,
        mask={"fill": IGNORED},  # for the corners that a rotation or a shear uncovers
        shuffle=True,
        drop_last=True,
        random_resized_crop=size,
        crop_scale=(0.25, 1.0),
        random_flip=True,
        augment="rand",
        mean=MEAN,
        std=STD,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("masks", type=Path)
    parser.add_argument("--classes", type=int, default=21)
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--size", type=int, default=480)
    arguments = parser.parse_args()

    loader = make_loader(arguments.images, arguments.masks, arguments.batch_size, arguments.size)
    model = torchvision.models.segmentation.lraspp_mobilenet_v3_large(
        num_classes=arguments.classes, weights_backbone=None
    )
    model.to("cuda" if torch.cuda.is_available() else "cpu")
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
    for epoch in range(arguments.epochs):
        for images, masks in loader:  # masks is (N, H, W) uint8
            logits = model(images)["out"]
            loss = torch.nn.functional.cross_entropy(logits, masks.long(), ignore_index=IGNORED)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()

"""Trains a detector on letterboxed images, and maps its boxes back to the files' pixels.

Usage: python letterbox_detector.py IMAGE_FOLDER ANNOTATIONS.json, in COCO's format.
"""

import argparse
import json
from pathlib import Path

import torch
from torchvision.models import detection
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

from warpix.torch import ColorJitter, Loader


def read_coco(folder, path):
    """Each image's path and objects. Boxes are (x0, y0, x1, y1)."""
    coco = json.loads(path.read_text())
    targets = {image["id"]: {"boxes": [], "labels": []} for image in coco["images"]}
    for found in coco["annotations"]:
        x, y, width, height = found["bbox"]
        if width > 0 and height > 0:
            targets[found["image_id"]]["boxes"].append([x, y, x + width, y + height])
            targets[found["image_id"]]["labels"].append(found["category_id"])
    return [(folder / image["file_name"], targets[image["id"]]) for image in coco["images"]]


def letterboxed(samples, batch_size, size, **options):
    box = {"fit": size, "pad": size, "fill": 114, "scale": True}
    return Loader(samples, batch_size, geometry=True, collate_labels=list, **box, **options)


def moved(target, geometry, device):
    """The objects where they are in the letterboxed, and perhaps mirrored, image."""
    boxes = geometry.boxes(torch.tensor(target["boxes"]).reshape(-1, 4).numpy(), "xy")
    return {
        "boxes": torch.tensor(boxes, dtype=torch.float32, device=device),
        "labels": torch.tensor(target["labels"], dtype=torch.int64, device=device),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("annotations", type=Path)
    parser.add_argument("--epochs", type=int, default=12)
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--size", type=int, default=640)
    arguments = parser.parse_args()
    samples, size = read_coco(arguments.folder, arguments.annotations), arguments.size

    device = "cuda" if torch.cuda.is_available() else "cpu"
    backbone = resnet_fpn_backbone(backbone_name="resnet18", weights=None, trainable_layers=5)
    classes = 1 + max(label for _, target in samples for label in target["labels"])
    model = detection.FCOS(backbone, classes, size, size, score_thresh=0.01).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4)

    augment = {"shuffle": True, "random_flip": True, "augment": ColorJitter(0.4, 0, 0.7, 0.015)}
    train = letterboxed(samples, arguments.batch_size, size, **augment)
    for _ in range(arguments.epochs):
        for images, targets, geometry in train:
            targets = [moved(*pair, device) for pair in zip(targets, geometry, strict=True)]
            optimizer.zero_grad()
            sum(model(images, targets).values()).backward()
            optimizer.step()

    model.eval().requires_grad_(False)
    paths = [(path, path) for path, _ in samples[: arguments.batch_size]]
    for images, names, geometry in letterboxed(paths, arguments.batch_size, size):
        for name, found, own in zip(names, model(images), geometry, strict=True):
            best = own.inverse().boxes(found["boxes"][:1].cpu().numpy(), "xy")
            print(f"{name}: {best.round().tolist()}")


if __name__ == "__main__":
    main()

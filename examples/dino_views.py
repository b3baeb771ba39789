"""Trains without labels, as DINO does: two large and eight small crops, from one decode.

Usage: python dino_views.py FOLDER, where FOLDER holds images or class folders.
"""

import argparse
import copy

import timm
import torch

from warpix.torch import ColorJitter, Loader, RandomBlur, RandomGrayscale, RandomSolarize

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def make_loader(folder, batch_size, large_side=224, small_side=96):
    colours = [ColorJitter(0.4, 0.4, 0.2, 0.1, p=0.8), RandomGrayscale(0.2)]
    large = {"random_resized_crop": large_side, "crop_scale": (0.4, 1.0)}
    small = {"random_resized_crop": small_side, "crop_scale": (0.05, 0.4)}
    views = [
        large | {"augment": [*colours, RandomBlur(p=1.0)]},
        large | {"augment": [*colours, RandomBlur(p=0.1), RandomSolarize(128, p=0.2)]},
        *[small | {"augment": [*colours, RandomBlur(p=0.5)]}] * 8,
    ]
    common = {"random_flip": True, "interpolation": "bicubic", "mean": MEAN, "std": STD}
    return Loader(folder, batch_size, shuffle=True, drop_last=True, views=views, **common)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--model", default="vit_small_patch16_224")
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--batch-size", type=int, default=64)
    arguments = parser.parse_args()

    device = "cuda" if torch.cuda.is_available() else "cpu"
    student = timm.create_model(arguments.model, num_classes=4096, dynamic_img_size=True).to(device)
    teacher = copy.deepcopy(student).requires_grad_(False)
    optimizer = torch.optim.AdamW(student.parameters(), 5e-4, weight_decay=0.04)
    centre = torch.zeros(4096, device=device)
    # The teacher sees the large crops, and the student must match it from every other crop.
    pairs = 1 - torch.eye(2, 10, device=device)

    loader = make_loader(arguments.folder, arguments.batch_size)
    for epoch in range(arguments.epochs):
        for views, _ in loader:
            large, small = torch.cat(views[:2]), torch.cat(views[2:])
            taught = teacher(large).unflatten(0, (2, -1))
            guessed = torch.cat([student(large), student(small)]).unflatten(0, (10, -1))
            targets, guesses = (
                ((taught - centre) / 0.04).softmax(-1),
                (guessed / 0.1).log_softmax(-1),
            )
            loss = -torch.einsum("tnk,snk,ts->n", targets, guesses, pairs).mean() / pairs.sum()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            centre.lerp_(taught.mean((0, 1)), 0.1)
            for slow, fast in zip(teacher.parameters(), student.parameters(), strict=True):
                slow.lerp_(fast.detach(), 0.004)
        print(f"epoch {epoch}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()

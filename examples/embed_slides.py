"""Embeds the tissue of every slide in a folder, patch by patch.

Usage: python embed_slides.py SLIDES OUT

For each slide, OUT gets a file NAME.pt with "origins", the (top, left) of its patches in the pixels
of the full size, and "embeddings", a row for each patch.
"""

import argparse
import math
import sys
from pathlib import Path

import torch
import torchvision

import warpix as wx
from warpix.torch import Loader

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SUFFIXES = {".svs", ".tif", ".tiff", ".ndpi", ".scn", ".qptiff"}
CELL = 8  # the mask has this many pixels along a patch's side
LEAST_CHROMA = 20  # glass is grey, and stained tissue is not


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("slides", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--mpp", type=float, default=0.5, help="microns per pixel")
    parser.add_argument("--size", type=int, default=224, help="of a patch, in pixels")
    parser.add_argument("--tissue", type=float, default=0.5, help="the least share of a patch")
    parser.add_argument("--model", default="resnet50", help="one of torchvision's ResNets")
    parser.add_argument("--weights", default="DEFAULT", help="'none' leaves the model untrained")
    parser.add_argument("--batch-size", type=int, default=256)
    return parser.parse_args()


def largest_series(path):
    """The tissue's series. In a Leica file, series 0 is a picture of the whole glass."""
    with wx.open(path) as slide:
        sizes = [math.prod(series.shape) for series in slide.series]
    return sizes.index(max(sizes))


def tissue_origins(path, series, mpp, size, least_share):
    """The (top, left) of each patch of a grid that has enough tissue, as an (N, 2) tensor."""
    with wx.open(path, series=series) as slide:
        overview = slide.read(
            mpp=mpp * size / CELL, mode="RGB", background=255, fill=255, to="torch"
        )
        full_size = torch.tensor([slide.shape[slide.axes.index(axis)] for axis in "YX"])
    if overview.ndim != 3:
        raise wx.UnsupportedError(f"{path}: it has several planes")
    mask = (overview.amax(-1) - overview.amin(-1) >= LEAST_CHROMA).float().cpu()
    rows, columns = (side // CELL for side in mask.shape)
    shares = mask[: rows * CELL, : columns * CELL].reshape(rows, CELL, columns, CELL).mean((1, 3))
    return (shares >= least_share).nonzero() * CELL * full_size // torch.tensor(mask.shape)


def make_model(name, weights):
    model = torchvision.models.get_model(name, weights=None if weights == "none" else weights)
    model.fc = torch.nn.Identity()
    return model.eval().to("cuda" if torch.cuda.is_available() else "cpu")


def main():
    args = parse_arguments()
    paths = sorted(path for path in args.slides.iterdir() if path.suffix.lower() in SUFFIXES)
    samples = []
    for number, path in enumerate(paths):
        try:
            series = largest_series(path)
            origins = tissue_origins(path, series, args.mpp, args.size, args.tissue).tolist()
        except wx.DeviceError:
            raise
        except wx.Error as error:  # damaged, or without a pixel size
            print(error, file=sys.stderr)
            continue
        if not origins:
            print(f"{path}: no tissue", file=sys.stderr)
        for top, left in origins:
            patch = wx.select(
                path, series=series, region=(top, left, args.size, args.size), mpp=args.mpp
            )
            samples.append((patch, (number, top, left)))

    model = make_model(args.model, args.weights)
    loader = Loader(
        samples,
        args.batch_size,
        fill=255,
        mean=MEAN,
        std=STD,
        on_error="skip",
        collate_labels=torch.tensor,
    )
    args.out.mkdir(parents=True, exist_ok=True)

    def save(number):
        origins, embeddings = map(torch.cat, zip(*unsaved.pop(number), strict=True))
        torch.save(
            {"origins": origins, "embeddings": embeddings}, args.out / f"{paths[number].name}.pt"
        )
        print(f"{paths[number]}: {len(origins)} patches")

    # Batches run across slides, in order, so a slide is complete once a later one has begun.
    unsaved = {}
    with torch.no_grad():
        for images, labels in loader:
            embeddings, labels = model(images).cpu(), labels.cpu()
            for number in labels[:, 0].unique().tolist():
                own = labels[:, 0] == number
                unsaved.setdefault(number, []).append((labels[own, 1:], embeddings[own]))
            for number in list(unsaved)[:-1]:
                save(number)
    for number in list(unsaved):
        save(number)


if __name__ == "__main__":
    main()

"""Trains a small CLIP from WebDataset shards of .jpg and .txt files, some of which may be bad.

Usage: torchrun --nproc-per-node 2 clip_webdataset.py 'shards/{00000..00099}.tar'

all_gather needs a full batch on every rank, which on_error="replace" and drop_last see to.
"""

import argparse
import os
import zlib
from itertools import islice

import torch
import torch.distributed as dist
import torchvision
import webdataset
from torch.nn.functional import cross_entropy, normalize

from warpix.torch import Loader

MEAN, STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
VOCABULARY, WORDS, WIDTH = 4096, 32, 256


def tokenize(rows):
    """Makes a batch's labels from the rest of its rows. A real tokenizer would go here."""
    words = [[1 + zlib.crc32(w) % VOCABULARY for w in row["txt"].lower().split()] for row in rows]
    return torch.tensor([(tokens + [0] * WORDS)[:WORDS] for tokens in words])


class Clip(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.image = torchvision.models.resnet18(num_classes=WIDTH)
        self.text = torch.nn.EmbeddingBag(1 + VOCABULARY, WIDTH, padding_idx=0)

    def forward(self, images, tokens):
        return normalize(self.image(images)), normalize(self.text(tokens))


def of_all_ranks(features):
    """Only this rank's part has gradients."""
    parts = [torch.empty_like(features) for _ in range(dist.get_world_size())]
    dist.all_gather(parts, features.detach())
    parts[dist.get_rank()] = features
    return torch.cat(parts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shards")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--batch-size", type=int, default=256)
    parser.add_argument("--size", type=int, default=224)
    arguments = parser.parse_args()
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")

    # Each rank repeats its own shards, so all can take the same number of steps.
    split = webdataset.split_by_node
    rows = webdataset.WebDataset(arguments.shards, shardshuffle=100, nodesplitter=split)
    # This leaves out the samples that lack their image or their caption.
    rows = rows.rename(image="jpg;jpeg;png;webp", txt="txt", handler=webdataset.warn_and_continue)
    loader = Loader(
        rows.shuffle(1000).repeat(),
        arguments.batch_size,
        source="image",
        collate_labels=tokenize,
        drop_last=True,
        on_error="replace",
        random_resized_crop=arguments.size,
        crop_scale=(0.9, 1.0),
        interpolation="bicubic",
        mean=MEAN,
        std=STD,
    )
    model = torch.nn.parallel.DistributedDataParallel(Clip().to(device))
    optimizer = torch.optim.AdamW(model.parameters(), 5e-4)
    for images, tokens in islice(loader, arguments.steps):
        pictures, captions = map(of_all_ranks, model(images, tokens))
        logits = pictures @ captions.T / 0.07
        matches = torch.arange(len(logits), device=device)
        loss = (cross_entropy(logits, matches) + cross_entropy(logits.T, matches)) / 2
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"loss {loss.item():.3f} over {len(logits)} pairs; {len(loader.skipped)} files replaced")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()

"""The decode step of a threaded inference service: from a request's bytes to the model's input.

Usage: python service_decode.py FILE...   (each file stands for a request)
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

import warpix as wx

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
MAX_PIXELS = 50_000_000  # a stranger's small file may describe a huge image


def decode(body: bytes) -> torch.Tensor:
    """torchvision's Resize(256), CenterCrop(224), ToTensor and Normalize, on the upright image."""
    return wx.read(
        body,
        page=0,
        orient=True,
        other="pillow",  # GIF, AVIF, BMP and the rest
        background=255,  # what is transparent becomes white, as on a web page
        mode="RGB",
        resize=256,
        center_crop=224,
        mean=MEAN,
        std=STD,
        layout="CHW",
        max_pixels=MAX_PIXELS,
        to="torch",
    )


def start_thread() -> None:
    """With a stream of its own, a request does not wait for the work of the others."""
    if torch.cuda.is_available():
        torch.cuda.set_stream(torch.cuda.Stream())


def handle(body: bytes) -> tuple[int, str]:
    """An HTTP status and a reply."""
    try:
        image = decode(body)
    except wx.DeviceError:
        raise  # our fault, not the client's
    except wx.Error as error:
        return 400, str(error)
    # The model would run here.
    return 200, " ".join(f"{mean:.4f}" for mean in image.mean((1, 2)).tolist())


if __name__ == "__main__":
    names = sys.argv[1:] or sys.exit(__doc__)
    with ThreadPoolExecutor(8, initializer=start_thread) as pool:
        replies = pool.map(lambda name: handle(Path(name).read_bytes()), names)
        for name, (status, reply) in zip(names, replies, strict=True):
            print(f"{name}: {status} {reply}")

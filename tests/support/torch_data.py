"""Small data sets for the tests of warpix.torch, and torchvision's transforms as their oracle."""

import io
import threading

import numpy as np
from PIL import Image

from .images import encode, jpeg, picture

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
BAD = jpeg(picture(24, 24))[:200]


def numbered(count, bad=(), size=(24, 24)):
    """(bytes, number) pairs. Each picture is one grey, from which `numbers_in` reads its number."""
    flat = (np.full((*size, 3), 4 * number, np.uint8) for number in range(count))
    return [(BAD if n in bad else jpeg(pixels, quality=95), n) for n, pixels in enumerate(flat)]


def numbers_in(images):
    return (images.flatten(1).float().mean(1) / 4).round().long().tolist()


def palette_png(indices, form="PNG"):
    """No index has its own number as its colour."""
    image, file = Image.fromarray(indices), io.BytesIO()
    image.putpalette(bytes((7 * n + 3) % 256 for n in range(768)))
    image.save(file, form, optimize=False)
    return file.getvalue()


def write_classes(root):
    """Eleven images as data sets have them: mixed formats, modes, sizes and folder depths."""
    files = {
        "dog/b.jpg": jpeg(picture(50, 70)),
        "dog/a.JPEG": jpeg(picture(81, 47), subsampling="4:4:4"),
        "dog/10.jpg": jpeg(picture(40, 40, 1)),
        "dog/9.jpg": jpeg(picture(33, 90), progressive=True),
        "dog/pups/z.jpeg": jpeg(picture(20, 25)),
        "Zebra/hidden_png.jpg": encode(picture(45, 61), "PNG"),
        "Zebra/grey.png": encode(picture(61, 45, 1), "PNG"),
        "Zebra/scan.tif": encode(picture(52, 48), "TIFF"),
        "käfer/cmyk.jpg": jpeg(picture(64, 50, 4)),
        "käfer/old.bmp": encode(picture(38, 39), "BMP"),
        "käfer/x.jpg": jpeg(picture(120, 97)),
        "käfer/notes.txt": b"no image",
        "loose.jpg": jpeg(picture(8, 8)),
    }
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    return root


def evaluation_transform(shorter, side):
    from torchvision import transforms

    steps = [transforms.Resize(shorter), transforms.CenterCrop(side), transforms.ToTensor()]
    return transforms.Compose([*steps, transforms.Normalize(MEAN, STD)])


def loader_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("warpix")]

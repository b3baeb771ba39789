"""The manual's code, and the files and names that it takes for granted."""

import functools
import io
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

import warpix as wx

from .images import encode, jpeg, picture
from .torch_data import BAD, MEAN, STD

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if (ROOT / "docs").is_dir() else []


class Block(NamedTuple):
    page: Path
    line: int
    code: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"


def blocks(language):
    return [
        Block(page, text.count("\n", 0, found.start(1)) + 1, found[1])
        for page, text in ((page, page.read_text()) for page in PAGES)
        for found in re.finditer(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    ]


STACK = picture(4 * 24, 20, 1).reshape(2, 2, 24, 20).astype(np.uint16) * 200


def write_files(folder):
    turned = Image.Exif()
    turned[274] = 6
    files = {"cat.jpg": jpeg(picture(72, 90), exif=turned), "broken.jpg": BAD}
    files |= {"shard.bin": files["cat.jpg"] * 2, "logo.gif": encode(picture(9, 9), "GIF")}
    files |= {"scene.jp2": encode(np.zeros((400, 500), np.uint8), "JPEG2000")}
    files |= {f"imagenet/{part}/cat/1.jpg": files["cat.jpg"] for part in ("train", "val")}
    files |= {"voc/1.jpg": files["cat.jpg"], "voc/1.png": encode(picture(72, 90, 1), "PNG")}
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)

    def write(name, array, **options):
        wx.write(folder / name, array, format="tiff", device="cpu", compression="zlib", **options)

    (folder / "scan").mkdir()
    for step in range(2):
        write(f"scan/t{step + 1}.tif", STACK[step, 0])
    write("stack.tif", STACK, axes="TZYX")
    scale = {"pixel_size": {"Y": 0.25, "X": 0.25}, "units": {"Y": "µm", "X": "µm"}}
    write("slide.svs", picture(384, 352), tile=(64, 64), levels=3, metadata=scale)
    # Just large enough for the slices that the manual takes.
    cells = {"channel_names": ["DAPI", "GFP"], "pixel_size": {"Z": 10.0}, "units": {"Z": "µm"}}
    embryo = np.broadcast_to(np.uint8(7), (18, 2, 2, 520, 520))
    write("embryo.ome.tif", embryo, axes="TCZYX", ome=True, levels=2, metadata=cells)
    write("scene.tif", np.broadcast_to(np.uint8(7), (4100, 4100)), tile=(256, 256))
    earth = {"transform": (30, 0, 500_000, 0, -30, 0), "crs": "EPSG:32633", "nodata": 0}
    write("dem.tif", STACK[0, 0], metadata=earth)
    write("map.tif", picture(16, 16))


def _torch():
    import torch

    return torch


def _tensor():
    return _torch().from_numpy(picture(20, 30)).permute(2, 0, 1)


def _model():
    nn = _torch().nn
    model = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 2))
    return model.cuda() if _torch().cuda.is_available() else model


def _cat():
    return Path("cat.jpg").read_bytes()


def _encoded():
    return _torch().frombuffer(bytearray(_cat()), dtype=_torch().uint8)


def given(server, code):
    """By name, a function that makes each thing which the manual leaves to its reader."""
    square = functools.partial(picture, 224, 224)
    constants = {"wx": wx, "np": np, "io": io, "MEAN": MEAN, "STD": STD}
    constants |= {"paths": ["cat.jpg"] * 2, "slides": ["slide.svs"] * 3, "path": "state.pt"}
    constants |= {"urls": [server.url("lab/cat.jpg")], "token": "a-token", "start": 0}
    constants |= {"height": 40, "width": 24, "grid": (1,), "block": (1,), "out": None}
    return {name: lambda value=value: value for name, value in constants.items()} | {
        "stack": lambda: STACK[0] if "'ZYX'" in code else STACK,
        "data": _cat,
        "end": lambda: len(_cat()),
        "offsets": lambda: [0, len(_cat())],
        "lengths": lambda: [len(_cat())] * 2,
        "pixels": lambda: picture(20, 30),
        "image": lambda: wx.read("cat.jpg"),
        "images": lambda: [picture(20, 30)] * 2,
        "tiles": lambda: [jpeg(square())] * 64,
        "camera": lambda: STACK,
        "bands": lambda: np.split(picture(40, 24), [7]),
        "kernel": lambda: lambda grid, block, arguments: None,
        "torch": _torch,
        "tensor": _tensor,
        "encoded": _encoded,
        "list_of_tensors": lambda: [_encoded()],
        "model": _model,
        "criterion": lambda: _torch().nn.CrossEntropyLoss(),
        "train": lambda: wx.torch.Loader("imagenet/train", resize=(8, 8), scale=True),
    }

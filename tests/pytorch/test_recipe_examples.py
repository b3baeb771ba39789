"""The examples that move a whole recipe over, run with the real libraries and no weights."""

import io
import json
import math
import os
import re
import runpy
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import warpix as wx
from support.images import encode, jpeg, picture
from support.torch_data import BAD, MEAN, STD, palette_png, write_classes

torch = pytest.importorskip("torch")
torchvision = pytest.importorskip("torchvision")
EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture
def run(monkeypatch, capsys):
    """In this process, since starting PyTorch takes far longer than the training."""
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        torch.manual_seed(0)
        return runpy.run_path(str(EXAMPLES / name), run_name="__main__"), capsys.readouterr().out

    return run


def test_timms_recipe(run, tmp_path):
    timm = pytest.importorskip("timm")
    for part in ("train", "val"):
        write_classes(tmp_path / part)
    options = "--model=test_resnet", "--epochs=1", "--batch-size=4"
    example, printed = run("timm_recipe.py", tmp_path, *options)
    assert re.fullmatch(r"epoch 0: \d+ of 11 right\n", printed)

    config = timm.data.resolve_model_data_config(timm.create_model("test_resnet"))
    ((images, _),) = example["make_loaders"](tmp_path, config, 11)[1]
    theirs = torchvision.datasets.ImageFolder(
        tmp_path / "val", timm.data.create_transform(**config)
    )
    torch.testing.assert_close(images.cpu(), torch.stack([x for x, _ in theirs]), atol=2e-6, rtol=0)


def test_dinos_ten_crops(run, tmp_path):
    pytest.importorskip("timm")
    for number in range(2):
        (tmp_path / f"{number}.jpg").write_bytes(jpeg(picture(90, 120, seed=number)))
    options = "--model=test_vit", "--epochs=1", "--batch-size=2"
    example, printed = run("dino_views.py", tmp_path, *options)
    assert 0 < float(printed.removeprefix("epoch 0: loss ")) < math.inf

    ((views, labels),) = example["make_loader"](tmp_path, 2)
    assert [view.shape for view in views] == [(2, 3, 224, 224)] * 2 + [(2, 3, 96, 96)] * 8
    assert labels is None and len({view.sum().item() for view in views}) == 10


def test_clip_in_two_processes_from_shards_with_bad_files(tmp_path):
    pytest.importorskip("webdataset")
    for shard, bad in enumerate([{2}, {0, 1, 3, 4, 5, 6}]):
        with tarfile.open(tmp_path / f"{shard}.tar", "w") as archive:
            for number, kind in enumerate(["jpg"] * 7 + ["jpeg", "json"]):
                image = BAD if number in bad else jpeg(picture(40, 50, seed=number))
                for suffix, data in {kind: image, "txt": b"picture %d" % number}.items():
                    member = tarfile.TarInfo(f"{number}.{suffix}")
                    member.size = len(data)
                    archive.addfile(member, io.BytesIO(data))
    # This store stands in for torchrun's, which would start PyTorch a third time.
    store = torch.distributed.TCPStore("127.0.0.1", 0, is_master=True, wait_for_workers=False)
    environment = os.environ | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(store.port)}
    environment |= {"TORCHELASTIC_USE_AGENT_STORE": "True", "WORLD_SIZE": "2"}
    environment |= {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, EXAMPLES / "clip_webdataset.py", tmp_path / "{0..1}.tar"]
    command += ["--steps=4", "--batch-size=2", "--size=32"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    children = [subprocess.Popen(command, env=environment | {"RANK": r}, **pipes) for r in "01"]
    try:
        outputs = [child.communicate(timeout=120) for child in children]
    finally:
        for child in children:
            child.kill()
    assert [child.returncode for child in children] == [0, 0], outputs
    pattern = r"loss ([\d.]+) over 4 pairs; (\d) files replaced\n"
    losses, replaced = zip(
        *(re.fullmatch(pattern, out).groups() for out, _ in outputs), strict=True
    )
    assert losses[0] == losses[1] and replaced == ("1", "6")


def test_the_letterboxed_detector(run, tmp_path):
    sizes, boxes = [(60, 150), (140, 70), (50, 50)], [(20, 10, 50, 30), (5, 80, 30, 40)]
    coco = {"images": [], "annotations": []}
    for number, size in enumerate(sizes):
        pixels = np.zeros((*size, 3), np.uint8)
        for x, y, width, height in boxes[number : number + 1]:
            pixels[y : y + height, x : x + width] = 255
            found = {"image_id": number, "bbox": [x, y, width, height], "category_id": 1}
            coco["annotations"].append(found)
        (tmp_path / f"{number}.png").write_bytes(encode(pixels, "PNG"))
        coco["images"].append({"id": number, "file_name": f"{number}.png"})
    (annotations := tmp_path / "coco.json").write_text(json.dumps(coco))
    options = "--epochs=1", "--batch-size=3", "--size=64"
    example, printed = run("letterbox_detector.py", tmp_path, annotations, *options)
    assert re.fullmatch(r"(.*\d\.png: \[\[.*\]\]\n){3}", printed)

    samples = example["read_coco"](tmp_path, annotations)[:2] * 4
    ((images, targets, geometry),) = example["letterboxed"](samples, 8, 64, random_flip=True)
    for image, target, own in zip(images.cpu(), targets, geometry, strict=True):
        white = torchvision.ops.masks_to_boxes(image[:1] > 0.5) + torch.tensor([0, 0, 1, 1])
        box = example["moved"](target, own, "cpu")["boxes"]
        torch.testing.assert_close(box, white, atol=0.6, rtol=0)
        assert image[0, 0, 0] == pytest.approx(114 / 255)


def test_segmentation(run, tmp_path):
    classes = np.kron(np.arange(1, 5, dtype=np.uint8).reshape(2, 2), np.ones((30, 40), np.uint8))
    for number in range(4):
        (tmp_path / f"{number}.jpg").write_bytes(jpeg(np.dstack([classes * 50] * 3), quality=98))
        (tmp_path / f"{number}.png").write_bytes(palette_png(classes))
    options = "--classes=5", "--epochs=1", "--batch-size=2", "--size=32"
    example, printed = run("segmentation.py", tmp_path, tmp_path, *options)
    assert 0 < float(printed.removeprefix("epoch 0: loss ")) < math.inf

    loader = example["make_loader"](tmp_path, tmp_path, 4, 32)
    images, masks = map(torch.cat, zip(*(batch for _ in range(4) for batch in loader), strict=True))
    assert masks.unique().tolist() == [1, 2, 3, 4, 255]
    # What a step uncovers is black, unless a later step changes the colours.
    assert (images[:, 0][masks == 255] * STD[0] + MEAN[0]).median().item() == pytest.approx(
        0, abs=1e-6
    )


def test_the_pixel_values_of_transformers_processors(run, tmp_path):
    transformers = pytest.importorskip("transformers", "5")
    files = {"wide.jpg": jpeg(picture(180, 320)), "tall.jpg": jpeg(picture(333, 101))}
    files |= {
        "grey.jpg": jpeg(picture(20, 31, 1)),
        "clear.png": wx.encode(picture(70, 99, 4), format="png"),
    }
    paths = [tmp_path / name for name in files]
    for path in paths:
        path.write_bytes(files[path.name])
    example, printed = run("transformers_pixel_values.py", *paths)
    assert printed.startswith("CLIP: pixel_values of the shape (4, 3, 224, 224)\nQwen2-VL: ")

    small = {"size": {"shortest_edge": 56 * 56, "longest_edge": 40_000}}
    for make, processor in [
        ("clip_inputs", transformers.CLIPImageProcessorPil()),
        ("qwen2_vl_inputs", transformers.Qwen2VLImageProcessorPil()),
        ("qwen2_vl_inputs", transformers.Qwen2VLImageProcessorPil(**small)),
    ]:
        want = dict(processor([Image.open(path) for path in paths], return_tensors="pt"))
        got = example[make](paths, processor)
        torch.testing.assert_close(got, want, atol=2e-6, rtol=0, check_device=False)

"""The programs in examples/, run as a user runs them."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, features

import warpix as wx
from support.images import jpeg, picture
from support.pyramids import write_svs
from support.torch_data import BAD, MEAN, STD, evaluation_transform, write_classes

pytest.importorskip("torchvision")
ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"


def run(*command, status=0, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=200, **options)
    assert result.returncode == status, result.stderr
    return result


@pytest.fixture
def files(tmp_path):
    contents = [jpeg(picture(60, 91)), BAD, jpeg(picture(80, 45, 1))]
    for index, data in enumerate(contents):
        (tmp_path / f"{index}.jpg").write_bytes(data)
    return sorted(tmp_path.glob("*.jpg"))


def assert_means(line, path):
    image = Image.open(path).convert("RGBA")
    image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    want = evaluation_transform(256, 224)(image.convert("RGB")).mean((1, 2))
    assert line.startswith(f"{path}: ")
    np.testing.assert_allclose([float(x) for x in line.split()[-3:]], want.tolist(), atol=1e-4)


def test_training_and_resuming(tmp_path, monkeypatch, capsys):
    """In this process, since starting PyTorch takes far longer than the training."""
    for part in ("train", "val"):
        write_classes(tmp_path / part)
    (tmp_path / "train/dog/cut.jpg").write_bytes(BAD)
    command = [str(EXAMPLES / "train_resnet.py"), str(tmp_path), "--model=resnet18"]
    command += ["--size=40", "--batch-size=6", f"--checkpoint={tmp_path}/last.pt"]
    for epoch in range(2):
        monkeypatch.setattr(sys, "argv", [*command, f"--epochs={epoch + 1}"])
        with pytest.warns(RuntimeWarning, match="cut.jpg"):
            runpy.run_path(command[0], run_name="__main__")
        printed = capsys.readouterr().out
        assert re.fullmatch(rf"epoch {epoch}: [\d.]+% of 11 right, 1 skipped\n", printed)


def test_from_slides_to_embeddings(tmp_path, monkeypatch, capsys):
    import torch
    from torchvision.transforms.functional import normalize, to_tensor

    (folder := tmp_path / "slides").mkdir()
    full = np.full((512, 640, 3), 240, np.uint8)
    write_svs(folder / "glass.svs", full=full)
    full[128:256, 256:512] = picture(128, 256) // 4 + np.uint8([170, 60, 150])
    # The same tissue at two scales.
    fine = write_svs(folder / "fine.svs", 0.25, full=full)[1]
    write_svs(folder / "coarse.svs", 0.5, full=fine)
    write_svs(folder / "bare.svs", None, full=full)
    command = [str(EXAMPLES / "embed_slides.py"), str(folder), str(tmp_path / "out")]
    command += ["--model=resnet18", "--weights=none", "--size=32", "--batch-size=5"]
    monkeypatch.setattr(sys, "argv", command)
    torch.manual_seed(0)
    example = runpy.run_path(command[0], run_name="__main__")
    assert re.fullmatch(
        r".*bare.svs: mpp needs.*\n.*glass.svs: no tissue\n", capsys.readouterr().err
    )

    torch.manual_seed(0)
    model = example["make_model"]("resnet18", "none").cpu()
    origins = np.array([(top, left) for top in (64, 96) for left in range(128, 256, 32)])
    patches = [to_tensor(fine[top : top + 32, left : left + 32].copy()) for top, left in origins]
    want = model(normalize(torch.stack(patches), MEAN, STD)).detach()
    assert sorted(os.listdir(tmp_path / "out")) == ["coarse.svs.pt", "fine.svs.pt"]
    for name, downsample in (("coarse", 1), ("fine", 2)):
        saved = torch.load(tmp_path / f"out/{name}.svs.pt")
        assert saved["origins"].tolist() == (origins * downsample).tolist()
        tolerance = 2e-2 if torch.cuda.is_available() else 1e-4  # convolutions there use TF32
        torch.testing.assert_close(saved["embeddings"], want, atol=tolerance, rtol=tolerance)


def test_the_service(files):
    lines = run(sys.executable, EXAMPLES / "service_decode.py", *files * 4).stdout.splitlines()
    for line, path in zip(lines, files * 4, strict=True):
        if path == files[1]:
            assert line.startswith(f"{path}: 400 ")
        else:
            assert_means(line, path)


def test_the_service_takes_what_a_browser_uploads(tmp_path):
    photo = Image.fromarray(picture(60, 91))
    clear = Image.fromarray(picture(60, 91, 4))
    uploads = {"a.gif": photo, "a.bmp": photo, "a.ico": clear, "a.png": clear, "a.webp": clear}
    for name, image in (uploads | ({"a.avif": photo} if features.check("avif") else {})).items():
        image.save(tmp_path / name)
    paths = sorted(tmp_path.iterdir())
    lines = run(sys.executable, EXAMPLES / "service_decode.py", *paths).stdout.splitlines()
    for line, path in zip(lines, paths, strict=True):
        assert_means(line, path)


def test_the_c_program(cuda, files, tmp_path):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    loaded = re.findall(r"/.*/lib(?:warpix|cuda)\.so.*", Path("/proc/self/maps").read_text())
    library, driver = (next(p for p in loaded if f"/lib{n}.so" in p) for n in ("warpix", "cuda"))
    headers = [f"-I{folder}/include" for folder in (Path(wx.__file__).parent, ROOT)]
    folders = [f"-Wl,-rpath,{os.path.dirname(path)}" for path in (library, driver)]
    program, strict = tmp_path / "own_buffer", ["-std=c11", "-Wall", "-Wextra", "-Werror"]
    run(
        "cc", *strict, *headers, EXAMPLES / "own_buffer.c", library, driver, *folders, "-o", program
    )
    result = run(program, *files, status=1)
    for line, path in zip(result.stdout.splitlines(), files[::2], strict=True):
        assert_means(line, path)
    assert result.stderr.startswith(f"{files[1]}: ")


def test_the_texture_blur(real_gpu, tmp_path, monkeypatch):
    pytest.importorskip("cupy")
    tifffile = pytest.importorskip("tifffile")
    pixels = np.random.default_rng(0).integers(0, 65536, (45, 70, 3), np.uint16)
    tifffile.imwrite(source := tmp_path / "in.tif", pixels, compression="zlib")
    command = [str(EXAMPLES / "texture_blur.py"), str(source), str(tmp_path / "out.tif"), "2"]
    monkeypatch.setattr(sys, "argv", command)
    runpy.run_path(command[0], run_name="__main__")

    windows = np.lib.stride_tricks.sliding_window_view(np.pad(pixels[..., 1], 2, "edge"), (5, 5))
    pixels[..., 1] = (windows.sum((2, 3)) + 12) // 25
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out.tif"), pixels, strict=True)

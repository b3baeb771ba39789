"""The benchmark's own logic. Its timings need a GPU, and are not tested."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import warpix as wx
from support.images import encode, jpeg, picture, to_image
from support.tiff_samples import values, wrapped

ROOT = Path(__file__).resolve().parents[2]
if not (ROOT / "bench").is_dir():
    pytest.skip("bench/ is not beside tests/", allow_module_level=True)
sys.path.append(str(ROOT))

from bench import __main__ as command_line  # noqa: E402
from bench import child, cliffs, movies, ours, report, sources, startup, turbo, workloads  # noqa: E402
from bench.encode import inputs as encode_inputs  # noqa: E402
from bench.encode import ours as encode_ours  # noqa: E402
from bench.jpeg_2000 import codecs as j2k_codecs  # noqa: E402
from bench.jpeg_2000 import inputs as j2k_inputs  # noqa: E402
from bench.model import crops, threads  # noqa: E402
from bench.model import report as model_report  # noqa: E402
from bench.soak import damaged  # noqa: E402
from bench.tiff import files as tiff_files  # noqa: E402
from bench.tiff import ours as tiff_ours  # noqa: E402
from bench.tiff import report as tiff_report  # noqa: E402
from bench.timing import Row  # noqa: E402
from bench.web import codecs as web_codecs  # noqa: E402
from bench.web import inputs as web_inputs  # noqa: E402


def test_it_refuses_to_run_without_a_gpu(tmp_path):
    environment = os.environ | {"WARPIX_CUDA_DRIVER": str(tmp_path / "absent.so")}
    command = [sys.executable, "-m", "bench"]
    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("bench: the benchmark needs an NVIDIA GPU")


def test_it_refuses_the_stand_in_driver(driver):
    with pytest.raises(ours.BenchError, match="stand-in"):
        ours.gpu_name()


def test_wrong_pixels_stop_it(cuda, monkeypatch):
    files = [jpeg(picture(20, 30, seed=seed)) for seed in range(2)]
    ours.check_pixels("two", files)
    read_batch = wx.read_batch
    monkeypatch.setattr(wx, "read_batch", lambda _, **options: read_batch(files[:1] * 2, **options))
    with pytest.raises(ours.BenchError, match="image 1"):
        ours.check_pixels("two", files)


def test_each_kind_of_source_is_timed(driver):
    files = [jpeg(picture(20, 30, seed=seed)) for seed in range(2)]
    rows = list(sources.time_sources(files, frameworks=False))
    assert len(rows) == 4
    rows.append(Row(sources.WORKLOAD, "nvJPEG gpu_hybrid_device x1", rows[1].seconds * 20))
    assert next(sources.verdicts(rows)).endswith("20.0x nvJPEG: 15x met, 40x MISSED")


@pytest.mark.parametrize("name", movies.ALL)
def test_movies_are_timed(name, monkeypatch):
    pytest.importorskip("fsspec")
    for constant, value in {"FRAMES": 12, "CHOSEN": 4, "SIDE": 16, "URL_MIB": (20, 24)}.items():
        monkeypatch.setattr(movies, constant, value)
    assert any(row.note.endswith(("met", "MISSED")) for row in list(movies.ALL[name]()))


def test_startup_counts_only_our_steps(cuda, monkeypatch):
    monkeypatch.setattr(startup, "MOST_PROCESSES", 1)
    steps = [row.who for row in startup.time_startup(jpeg(picture(20, 30)))]
    for each, ending in [(0.03, "90.0 ms; under 100 ms: met"), (0.04, "MISSED")]:
        rows = [Row("startup", step, each if step in startup.OURS else 1) for step in steps]
        assert startup.verdict(rows).endswith(ending)


def test_ratios_are_against_the_fastest_peer():
    times = {ours.HWC: 0.004, ours.CHW: 0.012, "nvJPEG a": 0.090, "nvJPEG b": 0.065}
    times |= {ours.CPU: 0.115, turbo.KEPT: 0.100}
    rows = [Row("tiles_4096", who, seconds) for who, seconds in times.items()]
    lines = [" ".join(line.split()) for line in report.tables(rows)]
    assert lines[2].endswith("65.000 b 16.25x 5.42x 15x met/MISSED 25x MISSED/MISSED")
    assert "115.000 100.000 0.87x MISSED" in lines[-1]


def test_tiff_rates_are_against_the_targets_and_the_fastest_peer():
    times = {tiff_ours.DEFAULT: 0.020, "nvTIFF x1": 0.100, "nvTIFF x8": 0.050, "libtiff": 0.5}
    rows = [Row("lzw_8k", who, seconds) for who, seconds in times.items()]
    rows += [Row("zstd_strip", tiff_ours.DEFAULT, 0.2, "route cpu, file of 1 MB")]
    rows += [Row("zstd_strip", tiff_ours.UPLOADED, 0.1)]
    lines = [" ".join(line.split()) for line in tiff_report.tables(rows)]
    assert lines[2] == "lzw_8k 20.000 26.8 30 MISSED 50 MISSED 10.7 2.50x met 1.1 -"
    assert lines[-1].endswith("100.000 0.50x MISSED") and " cpu " in lines[-1]
    assert not list(report.tables(rows))


def test_a_tiff_workload_is_built_once_and_checked(cuda, tmp_path, monkeypatch):
    pages = list(values((tiff_files.DISTINCT_PAGES, 6, 20)))
    monkeypatch.setattr(tiff_files, "camera_pages", lambda: pages)
    path = tiff_files.build(["zstd_8k"], tmp_path)["zstd_8k"]
    tiff_ours.check("zstd_8k", wx.read(path, device=cuda), pages * 8)
    pages[5][3, 3] ^= 1
    tiff_files.build(["zstd_8k"], tmp_path)
    with pytest.raises(ours.BenchError, match="image 5 "):
        list(tiff_ours.time_workload("zstd_8k", path))


@pytest.mark.parametrize("name", [name for name in cliffs.ALL if "torch" not in name])
def test_each_cliff_is_checked_and_timed_beside_its_quick_call(cuda, tmp_path, monkeypatch, name):
    pages = list(values((tiff_files.DISTINCT_PAGES, 9, 26)))
    monkeypatch.setattr(tiff_files, "camera_pages", lambda: pages)
    sizes = {"SLIDE_SIDE": 512, "MOSAIC_SIDE": 256, "PATCH_SIDE": 16, "PATCH_COUNT": 5}
    for constant, size in sizes.items():
        monkeypatch.setattr(tiff_files, constant, size)
    monkeypatch.setattr(tiff_files, "_slide_tiles", lambda: [jpeg(picture(16, 16))] * 256)
    monkeypatch.setattr(cliffs.workloads, "photos_1024", lambda: [jpeg(picture(9, 9))] * 2)
    monkeypatch.setattr(cliffs.workloads, "tiles_4096", lambda: [jpeg(picture(9, 9))] * 2)
    monkeypatch.setattr(cliffs, "CHIPS", 3)
    monkeypatch.setattr(cliffs, "CHIP_SIDE", 2)
    monkeypatch.setattr(cliffs, "median_seconds", lambda call: len([call()]))
    assert len(list(cliffs.ALL[name](name, tmp_path))) == 2
    monkeypatch.setattr(np, "array_equal", lambda *_: False)
    with pytest.raises(ours.BenchError, match="wrong pixels"):
        list(cliffs.ALL[name](name, tmp_path))


def test_ndpi_patches_are_checked_and_set_against_tiles(cuda, tmp_path, monkeypatch):
    sizes = {"SLIDE_SIDE": 256, "MOSAIC_SIDE": 128, "INTERVAL_WIDTH": 64, "PATCH_SIDE": 16}
    for name, size in (sizes | {"PATCH_COUNT": 5}).items():
        monkeypatch.setattr(tiff_files, name, size)
    monkeypatch.setattr(tiff_files.workloads, "collage", picture)
    name = "patches_ndpi"
    patches = tiff_ours.read(name, tiff_files.build([name], tmp_path)[name], device=cuda)
    tiff_ours.check(name, patches, tiff_files.patch_pixels(name))
    rows = [Row("patches", tiff_ours.DEFAULT, 0.003), Row(name, tiff_ours.DEFAULT, 0.005)]
    assert list(tiff_report.tables(rows))[-1].split() == [name, "5.000", "1,000", "0.60x", "met"]


def test_crops_are_checked_against_pillow(cuda, monkeypatch):
    files = [jpeg(picture(30, 41)), jpeg(picture(50, 33, 1))]
    crops.check_pixels(files)
    read = crops.read_random
    monkeypatch.setattr(crops, "read_random", lambda f, seeds, flips: read(f, seeds + 1, flips))
    with pytest.raises(ours.BenchError, match="image 0"):
        crops.check_pixels(files)


def test_the_model_group_runs(cuda, monkeypatch, capsys):
    monkeypatch.setattr(ours, "gpu_name", lambda: "any GPU")
    monkeypatch.setattr(workloads, "photos_1024", lambda: [jpeg(picture(20, 30))])
    monkeypatch.setattr(crops, "median_seconds", lambda work, *_, **__: work() and 0.002)
    monkeypatch.setattr(threads, "time_threads", partial(threads.time_threads, seconds=0.01))
    found = {
        "nvjpeg:hardware": [Row("photos_1024", "nvJPEG hardware x1", 0.02)],
        "training": [
            Row("resnet50", model_report.RESIDENT, 1 / 4000),
            Row("resnet50", model_report.LOADER, 1 / 3700),
            Row("resnet50", model_report.DATALOADER, 1 / 1000),
        ],
    }
    monkeypatch.setattr(child, "run", lambda case, _: (found.get(case, []), None))
    monkeypatch.setattr(sys, "argv", ["bench", "model"])
    assert command_line.main() == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "random resized crop 2.000 20.000 hardware x1 10.00x 5x met 15x MISSED" in lines
    assert "resnet50 4000 3700 92.5% 95% MISSED 1000 25.0%" in lines
    assert lines[-2].startswith("threads ") and " 3x " in lines[-2]


def test_the_web_group_runs_and_checks_its_files(cuda, monkeypatch, capsys):
    monkeypatch.setattr(ours, "gpu_name", lambda: "any GPU")
    monkeypatch.setitem(
        web_inputs.DECODED, "png_1024", lambda: [encode(picture(20, 30), "PNG")] * 2
    )
    monkeypatch.setitem(web_inputs.LOADERS, "loader_web", list)
    for module in (ours, web_codecs):
        monkeypatch.setattr(module, "median_seconds", lambda work, **_: 0.002)
    cases = []
    monkeypatch.setattr(child, "run", lambda case, _: (cases.append(case) or [], None))
    monkeypatch.setattr(sys, "argv", ["bench", "png_1024", "encode_png_1024", "loader_web"])
    assert command_line.main() == 0
    assert cases == ["opencv", "nvimagecodec", "loader", "dali"]
    assert "of Pillow's size" in capsys.readouterr().out
    monkeypatch.setattr(
        wx, "encode_batch", lambda *_, **__: [encode(picture(20, 30) // 2, "PNG")] * 2
    )
    with pytest.raises(ours.BenchError, match="other pixels"):
        command_line.main()


def test_the_jpeg_2000_group_runs_and_checks_its_files(cuda, monkeypatch, capsys, tmp_path):
    pytest.importorskip("imagecodecs")
    monkeypatch.setattr(ours, "gpu_name", lambda: "any GPU")
    monkeypatch.setattr(workloads, "collage", lambda *size: to_image(picture(*size)))
    sizes = {"TILE": 48, "TILES_ACROSS": 1, "TILE_COUNT": 2, "PAGE_SIDE": 20, "CORES": 1}
    for name, size in sizes.items():
        monkeypatch.setattr(j2k_inputs, name, size)
    for timer in ("median_seconds", "seconds_of_any"):
        monkeypatch.setattr(j2k_codecs, timer, lambda work: work() and 0.002)
    peers = {"opencv": ("OpenCV", 0.05), "nvjpeg2000": ("nvJPEG2000", 0.07)}
    monkeypatch.setattr(
        child, "run", lambda case, inputs: ([Row(name, *peers[case]) for name in inputs], None)
    )
    monkeypatch.setenv("WARPIX_SLIDE", "")
    monkeypatch.setenv("WARPIX_CORPUS", str(tmp_path / "corpus"))
    monkeypatch.setattr(sys, "argv", ["bench", "jpeg_2000"])
    assert command_line.main() == 0
    printed = capsys.readouterr().out
    assert "j2k_slide_1024 is skipped: no JPEG 2000 slide" in printed
    assert printed.count("25.00x") == 4
    assert "20x met, 60x MISSED" in printed

    pixels, slide = picture(48, 48), tmp_path / "corpus/a.svs"
    tile = encode(pixels, "JPEG2000", no_jp2=True)
    slide.parent.mkdir()
    slide.write_bytes(wrapped(pixels, 33005, [tile], tile=(48, 48)))
    assert j2k_inputs.ALL["j2k_slide_1024"]() == [tile] * 2
    monkeypatch.setattr(sys, "argv", ["bench", "j2k_slide_1024", "--slide", str(slide)])
    monkeypatch.setattr(j2k_codecs, "_expected", lambda _: {tile: pixels ^ 2})
    with pytest.raises(ours.BenchError, match="not OpenJPEG's pixels"):
        command_line.main()
    slide.write_bytes(encode(pixels, "TIFF"))
    with pytest.raises(ours.BenchError, match="no JPEG 2000 tiles"):
        command_line.main()


def test_the_encode_group_runs_and_checks_its_files(cuda, monkeypatch, capsys):
    pytest.importorskip("cv2")
    pages = {"stack": list(values((2, 40, 20))), "rgb": [picture(40, 20)]}
    monkeypatch.setattr(ours, "gpu_name", lambda: "any GPU")
    monkeypatch.setattr(encode_inputs, "jpeg_files", lambda _: [jpeg(picture(20, 30))] * 2)
    monkeypatch.setattr(encode_inputs, "distinct_pages", pages.get)
    monkeypatch.setattr(encode_inputs, "repeats", lambda _: 2)
    for timer in ("median_seconds", "seconds_of_any"):
        monkeypatch.setattr(encode_ours, timer, lambda work: 0.002)
    peers = {
        "encode:torchvision": [Row("encode_photos", "torchvision", 0.02)],
        "encode:libtiff": [Row("encode_stack_lzw", "libtiff", 0.04)],
    }
    monkeypatch.setattr(child, "run", lambda case, _: (peers.get(case, []), None))
    monkeypatch.setattr(sys, "argv", ["bench", "encode_photos", "encode_stack_*", "encode_rgb_lzw"])
    assert command_line.main() == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "20.000 10.00x 10.00x 6x met/met 20x MISSED/MISSED" in printed
    assert "20.00x 30x MISSED 60x MISSED" in printed

    encode = wx.encode
    monkeypatch.setattr(wx, "encode", lambda array, *a, **o: encode(array[:, ::-1], *a, **o))
    monkeypatch.setattr(wx, "encode_batch", lambda images, *_, **__: [b""] * len(images))
    assert command_line.main() == 1
    assert capsys.readouterr().out.count("FAILED") == 5


def test_the_damaged_soak_runs_and_finds_wrong_pixels(cuda, monkeypatch):
    toy = partial(damaged.soak, batch=5, shape=(20, 28), limit=100)
    tally = toy(total=4 * len(damaged.WAYS))
    assert tally["good and exact"] == len(damaged.WAYS)
    assert 0 < tally["damaged, refused"] < tally["damaged"]
    with pytest.raises(ours.BenchError, match="time limit"):
        toy(limit=0)
    monkeypatch.setattr(wx, "read_batch", partial(wx.read_batch, flip=True))
    with pytest.raises(ours.BenchError, match="1 faults"):
        toy(total=1)

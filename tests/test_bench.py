"""The benchmark's own logic. Its timings need a GPU, and are not tested."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import warpix as wx
from support.images import jpeg, picture
from support.tiff_samples import values

ROOT = Path(__file__).resolve().parent.parent
if not (ROOT / "bench").is_dir():
    pytest.skip("bench/ is not beside tests/", allow_module_level=True)
sys.path.append(str(ROOT))

from bench import ours, report, turbo  # noqa: E402
from bench.tiff import files as tiff_files  # noqa: E402
from bench.tiff import ours as tiff_ours  # noqa: E402
from bench.tiff import report as tiff_report  # noqa: E402
from bench.timing import Row  # noqa: E402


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


def test_ratios_are_against_the_fastest_peer():
    times = {ours.HWC: 0.010, ours.CHW: 0.012, "nvJPEG a": 0.090, "nvJPEG b": 0.065}
    times |= {ours.CPU: 0.115, turbo.KEPT: 0.100}
    rows = [Row("photos_1024", who, seconds) for who, seconds in times.items()]
    lines = [" ".join(line.split()) for line in report.tables(rows)]
    assert lines[2].endswith("65.000 b 6.50x 5.42x 6x met/MISSED 20x MISSED/MISSED")
    assert "115.000 100.000 0.87x MISSED" in lines[-1]


def test_tiff_rates_are_against_the_targets_and_the_fastest_peer():
    times = {tiff_ours.DEFAULT: 0.020, "nvTIFF x1": 0.100, "nvTIFF x8": 0.050, "libtiff": 0.5}
    rows = [Row("lzw_8k", who, seconds) for who, seconds in times.items()]
    rows += [Row("zstd_strip", tiff_ours.DEFAULT, 0.2, "route cpu, file of 1 MB")]
    rows += [Row("zstd_strip", tiff_ours.UPLOADED, 0.1)]
    lines = [" ".join(line.split()) for line in tiff_report.tables(rows)]
    assert lines[2] == "lzw_8k 20.000 26.8 25 met 50 MISSED 10.7 2.50x met 1.1 -"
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

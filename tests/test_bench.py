"""The benchmark's own logic. Its timings need a GPU, and are not tested."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import warpix as wx
from support.images import jpeg, picture

ROOT = Path(__file__).resolve().parent.parent
if not (ROOT / "bench").is_dir():
    pytest.skip("bench/ is not beside tests/", allow_module_level=True)
sys.path.append(str(ROOT))

from bench import ours, report, turbo  # noqa: E402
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

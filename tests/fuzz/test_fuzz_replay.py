"""Runs each fuzz target, without libFuzzer, on its seeds and on the inputs that were kept."""

import os
import subprocess
from pathlib import Path

import pytest

KEPT = Path(__file__).parent / "kept"

pytest.importorskip("imagecodecs")

from support.fuzz_seeds import SEEDS, write_seeds  # noqa: E402


def replay(target, paths):
    """What came of each path. The program is built beside the stand-in driver."""
    program = Path(os.environ["WARPIX_CUDA_DRIVER"]).parents[1] / "bin" / "fuzz_targets"
    with_leaks = os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=1"
    result = subprocess.run(
        [program, f"--target={target}", *paths],
        capture_output=True,
        text=True,
        env=os.environ | {"ASAN_OPTIONS": with_leaks},
        timeout=120,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return dict(line.rsplit(": ", 1) for line in result.stdout.splitlines())


@pytest.mark.parametrize("target", SEEDS)
def test_seeds_reach_the_last_check(driver, target, tmp_path):
    seeds = write_seeds(target, tmp_path)
    assert seeds
    assert replay(target, seeds) == dict.fromkeys(map(str, seeds), "accepted")


@pytest.mark.parametrize("target", sorted(folder.name for folder in KEPT.glob("*")))
def test_kept_inputs_find_no_fault(driver, target):
    inputs = list((KEPT / target).iterdir())
    assert len(replay(target, inputs)) == len(inputs)

"""How conftest.py chooses a share of the cases."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = """
import pytest

@pytest.mark.parametrize("number", range(30))
def test_many(device, number): ...

def test_single(): ...
"""


@pytest.fixture
def chosen(tmp_path):
    (tmp_path / "test_cases.py").write_text(TESTS)

    def collect(*options):
        command = [sys.executable, "-m", "pytest", "-p", "conftest", "--collect-only", "-q"]
        variables = {
            "PYTHONPATH": str(Path(__file__).parents[1]),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        text = subprocess.check_output(
            [*command, *options], cwd=tmp_path, env=os.environ | variables, text=True
        )
        return {line.partition("::")[2] for line in text.splitlines() if "::" in line}, text

    return collect


def test_a_seed_repeats_its_share_and_another_has_other_cases(chosen):
    first, text = chosen("--one-in=6", "--seed=abc1")
    assert "SEED=abc1" in text
    assert chosen("--one-in=6", "--seed=abc1")[0] == first
    other, _ = chosen("--one-in=6", "--seed=abc2")
    assert len(first) == len(other) == 11
    assert len(first & other) < 6


def test_every_test_keeps_a_case_on_each_device(chosen):
    kinds = {case.partition("-")[0] for case in chosen("--one-in=1000")[0]}
    assert kinds == {"test_many[cpu", "test_many[cuda", "test_single"}


def test_the_cases_on_the_cpu_can_be_left_out(chosen):
    everything, _ = chosen()
    assert len(everything) == 61
    assert chosen("--without-cpu")[0] == {case for case in everything if "[cpu" not in case}

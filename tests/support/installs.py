"""What the tests of installs and wheels share."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
WHEEL = os.environ.get("WARPIX_WHEEL")

needs_wheel = pytest.mark.skipif(not WHEEL, reason="slow; `make test-install` sets WARPIX_WHEEL")


def run(*command, **env):
    result = subprocess.run(
        command, env=os.environ | env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert result.returncode == 0, result.stdout[-5000:]
    return result.stdout


def conda_environment(name, *options):
    """The cached folder with the packages of scripts/requirements/NAME.txt."""
    scripts = CHECKOUT / "scripts"
    command = [scripts / "conda_environment.py", scripts / f"requirements/{name}.txt", *options]
    return Path(subprocess.check_output([sys.executable, *command], text=True).strip())

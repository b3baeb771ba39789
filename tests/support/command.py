"""Runs the `warpix` command as a user does."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

COMMAND = shutil.which("warpix") or str(Path(sysconfig.get_path("scripts"), "warpix"))


def run(*arguments, status=0, env=None, through=(), **options):
    result = subprocess.run(
        [*through, COMMAND, *arguments],
        capture_output=True,
        env=os.environ | (env or {}),
        timeout=300,
        **options,
    )
    assert result.returncode == status, result.stderr
    assert b"Sanitizer" not in result.stderr, result.stderr
    return result.stdout.decode(), result.stderr.decode()


def create(files):
    for name, data in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(data)


def tree(folder):
    return {str(p.relative_to(folder)) for p in Path(folder).rglob("*") if not p.is_dir()}


def run_measured(*arguments):
    """Its output, and its peak memory in bytes."""
    # A child's peak starts at its parent's size, so a small parent has to measure it.
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    out, _ = run(*arguments, through=[sys.executable, "-c", script])
    return out, int(out.split()[-1]) * 1024

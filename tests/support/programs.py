"""Runs a test's program in a fresh interpreter."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

from .images import jpeg, picture, pillow

PRELUDE = """
import os, pathlib, signal, sys, threading, time, warnings
import numpy as np
import warpix as wx

DATA, WANT = pathlib.Path("a.jpg").read_bytes(), np.load("a.npy")

def decodes(**options):
    batch = wx.read_batch([DATA] * 8, **options)
    assert all(np.array_equal(image.numpy(), WANT) for image in batch)
    return batch

def refusal(**options):
    try:
        wx.read(DATA, **options)
    except wx.DeviceError as error:
        return str(error)
    raise AssertionError("no DeviceError")

def in_child(work):
    warnings.simplefilter("ignore", DeprecationWarning)  # for forking with threads
    if (child := os.fork()) == 0:
        signal.alarm(40)
        work()
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
"""

# interrupted(work) expects one SIGINT to end `work`, which would else wait for ever.
INTERRUPTING = """
def interrupted(work):
    ended = threading.Event()

    def raise_once(*_):
        if not ended.is_set():
            ended.set()
            raise KeyboardInterrupt

    signal.signal(signal.SIGINT, raise_once)
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    try:
        timer.start()
        work()
    except KeyboardInterrupt:
        return timer.join()
    raise AssertionError("the work did not wait")

os.mkfifo("pipe")
"""


def run_program(folder, program, launcher=(), **environment):
    """Runs `program` after PRELUDE, in `folder`. It must succeed in silence."""
    data = jpeg(picture(120, 160))
    (folder / "a.jpg").write_bytes(data)
    np.save(folder / "a.npy", pillow(data))
    find_support = f"import sys; sys.path.append({str(Path(__file__).parents[1])!r})"
    command = [*launcher, sys.executable, "-c", find_support + PRELUDE + textwrap.dedent(program)]
    environment = os.environ | environment
    result = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300
    )
    assert (result.returncode, result.stdout + result.stderr) == (0, ""), result.stderr

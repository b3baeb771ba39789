"""What the tests of remote sources share: sample files, Ctrl-C and forks."""

import contextlib
import io
import os
import signal
import threading
import traceback
import warnings

import numpy as np
import pytest
import tifffile

NEVER = 10**6  # seconds, for a timeout that no test waits for


def tiled(seed=0, side=2048, **options):
    """A TIFF of noise in tiles of 64 KiB, and its pixels."""
    pixels = np.random.default_rng(seed).integers(0, 256, (side, side), np.uint8)
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, tile=(256, 256), **options)
    return file.getvalue(), pixels


TILED, PIXELS = tiled()


def ome_plane(number, names):
    planes = "".join(
        f'<TiffData FirstZ="{z}" PlaneCount="1"><UUID FileName="{name}">urn:uuid:{z}</UUID>'
        "</TiffData>"
        for z, name in enumerate(names)
    )
    xml = (
        '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06">'
        '<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint8" SizeX="9" '
        f'SizeY="7" SizeZ="{len(names)}" SizeC="1" SizeT="1">{planes}</Pixels></Image></OME>'
    )
    file = io.BytesIO()
    tifffile.imwrite(file, np.full((7, 9), number + 1, np.uint8), description=xml, metadata=None)
    return file.getvalue()


def assert_tile(file, row, column=0, pixels=PIXELS):
    box = np.s_[256 * row : 256 * row + 256, 256 * column : 256 * column + 256]
    np.testing.assert_array_equal(file.read(index=box, device="cpu", to="numpy"), pixels[box])


def press_ctrl_c():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


@contextlib.contextmanager
def interrupted():
    """Expects the KeyboardInterrupt of one press_ctrl_c()."""
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("only the main thread handles signals")
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        signal.signal(signal.SIGINT, before)


def in_child(work):
    """Runs `work` in a forked child, which must neither fail nor hang."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        child = os.fork()
    if child == 0:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(120)
        try:
            work()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0

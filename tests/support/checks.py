"""Comparisons with the oracle that say what differs, and fail if a fallback ran."""

import contextlib
import threading

import numpy as np

import warpix as wx
from support.oracle import expected

ROUTES = {"cpu": "cpu", "cuda": "gpu"}


@np.errstate(invalid="ignore")
def difference(got, want):
    """None if the arrays are the same, else a description."""
    got = got if isinstance(got, np.ndarray) else got.numpy()
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return f"{got.dtype} {got.shape}, not {want.dtype} {want.shape}"
    if np.array_equal(got, want):
        return None
    wrong = np.argwhere((got != want) & ((got == got) | (want == want)))  # NaN equals NaN
    if not len(wrong):
        return None
    first = tuple(wrong[0].tolist())
    return (
        f"{len(wrong)} samples of {want.shape} differ, between {wrong.min(0).tolist()} and "
        f"{wrong.max(0).tolist()}; the first, at {first}, is {got[first]}, not {want[first]}"
    )


def assert_same(got, want):
    problem = difference(got, want)
    assert problem is None, problem


def check(data, device, *, fallback=False, **options):
    """Reads one file, on a GPU through our kernels unless `fallback` is set."""
    image = wx.read(data, device=device, fallback=fallback, **options)
    assert fallback or image.route == ROUTES[device]
    assert image.device.startswith(device)
    assert_same(image, expected(data, **options))
    return image


def check_batch(files, device, *, fallback=False, **options):
    """The same for a list of files, or a dict of them by name, in one call."""
    files = files if isinstance(files, dict) else dict(enumerate(files))
    batch = wx.read_batch(
        list(files.values()), device=device, fallback=fallback, on_error="collect", **options
    )
    problems, wanted = [], {}
    for index, ((name, data), image) in enumerate(zip(files.items(), batch, strict=True)):
        if image is None:
            problem = repr(batch.errors[index])
        elif not fallback and image.route != ROUTES[device]:
            problem = f"took the route {image.route}"
        else:
            if data not in wanted:
                wanted[data] = expected(data, **options)
            problem = difference(image, wanted[data])
        if problem:
            problems.append(f"{name}: {problem}")
    assert not problems, "\n".join([f"{len(problems)} of {len(files)} files:", *problems[:10]])
    return batch


def assert_reads(source, want, device, **options):
    """Reads anything, on a GPU through our kernels, and compares it with an array."""
    image = wx.read(source, device=device, fallback=False, **options)
    assert_same(image, want)
    assert image.route == ROUTES[device] or not want.size
    return image


def assert_all_read(cases, device, **options):
    """The same in one call, for a dict of (source, array) by name."""
    sources = [source for source, _ in cases.values()]
    batch = wx.read_batch(sources, device=device, fallback=False, on_error="collect", **options)
    problems = []
    for index, ((name, (_, want)), image) in enumerate(zip(cases.items(), batch, strict=True)):
        if image is None:
            problems.append(f"{name}: {batch.errors[index]!r}")
        elif image.route != ROUTES[device]:
            problems.append(f"{name}: took the route {image.route}")
        elif problem := difference(image, want):
            problems.append(f"{name}: {problem}")
    assert not problems, "\n".join([f"{len(problems)} of {len(cases)} files:", *problems[:10]])


@contextlib.contextmanager
def scratch_capped(limit):
    """Sets the cap, and checks from another thread that scratch is used and stays below it."""
    previous, peak, done = wx.scratch_limit(), 0, threading.Event()

    def watch():
        nonlocal peak
        while not done.wait(0.0005):
            peak = max(peak, wx.scratch_size())

    wx.set_scratch_limit(limit)
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
        peak = max(peak, wx.scratch_size())
        wx.set_scratch_limit(previous)
    assert 0 < peak <= limit

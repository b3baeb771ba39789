"""Comparisons with the oracle that say what differs, and fail if a fallback ran."""

import numpy as np

import warpix as wx
from support.oracle import expected

ROUTES = {"cpu": "cpu", "cuda": "gpu"}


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

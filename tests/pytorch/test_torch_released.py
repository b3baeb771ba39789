"""The first release's pickles and states resume with the samples, crops and flips that it gave."""

import base64
import pickle
import zlib

import numpy as np
import pytest

import warpix as wx
from support.images import encode

pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore:skipped sample")

# That release made these of the two Loaders of `same_loaders`, after one batch of epoch 2.
PICKLE = """
eNpdUktvEzEQTpo0r5YiWkC8pKoHUMsjUMpLUFSUIiK6sEAQR2Q5u07G6mZt7XpJhFQJDkSJ5FvNAf4REvwHjhy4cme824RS
a2V5v7Fnvvnm+1D8vFHMpeutWdXzfRpJPqgrEXlgdOmZoD6LzL5Z+2j2MF4i8S6XsRnpWRIz5hunoKtERqzDFD5wZhCPaLhr
nJyeI30RBT6J+XtmnLwuk4h5XDKjTx6uUp/CpVZ2mFYr21xdFpvm1rcvdn1tbv3+btePIWK/Mt7NrT9v0jU0Q4P1OwGXGP2Z
RXWFCKm4COM05TEeKhZJEVCLGV0OGY1YrIwu9oSPJAqtZgOzCAXYt652ktBTQgQxXpU0UpwGyA/m9aLPPHxA+lwBkTwIRB8D
n0zLrMLKGpaCc3Bel0TEWajMWNd6dID3BgxT7SCvR4mrTFuXsHiqz6azieyLknbxJ5ckbezeZ++4Zzl5MjF6gXhAwxATkIDG
NmeFZCQi4+qyh2CMWrl6Pj0SJQj3BzYU054MMGQnXOlG3K8r3sEqQwMbTj7dZ9K9kO5FJFLpipBl12ZTsDQ0zIprh66X/h+g
Ba1AT0OfDTA+GSCsw01da1O0xoELCkgGkk4nYGihqh8JOemlOLFN7YhrPBHgsFCF5axaongQ132qaJ1k5+mN4z7r0CRQZILs
G9RxlsiAhhkfpwwNpwDbI3g8hidOPkE+aGiJpPfQgIRJMbFxrJi0BPA5qoky1ghH61BkgX9JGwoHTZZGUMacFWcGqk4Oak4e
5mDhIHgCFmEJBTw1NSSctvgZOGsNAhdgGVaOuAYujuHSP4/AamYOuJz6Aq7AVbg2hroL11244cK6C5vwUFdeq4jR3iH5ddGq
ZKeOH9yC23CH2dNduAf34QFj0HCtDk3YwS6TGJ+OML+TKuXa4PZ4ohM83zPwAlt8ie29cqGFCrD6XypCk9o=
"""
STATES = [
    {
        "seed": 3,
        "epoch": 2,
        "step": 1,
        "samples": 7,
        "batch_size": 3,
        "shuffle": True,
        "drop_last": False,
        "world_size": 1,
    },
    {
        "seed": 3,
        "epoch": 2,
        "step": 1,
        "samples": None,
        "batch_size": None,
        "shuffle": False,
        "drop_last": False,
        "world_size": 1,
    },
]
# The rest of its epoch: each label, and the crop's first and last row and column.
REST = [
    [(2, 5, 32, 58, 38), (6, 0, 39, 15, 59), (3, 0, 37, 49, 20)],
    [(3, 0, 37, 49, 20), (4, 9, 30, 4, 28), (6, 0, 39, 15, 59)],
]


@pytest.fixture(autouse=True)
def grid(tmp_path, monkeypatch):
    """Its pixels hold their own coordinates."""
    monkeypatch.chdir(tmp_path)
    rows, columns = np.indices((40, 60), np.uint8)
    (tmp_path / "grid.tif").write_bytes(encode(np.dstack([rows, columns, rows]), "TIFF"))


def same_loaders():
    samples = [("gone.tif" if n == 5 else "grid.tif", n) for n in range(7)]
    options = {"random_resized_crop": 60, "crop_scale": (0.2, 0.9), "random_flip": True}
    options |= {"interpolation": "nearest", "on_error": "skip", "device": "cpu"}
    yield wx.torch.Loader(samples, 3, shuffle=True, **options)
    yield wx.torch.Loader([samples[:3], samples[3:]], **options)


def crops(loader):
    pairs = (pair for batch in loader for pair in zip(*batch, strict=True))
    return [(int(n), *image[:2, [0, -1], [0, -1]].flatten().tolist()) for image, n in pairs]


def test_pickles():
    loaders = pickle.loads(zlib.decompress(base64.b64decode(PICKLE)))
    copies = pickle.loads(pickle.dumps(loaders))
    assert list(map(crops, loaders)) == list(map(crops, copies)) == REST


def test_states():
    for loader, state, rest in zip(same_loaders(), STATES, REST, strict=True):
        loader.load_state_dict(state)
        assert loader.state_dict() == state and crops(loader) == rest

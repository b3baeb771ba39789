"""The table in python/ext/options.c, the signatures and Options agree on the reading options."""

import inspect
import io
import pickle

import numpy as np
import pytest
from PIL import Image

import warpix as wx
from warpix import _core
from warpix._options import FILE_LIMITS, with_scope
from warpix._types import Options


def defaults(function):
    parameters = inspect.signature(function).parameters.values()
    return {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}


@pytest.fixture(scope="module")
def jpeg():
    file = io.BytesIO()
    pixels = np.random.default_rng(0).integers(0, 256, (24, 40, 3), np.uint8)
    Image.fromarray(pixels).save(file, "JPEG")
    return file.getvalue()


def test_the_table_the_signatures_and_options_name_the_same_options():
    table = _core.OPTIONS.keys()
    assert Options.__annotations__.keys() == table
    assert defaults(wx.read).keys() == table | {"to", "out"}
    batch_only = {"offsets", "lengths", "on_error", "stack", "views"}
    assert defaults(wx.read_batch).keys() == defaults(wx.read).keys() | batch_only
    assert defaults(wx.info).keys() == {*FILE_LIMITS, "salvage", "storage_options", "other"}


def test_the_signatures_have_the_same_defaults():
    assert defaults(wx.info).items() <= defaults(wx.read).items() <= defaults(wx.read_batch).items()


def test_read_batch_documents_the_options_that_take_a_value_per_source():
    for name in with_scope("each source"):
        assert f"`{name}`" in wx.read_batch.__doc__


@pytest.mark.parametrize("name", _core.OPTIONS)
def test_each_option_reaches_a_parser_that_names_it(jpeg, name):
    wrong = [["?"]]
    if name in ("orient", "salvage", "fallback", "full_depth"):  # only a string is wrong
        wrong = "?"
    named = {"mean": "mean and std", "std": "mean and std", "index": "ind(ex|ices)"}.get(name, name)
    with pytest.raises((TypeError, ValueError, IndexError), match=named):
        wx.read(jpeg, **{name: wrong})


def test_a_default_means_the_same_as_leaving_the_option_out(jpeg):
    expected = np.asarray(Image.open(io.BytesIO(jpeg)))
    for array in (
        wx.read(jpeg),
        wx.read(source=jpeg),
        wx.read(jpeg, **defaults(wx.read)),
        wx.read_batch(sources=[jpeg])[0],
        wx.read_batch([jpeg], **defaults(wx.read_batch))[0],
    ):
        np.testing.assert_array_equal(array.numpy(), expected, strict=True)
    assert wx.read(source=jpeg, to="numpy", resize=(2, 3)).shape == (2, 3, 3)
    assert wx.info(source=jpeg) == wx.info(jpeg)


@pytest.mark.parametrize("function", [wx.read, wx.read_batch, wx.info])
def test_the_shortcut_behaves_as_a_plain_function(jpeg, function):
    name = function.__name__
    with pytest.raises(TypeError, match=rf"^{name}\(\) got an unexpected keyword argument 'size'"):
        function(jpeg, size=3)
    with pytest.raises(TypeError, match=rf"^{name}\(\) takes 1 positional argument but 2"):
        function(jpeg, "cpu")
    with pytest.raises(TypeError, match=rf"^{name}\(\) missing 1 required positional argument"):
        function()
    assert pickle.loads(pickle.dumps(function)) is function

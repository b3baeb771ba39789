"""napari's model of a viewer, which is all of napari.imshow but its window."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import warpix as wx

components = pytest.importorskip("napari.components")

MOVIE = np.random.default_rng(0).integers(0, 4096, (6, 2, 96, 128), np.uint16)


def shown(layer):
    return np.asarray(layer._slice.image.raw)


def test_a_movie_a_sequence_and_a_pyramid(tmp_path, device):
    path = tmp_path / "movie.ome.tif"
    wx.write(path, MOVIE, axes="TCYX", tile=(32, 32), levels=3, device="cpu")
    file = wx.open(path, device=device)

    for source in file, wx.open([path, path], device=device):
        viewer = components.ViewerModel()
        layer = viewer.add_image(source)
        viewer.dims.current_step = (1, 4, 1, 0, 0)[-source.ndim :]
        assert layer.data is source
        assert_array_equal(shown(layer), MOVIE[4, 1])

    for pyramid in file.levels, list(file.levels):
        viewer = components.ViewerModel()
        layer = viewer.add_image(pyramid, multiscale=True)
        viewer.dims.current_step = (2, 0, 0, 0)
        assert layer.level_shapes.tolist() == [list(level.shape) for level in file.levels]
        assert_array_equal(shown(layer), file.levels[layer.data_level][2, 0].numpy())
    assert components.ViewerModel().add_image(file.levels).multiscale

    layers = components.ViewerModel().add_image(file, channel_axis=1)
    assert_array_equal(np.asarray(layers[1].data[3]), MOVIE[3, 1])

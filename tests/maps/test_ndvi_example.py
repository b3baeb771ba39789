"""examples/ndvi.py, from a COG on a web server to one in S3, against GDAL."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from support.http_server import Server
from support.s3_store import Store

pytest.importorskip("s3fs")
pytest.importorskip("rasterio")

import rasterio.shutil

from support import maps

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/ndvi.py"


@pytest.mark.parametrize("to", ["numpy", "cupy"])
def test_ndvi(tmp_path, monkeypatch, request, to):
    if to == "cupy":
        request.getfixturevalue("real_gpu")
        pytest.importorskip("cupy")
    rng = np.random.default_rng(0)
    pixels = rng.integers(1500, 9000, (4, 1024, 1024), np.uint16)
    pixels[2, 300:310] = 0
    valid = rng.random((1024, 1024)) < 0.9
    fields = {"scales": (1e-4,) * 4, "offsets": (-0.1,) * 4}
    crs = "+proj=laea +lat_0=47 +lon_0=11 +ellps=GRS80"
    maps.write(tmp_path / "a.tif", pixels, valid, fields=fields, nodata=0, crs=crs)
    rasterio.shutil.copy(
        tmp_path / "a.tif",
        path := tmp_path / "cog.tif",
        driver="COG",
        blocksize=256,
        compress="none",
    )
    window = rasterio.windows.Window(270, 280, 200, 150)
    with rasterio.open(path) as scene:
        bounds, transform, crs = (
            scene.window_bounds(window),
            scene.window_transform(window),
            scene.crs,
        )

    with Server({"scene.tif": path.read_bytes()}) as web, Store() as store:
        monkeypatch.setenv("AWS_ENDPOINT_URL", store.url)
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "OWNER")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hush")
        write_ndvi = runpy.run_path(str(EXAMPLE))["write_ndvi"]
        write_ndvi(web.url("scene.tif"), "s3://maps/ndvi.tif", [2, 3], bounds, to)
    assert web.sent < path.stat().st_size / 4

    inside = window.toslices()
    red, nir = pixels[2:, *inside] * 1e-4 - 0.1
    expected = np.where(valid[inside] & (pixels[2, *inside] > 0), (nir - red) / (nir + red), np.nan)
    with rasterio.MemoryFile(store.objects["maps/ndvi.tif"]) as file, file.open() as result:
        assert (result.crs, result.transform, result.descriptions) == (crs, transform, ("NDVI",))
        assert result.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert np.isnan(result.nodata)
        np.testing.assert_allclose(result.read(1), expected, atol=1e-5)

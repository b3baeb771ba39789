"""URLs give the pixels of their files, with few requests and bytes."""

import io
import multiprocessing
import random

import numpy as np
import pytest
import tifffile

import warpix as wx
from support import command
from support.checks import assert_all_read, assert_reads, assert_same
from support.http_server import Server
from support.images import jpeg, noise, picture, pillow
from support.remote import ome_plane
from support.tiff_samples import random_index


def written(pixels, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, **options)
    return file.getvalue()


def random_bytes(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def test_small_objects_take_one_request_each_side_by_side(device):
    files = {f"{i} é.jpg": jpeg(picture(16, 24, seed=i)) for i in range(150)}
    cases = {name: (data, pillow(data)) for name, data in files.items()}
    for i in range(10):
        cases[f"{i}.tif"] = written(noise(20, 30, seed=i)), noise(20, 30, seed=i)
    with Server({name: data for name, (data, _) in cases.items()}) as server:
        server.gather(17)
        assert_all_read({n: (server.url(n), want) for n, (_, want) in cases.items()}, device)
    assert len(server.requests) == len(cases)
    assert 16 < server.most_busy <= 64
    assert server.connections <= 64


def test_max_connections():
    with Server({"a": jpeg(picture(8, 8))}) as server:
        server.gather(3)
        wx.read_batch([server.url("a")] * 12, device="cpu", storage_options={"max_connections": 3})
    assert server.most_busy == server.connections == 3


def test_large_jpeg_is_fetched_once():
    data = jpeg(noise(2000, 2000), quality=100, subsampling=0)
    with Server({"a": data}) as server:
        assert_reads(server.url("a"), pillow(data), "cpu")
    assert server.sent == len(data) > 8 << 20


@pytest.mark.parametrize("compression", [None, "zlib", "jpeg"])
def test_window_moves_little_more_than_its_tiles(device, compression):
    if compression == "jpeg":
        pytest.importorskip("imagecodecs")
    data = written(random_bytes(1024, 8192), tile=(256, 256), compression=compression)
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        want = file.asarray()[256:768, 1024:2048]
        needed = np.reshape(file.pages[0].databytecounts, (4, 32))[1:3, 4:8].sum()
    with Server({"a": data}) as server, wx.open(server.url("a"), device=device) as file:
        assert file.series[0].shape == (1024, 8192)
        assert len(server.requests) == 1
        server.requests.clear()
        assert_same(file.series[0][256:768, 1024:2048], want)
    assert len(server.requests) == 2
    assert needed <= server.sent <= 1.01 * needed


@pytest.mark.parametrize("options", [{}, {"tile": (512, 512), "compression": "zlib"}])
def test_file_of_many_shipments_is_fetched_once(options):
    pixels = np.tile(random_bytes(512, 512), (24, 16))
    data = written(pixels, compressionargs={"level": 0} if options else None, **options)
    with Server({"a": data}) as server:
        server.gather(5, lambda request: request.number > 0)
        assert_reads(server.url("a"), pixels, "cpu")
    assert server.sent == len(data)
    assert server.most_busy > 4


def test_random_slices_match_those_of_bytes(device):
    rng = random.Random(5)
    pixels = random_bytes(5, 150, 400)
    layouts = [{"rowsperstrip": 7}, {"tile": (32, 48)}, {"tile": (64, 64), "compression": "zlib"}]
    files = {str(i): written(pixels, photometric="minisblack", **o) for i, o in enumerate(layouts)}
    with Server(files) as server:
        for name in [*files] * 6:
            index = random_index(rng, pixels.shape)
            assert_same(wx.read(server.url(name), device=device, index=index), pixels[index])


def test_pages_share_requests():
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        for page in random_bytes(1000, 64, 64):
            writer.write(page, metadata=None, contiguous=False)
    with Server({"a": file.getvalue()}) as server:
        assert_reads(server.url("a"), random_bytes(1000, 64, 64), "cpu")
    assert len(server.requests) <= 6
    assert server.sent == len(file.getvalue())


def test_even_directories_are_fetched_side_by_side():
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        for _ in range(40):
            writer.write(random_bytes(640, 512), metadata=None, contiguous=False)
    with Server({"a": file.getvalue()}) as server:
        # The first few directories show the stride.
        server.gather(5, lambda request: request.number > 8)
        assert wx.info(server.url("a")).shape == (40, 640, 512)
    assert server.most_busy > 4
    assert server.sent < len(file.getvalue()) / 10


def test_ome_files_beside_a_url():
    names = ["a b.ome.tif", "c#?.ome.tif", "absent.ome.tif", ".."]
    files = {f"set/{name}": ome_plane(i, names) for i, name in enumerate(names[:2])}
    with Server(files) as server:
        url = server.url("set/a b.ome.tif")
        with pytest.warns(Warning, match="missing"):
            assert wx.read(url, device="cpu", to="numpy")[:, 0, 0].tolist() == [1, 2, 0, 0]
        assert [request.path for request in server.requests] == [*files, "set/absent.ome.tif"]
        with pytest.warns(Warning, match="missing"):
            assert wx.read(url + "?a=b", device="cpu", to="numpy")[:, 0, 0].tolist() == [1, 0, 0, 0]
        server.fault = lambda request: 403 if "#" in request.path else None
        with pytest.raises(wx.SourceError, match="403"):
            wx.read(url, device="cpu", salvage=True)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_child_makes_its_own_connection():
    data = jpeg(picture(8, 8))
    with Server({"a": data}) as server:
        arguments = server.url("a"), pillow(data), "cpu"
        assert_reads(*arguments)
        child = multiprocessing.get_context("fork").Process(target=assert_reads, args=arguments)
        child.start()
        child.join(120)
        child.kill()
        assert child.exitcode == 0
        assert_reads(*arguments)
    assert server.connections == 2


def test_command_shows_no_secret(tmp_path):
    with Server({"a.jpg": jpeg(picture(8, 8))}) as server:
        plain = server.url("a.jpg")
        url = plain.replace("//", "//me:SECRET@") + "?sig=SECRET/SECRET"
        texts = [*command.run("info", url), *command.run("info", "--json", url)]
        texts += command.run("info", url.replace("a.jpg", "b.jpg"), status=1)
        texts += command.run("decode", "--device", "cpu", "-o", tmp_path, url)
    assert texts[0].startswith(plain + ": jpeg")
    assert "SECRET" not in "".join([*texts, *command.tree(tmp_path)])
    assert len(command.tree(tmp_path)) == 1


def test_command_explains_what_it_cannot_reach():
    assert "gs:// URLs are not read" in command.run("info", "gs://bucket/a", status=1)[1]
    with Server() as server:
        without = {"WARPIX_LIBCURL": "/nowhere/libcurl.so"}
        assert "need libcurl" in command.run("info", server.url("a"), status=1, env=without)[1]


def test_proxy():
    with Server({"a": jpeg(picture(8, 8))}) as proxy, Server() as origin:
        variables = {"http_proxy": proxy.url(""), "no_proxy": "", "NO_PROXY": ""}
        command.run("info", origin.url("a"), env=variables)
    assert [request.target for request in proxy.requests] == [origin.url("a")]
    assert not origin.requests

"""Runs the Python and C code of the README and docs/, and checks their links and their chart."""

import ast
import functools
import importlib.util
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import warpix as wx
from support import manual
from support.environment import has_real_gpu, stand_in
from support.http_server import Server

if not manual.PAGES:
    pytest.skip("README.md and docs/ are not beside tests/", allow_module_level=True)
if "libasan" in os.environ.get("LD_PRELOAD", ""):
    pytest.skip("the manual is checked in the pass without sanitizers", allow_module_level=True)

# The manual's jobs are too large for a test, and its places are not on this machine.
SMALLER = {
    "(9000, 2048, 2048)": str((4, *manual.STACK.shape[2:])),
    "range(90)": "range(2)",
    "epoch, 90)": "epoch, 2)",
    "/data/scan": "scan",
    "gs://bucket/": "local://",
    "n_workers=4": (
        'n_workers=1, processes=False, protocol="tcp://", host="127.0.0.1", '
        'dashboard_address="127.0.0.1:0", worker_dashboard_address="127.0.0.1:0"'
    ),
    "LocalCUDACluster()": 'LocalCUDACluster(host="127.0.0.1", dashboard_address="127.0.0.1:0")',
}
HOSTS = "https://example.org", "http://localhost:9000"

# What a statement needs if it matches.
MODULES = {
    "torch": r"torch|tensor\b|Loader|\btrain\b|decode_jpeg",
    "torchvision": r"torchvision",
    "cupy": r"cupy",
    "dask": r"dask|chunks=",
    "distributed": r"Client",
    "dask_cuda": r"dask_cuda|CUDACluster",
    "xarray": r"xarray|\bxr\.",
    "boto3": r"boto3",
    "fsspec": r"fsspec",
    "tifffile": r"tifffile",
}
NEEDS_KERNELS = r"['\"]cuda['\"]|to_texture|cufile"
NEEDS_REAL_GPU = r"cupy|CUDACluster|from_dlpack|(torch\.empty|decode_jpeg).*['\"]cuda['\"]"


def lacking(code):
    for module, pattern in MODULES.items():
        if re.search(pattern, code) and not importlib.util.find_spec(module):
            return module
    if re.search(NEEDS_REAL_GPU, code) and not has_real_gpu():
        return "a real GPU"
    if re.search(NEEDS_KERNELS, code) and not (stand_in() or has_real_gpu()):
        return "a GPU or the stand-in driver"
    if "cufile" in code:
        try:
            wx.read_batch([], io="cufile")
        except wx.DeviceError:
            return "libcufile"
    return None


def names(tree, context):
    nodes = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    return {node.id for node in nodes if isinstance(node.ctx, context)}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    manual.write_files(folder := tmp_path_factory.mktemp("manual"))
    return folder


@pytest.fixture
def folder(originals, tmp_path, monkeypatch):
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def server(folder, monkeypatch):
    """It has the folder's files at its top and in a bucket."""
    files = {path.name: path.read_bytes() for path in folder.glob("*.*")}
    objects = {top + name: files[name] for name in files for top in ("", "lab/")}
    objects["open-data/scene.tif"] = files["map.tif"]  # it is read whole
    keys = "aws_access_key_id = key\naws_secret_access_key = secret\n"
    (folder / "aws").write_text(f"[lab]\n{keys}[research]\n{keys}")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(folder / "aws"))
    with Server(objects) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url(""))
        yield server


def localised(code, server):
    origin = server.url("").rstrip("/")
    for old, new in (SMALLER | dict.fromkeys(HOSTS, origin)).items():
        code = code.replace(old, new)
    for url in re.findall(r"\w+://[^\s'\"]+", code):
        assert url.startswith((origin, "s3://", "local://")), f"{url} is not on the test's server"
    return code


def supply(scope, tree, server):
    makers = manual.given(server, ast.unparse(tree))
    for name in names(tree, ast.Load) & makers.keys() - scope.keys():
        scope[name] = makers[name]()


@pytest.mark.parametrize("block", manual.blocks("python"), ids=str)
def test_python(block, server):
    """What can run here does. If any statement cannot, the block then counts as skipped."""
    code = "\n" * (block.line - 1) + localised(block.code, server)
    scope, unset, skipped = {"__name__": "__main__"}, set(), []
    for statement in ast.parse(code).body:
        lack = lacking(ast.unparse(statement))
        if lack or names(statement, ast.Load) & unset:
            unset |= names(statement, ast.Store)
            skipped += [f"line {statement.lineno} needs {lack}"] if lack else []
            continue
        supply(scope, statement, server)
        exec(compile(ast.Module([statement], []), block.page, "exec"), scope)
    if skipped:
        pytest.skip(f"{block.page.name}: {', '.join(skipped)}")


def translations():
    text = (manual.ROOT / "docs/moving.md").read_text()
    return re.findall(r"^\| `(.+)` \| `(.+)` \|$", text, re.MULTILINE)


def outcome(code, scope):
    """The values of the result, or else of the file that the code wrote."""
    result = eval(code, scope)
    if Path("out.jpg").exists():
        result = np.fromfile("out.jpg", np.uint8)
        os.remove("out.jpg")
    elif Path("out.tif").exists():
        with scope["tifffile"].TiffFile("out.tif") as file:
            result = [file.series[0].axes, file.pages[0].compression, file.asarray().tobytes()]
        os.remove("out.tif")
        return result
    return np.asarray(result.cpu() if hasattr(result, "cpu") else result).tolist()


@pytest.mark.parametrize(("theirs", "ours"), translations(), ids=lambda code: code[:30])
def test_moving(theirs, ours, server):
    if lack := lacking(ours):
        pytest.skip(f"needs {lack}")
    scope = {"Image": Image, "ImageOps": ImageOps, "slide": wx.open("slide.svs")}
    scope |= {n: pytest.importorskip(n) for n in ("torchvision", "tifffile") if n in theirs}
    supply(scope, ast.parse(f"{theirs}, {ours}"), server)
    got = outcome(ours, scope)
    if "img." in theirs:
        scope["img"] = pytest.importorskip("cucim.clara").CuImage("slide.svs")
    same = got == outcome(theirs, scope)  # pytest would take minutes to describe a difference
    assert same


# Around a fragment of C: what it takes for granted, and a use of what it makes.
C_PROGRAM = """
#include <stdio.h>
#include <warpix.h>
#define launch_my_kernel(handle) (done = (handle) != 0)
%s
int main(void)
{
    wpx_error error = {0};
    wpx_source cat = WPX_INIT(wpx_source);
    cat.path = "cat.jpg";
    wpx_read_options rgba = WPX_INIT(wpx_read_options);
    rgba.mode = WPX_MODE_RGBA;
    rgba.device = (wpx_device){WPX_DEVICE_CUDA, 0};
    wpx_array *image, *bytes, *result;
    if (wpx_read(&cat, &rgba, &image, &error) ||
        wpx_read_bytes(&cat, 0, 1 << 20, NULL, &bytes, &error))
        return fputs(error.message, stderr), 1;
    char *device_buffer = wpx_array_view(bytes)->data, *pixels = wpx_array_view(image)->data;
    int64_t offset = 0, length = wpx_array_view(bytes)->shape[0], height = 8, width = 8, pitch = 32;
    void *stream = WPX_STREAM_LEGACY;
    bool done = false;
    {
        %s
    }
    fputs(error.message, stderr);
    return !done;
}
"""
C_USES = {
    "source.data =": "done = wpx_read(&source, NULL, &result, &error) == WPX_OK;",
    "read_patch(": 'done = read_patch("slide.svs", &result, &error) == WPX_OK;',
    "launch_my_kernel(": "",
    "wpx_write(": 'cat.path = "photo.jpg"; done = !wpx_read(&cat, NULL, &result, &error);',
}


def run_c(source, *arguments):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    library = re.search(r"/.*/libwarpix\.so.*", Path("/proc/self/maps").read_text())[0]
    flags = ["-std=c11", "-Wall", "-Werror", "-Wno-unused-variable", f"-I{manual.ROOT}/include"]
    flags += [f"-I{Path(wx.__file__).parent}/include", f"-Wl,-rpath,{os.path.dirname(library)}"]
    Path("main.c").write_text(source)
    subprocess.run(["cc", *flags, "main.c", library, "-o", "main"], check=True)
    return subprocess.run(["./main", *arguments], capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("block", manual.blocks("c"), ids=str)
def test_c(block, folder, request):
    if "int main(" in block.code:
        done = run_c(block.code, "cat.jpg", "broken.jpg")
        assert done.stdout.startswith("cat.jpg: 72 x 90, route ")
        assert done.stderr.startswith("broken.jpg: ") and done.returncode == 1
        return
    request.getfixturevalue("cuda")
    (use,) = (use for mark, use in C_USES.items() if mark in block.code)
    parts = (block.code, use) if block.code.startswith("static ") else ("", block.code + use)
    done = run_c(C_PROGRAM % parts)
    assert (done.returncode, done.stderr) == (0, "")


@functools.cache
def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: page.name)
def test_links(page):
    if not (manual.PAGES[0].parent / "LICENSE").exists():
        pytest.skip("needs the whole checkout")
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{name}#{anchor}"


@pytest.fixture
def chart(monkeypatch):
    monkeypatch.syspath_prepend(manual.ROOT)
    return pytest.importorskip("bench.chart", reason="bench/ is not beside tests/")


def test_the_chart_shows_the_figures(chart):
    assert chart.CHART.read_text() == chart.draw(json.loads(chart.FIGURES.read_text()))


def test_a_run_adds_only_its_own_figures(chart, tmp_path, monkeypatch):
    before = json.loads(chart.FIGURES.read_text())
    monkeypatch.setattr(chart, "FIGURES", Path(shutil.copy(chart.FIGURES, tmp_path)))
    monkeypatch.setattr(chart, "CHART", tmp_path / "chart.svg")
    times = {"patches": {"warpix": 0.01, "nvTIFF x1": 0.9, "nvTIFF x8": 0.512}}
    times["one_12mp"] = {"warpix HWC": 0.001}  # without its peer
    rows = [
        {"workload": w, "who": who, "seconds": times[w][who]} for w in times for who in times[w]
    ]
    (tmp_path / "run.json").write_text(json.dumps({"gpu": "NVIDIA A&B", "rows": rows}))
    monkeypatch.setattr(sys, "argv", ["chart", str(tmp_path / "run.json")])
    chart.main()
    before["patches"].append({"gpu": "A&B", "warpix": 409_600, "peer": 8000})
    assert json.loads(chart.FIGURES.read_text()) == before
    median = statistics.median(run["warpix"] / run["peer"] for run in before["patches"])
    assert f">{median:.1f}x<" in chart.CHART.read_text() and "A&amp;B)" in chart.CHART.read_text()

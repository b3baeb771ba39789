"""The wheel installs and decodes in a root file system with glibc 2.28 and libcurl 7.61.

conda-forge's sysroot has that glibc as RHEL 8's rebuilds ship it. bubblewrap makes it the root, so
that no library of this machine can be reached.
"""

import json
import platform
import shutil
import sys

import numpy as np
import pytest
import tifffile

from support.checks import assert_same
from support.environment import CORPUS
from support.http_server import Server, make_certificate
from support.images import jpeg, picture, pillow
from support.installs import CHECKOUT, WHEEL, conda_environment, needs_wheel, run

pytestmark = needs_wheel

PIXELS = picture(200, 300)
IMAGE = jpeg(PIXELS)
PYTHON = "/opt/python/bin/python"


class Root:
    def __init__(self, folder):
        self.folder, self.home = folder, folder / "home"
        self.home.mkdir()
        glibc = next(conda_environment("cuda").glob("*-conda-linux-gnu/sysroot")) / "lib64"
        libraries = folder / "lib64"
        libraries.mkdir()
        for origin in glibc, conda_environment("old-system") / "lib":
            for library in origin.glob("*.so*"):
                shutil.copy(library, libraries, follow_symlinks=False)
        (folder / "lib").symlink_to("lib64")
        # This Python brings new copies of GCC's libraries, which would stand in for the system's.
        unwanted = shutil.ignore_patterns("libstdc++*", "libgcc_s*", "libicu*", "*.a", "share")
        python = conda_environment("oldest-python")
        shutil.copytree(python, folder / "opt/python", symlinks=True, ignore=unwanted)

    def run(self, *command, mounts=()):
        options = ["--bind", self.folder, "/", "--chdir", "/home", "--tmpfs", "/tmp"]
        options += ["--dev-bind", "/dev", "/dev", "--bind", "/proc", "/proc"]
        options += ["--setenv", "AWS_EC2_METADATA_DISABLED", "true"]
        for origin, place in mounts:
            options += ["--ro-bind", origin, place]
        return run("env", "-i", shutil.which("bwrap"), *options, *command)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = Root(tmp_path_factory.mktemp("root"))
    wheels = root.home / "wheels"
    tags = [f"--platform=manylinux{tag}_{platform.machine()}" for tag in ("_2_28", "2014")]
    options = [*tags, "--python-version=3.11", "--only-binary=:all:", "--dest", wheels]
    run(sys.executable, "-m", "pip", "download", *options, WHEEL, "Pillow", "pytest")
    root.run(PYTHON, "-m", "ensurepip")
    options = ["--no-index", "--no-compile", "--find-links=wheels"]
    root.run(PYTHON, "-m", "pip", "install", *options, "warpix", "Pillow", "pytest")
    return root


def decoded(root, source, **options):
    script = f"import numpy, warpix; numpy.save('a.npy', warpix.read({source!r}, **{options!r}))"
    root.run(PYTHON, "-c", script)
    return np.load(root.home / "a.npy")


def test_the_libraries_that_warpix_loads_there_are_the_old_ones(root):
    script = """
import ctypes, json, os, warpix
curl = ctypes.CDLL("libcurl.so.4")
curl.curl_version.restype = ctypes.c_char_p
runtime = {line.split()[-1] for line in open("/proc/self/maps") if "libstdc++" in line}
print(json.dumps([os.confstr("CS_GNU_LIBC_VERSION"), curl.curl_version().decode(), *runtime]))
"""
    glibc, curl, cpp_runtime = json.loads(root.run(PYTHON, "-c", script))
    assert glibc == "glibc 2.28"
    assert curl.startswith("libcurl/7.61.")
    # RHEL 8's ends with GLIBCXX_3.4.25.
    assert b"GLIBCXX_3.4.26" not in (root.folder / cpp_runtime.lstrip("/")).read_bytes()


def test_the_command_decodes(root):
    (root.home / "b.jpg").write_bytes(IMAGE)
    root.run("/opt/python/bin/warpix", "decode", "b.jpg", "-o", "out")
    assert_same(np.load(root.home / "out/b.npy"), pillow(IMAGE))


@pytest.mark.parametrize("codec", ["lerc", "zstd", "zlib", "lzma", "webp", "jpeg2000"])
def test_each_bundled_library_decodes(root, codec):
    tifffile.imwrite(root.home / "a.tif", PIXELS, compression=codec)
    assert_same(decoded(root, "a.tif"), tifffile.imread(root.home / "a.tif"))


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_url_decodes(root, scheme):
    certificate = make_certificate(root.home) if scheme == "https" else None
    options = {"storage_options": {"verify": certificate[0].name}} if certificate else {}
    with Server({"a.jpg": IMAGE}, certificate=certificate) as server:
        assert_same(decoded(root, server.url("a.jpg"), **options), pillow(IMAGE))
        assert server.url("").startswith(f"{scheme}:") and server.requests


@pytest.mark.skipif(not CORPUS.exists(), reason=f"no corpus at {CORPUS} (WARPIX_CORPUS)")
def test_the_corpus_decodes(root):
    # The tests look for the corpus beside their checkout.
    mounts = [(CHECKOUT / "tests", "/checkout/tests"), (CORPUS, "/shared/corpus")]
    files = ["/checkout/tests/jpeg/test_corpus.py", "/checkout/tests/tiff/test_tiff_corpus.py"]
    options = ["-q", "-p", "no:cacheprovider", "-k", "cpu"]
    summary = root.run(PYTHON, "-m", "pytest", *options, *files, mounts=mounts).splitlines()[-1]
    assert int(summary.split(" passed")[0]) > 100, summary

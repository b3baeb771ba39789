"""Each way of installing warpix, used from outside the checkout. `make test-install` runs these."""

import os
import platform
import re
import shlex
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from support.checks import assert_same
from support.environment import CORPUS
from support.images import jpeg, picture, pillow
from support.installs import CHECKOUT, WHEEL, conda_environment, needs_wheel, run

IMAGE = jpeg(picture(45, 70))
# These builds decode one small image, and optimising would take most of their time.
UNOPTIMISED = ["-DWARPIX_QUICK_KERNELS=ON", "-DCMAKE_C_FLAGS_RELEASE=-DNDEBUG"]

pytestmark = needs_wheel

C_PROGRAM = r"""
#include <stdio.h>
#include <warpix.h>

int main(void)
{
    wpx_source source = WPX_INIT(wpx_source);
    source.path = "a.jpg";
    wpx_array *image;
    wpx_read_options options = WPX_INIT(wpx_read_options);
    options.device.kind = WPX_DEVICE_CPU;
    if (wpx_read(&source, &options, &image, NULL) != WPX_OK)
        return 1;
    const wpx_view *view = wpx_array_view(image);
    for (int64_t i = 0; i < view->shape[0] * view->strides[0]; i++)
        printf("%02x", ((const unsigned char *)view->data)[i]);
    wpx_array_release(image);
    return 0;
}
"""
C_PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(user C)
find_package(warpix 0.1 REQUIRED)
add_executable(user user.c)
target_link_libraries(user PRIVATE warpix::warpix)
"""


@pytest.fixture(scope="module", autouse=True)
def _no_compiler_is_named():
    with pytest.MonkeyPatch.context() as patch:
        for name in "WARPIX_NVCC", "CUDACXX":
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(autouse=True)
def _outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "PYTHONPATH", "LD_LIBRARY_PATH":
        monkeypatch.delenv(name, raising=False)
    Path("a.jpg").write_bytes(IMAGE)
    Path("user.c").write_text(C_PROGRAM)


def new_venv(folder):
    run(sys.executable, "-m", "venv", folder)
    return folder


def assert_command_decodes(command, device):
    run(command, "decode", "a.jpg", "-o", "out", "--device", device, "--no-fallback")
    assert_same(np.load("out/a.npy"), pillow(IMAGE))


def assert_package_works(venv, device):
    script = (
        "import numpy, warpix; print(warpix.__file__);"
        f"numpy.save('a.npy', warpix.read('a.jpg', device='{device}', fallback=False).numpy())"
    )
    assert run(venv / "bin/python", "-c", script).startswith(str(venv))
    assert_same(np.load("a.npy"), pillow(IMAGE))
    assert_command_decodes(venv / "bin/warpix", device)
    assert re.search("12-bit JPEG +ready", run(venv / "bin/warpix", "doctor"))


def assert_program_decodes(program):
    assert bytes.fromhex(run(program)) == pillow(IMAGE).tobytes()


@pytest.fixture(scope="module")
def wheel_venv(tmp_path_factory):
    venv = new_venv(tmp_path_factory.mktemp("wheel"))
    run(venv / "bin/pip", "install", "--no-compile", WHEEL, "Pillow", "pytest")
    return venv


@pytest.fixture
def package(wheel_venv):
    return next(wheel_venv.glob("lib/python*/site-packages/warpix"))


def test_wheel_has_its_tags_types_and_licences():
    assert WHEEL.endswith(f"-cp311-abi3-manylinux_2_28_{platform.machine()}.whl")
    with zipfile.ZipFile(WHEEL) as wheel:
        names = {re.sub(r".*\.dist-info/", "", name) for name in wheel.namelist()}
    assert names >= {
        "warpix/py.typed",
        "licenses/LICENSE",
        "licenses/libjpeg-turbo/LICENSE.md",
        "licenses/libjpeg-turbo/README.ijg",
    }
    licensed = {match[1] for name in names if (match := re.fullmatch("licenses/(.+)/.+", name))}
    assert licensed == {
        *("lerc", "libdeflate", "libexpat", "libjpeg-turbo", "liblzma", "libtiff"),
        *("libpng", "libwebp-base", "libzlib", "openjpeg", "zstd"),
    }


def test_wheel_works(wheel_venv, device):
    assert_package_works(wheel_venv, device)


def test_wheel_needs_only_the_c_and_cpp_runtimes(package):
    for binary in package / "_core.abi3.so", package / "bin/warpix":
        needed = dict(re.findall(r"(\S+) => (\S+)", run("ldd", binary)))
        outside = {name for name, path in needed.items() if not path.startswith(str(package))}
        assert "libwarpix.so.0" in needed.keys() - outside
        runtimes = {"libc", "libm", "libdl", "libpthread", "librt", "libstdc++", "libgcc_s"}
        assert {name.partition(".so")[0] for name in outside} <= runtimes


def test_wheel_looks_for_libraries_only_inside_itself(package):
    for binary in package / "_core.abi3.so", package / "bin/warpix", *(package / "lib").iterdir():
        folders = run("patchelf", "--print-rpath", binary).strip().split(":")
        assert all(folder.startswith("$ORIGIN") for folder in folders), binary


def test_wheel_exports_its_header_and_shares_no_name_with_other_copies_of_its_libraries(package):
    def symbols(library, *which):
        entries = map(str.split, run("nm", "-D", *which, library).splitlines())
        return {entry[-1] for entry in entries if entry[-2] not in "Aw"}

    header = (package / "include/warpix.h").read_text()
    declared = set(re.findall(r"^WPX_API [^(]*\b(wpx_\w+)\(", header, re.MULTILINE))
    assert symbols(package / "lib/libwarpix.so.0", "--defined-only") == declared
    # All else is either renamed or the system's.
    allowed = re.compile(r"^warpix_private_|^_(init|fini)\b|@(GLIBC|GLIBCXX|CXXABI|GCC)_")
    for library in (package / "lib").iterdir():
        assert "warpix" in library.name
        assert "jbig" not in run("ldd", library)
        assert not [name for name in symbols(library) - declared if not allowed.search(name)]


@pytest.mark.parametrize("first", ["warpix", "PIL.Image"])
def test_wheel_reads_tiff_beside_the_libraries_of_pillow_and_python(wheel_venv, first):
    script = f"""
import {first}, lzma, pyexpat, zlib, numpy, PIL.Image, warpix
colour = PIL.Image.open("a.jpg")
for codec in "tiff_adobe_deflate", "lzma", "jpeg", "group4":
    colour.convert("1" if codec == "group4" else "RGB").save("a.tif", compression=codec)
    got = warpix.read("a.tif", device="cpu").numpy()
    assert numpy.array_equal(got, PIL.Image.open("a.tif")), codec
"""
    assert run(wheel_venv / "bin/python", "-c", script) == ""


def test_wheel_serves_c_programs(package):
    library = package / "lib/libwarpix.so.0"
    run("cc", "user.c", f"-I{package}/include", library, f"-Wl,-rpath,{library.parent}", "-ouser")
    assert_program_decodes("./user")


@pytest.mark.skipif(not CORPUS.exists(), reason=f"no corpus at {CORPUS} (WARPIX_CORPUS)")
def test_wheel_matches_the_corpus_with_its_deep_files(wheel_venv):
    tests = CHECKOUT / "tests/jpeg/test_corpus.py"
    out = run(wheel_venv / "bin/pytest", "-q", "-p", "no:cacheprovider", tests, "-k", "one_batch")
    assert re.search(r"\b4 passed, \d+ deselected", out), out


@pytest.mark.skipif(not (CHECKOUT / ".git").exists(), reason="this is not a git checkout")
def test_pip_installs_the_last_commit_with_cuda_12_9_whatever_lies_on_path(tmp_path, cuda):
    decoys = tmp_path / "decoys"
    decoys.mkdir()
    # nvcc's usual host compiler is the gcc on PATH, which may be too new for it.
    for name in "nvcc", "gcc", "g++":
        (decoys / name).symlink_to(shutil.which("false"))
    venv = new_venv(tmp_path / "venv")
    command = [venv / "bin/pip", "install", "-v", "--no-compile", f"git+{CHECKOUT.as_uri()}"]
    settings = {"WARPIX_CUDA_ARCHITECTURES": "70", "CMAKE_ARGS": " ".join(UNOPTIMISED)}
    log = run(*command, PATH=f"{decoys}:{os.defpath}", CC=shutil.which("cc"), **settings)
    assert f"Using nvcc: {conda_environment('cuda')}/bin/nvcc (CUDA 12.9)" in log
    assert_package_works(venv, cuda)
    assert re.search("kernels +sm_70 compute_70", run(venv / "bin/warpix", "doctor"))


@pytest.fixture(scope="module")
def nvcc_13():
    """The compiler, and the variable that gives it a host compiler which it accepts."""
    tools = conda_environment("cuda13") / "bin"
    return tools / "nvcc", {"NVCC_CCBIN": str(next(tools.glob("*-conda-linux-gnu-g++")))}


def configure(*options, **variables):
    """CMake's log, and the C file that tells the library about its kernels."""
    log = run("cmake", "-S", CHECKOUT, "-B", "build", *options, **variables)
    return log, Path("build/kernel_image.c").read_text()


@pytest.mark.parametrize("way", ["-DWARPIX_NVCC", "WARPIX_NVCC", "CUDACXX"])
def test_a_compiler_that_is_named_wins(nvcc_13, way):
    nvcc, _ = nvcc_13
    options, variables = ([f"{way}={nvcc}"], {}) if way[0] == "-" else ([], {way: str(nvcc)})
    log, facts = configure("-DWARPIX_FETCH_NVCC=ON", *options, **variables)
    assert f"Using nvcc: {nvcc} (CUDA 13.0)" in log
    assert "wpx_kernel_cuda_version = 13000;" in facts
    assert '"sm_75 sm_80 sm_86 sm_89 sm_90 sm_100 sm_110 sm_120 compute_120"' in facts


def test_an_architecture_that_the_compiler_lacks_is_refused_with_the_cure(nvcc_13):
    with pytest.raises(AssertionError, match=r"(?s)know\s+sm_70.*WARPIX_NVCC"):
        configure(f"-DWARPIX_NVCC={nvcc_13[0]}", "-DWARPIX_CUDA_ARCHITECTURES=70")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory, nvcc_13):
    """A plain CMake install with CUDA 13 on PATH. It is then moved, and loses its build folder."""
    folder = tmp_path_factory.mktemp("cmake")
    nvcc, variables = nvcc_13
    variables = variables | {"PATH": f"{nvcc.parent}:{os.environ['PATH']}"}
    # Only CUDA 13 knows this architecture.
    options = ["-DWARPIX_CUDA_ARCHITECTURES=110", "-DWARPIX_WERROR=ON", *UNOPTIMISED]
    run("cmake", "-S", CHECKOUT, "-B", folder / "build", *options, **variables)
    run("cmake", "--build", folder / "build", "--parallel", str(os.cpu_count()), **variables)
    run("cmake", "--install", folder / "build", "--prefix", folder / "first")
    shutil.rmtree(folder / "build")
    return (folder / "first").rename(folder / "moved")


def test_cuda_13_builds_the_kernels(prefix):
    assert re.search("kernels +sm_110 compute_110", run(prefix / "bin/warpix", "doctor"))


def test_installed_command(prefix, device):
    assert_command_decodes(prefix / "bin/warpix", device)


def test_cmake_package(prefix):
    Path("CMakeLists.txt").write_text(C_PROJECT)
    run("cmake", "-S", ".", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "build")
    assert_program_decodes("build/user")


def test_pkg_config(prefix):
    folder = next(prefix.rglob("pkgconfig"))
    flags = run("pkg-config", "--cflags", "--libs", "warpix", PKG_CONFIG_PATH=str(folder))
    run("cc", "user.c", *shlex.split(flags), f"-Wl,-rpath,{folder.parent}", "-ouser")
    assert_program_decodes("./user")

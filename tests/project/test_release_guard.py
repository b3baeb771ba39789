"""The release guard catches each kind of break, and lets additions pass.

Each case edits a copy of the first release, and has the guard compare that copy with the release.
`make test-release` runs these.
"""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

pytest.importorskip("release_guard", reason="`make test-release` puts scripts/ on PYTHONPATH")

from release_guard import c_api, command, python_api, releases
from release_guard.__main__ import main

BUILD = releases.CHECKOUT / "build"
LIBRARY = BUILD / "libwarpix.so.0"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return releases.export(releases.listed()["0.1.0"], tmp_path_factory.mktemp("old") / "tree")


@pytest.fixture
def edited(released, tmp_path):
    """Replaces text in a file of the copy, and gives the copy."""
    copy = shutil.copytree(released, tmp_path / "tree")

    def edit(file, old, new):
        text = (copy / file).read_text()
        assert old in text
        (copy / file).write_text(text.replace(old, new))
        return copy

    return edit


def cases(table):
    return pytest.mark.parametrize("case", table.values(), ids=table.keys())


def assert_reports(found, expected):
    """None expects no report."""
    if expected is None:
        assert found == []
    else:
        assert re.search(expected, "\n".join(found)), found


LAST_OPTION = "    wpx_io io;\n"
LIMIT = "WPX_API size_t wpx_scratch_limit(void);"


# The old text, the new text, and what the report must name.
@cases({
    "function removed": (LIMIT, "", "wpx_scratch_limit"),
    "function renamed": ("wpx_route_name(", "wpx_name_of_route(", "wpx_route_name"),
    "result changed": (LIMIT, LIMIT.replace("size_t", "int"), "wpx_scratch_limit"),
    "parameter added": (LIMIT, LIMIT.replace("void", "int gpu"), "wpx_scratch_limit"),
    "parameter changed": ("gpu_info(int index", "gpu_info(long index", "wpx_get_gpu_info"),
    "const dropped": ("batch_count(const wpx_batch", "batch_count(wpx_batch", "wpx_batch_count"),
    "field removed": ("    uint32_t max_scans;", "", "max_scans"),
    "last field removed": (LAST_OPTION, "", "wpx_io io"),
    "field renamed": ("bool no_fallback;", "bool kernels_only;", "no_fallback"),
    "field changed within its size": ("float scale_factor;", "int scale_factor;", "scale_factor"),
    "field made unsigned": ("int pillow_version;", "unsigned pillow_version;", "pillow_version"),
    "fields swapped": ("int64_t top, left,", "int64_t left, top,", "top"),
    "field inserted": ("    double fill;", "    double first, fill;", "fill"),
    "field put in a hole": ("bool has_fill;", "bool has_fill, extra;", "extra"),
    "array shortened": ("char name[128];", "char name[127];", "name"),
    "callback changed": ("(*other)(void *user, size_t", "(*other)(void *user, int", "other"),
    "struct without a size grown": ("stop, step;", "stop, step, more;", "wpx_index"),
    "struct of a callback grown": ("wpx_view pixels;", "wpx_view pixels; int more;", "wpx_other"),
    "last field changed and one added": (LAST_OPTION, "float io; long more;", "wpx_io io"),
    "enum value changed": ("WPX_IO_CUFILE = 2", "WPX_IO_CUFILE = 3", "WPX_IO_CUFILE"),
    "enum value removed": ("WPX_ALPHA_NONE = 1,", "", "WPX_ALPHA_NONE"),
    "enum value renamed": ("WPX_BICUBIC", "WPX_CUBIC", "WPX_BICUBIC"),
    "type renamed": ("wpx_subsampling", "wpx_chroma", "wpx_subsampling"),
    "macro changed": ("WPX_MAX_MEANS 512", "WPX_MAX_MEANS 256", "WPX_MAX_MEANS"),
    "macro removed": ("#define WPX_TO_END UINT64_MAX", "", "WPX_TO_END"),
    "function added": (LIMIT, f"{LIMIT}\nWPX_API int wpx_more(wpx_device device);", None),
    "last field added in the padding": (LAST_OPTION, f"{LAST_OPTION} int more;", "more"),
    "last fields added": (LAST_OPTION, f"{LAST_OPTION} double a[9]; struct fresh *b;", None),
    "enum value added": ("WPX_IO_CUFILE = 2", "WPX_IO_CUFILE = 2, WPX_IO_MORE = 3", None),
    "parameter renamed": ("gpu_info(int index", "gpu_info(int gpu", None),
    "version raised": ('WPX_VERSION "0.1.0"', 'WPX_VERSION "0.2.0"', None),
})  # fmt: skip
def test_c(released, edited, case):
    old, new, expected = case
    assert_reports(c_api.breaks(released, edited("include/warpix.h", old, new)), expected)


def test_a_new_last_field_hides_no_other_change_to_its_struct(released, edited):
    edited("include/warpix.h", LAST_OPTION, f"{LAST_OPTION} long more;")
    copy = edited("include/warpix.h", "float scale_factor;", "int scale_factor;")
    assert_reports(c_api.breaks(released, copy), "scale_factor")


def test_a_declared_function_must_be_in_the_library(released, tmp_path):
    assert c_api.missing_from_library(released, LIBRARY) == []
    names = tmp_path / "names"
    names.write_text("wpx_submit wpx_start\n")
    copy = Path(shutil.copy(LIBRARY, tmp_path))
    subprocess.run(["patchelf", "--rename-dynamic-symbols", names, copy], check=True)
    assert_reports(c_api.missing_from_library(released, copy), "export wpx_submit$")


SQUEEZE = "    squeeze: bool = True,\n"


@cases({
    "name unexported": ("__init__.py", "from ._bytes import read_bytes", "", "read_bytes"),
    "lazy name removed": ("__init__.py", "from ._dask import to_dask", "", "to_dask"),
    "method renamed": ("_parts.py", "def read_regions(", "def regions(", "read_regions"),
    "property removed": ("_parts.py", "def downsample(", "def _downsample(", "downsample"),
    "protocol removed": ("_file.py", "def __enter__(", "def _enter(", "__enter__"),
    "field renamed": ("_info.py", "page_count: int", "pages: int", "page_count"),
    "method of the extension removed": ("_core.pyi", "def numpy(", "def _numpy(", "numpy"),
    "keyword removed": ("_read.py", "    orient: bool = False,\n", "", "orient"),
    "typed keyword removed": ("_types.py", "    bigtiff: bool\n", "", "bigtiff"),
    "further keywords refused": ("_file.py", "    **defaults: Any,\n", "", "defaults|further"),
    "default changed": ("_read.py", "orient: bool = False", "orient: bool = True", "orient"),
    "default removed": ("_file.py", SQUEEZE, "    squeeze: bool,\n", "squeeze"),
    "argument moved": ("_file.py", SQUEEZE, f"    more: int = 0,\n{SQUEEZE}", "squeeze"),
    "argument made a keyword": ("_file.py", f"{SQUEEZE}    *,\n", f"    *,\n{SQUEEZE}", "squeeze"),
    "required argument added": ("_file.py", "    *,\n", "    *, more: int,\n", "more"),
    "choice removed": ("_types.py", '"RGBA", "Y"]', '"RGBA"]', "mode='Y'"),
    "base class replaced": ("_errors.py", "(Error, OSError)", "(Error, KeyError)", "OSError"),
    "argument of Loader renamed": ("torch/_loader.py", "prefetch: int", "ahead: int", "prefetch"),
    "torch name removed": ("torch/__init__.py", "from ._loader import Loader", "", "Loader"),
    "enum value changed": ("torch/_decode_jpeg.py", "GRAY = 1", "GRAY = 7", "GRAY is 1"),
    "xarray's argument removed": ("_xarray.py", "drop_variables:", "drop:", "drop_variables"),
    "xarray's engine renamed": ("../../pyproject.toml", '".warpix =', '".other =', "engine"),
    "extra removed": ("../../pyproject.toml", "dependencies.dask", "dependencies.lazy", "dask"),
    "keyword added": ("_file.py", "    *,\n", "    *, more: int = 0,\n", None),
    "typed keyword added": ("_types.py", "    cog: bool\n", "    cog: bool\n    more: int\n", None),
    "choice added": ("_types.py", '"RGBA", "Y"]', '"RGBA", "Y", "LA"]', None),
    "method added": ("_file.py", "    def close(", "    def more(self): ...\n    def close(", None),
    "private name changed": ("_file.py", "def _title(", "def _heading(", None),
    "private constructor changed": ("_batch.py", "        stacked: Any,\n", "", None),
})  # fmt: skip
def test_python(released, edited, case):
    file, old, new, expected = case
    assert_reports(python_api.breaks(released, edited(f"python/warpix/{file}", old, new)), expected)


def test_a_name_must_exist_beyond_the_imports_for_type_checkers(released, tmp_path):
    assert python_api.missing_at_run_time(released, BUILD / "python") == []
    package = shutil.copytree(BUILD / "python/warpix", tmp_path / "warpix")
    with (package / "__init__.py").open("a") as file:
        file.write("del release_scratch, File.pages\n")
    assert sorted(python_api.missing_at_run_time(released, tmp_path)) == [
        "warpix.File.pages is missing at run time",
        "warpix.release_scratch is missing at run time",
    ]


@pytest.fixture(scope="module")
def released_flags(released):
    return command.offered(released, LIBRARY)


FLIP = '{"flip", no_argument, NULL, FLIP},'


@cases({
    "flag removed": ("decode_flags.c", FLIP, "", "(?s)convert --flip.*decode --flip"),
    "flag renamed": ("info.c", '{"json"', '{"as-json"', "info --json"),
    "value demanded": ("decode_flags.c", '"scale", optional', '"scale", required', "--scale"),
    "letter removed": ("decode_flags.c", '":ho:f:"', '":hf:"', "decode -o"),
    "choice removed": ("convert_flags.c", "|imagej|cog", "|imagej", "convert --kind cog"),
    "subcommand renamed": ("main.c", '"doctor") ==', '"check") ==', "doctor --help"),
    "version flag renamed": ("main.c", '"--version"', '"-V"', "--version"),
    "flag added": ("decode_flags.c", FLIP, FLIP + FLIP.replace("flip", "mirror"), None),
    "choice added": ("convert_flags.c", "|imagej|cog", "|imagej|cog|svs", None),
})  # fmt: skip
def test_command(released_flags, edited, case):
    file, old, new, expected = case
    flags = command.offered(edited(f"cli/{file}", old, new), LIBRARY)
    assert_reports(command.breaks(released_flags, flags), expected)


@cases({
    "C": ("include/warpix.h", "WPX_BICUBIC", "WPX_CUBIC", "WPX_BICUBIC"),
    "Python": ("python/warpix/_parts.py", "def read_regions(", "def regions(", "read_regions"),
    "command": ("cli/info.c", '{"json"', '{"as-json"', "info --json"),
})  # fmt: skip
def test_a_break_fails_the_whole_guard(edited, capsys, case):
    file, old, new, expected = case
    assert main(BUILD, edited(file, old, new)) == 1
    assert_reports([capsys.readouterr().out], f"(?s)Release 0.1.0 is broken.*{expected}")


def test_a_release_that_the_clone_lacks_is_an_error(tmp_path):
    with pytest.raises(SystemExit, match="unshallow"):
        releases.export("0" * 40, tmp_path / "tree")
